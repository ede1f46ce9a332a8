"""Whatever happens to the source or to a refresh, a report is right or it fails."""

from random import Random

import pytest

from mcbitmap.core import InputError, McbitmapError
from mcbitmap.dialect.variables import bind
from mcbitmap.jobs import caches
from mcbitmap.local import Warehouse

from ..conftest import sized
from ..warehouses import copy_of
from .conftest import assert_same, cache_for, catalog_of, night, open_shop, reading, write
from .history import History
from .reports import COUNTS, EV, REPORTS, U, day, events

COUNT = f"SELECT city, {U}, COUNT(*) {EV} GROUP BY city"
STALE = "it lacks a day of ev"
BUCKETS = "mcbitmap.rollup.cache.numbering.BUCKETS"
both_kinds = pytest.mark.parametrize("kind", ["rows", "bitmaps"])


@pytest.fixture(scope="module")
def original():
    with Warehouse(fast=True) as opened:
        open_shop(opened, Random(1), 6)
        yield opened


@pytest.fixture
def warehouse(original):
    with copy_of(original) as opened:
        yield opened


def cached(warehouse, kind, sql=COUNT):
    catalog = catalog_of(warehouse)
    cache = cache_for([sql], catalog, kind)
    return cache, reading(sql, cache, catalog)


@both_kinds
@pytest.mark.parametrize("has_stamps", [False, True])
@pytest.mark.parametrize("seed", range(sized(1, 12)))
@pytest.mark.sweep
def test_a_random_history(kind, has_stamps, seed, monkeypatch):
    monkeypatch.setattr(BUCKETS, 3)  # so that keys share buckets
    random = Random(f"{kind} {has_stamps} {seed}")
    scripts = random.sample(sorted((COUNTS if kind == "bitmaps" else REPORTS).values()), 2)
    with Warehouse(fast=seed % 4 != 3) as warehouse:
        History(warehouse, random, kind, [COUNT, *scripts], has_stamps).run(sized(3, 12))


@both_kinds
@pytest.mark.parametrize(
    "change",
    [
        f"INSERT INTO ev PARTITION (ds = '{day(3)}') SELECT * EXCEPT (ds) FROM ev WHERE ds > '1'",
        f"ALTER TABLE ev DROP PARTITION (ds = '{day(3)}')",
        f"TRUNCATE TABLE ev PARTITION (ds = '{day(3)}')",
        f"ALTER TABLE {{cache}} DROP PARTITION (ds = '{day(3)}')",
    ],
)
@pytest.mark.sweep
def test_a_change_fails_the_report_until_a_refresh_mends_it(warehouse, kind, change):
    cache, report = cached(warehouse, kind)
    warehouse.run(cache.refresh(), night(5))
    warehouse.run(change.format(cache=cache.name))
    with pytest.raises(McbitmapError, match=STALE):
        warehouse.query(report, night(5))
    before = warehouse.modified(cache.name)
    warehouse.run(cache.refresh(), night(5))
    after = warehouse.modified(cache.name)
    assert {key for key in after if after[key] != before.get(key)} == {(day(3),), (day(5),)}
    assert_same(warehouse, report, COUNT, night(5))


@both_kinds
def test_stamps_see_a_reload_of_as_many_rows(warehouse, kind):
    cache, report = cached(warehouse, kind)
    assert caches.refresh(cache, warehouse, night(5)) == [day(n) for n in (2, 3, 4, 5)]
    assert caches.refresh(cache, warehouse, night(5)) == []
    write(warehouse, 3, events(Random(7), 40))
    assert caches.refresh(cache, warehouse, night(5)) == [day(3)]
    assert_same(warehouse, report, COUNT, night(5))


@both_kinds
def test_a_rerun_of_a_date_stores_that_day_again(warehouse, kind):
    cache, report = cached(warehouse, kind)
    warehouse.run(cache.refresh(), night(5))
    write(warehouse, 3, events(Random(7), 40))
    warehouse.run(cache.refresh(), night(3))
    assert_same(warehouse, report, COUNT, night(5))


