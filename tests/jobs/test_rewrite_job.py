"""A statement is answered from the stored days of the job that was written for it."""

from random import Random

import pyarrow as pa
import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError, McbitmapError
from mcbitmap.local import Warehouse, assert_same_rows
from mcbitmap.rollup.nightly import Job

from ..caches.conftest import assert_same, catalog_of, night, open_shop
from ..caches.reports import COUNTS, day
from ..grammar import assert_parses

DAYS = ["20240129", "20240130", "20240131", "20240201"]
VARIABLES = {"bizdate": "20240201", "country": "a"}
U = "COUNT(DISTINCT u)"


def ago(days, spelling="yyyymmdd"):
    return f"TO_CHAR(DATEADD(TO_DATE('${{bizdate}}', 'yyyymmdd'), -{days}, 'dd'), '{spelling}')"


RANGE = f"ds BETWEEN {ago(2)} AND '${{bizdate}}'"
ROWS = f"FROM t WHERE {RANGE} AND bot = 0"
REPORT = f"""SELECT g, n, {U} AS uv, COUNT(DISTINCT IF(amt > 1, u, NULL)) AS buyers,
    COUNT(DISTINCT LOWER(v)), COUNT(*) AS pv, SUM(amt) AS gmv, MAX(amt), COUNT(amt)
{ROWS} GROUP BY CUBE(g, n)"""


def events(days=DAYS):
    random, size = Random(0), 120
    choices = {
        "g": ["a", "b", None],
        "n": [9, 10, None],
        "u": [*range(612345678901234567, 612345678901234587), None],
        "v": ["A", "a", "b", None],
        "amt": [1, 5, None, None],
        "bot": [0, 0, 1],
        "ds": days,
    }
    rows = {name: random.choices(values, k=size) for name, values in choices.items()}
    alone = {"g": "no keys", "n": 1, "u": None, "v": None, "amt": None, "bot": 0, "ds": days[-1]}
    return pa.table({name: [*values, alone[name]] for name, values in rows.items()})


def stored(warehouse, sql, days=DAYS):
    warehouse.load("t", events(days), partition="ds")
    job = Job.parse(jobs.job_for(sql, "uv", warehouse).toml)
    jobs.run(job, warehouse, start=DAYS[0], end=DAYS[-1])
    return job


@pytest.fixture(scope="module")
def report():
    with Warehouse(fast=True) as warehouse:
        yield warehouse, stored(warehouse, REPORT)


def assert_answered(warehouse, job, sql):
    rewritten = jobs.rewrite(sql, job=job)
    assert {decision.plan for decision in rewritten.decisions} == {"stored"}, rewritten.decisions
    assert "COUNT(DISTINCT" not in rewritten.sql
    before, after = (warehouse.query(text, VARIABLES) for text in (sql, rewritten.sql))
    assert after.schema == before.schema
    assert_same_rows(warehouse, after, before)
    return before, after


