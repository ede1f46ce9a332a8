"""The steps of a run, in order. Each has a file of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ....core import InputError, Script, Step
from ....core.limits import MAX_SQL_BYTES, MAX_WRITTEN_DAYS
from ....core.text import BIZDATE
from ....densify.sealing import NO_RESHUFFLE
from ..description.job import Job
from ..description.periods import Period
from ..description.source import may_mix_days
from ..stored.erasures import confirm_clean_source
from ..stored.old_formats import adoptions, uncluster
from ..stored.state import State
from ..stored.tables import Tables
from .changes import changes
from .check import check, record_seen
from .due import DueDays, ListedDays, in_passes
from .gaps import changed_days, stale_months
from .listing import list_days, listed_days
from .months import merge_months
from .number import number
from .publish import publish, republish
from .stage import stage
from .store import store
from .work import Work

MAX_RANGE_DAYS = 1000


@dataclass(frozen=True)
class Night:
    """One run: of a day, a range, or the scheduler's day.

    `work` is what `run` found in the source. Without it, the SQL looks for itself.
    """

    job: Job
    period: Period
    state: State
    publish: bool = True
    publish_only: bool = False
    allow_emptying: bool = False
    source_renamed: bool = False
    source_is_clean: bool = False
    work: Work | None = None

    def __post_init__(self) -> None:
        period, since = self.period, self.job.source.since
        if period.first != BIZDATE and period.first < since:
            raise InputError(
                f"{period.first} is before {since}, on which the job starts. Run later days, or "
                "correct since under [source]."
            )
        if len(period) > MAX_RANGE_DAYS:
            raise InputError(
                f"{period} is {len(period):,} days: the limit is {MAX_RANGE_DAYS:,}. "
                "Run it in parts."
            )
        if self.allow_emptying and period == Period():
            raise InputError("--allow-emptying is for one run: give --date, or --from and --to.")
        if self.source_is_clean and period == Period():
            raise InputError("--source-is-clean is for one run: give --date, or --from and --to.")
        if self.publish_only and not self.publish:
            raise InputError("--publish-only and --no-publish leave nothing to do: give one.")

    @property
    def storing(self) -> bool:
        return not self.publish_only

    def script(self) -> Script:
        job = self.job
        tables = Tables.of(job, self.state.schemas)
        passes = self._passes(tables) if self.storing else []
        lists = [due for due in passes if isinstance(due, ListedDays)]
        nightly = [*self._storing(tables, passes), *self._publishing(tables, lists)]
        steps = (
            *preparation(tables, self.state, renamed=self.source_renamed),
            *(_due_table(tables, self.state) if lists else ()),
            *(replace(s, settings=NO_RESHUFFLE | dict(s.settings) | job.settings) for s in nightly),
        )
        for step in steps:
            if len(step.sql.encode()) > MAX_SQL_BYTES:
                raise InputError(
                    f"{step.name}: the SQL is over MaxCompute's limit of 2 MB. Move long "
                    "expressions into a view, or use fewer ID columns or grouping sets."
                )
        return Script(steps, tables.settings)

    def _passes(self, tables: Tables) -> Sequence[DueDays]:
        period, work = self.period, self.work
        if work is None:
            parts = period.parts(MAX_WRITTEN_DAYS)
            # A scheduler that never publishes has no results to leave out of date.
            mending = (self.publish or period == Period()) and len(parts) == 1
            return [listed_days(tables, part, mending=mending) for part in parts]
        passes = in_passes(work.seen, work.changed)
        if len(passes) == 1:
            return [replace(passes[0], first=period.first, last=period.last)]
        return passes

    def _storing(self, tables: Tables, passes: Sequence[DueDays]) -> Iterator[Step]:
        job, state = self.job, self.state
        if not passes:
            return
        if self.source_is_clean:
            yield confirm_clean_source(tables)
        scheduled = state.schemas is None or self.period == Period()
        yield from adoptions(tables, state, scheduled=scheduled)
        for unchanged in in_passes(self.work.unchanged if self.work else {}):
            yield record_seen(tables, unchanged)
        for due in passes:
            if isinstance(due, ListedDays):
                yield list_days(tables, due, self.period)
            staged = due.one_by_one() if may_mix_days(job) else [due]
            yield from (stage(tables, days) for days in staged)
            for dictionary, ids in job.dictionaries.items():
                yield number(tables, dictionary, ids, due)
            stored = store(tables, due, emptying=self.allow_emptying, needs_rows=len(passes) == 1)
            yield replace(stored, settings=job.udf_settings)
            yield check(tables, due)

    def _publishing(self, tables: Tables, lists: Sequence[ListedDays]) -> Iterator[Step]:
        job, state = self.job, self.state
        if not self.publish:
            return
        months: dict[Period, None] = {}
        results = []
        for period in self.work.publishing if self.work else [self.period]:
            latest, retired, changed = None, 0, list(state.days)[-1:]
            if period != Period():
                latest, changed = max(state.days, default=None), changed_days(job, state, period)
                windows = (one for day in changed for one in state.published.get(day, {}).items())
                retired = max((n for name, n in windows if name not in job.windows), default=0)
            if tables.months:
                months |= dict.fromkeys(stale_months(tables, state, period, changed))
            results += publish(tables, period, latest, retired, lists)
        if tables.months and self.work:
            firsts = (f"{day[:6]}01" for day in self.work.changed)
            months |= dict.fromkeys(Period(first, first) for first in sorted(firsts))
        results += [republish(tables, due) for due in lists if due.include_changed]
        for step in [*(merge_months(tables, month) for month in months), *results]:
            yield replace(step, settings=job.udf_settings)


def _due_table(tables: Tables, state: State) -> Iterator[Step]:
    due = tables.due
    found = (state.schemas or {}).get(due.name)
    if found is None:
        yield due.create()
    elif found.columns != due.columns:
        raise InputError(
            f"{due.name.plain} exists, and is not a table of this job. Rename that table."
        )


def preparation(tables: Tables, state: State, *, renamed: bool = False) -> Iterator[Step]:
    """Each statement waits in a queue, so a table that is known to exist gets none."""
    existing = state.schemas or {}
    for dictionary in tables.job.dictionaries:
        if dictionary.table not in existing:
            yield dictionary.create()
        elif existing[dictionary.table].clustered:
            yield uncluster(dictionary)
    # Tables are made last, so that a run after a kill still sees that the bitmaps were dropped.
    fitting = list(changes(tables, state, renamed=renamed))
    creation = [table.create() for table in tables if table.name not in existing]
    yield from [*fitting, *creation] if tables.days.name in existing else [*creation, *fitting]
