"""Files of keys. They are written and read exactly, or not at all."""

from __future__ import annotations

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ..core import InputError
from ..files import check_output, read, read_text, replacing, write
from ..files.options import CsvOptions
from ..files.result_text import first_formula

_BATCH_ROWS = 1 << 16


def check_key_file(path: Path, *, overwrite: bool) -> None:
    if path.suffix.lower() not in (".txt", ".csv", ".tsv", ".parquet"):
        raise InputError(f"Cannot write {path}: its name must end in .txt, .csv, .tsv or .parquet.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Name another file, or give --overwrite.")
    if path.suffix.lower() != ".txt":
        check_output(path)
    elif not path.resolve().parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"Cannot write {path}: expected a regular file in a folder that exists.")


def write_keys(keys: pa.Table, path: Path, *, overwrite: bool, raw: bool = False) -> None:
    """`raw` lets a CSV or TSV hold a key that a spreadsheet would run as a formula."""
    check_key_file(path, overwrite=overwrite)  # again, as the query may have taken hours
    kind = path.suffix.lower()
    if kind == ".txt":
        _write_lines(keys.column(0).cast(pa.large_string()), path)
    elif kind != ".parquet" and not raw and (formula := first_formula(keys)):
        raise InputError(
            f"The key {formula[:100]!r} is what a spreadsheet would run as a formula, so nothing "
            "was written. Write Parquet (.parquet) or .txt instead, or give --raw if no "
            "spreadsheet will open the file."
        )
    else:
        write(keys, path, raw=True)


def _write_lines(keys: pa.ChunkedArray, path: Path) -> None:
    if len(broken := keys.filter(pc.match_substring_regex(keys, "[\r\n]"))):
        raise InputError(
            f"The key {broken[0].as_py()[:100]!r} holds a line break, so nothing was written. "
            "Name a .parquet or .csv file, which keeps it as it is."
        )
    with replacing(path) as stream:
        for start in range(0, len(keys), _BATCH_ROWS):
            batch = keys.slice(start, _BATCH_ROWS).to_pylist()
            stream.write("\n".join([*batch, ""]).encode())


def read_keys(path: str | PathLike[str], column: str, encoding: str | None) -> list[str]:
    """The lines of a .txt file, or else the ID's column. A header must name it."""
    if Path(path).suffix.lower() == ".txt":
        lines = read_text(path, encoding).split("\n")
        return [line for line in lines[lines[0].strip().lower() == column :] if line.strip()]
    import duckdb

    with duckdb.connect() as connection:
        options = CsvOptions(encoding=encoding)
        rows = read(connection, path, columns=[column], ids=column, csv=options).relation
        return [str(key) for (key,) in rows.fetchall() if key is not None]


def typed_keys(keys: Iterable[str | int], key_type: str) -> list[str | int]:
    """Each key once. A key that could not be in such a dictionary is refused."""
    typed: dict[str | int, None] = {}
    for key in keys:
        whole = re.fullmatch(r"(?a)\s*-?\d{1,19}\s*", str(key)) and -(2**63) <= int(key) < 2**63
        if key_type == "bigint" and not whole:
            raise InputError(
                f"{key!r:.100} is not a key of this ID column: expected a whole number."
            )
        if re.fullmatch(r"(?i)\d\.\d+E\+\d\d", str(key)):
            raise InputError(f"{key!r} is a key that a spreadsheet has rounded. Save it as text.")
        typed[int(key) if key_type == "bigint" else str(key)] = None
    if not typed:
        raise InputError("There is no key to erase.")
    return list(typed)
