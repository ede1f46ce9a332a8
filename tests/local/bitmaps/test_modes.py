"""Strict and fast mode against each other, and against plain SQL."""

import zipfile
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyroaring import BitMap, BitMap64

from mcbitmap.core import McbitmapError
from mcbitmap.local import Limits, Warehouse
from mcbitmap.local.bitmaps import batches, pages, rounds, spool
from tests.conftest import sized

from .random_queries import queries

SCHEMA = pa.schema({"a": pa.string(), "b": pa.int64(), "id": pa.int64()})
NARROW = st.none() | st.integers(0, 9) | st.sampled_from([65535, 65536, 2**32 - 1])
WIDE = NARROW | st.sampled_from([-7, 2**32, 612345678901234567])
TABLES = st.sampled_from([NARROW, WIDE]).flatmap(
    lambda ids: st.lists(
        st.tuples(st.sampled_from([None, "", "x"]), st.sampled_from([None, 1, 2]), ids)
    )
)

UV = "bitmap_cardinality(bitmap_counter(id))"
CELLS = "(SELECT a, b, bitmap_counter(id) AS ids FROM t GROUP BY a, b) cells"
# Each pair is a bitmap query and the same question in plain SQL; {} stands for the count.
TWINS = [
    *(
        (query.format(UV), query.format("COUNT(DISTINCT id)"))
        for query in (
            "SELECT {} FROM t",
            "SELECT a, b, GROUPING_ID(b, a), {} FROM t GROUP BY CUBE(a, b)",
            "SELECT a, b, GROUPING(b), {} + 1 FROM t GROUP BY a, ROLLUP(b)",
            "SELECT a, b, {} FROM t GROUP BY GROUPING SETS ((a), (b), (), (a, b))",
            "SELECT b % 2 + 1, 1, {0} FROM t WHERE a <> '' GROUP BY b % 2 HAVING {0} > 1",
            "SELECT a, COUNT(*), MAX(b), {} FROM t GROUP BY ROLLUP(a)",
            "SELECT b, {} AS uv FROM t GROUP BY b ORDER BY uv DESC, b LIMIT 2",
            "SELECT DISTINCT {} FROM t GROUP BY a, b",
            "SELECT a FROM t WHERE id IN (SELECT {} FROM t GROUP BY b)",
            "WITH u AS (SELECT * FROM t WHERE b = 1), v AS (SELECT a, {0} AS n FROM u GROUP BY a) "
            "SELECT n FROM v UNION ALL SELECT {0} FROM u",
        )
    ),
    (
        f"SELECT a, b, bitmap_merge_cardinality(ids) FROM {CELLS} GROUP BY CUBE(a, b)",
        "SELECT a, b, COUNT(DISTINCT id) FROM t GROUP BY CUBE(a, b)",
    ),
    (
        f"SELECT bitmap_cardinality(bitmap_merge(IF(b = 1, ids, NULL))) FROM {CELLS}",
        "SELECT COUNT(DISTINCT id) FROM t WHERE b = 1",
    ),
    (
        f"SELECT bitmap_merge_cardinality(ids) FROM {CELLS} WHERE bitmap_cardinality(ids) > 1",
        "SELECT COUNT(DISTINCT id) FROM t LEFT SEMI JOIN (SELECT a, b FROM t GROUP BY a, b "
        "HAVING COUNT(DISTINCT id) > 1) big ON t.a <=> big.a AND t.b <=> big.b",
    ),
]
SETS = [
    "SELECT a, bitmap_to_string(bitmap_counter(id)) FROM t GROUP BY ROLLUP(a)",
    "SELECT b, bitmap_cardinality(bitmap_counter(id) OVER (PARTITION BY b)) FROM t",
    *(
        f"SELECT a, b, bitmap_to_string({name}(IF(a = '', NULL, ids))), {name}_cardinality(ids) "
        f"FROM {CELLS} GROUP BY CUBE(a, b)"
        for name in ("bitmap_merge", "bitmap_intersect", "bitmap_xor_merge")
    ),
    f"SELECT a, bitmap_to_string(bitmap_merge(ids)) FROM {CELLS} GROUP BY a",
]


def rows(warehouse, query):
    return Counter(zip(*(c.to_pylist() for c in warehouse.query(query).columns), strict=True))


@settings(max_examples=sized(2, 30))
@given(TABLES)
@example([])
def test_strict_and_fast_agree_with_each_other_and_with_count_distinct(table):
    source = pa.Table.from_pylist([dict(zip(SCHEMA.names, r, strict=True)) for r in table], SCHEMA)
    with Warehouse() as strict, Warehouse(fast=True) as fast:
        strict.load("t", source)
        fast.load("t", source)
        for query, twin in TWINS:
            assert rows(strict, query) == rows(fast, query) == rows(strict, twin), query
        for query in SETS:
            assert rows(strict, query) == rows(fast, query), query


