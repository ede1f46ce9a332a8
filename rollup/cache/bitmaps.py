"""Stores days as bitmaps of dense IDs, under a numbering that holds only the keys in range."""

from ...core import Step, identifier, literal
from ...core.query import Insert, Join, Select, UnionAll, WithStep
from ...core.render import render
from ..backend import Bitmaps
from . import layout as names
from .layout import ONLY_PART, ROW_COUNT, Layout, filled
from .numbering import next_numbering
from .staleness import Work

_ID, _NEW_KEY, _LAST_DAY = map(identifier, (names.DENSE_ID, names.NEW_KEY, names.LAST_DAY))
# It sorts after every marker's name, so it takes the place of the day's own and leaves it stale.
_UNNUMBERED = literal("unnumbered")


def store_bitmaps(layout: Layout, work: Work, bitmaps: Bitmaps) -> list[Step]:
    number = Insert(layout.numbering, next_numbering(layout, work), [ONLY_PART])
    rows = UnionAll([_cell_bitmaps(layout, work, bitmaps), _markers(layout, work)])
    store = Insert(layout.cache, rows, [layout.day])
    return [
        Step(f"Number the keys of those days in {layout.numbering.plain}", render(number)),
        Step(f"Store their bitmaps in {layout.cache.plain}", render(store)),
    ]


def _cell_bitmaps(layout: Layout, work: Work, bitmaps: Bitmaps) -> Select:
    """A key may lack an entry if the source or the numbering has changed since the step before."""
    cell_keys, day = layout.cell_keys(work.picked, with_cells=True), layout.day
    key = layout.one_key(cell_keys)
    new_keys = WithStep(
        "new_keys",
        "The keys that were just numbered.",
        Select(
            [_NEW_KEY, _ID, _LAST_DAY],
            layout.numbering,
            where=[ONLY_PART, f"{_NEW_KEY} IS NOT NULL"],
        ),
    )
    groups = {name: identifier(name) for name in layout.cells} | {names.SHARD: bitmaps.shard(_ID)}
    values = groups | {ROW_COUNT: f"COALESCE(SUM({identifier(ROW_COUNT)}), 0)"}
    for name, total in layout.totals.items():
        values[name] = f"{total.measure.combiner}({identifier(name)})"
    for name, column in zip(layout.keys, cell_keys.key_columns, strict=True):
        values[name] = bitmaps.build(f"IF({column} IS NULL, NULL, {_ID})")
    all_numbered = f"COUNT({key}) = COUNT(IF({_LAST_DAY} >= {day}, 1, NULL))"
    values[names.NUMBERING] = f"IF({all_numbered}, NULL, {_UNNUMBERED})"
    return Select(
        [*filled(layout.schemas[layout.cache].columns, values), day],
        cell_keys.step(),
        joins=[Join(new_keys, "new_keys", [f"{_NEW_KEY} = {key}"], "LEFT OUTER")],
        group_by=[day, *groups.values()],
        comment="A day with a key that was not numbered stays stale, and is stored again.",
    )


def _markers(layout: Layout, work: Work) -> Select:
    """Only a new marker will do: a numbering that lacks the new keys may have an older one too."""
    values = {name: identifier(name) for name in (names.SEEN, names.NUMBERING)} | {ROW_COUNT: "0L"}
    return Select(
        [*filled(layout.schemas[layout.cache].columns, values), layout.day],
        layout.numbering,
        where=[ONLY_PART, f"{identifier(names.SEEN)} IS NOT NULL", *work.picked],
        comment="Each day also gets the marker that it has in the numbering.",
    )