@pytest.mark.parametrize(
    "sql",
    [
        REPORT,
        f"SELECT {U} {ROWS}",
        f"SELECT {U}, COUNT(*), SUM(amt) {ROWS} AND g = 'nowhere'",
        f"SELECT g, COUNT(DISTINCT CASE WHEN amt > 1 THEN u END) {ROWS} GROUP BY g",
        f"SELECT ds, UPPER(g), {U} {ROWS} AND (n > 9 OR g = '${{country}}') GROUP BY ds, UPPER(g)",
        f"SELECT e.g, COUNT(DISTINCT e.u) FROM t e WHERE e.bot = 0 AND e.ds > {ago(3)}"
        " AND '20240201' > ds GROUP BY ROLLUP(e.g)",
        f"SELECT g, COUNT(DISTINCT IF(ds = '${{bizdate}}' AND amt > 1, u, NULL)), {U},"
        f" COUNT(IF(ds >= {ago(1)}, 1, NULL)), SUM(amt) FILTER (WHERE n = 9) {ROWS} GROUP BY g",
        f"WITH s AS (SELECT g, {U} AS uv {ROWS} GROUP BY g)"
        f" SELECT g, uv FROM s UNION ALL SELECT 'all', {U} {ROWS}",
        f"SELECT {U}, AVG(amt), SUM(IF(n = 9, amt, 0)), MAX(ds) {ROWS}",
        f"SELECT {U} FROM t WHERE ds >= '20240101' AND bot = 0",
        f"SELECT {U} FROM t WHERE ds = '202401' AND bot = 0",
        f"SELECT {U} FROM t WHERE SUBSTR(ds, 1, 6) = '202401' AND bot = 0",
        f"SELECT {U} {ROWS} LIMIT 1",
        f"SELECT * FROM (SELECT {U} {ROWS}) s",
        f"SELECT g, SIZE(COLLECT_SET(u)) AS uv {ROWS} GROUP BY g",
        f"SELECT g, {U}, SUM(amt), COUNT(*) FROM (SELECT g, u, v, amt {ROWS}) s GROUP BY g",
        f"SELECT w, {U}, COUNT(*) FROM t LATERAL VIEW EXPLODE(ARRAY(1, 3)) x AS w"
        f" WHERE ds > {ago('w')} AND ds > '2024' AND bot = 0 GROUP BY w",
        f"SELECT k, {U}, SUM(amt) FROM t JOIN (SELECT 'a' h, 1 k UNION ALL SELECT 'a', 1) d"
        f" ON g = h WHERE {RANGE} AND bot = 0 GROUP BY k",
    ],
)
@pytest.mark.sweep
def test_the_same_rows_come_from_stored_days(report, sql):
    assert_answered(*report, sql)


def test_the_order_is_kept(report):
    sql = f"SELECT n, {U} AS uv {ROWS} GROUP BY n HAVING uv > 0 ORDER BY n DESC, {U} LIMIT 2"
    before, after = assert_answered(*report, sql)
    assert after == before
    assert_parses(f"{jobs.rewrite(sql, job=report[1])};")


def test_days_spelled_with_dashes_and_native_functions():
    last = ago(0, "yyyy-mm-dd")
    sql = (
        f"SELECT ds, {U}, COUNT(DISTINCT IF(ds = {last}, u, NULL)) FROM t "
        f"WHERE ds >= '2024-01-30' AND ds <= {last} GROUP BY ROLLUP(ds)"
    )
    with Warehouse(fast=True) as warehouse:
        warehouse.load("t", events([f"{d[:4]}-{d[4:6]}-{d[6:]}" for d in DAYS]), partition="ds")
        job = Job.parse(f'functions = "native"\n{jobs.job_for(sql, "uv", warehouse).toml}')
        jobs.run(job, warehouse, start=DAYS[0], end=DAYS[-1])
        assert_answered(warehouse, job, sql)


def test_a_missing_day_fails_and_writes_nothing(report):
    warehouse, job = report
    warehouse.run("CREATE TABLE mine (g STRING, uv BIGINT)")
    sql = f"INSERT OVERWRITE TABLE mine SELECT * FROM (SELECT g, {U} uv {ROWS} GROUP BY g) s"
    sql = sql.replace("SELECT *", "SELECT g, uv") + " WHERE g = 'a'"
    rewritten = jobs.rewrite(sql, job=job).sql
    assert_parses(f"{rewritten};")
    warehouse.run(rewritten, VARIABLES)
    expected = warehouse.query(sql.partition("mine")[2], VARIABLES)
    warehouse.run("INSERT INTO t PARTITION (ds = '20240303') VALUES ('a', 9, 1, 'a', 1, 0)")
    for date in ("20240303", "20240305"):
        with pytest.raises(McbitmapError, match="never run"):
            warehouse.run(rewritten, {"bizdate": date})
    assert_same_rows(warehouse, "SELECT * FROM mine", expected)


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (f"SELECT {U} FROM t WHERE {RANGE}", "only the rows where bot = 0"),
        (f"SELECT {U} {ROWS} AND amt > 3", "needs the column amt"),
        (f"SELECT {U} {ROWS} AND RAND() < 0.5", "another value"),
        (f"SELECT {U} {ROWS} AND ${{filter}}", "may stand for any"),
        (f"SELECT {U} {ROWS} GROUP BY v", "needs the column v"),
        (f"SELECT COUNT(DISTINCT v) {ROWS}", "needs the column v"),
        (f"SELECT COUNT(DISTINCT IF(amt > 2, u, NULL)) {ROWS}", "needs the column amt"),
        (f"SELECT {U}, SUM(other) {ROWS}", "needs the column other"),
        (f"SELECT {U}, SUM(DISTINCT amt) {ROWS}", "needs the column amt"),
        (f"SELECT {U} FROM other WHERE {RANGE}", "source.table"),
        (f"SELECT {U} FROM t JOIN d ON t.g = d.g WHERE {RANGE}", "only the rows where bot = 0"),
        (f"WITH t AS (SELECT * FROM x) SELECT {U} {ROWS}", "source.table"),
        (f"INSERT INTO t SELECT * FROM x; SELECT {U} {ROWS}", "writes t itself"),
    ],
)
def test_what_the_job_does_not_cover_is_left_alone(report, sql, reason):
    rewritten = jobs.rewrite(sql, job=report[1])
    assert rewritten.sql == sql
    assert reason in rewritten.decisions[0].reason


