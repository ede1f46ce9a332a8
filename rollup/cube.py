"""The one cube planner: from the finest cells to a row for each cell of each set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..core import identifier, literal
from ..core.clauses import group_by, select, union_all, where
from .backend import Bitmaps
from .grouping import Grouping

EVERY_SET = -1  # as a row's `own_set`


@dataclass(frozen=True)
class Cells:
    """The rows of a result, which are counted in parts that share no ID and then added up.

    `keys` are columns, as SQL, that every grouping set has. `totals` maps each result that is no
    distinct count to SUM, MIN or MAX, which combines its partial results.

    With `own_sets`, an input row counts only in the set whose `grouping_id` is its `own_set`,
    unless that is `EVERY_SET`. With `empty_total`, no input gives what it gives a GROUP BY with
    these sets. That may be a grand total, with NULL in every column.
    """

    grouping: Grouping
    totals: Mapping[str, str] = field(default_factory=dict)
    keys: Sequence[str] = ()
    own_sets: bool = False
    empty_total: bool = False

    @property
    def columns(self) -> list[str]:
        """Those that tell input rows of different cells apart."""
        return [*self.keys, *self.grouping.columns, *["`own_set`"] * self.own_sets]

    @property
    def may_be_null(self) -> bool:
        return self.empty_total and self.grouping.has_total and not self.keys

    @property
    def combined_totals(self) -> list[str]:
        named = ((aggregate, identifier(name)) for name, aggregate in self.totals.items())
        return [f"{aggregate}({name}) AS {name}" for aggregate, name in named]

    def parts(
        self, source: str, values: Sequence[str], by: Sequence[str], unnamed: Sequence[str] = ()
    ) -> str:
        """`values` for each cell of each set, split `by` some columns and by `unnamed` ones."""
        return select(
            [
                ", ".join([*self.columns, *by]),
                self.grouping.id_column,
                *values,
                *self.combined_totals,
            ],
            f"FROM {source}",
            group_by(
                *self.keys, *["`own_set`"] * self.own_sets, *by, *unnamed, self.grouping.clause
            ),
        )

    def added(self, parts: str, counts: Sequence[str], *, has_id: bool = True) -> str:
        """The keys, dimensions, `grouping_id`, `counts` and totals of each cell."""
        has_id = has_id and (bool(self.grouping.dimensions) or not self.may_be_null)
        cell = [*self.keys, *self.grouping.columns, *["`grouping_id`"] * has_id]
        grouped = [group_by(*cell)]
        if cell and self.may_be_null:
            # Engines differ on whether a set of no keys has a row when there is no input.
            grouped = [
                group_by(f"GROUPING SETS (({', '.join(cell)}), ())"),
                "HAVING GROUPING(`grouping_id`) = 0 OR COUNT(*) = 0",
            ]
        return select(
            filter(None, [", ".join(cell), *counts, *self.combined_totals]),
            f"FROM {parts}",
            where(f"`own_set` = {EVERY_SET} OR `own_set` = `grouping_id`" * self.own_sets),
            *grouped,
        )


@dataclass(frozen=True)
class Cube:
    """Its input has the columns of `cells`, `id_column`, `shard`, `ids` and each total.

    `counts` maps each distinct count to the `id_column` of its bitmaps. An ID must be in one shard
    only. The other fields are those of `Cells`.
    """

    bitmaps: Bitmaps
    grouping: Grouping
    counts: Mapping[str, str]
    totals: Mapping[str, str] = field(default_factory=dict)
    keys: Sequence[str] = ()
    own_sets: bool = False
    empty_total: bool = False

    @classmethod
    def of(cls, bitmaps: Bitmaps, cells: Cells, counts: Mapping[str, str]) -> "Cube":
        return cls(bitmaps, counts=counts, **vars(cells))

    @property
    def cells(self) -> Cells:
        return Cells(self.grouping, self.totals, self.keys, self.own_sets, self.empty_total)

    def steps(self, source: str, totals_source: str = "") -> dict[str, str]:
        """The last, `cube_rows`, has the keys, dimensions, `grouping_id`, counts and totals.

        With no input it has no row, not even a grand total, unless `empty_total` is on. With
        `totals_source`, the totals are in rows of their own there, which no bitmap function sees.
        """
        size, cells = f"{self.bitmaps.count('`ids`')} AS `uv`", self.cells
        # Shard by shard, so that even the grand total spreads over workers.
        parts = cells.parts(source, [size], ["`id_column`"], ["`shard`"])
        if totals_source:
            values = [size, ", ".join(f"NULL AS {identifier(name)}" for name in self.totals)]
            parts = union_all(
                [
                    replace(cells, totals={}).parts(source, values, ["`id_column`"], ["`shard`"]),
                    cells.parts(totals_source, ["0L AS `uv`"], ["`id_column`"]),
                ]
            )
        counts = [
            f"SUM(IF(`id_column` = {literal(id_column)}, `uv`, 0)) AS {identifier(name)}"
            for name, id_column in self.counts.items()
        ]
        return {"shard_counts": parts, "cube_rows": cells.added("shard_counts", counts)}
