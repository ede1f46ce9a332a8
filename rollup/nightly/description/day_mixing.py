"""Refuses a source query that is plainly meant to look across days.

A run gives it one day at a time, so it could not do what its author expects.
"""

import re
from collections.abc import Iterator

from sqlglot import exp

from ....core import InputError
from .sections import DAYS

_SCOPES = (exp.Query, exp.With)
_KEY_LISTS = (exp.Group, exp.Cube, exp.Rollup, exp.GroupingSets, exp.Tuple)
# Calls that keep the day of their first argument, as their name and then their other arguments.
_RESPELLING = re.compile(
    r"(?i)(date|to_date|trim|replace|regexp_replace) .*|(to_char|date_format) .*dd.*"
    r"|substr(ing)? [01] ([89]|\d\d)"
)


def refuse_mixed_days(tree: exp.Expr, date_column: str) -> None:
    marks = list(filter(_is_days, tree.walk()))
    tested = [mark.parent.this for mark in marks if isinstance(mark.parent, exp.In)]
    tested += [column for mark in marks for column in _tested_by(mark)]
    finder = _Finder(tree, {date_column, *map(_day_in, tested)})
    for select in filter(finder.depends, tree.find_all(exp.Select)):
        for problem, remedy in finder.mixes(select):
            raise InputError(
                f"{problem} combines rows of several days, but a job reads each day by itself. "
                + remedy.format(date_column)
            )


def _is_days(node: exp.Expr) -> bool:
    return isinstance(node, exp.Placeholder) and node.name == DAYS


def _tested_by(mark: exp.Expr) -> list[exp.Column]:
    return list(mark.parent.find_all(exp.Column)) if mark.parent else []


def _day_in(node: exp.Expr) -> str:
    """A text that is the same for every spelling of a day, but not for its month or its eve."""
    if isinstance(node, exp.Cast | exp.Paren):
        return _day_in(node.this)
    if isinstance(node, exp.Anonymous) and node.expressions:
        first, *others = node.expressions
        name, rest = node.name.lower(), " ".join(map(_day_in, others))
        if _RESPELLING.fullmatch(f"{name} {rest}"):
            return _day_in(first)
        return f"{name}({_day_in(first)} {rest})"
    if isinstance(node, exp.Column | exp.Literal):
        return node.name.lower()
    return f"{node.key}({' '.join(map(_day_in, node.iter_expressions()))})"


class _Finder:
    def __init__(self, tree: exp.Expr, days: set[str]) -> None:
        self._days, self._steps = days, set[str]()
        for alias in tree.find_all(exp.Alias):
            if self._names_day(alias.this):
                self._days.add(alias.alias.lower())
        for step in tree.find_all(exp.CTE):
            if self.depends(step):
                self._steps.add(step.alias.lower())

    def depends(self, query: exp.Expr) -> bool:
        return any(
            _is_days(node) or (isinstance(node, exp.Table) and node.name.lower() in self._steps)
            for node in query.walk(prune=lambda node: isinstance(node, exp.With))
        )

    def mixes(self, select: exp.Select) -> Iterator[tuple[str, str]]:
        own = list(select.walk(prune=lambda n: n is not select and isinstance(n, _SCOPES)))
        for window in (node for node in own if isinstance(node, exp.Window)):
            keys = window.args.get("partition_by") or ()
            # One that names another window is judged where that is defined.
            if not window.args.get("alias") and not any(map(self._names_day, keys)):
                yield "a window function", "Add {} to its PARTITION BY."
        if group := select.args.get("group"):
            items = dict(enumerate(select.expressions, 1))
            by_position = (items.get(key.to_py(), key) for key in group.expressions if key.is_int)
            if not any(map(self._names_day, [group, *by_position])):
                yield "a GROUP BY", "Group by {} too."
        if select.args.get("limit"):
            yield "a LIMIT", "Use ROW_NUMBER() OVER (PARTITION BY {} ...)."
        if self._dated_inputs(select, own) > 1 + self._ties(select):
            yield "a join or a subquery", "Match on {} too, with no shift."

    def _dated_inputs(self, select: exp.Select, own: list[exp.Expr]) -> int:
        inputs = {
            node.alias_or_name.lower() or str(number)
            for number, node in enumerate(own[1:])
            if isinstance(node, exp.Query | exp.Table) and self.depends(node)
        }
        marks = filter(_is_days, own)
        filtered = {column.table.lower() for mark in marks for column in _tested_by(mark)}
        if not select.args.get("joins") and filtered:
            filtered = {select.args["from_"].this.alias_or_name.lower()}
        return len(inputs | filtered)

    def _ties(self, select: exp.Select) -> int:
        """How many conditions make two inputs' days equal."""
        equal = (
            all(map(self._names_day, (test.this, test.expression)))
            for test in select.find_all(exp.EQ, exp.NullSafeEQ)
        )
        using = (
            name for join in select.find_all(exp.Join) for name in join.args.get("using") or ()
        )
        return sum(equal) + sum(name.name.lower() in self._days for name in using)

    def _names_day(self, node: exp.Expr) -> bool:
        """The day in any spelling, or a list of keys that has it."""
        if isinstance(node, _KEY_LISTS):
            return any(map(self._names_day, node.iter_expressions()))
        return _day_in(node.unalias()) in self._days
