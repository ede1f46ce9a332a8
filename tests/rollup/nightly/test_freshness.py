"""Whatever happens to the source, results equal a recount of it, or the run fails."""

from collections import Counter

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from mcbitmap import jobs
from mcbitmap.core import InputError, McbitmapError
from mcbitmap.core.query import Select
from mcbitmap.core.render import render
from mcbitmap.local import Warehouse
from mcbitmap.rollup.nightly.stored.stored_days import StoredDays
from tests.conftest import sized

from . import sales
from .shop import BASE, TYPES, Shop, day, expected_rows, job, published_rows, visit
from .test_changes import Killed

PLAIN = {"dimensions": {}, "windows": [3]}
HUMANS = "country <> 'bot'"
visits = st.builds(visit, st.integers(0, 11), st.sampled_from(["uk", "fr", "bot"]))
rows = st.lists(visits, min_size=1, max_size=3)
ages = st.integers(0, 3)


class Nights(RuleBasedStateMachine):
    """`truth` has each day's rows as of the last night. An expired day keeps them."""

    shop = None

    @initialize(scheduled=st.booleans(), first=st.lists(rows, min_size=3, max_size=3))
    def open(self, scheduled, first):
        source = {"where": HUMANS, "allow_empty_days": True}
        rollup = {"dimensions": {"country": "string"}, "windows": [1, 3]}
        self.shop, self.scheduled = Shop(job(source=source, rollup=rollup), fast=True), scheduled
        self.today, self.expired = 2, -1
        for number, its in enumerate(first):
            self.shop.put(number, its)
        self.shop.run(0, 2)
        self.truth = dict(self.shop.source)

    def teardown(self):
        if self.shop:
            self.shop.warehouse.close()

    def change(self, number, its):
        """Printed steps cannot see a reload with as many rows, so they are given none."""
        is_unseen = self.scheduled and len(its) == len(self.truth.get(day(number), ()))
        self.shop.put(number, [*its, visit(12)] if is_unseen and its else its)

    @rule(
        tonight=st.just([]) | rows,
        changes=st.lists(
            st.tuples(ages, st.sampled_from(["late", "reload", "same count", "expire"]), rows),
            max_size=2,
        ),
        is_missed=st.sampled_from([False, False, False, True]),
    )
    def night(self, tonight, changes, is_missed):
        shop = self.shop
        for age, kind, its in changes:
            number = max(self.today - age, 0)
            if kind == "expire":
                self.expired = max(self.expired, number)
                for earlier in range(number):
                    shop.put(earlier, [])
            elif number <= self.expired:
                continue
            old = shop.source[day(number)]
            new = {"late": old + its, "reload": its, "same count": (its * 9)[: len(old)]}
            self.change(number, new.get(kind, []))
        self.today += 1
        shop.put(self.today, tonight)
        if is_missed:
            return
        self.run()
        assert shop.published() == self.expected()
        self.truth = self.counted()

    def run(self):
        """A day with fewer rows may be left for the user to run, and no result may then use it."""
        shop, before = self.shop, self.shop.published()
        night = shop.execute if self.scheduled else shop.run
        try:
            night(self.today)
        except McbitmapError as error:
            if "expiring" not in str(error):
                raise
            assert self.shrunk()
            assert shop.published() - before <= self.expected()
        else:
            assert published_rows(shop.warehouse, shop.job, f"ds = '{day(self.today)}'") <= (
                self.expected()
            )
            if not self.shrunk():
                return
        for ds in self.shrunk():
            jobs.run(shop.job, shop.warehouse, ds, publish=False)
        night(self.today)
        first = min(self.shrunk())
        jobs.run(shop.job, shop.warehouse, start=first, end=day(self.today), publish_only=True)

    def shrunk(self):
        source = self.shop.source
        return [ds for ds, its in self.truth.items() if 0 < len(source[ds]) < len(its)]

    def counted(self):
        present = {ds: its for ds, its in self.shop.source.items() if its}
        return {day(self.today): []} | self.truth | present

    def expected(self):
        days = {ds: [r for r in its if r["country"] != "bot"] for ds, its in self.counted().items()}
        return Counter(row for ds in days for row in expected_rows(self.shop.job, days, ds))


