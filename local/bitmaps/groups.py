"""The groups of every grouping set, arranged in chains that each work like one ROLLUP."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .labels import Integers, Key, Labels, Packed, one_label, refined


class Level(NamedTuple):
    """One grouping set: its keys' positions, and its group for each finest cell."""

    keys: frozenset[int]
    groups: Packed


# Coarsest first. Each level splits the groups of the one before, and keeps their order.
Chain = list[Level]


class Groups:
    """Results are listed chain by chain, level by level, and group by group."""

    def __init__(self, keys: Sequence[Key], cells: int, sets: Sequence[frozenset[int]]) -> None:
        """`keys` holds the key columns of the finest cells."""
        self.cells = cells
        self._keys = keys
        columns = [key.labels for key in keys]
        shared = frozenset.intersection(*sets)
        # No group of any set spans two of these, so each can be worked on alone.
        self.top = _finer(Level(frozenset(), one_label(cells)), shared, columns)
        self.chains = [self._levels(chain, columns) for chain in _chains(sets)]

    @classmethod
    def apart(cls, cells: int) -> "Groups":
        """Each cell as a group of its own."""
        return cls([Key.of(pa.array(np.arange(cells)))], cells, [frozenset([0])])

    def _levels(self, chain: list[frozenset[int]], columns: list[Labels]) -> Chain:
        levels = [self.top]
        for keys in chain:
            levels.append(_finer(levels[-1], keys, columns))
        return levels[1:]

    def levels(self) -> Iterator[Level]:
        return (level for chain in self.chains for level in chain)

    def columns(self, grouping_calls: Sequence[Sequence[int]]) -> list[Any]:
        """Each group's keys, NULL where rolled up, then the value of each GROUPING call."""
        levels = [(level.keys, level.groups.examples) for level in self.levels()]
        sizes = [len(cells) for _, cells in levels]
        keys = [
            _encoded(key, [(position in kept, cells) for kept, cells in levels])
            for position, key in enumerate(self._keys)
        ]
        bits = [[_rolled_up(call, kept) for kept, _ in levels] for call in grouping_calls]
        return [*keys, *(pa.array(np.repeat(np.array(each, np.int64), sizes)) for each in bits)]


def _encoded(key: Key, levels: Sequence[tuple[bool, Integers]]) -> pa.Array:
    """The key of these cells where it is kept, or else NULL. A cube repeats few values often."""
    labels = key.labels.of.astype(np.min_scalar_type(-key.labels.size - 1))
    rows = np.concatenate(
        [
            labels.take(cells) if kept else np.full(len(cells), -1, labels.dtype)
            for kept, cells in levels
        ]
    )
    return pa.DictionaryArray.from_arrays(rows, key.values, mask=rows < 0)


def _finer(level: Level, keys: frozenset[int], columns: list[Labels]) -> Level:
    added = [columns[key] for key in sorted(keys - level.keys)]
    # The set of no keys keeps its one group even when there are no rows.
    return Level(keys, refined(level.groups, added) if added else level.groups)


def parents(coarse: Labels, fine: Packed) -> Integers:
    """The coarse group of each fine group. Within a chain these never fall."""
    return coarse.of[fine.examples] if len(fine.of) else np.zeros(fine.size, np.int32)


def _rolled_up(call: Sequence[int], kept: frozenset[int]) -> int:
    return sum(1 << bit for bit, key in enumerate(reversed(call)) if key not in kept)


def _chains(sets: Sequence[frozenset[int]]) -> list[list[frozenset[int]]]:
    """Cover the sets with few chains of subsets: three for a cube of three, twenty for six."""
    chains: list[list[frozenset[int]]] = []
    for keys in sorted(sets, key=len, reverse=True):
        fitting = [chain for chain in chains if keys < chain[0]]
        if fitting:
            min(fitting, key=lambda chain: len(chain[0])).insert(0, keys)
        else:
            chains.append([keys])
    return chains
