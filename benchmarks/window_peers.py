"""The peers' ways to sliding windows, each from its own store of the same events.

A peer is given a folder, and the first and last day of the month to run. Run as a program, this
loads only the one peer.
"""

import sys
from functools import partial
from itertools import combinations
from pathlib import Path

from .peers import DUCKDB_DEFAULTS, DUCKDB_SETTINGS, UNTUNED, polars_sets

WINDOWS = (1, 7, 30)
CELL = "a, b, c"
_SETS = (", ".join(["e.ds", *kept]) for n in range(4) for kept in combinations("abc", n))
EVERY_SET = f"GROUPING SETS (({'), ('.join(_SETS)}))"


def ds(day: int) -> str:
    return str(20240100 + max(day, 0))


def windows(first: int, last: int) -> list[tuple[str, str, int]]:
    """Each window's first day, last day and length."""
    return [(ds(day - n + 1), ds(day), n) for day in range(first, last + 1) for n in WINDOWS]


def duckdb_connection(folder: Path, settings: str = DUCKDB_SETTINGS):
    import duckdb

    connection = duckdb.connect(folder / "events.duckdb")
    connection.execute(settings)
    return connection


def clickhouse_session(folder: Path):
    from chdb.session import Session

    return Session(str(folder / "clickhouse"))


def duckdb_load(folder: Path, events: Path) -> int:
    with duckdb_connection(folder) as connection:
        load = f"CREATE OR REPLACE TABLE events AS FROM '{events}'"
        return connection.execute(load).fetchall()[0][0]


def clickhouse_load(folder: Path, events: Path) -> int:
    cell = ", ".join(f"{name} LowCardinality(String)" for name in ("ds", "a", "b", "c"))
    with clickhouse_session(folder) as session:
        for table, columns in {
            "events": f"{cell}, user_id Int64",
            "sets": f"{cell}, ids AggregateFunction(uniqExact, Int64)",
            "bitmaps": f"{cell}, g UInt8, ids AggregateFunction(groupBitmap, UInt32)",
            "dictionary": "ds String, user_id Int64, dense_id UInt32",
        }.items():
            order = f"(g, {CELL}) SETTINGS index_granularity = 256" if table == "bitmaps" else "()"
            session.query(
                f"CREATE OR REPLACE TABLE {table} ({columns}) "
                f"ENGINE = MergeTree PARTITION BY ds ORDER BY {order}"
            )
        session.query(
            f"INSERT INTO events SELECT toString(ds), {CELL}, user_id FROM file('{events}')"
        )
        return int(str(session.query("SELECT count() FROM events")))


def clickhouse_forget(folder: Path, first: int, last: int) -> None:
    """Drop what a run of these days stored."""
    drops = ", ".join(f"DROP PARTITION '{ds(day)}'" for day in range(first, last + 1))
    with clickhouse_session(folder) as session:
        for table in ("sets", "bitmaps", "dictionary"):
            session.query(f"ALTER TABLE {table} {drops}")


def duckdb_recount(
    folder: Path, first: int, last: int, out: str, settings: str = DUCKDB_SETTINGS
) -> None:
    with duckdb_connection(folder, settings) as connection:
        for n, (start, end, days) in enumerate(windows(first, last)):
            connection.execute(
                f"{'INSERT INTO uv' if n else 'CREATE TEMP TABLE uv AS'} "
                f"SELECT {CELL}, GROUPING({CELL}), '{end}', {days}, COUNT(DISTINCT user_id) "
                f"FROM events WHERE ds BETWEEN '{start}' AND '{end}' GROUP BY CUBE({CELL})"
            )
        connection.table("uv").write_parquet(out)


def polars_recount(folder: Path, first: int, last: int, out: str) -> None:
    import polars as pl

    events = pl.scan_parquet(folder / "events.parquet")
    pl.concat(
        polars_sets(
            events.filter(pl.col("ds").is_between(pl.lit(start), pl.lit(end))),
            ["user_id"],
            list("abc"),
        ).select(*"abc", "grouping_id", ds=pl.lit(end), days=days, uv="user_id")
        for start, end, days in windows(first, last)
    ).write_parquet(out)


def clickhouse_recount(folder: Path, first: int, last: int, out: str) -> None:
    with clickhouse_session(folder) as session:
        _publish(session, "uniqExact(user_id)", "events", windows(first, last), out)


def clickhouse_sets(folder: Path, first: int, last: int, out: str | None) -> None:
    with clickhouse_session(folder) as session:
        session.query(
            f"INSERT INTO sets SELECT ds, {CELL}, uniqExactState(user_id) "
            f"FROM {events_of(first, last)} GROUP BY ds, {CELL}"
        )
        if out:
            _publish(session, "uniqExactMerge(ids)", "sets", windows(first, last), out)


def clickhouse_bitmaps(folder: Path, first: int, last: int, out: str | None) -> None:
    """groupBitmapState needs dense IDs as much as we do, so it keeps a dictionary too.

    It stores every grouping set, which it merges faster than it makes a cube of the finest cells.
    """
    with clickhouse_session(folder) as session:
        clickhouse_number(session, first, last)
        session.query(
            f"INSERT INTO bitmaps SELECT e.ds, {CELL}, grouping({CELL}), "
            f"groupBitmapState(dense_id) FROM {events_of(first, last)} e "
            f"JOIN dictionary d ON e.user_id = d.user_id GROUP BY {EVERY_SET}"
        )
        if out:
            _publish(session, "groupBitmapMerge(ids)", "bitmaps", windows(first, last), out)


def clickhouse_number(session, first: int, last: int) -> None:
    session.query(
        f"INSERT INTO dictionary SELECT '{ds(last)}', user_id, "
        "rowNumberInAllBlocks() + 1 + (SELECT count() FROM dictionary) "
        f"FROM (SELECT DISTINCT user_id FROM {events_of(first, last)} "
        "WHERE user_id NOT IN (SELECT user_id FROM dictionary))"
    )


def events_of(first: int, last: int) -> str:
    return f"(SELECT * FROM events WHERE ds BETWEEN '{ds(first)}' AND '{ds(last)}')"


def _publish(session, count: str, table: str, spans: list[tuple[str, str, int]], out: str) -> None:
    kind, groups = (
        ("g", f"g, {CELL}") if table == "bitmaps" else (f"grouping({CELL})", f"CUBE({CELL})")
    )
    for n, (start, end, days) in enumerate(spans):
        session.query(
            f"{'INSERT INTO uv' if n else 'CREATE OR REPLACE TABLE uv ENGINE = Memory AS'} "
            f"SELECT {CELL}, {kind} AS kind, '{end}' AS day, {days} AS days, {count} AS n "
            f"FROM {table} WHERE ds BETWEEN '{start}' AND '{end}' GROUP BY {groups}"
        )
    session.query(f"SELECT * FROM uv INTO OUTFILE '{out}' TRUNCATE FORMAT Parquet")


STORING = {
    "ClickHouse groupBitmapState": clickhouse_bitmaps,
    "ClickHouse uniqExactState": clickhouse_sets,
}
RUNS = {
    **STORING,
    "ClickHouse recount": clickhouse_recount,
    "Polars recount": polars_recount,
    "DuckDB recount": duckdb_recount,
    UNTUNED: partial(duckdb_recount, settings=DUCKDB_DEFAULTS),
}

if __name__ == "__main__":
    peer, folder, first, last, out = sys.argv[1:]
    RUNS[peer](Path(folder), int(first), int(last), out)
