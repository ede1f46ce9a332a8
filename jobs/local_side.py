"""Each version runs on its own copy of a local warehouse."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from math import isclose, isnan
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from ..core import InputError, Schema, Step, TableName
from ..core.query import Select
from ..core.render import render
from ..core.runner import OnStep
from ..dialect import statements
from ..dialect.catalog import Catalog
from ..dialect.parser import parse_statement
from ..local import Warehouse
from ..local.assertions import assert_same_rows
from ..rewrite.edits import Edits
from ..workspace.differences import TOLERANCES
from ..workspace.mentions import rename_reads, rename_writes
from ..workspace.nodes import read_tables
from ..workspace.tables import EVERY_ROW, Partition, creation, in_partitions, settings_for
from .comparison import Comparison, OriginalFailsError, Side, column_change

Compare = Callable[[Side, Side], list[Comparison]]


@dataclass(frozen=True)
class Copies:
    """`prepare` is given each copy of the warehouse, and may register the user's own functions."""

    path: Path
    function_prefix: str = ""
    prepare: Callable[[Warehouse], object] | None = None
    on_step: OnStep | None = None
    strict: bool = False

    def compare(
        self, catalogs: Sequence[Catalog], compare: Compare, *, in_each_edition: bool
    ) -> list[Comparison]:
        """`catalogs` has the original's and the new version's.

        If the edition is not known, it is the first that the original runs in, or else each one.
        """
        now, edition = datetime.now(UTC), catalogs[0].types
        found: list[Comparison] | None = None
        failures = []
        for types in [edition] if edition else ["2.0", "1.0"]:
            old, new = (replace(catalog, types=types) for catalog in catalogs)
            try:
                with self._side(old, now, True) as before, self._side(new, now, False) as after:
                    compared = compare(before, after)
            except OriginalFailsError as error:
                failures.append(error)
                continue
            except InputError as error:
                if found is None:
                    raise
                raise InputError(f"{_OLD_TYPES}\n{error}") from error
            if any(comparison.difference for comparison in compared):
                return compared if found is None else list(map(_under_old_types, compared))
            found = found or compared
            if not in_each_edition:
                break
        if found is None:
            raise InputError(str(failures[0])) from failures[0]
        return found

    @contextmanager
    def _side(self, catalog: Catalog, now: datetime, is_original: bool) -> Iterator[Side]:
        with TemporaryDirectory(prefix="mcbitmap-") as folder:
            for file in (self.path, Path(f"{self.path}.wal")):
                if file.exists():
                    shutil.copyfile(file, Path(folder, file.name))
            copy = Path(folder, self.path.name)
            with Warehouse(
                copy, fast=not self.strict, function_prefix=self.function_prefix, now=now
            ) as opened:
                opened.settings |= catalog.in_force({})
                if self.prepare:
                    self.prepare(opened)
                yield LocalSide(catalog, is_original, self.on_step, opened)


_OLD_TYPES = "Under the 1.0 types it differs. If the project has the 2.0 types, give --types 2.0."


def _under_old_types(comparison: Comparison) -> Comparison:
    if not comparison.difference:
        return comparison
    return replace(comparison, difference=f"{_OLD_TYPES}\n{comparison.difference}")


@dataclass
class LocalSide(Side):
    warehouse: Warehouse
    _first_stamps: dict[str, dict[Partition, str] | None] = field(default_factory=dict)

    def _execute(self, step: Step, statement: statements.Statement) -> pa.Table | None:
        for table in map(self.catalog.full_name, statements.written_tables(statement)):
            if table not in self._first_stamps:
                self._first_stamps[table] = self._stamps(table)
        return self.warehouse.execute(self._prepared(step, statement))

    def _count(self, step: Step) -> int:
        rows = self.warehouse.execute(self._prepared(step, parse_statement(step.sql)))
        return int(rows[0][0].as_py()) if rows else 0

    def _prepared(self, step: Step, statement: statements.Statement) -> Step:
        """Creates the views that only the DDL has, and spells each table as the warehouse does."""
        for table in read_tables(statement, self.catalog):
            known = self.catalog.find(table)
            if known and known.view and not self.schema(table) and table not in self._written:
                self.warehouse.execute(replace(creation(table, known), settings=step.settings))
        edits = Edits(step.sql)

        def respelled(table: str) -> str | None:
            name = self._name(table)
            return None if name == table.lower() else str(TableName.parse(name))

        rename_reads(statement, edits, respelled)
        rename_writes(statement, edits, respelled)
        return replace(step, sql=edits.text())

    def _name(self, table: str) -> str:
        """A warehouse does not know that `project.table` and `table` are one."""
        name = self.catalog.full_name(table)
        if self.catalog.project and "." not in name:
            in_project = f"{self.catalog.project.lower()}.{name}"
            return in_project if self.warehouse.schema(in_project) else name
        return name

    def _stamps(self, table: str) -> dict[Partition, str] | None:
        return self.warehouse.modified(self._name(table)) if self.schema(table) else {}

    def schema(self, table: str) -> Schema | None:
        return self.warehouse.schema(self._name(table))

    def changes(self, table: str) -> list[str]:
        if table not in self._first_stamps:
            return []
        first, last, schema = self._first_stamps[table], self._stamps(table), self.schema(table)
        if not schema or not first or last is None or {*map(len, first)} != {*map(len, last)}:
            return [EVERY_ROW]
        return in_partitions(schema, {values for values, _ in first.items() ^ last.items()})

    def rows(self, table: str, condition: str) -> pa.Table | None:
        schema = self.schema(table)
        assert schema
        where = [condition] if schema.partition_columns else []
        query = render(Select(["*"], TableName.parse(self._name(table)), where=where))
        return self.warehouse.execute(Step(table, query, settings_for(schema)))

    def compared(self, name: str, old: pa.Table, new: pa.Table) -> Comparison:
        differences = [column_change(*({f.name: f.type for f in t.schema} for t in (old, new)))]
        try:
            old, new = _levelled(old, new)
            assert_same_rows(self.warehouse, new, old)
        except AssertionError as error:
            differences.append(str(error))
        return Comparison(name, len(old), "\n".join(filter(None, differences)))


def _levelled(old: pa.Table, new: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Floats that differ only in their last digits become one value."""
    for position, (column, other) in enumerate(zip(old.schema, new.schema, strict=False)):
        if pa.types.is_floating(column.type) and column.type == other.type:
            tolerance = TOLERANCES["FLOAT" if column.type == pa.float32() else "DOUBLE"]
            sides = old[position].to_pylist(), new[position].to_pylist()
            level, levels = 0.0, {}
            for value in sorted({v for side in sides for v in side if v and not isnan(v)}):
                level = levels[value] = level if isclose(value, level, rel_tol=tolerance) else value
            arrays = [pa.array([levels.get(v, v) for v in side], column.type) for side in sides]
            old = old.set_column(position, column, arrays[0])
            new = new.set_column(position, other, arrays[1])
    return old, new
