from collections import Counter
from datetime import date
from decimal import Decimal
from itertools import combinations
from random import Random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mcbitmap.core import McbitmapError, TableName
from mcbitmap.files import part
from mcbitmap.jobs import count
from mcbitmap.local import Warehouse
from mcbitmap.local.bitmaps import raw_keys, spool
from mcbitmap.rollup.backend import Bitmaps
from mcbitmap.rollup.count import cube_script, recount_script
from mcbitmap.rollup.grouping import Grouping
from tests.conftest import sized
from tests.grammar import assert_parses

SCHEMA = pa.schema({"a": pa.string(), "b": pa.int64(), "user": pa.int64(), "device": pa.string()})
ROWS = st.lists(
    st.tuples(
        st.sampled_from([None, "", "ALL", "x"]),
        st.sampled_from([None, 0, 1]),
        st.sampled_from([None, -7, 0, 7, 5 + 2**32, 612345678901234567, 612345678901234568]),
        st.sampled_from([None, "", "7", "007"]),
    )
)
SETS = {
    "cube": [kept for size in range(3) for kept in combinations((0, 1), size)],
    "rollup": [(0, 1), (0,), ()],
    "plain": [(0, 1)],
}


def table(rows):
    return pa.Table.from_pylist([dict(zip(SCHEMA.names, r, strict=True)) for r in rows], SCHEMA)


def tuples(result):
    return [tuple(row.values()) for row in result.to_pylist()]


def by_python_sets(rows, sets):
    cells = {(None, None, 3): (set(), set())} if () in sets else {}
    for kept in sets:
        grouping_id = 2 * (0 not in kept) + (1 not in kept)
        for row in rows:
            cell = (*(row[i] if i in kept else None for i in (0, 1)), grouping_id)
            users, devices = cells.setdefault(cell, (set(), set()))
            users.add(row[2])
            devices.add(row[3])
    return {(*cell, *(len(ids - {None}) for ids in both)) for cell, both in cells.items()}


@settings(max_examples=sized(6, 50))
@given(ROWS, st.sampled_from(list(SETS)), st.sampled_from([1, 3, 2**23]))
@example([], "cube", 1)
@example([], "plain", 1)
@example([(None, 0, 1, None), ("ALL", 0, 2, None), ("x", 0, 2, None)], "rollup", 1)
def test_counts_equal_python_sets(rows, kind, shard_width):
    flags = {"cube": kind == "cube", "rollup": kind == "rollup", "shard_width": shard_width}
    counted = count(table(rows), ["user", "device"], ["a", "b"], **flags)
    assert set(tuples(counted)) == by_python_sets(rows, SETS[kind])
    assert counted.equals(count(table(rows), ["user", "device"], ["a", "b"], strict=True, **flags))


@pytest.mark.parametrize("values", [3, 5000])
@pytest.mark.parametrize("spooled", [False, True])
@pytest.mark.sweep
def test_many_batches_and_buckets_from_parquet(tmp_path, monkeypatch, values, spooled):
    monkeypatch.setattr(part, "BATCH_ROWS", 700)
    monkeypatch.setattr(raw_keys, "_BUCKET_ROWS", 16)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0 if spooled else 1 << 30)
    random = Random(values)
    users = [None, *(random.getrandbits(64) - 2**63 for _ in range(500))]
    devices = [None, *("é" * random.randrange(9) + str(n % 90) * (n % 7) for n in range(500))]
    pools = ([None, *map(str, range(values))], [None, -1, 2**40], users, devices)
    rows = [tuple(map(random.choice, pools)) for _ in range(6000)]
    paths = [tmp_path / "first.parquet", tmp_path / "second.parquet"]
    pq.write_table(table(rows[:4000]), paths[0], row_group_size=1500)
    pq.write_table(table(rows[4000:]).select([3, 1, 2, 0]), paths[1], use_dictionary=False)
    counted = count(paths, ["user", "device"], ["a", "b"], cube=True)
    assert set(tuples(counted)) == by_python_sets(rows, SETS["cube"])
    assert counted.equals(count(paths, ["user", "device"], ["a", "b"], cube=True, strict=True))


def test_small_files_that_store_their_text_differently_are_counted_as_one(tmp_path):
    chance, rows, paths = Random(1), [], []
    for number, size in enumerate([3, 40, 2500, 2500, 0, 7, 7, 2500]):
        texts = [None, "x", f"only {number}"]
        own = [(chance.choice(texts), n % 2, chance.randrange(500), None) for n in range(size)]
        text = pa.large_string() if number == 6 else pa.string()
        paths.append(tmp_path / f"{number}.parquet")
        pq.write_table(table(own).cast(SCHEMA.set(0, pa.field("a", text))), paths[-1])
        rows += own
    counted = count(paths, ["user", "device"], ["a", "b"], cube=True)
    assert set(tuples(counted)) == by_python_sets(rows, SETS["cube"])


def test_dates_and_flags_are_dimensions(tmp_path):
    days, flags = [None, date(1969, 12, 31), date(2024, 2, 29)], [None, True, False]
    rows = [(days[n % 3], flags[n % 7 % 3], n % 11, str(n % 5)) for n in range(60)]
    path = tmp_path / "events.parquet"
    pq.write_table(pa.table(list(zip(*rows, strict=True)), names=SCHEMA.names), path)
    counted = count(path, ["user", "device"], ["a", "b"], cube=True, check=True)
    assert set(tuples(counted)) == by_python_sets(rows, SETS["cube"])


