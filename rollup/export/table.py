"""The one table that crosses from MaxCompute to a serving database, and the SQL that fills it.

A day's partition has three kinds of row, all with the day's `revision`:
a `cell` has its bitmap in base64, its count in `uv` and a checksum of its members;
a `key` is an entry of the dictionary;
the one `day` row has the number of cells in `uv`, the dictionary's size in `dense_id`, and how
many of its keys were erased in `shard`.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ...core import InputError, Script, Step, identifier, literal
from ...core.faults import fault_if_any
from ...core.query import Join, LateralView, Select, UnionAll, WithStep
from ...core.render import render
from ...core.text import partition_value
from ...densify.batches import sound_entries
from ...densify.dictionary import EVERY_BATCH
from ..columns import mark_columns
from ..nightly import Job, Period
from ..nightly.description.sections import Id
from ..nightly.stored.stored_days import StoredDays
from ..nightly.stored.tables import Table

CHECKSUM = "member_checksum"
_RECENT_DAYS = 31


def checksum_term(member: str) -> str:
    """A cell's checksum is the sum of this, in arithmetic that every target has.

    With a single modulus, sets with equal sums of squares would often collide.
    """
    mixed = f"({member} * 1540483477 % 2147483629)"
    return f"{mixed} * {mixed} % 2147483587"


@dataclass(frozen=True)
class Export:
    job: Job
    of: str
    target: str
    day: str

    def __post_init__(self) -> None:
        if CHECKSUM in self.job.grouping.dimensions:
            raise InputError(f"An export has its own column {CHECKSUM!r}: rename that dimension.")

    @property
    def id(self) -> Id:
        return self.job.id_of(self.of)

    def named(self, suffix: str) -> str:
        return f"{self.job.name}_{self.of}_{suffix}"

    @property
    def dimensions(self) -> dict[str, str]:
        return {name: one.type.upper() for name, one in self.job.rollup.dimensions.items()}

    @property
    def on_day(self) -> str:
        return f"`ds` = {partition_value(self.day)}"

    @property
    def table(self) -> Table:
        columns = {
            "row_kind": "STRING",
            "revision": "BIGINT",
            **self.dimensions,
            "shard": "BIGINT",
            "ids": "STRING",
            "uv": "BIGINT",
            CHECKSUM: "BIGINT",
            "dense_id": "BIGINT",
            "source_key": self.id.type.upper(),
        }
        name = self.job.table(f"{self.of}_{self.target}")
        return Table(name, columns, f"export for {self.target}", self.job.lifecycle)

    def script(self, format: str, *, longest_text: int | None, all_keys: bool) -> Script:
        table, days = self.table, StoredDays(self.job)
        cells = days.cells(self.of, self.on_day, self.job.grouping.dimensions)
        encoded = self._encoded(cells, format)
        columns = ["`ds`", "`revision`", f"{self._highest_id} AS `highest_id`"]
        comment = "The day's revision, and how many keys the dictionary had when it was stored."
        mark = WithStep("mark", comment, Select(columns, days.records(self.on_day)))

        def rows(kind: str, source: WithStep, copied: Iterable[str], **values: str) -> Select:
            values |= {name: f"s.{identifier(name)}" for name in copied}
            values |= {"row_kind": literal(kind), "revision": "m.`revision`", "ds": "m.`ds`"}
            return table.rows(values, Select([], source, "s", [Join(mark, "m")], hint="MAPJOIN(m)"))

        never_run = f"{self.day} was never run for {self.job.name}. Run it, then export it."
        days.require_run(self.on_day, "1", never_run)
        days.require_dictionary(self.id)
        if longest_text:
            message = f"A bitmap is too long for {self.target}. Use a shard_width of 2^22 or less."
            days.fail(fault_if_any(encoded, message, f"LENGTH(`ids`) > {longest_text}"))
        insert = table.overwrite(
            rows("cell", encoded, [*self.dimensions, "shard", "ids", "uv", CHECKSUM]),
            rows("key", self._keys(mark, all_keys), ["dense_id"], source_key="s.`key`"),
            rows("day", self._manifest(cells), ["uv", "shard"], dense_id="m.`highest_id`"),
            faults=days.faults(),
        )
        fill = Step(f"Export {self.day} for {self.target}", render(insert))
        return Script((table.create(), fill), self.job.udf_settings)

    @property
    def _highest_id(self) -> str:
        return identifier(mark_columns(self.id.column)[0])

    def _encoded(self, cells: WithStep, format: str) -> WithStep:
        """Members meet their bitmap in a GROUP BY, which unlike a join matches NULL with NULL."""
        bitmaps, cell = self.job.bitmaps, [*self.job.grouping.columns, "`shard`"]
        base64 = f"BASE64({bitmaps.export('`ids`', format)})"
        # MaxCompute does not say whether it wraps lines, which a strict decoder would refuse.
        text = rf"REPLACE(REPLACE({base64}, '\r', ''), '\n', '') AS `ids`"
        size = f"{bitmaps.size('`ids`')} AS `uv`"
        whole = Select([*cell, text, size, "CAST(0 AS BIGINT) AS `dense_id`"], cells)
        members = Select(
            [*cell, "CAST(NULL AS STRING) AS `ids`", "CAST(NULL AS BIGINT) AS `uv`", "`dense_id`"],
            cells,
            joins=[LateralView(bitmaps.members("`ids`"), "m", "`dense_id`")],
        )
        checksum = f"SUM({checksum_term('`dense_id`')}) AS {identifier(CHECKSUM)}"
        columns = [*cell, "MAX(`ids`) AS `ids`", "MAX(`uv`) AS `uv`", checksum]
        query = Select(columns, UnionAll([whole, members]), "parts", group_by=cell)
        return WithStep("encoded", "Each cell as text, with the checksum of its members.", query)

    def _manifest(self, cells: WithStep) -> WithStep:
        dictionary = self.job.dictionary(self.id).table
        erased = Select(["COUNT(*) AS `shard`"], dictionary, where=[EVERY_BATCH, "`key` IS NULL"])
        counted = Select(["COUNT(*) AS `uv`"], cells)
        query = Select(["`uv`", "`shard`"], counted, "c", [Join(erased, "e")], hint="MAPJOIN(e)")
        return WithStep("manifest", "The number of cells as uv, and erased keys as shard.", query)

    def _keys(self, mark: WithStep, all_keys: bool) -> WithStep:
        entries = sound_entries(self.job.dictionary(self.id))
        joins = [Join(mark, "m", ["d.`dense_id` <= m.`highest_id`"])]
        if not all_keys:
            joins.append(Join(self._exported(), "e", ["d.`dense_id` > e.`highest_id`"]))
        query = Select(
            ["d.`dense_id`", "d.`key`"],
            WithStep("entries", "Read the dictionary.", entries),
            "d",
            joins,
            where=["d.`key` IS NOT NULL"],
            hint="MAPJOIN(m)" if all_keys else "MAPJOIN(m, e)",
        )
        return WithStep("new_keys", "The keys to export.", query)

    def _exported(self) -> WithStep:
        """Going by each day's mark, not by batch, stays right after reruns and backfills.

        Both the stored and the exported marks count: a day may not have been exported, and an
        export may be left from a dictionary that was since rebuilt.
        """
        before = f"`ds` < {partition_value(self.day)}"
        recent = Period(self.day, self.day).condition(before=_RECENT_DAYS)
        stored = Select(
            [f"COALESCE(MAX({self._highest_id}), 0) AS `highest_id`"],
            self.job.table("days"),
            where=[before],
        )
        exported = Select(
            ["COALESCE(MAX(`dense_id`), 0) AS `highest_id`"],
            self.table.name,
            where=[recent, before, "`row_kind` = 'day'"],
        )
        query = Select(["MIN(`highest_id`) AS `highest_id`"], UnionAll([stored, exported]), "marks")
        return WithStep("earlier", "The highest dense ID that earlier days' exports hold.", query)
