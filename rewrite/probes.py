"""What a check must know of a statement, before equal rows prove anything."""

from sqlglot import exp

from ..dialect.group_by import SETS
from ..dialect.parser import parse_statement
from ..dialect.scopes import Scopes
from ..dialect.spans import clauses, source
from ..dialect.statements import Inserts, find_all
from .edits import Edits
from .functions import UNREPEATABLE, built_in
from .splice import rows_text
from .trees import has_aggregate


def input_counts(sql: str) -> list[str]:
    """For each innermost total in the statement, a query for the number of rows that it reads."""
    statement = parse_statement(sql)
    scopes, queries = Scopes(statement), []
    for select in filter(_has_total, find_all(statement, exp.Select)):
        shared = statement.source if isinstance(statement, Inserts) and not select.parent else None
        relations = scopes.relations(select)
        inner = [
            (scopes.step(one) or one) if isinstance(one, exp.Table) else one for one in relations
        ]
        if relations and not any(_has_total(s) for one in inner for s in one.find_all(exp.Select)):
            steps = ",\n".join(map(source, scopes.visible_steps(select)))
            query = f"SELECT COUNT(*) FROM {rows_text(select, Edits(sql), shared)}"
            queries.append(f"WITH {steps}\n{query}" if steps else query)
    return queries


def _has_total(select: exp.Select) -> bool:
    """Whether it may give a row when it reads none."""
    if groups := clauses(select, "group"):
        return bool(groups[0].find(*SETS))
    return any(map(has_aggregate, select.expressions))


def is_repeatable(sql: str) -> bool:
    calls = find_all(parse_statement(sql), exp.Anonymous)
    return not any(built_in(call) in UNREPEATABLE for call in calls)
