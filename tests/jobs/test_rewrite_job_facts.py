"""A job that is written for a statement stores what that statement means."""

from random import Random

import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError, McbitmapError
from mcbitmap.local import Warehouse, assert_same_rows
from mcbitmap.rollup.nightly import Job

from ..conftest import sized

U = "COUNT(DISTINCT u)"
DAYS = "ds BETWEEN '20240101' AND '20240103'"
VARIABLES = {"bizdate": "20240103", "lo": "5", "hi": "10", "app": "a", "first": "20240101"}


@pytest.fixture
def warehouse():
    with Warehouse(fast=True) as opened:
        yield opened


def fill(warehouse, columns, rows, day_type="STRING", days=("20240101", "20240102", "20240103")):
    if day_type == "DATE":  # no partition column can be one
        warehouse.run(f"CREATE TABLE t ({columns}, ds DATE)")
        listed = ", ".join(f"{rows[:-1]}, DATE '{day}')" for day in days)
        warehouse.run(f"INSERT INTO t VALUES {listed}")
        return
    warehouse.run(f"CREATE TABLE t ({columns}) PARTITIONED BY (ds {day_type})")
    for day in days:
        warehouse.run(f"INSERT INTO t PARTITION (ds = '{day}') VALUES {rows}")


def stored(warehouse, sql, **options):
    job = Job.parse(jobs.job_for(sql, "uv", warehouse, **options).toml)
    jobs.run(job, warehouse, start="20240101", end="20240103", publish=False)
    return job


def answered(warehouse, sql, job, **options):
    rewritten = jobs.rewrite(sql, job=job, **options)
    assert [decision.plan for decision in rewritten.decisions] == ["stored"], rewritten.decisions
    before, after = (warehouse.query(text, VARIABLES) for text in (sql, rewritten.sql))
    assert after.schema == before.schema
    assert_same_rows(warehouse, after, before)
    return after


def left(sql, job, **options):
    rewritten = jobs.rewrite(sql, job=job, **options)
    assert rewritten.sql == sql
    return rewritten.decisions[-1].reason


def by_hand(**keys):
    id = [{"column": "u", "type": "bigint"}]
    return Job(**{"name": "uv", "source": {"table": "t"}, "id": id, **keys})


def test_a_number_is_compared_as_one_whatever_the_job_stores(warehouse):
    fill(warehouse, "lvl BIGINT, u BIGINT", "(2, 1), (9, 2), (10, 3)")
    sql = f"SELECT {U} FROM t WHERE {DAYS} AND lvl BETWEEN '${{lo}}' AND '${{hi}}'"
    assert_same_rows(warehouse, answered(warehouse, sql, stored(warehouse, sql)), [2])
    as_text = by_hand(name="text", rollup={"dimensions": {"lvl": "string"}})
    jobs.run(as_text, warehouse, start="20240101", end="20240103", publish=False)
    assert "give --ddl" in left(sql, as_text)
    answered(warehouse, sql, as_text, catalog=jobs.read_catalog(runner=warehouse))


@pytest.mark.parametrize(
    ("day_type", "first", "last"),
    [("BIGINT", "20240101", "20240103"), ("DATE", "DATE '2024-01-01'", "DATE '2024-01-03'")],
)
@pytest.mark.sweep
def test_each_column_keeps_its_type(warehouse, day_type, first, last):
    rows = "(1S, CAST('a' AS VARCHAR(5)), CAST(1.5 AS DECIMAL(9,2)), 3, 1L)"
    days = [f"2024-01-0{n}" if day_type == "DATE" else f"2024010{n}" for n in (1, 2, 3)]
    fill(
        warehouse, "n SMALLINT, v VARCHAR(5), p DECIMAL(9,2), i INT, u BIGINT", rows, day_type, days
    )
    sql = (
        f"SELECT ds, n, v, {U}, SUM(p), MAX(p), MIN(i), SUM(i) FROM t "
        f"WHERE ds BETWEEN {first} AND {last} GROUP BY ds, ROLLUP(n, v)"
    )
    answered(warehouse, sql, stored(warehouse, sql, date_column="ds"))