def test_any_history_of_the_source_gives_exact_results():
    run_state_machine_as_test(
        Nights, settings=settings(max_examples=sized(2, 40), stateful_step_count=4)
    )


def test_run_stores_changed_days_again_and_says_so(open_shop):
    shop = open_shop([1], [], [], [4], [5], [6], rollup=PLAIN)
    shop.run(0, 4)
    shop.put(0, [11])
    shop.put(1, [12])
    shop.put(3, [4, 13])
    found = shop.audit()
    assert (found.days["changed"], found.ok) == ([day(0), day(3)], False)
    done = shop.run(5)
    assert (done.stored, done.stored_again, done.filled) == ([day(5)], [day(0), day(3)], [day(1)])
    shop.assert_exact()
    assert shop.audit().ok
    assert not shop.run(5).stored_again


def test_an_ordinary_night_counts_and_reads_only_its_own_day(open_shop):
    shop, steps = open_shop([1], [2], [3], rollup=PLAIN), []
    shop.run(0, 1)
    shop.run(2, on_step=steps.append)
    reads = [step.sql for step in steps if "`visits`" in step.sql]
    assert len(reads) == 2
    assert not any(day(1) in sql for sql in reads)


def test_a_night_that_stops_before_publishing_still_refreshes_earlier_results(open_shop):
    def stop(step):
        if step.name.startswith("Publish"):
            raise Killed

    shop = open_shop([1], [2], [3], [4], [5], rollup={"dimensions": {}, "windows": [2]})
    shop.run(0, 2)
    shop.put(0, [1, 11])
    with pytest.raises(Killed):
        shop.run(3, on_step=stop)
    shop.run(3)
    shop.note_run([0])
    shop.assert_exact()
    shop.put(1, [2, 12])
    shop.execute(4, "stage", "number", "store", "check")
    shop.execute(4)
    shop.note_run([1, 4])
    shop.assert_exact()


def test_a_result_whose_window_has_expired_is_named(open_shop):
    shop = open_shop([1], [2], [3], [4], rollup={"dimensions": {}, "windows": [2]})
    shop.run(0, 2)
    shop.drop("shop_bitmaps", ds=day(0))
    shop.put(1, [2, 12])
    done = shop.run(3)
    assert (done.outdated, done.published) == ([day(1)], [day(2), day(3)])


class Hourly:
    """Each hour of each day has one user of its own."""

    def __init__(self, warehouse, **source):
        self.warehouse, self.job = warehouse, job(source=source, rollup=PLAIN | {"windows": [4]})
        for number in range(4):
            for hour in range(3):
                self.put(number, hour, [number * 10 + hour])
        jobs.run(self.job, warehouse, start=day(0), end=day(2))

    def put(self, number, hour, users):
        partition = {"ds": day(number), "hh": f"0{hour}"}
        self.warehouse.load("visits", [{"user_id": user} for user in users], partition=partition)

    def drop(self, number, *hours):
        for hour in hours:
            partition = f"ds = '{day(number)}', hh = '0{hour}'"
            self.warehouse.run(f"ALTER TABLE visits DROP PARTITION ({partition})")

    def night(self, scheduled):
        if scheduled:
            self.warehouse.run(jobs.plan(self.job), {"bizdate": day(3)})
        else:
            jobs.run(self.job, self.warehouse, day(3))
        (row,) = published_rows(self.warehouse, self.job, f"ds = '{day(3)}'")
        return row[-3]


@pytest.fixture
def warehouse():
    with Warehouse(fast=True, settings={}) as opened:
        yield opened


def test_a_day_that_is_expiring_keeps_its_bitmaps(warehouse):
    source = Hourly(warehouse)
    source.drop(0, 0, 1, 2)
    source.drop(1, 0)
    with pytest.raises(McbitmapError, match="recheck_days"):
        source.night(scheduled=True)
    assert source.night(scheduled=False) == 12
    with pytest.raises(InputError, match="--allow-emptying"):
        jobs.run(source.job, warehouse, day(1))
    source.job = job(source={"recheck_days": 1}, rollup=source.job.rollup)
    assert source.night(scheduled=True) == 12


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.sweep
def test_an_hour_that_is_dropped_from_a_source_that_keeps_its_days(warehouse, scheduled):
    source = Hourly(warehouse)
    source.drop(1, 1)
    assert source.night(scheduled) == 11


