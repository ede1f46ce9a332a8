"""Which partitions and columns each arm reads, and so whether one scan for several reads less.

Only the cost depends on these answers, never the rows, so a name may stand in for a fact.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from sqlglot import exp

from ...core.text import VARIABLE
from ...dialect.catalog import Catalog
from ...dialect.lexer import folded
from ...dialect.schedule import value_on
from ...dialect.scopes import own_relations
from ...dialect.spans import clauses, source
from ...dialect.spelling import canonical
from ..functions import built_in
from ..trees import (
    bare,
    columns,
)
from .arm import Arm

_USUAL_NAME = re.compile(r"(?i)ds|dt|pt")
_TIME_NAME = re.compile(r"(?i)date|day|month|year|hour|(^|_)(ds|dt|pt|hh|hr|ym|ymd)(_|$)|^p(ar)?t")
# These give their first argument's day, in another type or spelling.
_RESPELLING = ("DATE", "DATE_FORMAT", "REGEXP_REPLACE", "REPLACE", "TO_CHAR", "TO_DATE")
_SHIFTS = {"DATE_ADD": 1, "DATEADD": 1, "DATE_SUB": -1}
_SUBSTRINGS = ("SUBSTR", "SUBSTRING")
_ANY_NIGHT = date(2024, 1, 15)
_BIZDATE, _CALENDAR, _NUMBERS = "the business date", "the calendar", "zero"
# For `column OP bound`: the steps from the bound to the first value, and to the last.
_ENDS: dict[type, tuple[int | None, int | None]] = {
    exp.EQ: (0, 0),
    exp.GTE: (0, None),
    exp.GT: (1, None),
    exp.LTE: (None, 0),
    exp.LT: (None, -1),
}


@dataclass(frozen=True)
class Point:
    """So many days, or other steps, after `base`."""

    base: str
    offset: int = 0

    def plus(self, steps: int) -> Point:
        return Point(self.base, self.offset + steps)

    def is_at_most(self, other: Point) -> bool:
        """No partition is taken to be newer than the business date."""
        if self.base == other.base:
            return self.offset <= other.offset
        return other.base == _BIZDATE and other.offset >= 0


@dataclass(frozen=True)
class Range:
    """The values of one column. None is no limit, and `tests` are those that are not understood."""

    first: Point | None = None
    last: Point | None = None
    tests: frozenset[str] = frozenset()

    def narrowed(self, other: Range) -> Range:
        return Range(self.first or other.first, self.last or other.last, self.tests | other.tests)

    def covers(self, other: Range) -> bool:
        if not self.tests <= other.tests:
            return False
        if other.first and other.first == other.last and other.first in (self.first, self.last):
            return True
        from_first = not self.first or _in_order(self.first, other.first)
        return from_first and (not self.last or _in_order(other.last, self.last))

    def overlaps(self, other: Range) -> bool:
        are_alike = self.tests <= other.tests or other.tests <= self.tests
        return are_alike and self._starts_by_end_of(other) and other._starts_by_end_of(self)

    def _starts_by_end_of(self, other: Range) -> bool:
        if not self.first or not other.last:
            return True
        if self.first.base == other.last.base:
            return self.first.is_at_most(other.last)
        pairs = [(self.first, other.last), (self.last, other.last), (self.first, other.first)]
        return not self.last or any(_in_order(*pair) for pair in pairs)


def _in_order(first: Point | None, second: Point | None) -> bool:
    return bool(first and second and first.is_at_most(second))


class Partitions:
    """For arms with one FROM, which reads `tables`."""

    def __init__(self, arms: Sequence[Arm], tables: Sequence[str], catalog: Catalog) -> None:
        self._variables = catalog.variables
        schemas = [catalog.find(table) for table in tables]
        self._names = {name for one in schemas if one for name in one.partition_columns}
        are_known = all(one and one.columns and not one.view for one in schemas)
        # A subquery or a step may give a partition column another name.
        is_direct = {folded(one.name) for one in own_relations(arms[0].select)} >= {
            table.rpartition(".")[2] for table in tables
        }
        if not (are_known and is_direct):
            self._names |= self._guessed(arms)
        self._ranges = {arm: self._ranges_of(arm) for arm in arms}
        self._columns = {arm: _column_names(arm) - self._names for arm in arms}

    def picks(self, node: exp.Expr) -> bool:
        """Whether the expression is of partition columns alone."""
        names = {folded(column.name) for column in columns(node)}
        return bool(names) and names <= self._names

    def gaining(self, arms: Sequence[Arm]) -> tuple[list[list[Arm]], dict[Arm, str]]:
        """The arms in groups that gain from one scan, and why some are not in the first group."""
        groups: list[list[Arm]] = []
        reasons = {}
        for arm in sorted(arms, key=lambda arm: -sum(self._covers(arm, other) for other in arms)):
            losses = [self._loss(arm, group) for group in groups]
            if "" in losses:
                groups[losses.index("")].append(arm)
                continue
            if losses:
                reasons[arm] = f"with line {groups[0][0].candidate.line}, since {losses[0]}"
            groups.append([arm])
        return [sorted(group, key=arms.index) for group in groups], reasons

    def _loss(self, arm: Arm, group: Sequence[Arm]) -> str:
        """One scan reads every arm's columns in every arm's partitions."""
        if not any(self._overlap(arm, other) for other in group):
            return "they may read different partitions"
        everyone = [*group, arm]
        for column in sorted(set().union(*(self._columns[one] for one in everyone))):
            readers = [one for one in everyone if column in self._columns[one]]
            # The group has passed this test for the columns that it had.
            others = group if readers == [arm] else [arm]
            for other in others:
                if other not in readers and not any(self._covers(one, other) for one in readers):
                    return f"one scan would read {column} in more partitions than are needed"
        return ""

    def _covers(self, wide: Arm, narrow: Arm) -> bool:
        ranges = self._ranges[narrow]
        return all(
            one.covers(ranges.get(name, Range())) for name, one in self._ranges[wide].items()
        )

    def _overlap(self, first: Arm, second: Arm) -> bool:
        ranges = self._ranges[second]
        own = self._ranges[first].items()
        return all(one.overlaps(ranges.get(name, Range())) for name, one in own)

    def _guessed(self, arms: Sequence[Arm]) -> set[str]:
        """MaxCompute wants every query to pick partitions, so each arm must test the column."""
        tested = []
        for arm in arms:
            names = set()
            for test in arm.filters:
                used = {folded(column.name) for column in columns(test)}
                ends = self._range(test)
                bases = {point.base for point in (ends.first, ends.last) if point}
                has_days = len(used) == 1 and bases & {_BIZDATE, _CALENDAR}
                names |= {name for name in used if has_days or _TIME_NAME.search(name)}
            tested.append(names)
        usual = {name for arm in arms for name in _column_names(arm) if _USUAL_NAME.fullmatch(name)}
        return usual | set.intersection(*tested)

    def _ranges_of(self, arm: Arm) -> dict[str, Range]:
        ranges: dict[str, Range] = {}
        for test in filter(self.picks, arm.filters):
            for name in {folded(column.name) for column in columns(test)}:
                ranges[name] = ranges.get(name, Range()).narrowed(self._range(test))
        return ranges

    def _range(self, test: exp.Expr) -> Range:
        found = None
        if isinstance(test, exp.Between):
            found = self._between(test.this, (test.args["low"], 0), (test.args["high"], 0))
        elif type(test) in _ENDS:
            subject, bound = test.this, test.expression
            first, last = _ENDS[type(test)]
            if columns(bound):  # as in '20240101' < ds
                subject, bound = bound, subject
                first, last = (None if steps is None else -steps for steps in (last, first))
            found = self._between(subject, (bound, first), (bound, last))
        elif isinstance(test, exp.In) and test.expressions and _is_column(test.this):
            points = [_point(value, self._variables) for value in test.expressions]
            if len({point.base for point in points}) == 1:
                points.sort(key=lambda point: point.offset)
                found = Range(points[0], points[-1])
        return found or Range(tests=frozenset([canonical(source(test))]))

    def _between(self, subject: exp.Expr, *ends: tuple[exp.Expr, int | None]) -> Range | None:
        if any(columns(bound) for bound, _ in ends):
            return None
        first, last = (
            None if steps is None else _point(bound, self._variables).plus(steps)
            for bound, steps in ends
        )
        subject = bare(subject)
        if _is_column(subject):
            return Range(first, last)
        if built_in(subject) == "DATEDIFF" and len(subject.expressions) > 1:
            today, day = subject.expressions[:2]
            if _is_column(day) and all(not end or end.base == _NUMBERS for end in (first, last)):
                start = _point(today, self._variables)
                return Range(last and start.plus(-last.offset), first and start.plus(-first.offset))
        bound = bare(ends[0][0])
        if built_in(subject) in _SUBSTRINGS and _is_column(subject.expressions[0]):
            if first == last and built_in(bound) in _SUBSTRINGS:  # the month or year of a day
                return Range(first, _point(bound.expressions[0], self._variables))
            return Range(first, last)
        return None


def _column_names(arm: Arm) -> set[str]:
    aggregation = arm.aggregation
    used = columns(*arm.filters, *arm.keys.values(), *aggregation.calls.values())
    joined = columns(*clauses(arm.select, "joins"))
    return {folded(column.name) for column in [*used, *joined]}


def _unwrapped(node: exp.Expr) -> exp.Expr:
    node = bare(node)
    if built_in(node) in _RESPELLING and node.expressions:
        return _unwrapped(node.expressions[0])
    return _unwrapped(node.this) if isinstance(node, exp.Cast) else node


def _is_column(node: exp.Expr) -> bool:
    return isinstance(_unwrapped(node), exp.Column)


def _point(node: exp.Expr, variables: Mapping[str, str]) -> Point:
    node = _unwrapped(node)
    if built_in(node) == "MAX_PT":
        return Point(_BIZDATE)
    if built_in(node) in _SHIFTS and len(node.expressions) > 1:
        day, count, *unit = node.expressions
        if count.is_int and all(one.name.lower() in ("dd", "day") for one in unit):
            return _point(day, variables).plus(_SHIFTS[built_in(node)] * int(count.to_py()))
    if not isinstance(node, exp.Literal | exp.Placeholder):
        return Point(canonical(source(node)))
    text = node.name
    if VARIABLE.fullmatch(text):
        text = variables.get(text.strip("${} "), text)
    with suppress(ValueError):
        day = date.fromisoformat(value_on(_ANY_NIGHT, text) or "")
        if "$" in text:
            return Point(_BIZDATE, (day - _ANY_NIGHT).days)
        return Point(_CALENDAR, day.toordinal())
    return Point(_NUMBERS, int(text)) if text.isdecimal() else Point(text)
