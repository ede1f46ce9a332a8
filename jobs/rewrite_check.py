"""Compares a script with its rewrite, statement by statement."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..core import InputError, Script, Step
from ..dialect import statements
from ..dialect.catalog import TYPE_FLAG
from ..dialect.parser import parse_statement
from ..rewrite.probes import is_repeatable
from ..rewrite.script import Rewritten
from ..workspace.nodes import ANY_DAY, Node
from ..workspace.tables import equal_to
from .compare_call import Compared, Trial, Version, project_in
from .comparison import Comparison, Rows, Side, proving
from .folder_night import night_of

if TYPE_CHECKING:
    from .compare_call import Where


@dataclass(frozen=True)
class _Result:
    name: str
    step: Step
    assigned: str  # the `@name := query` statements before it, whose rewrites show only here
    read: Callable[[], Rows]


def check_rewrite(
    rewritten: Rewritten,
    warehouse: Where,
    variables: Mapping[str, str] | None = None,
    **options: Any,
) -> list[Comparison]:
    """Compares what each rewritten statement gives or writes, and lists any other that differs.

    Both versions run under the project's settings and one clock. `warehouse` is what `compare`
    calls `where`. `options` are its `function_prefix`, `prepare`, `confirm` and `on_step`.
    """
    return checked(rewritten, warehouse, variables, **options).comparisons


def checked(
    rewritten: Rewritten, where: Where, variables: Mapping[str, str] | None, **options: Any
) -> Compared:
    project_in(where)
    if rewritten.sql == rewritten.original:
        raise InputError("Nothing was rewritten, so a check would prove nothing.")
    catalog, night = rewritten.catalog, night_of(None, variables)
    if where is None:
        night = replace(night, day=night.day or ANY_DAY)
    elif not getattr(where, "name", None):  # the warehouse that it asked may be closed by now
        catalog = catalog.with_sources(())
    old, new = (
        Node("The script", sql).script(catalog, night)
        for sql in (rewritten.original, rewritten.sql)
    )
    found = Trial(where, night, **options).run(
        Version(catalog, {"": old}),
        Version(catalog, {"": new}),
        partial(_comparisons, old, new),
        in_each_edition=TYPE_FLAG in rewritten.settings,
    )
    if not found.comparisons:
        raise InputError("No rewritten statement gives a result, so the check proves nothing.")
    return found


def _comparisons(original: Script, new: Script, before: Side, after: Side) -> list[Comparison]:
    comparisons = []
    for old, changed in zip(_results(before, original), _results(after, new), strict=True):
        if (old.assigned, old.step.sql) != (changed.assigned, changed.step.sql):
            comparison = before.compared(old.name, old.read(), changed.read())
            comparisons.append(proving(comparison, before.has_input(old.step)))
        elif old.step.settings != changed.step.settings and is_repeatable(old.step.sql):
            comparison = before.compared(old.name, old.read(), changed.read())
            if comparison.difference:
                comparisons.append(comparison)
    return comparisons


def _results(side: Side, script: Script) -> Iterator[_Result]:
    """One for each query and each INSERT, so that a divided multi-insert gives the same list."""
    assigned = ""
    for step in script.steps:
        statement = parse_statement(step.sql)
        rows = side.run(step, statement)
        if isinstance(statement, statements.Assignment):
            assigned += step.sql
        if isinstance(statement, statements.Query):
            yield _Result(step.name, step, assigned, partial(lambda found: found, rows))
        written: list[tuple[str, statements.PartitionSpec]] = []
        if isinstance(statement, statements.Inserts):
            written = [(insert.table, insert.partition) for insert in statement.inserts]
        elif isinstance(statement, statements.CreateTable) and statement.query:
            written = [(statement.table, {})]
        for table, partition in written:
            read = partial(_written_rows, side, table, partition)
            yield _Result(f"{step.name}, in {table}", step, assigned, read)


def _written_rows(side: Side, table: str, partition: statements.PartitionSpec) -> Rows:
    schema = side.schema(table)
    assert schema
    return side.rows(table, equal_to(schema, partition))
