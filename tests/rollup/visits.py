"""Small histories of visits, and the real data sets, run through the nightly job."""

from collections import defaultdict
from datetime import date, timedelta
from functools import cache

import duckdb
import pyarrow as pa
from hypothesis import strategies as st

from mcbitmap.jobs import run
from mcbitmap.local import Warehouse
from mcbitmap.rollup.nightly import Job
from tests.warehouses import copy_of

BIG = 612345678901234567
SCHEMA = pa.schema({"ds": pa.string(), "uid": pa.int64(), "country": pa.string(), "shop": "int64"})
REAL = {
    "flights": (
        "tailnum",
        "string",
        "origin",
        "printf('%d%02d%02d', year::INT, month::INT, day::INT)",
    ),
    "online_retail": ("customerid", "bigint", "country", "ds"),
}


def day(n):
    """Day 3 is a leap day."""
    return f"{date(2024, 2, 26) + timedelta(n):%Y%m%d}"


def visits_job(**changes):
    keys = {
        "name": "visitors",
        "source": {"table": "visits", "allow_empty_days": True},
        "id": [{"column": "uid", "type": "bigint"}],
        "rollup": {"dimensions": {"country": "string", "shop": "bigint"}},
        "shard_width": 3,
        "buckets": 2,
    }
    return Job(**keys | changes)


JOB = visits_job()
VISIT = st.tuples(
    st.none() | st.integers(BIG, BIG + 11),
    st.sampled_from(["UK", "FR", None]),
    st.sampled_from([BIG, BIG + 1, None]),
)


@st.composite
def histories(draw, days):
    """Each day that is run, with its visits. Some are empty and some never run."""
    never_run = draw(st.sets(st.integers(0, days - 1), max_size=2))
    return {n: draw(st.lists(VISIT, max_size=5)) for n in range(days) if n not in never_run}


def store(warehouse, history, job=JOB):
    """Runs unbroken stretches, latest first, so that every stretch but one is a backfill."""
    rows = [
        dict(zip(SCHEMA.names, (day(n), *visit), strict=True))
        for n, visits in {**history, -99: [(0, None, None)]}.items()
        for visit in visits
    ]
    warehouse.load("visits", pa.Table.from_pylist(rows, SCHEMA))
    stretches = []
    for n in sorted(history):
        joins = stretches and stretches[-1][1] == n - 1 and n != 5
        stretches.append((stretches.pop()[0] if joins else n, n))
    for first, last in reversed(stretches):
        run(job, warehouse, start=day(first), end=day(last), publish=False, allow_emptying=True)


def stored(history, job=JOB, *, fast=False):
    warehouse = Warehouse(settings={}, fast=fast, function_prefix=job.function_prefix)
    store(warehouse, history, job)
    return warehouse


def stored_once(history):
    """As `stored`, for a history that several tests use. Each gets a copy."""
    return copy_of(_original(tuple((n, tuple(visits)) for n, visits in history.items())))


@cache
def _original(days):
    return stored(dict(days))


def real_rows(shared, name, columns, since=""):
    """These columns of a real data set, as these types, after its days as `ds`."""
    typed = ", ".join(f"{column}::{kind} AS {column}" for column, kind in columns.items())
    ds = REAL[name][-1]
    return duckdb.sql(
        f"SELECT {ds} AS ds, {typed} FROM read_csv('{shared}/data/{name}.csv.gz', "
        f"all_varchar = true, nullstr = ['NA', '']) WHERE {ds} >= '{since}'"
    ).to_arrow_table()


@cache
def real(shared, name):
    """A job, a warehouse in which its second half was run first, and its IDs by day and value."""
    id, kind, dimension, _ = REAL[name]
    rows = real_rows(shared, name, {id: kind, dimension: "string"})
    seen = defaultdict(lambda: defaultdict(set))
    for ds, key, value in zip(*rows.to_pydict().values(), strict=True):
        seen[ds][value].update([] if key is None else [key])
    job = Job(
        name=name,
        source={"table": "events"},
        id=[{"column": id, "type": kind}],
        rollup={"dimensions": {dimension: "string"}},
        shard_width=1000,
    )
    warehouse, days = Warehouse(settings={}, fast=True), sorted(seen)
    warehouse.load("events", rows, partition="ds")
    for half in (days[150:], days[:150]):
        run(job, warehouse, start=half[0], end=half[-1], publish=False)
    return job, warehouse, {ds: dict(values) for ds, values in seen.items()}
