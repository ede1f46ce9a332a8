"""A user's statement on its way through the merges, which remembers the user's line numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from ..dialect.lexer import folded, tokens
from ..dialect.parser import parse_statement
from ..dialect.scopes import Scopes, table_name
from ..dialect.spans import body_span, clauses, source, span
from ..dialect.statements import Statement, find_all
from .edits import Edits, comments
from .reading import Parsed


@dataclass(frozen=True)
class Merge:
    """The SELECTs on `lines` are now one aggregation of `tables`, in the WITH step `step`."""

    lines: Sequence[int]
    what: str
    tables: Sequence[str]
    step: str


@dataclass(frozen=True)
class Draft:
    """`lines` has the user's line for each SELECT, by its start. `declined` is by line."""

    sql: str
    tree: Statement
    lines: Mapping[int, int]
    users_steps: frozenset[str]
    merges: Sequence[Merge] = ()
    declined: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, statement: Parsed) -> Draft:
        starts = map(start_of, find_all(statement.tree, exp.Select))
        found = {start: statement.line + statement.sql.count("\n", 0, start) for start in starts}
        names = frozenset(folded(step.alias) for step in find_all(statement.tree, exp.CTE))
        return cls(statement.sql, statement.tree, found, names)

    @cached_property
    def selects(self) -> list[exp.Select]:
        """In the order of the text."""
        return sorted(find_all(self.tree, exp.Select), key=start_of)

    def line_of(self, select: exp.Expr) -> int:
        return self.lines[start_of(select)]

    def merge_in(self, select: exp.Expr) -> Merge | None:
        """The merge whose aggregation this is."""
        step = select.parent.alias if isinstance(select.parent, exp.CTE) else ""
        return next((merge for merge in self.merges if merge.step == step), None)

    def steps_at(self, query: exp.Expr) -> dict[str, exp.Expr]:
        """The WITH steps that the query can read, by name."""
        own = [step for steps in clauses(query, "with_") for step in steps.expressions]
        return {
            folded(step.alias): step for step in [*Scopes(self.tree).visible_steps(query), *own]
        }

    def copyable_steps(self, query: exp.Expr) -> dict[str, exp.Expr]:
        """The queries of the user's steps that would read the same tables in that place."""
        steps = self.steps_at(query)
        names = list(steps)
        return {
            name: step.this
            for position, (name, step) in enumerate(steps.items())
            if name in self.users_steps
            and not step.alias_column_names
            and set(map(table_name, step.find_all(exp.Table))).isdisjoint(names[position:])
        }

    def edited(self, edits: Edits, merges: Sequence[Merge] = ()) -> Draft:
        """With those edits, and without the user's steps that they leave unread."""
        never_read = {folded(step.alias) for step in _unread_steps(self.tree)}
        draft = self._parsed_again(edits, merges)
        while unread := [s for s in _unread_steps(draft.tree) if folded(s.alias) not in never_read]:
            draft = draft._parsed_again(_dropping(unread))
        return draft

    def _parsed_again(self, edits: Edits, merges: Sequence[Merge] = ()) -> Draft:
        """A SELECT that was moved is known by its text. A new one gets the line of its merge."""
        sql = edits.text()
        draft = replace(self, sql=sql, tree=parse_statement(sql), merges=[*self.merges, *merges])
        new_line = merges[0].lines[0] if merges else min(self.lines.values())
        by_text = {_text(select): self.line_of(select) for select in reversed(self.selects)}
        kept = {edits.new_position(start): line for start, line in self.lines.items()}
        found = {}
        for select in draft.selects:
            merge = draft.merge_in(select)
            line = merge.lines[0] if merge else by_text.get(_text(select), new_line)
            found[start_of(select)] = kept.get(start_of(select), line)
        return replace(draft, lines=found)


def start_of(select: exp.Expr) -> int:
    """Where its word SELECT is."""
    return body_span(select)[0]


def _text(select: exp.Expr) -> str:
    return " ".join(source(select).split())


def _unread_steps(statement: Statement) -> list[exp.CTE]:
    scopes = Scopes(statement)
    read = {id(scopes.step(table)) for table in find_all(statement, exp.Table)}
    return [step for step in find_all(statement, exp.CTE) if id(step) not in read]


def _dropping(unread: Sequence[exp.CTE]) -> Edits:
    """Drops those of the steps that share the first one's WITH. Their comments stay."""
    edits, holder = Edits.of(unread[0]), unread[0].parent
    assert holder
    sql, steps = edits.original, holder.expressions
    stays = [not any(step is one for one in unread) for step in steps]
    for position, step in enumerate(steps):
        start, end = span(step)
        if position + 1 < len(steps) and not (stays[position] and any(stays[position + 1 :])):
            comma = next(token for token in tokens(sql, end) if token.key == ",")
            edits.replace((comma.start, comma.end), "")
        if not stays[position]:
            kept = "".join(f"{text}\n" for text in comments(source(step)).elements())
            blank_start = len(sql[:start].rstrip())
            follows_comment = "--" in edits.line_before(blank_start)
            edits.replace((start if kept or follows_comment else blank_start, end), kept)
    if not any(stays):
        edits.replace((span(holder)[0], span(holder)[0] + len("WITH")), "")
    return edits
