"""Jobs on a distributed engine, with shards of four IDs spread over several workers."""

import re

import pyarrow as pa
import pytest

from mcbitmap import jobs
from mcbitmap.core import McbitmapError
from mcbitmap.local import Warehouse
from tests.rollup import retail
from tests.rollup.nightly import sales
from tests.rollup.nightly.shop import BASE, DEVICE, DICTIONARY, USER, Shop, day, job, visit


def visits(number):
    users = (None, *range(number, 40, number + 2))
    return [visit(u, ("uk", "fr", None)[n % 3], "web" * (n % 2)) for n, u in enumerate(users * 2)]


def test_a_history_and_its_retention(spark):
    shop = Shop(job(id=[USER, DEVICE]), runner=spark)
    for number in range(4):
        shop.put(number, visits(number))
    shop.run(2)
    shop.assert_exact()
    shop.run(0, 1)
    shop.put(1, visits(5))
    shop.run(1)
    for _ in range(2):
        spark.costs.clear()
        shop.execute(3)
        readers = [cost.step.split()[0] for cost in spark.costs if cost.scans["visits"]]
        assert readers == ["List", "Stage"]
        assert [cost.scans["visits"] for cost in spark.costs if "Stage" in cost.step] == [1]
    shop.note_run([3])
    shop.assert_exact()
    shop.put(1, visits(1))
    assert shop.run(3).stored_again == [day(1)]
    shop.assert_exact()
    shop.put(2, visits(0))
    shop.execute(3)
    shop.note_run([2])
    shop.assert_exact()
    assert shop.audit(3).ok

    users = [{row["user_id"] for row in shop.source[day(n)]} - {None} for n in range(4)]
    exactly = jobs.retention(shop.job, spark, day(0), day(1), [2], id="user_id")
    assert exactly["retained"].to_pylist() == [len(users[n] & users[n + 2]) for n in (0, 1)]
    within = jobs.retention(
        shop.job, spark, day(1), day(1), [2], id="user_id", new=True, within=True
    )
    assert within["retained"].to_pylist() == [len((users[1] - users[0]) & (users[2] | users[3]))]


def test_the_shops_report_equals_its_plain_sql(spark, shared):
    with Warehouse(fast=True) as warehouse:
        warehouse.load("lines", shared / "data" / "online_retail.csv.gz", partition="ds")
        columns = (
            "invoiceno, CAST(quantity AS BIGINT) AS quantity, CAST(unitprice AS DOUBLE) AS "
            "unitprice, CAST(customerid AS BIGINT) AS customerid, country, ds"
        )
        spark.load(
            "order_lines", warehouse.query(f"SELECT {columns} FROM lines WHERE ds < '2011'"), "ds"
        )
    retail.run(spark, "20101201", "20101210")
    retail.assert_equals_plain_sql(spark, "20101205", "20101210")


class Provoked:
    def __init__(self, spark):
        self.spark, self.errors = spark, []

    def by(self, message, step):
        with pytest.raises(McbitmapError, match=message) as error:
            self.spark.execute(step)
        self.errors.append(str(error.value))

    def missed(self, steps):
        """The guards of these steps that no fault has set off."""
        messages = re.findall(r"(?m)^ *'([^']*\.)'\n *\)", "\n".join(s.sql for s in steps))
        assert messages
        errors = unnamed("\n".join(self.errors))
        return {text for text in messages if unnamed(text) not in errors}


def unnamed(message):
    """The same guard may have been set off on another day, or in another job."""
    return re.sub(r"\d{8}|\w+_dictionary", "", message)


