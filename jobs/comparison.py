"""Runs two versions of a night, and compares what they give. A `Side` is where one of them runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ..core import InputError, McbitmapError, Schema, Script, Step
from ..core.runner import OnStep
from ..core.settings import FULL_SCAN
from ..core.text import plural
from ..dialect import statements
from ..dialect.catalog import Catalog
from ..dialect.parser import parse_statement
from ..rewrite.probes import input_counts
from ..rollup.cache.layout import SEEN
from ..workspace.nodes import is_cache, read_tables
from ..workspace.tables import EVERY_ROW, any_of, creation

NO_ROWS = "there are no rows to compare, so this proves nothing. Choose or load a day with rows."

Rows = Any  # whatever stands for a result on that kind of side


@dataclass(frozen=True)
class Comparison:
    """One result of a script. `difference` is empty only if both versions gave the same rows."""

    result: str
    rows: int
    difference: str

    def __str__(self) -> str:
        return f"{self.result}: {self.difference or 'the same ' + plural(self.rows, 'row')}"


class OriginalFailsError(InputError): ...


@dataclass
class Side(ABC):
    """Nothing that runs here changes the user's tables, or the other side's."""

    catalog: Catalog
    is_original: bool
    on_step: OnStep | None
    _written: set[str] = field(default_factory=set, init=False)

    @abstractmethod
    def _execute(self, step: Step, statement: statements.Statement) -> Rows | None: ...

    @abstractmethod
    def _count(self, step: Step) -> int:
        """The value of a query for one number."""

    @abstractmethod
    def schema(self, table: str) -> Schema | None: ...

    @abstractmethod
    def changes(self, table: str) -> list[str]:
        """Conditions, one of which holds for each row that may have been added or removed."""

    @abstractmethod
    def rows(self, table: str, condition: str) -> Rows: ...

    @abstractmethod
    def compared(self, name: str, old: Rows, new: Rows) -> Comparison: ...

    def run(self, step: Step, statement: statements.Statement) -> Rows | None:
        """A query gives its rows. A target that only the DDL has is created first."""
        version = "The original" if self.is_original else "The new version"
        if self.on_step:
            self.on_step(replace(step, name=f"{version}: {step.name}"))
        try:
            for table in map(self.catalog.full_name, statements.written_tables(statement)):
                is_first = isinstance(statement, statements.Inserts) and table not in self._written
                if is_first and not self.schema(table) and (known := self.catalog.find(table)):
                    create = creation(table, known)
                    self._execute(create, parse_statement(create.sql))
                self._written.add(table)
            return self._execute(step, statement)
        except McbitmapError as error:
            failure = OriginalFailsError if self.is_original else InputError
            raise failure(f"{version} fails in {step.name}: {error}") from error

    def has_input(self, step: Step) -> bool:
        """A grand total has a row even when it counts nothing."""
        queries = input_counts(step.sql)
        for sql in queries:
            with suppress(McbitmapError):  # as for a correlated subquery
                if self._count(Step(step.name, sql, {**step.settings, **FULL_SCAN})):
                    return True
        return not queries


@dataclass
class _Outcome:
    """By script and number, each query's name and rows. `fed` are the results that had input."""

    queries: dict[tuple[str, int], tuple[str, Rows]] = field(default_factory=dict)
    tables: dict[str, None] = field(default_factory=dict)
    filled: set[str] = field(default_factory=set)
    replaced: set[str] = field(default_factory=set)
    fed: set[object] = field(default_factory=set)


def compare_nights(
    before: Side, after: Side, old: Mapping[str, Script], new: Mapping[str, Script]
) -> list[Comparison]:
    """Each query's rows, and each table as the night leaves it. Scripts are given by path.

    A table that only the new version makes is a means to its results, as are caches.
    """
    existed = {table for table in _written(new, after.catalog) if after.schema(table)}
    first, second = _run(before, old), _run(after, new)
    comparisons = []
    for key, (name, rows) in first.queries.items():
        if key in second.queries:
            found = before.compared(name, rows, second.queries[key][1])
            comparisons.append(proving(found, key in first.fed))
        else:
            comparisons.append(Comparison(name, 0, "only the original has this query."))
    for key, (name, _) in second.queries.items():
        if key not in first.queries:
            comparisons.append(Comparison(name, 0, "only the new version has this query."))
    for table in first.tables | {name: None for name in second.tables if name in existed}:
        schemas = before.schema(table), after.schema(table)
        if all(schemas):
            condition = any_of([*before.changes(table), *after.changes(table)])
            found = before.compared(
                table, before.rows(table, condition), after.rows(table, condition)
            )
            if table in first.filled and not found.difference:
                hidden = _left_unwritten(before, after, table) or _appends(first, second, table)
                found = replace(found, difference=hidden)
            if found.difference or table in first.filled:
                comparisons.append(proving(found, table in first.fed))
        elif schemas[0] or (schemas[1] and table in existed):
            version = "original" if schemas[0] else "new version"
            difference = f"this table exists only after the {version} has run."
            comparisons.append(Comparison(table, 0, difference))
    return comparisons + _unrefreshed_caches(after, new)


