"""Repeated scans become one, with the same rows."""

from dataclasses import replace
from random import Random

import pytest

from mcbitmap import jobs
from mcbitmap.dialect.parser import parse
from mcbitmap.local import Warehouse, assert_same_rows
from mcbitmap.rewrite.script import rewrite_script
from mcbitmap.rollup.cost import Reading

from ..conftest import sized
from ..grammar import assert_parses, syntax_errors
from .merge_cases import ANSWERS, SHAPES
from .random_merges import VARIABLES, random_merge, random_rows
from .test_rows import PLANS

EACH_PLAN = {"auto": replace(PLANS["bitmap"], plan="auto"), **PLANS}
U = "COUNT(DISTINCT u)"
CARTESIAN = {"odps.sql.allow.cartesian": "true"}


def scans(sql, table):
    return Reading.of(parse(sql)[-1]).tables[table]


def by_position(rows):
    return rows.rename_columns([f"c{n}" for n in range(rows.num_columns)])


def reasons(rewritten):
    return "\n".join(decision.reason for decision in rewritten.decisions)


def union(*filters, count=U):
    return " UNION ALL ".join(f"SELECT g, {count} FROM p WHERE {one} GROUP BY g" for one in filters)


@pytest.fixture(scope="module")
def days():
    """It refuses a query that picks no partitions."""
    with Warehouse(fast=True) as warehouse:
        warehouse.load("p", random_rows(Random(5), 60), partition="ds", measures=["amt"])
        warehouse.settings |= CARTESIAN | {"odps.sql.allow.fullscan": "false"}
        yield warehouse


@pytest.mark.parametrize("plan", ["auto", "plain", "bitmap"])
@pytest.mark.parametrize("sql", ANSWERS)
def test_what_merging_tends_to_get_wrong(sample, sql, plan):
    rewritten = rewrite_script(sql, EACH_PLAN[plan]).sql
    assert scans(sql, "e") > scans(rewritten, "e") == 1
    assert_same_rows(sample, by_position(sample.query(rewritten)), ANSWERS[sql])


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_read_once_with_nothing_known(days, shape):
    sql, rewritten = SHAPES[shape], jobs.rewrite(SHAPES[shape])
    before, after = days.query(sql, VARIABLES), days.query(rewritten.sql, VARIABLES)
    assert len(before)
    assert scans(sql, "p") > scans(rewritten.sql, "p") == 1
    assert after.schema == before.schema
    assert_same_rows(days, by_position(after), by_position(before))
    assert max(decision.bill for decision in rewritten.decisions) <= 1
    assert_parses(f"{rewritten.sql};")


@pytest.mark.parametrize("seed", range(sized(8, 400)))
@pytest.mark.sweep
def test_random_statements_on_random_rows(seed):
    random = Random(seed)
    sql, types = random_merge(random), random.choice(["1.0", "2.0"])
    with Warehouse(fast=bool(seed % 4)) as warehouse:
        warehouse.load("p", random_rows(random), partition="ds", measures=["amt"])
        warehouse.settings = CARTESIAN | {"odps.sql.type.system.odps2": str(types == "2.0").lower()}
        runner = random.choice([warehouse, None])
        catalog = jobs.read_catalog(runner=runner, types=types if seed % 3 else None)
        before = warehouse.query(sql, VARIABLES)
        for options in EACH_PLAN.values():
            rewritten = rewrite_script(sql, options, catalog)
            after = warehouse.query(rewritten.sql, VARIABLES)
            assert_same_rows(warehouse, by_position(after), by_position(before))
            assert after.column_names == before.column_names
            keeps_old_types = options.plan in ("auto", "plain") or catalog.types
            if types == "2.0" or (keeps_old_types and not rewritten.settings):
                assert after.schema == before.schema, rewritten.sql
            if options.plan == "auto":
                assert all(decision.bill <= 1 for decision in rewritten.decisions)


def test_most_random_statements_are_merged():
    rewritten = (jobs.rewrite(random_merge(Random(seed))) for seed in range(24))
    assert sum("share one scan" in reasons(one) for one in rewritten) >= 16


@pytest.mark.parametrize("seed", range(sized(4, 60)))
def test_the_vendors_grammar_accepts_random_statements(seed):
    options = [*EACH_PLAN.values()][seed % len(EACH_PLAN)]
    random = Random(seed)
    # The grammar takes no ORDER BY after an arm in brackets, so it refuses some originals too.
    sql = random_merge(random)
    while syntax_errors(f"{sql};"):
        sql = random_merge(random)
    assert_parses(f"{rewrite_script(sql, options)};")