def test_each_guard_of_a_night_stops_it(spark):
    typed = {"columns": {"country": "string", "channel": "string"}}
    shop, provoked = Shop(job(source=typed, rollup={"windows": [3]}), runner=spark), Provoked(spark)

    def stops(message, number, name, described=None):
        provoked.by(message, *shop.steps(number, described)[name])

    def write(table, partition, values):
        shop.sql(f"INSERT OVERWRITE TABLE {table} PARTITION ({partition}) SELECT {values}")

    for number in range(3):
        shop.put(number, [number, 9])
    shop.run(0, 2)
    published = shop.published()
    other = job(rollup={"windows": [3]}, source={"where": "country = 'uk'"})
    shop.execute(2, "create")
    stops("from the List step", 2, "store")
    shop.execute(2, "list")
    shop.execute(3, "list")
    stops("stored under another", 2, "stage", other)
    stops("stored under another", 2, "publish", other)
    stops("not staged", 3, "store")
    stops("beyond the days", 0, "publish", job(rollup={"windows": [1]}))
    shop.execute(3, "stage")
    stops("has no rows", 3, "store")

    texts = job(name="texts", id=[USER | {"expression": "device"}])
    shop.execute(2, "create", "list", described=texts)
    stops("not a plain", 2, "stage", texts)
    signed_zero = {"type": "string", "expression": "IF(user_id > 0, -0.0D, 1D)"}
    zeros = job(name="zeros", id=[USER | signed_zero])
    shop.execute(2, "create", "list", described=zeros)
    stops("has no exact text", 2, "stage", zeros)

    write("visits", "ds = '2024-2-28'", "1L, 'a', 'b', 'c'")
    stops("spells one of these days otherwise", 2, "list")
    shop.drop("visits", ds="2024-2-28")
    write("shop_days", "ds = 'erased_until'", f"NULL, NULL, NULL, {day(2)}L, NULL, NULL")
    stops("Keys were erased", 2, "stage")
    shop.drop("shop_days", ds="erased_until")
    shop.put(0, [0])
    shop.execute(2, "list")
    stops("has changed in", 2, "publish")
    shop.put(0, [0, 9])
    shop.execute(2, "stage")
    due = f"'{day(2)}', TRUE, ' seen.rows_1=2', FALSE, 3L, FALSE, FALSE, FALSE"
    write("shop_due", f"ds = '{day(2)}'", due)
    stops("may be expiring", 2, "store")

    shop.put(2, [2, 9, 10])
    shop.execute(2, "stage")
    stops("has no dense ID", 2, "store")
    write(DICTIONARY, "batch = 'x'", f"{BASE + 9}, 5L")
    stops("has changed since", 2, "number")
    stops("a key with two dense IDs", 2, "stage")
    write(DICTIONARY, "batch = 'x'", f"{BASE + 11}, 7L")
    stops("lost or repeated dense IDs", 2, "stage")
    shop.drop(DICTIONARY, batch="x")

    shop.execute(2, "stage", "number", "store")
    stops("unfinished or failed", 2, "publish")
    shop.drop(DICTIONARY, batch=shop.batch(2))
    stops("another dictionary", 2, "check")
    shop.drop("shop_bitmaps", ds=day(2))
    stops("has expired", 2, "publish")

    assert shop.published() == published
    assert not provoked.missed(step for its in shop.steps(2).values() for step in its)


def test_each_guard_of_a_report_stops_it(spark):
    def stops(message, name, number, described):
        script = jobs.plan(described, sales.day(number), publish_only=name == "Publish")
        provoked.by(message, next(step for step in script.steps if step.name.startswith(name)))

    described, provoked = sales.job(["gmv"], windows=["ytd"]), Provoked(spark)
    rows = [[sales.sale(number, cents=150)] for number in range(4)]
    shop = sales.Sales(described, *rows, runner=spark)
    shop.run(0, 3)
    shop.assert_exact([sales.day(3)])
    spark.run("ALTER TABLE shop_months DROP PARTITION (ds = '202403')")
    stops("A month is missing", "Publish", 3, described)

    shop.put(3, [])
    for step in jobs.plan(described, sales.day(3)).steps:
        if step.name.startswith(("Create", "List", "Stage")):
            spark.execute(step)
    stops("no longer has rows", "Store", 3, described)

    rounded = job(
        name="rounded",
        source={"table": "sales"},
        metric=[{"name": "whole", "sum": "amount", "type": "bigint"}],
    )
    with pytest.raises(McbitmapError, match="does not fit"):
        jobs.run(rounded, spark, sales.day(0))


def test_a_source_query_fails_on_a_late_row_and_on_no_other_day(spark):
    rows = [(0, 0, 1), (0, 0, 2), (1, 0, 3), (1, 1, 4)]
    columns = [{"happened": day(m), "user_id": user, "ds": day(n)} for n, m, user in rows]
    spark.load("visits", pa.Table.from_pylist(columns), "ds")
    query = "SELECT happened AS ds, user_id FROM visits WHERE ds IN (${days})"
    late = job(source={"table": None, "query": query}, rollup={"dimensions": {}, "windows": [1]})
    jobs.run(late, spark, day(0))
    assert jobs.query(late, spark, day(0), day(0))["user_id_uv"].to_pylist() == [2]
    with pytest.raises(McbitmapError, match="is not the day being read"):
        jobs.run(late, spark, day(1))


def test_printed_steps_read_only_the_days_that_are_due(spark):
    def stage_bytes():
        spark.costs.clear()
        shop.execute(0, "stage")
        return spark.costs[-1].bytes_read

    shop = Shop(job(rollup={"dimensions": {}, "windows": [1]}), runner=spark)
    shop.put(0, [1, 2])
    shop.execute(0, "create")
    before = stage_bytes()
    for number in range(1, 4):
        shop.put(-number, range(50_000))
    # As on MaxCompute, a subquery that picks partitions then runs by itself.
    setting = "spark.sql.optimizer.dynamicPartitionPruning.reuseBroadcastOnly"
    spark.session.conf.set(setting, "false")
    try:
        pruned = stage_bytes()
    finally:
        spark.session.conf.unset(setting)
    assert pruned < 2 * before < stage_bytes()
