"""Many small sets as two flat arrays. numpy handles those far faster than one object for each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .groups import Chain, Groups, parents
from .labels import Integers, Labels
from .parallel import spread

# Buckets that fit the cache sort fastest.
_BUCKET_MEMBERS = 1 << 17
_MOST_BUCKETS = 256  # numpy sorts single bytes in one pass
_BLOCK_CELLS = 4096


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

    def joined(pieces: Sequence[Members]) -> Members:
        cells, ids = map(np.concatenate, zip(*pieces, strict=True))
        return Members(cells, ids - ids.min(initial=2**32 - 1))

    return count_buckets((partial(joined, b) for b in _buckets(source, groups.top.groups)), groups)


def count_buckets(buckets: Iterable[Callable[[], Members]], groups: Groups) -> NDArray[np.int64]:
    """The same, for buckets whose counts add up."""
    tallies = [_Tally(chain) for chain in groups.chains]

    def tally(make: Callable[[], Members]) -> None:
        cells, ids = make()
        bucket = Members(cells.astype(np.intp, copy=False), ids)
        for each in tallies if len(ids) else ():
            bucket = each.add(bucket)

    deque(spread(tally, buckets), maxlen=0)
    return np.concatenate([level for each in tallies for level in each.counts()])


def _buckets(source: Source, top: Labels) -> Iterator[Sequence[Members]]:
    """Split into blocks of top groups, and those by the ID's low bits, which are then dropped.

    No group has one ID in two buckets, so the buckets' counts add up.
    """
    cells = len(top.of)
    most = min(source.size // _BUCKET_MEMBERS, _MOST_BUCKETS)
    blocks = max(min(top.size, cells // _BLOCK_CELLS, most), 1)
    # A bucket tallies all of its block's cells, so it should have more members than that.
    bits = max(min(most // blocks, source.size // (2 * cells + 1)).bit_length() - 1, 0)
    first_buckets = (top.of * np.int64(blocks) // max(top.size, 1) << bits).astype(np.uint8)

    def split(piece: Callable[[], Members]) -> list[Members]:
        cells, ids = piece()
        buckets = ids.astype(np.uint8) & np.uint8((1 << bits) - 1)
        buckets |= first_buckets.take(cells)
        order = buckets.argsort(kind="stable")
        cells, ids = cells.take(order), ids.take(order)
        ids >>= np.uint32(bits)
        starts = buckets.searchsorted(np.arange(blocks << bits, dtype=np.uint8), sorter=order)
        return [Members(cells[a:b], ids[a:b]) for a, b in pairwise([*starts.tolist(), len(ids)])]

    return zip(*spread(split, source.pieces), strict=True)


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
        """Tally the bucket, and give it back, without its repeats if that is worth while."""
        # Counting from the bucket's lowest ID and group usually lets both share 32 bits.
        ranks = self._ranks.take(bucket.cells, mode="wrap")
        first = int(ranks.min())
        ranks -= first
        bits = int(ranks.max()).bit_length()
        narrow = int(bucket.ids.max()).bit_length() + bits <= 32
        entries = np.left_shift(bucket.ids, bits, dtype=np.uint32 if narrow else np.uint64)
        entries |= ranks
        entries.sort()
        gaps = np.empty_like(entries)
        gaps[0] = 2**32 - 1
        np.subtract(entries[1:], entries[:-1], out=gaps[1:])
        is_new = gaps > 0
        if np.count_nonzero(is_new) < 0.75 * len(entries):
            entries, gaps = entries.compress(is_new), gaps.compress(is_new)
        own = (entries & (1 << bits) - 1).astype(np.uint32, copy=False)
        groups = own.astype(np.intp)
        if self._cells is not None and len(entries) < len(ranks):
            ids = (entries >> bits).astype(np.uint32, copy=False)
            bucket = Members(self._cells[first:].take(groups), ids)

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


def _from_first_sibling(parents: Integers) -> NDArray[np.uint32]:
    sizes = np.bincount(parents)
    firsts = (sizes.cumsum() - sizes).take(parents)
    return np.asarray(np.arange(len(parents)) - firsts, np.uint32)
