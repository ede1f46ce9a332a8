"""Builds the bitmaps of the finest cells, from rows that have a `dense_id`."""

from collections.abc import Sequence

from ..core.layout import nested
from ..core.query import LateralView, Select, WithStep
from .backend import Bitmaps


def cell_bitmaps(
    bitmaps: Bitmaps,
    rows: WithStep,
    cell: Sequence[str],
    sets: Sequence[str],
    totals: Sequence[str] = (),
) -> WithStep:
    """The columns of `cell`, `id_column`, `shard`, `ids`, and the items of `totals`.

    Each of `sets` is SQL for the name of a set that the row is in, or NULL. With none, there is no
    `id_column`. A NULL ID falls in shard 0, so that a cell with no other still gets a row.
    """
    names, views, kept = [f"{name} AS `id_column`" for name in sets], [], []
    if len(sets) > 1:
        views, kept = [exploded(sets)], ["`id_column` IS NOT NULL"]
        sets = names = ["`id_column`"]
    shard, ids = bitmaps.shard("`dense_id`"), bitmaps.build("`dense_id`")
    items = [*cell, *names, f"{shard} AS `shard`", f"{ids} AS `ids`", *totals]
    return WithStep(
        "cell_bitmaps",
        "A bitmap of those numbers for each finest cell, cut into shards by range.",
        Select(items, rows, joins=views, where=kept, group_by=[*cell, *sets, shard]),
    )


def exploded(values: Sequence[str], column: str = "`id_column`") -> LateralView:
    """A row for each of these values."""
    listed = ",\n".join(values)
    return LateralView(f"EXPLODE(ARRAY{nested(listed)})", "counted", column)
