"""Dictionaries that earlier releases wrote, or that have grown old."""

import gzip
import re
from pathlib import Path

import pytest

from mcbitmap import jobs
from mcbitmap.core.query import Select
from mcbitmap.core.render import render
from mcbitmap.densify import Keys, densify, encode
from mcbitmap.jobs.job_file import read_job
from mcbitmap.local import Warehouse
from mcbitmap.rollup.nightly import Period
from mcbitmap.rollup.nightly.stored.old_formats import adopt
from mcbitmap.rollup.nightly.stored.tables import Tables
from tests.released.write import HERE
from tests.rollup.nightly.shop import BASE, DICTIONARY, Shop, day, job

SMALL = {"dimensions": {}, "windows": [3]}


def entries(warehouse, table):
    rows = warehouse.query(f"SELECT dense_id, `key` FROM {table} WHERE batch > ''")
    return dict(zip(*rows.to_pydict().values(), strict=True))


@pytest.mark.parametrize(("release", "file"), [("4157353", "shop"), ("6226b0a", "orders")])
@pytest.mark.sweep
def test_densify_and_forget_work_on_a_released_dictionary(tmp_path, release, file):
    described = read_job(HERE / f"{file}.toml")
    dictionary = described.dictionary(described.id_of("user_id"))
    (tmp_path / "w").write_bytes(
        gzip.decompress((HERE / f"{release}_warehouse.db.gz").read_bytes())
    )
    with Warehouse(tmp_path / "w", fast=True) as warehouse:
        before = entries(warehouse, dictionary.table)
        warehouse.load("more", [{"k": 5}, {"k": before[2]}])
        warehouse.run(densify("more", "k", "bigint", dictionary.table, batch="20240305"))
        encoded = warehouse.query(encode(dictionary, Keys.of("more", "k")))
        assert sorted(encoded["dense_id"].to_pylist()) == [2, len(before) + 1]
        assert entries(warehouse, dictionary.table) == before | {len(before) + 1: 5}

        jobs.run(described, warehouse, "20240307")
        grown = entries(warehouse, dictionary.table)
        assert before.items() <= grown.items()
        assert jobs.forget(described, warehouse, [before[1], 5], id="user_id").erased == 2
        assert entries(warehouse, dictionary.table) == grown | {1: None, len(before) + 1: None}
        assert "other dictionary" not in jobs.audit(described, warehouse).days


@pytest.mark.parametrize("first", ["run", "forget"])
def test_a_clustered_dictionary_goes_on(first):
    shop = Shop(job(rollup=SMALL), fast=True)
    shop.sql(
        f"CREATE TABLE {DICTIONARY} (`key` BIGINT, dense_id BIGINT) PARTITIONED BY (batch STRING) "
        "CLUSTERED BY (`key`) SORTED BY (`key`) INTO 8 BUCKETS;"
        f"INSERT OVERWRITE TABLE {DICTIONARY} PARTITION (batch = 'old') SELECT {BASE + 1}L, 1L"
    )
    shop.put(0, [2])
    if first == "run":
        shop.run(0)
    assert jobs.forget(shop.job, shop.warehouse, [BASE + 1]).erased == 1
    if first == "forget":
        shop.run(0)
    assert entries(shop.warehouse, DICTIONARY) == {1: None, 2: BASE + 2}
    shop.assert_exact()


def test_adopt_and_audit_take_more_than_1000_days():
    shop = Shop(job(rollup=SMALL), fast=True)
    shop.put(0, [1])
    shop.run(0)
    tables = Tables.of(shop.job, {t: shop.warehouse.schema(t) for t in shop.warehouse.tables()})
    for part in Period(day(1), day(1001)).parts(500):
        markers = tables.bitmaps.rows(
            {"row_kind": "'marker'", "ds": "`ds`"}, Select([], part.calendar)
        )
        shop.sql(render(tables.bitmaps.overwrite(markers)))
    shop.sql(adopt(tables, shop.job.id[0], of_format_1=True).sql)
    assert len(set().union(*shop.audit().days.values())) == 1002


def test_the_manuals_merge_keeps_every_dense_id():
    page = (Path(__file__).parents[2] / "docs/densify.md").read_text()
    with Warehouse() as warehouse:
        warehouse.load("facts", [{"k": k} for k in (7, 8, 9)])
        for key in (9, 8):
            warehouse.run(densify("facts", "k", "bigint", "user_ids", f"k = {key}", batch="a"))
        warehouse.run(re.search(r"```sql\n(.*?)```", page, re.DOTALL)[1])
        assert len(warehouse.partitions("user_ids")) == 1
        warehouse.run(densify("facts", "k", "bigint", "user_ids", batch="a"))
        assert entries(warehouse, "user_ids") == {1: 9, 2: 8, 3: 7}
