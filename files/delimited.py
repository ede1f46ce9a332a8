"""Parses CSV and TSV once, into a temporary Parquet file.

That takes about as long as filling a table, and holds nothing in memory.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from ..core.errors import InputError
from . import duck, spool
from .columns import choose
from .csv_file import CsvFile
from .options import CsvOptions
from .part import Part
from .text import not_text
from .tokenizer import MAX_ROW_BYTES

_FAST_PARQUET = "COMPRESSION uncompressed, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 4096"
_TIDY_CSV = (
    f"skip = 1, parallel = false, max_line_size = {MAX_ROW_BYTES}, "
    f"buffer_size = {2 * MAX_ROW_BYTES}"
)
_log = logging.getLogger(__name__)


def read_delimited(
    connection: duckdb.DuckDBPyConnection,
    label: str,
    path: Path,
    scratch: Path,
    columns: Sequence[str] | None,
    options: CsvOptions,
) -> Part:
    parsed = spool.new_file(connection)
    try:
        file = CsvFile(label, path, options)
        names = file.layout.names
        chosen = choose(label, names[: file.layout.width], columns)
        # On a cursor, so that a failed first attempt does not end the caller's transaction.
        with connection.cursor() as cursor:
            _parse(cursor, file, chosen, parsed, scratch / "data")
    except UnicodeError as error:
        raise not_text(label, options.encoding) from error
    if not options.encoding and not file.encoding.startswith("utf"):
        # Nothing in such a file says which encoding it has.
        _log.warning("%r is not UTF-8, and is read as %s.", label, file.encoding)
    file.refuse_total_row()
    rows = duck.parquet(connection, parsed)
    # In a single column, only the user can tell a second header from a value.
    if file.layout.header and not (options.header and len(names) == 1):
        _refuse_second_header(file, file.layout.header.fields, rows, chosen)
    # Spreadsheets leave nameless, empty columns beside the data.
    kept = [
        duck.name(name)
        for name, position in chosen.items()
        if names[position].strip()
        or columns
        or rows.filter(f"{duck.name(name)} IS NOT NULL").limit(1).fetchall()
    ]
    return Part(
        label,
        rows.project(", ".join(kept)),
        lambda column, value: file.line_of(chosen[column], value),
        parquet=(parsed, {name: position for position, name in enumerate(chosen)}),
    )


def _parse(
    connection: duckdb.DuckDBPyConnection,
    file: CsvFile,
    chosen: Mapping[str, int],
    parsed: Path,
    copy: Path,
) -> None:
    def create(path: Path, options: str) -> None:
        rows = _select(file, chosen, path, options)
        try:
            connection.execute(f"COPY ({rows}) TO {duck.text(str(parsed))} ({_FAST_PARQUET})")
        except duckdb.IOException as error:
            raise InputError(f"Cannot keep a temporary copy of {file.label}: {error}") from error

    # DuckDB silently drops a last row that outgrows its buffer.
    if not file.ends_in_long_row:
        with suppress(duckdb.InvalidInputException, duckdb.NotImplementedException):
            if file.encoding == "utf-8" and file.layout.skipped <= 1:
                return create(file.path, f"skip = {file.layout.skipped}")
            file.copy_data(copy)
            return create(copy, "skip = 0")
    # DuckDB stops at mixed line ends and at a line of spaces as it does at a ragged row, and
    # miscounts lines. Going row by row either mends the file or names the line at fault.
    file.copy_tidy_data(copy)
    try:
        return create(copy, _TIDY_CSV)
    except duckdb.InvalidInputException as error:
        raise InputError(
            f"{file.label} has a row of over {MAX_ROW_BYTES:,} bytes, which is the limit."
        ) from error


def _select(file: CsvFile, chosen: Mapping[str, int], path: Path, options: str) -> str:
    layout = file.layout
    fields = [f"c{index}" for index in range(layout.width)]
    values = [f"trim({field}, ' ')" for field in fields] if layout.padded else fields
    selected = ", ".join(
        rf"nullif(nullif({values[position]}, ''), '\N') AS {duck.name(name)}"
        for name, position in chosen.items()
    )
    filled = " ".join(f"WHEN trim({field}, ' \t') <> '' THEN true" for field in fields)
    surplus = " ".join(
        f"WHEN {field} <> '' THEN error('ragged')" for field in fields[len(layout.names) :]
    )
    # The sniffer is off since it skips rows. DuckDB drops surplus fields that equal `nullstr`,
    # which would hide a row shifted by an unquoted separator, so that is set to what no file has.
    return f"""
        SELECT {selected}
        FROM read_csv(
            {duck.exact_path(path)}, {options}, auto_detect = false, header = false,
            columns = {dict.fromkeys(fields, "VARCHAR")}, delim = {duck.text(layout.separator)},
            quote = '"', escape = '"', comment = '', nullstr = '\ufdd0', strict_mode = true,
            compression = 'none', hive_partitioning = false
        )
        WHERE CASE {surplus} WHEN c0 >= '!' THEN true {filled} ELSE false END
    """


def _refuse_second_header(
    file: CsvFile, header: Sequence[str], rows: duckdb.DuckDBPyRelation, chosen: Mapping[str, int]
) -> None:
    """Files joined end to end repeat their header, whose names would be counted as values."""
    names = [name.strip() for name in header]
    column, position = max(chosen.items(), key=lambda item: item[1])
    spellings = (duck.text(mark + names[position]) for mark in ("", "\ufeff"))
    suspects = rows.filter(f"{duck.name(column)} IN ({', '.join(spellings)})")
    if suspects.limit(1).fetchall():
        for line, fields in file.rows():
            if [field.strip("\ufeff ") for field in fields] == names:
                raise InputError(
                    f"{file.label}, line {line} repeats the header. Remove it, or give the files "
                    "that were joined one by one."
                    + " If it is a value there, give --header."
                    * (len(names) == 1)
                )