def test_a_few_rows_after_expiry_do_not_replace_a_day(warehouse):
    source = Hourly(warehouse)
    source.drop(0, 0, 1, 2)
    source.drop(1, 0, 1, 2)
    source.put(0, 1, [99])
    with pytest.raises(InputError, match="may be expiring"):
        source.night(scheduled=False)
    assert jobs.audit(source.job, warehouse).days["doubtful"] == [day(0)]


JOINED = "SELECT v.ds, v.user_id FROM visits v JOIN users u ON v.user_id = u.user_id"


@pytest.mark.parametrize(
    ("source", "view", "partition"),
    [
        ({}, "", ()),
        ({"table": "seen"}, "SELECT * FROM visits WHERE user_id > 0", "ds"),
        ({"table": "seen"}, JOINED, "ds"),
        ({"table": None, "query": JOINED + " WHERE v.ds IN (${days})"}, "", "ds"),
        ({"table": None, "query": "SELECT * FROM visits WHERE ds > ''"}, "", "ds"),
    ],
)
@pytest.mark.sweep
def test_any_source_shows_a_reload_with_as_many_rows(warehouse, source, view, partition):
    def load(users):
        days = [{"user_id": user, "ds": day(n)} for n, user in enumerate(users)]
        warehouse.load("visits", days, partition=partition)

    load([1, 1, 1])
    warehouse.load("users", [{"user_id": user} for user in (1, 2)])
    if view:
        warehouse.run(f"CREATE VIEW seen AS {view}")
    described = job(source=source, rollup=PLAIN)
    jobs.run(described, warehouse, start=day(0), end=day(1))
    assert not jobs.run(described, warehouse, day(2)).stored_again
    load([1, 2, 1])
    assert day(1) in jobs.run(described, warehouse, day(2)).stored_again
    assert [row[-3] for row in published_rows(warehouse, described, f"ds = '{day(2)}'")] == [2]


def test_printed_steps_fail_on_a_changed_day_of_a_query(open_shop):
    query = "WITH v AS (SELECT * FROM visits) SELECT * FROM v WHERE v.ds IN (${days})"
    shop = open_shop([1], [2], [3], source={"table": None, "query": query}, rollup=PLAIN)
    shop.run(0, 1)
    shop.put(0, [1, 11])
    with pytest.raises(McbitmapError, match="has changed"):
        shop.execute(2)
    shop.assert_exact()
    shop.execute(0)
    shop.note_run([0, 2])
    shop.assert_exact()


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.sweep
def test_a_changed_day_does_not_bring_an_erased_key_back(shop_after, scheduled):
    shop = shop_after([(0, 1)], [1], [2], [3], rollup=PLAIN)
    jobs.forget(shop.job, shop.warehouse, [BASE + 2])
    shop.put(1, [2, 12])
    with pytest.raises(McbitmapError, match=r"--source-is-clean"):
        (shop.execute if scheduled else shop.run)(2)
    shop.assert_exact()
    assert day(2) in shop.audit().days["stored"]
    shop.put(1, [12, 13])
    assert shop.run(2, source_is_clean=True).stored_again == [day(1)]
    shop.assert_exact()


def test_questions_refuse_a_changed_day_but_not_an_expired_one(open_shop):
    shop = open_shop([1], [2], [3], rollup=PLAIN)
    shop.run(0, 2)
    shop.put(0, [])
    shop.put(2, [13])
    described, warehouse = shop.job, shop.warehouse
    assert jobs.audience(described, warehouse, "last 2 days", day(1)) == 2
    for ask in (
        lambda: jobs.query(described, warehouse, day(0), day(2)),
        lambda: jobs.audience(described, warehouse, "last day", day(2)),
        lambda: jobs.retention(described, warehouse, day(0), day(1), [1]),
        lambda: jobs.export(described, warehouse, "clickhouse", day(2)),
    ):
        with pytest.raises(InputError, match=f"has changed .* {day(2)}"):
            ask()


