from collections import Counter
from datetime import date
from functools import lru_cache
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcbitmap.core import InputError, McbitmapError
from mcbitmap.jobs import query, run
from mcbitmap.jobs.retention_call import retention, retention_sql
from mcbitmap.local import Warehouse
from mcbitmap.udfs import BitmapMerge
from tests.conftest import sized
from tests.grammar import assert_parses

from .visits import JOB, REAL, day, histories, real, stored, stored_once, visits_job


def by_sets(days, cohorts, offsets, *, split, new, within, missing_as_empty=False):
    """`days` maps each day run, as a number, to its IDs by value of the dimension."""
    last_run = max(days)

    def known(numbers):
        return all(n <= last_run if missing_as_empty else n in days for n in numbers)

    @lru_cache(maxsize=500)
    def active(numbers):
        if not numbers:
            return set()
        return active(numbers[:-1]).union(*days.get(numbers[-1], {}).values())

    rows = Counter()
    for n, ds in cohorts.items():
        earlier = range(min(days), n) if new else range(0)
        seen, has_size = active(earlier), known([*earlier, n])
        groups = days.get(n, {}) if split else {None: active(range(n, n + 1))}
        for value, offset in product(groups or [None] * (not has_size), offsets):
            later = range(n + min(offset, 1) if within else n + offset, n + offset + 1)
            cohort = groups.get(value, set()) - seen
            size = len(cohort) if has_size else None
            kept = len(cohort & active(later)) if has_size and known(later) else None
            rows[ds, *[value] * split, offset, size, kept] += 1
    return rows


def tuples(table):
    return [tuple(row.values()) for row in table.to_pylist()]


@settings(max_examples=sized(2, 16))
@given(history=histories(20), data=st.data())
def test_it_equals_python_sets(history, data):
    days = {n: {} for n in history}
    for n, visits in history.items():
        for uid, country, _ in visits:
            days[n].setdefault(country, set()).update([] if uid is None else [uid])
    with stored(history, fast=data.draw(st.booleans())) as warehouse:
        for new, within in product([False, True], repeat=2):
            first, last = data.draw(st.integers(-1, 6)), data.draw(st.integers(6, 21))
            offsets = data.draw(st.sets(st.integers(0, 19), min_size=1, max_size=4))
            split, lenient = data.draw(st.booleans()), data.draw(st.booleans())
            options = {"new": new, "within": within, "missing_as_empty": lenient}
            by = ["country"] * split
            rows = retention(JOB, warehouse, day(first), day(last), offsets, by=by, **options)
            cohorts = {n: day(n) for n in range(first, last + 1)}
            assert Counter(tuples(rows)) == by_sets(days, cohorts, offsets, split=split, **options)


@pytest.mark.parametrize("fancy", [False, True])
@pytest.mark.parametrize("name", REAL)
@pytest.mark.sweep
def test_real_data(shared, name, fancy):
    job, warehouse, seen = real(shared, name)
    days = {date.fromisoformat(ds).toordinal(): values for ds, values in seen.items()}
    cohorts = {n: f"{date.fromordinal(n):%Y%m%d}" for n in range(max(days) - 220, max(days) - 20)}
    options = {"new": fancy, "within": fancy, "missing_as_empty": fancy}
    by = job.grouping.dimensions * fancy
    ends = min(cohorts.values()), max(cohorts.values())
    rows = retention(job, warehouse, *ends, "1,7,30,90", by=by, **options)
    assert Counter(tuples(rows)) == by_sets(days, cohorts, [1, 7, 30, 90], split=fancy, **options)
    assert sum(filter(None, rows["retained"].to_pylist())) > 100


@pytest.mark.parametrize("within", [False, True])
@pytest.mark.sweep
def test_every_offset_to_200_is_right_and_makes_no_bitmap_for_each_pair(
    shared, within, monkeypatch
):
    job, warehouse, seen = real(shared, "flights")
    days = {date.fromisoformat(ds).toordinal(): values for ds, values in seen.items()}
    cohorts = {n: f"{date.fromordinal(n):%Y%m%d}" for n in sorted(days)[5:25]}
    made = []
    finish = BitmapMerge.finish
    monkeypatch.setattr(BitmapMerge, "finish", lambda *given: made.append(1) or finish(*given))
    ends = min(cohorts.values()), max(cohorts.values())
    rows = retention(job, warehouse, *ends, "0-199", within=within)
    options = {"split": False, "new": False, "within": within}
    assert Counter(tuples(rows)) == by_sets(days, cohorts, range(200), **options)
    shards = 5
    assert bool(made) == within
    assert len(made) < rows.num_rows * shards / 3


def test_a_backfill_changes_who_is_new():
    later = {1: [(1, "UK", 1), (2, "UK", 1)], 2: [(2, "FR", 1)]}
    with stored(later) as warehouse:
        assert tuples(retention(JOB, warehouse, day(1), day(1), 1, new=True)) == [(day(1), 1, 2, 1)]
        warehouse.run(f"INSERT INTO visits SELECT '{day(0)}', 2L, 'UK', 1L")
        run(JOB, warehouse, day(0), publish=False)
        assert tuples(retention(JOB, warehouse, day(1), day(1), 1, new=True)) == [(day(1), 1, 1, 0)]


