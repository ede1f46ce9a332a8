"""Lets tests that change a warehouse share the work of filling it."""

from mcbitmap.files import duck
from mcbitmap.local import Warehouse


def copy_of(original):
    """A warehouse in memory with the same options, tables, rows and stamps."""
    copy = Warehouse(
        settings=original.settings, function_prefix=original._function_prefix, **original._options
    )
    source, target = original._storage.connection, copy._storage.connection
    for name, create in source.execute("SELECT table_name, sql FROM duckdb_tables()").fetchall():
        rows = source.sql(f"FROM {duck.name(name)}").to_arrow_table()
        target.execute(create)
        target.register("copied", duck.scan(target, rows))
        target.execute(f"INSERT INTO {duck.name(name)} FROM copied")
        target.unregister("copied")
    copy._storage.tables = dict(original._storage.tables)
    return copy
