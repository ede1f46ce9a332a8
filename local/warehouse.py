"""A stand-in for MaxCompute that is as strict as the service."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self, Unpack

import pyarrow as pa

from ..core import InputError, Schema, Step, TableName, text
from ..core.settings import time_zone, udf_settings
from ..dialect.runner import ScriptRunner
from ..files import duck
from ..files.options import CsvOptions, FileOptions, Ids
from . import database
from .bitmaps.limits import Limits
from .interrupts import interruptible
from .storage import Storage, key, segment_name

if TYPE_CHECKING:
    from .interpreter import Interpreter

_DEFAULT_SETTINGS = {**udf_settings(), "odps.sql.decimal.odps2": "true"}


class Warehouse(ScriptRunner):
    """Runs MaxCompute SQL in memory, or in the DuckDB file at `path`, which is made if missing.

    A `with` block that fails before a new file has any table leaves no file.
    `settings` are in force for every statement, like a project's defaults. They start as the ones
    that the bitmap functions and DECIMAL(p,s) need; give `{}` for none. `fast` runs those functions
    vectorised, not as a worker would. `function_prefix` is what they were deployed with. `now`
    stops the clock that GETDATE() and its like read.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        fast: bool = False,
        settings: Mapping[str, str] | None = None,
        limits: Limits | None = None,
        seed: int = 0,
        function_prefix: str = "",
        now: datetime | None = None,
    ) -> None:
        if now is not None and not (isinstance(now, datetime) and now.tzinfo):
            raise InputError(f"now is {now!r}: expected a datetime with a time zone.")
        self.settings = dict(_DEFAULT_SETTINGS if settings is None else settings)
        # Every project and schema has the functions, so only the start of the name matters.
        prefix = text.function_prefix(function_prefix).replace(":", ".")
        self._function_prefix = prefix.rpartition(".")[2].lower()
        file = None if path is None else Path(path)
        self._file = file and Path(os.path.realpath(file))
        self._new_file = file if file and database.is_new(file) else None
        self._spill = TemporaryDirectory(prefix="mcbitmap-")
        try:
            connection = database.connect(file, self._spill.name)
        except BaseException:
            self._spill.cleanup()
            raise
        limits = limits or Limits()
        cell_bytes = None if fast else limits.cell_bytes
        self._storage = Storage(connection, on_disk=path is not None, cell_bytes=cell_bytes)
        self._options: dict[str, Any] = {
            "fast": fast,
            "limits": limits,
            "seed": seed,
            "now": now and now.astimezone(UTC),
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        self.close()
        if failure and self._new_file and all(t.attached for t in self._storage.tables.values()):
            database.remove(self._new_file)

    def close(self) -> None:
        self._storage.connection.close()
        self._spill.cleanup()

    def execute(self, step: Step) -> pa.Table | None:
        with self._running():
            return self._interpreter.execute(step, self._settings(step.settings))

    @cached_property
    def _interpreter(self) -> Interpreter:
        from .interpreter import Interpreter  # slow to import, and `load` does without

        return Interpreter(self._storage, self._function_prefix, **self._options)

    @contextmanager
    def _running(self) -> Iterator[None]:
        with interruptible(self._storage.connection), database.plain_errors():
            yield

    def _settings(self, added: Mapping[str, str]) -> dict[str, str]:
        return {name.lower(): str(value) for name, value in {**self.settings, **added}.items()}

    @property
    def _zone(self) -> str:
        return time_zone(self.defaults()).key

    def register_udfs(
        self, path: str | os.PathLike[str], names: Mapping[str, str | None] | None = None
    ) -> list[str]:
        """Run a Python file of MaxCompute functions, and return what SQL can now call them.

        Each goes by its class's name, and by that in snake case. A file's only function goes by
        the file's name too. `names` gives more, each with its class, or None for the only one.
        """
        return self._interpreter.udfs.register(Path(path), names or {})

    def schema(self, table: str | TableName) -> Schema | None:
        found = self._storage.find(table)
        if not found:
            return None
        columns, levels = dict(found.columns), dict(found.partition_columns)
        return Schema(columns, levels, found.view, found.size(), found.clustered)

    def tables(self, place: str = "") -> list[TableName]:
        names = sorted(self._storage.tables)
        here = (name for name in names if name.rpartition(".")[0] == (place and key(place)))
        return list(map(TableName.parse, here))

    def places(self) -> list[str]:
        return sorted({name.rpartition(".")[0] for name in self._storage.tables} - {""})

    def modified(self, table: str | TableName) -> dict[tuple[str, ...], str] | None:
        found = self._storage.get(table)
        if found.view or found.attached:
            return None
        return {values: version.stamp for values, version in sorted(found.versions.items())}

    def defaults(self) -> Mapping[str, str]:
        return self._settings({})

    def _append(self, table: str | TableName, rows: pa.Table) -> None:
        found, connection = self._storage.get(table), self._storage.connection
        found.check_appendable()
        view = segment_name(found.name)
        with self._running(), self._storage.transaction():
            connection.register(view, rows)
            self._storage.write(found, (), f"FROM {duck.name(view)}", overwrite=False)
            connection.unregister(view)

    def expire(self, table: str | TableName, writes_kept: int) -> None:
        with self._running(), self._storage.transaction():
            self._storage.expire(self._storage.get(table), writes_kept)

    def purge(self) -> None:
        """Write the file anew, so that no byte of an overwritten or dropped row remains in it."""
        if not self._file:
            return
        try:
            with self._running():
                database.rewrite(self._storage.connection, self._file)
        except OSError as error:
            raise InputError(f"Cannot write {self._file} anew: {error}") from error
        # The lock was free for a moment, so another run may have changed the tables.
        attached = {name: table for name, table in self._storage.tables.items() if table.attached}
        self._storage.tables = self._storage.saved_tables() | attached

    def partitions(self, table: str | TableName) -> list[dict[str, str]]:
        found = self._storage.get(table)
        return [
            dict(zip(found.partition_columns, values, strict=True))
            for values in sorted(found.partitions)
            if values
        ]

    def load(
        self,
        table: str | TableName,
        sources: Any,
        *,
        partition: str | Sequence[str] | Mapping[str, str] = (),
        ids: Ids = (),
        measures: str | Sequence[str] = (),
        **options: Unpack[FileOptions],
    ) -> int:
        """Replace the table's rows, or those of each partition in the data, and count them.

        `sources` is one or several paths, Arrow tables or data frames, or a list of rows.
        `partition` names the partition columns: `"ds"` for one in the data, and `"ds=20240131"`
        or `{"ds": "20240131"}` for one that is not.

        `ids` names the columns to check for damaged IDs, as `"user"`, `"user:bigint"` or
        `"user:string"`. Any other column is refused only for an exponent that has lost digits,
        unless it is among `measures`. `options` say how to read a file, as in docs/files.md.
        """
        from . import load  # the readers of files are slow to import, and SQL does without

        levels = [partition] if isinstance(partition, str) else partition
        csv = CsvOptions(**options)
        with self._running():
            return load.load(
                self._storage, self._zone, key(table), sources, levels, ids, measures, csv
            )

    def attach(
        self,
        table: str | TableName,
        sources: Any,
        columns: Mapping[str, str] | None = None,
        nulls: Sequence[str] = (),
        ids: Ids = (),
        *,
        measures: str | Sequence[str] = (),
        names: Sequence[str] = (),
        **options: Any,
    ) -> None:
        """Show files or data frames as a read-only table until `close`, without loading them.

        `columns` maps each column's name to its name in the data. `names` is what `load` calls
        `columns`, and the other arguments are the same as there.
        """
        from . import load

        csv = CsvOptions(nulls=nulls, columns=names, **options)
        with self._running():
            load.attach(self._storage, self._zone, key(table), sources, columns, ids, measures, csv)
