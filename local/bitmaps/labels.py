"""Numbers the distinct keys of rows from 0."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]
# The DuckDB types whose values are equal just when their bytes are. Floats are left out, since
# 0.0 equals -0.0. Arrow cannot hash a nested type, and turns a HUGEINT into another type.
EQUAL_AS_BYTES = {"varchar", "blob", "boolean", "date", "timestamp", "decimal"}
EQUAL_AS_BYTES |= {"tinyint", "smallint", "integer", "bigint"}


@dataclass(frozen=True)
class Labels:
    """A label below `size` for each row."""

    of: Integers
    size: int

    def then(self, finer: "Labels") -> "Labels":
        """A label for each pair, in the order of this one and then `finer`. Some go unused."""
        if finer.size == 1 or self.size == 1:
            return self if finer.size == 1 else finer
        coarse = self if self.size * finer.size < 2**62 else self.packed()
        size = coarse.size * finer.size
        combined = np.multiply(coarse.of, finer.size, dtype=np.int32 if size < 2**31 else np.int64)
        combined += finer.of
        return Labels(combined, size)

    def packed(self) -> "Packed":
        """The same order, with every label used."""
        if self.size > 8 * len(self.of) + 1024:
            _, examples, ranks = np.unique(self.of, return_index=True, return_inverse=True)
            return Packed(ranks.astype(np.int32), len(examples), examples)
        index = self.of.astype(np.intp, copy=False)
        table = np.full(self.size, -1, np.int32)
        table[index] = np.arange(len(index), dtype=np.int32)
        used = np.flatnonzero(table >= 0)
        examples = table.take(used).astype(np.intp)
        table[used] = np.arange(len(used), dtype=np.int32)
        return Packed(table.take(index, mode="wrap"), len(used), examples)


@dataclass(frozen=True)
class Packed(Labels):
    """`examples` has one row for each label."""

    examples: Integers


class Key(NamedTuple):
    """A column whose row `i` holds `values[labels.of[i]]`. No value is listed twice."""

    labels: Labels
    values: pa.Array

    @classmethod
    def of(cls, column: pa.Array, kind: pa.DataType | None = None) -> "Key":
        """`kind` is the type for its values."""
        if pa.types.is_dictionary(column.type):
            values = pa.concat_arrays([column.dictionary, pa.nulls(1, column.type.value_type)])
            codes = column.indices.cast(pa.int32())
            codes = codes.fill_null(len(values) - 1) if codes.null_count else codes
            return cls(Labels(codes.to_numpy(), len(values)), values.cast(kind or values.type))
        column = column.cast(kind or column.type)
        if pa.types.is_signed_integer(column.type) and len(column) and not column.null_count:
            numbers = column.to_numpy()
            low, high = int(numbers.min()), int(numbers.max())
            if high - low < 127:
                labels = Labels((numbers - low).astype(np.int32), high - low + 1)
                return cls(labels, pa.array(range(low, high + 1), column.type))
        encoded = pc.dictionary_encode(column, null_encoding="encode")
        return cls(Labels(encoded.indices.to_numpy(), len(encoded.dictionary)), encoded.dictionary)

    @classmethod
    def joined(cls, keys: Sequence["Key"]) -> "Key":
        """The columns end to end. Only their distinct values are compared."""
        whole = cls.of(pa.concat_arrays([key.values for key in keys]))
        starts = accumulate((key.labels.size for key in keys), initial=0)
        rows = [
            whole.labels.of[at:].take(key.labels.of) for at, key in zip(starts, keys, strict=False)
        ]
        return cls(Labels(np.concatenate(rows), whole.labels.size), whole.values)

    def in_order(self) -> "Key":
        """The same, with labels in the order of their values, NULL first."""
        order = pc.array_sort_indices(self.values, null_placement="at_start").to_numpy()
        ranks = order.argsort().astype(np.int32)
        return Key(Labels(ranks.take(self.labels.of), self.labels.size), self.values.take(order))

    def take(self, rows: Integers) -> "Key":
        return Key(Labels(self.labels.of.take(rows), self.labels.size), self.values)


def refined(labels: Labels, columns: Iterable[Labels]) -> Packed:
    """Split each label by more columns, keeping the order."""
    for column in columns:
        labels = labels.then(column)
    return labels.packed()


def cells_of(keys: Sequence[Key], rows: int) -> tuple[list[Key], Packed]:
    """The distinct keys, and each row's position among them."""
    cells = refined(one_label(rows), (key.labels for key in keys))
    return [key.take(cells.examples) for key in keys], cells


def joined_columns(batches: Sequence[Sequence[Key]], types: Iterable[pa.DataType]) -> list[Key]:
    """Each column of the batches, end to end. It has its type even when there is no batch."""
    return [
        Key.joined([Key.of(pa.nulls(0, kind)), *(keys[n] for keys in batches)])
        for n, kind in enumerate(types)
    ]


def without_nulls(cells: Integers, values: pa.Array) -> tuple[Integers, pa.Array]:
    if not values.null_count:
        return cells, values
    rows = np.flatnonzero(values.is_valid().to_numpy(zero_copy_only=False))
    return cells.take(rows), pc.take(values, rows, boundscheck=False)


def one_label(rows: int) -> Packed:
    return Packed(np.broadcast_to(np.int32(0), rows), 1, np.zeros(1, np.intp))