def test_an_id_that_is_a_dimension_too():
    assert tuples(count(pa.table({"k": ["a", "a", None]}), "k", "k", cube=True, check=True)) == [
        (None, 0, 0),
        ("a", 0, 1),
        (None, 1, 1),
    ]


@pytest.mark.parametrize("kind", SETS)
def test_the_script_is_maxcompute_sql_that_passes_strict_mode(kind):
    rows = [("x", 0, 7, "a"), ("x", 1, -7, None), (None, 1, None, "a"), ("y", 1, 7, "b")]
    source, grouping = TableName.parse("p.events"), Grouping.of("ab", kind)
    script = cube_script(source, ["user", "device"], grouping, Bitmaps(2))
    assert_parses(script + recount_script(source, ["user"], grouping))
    with Warehouse(settings={}) as warehouse:
        warehouse.load("p.events", table(rows))
        assert set(tuples(warehouse.query(str(script)))) == by_python_sets(rows, SETS[kind])


def test_online_retail(shared):
    retail = shared / "data" / "online_retail.csv.gz"
    totals = count(retail, ["CustomerID", "InvoiceNo", "StockCode"])
    assert tuples(totals) == [(0, 4372, 25900, 4070)]
    cube = count(retail, "CustomerID", ["Country", "ds"], cube=True, check=True)
    assert (cube.num_rows, pc.sum(cube["CustomerID_uv"]).as_py()) == (2060, 47344)
    assert ("Hong Kong", None, 1, 0) in tuples(cube)


def test_flights(shared):
    flights = shared / "data" / "flights.csv.gz"
    cube = count(flights, "tailnum", ["carrier", "origin", "dest"], cube=True, nulls="NA")
    assert (cube.num_rows, pc.sum(cube["tailnum_uv"]).as_py()) == (1137, 218133)
    by_origin = {row[1]: row[4] for row in tuples(cube) if row[3] in (5, 7)}
    assert by_origin == {"EWR": 3040, "JFK": 1957, "LGA": 2944, None: 4043}


@pytest.mark.parametrize("frame", [pa.table, pd.DataFrame, pl.DataFrame])
def test_tables_in_memory(frame):
    assert tuples(count(frame({"a": ["x", "x", "y"], "id": [1, 2, 2]}), "id", "a", cube=True)) == [
        ("x", 0, 2),
        ("y", 0, 1),
        (None, 1, 2),
    ]


def test_any_column_name_will_do():
    names = ["用户", "省份", "城市", "bucket", "Select", "a`b; --", "x_uv"]
    result = count(pa.table([[1, 2]] + [["v", "v"]] * 6, names=names), names[0], names[1:])
    assert result.column_names == [*names[1:], "grouping_id", "用户_uv"]
    assert tuples(result) == [(*"vvvvvv", 0, 2)]


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([2**64 - 1, 2**64 - 2, 2**64 - 1], pa.uint64()),
        pa.array([Decimal(10**30), Decimal(10**30 + 1), None]),
        pa.array([1.0, 2.0, None]),
        pa.array([-1, 1, 1], pa.int8()),
        pa.array(["a", "b", "a"]).dictionary_encode(),
    ],
    ids=lambda ids: str(ids.type),
)
def test_other_id_types_are_exact(ids):
    assert tuples(count(pa.table({"id": ids}), "id", check=True)) == [(0, 2)]


def test_a_floating_point_dimension_groups_as_sql_does():
    source = pa.table({"d": [0.0, -0.0, 1.5], "id": [1, 2, 2]})
    assert tuples(count(source, "id", "d", cube=True, check=True)) == [
        (0.0, 0, 2),
        (1.5, 0, 1),
        (None, 1, 2),
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"id": "big"}, "big"),
        ({"id": "lists"}, "lists"),
        ({"id": "usr"}, "usr.*user"),
        ({"id": "user", "by": ["big", "BIG"]}, "two columns called 'big'"),
        ({"id": "user", "cube": True, "rollup": True}, "not both"),
        ({"id": "user", "shard_width": 2**23 + 1}, r"2\^23"),
        ({"id": "user", "by": list("abcdefghijklm"), "cube": True}, "8,192 grouping sets"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(McbitmapError, match=message):
        count(pa.table({"user": [1], "big": [6.1e17], "lists": [[1]]}), **arguments)


def test_instants_in_nanoseconds_become_clock_times(tmp_path):
    instants = pa.array([1, 2, 2], pa.timestamp("ns", "UTC"))
    pq.write_table(pa.table({"t": instants, "id": [1, 1, 2]}), tmp_path / "t.parquet")
    counted = count(tmp_path / "t.parquet", "id", "t")
    assert counted["t"].cast(pa.int64()).to_pylist() == [8 * 3600 * 10**9 + n for n in (1, 2)]
    assert counted["id_uv"].to_pylist() == [1, 2]


@pytest.mark.parametrize("kind", [pa.int8(), pa.uint32(), pa.int64(), pa.uint64()])
@pytest.mark.parametrize("values", [3, 70_000])
def test_numbers_that_share_a_slot_stay_apart(kind, values):
    random, limits = np.random.default_rng(0), np.iinfo(kind.to_pandas_dtype())
    users = random.integers(limits.min, limits.max, 60_000, limits.dtype, endpoint=True)
    users, a = random.choice(users, 100_000), random.integers(values, size=100_000)
    counted = count(pa.table({"user": users, "a": a}), "user", "a", rollup=True)
    sizes = Counter(value for value, _ in set(zip(a.tolist(), users.tolist(), strict=True)))
    assert dict(zip(*counted.select(["a", "user_uv"]).to_pydict().values(), strict=True)) == {
        **sizes,
        None: len(set(users.tolist())),
    }
