"""Cuts a user's script into statements and settings."""

import re
from collections.abc import Iterator
from itertools import pairwise

from ..core import InputError, Script, Step
from ..core.limits import MAX_SQL_BYTES, MAX_STATEMENTS, check
from .lexer import Span, outer_words, tokens

_SET = re.compile(r"(?is)set\s+([\w.]+)\s*=\s*(.*)")
_FIRST_WORDS = re.compile(
    "SELECT|INSERT|WITH|FROM|VALUES|CREATE|DROP|ALTER|TRUNCATE|UPDATE|DELETE|MERGE|SET|USE|SHOW|"
    "DESC|DESCRIBE|ADD"
)


def statement_spans(sql: str) -> Iterator[Span]:
    """Each statement, less its semicolon and outer comments."""
    start, end = None, 0
    for token in tokens(sql + "\n;"):
        if token.text == ";":
            if start is not None:
                yield start, end
            start = None
        elif token.kind != "comment" and token.text != "\ufeff":
            start, end = token.start if start is None else start, token.end
            if end - start > MAX_SQL_BYTES:
                raise InputError("A statement is over MaxCompute's limit of 2 MB of text.")


def read_script(sql: str) -> Script:
    return Script(tuple(step for step, _, _ in placed_steps(sql)))


def placed_steps(sql: str) -> Iterator[tuple[Step, Span, int]]:
    """Each statement but a SET, with its span and line. A SET applies to those after it."""
    settings: dict[str, str] = {}
    count, line, counted = 0, 1, 0
    for start, end in statement_spans(sql):
        statement, line, counted = sql[start:end], line + sql.count("\n", counted, start), start
        if setting := _SET.fullmatch(statement):
            _check_one_setting(statement, line)
            settings[setting[1].lower()] = setting[2]
        else:
            count += 1
            check(count, MAX_STATEMENTS, "statements", "Split the script, or load a file.")
            yield Step(f"statement at line {line}", statement, dict(settings)), (start, end), line


def _check_one_setting(statement: str, line: int) -> None:
    """A value runs to the next semicolon, so with none it would swallow a statement."""
    assignment = statement[statement.index("=") :]
    for before, word in pairwise(outer_words(assignment)):
        new_line = "\n" in assignment[before.end : word.start]
        if _FIRST_WORDS.fullmatch(word.key):
            runs_on = new_line or before.text not in "=,.:/-"
        else:  # only a list or JSON goes on over several lines
            runs_on = new_line and before.text not in "=,{[" and word.text not in "}]"
        if runs_on:
            raise InputError(
                f"The SET on line {line} runs on into {word.text[:40]!r}: end it with a semicolon."
            )
