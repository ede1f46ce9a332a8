"""SQL about a table whose schema is known."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..core import Schema, Step, TableName, identifier, literal
from ..core.settings import DECIMAL_SETTINGS, FULL_SCAN, TYPE_SETTINGS
from ..dialect.types import family

Partition = tuple[str, ...]  # its values, or its first few. An unpartitioned table has one, `()`.

EVERY_ROW = "TRUE"


def settings_for(schema: Schema) -> dict[str, str]:
    """Those under which any statement can use all the table's columns and rows."""
    has_precision = any("DECIMAL(" in type_ for type_ in schema.columns.values())
    return TYPE_SETTINGS | FULL_SCAN | (DECIMAL_SETTINGS if has_precision else {})


def creation(table: str, schema: Schema) -> Step:
    name = TableName.parse(table)
    if schema.view:
        listed = f" ({', '.join(map(identifier, schema.columns))})" if schema.columns else ""
        sql = f"CREATE VIEW {name}{listed} AS {schema.view}"
    else:
        sql = f"CREATE TABLE {name} ({_declared(schema.columns)})"
        if schema.partition_columns:
            sql += f" PARTITIONED BY ({_declared(schema.partition_columns)})"
    return Step(f"create {table}", sql, settings_for(schema))


def _declared(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{identifier(name)} {type_}" for name, type_ in columns.items())


def equal_to(schema: Schema, values: Mapping[str, str | None]) -> str:
    """The condition for a PARTITION clause, whose dynamic columns may hold anything."""
    tests = [
        f"{identifier(column)} = {partition_constant(schema, column, value)}"
        for column, value in values.items()
        if value is not None
    ]
    return " AND ".join(tests) or EVERY_ROW


def in_partitions(schema: Schema, partitions: Iterable[Partition]) -> list[str]:
    """Conditions, one of which holds for each row of these partitions."""
    by_start = defaultdict(list)
    for values in sorted(partitions):
        if not values:
            return [EVERY_ROW]
        by_start[values[:-1]].append(values[-1])
    levels, conditions = list(schema.partition_columns), []
    for start, ends in by_start.items():
        last = levels[len(start)]
        constants = (partition_constant(schema, last, end) for end in ends)
        listed = f"{identifier(last)} IN ({', '.join(constants)})"
        first = equal_to(schema, dict(zip(levels, start, strict=False)))
        conditions.append(f"{first} AND {listed}" if start else listed)
    return conditions


def any_of(conditions: Iterable[str]) -> str:
    return " OR ".join(f"({one})" for one in dict.fromkeys(conditions)) or "FALSE"


def partition_constant(schema: Schema, column: str, value: str) -> str:
    is_number = family(schema.partition_columns.get(column, "")) == "BIGINT"
    return literal(int(value) if is_number and value.lstrip("-").isdecimal() else value)