def test_a_statement_needs_the_source_as_it_was_stored(open_shop):
    def is_fresh(first, last):
        days, picked = StoredDays(shop.job), f"`ds` BETWEEN '{day(first)}' AND '{day(last)}'"
        days.require_fresh(picked, picked)
        query = days.answer({"ds": "`ds`"}, Select([], days.totals("user_id", picked)))
        try:
            shop.warehouse.run(f"{TYPES} {render(query)}")
        except McbitmapError as error:
            if "does not have the rows" not in str(error):
                raise
            return False
        return True

    shop = open_shop([1, visit(2, "bot")], [], [3], [4], source={"where": HUMANS}, rollup=PLAIN)
    shop.run(0, 2)
    assert is_fresh(-5, 2)
    assert not is_fresh(0, 3)
    for number, changed in [(-1, [1]), (1, [1]), (2, [3, 4]), (2, [])]:
        before = shop.source.get(day(number), [])
        shop.put(number, changed)
        assert not is_fresh(-5, 2)
        shop.put(number, before)
    shop.sql(f"INSERT INTO visits PARTITION (ds = '{day(1)}_old') SELECT 1L, 'a', 'b', 'c'")
    assert not is_fresh(0, 2)


def test_every_metric_and_a_merged_month_follow_late_rows():
    def printed_night(number):
        shop.warehouse.run(jobs.plan(shop.job), {"bizdate": sales.day(number)})

    shop = sales.Sales(sales.job(windows=[2, "ytd"]), *([sales.sale(n)] for n in range(7)))
    days = [sales.day(n) for n in range(7)]
    assert days[0][:6] != days[3][:6] == days[6][:6]
    with shop.warehouse:
        shop.run(0, 4)
        shop.put(3, [sales.sale(3), sales.sale(5)])
        printed_night(5)
        shop.note([days[3], days[5]])
        shop.assert_exact(days[:6])
        shop.put(0, [sales.sale(0), sales.sale(6)])
        with pytest.raises(McbitmapError, match="has changed"):
            printed_night(6)
        # The others are those that the printed steps stored, with no stamps.
        assert shop.run(6).stored_again == [days[0], days[3], days[5]]
        shop.assert_exact(days)


def test_run_does_not_vouch_for_a_day_that_printed_steps_stored(open_shop):
    shop = open_shop([1, 2], [3, 4], [1], rollup=PLAIN)
    shop.execute(0)
    shop.execute(1)
    shop.put(1, [1, 2])
    assert shop.audit().days["unproven"] == [day(0), day(1)]
    assert shop.run(2).stored_again == [day(0), day(1)]
    shop.assert_exact()
    assert not shop.run(2).stored_again


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.sweep
def test_a_day_that_was_dropped_fails_the_windows_that_need_it(shop_after, scheduled):
    shop = shop_after([(0, 2)], [1], [2], [3], [4], rollup=PLAIN)
    shop.put(1, [])
    with pytest.raises(McbitmapError, match=r"[Rr]estore .* --allow-emptying"):
        (shop.execute if scheduled else shop.run)(3)
    assert not published_rows(shop.warehouse, shop.job, f"ds = '{day(3)}'")
    found = shop.audit()
    assert (found.days["dropped"], found.ok) == ([day(1)], False)
    with pytest.raises(InputError, match=f"has lost {day(1)}"):
        jobs.query(shop.job, shop.warehouse, day(1), day(2))
    shop.run(1, allow_emptying=True)
    shop.run(3)
    shop.assert_exact()


@pytest.mark.parametrize("scheduled", [False, True])
def test_a_day_whose_rows_all_fail_the_filter_is_stored_as_empty(shop_after, scheduled):
    shop = shop_after([(0, 0)], [1], [visit(2, "bot")], source={"where": HUMANS}, rollup=PLAIN)
    (shop.execute if scheduled else shop.run)(1)
    shop.days_run[day(1)] = []
    shop.assert_exact()


def test_publishing_alone_refuses_a_changed_day(open_shop):
    shop = open_shop([1], [2], rollup=PLAIN)
    shop.run(0, 1, publish=False)
    shop.put(0, [1, 11])
    with pytest.raises(InputError, match=f"has changed .* {day(0)}"):
        shop.run(1, publish_only=True)


def test_a_local_warehouse_keeps_the_staged_rows_of_three_runs(open_shop):
    shop = open_shop([1], [2], [3], [4], rollup=PLAIN)
    for number in range(4):
        shop.run(number, publish=False)
    assert [one["ds"] for one in shop.warehouse.partitions("shop_stage")] == list(
        map(day, (1, 2, 3))
    )
