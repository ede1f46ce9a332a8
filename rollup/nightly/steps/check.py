"""Check: copies the new markers to `<name>_days`, after which their days may be read.

What was seen of a day's source goes in a row of its own there, in `layout`.
"""

from collections.abc import Iterable

from ....core import Step, identifier, literal
from ....core.query import InQuery, Select, UnionAll, WithStep
from ....core.render import render
from ...columns import mark_columns
from ..description.periods import ALL_DAYS
from ..description.source import IS_SEEN
from ..stored.marks import misfit_fault
from ..stored.tables import Tables
from .due import DueDays, KnownDays


def check(tables: Tables, due: DueDays) -> Step:
    """It fails unless the marks of all days, new and old, fit the dictionaries as they now are.

    So days that are read together share one numbering, even after two runs at once.
    """
    job, table = tables.job, tables.days
    marked = ["ds", "format_version", *(name for id in job.id for name in mark_columns(id.column))]
    markers = WithStep(
        "markers",
        "The markers that Store wrote.",
        Select(["*"], tables.bitmaps.name, where=[due.is_due, "`row_kind` = 'marker'"]),
    )
    items = list(map(identifier, marked))
    is_other = InQuery("`ds`", Select(["`ds`"], markers), "NOT IN")
    others = Select(items, table.name, where=[ALL_DAYS.condition(), is_other])
    comment = "What each day, new or old, says of the dictionaries."
    marks = WithStep("marks", comment, UnionAll([Select(items, markers), others]))
    rows = [
        table.rows(_copied([*marked, "layout", "revision", "source_rows"]), Select([], markers)),
        table.rows(
            {"layout": "`id_column`", "ds": "`ds`"},
            Select([], markers, comment="What was seen of the day's source."),
        ),
    ]
    if job.newcomers:
        names = ", ".join(dict.fromkeys(literal(job.set_of(one)) for one in job.newcomers))
        totals = Select(
            [],
            tables.bitmaps.name,
            where=[due.is_due, "`row_kind` = 'total'", f"`id_column` IN ({names})"],
            comment="Who was seen on a day must outlast the day's bitmaps.",
        )
        rows.append(table.rows(_copied(["id_column", "shard", "day_ids", "ds"]), totals))
    faults = [misfit_fault(job, id, marks) for id in job.id]
    return Step(f"Check and record {due}", render(table.overwrite(*rows, faults=faults)))


def record_seen(tables: Tables, days: KnownDays) -> Step:
    """Completes the records of unchanged days, so that their next change is seen."""
    table = tables.days
    kept = table.copy({}, Select([], where=[days.is_due, f"NOT COALESCE({IS_SEEN}, FALSE)"]))
    seen = table.rows({"layout": "`seen`", "ds": "`ds`"}, Select([], days.calendar))
    return Step(f"Record what the source has for {days}", render(table.overwrite(kept, seen)))


def _copied(names: Iterable[str]) -> dict[str, str]:
    return {name: identifier(name) for name in names}
