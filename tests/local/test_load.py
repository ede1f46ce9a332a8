from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcbitmap.core import McbitmapError, Schema
from mcbitmap.jobs import count
from tests.local.answers import bag, refusal, rows

BIG = 900719925474099301


@pytest.fixture
def csv(tmp_path):
    def write(text):
        (tmp_path / "rows.csv").write_text(text)
        return tmp_path / "rows.csv"

    return write


def test_parquet_keeps_its_types(warehouse, tmp_path):
    row = {
        "id": BIG,
        "name": "a",
        "ok": True,
        "share": 0.5,
        "price": Decimal("1.25"),
        "raw": b"\0",
        "day": date(2024, 1, 31),
        "seen": datetime(2024, 1, 31, 1),
        "tags": [1, 2],
    }
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "t.parquet")
    assert warehouse.load("t", tmp_path / "t.parquet") == 1
    assert " ".join(warehouse.schema("t").columns.values()) == (
        "BIGINT STRING BOOLEAN DOUBLE DECIMAL(3,2) BINARY DATE DATETIME ARRAY<BIGINT>"
    )
    assert warehouse.query("SELECT * FROM t").to_pylist() == [row]


@pytest.mark.parametrize(
    ("values", "type_", "expected"),
    [
        (
            pa.array([{"Os": "ios", "n": [1]}]),
            "STRUCT<os:STRING,n:ARRAY<BIGINT>>",
            {"os": "ios", "n": [1]},
        ),
        (pa.array([time(8, 5)], pa.time64("ns")), "STRING", "08:05:00"),
        (pa.array([2**63 - 1], pa.uint64()), "BIGINT", 2**63 - 1),
        (pa.array([2**64 - 1], pa.uint64()), "DECIMAL(20,0)", 2**64 - 1),
        (pa.array([[2**63]], pa.list_(pa.uint64())), "ARRAY<DECIMAL(20,0)>", [2**63]),
        (pa.array(['{"a": 1}'], pa.json_()), "STRING", '{"a": 1}'),
    ],
)
def test_rarer_parquet_types(warehouse, tmp_path, values, type_, expected):
    pq.write_table(pa.table({"x": values}), tmp_path / "t.parquet")
    warehouse.load("t", tmp_path / "t.parquet")
    assert warehouse.schema("t").columns == {"x": type_}
    assert rows(warehouse, "SELECT x FROM t") == [(expected,)]


def test_an_unsigned_number_that_a_table_cannot_hold(warehouse):
    warehouse.run("CREATE TABLE t (x BIGINT)")
    with pytest.raises(McbitmapError, match="in the column 'x' does not fit BIGINT"):
        warehouse.load("t", pa.table({"x": pa.array([2**63], pa.uint64())}))


def test_an_instant_becomes_the_projects_clock_time(warehouse):
    warehouse.load("t", [{"seen": datetime(2024, 1, 31, 20, tzinfo=UTC)}])
    assert rows(warehouse, "SELECT * FROM t") == [(datetime(2024, 2, 1, 4),)]


@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame, pl.DataFrame])
def test_data_frames(warehouse, frame):
    warehouse.load("t", frame({"ID": [1, BIG], "ds": [7, 8]}), partition="ds")
    assert warehouse.schema("t") == Schema({"id": "BIGINT"}, {"ds": "STRING"})
    assert rows(warehouse, "SELECT id FROM t WHERE ds = '8'") == [(BIG,)]


def test_a_csv_is_text_unless_the_table_has_types(warehouse, csv):
    path = csv(f"User ID,code,note\n{BIG},007,x\nNA,,y\n")
    warehouse.load("text", path)
    assert bag(warehouse, "SELECT user_id, code FROM text") == [(str(BIG), "007"), ("NA", None)]
    warehouse.run("CREATE TABLE typed (code STRING, user_id BIGINT)")
    warehouse.load("typed", path, nulls=["NA"])
    assert bag(warehouse, "SELECT * FROM typed") == [("007", BIG), (None, None)]


