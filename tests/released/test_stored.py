"""What a release stored opens whole."""

import gzip
import shutil
from collections import Counter

import pytest

from mcbitmap import jobs
from mcbitmap.core import McbitmapError, Script
from mcbitmap.dialect.script import read_script
from mcbitmap.dialect.variables import bind
from mcbitmap.jobs.job_file import read_job
from mcbitmap.local import Warehouse
from mcbitmap.rollup.nightly import Job
from tests.rollup.nightly.shop import expected_rows, published_rows
from tests.rollup.nightly.test_changes import Killed, killed_at

from .write import HERE, visits

JOB = read_job(HERE / "shop.toml")
STORED = ["20240301", "20240302", "20240303", "20240304", "20240306"]


@pytest.fixture
def released(tmp_path):
    with gzip.open(HERE / "4157353_warehouse.db.gz") as packed, open(tmp_path / "w", "wb") as copy:
        shutil.copyfileobj(packed, copy)
    with Warehouse(tmp_path / "w", settings={}) as warehouse:
        yield warehouse


def test_its_days_answer_questions(released):
    users = {row["user_id"] for day in (2, 3, 4) for row in visits(day) if not row["is_bot"]}
    keys = jobs.audience_keys(JOB, released, "last 3 days", "20240304", id="user_id")
    assert set(keys["user_id"].to_pylist()) == users - {None}
    found = jobs.audit(JOB, released, "20240304")
    assert (found.days["stored"], len(found.differences)) == (STORED, 0)
    assert found.days["incomplete"] == ["20240301", "20240302", "20240306"]


def test_the_job_goes_on_without_its_old_source_rows(released):
    for day in STORED[:4]:
        released.run(f"ALTER TABLE logs.visits DROP PARTITION (ds = '{day}')")
    before = published_rows(released, JOB, "ds <= '20240304'")
    jobs.run(JOB, released, "20240305")
    jobs.run(JOB, released, "20240307")
    assert published_rows(released, JOB, "ds <= '20240304'") == before
    days = days_until(7)
    expected = Counter(row for ds in list(days)[4:] for row in expected_rows(JOB, days, ds))
    assert published_rows(released, JOB, "ds > '20240304'") == expected


def test_its_tables_take_new_columns(released):
    count = "SELECT COUNT(*) FROM logs.visits WHERE ds > ''"
    before = released.query(count)
    released.run("ALTER TABLE logs.visits ADD COLUMNS (added STRING)")
    assert released.query(f"{count} AND added IS NULL") == before


def stamps(warehouse):
    return {table: warehouse.modified(table) for table in warehouse.tables()}


def days_until(last):
    return {f"202403{n:02}": [r for r in visits(n) if not r["is_bot"]] for n in range(1, last + 1)}


def assert_night_is_exact(warehouse):
    expected = Counter(
        row for ds in ("20240305", "20240306") for row in expected_rows(JOB, days_until(6), ds)
    )
    assert published_rows(warehouse, JOB, "ds > '20240304'") == expected
    assert jobs.audit(JOB, warehouse).days["stored"] == list(days_until(6))


# The first statements only read, so one warehouse serves for all of those kills.
@pytest.mark.parametrize("statements", [range(2, 8), *([n] for n in range(8, 14))], ids=str)
@pytest.mark.sweep
def test_a_migration_may_be_killed_at_any_statement(released, statements):
    before = stamps(released)
    for statement in statements:
        assert stamps(released) == before
        with pytest.raises(Killed):
            jobs.run(JOB, released, "20240305", on_step=killed_at(statement))
    jobs.run(JOB, released, "20240305")
    assert_night_is_exact(released)


def test_a_plan_migrates_too_and_old_nodes_then_fail(released):
    old_nodes = read_script(gzip.decompress((HERE / "4157353_night.sql.gz").read_bytes()).decode())
    with pytest.raises(McbitmapError, match="another job file or format"):
        released.run(jobs.plan(JOB), {"bizdate": "20240305"})
    released.run(str(jobs.plan(JOB, migrate=True)), {"bizdate": "20240305"})
    assert_night_is_exact(released)
    before = published_rows(released, JOB)
    *numbering, store, check, publish = bind(old_nodes, {"bizdate": "20240306"}).steps
    released.run(Script(tuple(numbering)))
    for step in (store, check, publish):
        with pytest.raises(McbitmapError):
            released.execute(step)
    assert published_rows(released, JOB) == before
    released.run(jobs.plan(JOB), {"bizdate": "20240305"})
    assert_night_is_exact(released)


