import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from mcbitmap.local import (
    InputError,
    Limits,
    StepError,
    UnsupportedError,
    Warehouse,
    assert_same_rows,
)
from mcbitmap.udfs import BitmapCardinality
from tests.local.answers import bag, refusal, rows

pytestmark = pytest.mark.usefixtures("own_duckdb")

SETUP = """
    CREATE TABLE t (id BIGINT) PARTITIONED BY (ds STRING);
    INSERT INTO t PARTITION (ds) VALUES (1, 'a'), (2, 'b');
"""
EVERYTHING = "SELECT * FROM t WHERE ds > ''"


@pytest.mark.parametrize("name", ["w.duckdb", "w.csv", "it's main", "md:w"])
def test_tables_outlast_the_connection(tmp_path, name):
    with Warehouse(tmp_path / name) as first:
        first.run(SETUP + "ALTER TABLE t ADD PARTITION (ds = 'c')")
        first.attach("seen_once", [{"id": 1}])
    with Warehouse(tmp_path / name) as second:
        second.run("INSERT OVERWRITE TABLE t PARTITION (ds = 'a') SELECT 3")
        assert bag(second, EVERYTHING) == [(2, "b"), (3, "a")]
        assert second.partitions("t") == [{"ds": day} for day in "abc"]
        assert second.schema("seen_once") is None
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_dropping_leaves_no_rows_in_the_file(tmp_path):
    with Warehouse(tmp_path / "w") as warehouse:
        warehouse.run(SETUP + "INSERT INTO t PARTITION (ds) VALUES (3, 'c'); DROP TABLE t")
    with duckdb.connect(tmp_path / "w") as raw:
        assert raw.sql("SHOW TABLES").fetchall() == [("mcbitmap_format",), ("mcbitmap_tables",)]


def test_a_killed_statement_changes_nothing(tmp_path):
    with Warehouse(tmp_path / "w") as warehouse:
        warehouse.run(SETUP)
    # The first part of the multi-insert is written by the time the function runs.
    program = """
import os, sys
from mcbitmap.local import Warehouse
from mcbitmap.udfs import BitmapCardinality
BitmapCardinality.evaluate = lambda *_: os._exit(9)
Warehouse(sys.argv[1]).run('''FROM (SELECT 7L AS n) s
    INSERT OVERWRITE TABLE t PARTITION (ds = 'a') SELECT n
    INSERT OVERWRITE TABLE t PARTITION (ds = 'c') SELECT bitmap_cardinality(bitmap_counter(n))''')
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "w"]).returncode == 9
    with Warehouse(tmp_path / "w") as warehouse:
        assert bag(warehouse, EVERYTHING) == [(1, "a"), (2, "b")]


def test_ctrl_c_stops_a_statement_that_would_run_for_hours():
    program = """
import signal, threading
from mcbitmap.local import Warehouse
signal.signal(signal.SIGINT, signal.default_int_handler)
warehouse = Warehouse(settings={"odps.sql.allow.cartesian": "true"})
warehouse.load("t", [{"s": str(n)} for n in range(10_000)])
threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
try:
    warehouse.run("CREATE TABLE u AS SELECT MAX(a.s || b.s || c.s) FROM t a, t b, t c")
