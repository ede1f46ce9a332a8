"""What a run changes, and what still waits. It explains, in Python, rules that the SQL applies."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from ..description.job import Job
from ..description.periods import LATEST, Period
from ..description.windows import BY_MONTHS
from ..stored.old_formats import stored_layouts
from ..stored.state import Record, State
from ..stored.tables import Tables
from .months import month_layout
from .work import is_in


@dataclass(frozen=True)
class Gaps:
    """`waiting` has the result days of each window that is held back.

    `unknown` has those on which a metric is NULL, or a dimension has no rows. Running the `missing`
    days fills both.
    """

    waiting: dict[str, list[str]]
    unknown: dict[str, list[str]]
    missing: list[str]

    @classmethod
    def of(cls, job: Job, state: State, results: Iterable[str]) -> Gaps:
        run = list(state.days)
        layouts = stored_layouts(job, state)
        stored = {ds: layouts.get(ds, {}) for ds in run}
        needs = {name: [name] for name in job.grouping.dimensions}
        needs |= {name: job.parts_of(metric) for name, metric in job.results.items()}
        from_start = {metric.name for metric in job.newcomers}
        last = max(run, default=job.source.since)
        lacking = {
            part: [
                ds
                for ds in (Period(job.source.since, last).days if part in from_start else run)
                if part not in stored.get(ds, ())
            ]
            for parts in needs.values()
            for part in parts
        }
        gaps, missing = cls({}, {}, []), set[str]()
        for day in sorted(results):
            held = [window for window in job.windows if not is_due(job, run, window, day)]
            for window in held:
                gaps.waiting.setdefault(window, []).append(day)
            first = min(job.first_day(window, day) for window in job.windows)
            if held:
                missing.update(set(Period(first, day).days).difference(stored))
            for name, parts in needs.items():
                absent = [
                    ds
                    for part in parts
                    for ds in _between(lacking[part], "" if part in from_start else first, day)
                ]
                if absent:
                    gaps.unknown.setdefault(name, []).append(day)
                    missing.update(absent)
        gaps.missing.extend(sorted(missing))
        return gaps


def is_due(job: Job, days_run: Sequence[str], window: str, day: str) -> bool:
    """`days_run` are in order."""
    span = Period(job.first_day(window, day), day)
    return len(_between(days_run, span.first, day)) == len(span) or job.rollup.partial_windows


def changed_days(job: Job, state: State, period: Period) -> list[str]:
    """The days, run or about to be, whose results depend on a day of the period."""
    later = (day for day in {*state.days, *period.days} if day >= period.first)
    return sorted(
        day for day in later if is_in(job, min(day, period.last), day, state.published.get(day, ()))
    )


def stale_months(
    tables: Tables, state: State, period: Period, results: Sequence[str]
) -> list[Period]:
    """The period's own months, and any other that these results need and is not as its days are."""
    job, scheduled = tables.job, period == Period()
    windows = {*job.windows, *(name for day in results for name in state.published.get(day, ()))}
    starts = (job.first_day(name, day) for name in windows & set(BY_MONTHS) for day in results[:1])
    first, last = min(starts, default=LATEST), LATEST if scheduled else results[-1]
    months = set() if scheduled else {day[:6] for day in period.days}
    for month, days in groupby((ds for ds in state.days if ds >= first), lambda ds: ds[:6]):
        fresh = Record(month_layout(tables), sum(state.days[ds].revision for ds in days))
        if month < last[:6] and state.months.get(month) != fresh:
            months.add(month)
    stale = [Period(f"{month}01", f"{month}01") for month in sorted(months)]
    return [*stale, period] if scheduled else stale


def _between(days: Sequence[str], first: str, last: str) -> Sequence[str]:
    return days[bisect_left(days, first) : bisect_right(days, last)]
