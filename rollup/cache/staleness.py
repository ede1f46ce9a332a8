"""Which of the needed days a cache must store, or a report must fail on.

A stored day's rows add up to the number of rows that its partitions had, so counting those again
needs no other record. With bitmaps, the day must also be in the numbering that is in use.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from ...core import Step, identifier, literal
from ...core.faults import failing
from ...core.limits import MAX_WRITTEN_DAYS
from ...core.query import Condition, InQuery, Insert, Query, Select, UnionAll, Values, WithStep
from ...core.render import render
from ...core.text import BIZDATE, partition_value
from ...dialect.parser import parse_expression
from ...dialect.spans import source
from .layout import IS_STALE, NIGHT, NUMBERING, ONLY_PART, ROW_COUNT, SEEN, Layout, filled
from .need import any_of

_TONIGHT = f"{identifier(NIGHT)} = {partition_value(BIZDATE)}"


@dataclass(frozen=True)
class Work:
    """The days to store.

    `picked` is their partition filter, and `markers` has each with its stamp. `first_day` has one
    row, whose `first_day` is the earliest that is needed, stale or not.
    """

    picked: Sequence[Condition]
    markers: WithStep
    first_day: Query


def guard(layout: Layout, days: Sequence[str], columns: Sequence[str]) -> Select:
    """A UNION ALL arm with no rows, which fails unless those days are as the source has them."""
    message = (
        f"The cache {layout.cache.plain} is out of date: it lacks a day of {layout.need.table}, or "
        "the day has changed. Run the cache's own node for this date, and then this one again."
    )
    return Select(
        [f"NULL AS {identifier(name)}" for name in columns],
        _both_sides(layout, any_of(days), any_of(days)),
        group_by=[layout.day],
        having=[failing({_is_stale(layout): message})],
        comment="This adds no rows. It fails unless the cache is up to date.",
    )


def list_days(layout: Layout) -> Step:
    """Writes down tonight's days, so that the source's partitions are counted only once."""
    day = layout.day
    # A rerun of the source's node reruns this one, and may have left the number of rows as it was.
    # Going by the first digits also finds that date's hours, and its month.
    digits = f"SUBSTR(REGEXP_REPLACE(CAST({day} AS STRING), '[^0-9]', ''), 1, 8)"
    is_tonight = f"INSTR(REPLACE('{BIZDATE}', '-', ''),\n        {digits}) = 1"
    # Where the range ends before tonight, a stored copy of that day is listed too, and so voided.
    stored_days = any_of([*layout.need.days, is_tonight])
    compared = WithStep(
        "compared_days",
        "Tonight's own day is always stored again.",
        Select(
            [day, f"({_is_stale(layout)}\n    OR {is_tonight}) AS `differs`"],
            _both_sides(layout, layout.need.on_days, stored_days),
            group_by=[day],
        ),
    )
    place = f"ROW_NUMBER() OVER (PARTITION BY `differs` ORDER BY {day} DESC)"
    listed = Select(
        [day, f"`differs` AND {place} <= {MAX_WRITTEN_DAYS} AS {identifier(IS_STALE)}"],
        compared,
        comment="One statement can write only so many partitions. Another run stores the rest.",
    )
    sql = render(Insert(layout.nights, listed, [_TONIGHT]))
    return Step(f"List the days of {layout.need.table} that are missing or stale", sql)


def listed_work(layout: Layout) -> Work:
    """What `list_days` found."""
    day = layout.day
    stale = Select([day], layout.nights, where=[_TONIGHT, identifier(IS_STALE)])
    markers = replace(stale, items=[day, f"'' AS {identifier(SEEN)}"])
    return Work(
        [any_of(list(map(_as_range, layout.need.days))), InQuery(day, stale)],
        WithStep("stale_days", "The days to store.", markers),
        Select([f"MIN({day}) AS `first_day`"], layout.nights, where=[_TONIGHT]),
    )


def _as_range(condition: str) -> str:
    """An engine that sees `ds = x` may skip the subquery's pruning. Spark does, even in an OR."""
    test = parse_expression(condition)
    if not isinstance(test, exp.EQ):
        return condition
    value = source(test.expression)
    return f"{source(test.this)} BETWEEN {value} AND {value}"


