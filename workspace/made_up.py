"""Makes up rows that pass scripts' filters and joins, with NULLs, repeats and near misses."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from itertools import pairwise
from random import Random
from typing import Any, Protocol

from sqlglot import exp

from ..core import InputError, Schema, identifier, literal
from ..core.text import partition_value
from ..dialect.parser import parse_types
from ..dialect.types import family, spelled
from .hints import Hint
from .scans import Filter, Scan

Row = tuple[str | None, ...]

_KEYS, _OTHER_VALUES = 300, 3
# For each scan. A day holds few of the keys, so that a range of one day more counts more of them.
_ROWS_A_DAY, _FEWEST_ROWS, _MOST_ROWS = 40, 400, 2400
_DAYS_BACK, _MOST_DAYS = 35, 100
_NULLS, _REPEATS, _NEAR_MISSES, _UNMATCHED = 0.07, 0.15, 0.3, 0.15
_FIELDS = {"yyyy": "%Y", "mm": "%m", "dd": "%d", "hh24": "%H", "hh": "%H", "mi": "%M", "ss": "%S"}
_TIME_FORMATS = {8: "%Y%m%d", 10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}
_TIME_TYPES = {"DATE": 10, "DATETIME": 19, "TIMESTAMP": 19, "TIMESTAMP_NTZ": 19}
_LARGEST = {"TINYINT": 2**7, "SMALLINT": 2**15, "INT": 2**31, "BIGINT": 2**63}


class Calculator(Protocol):
    def value(self, sql: str) -> str | None:
        """A constant expression as text, or None if that cannot be told."""

    def passing(
        self, columns: tuple[tuple[str, str], ...], rows: tuple[Row, ...], condition: str
    ) -> frozenset[int] | None:
        """The positions of the rows that pass, or None. `columns` has names and types."""


def typed_value(text: str, type_: str) -> str:
    """SQL that makes a value of the type from SQL for text."""
    (parsed,) = parse_types(type_)
    parts = parsed.expressions
    if parsed.this == "ARRAY":
        value = typed_value(text, spelled(parts[0]))
        return f"ARRAY({value}, {value})"
    if parsed.this == "MAP":
        key = typed_value(f"COALESCE({text}, '0')", spelled(parts[0]))
        return f"MAP({key}, {typed_value(text, spelled(parts[1]))})"
    if parsed.this == "STRUCT":
        return f"NAMED_STRUCT({', '.join(_field(text, part) for part in parts)})"
    if type_ == "BOOLEAN":
        return f"({text} = '1')"
    return text if type_ == "STRING" else f"CAST({text} AS {type_})"


def _field(text: str, field: exp.Expr) -> str:
    return f"{literal(field.name)}, {typed_value(text, spelled(field.args['kind']))}"


class Pool:
    """The values that one column may hold, as text."""

    def __init__(
        self, hint: Hint, type_: str, level: int | None, day: date, calculator: Calculator
    ):
        """`level` is its place among the partition columns, if it is one."""
        constants = [
            value for sql in hint.constants if (value := calculator.value(sql)) is not None
        ]
        days = [found for found in map(_day_in, constants) if found]
        time_format = _time_format(hint, type_, constants, level == 0)
        self.is_time = bool(time_format)
        self.is_key = hint.is_key and not (self.is_time or hint.is_listed)
        if time_format:
            values = _times(time_format, [day, *days], is_partition=level is not None)
            values += constants if type_ == "STRING" and len(days) == len(constants) else []
        else:
            count = _KEYS if self.is_key and level is None else _OTHER_VALUES
            values = _plain_values(hint, type_, constants, count, day)
        if level is not None:
            values = list(filter(_is_partition_value, values))
        self.values = sorted(set(values)) if self.is_time else list(dict.fromkeys(values))


def made_up_rows(
    schema: Schema, pools: Sequence[Pool], scans: Iterable[Scan], calculator: Calculator, seed: str
) -> list[Row]:
    """`pools` has one for each column, and so has each row."""
    random, typed = Random(seed), list(schema.all_columns.items())
    everything = [pool.values for pool in pools]
    rows: list[Row] = []

    def row(choices: Sequence[Sequence[str]], nulls: float) -> Row:
        entity, values = random.randrange(_KEYS), []
        for position, (pool, allowed) in enumerate(zip(pools, choices, strict=True)):
            # Keys go together, so that a join on several of them finds rows.
            is_matched = pool.is_key and random.random() > _UNMATCHED
            value = allowed[entity % len(allowed)] if is_matched else random.choice(allowed)
            is_null = position < len(schema.columns) and random.random() < nulls
            values.append(None if is_null else value)
        return tuple(values)

    for filters in dict.fromkeys(scan.filters for scan in scans):
        allowed = [
            _allowed(column, pool.values, filters, calculator)
            for column, pool in zip(typed, pools, strict=True)
        ]
        levels = range(len(schema.columns), len(typed))
        days = max((len(allowed[at]) for at in levels if pools[at].is_time), default=1)
        wanted = min(max(_ROWS_A_DAY * days, _FEWEST_ROWS), _MOST_ROWS)
        narrowed = [(at, set(own)) for at, own in enumerate(allowed) if own is not everything[at]]
        misses = {at: _near(everything[at], own) for at, own in narrowed}
        present = sum(all(old[at] in own for at, own in narrowed) for old in rows)
        for _ in range(wanted - present if present < wanted / 2 else 0):
            choices = list(allowed)
            if narrowed and random.random() < _NEAR_MISSES:
                at = random.choice(narrowed)[0]
                choices[at] = misses[at]
            rows.append(row(choices, _NULLS))
            if random.random() < _REPEATS:
                rows.append(rows[-1])
    return rows


def _allowed(
    column: tuple[str, str], values: list[str], filters: Iterable[Filter], calculator: Calculator
) -> list[str]:
    """The values that pass the column's own filters, or the same list if none narrows it."""
    kept = everything = frozenset(range(len(values)))
    for one in filters:
        if one.columns == {column[0]}:
            passing = calculator.passing((column,), tuple((value,) for value in values), one.sql)
            if passing is None:  # such as MAX_PT or a subquery, which mostly pick the last
                passing = frozenset([max(kept)]) if "MAX" in one.sql.upper() else kept
            kept = (kept & passing) or kept
    return values if kept == everything else [values[at] for at in sorted(kept)]


