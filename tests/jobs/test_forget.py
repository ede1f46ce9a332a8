from contextlib import nullcontext

import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError, McbitmapError, Script
from mcbitmap.deploy import connect
from mcbitmap.local import Warehouse
from tests.deploy.conftest import running_server, server, sql_server  # noqa: F401
from tests.deploy.stand_in import PROJECT
from tests.grammar import assert_parses
from tests.rollup.nightly.shop import BASE, DEVICE, TYPES, USER, Shop, day, job

SHARED = USER | {"dictionary": "users"}
SMALL = {"dimensions": {}, "windows": [3]}


def small(**keys):
    return job(rollup=SMALL, **keys)


def unsealed(shop, table, users):
    """A dictionary as earlier releases of densify wrote it."""
    entries = ", ".join(f"({BASE + user}L, {n}L)" for n, user in enumerate(users, 1))
    shop.sql(
        f"CREATE TABLE {table} (`key` BIGINT, dense_id BIGINT) PARTITIONED BY (batch STRING);"
        f"INSERT OVERWRITE TABLE {table} PARTITION (batch = 'all') "
        f"SELECT * FROM VALUES {entries} AS t (k, id)"
    )


def holders(shop, key):
    """The tables, apart from the source, in which the key stands."""
    tables = set(shop.warehouse.query("SHOW TABLES")["table"].to_pylist()) - {"visits"}
    everything = f"{TYPES} SET odps.sql.allow.fullscan=true; SELECT * FROM "
    return {t for t in tables if str(key) in str(shop.warehouse.query(everything + t).to_pylist())}


@pytest.mark.parametrize("adopted", [False, True])
@pytest.mark.sweep
def test_a_key_is_erased_and_nothing_else_changes(tmp_path, adopted):
    shop = Shop(job(id=[USER | {"dictionary": "users"}, DEVICE]))
    for number, users in enumerate([[1, 2], [2, 3], [1, 2]]):
        shop.put(number, users)
    if adopted:
        unsealed(shop, "users", [1, 2, 3])
    shop.run(0, 1)
    jobs.export(shop.job, shop.warehouse, "doris", day(1), id="user_id")
    assert "shop_user_id_doris" in holders(shop, BASE + 2)
    before, steps = shop.published(), []

    (tmp_path / "keys.txt").write_text(f"user_id\r\n{BASE + 2}\r\n\r\n 5\r\n{BASE + 2}")
    done = jobs.forget(
        shop.job, shop.warehouse, tmp_path / "keys.txt", id="user_id", on_step=steps.append
    )
    assert (done.given, done.erased) == (2, 1)
    assert_parses(Script(tuple(steps)))
    assert (holders(shop, BASE + 2), shop.published()) == (set(), before)
    assert shop.audit(1).ok
    listed = jobs.audience_keys(shop.job, shop.warehouse, "last 2 days", day(1), id="user_id")
    assert set(listed["user_id"].to_pylist()) == {BASE + 1, BASE + 3}
    assert (
        jobs.export(shop.job, shop.warehouse, "doris", day(1), id="user_id", all_keys=True).keys
        == 2
    )
    assert jobs.forget(shop.job, shop.warehouse, [BASE + 2], id="user_id").erased == 0

    shop.execute(2)
    assert jobs.audience(shop.job, shop.warehouse, "last 3 days", day(2), id="user_id") == 4
    assert shop.audit().ok


def test_text_keys_stay_text():
    shop, key = Shop(small(id=[DEVICE]), fast=True), "it's; ${bizdate}"
    shop.put(0, [{"user_id": 1, "device": each} for each in (key, "007", "7")])
    shop.run(0)
    assert jobs.forget(shop.job, shop.warehouse, [key, "007"]).erased == 2
    assert jobs.audience_keys(shop.job, shop.warehouse, "last day", day(0))[0].to_pylist() == ["7"]


def test_an_old_day_waits_until_the_source_is_clean():
    shop = Shop(small(), fast=True)
    for number, users in enumerate([[1, 2], [2], [2, 3], [4]]):
        shop.put(number, users)
    shop.run(0)
    shop.run(2)
    jobs.forget(shop.job, shop.warehouse, [BASE + 2])
    for old in (0, 1):  # the second was never run
        with pytest.raises(InputError, match="--source-is-clean"):
            shop.run(old)
        with pytest.raises(McbitmapError, match="--source-is-clean"):
            shop.execute(old)
    shop.run(3)
    shop.execute(3)
    assert holders(shop, BASE + 2) == set()

    for number, users in enumerate([[1], [1], [3]]):
        shop.put(number, users)
    shop.run(0, 2, source_is_clean=True)
    shop.assert_exact()
    jobs.forget(shop.job, shop.warehouse, [BASE + 2])
    shop.execute(0)
    shop.run(0)

    jobs.forget(shop.job, shop.warehouse, [BASE + 4])
    with pytest.raises(InputError, match="--source-is-clean"):
        shop.run(3)
    shop.put(3, [1])
    jobs.forget(shop.job, shop.warehouse, [BASE + 4], source_is_clean=True)
    shop.run(3)
    shop.assert_exact()


def test_an_erasure_that_left_no_record_bars_old_days_too():
    shop = Shop(small(id=[SHARED]), fast=True)
    shop.put(0, [1])
    shop.run(0)
    shop.sql(
        "INSERT OVERWRITE TABLE users PARTITION (batch) "
        "SELECT NULL, dense_id, batch FROM users WHERE batch > ''"
    )
    with pytest.raises(InputError, match="--source-is-clean"):
        shop.run(0)
    assert jobs.forget(shop.job, shop.warehouse, [BASE + 1]).erased == 0
    with pytest.raises(McbitmapError, match="--source-is-clean"):
        shop.execute(0)


