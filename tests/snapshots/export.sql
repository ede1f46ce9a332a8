SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;
SET odps.sql.python.version=cp311;
SET odps.isolation.session.enable=true;
SET odps.pypy.enabled=false;
SET odps.sql.udf.python.memory=1024;
SET odps.sql.executionengine.batch.rowcount=512;

-- Create aircraft_tailnum_clickhouse
CREATE TABLE IF NOT EXISTS `aircraft_tailnum_clickhouse` (
    `row_kind` STRING,
    `revision` BIGINT,
    `carrier` STRING,
    `origin` STRING,
    `shard` BIGINT,
    `ids` STRING,
    `uv` BIGINT,
    `member_checksum` BIGINT,
    `dense_id` BIGINT,
    `source_key` STRING
)
COMMENT 'mcbitmap export for clickhouse'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 37231;

-- Export ${bizdate} for clickhouse
WITH
-- Each day's finest cells, cut into shards.
stored_cells AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE `ds` = '${bizdate}'
        AND `ds` >= '20130101'
        AND `row_kind` = 'cell'
        AND `id_column` IN ('tailnum')
),
-- Each cell as text, with the checksum of its members.
encoded AS (
    SELECT
        `carrier`, `origin`, `shard`,
        MAX(`ids`) AS `ids`,
        MAX(`uv`) AS `uv`,
        SUM((`dense_id` * 1540483477 % 2147483629) * (`dense_id` * 1540483477 % 2147483629) % 2147483587)
            AS `member_checksum`
    FROM (
        SELECT
            `carrier`, `origin`, `shard`,
            REPLACE(REPLACE(BASE64(bitmap_export(`ids`, 'clickhouse32')), '\r', ''), '\n', '') AS `ids`,
            bitmap_cardinality(`ids`) AS `uv`,
            CAST(0 AS BIGINT) AS `dense_id`
        FROM stored_cells
        UNION ALL
        SELECT
            `carrier`, `origin`, `shard`,
            CAST(NULL AS STRING) AS `ids`,
            CAST(NULL AS BIGINT) AS `uv`,
            `dense_id`
        FROM stored_cells
        LATERAL VIEW bitmap_explode(`ids`) m AS `dense_id`
    ) parts
    GROUP BY `carrier`, `origin`, `shard`
),
-- The record of each day that was run.
stored_records AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE `ds` = '${bizdate}'
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The day's revision, and how many keys the dictionary had when it was stored.
mark AS (
    SELECT `ds`, `revision`, `tailnum_highest_id` AS `highest_id`
    FROM stored_records
),
-- Read the dictionary.
entries AS (
    SELECT /*+ MAPJOIN(s) */ CAST(`key` AS STRING) AS `key`, `dense_id`
    FROM `aircraft_tailnum_dictionary`
    JOIN (
        -- Fail unless the dense IDs run from 1 with no repeat.
        SELECT COUNT(*) AS `entries`
        FROM `aircraft_tailnum_dictionary`
        WHERE `batch` > ''
        HAVING FAILIF(
            IF(COUNT(*) > 4000000000, TRUE,
                COALESCE(SUM(`dense_id`), 0) <> ((COUNT(*) + 1) DIV 2) * (COUNT(*) + 1 - COUNT(*) % 2))
            OR COALESCE(MAX(`dense_id`), 0) <> COUNT(*),
            'The dictionary aircraft_tailnum_dictionary has lost or repeated dense IDs, or is over 4 billion keys. If it had two writers, drop the batch that was written last, and run that writer again. If it lost a partition, restore it or rebuild it.'
        )
    ) s ON 1 = 1
    WHERE `batch` > ''
),
-- The highest dense ID that earlier days' exports hold.
earlier AS (
    SELECT MIN(`highest_id`) AS `highest_id`
    FROM (
        SELECT COALESCE(MAX(`tailnum_highest_id`), 0) AS `highest_id`
        FROM `aircraft_days`
        WHERE `ds` < '${bizdate}'
        UNION ALL
        SELECT COALESCE(MAX(`dense_id`), 0) AS `highest_id`
        FROM `aircraft_tailnum_clickhouse`
        WHERE `ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -31, 'dd'), 'yyyymmdd') AND '${bizdate}'
            AND `ds` < '${bizdate}'
            AND `row_kind` = 'day'
    ) marks
),
-- The keys to export.
new_keys AS (
    SELECT /*+ MAPJOIN(m, e) */ d.`dense_id`, d.`key`
    FROM entries d
    JOIN mark m ON d.`dense_id` <= m.`highest_id`
    JOIN earlier e ON d.`dense_id` > e.`highest_id`
    WHERE d.`key` IS NOT NULL
),
-- The number of cells as uv, and erased keys as shard.
manifest AS (
    SELECT /*+ MAPJOIN(e) */ `uv`, `shard`
    FROM (
        SELECT COUNT(*) AS `uv`
        FROM stored_cells
    ) c
    JOIN (
        SELECT COUNT(*) AS `shard`
        FROM `aircraft_tailnum_dictionary`
        WHERE `batch` > ''
            AND `key` IS NULL
    ) e ON 1 = 1
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE `ds` = '${bizdate}'
        AND `ds` >= '20130101'
        AND `row_kind` = 'marker'
),
-- Count each batch's entries, and read its name.
batches AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`
    FROM `aircraft_tailnum_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- Read the dictionary.
entries_2 AS (
    SELECT CAST(`key` AS STRING) AS `key`, `dense_id`, `batch`
    FROM `aircraft_tailnum_dictionary`
    WHERE `batch` LIKE '%@%@%'
),
-- Hash each entry.
hashed_entries AS (
    SELECT
        `batch`, `dense_id`,
        ((CAST(CONV(SUBSTR(MD5(`key`), 1, 8), 16, 10) AS BIGINT) % 2147483629 * 1540483477)
            ^ (`dense_id` * 2027808487)) % 2147483629 AS `mixed`
    FROM entries_2
),
-- Add up the digest of each batch with no erased key.
batch_digests AS (
    SELECT
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`,
        SUM(`mixed` * `mixed` % 2147483629) AS `found`
    FROM hashed_entries
    GROUP BY `batch`
    HAVING COUNT(`mixed`) = COUNT(*)
),
-- Batches whose keys changed.
altered AS (
    SELECT `first_id`
    FROM batch_digests
    WHERE `found` <> `digest`
),
-- Read the dictionary.
entries_3 AS (
    SELECT CAST(`key` AS STRING) AS `key`, `dense_id`, `batch`
    FROM `aircraft_tailnum_dictionary`
    WHERE NOT `batch` LIKE '%@%@%'
),
-- Hash each entry.
hashed_entries_2 AS (
    SELECT
        `batch`, `dense_id`,
        ((CAST(CONV(SUBSTR(MD5(`key`), 1, 8), 16, 10) AS BIGINT) % 2147483629 * 1540483477)
            ^ (`dense_id` * 2027808487)) % 2147483629 AS `mixed`
    FROM entries_3
),
-- The entries of unsealed batches. The row of NULLs keeps the mark when none is left.
unsealed AS (
    SELECT `dense_id`, `mixed` * `mixed` % 2147483629 AS `term`
    FROM hashed_entries_2
    UNION ALL
    SELECT NULL AS `dense_id`, NULL AS `term`
),
-- What was last recorded of the unsealed entries.
adopted_marks AS (
    SELECT
        `tailnum_highest_id` AS `highest_id`,
        `tailnum_digest` AS `digest`,
        IF(`ds` = 'keys_tailnum', `source_rows`, 0) AS `erased`,
        IF(`ds` = 'keys_tailnum', 1, 0) AS `is_own`
    FROM `aircraft_days`
    WHERE `ds` = 'keys_tailnum'
    ORDER BY `is_own` DESC, `highest_id` DESC
    LIMIT 1
),
-- One row, even if there is no record.
adopted_mark AS (
    SELECT
        MAX(`highest_id`) AS `highest_id`,
        MAX(`digest`) AS `digest`,
        MAX(`erased`) AS `erased`
    FROM adopted_marks
),
-- Add them up, and also those under the mark.
unsealed_totals AS (
    SELECT /*+ MAPJOIN(m) */
        COALESCE(MAX(t.`dense_id`), 0) AS `highest_id`,
        COALESCE(SUM(`term`), 0) AS `digest`,
        COUNT(IF(t.`dense_id` IS NOT NULL AND `term` IS NULL, 1, NULL)) AS `erased`,
        COALESCE(SUM(IF(t.`dense_id` <= m.`highest_id`, `term`, 0)), 0) AS `old_digest`,
        COUNT(IF(t.`dense_id` <= m.`highest_id` AND t.`dense_id` IS NOT NULL AND `term` IS NULL, 1, NULL))
            AS `old_erased`,
        MAX(m.`digest`) AS `marked_digest`,
        MAX(m.`erased`) AS `marked_erased`
    FROM unsealed t
    JOIN adopted_mark m ON 1 = 1
),
-- A row if unsealed keys changed.
adopted AS (
    SELECT `highest_id`
    FROM unsealed_totals
    WHERE COALESCE(`marked_digest` <> `old_digest` AND `marked_erased` = `old_erased`, FALSE)
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM stored_records r
    FULL OUTER JOIN stored_markers m ON r.`ds` = m.`ds`
    GROUP BY r.`ds`
    HAVING NOT FAILIF(
        COUNT(IF(r.`format_version` <> 2 OR REGEXP_REPLACE(r.`layout`, CONCAT(
            ' (source.name=609960a4|source.rows=c0597c3f|job.functions=daa0eec6',
            '|job.settings=cf1cbb66|tailnum_uv=35ab2f2b|carrier=53b97c2b|origin=8a3938e3)'
        ), '')
            RLIKE ' (source.name|source.rows|job.functions|job.settings|tailnum_uv|carrier|origin)=', 1, NULL)) > 0,
        'The days of aircraft were stored under another job file or format. Run one day with mcbitmap run, which migrates the tables of an earlier release or says what differs in the job file. Then print this SQL again.'
    )
    OR NOT FAILIF(
        COUNT(IF(m.`ds` IS NOT NULL AND NOT (m.`revision` <=> r.`revision` AND m.`source_rows` <=> r.`source_rows`
            AND m.`tailnum_highest_id` <=> r.`tailnum_highest_id` AND m.`tailnum_digest` <=> r.`tailnum_digest`
            AND SUBSTR(m.`layout`, 22) = SUBSTR(r.`layout`, 22)), 1, NULL)) > 0,
        'This reads a day of aircraft_bitmaps whose run is unfinished or failed. mcbitmap audit lists such days. Run them again.'
    )
    OR NOT FAILIF(
        COUNT(IF(m.`ds` IS NULL, 1, NULL)) > 0,
        'This reads a day that has expired from aircraft_bitmaps, or was dropped. mcbitmap audit lists such days. Run them again, with --no-publish.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM stored_records
        WHERE NOT (`format_version` <> 2)
            AND (INSTR(`layout`, ' tailnum_uv=') = 0 OR INSTR(`layout`, ' carrier=') = 0
                OR INSTR(`layout`, ' origin=') = 0)
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'Some days of aircraft that this reads were stored without tailnum_uv or carrier or origin. mcbitmap audit lists them. Run those days again.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `days`
        FROM stored_records
    ) found
    WHERE NOT FAILIF(
        `days` <> 1,
        '${bizdate} was never run for aircraft. Run it, then export it.'
    )
    UNION ALL
    SELECT /*+ MAPJOIN(b) */ 1 AS `fault`
    FROM stored_records r
    LEFT OUTER JOIN batches b ON 1 = 1
    GROUP BY r.`ds`, r.`format_version`, r.`tailnum_highest_id`, r.`tailnum_digest`
    HAVING NOT FAILIF(
        r.`tailnum_highest_id` IS NOT NULL
            AND (r.`format_version` = 2 AND COALESCE(SUM(IF(b.`first_id` <= r.`tailnum_highest_id`, b.`digest`, 0)), 0)
            <> r.`tailnum_digest`
            OR COALESCE(SUM(b.`entries`), 0) < r.`tailnum_highest_id`),
        'Some days of aircraft were made with another dictionary: aircraft_tailnum_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM altered
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'Some days of aircraft were made with another dictionary: aircraft_tailnum_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM adopted
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'Some days of aircraft were made with another dictionary: aircraft_tailnum_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
    )
)
INSERT OVERWRITE TABLE `aircraft_tailnum_clickhouse` PARTITION (`ds`)
SELECT /*+ MAPJOIN(m) */
    'cell' AS `row_kind`,
    m.`revision`, s.`carrier`, s.`origin`, s.`shard`, s.`ids`, s.`uv`, s.`member_checksum`, NULL AS `dense_id`,
    NULL AS `source_key`, m.`ds`
FROM encoded s
JOIN mark m ON 1 = 1
UNION ALL
SELECT /*+ MAPJOIN(m) */
    'key' AS `row_kind`,
    m.`revision`, NULL AS `carrier`, NULL AS `origin`, NULL AS `shard`, NULL AS `ids`, NULL AS `uv`,
    NULL AS `member_checksum`, s.`dense_id`,
    s.`key` AS `source_key`,
    m.`ds`
FROM new_keys s
JOIN mark m ON 1 = 1
UNION ALL
SELECT /*+ MAPJOIN(m) */
    'day' AS `row_kind`,
    m.`revision`, NULL AS `carrier`, NULL AS `origin`, s.`shard`, NULL AS `ids`, s.`uv`, NULL AS `member_checksum`,
    m.`highest_id` AS `dense_id`,
    NULL AS `source_key`, m.`ds`
FROM manifest s
JOIN mark m ON 1 = 1
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `row_kind`, NULL AS `revision`, NULL AS `carrier`, NULL AS `origin`, NULL AS `shard`, NULL AS `ids`,
    NULL AS `uv`, NULL AS `member_checksum`, NULL AS `dense_id`, NULL AS `source_key`, NULL AS `ds`
FROM guards;
