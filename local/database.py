"""The DuckDB connection under a warehouse."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from inspect import Parameter, Signature
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from ..core import InputError, McbitmapError
from ..core.errors import OUT_OF_MEMORY
from ..files import duck

FORMAT = 2  # a file of format 1 becomes this at its first write
FAILURE_MARK = "<mcbitmap>"

_CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "preserve_insertion_order": False,
    # With two threads or fewer, DuckDB's GROUP BY takes a path that is slow for many keys.
    "threads": max(3, os.cpu_count() or 1),
    "arrow_large_buffer_size": True,  # a batch of bitmaps can pass 2 GB
}
_SESSION = """
    SET max_expression_depth = 10000;  -- a translation is deeper than its source
    SET max_streaming_buffer_size = '64MB';
    SET enable_progress_bar = false
"""
_ERROR_CLASS = re.compile(r"^(\w+ ){1,3}Error: ")
# A stream or a Python function that fails passes on only its message.
_NO_MEMORY = re.compile(r"Out of Memory Error|MemoryError|bad_alloc|can't start new thread")
_SERIALS = count()


class _InUseError(InputError):
    """Another run has the file, and may only just have made it."""


def connect(path: Path | None, spill_folder: str) -> duckdb.DuckDBPyConnection:
    with plain_errors():
        connection = duckdb.connect(config={**_CONFIG, "temp_directory": spill_folder})
    new = path and is_new(path)
    try:
        with plain_errors():
            connection.execute(_SESSION)
            if path:
                _attach(connection, path)
    except BaseException as error:
        connection.close()
        if path and new and not isinstance(error, _InUseError):
            remove(path)
        raise
    return connection


def is_new(path: Path) -> bool:
    """An empty file counts, as mktemp leaves one."""
    return not os.path.lexists(path) or (path.is_file() and not path.stat().st_size)


def remove(path: Path) -> None:
    for file in (path, Path(f"{path}.wal")):
        with suppress(OSError):
            file.unlink()


def rewrite(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    """Swap the file for a copy of its tables, since DuckDB leaves old rows in free blocks."""
    folder = Path(f"{path}.purge")
    shutil.rmtree(folder, ignore_errors=True)  # left by a kill
    folder.mkdir(mode=0o700)
    copy = folder / path.name
    try:
        connection.execute("CHECKPOINT warehouse")  # or the old log would meet the new file
        connection.execute(f"ATTACH {duck.text(str(copy))} AS purged (TYPE duckdb)")
        connection.execute("COPY FROM DATABASE warehouse TO purged; CHECKPOINT purged")
        connection.execute("DETACH purged")
        shutil.copymode(path, copy)
        copy.replace(path)  # while we still hold the lock, so that nobody writes to the old file
    finally:
        connection.execute("DETACH DATABASE IF EXISTS purged")
        shutil.rmtree(folder, ignore_errors=True)
    connection.execute("USE memory; DETACH warehouse")
    _attach(connection, path)


def _attach(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    foreign = f"{path} is not an mcbitmap warehouse. Give a new path, or one that mcbitmap made."
    if path.is_file() and not path.stat().st_size:
        path.unlink()  # DuckDB would refuse it
    try:
        connection.execute(f"ATTACH {duck.text(str(path.absolute()))} AS warehouse (TYPE duckdb)")
    except duckdb.Error as error:
        if re.search(r"set lock|file handle conflict|already attached|used by another", str(error)):
            raise _InUseError(f"{path} is in use. Wait for the other run, or close it.") from error
        if "not a valid DuckDB database" in str(error):
            raise InputError(foreign) from error
        raise InputError(f"Cannot open the warehouse {path}: {_reason(error)}") from error
    connection.execute("USE warehouse")
    tables = connection.execute("SELECT table_name FROM duckdb_tables()").fetchall()
    if not tables:
        connection.execute(
            f"BEGIN; CREATE TABLE mcbitmap_format AS SELECT {FORMAT} AS version;"
            "CREATE TABLE mcbitmap_tables (name VARCHAR, definition VARCHAR); COMMIT"
        )
    elif ("mcbitmap_format",) not in tables:
        raise InputError(foreign)
    ((version,),) = connection.execute("SELECT max(version) FROM mcbitmap_format").fetchall()
    if version > FORMAT:
        raise InputError(
            f"{path} has format {version}, and this release reads {FORMAT}. Upgrade mcbitmap."
        )


@contextmanager
def plain_errors() -> Iterator[None]:
    """DuckDB's errors, less the translated SQL that the user never wrote."""
    try:
        yield
    except (MemoryError, RuntimeError, duckdb.Error) as error:
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error).split(FAILURE_MARK)[0]):
            raise McbitmapError(OUT_OF_MEMORY) from error
        if not isinstance(error, duckdb.Error):
            raise
        raise InputError(_reason(error)) from error


@contextmanager
def python_function(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    compute: Callable[..., Any],
    takes: list[str],
    gives: str,
    **options: Any,
) -> Iterator[str]:
    """Lets SQL call `compute` within the block, by the name that this gives."""

    def marked(*arguments: Any) -> Any:
        try:
            return compute(*arguments)
        except InputError as error:  # DuckDB buries the message in a traceback
            raise InputError(f"{FAILURE_MARK}{error}{FAILURE_MARK}") from error

    # DuckDB counts a function's parameters.
    parameters = [Parameter(f"column{n}", Parameter.POSITIONAL_ONLY) for n in range(len(takes))]
    marked.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    name = fresh_name(name)
    connection.create_function(name, marked, takes, gives, null_handling="special", **options)  # type: ignore[call-overload]
    try:
        yield name
    finally:
        quietly(connection.remove_function, name)


def fresh_name(start: str) -> str:
    """DuckDB forgets a function on rollback but will not take its name again, so none is reused."""
    return f"{start}_{next(_SERIALS)}"


def quietly(clean_up: Callable[[str], object], argument: str) -> None:
    """A failed transaction takes no more commands, and its rollback cleans up anyway."""
    with suppress(duckdb.Error):
        clean_up(argument)


def _reason(error: duckdb.Error) -> str:
    _, *quoted = str(error).split(FAILURE_MARK)
    return quoted[0] if quoted else _ERROR_CLASS.sub("", str(error)).partition("\n\nLINE ")[0]