def _near(values: list[str], allowed: set[str]) -> list[str]:
    """The values just outside a filter, such as the day before a range."""
    edges = [pair for pair in pairwise(values) if (pair[0] in allowed) != (pair[1] in allowed)]
    return [value for pair in edges for value in pair if value not in allowed] or values


def _day_in(text: str) -> date | None:
    if re.fullmatch(r"(19|20)\d\d(-?)\d\d\2\d\d( [\d:.]+)?", text):
        with suppress(ValueError):
            return date.fromisoformat(text.partition(" ")[0])
    return None


def _time_format(hint: Hint, type_: str, constants: list[str], is_first_level: bool) -> str:
    """How the column spells a time, for `strftime`, or nothing if it holds none."""
    if type_ in _TIME_TYPES:
        return _TIME_FORMATS[_TIME_TYPES[type_]]
    if hint.is_unix_time or hint.json_paths or family(type_) not in ("STRING", "BIGINT"):
        return ""
    if hint.time_format and family(type_) == "STRING":
        # Hive spells minutes mm, and MaxCompute mi.
        fields = hint.time_format.lower().replace(":mm", ":mi")
        return re.sub("|".join(_FIELDS), lambda field: _FIELDS[field[0]], fields)
    lengths = [min(len(text), 19) for text in constants if _day_in(text)]
    lengths += [10 for text in [*constants, *hint.patterns] if re.match(r"(19|20)\d\d-\d\d", text)]
    are_months = all(re.fullmatch(r"(19|20)\d{4}", text) for text in constants)
    if lengths or (is_first_level and are_months):
        return (
            _TIME_FORMATS.get(max(lengths, default=8), "")
            if family(type_) == "STRING"
            else "%Y%m%d"
        )
    return ""


def _times(time_format: str, named: list[date], *, is_partition: bool) -> list[str]:
    """The days before the first of `named`, and those around the others, at a few times of day."""
    days = {named[0] - timedelta(back) for back in range(-1, _DAYS_BACK)}
    days |= {day + timedelta(shift) for day in named for shift in (-1, 0, 1)}
    span = (max(days) - min(days)).days
    days |= {min(days) + timedelta(n) for n in range(0, span, 1 + span // _MOST_DAYS)}
    times = [(0, 0, 0)] if is_partition else [(0, 0, 0), (9, 30, 0), (23, 59, 59)]
    moments = (datetime(day.year, day.month, day.day, *time) for day in days for time in times)
    return [moment.strftime(time_format) for moment in moments]


def _plain_values(hint: Hint, type_: str, constants: list[str], count: int, day: date) -> list[str]:
    """Made-up text is digits, so that it survives a cast to a number."""
    kind = family(type_)
    numbers = [int(float(text)) for text in constants if re.fullmatch(r"-?\d{1,15}(\.\d*)?", text)]
    values = [str(number) for number in range(1, count + 1)]
    if hint.is_unix_time:
        noon = (day - date(1970, 1, 1)).days * 86_400 + 4 * 3600
        values = [str(noon - step * 9 * 3600) for step in range(_DAYS_BACK * 3)]
    if kind == "BOOLEAN":
        return ["0", "1"]
    if kind in ("BIGINT", "DOUBLE", "DECIMAL"):
        values += [str(number + step) for number in [0, *numbers] for step in (-1, 0, 1)]
        if kind != "BIGINT":
            return sorted(values + [f"{value}.25" for value in values], key=float)
        return sorted((value for value in values if abs(int(value)) < _LARGEST[type_]), key=int)
    if kind != "STRING":
        return values
    values += constants + [str(number + 1) for number in numbers]
    values += [pattern.replace("%", "1") for pattern in hint.patterns]
    if hint.json_paths:
        return [_document(hint.json_paths, value) for value in values]
    if hint.separator:
        values += [hint.separator.join(values[at : at + 2]) for at in range(len(values))]
    return values


def _document(paths: Iterable[str], value: str) -> str:
    """JSON that has the value at each path."""
    document: dict[str, Any] = {}
    for *outer, last in filter(None, (re.findall(r"\w+", path) for path in sorted(paths))):
        place = document
        for key in outer:
            place[key] = place[key] if isinstance(place.get(key), dict) else {}
            place = place[key]
        place[last] = value
    return json.dumps(document, ensure_ascii=False)


def _is_partition_value(value: str) -> bool:
    try:
        return bool(partition_value(value))
    except InputError:
        return False


def staged_columns(types: Iterable[str]) -> list[str]:
    """SQL for a row's values, from a table that holds them as text in c0, c1 and so on."""
    return [typed_value(identifier(f"c{at}"), type_) for at, type_ in enumerate(types)]
