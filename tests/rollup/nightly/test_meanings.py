"""A stored figure has one meaning, and exactly the value of its SQL."""

from datetime import datetime

import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError, McbitmapError
from mcbitmap.local import Warehouse
from mcbitmap.rollup.nightly.stored.layout import own_value_settings

from .shop import DICTIONARY, TYPES, USER, day, job, visit

PLAIN = {"dimensions": {}, "windows": [1]}
BOTH_WAYS = pytest.mark.parametrize("scheduled", [False, True])


@pytest.fixture
def warehouse():
    with Warehouse(fast=True, settings={}) as opened:
        yield opened


def night(warehouse, described, scheduled=False, number=0):
    if scheduled:
        warehouse.run(str(jobs.plan(described)), {"bizdate": day(number)})
    else:
        jobs.run(described, warehouse, day(number))
    query = f"{TYPES} SELECT * FROM shop_uv WHERE ds = '{day(number)}'"
    return warehouse.query(query).to_pylist()


def load(warehouse, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    warehouse.load("visits", rows, partition={"ds": day(0)})


@BOTH_WAYS
@pytest.mark.parametrize(
    "query", ["SELECT * FROM visits WHERE ds IN (${days})", "SELECT * FROM visits WHERE ds > ''"]
)
@pytest.mark.parametrize("days", [["2024-02-27", "2024/2/27"], [datetime(2024, 2, 27)]])
def test_a_query_over_oddly_spelled_days(warehouse, query, days, scheduled):
    rows = [{"user_id": n, "ds": ds} for n, ds in enumerate(days)]
    warehouse.load("visits", rows)
    source = {"table": None, "query": query, "allow_empty_days": True}
    with pytest.raises(McbitmapError, match="view that"):
        night(warehouse, job(source=source, rollup=PLAIN), scheduled)


def test_a_formula_is_not_rounded(warehouse):
    def described(formula):
        per_user = {"name": "per_user", "formula": formula, "type": "bigint"}
        return job(metric=[{"name": "pv", "count": "*"}, per_user], rollup=PLAIN)

    load(warehouse, user_id=[1, 1, 2])
    with pytest.raises(McbitmapError, match="per_user does not fit bigint"):
        night(warehouse, described("pv / user_id_uv"))
    load(warehouse, user_id=[1, 1, 2, 2])
    assert night(warehouse, described("pv / user_id_uv"))[0]["per_user"] == 2


@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.sweep
def test_a_removed_metric_keeps_its_meaning(open_shop, is_recorded):
    def with_x(country):
        return job(metric=[{"name": "x", "count": "*", "where": f"country = '{country}'"}])

    shop = open_shop([1], [2])
    jobs.run(with_x("uk"), shop.warehouse, day(0))
    shop.run(0, publish=False)
    if not is_recorded:
        shop.drop("shop_days", ds="job")
    with pytest.raises(InputError, match=r"Give .* a new name|give the new meaning a new name"):
        jobs.run(with_x("fr"), shop.warehouse, day(1))
    if is_recorded:
        assert jobs.run(with_x("uk"), shop.warehouse, day(1)).stored == [day(1)]


@BOTH_WAYS
@pytest.mark.sweep
def test_another_dictionary_is_refused_before_a_day_is_spoiled(shop_after, scheduled):
    shop = shop_after([(0, 1)], [1, 2], [2, 3], rollup=PLAIN)
    before = shop.warehouse.modified("shop_bitmaps")
    moved = job(id=[USER | {"dictionary": "users"}], rollup=PLAIN)
    with pytest.raises(McbitmapError, match="another dictionary"):
        night(shop.warehouse, moved, scheduled, 1)
    assert shop.warehouse.modified("shop_bitmaps") == before
    assert shop.audit(1).ok
    shop.sql(f"DROP TABLE IF EXISTS users; ALTER TABLE {DICTIONARY} RENAME TO users")
    assert night(shop.warehouse, moved, scheduled, 1)[0]["user_id_uv"] == 2


@BOTH_WAYS
@pytest.mark.sweep
def test_a_setting_that_changes_values_cannot_change(shop_after, scheduled):
    shop = shop_after([(0, 0)], [1], [2], rollup=PLAIN)
    zoned = job(rollup=PLAIN, settings={"odps.sql.timezone": "UTC", "odps.stage.mapper.mem": 2048})
    with pytest.raises(McbitmapError, match="stored under another"):
        night(shop.warehouse, zoned, scheduled, 1)
    tuned = job(rollup=PLAIN, settings={"odps.stage.mapper.mem": 2048})
    assert night(shop.warehouse, tuned, scheduled, 1)
    assert own_value_settings(zoned) == {"odps.sql.timezone": "utc"}
    assert not own_value_settings(tuned)
    assert "odps.stage.mapper.mem" in zoned.udf_settings


@BOTH_WAYS
@pytest.mark.parametrize("expression", ["COALESCE(paid, made)", "ROUND(lat, 1)"])
@pytest.mark.parametrize("role", ["id", "dimension"])
@pytest.mark.sweep
def test_a_value_with_no_exact_text(warehouse, expression, role, scheduled):
    times = [datetime(2024, 2, 27, microsecond=micros) for micros in (0, 100_000)]
    load(warehouse, user_id=[1, 2], paid=times, made=times, lat=[-0.04, 0.04])
    text = {"type": "string", "expression": expression}
    described = job(id=[USER | text], rollup=PLAIN)
    if role == "dimension":
        described = job(rollup=PLAIN | {"dimensions": {"d": text}})
    with pytest.raises(McbitmapError, match="has no exact text"):
        night(warehouse, described, scheduled)


@BOTH_WAYS
@pytest.mark.parametrize("expression", [None, "user_id + 0", "word", "lat < 0", "lat", "made"])
@pytest.mark.sweep
def test_a_value_with_an_exact_text(warehouse, expression, scheduled):
    users = [visit(user)["user_id"] for user in (1, 2)]
    made = [datetime(2024, 2, 27, second=second) for second in (0, 1)]
    load(warehouse, user_id=users, word=["-0.0", "0.0"], lat=[-0.5, 0.5], made=made)
    described = job(id=[USER | {"type": "string", "expression": expression}], rollup=PLAIN)
    assert night(warehouse, described, scheduled)[0]["user_id_uv"] == 2


def test_nothing_is_evaluated_on_rows_that_its_condition_excludes(warehouse):
    load(warehouse, s=["1", "1", "x", "2"])
    number, digits = "CAST(s AS BIGINT)", {"where": "s RLIKE '^[0-9]+$'"}
    described = job(
        id=[USER | {"expression": number, "uv": False}],
        metric=[
            {"name": "numbers", "distinct": "user_id", **digits},
            {"name": "found", "count": number, **digits},
            {"name": "total", "sum": number, "type": "bigint", **digits},
        ],
        rollup=PLAIN,
    )
    (row,) = night(warehouse, described)
    assert (row["numbers"], row["found"], row["total"]) == (2, 3, 4)
    assert jobs.audit(described, warehouse, day(0)).ok
    with pytest.raises(InputError, match="only for the rows that its metrics count"):
        jobs.audience(described, warehouse, "last day", day(0))


def test_only_a_job_with_decimals_sets_their_flag():
    revenue = {"name": "revenue", "sum": "amount", "type": "decimal(18,2)"}
    assert "odps.sql.decimal.odps2" not in str(jobs.plan(job()))
    steps = jobs.plan(job(metric=[revenue])).standalone_steps()
    assert {step.settings["odps.sql.decimal.odps2"] for step in steps} == {"true"}


def test_declared_columns_must_be_the_tables(open_shop):
    shop = open_shop([1], source={"columns": {"country": "bigint"}})
    with pytest.raises(InputError, match=r"is STRING, and source\.columns says bigint"):
        shop.run(0)
    shop.sql("CREATE VIEW seen AS SELECT * FROM visits")
    shop.job = job(source={"table": "seen", "columns": {"country": "string"}})
    with pytest.raises(InputError, match="is a view"):
        shop.run(0)


def test_a_job_with_over_a_thousand_days_changes_and_is_audited(open_shop):
    shop = open_shop([1], rollup={"dimensions": {"country": "string"}, "windows": [1]})
    shop.run(0)
    for table in ("shop_days", "shop_bitmaps", "shop_uv"):
        columns = ", ".join(f"t.`{name}`" for name in shop.warehouse.schema(table).columns)
        for numbers in (range(1, 351), range(351, 701), range(701, 1002)):
            days = ", ".join(f"('{day(number)}')" for number in numbers)
            shop.sql(
                f"INSERT OVERWRITE TABLE {table} PARTITION (ds) SELECT /*+ MAPJOIN(d) */ {columns},"
                f" d.day FROM {table} t JOIN VALUES {days} AS d (day) ON t.ds = '{day(0)}'"
            )
    shop.sql("ALTER TABLE visits RENAME TO calls")
    shop.job = job(source={"table": "calls"}, rollup={"windows": [1]})
    shop.run(0, source_renamed=True)
    totals = "SELECT ds FROM shop_uv WHERE ds > '' AND grouping_id = 3"
    assert len(shop.warehouse.query(totals)) == 1002
    assert len(shop.audit().days["stored"]) == 1002
