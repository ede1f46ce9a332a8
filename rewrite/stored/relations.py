"""How the relations of a statement are joined, and who reads each query."""

from sqlglot import exp

from ...dialect.scopes import Scopes
from ...dialect.spans import clauses
from ...dialect.statements import query_trees
from ..trees import LATER_CLAUSES, has_aggregate, only_filters, own_nodes


def selects(scopes: Scopes) -> list[exp.Select]:
    return [one for tree in query_trees(scopes.statement) for one in tree.find_all(exp.Select)]


def owner(relation: exp.Expr) -> exp.Select:
    select = relation.find_ancestor(exp.Select)
    assert select
    return select


def own_join(relation: exp.Expr) -> exp.Join | None:
    return relation.parent if isinstance(relation.parent, exp.Join) else None


def is_nullable(relation: exp.Expr) -> bool:
    """Whether an outer join may put NULLs in place of its row."""
    joins, join = clauses(owner(relation), "joins"), own_join(relation)
    if join and join.side in ("LEFT", "FULL") and not only_filters(relation):
        return True
    later = joins[(join.index or 0) + 1 :] if join else joins
    return any(one.args.get("side") in ("RIGHT", "FULL") for one in later)


def is_aggregated(select: exp.Expr) -> bool:
    parts = clauses(select, "expressions", *LATER_CLAUSES)
    return bool(clauses(select, "group", "having")) or any(map(has_aggregate, parts))


def windows(select: exp.Expr) -> list[exp.Window]:
    nodes = own_nodes(*clauses(select, "expressions", *LATER_CLAUSES))
    return [node for node in nodes if isinstance(node, exp.Window) and node.args.get("over")]


def is_star(item: exp.Expr) -> bool:
    return isinstance(item, exp.Star) or (type(item) is exp.Column and item.is_star)


def readers(query: exp.Expr, scopes: Scopes) -> list[exp.Expr] | None:
    """The relations that stand for a whole query. None if it is used in some other way."""
    parent = query.parent
    if isinstance(parent, exp.CTE):
        trees = query_trees(scopes.statement)
        tables = (table for tree in trees for table in tree.find_all(exp.Table))
        return [table for table in tables if scopes.step(table) is parent]
    if isinstance(parent, exp.Subquery):
        if isinstance(parent.parent, exp.From | exp.Join) and parent.arg_key == "this":
            return [parent]
        return None if clauses(parent, "limit", "offset") else readers(parent, scopes)
    return None
