"""Each fault stops the scheduler's SQL before it publishes, and its recovery works."""

from itertools import permutations

import pytest

from mcbitmap import jobs
from mcbitmap.core import McbitmapError
from mcbitmap.densify import densify
from mcbitmap.rollup.nightly.stored.old_formats import format_1_state

from .shop import BASE, DEVICE, DICTIONARY, USER, day, job, visit

DAYS = ([10, 11], [11, 12], [13, 14], [15])


def stops(shop, message, number, *steps, described=None):
    before = shop.published()
    with pytest.raises(McbitmapError, match=message):
        shop.execute(number, *steps, described=described)
    assert shop.published() == before


def read(shop, first, last, described=None, **options):
    """A question's SQL, as it would be pasted."""
    days = f"from {day(first)} to {day(last)}"
    script = jobs.audience_sql(described or shop.job, days, missing_as_empty=True, **options)
    return shop.warehouse.run(script)


@pytest.mark.parametrize("id", [USER, DEVICE])
@pytest.mark.parametrize("lost", ["table", 0, 2])
@pytest.mark.sweep
def test_a_damaged_dictionary(shop_after, id, lost):
    shop = shop_after([(0, 0), (1, 1), (2, 2)], [0], [1], [2], [3], id=[id])
    dictionary = shop.job.dictionary(shop.job.id[0]).table.plain
    if lost == "table":
        shop.sql(f"DROP TABLE {dictionary}")
    else:
        shop.drop(dictionary, batch=shop.batch(lost, dictionary))
    assert not shop.audit().ok
    stops(shop, "another dictionary", 3)

    shop.sql(f"DROP TABLE {dictionary}; DROP TABLE shop_bitmaps")
    shop.run(0, 3)
    shop.assert_exact()
    assert shop.audit(3).ok


def test_a_dictionary_rebuilt_with_the_same_keys_in_another_order(open_shop):
    shop = open_shop(*DAYS)
    shop.run(1)
    shop.run(0)
    shop.sql(f"DROP TABLE {DICTIONARY}")
    for number in (0, 1):
        numbering = densify("visits", "user_id", "bigint", DICTIONARY, f"ds = '{day(number)}'")
        shop.warehouse.run(numbering, {"bizdate": day(number)})
    assert read(shop, 0, 1)
    with pytest.raises(McbitmapError, match="another dictionary"):
        read(shop, 0, 1, into="keys")
    stops(shop, "another dictionary", 2)
    assert {part["ds"] for part in shop.warehouse.partitions("shop_bitmaps")} == {day(0), day(1)}
    shop.run(0, 2)
    shop.assert_exact()


def test_a_restored_partition_is_enough(shop_after):
    shop = shop_after([(0, 0), (1, 1)], *DAYS)
    newest = f"PARTITION (batch = '{shop.batch(1)}')"
    shop.sql(
        f"CREATE TABLE saved AS SELECT `key`, dense_id FROM {DICTIONARY} WHERE batch > '{day(1)}'"
    )
    shop.drop(DICTIONARY, batch=shop.batch(1))
    stops(shop, "another dictionary", 2)
    shop.sql(f"INSERT OVERWRITE TABLE {DICTIONARY} {newest} SELECT * FROM saved")
    shop.run(2)
    shop.assert_exact()


def test_a_repeat_cannot_hide_a_gap(open_shop):
    shop = open_shop([1])
    shop.execute(0, "create")
    entries = ", ".join(f"({BASE + n}, {id}L)" for n, id in enumerate([1, 1, 3]))
    shop.sql(f"INSERT OVERWRITE TABLE {DICTIONARY} PARTITION (batch = 'x') VALUES {entries}")
    stops(shop, "lost or repeated dense IDs", 0)


def test_rows_that_are_staged_again_before_they_are_stored(open_shop):
    shop = open_shop([1])
    shop.execute(0, "create", "stage", "number")
    shop.put(0, [1, 2])
    stops(shop, "has no dense ID", 0, "stage", "store")
    shop.run(0)
    shop.assert_exact()


def test_a_dictionary_that_grows_between_stage_and_number(open_shop):
    shop = open_shop([1, 2], [2, 3])
    shop.execute(0, "create", "stage")
    shop.run(1)
    stops(shop, "has changed since", 0, "number")
    shop.execute(0, "stage", "number", "number", "store", "store", "check", "check", "publish")
    shop.note_run([0])
    shop.assert_exact()
    assert shop.audit(1).ok


def test_a_key_with_two_ids(open_shop):
    shop = open_shop([1], [1])
    shop.run(0)
    shop.sql(f"INSERT OVERWRITE TABLE {DICTIONARY} PARTITION (batch = 'x') SELECT {BASE + 1}, 2L")
    stops(shop, "a key with two dense IDs", 1)


def test_the_audit_finds_ids_that_were_swapped_by_hand(open_shop):
    shop = open_shop([1, 2], [3])
    shop.run(0)
    shop.run(1)
    swapped = f"SELECT `key`, 3 - dense_id FROM {DICTIONARY} WHERE batch < '{day(1)}'"
    shop.sql(f"INSERT OVERWRITE TABLE {DICTIONARY} PARTITION (batch = '{shop.batch(0)}') {swapped}")
    assert shop.audit().days["other dictionary"] == [day(0), day(1)]
    with pytest.raises(McbitmapError, match="another dictionary"):
        read(shop, 0, 0, into="keys")


