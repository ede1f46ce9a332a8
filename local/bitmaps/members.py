"""Many small sets as two flat arrays. numpy handles those far faster than one object for each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .groups import Chain, Groups, parents
from .labels import Integers, Labels
from .parallel import spread

# Buckets that fit the cache sort fastest.
_BUCKET_MEMBERS = 1 << 17
MOST_BUCKETS = 256  # numpy sorts single bytes in one pass
_BLOCK_CELLS = 4096
_ROW_ENTRIES = 64  # numpy sorts this many in its registers


class Members(NamedTuple):
    """`ids[i]` is in the set of `cells[i]`. Pairs may repeat."""

    cells: Integers
    ids: NDArray[np.uint32]


class Source(NamedTuple):
    """Members in pieces that are made when wanted, and so are used while still in the cache."""

    pieces: Sequence[Callable[[], Members]]
    size: int  # roughly


def sorted_pairs(parts: Sequence[Members], groups: Labels) -> NDArray[np.uint64]:
    """Each distinct (group, ID) as `group << 32 | ID`, in order."""
    bits = max((int(ids.max(initial=0)) for _, ids in parts), default=0).bit_length()
    # 32-bit entries sort almost three times as fast.
    narrow = bits + groups.size.bit_length() <= 32
    high = np.left_shift(groups.of.astype(np.uint64), bits if narrow else 32)
    high = high.astype(np.uint32) if narrow else high
    entries = np.concatenate([high[:0], *spread(lambda p: high.take(p.cells) | p.ids, parts)])
    entries.sort()
    is_first = np.ones(len(entries), bool)
    is_first[1:] = entries[1:] != entries[:-1]
    pairs = entries[is_first].astype(np.uint64, copy=False)
    if narrow:
        # Moves each group from above the ID's bits to above bit 32.
        pairs += (pairs >> np.uint64(bits)) * np.uint64((1 << 32) - (1 << bits))
    return pairs


def count_distinct(source: Source, groups: Groups) -> NDArray[np.int64]:
    """The number of distinct IDs in every group."""
    return count_buckets(_buckets(source, groups.top.groups), groups)


def count_buckets(buckets: Iterable[Callable[[], Members]], groups: Groups) -> NDArray[np.int64]:
    """The same, for buckets whose counts add up."""
    tallies = [_Tally(chain) for chain in groups.chains]

    def tally(make: Callable[[], Members]) -> None:
        bucket = make()
        for each in tallies if len(bucket.ids) else ():
            bucket = each.add(bucket)

    deque(spread(tally, buckets), maxlen=0)
    return np.concatenate([level for each in tallies for level in each.counts()])


def _buckets(source: Source, top: Labels) -> Iterator[Callable[[], Members]]:
    """Split into blocks of top groups, and those by the ID's low bits, which are then dropped.

    No group has one ID in two buckets, so the buckets' counts add up.
    """
    cells = len(top.of)
    most = min(source.size // _BUCKET_MEMBERS, MOST_BUCKETS)
    blocks = max(min(top.size, cells // _BLOCK_CELLS, most), 1)
    # A bucket tallies all of its block's cells, so it should have more members than that.
    bits = max(min(most // blocks, source.size // (2 * cells + 1)).bit_length() - 1, 0)
    first_buckets = (top.of * np.int64(blocks) // max(top.size, 1) << bits).astype(np.uint8)

    def split(piece: Callable[[], Members]) -> tuple[Members, list[int]]:
        cells, ids = piece()
        buckets = ids.astype(np.uint8) & np.uint8((1 << bits) - 1)
        if blocks > 1:
            buckets |= first_buckets.take(cells)
        order, edges = bucket_order(buckets)
        ids = ids.take(order, mode="wrap") >> np.uint32(bits)
        return Members(cells.take(order, mode="wrap"), ids), edges.tolist()

    pieces = list(spread(split, source.pieces))

    def joined(bucket: int) -> Members:
        spans = [(members, slice(*edges[bucket : bucket + 2])) for members, edges in pieces]
        cells = np.concatenate([members.cells[span] for members, span in spans], dtype=np.intp)
        ids = np.concatenate([members.ids[span] for members, span in spans])
        return Members(cells, ids - ids.min(initial=2**32 - 1))

    return (partial(joined, bucket) for bucket in range(blocks << bits if pieces else 0))


def bucket_order(buckets: NDArray[np.uint8]) -> tuple[Integers, Integers]:
    """The rows in order of bucket, and where each bucket starts and the last one ends."""
    order = buckets.argsort(kind="stable")
    starts = buckets.searchsorted(np.arange(MOST_BUCKETS, dtype=np.uint8), sorter=order)
    return order, np.append(starts, len(order))


class _Tally:
    """Counts all of a chain's levels with one sort.

    Sort by ID, then finest group. An ID is new to a coarser group exactly when the entry before
    it lies before that group's start. An entry that is new to a level is new to all finer ones,
    so one tally of how many levels each entry is new to gives every count.
    """

    def __init__(self, chain: Chain) -> None:
        self._chain, finest = chain, chain[-1].groups
        self._ancestors = [parents(level.groups, finest) for level in chain]
        self._distances = [_from_first_sibling(each) for each in self._ancestors[:-1]]
        self._ranks = finest.of.astype(np.uint32)
        self._cells = finest.examples if finest.size == len(finest.of) else None
        self._depth = len(chain) + 1
        self._tallies = np.zeros(finest.size * self._depth, np.int64)
        self._lock = Lock()

    def add(self, bucket: Members) -> Members:
        """Tally the bucket. The next chain gets it back in order of ID, with fewer repeats."""
        # Counting from the bucket's lowest ID and group usually lets both share 32 bits.
        ranks = self._ranks.take(bucket.cells, mode="wrap")
        first = int(ranks.min())
        ranks -= first
        bits = int(ranks.max()).bit_length()
        narrow = int(bucket.ids.max()).bit_length() + bits <= 32
        entries = np.left_shift(bucket.ids, bits, dtype=np.uint32 if narrow else np.uint64)
        entries |= ranks
        _sort(entries, bucket.ids)
        gaps = np.empty_like(entries)
        gaps[0] = 2**32 - 1
        np.subtract(entries[1:], entries[:-1], out=gaps[1:])
        if np.count_nonzero(gaps) < 0.75 * len(entries):
            kept = np.flatnonzero(gaps > 0)
            entries, gaps = entries.take(kept, mode="wrap"), gaps.take(kept, mode="wrap")
        own = (entries & (1 << bits) - 1).astype(np.uint32, copy=False)
        groups = own.astype(np.intp)
        if self._cells is not None:
            ids = (entries >> bits).astype(np.uint32, copy=False)
            bucket = Members(self._cells[first:].take(groups, mode="wrap"), ids)

        new_to = (gaps > 0).view(np.uint8)
        for distance in self._distances:
            reach = distance[first : first + (1 << bits)]
            if first:  # a group may start before the bucket's; an ID's first entry must still pass
                reach = np.minimum(reach, np.arange(len(reach), dtype=np.uint32))
            new_to += (gaps > reach.take(groups, mode="wrap")).view(np.uint8)
        own *= self._depth
        own += new_to
        tallies = self._tallies[first * self._depth :]
        counted = np.bincount(own) if self._depth << bits < 2 * len(own) else None
        with self._lock:
            if counted is None:
                np.add.at(tallies, own, 1)
            else:
                tallies[: len(counted)] += counted
        return bucket

    def counts(self) -> Iterator[NDArray[np.int64]]:
        new = np.zeros(self._chain[-1].groups.size, np.int64)
        for index, (level, ancestor) in enumerate(zip(self._chain, self._ancestors, strict=True)):
            new += self._tallies[self._depth - 1 - index :: self._depth]
            counts = np.zeros(level.groups.size, np.int64)
            np.add.at(counts, ancestor, new)
            yield counts


def _sort(entries: Integers, ids: Integers) -> None:
    """If the IDs are in order already, entries move only a short way, in a third of the time."""
    if (ids[1:] < ids[:-1]).any():
        entries.sort()
    else:
        whole_rows = entries[: len(entries) - len(entries) % _ROW_ENTRIES]
        whole_rows.reshape(-1, _ROW_ENTRIES).sort(axis=1)
        entries.sort(kind="stable")  # merges sorted runs, and skips what is in place


def _from_first_sibling(parents: Integers) -> NDArray[np.uint32]:
    sizes = np.bincount(parents)
    firsts = (sizes.cumsum() - sizes).take(parents)
    return np.asarray(np.arange(len(parents)) - firsts, np.uint32)
