"""Counts raw keys over grouping sets, as the plan in rollup/ranks.py does, with no SQL engine.

Keys are spread by hash into buckets that fit the cache. A key's rank in its bucket is its ID.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...files.arrays import bytes_and_edges, small
from .groups import Groups
from .labels import Integers, Key, Labels, cells_of, joined_columns, one_label, without_nulls
from .members import MOST_BUCKETS, Members, bucket_order, count_buckets
from .parallel import spread
from .spool import Spool

_BUCKET_ROWS = 1 << 17
_KEY_TYPES = (pa.types.is_integer, pa.types.is_large_string)
_DIMENSION_TYPES = (
    *_KEY_TYPES,
    pa.types.is_large_binary,
    pa.types.is_boolean,
    pa.types.is_date,
    pa.timestamp("us").equals,
    pa.types.is_decimal,
)
_MIXER, _OTHER_MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)


class _Bucketed(NamedTuple):
    """One batch's cells and keys, bucket after bucket."""

    columns: Callable[[], Sequence[pa.Array]]
    edges: Integers


def suits(schema: pa.Schema, dimensions: Sequence[str], ids: Sequence[str]) -> bool:
    """Whether the columns' values are equal in SQL just when their bytes are."""
    return all(
        any(is_of_type(schema.field(name).type) for is_of_type in allowed)
        for names, allowed in ((dimensions, _DIMENSION_TYPES), (ids, _KEY_TYPES))
        for name in names
    )


def count_cube(
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    dimensions: Sequence[str],
    ids: Sequence[str],
    sets: Sequence[int],
) -> list[Any]:
    """The dimensions, `grouping_id` and each ID's count, in order of those, NULL first.

    `sets` has each grouping set's `grouping_id`.
    """
    width = len(dimensions)
    types = {name: schema.field(name).type for name in (*dimensions, *ids)}
    places = {name: place for place, name in enumerate(schema.names)}

    def arranged(batch: pa.RecordBatch) -> tuple[list[Key], int, list[Any]]:
        coded = [Key.of(batch.column(places[name]), types[name]) for name in dimensions]
        keys, cells = cells_of(coded, batch.num_rows)
        columns = (batch.column(places[id]).cast(types[id]) for id in ids)
        narrow = cells.of.astype(np.min_scalar_type(cells.size))
        return keys, cells.size, [_by_bucket(narrow, column) for column in columns]

    with Spool() as spool:
        read = [
            (keys, size, [_Bucketed(spool.keep(columns), edges) for columns, edges in its])
            for keys, size, its in spread(arranged, batches)
        ]
        starts = np.cumsum([0, *(size for _, size, _ in read)])
        columns = joined_columns([keys for keys, _, _ in read], map(types.get, dimensions))
        keys, whole = cells_of([column.in_order() for column in columns], int(starts[-1]))
        kept = [frozenset(n for n in range(width) if not id >> (width - 1 - n) & 1) for id in sets]
        groups = Groups(keys, whole.size, kept)
        renumbered = Labels(whole.of.astype(np.intp), whole.size)
        counts = [
            count_buckets(_buckets([its[n] for *_, its in read], starts[:-1], renumbered), groups)
            for n in range(len(ids))
        ]
    order = _order(groups, keys)
    return list(spread(partial(_plain, order), [*groups.columns([range(width)]), *counts]))


def _plain(order: Integers, column: Any) -> Any:
    column = column.take(order)
    if isinstance(column, pa.DictionaryArray):
        return column.dictionary.cast(small(column.type.value_type)).take(column.indices)
    return column


def _by_bucket(cells: Integers, keys: pa.Array) -> tuple[list[pa.Array], Integers]:
    cells, keys = without_nulls(cells, keys)
    is_number = pa.types.is_integer(keys.type)
    numbers = keys.to_numpy() if is_number else _ends(keys)
    order, edges = bucket_order(_top_bits(numbers, _MIXER, 8).astype(np.uint8))
    return [
        pa.array(cells.take(order, mode="wrap")),
        pc.take(keys, order, boundscheck=False),
    ], edges


def _ends(texts: pa.Array) -> NDArray[np.uint64]:
    """A number from each text's first and last eight bytes. Only the speed rests on its spread."""
    data, edges = bytes_and_edges(texts)
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    words: NDArray[np.uint64] = np.ndarray(len(padded) - 7, np.uint64, padded, strides=1)
    starts, lengths = edges[:-1], np.diff(edges)
    surplus = (8 * np.maximum(8 - lengths, 0)).astype(np.uint64)
    first, last = (words[at] << surplus for at in (starts, np.maximum(starts, edges[1:] - 8)))
    mixed: NDArray[np.uint64] = (first ^ first >> np.uint64(32)) * _MIXER + last
    return mixed ^ mixed >> np.uint64(32)


def _buckets(
    batches: Sequence[_Bucketed], starts: Integers, renumbered: Labels
) -> Iterator[Callable[[], Members]]:
    """A batch's cells are renumbered by the table from its start on. Small buckets are joined."""
    columns = [(cells.to_numpy(), keys) for batch in batches for cells, keys in [batch.columns()]]
    edges = np.array([batch.edges for batch in batches])
    rows = sum(len(keys) for _, keys in columns)
    step = max(MOST_BUCKETS * _BUCKET_ROWS // max(rows, 1), 1)

    def members(first: int) -> Members:
        begins, ends = edges[:, first], edges[:, min(first + step, MOST_BUCKETS)]
        spans = list(zip(columns, begins.tolist(), ends.tolist(), strict=True))
        cells = np.concatenate([cells[a:b] for (cells, _), a, b in spans], dtype=np.intp)
        cells += starts.repeat(ends - begins)
        ranks = _ranks(pa.concat_arrays([keys.slice(a, b - a) for (_, keys), a, b in spans]))
        if ranks.size.bit_length() + renumbered.size.bit_length() > 32:  # which sorts slowly
            ranks = ranks.packed()
        return Members(renumbered.of.take(cells, mode="wrap"), ranks.of.astype(np.uint32))

    return (partial(members, first) for first in range(0, MOST_BUCKETS if rows else 0, step))


def _ranks(keys: pa.Array) -> Labels:
    """Most numbers have a slot of a hash table to themselves, which takes a third of the time."""
    if not pa.types.is_integer(keys.type):
        return Key.of(keys).labels
    numbers, bits = keys.to_numpy(), len(keys).bit_length()
    slots = _top_bits(numbers, _OTHER_MIXER, bits).view(np.int64)
    holders = np.empty(1 << bits, numbers.dtype)
    holders[slots] = numbers
    others = np.flatnonzero(holders.take(slots, mode="wrap") != numbers)
    rest = Key.of(keys.take(others)).labels
    slots[others] = rest.of + len(holders)
    return Labels(slots, len(holders) + rest.size)


def _top_bits(numbers: Integers, mixer: np.uint64, bits: int) -> NDArray[np.uint64]:
    mixed: NDArray[np.uint64] = np.multiply(numbers, mixer, dtype=np.uint64, casting="unsafe")
    mixed >>= np.uint64(64 - bits)
    return mixed


def _order(groups: Groups, keys: Sequence[Key]) -> Integers:
    levels, start = {}, 0
    for level in groups.levels():
        cells = level.groups.examples
        labels: Labels = one_label(len(cells))
        for position in sorted(level.keys):
            labels = labels.then(keys[position].take(cells).labels)
        rolled_up = tuple(position not in level.keys for position in range(len(keys)))
        levels[rolled_up] = labels.of.argsort(kind="stable") + start
        start += level.groups.size
    return np.concatenate([levels[bits] for bits in sorted(levels)])
