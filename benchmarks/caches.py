"""Everyday reports on Spark, from caches and without, with each night's refresh and guard counted.

`python -m benchmarks.caches` takes the cases whose names hold one of its arguments, and with the
argument `data` only makes the input.
"""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing

import pyarrow as pa

from mcbitmap import jobs
from mcbitmap.core import Step
from mcbitmap.jobs import caches
from mcbitmap.rollup.cache import BITMAPS, ROWS, Cache

from . import plain_nights
from .answers import fingerprint
from .cluster import CONFIG
from .data import FOLDER
from .harness import OURS, Result
from .meter import MeteredSpark, Spent
from .python_cost import Handover
from .visitors import Visitors, day_name
from .workspace_age import age, as_if_nightly

VISITORS = Visitors(1_000_000)
_RANGE, _NIGHTS = 30, 3
_DAYS = _RANGE + _NIGHTS
_AGES = {"a month old": 30, "a year old": 365}
_WORK = FOLDER / "caches"


def _ago(days: int) -> str:
    return f"TO_CHAR(DATEADD(TO_DATE('${{bizdate}}', 'yyyymmdd'), -{days}, 'dd'), 'yyyymmdd')"


_TODAY = "'${bizdate}'"
_WINDOWS = f"""COUNT(DISTINCT IF(ds = {_TODAY}, user_id, NULL)) AS d1,
    COUNT(DISTINCT IF(ds >= {_ago(6)}, user_id, NULL)) AS d7, COUNT(DISTINCT user_id) AS d30
FROM events WHERE ds BETWEEN {_ago(29)} AND {_TODAY}"""
_FORTNIGHT = f"(SELECT DISTINCT ds, user_id FROM events WHERE ds BETWEEN {_ago(14)} AND {_TODAY})"
BY_ROWS = {
    "1, 7 and 30 days by one dimension": f"SELECT a, {_WINDOWS} GROUP BY a",
    "New and returning visitors": f"""SELECT t.a,
    COUNT(DISTINCT IF(earlier.user_id IS NULL, t.user_id, NULL)), COUNT(DISTINCT earlier.user_id)
FROM (SELECT a, user_id FROM events WHERE ds = {_TODAY} GROUP BY a, user_id) t
LEFT OUTER JOIN (
    SELECT user_id FROM events WHERE ds >= {_ago(29)} AND ds < {_TODAY} GROUP BY user_id
) earlier ON t.user_id = earlier.user_id
GROUP BY t.a""",
    "Retention by self-join, 15 days": f"""SELECT f.ds, r.ds AS later, COUNT(DISTINCT r.user_id)
FROM {_FORTNIGHT} f JOIN {_FORTNIGHT} r ON f.user_id = r.user_id
WHERE r.ds >= f.ds GROUP BY f.ds, r.ds""",
}
CUBE = f"SELECT a, b, c, GROUPING_ID(a, b, c) AS gid, {_WINDOWS} GROUP BY CUBE(a, b, c)"


def run(chosen: Sequence[str] = ("",)) -> Iterator[Result]:
    shutil.rmtree(_WORK, ignore_errors=True)
    with closing(MeteredSpark(_WORK, CONFIG)) as spark:
        VISITORS.attach(spark, "events", _DAYS)
        for case, sql in BY_ROWS.items():
            if any(word in case for word in chosen):
                yield from _by_rows(spark, case, sql)
        ages = {f"The windows over a cube of three, {old}": days for old, days in _AGES.items()}
        if ages := {case: days for case, days in ages.items() if any(w in case for w in chosen)}:
            yield from _by_bitmaps(spark, ages)


