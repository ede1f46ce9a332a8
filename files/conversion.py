"""Gives a column its type, or names the first value that does not fit."""

from collections.abc import Sequence

import duckdb
from duckdb.sqltypes import BIGINT, DuckDBPyType

from ..core.errors import InputError
from . import duck
from .casts import FLOAT_LIMITS, INTEGERS, NUMBERS, SECOND_DIGITS, exact_cast
from .part import Part

_VALUE_SHOWN = 80


def convert(part: Part, column: str, target: DuckDBPyType, reason: str = "") -> str:
    """An expression for the column as `target`, after checking that every value fits."""
    name, source = duck.name(column), part.types[column]
    if source == target:
        return name

    def misfit(cast: str) -> str | None:
        return first_value(part, column, f"({cast}) IS NULL")

    if source.id == "varchar" and target.id in {*INTEGERS, *SECOND_DIGITS, "decimal"}:
        # Text spelled just as DuckDB would print it needs none of the slower checks.
        cast = f"TRY_CAST({name} AS {target})"
        unusual = f"({cast}::VARCHAR IS DISTINCT FROM {name} OR suffix({name}, 'infinity'))"
        if first_value(part, column, unusual) is None:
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
            value = first_value(part, column, f"({day_first}) <> ({month_first})")
            problem = "could have the day or the month first. Write it as YYYY-MM-DD."
        if len(fitting) == 1 or value is None:
            return fitting[0]
        if not fitting:
            neither = f"({day_first}) IS NULL AND ({month_first}) IS NULL"
            value = first_value(part, column, neither) or misfits[day_first] or value
    raise refusal(part, column, value, problem)


def common_type(parts: Sequence[Part], column: str) -> DuckDBPyType:
    """The type that one column of several sources can take without merging or splitting values."""
    found = {str(part.types[column]): part for part in parts}
    if len(found) > 1:
        # A column of nothing but NULLs has whatever type its writer guessed.
        filled = [part for part in parts if first_value(part, column, "true") is not None]
        found = {str(part.types[column]): part for part in filled or parts[-1:]}
    types = [part.types[column] for part in found.values()]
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
    listed = " but ".join(f"{type_} in {part.label}" for type_, part in found.items())
    raise InputError(f"The column {column!r} is {listed}. Give it one type in all of them.")


def refuse_respelled(part: Part, column: str, cast: str, target: DuckDBPyType) -> None:
    """Text that joins another source's numbers must be spelled as they are: '007' is not '7'."""
    name = duck.name(column)
    if part.types[column].id == "varchar" and target.id in NUMBERS:
        value = first_value(part, column, f"({cast})::VARCHAR <> {name}")
        if value is not None:
            raise refusal(
                part,
                column,
                value,
                f"would change as a {target}, which the column is in another source. "
                f"Give it one type in all of them, or for an ID, --id {column}:bigint or :string.",
            )


def first_value(part: Part, column: str, condition: str) -> str | None:
    name = duck.name(column)
    try:
        rows = part.rows.filter(f"{name} IS NOT NULL AND {condition}")
        found = rows.project(f"{name}::VARCHAR").limit(1).fetchall()
    except duckdb.Error as error:
        raise InputError(f"Cannot read the column {column!r} of {part.label}: {error}") from error
    return found[0][0] if found else None


def refusal(part: Part, column: str, value: str, problem: str) -> InputError:
    shown = repr(value[:_VALUE_SHOWN]) + "..." * (len(value) > _VALUE_SHOWN)
    return InputError(f"{part.place(column, value)}: {shown} in the column {column!r} {problem}")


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
