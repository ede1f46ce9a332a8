"""What Arrow's arrays and batches lack."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_ENOUGH_BYTES = 1 << 25


def joined(batches: Iterable[pa.RecordBatch], enough_rows: int) -> Iterator[pa.RecordBatch]:
    """Small batches as larger ones, since each costs its reader a fixed time too."""
    for _, alike in groupby(batches, key=lambda batch: batch.schema):
        waiting, rows, size = [], 0, 0
        for batch in alike:
            waiting.append(batch)
            rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
            if rows >= enough_rows or size >= _ENOUGH_BYTES:
                yield pa.concat_batches(waiting) if len(waiting) > 1 else batch
                waiting, rows, size = [], 0, 0
        if waiting:
            yield pa.concat_batches(waiting)


def bytes_and_edges(column: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Row `i` of a column with 64-bit offsets is `bytes[edges[i] : edges[i + 1]]`."""
    _, offsets, data = column.buffers()
    edges = np.frombuffer(offsets, np.int64)[column.offset :][: len(column) + 1]
    return np.frombuffer(data or b"\0", np.uint8), edges


def take(values: pa.Array, rows: NDArray[np.intp]) -> pa.Array:
    """Given a numpy array, Arrow's own `take` imports pandas."""
    indices = pa.py_buffer(rows.astype(np.int64))
    return values.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, indices]))


def small(type_: pa.DataType) -> pa.DataType:
    """The usual Arrow type, in place of the one with 64-bit offsets."""
    if pa.types.is_large_list(type_):
        return pa.list_(small(type_.value_type))
    if pa.types.is_struct(type_):
        return pa.struct((field.name, small(field.type)) for field in type_)
    return {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}.get(type_, type_)