def _by_rows(spark: MeteredSpark, case: str, sql: str) -> Iterator[Result]:
    """A cache of rows reads nothing from outside its range, so it has no age."""
    cache, report = _cached(spark, sql, ROWS)
    caches.refresh(cache, spark, _night(_NIGHTS))
    as_if_nightly(spark, cache.name)
    stamped = _nights(spark, cache, report, has_stamps=True)
    spent = _nights(spark, cache, report)
    answers = []
    peer = spark.measure(lambda: answers.append(spark.query(sql, _night(0))))
    _check(answers[0], spark.query(report, _night(0)))
    yield _result(case, spent, "as written", peer)
    yield _result(f"{case}, under `run`", stamped, "as written", peer)


def _by_bitmaps(spark: MeteredSpark, ages: dict[str, int]) -> Iterator[Result]:
    cache, report = _cached(spark, CUBE, BITMAPS)
    for sql in plain_nights.set_up("last seen", "STRING"):
        spark.execute(Step("Set up", sql))
    steps = [Step("Plain SQL", sql) for sql in plain_nights.PEERS["last seen"][1]]
    peer = spark.measure(lambda: list(map(spark.execute, steps)))
    handover, answers = Handover.measured(spark), []

    def night() -> None:
        spark.run(cache.refresh(), _night(0))
        answers.append(spark.query(report, _night(0)))

    for case, nights in ages.items():
        for table in cache.tables:
            spark.run(f"DROP TABLE IF EXISTS {table}")
        age(spark, cache, VISITORS.by_day, _NIGHTS, nights)
        spark.run(cache.refresh(), _night(_NIGHTS))
        as_if_nightly(spark, cache.name)
        spent = _nights(spark, cache, report)
        spent += spark.python_time(night, handover)
        _check(spark.query("SELECT * FROM plain_uv"), answers[-1])
        yield _result(case, spent, "last seen", peer)


def _cached(spark: MeteredSpark, sql: str, kind: str) -> tuple[Cache, str]:
    catalog = jobs.read_catalog(runner=spark, types="2.0")
    (finding,) = caches.cache_needs(sql, catalog)
    cache = caches.shared_cache([getattr(finding, kind)], catalog)
    return cache, caches.read_caches(sql, [cache], catalog).sql


def _nights(spark: MeteredSpark, cache: Cache, report: str, *, has_stamps: bool = False) -> Spent:
    """The middle one of some nights in a row, each with one new day."""

    def night(days_ago: int) -> None:
        if has_stamps:
            caches.refresh(cache, spark, _night(days_ago))
        else:
            spark.run(cache.refresh(), _night(days_ago))
        spark.run(report, _night(days_ago))

    spent = []
    for days_ago in reversed(range(_NIGHTS)):
        spark.run(
            f"ALTER TABLE {cache.name} DROP IF EXISTS PARTITION (ds = '{day_name(days_ago)}')"
        )
        start = len(spark.costs)
        spent.append(spark.measure(lambda days_ago=days_ago: night(days_ago)))
    print(*(cost for cost in spark.costs[start:] if cost.tasks), sep="\n", file=sys.stderr)
    return sorted(spent, key=lambda one: one.seconds)[_NIGHTS // 2]


def _night(days_ago: int) -> dict[str, str]:
    return {"bizdate": day_name(days_ago)}


def _check(expected: pa.Table, found: pa.Table) -> None:
    named = (
        rows.rename_columns(list(map(str, range(rows.num_columns)))) for rows in (expected, found)
    )
    if len(set(map(fingerprint, named))) > 1:
        raise AssertionError("A report gives other rows from its cache.")


def _result(case: str, ours: Spent, name: str, peer: Spent) -> Result:
    note = f"{ours.python:.1f} s of ours is Python." if ours.python else ""
    seconds, billed = (
        {name: peer.seconds, OURS: ours.seconds},
        {name: peer.billed, OURS: ours.billed},
    )
    return Result(case, seconds, note=note, billed=billed)


if __name__ == "__main__":
    if sys.argv[1:] == ["data"]:
        print(VISITORS.folder(_DAYS))
    else:
        for result in run(sys.argv[1:] or [""]):
            print(result, flush=True)
