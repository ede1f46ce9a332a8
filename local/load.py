"""Brings files, data frames and rows into tables."""

import os
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from .. import files
from ..core import InputError, UnsupportedError
from ..files import duck
from ..files.columns import sql_name
from ..files.conversion import united
from ..files.ids import CHOOSE_A_TYPE, TWO_SPELLINGS, check_exponents, spelled_apart
from ..files.options import CsvOptions, Ids, id_types, listed
from ..files.sources import as_frame
from .lost_integers import with_lost_integers
from .partition_days import check_days, day_format, respell_day, respell_days
from .sql import types
from .storage import Storage, checked_partition, leading_values, segment_name
from .tables import Partition, Segment, Table

_TYPES = {
    **{name: name.upper() for name in ("tinyint", "smallint", "bigint", "float", "double")},
    **dict.fromkeys(("integer", "utinyint", "usmallint"), "INT"),
    **dict.fromkeys(("uinteger", "ubigint", "hugeint"), "BIGINT"),
    **dict.fromkeys(("varchar", "enum", "uuid", "null"), "STRING"),
    **dict.fromkeys(("time", "time_ns", "time with time zone"), "STRING"),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms"), "DATETIME"),
    "timestamp_ns": "TIMESTAMP",
    "boolean": "BOOLEAN",
    "blob": "BINARY",
    "date": "DATE",
}
_ID_TYPES = {"STRING", "VARCHAR", *types.INTEGERS}
_ROWS_SAMPLED = 200
_SEGMENTS_SAMPLED = 8


def load(
    storage: Storage,
    zone: str,
    name: str,
    sources: Any,
    partition: Sequence[str] | Mapping[str, str],
    ids: Ids,
    measures: str | Sequence[str],
    csv: CsvOptions,
) -> int:
    table = storage.find(name)
    levels, static = _partitioning(table, partition)
    days = {level: day_format(table, index) for index, level in enumerate(levels)}
    static = {c: respell_day(storage.connection, c, value, days[c]) for c, value in static.items()}
    # Into a new table, only the partition columns have a type already.
    known = table.all_columns if table else dict.fromkeys(levels, "STRING")
    wanted = {column: type_ for column, type_ in known.items() if column not in static}
    if table and csv.headerless and not csv.columns:
        csv = replace(csv, columns=list(wanted))
    not_ids = {*levels, *map(sql_name, listed(measures))}

    with TemporaryDirectory(prefix="mcbitmap-") as scratch:
        opened = files.Rows(
            lambda: storage.connection,
            Path(scratch),
            as_frame(sources, list(wanted) if table else []),
            csv,
            types={column: types.in_duckdb(type_) for column, type_ in wanted.items()},
            ids=ids,
            zone=zone,
        )
        others = set(map(sql_name, opened.columns)) - not_ids
        if table:
            others = {c for c in others if c in known and types.kind(known[c]) in _ID_TYPES}
        rows = _screened(storage, opened, others, days)
        found = _columns(rows)
        if missing := (wanted.keys() | not_ids - set(levels)) - found.keys():
            raise InputError(
                f"The data has no column {', '.join(sorted(missing))}. It has: {', '.join(found)}."
            )
        if twice := found.keys() & static.keys():
            raise InputError(
                f"The data already has the column {min(twice)}. Give --partition {min(twice)}, "
                "with no value."
            )
        with storage.transaction():
            if not table:
                new = {column: at for column, at in found.items() if column not in known}
                columns = _stored_types(rows, new)
                table = storage.create(Table(name, columns, known))
            stored = {c: (found[c], t) for c, t in table.all_columns.items() if c not in static}
            view = duck.name(_view(storage, name, rows, stored))
            values = checked_partition(table, tuple(static.values()))
            count = storage.write(table, values, f"FROM {view}", overwrite=True)
            storage.connection.execute(f"DROP VIEW {view}")
            check_days(levels, storage.get(name).partitions - table.partitions)
            if count:
                _check_spellings(storage, table, ids)
            else:
                _check_not_emptied(table, values, sources)
        return count


def attach(
    storage: Storage,
    zone: str,
    name: str,
    sources: Any,
    columns: Mapping[str, str] | None,
    ids: Ids,
    measures: str | Sequence[str],
    csv: CsvOptions,
) -> None:
    # The table reads the parsed copy of a CSV for as long as the warehouse lives.
    scratch = TemporaryDirectory(prefix="mcbitmap-")
    weakref.finalize(storage.connection, scratch.cleanup)
    opened = files.Rows(
        lambda: storage.connection,
        Path(scratch.name),
        as_frame(sources, []),
        csv,
        columns=list(dict.fromkeys(columns.values())) if columns else None,
        ids=ids,
        zone=zone,
    )
    others = set(map(sql_name, opened.columns)) - set(map(sql_name, listed(measures)))
    rows = _screened(storage, opened, others, days={})
    if columns:
        found = {new.lower(): rows.columns.index(old) for new, old in columns.items()}
    else:
        found = _columns(rows)
    kinds = rows.types
    # The file may change, so an unsigned column gets a type that holds all its range.
    stored = {c: (at, _type(c, kinds[at], past_bigint=True)) for c, at in found.items()}
    with storage.transaction():
        segment = Segment(_view(storage, name, rows, stored), (), frozenset({()}))
        typed = {column: type_ for column, (_, type_) in stored.items()}
        storage.create(Table(name, typed, segments=(segment,), attached=True))


