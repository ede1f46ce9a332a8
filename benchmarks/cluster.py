"""One night on Spark, in executor CPU seconds, beside the same night in plain SQL."""

import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcbitmap import jobs
from mcbitmap.core import Step
from mcbitmap.rollup.nightly import Job
from tests.witness.spark import Cost, Spark

from . import plain_nights
from .answers import fingerprint
from .data import FOLDER, independent_rows, sessions
from .harness import OURS, Result
from .plain_nights import FIRST, TODAY
from .python_cost import NIGHT_TRACE, python_seconds

# Each with the peers that are left out. As written, the last takes too long to wait for.
CASES = (
    ("sessions", sessions, 100_000, ()),
    ("sessions", sessions, 1_000_000, ()),
    ("independent rows", independent_rows, 100_000, ()),
    ("independent rows", independent_rows, 1_000_000, ("as written",)),
)
_PARTITIONS = (2, 8, 32, 128)
_REPEATS = 3
_LONG_SECONDS = 100
CONFIG = {
    # Or Spark would join small partitions into one for each core, whose hash tables miss the cache.
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "4m",
    "spark.sql.adaptive.coalescePartitions.parallelismFirst": "false",
}
_USER, _DEVICE = {"column": "user_id", "type": "bigint"}, {"column": "device_id", "type": "string"}
_PAID = "cents IS NOT NULL"
_METRICS = {
    "buyers": {"distinct": "user_id", "where": _PAID},
    "paying_devices": {"distinct": "device_id", "where": _PAID},
    "big_buyers": {"distinct": "user_id", "where": "cents > 25000"},
    "new_users": {"new": "user_id"},
    "pv": {"count": "*"},
    "orders": {"count": "cents"},
    "revenue": {"sum": "cents", "type": "bigint"},
    "time_spent": {"sum": "seconds", "type": "bigint"},
    "dearest": {"max": "cents", "type": "bigint"},
    "per_buyer": {"formula": "revenue / NULLIF(buyers, 0)"},
}


@dataclass
class Spent:
    costs: list[Cost]
    answer: object
    python: float = 0

    @property
    def seconds(self) -> float:
        return sum(cost.cpu_seconds for cost in self.costs) + self.python

    @property
    def megabytes_read(self) -> float:
        return sum(cost.bytes_read for cost in self.costs) / 1e6

    @property
    def longest_task(self) -> float:
        return max(max(tasks) for cost in self.costs for tasks in cost.tasks.values())


Contender = Callable[[], Spent]


def run() -> Iterator[Result]:
    shutil.rmtree(FOLDER / "spark", ignore_errors=True)
    with closing(Spark(FOLDER / "spark", CONFIG)) as spark:
        for kind, make, size, left_out in CASES:
            spark.clear()
            for rows in make(size, 30):
                spark.load("events", rows, "ds")
            case, night = f"{kind}, {size:,} a day", ours(spark, "shop", [_USER])
            yield against_plain_sql(spark, case, night, left_out)
            if (make, size) == (sessions, 1_000_000):
                shutil.copy(FOLDER / "spark" / "shop.trace", NIGHT_TRACE)
                yield ten_metrics(spark, case)
                yield hot_key(spark, case, night, rows)


def against_plain_sql(
    spark: Spark, case: str, night: Contender, left_out: Collection[str]
) -> Result:
    for sql in plain_nights.SET_UP:
        spark.execute(Step("Set up", sql))
    peers = {
        name: [partial(plain, spark, statements) for statements in variants]
        for name, variants in plain_nights.PEERS.items()
        if name not in left_out
    }
    spent = race(spark, {OURS: [night], **peers})
    read, recount = spent[OURS].megabytes_read, spent["MAX(ds)"].megabytes_read
    note = (
        f"{spent[OURS].python:.2g} s of ours is Python. "
        f"We read {read:.3g} MB, and a recount {recount:.3g} MB."
    )
    return Result(case, {name: its.seconds for name, its in spent.items()}, note=note)


def ten_metrics(spark: Spark, case: str) -> Result:
    ids, metrics = [_USER, _DEVICE], [{"name": name, **keys} for name, keys in _METRICS.items()]
    nights = {OURS: [ours(spark, "report", ids, metrics)], "two": [ours(spark, "two", ids)]}
    many, two = race(spark, nights).values()
    scans = sum(cost.scans["events"] for cost in many.costs)
    note = (
        f"{many.seconds / two.seconds:.2f} times the two UVs alone ({two.seconds:.3g} s). "
        f"Scans of the source: {scans}."
    )
    return Result(f"two UVs and ten metrics, {case}", {OURS: many.seconds}, note=note)


