"""Compares a job's stored days with what its source has now."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..core import McbitmapError, Runner, Step, TableName
from ..rollup.freshness import Seen, Verdict, Watched, verdicts
from ..rollup.nightly import Job, Period
from ..rollup.nightly.description.periods import add_days
from ..rollup.nightly.description.source import joins_other_tables, watched_source
from ..rollup.nightly.steps.census import count_passing, count_rows, digest_values
from ..rollup.nightly.steps.due import in_passes
from ..rollup.nightly.steps.work import Findings
from ..rollup.nightly.stored.layout import digest
from ..rollup.nightly.stored.old_formats import inferred_seen
from ..rollup.nightly.stored.state import Record, State
from .live_job import LiveJob

_DAYS_IN_ONE_READ = 400  # of hourly partitions that cannot be listed, as under a view


@dataclass(frozen=True)
class Partitioning:
    """How a watched table holds its days.

    `stamps` has a digest for each partition of each day, if the runner gives them. `is_by_day` is
    false if no partition holds just one day, and `has_parts` true if a day can expire bit by bit.
    """

    stamps: dict[str, set[str]] | None = None
    is_by_day: bool = False
    has_parts: bool = True


def read_partitioning(runner: Runner, watched: Watched) -> Partitioning:
    table, column = watched.table, watched.column
    schema = runner.schema(table) if table else None
    if not (table and schema):
        return Partitioning()
    if schema.view:
        return _under_view(runner, table, schema.view, column)
    levels = list(schema.partition_columns)
    if column is None:  # the day is an expression, whose values only SQL can tell
        return Partitioning(is_by_day=bool(levels), has_parts=len(levels) > 1)
    if column not in levels:
        return Partitioning(has_parts=bool(levels))
    modified, stamps = runner.modified(table), defaultdict(set)
    for values, stamp in (modified or {}).items():
        day = values[levels.index(column)].replace("-", "")
        stamps[day].add(digest(values, stamp))
    return Partitioning(None if modified is None else stamps, True, len(levels) > 1)


def _under_view(runner: Runner, view: TableName, query: str, column: str | None) -> Partitioning:
    """A view of one table changes only when that table does."""
    from ..rollup.day_origin import output_origin, parsed_query

    origin = output_origin(parsed_query(query), column) if column else None
    if origin is None or origin.table is None:
        return Partitioning()
    place = view.parts[: -len(origin.table.parts)]
    try:
        return read_partitioning(
            runner, replace(origin, relation=TableName((*place, *origin.table.parts)))
        )
    except McbitmapError:  # a view may be all that the user is allowed to see
        return Partitioning()


def compare_source(
    live: LiveJob,
    state: State,
    asked: Collection[str] = (),
    *,
    within: Period | None = None,
    digests: bool = True,
) -> Findings:
    """Looks at the days `asked` for, and at every other from the first stored day to the last.

    `within` narrows the others. Without `digests`, no value of a recorded day is read.
    """
    job = live.job
    days = _compared_days(job, state, asked, within)
    stored = {day: record for day, record in state.days.items() if day in days}
    source = _Source(live)
    now = source.count(days, stored)
    was = source.as_stored(stored, now)
    last = max([*state.days, *asked], default="")
    if digests and source.needs_digests and days:
        # One read of a table that has no days' partitions gives every day for the same price.
        first = add_days(last, -job.days_read) if source.is_derived else ""
        needed = {day for day in days if day >= first or day in asked or was.get(day) is None}
        needed |= {day for day in was if was[day].rows != now[day].rows}
        for day, value in source.digests(needed, now):
            now[day] = replace(now[day], values=value)
    found = verdicts(was, now, asked, has_parts=source.has_parts)
    unproven = set()
    for day, record in stored.items():
        is_recent = day >= add_days(last, -job.days_rechecked)
        lacks_proof = record.seen.lacks(now[day]) if record.seen else is_recent
        # Storing a day again would give it a joined table's values of today.
        if (
            lacks_proof
            and found[day] == Verdict.SAME
            and any(now[day].rows)
            and not source.has_joined_tables
        ):
            unproven.add(day)
    return Findings(now, found, unproven)


def _compared_days(
    job: Job, state: State, asked: Collection[str], within: Period | None
) -> set[str]:
    known = [*state.days, *asked]
    if not known or job.source.recheck_days == 0:
        return set(asked)
    first, last = max(min(known), job.source.since), max(known)
    if job.source.recheck_days:
        first = max(first, add_days(last, -job.source.recheck_days))
    if within:
        first, last = max(first, within.first), min(last, within.last)
    return {*asked, *(Period(first, last).days if first <= last else ())}


class _Source:
    def __init__(self, live: LiveJob) -> None:
        self._live, job, runner = live, live.job, live.runner
        watched = watched_source(job, ["''"])
        # Stamps come before any count or read, so that none is newer than the rows it stands for.
        self._tables = [read_partitioning(runner, one) for one in watched]
        self.has_parts = any(table.has_parts for table in self._tables)
        self.has_joined_tables = joins_other_tables(job)
        is_by_day = all(table.is_by_day for table in self._tables)
        # A digest would also change with a joined table, which a stored day does not follow.
        self.needs_digests = not is_by_day and not self.has_joined_tables
        schema = runner.schema(job.source_table) if job.source_table else None
        self.is_derived = schema is None or bool(schema.view)

    def count(self, days: Collection[str], stored: dict[str, Record]) -> dict[str, Seen]:
        """A day whose stamps are as recorded is not counted again."""
        has_stamps = all(table.stamps is not None for table in self._tables)
        now, uncounted = {}, {}
        for day in days:
            recorded = stored[day].seen if day in stored else None
            stamps = self._stamps(day) if has_stamps else frozenset()
            now[day] = Seen((0,) * len(self._tables), stamps)
            if stamps and recorded and recorded.stamps == stamps:
                now[day] = Seen(recorded.rows, stamps)
            elif stamps or not has_stamps:
                uncounted[day] = now[day]
        for row in self._ask(count_rows, uncounted):
            rows = list(now[row["ds"]].rows)
            rows[row["source"]] = row["rows"]
            now[row["ds"]] = replace(now[row["ds"]], rows=tuple(rows))
        return now

    def as_stored(self, stored: dict[str, Record], now: dict[str, Seen]) -> dict[str, Seen]:
        was = {day: record.seen for day, record in stored.items() if record.seen}
        unrecorded = {day: now[day] for day in stored if day not in was}
        passing = {day: seen.rows[0] for day, seen in unrecorded.items()}
        if self._live.job.source.where or self._live.job.source.query:
            with_rows = {day: seen for day, seen in unrecorded.items() if any(seen.rows)}
            passing = {row["ds"]: row["rows"] for row in self._ask(count_passing, with_rows)}
        for day, seen in unrecorded.items():
            was[day] = inferred_seen(stored[day], seen, passing.get(day, 0))
        return was

    def digests(self, days: Iterable[str], now: dict[str, Seen]) -> Iterator[tuple[str, str]]:
        for row in self._ask(digest_values, {day: now[day] for day in days if any(now[day].rows)}):
            yield row["ds"], str(row["digest"])

    def _stamps(self, day: str) -> frozenset[str]:
        return frozenset(stamp for one in self._tables for stamp in (one.stamps or {}).get(day, ()))

    def _ask(
        self, question: Callable[[Job, Period], Step], days: dict[str, Seen]
    ) -> Iterator[dict[str, Any]]:
        for lot in in_passes(days, most=_DAYS_IN_ONE_READ):
            yield from self._live.ask(question(self._live.job, lot))
