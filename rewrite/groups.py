"""A GROUP BY, as keys and sets of them."""

from dataclasses import dataclass
from itertools import product

from sqlglot import exp

from ..core.limits import MAX_GROUPING_SETS
from ..dialect.group_by import SETS, count_sets, grouping_sets, keys_in
from ..dialect.lexer import folded
from ..dialect.spans import clauses
from ..rollup.grouping import MAX_DIMENSIONS
from .forms import Forms
from .trees import (
    LeftAloneError,
    aliases,
    bare,
    columns,
    has_aggregate,
    is_project,
    may_coincide,
    shown,
)


@dataclass(frozen=True)
class Groups:
    """Each key and each grouping set, by the keys' forms."""

    keys: dict[int, exp.Expr]
    sets: list[frozenset[int]]

    @property
    def rolled(self) -> dict[int, exp.Expr]:
        """The keys that some set leaves out."""
        common = frozenset.intersection(*self.sets)
        return {form: key for form, key in self.keys.items() if form not in common}


def read_groups(select: exp.Expr, forms: Forms) -> Groups:
    group = select.args.get("group") or exp.Group()
    if count_sets(group) > MAX_GROUPING_SETS:
        raise LeftAloneError(f"it has over {MAX_GROUPING_SETS:,} grouping sets")
    resolver, form_of = _Resolver(select, group, forms), {}
    keys: dict[int, exp.Expr] = {}
    for written in keys_in(group):
        key = bare(resolver.resolved(written))
        if isinstance(key, exp.Placeholder):
            raise LeftAloneError(f"GROUP BY {shown(key)} may stand for several columns")
        form_of[id(written)] = forms(key)
        keys.setdefault(forms(key), key)
    sets = [frozenset(form_of[id(key)] for key in one) for one in grouping_sets(group)]
    groups = Groups(keys, sets)
    if group.args.get("grouping_sets"):  # GROUP BY a, b GROUPING SETS (...)
        named = {form_of[id(key)] for part in group.expressions for key in keys_in(part)}
        is_plain_list = not any(part.find(*SETS) for part in group.expressions)
        if not is_plain_list or named != frozenset().union(*groups.sets):
            raise LeftAloneError("GROUP BY and its GROUPING SETS name different columns")
    if len(set(groups.sets)) < len(groups.sets):
        raise LeftAloneError("a grouping set is repeated, and engines differ on what that gives")
    if select.args.get("group") and groups.sets == [frozenset()]:
        raise LeftAloneError("its only grouping set is (), and engines differ on what that gives")
    rolled = groups.rolled.values()
    if len(rolled) > MAX_DIMENSIONS:
        raise LeftAloneError(f"its grouping sets have over {MAX_DIMENSIONS} dimensions")
    for key in rolled:
        if not columns(key):
            raise LeftAloneError(f"the constant {shown(key)} is in its grouping sets")
    for key, other in product(rolled, groups.keys.values()):
        if key is not other and may_coincide(key, other):
            raise LeftAloneError(
                f"{shown(key)} and {shown(other)} become one GROUP BY item if their variables agree"
            )
    return groups


class _Resolver:
    def __init__(self, select: exp.Expr, group: exp.Expr, forms: Forms) -> None:
        self._select, self._group, self._forms = select, group, forms
        self._aliases, self._written = aliases(select), keys_in(group)
        read = clauses(select, "expressions", "joins", "where")
        self._source_columns = {folded(column.name) for column in columns(*read)}

    def resolved(self, key: exp.Expr) -> exp.Expr:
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
            f"GROUP BY {shown(key)} may or may not mean the selected {shown(item)} "
            "(write out what it means)"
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
