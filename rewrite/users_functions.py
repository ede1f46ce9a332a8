"""Finds a function of the user's own, which a change of Python version would reach too."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from ..dialect import statements
from ..dialect.catalog import Catalog
from ..dialect.lexer import code, has_variable
from .functions import BUILT_IN, built_in

_RUN_EXPRESSIONS = {"SELECT", "UPDATE", "DELETE", "MERGE", "IF", "@"}
_NOT_FUNCTIONS = frozenset(
    """ALL AND AS BETWEEN BY CASE CAST CHAR CUBE DISTINCT ELSE EXCEPT EXISTS FILTER FOR FROM GROUP
    HAVING IN INSERT INTERSECT JOIN LIKE NOT ON OR OVER PARTITION PIVOT ROLLUP SELECT SET SETS
    TABLESAMPLE THEN UNION UNPIVOT USING VALUES VARCHAR WHEN WHERE""".split()  # noqa: SIM905
)


def users_functions(sql: str, statement: statements.Statement, catalog: Catalog) -> Iterator[str]:
    """Those that it may call, also through views."""
    if isinstance(statement, statements.CreateView):
        statement = statements.Query(statement.query)
    elif isinstance(statement, statements.Constant):
        statement = statements.Query(statement.value)
    yield from _called_in(sql, statement)
    for name, view in catalog.tables_read(statement).items():
        if view and (schema := catalog.find(name)):
            yield from _called_in(schema.view, view)


def _called_in(sql: str, statement: statements.Statement) -> Iterable[str]:
    if isinstance(statement, statements.Unread):
        return _in_text(sql)
    return [
        call.name for call in statements.find_all(statement, exp.Anonymous) if not built_in(call)
    ]


def _in_text(sql: str) -> Iterator[str]:
    """With no tree, any word before a bracket may be a function, and any variable may hold one."""
    words = code(sql)
    if not _RUN_EXPRESSIONS.intersection(word.key for word in words):
        return
    for before, word, after in zip(words, words[1:], [*words[2:], None], strict=False):
        is_call = after and after.key == "(" and before.key not in ("TABLE", "INTO", "EXISTS")
        if is_call and word.kind in ("word", "quoted"):
            if word.key not in BUILT_IN | _NOT_FUNCTIONS or before.key in (".", ":"):
                yield word.value
        elif word.kind == "word" and has_variable(word.text):
            yield f"a function in {word.text}"
