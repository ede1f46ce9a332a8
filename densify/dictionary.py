"""The dictionary table, and how keys are read for it."""

from __future__ import annotations

from dataclasses import dataclass

from ..core import InputError, Schema, Step, TableName, identifier
from ..core.ddl import create_table
from ..core.guards import cast_guard, exact_cast
from ..core.limits import LONGEST_LIFECYCLE
from ..core.query import Select, WithStep
from ..dialect.lexer import expression

KEY_TYPES = ("bigint", "string")
# MaxCompute refuses to read a partitioned table without a partition filter.
EVERY_BATCH = "`batch` > ''"


@dataclass(frozen=True)
class Keys:
    """Where keys come from. Text is SQL; `Keys.of` checks a user's text."""

    table: TableName
    key: str
    condition: str = ""

    @classmethod
    def of(cls, table: str | TableName, column: str, where: str | None = None) -> Keys:
        condition = "" if where is None else expression(where)
        return cls(TableName.parse(table), identifier(column.strip("`")), condition)


@dataclass(frozen=True)
class Dictionary:
    """An append-only table of (`key`, `dense_id`), with IDs from 1 and no gaps."""

    table: TableName
    key_type: str

    def __post_init__(self) -> None:
        if self.key_type not in KEY_TYPES:
            raise InputError(f"{self.key_type!r} is not a key type: expected bigint or string.")

    @classmethod
    def of(cls, table: str | TableName, key_type: str) -> Dictionary:
        return cls(TableName.parse(table), key_type.lower())

    def create(self) -> Step:
        schema = Schema({"key": self.key_type.upper(), "dense_id": "BIGINT"}, {"batch": "STRING"})
        about = "dictionary, format 1. Append-only: never drop a partition."
        sql = create_table(self.table, schema, about, LONGEST_LIFECYCLE)
        return Step(f"Create the dictionary {self.table.plain}", sql)

    @property
    def key(self) -> str:
        """An entry's key. It is cast, since the table may predate the declared type.

        MaxCompute would compare BIGINT with STRING as DOUBLE.
        """
        return f"CAST(`key` AS {self.key_type.upper()})"

    def read(self, batches: str = EVERY_BATCH, *more: str) -> Select:
        """`key`, `dense_id` and the items `more`."""
        is_exact = cast_guard("`key`", self.key_type, self._not_bigint)
        items = [f"{self.key} AS `key`", "`dense_id`", *more]
        return Select(items, self.table, where=[batches, is_exact])

    def entries(self, batches: str = EVERY_BATCH, *more: str) -> WithStep:
        return WithStep("entries", "Read the dictionary.", self.read(batches, *more))

    def as_key(self, value: str) -> str:
        """`value` as this dictionary's key type. The job fails rather than merge two keys."""
        return exact_cast(value, self.key_type, self._not_bigint)

    @property
    def _not_bigint(self) -> str:
        return (
            f"A key for {self.table.plain} is not a plain BIGINT, as with 007 or 1.5. Declare the "
            "key type as string."
        )