def hot_key(spark: Spark, case: str, night: Contender, rows: pa.Table) -> Result:
    """The key takes over a third of the last day's rows, and so comes up in most cells."""
    taken = pa.array(np.arange(len(rows)) % 3 == 0)
    hot = rows.set_column(0, "user_id", pc.if_else(taken, rows["user_id"][0], rows["user_id"]))
    spark.session.conf.set("spark.sql.shuffle.partitions", 8)
    spent = []
    for source in (rows, hot):
        spark.load("events", source, "ds")
        spent.append(_middle(night() for _ in range(_REPEATS)))
    even, skewed = spent
    note = (
        f"Without it, {even.seconds:.3g} s. The longest task takes {skewed.longest_task:.2g} s, "
        f"and without it {even.longest_task:.2g} s."
    )
    return Result(f"one key with a third of the rows, {case}", {OURS: skewed.seconds}, note=note)


def race(spark: Spark, contenders: Mapping[str, list[Contender]]) -> dict[str, Spent]:
    """Each contender's cheapest variant, at its cheapest number of partitions.

    A peer that costs twice another at the first try is not tuned. Neither that nor a long run
    is repeated.
    """
    answers = set()

    def measure(variant: Contender, partitions: int) -> Spent:
        spark.session.conf.set("spark.sql.shuffle.partitions", partitions)
        spent = variant()
        answers.add(spent.answer)
        if len(answers) > 1:
            raise AssertionError(f"{variant} gives another answer")
        return spent

    tried = cache(measure)

    def tuned(variant: Contender) -> int:
        best = _PARTITIONS.index(32)
        for step in (1, -1):
            while 0 <= best + step < len(_PARTITIONS) and (
                tried(variant, _PARTITIONS[best + step]).seconds
                < tried(variant, _PARTITIONS[best]).seconds
            ):
                best += step
        return _PARTITIONS[best]

    chosen = {n: min(its, key=lambda v: tried(v, 32).seconds) for n, its in contenders.items()}
    spent = {name: tried(variant, 32) for name, variant in chosen.items()}
    reach = 2 * min(its.seconds for name, its in spent.items() if name != OURS)
    close = {n: (v, tuned(v)) for n, v in chosen.items() if n == OURS or spent[n].seconds < reach}
    spent |= {name: tried(*best) for name, best in close.items()}
    short = {name: best for name, best in close.items() if spent[name].seconds < _LONG_SECONDS}
    rounds = [{n: measure(*best) for n, best in short.items()} for _ in range(_REPEATS - 1)]
    for name in short:
        spent[name] = _middle([spent[name], *(each[name] for each in rounds)])
    return spent


def ours(spark: Spark, name: str, ids: list[dict], metrics: Iterable[dict] = ()) -> Contender:
    """Stores 29 nights. Each call then runs the scheduler's SQL for the 30th, as if it were new."""
    job = Job(
        name=name,
        source={"table": "events", "since": FIRST},
        id=ids,
        metric=list(metrics),
        rollup={"dimensions": dict.fromkeys("abc", "string"), "windows": [1, 7, 30]},
    )
    spark.session.conf.set("spark.sql.shuffle.partitions", 8)
    script = jobs.plan(job, publish=False)
    for day in range(int(FIRST), int(TODAY)):
        spark.run(script, {"bizdate": str(day)})
    windows = ", ".join(f"SUM(IF(window_days = {n}, user_id_uv, 0)) AS d{n}" for n in (1, 7, 30))
    results = f"SELECT a, b, c, grouping_id, {windows} FROM {name}_uv GROUP BY 1, 2, 3, 4"

    def night() -> list[Cost]:
        for table in [*(d.table for d in job.dictionaries), *map(job.table, ("days", "bitmaps"))]:
            for partition in spark.partitions(table):
                ((column, value),) = partition.items()
                if value.startswith(TODAY):
                    spark.run(f"ALTER TABLE {table} DROP PARTITION ({column} = '{value}')")
        spark.costs.clear()
        spark.run(jobs.plan(job), {"bizdate": TODAY})
        return list(spark.costs)

    with spark.traced(trace := FOLDER / "spark" / f"{name}.trace"):
        night()
    python = cache(lambda: median(python_seconds(trace).total() for _ in range(_REPEATS)))
    return lambda: Spent(night(), _answer(spark, results), python())


def plain(spark: Spark, statements: list[str]) -> Spent:
    spark.costs.clear()
    for sql in statements:
        spark.execute(Step("Plain SQL", sql))
    return Spent(list(spark.costs), _answer(spark, "SELECT * FROM plain_uv"))


def _answer(spark: Spark, query: str) -> object:
    return fingerprint(spark.execute(Step("Read the results", query)))


def _middle(runs: Iterable[Spent]) -> Spent:
    return sorted(runs, key=lambda spent: spent.seconds)[_REPEATS // 2]
