"""A GROUP BY, as keys and sets of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from math import prod

from sqlglot import exp

from ..core.limits import MAX_GROUPING_SETS
from ..dialect.lexer import folded
from ..dialect.spans import clauses
from ..rollup.grouping import MAX_DIMENSIONS
from .forms import Forms
from .trees import (
    SETS,
    LeftAloneError,
    aliases,
    bare,
    columns,
    has_aggregate,
    is_project,
    may_coincide,
    shown,
)

Sets = list[frozenset[int]]


@dataclass(frozen=True)
class Groups:
    """Each key and each grouping set, by the keys' forms."""

    keys: dict[int, exp.Expr]
    sets: Sets

    @property
    def rolled(self) -> dict[int, exp.Expr]:
        """The keys that some set leaves out."""
        common = frozenset.intersection(*self.sets)
        return {form: key for form, key in self.keys.items() if form not in common}


def read_groups(select: exp.Expr, forms: Forms) -> Groups:
    reader = _Reader(select, forms)
    groups = Groups(reader.keys, reader.sets())
    if len(set(groups.sets)) < len(groups.sets):
        raise LeftAloneError("a grouping set is repeated, and engines differ on what that gives")
    if select.args.get("group") and groups.sets == [frozenset()]:
        raise LeftAloneError("its only grouping set is empty")
    rolled = groups.rolled.values()
    if len(rolled) > MAX_DIMENSIONS:
        raise LeftAloneError(f"its grouping sets have over {MAX_DIMENSIONS} dimensions")
    for key in rolled:
        if not columns(key):
            raise LeftAloneError(f"the constant {shown(key)} is in its grouping sets")
    for key, other in product(rolled, groups.keys.values()):
        if key is not other and may_coincide(key, other):
            raise LeftAloneError(
                f"{shown(key)} and {shown(other)} become one key if their variables agree"
            )
    return groups


class _Reader:
    def __init__(self, select: exp.Expr, forms: Forms) -> None:
        self.keys: dict[int, exp.Expr] = {}
        self._select, self._forms = select, forms
        self._group: exp.Expr = select.args.get("group") or exp.Group(expressions=[])
        self._aliases = aliases(select)
        read = clauses(select, "expressions", "joins", "where")
        self._source_columns = {folded(column.name) for column in columns(*read)}
        self._written = list(_keys(self._group))

    def sets(self) -> Sets:
        group = self._group
        if group.args.get("cube") or group.args.get("rollup"):  # GROUP BY a, b WITH CUBE
            return self._subtotals(group.expressions, is_cube=bool(group.args.get("cube")))
        sets = self._crossed(group.expressions)
        if listed := group.args.get("grouping_sets"):  # GROUP BY a, b GROUPING SETS (...)
            named, sets = sets, self._crossed(listed)
            if named != [frozenset().union(*sets)]:
                raise LeftAloneError("GROUP BY and its GROUPING SETS name different keys")
        return sets

    def _crossed(self, elements: list[exp.Expr]) -> Sets:
        factors = [self._element(element) for element in elements]
        _check_count(prod(map(len, factors)))
        return [frozenset().union(*chosen) for chosen in product(*factors)]

    def _element(self, node: exp.Expr) -> Sets:
        node = bare(node)
        if isinstance(node, exp.Cube | exp.Rollup):
            return self._subtotals(node.expressions, is_cube=isinstance(node, exp.Cube))
        if isinstance(node, exp.Tuple):
            return self._crossed(node.expressions)
        if isinstance(node, exp.GroupingSets):
            sets: Sets = []
            for part in node.expressions:
                sets += self._element(part)
                _check_count(len(sets))
            return sets
        key = bare(self._resolved(node))
        if isinstance(key, exp.Placeholder):
            raise LeftAloneError(f"{shown(key)} may stand for several keys")
        self.keys.setdefault(self._forms(key), key)
        return [frozenset([self._forms(key)])]

    def _subtotals(self, elements: list[exp.Expr], *, is_cube: bool) -> Sets:
        _check_count(2 ** len(elements) if is_cube else len(elements))
        units = [frozenset().union(*self._element(element)) for element in elements]
        sizes = range(len(units), -1, -1)
        chosen = (c for n in sizes for c in (combinations(units, n) if is_cube else [units[:n]]))
        return [frozenset().union(*one) for one in chosen]

    def _resolved(self, key: exp.Expr) -> exp.Expr:
        """A position or an alias stands for its select item where nothing else would be valid."""
        if not (item := self._item(key)):
            return key
        others = [other for other in self._written if self._forms(other) != self._forms(key)]
        grouped = {
            self._forms(one) for other in others for one in (other, self._item(other)) if one
        }
        # As a plain key, a constant makes the same groups as an item that the others determine.
        is_harmless = key.is_int and not self._group.find(*SETS)
        if is_harmless or not self._is_grouped(item, grouped):
            return item
        raise LeftAloneError(
            f"GROUP BY {shown(key)} may or may not mean the selected {shown(item)}"
        )

    def _item(self, key: exp.Expr) -> exp.Expr | None:
        items, item = self._select.expressions, None
        if isinstance(key, exp.Literal) and key.is_int and 1 <= int(key.name) <= len(items):
            item = items[int(key.name) - 1].unalias()
        elif type(key) is exp.Column and not key.table:
            name = folded(key.name)
            item = None if name in self._source_columns else self._aliases.get(name)
        return None if item and has_aggregate(item) else item

    def _is_grouped(self, node: exp.Expr, keys: set[int]) -> bool:
        if self._forms(node) in keys or is_project(node):
            return True
        parts = node.iter_expressions()
        return type(node) is not exp.Column and all(self._is_grouped(p, keys) for p in parts)


def _keys(node: exp.Expr) -> Iterator[exp.Expr]:
    node = bare(node)
    if isinstance(node, (exp.Group, exp.Tuple, *SETS)):
        for part in node.iter_expressions():
            yield from _keys(part)
    else:
        yield node


def _check_count(sets: int) -> None:
    if sets > MAX_GROUPING_SETS:
        raise LeftAloneError(f"it has over {MAX_GROUPING_SETS:,} grouping sets")
