"""Plans and runs the nightly job."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack

from ..core import InputError, Runner, Script, Step
from ..core.runner import OnStep
from ..rollup.freshness import Verdict
from ..rollup.nightly import Day, Job, Period
from ..rollup.nightly.description.periods import listed_periods, periods_of
from ..rollup.nightly.steps.changes import check_meanings
from ..rollup.nightly.steps.gaps import Gaps, changed_days, is_due
from ..rollup.nightly.steps.plan import Night
from ..rollup.nightly.steps.store import no_rows_message
from ..rollup.nightly.steps.work import Findings, Work, needed, refuse_expiring, refuse_shrunk
from ..rollup.nightly.stored.erasures import REMEDY
from ..rollup.nightly.stored.old_formats import format_1_state
from ..rollup.nightly.stored.state import State
from ..rollup.nightly.stored.tables import STAGE_LIFECYCLE
from .freshness import compare_source
from .job_file import JobLike, read_job
from .live_job import LiveJob
from .preflight import (
    check_dictionaries,
    check_new_names,
    check_source,
    last_blocked_day,
    with_source_types,
)
from .state import read_records, read_state, refuse_changed, with_published


class Options(TypedDict, total=False):
    publish: bool  # if false, it also leaves out other changed days that have results
    publish_only: bool  # use the days as they are stored
    allow_emptying: bool  # empty a day that has left the source
    source_renamed: bool  # accept the source under another name
    source_is_clean: bool  # the source no longer has the keys that were erased


@dataclass(frozen=True)
class Summary(Gaps):
    """Days as yyyymmdd. A `skipped` day had no rows; `kept` are those of them stored earlier.

    Of the days that were not asked for, those `stored_again` had changed in the source, and those
    `filled` had landed late. `dropped` days keep their bitmaps, though the source has lost them,
    and so do `doubtful` ones, which have fewer rows and may be expiring.

    `withdrawn` results lost windows that had been published while some of their days were missing.
    `outdated` ones have a changed day, and cannot be published again since others have expired.
    """

    stored: list[str]
    stored_again: list[str]
    filled: list[str]
    skipped: list[str]
    kept: list[str]
    dropped: list[str]
    doubtful: list[str]
    published: list[str]
    withdrawn: list[str]
    outdated: list[str]
    result_table: str


def plan(job: JobLike, date: Day | None = None, **options: Any) -> Script:
    """The steps for one date, for `start` to `end`, or with neither for `${bizdate}`.

    They are for tables as a new job has them. With `runner`, they are for the tables that it has,
    and with `migrate` for those of format 1; they then start with the steps that change those.
    The other `options` are those of `run`.
    """
    return planned_night(job, date, **options).script()


def planned_night(
    job: JobLike,
    date: Day | None = None,
    *,
    start: Day | None = None,
    end: Day | None = None,
    runner: Runner | None = None,
    migrate: bool = False,
    **options: Unpack[Options],
) -> Night:
    job, period = read_job(job), Period.of(date, start, end)
    night = Night(job, period, format_1_state(job) if migrate else State(), **options)
    if not runner:
        if night.source_renamed:
            raise InputError("--source-renamed needs to see the tables: give --local or --project.")
        return night
    live = with_source_types(LiveJob.of(job, runner))
    state = _checked_state(live, night)
    if period != Period():
        state = with_published(live, state, period.first)
    return replace(night, job=live.job, state=state)


def _checked_state(live: LiveJob, night: Night) -> State:
    state = read_state(live)
    check_meanings(live.job, state, renamed=night.source_renamed)
    check_new_names(live, state)
    return state


def run(
    job: JobLike,
    runner: Runner,
    date: Day | None = None,
    *,
    start: Day | None = None,
    end: Day | None = None,
    on_step: OnStep | None = None,
    **options: Unpack[Options],
) -> Summary:
    """Store the days, and any others whose source has changed. Then publish what they affect."""
    live, period = LiveJob.of(job, runner, on_step), Period.of(date, start, end)
    if period == Period():
        raise InputError("Say which days to run: --date, or --from and --to.")
    night = Night(live.job, period, State(), **options)
    if night.storing:
        check_source(live, period)
        live = with_source_types(live)
    job, before = live.job, _checked_state(live, night)
    night = replace(night, job=job, state=before)
    if night.publish_only and not before.days.keys() & set(period.days):
        raise InputError(f"No day of {period} is stored. Run it without --publish-only.")
    found, work = Findings({}), Work({}, set(), {}, [period])
    held: list[str] = []
    if night.storing:
        found, held = _compare(live, night)
        work = Work.of(job, before, period, found, publishing=night.publish)
    if night.publish:
        before = with_published(live, before, work.publishing[0].first)
        results = _results(job, before, work.publishing)
        if night.publish_only:
            known = Period(min(before.days), results[-1]).days
            refuse_changed(live, needed(job, known, results))
        # Without `allow_emptying`, a day that has no rows is left as it was stored.
        replaced = [day for day in work.seen if night.allow_emptying or any(work.seen[day].rows)]
        refuse_shrunk(job, found, replaced, results)
        if held := needed(job, held, results):
            work = Work.of(job, before, period, found, publishing=False)
            live.run(replace(night, publish=False, work=work).script())
            raise InputError(
                f"Stored {period}, but did not publish: the source has changed on "
                f"{listed_periods(held)}, and storing those again could bring back keys that were "
                f"erased from {job.name}. Once the source has none of those keys, repeat this run "
                "with --source-is-clean."
            )
    night = replace(night, state=before, work=work)
    live.run(night.script())
    if night.storing:
        live.runner.expire(job.table("stage"), writes_kept=STAGE_LIFECYCLE)

    after = replace(before, records=read_records(live, job.table("days")))
    summary = _summary(night, after, found, work)
    # An overwrite cannot leave a day with no rows.
    for day in sorted(set(summary.withdrawn).difference(summary.published)):
        drop = f"ALTER TABLE {job.result_table} DROP IF EXISTS PARTITION (`ds` = '{day}')"
        live.run(Step(f"Withdraw the incomplete windows of {day}", drop))
    if summary.skipped and not summary.stored:
        raise InputError(no_rows_message(job, period))
    return summary


def _compare(live: LiveJob, night: Night) -> tuple[Findings, list[str]]:
    """What the source has, and the changed days that an erasure keeps from being stored again."""
    job, period, state = night.job, night.period, night.state
    check_dictionaries(live, state, period)
    found = compare_source(live, state, period.days)
    if not night.allow_emptying:
        refuse_expiring(period, found)
    if night.source_is_clean:
        return found, []
    changed = found.days(Verdict.CHANGED, Verdict.LATE)
    first = min([period.first, *changed, *found.unproven])
    blocked = last_blocked_day(live, state, first)
    if period.first <= blocked:
        raise InputError(
            f"Keys were erased from {job.name}, and storing {period.first} could bring them back, "
            f"as could any day up to {blocked}. {REMEDY}"
        )
    return found.not_storing(blocked), [day for day in changed if day <= blocked]


def _results(job: Job, state: State, periods: Iterable[Period]) -> list[str]:
    return sorted({day for period in periods for day in changed_days(job, state, period)})


def _summary(night: Night, after: State, found: Findings, work: Work) -> Summary:
    job, asked, before = night.job, set(night.period.days), night.state
    ever_run, earlier = list(after.days), before.days
    written = {
        day
        for day, record in after.days.items()
        if day in work.seen and (day not in earlier or earlier[day].revision != record.revision)
    }
    skipped = sorted(asked - written) if night.storing else []
    results = _results(job, after, work.publishing) if night.publish else []
    results = [day for day in results if day in after.records]
    affected = _results(job, after, periods_of(written - asked))

    def due_windows(day: str, windows: Iterable[str]) -> list[bool]:
        return [is_due(job, ever_run, window, day) for window in windows]

    return Summary(
        **vars(Gaps.of(job, after, results)),
        stored=sorted(written & asked),
        stored_again=sorted((written - asked) & earlier.keys()),
        filled=sorted(written - asked - earlier.keys()),
        skipped=skipped,
        kept=[day for day in skipped if day in earlier],
        dropped=[day for day in found.days(Verdict.DROPPED) if day not in asked],
        doubtful=[day for day in found.days(Verdict.DOUBTFUL) if day not in asked],
        published=[
            day
            for day in results
            if any(due_windows(day, (*job.windows, *before.published.get(day, ()))))
        ],
        withdrawn=[
            day for day in results if not all(due_windows(day, before.published.get(day, ())))
        ],
        outdated=sorted(set(affected).intersection(before.results).difference(results)),
        result_table=job.result_table.plain,
    )
