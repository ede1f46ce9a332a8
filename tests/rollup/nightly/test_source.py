"""How days are spelled, what things are called, and what a filter holds change no count."""

from datetime import date
from functools import partial

import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError, McbitmapError
from mcbitmap.local import Warehouse

from .shop import USER, dashed, day, job, published_rows, visit

PLAIN = {"dimensions": {}, "windows": [1]}


def count(warehouse, described, scheduled):
    if scheduled:
        warehouse.run(str(jobs.plan(described)), {"bizdate": day(0)})
    else:
        jobs.run(described, warehouse, day(0))
    assert jobs.audit(described, warehouse, day(0)).ok
    ((*_, uv, _, ds),) = published_rows(warehouse, described)
    assert ds == day(0)
    return uv


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.parametrize(
    ("days", "partition"),
    [
        ([dashed(day(0))] * 2 + [dashed(day(1))], "ds"),
        ([dashed(day(0)), day(0), f"{day(0)}_old"], "ds"),
        ([dashed(day(0)), day(0), day(1)], ()),
        ([date.fromisoformat(day(n)) for n in (0, 0, 1)], ()),
        ([int(day(n)) for n in (0, 0, 1)], ()),
    ],
)
@pytest.mark.sweep
def test_every_spelling_of_a_day_is_read(days, partition, scheduled):
    rows = [{"user_id": n, "ds": ds} for n, ds in enumerate(days)]
    with Warehouse(settings={}) as warehouse:
        warehouse.load("visits", rows, partition=partition)
        assert count(warehouse, job(rollup=PLAIN), scheduled) == 2


@pytest.mark.parametrize(
    "days",
    [
        [day(0), "2024/2/27"],
        [day(0), "27.02.2024"],
        [day(0), "2024-02-27 00:00:00"],
        ["2024022700"],
        ["Feb 27"],
    ],
)
def test_another_spelling_is_refused(days):
    with Warehouse() as warehouse:
        warehouse.load("visits", [{"user_id": n, "ds": ds} for n, ds in enumerate(days)])
        with pytest.raises(InputError, match="expected yyyymmdd or yyyy-mm-dd"):
            jobs.run(job(source={"allow_empty_days": True}, rollup=PLAIN), warehouse, day(0))


@pytest.mark.parametrize(
    ("name", "table", "dictionary"),
    [
        ("new", "events", "states"),
        ("source", "source_rows", "known_keys"),
        ("window", "published", "entries"),
        ("all", "days_asked_for", "markers"),
    ],
)
@pytest.mark.sweep
def test_any_valid_name_works(name, table, dictionary):
    described = job(
        name=name,
        source={"table": table, "where": "user_id NOT IN (SELECT user_id FROM new_keys)"},
        id=[USER | {"dictionary": dictionary}],
        rollup=PLAIN,
    )
    with Warehouse(settings={}) as warehouse:
        warehouse.load(table, [{"user_id": n} for n in range(3)], partition={"ds": day(0)})
        warehouse.load("new_keys", [{"user_id": 0}])
        assert count(warehouse, described, False) == 2
        assert jobs.audience(described, warehouse, "last day", day(0)) == 2
        assert jobs.retention(described, warehouse, day(0), day(0), 0)["retained"][0].as_py() == 2


@pytest.mark.parametrize("mark", ["\n", "\u2028", "\x85", "\x0c", "\x1c"])
@pytest.mark.sweep
def test_a_filters_text_is_copied_unchanged(open_shop, mark):
    text = f"a{mark}b"
    shop = open_shop(
        [visit(1, text), visit(2)], source={"where": f"country = '{text}'"}, rollup=PLAIN
    )
    assert count(shop.warehouse, shop.job, True) == 1


def test_a_boolean_dimension_over_text(open_shop):
    dimensions = {"member": {"type": "boolean", "expression": "country"}}
    rows = [visit(1, "false"), visit(2, "TRUE"), visit(3, "true"), visit(4, None)]
    shop = open_shop(rows, [visit(1, "no")], rollup=PLAIN | {"dimensions": dimensions})
    shop.run(0)
    assert {row[0]: row[4] for row in shop.published() if not row[1]} == {
        False: 1,
        True: 2,
        None: 1,
    }
    with pytest.raises(McbitmapError, match="not a plain boolean"):
        shop.run(1)


