"""The steps of a run, in order. Each has a file of its own."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...core import InputError, Script, Step
from ...core.limits import MAX_SQL_BYTES, MAX_WRITTEN_DAYS
from ...core.text import BIZDATE
from .adoption import adopt, adoption_record
from .changes import changes
from .check import check
from .gaps import changed_days, stale_months
from .job import Job
from .months import merge_months
from .number import number
from .periods import Period
from .publish import publish
from .source import may_mix_days
from .stage import stage
from .state import State
from .store import store
from .tables import Tables

MAX_RANGE_DAYS = 1000
# By default, rows for a dynamic partition are shuffled by it: a whole day to one reducer.
_NO_RESHUFFLE = {"odps.sql.reshuffle.dynamicpt": "false"}


@dataclass(frozen=True)
class Night:
    """One run: of a day, a range, or the scheduler's day."""

    job: Job
    period: Period
    state: State
    storing: bool = True
    publishing: bool = True
    emptying: bool = False
    renamed: bool = False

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
        if self.emptying and period == Period():
            raise InputError("--allow-emptying is for one run: give --date, or --from and --to.")
        if not (self.storing or self.publishing):
            raise InputError("--publish-only and --no-publish leave nothing to do: give one.")

    def script(self) -> Script:
        job = self.job
        tables = Tables.of(job, self.state.schemas)
        nightly = [*(self._storing(tables) if self.storing else ()), *self._publishing(tables)]
        steps = (
            *preparation(tables, self.state, renamed=self.renamed),
            *(
                replace(s, settings=_NO_RESHUFFLE | dict(s.settings) | job.settings)
                for s in nightly
            ),
        )
        for step in steps:
            if len(step.sql.encode()) > MAX_SQL_BYTES:
                raise InputError(
                    f"{step.name}: the SQL is over MaxCompute's limit of 2 MB. Move long "
                    "expressions into a view, or use fewer ID columns or grouping sets."
                )
        return Script(steps, job.sql_settings)

    def _storing(self, tables: Tables) -> Iterator[Step]:
        job, state = self.job, self.state
        for dictionary, ids in job.dictionaries.items():
            shared = any(id.dictionary for id in ids)
            new = adoption_record(ids[0]) not in state.records and not state.has_format_1
            scheduled = state.schemas is None or self.period == Period()
            if (shared and scheduled) or (dictionary.table in state.unsealed and (shared or new)):
                yield adopt(tables, ids[0])
        parts = self.period.parts(MAX_WRITTEN_DAYS)
        staged_at_once = 1 if may_mix_days(job) else MAX_WRITTEN_DAYS
        for part in parts:
            yield from (stage(tables, days) for days in part.parts(staged_at_once))
            yield from (number(tables, *its, part) for its in job.dictionaries.items())
            stored = store(tables, part, emptying=self.emptying, needs_rows=len(parts) == 1)
            yield replace(stored, settings=job.udf_settings)
            yield check(tables, part)

    def _publishing(self, tables: Tables) -> Iterator[Step]:
        job, state, period = self.job, self.state, self.period
        if not self.publishing:
            return
        latest, retired, changed = None, 0, list(state.days)[-1:]
        if period != Period():
            latest, changed = max(state.days, default=None), changed_days(job, state, period)
            lengths = (state.published.get(day, {}).items() for day in changed)
            retired = max(
                (n for its in lengths for name, n in its if name not in job.windows), default=0
            )
        months = stale_months(tables, state, period, changed) if tables.months else []
        steps = [
            *(merge_months(tables, each) for each in months),
            *publish(tables, period, latest, retired),
        ]
        yield from (replace(step, settings=job.udf_settings) for step in steps)


def preparation(tables: Tables, state: State, *, renamed: bool = False) -> Iterator[Step]:
    """Each statement waits in a queue, so a table that is known to exist gets none."""
    existing = state.schemas or {}
    for dictionary, ids in tables.job.dictionaries.items():
        if dictionary.table not in existing:
            yield dictionary.create(max(id.cluster_buckets or 0 for id in ids) or None)
    # Tables are made last, so that a run after a kill still sees that the bitmaps were dropped.
    fitting = list(changes(tables, state, renamed=renamed))
    creation = [table.create() for table in tables if table.name not in existing]
    yield from [*fitting, *creation] if tables.days.name in existing else [*creation, *fitting]