@pytest.mark.parametrize(
    "filters",
    [
        ("ds = '${bizdate}'", "ds BETWEEN '${d7}' AND '${bizdate}'", "ds >= '${d30}'"),
        ("ds = ${bizdate}", "ds > TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -7, 'dd'))"),
        ("dt = '${day}'", "dt BETWEEN DATE_SUB('${day}', 6) AND '${day}'"),
        ("dt = '2024-01-30'", "DATEDIFF('2024-01-30', dt) BETWEEN 0 AND 29"),
        ("ds = '${bizdate}'", "SUBSTR(ds, 1, 6) = SUBSTR('${bizdate}', 1, 6)"),
        ("ds = '20240101'", "ds = '20240107'", "ds BETWEEN '20240101' AND '20240107'"),
        ("ds BETWEEN '20240101' AND '20240107'", "ds BETWEEN '20240105' AND '20240111'"),
        ("ds = '${yyyymmdd-1}'", "ds BETWEEN '$[yyyymmdd-7]' AND '${bizdate}'"),
        ("ds = '1' AND h = 'x'", "ds = '1' AND h = 'y'"),
    ],
)
def test_auto_merges_arms_that_share_partitions(filters):
    assert scans(jobs.rewrite(union(*filters)).sql, "p") == 1


@pytest.mark.parametrize(
    ("filters", "reason"),
    [
        (("ds = '20240101'", "ds = '20240102'"), "different partitions"),
        (("ds = '${bizdate}'", "ds = '${yesterday}'"), "different partitions"),
        (("ds < '${d7}'", "ds >= '${d7}'"), "different partitions"),
        (("logged = '2024-01-01'", "logged = '2024-01-02'"), "different partitions"),
        (("dt = '${d}'", "dt BETWEEN DATE_SUB('${d}', 7) AND DATE_SUB('${d}', 1)"), "different"),
        (("ds = '9' AND body LIKE '%x'", "ds <= '9'"), "would read body in more partitions"),
        (("u IN (SELECT u FROM a)", "u IN (SELECT u FROM b)"), "different subqueries"),
    ],
)
def test_auto_declines_a_merge_that_may_lose(filters, reason):
    rewritten = jobs.rewrite(union(*filters))
    assert rewritten.sql == rewritten.original
    assert reason in reasons(rewritten)


def test_facts_decide_what_is_a_partition_and_what_a_variable_means(tmp_path):
    ddl = "CREATE TABLE p (g STRING, u BIGINT, day STRING) PARTITIONED BY (app STRING, ds STRING);"
    assert scans(jobs.rewrite(ddl + union("app = 'a'", "app = 'b'")).sql, "p") == 2
    assert scans(jobs.rewrite(ddl + union("day = '20240101'", "day = '20240102'")).sql, "p") == 1
    sql = union("ds = '${d1}'", "ds BETWEEN '${d7}' AND '${d2}'")
    for first, expected in (("$[yyyymmdd-3]", 1), ("$[yyyymmdd-9]", 2)):
        variables = f'd1 = "{first}"\nd2 = "$[yyyymmdd-2]"\nd7 = "$[yyyymmdd-7]"'
        (tmp_path / "mcbitmap.toml").write_text(f"[variables]\n{variables}")
        assert scans(jobs.rewrite(sql, catalog=jobs.read_catalog(tmp_path)).sql, "p") == expected


def test_a_plan_that_is_asked_for_merges_whatever_it_costs():
    assert scans(jobs.rewrite(union("ds = '1'", "ds = '2'"), plan="plain").sql, "p") == 1


