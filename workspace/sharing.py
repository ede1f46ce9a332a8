"""Chooses which statements over one table read a cache, of which kind, and which of them share.

Costs here are quick estimates, in yuan a night, or under a subscription in rows handled. The plan
that comes out is then priced from its SQL.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..rollup.cache import BITMAPS, ROWS, Need
from ..rollup.cache.cache import SPARE_DAYS
from ..rollup.cache.layout import ROW_COUNT
from ..rollup.cost import Reading
from .nodes import Node
from .prices import Price, yuan_for
from .pricing import Usage
from .sizes import Sizes

# A cache is one more node to run, so it must save this share of what its readers cost.
LEAST_SAVING = 0.2
# A rebuild keeps its last plan unless a new one is cheaper by this share.
WORTH_A_CHANGE = 0.3

_REFRESH_COMPLEXITY = {ROWS: 1.0, BITMAPS: 2.0}
# CPU, counted in rows that are read and grouped once. The figures follow runs on Spark.
_MOST_COPIES = 4  # a rewrite without a cache keeps a large cube to about this
_REFRESHED_ROW, _NUMBERED_ROW, _BITMAP, _BITMAP_ID = 2, 4, 4, 0.3


@dataclass(frozen=True)
class Candidate:
    """One statement's reads of one table. `needs` has each kind of cache that can answer them."""

    node: Node
    usage: Usage
    needs: Mapping[str, Need]
    name: str

    @property
    def need(self) -> Need:
        return next(iter(self.needs.values()))


@dataclass(frozen=True)
class Group:
    """The readers of one cache."""

    kind: str
    members: tuple[Candidate, ...]


@dataclass(frozen=True)
class _Demand:
    """What some readers ask of a cache, added up. `reads` are billed days, by the SQL of a part."""

    members: tuple[Candidate, ...]
    need: Need
    cost_without: float
    work_without: float
    reads: Counter[str]
    days: float
    days_by_sets: float
    longest: float

    @cached_property
    def outline(self) -> Need:
        """Equal for all that would have the same rows in their caches."""
        return replace(self.need, days=(), is_range=True)

    def __add__(self, other: _Demand) -> _Demand:
        parts = {
            name: tuple(sorted({*getattr(self.need, name), *getattr(other.need, name)}, key=repr))
            for name in ("cells", "keys", "totals")
        }
        return _Demand(
            self.members + other.members,
            replace(self.outline, **parts),  # type: ignore[arg-type]
            self.cost_without + other.cost_without,
            self.work_without + other.work_without,
            self.reads + other.reads,
            self.days + other.days,
            self.days_by_sets + other.days_by_sets,
            max(self.longest, other.longest),
        )


