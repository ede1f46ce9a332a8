"""Questions about syntax trees."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from ..dialect.lexer import folded, has_variable
from ..dialect.spans import clauses, source
from .functions import AGGREGATES, built_in

SORT_CLAUSES = ("order", "sort", "distribute", "cluster")
LATER_CLAUSES = ("having", "qualify", "windows", *SORT_CLAUSES)
TAIL_CLAUSES = (*SORT_CLAUSES, "limit", "offset")
SOURCE_CLAUSES = ("from_", "joins", "laterals")
RELATIONS = (exp.Table, exp.Subquery, exp.Lateral, exp.Values)
_SOURCES = (exp.From, exp.Join, exp.SetOperation, exp.CTE, exp.Subquery)


class LeftAloneError(Exception):
    """Why an aggregation stays as it is."""


def shown(node: exp.Expr) -> str:
    text = " ".join(source(node).split())
    return text if len(text) <= 60 else f"{text[:57]}..."


def own_nodes(*roots: exp.Expr) -> Iterator[exp.Expr]:
    """All but what is inside a subquery."""
    for root in roots:
        yield from root.dfs(prune=lambda node: isinstance(node, exp.Query))


def bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node


def conjuncts(node: exp.Expr) -> list[exp.Expr]:
    node = bare(node)
    return [*conjuncts(node.this), *conjuncts(node.expression)] if type(node) is exp.And else [node]


def conditions(select: exp.Expr, clause: str) -> list[exp.Expr]:
    """What its WHERE or its HAVING joins with AND."""
    return [test for found in clauses(select, clause) for test in conjuncts(found.this)]


def beside_and(node: exp.Expr, text: str) -> str:
    """A condition's text, in the brackets that it needs to stand beside AND."""
    return f"({text})" if isinstance(node, exp.Or) else text


def is_star(item: exp.Expr) -> bool:
    """sqlglot's own also says so of a subquery that selects a star."""
    return isinstance(item, exp.Star | exp.Column) and item.is_star


def aliases(select: exp.Expr) -> dict[str, exp.Expr]:
    """What each alias of the select list names."""
    return {folded(item.alias): item.this for item in select.expressions if item.alias}


def alias_of(relation: exp.Expr) -> str:
    """What qualifies the columns of a table or subquery, as the user spelled it."""
    return source((relation.args.get("alias") or relation).this)


def clause_of(node: exp.Expr, select: exp.Expr) -> str | None:
    """The name of the SELECT's clause that the node is in."""
    while node.parent and node.parent is not select:
        node = node.parent
    return node.arg_key


def only_filters(relation: exp.Expr) -> bool:
    """Whether it is the right side of a semi or an anti join, which never repeats a row."""
    return isinstance(relation.parent, exp.Join) and relation.parent.kind in ("SEMI", "ANTI")


def branches(node: exp.Expr) -> tuple[list[exp.Expr], list[exp.Expr]] | None:
    """What an IF or a CASE tests, and the values that it picks from."""
    if built_in(node) == "IF" and len(node.expressions) == 3:
        return node.expressions[:1], node.expressions[1:]
    if isinstance(node, exp.Case):
        whens = node.args["ifs"]
        tests = [*clauses(node, "this"), *(when.this for when in whens)]
        return tests, [*(when.args["true"] for when in whens), *clauses(node, "default")]
    return None


def is_project(node: exp.Expr) -> bool:
    """Whether this is the start of a name such as `project.function()`."""
    while isinstance(node.parent, exp.Dot) and node.arg_key == "this":
        node = node.parent
        if isinstance(node.expression, exp.Anonymous):
            return True
    return False


def columns(*roots: exp.Expr) -> list[exp.Column]:
    return [n for n in own_nodes(*roots) if isinstance(n, exp.Column) and not is_project(n)]


def is_windowed(call: exp.Expr) -> bool:
    while isinstance(call.parent, exp.Filter | exp.WithinGroup) and call.arg_key == "this":
        call = call.parent
    return isinstance(call.parent, exp.Window) and call.arg_key == "this"


def is_aggregate(node: exp.Expr) -> bool:
    return built_in(node) in AGGREGATES and not is_windowed(node)


def has_aggregate(node: exp.Expr) -> bool:
    return any(map(is_aggregate, own_nodes(node)))


def is_distinct(call: exp.Expr) -> bool:
    return any(isinstance(argument, exp.Distinct) for argument in call.expressions)


def is_distinct_count(node: exp.Expr) -> bool:
    return built_in(node) == "COUNT" and is_distinct(node)


def distinct_counts(select: exp.Expr) -> list[exp.Expr]:
    parts = clauses(select, "expressions", *LATER_CLAUSES)
    return [node for node in own_nodes(*parts) if is_distinct_count(node)]


def is_set_size(node: exp.Expr) -> bool:
    """Whether it is `SIZE(COLLECT_SET(x))`."""
    if built_in(node) != "SIZE" or [built_in(one) for one in node.expressions] != ["COLLECT_SET"]:
        return False
    collected = node.expressions[0].expressions
    return len(collected) == 1 and not isinstance(collected[0], exp.Distinct)


def set_sizes(select: exp.Expr) -> list[exp.Expr]:
    parts = clauses(select, "expressions", "having", "order")
    return [node for node in own_nodes(*parts) if is_set_size(node)]


def is_grouped(select: exp.Expr) -> bool:
    parts = clauses(select, "expressions", *LATER_CLAUSES)
    return bool(clauses(select, "group", "having")) or any(map(has_aggregate, parts))


def relation_names(nodes: Iterable[exp.Expr]) -> set[str]:
    return {folded(node.alias_or_name) for node in nodes if isinstance(node, RELATIONS)}


def in_expression(query: exp.Expr) -> bool:
    """Whether the query is within one that an expression holds, and so can see outer columns."""
    node: exp.Expr | None = query
    while node:
        if isinstance(node, exp.Subquery) and node.parent and not isinstance(node.parent, _SOURCES):
            return True
        node = node.parent
    return False


def may_be_correlated(query: exp.Expr) -> bool:
    """With no schema, a bare name that is compared with another column may be an outer one."""
    own = relation_names(query.dfs())
    for node in query.dfs():
        if isinstance(node, exp.Column) and node.table and folded(node.table) not in own:
            return True
        for test in conjuncts(node.this) if isinstance(node, exp.Where) else ():
            used = columns(test)
            if len({c.name.lower() for c in used}) > 1 and not all(c.table for c in used):
                return True
    return False


def uses_variables(node: exp.Expr) -> bool:
    """Whether its text is only settled when the script runs."""
    leaves = node.find_all(exp.Literal, exp.Identifier)
    return bool(node.find(exp.Parameter)) or any(has_variable(leaf.name) for leaf in leaves)


def may_coincide(first: exp.Expr, second: exp.Expr) -> bool:
    """Whether some values of their variables would make two expressions the same."""
    return (uses_variables(first) or uses_variables(second)) and _are_alike(first, second)


def _are_alike(first: exp.Expr, second: exp.Expr) -> bool:
    first, second = bare(first), bare(second)
    if any(isinstance(node, exp.Placeholder | exp.Parameter) for node in (first, second)):
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, exp.Column | exp.Literal | exp.Identifier):
        names = first.name, second.name
        return names[0].lower() == names[1].lower() or any(map(has_variable, names))
    if isinstance(first, exp.Anonymous) and first.name.lower() != second.name.lower():
        return False
    ours, theirs = list(first.iter_expressions()), list(second.iter_expressions())
    return len(ours) == len(theirs) and all(map(_are_alike, ours, theirs))
