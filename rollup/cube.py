"""The one cube planner: from the finest cells to a row for each cell of each grouping set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..core import identifier, literal
from ..core.names import Names
from ..core.query import Query, Relation, Select, UnionAll, WithStep
from .backend import Bitmaps
from .grouping import Grouping
from .measure import Measure

EVERY_SET = -1  # as a row's `own_set`


@dataclass(frozen=True)
class Cells:
    """The rows of a result, which are counted in parts that share no ID and then added up.

    `keys` are columns, as SQL, that every grouping set has. `totals` are the results that are no
    distinct counts.

    With `own_sets`, an input row counts only in the set whose `grouping_id` is its `own_set`,
    unless that is `EVERY_SET`. With `empty_total`, no input gives what it gives a GROUP BY with
    these sets. That may be a grand total, whose `grouping_id` is then NULL.
    """

    grouping: Grouping
    totals: Mapping[str, Measure] = field(default_factory=dict)
    keys: Sequence[str] = ()
    own_sets: bool = False
    empty_total: bool = False

    @property
    def columns(self) -> list[str]:
        """Those that tell input rows of different cells apart."""
        return [*self._split_by, *self.grouping.columns]

    @property
    def may_be_empty(self) -> bool:
        """Whether a row of the result may stand for no input."""
        return self.empty_total and self.grouping.has_total and not self.keys

    @property
    def combined_totals(self) -> list[str]:
        return [f"{self.combined(name)} AS {identifier(name)}" for name in self.totals]

    def combined(self, name: str, value: str = "") -> str:
        """A total that was worked out whole has one value in each cell, which MAX picks."""
        return f"{self.totals[name].combiner or 'MAX'}({value or identifier(name)})"

    def or_zero(self, count: str) -> str:
        """A sum of counts is NULL for no input, where the count is 0."""
        return f"COALESCE({count}, 0)" if self.may_be_empty else count

    def parts(self, source: Relation, values: Sequence[str], by: Sequence[str]) -> Select:
        """`values` and the totals for each cell of each set, split `by` some more columns."""
        return Select(
            [*self.columns, *by, self.grouping.id_column, *values, *self.combined_totals],
            source,
            group_by=[*self._split_by, *by, *self.grouping.group_by],
        )

    def added(self, parts: Relation, counts: Mapping[str, str], *, has_id: bool = True) -> Select:
        """The keys, dimensions, `grouping_id`, `counts` and totals of each cell."""
        cell = [*self.keys, *self.grouping.columns]
        if has_id and (self.grouping.dimensions or not self.may_be_empty):
            cell.append("`grouping_id`")
        items = list(cell)
        items += [f"{value} AS {identifier(name)}" for name, value in counts.items()]
        for name, total in self.totals.items():
            value = self.combined(name)
            value = self.or_zero(value) if total.function == "COUNT" else value
            items.append(f"{value} AS {identifier(name)}")
        added = Select(items, parts, group_by=cell)
        if self.own_sets:
            added = replace(added, where=[f"`own_set` IN ({EVERY_SET}, `grouping_id`)"])
        if cell and self.may_be_empty:
            # Engines differ on whether a set of no keys has a row when there is no input.
            added = replace(
                added,
                group_by=[f"GROUPING SETS (({', '.join(cell)}), ())"],
                having=["GROUPING(`grouping_id`) = 0 OR COUNT(*) = 0"],
                comment="The set () and the HAVING only serve to give a grand total on no input.",
            )
        return added

    @property
    def _split_by(self) -> list[str]:
        return [*self.keys, "`own_set`"] if self.own_sets else list(self.keys)


def count_bitmaps(
    bitmaps: Bitmaps,
    cells: Cells,
    counts: Mapping[str, str],
    source: Relation,
    totals_source: Relation | None = None,
) -> WithStep:
    """The keys, dimensions, `grouping_id`, counts and totals of each cell of each set.

    `source` has the columns of `cells`, `id_column`, `shard`, `ids` and each total. `counts` maps
    each distinct count to the `id_column` of its bitmaps. A single count may map to nothing, and
    then needs no `id_column`. An ID must be in one shard only. With `totals_source`, the totals are
    in rows of their own there, which no bitmap function sees.
    """
    taken = Names([*cells.grouping.dimensions, *cells.totals])
    taken.avoid(" ".join(cells.keys))
    size = identifier(taken.fresh("in_shard"))
    counted = f"{bitmaps.count('`ids`')} AS {size}"
    by = [] if "" in counts.values() else ["`id_column`"]

    def by_shard(cells: Cells, values: list[str]) -> Select:
        """So that even the grand total spreads over workers."""
        parts = cells.parts(source, values, by)
        return replace(parts, group_by=["`shard`", *parts.group_by])

    parts: Query = by_shard(cells, [counted])
    if totals_source:
        no_totals = [f"NULL AS {identifier(name)}" for name in cells.totals]
        parts = UnionAll(
            [
                by_shard(replace(cells, totals={}), [counted, *no_totals]),
                cells.parts(totals_source, [f"0L AS {size}"], by),
            ]
        )
    shard_counts = WithStep(
        "shard_counts", "Unites the bitmaps for each grouping set, and counts each shard.", parts
    )
    sums = {}
    for name, id_column in counts.items():
        part = f"IF(`id_column` = {literal(id_column)}, {size}, 0)" if by else size
        sums[name] = cells.or_zero(f"SUM({part})")
    return WithStep(
        "counts", "Adds up the shards, which share no key.", cells.added(shard_counts, sums)
    )
