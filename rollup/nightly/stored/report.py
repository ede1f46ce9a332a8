"""Every metric of a job over windows of stored days. Publish and `query` both use it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....core import identifier, literal
from ....core.guards import exact_number
from ....core.names import Names
from ....core.query import Join, Select, WithStep
from ....core.text import aliased
from ...cell_bitmaps import exploded
from ...cube import Cells, count_bitmaps
from ...grouping import Grouping
from ...merging import merged
from ...newcomers import less_seen, seen_before
from ..description.job import Job
from ..description.periods import days_between_sql
from ..description.sections import Metric
from . import layout
from .stored_days import StoredDays
from .tables import TOTALS

WINDOW = ["`result_ds`", "`window_name`"]


@dataclass(frozen=True)
class Report:
    """`spans` has a row for each day of each window: the day's record, and the window's
    `result_ds`, `window_name`, `window_days` and `first_ds`.

    `pieces` pairs each window with the `ds` of the `cells` that make it up. `history` picks all the
    days up to the windows' end, and `largest_block` is for `seen_before`.
    """

    days: StoredDays
    grouping: Grouping
    spans: WithStep
    pieces: WithStep
    cells: WithStep
    history: str
    largest_block: int = 1

    @property
    def job(self) -> Job:
        return self.days.job

    def values(self) -> dict[str, str]:
        """Each dimension, `grouping_id` and each metric, from `rows`.

        A metric is NULL if some day of the window was stored without it.
        """
        job = self.job
        measured = {m.name: self._value(m) for m in job.results.values() if not m.formula}
        values = {name: f"t.{identifier(name)}" for name in self.grouping.dimensions}
        values["grouping_id"] = f"COALESCE(t.`grouping_id`, {self.grouping.total_id})"
        for name, metric in job.results.items():
            known = " AND ".join(f"w.{identifier(f'has_{part}')}" for part in job.parts_of(metric))
            value = job.formula(metric, measured)[0] if metric.formula else measured[name]
            values[name] = f"IF({known or 'TRUE'}, {value}, NULL)"
        return values

    def rows(self, *, always_total: bool = True) -> Select:
        """A SELECT with no items yet, of each window `w` and its counts `t`.

        A window with no cells gets one row, a grand total, unless `always_total` is off.
        """
        same = [f"w.{key} = t.{key}" for key in WINDOW]
        if self.grouping.dimensions:
            same.append("(t.`grouping_id` & w.`unknown_bits`) = w.`unknown_bits`")
        join = Join(self._counts(), "t", same, "LEFT OUTER" if always_total else "")
        return Select([], self._windows(), "w", [join])

    def _windows(self) -> WithStep:
        """`unknown_bits` are those of the dimensions that some day was stored without."""
        job, grouping, described = self.job, self.grouping, [*WINDOW, "`window_days`"]
        parts = (part for metric in job.results.values() for part in job.parts_of(metric))
        known = {part: f"MIN({layout.position(part)}) > 0" for part in parts}
        since_start = days_between_sql(literal(job.source.since), "`result_ds`")
        for metric in job.newcomers:
            known[metric.name] += f" AND MAX({_days_with(metric)}) = {since_start}"
        # Revisions only rise, so their sum changes whenever a day that counts is run.
        revision = "MAX(`revisions`)" if job.newcomers else "SUM(`revision`)"
        items = [*described, "COUNT(*) AS `days_present`", f"{revision} AS `revision`"]
        items += [aliased(test, f"has_{part}") for part, test in known.items()]
        if bits := [
            f"IF(MIN({layout.position(name)}) > 0, 0, {grouping.bit(name)})"
            for name in grouping.dimensions
        ]:
            items.append(f"{' + '.join(bits)} AS `unknown_bits`")
        comment = "Each window, and what all of its days were stored with."
        return WithStep("windows", comment, Select(items, self.spans, group_by=described))

    def _counts(self) -> WithStep:
        job, totals = self.job, self.job.totals
        keys = [f"s.{key}" for key in WINDOW]
        keys += [f"c.{key}" for key in (*self.grouping.columns, "`id_column`")]
        join = Join(self.pieces, "s", ["c.`ds` = s.`ds`"])
        of_sets, merged_totals = Select(keys, self.cells, "c", [join], hint="MAPJOIN(s)"), None
        if totals:
            of_totals = replace(of_sets, where=[f"c.`id_column` = {literal(TOTALS)}"])
            of_sets = replace(of_sets, where=[f"c.`id_column` <> {literal(TOTALS)}"])
            merged_totals = WithStep(
                "merged_totals",
                "Combines each window's days for the metrics that are plain numbers.",
                merged(job.bitmaps, of_totals, totals, sets=()),
            )
        bitmaps = WithStep(
            "merged",
            "Unites each window's days, so that each grouping set reads a cell only once.",
            merged(job.bitmaps, of_sets),
        )
        counts = {m.name: job.set_of(m) for m in job.results.values() if m.distinct}
        if job.newcomers:
            counts |= {metric.name: _as_new(metric) for metric in job.newcomers}
            bitmaps = self._with_newcomers(bitmaps)
        cells = Cells(self.grouping, totals, WINDOW)
        return count_bitmaps(job.bitmaps, cells, counts, bitmaps, merged_totals)

    def _with_newcomers(self, bitmaps: WithStep) -> WithStep:
        job, days = self.job, self.days
        sets = [job.set_of(metric) for metric in job.newcomers]
        counted = ", ".join(map(literal, counted_sets(job)))
        uses = [f"IF(`id_column` IN ({counted}), `id_column`, NULL)"]
        for metric, of in zip(job.newcomers, sets, strict=True):
            uses.append(f"IF(`id_column` = {literal(of)}, {literal(_as_new(metric))}, NULL)")
        use = identifier(Names(self.grouping.dimensions).fresh("counted_as"))
        copies = WithStep(
            "copies",
            "Each cell as it is, and once more for each metric of new IDs.",
            Select(["*"], bitmaps, joins=[exploded(uses, use)], where=[f"{use} IS NOT NULL"]),
        )
        history, records = days.ever_seen(sets, self.history), days.records(self.history)
        seen = seen_before(job.bitmaps, history, records, self.spans, WINDOW, self.largest_block)
        items = [f"c.{key}" for key in (*WINDOW, *self.grouping.columns)]
        rows = Select([*items, f"c.{use} AS `id_column`"], copies, "c")
        is_copy = f"c.{use} <> c.`id_column`"
        return less_seen(job.bitmaps, rows, seen, [*WINDOW, "`id_column`"], is_copy)

    def _value(self, metric: Metric) -> str:
        value = f"t.{identifier(metric.name)}"
        if metric.kind in ("distinct", "new", "count"):
            # With no cell, there were no rows, or every set has an unknown dimension.
            if not self.grouping.has_total:
                return f"COALESCE({value}, IF(w.`unknown_bits` = 0, 0, NULL))"
            return f"COALESCE({value}, 0)"
        if metric.stored_type == metric.result_type:
            return value
        message = f"A result of {metric.name} does not fit {metric.type}. Give it a wider type."
        return exact_number(value, metric.result_type, message)


def counted_sets(job: Job) -> list[str]:
    """The `id_column` of the stored rows that are counted as they are. One has every cell."""
    sets = [job.set_of(metric) for metric in job.results.values() if metric.distinct]
    if job.totals:
        sets.append(TOTALS)
    elif all(name in job.filtered_sets for name in sets):
        sets.append(job.id[0].column)
    return list(dict.fromkeys(sets))


def stored_sets(job: Job) -> list[str]:
    """The `id_column` of all the stored rows that a report reads."""
    return list(dict.fromkeys([*counted_sets(job), *map(job.set_of, job.newcomers)]))


def with_history(job: Job, records: WithStep) -> WithStep:
    so_far = "OVER (ORDER BY `ds` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
    items = ["*", f"SUM(`revision`) {so_far} AS `revisions`"]
    for metric in job.newcomers:
        has_it = f"IF({layout.position(metric.name)} > 0, 1, NULL)"
        items.append(f"COUNT({has_it}) {so_far} AS {_days_with(metric)}")
    comment = "Each record with running totals, since who is new depends on every earlier day."
    return WithStep("history", comment, Select(items, records))


def _days_with(metric: Metric) -> str:
    return identifier(f"days_with_{metric.name}")


def _as_new(metric: Metric) -> str:
    """The `id_column` of its bitmaps, which no stored set can have."""
    return f"new {metric.name}"
