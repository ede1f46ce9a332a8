"""Follows a stored table's rows through a statement, up to where their repeats stop mattering.

A relation *carries* stored rows if it is the table, or a query that passes them on: one with no
GROUP BY, aggregate or DISTINCT. Its rows then stand for several, and it lacks the dropped columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp

from ...core import identifier
from ...core.text import column_name
from ...dialect.lexer import expression, folded
from ...dialect.scopes import Scopes, output_name
from ...dialect.spans import clauses, source, span
from ..edits import Edits
from ..trees import (
    LeftAloneError,
    bare,
    columns,
    is_aggregate,
    is_grouped,
    is_star,
    only_filters,
    shown,
)
from .relations import is_nullable, owner
from .store import Store
from .values import RowValue, spelled_column

# The relations from a SELECT down to a stored table.
Path = tuple[exp.Expr, ...]

# Unlike a clause, or one branch of a CASE, these can stand alone.
_VALUES = (exp.Anonymous, exp.Binary, exp.Case, exp.Cast, exp.Predicate, exp.Unary)


@dataclass(frozen=True)
class Traced:
    """An expression that is a `value` of one stored table's row, or NULL from an outer join."""

    path: Path
    store: Store
    value: RowValue
    is_nullable: bool

    def is_from(self, path: Path) -> bool:
        return list(map(id, self.path)) == list(map(id, path))


