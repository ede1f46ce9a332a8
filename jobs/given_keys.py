"""Reads the keys that `forget` is to erase."""

from __future__ import annotations

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from ..core import InputError
from ..files import read_ids, read_text
from ..files.options import FileOptions
from ..rollup.nightly.description.sections import Id

Keys = str | PathLike[str] | Iterable[str | int]

_SEPARATOR = re.compile("[,\t;|\x01]")
# People also part keys with spaces, brackets and Chinese punctuation, which no table file does.
_BETWEEN_KEYS = re.compile(r"[\s,;|\x01()\[\]\uff0c\uff1b\u3001]+")
_QUOTES = {'"': '"', "'": "'", "\u201c": "\u201d", "\u2018": "\u2019"}
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0+")


def given_keys(keys: Keys, id: Id, declared: str, **options: Unpack[FileOptions]) -> pa.Table:
    """The rows of `Erasure.table`. `declared` is the type in `--id COL:TYPE`, if there is one."""
    typed = f"{id.column}:{declared}" if declared else id.column
    if not isinstance(keys, str | PathLike):
        texts = [str(key) for key in keys]
        return _rows(_checked(texts, id, f"{id.column}:{id.type}", "The keys"), id, exact=True)
    lines = _lines(keys, id, options)
    if lines is None:
        if options.get("header") is False and not options.get("columns"):
            options["columns"] = [id.column]
        values = read_ids(keys, typed, id.type, **options)
    else:
        if id.type == "bigint":
            lines = [_bare(line) for line in lines if line != "\\N"]
        values = _checked(lines, id, typed, str(keys), nulls=options.get("nulls", ()))
    return _rows(values, id, exact=declared == "string", with_fields=lines is not None)


def _lines(path: str | PathLike[str], id: Id, options: FileOptions) -> list[str] | None:
    """The keys of a .txt file that has one on each line, or None for any other file."""
    is_table = options.get("header") or options.get("columns") or options.get("separator")
    if is_table or Path(path).suffix.lower() != ".txt":
        return None
    lines = [line for line in read_text(path, options.get("encoding")).split("\n") if line.strip()]
    if not lines or options.get("header") is False:
        return lines
    names = [field.lower() for field in _fields(lines[0])]
    if id.column not in names:
        return lines
    return lines[1:] if len(names) == 1 else None


def _checked(
    texts: list[str], id: Id, typed: str, label: str, **options: Unpack[FileOptions]
) -> list[Any]:
    """The keys in the ID's type, once they have passed the checks of `count`."""
    if not texts:
        return []
    try:
        return read_ids(pa.table({id.column: texts}), typed, id.type, **options)
    except InputError as error:
        raise InputError(f"{label}: {str(error).removeprefix('The data: ')}") from None


def _rows(values: list[Any], id: Id, *, exact: bool, with_fields: bool = False) -> pa.Table:
    if not values:
        raise InputError("There is no key to erase: the file or list is empty.")
    respell = id.type == "string" and not exact
    rows = []
    for position, value in enumerate(dict.fromkeys(values)):
        for key in _spellings(value) if respell else {value}:
            rows.append({"position": position, "key": key, "is_field": False})
        if respell and with_fields and _BETWEEN_KEYS.search(value):
            for key in filter(None, map(_bare, _BETWEEN_KEYS.split(value))):
                rows.append({"position": position, "key": key, "is_field": True})
    return pa.Table.from_pylist(rows)


def _spellings(text: str) -> set[str]:
    """Stray spaces, quotes or a float's `.0` must not save a key from being erased."""
    bare = _bare(text)
    whole = _WHOLE_FLOAT.fullmatch(bare)
    return {text, bare, whole[1] if whole else bare}


def _fields(line: str) -> list[str]:
    return [_bare(field) for field in _SEPARATOR.split(line)]


def _bare(text: str) -> str:
    """Without spaces and quotes around it, or the comma that follows an item of an IN list."""
    text = text.strip().removesuffix(",")
    for opening, closing in _QUOTES.items():
        if len(text) > 1 and text.startswith(opening) and text.endswith(closing):
            return text[1:-1].replace(closing * 2, closing)
    return text
