"""Thirty days of events, loaded into every engine, for the nightly job and the questions."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcbitmap.jobs import run
from mcbitmap.local import Warehouse

from . import window_peers
from .data import FOLDER, Shape
from .window_peers import ds

DAYS = 30
EVENTS = Shape("month", ids_per_row=1 / 6, days=DAYS)
JOB = f"""
name = "shop"
source = {{ table = "events", date_column = "ds", since = 20240101 }}
id = [{{ column = "user_id", type = "bigint" }}]

[rollup]
dimensions = {{ a = "string", b = "string", c = "string" }}
grouping = "cube"
windows = {list(window_peers.WINDOWS)}
"""


def copy_to_disk(source: Path, target: Path) -> None:
    """Or the first commit that is timed would wait for the whole copy to be written."""
    shutil.copy(source, target)
    with target.open("rb") as copy:
        os.fsync(copy.fileno())


class Month:
    def __init__(self, rows_a_day: int, days_stored: int) -> None:
        self.name = f"{rows_a_day:,} rows a day"
        self.folder = FOLDER / f"stores_{rows_a_day}"
        self.job = self.folder / "shop.toml"
        self.warehouse = self.folder / "shop.duckdb"
        shutil.rmtree(self.folder, ignore_errors=True)
        events = EVENTS.file(DAYS * rows_a_day)
        self.folder.mkdir()
        self.job.write_text(JOB)
        (self.folder / "events.parquet").symlink_to(events)
        window_peers.duckdb_load(self.folder, events)
        window_peers.clickhouse_load(self.folder, events)
        with Warehouse(self.warehouse, fast=True) as warehouse:
            warehouse.load("events", events, partition="ds")
            if days_stored:
                run(self.job, warehouse, start=ds(1), end=ds(days_stored), publish=False)
        if days_stored:
            for store in window_peers.STORING.values():
                store(self.folder, 1, days_stored, None)

    @contextmanager
    def scratch_warehouse(self) -> Iterator[Path]:
        copy_to_disk(self.warehouse, copy := self.folder / "scratch.duckdb")
        yield copy
        copy.unlink()
