"""Whatever has happened, a published number equals the full recount by Python's sets."""

import os
from collections import Counter, defaultdict
from functools import partial

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from mcbitmap import jobs
from mcbitmap.core import McbitmapError
from tests.conftest import sized

from .shop import DEVICE, USER, Shop, day, expected_rows, job, visit, windows_of

DAYS = 6
numbers = st.integers(0, DAYS - 1)
visits = st.builds(
    visit,
    st.none() | st.integers(0, 11),
    st.sampled_from([None, "uk", "fr"]),
    st.sampled_from(["web", ""]),
)
rows = st.lists(visits, max_size=5)
windows = st.sampled_from([[1, 3, "mtd"], [2], ["mtd"], [1, 5], [1]])


class History(RuleBasedStateMachine):
    """`behind` has the results that a run which failed or was killed may have left out of date.

    Only the days asked for are stored here. test_freshness.py has histories of the source.
    """

    shop = None

    @initialize(
        ids=st.sampled_from([[USER], [DEVICE], [USER, DEVICE]]),
        grouping=st.sampled_from(["cube", "rollup", [["country"], ["channel"]]]),
        chosen=windows,
        allow_empty=st.booleans(),
        since=st.sampled_from([day(0), day(0), day(-40)]),
        fast=st.booleans(),
        source=st.lists(rows, min_size=DAYS, max_size=DAYS),
    )
    def open(self, ids, grouping, chosen, allow_empty, since, fast, source):
        self.describe = lambda chosen: job(
            id=ids,
            source={"allow_empty_days": allow_empty, "since": since, "recheck_days": 0},
            rollup={"grouping": grouping, "windows": chosen},
        )
        self.shop = Shop(self.describe(chosen), fast=fast)
        self.shop.execute(0, "create")
        for number, its in enumerate(source):
            self.shop.put(number, its, with_dashes=number % 3)
        self.expired, self.unchecked, self.behind = set(), {}, set()
        self.windows = defaultdict(set)  # that each day was published with

    def teardown(self):
        if self.shop:
            self.shop.warehouse.close()

    @rule(number=numbers, its=rows, with_dashes=st.integers(0, 5))
    def correct_the_source(self, number, its, with_dashes):
        self.shop.put(number, its, with_dashes)

    @rule(chosen=windows)
    def change_the_windows(self, chosen):
        self.shop.job = self.describe(chosen)

    @rule(number=numbers)
    def run_under_the_scheduler(self, number):
        self.attempt(number, number, lambda: self.shop.execute(number), scheduled=True)

    @rule(one=numbers, other=numbers, emptying=st.booleans())
    def run(self, one, other, emptying):
        first, last = sorted((one, other))
        action = partial(
            jobs.run,
            self.shop.job,
            self.shop.warehouse,
            start=day(first),
            end=day(last),
            allow_emptying=emptying,
        )
        self.attempt(first, last, action, emptying=emptying)

    @rule(number=numbers, statements=st.integers(1, 4))
    def be_killed(self, number, statements):
        new = self.storable(number, number)
        if new and not self.would_empty(new):
            self.shop.execute(number, *["stage", "number", "store", "check"][:statements])
            if statements > 2:
                self.store(new)
            if statements > 3:
                self.record(number, number)

    @precondition(lambda self: self.shop.days_run)
    @rule(data=st.data())
    def expire(self, data):
        ds = data.draw(st.sampled_from(sorted(self.shop.days_run)))
        self.shop.drop("shop_bitmaps", ds=ds)
        self.unchecked.pop(ds, None)
        self.expired.add(ds)

    @rule()
    def audit(self):
        found = self.shop.audit().days
        assert set(found.get("expired", ())) == self.expired
        assert set(found.get("unchecked", ())) == set(self.unchecked)
        stale = set(found.get("stale", ()))
        assert self.wrong() <= stale
        assert self.unchecked or stale <= self.behind
        assert not found.keys() & {"other dictionary", "incomplete"}

    @invariant()
    def results_are_exact(self):
        assert self.wrong() <= self.behind

    def wrong(self):
        published, expected = self.shop.published(), Counter()
        for ds, its in self.windows.items():
            if its:
                expected.update(expected_rows(self.shop.job, self.shop.days_run, ds, its))
        return {row[-1] for row in (published - expected) + (expected - published)}

    def attempt(self, first, last, action, *, scheduled=False, emptying=False):
        def fails(message):
            with pytest.raises(McbitmapError, match=message):
                action()

        new = self.storable(first, last, emptying)
        if not new:
            return fails("has no rows")
        if self.would_empty(new) and not emptying:
            return fails("--allow-emptying")
        self.store(new)
        self.record(first, last)
        due, run = {}, set(self.shop.days_run)
        for ds in run:
            spans = self.spans(ds)
            if ds >= day(first) and min(map(min, spans.values())) <= day(last):
                due[ds] = {window: days for window, days in spans.items() if days <= run}
        too_long = scheduled and any(
            length > self.shop.job.longest_window
            for ds in due
            for _, length, _ in windows_of(self.shop.job, ds, self.windows[ds])
        )
        unusable = self.expired | set(self.unchecked)
        expired = any(days & unusable for its in due.values() for days in its.values())
        if too_long or expired:
            fails("beyond the days|has expired|unfinished")
            # Earlier steps of a range may have published.
            for *_, name, ds in self.shop.published():
                self.windows[ds].add(name if name == "mtd" else int(name[:-1]))
            return None
        action()
        self.behind -= set(due)
        for ds, its in due.items():
            self.windows[ds] |= set(its)
        return None

    def storable(self, first, last, emptying=False):
        source, anyway = self.shop.source, self.shop.job.source.allow_empty_days
        return {
            ds: source[ds]
            for ds in map(day, range(first, last + 1))
            if source[ds] or anyway or (emptying and ds in self.shop.days_run)
        }

    def would_empty(self, new):
        return any(self.shop.days_run.get(ds) and not its for ds, its in new.items())

    def store(self, new):
        self.unchecked |= new
        self.expired -= set(new)

    def record(self, first, last):
        new = {
            ds: self.unchecked.pop(ds)
            for ds in map(day, range(first, last + 1))
            if ds in self.unchecked
        }
        self.shop.days_run |= new
        for ds in self.shop.days_run:
            if any(days & set(new) for days in self.spans(ds).values()):
                self.behind.add(ds)

    def spans(self, ds):
        its = list({*self.shop.job.rollup.windows, *self.windows[ds]})
        covered = (set(days) for *_, days in windows_of(self.shop.job, ds, its))
        return dict(zip(its, covered, strict=True))


def test_any_history_gives_exact_results():
    examples = int(os.environ.get("MCBITMAP_HISTORIES", sized(2, 12)))
    run_state_machine_as_test(
        History, settings=settings(max_examples=examples, stateful_step_count=sized(8, 14))
    )


def test_the_model_counts_a_known_case():
    described = job(rollup={"dimensions": {}, "windows": [2]})
    days = {day(0): [visit(10), visit(11)], day(1): [visit(11), visit(12), visit(None)]}
    assert Counter(expected_rows(described, days, day(1))) == {(0, 2, 2, 3, "2d", day(1)): 1}
    assert not list(expected_rows(described, {day(1): days[day(1)]}, day(1)))
