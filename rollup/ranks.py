"""Distinct counts by bitmaps within one statement, with no dictionary.

Keys are deduplicated and then ranked within hash buckets. The buckets' ranks are interleaved, which
gives nearly dense IDs with no second pass. The number of shards then follows the number of keys,
not of buckets, and so does the work for each grouping set.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from ..core import InputError, identifier, literal
from ..core.query import Select, WithStep
from .backend import Bitmaps
from .cell_bitmaps import cell_bitmaps
from .cell_keys import CellKeys
from .cube import count_bitmaps

# More buckets give more workers, and smaller partial bitmaps, each of which costs Python calls.
# A prime, because HASH mixes weakly.
DEFAULT_BUCKETS = 61
MAX_BUCKETS = 1_000_000
UNCOUNTED = "'(none)'"  # the `id_column` of rows that are there only for their cell and its totals


@dataclass(frozen=True)
class Ranks:
    bitmaps: Bitmaps
    buckets: int = DEFAULT_BUCKETS

    def __post_init__(self) -> None:
        if not 1 <= self.buckets <= MAX_BUCKETS:
            raise InputError(
                f"Cannot rank in {self.buckets} buckets: expected 1 to {MAX_BUCKETS:,}."
            )

    def counts(self, keys: CellKeys, families: Mapping[str, str]) -> WithStep:
        """`families` says which arguments of the counts are known to be STRING or BIGINT."""
        hashed = [
            _hashable(column, families.get(argument, ""))
            for arguments, columns in keys.keys.items()
            for argument, column in zip(arguments, columns, strict=True)
        ]
        bucket = f"ABS(COALESCE(HASH({', '.join(hashed)}), 0) % {self.buckets})"
        first, *others = keys.tests
        if not others:  # a row that is not counted gets no number, so the bitmaps need no name
            bucket = f"IF({keys.tests[first]}, {bucket}, NULL)"
        cell_keys = keys.step(f"{bucket} AS `bucket`")
        partition, order = ", ".join([*keys.cells.keys, "`bucket`"]), ", ".join(keys.key_columns)
        rank = f"DENSE_RANK() OVER (PARTITION BY {partition} ORDER BY {order})"
        ranked = WithStep(
            "ranked",
            "Gives each key a small number of its own, which a bitmap can hold.",
            Select(["*", f"{rank} * {self.buckets}L + `bucket` AS `dense_id`"], cell_keys),
        )
        cells, bitmaps = keys.cells, self.bitmaps
        if others:
            counts, source = {name: name for name in keys.tests}, self._named_bitmaps(keys, ranked)
        else:
            counts = {first: ""}
            source = cell_bitmaps(bitmaps, ranked, cells.columns, [], cells.combined_totals)
        return count_bitmaps(bitmaps, cells, counts, source)

    def _named_bitmaps(self, keys: CellKeys, ranked: WithStep) -> WithStep:
        """A row goes to each count that it passes. Those of the first key all go somewhere."""
        cells, (first, *others) = keys.cells, keys.tests
        rest = UNCOUNTED
        if later_keys := [column for key in list(keys.keys.values())[1:] for column in key]:
            is_first_key = " AND ".join(f"{column} IS NULL" for column in later_keys)
            rest = f"IF({is_first_key}, {rest}, NULL)"
        id_column = f"IF({keys.tests[first]}, {literal(first)}, {rest})"
        names = [f"IF({keys.tests[name]}, {literal(name)}, NULL)" for name in others]
        has_totals = f"`id_column` IN ({literal(first)}, {UNCOUNTED})"
        totals = [
            f"{cells.combined(name, f'IF({has_totals}, {column}, NULL)')} AS {column}"
            for name, column in zip(cells.totals, map(identifier, cells.totals), strict=True)
        ]
        return cell_bitmaps(self.bitmaps, ranked, cells.columns, [id_column, *names], totals)


def _hashable(key: str, family: str) -> str:
    """HASH takes few types, and TO_JSON any. The sign goes because 0.0 and -0.0 are one key."""
    if family in ("STRING", "BIGINT"):
        return f"CAST({key} AS STRING)"
    return f"REPLACE(TO_JSON(ARRAY({key})), '-', '')"
