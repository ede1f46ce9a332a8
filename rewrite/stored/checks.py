"""Refuses a SELECT that could tell a stored row from the rows that it stands for."""

import re
from collections.abc import Iterator

from sqlglot import exp

from ...dialect.spans import clauses
from ..functions import GROUPINGS, SCALARS, UNREPEATABLE, built_in
from ..trees import (
    LATER_CLAUSES,
    LeftAloneError,
    has_aggregate,
    is_aggregate,
    is_grouped,
    is_star,
    is_windowed,
    own_nodes,
    shown,
)
from .flow import Flow
from .relations import windows


def row_expressions(select: exp.Expr, flow: Flow) -> Iterator[exp.Expr]:
    """Those of its lateral views, joins, WHERE and GROUP BY."""
    for relation in flow.scopes.relations(select):
        if isinstance(relation, exp.Lateral):
            yield relation.this
    for join in clauses(select, "joins"):
        yield from clauses(join, "on")
    yield from clauses(select, "where", "group")


def check_select(select: exp.Expr, flow: Flow) -> None:
    _check_relations(select, flow)
    on_rows = list(row_expressions(select, flow))
    outputs = clauses(select, "expressions", *LATER_CLAUSES)
    for node in own_nodes(*on_rows, *outputs):
        _check_node(node)
    for node in own_nodes(*outputs):
        is_table_function = built_in(node) and built_in(node) not in SCALARS | GROUPINGS
        if is_table_function and not (is_aggregate(node) or is_windowed(node)):
            raise LeftAloneError(f"{shown(node)} needs the table's single rows")
    for window in () if is_grouped(select) else windows(select):
        is_whole = not any(window.args.get(part) for part in ("order", "spec", "alias"))
        name = built_in(window.this)
        if not (name == "DENSE_RANK" or (name in ("MIN", "MAX") and is_whole)):
            raise LeftAloneError(f"{shown(window)} needs the table's single rows")
    for item in filter(is_star, select.expressions):
        if item.find(exp.Star).args.get("except_") or len(flow.starred(select)) > 1:
            raise LeftAloneError(f"the columns of {shown(item)} would change (list them)")


def _check_relations(select: exp.Expr, flow: Flow) -> None:
    relations = flow.scopes.relations(select)
    for relation in relations:
        is_bracketed = not isinstance(relation.parent, exp.From | exp.Join)
        if relation.args.get("joins") or (is_bracketed and type(relation) is not exp.Lateral):
            raise LeftAloneError("it has a join in brackets")
    for join in clauses(select, "joins"):
        if join.args.get("method"):
            raise LeftAloneError("a NATURAL join would compare other columns")
    for relation in flow.carriers(select):
        step = flow.scopes.step(relation) if isinstance(relation, exp.Table) else None
        if relation.alias_column_names or (step and step.alias_column_names):
            raise LeftAloneError(f"{relation.alias_or_name} names its columns by their places")
        if not relation.alias_or_name and len(relations) > 1:
            raise LeftAloneError(f"the subquery {shown(relation)} needs an alias")


def _check_node(node: exp.Expr) -> None:
    if built_in(node) in UNREPEATABLE:
        raise LeftAloneError(f"{shown(node)} gives another value for each of the table's rows")
    if isinstance(node, exp.Anonymous) and not built_in(node) and not has_aggregate(node):
        raise LeftAloneError(
            f"{shown(node)} is not built in, so it may be an aggregate or vary from row to row"
        )
    if isinstance(node, exp.Placeholder):
        holder = node.find_ancestor(exp.Predicate, exp.Anonymous, exp.Cast, exp.Select)
        if isinstance(holder, exp.Select) or (holder and is_aggregate(holder)):
            raise LeftAloneError(f"{shown(node)} may stand for any column, condition or aggregate")
    if type(node) is exp.Column and not node.is_star and not re.fullmatch(r"\w+", node.name):
        raise LeftAloneError(f"{shown(node)} may stand for any columns")
    if isinstance(node, exp.Lambda):
        raise LeftAloneError(f"the names in {shown(node)} may hide columns")
