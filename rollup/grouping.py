"""Dimensions and their grouping sets."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ..core import InputError, identifier
from ..core.limits import MAX_GROUPING_SETS

MAX_DIMENSIONS = 30  # GROUPING_ID has one bit for each


@dataclass(frozen=True)
class Grouping:
    """The dimensions, and which of their subsets get rows."""

    dimensions: tuple[str, ...]
    clause: str
    ids: tuple[int, ...]  # the `grouping_id` of each set

    @classmethod
    def of(cls, dimensions: Iterable[str], kind: str | Sequence[Sequence[str]]) -> Grouping:
        """`kind` is "cube", "rollup", "plain" (no subtotals) or a list of grouping sets."""
        names = tuple(dimensions)
        if len(names) > MAX_DIMENSIONS:
            raise InputError(
                f"{len(names)} dimensions are too many: the limit is {MAX_DIMENSIONS}."
            )
        if not names or kind == "plain":
            return cls(names, _listed(names), (0,))
        if kind == "rollup":
            ids = [2**rolled_up - 1 for rolled_up in range(len(names) + 1)]
            return cls(names, f"ROLLUP({_listed(names)})", tuple(ids))
        count = 2 ** len(names) if kind == "cube" else len(kind)
        if count > MAX_GROUPING_SETS:
            raise InputError(
                f"{count:,} grouping sets are too many: the limit is {MAX_GROUPING_SETS:,}, "
                "a cube of 12 dimensions. Use a rollup, or fewer dimensions."
            )
        if kind == "cube":
            return cls(names, f"CUBE({_listed(names)})", tuple(range(count)))
        if strays := set(names).symmetric_difference(name for chosen in kind for name in chosen):
            raise InputError(
                f"{min(strays)!r} must be both a dimension and a member of some grouping set."
            )
        # A set given twice would have its shard counts added twice.
        sets = dict.fromkeys(tuple(name for name in names if name in chosen) for chosen in kind)
        listed = ", ".join(f"({_listed(chosen)})" for chosen in sets)
        return cls(names, f"GROUPING SETS ({listed})", tuple(_id(names, one) for one in sets))

    @classmethod
    def of_sets(cls, keys: Iterable[str], sets: Sequence[Collection[str]]) -> Grouping:
        """Different sets of keys, spelled CUBE or ROLLUP where they are one.

        Only the keys that some set leaves out become dimensions.
        """
        dimensions = [key for key in keys if not all(key in one for one in sets)]
        sets = [[name for name in dimensions if name in one] for one in sets]
        if len(sets) == 2 ** len(dimensions):
            return cls.of(dimensions, "cube")
        are_prefixes = all(set(one) == set(dimensions[: len(one)]) for one in sets)
        if are_prefixes and len(sets) == len(dimensions) + 1:
            return cls.of(dimensions, "rollup")
        return cls.of(dimensions, [list(one) for one in sets])

    @property
    def total_id(self) -> int:
        return (1 << len(self.dimensions)) - 1

    @property
    def has_total(self) -> bool:
        return self.total_id in self.ids

    @property
    def group_by(self) -> list[str]:
        return [self.clause] if self.clause else []

    @property
    def columns(self) -> list[str]:
        return list(map(identifier, self.dimensions))

    @property
    def sets(self) -> list[list[str]]:
        """The columns of each."""
        return [
            [identifier(name) for name in self.dimensions if not id & self.bit(name)]
            for id in self.ids
        ]

    def bit(self, dimension: str) -> int:
        """What it adds to `grouping_id` where it is rolled up."""
        return _bit(self.dimensions, dimension)

    def id_of(self, kept: Collection[str]) -> int:
        """The `grouping_id` of the set that has these keys."""
        return _id(self.dimensions, kept)

    def narrowed_id(self, id: str, keys: Sequence[str]) -> str:
        """SQL for GROUPING_ID of these keys, from SQL for that of all the dimensions."""
        if tuple(keys) == self.dimensions:
            return id
        terms = []
        for position, name in enumerate(keys, 1):
            if name in self.dimensions:
                bit, weight = f"{id} DIV {self.bit(name)} % 2", 1 << (len(keys) - position)
                terms.append(bit if weight == 1 else f"{bit} * {weight}")
        return f"({' + '.join(terms)})" if terms else "CAST(0 AS BIGINT)"

    @property
    def id_column(self) -> str:
        """The select item for `grouping_id`: a 1 bit, first dimension highest, means rolled up."""
        listed = _listed(self.dimensions)
        value = "0" if self.clause == listed else f"GROUPING_ID({listed})"
        return f"CAST({value} AS BIGINT) AS `grouping_id`"


def _bit(dimensions: Sequence[str], name: str) -> int:
    return 1 << (len(dimensions) - 1 - dimensions.index(name))


def _id(dimensions: Sequence[str], kept: Collection[str]) -> int:
    return sum(_bit(dimensions, name) for name in dimensions if name not in kept)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(identifier, names))