def test_loading_again_replaces_only_the_partitions_in_the_data(warehouse):
    warehouse.load("t", [{"id": 1, "ds": "a"}, {"id": 2, "ds": "b"}], partition="ds")
    warehouse.load("t", [(3, "b"), (4, "c")])
    warehouse.load("t", [(5,)], partition={"ds": "c"})
    warehouse.load("t", [], partition="ds=d")
    assert bag(warehouse, "SELECT * FROM t WHERE ds > ''") == [(1, "a"), (3, "b"), (5, "c")]
    assert len(warehouse.partitions("t")) == 4


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("user_id,ds\n1,a\n1.5,a\n", {}, "line 3"),
        ("User ID,ds\n1,a\n1.5,a\n", {}, "line 3"),
        ("user_id,ds\n2,a\n3,\n", {}, "NULL or empty"),
        ("user_id\n2\n", {}, "no column ds"),
        ("user_id,ds\n2,20240131.0\n", {}, "saved as a float"),
        ("user_id,ds\n2,a\n,Total\n", {}, "row of totals"),
        ("user_id,ds\n2,45322\n", {}, "serial number"),
        ("user_id,ds\n2,31-Jan-24\n", {}, "two-digit year"),
        ("user_id,ds\n2,a\n", {"partition": "ds=b"}, "already has the column ds"),
        ("user_id,ds\n2,a\n", {"partition": "user_id"}, "partitioned by ds"),
    ],
)
def test_a_failed_load_changes_nothing(warehouse, csv, text, options, message):
    warehouse.load("t", [{"user_id": 7, "ds": "a"}], partition="ds")
    with pytest.raises(McbitmapError, match=message):
        warehouse.load("t", csv(text), **options)
    assert rows(warehouse, "SELECT * FROM t WHERE ds > ''") == [(7, "a")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([(1, 2)], "expected a dict"),
        ([{"a": 1}, {"a": "x"}], "not of one type"),
        ([{"a": {"b c": 1}}], "column a has a field 'b c'"),
        ([{"a b": 1, "a-b": 2}], "Two columns"),
        ([{"a": timedelta(1)}], "column a holds interval values.*Convert it"),
    ],
)
def test_data_that_makes_no_table(warehouse, data, message):
    with pytest.raises(McbitmapError, match=message):
        warehouse.load("t", data)
    assert warehouse.schema("t") is None


def test_attach_reads_in_place(warehouse, tmp_path, csv):
    pq.write_table(pa.table({"User ID": [1], "x": [0]}), tmp_path / "t.parquet")
    warehouse.attach("t", tmp_path / "t.parquet", {"id": "user id"})
    pq.write_table(pa.table({"User ID": [2], "x": [0]}), tmp_path / "t.parquet")
    assert rows(warehouse, "SELECT * FROM t") == [(2,)]
    assert "read-only" in refusal(warehouse, "INSERT INTO t SELECT 3")
    warehouse.run("DROP TABLE t")


def test_an_attached_csv_outlasts_a_load(warehouse, csv):
    warehouse.attach("a", csv("id\n1\n"))
    warehouse.load("b", csv("id\n2\n"))
    assert rows(warehouse, "SELECT * FROM a") == [("1",)]


@pytest.mark.parametrize("method", ["load", "attach"])
def test_an_instant_has_one_clock_time_on_every_way_in(warehouse, method):
    instant, clock = datetime(2024, 1, 31, 20, tzinfo=UTC), datetime(2024, 2, 1, 4)
    data = pa.table({"id": [1], "seen": [instant], "times": [[instant]]})
    getattr(warehouse, method)("t", data)
    assert rows(warehouse, "SELECT seen, times FROM t") == [(clock, [clock])]
    assert count(data, "id", "seen")["seen"].to_pylist() == [clock]
    warehouse.run("CREATE TABLE typed (seen DATETIME)")
    warehouse.load("typed", data)
    assert rows(warehouse, "SELECT * FROM typed") == [(clock,)]


