"""Two runs at once. A statement reads when it starts and commits when it ends, as on a cluster."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mcbitmap.core import McbitmapError
from tests.conftest import sized

from .shop import DICTIONARY, USER, Shop, day, expected_rows, job, visit

STEPS = ("stage", "number", "store", "check", "publish")
FIRST_DAY = [1, 2, 3]


def phases(shop, number, rows=None, described=None):
    """A run that pauses after each statement has read, and after it has committed."""
    steps = shop.steps(number, described)
    if rows is not None:
        shop.put(number, rows)
    shop.execute(number, "create", "list", described=described)
    for (step,) in map(steps.get, STEPS):
        table, partition = re.search(r"OVERWRITE TABLE (\S+) PARTITION (.*)", step.sql).groups()
        pending = f"pending_{id(steps)}"
        if rows is not None:
            shop.put(number, rows)
        shop.sql(f"DROP TABLE IF EXISTS {pending}; CREATE TABLE {pending} LIKE {table}")
        diverted = step.sql.replace(f"OVERWRITE TABLE {table}", f"OVERWRITE TABLE {pending}")
        shop.warehouse.execute(replace(step, sql=diverted))
        yield
        column = "batch" if "batch" in partition else "ds"
        shop.sql(
            f"INSERT OVERWRITE TABLE {table} PARTITION {partition} "
            f"SELECT * FROM {pending} WHERE {column} > ''"
        )
        yield


def finish(run):
    for _ in run:
        pass


def rebuild(shop, last):
    """The recovery in docs/job-recovery.md."""
    shop.sql(f"DROP TABLE IF EXISTS {DICTIONARY}; DROP TABLE shop_bitmaps")
    shop.run(0, last)


@settings(max_examples=int(os.environ.get("MCBITMAP_HISTORIES", sized(1, 6))))
@given(order=st.permutations("a" * 10 + "b" * 10), same_day=st.booleans(), same_size=st.booleans())
@example(order="bbbaaaaaaaaaabbbbbbb", same_day=True, same_size=True)
@example(order="bbbaaaaaabbbaaaabbbb", same_day=False, same_size=True)
@example(order="aabbababaabbaabbaabb", same_day=False, same_size=False)
def test_no_interleaving_publishes_a_wrong_count(order, same_day, same_size):
    shop = Shop(job(rollup={"windows": [3], "dimensions": {}}), fast=True)
    second = 1 if same_day else 2
    sources = {"a": (1, [1, 4, 6]), "b": (second, [2, 5, 6] if same_size else [5, 6, 7, 8])}
    shop.put(0, FIRST_DAY)
    shop.run(0)
    runs = {name: phases(shop, number, rows) for name, (number, rows) in sources.items()}
    possible = set()
    for chosen in product([False, True], repeat=2):
        days = {day(0): list(map(visit, FIRST_DAY))}
        for is_run, (number, rows) in zip(chosen, sources.values(), strict=True):
            days |= {day(number): list(map(visit, rows))} if is_run else {}
        possible |= {row for ds in days for row in expected_rows(shop.job, days, ds)}

    with shop.warehouse:
        for name in order:
            with suppress(McbitmapError):
                next(runs[name], None)
            assert set(shop.published()) <= possible
        try:
            shop.run(1, second)
        except McbitmapError:
            assert not shop.audit().ok
            rebuild(shop, second)
        shop.assert_exact()


def paused(run, phases):
    for _ in range(phases):
        next(run)
    return run


def test_two_days_numbered_at_once_stop_and_recover(open_shop):
    shop = open_shop(FIRST_DAY, [], [5, 6])
    shop.run(0)
    late = paused(phases(shop, 2), 3)
    shop.put(1, [4, 5])
    shop.run(1)
    with pytest.raises(McbitmapError, match="or had two writers"):
        finish(late)
    shop.assert_exact()
    assert shop.audit().dictionaries[DICTIONARY]["repeated_ids"] == 2

    shop.drop(DICTIONARY, batch=shop.batch(2))
    shop.run(2)
    shop.assert_exact()
    assert shop.audit(2).ok


def test_a_second_writer_of_one_day_is_caught_though_the_counts_agree(open_shop):
    shop = open_shop(FIRST_DAY, [4, 5], [6, 7], id=[USER | {"dictionary": "users"}])
    shop.run(0)
    other = job(name="other", id=shop.job.id, source={"table": "orders"})
    shop.sql(
        f"CREATE TABLE orders LIKE visits; INSERT OVERWRITE TABLE orders PARTITION (ds='{day(1)}') "
        f"SELECT user_id, device, country, channel FROM visits WHERE ds = '{day(2)}'"
    )
    shop.execute(1, "create", described=other)
    late = paused(phases(shop, 1, described=other), 3)
    shop.run(1)
    next(late)

    with pytest.raises(McbitmapError, match="had two writers"):
        shop.run(2)
    shop.assert_exact()
    assert shop.audit().days["other dictionary"] == [day(1)]


def test_a_late_writer_cannot_give_a_key_two_ids_unnoticed(open_shop):
    shop = open_shop(FIRST_DAY, [5], [5])
    shop.run(0)
    late = paused(phases(shop, 1), 3)
    shop.put(1, [4])
    shop.execute(1, "stage", "number")
    shop.execute(2, "stage", "number")
    next(late)

    with pytest.raises(McbitmapError, match=r"two dense IDs|had two writers"):
        shop.run(2)
    shop.assert_exact()
    rebuild(shop, 2)
    shop.assert_exact()


def test_a_result_overtaken_by_a_correction_is_listed_as_stale(open_shop):
    shop = open_shop(FIRST_DAY, [4])
    shop.run(0)
    slow = phases(shop, 1)
    for _ in range(9):
        next(slow)
    shop.put(0, [1])
    shop.run(0)
    finish(slow)
    assert shop.published() != shop.expected()
    assert shop.audit().days["stale"] == [day(1)]