class Flow:
    """`stores` are by the id of each place where the statement names a stored table."""

    def __init__(self, scopes: Scopes, stores: Mapping[int, Store]) -> None:
        self.scopes, self._stores = scopes, stores
        self._passes: dict[int, bool] = {}

    @property
    def any_table(self) -> str:
        return next(iter(self._stores.values())).table

    def store(self, relation: exp.Expr) -> Store | None:
        return self._stores.get(id(relation))

    def query(self, relation: exp.Expr) -> exp.Expr | None:
        """What a subquery or a WITH step stands for, out of its brackets."""
        step = self.scopes.step(relation) if isinstance(relation, exp.Table) else None
        query = step.this if step else relation if isinstance(relation, exp.Subquery) else None
        while isinstance(query, exp.Subquery):
            query = query.this
        return query

    def carries(self, relation: exp.Expr) -> bool:
        query = self.query(relation)
        return self.passes(query) if query else id(relation) in self._stores

    def carriers(self, select: exp.Expr) -> list[exp.Expr]:
        return list(filter(self.carries, self.scopes.relations(select)))

    def weighted(self, select: exp.Expr) -> list[exp.Expr]:
        """The carriers whose repeats would have repeated the SELECT's rows."""
        return [relation for relation in self.carriers(select) if not only_filters(relation)]

    def passes(self, query: exp.Expr) -> bool:
        if id(query) not in self._passes:
            self._passes[id(query)] = False  # for a recursive step, which is refused elsewhere
            if isinstance(query, exp.Select):
                absorbs = is_grouped(query) or query.args.get("distinct")
                passes = not absorbs and bool(self.weighted(query))
            elif isinstance(query, exp.Union) and not query.args["distinct"]:
                passes = self.passes(query.this) or self.passes(query.expression)
            else:
                passes = isinstance(query, exp.Subquery) and self.passes(query.this)
            self._passes[id(query)] = passes
        return self._passes[id(query)]

    def carrier_of(self, column: exp.Column, select: exp.Expr) -> exp.Expr | None:
        """The carrier of that SELECT which has the column, if any has."""
        qualifier = folded(column.table)
        for relation in self.carriers(select):
            is_meant = qualifier in ("", folded(relation.alias_or_name))
            # Outside its own ON, a bare name is never that of a semi join's right side.
            is_hidden = (
                only_filters(relation) and column.find_ancestor(exp.Join) is not relation.parent
            )
            if is_meant and not is_hidden and self.has(relation, folded(column.name)):
                return relation
        return None

    def has(self, carrier: exp.Expr, name: str) -> bool:
        if store := self.store(carrier):
            return name in store.types
        query = self.query(carrier)
        return isinstance(query, exp.Select) and self.giver(query, name) is not None

    def giver(self, select: exp.Expr, name: str) -> exp.Expr | None:
        """The item that gives an output column, or the carrier that a star takes it from."""
        for position, item in enumerate(select.expressions):
            if not is_star(item) and folded(output_name(item, position)) == name:
                return item  # type: ignore[no-any-return]
        return next((one for one in self.starred(select) if self.has(one, name)), None)

    def starred(self, select: exp.Expr) -> list[exp.Expr]:
        """The carriers whose columns a star passes on."""
        stars = [item for item in select.expressions if is_star(item)]
        qualifiers = [folded(star.text("table")) for star in stars]
        return [
            relation
            for qualifier in qualifiers
            for relation in self.weighted(select)
            if qualifier in ("", folded(relation.alias_or_name))
        ]

    def trace(self, node: exp.Expr) -> Traced | None:
        """The expression in terms of one stored table's row, if it is only that."""
        node = bare(node)
        if isinstance(node, exp.Column):
            relation = self.carrier_of(node, owner(node))
            return self._trace_column(relation, folded(node.name)) if relation else None
        is_value = "span" in node.meta and isinstance(node, _VALUES)
        if not is_value or any(map(_needs_other_rows, node.dfs())):
            return None
        edits = Edits.of(node)
        parts: list[Traced] = []
        for column in columns(node):
            part = self.trace(column)
            # Over an outer join's NULLs, an expression may have a value that no stored row has.
            if not part or part.is_nullable or (parts and not part.is_from(parts[0].path)):
                return None
            sql = part.value.sql
            name = column_name(sql)
            edits.replace(span(column), spelled_column(column, name) if name else f"({sql})")
            parts.append(part)
        if not parts:
            return None
        names = tuple(dict.fromkeys(name for part in parts for name in part.value.columns))
        sql = expression(edits.excerpt(span(node)))[1:-1]
        store = parts[0].store
        return Traced(parts[0].path, store, RowValue(sql, names, store.schema), False)

    def _trace_column(self, relation: exp.Expr, name: str) -> Traced | None:
        if store := self.store(relation):
            value = RowValue(identifier(name), (name,), store.schema)
            return Traced((relation,), store, value, is_nullable(relation))
        query = self.query(relation)
        giver = self.giver(query, name) if query else None
        if giver is None:
            return None
        is_item = giver.arg_key == "expressions"
        inner = self.trace(giver.unalias()) if is_item else self._trace_column(giver, name)
        if inner is None:
            return None
        may_be_null = inner.is_nullable or is_nullable(relation)
        return Traced((relation, *inner.path), inner.store, inner.value, may_be_null)

    def needs_all_items(self, select: exp.Expr) -> bool:
        """Whether a SELECT that passes rows on must keep each item, because places matter.

        Raises `LeftAloneError` if the repeats of its rows could be seen.
        """
        node, is_arm = select, False
        while True:
            if cuts := clauses(node, "limit", "offset"):
                raise LeftAloneError(f"{shown(cuts[0])} picks among rows that are not yet grouped")
            parent = node.parent
            if isinstance(parent, exp.SetOperation) and parent.args["distinct"]:
                return True
            if isinstance(parent, exp.In) and node.arg_key == "query":
                return True
            if isinstance(parent, exp.Exists | exp.CTE):
                return is_arm
            if isinstance(parent, exp.From | exp.Join) and node.arg_key == "this":
                return is_arm
            if not isinstance(parent, exp.Subquery | exp.Union):
                first = " ".join(source(select).split()[:4])
                raise LeftAloneError(f"`{first} ...` returns the table's single rows")
            node, is_arm = parent, is_arm or isinstance(parent, exp.Union)


def _needs_other_rows(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query | exp.Window | exp.Lambda | exp.Star) or is_aggregate(node)
