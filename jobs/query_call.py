"""Gives a job's metrics for any range of stored days."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..core import InputError, Runner, Script
from ..core.runner import OnStep
from ..rollup.cell_filter import NO_FILTER
from ..rollup.grouping import Grouping
from ..rollup.nightly import Day, Period
from ..rollup.query import Query
from .job_file import JobLike, read_job
from .state import for_question, refuse_changed, require_days

if TYPE_CHECKING:
    import pyarrow as pa


def query(
    job: JobLike,
    runner: Runner,
    start: Day,
    end: Day,
    *,
    on_step: OnStep | None = None,
    **options: Any,
) -> pa.Table:
    """The dimensions `by`, `grouping_id` and every metric. `options` are those of `query_sql`."""
    live = for_question(job, runner, on_step)
    script = query_sql(live.job, start, end, **options)
    days = Period.of(start=start, end=end).days
    require_days(live, days, "Run them, or narrow the range.")
    refuse_changed(live, days)
    return live.query(script)


def query_sql(
    job: JobLike,
    start: Day,
    end: Day,
    *,
    by: str | Sequence[str] = (),
    cube: bool = False,
    where: str | None = None,
    every: str | None = None,
) -> Script:
    """`where` filters on dimensions. `every` is "day", "week" or "month", for a series."""
    job = read_job(job)
    if start is None or end is None:
        raise InputError("Say which days to ask about: --from and --to.")
    grouping = Grouping.of(job.find_dimensions(by), "cube" if cube else "plain")
    condition = NO_FILTER
    if where is not None:
        from ..rollup.audience.expression import parse_filter

        condition = parse_filter(job, where)
    return Query(
        job, Period.of(start=start, end=end), grouping, condition, every and every.lower()
    ).script()
