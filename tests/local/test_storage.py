import gzip
import random
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

from mcbitmap.core import InputError
from mcbitmap.local import Warehouse
from tests.conftest import sized
from tests.local.answers import bag

pytestmark = pytest.mark.usefixtures("own_duckdb")

RELEASED = Path(__file__).parents[1] / "released"


def all_stamps(warehouse):
    names = warehouse.query("SHOW TABLES")["table"].to_pylist()
    return {name: warehouse.modified(name) for name in names}


def test_stamps_stay_with_the_file_and_its_copies(tmp_path):
    path, copy = tmp_path / "w.db", tmp_path / "copy.db"
    with Warehouse(path) as warehouse:
        warehouse.load("t", [{"id": 1, "ds": "a"}, {"id": 2, "ds": "b"}], partition="ds")
        stamps = warehouse.modified("t")
    shutil.copy(path, copy)
    with Warehouse(copy) as warehouse:
        assert warehouse.modified("t") == stamps
        warehouse.load("t", [{"id": 1, "ds": "a"}])
        assert warehouse.modified("t").items() & stamps.items() == {(("b",), stamps["b",])}
        warehouse.run("ALTER TABLE t CHANGE COLUMN id RENAME TO uid; CREATE TABLE u LIKE t")
        assert not warehouse.modified("t").items() & stamps.items()
        assert warehouse.modified("u") == {}
        warehouse.attach("shown", pa.table({"id": [1]}))
        assert (warehouse.modified("shown"), warehouse.schema("shown").bytes) == (None, None)


@pytest.mark.parametrize("packed", sorted(RELEASED.glob("*_warehouse.db.gz")), ids=lambda p: p.name)
def test_a_released_file_gets_stamps_that_last(tmp_path, packed):
    path = tmp_path / "w.db"
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    with Warehouse(path) as warehouse:
        stamps = all_stamps(warehouse)
        table = next(name for name in stamps if warehouse.partitions(name))
        assert list(stamps[table]) == [tuple(p.values()) for p in warehouse.partitions(table)]
    with Warehouse(path) as warehouse:
        assert all_stamps(warehouse) == stamps
        warehouse.run(f"ALTER TABLE {table} ADD COLUMNS (extra BIGINT)")
        warehouse.purge()
    with Warehouse(path) as warehouse:
        assert all_stamps(warehouse) == stamps


def write_secrets(path):
    """Each secret leaves in another way. They are BINARY, which is stored as it is."""
    with Warehouse(path) as warehouse:
        for name in ("overwritten", "dropped"):
            warehouse.load(name, pa.table({"v": [b"SECRET%d" % n for n in range(30_000)]}))
        rows = {"v": [b"kept", b"SECRET"] * 5000, "ds": ["a", "b"] * 5000}
        warehouse.load("t", pa.table(rows), partition="ds")
    warehouse = Warehouse(path)
    warehouse.run(
        """INSERT OVERWRITE TABLE overwritten SELECT v FROM overwritten WHERE LENGTH(v) < 0;
        INSERT INTO dropped SELECT CAST('SECRET in the log' AS BINARY);
        DROP TABLE dropped; ALTER TABLE t DROP PARTITION (ds = 'b')"""
    )
    return warehouse