def _left_unwritten(before: Side, after: Side, table: str) -> str:
    """The table may hold tonight's rows already, from a night that has really run."""
    old, new = before.changes(table), after.changes(table)
    if EVERY_ROW in new or set(old) <= set(new):
        return ""
    rows = before.rows(table, f"({any_of(old)}) AND NOT ({any_of(new)})")
    count = before.compared(table, rows, rows).rows
    if not count:
        return ""
    return f"the new version does not write {plural(count, 'row')} that the original writes."


def _appends(old: _Outcome, new: _Outcome, table: str) -> str:
    if (table in old.replaced) == (table in new.replaced):
        return ""
    version = "original" if table in old.replaced else "new version"
    return f"only the {version} replaces the rows that are there, so a second run would differ."


def _unrefreshed_caches(side: Side, scripts: Mapping[str, Script]) -> list[Comparison]:
    """A cache that is full tonight hides the loss of its node. A lone script has no nodes."""
    steps = (step for path, script in scripts.items() if path for step in script.steps)
    read = {name for step in steps for name in read_tables(parse_statement(step.sql), side.catalog)}
    return [
        Comparison(table, 0, "the new version reads this cache, and has no node that refreshes it.")
        for table in sorted(read - _written(scripts, side.catalog))
        if (schema := side.schema(table)) and SEEN in schema.columns
    ]


def proving(comparison: Comparison, had_input: bool) -> Comparison:
    if comparison.difference or (comparison.rows and had_input):
        return comparison
    return replace(comparison, difference=NO_ROWS)


def column_change(old: Mapping[str, object], new: Mapping[str, object]) -> str:
    were, are = (
        ", ".join(f"{name} {type_}" for name, type_ in side.items()) for side in (old, new)
    )
    return "" if were == are else f"The columns were ({were}), and are ({are})."


def _run(side: Side, scripts: Mapping[str, Script]) -> _Outcome:
    outcome = _Outcome()
    for path, script in scripts.items():
        queries = 0
        for step in script.steps:
            statement = parse_statement(step.sql)
            is_fed = side.is_original and not is_cache(path) and side.has_input(step)
            rows = side.run(step, statement)
            if is_cache(path):
                continue
            tables = list(map(side.catalog.full_name, statements.written_tables(statement)))
            outcome.tables |= dict.fromkeys(tables)
            outcome.replaced.update(map(side.catalog.full_name, _cleared(statement)))
            if isinstance(statement, statements.Query):
                queries += 1
                outcome.queries[path, queries] = step.name, rows
                outcome.fed.update([(path, queries)] if is_fed else [])
            elif statements.query_trees(statement) or isinstance(statement, statements.CreateView):
                outcome.filled.update(tables)
                outcome.fed.update(tables if is_fed else [])
    return outcome


def _cleared(statement: statements.Statement) -> list[str]:
    """The tables whose earlier rows it does not build on."""
    if isinstance(statement, statements.Inserts):
        return [insert.table for insert in statement.inserts if insert.overwrite]
    if isinstance(statement, statements.CreateTable | statements.CreateView):
        return [] if statement.if_not_exists else [statement.table]
    if isinstance(statement, statements.RenameTable):
        return [statement.to]
    removals = statements.DropTable, statements.DropPartitions, statements.TruncateTable
    return [statement.table] if isinstance(statement, removals) else []


def _written(scripts: Mapping[str, Script], catalog: Catalog) -> set[str]:
    parsed = (parse_statement(step.sql) for script in scripts.values() for step in script.steps)
    return {catalog.full_name(name) for one in parsed for name in statements.written_tables(one)}
