"""Every kind of metric and window equals plain Python over the source's rows."""

from decimal import Decimal

import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError, McbitmapError
from mcbitmap.rollup.nightly import Job
from tests.grammar import assert_parses

from .sales import METRICS, Sales, day, job, sale

DAYS = [
    [sale(1, cents=600), sale(1, cents=600), sale(2, None), sale(None, "fr", cents=900)],
    [sale(2, "fr", "app", 1050), sale(3, cents=100), sale(9)],
    [],
    [sale(3, "fr", cents=700), sale(1, "fr"), sale(4, None, None, -250)],
    [sale(5, cents=501), sale(9, "uk", "app", 500)],
]
ALL = [day(n) for n in range(len(DAYS))]
WINDOWS = (1, 3, "wtd", "mtd", "qtd", "ytd")


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.sweep
def test_a_backfill_and_a_correction(fast):
    sales = Sales(job(ids=["user_id", "device"], windows=WINDOWS), *DAYS, fast=fast)
    done = sales.run(3, 4)
    assert done.unknown == dict.fromkeys(["new_users", "new_buyers"], ALL[3:])
    assert done.missing == ALL[:3]
    sales.assert_exact(ALL[3:])
    sales.run(0, 2)
    sales.assert_exact(ALL)
    sales.put(0, [sale(5, cents=800), sale(4)])
    assert sales.run(0).published == ALL
    sales.assert_exact(ALL)
    assert jobs.audit(sales.job, sales.warehouse, ALL[-1]).ok


def test_under_a_scheduler():
    sales = Sales(job(windows=WINDOWS), *DAYS)
    script = str(jobs.plan(sales.job))
    assert_parses(script)
    for ds in (*ALL[1:], ALL[0]):
        sales.warehouse.run(script, {"bizdate": ds})
        sales.note([ds])
    sales.assert_exact(ALL)


def test_the_native_functions_give_the_same_rows_from_other_bytes():
    names = [name for name in METRICS if not name.startswith("new_")]
    sales = Sales(job(names, windows=WINDOWS, functions="native"), *DAYS)
    script = str(jobs.plan(sales.job))
    assert_parses(script)
    assert "bitmap_" not in script
    assert "python" not in script
    sales.run(0, 4)
    sales.assert_exact(ALL)
    assert jobs.audience(sales.job, sales.warehouse, "last 2 days", ALL[-1]) == 5
    with pytest.raises(InputError, match="another choice of functions"):
        jobs.run(job(names, windows=WINDOWS), sales.warehouse, ALL[-1])
    for refused in (
        lambda: job(functions="native"),
        lambda: jobs.retention_sql(sales.job),
        lambda: jobs.export_sql(sales.job, "doris"),
    ):
        with pytest.raises(InputError, match='"native" cannot'):
            refused()


def test_newcomers_outlast_the_bitmaps():
    sales = Sales(job(["new_users"], windows=[1]), *DAYS)
    sales.run(0, 3)
    for ds in ALL[:4]:
        sales.warehouse.run(f"ALTER TABLE shop_bitmaps DROP PARTITION (ds = '{ds}')")
    sales.run(4)
    assert sales.published()[ALL[4], "1d"][None, None, 3] == {"user_id_uv": 2, "new_users": 1}


def test_a_year_to_date_reads_whole_months_as_one():
    sales = Sales(job(["gmv"], windows=["ytd"]), *DAYS)
    sales.run(0, 3)
    for ds in ALL[:3]:
        sales.warehouse.run(f"ALTER TABLE shop_bitmaps DROP PARTITION (ds = '{ds}')")
    sales.run(4)
    sales.assert_exact(ALL[3:])
    sales.warehouse.run("ALTER TABLE shop_months DROP PARTITION (ds = '202403')")
    with pytest.raises(McbitmapError, match="A month is missing"):
        sales.warehouse.run(jobs.plan(sales.job), {"bizdate": ALL[4]})


def test_the_audit_recounts_every_metric():
    sales = Sales(job(), *DAYS)
    sales.run(0, 4)
    sales.put(4, [DAYS[4][0], sale(9, "uk", "app", 499)])
    differences = jobs.audit(sales.job, sales.warehouse, ALL[4]).differences.to_pylist()
    totals = {
        r["found_in"]: r["gmv"]
        for r in differences
        if (r["grouping_id"], r["window_name"]) == (3, "1d")
    }
    assert totals == {"published": Decimal("10.01"), "recounted": Decimal("10.00")}


def described(*metrics, id=(), **source):
    return Job(
        name="shop",
        source=source or {"table": "sales"},
        id=[{"column": "user_id", "type": "bigint", **dict(id)}],
        metric=metrics,
        rollup={"dimensions": {"country": "string"}},
    )


def results(sales, *columns):
    sales.run(0)
    rows = sales.warehouse.query(f"SELECT {', '.join(columns)} FROM shop_uv WHERE ds > ''")
    return {tuple(row.values()) for row in rows.to_pylist()}


def test_a_value_is_never_rounded_to_fit_its_type():
    with pytest.raises(McbitmapError, match="does not fit bigint"):
        Sales(described({"name": "x", "sum": "amount", "type": "bigint"}), DAYS[1]).run(0)
    with pytest.raises(McbitmapError, match=r"does not fit decimal\(3,2\)|DECIMAL"):
        Sales(described({"name": "x", "sum": "amount", "type": "decimal(3,2)"}), DAYS[1]).run(0)
    product = {"name": "x", "sum": "CAST(amount AS DOUBLE) * 1.1", "type": "decimal(9,3)"}
    assert (Decimal("12.650"),) in results(Sales(described(product), DAYS[1]), "x")


def test_a_cell_has_its_row_though_no_metric_finds_anyone_in_it():
    buyers = {"name": "buyers", "distinct": "user_id", "where": "amount > 10"}
    twice = {"name": "twice", "formula": "2 * half", "type": "bigint"}
    sales = Sales(
        described(buyers, twice, {"name": "half", "formula": "buyers / 2"}, id={"uv": False}),
        DAYS[1],
    )
    assert results(sales, "country", "buyers", "twice") == {
        ("uk", 0, 0),
        ("fr", 1, 1),
        (None, 1, 1),
    }
    assert "user_id_uv" not in sales.warehouse.schema("shop_uv").columns


@pytest.mark.parametrize(
    "query",
    [
        "SELECT s.user_id, c.name AS country, s.ds FROM sales s\n"
        "JOIN events c ON s.country = c.code WHERE s.ds IN (${days}); -- the end",
        "with events as (select * from sales where ds in (${days})), "
        "cells as (select 'x\ny' as a)\nselect user_id, tag as country, ds from events\n"
        "lateral view explode(if(country = 'uk', array('a', 'b'), array('c'))) tags as tag",
    ],
)
@pytest.mark.sweep
def test_a_query_as_the_source(query):
    sales = Sales(described(query=query), DAYS[1], DAYS[3])
    names = [("uk", "a"), ("uk", "b"), ("fr", "c")]
    sales.warehouse.load("events", [{"code": code, "name": name} for code, name in names])
    assert_parses(jobs.plan(sales.job))
    assert results(sales, "country", "user_id_uv") == {("a", 2), ("b", 2), ("c", 1), (None, 3)}
    assert jobs.audit(sales.job, sales.warehouse, day(0)).ok