def test_rows_are_in_order_and_a_return_counts_under_any_value():
    history = {0: [(1, "UK", 7), (1, None, 7), (2, "UK", 5)], 1: [(1, "FR", 9)]}
    with stored(history) as warehouse:
        rows = retention(JOB, warehouse, day(0), day(0), "2, 1", by="Country,shop")
    assert rows.column_names[:3] == ["cohort_ds", "country", "shop"]
    assert [row[1:] for row in tuples(rows)] == [
        (None, 7, 1, 1, 1),
        (None, 7, 2, 1, None),
        ("UK", 5, 1, 1, 0),
        ("UK", 5, 2, 1, None),
        ("UK", 7, 1, 1, 1),
        ("UK", 7, 2, 1, None),
    ]


@pytest.mark.parametrize(
    ("expired", "option", "fails"),
    [
        (1, {}, True),
        (3, {}, True),
        (2, {}, False),
        (0, {}, False),
        (2, {"within": True}, True),
        (0, {"new": True}, True),
        (3, {"missing_as_empty": True}, True),
    ],
)
def test_an_expired_day_fails_only_the_questions_that_need_it(expired, option, fails):
    with stored_once({n: [(1, "UK", 1)] for n in range(4)}) as warehouse:
        warehouse.run(f"ALTER TABLE visitors_bitmaps DROP PARTITION (ds = '{day(expired)}')")
        if fails:
            with pytest.raises(McbitmapError, match="has expired"):
                retention(JOB, warehouse, day(1), day(1), 2, **option)
        else:
            assert tuples(retention(JOB, warehouse, day(1), day(1), 2)) == [(day(1), 2, 1, 1)]


def test_who_is_new_outlives_the_bitmaps_if_the_job_counts_new_ids():
    source = {"table": "visits", "since": day(0)}
    job = visits_job(source=source, metric=[{"name": "first_timers", "new": "uid"}], lifecycle=2)
    history = {0: [(1, "UK", 1)], 1: [(1, "FR", 1), (2, "UK", 1), (3, "UK", 1)], 2: [(2, "UK", 1)]}
    with stored(history, job) as warehouse:
        warehouse.run(f"ALTER TABLE visitors_bitmaps DROP PARTITION (ds = '{day(0)}')")
        assert tuples(retention(job, warehouse, day(1), day(1), 1, new=True)) == [(day(1), 1, 2, 1)]
        assert query(job, warehouse, day(1), day(1))["first_timers"].to_pylist() == [2]


def test_a_day_stored_before_the_job_counted_new_ids_is_not_taken_for_empty():
    source = {"table": "visits", "since": day(0)}
    job = visits_job(source=source, metric=[{"name": "first_timers", "new": "uid"}])
    with stored({0: [(1, "UK", 1)], 1: [(1, "UK", 1)]}, visits_job(source=source)) as warehouse:
        run(job, warehouse, day(1), publish=False)
        with pytest.raises(McbitmapError, match="stored without first_timers"):
            retention(job, warehouse, day(1), day(1), 0, new=True)
        run(job, warehouse, day(0), publish=False)
        assert tuples(retention(job, warehouse, day(1), day(1), 0, new=True)) == [(day(1), 0, 0, 0)]


@pytest.mark.parametrize("fancy", [False, True])
def test_the_printed_script_stands_alone(fancy):
    job = visits_job(function_prefix="tools:uv_", output="mart")
    options = {"new": fancy, "within": fancy, "missing_as_empty": fancy, "by": ["shop"] * fancy}
    script = str(retention_sql(job, day(0), day(0), 1, **options))
    assert_parses(script)
    assert "`visits`" not in script
    with stored({0: [(1, "UK", 1), (2, "UK", 1)], 1: [(2, "UK", 1)]}, job) as warehouse:
        assert tuples(warehouse.query(script))[0][-2:] == (2, 1)


def test_the_largest_question_is_small_and_runs():
    offsets = range(5, 1001, 5)
    assert len(str(retention_sql(JOB, day(0), day(499), offsets, new=True, within=True))) < 50_000
    with stored({0: [(1, "UK", 1)], 1000: [(1, "UK", 1)]}, fast=True) as warehouse:
        assert tuples(retention(JOB, warehouse, day(0), day(0), offsets))[-1][1:] == (1000, 1, 1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"offsets": "1,x"}, "'x' is not an offset"),
        ({"offsets": [-1]}, "'-1' is not an offset"),
        ({"offsets": [1.5]}, "'1.5' is not an offset"),
        ({"offsets": "7-1"}, "not an offset"),
        ({"offsets": "1-999999999"}, "0 to 1,000 days"),
        ({"offsets": "1-201"}, "1 to 200 offsets, not 201"),
        ({"offsets": ""}, "not 0"),
        ({"end": day(1000)}, "1,001 cohorts"),
        ({"end": day(500), "offsets": "1-200"}, "limit is 500"),
        ({"end": day(-1)}, "ends before it starts"),
        ({"by": "contry"}, "Did you mean 'country'"),
        ({"id": "device"}, "not an ID"),
        ({}, "has never run here"),
    ],
)
def test_mistakes(changes, message):
    with Warehouse() as warehouse, pytest.raises(InputError, match=message):
        retention(JOB, warehouse, **{"start": day(0), "end": day(1)} | changes)