def test_partitions_have_a_condition_of_their_own():
    sql = union("ds = '2' AND h = 'x'", "ds <= '2' AND h = 'y'")
    assert "WHERE (ds = '2' OR ds <= '2')\n" in jobs.rewrite(sql).sql


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (
            f"SELECT * FROM (SELECT ds, g, {U} FROM p GROUP BY ds, g UNION ALL "
            f"SELECT ds, 'all', {U} FROM p GROUP BY ds) s WHERE ds = '1'",
            "might then prune no partitions",
        ),
        (union("RAND() < 0.5", "RAND() < 0.5"), "a random value"),
        (union("${one}", "${other}"), "more than one expression"),
        (f"SELECT 1, {U} FROM p UNION ALL SELECT 'all', {U} FROM p", "as BIGINT and STRING"),
        (
            f"SELECT * FROM (SELECT g, h, {U} n FROM p GROUP BY g, h) a "
            f"JOIN (SELECT g, h, {U} m FROM p GROUP BY g, h) b ON a.g = b.g",
            "not joined on all of its GROUP BY columns",
        ),
        (
            f"SELECT * FROM (SELECT g, {U} n FROM p GROUP BY g) a "
            f"JOIN (SELECT g, {U} m FROM p GROUP BY g) b ON a.g = b.g AND n > m",
            "is not an equality of a GROUP BY column",
        ),
        (
            f"SELECT n, m FROM o LEFT JOIN (SELECT v, {U} n FROM p GROUP BY v) a ON o.k = a.v "
            f"LEFT JOIN (SELECT v, {U} m FROM p GROUP BY v) b ON o.k = b.v",
            "o.k is not known to have the type of v",
        ),
    ],
)
def test_what_one_scan_could_change_is_not_merged(sql, reason):
    rewritten = jobs.rewrite(sql, plan="plain")
    assert scans(rewritten.sql, "p") == 2
    assert reason in reasons(rewritten)


def test_arms_beside_another_table_merge_if_its_key_is_their_own_column(warehouse):
    sql = (
        "SELECT o.g, n, m FROM (SELECT DISTINCT g FROM e) o "
        f"LEFT JOIN (SELECT g, {U} n FROM e WHERE h = 'y' GROUP BY g) a ON o.g = a.g "
        f"LEFT JOIN (SELECT g, {U} m FROM e WHERE h = 'x' GROUP BY g) b ON b.g = o.g"
    )
    rewritten = jobs.rewrite(sql).sql
    assert scans(rewritten, "e") == 2
    assert_same_rows(warehouse, rewritten, [("a", 1, 1), ("b", None, 1), (None, None, None)])


@pytest.mark.parametrize(("types", "expected"), [(None, 2), ("1.0", 2), ("2.0", 1)])
def test_a_limit_after_a_union_may_be_the_last_arms(types, expected):
    sql = union("h = 'x'", "h = 'y'", "h = 'z'") + " ORDER BY g LIMIT 1"
    assert scans(jobs.rewrite(sql, catalog=jobs.read_catalog(types=types)).sql, "p") == expected


def test_a_step_that_hides_its_own_table_is_not_copied(warehouse):
    sql = (
        "WITH s AS (SELECT * FROM e WHERE h = 'x'), e AS (SELECT * FROM e WHERE h = 'y') "
        f"SELECT {U} FROM s UNION ALL SELECT {U} FROM e"
    )
    assert_same_rows(warehouse, jobs.rewrite(sql).sql, [2, 1])


def test_decisions_keep_the_users_lines_and_comments_stay():
    sql = f"""SELECT 1;
WITH
-- the rest
other AS (SELECT {U} AS n FROM q)
SELECT g, {U} -- by group
FROM p GROUP BY g
UNION ALL
SELECT 'q', n FROM other
UNION ALL /* everyone */
SELECT 'all', {U} FROM p
UNION ALL
SELECT 'r', {U} FROM r"""
    rewritten = jobs.rewrite(sql, plan="plain")
    assert [(one.line, one.plan) for one in rewritten.decisions] == [
        *[(4, "plain"), (5, "merged"), (5, "plain"), (10, "merged"), (12, "plain")]
    ]
    for comment in ("-- the rest\nother AS", "-- by group", "/* everyone */"):
        assert rewritten.sql.count(comment) == 1
    assert "-- From arm 1:\n-- by group\n-- From arm 2:\n/* everyone */\n" in rewritten.sql


def test_eight_grains_take_bitmaps_and_still_lower_the_bill():
    catalog = jobs.read_catalog(types="2.0", billing="pay-as-you-go")
    decisions = jobs.rewrite(SHAPES["eight grains"], catalog=catalog).decisions
    assert {(one.plan, one.bill) for one in decisions} == {("merged", 0.75), ("bitmap", 0.75)}


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT g, SIZE(COLLECT_SET(u)) FROM e GROUP BY g", [("a", 2), ("b", 1), (None, 0)]),
        ("SELECT COUNT(*) FROM (SELECT DISTINCT u FROM e) s", [3]),
        ("WITH s AS (SELECT u FROM e GROUP BY u) SELECT COUNT(u) FROM s", [2]),
        ("SELECT COUNT(1), SUM(n) FROM (SELECT u, COUNT(*) n FROM e GROUP BY u) s", [(3, 6)]),
    ],
)
def test_other_spellings_change_only_for_a_plan(warehouse, sql, rows):
    assert jobs.rewrite(sql).sql == sql
    rewritten = jobs.rewrite(sql, plan="bitmap")
    assert [decision.plan for decision in rewritten.decisions] == ["bitmap"]
    assert_same_rows(warehouse, rewritten.sql, rows)
    assert warehouse.query(rewritten.sql).schema == warehouse.query(sql).schema


