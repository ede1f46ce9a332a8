"""Aggregates with pyroaring objects, for large bitmaps and for all but unions."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pyroaring import BitMap

from ...udfs.aggregates import BitmapMerge
from ...udfs.codec import Bitmap, decode, with_ids
from .batches import Part
from .calls import Call
from .groups import Groups, parents
from .labels import Packed


def combine_bitmaps(call: Call, parts: Sequence[Part], groups: Groups) -> pa.Array:
    """Run the UDF's own `combine`, making each level of a chain from the next finer one."""
    udf = BitmapMerge() if call.takes_ids else call.function.load()()
    finish = len if call.gives_size else udf.finish

    def of_cell(values: list[Any]) -> Bitmap | None:
        if not values:
            return None  # an empty set would wipe out an intersection
        if call.takes_ids:
            return with_ids(BitMap(), values)
        return udf.combine(list(map(decode, values)))

    cells = list(map(of_cell, _values_by_cell(parts, groups.cells)))
    each_cell, results = np.arange(groups.cells), []
    for chain in groups.chains:
        finer, bitmaps = Packed(each_cell, groups.cells, each_cell), cells
        finished = []
        for level in reversed(chain):
            inputs: list[list[Bitmap]] = [[] for _ in range(level.groups.size)]
            for group, bitmap in zip(parents(level.groups, finer).tolist(), bitmaps, strict=True):
                if bitmap is not None:
                    inputs[group].append(bitmap)
            finer, bitmaps = level.groups, [udf.combine(each) if each else None for each in inputs]
            finished.append([finish(BitMap() if b is None else b) for b in bitmaps])
        results += [result for level_results in reversed(finished) for result in level_results]
    return pa.array(results, pa.int64() if call.gives_size else pa.large_binary())


def _values_by_cell(parts: Sequence[Part], count: int) -> Iterator[list[Any]]:
    if not parts:
        return ([] for _ in range(count))
    cells = np.concatenate([cells for cells, _ in parts])
    common = pa.int64() if pa.types.is_integer(parts[0][1].type) else pa.large_binary()
    values = pa.concat_arrays([values.cast(common) for _, values in parts]).take(cells.argsort())
    edges = [0, *np.bincount(cells, minlength=count).cumsum().tolist()]
    return (values[start:end].to_pylist() for start, end in pairwise(edges))
