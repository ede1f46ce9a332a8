"""What a SELECT reads, and whether two read the same, whatever they call their tables."""

from collections.abc import Hashable, Iterator, Mapping

from sqlglot import exp

from ...dialect.lexer import folded
from ...dialect.scopes import own_relations, table_name
from ...dialect.spans import clauses, source
from ..edits import Edits
from ..forms import form_of
from ..functions import UNREPEATABLE, built_in
from ..splice import span_of
from ..trees import (
    RELATIONS,
    SOURCE_CLAUSES,
    TAIL_CLAUSES,
    own_nodes,
)


def owner(column: exp.Column) -> exp.Expr | None:
    """The relation that a column's qualifier names, in its own SELECT or in one around it."""
    select = column.find_ancestor(exp.Select) if column.table else None
    while select:
        for relation in own_relations(select):
            if folded(relation.alias_or_name) == folded(column.table):
                return relation
        select = select.find_ancestor(exp.Select)
    return None


def query_of(relation: exp.Expr, steps: Mapping[str, exp.Expr]) -> exp.Expr | None:
    """The SELECT of a subquery or of one of these steps, if nothing else is attached to it."""
    query = relation
    if isinstance(query, exp.Table):
        query = steps.get(table_name(query), query)
    while isinstance(query, exp.Subquery) and not clauses(query, "joins", *TAIL_CLAUSES):
        query = query.this
    is_bare = not relation.alias_column_names and not relation.args.get("laterals")
    return query if type(query) is exp.Select and is_bare else None


def is_plain(select: exp.Expr, *, may_be_distinct: bool = False) -> bool:
    """Whether it only filters, groups and works out values, which are the same each time."""
    if clauses(select, "qualify", "windows", *TAIL_CLAUSES) or not select.args.get("from_"):
        return False
    if select.args.get("distinct") and not may_be_distinct:
        return False
    if any("materialize" in source(hint).lower() for hint in clauses(select, "hint")):
        return False
    if any(isinstance(node, exp.Window) for node in own_nodes(*select.expressions)):
        return False
    parts = clauses(select, "expressions", *SOURCE_CLAUSES, "where", "group", "having")
    calls = (call for part in parts for call in part.find_all(exp.Anonymous))
    return not any(built_in(call) in UNREPEATABLE for call in calls)


def omits_columns(star: exp.Expr) -> bool:
    """Whether a select item is `* EXCEPT (...)`."""
    return any(node.args.get("except_") for node in star.find_all(exp.Star))


def from_text(select: exp.Expr) -> str:
    """All that follows the word FROM, up to WHERE."""
    text = Edits.of(select).excerpt(span_of(select, *SOURCE_CLAUSES))
    return text[len("FROM") :].lstrip(" ")


def tables_under(select: exp.Expr, steps: Mapping[str, exp.Expr]) -> Iterator[str]:
    """Those of its FROM, also through subqueries and these steps."""
    pending, unseen = clauses(select, *SOURCE_CLAUSES), dict(steps)
    while pending:
        for name in map(table_name, pending.pop(0).find_all(exp.Table)):
            if name in unseen:
                pending.append(unseen.pop(name))
            elif name not in steps:
                yield name


def source_form(select: exp.Expr) -> Hashable:
    """Equal for two SELECTs whose FROM clauses differ only in aliases, letter case and layout."""
    parts = clauses(select, *SOURCE_CLAUSES)
    found = (node for part in parts for node in part.dfs() if isinstance(node, RELATIONS))
    numbers = {id(relation): number for number, relation in enumerate(found)}

    def form(node: exp.Expr) -> Hashable:
        if isinstance(node, exp.TableAlias):
            return tuple(map(form, node.columns)) or None
        if isinstance(node, exp.Column):
            return form(node.this), numbers.get(id(owner(node)), folded(node.table))
        return form_of(node, form)

    return tuple(map(form, parts))
