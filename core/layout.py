"""Indents SQL and breaks its long lines. Only the space between tokens changes."""

import re
from collections.abc import Iterator

from .text import STRING, TEMPLATE, VARIABLE

INDENT = "    "
WIDTH = 120

_PIECE = re.compile(
    rf"(?sx) --.* | /\*.*?\*/ | {TEMPLATE.pattern} | {STRING} | `[^`]*` | {VARIABLE.pattern} | ."
)
_BEFORE_WORD = re.compile(r" (AND|OR|WHEN|THEN|ELSE|END|ON)\b")
_BEFORE_OPERATOR = re.compile(r" (AS|BETWEEN|OVER|RLIKE|<=>|<>|[<>]=?|[-+=]) ")
# A head shorter than this would leave nearly all of the line to break again.
_SHORTEST_HEAD = 30


def indented(sql: str, margin: str = INDENT) -> str:
    """textwrap.indent would also break a line at U+2028, even inside a string."""
    return margin + sql.replace("\n", f"\n{margin}")


def lines(*parts: str) -> str:
    """The parts that are not empty, one a line."""
    return "\n".join(filter(None, parts))


def nested(sql: str) -> str:
    return f"(\n{indented(sql)}\n)"


def wrapped(sql: str) -> str:
    """No line passes `WIDTH` unless one token does. No token may span lines."""
    return "\n".join(part for line in sql.split("\n") for part in _broken(line))


def _broken(line: str) -> Iterator[str]:
    if len(line) <= WIDTH:
        yield line
        return
    own_margin = " " * (len(line) - len(line.lstrip(" ")))
    # The items of a list line up. The rest of anything else is indented.
    is_list = re.match(r" *(NULL AS )?[`\w.]+,", line)
    next_margin = own_margin if is_list else own_margin + INDENT
    margin, start = own_margin, len(own_margin)
    passed: list[tuple[int, int]] = []
    for position, cost in [*_gaps(line), (len(line), 0)]:
        while passed and len(margin) + position - start > WIDTH:
            far_enough = [gap for gap in passed if gap[0] - start >= _SHORTEST_HEAD] or passed
            end = min(reversed(far_enough), key=lambda gap: gap[1])[0]
            yield margin + line[start:end]
            margin, start = next_margin, end + 1
            passed = [gap for gap in passed if gap[0] > end]
        if position > start:
            passed.append((position, cost))
    yield margin + line[start:]


def _gaps(line: str) -> Iterator[tuple[int, int]]:
    """Each space between tokens, and how badly a break there would read."""
    depth = 0
    for piece in _PIECE.finditer(line):
        position = piece.start()
        if piece[0] in ("(", ")"):
            depth += 1 if piece[0] == "(" else -1
        elif piece[0] == " ":
            if line[position - 1] == "," or _BEFORE_WORD.match(line, position):
                yield position, 2 * depth
            elif _BEFORE_OPERATOR.match(line, position):
                yield position, 2 * depth + 1
            else:
                yield position, 2 * depth + 6
