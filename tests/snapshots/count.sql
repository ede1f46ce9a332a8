SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;
SET odps.sql.validate.orderby.limit=false;
SET odps.sql.python.version=cp311;
SET odps.isolation.session.enable=true;
SET odps.pypy.enabled=false;
SET odps.sql.udf.python.memory=1024;
SET odps.sql.executionengine.batch.rowcount=512;

-- Count the cube
WITH
-- The rows to count.
source_rows AS (
    SELECT `origin`, `carrier`, `tailnum`
    FROM `events`
),
-- One row for each key in each finest cell.
cell_keys AS (
    SELECT
        `origin`, `carrier`, `tailnum`,
        IF(`tailnum` IS NOT NULL, ABS(COALESCE(HASH(CAST(`tailnum` AS STRING)), 0) % 61), NULL) AS `bucket`
    FROM source_rows
    GROUP BY `origin`, `carrier`, `tailnum`
),
-- Gives each key a small number of its own, which a bitmap can hold.
ranked AS (
    SELECT
        *,
        DENSE_RANK() OVER (PARTITION BY `bucket` ORDER BY `tailnum`) * 61L + `bucket` AS `dense_id`
    FROM cell_keys
),
-- A bitmap of those numbers for each finest cell, cut into shards by range.
cell_bitmaps AS (
    SELECT
        `origin`, `carrier`,
        COALESCE(`dense_id`, 0) DIV 1048576 AS `shard`,
        bitmap_counter(`dense_id`) AS `ids`
    FROM ranked
    GROUP BY `origin`, `carrier`, COALESCE(`dense_id`, 0) DIV 1048576
),
-- Unites the bitmaps for each grouping set, and counts each shard.
shard_counts AS (
    SELECT
        `origin`, `carrier`,
        CAST(GROUPING_ID(`origin`, `carrier`) AS BIGINT) AS `grouping_id`,
        bitmap_merge_cardinality(`ids`) AS `in_shard`
    FROM cell_bitmaps
    GROUP BY `shard`, CUBE(`origin`, `carrier`)
),
-- Adds up the shards, which share no key.
counts AS (
    -- The set () and the HAVING only serve to give a grand total on no input.
    SELECT
        `origin`, `carrier`, `grouping_id`,
        COALESCE(SUM(`in_shard`), 0) AS `tailnum_uv`
    FROM shard_counts
    GROUP BY GROUPING SETS ((`origin`, `carrier`, `grouping_id`), ())
    HAVING GROUPING(`grouping_id`) = 0 OR COUNT(*) = 0
)
SELECT
    `origin`, `carrier`,
    CAST(COALESCE(`grouping_id`, 3) AS BIGINT) AS `grouping_id`,
    `tailnum_uv`
FROM counts
ORDER BY `grouping_id`, `origin`, `carrier`;
