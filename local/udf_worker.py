"""Runs users' Python functions inside DuckDB queries, as a MaxCompute worker would."""

import marshal
import sys
from collections import namedtuple
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache
from random import Random
from threading import Lock
from typing import Any

import duckdb
import pyarrow as pa

from ..core import InputError
from ..udfs import catalog
from .bitmaps.limits import Limits
from .bitmaps.worker import in_pieces
from .database import python_function
from .sql import types
from .sql.values import USER_FUNCTION
from .udfs import Udf, failure_in

_CLASSES: dict[str, Any] = {
    **dict.fromkeys(types.INTEGERS, int),
    **dict.fromkeys(types.FLOATS, float),
    **dict.fromkeys(("DATETIME", "TIMESTAMP"), datetime),
    "STRING": str,
    "BINARY": (bytes, bytearray),
    "BOOLEAN": bool,
    "DATE": date,
    "DECIMAL": Decimal,
    "ARRAY": (list, tuple),
    "MAP": dict,
    "STRUCT": (tuple, list),
}


class UdfWorker:
    """Serves one statement."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, limits: Limits, seed: int) -> None:
        self._connection, self._limits, self._seed = connection, limits, seed
        self._names: dict[tuple[object, ...], str] = {}
        self._closings: list[Callable[[], None]] = []
        self._cleanup = ExitStack()

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._cleanup:
            yield
            for close in self._closings:
                close()

    def function(self, udf: Udf, call: str, takes: str, gives: str, *, per_row: bool) -> str:
        """DuckDB's name for it. Calls with the same text share one, so that GROUP BY matches them.

        A scalar function takes a STRUCT of its arguments, and the others an ARRAY of those.
        `per_row` is for a table function that gets its rows over many calls.
        """
        key = udf.class_, call, takes, gives, per_row
        if key not in self._names:
            if not self._names:  # what it prints must not mix with a query's rows
                self._cleanup.enter_context(redirect_stdout(sys.stderr))
            self._names[key] = self._registered(udf, self._body(udf, per_row), takes, gives)
        return self._names[key]

    def _body(self, udf: Udf, per_row: bool) -> Callable[[Any], Any]:
        with _failures(udf):
            instance = udf.class_()
        if udf.kind == catalog.SCALAR:
            return lambda row: instance.evaluate(*row[1:])
        if udf.kind == catalog.AGGREGATE:
            random = Random(self._seed)
            return lambda rows: in_pieces(
                instance, [row[1:] for row in rows or ()], self._shipped, random
            )
        forwarded: list[tuple[Any, ...]] = []
        instance.forward = lambda *row: forwarded.append(row)
        close = getattr(instance, "close", lambda: None)

        def process(rows: Sequence[tuple[Any, ...]] | None) -> list[tuple[Any, ...]]:
            forwarded.clear()
            for row in rows or ():
                instance.process(*row[1:])
            if not per_row:
                close()
            return forwarded

        def close_with_no_rows() -> None:
            forwarded.clear()
            with _failures(udf):
                close()
                if forwarded:
                    raise InputError(
                        "forwards rows from close(), which belong to no row of a LATERAL VIEW. "
                        "Call it alone in a SELECT."
                    )

        if per_row:
            self._closings.append(close_with_no_rows)
        return process

    def _shipped(self, buffer: Any) -> Any:
        try:
            data = marshal.dumps(buffer)
        except ValueError as error:
            raise InputError(
                "has a buffer that marshal cannot write. Use plain lists, dicts, sets, numbers and "
                "text."
            ) from error
        if len(data) > self._limits.buffer_bytes:
            raise InputError(
                f"has a buffer of {len(data):,} bytes, over the limit of "
                f"{self._limits.buffer_bytes:,}. Aggregate smaller groups first."
            )
        return marshal.loads(data)

    def _registered(self, udf: Udf, body: Callable[[Any], Any], takes: str, gives: str) -> str:
        given, returned, lock = _reader(takes), _writer(gives), Lock()
        takes, gives = types.in_duckdb(takes), types.in_duckdb(gives)
        empty = self._connection.sql(f"SELECT CAST(NULL AS {gives})").to_arrow_table()

        def compute(column: pa.ChunkedArray) -> pa.Array:
            with lock, _failures(udf):  # DuckDB calls from several threads
                results = [returned(body(given(value))) for value in column.to_pylist()]
                return pa.array(results, empty.schema.types[0])

        function = python_function(
            self._connection,
            USER_FUNCTION,
            compute,
            [takes],
            gives,
            type="arrow",
            side_effects=True,
        )
        return self._cleanup.enter_context(function)


@contextmanager
def _failures(udf: Udf) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{udf.class_.__name__} in {udf.file} {error}") from error
    except (Exception, SystemExit) as error:
        raise InputError(f"{udf.class_.__name__} failed: {failure_in(udf.file, error)}") from error


@cache
def _reader(type_: str) -> Callable[[Any], Any]:
    """From what Arrow gives to what a worker passes."""
    kind = types.kind(type_)
    if kind not in types.NESTED:
        return lambda value: value
    parts = list(map(_reader, types.parts(type_)))
    fields = types.fields(type_) if kind == "STRUCT" else ()
    record = namedtuple("Struct", fields, rename=True)  # type: ignore[misc]

    def read(value: Any) -> Any:
        if value is None:
            return None
        if kind == "ARRAY":
            return list(map(parts[0], value))
        if kind == "MAP":
            return {key: parts[1](item) for key, item in value}
        return record._make(part(item) for part, item in zip(parts, value.values(), strict=True))

    return read


@cache
def _writer(type_: str) -> Callable[[Any], Any]:
    """From what a function gives to what Arrow takes. The service checks the type as strictly."""
    kind = types.kind(type_)
    parts = list(map(_writer, types.parts(type_))) if kind in types.NESTED else []
    classes = _CLASSES[kind]

    def write(value: Any) -> Any:
        if value is None:
            return None
        if not isinstance(value, classes) or (kind == "DATE" and isinstance(value, datetime)):
            found = f"{value!r:.80}, a Python {type(value).__name__}"
            raise InputError(f"gave {found}, where its signature has {type_}.")
        if kind == "ARRAY":
            return list(map(parts[0], value))
        if kind == "MAP":
            return [(parts[0](key), parts[1](item)) for key, item in value.items()]
        if kind == "STRUCT":
            if len(value) != len(parts):
                raise InputError(f"gave {len(value)} value(s), not {len(parts)}: {value!r:.80}.")
            return tuple(part(item) for part, item in zip(parts, value, strict=True))
        if kind == "DECIMAL":
            unit = Decimal(1).scaleb(-types.precision_and_scale(type_)[1])
            return value.quantize(unit, ROUND_HALF_UP, Context(prec=38))
        return int(value) if classes is int else value

    return write