except KeyboardInterrupt:
    print(*warehouse.query("SHOW TABLES")["table"])
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=30).split() == [b"t"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_event_loop_hears_of_a_signal_that_comes_during_a_statement(name):
    program = f"""
import asyncio, os, signal
from mcbitmap.local import Warehouse
from mcbitmap.udfs import BitmapCardinality
BitmapCardinality.evaluate = lambda *_: os.kill(os.getpid(), signal.{name}) or 7
signal.signal(signal.SIGINT, signal.default_int_handler)

async def main():
    heard = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.{name}, heard.set)
    print(*Warehouse().query("SELECT bitmap_cardinality(NULL)")[0])
    await asyncio.wait_for(heard.wait(), 10)

asyncio.new_event_loop().run_until_complete(main())
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"7"]


def test_the_recursion_limit_is_left_as_found(warehouse, monkeypatch):
    before = sys.getrecursionlimit()
    monkeypatch.setattr(BitmapCardinality, "evaluate", lambda *_: sys.getrecursionlimit())
    assert rows(warehouse, "SELECT bitmap_cardinality(NULL)") == [(before,)]

    def deep(_):
        with Warehouse() as own:
            return rows(own, f"SELECT {'(' * 64}1{')' * 64}")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(deep, range(8))) == [[(1,)]] * 8
    assert sys.getrecursionlimit() == before


def test_running_out_of_memory_is_a_plain_error(warehouse, monkeypatch):
    monkeypatch.setattr(BitmapCardinality, "evaluate", lambda *_: bytes(1 << 60))
    assert ": Out of memory. Ask for" in refusal(warehouse, "SELECT bitmap_cardinality(NULL)")


def test_a_first_write_to_a_full_disk_leaves_no_file(tmp_path):
    program = """
import resource, sys
from mcbitmap.local import Warehouse
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
Warehouse(sys.argv[1])
"""
    done = subprocess.run([sys.executable, "-Bc", program, tmp_path / "w"], capture_output=True)
    assert b"Cannot open the warehouse" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_failure_keeps_a_file_that_was_there_or_has_a_table(tmp_path):
    Warehouse(tmp_path / "old").close()
    for name, script in (("old", "SELECT x"), ("new", SETUP + "SELECT x")):
        with pytest.raises(StepError), Warehouse(tmp_path / name) as warehouse:
            warehouse.run(script)
        assert (tmp_path / name).exists()


@pytest.mark.parametrize("caught", [UnsupportedError, StepError])
def test_what_is_not_supported_can_be_caught_by_either_name(warehouse, caught):
    with pytest.raises(caught, match="statement at line 1: The function SOUNDEX"):
        warehouse.query("SELECT SOUNDEX('a')")


@pytest.mark.parametrize(
    ("script", "message"),
    [(Path("a.sql"), "read_text"), (b"SELECT 1", "as text"), ("SELECT '\udcd6'", "not text")],
)
def test_a_script_must_be_text(warehouse, script, message):
    assert message in refusal(warehouse, script)


def test_foreign_files_are_refused_and_left_alone(tmp_path):
    text, other = tmp_path / "notes.csv", tmp_path / "other.duckdb"
    text.write_text("a,b\n1,2\n")
    with duckdb.connect(other) as raw:
        raw.execute("CREATE TABLE theirs AS SELECT 1")
    for path in (text, other):
        before = path.read_bytes()
        with pytest.raises(InputError, match="not an mcbitmap warehouse"):
            Warehouse(path)
        assert path.read_bytes() == before


def test_an_empty_file_becomes_a_warehouse(tmp_path):
    (tmp_path / "w").touch()
    with Warehouse(tmp_path / "w") as warehouse:
        assert rows(warehouse, "SHOW TABLES") == []


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="Cannot open the warehouse"):
        Warehouse(tmp_path / "absent" / "w")


def test_a_newer_format_is_refused(tmp_path):
    Warehouse(tmp_path / "w").close()
    with duckdb.connect(tmp_path / "w") as raw:
        raw.execute("UPDATE mcbitmap_format SET version = 3")
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        Warehouse(tmp_path / "w")


def test_a_file_has_one_user_at_a_time(tmp_path):
    program = "import sys, mcbitmap.local; mcbitmap.local.Warehouse(sys.argv[1])"
    with Warehouse(tmp_path / "w"):
        with pytest.raises(InputError, match="in use"):
            Warehouse(tmp_path / "w")
        other = subprocess.run([sys.executable, "-c", program, tmp_path / "w"], capture_output=True)
        assert b"is in use" in other.stderr


def test_the_spill_folder_goes_on_close(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Warehouse():
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())


def test_a_function_prefix():
    with Warehouse(function_prefix="tools:UV_") as warehouse:
        sql = "SELECT tools:uv_bitmap_cardinality(uv_bitmap_counter(7))"
        assert rows(warehouse, sql) == [(1,)]
        assert "'uv_bitmap_counter'" in refusal(warehouse, "SELECT bitmap_counter(7)")


def test_limits_can_be_set():
    ids = [{"id": n << 32} for n in range(100)]
    for limits, message in [
        (Limits(buffer_bytes=100), "buffer"),
        (Limits(cell_bytes=100), "value"),
    ]:
        with Warehouse(limits=limits) as warehouse:
            warehouse.load("t", ids)
            assert message in refusal(warehouse, "SELECT bitmap_counter(id) FROM t")


def test_a_stored_cell_is_held_to_the_limit():
    with Warehouse(limits=Limits(cell_bytes=5)) as warehouse:
        warehouse.run("CREATE TABLE t AS SELECT '12345' AS s")
        assert "5 bytes in a value of s" in refusal(warehouse, "INSERT INTO t SELECT '中国'")


def test_the_plugin_loads_no_engine():
    program = "import sys, mcbitmap.local.pytest_plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"duckdb", "pyarrow", "sqlglot"} & set(loaded)


@pytest.mark.parametrize("home", ["theirs", "conftest"])
def test_the_plugin_gives_way_to_another_warehouse_fixture(tmp_path, home):
    (tmp_path / f"{home}.py").write_text(
        "import pytest\n@pytest.fixture(name='warehouse', scope='session')\ndef ours(): return 7"
    )
    (tmp_path / "test_it.py").write_text("def test_it(warehouse): assert warehouse == 7")
    command = [sys.executable, "-m", "pytest", *["-p", home] * (home == "theirs")]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "mcbitmap" in done.stdout
    assert "1 passed" in done.stdout


@pytest.mark.parametrize(
    "listed",
    [
        [("b", None), ("a", 1)],
        [["a", 1], ["b", None]],
        [{"uv": 1, "city": "a"}, {"city": "b", "uv": None}],
        pa.table({"x": ["a", "b"], "y": [1, None]}),
    ],
)
def test_same_rows_takes_rows_on_either_side(warehouse, listed):
    query = "SELECT * FROM VALUES ('a', 1), ('b', NULL) t (city, uv)"
    assert_same_rows(warehouse, query, listed)
    assert_same_rows(warehouse, listed, query)
    with pytest.raises(AssertionError, match="1 missing"):
        assert_same_rows(warehouse, f"{query} WHERE uv = 1", listed)
    with pytest.raises(AssertionError, match="columns differ"):
        assert_same_rows(warehouse, "SELECT 1", listed)


def test_same_rows_takes_bare_values_and_no_rows(warehouse):
    assert_same_rows(warehouse, "VALUES ('ab'), ('c')", ["c", "ab"])
    assert_same_rows(warehouse, "SELECT 1 WHERE FALSE", [])
    with pytest.raises(AssertionError, match="1 unexpected"):
        assert_same_rows(warehouse, "SELECT 1", [])
    with pytest.raises(InputError, match="list of rows"):
        assert_same_rows(warehouse, "SELECT 1", 1)


def test_same_rows_ignores_order_and_names(warehouse):
    assert_same_rows(
        warehouse,
        "VALUES (1, ARRAY(1)), (${n}, NULL)",
        "SELECT * FROM VALUES (2L, NULL), (1L, ARRAY(1)) t (a, b)",
        {"n": "2"},
    )


def test_different_rows_are_shown(warehouse):
    with pytest.raises(AssertionError) as caught:
        assert_same_rows(
            warehouse,
            "SELECT * FROM VALUES ('a', 1), ('a', 1), (NULL, 7) t (city, uv)",
            "VALUES ('a', 1), (NULL, 8)",
        )
    assert str(caught.value).splitlines() == [
        "The rows differ: 1 missing (-), 2 unexpected (+), 1 the same.",
        "  city  uv",
        "+ 'a'   1",
        "+ NULL  7",
        "- NULL  8",
    ]
    with pytest.raises(AssertionError, match="columns differ"):
        assert_same_rows(warehouse, "SELECT 1", "SELECT 1, 2")


@pytest.mark.parametrize("column", ["s", "m", "once"])
def test_no_column_hides_a_name_of_the_translation(column):
    with Warehouse() as warehouse:
        warehouse.load("t", [{column: "x", "n": 3}])
        quotient = "CAST(n AS DECIMAL(10,2))" + " / 1BD" * 3
        rows = warehouse.query(f"SELECT {quotient}, ARRAY_EXCEPT(ARRAY(n, 1L), ARRAY(1L)) FROM t")
        assert [column[0].as_py() for column in rows.columns] == [3, [3]]
