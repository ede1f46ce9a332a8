"""The statement that creates one of our own tables."""

from collections.abc import Mapping

from .layout import lines, nested
from .runner import Schema
from .text import TableName, identifier, literal


def create_table(table: TableName, schema: Schema, comment: str, lifecycle: int) -> str:
    partitions = _declared(schema.partition_columns)
    return lines(
        f"CREATE TABLE IF NOT EXISTS {table} {nested(_declared(schema.columns))}",
        f"COMMENT {literal(f'mcbitmap {comment}')}",
        f"PARTITIONED BY ({partitions})" if partitions else "",
        f"LIFECYCLE {lifecycle}",
    )


def _declared(columns: Mapping[str, str]) -> str:
    return ",\n".join(f"{identifier(name)} {type_}" for name, type_ in columns.items())
