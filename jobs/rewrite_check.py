"""Runs a script and its rewrite on copies of a local warehouse, and compares what they give."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from ..core import InputError, McbitmapError, Runner, Script, Step, TableName, identifier, literal
from ..core.errors import no_warehouse
from ..dialect import statements
from ..dialect.parser import parse_statement
from ..dialect.script import read_script
from ..dialect.variables import bind
from ..local import Warehouse
from ..local.assertions import assert_same_rows
from ..rewrite.script import Rewritten

Opener = Callable[[Path], AbstractContextManager[Runner]]

_DIGITS = 11  # of a DOUBLE; the last ones of a sum depend on the order of its rows


@dataclass(frozen=True)
class Comparison:
    """One result of a rewritten statement. `difference` is empty if both versions agree."""

    result: str
    rows: int
    difference: str

    def __str__(self) -> str:
        same = f"the same {self.rows:,} row{'s' * (self.rows != 1)}"
        return f"{self.result}: {self.difference or same}"


@dataclass(frozen=True)
class _Result:
    name: str
    sql: str
    read: Callable[[], pa.Table]


def _open(path: Path) -> Warehouse:
    return Warehouse(path, fast=True)


def check_rewrite(
    rewritten: Rewritten,
    warehouse: str | PathLike[str],
    variables: Mapping[str, str] | None = None,
    *,
    opener: Opener = _open,
) -> list[Comparison]:
    """Compares the rows of each rewritten query, and of each table that one writes.

    `opener` opens each copy, and may give it a function prefix or the user's own UDFs.
    """
    path = Path(warehouse)
    if not path.is_file():
        raise no_warehouse(path)
    scripts = [bind(read_script(s), variables or {}) for s in (rewritten.original, rewritten.sql)]
    with _copy(path, opener) as before, _copy(path, opener) as after:
        pairs = zip(
            _results(before, scripts[0], "The original"),
            _results(after, scripts[1], "The rewritten script"),
            strict=True,
        )
        return [_compared(before, old, new) for old, new in pairs if old.sql != new.sql]


@contextmanager
def _copy(path: Path, opener: Opener) -> Iterator[Runner]:
    with TemporaryDirectory(prefix="mcbitmap-") as folder:
        for file in (path, Path(f"{path}.wal")):
            if file.exists():
                shutil.copyfile(file, Path(folder, file.name))
        with opener(Path(folder, path.name)) as copy:
            yield copy


def _results(warehouse: Runner, script: Script, version: str) -> Iterator[_Result]:
    """One for each query and each INSERT, so that a divided multi-insert gives the same list."""
    assigned = ""  # a rewritten `@name := query` shows only in the statements after it
    for step in script.steps:
        try:
            rows = warehouse.execute(step)
        except McbitmapError as error:
            raise InputError(f"{version} fails in the {step.name}: {error}") from error
        statement = parse_statement(step.sql)
        if isinstance(statement, statements.Assignment):
            assigned += step.sql
        if isinstance(statement, statements.Query):
            yield _Result(step.name, assigned + step.sql, partial(lambda found: found, rows))
        written: list[tuple[str, statements.PartitionSpec]] = []
        if isinstance(statement, statements.Inserts):
            written = [(insert.table, insert.partition) for insert in statement.inserts]
        elif isinstance(statement, statements.CreateTable) and statement.query:
            written = [(statement.table, {})]
        for table, partition in written:
            read = partial(_table, warehouse, table, partition)
            yield _Result(f"{step.name}, in {table}", assigned + step.sql, read)


def _table(warehouse: Runner, table: str, partition: statements.PartitionSpec) -> pa.Table:
    fixed = [f"{identifier(k)} = {literal(v)}" for k, v in partition.items() if v is not None]
    sql = f"SELECT * FROM {TableName.parse(table)} WHERE {' AND '.join(fixed) or 'TRUE'}"
    return warehouse.query(Script((Step(table, sql, {"odps.sql.allow.fullscan": "true"}),)))


def _compared(warehouse: Runner, original: _Result, rewritten: _Result) -> Comparison:
    old, new = original.read(), rewritten.read()
    columns = [", ".join(f"{f.name} {f.type}" for f in rows.schema) for rows in (old, new)]
    difference = ""
    try:
        assert_same_rows(warehouse, _rounded(new), _rounded(old))
    except AssertionError as error:
        difference = str(error)
    if columns[0] != columns[1]:
        changed = f"The columns were ({columns[0]}), and are ({columns[1]})."
        difference = f"{changed}\n{difference}".strip()
    return Comparison(original.name, len(old), difference)


def _rounded(rows: pa.Table) -> pa.Table:
    for position, field in enumerate(rows.schema):
        if pa.types.is_floating(field.type):
            values = [v and float(f"{v:.{_DIGITS}g}") for v in rows[position].to_pylist()]
            rows = rows.set_column(position, field, pa.array(values, field.type))
    return rows