def test_a_table_takes_a_file_with_no_header_by_position(warehouse, csv):
    warehouse.run("CREATE TABLE t (id BIGINT, channel STRING) PARTITIONED BY (ds STRING)")
    warehouse.load("t", csv("1,app,a\n"), header=False)
    warehouse.load("t", csv("2,web\n"), header=False, partition="ds=b")
    warehouse.load("t", csv("c,tv,3\n"), columns=["ds", "channel", "id"])
    assert bag(warehouse, "SELECT * FROM t WHERE ds > ''") == [
        (1, "app", "a"),
        (2, "web", "b"),
        (3, "tv", "c"),
    ]


@pytest.mark.parametrize("partition", [(), "ds=a"])
def test_a_file_with_no_rows_empties_nothing(warehouse, csv, tmp_path, partition):
    pq.write_table(pa.table({"id": pa.array([], pa.string())}), tmp_path / "none.parquet")
    assert warehouse.load("t", csv("id\n"), partition=partition) == 0
    warehouse.load("t", csv("id\n1\n"), partition=partition)
    for path in (csv("id\n"), tmp_path / "none.parquet"):
        with pytest.raises(McbitmapError, match="has no rows"):
            warehouse.load("t", path, partition=partition)
    assert rows(warehouse, "SELECT id FROM t" + " WHERE ds = 'a'" * bool(partition)) == [("1",)]


def test_a_new_partition_may_be_empty(warehouse, csv):
    warehouse.load("t", csv("id\n1\n"), partition="ds=a")
    assert warehouse.load("t", csv("id\n"), partition="ds=b") == 0


@pytest.mark.parametrize(
    ("values", "stored"),
    [
        (["2024/1/2", "2024/01/02", "20240102", "2024-1-2", "2024年1月2日"], ["20240102"]),
        (["2024/1/2 0:00", "2 Jan 2024", "02.01.2024", "2024-01-02 00:00:00"], ["20240102"]),
        (["1/2/2024", "1/31/2024"], ["20240102", "20240131"]),
        ([datetime(2024, 1, 2)], ["20240102"]),
        ([date(2024, 1, 2)], ["2024-01-02"]),
        (["2024-01-02"], ["2024-01-02"]),
        (["2024-01-02 00:00", "2024-01-02 01:00"], ["2024-01-02 00:00", "2024-01-02 01:00"]),
        (["1.2.3", "2024-01", "east"], ["1.2.3", "2024-01", "east"]),
    ],
)
def test_a_partition_of_days_is_spelled_as_jobs_read_it(warehouse, values, stored):
    assert warehouse.load("t", [{"id": 1, "ds": v} for v in values], partition="ds") == len(values)
    assert [partition["ds"] for partition in warehouse.partitions("t")] == stored


@pytest.mark.parametrize("held", ["20240102", "2024-01-02"])
def test_a_respelled_day_replaces_its_partition(warehouse, csv, held):
    warehouse.load("t", csv(f"id,ds\n1,{held}\n"), partition="ds")
    warehouse.load("t", csv("id,ds\n2,2024/1/2\n"))
    assert rows(warehouse, "SELECT * FROM t WHERE ds > ''") == [("2", held)]
    warehouse.load("t", csv("id\n3\n"), partition="ds=2024/1/2")
    assert rows(warehouse, "SELECT * FROM t WHERE ds > ''") == [("3", held)]


@pytest.mark.parametrize(
    ("day", "message"), [("1/2/2024", "month first"), ("2024.2.30", "does not fit DATE")]
)
def test_a_doubtful_day_is_refused(warehouse, csv, day, message):
    with pytest.raises(McbitmapError, match=f"line 3: .*{message}"):
        warehouse.load("t", csv(f"id,ds\n1,2024/1/1\n2,{day}\n"), partition="ds")
