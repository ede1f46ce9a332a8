-- ddl
CREATE TABLE IF NOT EXISTS `aircraft_tailnum_bitmaps` (
    `ds` String,
    `carrier` Nullable(String),
    `origin` Nullable(String),
    `shard` Int64,
    `ids` AggregateFunction(groupBitmap, UInt32)
)
ENGINE = MergeTree PARTITION BY ds ORDER BY shard;

CREATE TABLE IF NOT EXISTS `aircraft_tailnum_keys` (
    `dense_id` Int64,
    `tailnum` String
)
ENGINE = ReplacingMergeTree ORDER BY dense_id;

CREATE TABLE IF NOT EXISTS `aircraft_tailnum_clickhouse` (
    `ds` String,
    `row_kind` Nullable(String),
    `revision` Nullable(Int64),
    `carrier` Nullable(String),
    `origin` Nullable(String),
    `shard` Nullable(Int64),
    `ids` Nullable(String),
    `uv` Nullable(Int64),
    `member_checksum` Nullable(Int64),
    `dense_id` Nullable(Int64),
    `source_key` Nullable(String)
)
ENGINE = MergeTree PARTITION BY ds ORDER BY tuple();

-- load
SELECT
    NOT throwIf(NOT (manifests = 1 AND cells_copied = cells_exported),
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
        FROM `aircraft_tailnum_clickhouse`
        WHERE ds = '${bizdate}'
            AND row_kind IN ('day', 'cell')
            AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_clickhouse` WHERE ds = '${bizdate}')
    ) copied
) c;

DROP TABLE IF EXISTS `aircraft_tailnum_draft_${bizdate}`;

CREATE TABLE `aircraft_tailnum_draft_${bizdate}` AS `aircraft_tailnum_bitmaps`;

INSERT INTO `aircraft_tailnum_draft_${bizdate}`
SELECT
    ds, `carrier`, `origin`, shard,
    CAST(base64Decode(assumeNotNull(ids)) AS AggregateFunction(groupBitmap, UInt32))
FROM (
    SELECT DISTINCT ds, `carrier`, `origin`, shard, ids
    FROM `aircraft_tailnum_clickhouse`
    WHERE ds = '${bizdate}'
        AND row_kind IN ('cell')
        AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_clickhouse` WHERE ds = '${bizdate}')
) copied;

INSERT INTO `aircraft_tailnum_draft_${bizdate}` (ds, shard) SELECT '${bizdate}', -1;

ALTER TABLE `aircraft_tailnum_bitmaps` REPLACE PARTITION '${bizdate}' FROM `aircraft_tailnum_draft_${bizdate}`;

ALTER TABLE `aircraft_tailnum_bitmaps` DELETE IN PARTITION '${bizdate}' WHERE shard = -1
SETTINGS mutations_sync = 1;

DROP TABLE `aircraft_tailnum_draft_${bizdate}`;

-- dictionary
INSERT INTO `aircraft_tailnum_keys`
SELECT DISTINCT dense_id, source_key
FROM `aircraft_tailnum_clickhouse`
WHERE ds = '${bizdate}'
    AND row_kind IN ('key')
    AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_clickhouse` WHERE ds = '${bizdate}')
EXCEPT
SELECT `dense_id`, `tailnum`
FROM `aircraft_tailnum_keys` FINAL
WHERE dense_id >= (
    SELECT MIN(dense_id)
    FROM (
        SELECT DISTINCT dense_id, source_key
        FROM `aircraft_tailnum_clickhouse`
        WHERE ds = '${bizdate}'
            AND row_kind IN ('key')
            AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_clickhouse` WHERE ds = '${bizdate}')
    )
);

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
        FROM `aircraft_tailnum_clickhouse`
        WHERE ds = '${bizdate}'
            AND row_kind IN ('day', 'cell')
            AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_clickhouse` WHERE ds = '${bizdate}')
    ) copied
),
-- Exported figures are added and loaded members taken away, so a right cell comes to 0.
both_sides AS (
    SELECT DISTINCT `carrier`, `origin`, shard, uv, member_checksum
    FROM `aircraft_tailnum_clickhouse`
    WHERE ds = '${bizdate}'
        AND row_kind IN ('cell')
        AND revision = (SELECT MAX(revision) FROM `aircraft_tailnum_clickhouse` WHERE ds = '${bizdate}')
    UNION ALL
    SELECT
        `carrier`, `origin`, shard,
        -1 AS uv,
        -((toInt64(dense_id) * 1540483477 % 2147483629) * (toInt64(dense_id) * 1540483477 % 2147483629) % 2147483587)
            AS member_checksum
    FROM `aircraft_tailnum_bitmaps` ARRAY JOIN bitmapToArray(ids) AS dense_id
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
    SELECT `carrier`, groupBitmapOr(ids) AS shard_uv
    FROM `aircraft_tailnum_bitmaps`
    WHERE ds = '${bizdate}'
    GROUP BY `carrier`, shard
) shards
GROUP BY `carrier`;