def test_other_jobs_and_removed_metrics_lose_the_key_too():
    british = {"name": "british", "distinct": "user_id", "where": "country = 'uk'"}
    shop = Shop(small(id=[SHARED, DEVICE], metric=[british]), fast=True)
    sharing = small(name="shop_eu", id=[SHARED])
    apart = small(name="apart")  # its own dictionary has the very same entries
    shop.put(0, [1, 2])
    for described, id in [(sharing, None), (shop.job, "british"), (apart, None)]:
        jobs.run(described, shop.warehouse, day(0))
        jobs.export(described, shop.warehouse, "doris", day(0), id=id)
    kept = {table for table in holders(shop, BASE + 2) if table.startswith("apart")}
    erased = {"users", "shop_eu_stage", "shop_eu_user_id_doris", "shop_british_doris"}
    assert holders(shop, BASE + 2) == erased | kept

    done = jobs.forget(small(id=[SHARED, DEVICE]), shop.warehouse, [BASE + 2], id="user_id")
    assert set(done.tables) == erased | {"shop_stage"}
    assert (holders(shop, BASE + 2), len(kept)) == (kept, 3)
    assert {"shop_eu_user_id_doris", "shop_british_doris"} <= holders(shop, BASE + 1)
    with pytest.raises(McbitmapError, match="--source-is-clean"):
        shop.execute(0, described=sharing)
    jobs.run(apart, shop.warehouse, day(0))


def test_a_job_with_another_output_loses_the_key_too():
    shop = Shop(small(id=[SHARED]), fast=True)
    shop.put(0, [1, 2])
    jobs.run(small(id=[SHARED], output="elsewhere"), shop.warehouse, day(0))
    assert "elsewhere.shop_stage" in holders(shop, BASE + 2)
    jobs.forget(shop.job, shop.warehouse, [BASE + 2])
    assert holders(shop, BASE + 2) == set()


def test_a_job_that_may_share_the_dictionary_is_named():
    shop, other = Shop(small(id=[SHARED]), fast=True), small(name="other", id=[SHARED])
    unsealed(shop, "users", [1, 2])
    shop.put(0, [1, 2])
    jobs.run(other, shop.warehouse, day(0))
    jobs.export(other, shop.warehouse, "doris", day(0))
    with pytest.raises(McbitmapError, match="remain in other_user_id_doris"):
        jobs.forget(shop.job, shop.warehouse, [BASE + 2])
    assert holders(shop, BASE + 2) == {"other_user_id_doris"}
    jobs.forget(other, shop.warehouse, [BASE + 2])
    jobs.forget(shop.job, shop.warehouse, [BASE + 2])
    assert holders(shop, BASE + 2) == set()


def test_the_bytes_leave_a_local_file(tmp_path):
    key = "erase.me@example.com"
    with Warehouse(tmp_path / "w.db", fast=True, settings={}) as warehouse:
        shop = Shop(small(id=[DEVICE]), runner=warehouse)
        shop.put(0, [{"device": key}, {"device": "keep.me@example.com"}])
        shop.run(0)
    with Warehouse(tmp_path / "w.db", fast=True) as warehouse:
        warehouse.run("DROP TABLE visits")
        assert key.encode() in (tmp_path / "w.db").read_bytes()
        jobs.forget(shop.job, warehouse, [key])
        stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert (key.encode() in stored, b"keep.me@" in stored) == (False, True)


@pytest.mark.parametrize("failure", [None, KeyboardInterrupt, InputError])
@pytest.mark.sweep
def test_a_project_gets_the_keys_by_tunnel_and_keeps_none(sql_server, failure):  # noqa: F811
    shop, statements = Shop(small(), runner=sql_server.warehouse), []
    shop.put(0, [1, 2])
    shop.run(0)
    tables = shop.warehouse.tables()
    shop.sql("CREATE TABLE shop_forget_0123abcd (`key` BIGINT)")

    def on_step(step):
        statements.append(step.sql)
        if failure and step.name.startswith("Erase"):
            raise failure

    with pytest.raises(failure) if failure else nullcontext():
        jobs.forget(shop.job, connect(PROJECT), [BASE + 2], on_step=on_step)
    assert shop.warehouse.tables() == tables
    assert str(BASE + 2) not in "".join(statements)
    assert bool(holders(shop, BASE + 2)) == bool(failure)


def test_keys_in_more_batches_than_one_statement_may_write():
    shop = Shop(small(id=[SHARED]), fast=True)
    shop.sql("CREATE TABLE users (`key` BIGINT, dense_id BIGINT) PARTITIONED BY (batch STRING)")
    entries = [{"key": n, "dense_id": n, "batch": f"b{n}"} for n in range(1, 521)]
    shop.warehouse.load("users", entries, partition="batch")
    assert jobs.forget(shop.job, shop.warehouse, range(2, 521)).erased == 519
    (left,) = shop.sql("SELECT SUM(`key`), COUNT(*) FROM users WHERE batch > ''")
    assert [column[0].as_py() for column in left.columns] == [1, 520]


def test_a_line_with_a_second_column_is_refused(tmp_path):
    shop, keys = Shop(small(id=[DEVICE]), fast=True), tmp_path / "keys.txt"
    shop.put(0, [{"device": each} for each in ("auth0|1", "u1", "u2")])
    shop.run(0)
    keys.write_text("auth0|1\nu1,left in May\n")
    with pytest.raises(InputError, match=r"number 2 .* --columns"):
        jobs.forget(shop.job, shop.warehouse, keys)
    keys.write_text("auth0|1\nu1 \n")
    assert jobs.forget(shop.job, shop.warehouse, keys).erased == 2
    assert jobs.audience_keys(shop.job, shop.warehouse, "last day", day(0))[0].to_pylist() == ["u2"]
