"""Merge: unites a whole month's cells, so that a quarter or a year to date reads few pieces.

A month's partition is `ds=yyyymm`. Its marker has the sum of its days' revisions.
"""

from dataclasses import replace

from ....core import Step, identifier, literal
from ....core.faults import fault_if_any
from ....core.query import Join, Select, UnionAll, WithStep
from ....core.render import render
from ....core.text import partition_value
from ...merging import merged
from ..description.periods import LATEST, Period, days_between_sql
from ..description.windows import BY_MONTHS
from ..stored import layout
from ..stored.report import WINDOW, Report, stored_sets
from ..stored.stored_days import StoredDays, rows_of
from ..stored.tables import Table, Tables

_MONTH = "SUBSTR(`ds`, 1, 6)"
_IN_MERGED_MONTH = (
    f"`window_name` IN ({', '.join(map(literal, BY_MONTHS))})"
    f" AND {_MONTH} < SUBSTR(`result_ds`, 1, 6)"
)


def merge_months(tables: Tables, period: Period) -> Step:
    """Replace each month that the period touches, if all of its days are stored."""
    job, table = tables.job, tables.months
    assert table
    first, last = (f"SUBSTR({partition_value(day)}, 1, 6)" for day in (period.first, period.last))
    since = literal(job.source.since)
    condition = f"`ds` BETWEEN GREATEST(CONCAT({first}, '01'), {since}) AND CONCAT({last}, '31')"
    days = StoredDays(job, tables.parts)
    records, day_cells = days.records(condition), days.any_cells(stored_sets(job), condition)
    end = f"TO_CHAR(LASTDAY(TO_DATE(CONCAT({_MONTH}, '01'), 'yyyymmdd')), 'yyyymmdd')"
    length = days_between_sql(f"GREATEST(CONCAT({_MONTH}, '01'), {since})", end)
    months = WithStep(
        "months",
        "The months to merge.",
        Select(
            [f"{_MONTH} AS `month`", "SUM(`revision`) AS `revision`"],
            records,
            group_by=[_MONTH],
            having=[] if job.rollup.partial_windows else [f"COUNT(*) = MAX({length})"],
        ),
    )
    join = Join(months, "m", [f"{_MONTH} = m.`month`"])
    needed = WithStep(
        "needed",
        "The records of their days.",
        Select(["r.*", "m.`month`"], records, "r", [join], hint="MAPJOIN(m)"),
    )
    keys = [f"c.{key}" for key in ("`id_column`", *job.grouping.columns)]
    rows = Select(
        ["n.`month`", *keys],
        day_cells,
        "c",
        [Join(needed, "n", ["c.`ds` = n.`ds`"])],
        hint="MAPJOIN(n)",
    )
    united = WithStep("merged", "Unites each month's days.", merged(job.bitmaps, rows, job.totals))
    cell = {name: identifier(name) for name in _cell_columns(tables)} | {"row_kind": "'cell'"}
    marker = {"row_kind": "'marker'", "layout": literal(month_layout(tables))}
    insert = table.overwrite(
        table.rows(cell | {"ds": "`month`"}, Select([], united)),
        table.rows(marker | {"revision": "`revision`", "ds": "`month`"}, Select([], months)),
        faults=days.faults(needed),
    )
    return Step(f"Merge the month of {period}", render(insert))


def month_layout(tables: Tables) -> str:
    """A month holds only what the job reads, so it is merged again when that changes."""
    job = tables.job
    totals = list(job.totals)
    return layout.digest(sorted(stored_sets(job)), sorted(job.grouping.dimensions), sorted(totals))


def by_months(tables: Tables, report: Report, run: Period) -> tuple[Report, WithStep]:
    """The report with whole months in place of their days, and the spans still read day by day."""
    table, spans = tables.months, report.spans
    assert table
    year = f"CONCAT(SUBSTR({partition_value(run.first)}, 1, 4), '01')"
    in_reach = f"`ds` BETWEEN {year} AND '{LATEST[:6]}'"
    report.days.fail(_stale_month(table, month_layout(tables), spans, in_reach))
    columns = list(map(identifier, ["ds", *_cell_columns(tables)]))
    month_cells = Select(
        columns, table.name, where=[in_reach, *rows_of("cell", stored_sets(tables.job))]
    )
    cells = WithStep(
        "piece_cells",
        "The cells of single days and of whole months.",
        UnionAll([Select(columns, report.cells), month_cells]),
    )
    piece = f"IF({_IN_MERGED_MONTH}, {_MONTH}, `ds`)"
    pieces = WithStep(
        "pieces",
        "The whole months and single days that make up each window.",
        Select([*WINDOW, f"{piece} AS `ds`"], spans, group_by=[*WINDOW, piece]),
    )
    single_days = WithStep(
        "single_days",
        "The days that are not read as part of a month.",
        Select(["*"], spans, where=[f"NOT ({_IN_MERGED_MONTH})"]),
    )
    return replace(report, pieces=pieces, cells=cells), single_days


def _cell_columns(tables: Tables) -> list[str]:
    job = tables.job
    return ["id_column", *job.grouping.dimensions, "shard", "ids", *job.totals]


def _stale_month(table: Table, layout: str, spans: WithStep, in_reach: str) -> Select:
    wanted = WithStep(
        "wanted_months",
        "The whole months of each window, with the revision that their marker must have.",
        Select(
            [f"{_MONTH} AS `ds`", "SUM(`revision`) AS `revision`"],
            spans,
            where=[_IN_MERGED_MONTH],
            group_by=[*WINDOW, _MONTH],
        ),
    )
    fits = ["w.`ds` = m.`ds`", "w.`revision` = m.`revision`"]
    fits += [f"m.{in_reach}", f"m.`layout` = {literal(layout)}"]
    stale = WithStep(
        "stale_months",
        "Those that have no such marker.",
        Select(["w.`ds`"], wanted, "w", [Join(table.name, "m", fits, "LEFT ANTI")]),
    )
    message = (
        f"A month is missing from {table.name.plain}, or out of date. Run this day with mcbitmap "
        "run, which merges the month again."
    )
    return fault_if_any(stale, message)
