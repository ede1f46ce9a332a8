"""A job's days that have no record of their source keep working, and are not taken on trust."""

import gzip
from decimal import Decimal

import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError, McbitmapError
from mcbitmap.jobs.job_file import read_job
from mcbitmap.local import Warehouse

from .write_orders import HERE, orders

JOB = read_job(HERE / "orders.toml")
# The old steps counted on the project for this flag.
DECIMALS = "SET odps.sql.type.system.odps2=true; SET odps.sql.decimal.odps2=true;"


class Released:
    """`counted` has the rows that each day should count."""

    def __init__(self, warehouse):
        self.warehouse, self.counted = warehouse, {n: orders(n) for n in range(1, 8)}

    def reload(self, number, rows):
        self.counted[number] = rows
        self.warehouse.load("logs.orders", rows, partition="ds")

    def night(self, how, number):
        ds = f"202403{number:02}"
        if how == "run":
            return jobs.run(JOB, self.warehouse, ds)
        old = DECIMALS + gzip.decompress((HERE / "6226b0a_night.sql.gz").read_bytes()).decode()
        return self.warehouse.run(old if how == "old" else str(jobs.plan(JOB)), {"bizdate": ds})

    def recount(self, last):
        def rows(days):
            return [row for n in days for row in self.counted[n] if not row["is_test"]]

        def users(its):
            return {row["user_id"] for row in its} - {None}

        first = max(last - 2, 1)
        window, before = rows(range(first, last + 1)), rows(range(1, first))
        return {
            "user_id_uv": len(users(window)),
            "buyers": len(users(row for row in window if row["amount"])),
            "newcomers": len(users(window) - users(before)),
            "orders": len(window),
            "revenue": Decimal(sum(row["amount"] for row in window)),
        }

    def assert_exact(self, last):
        query = (
            f"{DECIMALS} SELECT {', '.join(JOB.results)} FROM orders_uv WHERE ds > '' "
            "AND window_name = '3d' AND grouping_id = 1 ORDER BY ds LIMIT 100"
        )
        published = self.warehouse.query(query.replace("SELECT", "SELECT ds,")).drop_columns("ds")
        assert published.to_pylist() == [self.recount(n) for n in range(1, last + 1)]


@pytest.fixture
def released(tmp_path):
    path = tmp_path / "warehouse"
    path.write_bytes(gzip.decompress((HERE / "6226b0a_warehouse.db.gz").read_bytes()))
    with Warehouse(path, settings={}, fast=True) as warehouse:
        yield Released(warehouse)


def test_its_days_answer_questions(released):
    (row,) = jobs.query(JOB, released.warehouse, "20240302", "20240304").to_pylist()
    assert released.recount(4).items() <= row.items()
    assert jobs.audit(JOB, released.warehouse, "20240304").ok


@pytest.mark.parametrize("how", ["run", "printed"])
@pytest.mark.sweep
def test_the_job_goes_on_without_its_old_source_rows(released, how):
    for number in (1, 2, 3):
        released.warehouse.run(f"ALTER TABLE logs.orders DROP PARTITION (ds = '2024030{number}')")
    released.night(how, 5)
    released.assert_exact(5)


@pytest.mark.parametrize("how", ["run", "printed"])
@pytest.mark.sweep
def test_a_day_that_was_reloaded_with_as_many_rows_is_stored_again(released, how):
    released.reload(3, [row | {"user_id": 7} for row in orders(3)])
    released.night(how, 5)
    released.assert_exact(5)
    # Printed steps record no stamps, so `run` stores their days once more.
    assert bool(released.night("run", 6).stored_again) == (how == "printed")
    assert not released.night("run", 7).stored_again


def test_late_rows_are_seen_before_any_run(released):
    released.reload(3, [*orders(3), orders(3)[0] | {"user_id": 7}])
    assert jobs.audit(JOB, released.warehouse).days["changed"] == ["20240303"]
    with pytest.raises(InputError, match="has changed"):
        jobs.query(JOB, released.warehouse, "20240302", "20240304")


def test_printed_steps_do_not_shrink_a_day_that_may_be_expiring(released):
    released.warehouse.load("logs.orders", orders(1)[1:], partition="ds")
    with pytest.raises(McbitmapError, match="may be expiring"):
        released.night("printed", 5)
    released.assert_exact(4)


def test_its_old_steps_still_run_beside_the_new(released):
    for number, how in ((5, "run"), (6, "old"), (7, "printed")):
        released.night(how, number)
    released.assert_exact(7)
