"""Which statements can read a cache, and that they then give the same rows."""

import pytest

from mcbitmap.jobs import caches

from ..grammar import assert_parses
from .conftest import assert_same, cache_for, catalog_of, night, reading
from .reports import COUNTS, EV, RANGE, REPORTS, TODAY, U

CASES = [*(("rows", name) for name in REPORTS), *(("bitmaps", name) for name in COUNTS)]


@pytest.mark.parametrize(("kind", "name"), CASES)
@pytest.mark.sweep
def test_a_report_gives_the_same_rows_from_its_own_cache(shop, kind, name):
    sql, catalog = REPORTS[name], catalog_of(shop)
    cache = cache_for([sql], catalog, kind)
    assert "url" not in [cell.columns[0] for cell in cache.need.cells]
    assert cache.days in {"month": [31], "anti join": [2], "union": [3]}.get(name, [4])
    rewritten = reading(sql, cache, catalog)
    shop.run(cache.refresh(), night(5))
    assert assert_same(shop, rewritten, sql, night(5)).num_rows
    assert max(len(line) for line in rewritten.splitlines() if "'" not in line) <= 120


@pytest.mark.parametrize(("kind", "scripts"), [("rows", REPORTS), ("bitmaps", COUNTS)])
@pytest.mark.sweep
def test_all_reports_share_one_cache(shop, kind, scripts):
    catalog = catalog_of(shop)
    cache = cache_for(scripts.values(), catalog, kind)
    assert cache == cache_for(reversed(scripts.values()), catalog, kind)
    assert cache == caches.Cache.from_json(cache.to_json())
    caches.refresh(cache, shop, night(5))
    rewritten = {sql: reading(sql, cache, catalog) for sql in scripts.values()}
    for sql, text in rewritten.items():
        assert_same(shop, text, sql, night(5))
    assert_parses(";\n".join([*rewritten.values(), str(cache.refresh())]))


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (f"SELECT uid {EV}", "single rows"),
        (f"SELECT {U} FROM (SELECT uid {EV} LIMIT 5) t", "LIMIT 5 picks among rows"),
        (f"SELECT {U} {EV} AND RAND() < 0.5", "another value for each"),
        (f"SELECT {U}, MEDIAN(amt) {EV}", "single rows"),
        (f"SELECT COLLECT_LIST(uid) {EV}", "single rows"),
        (f"SELECT my_total(amt) {EV}", "not built in"),
        (f"SELECT {U} {EV} AND ${{filter}}", "may stand for any"),
        (f"SELECT city, ${{total}} {EV} GROUP BY city", "may stand for any"),
        (f"SELECT {U} FROM (SELECT uid, ROW_NUMBER() OVER (ORDER BY uid) n {EV}) t", "single rows"),
        (f"SELECT MAX(n) FROM (SELECT COUNT(*) OVER (PARTITION BY uid) n {EV}) t", "single rows"),
        (f"SELECT COUNT(*) FROM (SELECT EXPLODE(SPLIT(url, '/')) AS p {EV}) t", "single rows"),
        (f"SELECT COUNT(*) FROM (SELECT uid {EV} EXCEPT ALL SELECT d FROM days) t", "single rows"),
        (f"SELECT COUNT(*) FROM days WHERE d = (SELECT ds {EV})", "single rows"),
        (f"SELECT COUNT(*) FROM (SELECT DISTINCT * {EV}) t", "every column"),
        (f"SELECT {U} FROM ev NATURAL JOIN shops WHERE {RANGE}", "NATURAL"),
        (f"SELECT {U} FROM (ev JOIN days ON ds = d) WHERE {RANGE}", "in brackets"),
        (f"SELECT {U} AS cached_rows {EV}", "a stored column"),
        (f"SELECT city {EV} GROUP BY city ORDER BY {U} LIMIT 1", "would undo its"),
        (f"FROM ev INSERT INTO a SELECT {U} WHERE {RANGE} INSERT INTO b SELECT {U}", "multi-"),
        (f"INSERT INTO ev PARTITION (ds = '1') SELECT * FROM x; SELECT {U} {EV}", "writes ev"),
    ],
)
def test_what_could_tell_stored_rows_apart_is_left(shop, sql, reason):
    catalog = catalog_of(shop)
    (finding,) = [one for one in caches.cache_needs(sql, catalog) if one.table == "ev"]
    assert finding.rows is None
    assert reason in finding.reason