class Sharing:
    """`forced` is a kind of cache to use whatever the sizes."""

    def __init__(self, sizes: Sizes, *, by_cpu: bool, forced: str | None) -> None:
        self._sizes, self._by_cpu, self._forced = sizes, by_cpu, forced
        self._demands: dict[tuple[str, str, str], _Demand] = {}
        self._stored: dict[Need, dict[str, float]] = {}

    def choose(self, candidates: Sequence[Candidate]) -> list[Group]:
        """The dearest readers go first, each to the cache where it gains most, or a new one."""
        alike = defaultdict(list)
        for one in candidates:
            alike[tuple(self._demand(one, kind).outline for kind in self._kinds(one))].append(one)
        options = [
            [self._sum(members, kind) for kind in self._kinds(members[0])]
            for members in alike.values()
        ]
        caches: list[tuple[_Demand, float]] = []
        for demands in sorted(options, key=lambda demands: -demands[0].cost_without):
            moves = [(self._gain(one), len(caches), one) for one in demands]
            for at, (cache, gain) in enumerate(caches):
                joined = [cache + one for one in demands if one.need.kind == cache.need.kind]
                moves += [(self._gain(one) - gain, at, one) for one in joined]
            # One that loses alone still starts a cache, which later readers may make pay.
            paying = [
                move for move in moves if move[0] > 0 or move[1] == len(caches) or self._forced
            ]
            _, at, chosen = max(paying, key=lambda move: (move[0], -move[1]))
            caches[at : at + 1] = [(chosen, self._gain(chosen))]
        return [
            Group(cache.need.kind, tuple(sorted(cache.members, key=lambda one: one.name)))
            for cache, gain in caches
            if self._forced or gain > LEAST_SAVING * cache.cost_without
        ]

    def is_about_as_good(
        self, earlier: Iterable[Group], best: Iterable[Group], candidates: Iterable[Candidate]
    ) -> bool:
        whole = sum(self.cost_without(one) for one in candidates)
        gains = [[self.gain(group) for group in groups] for groups in (earlier, best)]
        still_pay = bool(self._forced) or all(gain > 0 for gain in gains[0])
        return still_pay and sum(gains[1]) - sum(gains[0]) <= WORTH_A_CHANGE * whole

    def gain(self, group: Group) -> float:
        return self._gain(self._sum(group.members, group.kind))

    def cost_without(self, candidate: Candidate) -> float:
        return self._demand(candidate, ROWS).cost_without

    def longest(self, group: Group) -> float:
        """The most days that any of them reads."""
        return max(self._demand(one, group.kind).longest for one in group.members)

    def _kinds(self, candidate: Candidate) -> list[str]:
        return [kind for kind in candidate.needs if kind == self._forced] or list(candidate.needs)

    def _sum(self, members: Sequence[Candidate], kind: str) -> _Demand:
        demands = [self._demand(one, kind) for one in members]
        while len(demands) > 1:  # in pairs, since each sum copies its members
            demands = [
                sum(demands[at + 1 : at + 2], demands[at]) for at in range(0, len(demands), 2)
            ]
        return demands[0]

    def _demand(self, candidate: Candidate, kind: str) -> _Demand:
        need, usage, node = candidate.needs[kind], candidate.usage, candidate.node
        if (key := (candidate.name, need.table, kind)) in self._demands:
            return self._demands[key]
        scans = [scan for scan in usage.scans if scan.table == need.table]
        reads = [self._sizes.read(scan, node, need.day.columns[0]) for scan in scans]
        days = sum(read.days for read in reads)
        longest = max((read.days for read in reads), default=0)
        rows = self._sizes.rows(need.table) * sum(self._sizes.read(s, node).days for s in scans)
        work = rows * min(usage.grouping_sets, _MOST_COPIES)
        cost = work if self._by_cpu else usage.price(self._sizes, node, need.table).least_yuan
        guard = Reading(Counter(), 1 if kind == ROWS else 2, 0)
        billed = longest * (usage.reading + guard).complexity
        parts = [part.sql for part in (*need.cells, *need.keys)] + [t.sql for t in need.totals]
        billed_days = Counter(dict.fromkeys([*parts, ROW_COUNT], round(billed * 1000)))
        self._demands[key] = _Demand(
            (candidate,), need, cost, work, billed_days, days, days * usage.grouping_sets, longest
        )
        return self._demands[key]

    def _gain(self, demand: _Demand) -> float:
        if self._by_cpu:
            return demand.cost_without - self._work(demand)
        # Numbering keys is little billed, but must not make the night slower.
        is_slower = demand.need.kind == BITMAPS and self._work(demand) > demand.work_without
        if is_slower and not self._forced:
            return -demand.cost_without
        return demand.cost_without - self._bill(demand)

    def _bill(self, demand: _Demand) -> float:
        need, sizes = demand.outline, self._sizes
        if need not in self._stored:
            self._stored[need] = sizes.stored_bytes(need)
        stored = self._stored[need]
        read = sum(stored.get(part, 0) * days / 1000 for part, days in demand.reads.items())
        refreshed = sum(sizes.column_bytes(need.table, column) for column in need.columns)
        if need.kind == BITMAPS:
            # The keys are read once more, to number them.
            key_columns = {column for key in need.keys for column in key.columns}
            refreshed += sum(sizes.column_bytes(need.table, column) for column in key_columns)
            refreshed += sum(sizes.numbering_bytes(need, demand.longest).values())
        upkeep = refreshed * _REFRESH_COMPLEXITY[need.kind] + stored[ROW_COUNT] * demand.longest
        kept = sum(stored.values()) * (demand.longest + SPARE_DAYS)
        return yuan_for(read + upkeep) + Price(stored_bytes=kept).storage_yuan

    def _work(self, demand: _Demand) -> float:
        shape = self._sizes.shape(demand.outline)
        refresh = shape.rows * _REFRESHED_ROW
        if demand.need.kind == ROWS:
            return refresh + shape.cells * demand.days_by_sets
        numbered = shape.cell_keys + self._sizes.keys_in_range(demand.outline, demand.longest)
        unions = (
            shape.cells * demand.days_by_sets * _BITMAP + shape.cell_keys * demand.days * _BITMAP_ID
        )
        return refresh + numbered * _NUMBERED_ROW + unions
