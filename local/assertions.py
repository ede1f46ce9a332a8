"""An assertion for users' tests."""

from collections import Counter
from collections.abc import Collection, Mapping
from math import isnan, nan
from typing import Any, TypeAlias

import pyarrow as pa

from ..core import InputError, Runner, Script

_ROWS_SHOWN = 20

Rows: TypeAlias = Script | str | pa.Table | Collection[Any]


def assert_same_rows(
    warehouse: Runner,
    actual: Rows,
    expected: Rows,
    variables: Mapping[str, str] | None = None,
) -> None:
    """Both sides have the same rows, as often, in any order.

    Each is a query, an Arrow table or a list of rows. Columns match by position, or by name for
    rows that are dicts.
    """
    __tracebackhide__ = True
    sides = [
        warehouse.query(side, variables) if isinstance(side, Script | str) else side
        for side in (actual, expected)
    ]
    for side in sides:
        if not isinstance(side, pa.Table | list | tuple | set):
            raise InputError(
                f"Expected a query, an Arrow table or a list of rows, not {side!r:.80}."
            )
    if found := difference(*sides):
        raise AssertionError(found)


def difference(*sides: pa.Table | Collection[Any]) -> str:
    """How the actual rows differ from the expected ones, which come second. Empty if they agree."""
    __tracebackhide__ = True
    tables_first = sorted(sides, key=lambda side: not isinstance(side, pa.Table))
    names = next(filter(None, map(_names, tables_first)), [])
    ours, theirs = (_rows(side, names) for side in sides)
    if ours == theirs:
        return ""
    missing, extra = theirs - ours, ours - theirs
    counts = difference_counts(missing.total(), extra.total(), (ours & theirs).total())
    return "\n".join([counts, *differing_rows(names, missing, extra)])


def difference_counts(missing: int, extra: int, same: int) -> str:
    return f"The rows differ: {missing:,} missing (-), {extra:,} unexpected (+), {same:,} the same."


def differing_rows(names: list[str], missing: Counter[Any], extra: Counter[Any]) -> list[str]:
    """The lines of a table of the first few."""
    # Sorted together, so that a wrong row lies beside the right one.
    differences = sorted(
        (list(map(_text, row)), sign, f"  ({count} times)" if count > 1 else "")
        for sign, rows in (("-", missing), ("+", extra))
        for row, count in rows.items()
    )
    shown = [(names, " ", ""), *differences[:_ROWS_SHOWN]]
    widths = [max(map(len, column)) for column in zip(*(row for row, _, _ in shown), strict=True)]
    lines = [
        f"{sign} {'  '.join(map(str.ljust, row, widths))}{times}".rstrip()
        for row, sign, times in shown
    ]
    if len(differences) > _ROWS_SHOWN:
        lines.append(f"  and {len(differences) - _ROWS_SHOWN:,} more")
    return lines


def _names(side: Any) -> list[str]:
    if isinstance(side, pa.Table):
        return list(side.column_names)
    first = next(iter(side), ())
    if isinstance(first, Mapping):
        return list(first)
    return [f"_c{n}" for n in range(len(_row(first)))]


def _rows(side: Any, names: list[str]) -> Counter[tuple[object, ...]]:
    __tracebackhide__ = True
    if isinstance(side, pa.Table):
        if side.num_columns != len(names):
            raise AssertionError(f"The columns differ: {names} against {side.column_names}.")
        return Counter(map(_key, zip(*(c.to_pylist() for c in side.columns), strict=True)))
    rows = []
    for row in side:
        named = isinstance(row, Mapping)
        fits = row.keys() == set(names) if named else len(_row(row)) == len(names)
        if not fits:
            raise AssertionError(f"The columns differ: {names} against the row {row!r}.")
        rows.append([row[name] for name in names] if named else _row(row))
    return Counter(map(_key, rows))


def _row(row: Any) -> list[Any]:
    """A bare value is a row of one column."""
    return list(row) if isinstance(row, list | tuple) else [row]


def _key(value: object) -> Any:
    if isinstance(value, Mapping):
        return _key(list(value.items()))  # as Arrow gives a MAP
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    return nan if isinstance(value, float) and isnan(value) else value


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.hex() if len(value) <= 20 else f"{value[:20].hex()}..."
    if value is None:
        return "NULL"
    return repr(value) if isinstance(value, str) else str(value)
