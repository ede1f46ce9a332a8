SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;
SET odps.sql.python.version=cp311;
SET odps.isolation.session.enable=true;
SET odps.pypy.enabled=false;
SET odps.sql.udf.python.memory=1024;
SET odps.sql.executionengine.batch.rowcount=512;

-- Create lapsed
CREATE TABLE IF NOT EXISTS `lapsed` (
    `tailnum` STRING
)
COMMENT 'mcbitmap audience'
LIFECYCLE 37231;

-- Write the audience to lapsed
WITH
-- Each day's finest cells, cut into shards.
stored_cells AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE (`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -29, 'dd'), 'yyyymmdd') AND '${bizdate}')
        AND `ds` >= '20130101'
        AND `row_kind` = 'cell'
        AND `id_column` IN ('tailnum')
),
-- Each day's tailnum, over all dimensions.
stored_totals AS (
    SELECT `ds`, `id_column`, `shard`, `day_ids` AS `ids`
    FROM `aircraft_bitmaps`
    WHERE (`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -6, 'dd'), 'yyyymmdd') AND '${bizdate}')
        AND `ds` >= '20130101'
        AND `row_kind` = 'total'
        AND `id_column` IN ('tailnum')
),
-- Each bitmap, under each set that takes it.
picked AS (
    SELECT
        `shard`,
        IF(`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -29, 'dd'), 'yyyymmdd') AND '${bizdate}'
            AND `origin` = 'JFK', `ids`, NULL) AS `set_1`,
        CAST(NULL AS BINARY) AS `set_2`
    FROM stored_cells
    WHERE `ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -29, 'dd'), 'yyyymmdd') AND '${bizdate}'
        AND `origin` = 'JFK'
    UNION ALL
    SELECT
        `shard`,
        CAST(NULL AS BINARY) AS `set_1`,
        IF(`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -6, 'dd'), 'yyyymmdd') AND '${bizdate}',
            `ids`, NULL) AS `set_2`
    FROM stored_totals
),
-- Unites each set's days.
shards AS (
    SELECT
        `shard`,
        bitmap_merge(`set_1`) AS `set_1`,
        bitmap_merge(`set_2`) AS `set_2`
    FROM picked
    GROUP BY `shard`
),
-- Combines the sets as the expression says.
audience AS (
    SELECT bitmap_andnot(`set_1`, `set_2`) AS `ids`
    FROM shards
),
-- A row for each dense ID of the audience.
members AS (
    SELECT `dense_id`
    FROM audience
    LATERAL VIEW bitmap_explode(`ids`) m AS `dense_id`
),
-- Looks up their keys.
decoded AS (
    SELECT d.`key`, i.`dense_id`
    FROM (
        -- The dense IDs to look up.
        SELECT `dense_id`
        FROM members
        WHERE `dense_id` IS NOT NULL
    ) i
    LEFT OUTER JOIN (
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
    ) d ON i.`dense_id` = d.`dense_id`
    WHERE CASE
        WHEN FAILIF(
            d.`dense_id` IS NULL,
            'A dense ID is not in aircraft_tailnum_dictionary: it came from another dictionary, or this one has lost rows.'
        )
        THEN d.`key` IS NOT NULL
    END
),
-- The record of each day that was run.
stored_records AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE ((`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -29, 'dd'), 'yyyymmdd') AND '${bizdate}')
        OR (`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -6, 'dd'), 'yyyymmdd') AND '${bizdate}'))
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE ((`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -29, 'dd'), 'yyyymmdd') AND '${bizdate}')
        OR (`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -6, 'dd'), 'yyyymmdd') AND '${bizdate}'))
        AND `ds` >= '20130101'
        AND `row_kind` = 'marker'
),
-- The record of each day that was run.
stored_records_2 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE (`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -29, 'dd'), 'yyyymmdd') AND '${bizdate}')
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The record of each day that was run.
stored_records_3 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE (`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -6, 'dd'), 'yyyymmdd') AND '${bizdate}')
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The record of each day that was run.
stored_records_4 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE `ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -29, 'dd'), 'yyyymmdd') AND '${bizdate}'
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The record of each day that was run.
stored_records_5 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE `ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -6, 'dd'), 'yyyymmdd') AND '${bizdate}'
        AND `ds` >= '20130101'
        AND `revision` > 0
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
entries AS (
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
    FROM entries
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
entries_2 AS (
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
    FROM entries_2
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
        FROM stored_records_2
        WHERE NOT (`format_version` <> 2)
            AND (INSTR(`layout`, ' tailnum_uv=') = 0 OR INSTR(`layout`, ' origin=') = 0)
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'Some days of aircraft that this reads were stored without tailnum_uv or origin. mcbitmap audit lists them. Run those days again.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM stored_records_3
        WHERE NOT (`format_version` <> 2)
            AND (INSTR(`layout`, ' tailnum_uv=') = 0)
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'Some days of aircraft that this reads were stored without tailnum_uv. mcbitmap audit lists them. Run those days again.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `days`
        FROM stored_records_4
    ) found
    WHERE NOT FAILIF(
        `days` <> IF('${bizdate}' < '20130101', 0,
            DATEDIFF(TO_DATE('${bizdate}', 'yyyymmdd'),
            TO_DATE(GREATEST(TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -29, 'dd'), 'yyyymmdd'), '20130101'),
            'yyyymmdd'), 'dd') + 1),
        'Some days of aircraft in these sets were never run. Run them, narrow the range, or give --missing-as-empty.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `days`
        FROM stored_records_5
    ) found
    WHERE NOT FAILIF(
        `days` <> IF('${bizdate}' < '20130101', 0,
            DATEDIFF(TO_DATE('${bizdate}', 'yyyymmdd'),
            TO_DATE(GREATEST(TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -6, 'dd'), 'yyyymmdd'), '20130101'),
            'yyyymmdd'), 'dd') + 1),
        'Some days of aircraft in these sets were never run. Run them, narrow the range, or give --missing-as-empty.'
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
INSERT OVERWRITE TABLE `lapsed`
SELECT `key` AS `tailnum`
FROM decoded
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT NULL AS `tailnum`
FROM guards;
