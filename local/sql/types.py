"""MaxCompute's types, as upper-case text such as `ARRAY<BIGINT>`, and their DuckDB twins."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from ...core import InputError
from ...core.types import FLOATS as FLOATS
from ...core.types import INTEGERS as INTEGERS

VOID = "VOID"  # the type of a bare NULL
BITMAP = "ROARINGBITMAP"  # of the RB_ functions; it can be neither stored nor shown
TIMES = ("DATE", "DATETIME", "TIMESTAMP")
NESTED = ("ARRAY", "MAP", "STRUCT")
WIDEST_DECIMAL = "DECIMAL(38,18)"

_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INT": 10, "BIGINT": 19}
_RENAMED = {
    "STRING": "VARCHAR",
    "BINARY": "BLOB",
    "DATETIME": "TIMESTAMP",
    "TIMESTAMP": "TIMESTAMP_NS",
    VOID: "VARCHAR",
    BITMAP: "BLOB",
}


@cache
def kind(type_: str) -> str:
    """The type without its parameters."""
    return re.split(r"[(<]", type_, maxsplit=1)[0]


def is_number(type_: str) -> bool:
    return type_ in INTEGERS or type_ in FLOATS or type_.startswith("DECIMAL")


def array(element_type: str) -> str:
    return f"ARRAY<{element_type}>"


def element(type_: str) -> str:
    return type_[len("ARRAY<") : -1]


def struct(members: Mapping[str, str], called: str = "STRUCT") -> str:
    """Fields have lower-case names."""
    return f"{called}<{','.join(map(':'.join, members.items()))}>"


def fields(type_: str) -> dict[str, str]:
    return dict(part.split(":", 1) for part in _listed(type_))


def parts(type_: str) -> list[str]:
    """The types directly inside an ARRAY, MAP or STRUCT."""
    return list(fields(type_).values()) if kind(type_) == "STRUCT" else _listed(type_)


def with_parts(type_: str, inner: Sequence[str]) -> str:
    if kind(type_) == "STRUCT":
        return struct(dict(zip(fields(type_), inner, strict=True)))
    return f"{kind(type_)}<{','.join(inner)}>"


def same_shape(first: str, second: str) -> bool:
    """Whether both are nested alike. The names of a STRUCT's fields do not count."""
    alike = kind(first) == kind(second) and kind(first) in NESTED
    return alike and len(parts(first)) == len(parts(second))


def _listed(type_: str) -> list[str]:
    found, depth, start = [], 0, type_.index("<") + 1
    for mark in re.finditer("[<(,)>]", type_):
        if depth == 1 and mark[0] in ",>":
            found.append(type_[start : mark.start()])
            start = mark.end()
        if mark[0] != ",":
            depth += 1 if mark[0] in "<(" else -1
    return found


@cache
def plain(type_: str) -> str:
    """The type of its values. A VARCHAR's length binds only what is stored or cast."""
    return re.sub(r"VARCHAR\(\d+\)", "STRING", type_)


def longest(type_: str) -> int:
    """The characters that a VARCHAR holds."""
    return int(type_[len("VARCHAR(") : -1])


def precision_and_scale(type_: str) -> tuple[int, int]:
    if type_ in INTEGERS:
        return _DIGITS[type_], 0
    precision, scale = map(int, re.findall(r"\d+", type_))
    return precision, scale


def decimal(whole_digits: int, scale: int) -> str:
    return f"DECIMAL({min(whole_digits + scale, 38)},{scale})"


@cache
def in_duckdb(type_: str) -> str:
    if type_.startswith("ARRAY<"):
        return in_duckdb(element(type_)) + "[]"
    if type_.startswith("MAP<"):
        return f"MAP({', '.join(map(in_duckdb, parts(type_)))})"
    if type_.startswith("STRUCT<"):
        members = (f'"{name}" {in_duckdb(inner)}' for name, inner in fields(type_).items())
        return f"STRUCT({', '.join(members)})"
    return _RENAMED.get(plain(type_), type_)


def common(types: Iterable[str], what: str, *, as_text: bool = False) -> str:
    """The type that holds them all. With `as_text`, a STRING takes in numbers and times."""
    found = set(types) - {VOID}
    if len(found) <= 1:
        return found.pop() if found else VOID
    for family in (INTEGERS, TIMES):
        if found <= set(family):
            return max(found, key=family.index)
    if all(map(is_number, found)):
        if found & set(FLOATS):
            return "DOUBLE"
        shapes = [precision_and_scale(type_) for type_ in found]
        return decimal(max(p - s for p, s in shapes), max(s for _, s in shapes))
    first = next(iter(found))
    if all(same_shape(first, type_) for type_ in found):
        inner = [common(column, what) for column in zip(*map(parts, found), strict=True)]
        if len(results := {with_parts(type_, inner) for type_ in found}) == 1:
            return results.pop()
    others = found - {"STRING"}
    if as_text and "STRING" in found and all(is_number(t) or t in TIMES for t in others):
        return "STRING"
    raise InputError(f"{what} mixes {' and '.join(sorted(found))}: CAST them to one type.")
