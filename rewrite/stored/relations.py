"""How the relations of a statement are joined, and who reads each query."""

from sqlglot import exp

from ...dialect.scopes import Scopes
from ...dialect.spans import clauses
from ..trees import LATER_CLAUSES, only_filters, own_nodes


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


def windows(select: exp.Expr) -> list[exp.Window]:
    nodes = own_nodes(*clauses(select, "expressions", *LATER_CLAUSES))
    return [node for node in nodes if isinstance(node, exp.Window) and node.args.get("over")]


def readers(query: exp.Expr, scopes: Scopes) -> list[exp.Expr] | None:
    """The relations that stand for a whole query. None if it is used in some other way."""
    parent = query.parent
    if isinstance(parent, exp.CTE):
        return list(scopes.readers(parent))
    if isinstance(parent, exp.Subquery):
        if isinstance(parent.parent, exp.From | exp.Join) and parent.arg_key == "this":
            return [parent]
        return None if clauses(parent, "limit", "offset") else readers(parent, scopes)
    return None
