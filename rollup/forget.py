"""The statements that erase keys from a job's tables.

An erased key's entry stays, with NULL for its key, so that no other ID changes and no count does.
The keys are read from a table, since the service keeps the text of every statement.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..core import Schema, Step, TableName, identifier, literal
from ..core.ddl import create_table
from ..core.limits import MAX_WRITTEN_DAYS
from ..core.query import Insert, Join, Select, WithStep
from ..core.render import render
from ..densify import Dictionary
from ..densify.dictionary import EVERY_BATCH
from ..densify.sealing import NO_RESHUFFLE


@dataclass(frozen=True)
class Erasure:
    """`table` has a row for each spelling of each key to erase, and `position` says which key.

    A row with `is_field` is only part of a line. It is looked up, and never erased.
    """

    dictionary: Dictionary
    table: TableName

    def create(self) -> Step:
        key_type = self.dictionary.key_type.upper()
        schema = Schema({"position": "BIGINT", "key": key_type, "is_field": "BOOLEAN"}, {})
        sql = create_table(self.table, schema, "keys that are being erased", lifecycle=1)
        return Step("Create a table for the keys", sql)

    def look_up(self) -> Step:
        """The `batch`, `dense_id`, `position` and `is_field` of each row that is an entry."""
        query = Select(
            ["d.`batch`", "d.`dense_id`", "g.`position`", "g.`is_field`"],
            self.dictionary.table,
            "d",
            joins=[Join(self.table, "g", ["d.`key` = g.`key`"])],
            where=[f"d.{EVERY_BATCH}"],
        )
        return Step("Look the keys up", render(query))

    def erase_entries(self, batches: Sequence[str]) -> Iterator[Step]:
        table = self.dictionary.table
        for some in _in_parts(batches):
            rows = Select(
                ["IF(g.`key` IS NULL, d.`key`, NULL) AS `key`", "d.`dense_id`", "d.`batch`"],
                table,
                "d",
                joins=[Join(self._given, "g", ["d.`key` = g.`key`"], "LEFT OUTER")],
                where=[f"d.`batch` IN ({', '.join(some)})"],
            )
            yield _overwrite(table, rows, "`batch`")

    def staged_days(self, stage: TableName, id_columns: Sequence[str]) -> Step:
        """Each `ds` that holds one of the keys."""
        same_key = Join(self._given, "g", ["t.`source_key` = CAST(g.`key` AS STRING)"])
        of_ids = f"t.`id_column` IN ({', '.join(map(literal, id_columns))})"
        return _days_with(stage, [same_key], of_ids)

    def exported_days(self, export: TableName, *, by_id: bool) -> Step:
        """Each `ds` that holds one of the keys. With `by_id`, its dense ID must be erased too."""
        return _days_with(export, *self._unwanted(by_id))

    def erase_exported(
        self, export: TableName, schema: Schema, days: Sequence[str], *, by_id: bool
    ) -> Iterator[Step]:
        """Each partition keeps its `day` row, so each is overwritten."""
        joins, is_unwanted = self._unwanted(by_id)
        columns = [f"t.{identifier(name)}" for name in (*schema.columns, "ds")]
        for some in _in_parts(days):
            kept = [f"t.`ds` IN ({', '.join(some)})", f"NOT ({is_unwanted})"]
            yield _overwrite(export, Select(columns, export, "t", joins, kept), "`ds`")

    @property
    def _given(self) -> WithStep:
        query = Select(["`key`"], self.table, where=["NOT `is_field`"], group_by=["`key`"])
        return WithStep("given", "The keys to erase, once each.", query)

    def _unwanted(self, by_id: bool) -> tuple[list[Join], str]:
        """The joins and the condition that pick an export's rows to erase."""
        same_key = Join(self._given, "g", ["t.`source_key` = g.`key`"], "LEFT OUTER")
        if not by_id:
            return [same_key], "g.`key` IS NOT NULL"
        erased = WithStep(
            "erased",
            "The dense IDs that have lost their keys.",
            Select(
                ["`dense_id`"],
                self.dictionary.table,
                where=[EVERY_BATCH, "`key` IS NULL"],
                group_by=["`dense_id`"],
            ),
        )
        same_id = Join(erased, "e", ["t.`dense_id` = e.`dense_id`"], "LEFT OUTER")
        return [same_key, same_id], "g.`key` IS NOT NULL AND e.`dense_id` IS NOT NULL"


def _days_with(table: TableName, joins: Sequence[Join], condition: str) -> Step:
    query = Select(["t.`ds`"], table, "t", joins, ["t.`ds` > ''", condition], ["t.`ds`"])
    return Step(f"Look for the keys in {table.plain}", render(query))


def _overwrite(table: TableName, rows: Select, partition: str) -> Step:
    sql = render(Insert(table, rows, [partition]))
    return Step(f"Erase the keys from {table.plain}", sql, NO_RESHUFFLE)


def drop_table(table: TableName) -> Step:
    return Step(f"Drop {table.plain}", f"DROP TABLE IF EXISTS {table}")


def drop_days(table: TableName, days: Sequence[str]) -> Iterator[Step]:
    for some in _in_parts(days):
        listed = ", ".join(f"PARTITION (`ds` = {day})" for day in some)
        yield Step(f"Empty {table.plain}", f"ALTER TABLE {table} DROP IF EXISTS {listed}")


def _in_parts(partitions: Sequence[str]) -> Iterator[list[str]]:
    """As literals, and no more at a time than one statement may write."""
    for start in range(0, len(partitions), MAX_WRITTEN_DAYS):
        yield [literal(name) for name in partitions[start : start + MAX_WRITTEN_DAYS]]