def _screened(
    storage: Storage, opened: files.Rows, may_be_ids: set[str], days: Mapping[str, str]
) -> duckdb.DuckDBPyRelation:
    """The rows in their types. `days` has each partition column's format. Names are as in SQL."""
    unnamed = [c for c in opened.columns if sql_name(c) in may_be_ids and c not in opened.ids]
    for part in opened.parts:
        check_exponents(part, unnamed, opened.nulls)
    scans = with_lost_integers(opened.scans(), [c for c in unnamed if c not in opened.types])
    for column in opened.columns:
        if format := days.get(sql_name(column)):
            scans = [respell_days(scan, column, format) for scan in scans]
    return united(storage.connection, scans, opened.types, opened.ids)


def _partitioning(
    table: Table | None, partition: Sequence[str] | Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """The partition columns, and the values given for the first of them."""
    pairs = partition.items() if isinstance(partition, Mapping) else map(_pair, partition)
    spec = {sql_name(column): value for column, value in pairs}
    if table and spec.keys() - table.partition_columns.keys():
        actual = ", ".join(table.partition_columns) or "nothing"
        raise InputError(f"{table.name} is partitioned by {actual}, not by {', '.join(spec)}.")
    levels = list(table.partition_columns if table else spec)
    given = [None if spec.get(column) is None else str(spec[column]) for column in levels]
    return levels, dict(zip(levels, leading_values(given), strict=False))


def _check_not_emptied(table: Table, static: Partition, sources: Any) -> None:
    """A file with no rows is more often a failed export than a wish to delete."""
    given = sources if isinstance(sources, list | tuple) else [sources]
    paths = [source for source in given if isinstance(source, str | os.PathLike)]
    if paths and any(values[: len(static)] == static for values in table.filled_partitions()):
        raise InputError(
            f"{paths[0]} has no rows, so nothing was loaded, and {table.name} keeps its rows. "
            "To delete them, use TRUNCATE TABLE or ALTER TABLE ... DROP PARTITION."
        )


def _check_spellings(storage: Storage, before: Table, ids: Ids) -> None:
    """Compares samples of the new rows and the latest others, as `7` may be `7.0` in any load."""
    *kept, added = storage.get(before.name).segments
    unvouched = (sql_name(column) for column, type_ in id_types(ids) if type_ != "string")
    columns = [column for column in unvouched if before.columns.get(column) == "STRING"]

    def sample(segments: Sequence[Segment]) -> list[list[str]]:
        select = f"SELECT {', '.join(map(duck.name, columns))} FROM"
        parts = (f"({select} {duck.name(each.name)} LIMIT {_ROWS_SAMPLED})" for each in segments)
        rows = storage.connection.execute(" UNION ALL ".join(parts)).fetchall()
        return [list(filter(None, values)) for values in zip(*rows, strict=True)]

    if kept and columns:
        samples = zip(columns, sample([added]), sample(kept[-_SEGMENTS_SAMPLED:]), strict=True)
        for column, new, held in samples:
            if pair := spelled_apart(new, held):
                raise InputError(
                    f"The column {column!r} has {pair[0]!r} in the data and {pair[1]!r} in "
                    f"{before.name}, which {TWO_SPELLINGS} {CHOOSE_A_TYPE.format(column)}"
                )


def _pair(partition: str) -> tuple[str, str | None]:
    column, equals, value = partition.partition("=")
    return column.strip(), value.strip().strip("'\"") if equals else None


def _columns(rows: duckdb.DuckDBPyRelation) -> dict[str, int]:
    found: dict[str, int] = {}
    for index, spelled in enumerate(rows.columns):
        if found.setdefault(sql_name(spelled), index) != index:
            raise InputError(f"Two columns of the data would be called {sql_name(spelled)}.")
    return found


def _stored_types(rows: duckdb.DuckDBPyRelation, columns: Mapping[str, int]) -> dict[str, str]:
    """A type for each column, given its position. Unsigned numbers are BIGINT if they all fit."""
    names, kinds = rows.columns, rows.types
    stored = {column: _type(column, kinds[at]) for column, at in columns.items()}
    for column, at in columns.items():
        if "UBIGINT" in str(kinds[at]):
            value, signed = duck.name(names[at]), types.in_duckdb(stored[column])
            misfits = rows.filter(f"TRY_CAST({value} AS {signed}) IS DISTINCT FROM {value}")
            stored[column] = _type(column, kinds[at], past_bigint=len(misfits.limit(1)) > 0)
    return stored


def _type(column: str, type_: DuckDBPyType, past_bigint: bool = False) -> str:
    if type_.id == "ubigint" and past_bigint:
        return "DECIMAL(20,0)"
    if type_.id == "decimal":
        return str(type_)
    if type_.id in _TYPES:
        return _TYPES[type_.id]
    remedy = "Convert it in the data, or create the table without it and load again."
    if type_.id not in ("list", "array", "map", "struct"):
        raise UnsupportedError(
            f"The column {column} holds {type_.id} values, which are not supported. {remedy}"
        )
    inner = {
        name.lower(): _type(column, child, past_bigint)
        for name, child in type_.children
        if isinstance(child, DuckDBPyType)
    }
    if type_.id != "struct":
        return f"{'MAP' if type_.id == 'map' else 'ARRAY'}<{','.join(inner.values())}>"
    if odd := [name for name in inner if not name.isidentifier()]:
        raise UnsupportedError(
            f"The column {column} has a field {odd[0]!r}, whose name is not supported. {remedy}"
        )
    return types.struct(inner)


def _view(
    storage: Storage,
    table: str,
    rows: duckdb.DuckDBPyRelation,
    columns: Mapping[str, tuple[int, str]],
) -> str:
    """The name of a new temporary view, given each column's position in the rows and its type."""
    names = rows.columns
    items = (
        f"CAST({duck.name(names[at])} AS {types.in_duckdb(type_)}) AS {duck.name(column)}"
        for column, (at, type_) in columns.items()
    )
    name = segment_name(table)
    storage.connection.register(name, rows.project(", ".join(items)))
    return name
