"""A window is published whole or not at all, and a published one is never lost or left wrong."""

import pytest

from mcbitmap.core import InputError, McbitmapError

from .shop import day, job

DAYS = ([1, 2], [2, 3], [3, 4], [5])
NO_START = {"since": 19000101}


def totals(shop):
    return {(row[-1], row[-2]): row[-3] for row in shop.published() if row[2] == 3}


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.sweep
def test_a_window_waits_for_its_days(open_shop, scheduled):
    shop = open_shop(*DAYS, source=NO_START, rollup={"windows": [3]})
    run = shop.execute if scheduled else shop.run
    run(2)
    assert not shop.published()
    found = shop.audit(2)
    assert (found.ok, found.waiting, found.missing) == (True, {"3d": [day(2)]}, [day(0), day(1)])
    run(0)
    run(1)
    assert totals(shop) == {(day(2), "3d"): 4}
    assert shop.audit(2).ok


def test_the_summary_names_what_waits(open_shop):
    shop = open_shop(*DAYS, rollup={"windows": [1, 3]})
    done = shop.run(3)
    assert (done.published, done.waiting) == ([day(3)], {"3d": [day(3)]})
    assert done.missing == [day(1), day(2)]
    assert not shop.run(0, 2).waiting
    shop.assert_exact()


def test_partial_windows_are_published_only_on_request(open_shop):
    shop = open_shop(*DAYS, source=NO_START, rollup={"windows": [3], "partial_windows": True})
    assert not shop.run(2).waiting
    assert totals(shop) == {(day(2), "3d"): 2}
    assert shop.audit(2).ok

    shop.job = job(source=NO_START, rollup={"windows": [3]})
    found = shop.audit(2)
    assert (found.ok, found.days["incomplete"]) == (False, [day(2)])
    assert found.differences
    done = shop.run(2)
    assert (done.published, done.withdrawn) == ([], [day(2)])
    assert not shop.published()


def test_no_day_precedes_since(open_shop):
    shop = open_shop(*DAYS, source={"since": day(1)})
    with pytest.raises(InputError, match="on which the job starts"):
        shop.run(0, 1)
    with pytest.raises(McbitmapError, match="The job starts on"):
        shop.execute(0)
    shop.run(1, 2)
    assert totals(shop)[day(2), "3d"] == 3
    assert shop.audit(2).ok


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.sweep
def test_a_day_keeps_the_windows_that_it_was_published_with(shop_after, scheduled):
    shop = shop_after([(0, 2)], *DAYS, rollup={"windows": [1, 2]})
    shop.job = job(rollup={"windows": [3]})
    assert list(shop.audit(2).days) == ["stored"]
    assert shop.audit(2).ok
    shop.put(1, [7])
    (shop.execute if scheduled else shop.run)(1)
    found = totals(shop)
    assert [found[day(1), "1d"], found[day(2), "2d"], found[day(2), "3d"]] == [1, 3, 5]
    assert shop.audit(2).ok


def test_a_longer_window_that_the_job_gave_up_is_still_corrected(open_shop):
    shop = open_shop(*DAYS, rollup={"windows": [3]})
    shop.run(0, 2)
    shop.job = job(rollup={"windows": [1]})
    shop.execute(3)
    shop.put(0, [7, 8, 9])
    with pytest.raises(McbitmapError, match="beyond the days"):
        shop.execute(0)
    # Day 3 is stored again too, as the printed steps gave it no stamps.
    assert shop.run(0).published == [day(0), day(1), day(2), day(3)]
    assert totals(shop)[day(2), "3d"] == 6
    assert shop.audit(2).ok


def test_a_changed_grouping_is_no_finding(open_shop):
    shop = open_shop(*DAYS)
    shop.run(0, 1)
    for grouping in ("rollup", [["country", "channel"], ["channel"]]):
        shop.job = job(rollup={"grouping": grouping})
        assert shop.audit(1).ok
