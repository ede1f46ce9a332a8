"""Audits a job's dictionaries, days and results."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import densify
from ..core import InputError, Runner
from ..core.runner import OnStep
from ..rollup.audit import UNPUBLISHED, published_windows, recount, recounted_days, survey
from ..rollup.freshness import Verdict
from ..rollup.nightly import Day, Period, parse_day
from ..rollup.nightly.steps.changes import regrouped
from ..rollup.nightly.steps.gaps import Gaps
from ..rollup.nightly.stored.state import State
from ..rollup.nightly.stored.stored_days import EXPIRED, OTHER_LAYOUT, STORED
from ..rollup.nightly.stored.tables import Tables
from .freshness import compare_source
from .job_file import JobLike
from .live_job import LiveJob
from .preflight import check_source, with_source_types
from .state import for_question, read_state, require_tables

if TYPE_CHECKING:
    import pyarrow as pa

MISSING, CHANGED, DOUBTFUL, DROPPED = "missing", "changed", "doubtful", "dropped"
UNPROVEN = "unproven"
DICTIONARY_FAULTS = ("repeated_keys", "repeated_ids", "missing_ids")


@dataclass(frozen=True)
class Audit(Gaps):
    """`dictionaries` has None for one that is gone. `days` lists the days of each finding."""

    dictionaries: dict[str, dict[str, int] | None]
    days: dict[str, list[str]]
    differences: pa.Table | None

    @property
    def ok(self) -> bool:
        """Missing, expired, unproven and unpublished days are no fault."""
        return (
            all(
                counts and not any(counts[fault] for fault in DICTIONARY_FAULTS)
                for counts in self.dictionaries.values()
            )
            and set(self.days) <= {STORED, MISSING, EXPIRED, UNPROVEN, UNPUBLISHED}
            and not self.differences
        )


def audit(
    job: JobLike, runner: Runner, date: Day | None = None, *, on_step: OnStep | None = None
) -> Audit:
    """Changes nothing. With `date`, also recounts that day's results from the source."""
    day, live = None if date is None else parse_day(date), for_question(job, runner, on_step)
    job, typed, state = live.job, with_source_types(live), read_state(live)
    existing = state.schemas or {}
    tables = Tables.of(job, existing)
    require_tables(job, existing, tables.bitmaps, tables.days, tables.result)
    if regrouped(tables, state):
        raise InputError(f"The job file of {job.name} has changed. Run the job first.")
    dictionaries = {
        one.table.plain: live.ask(densify.audit(one))[0] if one.table in existing else None
        for one in job.dictionaries
    }
    days = _days_by_finding(typed, state)
    differences = None
    if day is not None:
        if not any(day in listed for finding, listed in days.items() if finding != MISSING):
            raise InputError(f"{day} was never run, so it has no results to recount.")
        if published := live.ask(published_windows(job, day)):
            windows = (row["window_name"] for row in published)
            check_source(live, recounted_days(job, day, windows))
            differences = live.query(recount(typed.job, day, published))
    gaps = Gaps.of(job, state, (ds for ds in state.days if ds >= job.source.since))
    return Audit(**vars(gaps), dictionaries=dictionaries, days=days, differences=differences)


def _days_by_finding(live: LiveJob, state: State) -> dict[str, list[str]]:
    job, found = live.job, defaultdict[str, set[str]](set)
    for row in live.ask(survey(job, state.schemas or {})):
        found[row["finding"]].add(row["ds"])
    if known := set().union(*found.values()):
        found[MISSING] = set(Period(min(known), max(known)).days) - known
    is_readable = not job.source_table or live.runner.schema(job.source_table)
    if is_readable and OTHER_LAYOUT not in found:
        source = compare_source(live, state)
        for verdict in (Verdict.CHANGED, Verdict.DOUBTFUL, Verdict.DROPPED):
            found[verdict.value] = set(source.days(verdict))
        found[UNPROVEN] = set(source.unproven)
    for finding in (UNPUBLISHED, CHANGED, DROPPED, UNPROVEN):
        found[finding] -= found[EXPIRED]
    days = {finding: sorted(listed) for finding, listed in found.items() if listed}
    return dict(sorted(days.items(), key=lambda item: (item[1][0], item[0])))