def stored_bitmaps(warehouse):
    columns = "ds, row_kind, id_column, country, channel, shard, ids, day_ids"
    rows = warehouse.query(f"SELECT {columns} FROM shop_bitmaps WHERE ds <= '20240304'")
    return Counter(tuple(row.values()) for row in rows.to_pylist())


@pytest.mark.parametrize("file", ["4157353_warehouse", "6226b0a_migrated"])
@pytest.mark.sweep
def test_printed_sql_asks_for_a_migration_and_then_reads_the_old_days(tmp_path, file):
    (tmp_path / "w").write_bytes(gzip.decompress((HERE / f"{file}.db.gz").read_bytes()))
    question = "last 3 days", "20240304"
    users = {row["user_id"] for day in (2, 3, 4) for row in visits(day) if not row["is_bot"]}
    count, night = jobs.audience_sql(JOB, *question, id="user_id"), jobs.plan(JOB, "20240305")
    with Warehouse(tmp_path / "w", settings={}, fast=True) as warehouse:
        before = stored_bitmaps(warehouse)
        assert jobs.audience(JOB, warehouse, *question, id="user_id") == len(users - {None})
        for script in (count, night):
            assert "`format_version` = 1" not in str(script)
            with pytest.raises(McbitmapError, match="mcbitmap run, which migrates"):
                warehouse.run(script)
        for day in STORED[:4]:  # or they would be stored again
            warehouse.run(f"ALTER TABLE logs.visits DROP PARTITION (ds = '{day}')")
        warehouse.run(jobs.plan(JOB, "20240305", runner=warehouse))
        assert stored_bitmaps(warehouse) == before
        assert warehouse.query(count).to_pylist() == [{"uv": len(users - {None})}]
        warehouse.run(night)
        expected = Counter(expected_rows(JOB, days_until(5), "20240305"))
        assert published_rows(warehouse, JOB, "ds = '20240305'") == expected


def test_a_migration_does_not_finish_an_unfinished_day(released):
    names = released.schema("shop_days").columns
    changed = ", ".join(f"{name} + 1" if name == "user_id_digest" else name for name in names)
    released.run(
        "INSERT OVERWRITE TABLE shop_days PARTITION (ds = '20240301') "
        f"SELECT {changed} FROM shop_days WHERE ds = '20240301'"
    )
    released.run("ALTER TABLE logs.visits DROP PARTITION (ds = '20240301')")
    released.run(jobs.plan(JOB, "20240305", migrate=True, publish=False))
    assert jobs.audit(JOB, released).days["unchecked"] == ["20240301"]


def test_a_damaged_dictionary_is_not_migrated(released):
    shifted = "SELECT CONCAT(`key`, 'x'), dense_id FROM devices WHERE batch = '20240302-20240303'"
    released.run(
        f"INSERT OVERWRITE TABLE devices PARTITION (batch = '20240302-20240303') {shifted}"
    )
    with pytest.raises(McbitmapError, match="another dictionary"):
        jobs.run(JOB, released, "20240305")
    assert "other dictionary" in jobs.audit(JOB, released).days


def test_a_job_may_gain_a_metric_as_it_migrates(released):
    text = (HERE / "shop.toml").read_text()
    with pytest.raises(McbitmapError, match="exactly as it was"):
        jobs.run(Job.parse(text.replace("is_bot  =  0", "is_bot = 1")), released, "20240305")
    with_views = Job.parse(text + '[[metric]]\nname = "pv"\ncount = "*"')
    for day in STORED:  # or they would be stored again, with the new metric
        released.run(f"ALTER TABLE logs.visits DROP PARTITION (ds = '{day}')")
    assert jobs.run(with_views, released, "20240305").unknown == {"pv": ["20240305", "20240306"]}
    rows = released.query(
        "SELECT window_name, pv FROM shop_uv WHERE ds = '20240305' AND grouping_id = 3"
    )
    assert dict(zip(*rows.to_pydict().values(), strict=True)) == {"1d": 7, "3d": None, "mtd": None}
