"""Finds the tables that may hold a dictionary's keys: those of each job that uses it.

Other jobs' files are not at hand, so their tables must show which dictionary they use.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum

from ..core import McbitmapError, Schema, Step, TableName, identifier
from ..core.limits import LONGEST_LIFECYCLE
from ..core.query import Select
from ..core.render import render
from ..densify import Dictionary
from ..densify.batches import is_sealed, seal_of
from ..rollup.columns import mark_columns, marked_ids
from ..rollup.export.databases import DATABASES
from ..rollup.export.table import CHECKSUM
from ..rollup.nightly.description.periods import ALL_DAYS
from ..rollup.nightly.stored.tables import IS_THIS_FORMAT, Table
from .live_job import LiveJob


class Use(Enum):
    """Whether an ID column is numbered by the dictionary."""

    YES = "yes"
    MAYBE = "maybe"
    NO = "no"


@dataclass(frozen=True)
class Export:
    """`uses` has the answer for each ID column whose keys the table could hold."""

    table: TableName
    schema: Schema
    uses: frozenset[Use]


@dataclass
class Holder:
    """A job's tables. `name` is their common start, and `uses` is by ID column."""

    name: str
    days: Table
    stage: TableName | None
    uses: dict[str, Use]
    exports: list[Export] = field(default_factory=list)

    def columns(self, use: Use) -> list[str]:
        return [column for column, its_use in self.uses.items() if its_use is use]


class Holders:
    """`unreadable` names the other jobs whose tables could not be read."""

    def __init__(self, live: LiveJob, dictionary: Dictionary) -> None:
        job, runner = live.job, live.runner
        self._live, self._dictionary = live, dictionary
        self.own_name = job.table("days").plain.lower().removesuffix("_days")
        self.unreadable: list[str] = []
        places = {"", _place(job.table("days")), _place(dictionary.table), *runner.places()}
        self.tables = {
            table.plain.lower(): table for place in sorted(places) for table in runner.tables(place)
        }

    def find(self) -> list[Holder]:
        """Each job in sight, whether or not it uses the dictionary."""
        holders = {holder.name: holder for holder in self._jobs()}
        own_sets = {
            f"{self.own_name}_{name}": self._use_in_file(self._live.job.id_of(name).column)
            for name in self._live.job.sets
        }
        for name, table in self.tables.items():
            exported, _, target = name.rpartition("_")
            owners = [job for job in holders if exported.startswith(f"{job}_")]
            if target not in DATABASES or not owners or not (schema := self._export_schema(table)):
                continue
            if exported in own_sets:
                holder, uses = holders[self.own_name], {own_sets[exported]}
            else:
                holder = holders[max(owners, key=len)]
                column = exported.removeprefix(f"{holder.name}_")
                # An export that is named for a metric does not say which ID column it lists.
                uses = {holder.uses[column]} if column in holder.uses else {*holder.uses.values()}
            holder.exports.append(Export(table, schema, frozenset(uses)))
        return list(holders.values())

    def _export_schema(self, table: TableName) -> Schema | None:
        """None unless it is an export, with keys of the dictionary's type."""
        schema = self._live.runner.schema(table)
        if schema is None or schema.view or CHECKSUM not in schema.columns:
            return None
        same_type = schema.columns.get("source_key") == self._dictionary.key_type.upper()
        return schema if same_type else None

    def _jobs(self) -> Iterator[Holder]:
        for days_name, days in self.tables.items():
            name = days_name.removesuffix("_days")
            has_siblings = any(f"{name}_{suffix}" in self.tables for suffix in ("stage", "bitmaps"))
            if name == days_name or not has_siblings:
                continue
            try:
                holder = self._job_named(name, days)
            except McbitmapError as error:
                if name == self.own_name:
                    raise
                self.unreadable.append(f"the tables {name}_* ({error})")
                continue
            if holder:
                yield holder

    def _job_named(self, name: str, days: TableName) -> Holder | None:
        schema = self._live.runner.schema(days)
        if schema is None or not {"format_version", "layout"} <= schema.columns.keys():
            return None
        uses = {column: self._use(name, days, column) for column in marked_ids(schema.columns)}
        table = Table(days, schema.columns, "", LONGEST_LIFECYCLE)
        return Holder(name, table, self.tables.get(f"{name}_stage"), uses)

    def _use_in_file(self, column: str) -> Use:
        sharing = self._live.job.dictionaries[self._dictionary]
        return Use.YES if any(id.column == column for id in sharing) else Use.NO

    def _use(self, name: str, days: TableName, column: str) -> Use:
        """A day's mark has the sum of its dictionary's digests, which tells dictionaries apart."""
        if name == self.own_name and any(id.column == column for id in self._live.job.id):
            return self._use_in_file(column)
        default = self.tables.get(f"{name}_{column}_dictionary")
        if default and default.plain.lower() == self._dictionary.table.plain.lower():
            return Use.YES
        highest_id, digest = self._latest_mark(days, column)
        if default and self._digest(default, highest_id) == digest:
            return Use.NO
        if self._digest(self._dictionary.table, highest_id) != digest:
            return Use.NO
        return Use.YES if digest else Use.MAYBE

    def _latest_mark(self, days: TableName, column: str) -> tuple[int, int]:
        """Zeros if there is none."""
        highest_id, digest = map(identifier, mark_columns(column))
        query = Select(
            [f"{highest_id} AS `highest_id`", f"{digest} AS `digest`"],
            days,
            where=[ALL_DAYS.condition(), IS_THIS_FORMAT, f"{highest_id} > 0"],
            order_by=["`highest_id` DESC"],
            limit=1,
        )
        marks = self._live.ask(Step(f"See which dictionary {days.plain} records", render(query)))
        return (marks[0]["highest_id"], marks[0]["digest"]) if marks else (0, 0)

    def _digest(self, dictionary: TableName, highest_id: int) -> int:
        names = (
            partition.get("batch", "") for partition in self._live.runner.partitions(dictionary)
        )
        seals = (seal_of(name) for name in names if is_sealed(name))
        return sum(digest for first_id, digest in seals if first_id <= highest_id)


def _place(table: TableName) -> str:
    return ".".join(table.parts[:-1])