@pytest.mark.parametrize("allow_empty_days", [False, True])
@pytest.mark.sweep
def test_only_a_flag_on_the_run_empties_a_stored_day(open_shop, allow_empty_days):
    shop = open_shop([1], [2], source={"allow_empty_days": allow_empty_days})
    shop.run(0, 1)
    shop.put(0, [])
    for attempt in (shop.execute, shop.run):
        with pytest.raises(McbitmapError, match=r"has no rows|--allow-emptying"):
            attempt(0)
        shop.assert_exact()
    assert shop.run(0, 1, allow_emptying=True).stored == [day(0), day(1)]
    assert shop.days_run[day(0)] == []
    shop.assert_exact()


E = "(SELECT * FROM e WHERE ds IN (${days}))"
EVE = "TO_CHAR(DATEADD(TO_DATE({}, 'yyyymmdd'), -1, 'dd'), 'yyyymmdd')".format
PAID = "SELECT u FROM pay p WHERE p.dt IN (${days})"


@pytest.mark.parametrize(
    ("mixed", "old", "new"),
    [
        (
            f"SELECT *, ROW_NUMBER() OVER (PARTITION BY u ORDER BY ds) rn FROM {E} e",
            "BY u",
            "BY ds, u",
        ),
        (
            f"WITH a AS {E} SELECT *, LAG(u) OVER (ORDER BY t) v FROM a",
            "(ORDER",
            "(PARTITION BY ds ORDER",
        ),
        (f"SELECT u, MIN(ds) AS ds FROM {E} e GROUP BY u", "BY u", "BY u, e.ds"),
        (f"SELECT u, ds, MAX(t) AS t FROM {E} e GROUP BY 1", "BY 1", "BY 1, 2"),
        (
            f"SELECT *, RANK() OVER w AS n FROM {E} e WINDOW w AS (PARTITION BY u ORDER BY t)",
            "BY u",
            "BY u, ds",
        ),
        (f"SELECT * FROM {E} e LIMIT 10", " LIMIT 10", ""),
        (f"SELECT e.* FROM {E} e JOIN {E} f ON e.u = f.u", "f.u", "f.u AND e.ds = f.ds"),
        (f"WITH a AS {E} SELECT a.* FROM a JOIN a b USING (u)", "(u)", "(u, ds)"),
        (f"SELECT e.* FROM {E} e JOIN {E} y ON y.ds = {EVE('e.ds')}", EVE("e.ds"), "e.ds"),
        (f"SELECT e.* FROM {E} e JOIN {E} y ON y.ds = CAST(e.ds - 1 AS STRING)", " - 1", ""),
        (f"SELECT *, RANK() OVER (PARTITION BY SUBSTR(ds, 1, 6)) n FROM {E} e", "6", "8"),
        (f"SELECT MAX(ds) ds FROM {E} e GROUP BY u, TO_CHAR(DATE(ds), 'yyyymm')", "mm", "mmdd"),
        (f"SELECT u, MAX(ds) ds FROM {E} e GROUP BY ROLLUP(u)", "(u)", "(u), ds"),
        (
            "SELECT e.* FROM e JOIN p ON e.u = p.u WHERE e.ds IN (${days}) AND p.dt IN (${days})",
            "p.u",
            "p.u AND REPLACE(p.dt, '-', '') = e.ds",
        ),
        (
            f"SELECT * FROM e WHERE ds IN (${{days}}) AND u IN ({PAID})",
            "p WHERE",
            "p WHERE p.dt = e.ds AND",
        ),
    ],
)
def test_a_query_may_not_look_across_the_days_of_a_run(mixed, old, new):
    with pytest.raises(InputError, match=r"source\.query: .* combines rows of several days"):
        job(source={"table": None, "query": mixed})
    assert job(source={"table": None, "query": mixed.replace(old, new)}).source.query


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT e.* FROM {E} e JOIN (SELECT u FROM shops GROUP BY u) s ON e.u = s.u "
        "WHERE e.ds IN (${days})",
        f"SELECT * FROM {E} e WHERE ds IN (${{days}}) UNION ALL SELECT * FROM {E} f",
        f"WITH a AS {E}, b AS (SELECT u FROM shops LIMIT 9) SELECT a.* FROM a JOIN b USING (u)",
    ],
)
def test_other_tables_may_be_read_in_any_way(query):
    assert job(source={"table": None, "query": query}).source.query == query


FIRST_VISIT = "IF(ROW_NUMBER() OVER (PARTITION BY user_id ORDER BY ds) = 1, user_id, NULL)"
MORROW = EVE("ds").replace("-1", "1")
RETURNING = (
    f"SELECT e.ds, e.user_id FROM visits e JOIN (SELECT user_id, {MORROW} AS next_ds FROM visits "
    f"WHERE {MORROW} IN (${{days}})) y ON e.user_id = y.user_id AND e.ds = y.next_ds "
    "WHERE e.ds IN (${days})"
)


