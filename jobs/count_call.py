"""An exact cube over files or tables in memory, with a vectorised operator or with SQL."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from .. import files, local
from ..core import InputError, McbitmapError, Script, Step, TableName
from ..core.runner import OnStep
from ..core.settings import DEFAULT_ZONE
from ..core.types import EXACT_AS_TEXT
from ..files.ids import check_dimensions
from ..files.options import CsvOptions, FileOptions, Ids, id_types, listed
from ..files.sources import as_frame
from ..local.assertions import difference
from ..local.bitmaps.raw_keys import count_cube, suits
from ..rollup.backend import DEFAULT_SHARD_WIDTH, Bitmaps
from ..rollup.columns import RESERVED_NAMES
from ..rollup.count import cube_script, recount_script
from ..rollup.grouping import Grouping

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

MAX_IDS = 32
_SOURCE = TableName(("events",))


class MismatchError(McbitmapError):
    """The count and COUNT(DISTINCT) disagree."""


def count(
    sources: Any,
    id: Ids,
    by: str | Sequence[str] = (),
    *,
    cube: bool = False,
    rollup: bool = False,
    check: bool = False,
    strict: bool = False,
    shard_width: int = DEFAULT_SHARD_WIDTH,
    **options: Unpack[FileOptions],
) -> pa.Table:
    """The `by` columns, `grouping_id`, and the distinct count of each `id` column as `<id>_uv`.

    `sources` is one or several paths, Arrow tables or data frames. An `id` may have a type, as in
    `"user:bigint"` or `"user:string"`. `check` recounts with COUNT(DISTINCT), and raises
    `MismatchError` on a difference. `strict` runs the deployed classes, as a worker would.
    `options` say how to read a file, as in docs/files.md.
    """
    with open_cube(
        sources, id, by, cube=cube, rollup=rollup, strict=strict, shard_width=shard_width, **options
    ) as opened:
        counted = opened.count()
        if check:
            require_equal(counted, opened.recount())
    return counted.rows


@dataclass(frozen=True)
class Counted:
    rows: pa.Table
    seconds: float


@dataclass(frozen=True)
class Cube:
    """`in_sql` has each column's name in the SQL."""

    rows: files.Rows
    dimensions: list[str]
    ids: list[str]
    in_sql: dict[str, str]
    grouping: Grouping
    bitmaps: Bitmaps
    strict: bool
    cleanup: ExitStack

    def count(self, on_step: OnStep | None = None) -> Counted:
        if self.strict or not suits(self.rows.schema, self.dimensions, self.ids):
            return self._queried(self.script, on_step)
        if on_step:
            on_step(Step("Count the cube", ""))
        schema, sets = self.rows.schema, self.grouping.ids
        batches = self.rows.batches(coded=set(self.dimensions) - set(self.ids))
        return self._timed(lambda: count_cube(schema, batches, self.dimensions, self.ids, sets))

    def recount(self, on_step: OnStep | None = None) -> Counted:
        twin = recount_script(_SOURCE, [self.in_sql[id] for id in self.ids], self.grouping)
        return self._queried(twin, on_step)

    @property
    def script(self) -> Script:
        schema = self._attached(self.rows.relation.limit(0)).schema(_SOURCE)
        assert schema
        for id in self.ids:
            type_ = schema.columns[self.in_sql[id]]
            if type_.partition("(")[0] not in EXACT_AS_TEXT:
                raise InputError(
                    f"The ID column {id!r} is {type_}: expected whole numbers or text. "
                    "Save it as text first."
                )
        columns = [self.in_sql[id] for id in self.ids]
        return cube_script(_SOURCE, columns, self.grouping, self.bitmaps)

    def _queried(self, script: Script, on_step: OnStep | None) -> Counted:
        warehouse = self._warehouse
        return self._timed(lambda: warehouse.query(script, on_step=on_step).columns)

    @cached_property
    def _warehouse(self) -> local.Warehouse:
        return self._attached(self.rows.relation)

    def _attached(self, rows: DuckDBPyRelation) -> local.Warehouse:
        """It gets a copy, since a pipe cannot be read again."""
        copy = Path(self.cleanup.enter_context(TemporaryDirectory(prefix="mcbitmap-")), "rows")
        rows.write_parquet(str(copy))
        warehouse = self.cleanup.enter_context(local.Warehouse(fast=not self.strict, settings={}))
        names = {new: column for column, new in self.in_sql.items()}
        warehouse.attach(_SOURCE, copy, names, measures=list(self.in_sql))
        return warehouse

    def _timed(self, work: Callable[[], list[Any]]) -> Counted:
        start = time.perf_counter()
        names = [*self.dimensions, "grouping_id", *(f"{id}_uv" for id in self.ids)]
        return Counted(pa.table(work(), names=names), time.perf_counter() - start)


@contextmanager
def open_cube(
    sources: Any,
    id: Ids,
    by: str | Sequence[str] = (),
    *,
    cube: bool = False,
    rollup: bool = False,
    strict: bool = False,
    shard_width: int = DEFAULT_SHARD_WIDTH,
    **options: Unpack[FileOptions],
) -> Iterator[Cube]:
    ids, dimensions = [name for name, _ in id_types(id)], listed(by)
    if cube and rollup:
        raise InputError("Choose a cube or a rollup, not both.")
    if not 1 <= len(ids) <= MAX_IDS:
        raise InputError(f"Cannot count {len(ids)} ID columns: expected 1 to {MAX_IDS}.")
    results = [f"{column}_uv" for column in ids]
    ((name, uses),) = Counter(map(str.lower, [*dimensions, "grouping_id", *results])).most_common(1)
    if uses > 1:
        raise InputError(f"The result would have two columns called {name!r}: name each once.")

    in_sql = _sql_names([*dimensions, *ids])
    kind = "cube" if cube else "rollup" if rollup else "plain"
    grouping = Grouping.of((in_sql[column] for column in dimensions), kind)
    bitmaps = Bitmaps(shard_width)
    csv = CsvOptions(**options)

    @cache
    def connect() -> DuckDBPyConnection:
        from ..local import database
        from ..local.interrupts import interruptible

        cleanup.enter_context(database.plain_errors())
        connection = cleanup.enter_context(database.connect(None, str(scratch / "spill")))
        cleanup.enter_context(interruptible(connection))
        return connection

    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="mcbitmap-")))
        given = as_frame(sources, [])
        rows = files.Rows(
            connect, scratch, given, csv, columns=list(in_sql), ids=id, zone=DEFAULT_ZONE
        )
        check_dimensions(rows.parts, [name for name in dimensions if name not in ids])
        yield Cube(rows, dimensions, ids, in_sql, grouping, bitmaps, strict, cleanup)


def require_equal(counted: Counted, recounted: Counted) -> None:
    if not counted.rows.equals(recounted.rows) and (
        found := difference(counted.rows, recounted.rows)
    ):
        raise MismatchError(f"The count (+) is not what COUNT(DISTINCT) gives (-). {found}")


def _sql_names(columns: Sequence[str]) -> dict[str, str]:
    """A name in SQL for each column. Files allow names that MaxCompute does not."""
    names: dict[str, str] = {}
    for column in dict.fromkeys(columns):
        name = re.sub(r"(?a)\W+", "_", column.lower()).strip("_")[:60]
        name = name if name[:1].isalpha() else f"column_{name}"
        while name in {*RESERVED_NAMES, "bucket"} or name in names.values() or name.endswith("_uv"):
            name += f"_{len(names) + 1}"
        names[column] = name
    return names
