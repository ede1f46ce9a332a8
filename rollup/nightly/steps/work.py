"""What `run` stores and publishes, once it has compared the source with the stored days."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from ....core import InputError
from ...freshness import Seen, Verdict
from ..description.job import Job
from ..description.periods import Period, add_days, listed_periods, periods_of
from ..stored.state import State


@dataclass(frozen=True)
class Findings:
    """What the source has `now`, and the `verdicts` on the stored days and on late ones.

    `unproven` days have as many rows as were stored, but their records lack the stamps or digest
    that would show them to be the same rows.
    """

    now: Mapping[str, Seen]
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    unproven: Set[str] = frozenset()

    def days(self, *verdicts: Verdict) -> list[str]:
        return [day for day, verdict in self.verdicts.items() if verdict in verdicts]

    def not_storing(self, last: str) -> Findings:
        """Without the days up to `last` that a run would store or record."""
        left_out = self.days(Verdict.SAME, Verdict.CHANGED, Verdict.LATE)
        verdicts = {k: v for k, v in self.verdicts.items() if k > last or k not in left_out}
        return Findings(self.now, verdicts, {day for day in self.unproven if day > last})


@dataclass(frozen=True)
class Work:
    """`seen` has each day to store, and `changed` those that are stored even with no rows.

    `unchanged` days only get a fuller record. The results of each period in `publishing` are
    replaced, with the later ones that it changes.
    """

    seen: Mapping[str, Seen]
    changed: Set[str]
    unchanged: Mapping[str, Seen]
    publishing: list[Period]

    @classmethod
    def of(
        cls, job: Job, state: State, period: Period, found: Findings, *, publishing: bool
    ) -> Work:
        asked, night = {day: found.now[day] for day in period.days}, period.label
        # A day whose bitmaps have expired is in no window that can be published.
        expired = state.days.keys() - state.bitmaps
        due = {*found.days(Verdict.CHANGED, Verdict.LATE), *found.unproven} - asked.keys()
        if not job.newcomers:
            due -= expired
        if not publishing:
            # A day that has results waits for a run that will also replace them.
            due = {day for day in due if not any(is_in(job, day, ds) for ds in state.results)}
        seen = {day: replace(found.now[day], night=night) for day in due} | asked
        changed = due | (asked.keys() & found.days(Verdict.CHANGED))
        if job.source.table and job.source.where:
            changed |= {day for day, now in asked.items() if any(now.rows)}
        unchanged = {
            day: found.now[day]
            for day in found.days(Verdict.SAME)
            if day not in seen and day not in found.unproven
            if _adds_to(found.now[day], state.days[day].seen)
        }
        # An earlier try of this run may have stored days again, and stopped before publishing.
        records = state.days.items()
        pending = {day for day, record in records if record.seen and record.seen.night == night}
        latest = max([*state.days, period.last])
        others = (due | pending) - asked.keys()
        refreshed = [
            refreshable
            for stretch in _joined(job, periods_of(others))
            if (refreshable := _refreshable(job, stretch, expired - seen.keys(), latest))
        ]
        return cls(seen, changed, unchanged, _joined(job, [period, *refreshed]))


def is_in(job: Job, day: str, result: str, more_windows: Iterable[str] = ()) -> bool:
    """Whether the result of one day depends on another day."""
    starts = (job.first_day(one, result) for one in (*job.windows, *more_windows))
    return day <= result and (bool(job.newcomers) or min(starts) <= day)


def needed(job: Job, days: list[str], results: list[str]) -> list[str]:
    """Those of the days on which one of the results depends."""
    return [day for day in days if any(is_in(job, day, result) for result in results)]


def refuse_shrunk(job: Job, found: Findings, replaced: list[str], results: list[str]) -> None:
    """`replaced` are the days that the user has asked to store as they now are."""
    for day in needed(job, found.days(Verdict.DOUBTFUL), results):
        if day not in replaced:
            raise InputError(
                f"{day} has fewer rows in {job.source_name} than when it was stored, and may be "
                "expiring. If the day was corrected, run it. If it is expiring, set "
                "source.recheck_days to less than the days that the source keeps."
            )
    dropped = needed(job, found.days(Verdict.DROPPED), results)
    refuse_dropped([day for day in dropped if day not in replaced])


def refuse_dropped(days: list[str]) -> None:
    if days:
        raise InputError(
            f"The source has lost {listed_periods(days)} but keeps older days, so these results "
            "would count rows that are gone. Restore what was dropped, or run those days with "
            "--allow-emptying."
        )


def refuse_expiring(period: Period, found: Findings) -> None:
    for day in found.days(Verdict.EXPIRING):
        if period.first <= day <= period.last:
            raise InputError(
                f"The source has lost some partitions of {day} since it was stored. If they have "
                "expired, leave that day out. To store what is left, give --allow-emptying."
            )


def _adds_to(now: Seen, recorded: Seen | None) -> bool:
    return recorded is None or recorded.rows != now.rows or recorded.lacks(now)


def _joined(job: Job, periods: list[Period]) -> list[Period]:
    """Periods whose results run into each other are published as one."""
    joined: list[Period] = []
    for period in sorted(periods, key=lambda one: one.first):
        if joined and (job.newcomers or period.first <= _reach(job, add_days(joined[-1].last, 1))):
            joined[-1] = Period(joined[-1].first, max(joined[-1].last, period.last))
        else:
            joined.append(period)
    return joined


def _refreshable(job: Job, changed: Period, expired: Set[str], latest: str) -> Period | None:
    """Leaves out the first results of these days, if their windows need bitmaps that are gone."""
    last_result = latest if job.newcomers else min(latest, _reach(job, changed.last))
    blocking = max((day for day in expired if day <= last_result), default=None)
    if blocking is None or _reach(job, blocking) < changed.first:
        return changed
    first = add_days(_reach(job, blocking), 1)
    return Period(first, last_result) if first <= last_result else None


def _reach(job: Job, day: str) -> str:
    """The last result with a window that has this day."""
    return add_days(day, job.longest_window - 1)