def test_types_are_read_and_never_guessed(report, tmp_path):
    warehouse, job = report
    assert job.rollup.dimensions["n"].type == "bigint"
    assert job.rollup.statement_days == 3
    with pytest.raises(InputError, match="give --ddl, --local or --project"):
        jobs.job_for(REPORT, "uv")
    (tmp_path / "t.sql").write_text(
        "CREATE TABLE t (g STRING, n BIGINT, u BIGINT, v STRING, amt BIGINT, bot BIGINT) "
        "PARTITIONED BY (ds STRING)"
    )
    from_ddl = jobs.job_for(REPORT, "uv", catalog=jobs.read_catalog(ddl=tmp_path))
    assert from_ddl == jobs.job_for(REPORT, "uv", warehouse)


def test_a_filter_with_a_variable_becomes_a_dimension():
    sql = f"SELECT {U} {ROWS} AND g = '${{country}}'"
    with Warehouse(fast=True) as warehouse:
        job = stored(warehouse, sql)
        assert job.grouping.dimensions == ("g",)
        assert_answered(warehouse, job, sql)


def test_a_script_with_no_such_statement_says_why():
    with pytest.raises(InputError, match="line 2: its WHERE does not give"):
        jobs.job_for(f"CREATE TABLE t (u BIGINT);\nSELECT {U} FROM t", "uv")


@pytest.mark.parametrize(
    ("stray", "first"),
    [("20240131_bak", "20240130"), ("2024-01-31", "20240130"), ("", "2024-01-30")],
)
@pytest.mark.sweep
def test_a_range_that_the_job_reads_differently_fails(stray, first):
    sql = f"SELECT {U} FROM t WHERE ds BETWEEN '{first}' AND '20240201'"
    with Warehouse(fast=True) as warehouse:
        job = stored(warehouse, sql, [*DAYS, *filter(None, [stray])])
        with pytest.raises(McbitmapError, match="picks a partition"):
            warehouse.query(jobs.rewrite(sql, job=job).sql)


def test_days_spelled_otherwise_than_the_range_suggests_fail():
    sql = f"SELECT ds, {U} FROM t WHERE REPLACE(ds, '-', '') >= '20240130' GROUP BY ds"
    with Warehouse(fast=True) as warehouse:
        job = stored(warehouse, sql)
        with pytest.raises(McbitmapError, match="not spelled as the range"):
            warehouse.query(jobs.rewrite(sql, job=job).sql)


@pytest.mark.parametrize("name", ["dimension", "outer side", "step", "rolling", "count of groups"])
@pytest.mark.sweep
def test_a_job_is_written_for_everyday_reports(name):
    with Warehouse(fast=True) as warehouse:
        open_shop(warehouse, Random(0), 6)
        job = Job.parse(jobs.job_for(COUNTS[name], "uv", warehouse).toml)
        jobs.run(job, warehouse, start=day(0), end=day(5), publish=False)
        rewritten = jobs.rewrite(COUNTS[name], job=job, catalog=catalog_of(warehouse))
        assert [decision.plan for decision in rewritten.decisions] == ["stored"]
        assert_same(warehouse, rewritten.sql, COUNTS[name], night(5))
