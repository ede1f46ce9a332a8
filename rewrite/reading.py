"""Cuts a user's script into parsed statements."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..core import InputError, Step
from ..dialect import statements
from ..dialect.lexer import Span, code
from ..dialect.parser import parse_statement
from ..dialect.script import placed_steps

# A first line that names an interpreter, a here-document, or a call of a SQL client.
_SHELL = re.compile(
    r"""(?mx) \A \ufeff? \#! | <<-? [ ]* ['"]? [A-Za-z_]\w* ['"]? (?: [ ]* [|>] .* )? [ \r]* $
    | ^ (?! [ \t]* -- ) [^'"\n]*? (?i: hive | beeline | odpscmd | spark-sql | impala-shell )
      \}? [ ] (?: .* [ ] )? -[efq] (?= [ "'] )"""
)


@dataclass(frozen=True)
class Parsed:
    """A statement other than a SET. The positions in its tree count from its own start."""

    span: Span
    line: int
    sql: str
    settings: Mapping[str, str]
    tree: statements.Statement
    error: str = ""


def read_statements(sql: str) -> list[Parsed]:
    """One with a syntax error is `Unread`, and has the `error`, unless all have one."""
    try:
        found = [_parsed(sql, *placed) for placed in placed_steps(sql)]
    except InputError:
        _refuse_shell(sql)
        raise
    if any(isinstance(one.tree, statements.Unread) for one in found):
        _refuse_shell(sql)
    if found and all(one.error for one in found):
        raise InputError(found[0].error)
    return found


def _refuse_shell(text: str) -> None:
    if sign := _SHELL.search(text):
        line = text.count("\n", 0, sign.start()) + 1
        raise InputError(
            f"This is not SQL: line {line} belongs to a shell script. Save the SQL that it runs as "
            "a .sql file, with its variables spelled ${name}, and rewrite that."
        )


def _parsed(sql: str, step: Step, span: Span, line: int) -> Parsed:
    unread = Parsed(span, line, step.sql, step.settings, statements.Unread(step.sql))
    try:
        return replace(unread, tree=parse_statement(step.sql)) if code(step.sql) else unread
    except InputError:
        column = span[0] - sql.rfind("\n", 0, span[0]) - 1
        try:  # again in its place, so that the error has the script's line and column
            parse_statement("\n" * (line - 1) + " " * column + step.sql, place="")
        except InputError as error:
            return replace(unread, error=str(error))
        raise
