"""Every plan gives the rows, names and types of the original."""

from random import Random

import pytest

from mcbitmap import jobs
from mcbitmap.local import Warehouse, assert_same_rows
from mcbitmap.rewrite.context import Options
from mcbitmap.rewrite.script import rewrite_script
from mcbitmap.rollup.backend import Bitmaps, NativeBitmaps
from mcbitmap.rollup.ranks import Ranks

from ..conftest import sized
from ..grammar import assert_parses
from .cases import ANSWERS, AS_THE_ENGINE_DOES
from .random_statements import SETTINGS, random_rows, random_statement

# Narrow shards and few buckets, so that a handful of keys needs several of each.
PLANS = {
    "plain": Options("plain", Ranks(Bitmaps())),
    "bitmap": Options("bitmap", Ranks(Bitmaps(shard_width=2), buckets=3)),
    "native": Options("bitmap", Ranks(NativeBitmaps(shard_width=2), buckets=2)),
}
EACH_PLAN = pytest.mark.parametrize("plan", PLANS)


def assert_equal(warehouse, sql, rewritten):
    before, after = warehouse.query(sql), warehouse.query(rewritten)
    assert after.schema == before.schema, rewritten
    assert_same_rows(warehouse, after, before)


@EACH_PLAN
@pytest.mark.parametrize("sql", ANSWERS)
def test_cases_that_other_engines_got_wrong(sample, sql, plan):
    rewritten = rewrite_script(sql, PLANS[plan], jobs.read_catalog(runner=sample))
    assert [decision.plan for decision in rewritten.decisions] == [PLANS[plan].plan]
    assert "COUNT(DISTINCT" not in rewritten.sql
    assert_same_rows(sample, rewritten.sql, ANSWERS[sql])
    assert_equal(sample, sql, rewritten.sql)


@EACH_PLAN
@pytest.mark.parametrize("sql", AS_THE_ENGINE_DOES)
def test_cases_on_which_engines_differ(sample, sql, plan):
    assert_equal(sample, sql, rewrite_script(sql, PLANS[plan]).sql)


@pytest.mark.parametrize("seed", range(sized(10, 120)))
@pytest.mark.sweep
def test_random_statements_on_random_rows(seed):
    """Under a random edition and settings, with random column types that may not be known."""
    random = Random(seed)
    types = random.choice(["1.0", "2.0"])
    sql = random.choice(SETTINGS) + random_statement(random)
    with Warehouse(fast=bool(seed % 2)) as warehouse:
        warehouse.load("t", random_rows(random, types), measures=["x", "amt"])
        warehouse.settings = {"odps.sql.type.system.odps2": str(types == "2.0").lower()}
        warehouse.settings["odps.sql.decimal.odps2"] = "true"
        catalog = jobs.read_catalog(runner=random.choice([warehouse, None]), types=types)
        before = warehouse.query(sql)
        for options in PLANS.values():
            rewritten = rewrite_script(sql, options, catalog)
            assert all(decision.plan for decision in rewritten.decisions), rewritten.decisions
            assert max(map(len, rewritten.sql.splitlines())) <= max(120, len(sql))
            after = warehouse.query(rewritten.sql)
            assert_same_rows(warehouse, after, before)
            # A plan that is asked to turn on the 2.0 types makes small constants INTs.
            if types == "2.0" or not rewritten.settings:
                assert after.schema == before.schema, rewritten.sql


@pytest.mark.parametrize("seed", range(6))
def test_the_vendors_grammar_accepts_random_statements(seed):
    sql = random_statement(Random(seed))
    assert_parses(f"{rewrite_script(sql, [*PLANS.values()][seed % 3])};")


