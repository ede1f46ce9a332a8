"""Rewrites a script, statement by statement. What is not rewritten is copied."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..dialect import statements
from ..dialect.catalog import Catalog
from ..dialect.lexer import code, folded
from ..rollup.cache import Cache
from .context import Context, Options
from .decision import Decision
from .output import Output, refuse_generated
from .reading import Parsed, read_statements
from .statement import Outcome, outcome_of
from .users_functions import users_functions

_DBT_TABLE = re.compile(r"\{\{-?\s*(ref|source)\s*\(")


@dataclass(frozen=True)
class Rewritten:
    """`str()` gives `sql`. `settings` are those that were added to it, and it reads `caches`."""

    original: str
    sql: str
    decisions: tuple[Decision, ...]
    settings: Mapping[str, str]
    catalog: Catalog = field(default_factory=Catalog, repr=False, compare=False)
    caches: tuple[Cache, ...] = ()

    def __str__(self) -> str:
        return self.sql

    @property
    def errors(self) -> list[Decision]:
        """One for each statement that has a syntax error."""
        return [decision for decision in self.decisions if decision.is_error]


def in_context(sql: str, options: Options, catalog: Catalog) -> Iterator[tuple[Parsed, Context]]:
    """Each statement, with a catalog that has learnt from those before it."""
    refuse_generated(sql)
    parsed = read_statements(sql)
    function = next(_users_functions(parsed, catalog.for_script()), "")
    written = frozenset(name for one in parsed for name in _written(one))
    is_dbt_model, catalog = bool(_DBT_TABLE.search(sql)), catalog.for_script()
    for one in parsed:
        yield one, Context(options, catalog, one.settings, function, written, is_dbt_model)
        catalog.learn(one.sql, one.tree)


def rewrite_script(
    sql: str,
    options: Options,
    catalog: Catalog | None = None,
    name: str = "a script",
    rewriter: Callable[[Parsed, Context], Outcome] = outcome_of,
) -> Rewritten:
    """`name` is the file's, for the header."""
    catalog = catalog or Catalog()
    output, decisions = Output(sql, name), []
    for statement, context in in_context(sql, options, catalog):
        outcome = rewriter(statement, context)
        if excess := output.add(statement, outcome, context):
            decisions += [Decision(d.line, "", excess) if d.plan else d for d in outcome.decisions]
        else:
            decisions += outcome.decisions
    return Rewritten(sql, output.text(), tuple(decisions), output.settings, catalog)


def _users_functions(parsed: Sequence[Parsed], catalog: Catalog) -> Iterator[str]:
    for one in parsed:
        yield from users_functions(one.sql, one.tree, catalog)
        catalog.learn(one.sql, one.tree)


def _written(statement: Parsed) -> list[str]:
    names = statements.written_tables(statement.tree)
    if isinstance(statement.tree, statements.Unread):  # such as UPDATE or MERGE
        names = [word.value for word in code(statement.sql)]
    return [folded(name.rpartition(".")[2]) for name in names]