@both_kinds
@pytest.mark.parametrize(
    ("partition", "days", "reported_on"),
    [
        ("2024012409", "ds BETWEEN '2024012000' AND '${bizdate}23'", "20240124"),
        ("2024-01-24 09", "ds >= '2024-01-20'", "20240124"),
        ("202401", "ds <= SUBSTR('${bizdate}', 1, 6)", "20240124"),
        ("20240124", "ds >= '20240120' AND ds < '${bizdate}'", "20240125"),
    ],
)
def test_a_rerun_sees_a_reload_of_as_many_rows_in_any_range(kind, partition, days, reported_on):
    sql, tonight = f"SELECT {U} FROM ev WHERE {days}", {"bizdate": reported_on}
    load = f"INSERT OVERWRITE TABLE ev PARTITION (ds = '{partition}') VALUES (1), "
    with Warehouse(fast=True) as warehouse:
        warehouse.run("CREATE TABLE ev (uid BIGINT) PARTITIONED BY (ds STRING)")
        cache, report = cached(warehouse, kind, sql)
        warehouse.run(load + "(1)")
        warehouse.run(cache.refresh(), tonight)
        warehouse.run(load + "(2)")
        for date in dict.fromkeys(["20240124", reported_on]):
            warehouse.run(cache.refresh(), {"bizdate": date})
        assert warehouse.query(report, tonight)[0].to_pylist() == [2]


def test_a_date_in_three_partition_columns_gets_no_cache():
    sql = f"SELECT {U} FROM ev WHERE CONCAT(year, month, day) >= '20240120'"
    with Warehouse() as warehouse:
        levels = "year STRING, month STRING, day STRING"
        warehouse.run(f"CREATE TABLE ev (uid BIGINT) PARTITIONED BY ({levels})")
        (finding,) = caches.cache_needs(sql, catalog_of(warehouse))
    assert finding.rows is None
    assert "year, month, day" in finding.reason


def test_days_numbered_side_by_side_are_never_read_together(warehouse):
    """Both nights start from one numbering, and the later write of it wins."""
    cache, report = cached(warehouse, "bitmaps")
    keys = cache.layout.numbering
    warehouse.run(cache.refresh(), night(3))
    warehouse.run(f"CREATE TABLE saved AS SELECT * FROM {keys} WHERE cached_part = 'all'")
    warehouse.run(cache.refresh(), night(4))
    *start, number, store = bind(cache.refresh(), night(5)).steps
    for step in start:
        warehouse.execute(step)
    warehouse.run(f"INSERT OVERWRITE TABLE {keys} PARTITION (cached_part) SELECT * FROM saved")
    for step in (number, store):
        warehouse.execute(step)
    with pytest.raises(McbitmapError, match=STALE):
        warehouse.query(report, night(5))
    warehouse.run(cache.refresh(), night(5))
    assert_same(warehouse, report, COUNT, night(5))


@pytest.mark.parametrize("late_key", [2, 99], ids=["of an earlier day", "unknown"])
def test_a_key_that_comes_after_the_numbering_leaves_its_day_stale(late_key):
    sql = f"SELECT {U} {EV}"
    with Warehouse(fast=True) as warehouse:
        warehouse.run("CREATE TABLE ev (uid BIGINT) PARTITIONED BY (ds STRING)")
        cache, report = cached(warehouse, "bitmaps", sql)
        write(warehouse, 4, "(1), (2)")
        write(warehouse, 5, "(1), (NULL)")
        *start, store = bind(cache.refresh(), night(5)).steps
        for step in start:
            warehouse.execute(step)
        write(warehouse, 5, f"({late_key})", "INTO")
        warehouse.execute(store)
        with pytest.raises(McbitmapError, match=STALE):
            warehouse.query(report, night(5))
        warehouse.run(cache.refresh(), night(6))
        assert_same(warehouse, report, sql, night(5))


def test_old_days_keys_and_ids_are_let_go(monkeypatch):
    """Each night brings 20 new visitors, so 80 are in range."""
    monkeypatch.setattr(BUCKETS, 1)
    sql = f"SELECT {U} {EV}"
    with Warehouse(fast=True) as warehouse:
        warehouse.run("CREATE TABLE ev (uid BIGINT) PARTITIONED BY (ds STRING)")
        cache, report = cached(warehouse, "bitmaps", sql)
        for number in range(14):
            write(
                warehouse,
                number,
                ", ".join(f"({n})" for n in [-1, *range(20 * number, 20 * number + 20)]),
            )
            caches.refresh(cache, warehouse, night(number))
        assert assert_same(warehouse, report, sql, night(13))[0].to_pylist() == [81]
        entries = (
            f"FROM {cache.layout.numbering} WHERE cached_part = 'all' AND cached_key IS NOT NULL"
        )
        ids = warehouse.query(f"SELECT cached_id {entries}")[0].to_pylist()
        assert len(set(ids)) == len(ids) == 81
        assert max(ids) <= 81 + 21  # and a night's offers
        assert len(warehouse.partitions(cache.name)) == 4 + 7
        # Storing every day again offers an ID to every key. The next refresh lets those go.
        warehouse.run(f"DROP TABLE {cache.name}")
        for _ in range(2):
            warehouse.run(cache.refresh(), night(13))
        free = (
            f"SELECT COUNT(cached_free_id) FROM {cache.layout.numbering} WHERE cached_part = 'all'"
        )
        assert warehouse.query(free)[0][0].as_py() <= 21


