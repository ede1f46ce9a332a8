"""A plan, as a manager would want it: each script by its saving, and a month's total."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.text import plural
from ..rollup.cache import Cache
from .planner import Plan, ScriptPlan
from .prices import NIGHTS_A_MONTH, Price

LEFT_ALONE, REWRITTEN, UNREAD = "left alone", "rewritten", "unreadable"


@dataclass(frozen=True)
class Advised:
    """One script. Prices are for a night, and `after` includes its share of `upkeep`."""

    script: str
    plan: str
    reason: str
    caches: tuple[str, ...] = ()
    before: Price = field(default_factory=Price)
    after: Price = field(default_factory=Price)
    upkeep: Price = field(default_factory=Price)

    @property
    def bill_ratio(self) -> float:
        return self.after.yuan / self.before.yuan if self.before.yuan else 1.0


@dataclass(frozen=True)
class Advice(Sequence[Advised]):
    """The scripts, by their saving. Unless `is_measured`, only the ratios of prices mean anything.

    `upkeep` has each cache's refresh and storage, and `notes` say what was assumed.
    """

    scripts: list[Advised]
    upkeep: dict[str, Price]
    is_measured: bool
    notes: list[str]

    @classmethod
    def of(cls, plan: Plan, is_measured: bool, notes: list[str]) -> Advice:
        ranked = sorted(plan.scripts.values(), key=_rank)
        unread = [Advised(path, UNREAD, reason) for path, reason in sorted(plan.unread.items())]
        readers = Counter(cache.name for script in ranked for cache in script.caches)
        upkeep = {one.cache.name: one.upkeep for one in plan.caches}
        return cls(
            [*(_advised(script, readers) for script in ranked), *unread], upkeep, is_measured, notes
        )

    def __getitem__(self, position: Any) -> Any:
        return self.scripts[position]

    def __len__(self) -> int:
        return len(self.scripts)

    def __iter__(self) -> Iterator[Advised]:
        return iter(self.scripts)

    @property
    def month_before(self) -> float:
        """In yuan."""
        return NIGHTS_A_MONTH * sum(one.before.yuan for one in self)

    @property
    def month_after(self) -> float:
        """In yuan, with the caches' refreshes and storage."""
        return NIGHTS_A_MONTH * sum(one.after.yuan for one in self)

    def as_json(self) -> list[dict[str, Any]]:
        """What was not measured is None."""
        listed = []
        for one in self:
            entry: dict[str, Any] = {"script": one.script, "plan": one.plan, "reason": one.reason}
            entry |= {"caches": list(one.caches), "bill_ratio": round(one.bill_ratio, 4)}
            is_sized = self.is_measured and one.plan != UNREAD
            for when, price in (("before", one.before), ("after", one.after)):
                entry[f"bytes_{when}"] = round(price.bytes) if is_sized else None
                entry[f"complexity_{when}"] = price.complexity or None
                entry[f"yuan_{when}"] = float(f"{price.yuan:.6g}") if is_sized else None
            listed.append(entry)
        return listed


def _rank(script: ScriptPlan) -> tuple[object, ...]:
    saving = script.before.yuan - (script.after + script.upkeep).yuan
    is_same = script.sql == script.node.sql
    return -script.saved_work, is_same, -saving, -script.before.yuan, script.node.path


def _advised(script: ScriptPlan, readers: Counter[str]) -> Advised:
    decisions = script.rewritten.decisions if script.rewritten else ()
    changes = [f"line {one.line}: {one.plan}: {one.reason}" for one in decisions if one.plan]
    no_cache = [f"no cache: {reason}" for reason in script.declined[:1]]
    errors = [f"cannot be parsed: {one.reason}" for one in decisions if one.is_error]
    if script.caches:
        plan = " and ".join(dict.fromkeys(f"{cache.kind} cache" for cache in script.caches))
        reasons = [_about(cache, readers[cache.name] - 1) for cache in script.caches]
    elif script.sql != script.node.sql:
        plan, reasons = REWRITTEN, [*changes[:1], *no_cache]
    else:
        left = [f"line {one.line}: {one.reason}" for one in decisions if not one.is_error]
        plan, reasons = LEFT_ALONE, [*no_cache, *left[:1]]
    reason = "; ".join(dict.fromkeys([*reasons, *errors]))
    reason = reason or "it has no distinct count, and reads no range of days"
    names = tuple(cache.name for cache in script.caches)
    return Advised(
        script.node.path,
        plan,
        reason,
        names,
        script.before,
        script.after + script.upkeep,
        script.upkeep,
    )


def _about(cache: Cache, others: int) -> str:
    shared = f", shared with {plural(others, 'other script')}" if others else ""
    return f"it reads {cache.name} in place of {cache.need.table}{shared}"
