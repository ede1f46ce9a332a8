"""The conditions that a table's rows must pass to matter to a statement."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp

from ...core import Schema, identifier
from ...dialect.group_by import SETS
from ...dialect.lexer import expression, folded
from ...dialect.scopes import Scopes
from ...dialect.spans import clauses, source, span
from ..edits import Edits
from ..functions import SCALARS, built_in
from ..trees import bare, columns, conjuncts, is_star, only_filters
from .relations import is_nullable, own_join, owner, readers, windows
from .values import ORDERINGS, RowValue, spelled_column

LIKE_A_DATE = re.compile(r"(?i)yyyy|bizdate|\d{4}-?\d\d-?\d\d")
_MOST_ROUTES = 64


@dataclass(frozen=True)
class Test:
    """A condition on `relation`, which has the table's columns under the names in `visible`.

    If it `meets_nulls`, it also sees the NULLs that an outer join puts in place of missing rows.
    """

    node: exp.Expr
    relation: exp.Expr
    visible: Mapping[str, str]
    meets_nulls: bool
    scopes: Scopes

    def value(self, schema: Schema) -> RowValue | None:
        """The whole condition over the table's own columns, if it uses no other."""
        names = list(map(self._column, columns(self.node)))
        if not names or not all(names) or not self._is_usable(self.node):
            return None
        return RowValue(self._text(self.node), tuple(dict.fromkeys(names)), schema)

    def pins(self, name: str) -> bool:
        """Whether it allows that column one value, whatever that is."""
        sides = self.node.iter_expressions() if isinstance(self.node, exp.EQ) else ()
        return any(self._column(side) == name for side in sides)

    def implied(self, name: str, node: exp.Expr | None = None) -> str:
        """A condition on that column alone which each row that passes also passes, if any."""
        node = bare(node or self.node)
        if isinstance(node, exp.And | exp.Or):
            sides = [self.implied(name, side) for side in (node.this, node.expression)]
            if isinstance(node, exp.And):
                return " AND ".join(filter(None, sides))
            return f"({' OR '.join(sides)})" if all(sides) else ""
        used = columns(node)
        others = [column for column in used if self._column(column) != name]
        if len(others) == len(used) or not self._is_usable(node):
            return ""
        if not others:
            return self._text(node)
        # A list of windows: the day matters if it passes for any of them.
        constants = self._exploded(others[0])
        if not constants or len({folded(column.name) for column in others}) > 1:
            return ""
        return "(" + "\n    OR ".join(self._text(node, constant) for constant in constants) + ")"

    def _column(self, node: exp.Expr) -> str:
        node = bare(node)
        if isinstance(node, exp.Column) and self.scopes.origin(node) is self.relation:
            return self.visible.get(folded(node.name), "")
        return ""

    def _is_usable(self, node: exp.Expr) -> bool:
        """It must be one that another statement can work out, and that rejects those NULLs."""
        if node.find(exp.Query, exp.Parameter):
            return False
        if not all(built_in(call) in SCALARS for call in node.find_all(exp.Anonymous)):
            return False
        if not self.meets_nulls:
            return True
        is_comparison = isinstance(node, (*ORDERINGS, exp.EQ, exp.In))
        return is_comparison and bool(self._column(node.this))

    def _text(self, node: exp.Expr, constant: str = "") -> str:
        edits = Edits.of(node)
        for column in columns(node):
            name = self._column(column)
            edits.replace(span(column), spelled_column(column, name) if name else constant)
        return expression(edits.excerpt(span(node)))[1:-1]

    def _exploded(self, column: exp.Column) -> list[str]:
        view = self.scopes.origin(column)
        if not isinstance(view, exp.Lateral) or built_in(view.this) != "EXPLODE":
            return []
        listed = next(iter(view.this.expressions), view.this)
        has_outer_join = any(join.args.get("side") for join in clauses(owner(view), "joins"))
        may_be_null = has_outer_join and view.parent is not self.relation
        if built_in(listed) != "ARRAY" or may_be_null:
            return []
        if not all(isinstance(constant, exp.Literal) for constant in listed.expressions):
            return []
        return [source(constant) for constant in listed.expressions]


def routes(table: exp.Expr, schema: Schema, scopes: Scopes) -> list[list[Test]]:
    """A row matters only if it passes all the tests of some route."""
    names = {name: name for name in (*schema.columns, *schema.partition_columns)}
    return _routes(table, names, scopes)


def day_condition(route: list[Test], day: str) -> str:
    """With no test of the day, every day is needed."""
    conditions = dict.fromkeys(filter(None, (test.implied(day) for test in route)))
    return "\n    AND ".join(conditions) or f"{identifier(day)} IS NOT NULL"


def _routes(relation: exp.Expr, visible: Mapping[str, str], scopes: Scopes) -> list[list[Test]]:
    select = owner(relation)
    own = [
        Test(node, relation, visible, meets_nulls, scopes)
        for condition, meets_nulls in _conditions(relation, select)
        for node in conjuncts(condition)
    ]
    above = readers(select, scopes)
    if (
        not above
        or _is_renamed(select, above)
        or not _lets_filters_through(select)
        or is_nullable(relation)
    ):
        return [own]
    outputs = {} if only_filters(relation) else dict(_outputs(select, relation, visible, scopes))
    found = [own + more for reader in above for more in _routes(reader, outputs, scopes)]
    return found if len(found) <= _MOST_ROUTES else [own]


def _conditions(relation: exp.Expr, select: exp.Expr) -> Iterator[tuple[exp.Expr, bool]]:
    """Those that filter the relation, and whether each meets an outer join's NULLs."""
    own = own_join(relation)
    if own and own.side in ("", "LEFT"):
        yield from ((on, False) for on in clauses(own, "on"))
    if only_filters(relation):
        return
    for join in clauses(select, "joins"):
        if join is not own and not join.text("side") and join.text("kind") != "ANTI":
            yield from ((on, is_nullable(relation)) for on in clauses(join, "on"))
    yield from ((where.this, is_nullable(relation)) for where in clauses(select, "where"))


def _is_renamed(select: exp.Expr, above: list[exp.Expr]) -> bool:
    step = select.find_ancestor(exp.CTE)
    return any(one.alias_column_names for one in [*above, *filter(None, [step])])


def _lets_filters_through(select: exp.Expr) -> bool:
    """Whether a filter on one of its output columns could as well come before it."""
    group = select.args.get("group")
    has_sets = group and group.find(*SETS)
    return not (has_sets or windows(select) or clauses(select, "limit", "offset"))


def _outputs(
    select: exp.Expr, relation: exp.Expr, visible: Mapping[str, str], scopes: Scopes
) -> Iterator[tuple[str, str]]:
    for item in select.expressions:
        value = item.unalias()
        if is_star(item):
            if len(scopes.relations(select)) == 1:
                yield from visible.items()
        elif isinstance(value, exp.Column) and scopes.origin(value) is relation:
            yield folded(item.alias_or_name), visible.get(folded(value.name), "")
