"""Names the columns of a plan's steps as the user's SELECT names them."""

import re
from collections.abc import Mapping

from sqlglot import exp

from ..core.names import Names
from ..dialect.scopes import arms, output_names
from ..dialect.spans import clauses
from ..rollup.cell_keys import OWN_COLUMNS
from .forms import Forms
from .trees import SORT_CLAUSES

_USABLE = re.compile(r"[^\W\d]\w{0,39}")


def given_names(select: exp.Expr) -> dict[int, str]:
    """The aliases of its items, by position. In a UNION, the first arm names the unnamed ones."""
    items, union = select.expressions, select.parent
    names = {n: item.alias for n, item in enumerate(items) if isinstance(item, exp.Alias)}
    # A sort may name such an item by its place, as in `_c1`.
    if not isinstance(union, exp.Union) or any(clauses(q, *SORT_CLAUSES) for q in (select, union)):
        return names
    taken = Names(output_names(select))
    for n, (item, first) in enumerate(zip(items, arms(union)[0].expressions, strict=False)):
        if (
            first.alias
            and first.alias not in taken
            and not isinstance(item, exp.Alias | exp.Column)
        ):
            names[n] = taken.fresh(first.alias)
    return names


class ColumnNames:
    """An alias goes only to the expression that it names, so that no name has two meanings."""

    def __init__(self, select: exp.Expr, forms: Forms) -> None:
        named = [(select.expressions[n].unalias(), name) for n, name in given_names(select).items()]
        self._forms = forms
        self._aliases = {forms(value): name for value, name in reversed(named)}
        self._given = Names(OWN_COLUMNS)
        self._others = Names([*OWN_COLUMNS, *(name for _, name in named)])

    def for_keys(self, keys: Mapping[int, exp.Expr]) -> dict[int, str]:
        """A column keeps its own name where it can, so that most of the user's text stays."""
        names = {
            form: self._give(key.name)
            for form, key in keys.items()
            if isinstance(key, exp.Column) and self._is_free(key.name)
        }
        return {
            form: names.get(form) or self.choose(key, "group_key") for form, key in keys.items()
        }

    def choose(self, node: exp.Expr, fallback: str) -> str:
        alias = self._aliases.get(self._forms(node), "")
        if self._is_free(alias):
            return self._give(alias)
        return self._give(self._others.fresh(alias if _USABLE.fullmatch(alias) else fallback))

    def _is_free(self, name: str) -> bool:
        return bool(_USABLE.fullmatch(name)) and name not in self._given

    def _give(self, name: str) -> str:
        self._others.avoid(name)
        return self._given.fresh(name)
