"""Parses CSV and TSV once, into a temporary Parquet file.

That takes about as long as filling a table, and holds nothing in memory.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import duckdb

from ..core.errors import InputError
from . import duck
from .columns import choose
from .csv_file import CsvFile
from .fields import MAX_ROW_BYTES, long_fields
from .options import CsvOptions
from .part import Parquet, Part
from .text import not_text

_FAST_PARQUET = "COMPRESSION uncompressed, WRITE_BLOOM_FILTER false, DICTIONARY_SIZE_LIMIT 4096"
_QUOTES, _NO_QUOTES = """quote = '"', escape = '"'""", "quote = '', escape = ''"
_TIDY_CSV = (
    f"skip = 1, parallel = false, max_line_size = {MAX_ROW_BYTES}, "
    f"buffer_size = {2 * MAX_ROW_BYTES}"
)
_log = logging.getLogger(__name__)


@long_fields()
def read_delimited(
    connection: duckdb.DuckDBPyConnection,
    label: str,
    path: Path,
    scratch: Path,
    columns: Sequence[str] | None,
    options: CsvOptions,
) -> Part:
    try:
        file = CsvFile(label, path, options)
        names = file.layout.names
        chosen = choose(label, names[: file.layout.width], columns)
        positions = list(chosen.values())
        parsed = _parse(connection, file, positions, scratch)
        rows = duck.parquet(connection, parsed)
        if file.quotes_in_doubt:
            _refuse_doubtful_quotes(connection, file, rows, positions, scratch)
    except UnicodeError as error:
        raise not_text(label, options.encoding) from error
    if not options.encoding and not file.encoding.startswith("utf"):
        # Nothing in such a file says which encoding it has.
        _log.warning("%r is not UTF-8, and is read as %s.", label, file.encoding)
    # In a single column, only the user can tell a second header from a value.
    if file.layout.header and not (options.header and len(names) == 1):
        _refuse_second_header(file, file.layout.header.fields, rows, max(positions))
    # Spreadsheets leave nameless, empty columns beside the data.
    kept = {
        name: index
        for index, (name, position) in enumerate(chosen.items())
        if names[position].strip() or columns or _has_row(rows, f"c{position} IS NOT NULL")
    }
    return Part(
        label, Parquet(parsed), kept, lambda index, value: file.line_of(positions[index], value)
    )


def _parse(
    connection: duckdb.DuckDBPyConnection, file: CsvFile, positions: Sequence[int], scratch: Path
) -> Path:
    """A Parquet file of these fields, named c0, c1 and so on by position, and of `spans_lines`."""
    folder = Path(mkdtemp(dir=scratch))
    parsed, text = folder / "rows.parquet", folder / "rows.csv"

    def create(path: Path, options: str) -> Path:
        rows = _select(file, positions, path, options)
        try:
            # On a cursor, so that a failed first attempt does not end the caller's transaction.
            with connection.cursor() as cursor:
                cursor.execute(f"COPY ({rows}) TO {duck.text(str(parsed))} ({_FAST_PARQUET})")
        except duckdb.IOException as error:
            raise InputError(f"Cannot keep a temporary copy of {file.label}: {error}") from error
        text.unlink(missing_ok=True)
        return parsed

    # DuckDB silently drops a last row that outgrows its buffer.
    if not file.ends_in_long_row and file.layout.quote != "backslash":
        quotes = _NO_QUOTES if file.layout.quote == "none" else _QUOTES
        with suppress(duckdb.InvalidInputException, duckdb.NotImplementedException):
            if file.encoding == "utf-8" and file.layout.skipped <= 1:
                return create(file.path, f"{quotes}, skip = {file.layout.skipped}")
            file.copy_data(text)
            return create(text, f"{quotes}, skip = 0")
    # DuckDB stops at mixed line ends and at a line of spaces as it does at a ragged row, and
    # miscounts lines. Going row by row either mends the file or names the line at fault.
    file.copy_tidy_data(text)
    try:
        return create(text, f"{_QUOTES}, {_TIDY_CSV}")
    except duckdb.InvalidInputException as error:
        raise InputError(
            f"{file.label} has a row of over {MAX_ROW_BYTES:,} bytes, which is the limit."
        ) from error


def _select(file: CsvFile, positions: Sequence[int], path: Path, options: str) -> str:
    layout = file.layout
    fields = [f"c{index}" for index in range(layout.width)]
    values = [f"trim({field}, ' ')" for field in fields] if layout.padded else fields
    selected = ", ".join(rf"nullif(nullif({values[at]}, ''), '\N') AS c{at}" for at in positions)
    spans_lines = "false"
    if file.quotes_in_doubt:
        spans_lines = " OR ".join(f"contains({f}, '{file.line_end}')" for f in fields)
    filled = " ".join(f"WHEN trim({field}, ' \t') <> '' THEN true" for field in fields)
    surplus = " ".join(
        f"WHEN {field} <> '' THEN error('ragged')" for field in fields[len(layout.names) :]
    )
    # The sniffer is off since it skips rows. DuckDB drops surplus fields that equal `nullstr`,
    # which would hide a row shifted by an unquoted separator, so that is set to what no file has.
    return f"""
        SELECT {selected}, {spans_lines} AS spans_lines
        FROM read_csv(
            {duck.exact_path(path)}, {options}, auto_detect = false, header = false,
            columns = {dict.fromkeys(fields, "VARCHAR")}, delim = {duck.text(layout.separator)},
            comment = '', nullstr = '\ufdd0', strict_mode = true,
            compression = 'none', hive_partitioning = false
        )
        WHERE CASE {surplus} WHEN c0 >= '!' THEN true {filled} ELSE false END
    """


def _refuse_doubtful_quotes(
    connection: duckdb.DuckDBPyConnection,
    file: CsvFile,
    rows: duckdb.DuckDBPyRelation,
    positions: Sequence[int],
    scratch: Path,
) -> None:
    """Hive and Tunnel write a quote as plain text. Such a file may parse with quoting too.

    It is refused if that joins rows or, with the separators of such exports, `"a"` with `a`.
    """
    if file.layout.separator not in "\t\x01" and not _has_row(rows, "spans_lines"):
        return
    plain = copy(file)
    plain.layout = replace(file.layout, quote="none")
    try:
        plain_rows = duck.parquet(connection, _parse(connection, plain, positions, scratch))
    except InputError:
        return  # it can be read in only one way
    values = (plain_rows.project(f"c{at} AS value").distinct() for at in positions)
    unquoted = """if(value LIKE '"_%"', value[2:-2], value)"""
    if len(plain_rows) != len(rows) or any(
        _has_row(each.aggregate("count(*) AS spellings", unquoted), "spellings > 1")
        for each in values
    ):
        line = next((line for line, fields in plain.rows() if '"' in "".join(fields)), None)
        raise InputError(
            f"{file.label} has quotes from line {line} on that can be read in two ways. Give "
            "--quote none if they are plain text, as in an export from Hive or Tunnel, or "
            "--quote double if they enclose fields."
        )


def _refuse_second_header(
    file: CsvFile, header: Sequence[str], rows: duckdb.DuckDBPyRelation, position: int
) -> None:
    """Files joined end to end repeat their header, whose names would be counted as values."""
    names = [name.strip() for name in header]
    spellings = (duck.text(mark + names[position]) for mark in ("", "\ufeff"))
    if _has_row(rows, f"c{position} IN ({', '.join(spellings)})"):
        remedy = "Remove it, or give the files that were joined one by one."
        if len(names) == 1:
            remedy += " If it is a value there, give --header."
        for line, fields in file.rows():
            if [field.strip("\ufeff ") for field in fields] == names:
                raise InputError(f"{file.label}, line {line} repeats the header. {remedy}")


def _has_row(rows: duckdb.DuckDBPyRelation, condition: str) -> bool:
    return bool(rows.filter(condition).limit(1).fetchall())