@pytest.mark.parametrize("plan", ["auto", "plain"])
@pytest.mark.parametrize("known", [None, "1.0"])
def test_a_sets_size_stays_an_int_under_the_old_types(known, plan):
    size = "SIZE(COLLECT_SET(u))"
    total = f"SELECT 'all', {size} FROM p WHERE amt > 99"
    tested = ", ".join(f"SIZE(COLLECT_SET(IF(amt > {n}, u, NULL))) AS n{n}" for n in range(3))
    joined = (
        f"SELECT * FROM (SELECT g, {size} n FROM p GROUP BY g) a "
        f"LEFT JOIN (SELECT g k, {size} m, {U} uv FROM p WHERE h = 'x' GROUP BY g) b ON g = k"
    )
    grains = union("h = 'x'", "h = 'y'", count=size) + f" UNION ALL {total}"
    with Warehouse(settings={"odps.sql.type.system.odps2": "false"}) as warehouse:
        warehouse.load("p", random_rows(Random(5), 60), measures=["amt"])
        for sql in (grains, joined, f"SELECT {tested} FROM p"):
            rewritten = jobs.rewrite(sql, plan=plan, catalog=jobs.read_catalog(types=known)).sql
            assert scans(rewritten, "p") == 1
            assert warehouse.query(rewritten).schema == warehouse.query(sql).schema
            assert_same_rows(warehouse, rewritten, sql)


def test_breaking_a_long_select_list_leaves_comments_by_their_items():
    items = ", ".join(f"b.n + {number}" for number in range(9))
    sql = (
        f"SELECT a.g, -- the group\n  {items}, b.n, b.g\n"
        f"FROM (SELECT g, {U} n FROM p GROUP BY g) a\n"
        f"JOIN (SELECT g, {U} n FROM p WHERE h = 'x' GROUP BY g) b ON a.g = b.g"
    )
    rewritten = jobs.rewrite(sql).sql
    assert scans(rewritten, "p") == 1
    assert "SELECT a.g, -- the group\n" in rewritten
    assert max(map(len, rewritten.splitlines())) <= 120


@pytest.mark.parametrize("other", ["0", "0.5", "NULL", "CAST(SUM(amt) AS DECIMAL(12, 4))"])
def test_a_unions_numbers_widen_as_they_did(days, other):
    sql = (
        f"SELECT {U}, SUM(CAST(amt AS DECIMAL(9, 2))) AS total FROM p WHERE ds > '0' "
        f"UNION ALL SELECT {U}, {other} FROM p WHERE ds > '0' AND h = 'x'"
    )
    rewritten = jobs.rewrite(sql).sql
    assert scans(rewritten, "p") == 1
    assert days.query(rewritten).schema == days.query(sql).schema
    assert_same_rows(days, rewritten, sql)


@pytest.mark.parametrize(
    "arm",
    [
        f"SELECT my_total(n) FROM (SELECT g, {U} AS n FROM p GROUP BY g) s",
        f"SELECT 1 FROM (SELECT MAX(n) AS m FROM (SELECT g, {U} AS n FROM p GROUP BY g) s) t",
        "SELECT COUNT(*) FROM (SELECT DISTINCT g, u FROM p) s",
        "SELECT COUNT(*) FROM (SELECT u FROM p GROUP BY u HAVING COUNT(*) > 1) s",
        "SELECT COUNT(*) FROM (SELECT u, COUNT(*) AS n FROM p GROUP BY u) s WHERE n > 1",
        f"SELECT {U} FROM (SELECT * FROM p LIMIT 5) s",
    ],
)
def test_a_subquery_that_does_more_than_pass_keys_on_stays(arm):
    sql = f"{arm} UNION ALL SELECT {U} FROM p"
    assert jobs.rewrite(sql).sql == sql


def test_an_arms_own_limit_does_not_become_the_unions():
    sql = f"SELECT {U} FROM p UNION ALL SELECT u FROM q LIMIT 1 UNION ALL SELECT {U} FROM p"
    assert jobs.rewrite(sql, catalog=jobs.read_catalog(types="2.0")).sql == sql
