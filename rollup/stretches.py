"""Unions over many overlapping stretches of days, without merging every day for each stretch.

Days are merged once into aligned blocks of 1, 4, 16... days. A stretch is then the union of the
few largest blocks that fit inside it, so the work grows with the logarithm of its length.
"""

from collections.abc import Sequence

from ..core.query import Join, Select, Values, WithStep
from .backend import Bitmaps
from .merging import merged

_FANOUT = 4


def unions(
    bitmaps: Bitmaps,
    daily: WithStep,
    stretches: WithStep,
    keys: Sequence[str],
    largest_block: int,
    by: Sequence[str] = (),
) -> Select:
    """`keys`, `by`, `shard` and `ids` for each stretch that has any.

    `daily` has `day` (0 or more), `by`, `shard` and `ids`. `stretches` is small, with `keys`,
    `first_day` and `last_day`. `largest_block`, in days, changes only the cost.
    """
    items = [*(f"w.{key}" for key in keys), *(f"b.{column}" for column in by)]
    sizes = [_FANOUT**n for n in range(largest_block.bit_length()) if _FANOUT**n <= largest_block]
    if sizes == [1]:  # each day is its own block
        join = Join(stretches, "w", ["b.`day` BETWEEN w.`first_day` AND w.`last_day`"])
        return merged(bitmaps, Select(items, daily, "b", [join], hint="MAPJOIN(w)"))
    listed = Select(["`size`"], Values(["size"], [[str(size)] for size in sizes]), "sizes")
    start, kept = "d.`day` - d.`day` % s.`size`", [f"d.{column}" for column in by]
    by_block = Select(
        ["s.`size`", f"{start} AS `start`", *kept],
        daily,
        "d",
        [Join(WithStep(f"{daily.name}_sizes", "How many days a block may have.", listed), "s")],
        group_by=["s.`size`", start, *kept],
        hint="MAPJOIN(s)",
    )
    starts = WithStep(f"{daily.name}_starts", "The blocks that have any IDs.", by_block)
    parent_size = f"b.`size` * {_FANOUT}"
    parent_fits = _inside(f"b.`start` - b.`start` % ({parent_size})", parent_size)
    covers = WithStep(
        f"{daily.name}_covers",
        "For each stretch, the largest blocks that fit inside it.",
        Select(
            [*items, "b.`size`", "b.`start`"],
            stretches,
            "w",
            [Join(starts, "b", [_inside("b.`start`", "b.`size`")])],
            where=[f"b.`size` = {sizes[-1]} OR NOT ({parent_fits})"],
            hint="MAPJOIN(b)",
        ),
    )
    blocks = WithStep(f"{daily.name}_blocks", "Unites each block.", merged(bitmaps, by_block))
    join = Join(covers, "w", [f"b.{key} = w.{key}" for key in ("`size`", "`start`", *by)])
    return merged(bitmaps, Select(items, blocks, "b", [join], hint="MAPJOIN(w)"))


def split_interval(lengths: Sequence[int]) -> int:
    """How often to cut stretches of these lengths from one day, so that they share most halves.

    Each cut adds a first half, and a stretch that reaches no cut shares nothing.
    """
    intervals: list[int] = [_FANOUT**n for n in range(max(lengths).bit_length(), -1, -1)]
    return min(intervals, key=lambda days: max(lengths) // days + sum(n < days for n in lengths))


def _inside(start: str, size: str) -> str:
    return f"{start} >= w.`first_day`\n    AND {start} + {size} - 1 <= w.`last_day`"
