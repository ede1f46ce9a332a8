"""The days that one pass of Stage, Number, Store and Check stores.

They are the days asked for, from `first` to `last`, and any others whose source has changed. Their
`calendar` has each day's `ds`, the text of what was `seen` of its source, whether it `is_changed`
and so is stored even with no rows, and `least_rows`, below which it may not be stored.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from ....core import TableName, literal
from ....core.faults import fault
from ....core.limits import MAX_PARTITIONS_READ, MAX_WRITTEN_DAYS
from ....core.query import Condition, InQuery, LateralView, Select, Values, WithStep
from ....core.text import partition_value
from ...freshness import Seen
from ..description.periods import Period, with_dashes_sql


@dataclass(frozen=True)
class KnownDays(Period):
    """For `run`, which has looked at the source. They need not follow each other."""

    seen: Mapping[str, Seen] = field(default_factory=dict)
    changed: Set[str] = frozenset()

    @classmethod
    def spanning(cls, seen: Mapping[str, Seen], changed: Set[str] = frozenset()) -> KnownDays:
        return cls(min(seen), max(seen), seen, changed)

    @property
    def days(self) -> list[str]:
        return sorted(self.seen)

    @property
    def calendar(self) -> WithStep:
        rows = [
            [literal(day), literal(str(self.seen[day])), literal(day in self.changed), "0"]
            for day in self.days
        ]
        listed = Select(["*"], Values(["ds", "seen", "is_changed", "least_rows"], rows), "listed")
        return WithStep("days", "The days to store, and what was seen of their source.", listed)

    @property
    def is_due(self) -> Condition:
        """Picks their partitions."""
        whole = Period(self.days[0], self.days[-1])
        if len(whole) == len(self.seen):
            return whole.condition()
        return f"`ds` IN ({', '.join(map(partition_value, self.days))})"

    @property
    def faults(self) -> list[Select]:
        return []

    def one_by_one(self) -> list[KnownDays]:
        return [KnownDays.spanning({day: self.seen[day]}, self.changed) for day in self.days]


def in_passes(
    seen: Mapping[str, Seen], changed: Set[str] = frozenset(), most: int = MAX_WRITTEN_DAYS
) -> list[KnownDays]:
    """The days in as few lots as the limits on partitions allow."""
    lots: list[dict[str, Seen]] = []
    partitions = 0
    for day in sorted(seen):
        partitions += len(seen[day].stamps)
        if not lots or len(lots[-1]) == most or partitions > MAX_PARTITIONS_READ:
            lots.append({})
            partitions = len(seen[day].stamps)
        lots[-1][day] = seen[day]
    return [KnownDays.spanning(lot, changed) for lot in lots]


@dataclass(frozen=True, kw_only=True)
class ListedDays(Period):
    """For printed steps, which find them in the partition that the List step writes.

    Unless they `include_changed` days, they are just those from `first` to `last`.
    """

    table: TableName
    partition: str
    include_changed: bool

    def listed(self, items: Sequence[str], *conditions: Condition) -> Select:
        """A query on that partition, whose days are in the column `day`."""
        own = f"`ds` = {partition_value(self.partition)}"
        return Select(items, self.table, where=[own, *conditions])

    def flagged(self, flag: str) -> InQuery:
        """Picks the partitions of the days that have this flag."""
        return InQuery("`ds`", self.listed(["`day`"], flag))

    @property
    def calendar(self) -> WithStep:
        asked = "" if self.include_changed else self.condition("`day`")
        items = ["`day` AS `ds`", "`seen`", "`is_changed`", "`least_rows`"]
        comment = "The days to store, as the List step found them."
        return WithStep("days", comment, self.listed(items, "`is_due`", asked))

    @property
    def is_due(self) -> Condition:
        return self.flagged("`is_due`") if self.include_changed else self.condition()

    @property
    def faults(self) -> list[Select]:
        message = (
            f"{self.table.plain} has no list of days for {self}. Run again, from the List step."
        )
        return [fault(self.listed(["COUNT(*) AS `days`"]), {"`days` = 0": message})]

    def picked(self, text: str) -> Condition:
        if not self.include_changed:
            return super().picked(text)
        both = LateralView(f"EXPLODE(ARRAY(`day`, {with_dashes_sql('`day`')}))", "s", "`spelling`")
        return InQuery(text, replace(self.listed(["`spelling`"], "`is_due`"), joins=[both]))

    def one_by_one(self) -> list[ListedDays]:
        return [replace(self, first=day, last=day) for day in self.days]


DueDays = KnownDays | ListedDays
