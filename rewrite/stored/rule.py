"""Replaces the stored tables of one statement, and rewrites each SELECT that their rows reach."""

from collections.abc import Sequence

from sqlglot import exp

from ...core.layout import indented
from ...core.settings import DECIMAL_SETTINGS
from ...dialect import statements
from ...dialect.lexer import folded
from ...dialect.scopes import Scopes, table_name
from ...dialect.spans import clauses, span
from ..context import Context
from ..edits import Edits
from ..statement import Outcome
from ..trees import (
    LATER_CLAUSES,
    SORT_CLAUSES,
    LeftAloneError,
    alias_of,
    aliases,
    bare,
    columns,
    has_aggregate,
    is_aggregate,
    is_grouped,
    is_star,
    shown,
)
from .cells import Cells
from .checks import check_select, row_expressions
from .flow import Flow
from .store import Store
from .totals import Totals


def places(scopes: Scopes, context: Context) -> dict[str, list[exp.Table]]:
    """Where the statement names each table, by its full name."""
    found: dict[str, list[exp.Table]] = {}
    for table in scopes.tables():
        if isinstance(table.this, exp.Identifier):
            found.setdefault(context.catalog.full_name(table_name(table)), []).append(table)
    return found


def replace_tables(sql: str, scopes: Scopes, stores: Sequence[Store], context: Context) -> Outcome:
    """With no guard yet. Raises `LeftAloneError` unless every use of those tables survives."""
    _check_statement(scopes)
    named = places(scopes, context)
    tables = [(table, store) for store in stores for table in named[store.table]]
    flow = Flow(scopes, {id(table): store for table, store in tables})
    edits = Edits(sql)
    cells = Cells(flow, edits)
    _check_reached(flow)
    selects, settings = statements.find_all(scopes.statement, exp.Select), {}
    for select in filter(flow.carriers, selects):
        check_select(select, flow)
        totals = Totals(select, flow, cells, context)
        _Select(select, flow, cells, totals, edits).rewrite()
        if totals.has_decimal_cast:
            settings = dict(DECIMAL_SETTINGS)
    for table, store in tables:
        relation = indented(store.relation(), edits.margin(span(table)[0])).lstrip()
        if not table.alias:
            relation += f" {alias_of(table)}"
        edits.replace((span(table)[0], span(table.this)[1]), relation)
    # An inner SELECT's edits must be made before an outer one's text is read.
    for select in sorted(selects, key=lambda one: span(one)[1]):
        cells.finish(select)
    return Outcome(edits.text(), settings=settings)


def _check_statement(scopes: Scopes) -> None:
    statement = scopes.statement
    if isinstance(statement, statements.Inserts) and statement.source:
        raise LeftAloneError("a multi-insert has no place for the check for late rows")
    if any(steps.args.get("recursive") for steps in statements.find_all(statement, exp.With)):
        raise LeftAloneError("its WITH is recursive")


def _check_reached(flow: Flow) -> None:
    """Brackets can hide a carrier from the SELECT that it is in."""
    for node in statements.find_all(flow.scopes.statement, exp.Expr):
        if isinstance(node, exp.Table) or (isinstance(node, exp.Subquery) and node.alias):
            holder = node.parent.parent if isinstance(node.parent, exp.From | exp.Join) else None
            if type(holder) is not exp.Select and flow.carries(node):
                raise LeftAloneError(f"{shown(node)} is in a join in brackets")


class _Select:
    def __init__(
        self, select: exp.Expr, flow: Flow, cells: Cells, totals: Totals, edits: Edits
    ) -> None:
        self._select, self._flow, self._cells = select, flow, cells
        self._totals, self._edits = totals, edits
        self._aliases = aliases(select)

    def rewrite(self) -> None:
        select, cells = self._select, self._cells
        for node in row_expressions(select, self._flow):
            cells.rewrite(node)
        for join in clauses(select, "joins"):
            for name in clauses(join, "using"):
                for relation in self._flow.carriers(select):
                    if self._flow.has(relation, folded(name.name)):
                        cells.keep_named(relation, folded(name.name))
        if self._flow.passes(select):
            self._rewrite_passing()
        else:
            self._refuse_stars()
            for item in select.expressions:
                self._visit(item, is_later=False)
                if not has_aggregate(item):
                    cells.keep_name(item)
        for clause in clauses(select, *LATER_CLAUSES):
            self._visit(clause, is_later=True)

    def _rewrite_passing(self) -> None:
        """Other items wait to be asked for."""
        select = self._select
        needs_all = self._flow.needs_all_items(select)
        if needs_all:
            self._refuse_stars()
        items = [item for item in select.expressions if not is_star(item)]
        has_unnamed = not all(isinstance(item, exp.Alias | exp.Column) for item in items)
        if needs_all or has_unnamed or clauses(select, *LATER_CLAUSES):
            for item in items:
                self._cells.use_item(item)

    def _refuse_stars(self) -> None:
        if self._flow.starred(self._select):
            raise LeftAloneError("it needs every column of a * (list those that matter)")

    def _visit(self, node: exp.Expr, *, is_later: bool) -> None:
        """In a clause that `is_later` than the select list, a name may be an alias."""
        call = node.this if isinstance(node, exp.Filter) else node
        if isinstance(node, exp.WithinGroup):
            raise LeftAloneError(f"{shown(node)} needs the table's single rows")
        if is_aggregate(call):
            if is_later:
                self._check_unshadowed(node)
            self._edits.replace(span(node), self._totals.text(node))
        elif isinstance(node, exp.Column) and is_later and self._may_be_alias(node):
            self._visit_alias(node)
        elif isinstance(node, exp.Query | exp.Column) or self._is_plain(node, is_later):
            self._cells.rewrite(node)
        else:
            for part in node.iter_expressions():
                self._visit(part, is_later=is_later)

    def _is_plain(self, node: exp.Expr, is_later: bool) -> bool:
        if is_later and any(map(self._may_be_alias, columns(node))):
            return False
        return not has_aggregate(node)

    def _may_be_alias(self, column: exp.Column) -> bool:
        return not column.table and folded(column.name) in self._aliases

    def _visit_alias(self, column: exp.Column) -> None:
        """It can mean the table's column only if the rows are ungrouped, or grouped by that."""
        sorts = clauses(self._select, *SORT_CLAUSES)
        key = column.parent if isinstance(column.parent, exp.Ordered) else column
        if any(key.parent is clause for clause in sorts):
            return
        grouped = {folded(one.name) for one in columns(*clauses(self._select, "group"))}
        if folded(column.name) in grouped or not is_grouped(self._select):
            self._cells.keep(column, self._select)

    def _check_unshadowed(self, call: exp.Expr) -> None:
        """Within an aggregate, the alias of another aggregate can only be a column."""
        for column in filter(self._may_be_alias, columns(call)):
            item = bare(self._aliases[folded(column.name)])
            is_itself = isinstance(item, exp.Column) and folded(item.name) == folded(column.name)
            if not is_itself and not has_aggregate(item):
                raise LeftAloneError(f"{shown(column)} may be an alias or a column")
