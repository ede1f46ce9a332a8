"""Which columns of each table a statement reads, and under which conditions.

As on a cluster, a column that no result needs is not read, a condition reaches a table through
subqueries, views and join keys, and a WITH step is read again for each use.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from ..core import identifier, limits
from ..dialect import statements
from ..dialect.catalog import Catalog
from ..dialect.lexer import folded
from ..dialect.scopes import Scopes, arms, output_name, table_name
from ..dialect.spans import clauses, span
from ..rewrite.edits import Edits
from ..rewrite.trees import bare, columns, conjuncts, own_nodes

EVERY_COLUMN = "*"

_CLAUSES = ("where", "group", "having", "qualify", "windows", "order", "sort", "distribute")


@dataclass(frozen=True)
class Filter:
    """A condition on these columns of one table, in SQL that names them bare."""

    columns: frozenset[str]
    sql: str


@dataclass(frozen=True)
class Scan:
    """`columns` has `EVERY_COLUMN` for a star. It may have names that are not the table's."""

    table: str
    columns: frozenset[str]
    filters: tuple[Filter, ...]


def scans(statement: statements.Statement, catalog: Catalog) -> list[Scan]:
    """Each branch of a multi-insert gives its own, though the source is read once."""
    found: list[Scan] = []
    reader = _Reader(statement, catalog, found)
    if isinstance(statement, statements.Inserts):
        queries = [insert.query for insert in statement.inserts]
    else:
        queries = statements.query_trees(statement)
    for query in queries:
        reader.read(query, {EVERY_COLUMN}, [])
    return found


@dataclass(frozen=True)
class _Test:
    """A condition on its way to a table. `names` are what its columns are called by now."""

    node: exp.Expr
    names: Sequence[str]

    def renamed(self, names: Mapping[str, str]) -> _Test | None:
        if not set(self.names) <= names.keys():
            return None
        return _Test(self.node, [names[name] for name in self.names])

    def as_filter(self) -> Filter:
        edits = Edits.of(self.node)
        for column, name in zip(columns(self.node), self.names, strict=True):
            edits.replace(span(column), identifier(name))
        return Filter(frozenset(self.names), edits.text(span(self.node)))


