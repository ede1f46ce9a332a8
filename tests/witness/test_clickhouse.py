"""The generated scripts against a real ClickHouse."""

import json
import re
from base64 import b64encode
from itertools import combinations
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chdb.session import Session

from mcbitmap.jobs import run
from mcbitmap.jobs.export_call import export, export_sql
from mcbitmap.local import Warehouse
from tests.rollup.visits import JOB, REAL, day, real, store, stored, stored_once, visits_job
from tests.udfs.sets import call
from tests.udfs.sets import stored as bitmap

INBOX, BITMAPS = "visitors_uid_clickhouse", "visitors_uid_bitmaps"
MONDAY = [(n, "UK", 1) for n in range(8)] + [(1, None, None), (None, "FR", 2)]


class ClickHouse:
    def __init__(self, session, folder):
        self.session, self.file = session, folder / "day.parquet"

    def run(self, script):
        for statement in script.rstrip(";\n").split(";\n"):
            result = self.session.query(statement, "JSONCompactEachRow")
        return [json.loads(line) for line in result.bytes().splitlines()]

    def copy(self, warehouse, ds, job=JOB, **options):
        """Export a day into the inbox, and give its scripts."""
        parts = export_sql(job, "clickhouse", ds)
        done = export(job, warehouse, "clickhouse", ds, download=self.file, **options)
        self.run(parts["ddl"])
        self.run(f"SYSTEM STOP MERGES {done.table.removesuffix('clickhouse')}keys")
        self.run(f"INSERT INTO {done.table} FROM INFILE '{self.file}' FORMAT Parquet")
        return parts

    def load(self, parts):
        self.run(parts["load"] + parts["dictionary"])
        return self.run(parts["reconcile"])[0]

    def hand_off(self, warehouse, ds, job=JOB, **options):
        parts = self.copy(warehouse, ds, job, **options)
        assert self.load(parts)[0] == "ok"
        return parts

    def keys(self, ds):
        members = f"SELECT arrayJoin(bitmapToArray(ids)) FROM {BITMAPS} WHERE ds = '{ds}'"
        found = self.run(f"SELECT uid FROM visitors_uid_keys WHERE dense_id IN ({members})")
        return sorted(int(uid) for (uid,) in found)


@pytest.fixture
def clickhouse(tmp_path):
    with Session() as session:
        session.query("CREATE DATABASE serving")
        session.query("USE serving")
        yield ClickHouse(session, tmp_path)
        session.query("DROP DATABASE serving")


@pytest.mark.parametrize(("name", "week"), [("flights", 1991), ("online_retail", 506)])
def test_a_real_week_has_the_same_counts_and_keys(clickhouse, shared, name, week):
    job, warehouse, seen = real(shared, name)
    days = [ds for ds in sorted(seen) if int(ds) > int(max(seen)) - 7]
    for ds in days:
        parts = clickhouse.hand_off(warehouse, ds, job)
    expected = {}
    for ds in days:
        for value, ids in seen[ds].items():
            expected.setdefault(value, set()).update(ids)
    counts = {value: int(uv) for value, uv in clickhouse.run(parts["sample"])}
    assert counts == {value: len(ids) for value, ids in expected.items()}

    id = REAL[name][0]
    members = f"SELECT arrayJoin(bitmapToArray(ids)) FROM {name}_{id}_bitmaps"
    keys = clickhouse.run(f"SELECT {id} FROM {name}_{id}_keys WHERE dense_id IN ({members})")
    assert {str(key) for (key,) in keys} == set(map(str, set().union(*expected.values())))
    assert len(keys) == week


def test_a_reload_replaces_its_day_and_no_other(clickhouse):
    with stored({0: MONDAY, 1: [(7, "UK", 1), (20, "UK", 1)]}) as warehouse:
        clickhouse.hand_off(warehouse, day(0))
        sample = clickhouse.hand_off(warehouse, day(1))["sample"]
        assert sorted(clickhouse.run(sample), key=str) == [["FR", 0], ["UK", 9], [None, 1]]
        store(warehouse, {0: [(3, "UK", 1), (30, "DE", 1)]})
        clickhouse.hand_off(warehouse, day(0))
        clickhouse.hand_off(warehouse, day(0))
        assert (clickhouse.keys(day(0)), clickhouse.keys(day(1))) == ([3, 30], [7, 20])
        assert sorted(clickhouse.run(sample)) == [["DE", 1], ["UK", 3]]
        store(warehouse, {0: []})
        clickhouse.hand_off(warehouse, day(0))
        assert clickhouse.run(sample) == [["UK", 2]]


def test_increments_add_up_to_the_dictionary_after_backfills(clickhouse):
    with Warehouse(settings={}) as warehouse:
        sent = []
        for n, uids in [(2, [1, 2]), (3, [2, 3]), (0, [4, 1]), (4, [4, 5]), (1, [6]), (5, [6, 1])]:
            store(warehouse, {n: [(uid, "UK", 1) for uid in uids]})
            clickhouse.hand_off(warehouse, day(n))
            sent.append(pq.read_table(clickhouse.file)["row_kind"].to_pylist().count("key"))
            assert clickhouse.keys(day(n)) == sorted(uids)
    assert sent == [2, 1, 4, 1, 2, 0]