def bytes_under(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_purge_leaves_no_byte_of_rows_that_are_gone(tmp_path):
    path, link = tmp_path / "w.db", tmp_path / "link.db"
    write_secrets(path).close()
    link.symlink_to(path)
    path.chmod(0o600)
    assert b"SECRET" in bytes_under(tmp_path)
    with Warehouse(link) as warehouse:
        warehouse.run("CREATE TABLE fresh AS SELECT 'SECRET' AS s; DROP TABLE fresh")
        stamps = all_stamps(warehouse)
        warehouse.purge()
        assert b"SECRET" not in bytes_under(tmp_path)
        assert all_stamps(warehouse) == stamps
        warehouse.run("INSERT INTO t PARTITION (ds = 'a') SELECT CAST('more' AS BINARY)")
    assert b"SECRET" not in bytes_under(tmp_path)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    with Warehouse(path) as warehouse:
        assert warehouse.query("SELECT v FROM t WHERE ds = 'a'").num_rows == 5001


@pytest.mark.parametrize("swap", ["None", "os.replace(copy, path)"])
@pytest.mark.sweep
def test_a_purge_that_is_killed_loses_nothing(tmp_path, swap):
    path = tmp_path / "w.db"
    program = f"""
import os, pathlib
from tests.local.test_storage import write_secrets
warehouse = write_secrets({str(path)!r})
pathlib.Path.replace = lambda copy, path: ({swap}, os._exit(9))
warehouse.purge()"""
    assert subprocess.run([sys.executable, "-c", program], cwd=RELEASED.parents[1]).returncode == 9
    with Warehouse(path) as warehouse:
        assert warehouse.query("SELECT v FROM t WHERE ds > ''").num_rows == 5000
        warehouse.purge()
    assert b"SECRET" not in bytes_under(tmp_path)
    assert list(tmp_path.iterdir()) == [path]


def test_now_stops_the_clock():
    with Warehouse(now=datetime(2024, 1, 31, 20, tzinfo=UTC)) as warehouse:
        rows = warehouse.query(
            "SELECT CAST(GETDATE() AS STRING) AS t, UNIX_TIMESTAMP(GETDATE()) AS n"
        )
    assert rows.to_pylist() == [{"t": "2024-02-01 04:00:00", "n": 1706731200}]
    with pytest.raises(InputError, match="with a time zone"):
        Warehouse(now=datetime(2024, 1, 31))


def test_days_of_some_size_do_not_add_a_duckdb_table_each(tmp_path):
    path, rows = tmp_path / "w.db", pa.table({"id": range(20_000)})
    with Warehouse(path) as warehouse:
        for day in [*range(12), 3]:
            warehouse.load("t", rows.slice(day), partition={"ds": str(day)})
        found = bag(warehouse, "SELECT ds, COUNT(*) FROM t WHERE ds > '' GROUP BY ds")
    assert dict(found) == {str(day): 20_000 - day for day in range(12)}
    with duckdb.connect(path) as file:
        assert len(file.sql("SHOW TABLES").fetchall()) <= 2 + 4


def test_expiry_keeps_the_latest_writes_whatever_their_days(tmp_path):
    path = tmp_path / "w.db"
    for days in ["9", "8", "7", "9", "12", "3"]:
        with Warehouse(path) as warehouse:
            warehouse.load("t", [{"id": int(day), "ds": day} for day in days], partition="ds")
    with Warehouse(path) as warehouse:
        warehouse.expire("t", writes_kept=3)
        assert [each["ds"] for each in warehouse.partitions("t")] == ["1", "2", "3", "9"]
        assert bag(warehouse, "SELECT id FROM t WHERE ds > ''") == [(1,), (2,), (3,), (9,)]


def test_expiry_leaves_what_a_release_stored(tmp_path):
    path = tmp_path / "w.db"
    path.write_bytes(gzip.decompress((RELEASED / "6226b0a_warehouse.db.gz").read_bytes()))
    old_rows = "SELECT * FROM orders_stage WHERE ds < '3'"
    with Warehouse(path) as warehouse:
        before, held = bag(warehouse, old_rows), len(warehouse.partitions("orders_stage"))
        columns = ", ".join(warehouse.schema("orders_stage").columns)
        for day in "345":
            target = f"orders_stage PARTITION (ds = '{day}')"
            warehouse.run(f"INSERT INTO {target} SELECT {columns} FROM ({old_rows}) s")
        warehouse.expire("orders_stage", writes_kept=1)
        assert before
        assert bag(warehouse, old_rows) == before
        assert len(warehouse.partitions("orders_stage")) == held + 1


def test_many_small_writes_keep_their_rows_in_few_duckdb_tables(tmp_path):
    path, chance, held = tmp_path / "w.db", random.Random(1), {}
    with Warehouse(path) as warehouse:
        warehouse.run("CREATE TABLE t (id BIGINT) PARTITIONED BY (ds STRING, hh BIGINT)")
        for n in range(sized(90, 600)):
            ds, hh = key = str(chance.randrange(12)), chance.randrange(2)
            static, stamps = f"PARTITION (ds = '{ds}', hh = {hh})", warehouse.modified("t")
            targets = [
                f"{static} SELECT {n}L",
                f"PARTITION (ds = '{ds}', hh) SELECT {n}L, {hh}L",
                f"PARTITION (ds, hh) SELECT {n}L, '{ds}', {hh}L",
            ]
            action = chance.choice(["INTO", "INTO", "OVERWRITE", "DROP"])
            if action == "DROP":
                warehouse.run(f"ALTER TABLE t DROP IF EXISTS {static}")
                held[key] = []
            else:
                warehouse.run(f"INSERT {action} TABLE t {chance.choice(targets)}")
                held[key] = [*held.get(key, []), n] if action == "INTO" else [n]
            changed = stamps.items() ^ warehouse.modified("t").items()
            assert {values for values, _ in changed} <= {(ds, str(hh))}
    with Warehouse(path) as warehouse:
        warehouse.run("ALTER TABLE t ADD COLUMNS (extra BIGINT)")
        for hh in range(2, 8):
            warehouse.run(f"INSERT INTO t PARTITION (ds = 'x', hh = {hh}) SELECT 1L, {hh}L")
        found = bag(warehouse, "SELECT id, extra, ds, hh FROM t WHERE ds > ''")
    expected = [(n, None, *key) for key, ids in held.items() for n in ids]
    assert found == sorted([*expected, *((1, hh, "x", hh) for hh in range(2, 8))], key=repr)
    with duckdb.connect(path) as file:
        assert len(file.sql("SHOW TABLES").fetchall()) <= 2 + 4