class _Reader:
    def __init__(
        self, statement: statements.Statement, catalog: Catalog, found: list[Scan]
    ) -> None:
        self._scopes, self._catalog = Scopes(statement, catalog.find), catalog
        self._found = found
        self._open_steps: list[int] = []

    def read(self, node: exp.Expr, wanted: set[str], tests: list[_Test]) -> None:
        """`wanted` are the columns that are needed of a relation or a query."""
        if node.alias_column_names:
            wanted, tests = {EVERY_COLUMN}, []
        if isinstance(node, exp.Table):
            self._table(node, wanted, tests)
        elif isinstance(node, exp.Subquery | exp.CTE):
            self.read(node.this, wanted, tests)
        elif isinstance(node, exp.SetOperation):
            self._union(node, wanted, tests)
        elif isinstance(node, exp.Select):
            self._select(node, wanted, tests)

    def _table(self, table: exp.Table, wanted: set[str], tests: list[_Test]) -> None:
        if step := self._scopes.step(table):
            if id(step) not in self._open_steps:
                self._open_steps.append(id(step))
                self.read(step, wanted, tests)
                self._open_steps.pop()
            return
        if not isinstance(table.this, exp.Identifier):  # a script variable, or a function
            return
        name = self._catalog.full_name(table_name(table))
        if view := self._catalog.expansion(name):
            _Reader(view, self._catalog, self._found).read(view.query, wanted, tests)
            return
        filters = tuple(dict.fromkeys(test.as_filter() for test in tests))
        self._found.append(Scan(name, frozenset(wanted), filters))
        limits.check(len(self._found), limits.MAX_TABLE_READS, "reads of tables")

    def _union(self, union: exp.SetOperation, wanted: set[str], tests: list[_Test]) -> None:
        names = list(self._scopes.columns(union) or ())
        for arm in arms(union):
            own = dict(zip(names, self._scopes.columns(arm) or (), strict=False))
            passed = [test for one in tests if (test := one.renamed(own))] if own else tests
            if union.args.get("distinct") or not wanted <= own.keys():
                self.read(arm, {EVERY_COLUMN}, passed)
            else:
                self.read(arm, {own[name] for name in wanted}, passed)

    def _select(self, select: exp.Select, wanted: set[str], tests: list[_Test]) -> None:
        relations = self._scopes.relations(select)
        joins = [one.parent for one in relations if isinstance(one.parent, exp.Join)]
        parts = [*clauses(select, *_CLAUSES), *(on for join in joins for on in clauses(join, "on"))]
        parts += [one.this for one in relations if isinstance(one, exp.Lateral)]
        items = _needed_items(select, wanted, parts)
        shared = {folded(name.name) for join in joins for name in clauses(join, "using")}
        needed = {id(relation): set(shared) for relation in relations}
        for column in columns(*parts, *(item for item in items if not item.is_star)):
            for relation, name in self._owners(column, relations):
                needed[id(relation)].add(name)
        for relation in _starred(items, relations):
            needed[id(relation)] |= wanted
        passed = self._passed_down(select, relations, joins, tests)
        for relation in relations:
            self.read(relation, needed[id(relation)], passed[id(relation)])
        for node in own_nodes(*parts, *items):
            if isinstance(node, exp.Query):
                self.read(node, {EVERY_COLUMN}, [])

    def _owners(
        self, column: exp.Column, relations: Sequence[exp.Expr]
    ) -> list[tuple[exp.Expr, str]]:
        """The relations that the column may be from, each with its name there."""
        for relation in relations:
            if column.table and folded(relation.alias_or_name) == folded(column.table):
                return [(relation, folded(column.name))]
        name = folded(column.table or column.name)  # the first part may be a STRUCT column
        return self._having(name, relations)

    def _having(self, name: str, relations: Iterable[exp.Expr]) -> list[tuple[exp.Expr, str]]:
        known = [(relation, self._scopes.columns(relation)) for relation in relations]
        certain = [relation for relation, names in known if names and name in names]
        unknown = [relation for relation, names in known if not names]
        return [(relation, name) for relation in certain or unknown]

    def _passed_down(
        self,
        select: exp.Select,
        relations: Sequence[exp.Expr],
        joins: Sequence[exp.Join],
        outer: list[_Test],
    ) -> dict[int, list[_Test]]:
        """For each relation, the conditions that use only its columns."""
        passed: dict[int, list[_Test]] = {id(relation): [] for relation in relations}
        keys = []

        def place(node: exp.Expr, owners: Sequence[list[tuple[exp.Expr, str]]]) -> None:
            if len({id(relation) for found in owners for relation, _ in found}) == 1 and all(
                owners
            ):
                passed[id(owners[0][0][0])].append(_Test(node, [found[0][1] for found in owners]))

        for node, receivers in _conditions(select, relations, joins):
            owners = [self._owners(column, receivers) for column in columns(node)]
            place(node, owners)
            sides = [bare(side) for side in node.iter_expressions()]
            if isinstance(node, exp.EQ) and all(isinstance(side, exp.Column) for side in sides):
                ends = [self._owners(side, relations)[:1] for side in columns(node)]
                keys += [(*ends[0], *ends[1]), (*ends[1], *ends[0])] if all(ends) else []
        for test in [] if select.args.get("limit") else outer:
            place(test.node, [self._source_of(select, name, relations) for name in test.names])
        for (known, name), (other, other_name) in keys:
            own = passed[id(other)]
            if known is not other and not any(other_name in test.names for test in own):
                own += filter(None, [t.renamed({name: other_name}) for t in passed[id(known)]])
        return passed

    def _source_of(
        self, select: exp.Select, name: str, relations: Sequence[exp.Expr]
    ) -> list[tuple[exp.Expr, str]]:
        """Where a result's column is from, if the SELECT only passes it on."""
        for position, item in enumerate(select.expressions):
            if not item.is_star and folded(output_name(item, position)) == name:
                value = bare(item.unalias())
                return self._owners(value, relations) if isinstance(value, exp.Column) else []
        return self._having(name, _starred(select.expressions, relations))


def _needed_items(select: exp.Select, wanted: set[str], parts: list[exp.Expr]) -> list[exp.Expr]:
    if EVERY_COLUMN in wanted or select.args.get("distinct"):
        return list(select.expressions)
    named = wanted | {folded(column.name) for column in columns(*parts)}
    return [
        item
        for position, item in enumerate(select.expressions)
        if item.is_star
        or isinstance(item, exp.Aliases)
        or folded(output_name(item, position)) in named
    ]


def _starred(items: Iterable[exp.Expr], relations: Sequence[exp.Expr]) -> list[exp.Expr]:
    stars = [item for item in items if item.is_star and not isinstance(item, exp.Subquery)]
    qualifiers = {folded(star.table) if isinstance(star, exp.Column) else "" for star in stars}
    return [one for one in relations if qualifiers & {"", folded(one.alias_or_name)}]


def _conditions(
    select: exp.Select, relations: Sequence[exp.Expr], joins: Sequence[exp.Join]
) -> Iterator[tuple[exp.Expr, Sequence[exp.Expr]]]:
    """Each condition, and the relations whose rows it removes."""
    for where in clauses(select, "where"):
        yield from ((node, relations) for node in conjuncts(where.this))
    for join in joins:
        earlier = [relation for relation in relations if relation is not join.this]
        receivers = {"": relations, "LEFT": [join.this], "RIGHT": earlier}.get(join.side, [])
        for on in clauses(join, "on"):
            yield from ((node, receivers) for node in conjuncts(on))
