"""The statement that gives a job's metrics for any range of stored days."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import groupby

from ..core import InputError, Script, Step, literal
from ..core.limits import MAX_PARTITIONS_READ
from ..core.query import Join, Select, Values, WithStep
from ..core.render import render
from ..core.settings import UNLIMITED_ORDER
from .cell_filter import NO_FILTER, CellFilter
from .columns import GROUPING_ID
from .grouping import Grouping
from .nightly import Job, Period
from .nightly.description.windows import window_start
from .nightly.stored.report import Report, stored_sets, with_history
from .nightly.stored.stored_days import StoredDays

# The calendar window that tells each day's period.
EVERY = {"day": "1d", "week": "wtd", "month": "mtd"}


@dataclass(frozen=True)
class Query:
    """With `every`, each period gets its own rows."""

    job: Job
    period: Period
    grouping: Grouping
    filter: CellFilter = NO_FILTER
    every: str | None = None

    def __post_init__(self) -> None:
        if self.every not in (None, *EVERY):
            raise InputError(f"{self.every!r} is not a period: expected {', '.join(EVERY)}.")
        if len(self.period) > MAX_PARTITIONS_READ:
            raise InputError(f"{self.period} is over the limit of {MAX_PARTITIONS_READ:,} days.")
        if self.period.last < self.job.source.since:
            raise InputError(f"The job starts on {self.job.source.since}. Ask for later days.")

    def script(self) -> Script:
        job, days, period = self.job, StoredDays(self.job), self.period
        condition, history = period.condition(), f"`ds` <= {literal(period.last)}"
        length = sum(day >= job.source.since for day in period.days)
        message = f"Some days of {period} were never run. Run them, or narrow the range."
        days.require_run(condition, str(length), message)
        days.require(
            condition, *dict.fromkeys([*self.grouping.dimensions, *self.filter.dimensions])
        )
        records = days.records(condition)
        if job.newcomers:
            records = with_history(job, days.records(history))
        join = Join(self._periods(), "w", ["r.`ds` BETWEEN w.`first_ds` AND w.`result_ds`"])
        spans = WithStep(
            "spans",
            "A row for each stored day of each period.",
            Select(["w.*", "r.*"], records, "r", [join], hint="MAPJOIN(w)"),
        )
        cells = days.any_cells(stored_sets(job), condition, self.filter.sql)
        largest_block = len(period) if self.every == "day" else 1
        report = Report(days, self.grouping, spans, spans, cells, history, largest_block)
        values, order = report.values(), [GROUPING_ID, *self.grouping.dimensions]
        values[GROUPING_ID] = f"CAST({values[GROUPING_ID]} AS BIGINT)"
        if self.every:
            length_sql = "CAST(w.`window_days` AS BIGINT)"
            values = {"ds": "w.`result_ds`", "window_days": length_sql, **values}
            order.insert(0, "ds")
        answer = days.answer(values, report.rows(always_total=self.grouping.has_total), order)
        step = Step(f"Query {period}", render(answer))
        return Script((step,), job.udf_settings | UNLIMITED_ORDER)

    def _periods(self) -> WithStep:
        """The range cuts its first and last period short."""
        periods = [self.period.days]
        if self.every:
            start_of = partial(window_start, EVERY[self.every])
            periods = [list(days) for _, days in groupby(self.period.days, start_of)]
        rows = [[literal(days[0]), literal(days[-1]), str(len(days))] for days in periods]
        listed = Values(["first_ds", "result_ds", "window_days"], rows)
        query = Select(["*", "'range' AS `window_name`"], listed, "p")
        return WithStep("periods", "The periods to report.", query)
