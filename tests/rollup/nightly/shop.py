"""A small job, and the answers that Python's sets give for it."""

from collections import Counter, defaultdict
from copy import copy
from datetime import date, timedelta
from itertools import combinations

import pyarrow as pa

from mcbitmap import jobs
from mcbitmap.core import Script
from mcbitmap.dialect.variables import bind
from mcbitmap.local import Warehouse
from mcbitmap.rollup.nightly import Job
from tests.warehouses import copy_of

# Neighbours at this size are equal as DOUBLE.
BASE = 612345678901234567
USER = {"column": "user_id", "type": "bigint"}
DEVICE = {"column": "device", "type": "string"}
TYPES = "SET odps.sql.type.system.odps2=true;"
DICTIONARY = "shop_user_id_dictionary"
COLUMNS = {"user_id": "BIGINT", "device": "STRING", "country": "STRING", "channel": "STRING"}


def job(*, source=(), rollup=(), **keys):
    dimensions = {"country": "string", "channel": "string"}
    return Job(
        **{"name": "shop", "id": [USER], "shard_width": 4} | keys,
        source={"table": "visits", "since": day(0), **dict(source)},
        rollup={"dimensions": dimensions, "windows": [1, 3, "mtd"], **dict(rollup)},
    )


def day(number):
    """Days 0 to 2 end a leap February."""
    return f"{date(2024, 2, 27) + timedelta(number):%Y%m%d}"


def visit(user, country="uk", channel="web"):
    return {
        "user_id": None if user is None else BASE + user,
        "device": None if user is None else "0" * (user % 2) + str(user // 2 % 3),
        "country": country,
        "channel": channel,
    }


def dashed(ds):
    return str(date.fromisoformat(ds))


def windows_of(described, ds, windows=None):
    """Each window's name and length, with the days of the job that it covers."""
    end = date.fromisoformat(ds)
    for window in windows or described.rollup.windows:
        name, length = ("mtd", end.day) if window == "mtd" else (f"{window}d", window)
        days = (f"{end - timedelta(back):%Y%m%d}" for back in range(length))
        yield name, length, [each for each in days if each >= described.source.since]


def expected_rows(described, days, ds, windows=None):
    """The result of `ds`, given the source rows of each day that was run."""
    names, kind = list(described.rollup.dimensions), described.rollup.grouping
    sizes = range(len(names) + 1)
    sets = {
        "cube": [chosen for size in sizes for chosen in combinations(names, size)],
        "rollup": [names[:size] for size in sizes],
    }.get(kind, kind)
    for window, length, covered in windows_of(described, ds, windows):
        present = [each for each in covered if each in days]
        if present != covered and not described.rollup.partial_windows:
            continue
        rows = [row for each in present for row in days[each]]
        cells = defaultdict(list)
        for chosen in sets if rows else ():
            bits = int("0" + "".join("01"[name not in chosen] for name in names), 2)
            for row in rows:
                cells[(*(row[n] if n in chosen else None for n in names), bits)].append(row)
        for cell, its in (cells or {(*[None] * len(names), 2 ** len(names) - 1): []}).items():
            counts = [len({row[id.column] for row in its} - {None}) for id in described.id]
            yield (*cell, length, len(present), *counts, window, ds)


def published_rows(warehouse, described, condition="ds > ''"):
    table = warehouse.query(f"{TYPES} SELECT * FROM {described.result_table} WHERE {condition}")
    return Counter(tuple(row.values()) for row in table.drop_columns("revision").to_pylist())


class Shop:
    """A warehouse with no default settings, a source, and a note of what each day held when run."""

    def __init__(self, described=None, *, fast=False, runner=None):
        self.job = described or job()
        self.warehouse = runner or Warehouse(fast=fast, settings={})
        self.source, self.days_run = {}, {}
        columns = ", ".join(map(" ".join, COLUMNS.items()))
        self.sql(f"CREATE TABLE visits ({columns}) PARTITIONED BY (ds STRING)")

    def copy(self):
        twin = copy(self)
        twin.warehouse = copy_of(self.warehouse)
        twin.source, twin.days_run = dict(self.source), dict(self.days_run)
        return twin

    def sql(self, text):
        return self.warehouse.run(f"{TYPES} {text}")

    def drop(self, table, **partition):
        ((column, value),) = partition.items()
        self.sql(f"ALTER TABLE {table} DROP IF EXISTS PARTITION ({column} = '{value}')")

    def put(self, number, rows, with_dashes=0):
        """A row may be just a user's number. The first `with_dashes` go under yyyy-mm-dd."""
        rows = [row if isinstance(row, dict) else visit(row) for row in rows]
        self.source[day(number)] = rows
        types = {"BIGINT": pa.int64(), "STRING": pa.string()}
        schema = pa.schema((name, types[kind]) for name, kind in COLUMNS.items())
        spelled = {dashed(day(number)): rows[:with_dashes], day(number): rows[with_dashes:]}
        for ds, its in spelled.items():
            self.drop("visits", ds=ds)
            if its:
                table = pa.Table.from_pylist(its, schema)
                self.warehouse.load("visits", table, partition={"ds": ds})

    def run(self, first, last=None, **options):
        last = first if last is None else last
        summary = jobs.run(self.job, self.warehouse, start=day(first), end=day(last), **options)
        self.note_run(range(first, last + 1), options.get("allow_emptying"))
        self.days_run |= {ds: self.source[ds] for ds in (*summary.stored_again, *summary.filled)}
        return summary

    def note_run(self, numbers, emptying=False):
        for ds in map(day, numbers):
            emptied = emptying and ds in self.days_run
            if self.source.get(ds) or self.job.source.allow_empty_days or emptied:
                self.days_run[ds] = self.source.get(ds, [])

    def steps(self, number, described=None):
        """The scheduler's steps for a day, by their first word: create, number, store and so on."""
        script = bind(jobs.plan(described or self.job), {"bizdate": day(number)})
        named = defaultdict(list)
        for step in script.steps:
            named[step.name.split()[0].lower()].append(step)
        return named

    def batch(self, number, table=DICTIONARY):
        """The name of the dictionary's last batch from that day."""
        names = (part["batch"] for part in self.warehouse.partitions(table))
        return max(name for name in names if name.startswith(day(number)))

    def execute(self, number, *names, described=None):
        steps = self.steps(number, described)
        for name in names or list(steps):
            assert steps[name]
            if name == "stage" and names:
                self.warehouse.run(Script((steps["create"][-1], *steps["list"])))
            for step in steps[name]:
                self.warehouse.execute(step)

    def published(self):
        return published_rows(self.warehouse, self.job)

    def expected(self):
        return Counter(
            row for ds in self.days_run for row in expected_rows(self.job, self.days_run, ds)
        )

    def assert_exact(self):
        assert self.published() == self.expected()

    def audit(self, number=None):
        return jobs.audit(self.job, self.warehouse, None if number is None else day(number))
