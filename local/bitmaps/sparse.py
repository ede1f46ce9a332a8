"""Reads and writes whole columns of the simplest bitmaps: 32-bit, with array containers only.

In 16-bit words such a bitmap is the cookie and container count (4), each container's key and
size less one (2 each), each one's offset (2 each), and the members. Anything else, bad bytes
included, is left to the codec.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...files.arrays import bytes_and_edges
from ...udfs.portable import MAX_ARRAY_MEMBERS, PLAIN_COOKIE, RUN_COOKIE
from .labels import Integers

Flags = NDArray[np.bool_]


def container_count(column: pa.Array) -> int:
    """Roughly how many containers a column's 32-bit bitmaps have, from their headers alone."""
    data, edges = bytes_and_edges(column)
    starts = edges[:-1][np.diff(edges) >= 8]
    cookie, upper, count = (
        data[starts + i] + data[starts + i + 1] * np.int64(256) for i in (0, 2, 4)
    )
    return int(count[cookie == PLAIN_COOKIE].sum() + (upper[cookie == RUN_COOKIE] + 1).sum())


def read(column: pa.Array) -> tuple[Flags, Integers, NDArray[np.uint32]]:
    """Which rows were read, how many members each of those has, and all their members."""
    lengths = np.diff(bytes_and_edges(column)[1])
    was_read = (lengths >= 8) & (lengths % 2 == 0)
    data, edges = bytes_and_edges(column if was_read.all() else column.filter(pa.array(was_read)))
    words = data[edges[0] : edges[-1]].view("<u2")
    starts, lengths = (edges[:-1] - edges[0]) // 2, np.diff(edges) // 2

    counts = words[starts + 2].astype(np.int64)
    plain = (words[starts] == PLAIN_COOKIE) & (words[starts + 1] | words[starts + 3] == 0)
    plain &= 4 + 4 * counts <= lengths
    counts *= plain
    headers = words[_spans(starts + 4, 2 * counts, len(words))]
    keys, sizes = headers[::2], headers[1::2].astype(np.int64) + 1
    totals = _sums(sizes, counts)
    faults = sizes > MAX_ARRAY_MEMBERS
    faults |= _falls(keys, counts)
    plain &= 4 + 4 * counts + totals == lengths
    if faults.any():
        plain &= _sums(faults, counts) == 0
    if not plain.all():
        sizes *= plain.repeat(counts)
        totals *= plain

    ids = (keys.astype(np.uint32) << np.uint32(16)).repeat(sizes)
    ids |= words[_spans(starts + lengths - totals, totals, len(words))]
    if _falls(ids, totals).any():
        return np.zeros_like(was_read), totals[:0], ids[:0]
    was_read[was_read] = plain
    return was_read, totals[plain], ids


def write(pairs: NDArray[np.uint64], rows: int) -> tuple[Flags, pa.Array]:
    """From sorted `row << 32 | ID`: which rows were written, and a column with all the rows."""
    if not len(pairs):
        starts = sizes = runs = np.zeros(0, np.int64)
    else:
        starts = np.flatnonzero(np.diff(pairs >> np.uint64(16), prepend=np.uint64(2**63)))
        sizes = np.diff(starts, append=len(pairs))
        run_starts = np.diff(pairs, prepend=pairs[0]) != 1
        run_starts[starts] = True
        runs = np.add.reduceat(run_starts, starts, dtype=np.int64)
    owners = (pairs[starts] >> np.uint64(32)).astype(np.intp)
    written = np.ones(rows, bool)
    written[owners[(sizes > MAX_ARRAY_MEMBERS) | (2 * runs < sizes)]] = False

    counts = np.bincount(owners, minlength=rows)
    totals = _sums(sizes, counts)
    edges = np.concatenate([[0], np.cumsum(4 + 4 * counts + totals)])
    members_start = edges[1:] - totals
    words = np.zeros(edges[-1], "<u2")
    words[edges[:-1]] = PLAIN_COOKIE
    words[edges[:-1] + 2], words[edges[:-1] + 3] = counts, counts >> 16
    containers_before = np.cumsum(counts) - counts
    header = (edges[:-1] + 4 - 2 * containers_before)[owners] + 2 * np.arange(len(starts))
    words[header], words[header + 1] = pairs[starts] >> np.uint64(16), sizes - 1
    offsets = 2 * (starts + (4 + 4 * counts - (np.cumsum(totals) - totals))[owners])
    header += 2 * counts[owners]
    words[header], words[header + 1] = offsets, offsets >> 16
    words[_spans(members_start, totals, len(words))] = pairs
    buffers = [None, pa.py_buffer(2 * edges), pa.py_buffer(words)]
    return written, pa.Array.from_buffers(pa.large_binary(), rows, buffers)


def _spans(starts: Integers, lengths: Integers, size: int) -> Flags:
    """A mask of `size` that is true in these spans, which come in order."""
    edges = np.concatenate([[0], np.column_stack([starts, starts + lengths]).ravel(), [size]])
    return (np.arange(len(edges) - 1) & 1).astype(bool).repeat(np.diff(edges))


def _sums(values: NDArray[Any], counts: Integers) -> NDArray[np.int64]:
    """The sum of each row's values, where rows have `counts` values."""
    running = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=running[1:])
    return np.diff(running[np.cumsum(counts)], prepend=0)


def _falls(values: NDArray[Any], counts: Integers) -> Flags:
    """Which values are not above the one before them in their row."""
    falls = np.zeros(len(values) + 1, bool)
    falls[1:-1] = values[1:] <= values[:-1]
    falls[np.cumsum(counts)] = False
    return falls[:-1]
