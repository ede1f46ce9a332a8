"""Empties a closed warehouse's DuckDB for the next one, which is ten times as quick as a start."""

from collections import defaultdict

import duckdb
from duckdb import connect as start

from mcbitmap.files import duck

_EMPTY = """
    ATTACH ':memory:' AS spare; USE spare;
    DETACH DATABASE IF EXISTS warehouse; DETACH memory;
    ATTACH ':memory:' AS memory; USE memory; DETACH spare;
    RESET disabled_optimizers
"""
_spares = defaultdict(list)


def connect(*path, config=None):
    """In place of `duckdb.connect`."""
    if path or not config:
        return start(*path, config=config or {})
    options = dict(config)
    folder = options.pop("temp_directory", None)
    spares = _spares[repr(options), bool(folder)]
    if not spares:
        return _Connection(start(config=config), spares)
    database = spares.pop()
    if folder:
        try:
            database.execute(f"SET temp_directory = {duck.text(str(folder))}")
        except duckdb.Error:  # once it has spilled, it keeps its folder
            database = start(config=config)
    return _Connection(database, spares)


class _Connection:
    """A cursor is a session of its own, with no settings or temporary tables from the last."""

    def __init__(self, database, spares):
        self._database, self._spares, self._cursor = database, spares, database.cursor()

    def __getattr__(self, name):
        return getattr(self._cursor, name)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.close()

    def close(self):
        self._cursor.close()
        database, self._database = self._database, None
        if database:
            database.execute(_EMPTY)
            self._spares.append(database)