def test_the_day_is_the_partition_column(warehouse):
    fill(
        warehouse,
        "order_date STRING, u BIGINT",
        "('20240101', 1), ('20240102', 2), ('20240103', 3)",
    )
    sql = f"SELECT {U} FROM t WHERE order_date BETWEEN '${{first}}' AND '${{bizdate}}' AND ds = '${{bizdate}}'"  # noqa: E501
    job = stored(warehouse, sql)
    assert job.source.date_column == "ds"
    assert_same_rows(warehouse, answered(warehouse, sql, job), [3])


def test_a_day_in_doubt_must_be_named(warehouse):
    warehouse.run("CREATE TABLE t (u BIGINT, d STRING) PARTITIONED BY (app STRING, p STRING)")

    def day(where, **options):
        draft = jobs.job_for(f"SELECT {U} FROM t WHERE {where}", "uv", warehouse, **options)
        return Job.parse(draft.toml).source.date_column

    assert day("app = '${app}' AND p BETWEEN '${first}' AND '${bizdate}'") == "p"
    assert day("app = '${app}' AND p = '${day}'", date_column="p") == "p"
    for where in ("app = '${app}' AND p = '${day}'", "app = 'a' AND d = '${bizdate}'"):
        with pytest.raises(InputError, match="--date-column"):
            day(where)


def test_settings_that_change_values_agree(warehouse):
    fill(warehouse, "ts BIGINT, u BIGINT", "(1704067200, 1)")
    query = f"SELECT HOUR(FROM_UNIXTIME(ts)) AS h, {U} FROM t WHERE {DAYS} GROUP BY HOUR(FROM_UNIXTIME(ts))"  # noqa: E501
    sql = f"SET odps.sql.timezone=UTC;\nSET odps.stage.mapper.mem=2048;\n{query}"
    job = stored(warehouse, sql)
    assert job.settings == {"odps.sql.timezone": "UTC"}
    assert_same_rows(warehouse, answered(warehouse, sql, job), [(0, 1)])
    assert "odps.sql.timezone is not set here and UTC in the job" in left(query, job)
    assert "Hive mode" in left(f"SET odps.sql.hive.compatible=true;\n{sql}", job)
    assert "may need Python 2" in left(f"UPDATE x SET a = my_udf(a);\n{sql}", job)
    tuned = job.model_copy(update={"settings": {**job.settings, "odps.stage.reducer.mem": "4096"}})
    assert "reducer" not in jobs.rewrite(sql, job=tuned).sql


def test_a_key_keeps_the_condition_that_it_relies_on(warehouse):
    fill(warehouse, "s STRING", "('7'), ('07'), ('x'), ('8')")
    sql = f"SELECT COUNT(DISTINCT CASE WHEN s RLIKE '^[0-9]+$' THEN CAST(s AS BIGINT) END) FROM t WHERE {DAYS}"  # noqa: E501
    assert_same_rows(warehouse, answered(warehouse, sql, stored(warehouse, sql)), [2])


@pytest.mark.parametrize(
    ("count", "condition", "cause"),
    [
        (U, "u > UNIX_TIMESTAMP() - 60", "the clock"),
        (U, "made > LOCALTIMESTAMP", "the clock"),
        (U, "made > DATEADD(GETDATE(), -1, 'hh')", "the clock"),
        ("COUNT(DISTINCT CAST(s AS BIGINT))", "s = '${app}'", "rows that the WHERE excludes"),
        ("COUNT(DISTINCT IF(s = '${app}', 6 DIV u, NULL))", "TRUE", "rows that it excludes"),
        ("COUNT(DISTINCT COALESCE(made, made))", "TRUE", "integer or text"),
        ("COUNT(DISTINCT ROUND(u / 100, 1))", "TRUE", "integer or text"),
    ],
)
def test_what_a_job_would_get_wrong_makes_no_job(warehouse, count, condition, cause):
    warehouse.run("CREATE TABLE t (u BIGINT, s STRING, made DATETIME) PARTITIONED BY (ds STRING)")
    with pytest.raises(InputError, match=cause):
        jobs.job_for(f"SELECT {count} FROM t WHERE {DAYS} AND {condition}", "uv", warehouse)


