"""Counts how many of each day's IDs came back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ..core import InputError, Runner, Script, TableName
from ..core.runner import OnStep
from ..core.text import BIZDATE
from ..rollup.nightly import Day, Period
from ..rollup.retention import Retention, parse_offsets
from .job_file import JobLike, read_job
from .state import days_run, for_question, refuse_changed

if TYPE_CHECKING:
    import pyarrow as pa

Offsets = str | int | Iterable[int]


def retention(
    job: JobLike,
    runner: Runner,
    start: Day | None = None,
    end: Day | None = None,
    offsets: Offsets = (1, 7, 30),
    *,
    into: str | None = None,
    on_step: OnStep | None = None,
    **options: Any,
) -> pa.Table:
    """A row for each cohort day and offset. `options` are those of `retention_sql`."""
    live, table = for_question(job, runner, on_step), TableName.parse(into) if into else None
    question = _question(live.job, start, end, offsets, **options)
    if BIZDATE in (question.period.first, question.period.last):
        raise InputError("Say which days are the cohorts: --from and --to, or --date.")
    script = question.script(table)
    refuse_changed(live, list(filter(question.may_read, days_run(live))))
    if table:
        wanted, found = question.table(table).schema, live.runner.schema(table)
        if found and (found != wanted or list(found.columns) != list(wanted.columns)):
            raise InputError(f"{table.plain} exists, and has other columns. Name another table.")
        script += live.job.script(question.listing(table))
    return live.query(script)


def retention_sql(
    job: JobLike,
    start: Day | None = None,
    end: Day | None = None,
    offsets: Offsets = (1, 7, 30),
    *,
    into: str | None = None,
    **options: Any,
) -> Script:
    """The query for the cohorts from `start` to `end`, or what writes them to the table `into`.

    With neither, the cohorts are those that the day `date` adds a figure to; by default that is
    `${bizdate}`. `id` names the ID or distinct metric of the cohorts, and `returning` the one that
    counts as a return. `new` keeps only IDs never seen on an earlier day. `within` counts a return
    on any day up to the offset. `by` splits a cohort by what its IDs did on its own day. A figure
    that needs a day never run is NULL, unless `missing_as_empty` is given and a later day was run.
    """
    question = _question(job, start, end, offsets, **options)
    return question.script(TableName.parse(into) if into else None)


def _question(
    job: JobLike,
    start: Day | None,
    end: Day | None,
    offsets: Offsets,
    *,
    date: Day | None = None,
    by: str | Iterable[str] = (),
    id: str | None = None,
    returning: str | None = None,
    **flags: bool,
) -> Retention:
    job, listed = read_job(job), parse_offsets(offsets)
    scheduled = (start, end) == (BIZDATE, BIZDATE)
    period = Period() if scheduled else Period.of(None if date == BIZDATE else date, start, end)
    returns = job.find_set(returning) if returning else None
    cohort = job.find_set(id or (job.id_of(returns).column if returns else None))
    back = listed[-1] if start is None else 0
    dimensions = job.find_dimensions(by)
    return Retention(job, cohort, returns or cohort, period, back, listed, dimensions, **flags)
