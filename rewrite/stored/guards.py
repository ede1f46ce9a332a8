"""Gives a statement the guards of the stored days that it reads.

They are UNION ALL arms at its top, where no filter or empty join lets an optimiser skip them.
"""

import re
from collections.abc import Callable, Sequence

from sqlglot import exp

from ...core.layout import wrapped
from ...core.query import Query
from ...dialect import statements
from ...dialect.lexer import folded, tokens
from ...dialect.scopes import Scopes, arms, output_name
from ...dialect.spans import body_span, clauses, span
from ..context import Context
from ..edits import Edits
from ..steps import Steps
from ..trees import SORT_CLAUSES, TAIL_CLAUSES, LeftAloneError, is_star, shown
from .values import meaning

# Given the statement's columns, arms that have no rows or fail.
Guards = Callable[[Sequence[str]], Sequence[Query]]

_PLAIN_NAME = re.compile(r"\w{1,40}")


def add_guards(sql: str, tree: statements.Statement, guards: Guards, context: Context) -> str:
    query, edits = _guarded_query(tree), Edits(sql)
    names = _column_names(query, Scopes(tree, context.catalog.find))
    steps = Steps(tree, edits)
    labels = [name if _PLAIN_NAME.fullmatch(name) else f"_c{n}" for n, name in enumerate(names)]
    renderer = steps.own_renderer()
    added = "".join(f"\nUNION ALL\n{renderer.statement(arm)}" for arm in guards(labels))
    if own := tree.steps if isinstance(tree, statements.Inserts) else query.args.get("with_"):
        # Ahead of the user's own steps, one of which may have the table's name.
        after = span(own)[0] + len("WITH")
        gap = len(sql[after:]) - len(sql[after:].lstrip())
        edits.replace((after, after + gap), f"\n{renderer.take_steps()},\n")
    else:
        steps.place(renderer.take_steps(), query)
        steps.write()
    start, end = body_span(query)
    tail = clauses(query, *TAIL_CLAUSES)
    if tail and len(set(map(folded, names))) < len(names):
        raise LeftAloneError("the check for late rows needs a different name for each column")
    # In the 1.0 types, what follows a UNION belongs to its last arm.
    is_for_all_rows = isinstance(query, exp.Select) or context.edition == "2.0"
    if not tail:
        edits.insert(end, added)
    elif is_for_all_rows and _sort_by_names(query, names, edits):
        parts = (node for node in query.iter_expressions() if node.arg_key not in TAIL_CLAUSES)
        edits.insert(start, "SELECT * FROM (\n")
        edits.insert(max(span(node)[1] for node in parts), f"{added}\n) guarded")
    elif isinstance(tree, statements.Query) and clauses(query, *SORT_CLAUSES):
        raise LeftAloneError(
            f"the check for late rows would undo its {shown(tail[0])} (sort by selected columns)"
        )
    else:
        edits.insert(start, "SELECT * FROM (\n")
        edits.insert(end, f"\n) report{added}")
    return edits.text()


def with_short_lines(sql: str, original: str) -> str:
    """Breaks the lines that a rewrite made too long. The user's own stay as they are."""
    if any("\n" in token.text.rstrip() for token in tokens(sql)):
        return sql
    own = {line.rstrip() for line in original.split("\n")}
    return "\n".join(line if line.rstrip() in own else wrapped(line) for line in sql.split("\n"))


def _guarded_query(tree: statements.Statement) -> exp.Expr:
    query = None
    if isinstance(tree, statements.Query | statements.CreateTable):
        query = tree.query
    elif isinstance(tree, statements.Inserts) and not tree.source:
        query = tree.inserts[0].query
    if query is None or isinstance(query, exp.Subquery):
        raise LeftAloneError("the check for late rows needs a SELECT, with no brackets around it")
    return query


def _column_names(query: exp.Expr, scopes: Scopes) -> list[str]:
    first = arms(query)[0]
    if any(isinstance(item, exp.Aliases | exp.Placeholder) for item in first.expressions):
        raise LeftAloneError("the check for late rows needs the statement's columns listed")
    names = []
    for position, item in enumerate(first.expressions):
        names += _starred(item, first, scopes) if is_star(item) else [output_name(item, position)]
    return names


def _starred(star: exp.Expr, select: exp.Expr, scopes: Scopes) -> list[str]:
    qualifier = folded(star.text("table"))
    relations = [r for r in scopes.relations(select) if qualifier in ("", folded(r.alias_or_name))]
    columns = scopes.columns(relations[0]) if len(relations) == 1 else None
    if not columns or star.args.get("except_"):
        raise LeftAloneError("the check for late rows needs the statement's columns listed")
    return list(columns)


def _sort_by_names(query: exp.Expr, names: Sequence[str], edits: Edits) -> bool:
    """Makes its ORDER BY name only output columns, if it can. A LIMIT then skips no guard."""
    if clauses(query, "sort", "distribute", "cluster"):
        return False
    keys = [part.this for order in clauses(query, "order") for part in order.expressions]
    outputs = {folded(name): name for name in names}
    if isinstance(query, exp.Select) and not any(map(is_star, query.expressions)):
        pairs = zip(query.expressions, names, strict=True)
        outputs = {meaning(item.unalias()): name for item, name in pairs} | outputs
    found = [outputs.get(meaning(key)) for key in keys]
    if not keys or not all(name or key.is_int for key, name in zip(keys, found, strict=True)):
        return False
    for key, name in zip(keys, found, strict=True):
        if name and not key.is_int and meaning(key) != folded(name):
            edits.replace(span(key), f"`{name}`")
    return True