@pytest.mark.parametrize("scheduled", [False, True])
@pytest.mark.sweep
def test_a_dictionary_that_densify_rebuilt(open_shop, scheduled):
    shop = open_shop(*DAYS, id=[USER | {"dictionary": "users"}])
    run = shop.execute if scheduled else shop.run

    def number(days, buckets):
        shop.warehouse.run(densify("visits", "user_id", "bigint", "users", days, buckets, "all"))

    number(f"ds < '{day(1)}'", 2)
    run(0)
    number("ds > ''", 2)
    run(1)
    shop.note_run([0, 1])
    shop.assert_exact()
    shop.sql("DROP TABLE users")
    number("ds > ''", 3)
    with pytest.raises(McbitmapError, match="another dictionary"):
        run(2)
    assert not shop.audit().ok


@pytest.mark.parametrize(
    "change",
    [
        {"shard_width": 8},
        {"source": {"table": "prod.visits"}},
        {"source": {"where": "country = 'uk'"}},
        {"id": [USER | {"expression": "user_id + 1"}]},
        {
            "rollup": {
                "dimensions": {
                    "country": {"type": "string", "expression": "TRIM(country)"},
                    "channel": "string",
                }
            }
        },
        {"functions": "native"},
    ],
)
@pytest.mark.sweep
def test_another_layout(shop_after, change):
    shop = shop_after([(0, 0), (1, 1)], *DAYS)
    shop.sql("CREATE TABLE prod.visits LIKE visits")
    shop.sql("INSERT INTO prod.visits PARTITION (ds) SELECT * FROM visits WHERE ds > ''")
    changed = job(**change)
    for steps in (["stage"], ["publish"]):
        stops(shop, "stored under another|RB_DESERIALIZE", 1, *steps, described=changed)
    stops(shop, "not staged in .* for this job file", 1, "store", described=changed)
    with pytest.raises(McbitmapError, match=r"stored under another|RB_DESERIALIZE"):
        read(shop, 0, 1, changed)
    with pytest.raises(McbitmapError, match="stored under another"):
        jobs.run(changed, shop.warehouse, day(1))
    assert shop.audit().ok

    shop.job = job(name="renamed", **change)
    shop.run(0, 1)
    shop.assert_exact()


def test_an_expired_day_fails_only_what_needs_it(open_shop):
    shop = open_shop(*DAYS, [16], rollup={"windows": [2, "mtd"]})
    shop.run(0, 2)
    shop.drop("shop_bitmaps", ds=day(0))
    shop.run(3)
    shop.assert_exact()
    assert shop.audit().ok
    with pytest.raises(McbitmapError, match="has expired"):
        read(shop, 0, 0)

    shop.put(1, [20])
    stops(shop, "has expired", 1)
    assert shop.audit().days["stale"] == [day(1), day(2)]
    assert shop.run(0, publish=False).published == []
    shop.run(1)
    shop.assert_exact()


def test_a_day_that_cannot_come_back_can_be_declared_never_run(open_shop):
    shop = open_shop(*DAYS)
    shop.run(0)
    for table in ("shop_bitmaps", "shop_uv"):
        shop.drop(table, ds=day(0))
    stops(shop, "has expired", 1)
    shop.drop("shop_days", ds=day(0))
    shop.days_run.clear()
    shop.run(1)
    shop.assert_exact()


def test_guards_fire_on_empty_input(open_shop):
    shop = open_shop([], source={"where": "country = 'uk'"})
    shop.execute(0, "create")
    stops(shop, f"has no rows for {day(0)}", 0)
    stops(shop, f"no list of days for {day(2)}", 2, "store")

    shop = open_shop([1], source={"allow_empty_days": True})
    shop.run(0)
    shop.sql(f"DROP TABLE {DICTIONARY}")
    stops(shop, "another dictionary", 1)


@pytest.mark.parametrize("grouping", ["cube", [["country"], ["channel"]]])
@pytest.mark.sweep
def test_a_day_corrected_to_nothing(open_shop, grouping):
    shop = open_shop(*DAYS, source={"allow_empty_days": True}, rollup={"grouping": grouping})
    shop.run(0, 1)
    shop.put(0, [])
    shop.run(0, allow_emptying=True)
    shop.assert_exact()
    assert (None, None, 3, 1, 1, 0, "1d", day(0)) in shop.published()
    assert shop.audit(0).ok


@pytest.mark.parametrize(
    "change",
    [
        {"id": [USER | {"expression": "device"}]},
        {"rollup": {"dimensions": {"size": {"type": "bigint", "expression": "device"}}}},
    ],
)
def test_a_cast_that_would_merge_two_values(open_shop, change):
    shop = open_shop([2, 3], **change)
    shop.execute(0, "create")
    stops(shop, "not a plain", 0)


def term(key, dense_id):
    mixed = ((key % 2**63 % 2147483629 * 1540483477) ^ (dense_id * 2027808487)) % 2147483629
    return mixed * mixed % 2147483629


def test_the_stored_formats_never_change(open_shop):
    keys = [-(2**63), -1, 0, BASE, 2**63 - 1]
    rows = [visit(0) | {"user_id": key, "device": "abc" * (key > 0)} for key in keys]
    shop = open_shop(rows, id=[USER, DEVICE], buckets=1)
    shop.run(0)
    assert shop.batch(0) == f"{day(0)}@1@{sum(map(term, keys, range(1, 6)))}"
    md5_starts = [0xD41D8CD9, 0x90015098]
    devices = shop.batch(0, "shop_device_dictionary")
    assert devices == f"{day(0)}@1@{sum(map(term, md5_starts, (1, 2)))}"
    assert [one.layout for one in format_1_state(job()).records.values()] == ["c353a55b5164342a"]


def test_every_order_of_small_keys_has_its_own_digest():
    assert len({sum(map(term, keys, range(1, 8))) for keys in permutations(range(7))}) == 5040
