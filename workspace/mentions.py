"""Where a statement names its tables, so that others can be put in their place."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from ..dialect import statements
from ..dialect.lexer import Span, code
from ..dialect.scopes import Scopes, table_name
from ..dialect.spans import source, span
from ..rewrite.edits import Edits
from ..rewrite.functions import built_in

_TABLE_FUNCTIONS = ("MAX_PT", "TABLE_EXISTS", "PARTITION_EXISTS")
_BEFORE_NAME = ("INSERT", "CREATE", "ALTER", "DROP", "TABLE", "INTO", "IF", "NOT", "EXISTS")

# Gives the SQL to put in the place of a table's name, or None to leave it.
Renamer = Callable[[str], str | None]


def table_calls(statement: statements.Statement) -> Iterator[tuple[exp.Anonymous, str]]:
    """Each call that is given a table's name as text. The name is empty if it is worked out."""
    for call in statements.find_all(statement, exp.Anonymous):
        if built_in(call) in _TABLE_FUNCTIONS and call.expressions:
            name = call.expressions[0]
            yield call, name.name.replace("`", "") if name.is_string else ""


def rename_reads(statement: statements.Statement, edits: Edits, rename: Renamer) -> None:
    """A table that had no alias gets its old name as one."""
    for table in Scopes(statement).tables():
        if isinstance(table.this, exp.Identifier) and (text := rename(table_name(table))):
            alias = "" if table.alias else f" {source(table.this)}"
            edits.replace((span(table.parts[0])[0], span(table.this)[1]), text + alias)


def rename_writes(statement: statements.Statement, edits: Edits, rename: Renamer) -> None:
    """The tables that it writes or defines, and the one that a new table is LIKE."""
    named: list[tuple[int, list[str]]] = []
    if isinstance(statement, statements.Inserts):
        named = [(insert.span[0], [insert.table]) for insert in statement.inserts]
    elif isinstance(statement, statements.CreateTable) and statement.like:
        named = [(statement.span[0], [statement.table, statement.like])]
    elif isinstance(statement, statements.OnTable):
        named = [(statement.span[0], [statement.table])]
    for position, names in named:
        for name in names:
            place = _name_span(edits.original, name, position)
            position = place[1]
            if text := rename(name):
                edits.replace(place, text)


def _name_span(sql: str, name: str, start: int) -> Span:
    """The first place where the name is spelled, past the keyword that stands at `start`."""
    words = [word for word in code(sql) if word.start >= start][1:]
    length = 2 * name.count(".") + 1
    for at, word in enumerate(words):
        spelled = words[at : at + length]
        if word.key not in _BEFORE_NAME and "".join(part.value for part in spelled) == name:
            return word.start, spelled[-1].end
    raise AssertionError(f"the parser found {name}, so the text must have it")