def test_a_view_and_a_frozen_clock_are_left(warehouse):
    fill(warehouse, "u BIGINT", "(1)")
    warehouse.run("CREATE VIEW v AS SELECT * FROM t")
    catalog = jobs.read_catalog(runner=warehouse)
    sql = f"SELECT {U} FROM v WHERE {DAYS}"
    with pytest.raises(InputError, match="v is a view"):
        jobs.job_for(sql, "uv", warehouse)
    assert "v is a view" in left(sql, by_hand(source={"table": "v"}), catalog=catalog)
    test = "u < UNIX_TIMESTAMP()"
    frozen = by_hand().model_copy(
        update={"source": by_hand().source.model_copy(update={"where": test})}
    )
    sql = f"SELECT {U} FROM t WHERE {DAYS} AND {test}"
    assert "changes from run to run" in left(sql, frozen, catalog=catalog)


def test_a_range_may_start_before_the_job(warehouse):
    fill(warehouse, "u BIGINT", "(1), (2)")
    job = by_hand(
        source={"table": "t", "since": "20240101", "columns": {"u": "bigint", "ds": "string"}}
    )
    jobs.run(job, warehouse, start="20240101", end="20240103", publish=False)
    answered(warehouse, f"SELECT {U} FROM t WHERE ds BETWEEN '20231201' AND '20240103'", job)


@pytest.mark.parametrize("seed", range(sized(1, 12)))
def test_a_report_follows_its_source_through_a_random_history(warehouse, seed):
    """Before the night's run it may fail. After it, only a dropped day in its range may fail it."""
    random = Random(seed)
    warehouse.run("CREATE TABLE t (g BIGINT, u STRING, bot BIGINT) PARTITIONED BY (ds STRING)")
    first = "TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -3, 'dd'), 'yyyymmdd')"
    sql = random.choice(["", "SET odps.sql.timezone=UTC;"]) + (
        f"SELECT g, {U}, COUNT(*) FROM t WHERE ds BETWEEN {first} AND '${{bizdate}}' "
        f"{random.choice(['', 'AND bot = 0'])} GROUP BY ROLLUP(g)"
    )
    job = Job.parse(jobs.job_for(sql, "uv", warehouse).toml)
    rewritten, dropped = jobs.rewrite(sql, job=job).sql, set()

    def write(how, day):
        rows = [f"({random.randint(1, 2)}, '{random.randrange(30)}', {n % 2})" for n in range(3)]
        warehouse.run(f"INSERT {how} TABLE t PARTITION (ds = '{day}') VALUES {', '.join(rows)}")
        dropped.discard(day)

    for today in range(20240110, 20240116):
        night, earlier = {"bizdate": str(today)}, random.randint(max(20240110, today - 3), today)
        write("INTO", today)
        change = random.choice(["INTO", "INTO", "OVERWRITE", "DROP"])
        if change != "DROP":
            write(change, earlier)
        elif earlier < today:
            warehouse.run(f"ALTER TABLE t DROP IF EXISTS PARTITION (ds = '{earlier}')")
            dropped.add(earlier)
        with pytest.raises(McbitmapError, match=r"does not have the rows|no table uv_"):
            warehouse.query(rewritten, night)
        jobs.run(job, warehouse, str(today), publish=False)
        if any(day >= today - 3 for day in dropped):
            with pytest.raises(McbitmapError, match="does not have the rows"):
                warehouse.query(rewritten, night)
        else:
            assert_same_rows(warehouse, rewritten, sql, night)
