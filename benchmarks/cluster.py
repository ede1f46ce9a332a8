"""One night on Spark, in executor CPU seconds, beside the same night in plain SQL."""

import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcbitmap import jobs
from mcbitmap.core import Step
from mcbitmap.rollup.nightly import Job
from tests.witness.spark import Cost

from . import plain_nights
from .answers import fingerprint
from .data import FOLDER, sessions
from .harness import OURS, Result
from .meter import MeteredSpark
from .plain_nights import TODAY
from .python_cost import NIGHT_TRACE, Handover, python_seconds
from .workspace_age import as_if_nightly
from .workspace_data import year_of_visitors

_RECOUNTS = ("as written", "MAX(ds)")
# Each with the peers that are left out, as they take too long to wait for.
CASES = (
    ("New visitors, a year old", year_of_visitors, 100_000, _RECOUNTS),
    ("New visitors, a year old", year_of_visitors, 1_000_000, _RECOUNTS),
    ("Sessions", sessions, 1_000_000, _RECOUNTS),
)
_REPEATS = 3
_LONG_SECONDS = 15
CONFIG = {
    # Or Spark would join small partitions into one for each core, whose hash tables miss the cache.
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "4m",
    "spark.sql.adaptive.coalescePartitions.parallelismFirst": "false",
    "spark.sql.shuffle.partitions": "32",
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
    billed: float
    answer: object
    python: float = 0

    @property
    def seconds(self) -> float:
        return sum(cost.cpu_seconds for cost in self.costs) + self.python

    @property
    def longest_task(self) -> float:
        return max(max(tasks) for cost in self.costs for tasks in cost.tasks.values())


Contender = Callable[[], Spent]


def run() -> Iterator[Result]:
    shutil.rmtree(FOLDER / "spark", ignore_errors=True)
    with closing(MeteredSpark(FOLDER / "spark", CONFIG)) as spark:
        handover = Handover.measured(spark)
        for kind, make, size, left_out in CASES:
            spark.clear()
            for rows in make(size, 30):
                spark.load("events", rows, "ds")
            case = f"{kind}, {size:,} rows a day"
            contenders = set_up(spark, handover, left_out)
            yield against_plain_sql(case, contenders)
            if make == sessions:
                shutil.copy(FOLDER / "spark" / "shop.trace", NIGHT_TRACE)
                yield ten_metrics(spark, handover, case)
                yield hot_key(spark, case, contenders[OURS][0], rows)


def set_up(
    spark: MeteredSpark, handover: Handover, left_out: Collection[str]
) -> dict[str, list[Contender]]:
    """Each contender's variants, with all that the earlier nights would have stored."""
    key_type = spark.schema("events").columns["user_id"]
    user = _USER | {"type": key_type.lower()}
    contenders = {OURS: [ours(spark, handover, "shop", [user])]}
    for name, variants in plain_nights.PEERS.items():
        if name not in left_out:
            for sql in plain_nights.set_up(name, key_type):
                spark.execute(Step("Set up", sql))
            contenders[name] = [partial(plain, spark, statements) for statements in variants]
    as_if_nightly(spark, "day_rows")
    return contenders


def against_plain_sql(case: str, contenders: Mapping[str, list[Contender]]) -> Result:
    spent = race(contenders)
    seconds = {name: its.seconds for name, its in spent.items()}
    note = f"{spent[OURS].python:.1f} s of ours is Python."
    return Result(case, seconds, note=note, billed={n: its.billed for n, its in spent.items()})


def ten_metrics(spark: MeteredSpark, handover: Handover, case: str) -> Result:
    ids, metrics = [_USER, _DEVICE], [{"name": name, **keys} for name, keys in _METRICS.items()]
    nights = {
        OURS: [ours(spark, handover, "report", ids, metrics)],
        "two": [ours(spark, handover, "two", ids)],
    }
    many, two = race(nights).values()
    scans = sum(cost.scans["events"] for cost in many.costs)
    note = (
        f"{many.seconds / two.seconds:.2f} times the two UVs alone ({two.seconds:.3g} s). "
        f"Scans of the source: {scans}."
    )
    return Result(f"two UVs and ten metrics, {case}", {OURS: many.seconds}, note=note)


def hot_key(spark: MeteredSpark, case: str, night: Contender, rows: pa.Table) -> Result:
    """The key takes over a third of the last day's rows, and so comes up in most cells."""
    taken = pa.array(np.arange(len(rows)) % 3 == 0)
    hot = rows.set_column(0, "user_id", pc.if_else(taken, rows["user_id"][0], rows["user_id"]))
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


def race(contenders: Mapping[str, list[Contender]]) -> dict[str, Spent]:
    """Each contender's cheapest variant. Ours and the cheapest peer are repeated, if short."""
    answers = set()

    def measure(variant: Contender) -> Spent:
        spent = variant()
        answers.add(spent.answer)
        if len(answers) > 1:
            raise AssertionError(f"{variant} gives another answer")
        return spent

    first = cache(measure)
    chosen = {name: min(its, key=lambda v: first(v).seconds) for name, its in contenders.items()}
    spent = {name: first(variant) for name, variant in chosen.items()}
    closest = min(spent.keys() - {OURS}, key=lambda name: spent[name].seconds)
    for name in (OURS, closest):
        if spent[name].seconds < _LONG_SECONDS:
            again = [measure(chosen[name]) for _ in range(_REPEATS - 1)]
            spent[name] = _middle([spent[name], *again])
    return spent


def ours(
    spark: MeteredSpark,
    handover: Handover,
    name: str,
    ids: list[dict],
    metrics: Iterable[dict] = (),
) -> Contender:
    """Stores all earlier days. Each call runs the scheduler's SQL for the last, as if new."""
    first, *_, yesterday, _ = sorted(partition["ds"] for partition in spark.partitions("events"))
    job = Job(
        name=name,
        source={"table": "events", "since": first},
        id=ids,
        metric=list(metrics),
        rollup={"dimensions": dict.fromkeys("abc", "string"), "windows": [1, 7, 30]},
    )
    # The first day may hold a year's keys, which take the lowest IDs.
    jobs.run(job, spark, first, publish=False)
    jobs.run(job, spark, start=_day_after(first), end=yesterday, publish=False)
    as_if_nightly(spark, str(job.table("bitmaps")))
    windows = ", ".join(f"SUM(IF(window_days = {n}, user_id_uv, 0)) AS d{n}" for n in (1, 7, 30))
    results = f"SELECT a, b, c, grouping_id, {windows} FROM {name}_uv GROUP BY 1, 2, 3, 4"

    def night() -> tuple[list[Cost], float]:
        for table in [*(d.table for d in job.dictionaries), *map(job.table, ("days", "bitmaps"))]:
            for partition in spark.partitions(table):
                ((column, value),) = partition.items()
                if value.startswith(TODAY):
                    spark.run(f"ALTER TABLE {table} DROP PARTITION ({column} = '{value}')")
        return _metered(spark, lambda: spark.run(jobs.plan(job), {"bizdate": TODAY}))

    with spark.traced(trace := spark.folder / f"{name}.trace"):
        night()
    python = cache(lambda: python_seconds(trace, handover).total())
    return lambda: Spent(*night(), _answer(spark, results), python())


def plain(spark: MeteredSpark, statements: list[str]) -> Spent:
    metered = _metered(spark, lambda: [spark.execute(Step("Plain SQL", s)) for s in statements])
    return Spent(*metered, _answer(spark, "SELECT * FROM plain_uv"))


def _metered(spark: MeteredSpark, work: Callable[[], object]) -> tuple[list[Cost], float]:
    """What each statement cost, and their bill."""
    spark.costs.clear()
    billed = spark.measure(work).billed
    return list(spark.costs), billed


def _day_after(day: str) -> date:
    return date.fromisoformat(day) + timedelta(1)


def _answer(spark: MeteredSpark, query: str) -> object:
    return fingerprint(spark.execute(Step("Read the results", query)))


def _middle(runs: Iterable[Spent]) -> Spent:
    return sorted(runs, key=lambda spent: spent.seconds)[_REPEATS // 2]