def survey(layout: Layout, source_days: Sequence[str]) -> Step:
    """A row for each needed day that the source or the cache has. It reads nothing of the source.

    Its columns are the day, `seen`, `stored_rows` and `is_lost`.
    """
    day = layout.day
    arms = _stored_sides(layout, layout.need.on_days, {"seen": identifier(SEEN)})
    if source_days:
        listed = _listed(layout, dict.fromkeys(source_days, ""))
        columns = [*_side_columns(layout), "seen"]
        items = [day, *filled(columns, {"source_rows": "0L", "stored_rows": "0L"})]
        arms.append(Select(items, listed, where=[layout.need.on_days]))
    is_lost = _lacks_numbering() if layout.has_bitmaps else "FALSE"
    items = [
        day,
        "MAX(`seen`) AS `seen`",
        "SUM(`stored_rows`) AS `stored_rows`",
        f"{is_lost} AS `is_lost`",
    ]
    sides = WithStep("known_days", "The needed days of the cache and the source.", UnionAll(arms))
    sql = render(Select(items, sides, group_by=[day]))
    return Step(f"Read what {layout.cache.plain} holds", sql)


def stamped_work(layout: Layout, stamps: Mapping[str, str], first_day: str) -> Work:
    """`stamps` has the days to store."""
    days = ", ".join(day_literal(layout, day) for day in stamps)
    first = Select([f"{day_literal(layout, first_day)} AS `first_day`"])
    return Work([f"{layout.day} IN ({days})"], _listed(layout, stamps), first)


def day_literal(layout: Layout, day: str) -> str:
    type_ = layout.need.day.type
    return literal(day) if type_ == "STRING" else f"CAST({literal(day)} AS {type_})"


def _listed(layout: Layout, stamps: Mapping[str, str]) -> WithStep:
    rows = [(day_literal(layout, day), literal(stamp)) for day, stamp in stamps.items()]
    listed = Select(["*"], Values([*layout.need.day.columns, SEEN], rows), "days")
    return WithStep("listed_days", "Days, with the stamps of their partitions.", listed)


def _is_stale(layout: Layout) -> str:
    differs = "SUM(`source_rows`) <> SUM(`stored_rows`)"
    if not layout.has_bitmaps:
        return differs
    return f"{differs}\n    OR SUM(`stored_rows`) > 0 AND {_lacks_numbering()}"


def _lacks_numbering() -> str:
    return "COALESCE(MAX(`stored_numbering`) <> MAX(`live_numbering`), TRUE)"


def _side_columns(layout: Layout) -> list[str]:
    numberings = ["stored_numbering", "live_numbering"] if layout.has_bitmaps else []
    return ["source_rows", "stored_rows", *numberings]


def _both_sides(layout: Layout, source_days: str, stored_days: str) -> WithStep:
    counts = filled(_side_columns(layout), {"source_rows": "COUNT(*)", "stored_rows": "0L"})
    counted = Select(
        [layout.day, *counts], layout.need.source, where=[source_days], group_by=[layout.day]
    )
    comment = (
        "How many rows each day has in the source and in the cache. It reads no source column."
    )
    sides = [counted, *_stored_sides(layout, stored_days, {})]
    return WithStep("day_counts", comment, UnionAll(sides))


def _stored_sides(layout: Layout, on_days: str, more: Mapping[str, str]) -> list[Select]:
    columns, numbering = [*_side_columns(layout), *more], identifier(NUMBERING)
    stored = {"source_rows": "0L", "stored_rows": identifier(ROW_COUNT), **more}
    items = filled(columns, stored | {"stored_numbering": numbering})
    arms = [Select([layout.day, *items], layout.cache, where=[on_days])]
    if layout.has_bitmaps:
        live = {"source_rows": "0L", "stored_rows": "0L", "live_numbering": numbering}
        where = [ONLY_PART, f"{numbering} IS NOT NULL", on_days]
        arms.append(Select([layout.day, *filled(columns, live)], layout.numbering, where=where))
    return arms