def bitmap_table(rows):
    def stored(ids):
        return None if ids is None else BitMap64(n % 2**64 for n in ids - {None}).serialize()

    schema = pa.schema({"g": pa.string(), "n": pa.int64(), "b": pa.binary()})
    return pa.Table.from_pylist([{"g": g, "n": n, "b": stored(b)} for g, n, b in rows], schema)


@settings(max_examples=sized(3, 40))
@given(
    st.sampled_from([NARROW, WIDE]).flatmap(
        lambda ids: st.lists(
            st.tuples(st.sampled_from(["a", "b", "", None]), ids, st.sets(ids) | st.none()),
            min_size=6,
        )
    ),
    st.lists(queries(), min_size=12, max_size=12),
)
def test_random_queries_give_the_same_rows_in_both_modes(table, drawn):
    with Warehouse() as strict, Warehouse(fast=True) as fast:
        for warehouse in (strict, fast):
            warehouse.load("t", bitmap_table(table))
        for query in drawn:
            assert rows(strict, query) == rows(fast, query), query


@pytest.fixture(params=[False, True], ids=["strict", "fast"])
def fast(request):
    return request.param


@pytest.fixture
def three_rows(fast):
    with Warehouse(fast=fast) as warehouse:
        warehouse.load("t", [{"g": "a", "id": 1}, {"g": "a", "id": 2}, {"g": "b", "id": 3}])
        yield warehouse


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        *(
            (
                "WITH d AS (SELECT g, id, bitmap_from_array(ARRAY(id)) AS one FROM t), "
                "c AS (SELECT g, bitmap_merge(one) AS b FROM d GROUP BY g) "
                "SELECT bitmap_merge_cardinality(b) FROM c UNION ALL SELECT COUNT(*) FROM t "
                f"LEFT {kind} JOIN c ON t.g = c.g AND bitmap_cardinality(c.b) = 2",
                [(3,), (count,)],
            )
            for kind, count in (("SEMI", 2), ("ANTI", 1))
        ),
        (
            "SELECT k, bitmap_merge_cardinality(b) FROM (SELECT 1 AS k, bitmap_counter(id) AS b "
            "FROM t WHERE id < 0 GROUP BY ()) c GROUP BY k",
            [(1, 0)],
        ),
        (
            "SELECT bitmap_merge_cardinality(b) "
            "FROM (SELECT g, bitmap_counter(DISTINCT id) AS b FROM t GROUP BY g) c",
            [(3,)],
        ),
        (f"WITH unread AS (SELECT {UV} FROM t WHERE FAILIF(id = 1, 'read')) SELECT 1", [(1,)]),
        *(
            (f"SELECT g > 'a', {UV} FROM t GROUP BY {sets}", [(False, 2), (True, 1), (None, 3)])
            for sets in ("CUBE(g > 'a')", "ROLLUP(g > 'a')", "GROUPING SETS (g > 'a', ())")
        ),
    ],
)
def test_shapes_beside_those_that_fast_mode_rewrites(three_rows, query, answer):
    assert rows(three_rows, query) == Counter(answer)


def test_a_sample_of_groups_keeps_each_group_whole(fast):
    with Warehouse(fast=fast) as warehouse:
        warehouse.load("t", pa.table({"id": range(2000)}))
        cells = "SELECT id DIV 50 AS k, bitmap_counter(id) AS b FROM t GROUP BY id DIV 50"
        query = f"SELECT bitmap_merge_cardinality(b) FROM ({cells}) c WHERE RAND() < 0.5 GROUP BY k"
        assert set(rows(warehouse, query)) == {(50,)}


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT g, id, GROUPING_ID(id, g), {UV}, COUNT(*) FROM t GROUP BY CUBE(g, id)",
        "SELECT DISTINCT g, NULL, SUM(id) FROM t GROUP BY CUBE(g, id) HAVING COUNT(*) < 3",
        "SELECT g, COUNT(*) FROM t WHERE id < 0 GROUP BY GROUPING SETS ((g), (), (), ())",
        "WITH c AS (SELECT g, bitmap_counter(id) AS b FROM t GROUP BY CUBE(g, id % 2)) "
        "SELECT bitmap_cardinality(b), COUNT(*) FROM c GROUP BY CUBE(g, bitmap_cardinality(b))",
    ],
)
def test_grouping_sets_run_in_rounds_give_the_same_rows(three_rows, monkeypatch, query):
    at_once = rows(three_rows, query)
    monkeypatch.setattr(rounds, "MOST_SETS_AT_ONCE", 1)
    monkeypatch.setattr(rounds, "SETS_IN_A_ROUND", 3)
    assert rows(three_rows, query) == at_once
    three_rows.run("CREATE TABLE u AS SELECT COUNT(*) AS n FROM t GROUP BY CUBE(g, id)")
    assert sum(rows(three_rows, "SELECT n FROM u").values()) == 9


