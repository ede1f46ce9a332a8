"""A parser's place among the tokens, and what it says when it cannot go on."""

import re
from collections.abc import Callable, Container, Iterable
from typing import NoReturn, TypeVar

from sqlglot import exp

from ..core import InputError
from ..core.limits import MAX_NESTING, MAX_TOKENS, check
from .lexer import Token, has_variable, position
from .statements import Node

T = TypeVar("T")

_NESTING = {"(": 1, "[": 1, "CASE": 1, ")": -1, "]": -1, "END": -1}
_RESERVED = re.compile("AND|AS|DISTINCT|ELSE|FROM|HAVING|JOIN|NOT|ON|OR|SELECT|THEN|WHEN|WHERE")
# Where the parser stops at one of these, alone or after the token before it, the SQL may be right.
_UNREAD = re.compile(
    r"\S* (?P<word>TABLESAMPLE|PIVOT|UNPIVOT|ILIKE|ESCAPE|IGNORE|RESPECT|EXCLUDE|USING|REPLACE|"
    r"ZORDER|@)|> >|DISTINCT ON|VERSION AS|TIMESTAMP AS"
)


class UnreadError(InputError):
    """Syntax that has no tree here."""

    def __init__(self, what: str) -> None:
        super().__init__(f"`{what}` is not supported here.")
        self.what = what


class Cursor:
    def __init__(self, sql: str, tokens: Iterable[Token], place: str = "") -> None:
        """`place` follows the line and column in an error."""
        self.sql, self._place = sql, place
        self._tokens: list[Token] = []
        nesting = 0
        for token in tokens:
            if token.kind == "control":
                raise UnreadError(" ".join(token.text.split())[:80])
            last = self._tokens[-1].key if self._tokens else ""
            if token.kind != "comment" and (token.kind != "hint" or last == "SELECT"):
                self._tokens.append(token)
            if step := _NESTING.get(token.key):
                nesting += step
                check(nesting, MAX_NESTING, "nested brackets and CASEs", "Name parts with WITH.")
        check(len(self._tokens), MAX_TOKENS, "tokens in a statement", "Put long lists in a table.")
        end = self._tokens[-1].end if self._tokens else 0
        self._tokens += [Token("", "", "end", end, end)] * 4
        self._at, self.token, self.previous = 0, self._tokens[0], self._tokens[-1]

    def ahead(self, count: int = 1) -> Token:
        return self._tokens[self._at + count]

    def advance(self) -> Token:
        self._at += 1
        self.previous, self.token = self.token, self._tokens[self._at]
        return self.previous

    def take(self, *keys: str) -> bool:
        """Pass these tokens, if they all come next."""
        if self.token.key != keys[0] or any(self.ahead(n).key != key for n, key in enumerate(keys)):
            return False
        for _ in keys:
            self.advance()
        return True

    def take_one(self, keys: Container[str]) -> str:
        return self.advance().key if self.token.key in keys else ""

    def expect(self, *keys: str) -> None:
        if not self.take(*keys):
            self.fail(f"Expected {' '.join(keys)}")

    def listed(self, read: Callable[[], T], separator: str = ",") -> list[T]:
        items = [read()]
        while self.take(separator):
            items.append(read())
        return items

    def bracketed(self, read: Callable[[], T], *, empty: bool = False) -> list[T]:
        self.expect("(")
        items = [] if empty and self.token.key == ")" else self.listed(read)
        self.expect(")")
        return items

    def node(self, kind: type[Node], start: int, /, **parts: object) -> Node:
        """A node that runs from `start` to the end of the last token passed."""
        return self.spanning(kind(**parts), start)

    def spanning(self, node: Node, start: int) -> Node:
        node.meta.update(span=(start, self.previous.end), sql=self.sql)
        return node

    def at_name(self) -> bool:
        return self.token.kind in ("word", "quoted") and not _RESERVED.fullmatch(self.token.key)

    def name(self, *, kinds: Container[str] = ()) -> exp.Identifier:
        """Where nothing else can come, any token of these `kinds` will do."""
        if not (self.at_name() or self.token.kind in kinds):
            self.fail("Expected a name")
        token = self.advance()
        return self.node(exp.Identifier, token.start, this=token.value, quoted=token.kind != "word")

    def fail(self, reason: str) -> NoReturn:
        token = self.token
        if unread := _UNREAD.fullmatch(f"{self.previous.key} {token.key}"):
            self.unread(token.start if unread["word"] else self.previous.start)
        # A variable may stand for a whole clause.
        if token.kind == "word" and has_variable(token.text):
            self.unread(token.start)
        if self._at == 1 and self.previous.kind == "word" and has_variable(self.previous.text):
            self.unread(self.previous.start)
        near = self.sql[max(token.start - 30, self._tokens[0].start) : token.end][:100]
        raise InputError(
            f"Syntax error on {position(self.sql, token.start)}{self._place}, "
            f"at `{' '.join(near.split())}`: {reason}."
        )

    def unread(self, start: int) -> NoReturn:
        raise UnreadError(" ".join(self.sql[start : self.token.end].split())[-80:])
