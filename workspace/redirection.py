"""Decides whether a statement can be made to write only scratch tables, and stops its clock."""

from collections.abc import Callable, Set

from sqlglot import exp

from ..core import InputError, Step
from ..dialect import statements
from ..dialect.catalog import Catalog
from ..dialect.lexer import code, folded
from ..dialect.spans import span
from ..rewrite.edits import Edits
from ..rewrite.functions import built_in
from .mentions import table_calls
from .nodes import read_tables

_CLOCKS = {
    "GETDATE": "CAST(FROM_UNIXTIME({}) AS DATETIME)",
    "NOW": "CAST(FROM_UNIXTIME({}) AS DATETIME)",
    "CURRENT_TIMESTAMP": "CAST(FROM_UNIXTIME({}) AS TIMESTAMP)",
    "CURRENT_DATE": "CAST(CAST(FROM_UNIXTIME({}) AS DATETIME) AS DATE)",
    "UNIX_TIMESTAMP": "CAST({} AS BIGINT)",
}
_RESHAPING = (
    statements.RenameTable,
    statements.AddColumns,
    statements.ChangeColumn,
    statements.DropColumns,
)
_ON_TABLES = (statements.Query, statements.Inserts, statements.OnTable, statements.ShowTables)


def check_redirectable(
    step: Step,
    statement: statements.Statement,
    written: Set[str],
    catalog: Catalog,
    exists: Callable[[str], object],
) -> None:
    """`written` are all the tables that the night writes, and `exists` asks the project."""
    if reason := _obstacle(step, statement, written, catalog, exists):
        raise InputError(
            f"{step.name} cannot be redirected to scratch tables, so nothing was run: {reason}. "
            "Leave it out of both versions, or compare them with --local."
        )


def _obstacle(
    step: Step,
    statement: statements.Statement,
    written: Set[str],
    catalog: Catalog,
    exists: Callable[[str], object],
) -> str:
    if isinstance(statement, statements.Unread):
        return f"what a statement with `{statement.what}` writes is not known"
    if isinstance(statement, statements.Assignment | statements.Constant):
        return "it sets a variable of script mode, and statements run one at a time here"
    if not isinstance(statement, _ON_TABLES):
        return "it changes one of the project's functions"
    if "odps.default.schema" in step.settings:
        return "its script sets odps.default.schema (give --schema instead)"
    if isinstance(statement, _RESHAPING) and exists(statement.table):
        return f"it changes the name or the columns of {statement.table}, which the project has"
    for call, table in table_calls(statement):
        if not table:
            return f"the table that its {built_in(call)} asks about is not a constant"
        if built_in(call) != "MAX_PT" and catalog.full_name(table) in written:
            return f"its {built_in(call)} asks about {table}, which the night writes"
    last_parts = {table.rpartition(".")[2] for table in written}
    for table in read_tables(statement, catalog):
        schema = catalog.find(table)
        is_unread_view = schema and isinstance(catalog.view(table), statements.Unread)
        if schema and is_unread_view and last_parts & {folded(w.value) for w in code(schema.view)}:
            return (
                f"the view {table} cannot be read here, and may use a table that the night writes"
            )
    return ""


def stop_clock(statement: statements.Statement, edits: Edits, seconds: int) -> None:
    """Each reading of the clock becomes this Unix time."""
    for call in statements.find_all(statement, exp.Anonymous):
        if built_in(call) in _CLOCKS and not call.expressions:
            edits.replace(span(call), _CLOCKS[built_in(call)].format(seconds))