@pytest.mark.parametrize("exported", [[2], [0, 2], [2, 1], [0, 2, 40]], ids=str)
def test_no_key_is_lost_with_a_day_that_is_not_exported(clickhouse, exported):
    history = {n: [(uid, "UK", 1) for uid in range(n + 1)] for n in (0, 1, 2, 40)}
    with stored_once(history) as warehouse:
        for n in exported:
            clickhouse.hand_off(warehouse, day(n))
            assert clickhouse.keys(day(n)) == list(range(n + 1))


def test_reconciliation_notices_keys_that_never_came(clickhouse):
    with stored({0: MONDAY, 1: MONDAY}) as warehouse:
        export(JOB, warehouse, "clickhouse", day(0))
        assert clickhouse.load(clickhouse.copy(warehouse, day(1))) == ["MISMATCH", 5, 5, 0, 8, 0]
        clickhouse.hand_off(warehouse, day(1), all_keys=True)


@pytest.mark.parametrize(
    ("damage", "wrong"),
    [
        (f"ALTER TABLE {BITMAPS} DELETE WHERE country IS NULL", 1),
        (f"ALTER TABLE {BITMAPS} UPDATE shop = 9 WHERE country IS NULL", 2),
        (f"INSERT INTO {BITMAPS} VALUES ('{day(0)}', 'X', 1, 0, bitmapBuild([toUInt32(2)]))", 1),
        (f"TRUNCATE TABLE {BITMAPS}", 4),
    ],
)
def test_reconciliation_notices_lost_moved_and_extra_cells(clickhouse, damage, wrong):
    with stored_once({0: MONDAY}) as warehouse:
        parts = clickhouse.hand_off(warehouse, day(0))
    clickhouse.run(f"SET mutations_sync = 2;\n{damage}")
    assert clickhouse.run(parts["reconcile"]) == [["MISMATCH", 5, 5, wrong, 8, 8]]


def test_reconciliation_notices_wrong_members_with_the_right_count_sum_and_squares(clickhouse):
    job = visits_job(shard_width=100, buckets=1)
    history = {0: [(n, "UK" if n in (1, 5, 6) else "FR", 1) for n in range(1, 8)]}
    with stored(history, job) as warehouse:
        parts = clickhouse.hand_off(warehouse, day(0), job)
    members = f"SELECT arraySort(bitmapToArray(ids)) FROM {BITMAPS} WHERE country = 'UK'"
    assert clickhouse.run(members) == [[[1, 5, 6]]]
    other = b64encode(call("bitmap_export", bitmap({2, 3, 7}), "clickhouse32")).decode()
    clickhouse.run(
        f"SET mutations_sync = 2;\nALTER TABLE {INBOX} UPDATE ids = '{other}' WHERE country = 'UK'"
    )
    assert clickhouse.load(parts) == ["MISMATCH", 2, 2, 1, 7, 7]
    assert clickhouse.run(members) == [[[2, 3, 7]]]


@pytest.mark.parametrize("lost", ["1", "country = 'FR'", "row_kind = 'day'"])
def test_an_incomplete_copy_is_not_loaded(clickhouse, lost):
    with stored_once({0: MONDAY}) as warehouse:
        parts = clickhouse.hand_off(warehouse, day(0))
    clickhouse.run(f"SET mutations_sync = 2;\nALTER TABLE {INBOX} DELETE WHERE {lost}")
    with pytest.raises(RuntimeError, match="absent or incomplete"):
        clickhouse.run(parts["load"])
    assert clickhouse.keys(day(0)) == list(range(8))
    assert clickhouse.run(parts["reconcile"])[0][0] == "MISMATCH"


def test_the_manuals_recipe_equals_sets_when_a_day_lacks_a_shard(clickhouse):
    page = (Path(__file__).resolve().parents[2] / "docs" / "export.md").read_text()
    (recipe,) = re.findall(r"(?s)```sql\n(.*?)```", page)
    job = visits_job(shard_width=4, buckets=1)
    seen = {0: set(range(20)), 1: {1, 2, 9}, 2: {2, 9, 10, 30}, 3: set()}
    history = {n: [(uid, c, 1) for uid in seen[n] for c in ("UK", "FR")] for n in (0, 1, 2)}
    with stored(history, job) as warehouse:
        for n in history:
            clickhouse.hand_off(warehouse, day(n), job)
    for a, b in combinations(seen, 2):
        query = recipe.replace("'20130101', '20130102'", f"'{day(a)}', '{day(b)}'")
        counted = clickhouse.run(query.replace("aircraft_tailnum_bitmaps", BITMAPS))
        assert counted == [[len(seen[a] & seen[b])]]


@pytest.mark.parametrize("dimensions", [{}, {"vip": "boolean", "date": "date", "order": "int"}])
def test_other_types_and_large_bitmaps(clickhouse, dimensions):
    job, size = visits_job(rollup={"dimensions": dimensions}, shard_width=1 << 16), 70_000
    rows = {"uid": range(size), "vip": [True, None] * (size // 2), "order": [-1] * size}
    rows["date"] = pa.array([-400] * size, pa.date32())
    with Warehouse(settings={}, fast=True) as warehouse:
        warehouse.load("visits", pa.table(rows), partition=f"ds={day(0)}")
        run(job, warehouse, day(0), publish=False)
        counts = clickhouse.run(clickhouse.hand_off(warehouse, day(0), job)["sample"])
    assert sorted(counts, key=str) == ([[None, 35000], [True, 35000]] if dimensions else [[size]])