@pytest.mark.parametrize("plan", ["plain", "bitmap"])
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT UPPER(g) AS big, COUNT(DISTINCT u) FROM e GROUP BY big",
        "SELECT amt % 2 AS odd, amt % 5 AS fifth, COUNT(DISTINCT u) FROM e GROUP BY odd, fifth",
        "SELECT COALESCE(g, 'a') AS g, COUNT(DISTINCT u) n FROM e GROUP BY g ORDER BY g, n LIMIT 2",
        "SET odps.sql.groupby.position.alias=true;"
        "SELECT 'k', h, COUNT(DISTINCT u) FROM e GROUP BY 1, 2",
        "SELECT G, count( distinct `U` )FROM e a GROUP BY(a.g)HAVING COUNT(*)>1",
        "SELECT a.g, b.g, COUNT(DISTINCT a.u) FROM e a JOIN e b ON a.h = b.h GROUP BY a.g, b.g",
        "SELECT g, COUNT(DISTINCT a.u) FROM e a LEFT JOIN e b USING (g) GROUP BY g, a.g",
        "SELECT uv, ids AS count_1, COUNT(DISTINCT u) FROM (SELECT g uv, h ids, u FROM e) s"
        " GROUP BY CUBE(uv, ids) ORDER BY CONCAT(count_1, 'x'), uv, COUNT(DISTINCT u) LIMIT 3",
        "SELECT g, SUM(amt) AS amt, COUNT(DISTINCT u) FROM e GROUP BY g HAVING amt > 1",
        "SELECT DISTINCT (COUNT(DISTINCT u)) FROM e GROUP BY h",
        "SELECT g, COUNT(DISTINCT u) / (SELECT COUNT(DISTINCT u) FROM e) FROM e GROUP BY g",
        "SELECT * FROM e WHERE g IN (SELECT g FROM e GROUP BY g HAVING COUNT(DISTINCT u) > 1)",
        "SELECT g, COUNT(DISTINCT u) n FROM e GROUP BY g"
        " UNION ALL SELECT 'all', COUNT(DISTINCT u) FROM e",
        "SELECT COUNT(DISTINCT n) FROM (SELECT COUNT(DISTINCT u) n FROM e GROUP BY g) s",
        "SELECT COUNT(DISTINCT IF(h = 'x\n  y', NULL, u)) FROM e WHERE LENGTH('\n') = 1",
        "SELECT g, h, COUNT(DISTINCT u) FROM e GROUP BY g, h ORDER BY SUM(amt) DESC LIMIT 2",
        "SET odps.sql.type.system.odps2=true; SET odps.sql.decimal.odps2=true;"
        "SELECT g, COUNT(DISTINCT CAST(amt AS DECIMAL(9,2))), SUM(CAST(amt AS DECIMAL(9,2)))"
        " FROM e GROUP BY g",
    ],
)
def test_names_and_nesting(sample, sql, plan):
    rewritten = jobs.rewrite(sql, plan=plan)
    assert {decision.plan for decision in rewritten.decisions} - {"merged"} == {plan}
    assert_equal(sample, sql, rewritten.sql)


def test_an_outer_filter_still_prunes_partitions():
    sql = (
        "SELECT * FROM (SELECT ds, g, COUNT(DISTINCT u) AS n FROM p GROUP BY ds, CUBE(g)) s "
        "WHERE ds = '1'"
    )
    assert "PARTITION BY `ds`, `bucket`" in jobs.rewrite(sql, plan="bitmap").sql
    with Warehouse() as warehouse:
        warehouse.load("p", [{"g": "a", "u": 1, "ds": day} for day in "12"], partition="ds")
        for options in PLANS.values():
            assert_equal(warehouse, sql, rewrite_script(sql, options).sql)


def test_no_bitmap_is_wider_than_a_shard():
    sql = "SELECT COUNT(DISTINCT u) FROM many"
    rewritten = rewrite_script(sql, Options("bitmap", Ranks(Bitmaps(shard_width=8), buckets=1)))
    widest = rewritten.sql.replace("SUM(`in_shard`)", "MAX(`in_shard`)")
    with Warehouse() as warehouse:
        warehouse.load("many", [{"u": n * 10**15} for n in range(100)], measures=["u"])
        assert_same_rows(warehouse, rewritten.sql, [100])
        assert_same_rows(warehouse, widest, [8])