def test_a_cache_serves_only_its_own_days_columns_and_settings(shop):
    catalog, sql = catalog_of(shop), f"SELECT {U} {EV}"
    cache = cache_for([sql], catalog, "rows")
    for other in (
        f"SELECT {U} FROM ev WHERE ds <= {TODAY}",
        f"{sql} GROUP BY city",
        f"SET odps.sql.timezone=UTC; {sql}",
    ):
        assert caches.read_caches(other, [cache], catalog).sql == other
        assert cache_for([other], catalog, "rows").name != cache.name


def test_what_may_fail_in_other_rows_is_not_stored(shop):
    sql = (
        f"SELECT SUM(CAST(city AS BIGINT)), SUM(6 DIV (amt - 1)) {EV} AND city IS NULL AND amt > 1"
    )
    catalog = catalog_of(shop)
    cache = cache_for([sql], catalog, "rows")
    shop.run(cache.refresh(), night(5))
    assert_same(shop, reading(sql, cache, catalog), sql, night(5))


def test_a_dimension_table_is_not_a_range(shop):
    findings = caches.cache_needs(REPORTS["dimension"], catalog_of(shop))
    assert {one.table: one.rows.is_range for one in findings} == {"ev": True, "shops": False}


def test_two_cached_tables_multiply(shop):
    sql, catalog = REPORTS["dimension"], catalog_of(shop)
    both = [caches.shared_cache([one.rows], catalog) for one in caches.cache_needs(sql, catalog)]
    for cache in both:
        shop.run(cache.refresh(), night(5))
    rewritten = caches.read_caches(sql, both, catalog)
    assert len(rewritten.caches) == 2
    assert_same(shop, rewritten.sql, sql, night(5))


@pytest.mark.parametrize("kind", ["rows", "bitmaps"])
def test_the_size_probe_counts_a_day(shop, kind):
    cache = cache_for([f"SELECT city, {U} {EV} GROUP BY city"], catalog_of(shop), kind)
    rows = shop.query("SELECT city, uid FROM ev WHERE ds = '20240121'").to_pylist()
    pairs = {(row["city"], row["uid"]) for row in rows}
    assert shop.query(cache.need.size_probe("'20240121'")).to_pylist() == [
        {
            "source_rows": len(rows),
            "cells": len(pairs if kind == "rows" else {city for city, _ in pairs}),
            "cell_keys": len(pairs),
            "keys": len({uid for _, uid in pairs} - {None}),
        }
    ]


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT {U} FROM ev e LEFT ANTI JOIN days ON d = e.ds AND e.ds = {TODAY}",
        f"SELECT {U} FROM ev e LEFT JOIN days ON d = e.ds AND e.ds = {TODAY}",
        f"SELECT {U} FROM unknown LEFT SEMI JOIN ev e ON e.shop = unknown.shop WHERE ds = {TODAY}",
        f"SELECT COUNT(*) FROM days LEFT JOIN ev ON ds = d WHERE COALESCE(ds, d) = {TODAY}",
        f"SELECT {U} FROM ev WHERE ds = {TODAY} OR city = 'a'",
        f"SELECT n FROM (SELECT ds, {U} n FROM ev GROUP BY ROLLUP(ds)) t WHERE ds IS NULL",
    ],
)
def test_a_test_of_the_day_that_leaves_out_no_row_picks_no_days(shop, sql):
    assert cache_for([sql], catalog_of(shop), "rows").need.days == ("`ds` IS NOT NULL",)
