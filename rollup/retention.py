"""The query that counts how many of each day's IDs came back.

Days are numbered from the first cohort, which is day 1.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..core import InputError, Script, Step, TableName, identifier, literal
from ..core.names import Names
from ..core.query import Join, Select, UnionAll, Values, WithStep
from ..core.render import render
from ..core.settings import UNLIMITED_ORDER
from .columns import RETENTION
from .merging import merged
from .newcomers import less_seen, seen_before
from .nightly import EARLIEST, Job, Period
from .nightly.description.periods import add_days, add_days_sql, shifted
from .nightly.stored.stored_days import StoredDays
from .nightly.stored.tables import Table, refuse_own
from .stretches import split_interval, unions

MAX_COHORTS = 1000
MAX_OFFSETS = 200  # each may add a range to a filter, and MaxCompute allows 256 conditions
MAX_OFFSET_DAYS = 1000
MAX_PAIRS = 100_000  # they are the small side of a MAPJOIN, a dozen times over


def parse_offsets(given: str | int | Iterable[int]) -> tuple[int, ...]:
    """Numbers, or text such as `1-7,14,30`, in rising order."""
    items = given.replace(",", " ").split() if isinstance(given, str) else given
    offsets: set[int] = set()
    for item in map(str, items if isinstance(items, Iterable) else [items]):
        match = re.fullmatch(r"(?a)(\d{1,9})(?:-(\d{1,9}))?", item)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        if not first <= last <= MAX_OFFSET_DAYS:
            raise InputError(
                f"{item!r} is not an offset: expected 0 to {MAX_OFFSET_DAYS:,} days, as in 1,7,30 "
                "or 1-14."
            )
        offsets.update(range(first, last + 1))
    if not 1 <= len(offsets) <= MAX_OFFSETS:
        raise InputError(f"Expected 1 to {MAX_OFFSETS} offsets, not {len(offsets):,}.")
    return tuple(sorted(offsets))


@dataclass(frozen=True)
class Retention:
    """The cohorts are the days of `period`, and the `back` days before it.

    Who is in the set `cohort` on a cohort's day has come back on a day in the set `returning`.
    """

    job: Job
    cohort: str
    returning: str
    period: Period
    back: int
    offsets: tuple[int, ...]
    by: tuple[str, ...]
    new: bool = False
    within: bool = False
    missing_as_empty: bool = False

    def __post_init__(self) -> None:
        limit = min(MAX_COHORTS, MAX_PAIRS // len(self.offsets))
        if self._count > limit:
            raise InputError(
                f"That is {self._count:,} cohorts: with these offsets the limit is {limit:,}. "
                "Ask in parts."
            )
        if clashes := set(self.by) & set(RETENTION):
            raise InputError(f"The result has its own column {min(clashes)!r}: cannot split by it.")
        job = self.job
        if job.dictionary(job.id_of(self.cohort)) != job.dictionary(job.id_of(self.returning)):
            raise InputError(
                f"{self.cohort} and {self.returning} count different ID columns, so no "
                "one can be in both. Name two metrics of one ID column."
            )

    def script(self, into: TableName | None = None) -> Script:
        """With `into`, each cohort's rows replace that table's partition for its day."""
        days, title = StoredDays(self.job), f"Count the retention up to {self.period.last}"
        pairs, cohorts = self._pairs(days), self._cohorts(days)
        rows = self._rows(pairs, cohorts, self._overlaps(days, pairs, cohorts))
        values = {
            "cohort_ds": "p.`ds`",
            **{name: f"s.{identifier(name)}" for name in self.by},
            "offset_days": "CAST(p.`offset_days` AS BIGINT)",
            "cohort_size": "IF(p.`cohort_known`, COALESCE(s.`cohort_size`, 0), NULL)",
            "retained": "IF(p.`return_known`, COALESCE(o.`retained`, 0), NULL)",
        }
        if into is None:
            # An empty day has no values to split by. Only a table's partition needs a row for it.
            if self.by:
                has_values = "(s.`ds` IS NOT NULL OR NOT p.`cohort_known`)"
                rows = replace(rows, where=[*rows.where, has_values])
            sql = render(days.answer(values, rows, self._order))
            return Script((Step(title, sql),), self.job.udf_settings | UNLIMITED_ORDER)
        refuse_own(self.job, into)
        table = self.table(into)
        insert = table.overwrite(table.rows(values | {"ds": "p.`ds`"}, rows), faults=days.faults())
        return Script((table.create(), Step(title, render(insert))), self.job.udf_settings)

    def listing(self, table: TableName) -> Step:
        """Reads back the rows that `script` wrote."""
        columns = list(map(identifier, self.table(table).columns))
        order = list(map(identifier, self._order))
        query = Select(columns, table, where=[self._reached(0)], order_by=order)
        return Step(f"Read {table.plain}", render(query), UNLIMITED_ORDER)

    def table(self, name: TableName) -> Table:
        dimensions = {name: self.job.rollup.dimensions[name].type.upper() for name in self.by}
        columns = {RETENTION[0]: "STRING", **dimensions, **dict.fromkeys(RETENTION[1:], "BIGINT")}
        return Table(name, columns, "retention", self.job.lifecycle)

    @property
    def _count(self) -> int:
        return len(self.period) + self.back

    @property
    def _order(self) -> list[str]:
        return ["cohort_ds", *self.by, "offset_days"]

    def may_read(self, day: str) -> bool:
        first = "" if self.new else add_days(self.period.first, -self.back)
        return first <= day <= add_days(self.period.last, self.offsets[-1])

    def _reached(self, *offsets: int) -> str:
        """A condition for the days that these offsets, in rising order, reach from the cohorts."""
        found: list[tuple[int, int]] = []
        for offset in offsets:
            first = min(offset, 1) if self.within else offset
            if found and first <= found[-1][1] + self._count:
                first = found.pop()[0]
            found.append((first, offset))
        ranges = (self.period.condition(before=self.back - a, after=b) for a, b in found)
        return f"({' OR '.join(ranges)})"

    def _calendar(self) -> WithStep:
        numbers = Values(["day"], [[str(day)] for day in range(1, self._count + 1)])
        query = Select([f"{add_days_sql(self._day_zero, '`day`')} AS `ds`", "`day`"], numbers, "n")
        return WithStep("calendar", "The cohorts' days, numbered from 1.", query)

    def _pairs(self, days: StoredDays) -> WithStep:
        listed = Values(["offset_days"], [[str(offset)] for offset in self.offsets])
        offsets = WithStep("offsets", "The offsets.", Select(["`offset_days`"], listed, "o"))
        return_day = "c.`day` + o.`offset_days`"
        joins = [Join(offsets, "o")]
        if self.missing_as_empty:
            last = Select([f"MAX({self._day}) AS `last_day`"], days.records())
            joins.append(Join(WithStep("last_run", "The last day that was run.", last), "s"))
            cohort_known, return_known = "c.`day` <= s.`last_day`", f"{return_day} <= s.`last_day`"
        else:
            run = self._days_run(days)
            joins.append(Join(run, "s", ["c.`day` = s.`day`"], "LEFT OUTER"))
            joins.append(Join(run, "e", [f"{return_day} = e.`day`"], "LEFT OUTER"))
            cohort_known = "s.`gaps_before` = 0" if self.new else "s.`day` IS NOT NULL"
            no_gap_between = "e.`gaps_before` = s.`gaps_before`"
            return_known = no_gap_between if self.within else "e.`day` IS NOT NULL"
        columns = [
            "c.`ds`",
            "o.`offset_days`",
            "c.`day` + LEAST(o.`offset_days`, 1) AS `first_day`",
            f"{return_day} AS `last_day`",
            f"COALESCE({cohort_known}, FALSE) AS `cohort_known`",
            f"COALESCE({cohort_known} AND {return_known}, FALSE) AS `return_known`",
        ]
        hint = f"MAPJOIN({', '.join(join.alias for join in joins)})"
        comment = "Each cohort with each offset, and whether the days that they need were run."
        return WithStep("pairs", comment, Select(columns, self._calendar(), "c", joins, hint=hint))

    def _days_run(self, days: StoredDays) -> WithStep:
        since = self.job.source.since
        start = "MIN(`day`) OVER ()" if since == EARLIEST else self._day_of(literal(since))
        gaps = f"`day` - {start} + 1 - ROW_NUMBER() OVER (ORDER BY `day`) AS `gaps_before`"
        query = Select(["`day`", gaps], Select([f"{self._day} AS `day`"], days.records()), "n")
        return WithStep("days_run", "Each day that was run, and how many earlier were not.", query)

    def _cohorts(self, days: StoredDays) -> WithStep:
        bitmaps, cohort_days = self.job.bitmaps, self._reached(0)
        if self.by:
            cells = Select(self._group, days.cells(self.cohort, cohort_days, self.by), "c")
            active = WithStep("active", "Who was active on each day.", merged(bitmaps, cells))
        else:
            active = days.totals(self.cohort, cohort_days)
        if not self.new:
            return active
        before_last = f"`ds` < {shifted(self.period.last, 0)}"
        history, records = days.history(self.cohort, before_last), days.records(before_last)
        starts = Select(["`ds`", "`ds` AS `first_ds`"], self._calendar())
        windows = WithStep("cohort_days", "Each cohort is a window of one day.", starts)
        seen = seen_before(bitmaps, history, records, windows, ["`ds`"], self._count)
        return less_seen(bitmaps, Select(self._group, active, "c"), seen, ["`ds`"])

    def _overlaps(self, days: StoredDays, pairs: WithStep, cohorts: WithStep) -> WithStep:
        """A bitmap for each pair of cohort and offset would be far too many, so none is made."""
        totals = days.totals(self.returning, self._reached(*self.offsets))
        later = WithStep(
            "later",
            "Who was active on each day that an offset reaches.",
            Select([f"{self._day} AS `day`", "`shard`", "`ids`"], totals),
        )
        if self.within:
            return self._within_offsets(pairs, cohorts, later)
        joins = [
            Join(_wanted(pairs), "w", ["c.`ds` = w.`ds`"]),
            Join(later, "r", ["w.`last_day` = r.`day`", "c.`shard` = r.`shard`"], "LEFT OUTER"),
        ]
        in_both = self.job.bitmaps.combined_size("c.`ids`", "and", "r.`ids`")
        return self._retained(in_both, cohorts, joins)

    def _within_offsets(self, pairs: WithStep, cohorts: WithStep, later: WithStep) -> WithStep:
        """Each stretch is cut at a round day, so that many pairs share each half."""
        bitmaps = self.job.bitmaps
        cut = f"GREATEST(`first_day`, `last_day` - `last_day` % {split_interval(self.offsets)})"
        cut_offset = identifier(Names(self.by).fresh("cut_offset"))
        wanted = _wanted(
            pairs, f"{cut} AS `cut_day`", f"`offset_days` - `last_day` + {cut} AS {cut_offset}"
        )
        first_halves = Select(["`first_day`", "`cut_day` - 1 AS `last_day`"], wanted)
        second_halves = Select(["`cut_day` AS `first_day`", "`last_day`"], wanted)
        ends = ["`first_day`", "`last_day`"]
        halves = WithStep(
            "halves",
            "The stretches before and after each cut.",
            Select(ends, UnionAll([first_halves, second_halves]), "h", group_by=ends),
        )
        united = unions(bitmaps, later, halves, ends, max(self.offsets[-1], 1))
        returns = WithStep("returns", "Who was active in each of those stretches.", united)

        def returns_in(first: str, last: str) -> Join:
            same = [f"{first} = r.`first_day`", f"{last} = r.`last_day`", "c.`shard` = r.`shard`"]
            return Join(returns, "r", same, "LEFT OUTER")

        columns = ["`ds`", "`first_day`", "`cut_day`", cut_offset]
        cuts = WithStep("cuts", "Each cohort's cuts.", Select(columns, wanted, group_by=columns))
        columns = [*self._group, "c.`shard`", f"w.{cut_offset}"]
        columns.append(f"{bitmaps.size('c.`ids`')} AS `cohort_size`")
        columns.append(f"{bitmaps.combine('c.`ids`', 'andnot', 'r.`ids`')} AS `ids`")
        same_day = "c.`ds` = w.`ds`"
        joins = [Join(cuts, "w", [same_day]), returns_in("w.`first_day`", "w.`cut_day` - 1")]
        away = WithStep(
            "away_at_cut",
            "Those of each cohort who had not come back before each cut.",
            Select(columns, cohorts, "c", joins, hint="MAPJOIN(w)"),
        )
        joins = [
            Join(wanted, "w", [same_day, f"c.{cut_offset} = w.{cut_offset}"]),
            returns_in("w.`cut_day`", "w.`last_day`"),
        ]
        still_away = bitmaps.combined_size("c.`ids`", "andnot", "r.`ids`")
        return self._retained(f"c.`cohort_size` - {still_away}", away, joins)

    def _retained(self, in_shard: str, cohorts: WithStep, joins: Sequence[Join]) -> WithStep:
        keys = [*self._group, "w.`offset_days`"]
        columns = [*keys, f"SUM({in_shard}) AS `retained`"]
        query = Select(columns, cohorts, "c", joins, group_by=keys, hint="MAPJOIN(w)")
        return WithStep("overlaps", "How many of each cohort came back, for each offset.", query)

    def _rows(self, pairs: WithStep, cohorts: WithStep, overlaps: WithStep) -> Select:
        """A SELECT with no items yet, of each pair `p`, its size `s` and its overlap `o`."""
        size = f"SUM({self.job.bitmaps.size('c.`ids`')}) AS `cohort_size`"
        counted = Select([*self._group, size], cohorts, "c", group_by=self._group)
        sizes = WithStep("sizes", "Each cohort's size.", counted)
        same = ["p.`ds` = o.`ds`", "p.`offset_days` = o.`offset_days`"]
        same += [f"s.{name} <=> o.{name}" for name in map(identifier, self.by)]
        joins = [
            Join(sizes, "s", ["p.`ds` = s.`ds`"], "LEFT OUTER"),
            Join(overlaps, "o", same, "LEFT OUTER"),
        ]
        since = [f"p.`ds` >= '{self.job.source.since}'"] if self.back else []
        return Select([], pairs, "p", joins, where=since)

    @property
    def _group(self) -> list[str]:
        return ["c.`ds`", *(f"c.{identifier(name)}" for name in self.by)]

    @property
    def _day_zero(self) -> str:
        return shifted(self.period.first, -self.back - 1)

    @property
    def _day(self) -> str:
        return self._day_of("`ds`")

    def _day_of(self, ds: str) -> str:
        return f"DATEDIFF(TO_DATE({ds}, 'yyyymmdd'), TO_DATE({self._day_zero}, 'yyyymmdd'), 'dd')"


def _wanted(pairs: WithStep, *more_items: str) -> WithStep:
    query = Select(["*", *more_items], pairs, where=["`return_known`"])
    return WithStep("wanted", "The pairs whose days were all run.", query)
