"""Finds new IDs: those of a cell that were seen on no earlier day."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.query import Join, Select, WithStep
from .backend import Bitmaps
from .merging import merged
from .stretches import unions


def seen_before(
    bitmaps: Bitmaps,
    history: WithStep,
    records: WithStep,
    windows: WithStep,
    keys: Sequence[str],
    largest_block: int,
) -> WithStep:
    """The `keys` of each of `windows`, with the IDs of `history` from before its `first_ds`.

    `records` has a `ds` for each day of `history`. `largest_block` is as for `unions`: it pays
    where windows start on many different days.
    """
    described = [*keys, "`first_ds`"]
    eve = "DATEDIFF(TO_DATE(`first_ds`, 'yyyymmdd'), TO_DATE('19000101', 'yyyymmdd'), 'dd')"
    items = [*described, "0 AS `first_day`", f"{eve} AS `last_day`"]
    comment = "The time before each window, as a stretch of numbered days."
    pasts = WithStep("pasts", comment, Select(items, windows, group_by=described))
    next_starts = WithStep(
        "next_starts",
        "For each stored day, the last day before the next window starts.",
        Select(
            ["r.`ds`", "MIN(p.`last_day`) AS `day`"],
            records,
            "r",
            [Join(pasts, "p", ["r.`ds` < p.`first_ds`"])],
            group_by=["r.`ds`"],
            hint="MAPJOIN(p)",
        ),
    )
    join = Join(next_starts, "s", ["h.`ds` = s.`ds`"])
    days = Select(["s.`day`", "h.`id_column`"], history, "h", [join], hint="MAPJOIN(s)")
    comment = "Unites the days that lie before the same windows, so that each is merged once."
    earlier = WithStep("earlier", comment, merged(bitmaps, days))
    seen = unions(bitmaps, earlier, pasts, keys, largest_block, ["`id_column`"])
    return WithStep("seen_before", "The IDs that were seen before each window.", seen)


def less_seen(
    bitmaps: Bitmaps, cells: Select, seen: WithStep, keys: Sequence[str], only: str = ""
) -> WithStep:
    """Adds `shard` and the new `ids` to a SELECT from cells `c`, which match `seen` on `keys`.

    With the condition `only`, other cells keep all their IDs.
    """
    ids = bitmaps.combine("c.`ids`", "andnot", "b.`ids`")
    if only:
        ids = f"IF({only} AND b.`ids` IS NOT NULL, {ids}, c.`ids`)"
    join = Join(seen, "b", [f"c.{key} = b.{key}" for key in (*keys, "`shard`")], "LEFT OUTER")
    query = replace(cells, items=[*cells.items, "c.`shard`", f"{ids} AS `ids`"], joins=[join])
    return WithStep("with_new", "Takes away the IDs seen before, which leaves the new ones.", query)
