"""Gives a column its type, or names the first value that does not fit."""

from collections.abc import Mapping, Sequence
from functools import reduce

import duckdb
from duckdb.sqltypes import BIGINT, VARCHAR, DuckDBPyType

from ..core.errors import InputError
from . import duck
from .casts import FLOAT_LIMITS, INTEGERS, NUMBERS, SECOND_DIGITS, exact_cast
from .options import ID_TYPES
from .part import Parquet
from .scan import Scan


def united(
    connection: duckdb.DuckDBPyConnection,
    scans: Sequence[Scan],
    types: Mapping[str, str],
    ids: Mapping[str, str | None],
) -> duckdb.DuckDBPyRelation:
    """All the rows, with one type for each column. `ids` has each ID column's declared type."""
    casts: list[dict[str, str]] = [{} for _ in scans]
    for name in scans[0].types:
        stored = connection.dtype(types[name]) if name in types else None
        target, reason = _target(scans, name, stored, ids)
        for scan, its_casts in zip(scans, casts, strict=True):
            if scan.types[name] != target:
                its_casts[name] = convert(scan, name, target, reason)
                if stored is None and not ids.get(name):
                    _refuse_respelled(scan, name, its_casts[name], target)
    relations = [scan.replacing(each).rows for scan, each in zip(scans, casts, strict=True)]
    if not all(isinstance(scan.part.content, Parquet) for scan in scans):
        return reduce(duckdb.DuckDBPyRelation.union, relations)
    # DuckDB's own union nests, and reaches its depth limit short of a year of daily files.
    query = " UNION ALL ".join(f"({each.sql_query()})" for each in relations)
    rows: duckdb.DuckDBPyRelation = connection.sql(query)
    return rows


def _target(
    scans: Sequence[Scan], name: str, stored: DuckDBPyType | None, ids: Mapping[str, str | None]
) -> tuple[DuckDBPyType, str]:
    """The column's type, and the reason to give if a value does not fit."""
    if (id_type := ids.get(name)) and (stored is None or stored == VARCHAR):
        return DuckDBPyType(ID_TYPES[id_type]), ", the type that --id gives"
    if stored is not None:
        if name in ids and stored.id in FLOAT_LIMITS:
            raise InputError(f"The ID column {name!r} is {stored}: make it BIGINT or STRING.")
        return stored, ""
    found = _common_type(scans, name)
    if name in ids and found.id in FLOAT_LIMITS:
        return BIGINT, ", which a column of floating-point IDs is read as"
    return found, ", the column's type in another source"


def convert(scan: Scan, column: str, target: DuckDBPyType, reason: str = "") -> str:
    """An expression for the column as `target`, after checking that every value fits."""
    name, source = duck.name(column), scan.types[column]

    def misfit(cast: str) -> str | None:
        return scan.first_value(column, f"({cast}) IS NULL")

    if source.id == "varchar" and target.id in {*INTEGERS, *SECOND_DIGITS, "decimal"}:
        # Text spelled just as DuckDB would print it needs none of the slower checks.
        cast = f"TRY_CAST({name} AS {target})"
        unusual = f"({cast}::VARCHAR IS DISTINCT FROM {name} OR suffix({name}, 'infinity'))"
        if scan.first_value(column, unusual) is None:
            return cast
    cast = exact_cast(name, source, target)
    if (value := misfit(cast)) is None:
        return cast
    problem = f"does not fit {target}{reason}. {_expectation(source, target)}"
    if source.id == "varchar" and target.id in SECOND_DIGITS:
        day_first, month_first = (exact_cast(name, source, target, order) for order in ("dm", "md"))
        misfits = {cast: misfit(cast) for cast in (day_first, month_first)}
        fitting = [cast for cast, value in misfits.items() if value is None]
        if len(fitting) == 2:
            value = scan.first_value(column, f"({day_first}) <> ({month_first})")
            problem = "could have the day or the month first. Write it as YYYY-MM-DD."
        if len(fitting) == 1 or value is None:
            return fitting[0]
        if not fitting:
            neither = f"({day_first}) IS NULL AND ({month_first}) IS NULL"
            value = scan.first_value(column, neither) or misfits[day_first] or value
    raise scan.part.refusal(column, value, problem)


def _common_type(scans: Sequence[Scan], column: str) -> DuckDBPyType:
    """The type that one column of several sources can take without merging or splitting values."""
    found = {str(scan.types[column]): scan for scan in scans}
    if len(found) > 1:
        # A column of nothing but NULLs has whatever type its writer guessed.
        filled = [scan for scan in scans if scan.first_value(column, "true") is not None]
        found = {str(scan.types[column]): scan for scan in filled or scans[-1:]}
    types = [scan.types[column] for scan in found.values()]
    if len(types) == 1:
        return types[0]
    kinds = {type_.id for type_ in types}
    if kinds & INTEGERS and kinds <= {*NUMBERS, "varchar"}:
        return BIGINT
    typed = [type_ for type_ in types if type_.id != "varchar"]
    if len(typed) == 1:
        return typed[0]
    if kinds <= SECOND_DIGITS.keys():
        return max(types, key=lambda type_: (SECOND_DIGITS[type_.id], type_.id))
    listed = " but ".join(f"{type_} in {scan.part.label}" for type_, scan in found.items())
    raise InputError(f"The column {column!r} is {listed}. Give it one type in all of them.")


def _refuse_respelled(scan: Scan, column: str, cast: str, target: DuckDBPyType) -> None:
    """Text that joins another source's numbers must be spelled as they are: '007' is not '7'."""
    name = duck.name(column)
    if scan.types[column].id == "varchar" and target.id in NUMBERS:
        value = scan.first_value(column, f"({cast})::VARCHAR <> {name}")
        if value is not None:
            raise scan.part.refusal(
                column,
                value,
                f"would change if read as {target}, the column's type in another source. "
                f"Give it one type in all of them, or for an ID, --id {column}:bigint or :string.",
            )


def _expectation(source: DuckDBPyType, target: DuckDBPyType) -> str:
    if source.id in FLOAT_LIMITS and target.id in {*INTEGERS, "varchar"}:
        return (
            f"A floating-point value is exact only as a whole number below "
            f"{FLOAT_LIMITS[source.id]:,}: store the column as integers or text from the start. "
            "If nan stands for no value, give --null nan."
        )
    if target.id in INTEGERS:
        return "Expected a whole number in that type's range, in plain digits."
    if target.id in {*FLOAT_LIMITS, "decimal"}:
        return "Expected a number that needs no rounding, written like 1234.5."
    if target.id == "date":
        return "Expected a date such as 2024-01-31, with no time of day."
    if target.id in SECOND_DIGITS:
        return "Expected a time such as 2024-01-31 23:59:59, with no time zone."
    return "Expected hex digits." if target.id == "blob" else "Correct the value or the type."