@pytest.mark.parametrize("outer", ["", "OUTER"])
def test_explode_gives_each_member_once_across_pages(fast, monkeypatch, outer):
    monkeypatch.setattr(pages, "_PAGE_MEMBERS", 16)
    sets = [None, set(), {1}, set(range(16)), set(range(17)), set(range(-40, 2**40, 2**28))]
    with Warehouse(fast=fast) as warehouse:
        warehouse.load("t", bitmap_table(("a", n, ids) for n, ids in enumerate(sets)))
        found = rows(
            warehouse, f"SELECT n, id FROM t LATERAL VIEW {outer} bitmap_explode(b) e AS id"
        )
    nothing = [None] * bool(outer)
    assert found == Counter((n, id) for n, ids in enumerate(sets) for id in ids or nothing)


def test_explode_stops_at_a_limit_and_skips_filtered_rows(fast):
    everything = BitMap(range(2**32)).serialize()
    with Warehouse(fast=fast) as warehouse:
        warehouse.load("t", [{"g": "a", "b": everything}, {"g": "b", "b": b"no bitmap"}])
        query = "SELECT id FROM t LATERAL VIEW bitmap_explode(b) e AS id WHERE g = 'a' LIMIT 3"
        assert rows(warehouse, query) == {(0,): 1, (1,): 1, (2,): 1}


@pytest.mark.parametrize("call", ["bitmap_cardinality", "bitmap_merge", "bitmap_intersect"])
def test_bad_bytes_name_the_function_and_leave_the_warehouse_usable(fast, call):
    with Warehouse(fast=fast) as warehouse:
        warehouse.load("t", [{"id": 1, "ids": b"not a bitmap"}])
        with pytest.raises(McbitmapError, match=f"{call}: .* not portable") as raised:
            warehouse.run(f"CREATE TABLE u AS SELECT {call}(ids) AS v FROM t")
        assert "Traceback" not in str(raised.value)
        assert rows(warehouse, f"SELECT {UV} FROM t") == {(1,): 1}


def test_a_guard_fires_inside_an_aggregations_input(fast):
    with Warehouse(fast=fast) as warehouse:
        warehouse.load("t", pa.table({"id": range(1000)}))
        with pytest.raises(McbitmapError, match=r": too high$"):
            warehouse.query(f"SELECT {UV} FROM t WHERE FAILIF(id = 999, 'too high')")


def test_a_cell_past_the_limit_names_the_remedy(fast):
    with Warehouse(fast=fast, limits=Limits(cell_bytes=1000)) as warehouse:
        warehouse.load("t", pa.table({"id": range(0, 2000, 2)}))
        with pytest.raises(McbitmapError, match=r"bitmap_counter: a value of 2,016 bytes.*shards"):
            warehouse.query("SELECT bitmap_counter(id) FROM t")


def test_raw_18_digit_ids_overflow_a_strict_buffer():
    with Warehouse() as warehouse:
        warehouse.load("t", pa.table({"id": range(10**17, 10**17 + 330_000 * 10**11, 10**11)}))
        with pytest.raises(McbitmapError, match=r"buffer of .* over the limit.*densify"):
            warehouse.query(f"SELECT {UV} FROM t")


def test_census_sets(shared, fast):
    with zipfile.ZipFile(shared / "data" / "census1881.zip") as archive:
        sets = [{"members": archive.read(name).decode().strip()} for name in archive.namelist()]
    with Warehouse(fast=fast) as warehouse:
        warehouse.load("t", sets)
        warehouse.run("CREATE TABLE u AS SELECT bitmap_from_string(members) AS ids FROM t")
        assert rows(warehouse, "SELECT SUM(bitmap_cardinality(ids)) FROM u") == {(1_003_861,): 1}
        assert rows(warehouse, "SELECT bitmap_merge_cardinality(ids) FROM u") == {(988_653,): 1}


def test_an_input_too_large_for_memory_gives_the_same_rows(monkeypatch):
    monkeypatch.setattr(batches, "_BATCH_ROWS", 100)
    monkeypatch.setattr(batches, "SHARE_BYTES", 1000)
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1000)
    query = "SELECT a, b, GROUPING(a), {} FROM t GROUP BY b, ROLLUP(a)"
    with Warehouse(fast=True) as fast:
        fast.load("t", [{"a": str(n % 3), "b": n % 7, "id": n * n % 101} for n in range(1000)])
        assert rows(fast, query.format(UV)) == rows(fast, query.format("COUNT(DISTINCT id)"))


@pytest.mark.parametrize(
    "key", ["IF(id = 1, 0.0, (2 - id) * -1e20 + -0.0)", "POW(id - 3, 0.5)", "ARRAY(g)", "STRUCT(g)"]
)
def test_keys_that_are_equal_without_equal_bytes(three_rows, key):
    assert rows(three_rows, f"SELECT {UV} FROM t GROUP BY {key}") == {(1,): 1, (2,): 1}
