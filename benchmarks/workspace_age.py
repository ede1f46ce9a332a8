"""Leaves stored tables as a year of nights would have, without running those nights."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mcbitmap.rollup.cache import Cache
from mcbitmap.rollup.cache.layout import DENSE_ID, FREE_ID, KEY, LAST_DAY, ONLY_PART
from mcbitmap.rollup.cache.numbering import BUCKETS
from tests.witness.spark import Spark

from .visitors import day_name, keys_of

YEAR = 365


def age(spark: Spark, cache: Cache, visitors: Sequence[np.ndarray], last: int, nights: int = YEAR):
    """Gives a cache of bitmaps its numbering, as of `last` days ago. A refresh then uses it."""
    path = spark.folder / "aged.parquet"
    pq.write_table(_entries(visitors, cache.days, range(last + nights - 1, last - 1, -1)), path)
    entries = spark.session.read.parquet(str(path))
    entries.createOrReplaceTempView("aged")
    numbering = cache.layout.numbering
    items = (
        name if name in entries.columns else "NULL"
        for name in cache.tables[numbering.plain].columns
    )
    spark.run(cache.create())
    spark.session.sql(
        f"INSERT OVERWRITE TABLE {numbering} PARTITION ({ONLY_PART}) "
        f"SELECT {', '.join(items)} FROM aged"
    )
    spark.session.catalog.dropTempView("aged")


def as_if_nightly(spark: Spark, table: str) -> None:
    """Storing all days at once leaves each in dozens of small files, which a night does not."""
    rows = spark.session.table(table)
    rows.repartition(rows.columns[-1]).write.insertInto(table, overwrite=True)


def _entries(by_day: Sequence[np.ndarray], days_kept: int, nights: range) -> pa.Table:
    """Each night offers its visitors the lowest free IDs, and then frees those out of range."""
    everyone = max(int(visitors.max()) for visitors in by_day) + 1
    buckets = np.random.default_rng(0).integers(BUCKETS, size=everyone, dtype=np.int16)
    ids, last_seen, live = np.zeros(everyone, np.int64), np.zeros(everyone, np.int16), np.arange(0)
    slots = days_kept * len(by_day[0]) // BUCKETS + 100
    is_free, highest = np.ones((BUCKETS, slots), bool), np.zeros(BUCKETS, np.int64)
    is_free[:, 0] = False
    for days_ago in nights:
        # The order of their keys has nothing to do with their age.
        visitors = np.random.default_rng(days_ago).permutation(by_day[days_ago])
        visitors = visitors[np.argsort(buckets[visitors], kind="stable")]
        own = buckets[visitors]
        free_buckets, free_slots = np.nonzero(is_free)
        places = np.arange(len(own)) - np.searchsorted(own, own)
        offers = free_slots[np.searchsorted(free_buckets, own) + places] * BUCKETS + own
        np.maximum.at(highest, own, offers)
        is_new = ids[visitors] == 0
        ids[visitors[is_new]], is_free[own[is_new], offers[is_new] // BUCKETS] = offers[is_new], 0
        last_seen[visitors], live = days_ago, np.append(live, visitors[is_new])
        is_old = last_seen[live] >= days_ago + days_kept
        freed = ids[live[is_old]]
        is_free[freed % BUCKETS, freed // BUCKETS] = True
        ids[live[is_old]], live = 0, live[~is_old]
    every_id = np.arange(BUCKETS, highest.max() + 1)
    free = np.setdiff1d(every_id[every_id <= highest[every_id % BUCKETS]], ids[live])
    days = pa.array([day_name(days_ago) for days_ago in range(len(by_day))]).take(last_seen[live])
    entries = pa.table({KEY: keys_of(live), DENSE_ID: ids[live], LAST_DAY: days})
    return pa.concat_tables([entries, pa.table({FREE_ID: free})], promote_options="default")
