"""The peers' ways to a cube of four metrics. Run as a program, this loads only the one peer.

A peer is given a folder, and whether to run the 30th night or to query the 30 days as stored.
"""

import sys
from functools import partial
from pathlib import Path

from .window_peers import (
    CELL,
    EVERY_SET,
    WINDOWS,
    clickhouse_number,
    clickhouse_session,
    ds,
    duckdb_connection,
    events_of,
)

LAST = 30
_FUNCTIONS = {"sets": "uniqExact", "bitmaps": "groupBitmap"}


def _each_window(night: bool, query: str) -> str:
    """A night's rows end in their window's length."""
    return " UNION ALL ".join(
        query.format(length=f", {n}" * night, first=ds(LAST - n + 1))
        for n in (WINDOWS if night else [LAST])
    )


def duckdb_recount(folder: Path, night: bool, out: str) -> None:
    """Repeated rows are folded first, which is several times faster."""
    visitors = (
        f"SELECT {CELL}, user_id, MAX(cents) AS cents, COUNT(*) AS pv, SUM(seconds) AS seconds "
        "FROM events WHERE ds >= '{first}' GROUP BY ALL"
    )
    cube = (
        f"SELECT {CELL}, GROUPING({CELL}), COUNT(DISTINCT user_id), "
        "COUNT(DISTINCT IF(cents IS NULL, NULL, user_id)), SUM(pv)::BIGINT, SUM(seconds)::BIGINT"
        f"{{length}} FROM ({visitors}) GROUP BY CUBE({CELL})"
    )
    with duckdb_connection(folder) as connection:
        connection.sql(_each_window(night, cube)).write_parquet(out)


def clickhouse_load(folder: Path, events: Path) -> None:
    """The events, and the states of every day before the last."""
    cell = ", ".join(f"{name} LowCardinality(String)" for name in ("ds", "a", "b", "c"))
    tables = {
        "events": f"{cell}, user_id Int64, cents Nullable(Int64), seconds Int64",
        "dictionary": "ds String, user_id Int64, dense_id UInt32",
    }
    for table, kind in {"sets": "uniqExact, Int64", "bitmaps": "groupBitmap, UInt32"}.items():
        states = f"users AggregateFunction({kind}), buyers AggregateFunction({kind})"
        tables[table] = f"{cell}, g UInt8, {states}, pv UInt64, spent Int64"
    with clickhouse_session(folder) as session:
        for table, columns in tables.items():
            order = f"(g, {CELL})" if table in _FUNCTIONS else "()"
            session.query(
                f"CREATE TABLE {table} ({columns}) "
                f"ENGINE = MergeTree PARTITION BY ds ORDER BY {order}"
            )
        session.query(
            f"INSERT INTO events SELECT ds, {CELL}, user_id, cents, seconds FROM file('{events}')"
        )
        for table in _FUNCTIONS:
            _store(session, table, 1, LAST - 1)


def _store(session, table: str, first: int, last: int) -> None:
    """Bitmaps need a dictionary, and are stored for every grouping set."""
    state, rows = f"{_FUNCTIONS[table]}State", f"{events_of(first, last)} e"
    id, g, groups = "user_id", "0", f"e.ds, {CELL}"
    if table == "bitmaps":
        clickhouse_number(session, first, last)
        rows += " JOIN dictionary d ON e.user_id = d.user_id"
        id, g, groups = "dense_id", f"grouping({CELL})", EVERY_SET
    session.query(
        f"INSERT INTO {table} SELECT e.ds, {CELL}, {g}, {state}({id}), "
        f"{state}If({id}, cents IS NOT NULL), count(), sum(seconds) FROM {rows} GROUP BY {groups}"
    )


def clickhouse_states(table: str, folder: Path, night: bool, out: str) -> None:
    merge = f"{_FUNCTIONS[table]}Merge"
    g, groups = (
        ("g", f"g, {CELL}") if table == "bitmaps" else (f"grouping({CELL})", f"CUBE({CELL})")
    )
    cube = (
        f"SELECT {CELL}, {g}, {merge}(users), {merge}(buyers), sum(pv), sum(spent){{length}} "
        f"FROM {table} WHERE ds >= '{{first}}' GROUP BY {groups}"
    )
    with clickhouse_session(folder) as session:
        if night:
            _store(session, table, LAST, LAST)
        session.query(f"{_each_window(night, cube)} INTO OUTFILE '{out}' TRUNCATE FORMAT Parquet")


def clickhouse_store_last_day(folder: Path) -> None:
    with clickhouse_session(folder) as session:
        for table in _FUNCTIONS:
            _store(session, table, LAST, LAST)


PEERS = {
    "ClickHouse groupBitmapState": partial(clickhouse_states, "bitmaps"),
    "ClickHouse uniqExactState": partial(clickhouse_states, "sets"),
    "DuckDB recount": duckdb_recount,
}

if __name__ == "__main__":
    peer, folder, task, out = sys.argv[1:]
    PEERS[peer](Path(folder), task == "night", out)
