"""Asks an engine for the types of expressions over a table."""

from collections.abc import Mapping, Sequence

from ..core import McbitmapError, Runner, Schema, Script, Step, TableName
from ..core.query import Select
from ..core.render import render
from ..core.settings import DECIMAL_SETTINGS, FULL_SCAN
from ..core.text import column_name
from ..dialect.catalog import TYPE_FLAG, Catalog
from ..rewrite.trees import LeftAloneError
from ..workspace.tables import creation

_ARROW_TYPES = {
    "int8": "TINYINT",
    "int16": "SMALLINT",
    "int32": "INT",
    "int64": "BIGINT",
    "bool": "BOOLEAN",
    "date32[day]": "DATE",
    "large_string": "STRING",
}


def expression_types(
    catalog: Catalog, table: str, expressions: Sequence[str], settings: Mapping[str, str]
) -> list[str]:
    """All of them are aggregates, or none is. A bare column needs no engine."""
    schema = catalog.find(table)
    assert schema
    known = {sql: schema.all_columns.get(column_name(sql).lower(), "") for sql in expressions}
    if asked := [sql for sql, type_ in known.items() if not type_]:
        edition = {name: settings.get(name, "true") for name in (TYPE_FLAG, *DECIMAL_SETTINGS)}
        flags = edition | FULL_SCAN
        try:
            if catalog.runner and catalog.runner.schema(table) == schema:
                types = _queried(catalog.runner, TableName.parse(table), asked, flags)
            else:
                types = _worked_out(schema, asked, flags)
        except McbitmapError as error:
            reason = str(getattr(error, "reason", error)).removesuffix(".")
            raise LeftAloneError(f"the types of its expressions are not known: {reason}") from None
        known |= dict(zip(asked, types, strict=True))
    return [known[sql] for sql in expressions]


def _worked_out(schema: Schema, expressions: Sequence[str], flags: Mapping[str, str]) -> list[str]:
    from ..local import Warehouse

    typed = {name: type_ for name, type_ in schema.all_columns.items() if type_}
    with Warehouse() as warehouse:
        warehouse.run(creation("source", Schema(typed, {})).sql)
        return _queried(warehouse, TableName(("source",)), expressions, flags)


def _queried(
    runner: Runner, table: TableName, expressions: Sequence[str], flags: Mapping[str, str]
) -> list[str]:
    items = [f"{sql} AS `value_{number}`" for number, sql in enumerate(expressions)]
    no_rows = render(Select(items, table, where=["1 = 0"]))
    rows = runner.query(Script((Step(f"Read the types of {table.plain}", no_rows, flags),)))
    names = (str(type_).replace("decimal128", "decimal") for type_ in rows.schema.types)
    return [_ARROW_TYPES.get(name, name.replace(" ", "").upper()) for name in names]
