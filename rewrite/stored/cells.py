"""Rewrites uses of a stored table's values, and passes stored columns up through subqueries."""

from sqlglot import exp

from ...core import identifier
from ...core.names import Names
from ...core.text import aliased
from ...dialect.lexer import folded
from ...dialect.scopes import arms
from ...dialect.spans import span
from ...rollup.cache.layout import ROW_COUNT
from ..edits import Edits
from ..trees import LeftAloneError, alias_of, in_expression, shown
from .flow import Flow, Path
from .relations import is_nullable, owner

_ALWAYS = "TRUE"  # what becomes of a test that only stored rows passed


class Cells:
    """`edits` are the statement's. `finish` makes the last of them, in the select lists."""

    def __init__(self, flow: Flow, edits: Edits) -> None:
        self._flow, self._edits = flow, edits
        self._names = Names([ROW_COUNT])
        self._names.avoid(edits.original)
        self._used_items: set[int] = set()
        # The items that each SELECT gains: their names, by their SQL.
        self._added: dict[int, dict[str, str]] = {}
        self._union_weights: dict[int, str] = {}

    def rewrite(self, node: exp.Expr, edits: Edits | None = None) -> None:
        """An expression whose value must be the same in all the rows that a stored row is for."""
        edits = edits or self._edits
        if isinstance(node, exp.Query):
            self._keep_correlated(node)
        elif isinstance(node, exp.Column):
            if not node.is_star:
                self.keep(node, owner(node))
        elif sql := self._stored_value(node):
            start, end = span(node)
            if sql == _ALWAYS and node.parent and _can_be_left_out(node):
                start, sql = span(node.parent.this)[1], ""
            edits.replace((start, end), sql)
        else:
            for part in node.iter_expressions():
                self.rewrite(part, edits)

    def text(self, node: exp.Expr) -> str:
        """The expression as `rewrite` would leave it."""
        edits = Edits(self._edits.original)
        self.rewrite(node, edits)
        return edits.text(span(node))

    def keep(self, column: exp.Column, select: exp.Expr) -> None:
        if relation := self._flow.carrier_of(column, select):
            self.keep_named(relation, folded(column.name))
            return
        origin, qualifier = self._flow.scopes.origin(column), folded(column.table)
        holders = [one for one in self._flow.carriers(select) if self._flow.has(one, qualifier)]
        if holders and not origin:  # it is a field of a column
            self.keep_named(holders[0], qualifier)
        elif self._is_unknown(column, origin):
            raise LeftAloneError(f"it needs the column {column.name}, which is not stored")

    def _is_unknown(self, column: exp.Column, origin: exp.Expr | None) -> bool:
        """Whether it can only be a stored table's, though the catalog does not list it."""
        select = owner(column)
        if column.table or in_expression(select):
            return origin is not None and bool(self._flow.store(origin))
        is_alias = any(folded(item.alias) == folded(column.name) for item in select.expressions)
        return not is_alias and all(map(self._flow.store, self._flow.scopes.relations(select)))

    def keep_named(self, carrier: exp.Expr, name: str) -> None:
        if store := self._flow.store(carrier):
            if not store.keeps(name):
                raise LeftAloneError(f"it needs the column {name}, which is not stored whole")
        elif (query := self._flow.query(carrier)) and (giver := self._flow.giver(query, name)):
            if giver.arg_key == "expressions":
                self.use_item(giver)
            else:
                self.keep_named(giver, name)

    def use_item(self, item: exp.Expr) -> None:
        if id(item) not in self._used_items:
            self._used_items.add(id(item))
            self.rewrite(item)
            self.keep_name(item)

    def keep_name(self, item: exp.Expr) -> None:
        """An expression with no alias is named by its place, unless it has become a column."""
        text = self._edits.text(span(item))
        is_unnamed = not isinstance(item, exp.Alias | exp.Column | exp.Aliases)
        if is_unnamed and self._edits.original[slice(*span(item))] != text:
            self._edits.replace(span(item), f"{text} AS `_c{item.index}`")

    def carried(self, path: Path, column: str, *, is_weighted: bool = False) -> str:
        """SQL for a stored column, at the top of the path.

        A count or a sum `is_weighted`: it is repeated by the rows that it is joined with.
        """
        relation, *below = path
        if below:
            inner = self.carried(tuple(below), column, is_weighted=is_weighted)
            column = self._pass_on(owner(below[0]), inner, column)
        others = [one for one in self._flow.weighted(owner(relation)) if one is not relation]
        weights = map(self._weight_of, others) if is_weighted else ()
        return " * ".join([self._reference(relation, column), *weights])

    def weight(self, select: exp.Expr) -> str:
        """SQL for how many of the original's rows a row of its FROM stands for."""
        return " * ".join(map(self._weight_of, self._flow.weighted(select))) or "1L"

    def finish(self, select: exp.Expr) -> None:
        """Drops the items of a SELECT that passes rows on which nothing uses, and adds the new."""
        items, edits = select.expressions, self._edits
        added = self._added.get(id(select), {})
        new = [aliased(sql, name) for sql, name in added.items()]
        kept = [item for item in items if not self._is_dropped(item, select)]
        if not new and len(kept) == len(items):
            return
        first, last = span(items[0])[0], span(items[-1])[1]
        is_one_a_line = len(items) > 1 and "\n" in edits.original[first : span(items[1])[0]]
        between = f",\n{edits.margin(span(items[-1])[0])}" if is_one_a_line else ", "
        if len(kept) == len(items):
            edits.replace(span(items[-1]), between.join([edits.text(span(items[-1])), *new]))
        else:
            texts = [*(edits.text(span(item)) for item in kept), *new]
            edits.replace((first, last), between.join(texts or ["1 AS `cached_one`"]))

    def _is_dropped(self, item: exp.Expr, select: exp.Expr) -> bool:
        if id(item) in self._used_items or not self._flow.passes(select):
            return False
        return any(self._flow.carrier_of(column, select) for column in item.find_all(exp.Column))

    def _stored_value(self, node: exp.Expr) -> str | None:
        traced = None if isinstance(node, exp.Paren) else self._flow.trace(node)
        if traced is None:
            return None
        is_on_rows = not isinstance(node.find_ancestor(exp.Where, exp.Join, exp.Select), exp.Select)
        if is_on_rows and traced.store.is_applied(traced.value):
            return _ALWAYS
        column = traced.store.cell(traced.value)
        return self.carried(traced.path, column) if column else None

    def _keep_correlated(self, query: exp.Expr) -> None:
        select = owner(query)
        for column in query.find_all(exp.Column):
            if not self._flow.scopes.origin(column):
                self.keep(column, select)

    def _weight_of(self, carrier: exp.Expr) -> str:
        name, query = ROW_COUNT, self._flow.query(carrier)
        if store := self._flow.store(carrier):
            store.count_rows()
        elif isinstance(query, exp.Select):
            name = self._pass_on(query, self.weight(query), ROW_COUNT)
        elif query:
            name = self._union_weight(query)
        sql = self._reference(carrier, name)
        return f"COALESCE({sql}, 1)" if is_nullable(carrier) else sql

    def _union_weight(self, union: exp.Expr) -> str:
        if id(union) not in self._union_weights:
            name = self._union_weights[id(union)] = self._names.fresh(ROW_COUNT)
            for part in union.dfs(prune=lambda node: isinstance(node, exp.Select)):
                if isinstance(part, exp.SetOperation) and part.args["distinct"]:
                    raise LeftAloneError(f"it counts rows, some of which are from {shown(part)}")
            for arm in arms(union):
                if not isinstance(arm, exp.Select):
                    raise LeftAloneError(f"it counts rows, some of which are from {shown(arm)}")
                weight = self.weight(arm) if self._flow.passes(arm) else "1L"
                self._added.setdefault(id(arm), {})[weight] = name
        return self._union_weights[id(union)]

    def _pass_on(self, select: exp.Expr, sql: str, wanted: str) -> str:
        """The name under which the SELECT gives that value."""
        starred = self._flow.starred(select)
        if starred and sql == self._reference(starred[0], wanted):
            return wanted
        added = self._added.setdefault(id(select), {})
        if sql not in added:
            is_free = not starred and wanted not in added.values()
            self._names.avoid(wanted)
            added[sql] = wanted if is_free else self._names.fresh(wanted)
        return added[sql]

    def _reference(self, relation: exp.Expr, column: str) -> str:
        if len(self._flow.scopes.relations(owner(relation))) == 1:
            return identifier(column)
        return f"{alias_of(relation)}.{identifier(column)}"


def _can_be_left_out(test: exp.Expr) -> bool:
    """Whether it follows an AND at the top of a WHERE."""
    above = test.parent
    while isinstance(above, exp.And):
        above = above.parent
    is_in_where = isinstance(above, exp.Where) and isinstance(above.parent, exp.Select)
    return is_in_where and test.arg_key == "expression"