@pytest.mark.parametrize("seed", range(sized(1, 10)))
def test_each_id_belongs_to_one_key_or_is_free(monkeypatch, seed):
    """Days vary in size, come back late and are skipped, and some keys are NULL."""
    monkeypatch.setattr(BUCKETS, 3)
    random, sql = Random(seed), f"SELECT city, {U} {EV} GROUP BY city"
    with Warehouse(fast=True) as warehouse:
        warehouse.run("CREATE TABLE ev (uid BIGINT, city STRING) PARTITIONED BY (ds STRING)")
        cache, report = cached(warehouse, "bitmaps", sql)
        numbering = f"SELECT * FROM {cache.layout.numbering} WHERE cached_part = 'all'"
        for today in sorted(random.sample(range(3, 16), sized(6, 10))):
            for number in (today, today - random.randrange(4)):
                keys = ["NULL", *range(5 * today, 5 * today + 30)]
                picked = random.choices(keys, k=random.choice([1, 10, 60]))
                rows = ", ".join(f"({key}, '{random.choice('ab')}')" for key in picked)
                write(warehouse, number, rows, "INTO")
            caches.refresh(cache, warehouse, night(today))
            assert_same(warehouse, report, sql, night(today))
            rows = warehouse.query(numbering).to_pylist()
            entries = [row for row in rows if row["cached_key"] is not None]
            assert len({row["cached_key"] for row in entries}) == len(entries)
            ids = [row["cached_id"] for row in entries]
            ids += filter(None, (row["cached_free_id"] for row in rows))
            for bucket in range(3):
                slots = sorted(one // 3 for one in ids if one % 3 == bucket)
                assert slots == list(range(1, len(slots) + 1))


@both_kinds
def test_a_table_of_the_same_name_is_never_written(warehouse, kind):
    cache, _ = cached(warehouse, kind)
    for name, schema in cache.tables.items():
        columns = ", ".join(f"c{n} {type_}" for n, type_ in enumerate(schema.columns.values()))
        warehouse.run(f"CREATE TABLE {name} ({columns}) PARTITIONED BY (ds STRING)")
        with pytest.raises(McbitmapError, match=r"cached_|_nights needs PARTITION"):
            warehouse.run(cache.refresh(), night(5))
        with pytest.raises(InputError, match=f"The table {name} has other columns"):
            caches.refresh(cache, warehouse, night(5))
        assert warehouse.partitions(name) == []
        warehouse.run(";".join(f"DROP TABLE IF EXISTS {table}" for table in cache.tables))


@both_kinds
@pytest.mark.parametrize(
    ("partitions", "days", "picked"),
    [
        (
            "hh STRING, dt STRING",
            ["'2024-01-24'", "'2024-01-25'"],
            "dt >= '2024-01-24' AND hh < '2'",
        ),
        ("dt STRING, hh STRING", ["'20240124'", "'20240125'"], "CONCAT(dt, hh) >= '202401240'"),
        ("dt STRING, hh STRING", ["'20240124'", "'20240125'"], "dt = '20240125' OR hh = '0'"),
        ("dt BIGINT, hh STRING", ["20240124", "20240125"], "dt BETWEEN ${d3} AND ${bizdate}"),
    ],
)
@pytest.mark.sweep
def test_other_partitions_under_the_old_types(kind, partitions, days, picked):
    sql = f"SELECT hh, {U} AS uv, COUNT(*) AS pv FROM ev WHERE {picked} GROUP BY hh"
    if kind == "rows":
        sql = f"SET odps.sql.type.system.odps2=false;\n{sql} ORDER BY hh DESC LIMIT 1"
    with Warehouse(fast=True) as warehouse:
        warehouse.run(f"CREATE TABLE ev (uid BIGINT) PARTITIONED BY ({partitions})")
        cache, report = cached(warehouse, kind, sql)
        assert cache.need.day.columns == ("dt",)
        for number, (value, hour) in enumerate((d, h) for d in days for h in "012"):
            rows = f"({number}), (1), (1)"
            warehouse.run(f"INSERT INTO ev PARTITION (dt = {value}, hh = '{hour}') VALUES {rows}")
            if number % 2:
                caches.refresh(cache, warehouse, night(5))
            else:
                warehouse.run(cache.refresh(), night(5))
            assert_same(warehouse, report, sql, night(5))
