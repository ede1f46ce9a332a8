"""pandas turns a column of integers into floats when one is missing. This turns them back."""

from collections.abc import Sequence

from duckdb.sqltypes import BIGINT, DOUBLE, DuckDBPyType

from . import duck
from .casts import FLOAT_LIMITS
from .conversion import convert
from .part import Part


def with_lost_integers(parts: Sequence[Part], columns: Sequence[str]) -> list[Part]:
    """Of these columns, each that has a gap and no fraction becomes BIGINT."""
    if not any(part.from_pandas for part in parts):
        return list(parts)
    floats = [[column for column in columns if part.types[column] == DOUBLE] for part in parts]
    gapped, amounts, largest = set(), set(), dict[str, float]()
    for part, names in zip(parts, floats, strict=True):
        for column, (gaps, fractions, size) in part.aggregates(names, _signs):
            if gaps and part.from_pandas:
                gapped.add(column)
            if fractions or not (size or 0) < 2**64:
                amounts.add(column)
            elif size is not None:
                largest[column] = max(size, largest.get(column, 0))

    def as_integers(part: Part, column: str) -> str:
        if largest[column] < FLOAT_LIMITS["double"]:
            return f"{duck.name(column)}::BIGINT"
        return convert(
            part, column, BIGINT, f", as an ID must (for amounts, give --measure {column})"
        )

    lost = gapped.intersection(largest) - amounts
    return [
        part.replacing({column: as_integers(part, column) for column in names if column in lost})
        for part, names in zip(parts, floats, strict=True)
    ]


def _signs(value: str, type_: DuckDBPyType) -> list[str]:
    return [
        f"bool_or({value} IS NULL)",
        f"bool_or({value} <> trunc({value}))",
        f"max(abs({value}))",
    ]
