-- ddl
-- These scripts need StarRocks 3.1.7 or later.
CREATE TABLE IF NOT EXISTS `aircraft_tailnum_bitmaps` (
    `ds` VARCHAR(8) NOT NULL,
    `carrier` VARCHAR(65533),
    `origin` VARCHAR(65533),
    `shard` BIGINT NOT NULL,
    `ids` BITMAP BITMAP_UNION
)
AGGREGATE KEY (ds, `carrier`, `origin`, shard)
PARTITION BY (ds)
DISTRIBUTED BY HASH (shard) BUCKETS 8;

CREATE TABLE IF NOT EXISTS `aircraft_tailnum_keys` (
    `dense_id` BIGINT NOT NULL,
    `tailnum` VARCHAR(65533) NOT NULL
)
UNIQUE KEY (dense_id)
DISTRIBUTED BY HASH (dense_id) BUCKETS 8;

CREATE TABLE IF NOT EXISTS `aircraft_tailnum_starrocks` (
    `ds` VARCHAR(8) NOT NULL,
    `row_kind` VARCHAR(65533),
    `revision` BIGINT,
    `carrier` VARCHAR(65533),
    `origin` VARCHAR(65533),
    `shard` BIGINT,
    `ids` VARCHAR(1048576),
    `uv` BIGINT,
    `member_checksum` BIGINT,
    `dense_id` BIGINT,
    `source_key` VARCHAR(65533)
)
DUPLICATE KEY (ds)
DISTRIBUTED BY HASH (shard, dense_id) BUCKETS 8;

-- load
SELECT
    assert_true(manifests = 1 AND cells_copied = cells_exported,
        'The copy of this day is absent or incomplete, so nothing was loaded') AS is_complete
FROM (
    SELECT
        COALESCE(SUM(CASE WHEN row_kind = 'day' THEN 1 ELSE 0 END), 0) AS manifests,
        COALESCE(SUM(CASE WHEN row_kind = 'day' THEN uv ELSE 0 END), 0) AS cells_exported,
        COALESCE(SUM(CASE WHEN row_kind = 'cell' THEN 1 ELSE 0 END), 0) AS cells_copied,
        COALESCE(SUM(CASE WHEN row_kind = 'day' THEN dense_id ELSE 0 END), 0) AS keys_needed,
        COALESCE(SUM(CASE WHEN row_kind = 'day' THEN COALESCE(shard, 0) ELSE 0 END), 0) AS keys_erased
    FROM (
        SELECT DISTINCT row_kind, `carrier`, `origin`, shard, uv, dense_id
        FROM `aircraft_tailnum_starrocks`
        WHERE ds = '${bizdate}'
            AND row_kind IN ('day', 'cell')
            AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_starrocks` WHERE ds = '${bizdate}')
    ) copied
) c;

INSERT OVERWRITE `aircraft_tailnum_bitmaps` PARTITION (ds = '${bizdate}')
SELECT ds, `carrier`, `origin`, shard, base64_to_bitmap(ids)
FROM (
    SELECT DISTINCT ds, `carrier`, `origin`, shard, ids
    FROM `aircraft_tailnum_starrocks`
    WHERE ds = '${bizdate}'
        AND row_kind IN ('cell')
        AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_starrocks` WHERE ds = '${bizdate}')
) copied;

-- dictionary
INSERT INTO `aircraft_tailnum_keys`
SELECT DISTINCT dense_id, source_key
FROM `aircraft_tailnum_starrocks`
WHERE ds = '${bizdate}'
    AND row_kind IN ('key')
    AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_starrocks` WHERE ds = '${bizdate}');

-- reconcile
WITH
-- What was exported, and what arrived.
totals AS (
    SELECT
        COALESCE(SUM(CASE WHEN row_kind = 'day' THEN 1 ELSE 0 END), 0) AS manifests,
        COALESCE(SUM(CASE WHEN row_kind = 'day' THEN uv ELSE 0 END), 0) AS cells_exported,
        COALESCE(SUM(CASE WHEN row_kind = 'cell' THEN 1 ELSE 0 END), 0) AS cells_copied,
        COALESCE(SUM(CASE WHEN row_kind = 'day' THEN dense_id ELSE 0 END), 0) AS keys_needed,
        COALESCE(SUM(CASE WHEN row_kind = 'day' THEN COALESCE(shard, 0) ELSE 0 END), 0) AS keys_erased
    FROM (
        SELECT DISTINCT row_kind, `carrier`, `origin`, shard, uv, dense_id
        FROM `aircraft_tailnum_starrocks`
        WHERE ds = '${bizdate}'
            AND row_kind IN ('day', 'cell')
            AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_starrocks` WHERE ds = '${bizdate}')
    ) copied
),
-- Exported figures are added and loaded members taken away, so a right cell comes to 0.
both_sides AS (
    SELECT DISTINCT `carrier`, `origin`, shard, uv, member_checksum
    FROM `aircraft_tailnum_starrocks`
    WHERE ds = '${bizdate}'
        AND row_kind IN ('cell')
        AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_starrocks` WHERE ds = '${bizdate}')
    UNION ALL
    SELECT
        `carrier`, `origin`, shard,
        -1 AS uv,
        -((unnest_bitmap * 1540483477 % 2147483629) * (unnest_bitmap * 1540483477 % 2147483629) % 2147483587)
            AS member_checksum
    FROM `aircraft_tailnum_bitmaps`, unnest_bitmap(ids)
    WHERE ds = '${bizdate}'
),
-- How many cells do not.
wrong AS (
    SELECT COUNT(*) AS cells_wrong
    FROM (
        SELECT `carrier`, `origin`, shard
        FROM both_sides
        GROUP BY `carrier`, `origin`, shard
        HAVING SUM(uv) <> 0 OR SUM(member_checksum) <> 0
    ) w
),
-- How many of the keys that the day needs were loaded.
known AS (
    SELECT COUNT(DISTINCT k.dense_id) AS keys_loaded
    FROM `aircraft_tailnum_keys` k
    CROSS JOIN totals t
    WHERE k.dense_id <= t.keys_needed
)
SELECT
    CASE WHEN manifests = 1 AND cells_copied = cells_exported AND cells_wrong = 0
        AND keys_loaded + keys_erased >= keys_needed THEN 'ok' ELSE 'MISMATCH' END AS verdict,
    cells_exported, cells_copied, cells_wrong, keys_needed, keys_loaded
FROM totals
CROSS JOIN wrong
CROSS JOIN known;

-- sample
SELECT `carrier`, SUM(shard_uv) AS uv
FROM (
    SELECT `carrier`, bitmap_union_count(ids) AS shard_uv
    FROM `aircraft_tailnum_bitmaps`
    WHERE ds = '${bizdate}'
    GROUP BY `carrier`, shard
) shards
GROUP BY `carrier`;
