"""One of the SELECTs that a merge may take: an arm of a UNION ALL, or a joined subquery."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from sqlglot import exp

from ...dialect.catalog import Finder
from ...dialect.lexer import folded
from ...dialect.scopes import Scopes, output_names, own_relations
from ...dialect.spans import body_span, clauses, span
from ...dialect.statements import Query
from ..aggregation import Aggregation, Bits, Item
from ..edits import Edits
from ..functions import TABLE_FUNCTIONS, built_in
from ..splice import span_of
from ..trees import (
    SOURCE_CLAUSES,
    LeftAloneError,
    alias_of,
    bare,
    columns,
    conditions,
    shown,
)
from .sources import is_plain, owner
from .spellings import parsed


@dataclass(frozen=True, eq=False)
class Candidate:
    """`place` is the query, subquery or step's name that stands in the user's statement."""

    place: exp.Expr
    line: int
    counts_keys: bool


class Arm:
    """A candidate in one of its spellings. Raises `LeftAloneError` if no merge could take that."""

    def __init__(self, candidate: Candidate, select: exp.Expr, find: Finder) -> None:
        self.candidate, self.select, self._find = candidate, select, find
        if not is_plain(select):
            raise LeftAloneError("it has DISTINCT, a window, a sort, a LIMIT or a random value")
        self.aggregation = Aggregation(select, Scopes(Query(select), find), is_arm=True)
        if len(self.aggregation.groups.sets) > 1:
            raise LeftAloneError("it has grouping sets of its own")
        if any(isinstance(meaning, Bits) for _, meaning in self.aggregation.uses):
            raise LeftAloneError("it calls GROUPING")
        self.filters = conditions(select, "where")
        for part in clauses(select, "expressions", "having"):
            for node in part.dfs():
                if isinstance(node, exp.Query) or built_in(node) in TABLE_FUNCTIONS:
                    raise LeftAloneError(f"{shown(node)} would also see the other SELECTs' rows")
        for node in [*self.filters, *select.expressions]:
            if isinstance(node, exp.Placeholder):
                raise LeftAloneError(
                    f"the variable {shown(node)} may stand for more than one expression"
                )
        self.names = output_names(select)
        self.items = [bare(item.unalias()) for item in select.expressions]
        self.is_total = not select.args.get("group")  # it has a row even for no input
        self.keys = {name: key for name, key in self.aggregation.dimensions.items() if columns(key)}

    def with_aliases_of(self, other: Arm) -> Arm:
        """The other has the same FROM."""
        pairs = zip(own_relations(self.select), own_relations(other.select), strict=True)
        renamed = {
            id(ours): theirs
            for ours, theirs in pairs
            if folded(ours.alias_or_name) != folded(theirs.alias_or_name)
        }
        if not renamed:
            return self
        edits = Edits.of(self.select)
        for part in clauses(self.select, "expressions", "where", "group", "having"):
            for column in part.find_all(exp.Column):
                if relation := renamed.get(id(owner(column))):
                    if column.find_ancestor(exp.Select) is not self.select:
                        raise LeftAloneError(
                            f"a subquery inside it uses its column {shown(column)}"
                        )
                    edits.replace(span(column.args["table"]), alias_of(relation))
        their_source = Edits.of(other.select).text(span_of(other.select, *SOURCE_CLAUSES))
        edits.replace(span_of(self.select, *SOURCE_CLAUSES), their_source)
        return Arm(self.candidate, parsed(edits.text(body_span(self.select))), self._find)

    def read_from(self, columns: Mapping[str, str]) -> tuple[list[str], str]:
        """Its items and its HAVING, given the column that holds each of its keys and measures."""
        edits = Edits.of(self.select)
        for node, meaning in self.aggregation.uses:
            if isinstance(meaning, Item):
                edits.replace(span(node), f"({edits.text(span(meaning.node))})")
            elif isinstance(meaning, str):
                edits.replace(span(node), columns[meaning])
        having = self.select.args.get("having")
        items = [edits.excerpt(span(item)) for item in self.items]
        return items, edits.excerpt(span(having.this)) if having else ""
