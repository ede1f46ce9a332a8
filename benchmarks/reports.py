"""A cube of four metrics over a month of sessions: one night of `run`, and `query`."""

import shutil
import sys
from collections.abc import Iterator
from functools import partial

from mcbitmap import jobs
from mcbitmap.local import Warehouse

from . import report_peers
from .answers import fingerprint
from .data import FOLDER, Shape
from .harness import OURS, Measured, Result, race
from .month import copy_to_disk
from .processes import MCBITMAP, run_process
from .report_peers import LAST, PEERS
from .window_peers import WINDOWS, clickhouse_forget, ds, duckdb_load

_JOB = f"""
name = "shop"
source = {{ table = "events", since = 20240101 }}
id = [{{ column = "user_id", type = "bigint" }}]
metric = [
    {{ name = "buyers", distinct = "user_id", where = "cents IS NOT NULL" }},
    {{ name = "pv", count = "*" }},
    {{ name = "spent", sum = "seconds", type = "bigint" }},
]
rollup.dimensions = {{ a = "string", b = "string", c = "string" }}
rollup.windows = {list(WINDOWS)}
"""
_RESULTS = (
    "SELECT a, b, c, grouping_id, user_id_uv, buyers, pv, spent, window_days "
    "FROM shop_uv WHERE ds > ''"
)
_WORK = FOLDER / "reports"
JOB, BEFORE, AFTER, OUT = (
    _WORK / name for name in ("shop.toml", "before.duckdb", "after.duckdb", "out.parquet")
)


def run() -> Iterator[Result]:
    for rows_a_day in (100_000, 1_000_000):
        _store(rows_a_day)
        size = f"four metrics, {rows_a_day:,} rows a day"
        yield race(f"one night, {size}", {OURS: _night, **_peers("night")})
        clickhouse_forget(_WORK, LAST, LAST)
        report_peers.clickhouse_store_last_day(_WORK)
        yield race(f"query, {size}", {OURS: _query, **_peers("query")})
    shutil.rmtree(_WORK)


def _store(rows_a_day: int) -> None:
    events = Shape("a month of sessions", sessions=True, days=LAST).file(LAST * rows_a_day)
    shutil.rmtree(_WORK, ignore_errors=True)
    _WORK.mkdir()
    JOB.write_text(_JOB)
    with Warehouse(BEFORE, fast=True) as warehouse:
        warehouse.load("events", events, partition="ds")
        jobs.run(JOB, warehouse, start=ds(1), end=ds(LAST - 1), publish=False)
    duckdb_load(_WORK, events)
    report_peers.clickhouse_load(_WORK, events)


def _night() -> Measured:
    copy_to_disk(BEFORE, AFTER)
    took = run_process(MCBITMAP, "run", JOB, "--date", ds(LAST), "--local", AFTER)
    with Warehouse(AFTER) as warehouse:
        return took.giving(fingerprint(warehouse.query(_RESULTS), 3))


def _query() -> Measured:
    options = ["--from", ds(1), "--to", ds(LAST), "--by", "a,b,c", "--cube", "--local", AFTER]
    return run_process(MCBITMAP, "query", JOB, *options, "-o", OUT).giving(fingerprint(OUT, 3))


def _peers(task: str) -> dict[str, partial]:
    def theirs(peer: str) -> Measured:
        if task == "night":
            clickhouse_forget(_WORK, LAST, LAST)
        took = run_process(sys.executable, "-m", report_peers.__name__, peer, _WORK, task, OUT)
        return took.giving(fingerprint(OUT, 3))

    return {peer: partial(theirs, peer) for peer in PEERS}
