"""Reads an aggregation's input from DuckDB in batches, and swaps each row's keys for a number."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...files.arrays import joined
from .labels import (
    EQUAL_AS_BYTES,
    Integers,
    Key,
    Labels,
    cells_of,
    joined_columns,
    one_label,
    refined,
)
from .parallel import spread
from .spool import Spool

_BATCH_ROWS = 1 << 18
_BITMAP_ROWS = 1 << 10  # read at a time, as they may be large
# Working on bitmaps takes several times their size.
SHARE_BYTES = 1 << 28

# The cell of each row, and one argument's value for it.
Part = tuple[Integers, pa.Array]


class Batch(NamedTuple):
    cells: Integers  # of each row
    arguments: Callable[[], Sequence[pa.Array]]


@dataclass
class Input:
    keys: list[Key]  # of each finest cell
    cell_count: int
    batches: list[Batch]
    argument_bytes: int = 0

    def parts(self, argument: int) -> list[Part]:
        return [(batch.cells, batch.arguments()[argument]) for batch in self.batches]

    def shares(self, shared_keys: frozenset[int]) -> Iterator["Input"]:
        """Pieces that fit in memory, split only by keys that every grouping set has."""
        wanted = self.argument_bytes // SHARE_BYTES + 1
        if wanted == 1 or not shared_keys:
            yield self
            return
        top = refined(one_label(self.cell_count), (self.keys[k].labels for k in shared_keys))
        for share in range(min(wanted, top.size)):
            yield self._only(top.of % wanted == share)

    def _only(self, cells: NDArray[np.bool_]) -> "Input":
        renumbered = np.cumsum(cells, dtype=np.int32) - 1

        def filtered(batch: Batch) -> Batch:
            rows = pa.array(np.flatnonzero(cells.take(batch.cells)))
            arguments = [values.take(rows) for values in batch.arguments()]
            return Batch(renumbered.take(batch.cells.take(rows)), lambda: arguments)

        keys = [key.take(np.flatnonzero(cells)) for key in self.keys]
        return Input(keys, int(cells.sum()), list(spread(filtered, self.batches)))


def read_input(
    connection: duckdb.DuckDBPyConnection, sql: str, key_count: int, spool: Spool
) -> Input | None:
    """The rows of `sql`, whose first columns are keys. None if Arrow would group them wrongly."""
    relation = connection.sql(sql)
    if not all(key.id in EQUAL_AS_BYTES for key in relation.types[:key_count]):
        return None

    def grouped(rows: pa.RecordBatch) -> tuple[list[Key], Labels, list[pa.Array]]:
        keys, cells = cells_of(list(map(Key.of, rows.columns[:key_count])), rows.num_rows)
        return keys, cells, list(map(compact, rows.columns[key_count:]))

    has_bitmaps = any(argument.id == "blob" for argument in relation.types[key_count:])
    reader = relation.to_arrow_reader(
        min(_BITMAP_ROWS, _BATCH_ROWS) if has_bitmaps else _BATCH_ROWS
    )
    try:
        read = [
            (keys, cells, spool.keep(values))
            for keys, cells, values in spread(grouped, joined(reader, _BATCH_ROWS))
        ]
    except OSError as error:
        raise duckdb.InvalidInputException(str(error)) from None  # Arrow's stream relabels it

    # Each batch has numbered its own cells. Number those once more, for the whole input.
    ends = np.cumsum([0, *(cells.size for _, cells, _ in read)])
    columns = joined_columns([keys for keys, _, _ in read], reader.schema.types[:key_count])
    keys, whole = cells_of(columns, int(ends[-1]))
    for start, (_, cells, _) in zip(ends, read, strict=False):
        whole.of[start:].take(cells.of, out=cells.of, mode="clip")
    batches = [Batch(cells.of, arguments) for _, cells, arguments in read]
    return Input(keys, whole.size, batches, spool.size)


def compact(values: pa.Array) -> pa.Array:
    """IDs as a copy, since a column keeps its whole batch alive, and 32-bit if they all fit."""
    if not pa.types.is_integer(values.type):
        return values
    try:
        return values.cast(pa.uint32())
    except pa.ArrowInvalid:
        return pa.concat_arrays([values])