@pytest.mark.parametrize(
    ("query", "expression", "expected"),
    [
        ("SELECT ordered AS ds, user_id FROM visits WHERE ds > ''", None, [4, 0]),
        (RETURNING, None, [0, 1]),
        ("SELECT * FROM visits WHERE ds IN (${days}) AND ordered IN (${days})", None, [2, 0]),
        (None, FIRST_VISIT, [2, 3]),
    ],
)
@pytest.mark.sweep
def test_a_backfill_reads_each_day_as_its_night_would(query, expression, expected):
    visits = [(0, 1), (0, 2), (1, 2), (1, 3), (1, 4)]
    rows = [{"ds": day(n), "user_id": user, "ordered": day(0)} for n, user in visits]
    source = {"table": None if query else "visits", "query": query, "allow_empty_days": True}
    described = job(source=source, id=[USER | {"expression": expression}], rollup=PLAIN)
    with Warehouse(fast=True) as warehouse:
        warehouse.load("visits", rows, partition="ds")
        jobs.run(described, warehouse, start=day(0), end=day(1))
        published = sorted(published_rows(warehouse, described), key=lambda row: row[-1])
    assert [row[-3] for row in published] == expected


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.parametrize(
    "query",
    [
        "SELECT happened AS ds, user_id FROM visits WHERE ds IN (${days})",
        "SELECT CONCAT(ds, '00') AS ds, user_id FROM visits WHERE ds IN (${days})",
        "SELECT e.ds, e.user_id FROM visits e LEFT JOIN (SELECT * FROM visits WHERE ds IN "
        f"(${{days}})) y ON e.user_id = y.user_id AND y.ds = {EVE('e.ds')}",
    ],
)
def test_a_row_that_no_day_would_count_fails_the_run(query, scheduled):
    visits = [(0, 0, 1), (1, 0, 2), (1, 1, 3)]
    rows = [{"ds": day(n), "happened": day(m), "user_id": user} for n, m, user in visits]
    described = job(source={"table": None, "query": query}, rollup=PLAIN)
    with Warehouse(settings={}) as warehouse:
        warehouse.load("visits", rows, partition="ds")
        night = partial(warehouse.run, str(jobs.plan(described)), {"bizdate": day(1)})
        backfill = partial(jobs.run, described, warehouse, start=day(0), end=day(1))
        with pytest.raises(McbitmapError, match="is not the day being read"):
            (night if scheduled else backfill)()
        assert not published_rows(warehouse, described)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM visits WHERE ds IN (${days}) AND country NOT IN (${days})",
        "/* ${days} */ -- humans\nSELECT * FROM visits WHERE ds IN (${days}); -- the end",
        "-- with\nWITH days AS (SELECT * FROM visits WHERE `ds` IN (${days})) (SELECT * FROM days)",
    ],
)
@pytest.mark.sweep
def test_a_query_is_edited_only_where_it_picks_days(open_shop, query):
    shop = open_shop([1, 2], [3], source={"table": None, "query": query}, rollup=PLAIN)
    assert count(shop.warehouse, shop.job, scheduled=True) == 2


def test_a_query_that_the_parser_cannot_read_keeps_its_days(open_shop):
    query = "WITH v AS (SELECT * FROM visits{} WHERE ds IN (${{days}})) SELECT * FROM v"
    shop = open_shop([1], source={"table": None, "query": query.format("")}, rollup=PLAIN)
    shop.run(0)
    source = {"table": None, "query": query.format(" TABLESAMPLE (100 PERCENT)")}
    source["recheck_days"] = 0  # the local engine could not count its rows
    unread = job(source=source, rollup=PLAIN)
    with pytest.raises(InputError, match=r"cannot parse source\.query.*--source-renamed"):
        jobs.plan(unread, runner=shop.warehouse)
    jobs.run(unread, shop.warehouse, day(0), publish_only=True, source_renamed=True)
    shop.assert_exact()
    (stage,) = (s for s in jobs.plan(unread, runner=shop.warehouse).steps if "Stage" in s.name)
    assert stage.sql.startswith("WITH\nv AS (SELECT * FROM visits TABLESAMPLE")
    assert any("TABLESAMPLE" in step.problem for step in jobs.cost(unread).steps)
    with pytest.raises(InputError, match="another source"):
        jobs.plan(job(source=source | {"where": "TRUE"}, rollup=PLAIN), runner=shop.warehouse)
