"""Changes to a text, by position."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from typing import Self

from sqlglot import exp

from ..core.layout import indented
from ..dialect import spans
from ..dialect.lexer import Span, indentable, tokens

_JOINS_WORDS = re.compile(r"\w\w|``")


class Edits:
    """Positions are always those of the original."""

    def __init__(self, original: str) -> None:
        self.original = original
        self._made: list[tuple[int, int, str]] = []

    @classmethod
    def of(cls, node: exp.Expr) -> Self:
        """For the text that the node was parsed from."""
        return cls(node.meta["sql"])

    def replace(self, span: Span, text: str) -> None:
        """It takes the place of any edits that it covers."""
        self._made[self._within(span)] = [(*span, text)]

    def insert(self, position: int, text: str) -> None:
        """It comes after earlier insertions at that place, and ahead of text that starts there."""
        self._made.insert(self._after_insertions(position), (position, position, text))

    def insert_lines(self, position: int, text: str) -> None:
        """On lines of their own, indented as the position's line is."""
        before, margin = self.line_before(position), self.margin(position)
        block = f"{indented(text, margin)}\n{margin}"
        if not before.strip() or self.text((position, position), with_end=True):
            self.insert(position, block.removeprefix(margin))
            return
        blank = (position - len(before) + len(before.rstrip()), position)
        if self.text(blank).isspace():  # or else something was inserted there
            self.replace(blank, "")
        self.insert(position, f"\n{block}")

    def text(self, span: Span | None = None, *, with_end: bool = False) -> str:
        """That part, as it now reads. Only `with_end` does it have what was inserted at its end."""
        done, last = span or (0, len(self.original))
        within = self._within((done, last))
        if with_end or not span:
            within = slice(within.start, self._after_insertions(last))
        parts = []
        for start, end, text in self._made[within]:
            parts += [self.original[done:start], text]
            done = end
        spaced = [""]
        for part in filter(None, [*parts, self.original[done:last]]):
            spaced.append(" " + part if _JOINS_WORDS.match(spaced[-1][-1:] + part[0]) else part)
        return "".join(spaced)

    def excerpt(self, span: Span) -> str:
        """That part as it now reads, ready to be indented into generated SQL."""
        text = self.text(span)
        if "\n" not in text:
            return text
        old_margin = self.margin(span[0])
        lines = (line.removesuffix("\r") for line in indentable(text).split("\n"))
        return "\n".join(line.removeprefix(old_margin) for line in lines if line.strip())

    def new_position(self, position: int) -> int | None:
        """Where that character now is, unless it was replaced."""
        if any(start <= position < end for start, end, _ in self._made):
            return None
        return len(self.text((0, position + 1))) - 1

    def line_before(self, position: int) -> str:
        """What the original has ahead of the position, on its line."""
        return self.original[self.original.rfind("\n", 0, position) + 1 : position]

    def margin(self, position: int) -> str:
        """The indentation of the line that the position is on."""
        line = self.line_before(position)
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _within(self, span: Span) -> slice:
        return slice(bisect_left(self._made, (span[0],)), bisect_left(self._made, (span[1],)))

    def _after_insertions(self, position: int) -> int:
        return bisect_right(self._made, (position, position), key=lambda edit: edit[:2])


def excerpt(node: exp.Expr) -> str:
    """The node as it was written, ready to be indented into generated SQL."""
    return Edits.of(node).excerpt(spans.span(node))


def comments(sql: str) -> Counter[str]:
    """Each on one line."""
    found = tokens(sql) if "--" in sql or "/*" in sql or "{#" in sql else ()
    return Counter(" ".join(token.text.split()) for token in found if token.kind == "comment")
