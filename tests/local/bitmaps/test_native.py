"""The imitation of the service's RB_ functions, in both modes, against plain SQL."""

import pyarrow as pa
import pytest
from hypothesis import example, given, settings

from mcbitmap.core.settings import TYPE_SETTINGS
from mcbitmap.local import Limits, Warehouse
from tests.conftest import sized
from tests.local.answers import refusal

from .test_modes import SCHEMA, TABLES, rows

UV = "NULLIF(COUNT(DISTINCT id), 0)"
CELLS = "(SELECT a, b, RB_BUILD_AGG(id) AS ids FROM t GROUP BY a, b) cells"
IN_ALL = """
    SELECT COUNT(*) = 0, COUNT_IF(n = (SELECT COUNT(DISTINCT b) FROM t WHERE id > 0))
    FROM (SELECT COUNT(DISTINCT b) AS n FROM t WHERE id > 0 AND b > 0 GROUP BY id) ids
"""
TWINS = {
    "SELECT RB_CARDINALITY_AGG(id) FROM t": f"SELECT {UV} FROM t",
    "SELECT a, COUNT(*), RB_CARDINALITY_AGG(id) FROM t GROUP BY ROLLUP(a)": (
        f"SELECT a, COUNT(*), {UV} FROM t GROUP BY ROLLUP(a)"
    ),
    **{
        f"SELECT a, b, RB_OR_CARDINALITY_AGG({ids}) FROM {source} GROUP BY CUBE(a, b)": (
            f"SELECT a, b, {UV} FROM t GROUP BY CUBE(a, b)"
        )
        for ids, source in (("ids", CELLS), ("RB_DESERIALIZE(ids)", "stored"))
    },
    f"SELECT a, RB_TO_ARRAY(RB_OR_AGG(ids))[0] FROM {CELLS} GROUP BY a": (
        "SELECT a, MIN(id) FROM t GROUP BY a"
    ),
    "SELECT n IS NULL, NVL(n, 0) FROM (SELECT RB_AND_CARDINALITY_AGG(ids) AS n FROM "
    "(SELECT RB_BUILD_AGG(IF(id > 0, id, NULL)) AS ids FROM t WHERE b > 0 GROUP BY b) s) n": IN_ALL,
}


@pytest.fixture(scope="module", params=["strict", "fast"])
def native(request):
    with Warehouse(
        fast=request.param == "fast",
        settings=TYPE_SETTINGS,
        limits=Limits(buffer_bytes=1),
        function_prefix="uv_",
    ) as warehouse:
        yield warehouse


@settings(max_examples=sized(2, 30))
@given(TABLES)
@example([])
def test_they_count_as_plain_sql_does_and_give_null_for_nothing(native, table):
    native.load("t", pa.Table.from_struct_array(pa.array(table, pa.struct(SCHEMA))))
    native.run("DROP TABLE IF EXISTS stored")
    native.run(f"CREATE TABLE stored AS SELECT a, b, RB_SERIALIZE(ids) AS ids FROM {CELLS}")
    for query, twin in TWINS.items():
        assert rows(native, query) == rows(native, twin), query


def test_an_empty_bitmap_is_not_null(native):
    query = "SELECT RB_OR_CARDINALITY_AGG(RB_BUILD(ARRAY())), RB_OR_CARDINALITY_AGG(RB_BUILD(NULL))"
    assert rows(native, query) == {(0, None): 1}


ONE = "RB_BUILD(ARRAY(1))"
PYTHON = "SET odps.sql.python.version=cp311;"


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (f"SELECT {ONE}", "neither stored nor shown"),
        (f"CREATE TABLE s AS SELECT ARRAY({ONE}) AS a", "neither stored nor shown"),
        (f"SELECT CAST({ONE} AS STRING)", "cast from ROARINGBITMAP"),
        (f"SELECT CAST({ONE} AS BINARY)", "cast from ROARINGBITMAP"),
        (f"SET odps.sql.type.system.odps2=false; SELECT RB_TO_ARRAY({ONE})", "odps2=true"),
        (f"SELECT RB_CARDINALITY({ONE})", "not supported"),
        ("SELECT RB_CARDINALITY_AGG('1')", "expected BIGINT, not STRING"),
        (f"SELECT RB_OR_CARDINALITY_AGG(RB_SERIALIZE({ONE}))", "not BINARY"),
        (f"{PYTHON} SELECT uv_bitmap_cardinality({ONE})", "takes (BINARY)"),
        (f"{PYTHON} SELECT uv_bitmap_cardinality(RB_SERIALIZE({ONE}))", "Roaring"),
        (
            f"{PYTHON} SELECT RB_OR_CARDINALITY_AGG(RB_DESERIALIZE(uv_bitmap_from_string('1')))",
            "only what RB_SERIALIZE wrote",
        ),
    ],
)
def test_refusals(native, sql, message):
    assert message in refusal(native, sql)
