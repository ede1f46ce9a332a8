SET odps.sql.decimal.odps2=true;
SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;
SET odps.stage.mapper.split.size=128;
SET odps.stage.reducer.mem=4096;

-- Create the dictionary analytics.user_dictionary
CREATE TABLE IF NOT EXISTS `analytics`.`user_dictionary` (
    `key` BIGINT,
    `dense_id` BIGINT
)
COMMENT 'mcbitmap dictionary, format 1. Append-only: never drop a partition.'
PARTITIONED BY (`batch` STRING)
LIFECYCLE 37231;

-- Create the dictionary analytics.shop_device_dictionary
CREATE TABLE IF NOT EXISTS `analytics`.`shop_device_dictionary` (
    `key` STRING,
    `dense_id` BIGINT
)
COMMENT 'mcbitmap dictionary, format 1. Append-only: never drop a partition.'
PARTITIONED BY (`batch` STRING)
LIFECYCLE 37231;

-- Create analytics.shop_stage
CREATE TABLE IF NOT EXISTS `analytics`.`shop_stage` (
    `id_column` STRING,
    `country` STRING,
    `channel` STRING,
    `is_member` BOOLEAN,
    `source_key` STRING,
    `dense_id` BIGINT,
    `source_rows` BIGINT,
    `pv` BIGINT,
    `gmv` DECIMAL(38,2),
    `buyers` BOOLEAN,
    `layout` STRING,
    `user_id_highest_id` BIGINT,
    `user_id_digest` BIGINT,
    `device_highest_id` BIGINT,
    `device_digest` BIGINT
)
COMMENT 'mcbitmap staged rows'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 3;

-- Create analytics.shop_bitmaps
CREATE TABLE IF NOT EXISTS `analytics`.`shop_bitmaps` (
    `row_kind` STRING,
    `id_column` STRING,
    `country` STRING,
    `channel` STRING,
    `is_member` BOOLEAN,
    `shard` BIGINT,
    `ids` BINARY,
    `day_ids` BINARY,
    `format_version` BIGINT,
    `layout` STRING,
    `revision` BIGINT,
    `source_rows` BIGINT,
    `user_id_highest_id` BIGINT,
    `user_id_digest` BIGINT,
    `device_highest_id` BIGINT,
    `device_digest` BIGINT,
    `pv` BIGINT,
    `gmv` DECIMAL(38,2)
)
COMMENT 'mcbitmap daily bitmaps'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 90;

-- Create analytics.shop_days
CREATE TABLE IF NOT EXISTS `analytics`.`shop_days` (
    `format_version` BIGINT,
    `layout` STRING,
    `revision` BIGINT,
    `source_rows` BIGINT,
    `user_id_highest_id` BIGINT,
    `user_id_digest` BIGINT,
    `device_highest_id` BIGINT,
    `device_digest` BIGINT
)
COMMENT 'mcbitmap record of the days run'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 37231;

-- Create analytics.shop_uv
CREATE TABLE IF NOT EXISTS `analytics`.`shop_uv` (
    `country` STRING,
    `channel` STRING,
    `is_member` BOOLEAN,
    `grouping_id` BIGINT,
    `window_days` BIGINT,
    `days_present` BIGINT,
    `user_id_uv` BIGINT,
    `device_uv` BIGINT,
    `buyers` BIGINT,
    `pv` BIGINT,
    `gmv` DECIMAL(18,2),
    `per_buyer` DOUBLE,
    `window_name` STRING,
    `revision` BIGINT
)
COMMENT 'mcbitmap results'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 90;

-- Create analytics.shop_due
CREATE TABLE IF NOT EXISTS `analytics`.`shop_due` (
    `day` STRING,
    `is_due` BOOLEAN,
    `seen` STRING,
    `is_changed` BOOLEAN,
    `least_rows` BIGINT,
    `is_held` BOOLEAN,
    `is_affected` BOOLEAN,
    `is_read` BOOLEAN
)
COMMENT 'mcbitmap days to store'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 3;

SET odps.sql.reshuffle.dynamicpt=false;

-- Adopt the keys that other writers added to analytics.user_dictionary
WITH
-- Read the dictionary.
entries AS (
    SELECT CAST(`key` AS BIGINT) AS `key`, `dense_id`, `batch`
    FROM `analytics`.`user_dictionary`
    WHERE NOT `batch` LIKE '%@%@%'
        AND FAILIF(
            NOT (CAST(CAST(`key` AS BIGINT) AS STRING) <=> CAST(`key` AS STRING)),
            'A key for analytics.user_dictionary is not a plain BIGINT, as with 007 or 1.5. Declare the key type as string.'
        )
),
-- Hash each entry.
hashed_entries AS (
    SELECT
        `batch`, `dense_id`,
        (((`key` & 9223372036854775807L) % 2147483629 * 1540483477)
            ^ (`dense_id` * 2027808487)) % 2147483629 AS `mixed`
    FROM entries
),
-- The entries of unsealed batches. The row of NULLs keeps the mark when none is left.
unsealed AS (
    SELECT `dense_id`, `mixed` * `mixed` % 2147483629 AS `term`
    FROM hashed_entries
    UNION ALL
    SELECT NULL AS `dense_id`, NULL AS `term`
),
-- What was last recorded of the unsealed entries.
adopted_marks AS (
    SELECT
        `user_id_highest_id` AS `highest_id`,
        `user_id_digest` AS `digest`,
        IF(`ds` = 'keys_user_id', `source_rows`, 0) AS `erased`,
        IF(`ds` = 'keys_user_id', 1, 0) AS `is_own`
    FROM `analytics`.`shop_days`
    WHERE `ds` = 'keys_user_id'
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
)
INSERT OVERWRITE TABLE `analytics`.`shop_days` PARTITION (`ds`)
SELECT
    NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`,
    `erased` AS `source_rows`,
    `highest_id` AS `user_id_highest_id`,
    `digest` AS `user_id_digest`,
    NULL AS `device_highest_id`, NULL AS `device_digest`,
    'keys_user_id' AS `ds`
FROM unsealed_totals
WHERE FAILIF(
    COALESCE(`marked_digest` <> `old_digest` AND `marked_erased` = `old_erased`, FALSE),
    'Some days of shop were made with another dictionary: analytics.user_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
);

-- List the days to store for 20240130 to 20240131
WITH
-- What the source had when each day was stored.
stored_days AS (
    SELECT
        `ds`,
        MAX(`source_rows`) AS `stored_rows`,
        NULLIF(MAX(IF(`layout` LIKE ' seen.%', CAST(REGEXP_EXTRACT(`layout`, 'rows_1=([0-9]+)', 1) AS BIGINT), -1L)),
            -1) AS `recorded_1`,
        COUNT(IF(`layout` LIKE ' seen.%' AND `layout` LIKE '%night=20240130-20240131', 1, NULL)) > 0 AS `was_mended`
    FROM `analytics`.`shop_days`
    WHERE `ds` >= TO_CHAR(DATEADD(TO_DATE('20231201', 'yyyymmdd'), -30, 'dd'), 'yyyymmdd')
        AND `ds` <= '20240331'
        AND `ds` >= '20240101'
    GROUP BY `ds`
),
-- The days asked for.
days AS (
    SELECT `ds`
    FROM VALUES ('20240130'), ('20240131') AS listed (`ds`)
),
-- Count the source's rows by day. Days that are stored or asked for are known.
all_days AS (
    SELECT
        REPLACE(CAST(`ds` AS STRING), '-', '') AS `ds`,
        COUNT(*) AS `rows_1`,
        0 AS `is_known`
    FROM `logs`.`visits`
    WHERE CAST(`ds` AS STRING) RLIKE '^([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2})$'
        AND REPLACE(CAST(`ds` AS STRING), '-', '') BETWEEN '20231201' AND '20240301'
    GROUP BY REPLACE(CAST(`ds` AS STRING), '-', '')
    UNION ALL
    SELECT `ds`, 0L AS `rows_1`, 1 AS `is_known`
    FROM stored_days
    UNION ALL
    SELECT `ds`, 0L AS `rows_1`, 1 AS `is_known`
    FROM days
),
-- Keep one row for each day.
counted_days AS (
    SELECT `ds`, SUM(`rows_1`) AS `rows_1`, MAX(`is_known`) AS `is_known`
    FROM all_days
    GROUP BY `ds`
),
-- Put each day's record beside its counts.
compared_days AS (
    SELECT c.*, s.`stored_rows`, s.`recorded_1`
    FROM counted_days c
    LEFT OUTER JOIN stored_days s ON c.`ds` = s.`ds`
),
-- Find where the known days and the source's days start.
placed_days AS (
    SELECT
        *,
        MIN(IF(`is_known` = 1, `ds`, NULL)) OVER () AS `first_known`,
        MAX(IF(`is_known` = 1, `ds`, NULL)) OVER () AS `last_known`,
        MIN(IF(`ds` BETWEEN '20231201' AND '20240301'
            AND ((`rows_1` = 0 AND COALESCE(`recorded_1`, `stored_rows`, 0) > 0)), `ds`, NULL)) OVER () AS `first_gone`,
        MIN(IF(`rows_1` > 0, `ds`, NULL)) OVER () AS `oldest_1`
    FROM compared_days
),
-- Say how each day has changed.
verdicts AS (
    SELECT
        *,
        (COALESCE(`ds` <= `oldest_1`, TRUE) OR `ds` > `first_gone`) AS `may_expire`,
        CASE
            WHEN NOT (`ds` BETWEEN '20231201' AND '20240301') THEN 'same'
            WHEN (`rows_1` = 0 AND COALESCE(`recorded_1`, `stored_rows`, 0) > 0 AND `ds` > `oldest_1`) THEN 'dropped'
            WHEN (`rows_1` = 0 AND COALESCE(`recorded_1`, `stored_rows`, 0) > 0) THEN 'gone'
            WHEN `rows_1` = 0 OR (`rows_1` = `recorded_1`) THEN 'same'
            WHEN `stored_rows` IS NULL AND `ds` > `first_known` AND `ds` < `last_known` THEN 'late'
            WHEN `stored_rows` IS NULL THEN 'same'
            WHEN (COALESCE(`ds` <= `oldest_1`, TRUE) OR `ds` > `first_gone`)
                AND (`rows_1` < COALESCE(`recorded_1`, `stored_rows`, 0)) THEN 'doubtful'
            ELSE 'changed'
        END AS `verdict`
    FROM placed_days
),
-- Days up to this one could bring erased keys back.
erasures AS (
    SELECT CAST(COALESCE(MAX(`source_rows`), 0) AS STRING) AS `last_old_day`
    FROM `analytics`.`shop_days`
    WHERE `ds` = 'erased_until'
),
-- A changed day is mended if these steps may store it again.
decided AS (
    SELECT /*+ MAPJOIN(s, e) */
        v.*,
        v.`ds` BETWEEN '20240130' AND '20240131' AS `is_asked`,
        `verdict` IN ('changed', 'doubtful', 'dropped')
            AND NOT (v.`ds` BETWEEN '20240130' AND '20240131') AS `is_stale`,
        NOT (v.`ds` BETWEEN '20240130' AND '20240131')
            AND `verdict` IN ('changed', 'late')
            AND v.`ds` >= '20230129'
            AND v.`ds` <= '20240302'
            AND v.`ds` >= '20240101'
            AND v.`ds` > e.`last_old_day` AS `is_mended`,
        COALESCE(s.`was_mended`, FALSE) AS `was_mended`
    FROM verdicts v
    LEFT OUTER JOIN stored_days s ON v.`ds` = s.`ds`
    JOIN erasures e ON 1 = 1
),
-- The records of the days that are not asked for.
other_days AS (
    SELECT *
    FROM `analytics`.`shop_days`
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND NOT (`ds` BETWEEN '20240130' AND '20240131')
        AND `revision` > 0
),
-- Count each batch's entries, and read its name.
batches AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`
    FROM `analytics`.`user_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- Count each batch's entries, and read its name.
batches_2 AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`
    FROM `analytics`.`shop_device_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM `logs`.`visits`
        WHERE CAST(`ds` AS STRING) RLIKE '^[-0-9 :./TZ+]+$'
            AND NOT CAST(`ds` AS STRING) RLIKE '^([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2})$'
            AND (CAST(`ds` AS STRING) RLIKE '^ *[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}' OR CONCAT(
                REGEXP_EXTRACT(CAST(`ds` AS STRING), '^ *([0-9]{4})', 1),
                LPAD(REGEXP_EXTRACT(CAST(`ds` AS STRING), '^ *[0-9]{4}[-/.]?([0-9]{1,2})', 1), 2, '0'),
                LPAD(REGEXP_EXTRACT(CAST(`ds` AS STRING), '^ *[0-9]{4}[-/.]?[0-9]{1,2}[-/.]?([0-9]{1,2})', 1), 2, '0')
            ) BETWEEN '20231231' AND '20240131')
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'logs.visits spells one of these days otherwise than yyyymmdd or yyyy-mm-dd, or with a time. Correct those values, or read the table through a view that converts them.'
    )
    UNION ALL
    SELECT /*+ MAPJOIN(b) */ 1 AS `fault`
    FROM other_days r
    LEFT OUTER JOIN batches b ON 1 = 1
    GROUP BY r.`ds`, r.`format_version`, r.`user_id_highest_id`, r.`user_id_digest`
    HAVING NOT FAILIF(
        r.`user_id_highest_id` IS NOT NULL
            AND (r.`format_version` = 2 AND COALESCE(SUM(IF(b.`first_id` <= r.`user_id_highest_id`, b.`digest`, 0)), 0)
            <> r.`user_id_digest`
            OR COALESCE(SUM(b.`entries`), 0) < r.`user_id_highest_id`),
        'Some days of shop were made with another dictionary: analytics.user_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
    )
    UNION ALL
    SELECT /*+ MAPJOIN(b) */ 1 AS `fault`
    FROM other_days r
    LEFT OUTER JOIN batches_2 b ON 1 = 1
    GROUP BY r.`ds`, r.`format_version`, r.`device_highest_id`, r.`device_digest`
    HAVING NOT FAILIF(
        r.`device_highest_id` IS NOT NULL
            AND (r.`format_version` = 2 AND COALESCE(SUM(IF(b.`first_id` <= r.`device_highest_id`, b.`digest`, 0)), 0)
            <> r.`device_digest`
            OR COALESCE(SUM(b.`entries`), 0) < r.`device_highest_id`),
        'Some days of shop were made with another dictionary: analytics.shop_device_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
    )
)
INSERT OVERWRITE TABLE `analytics`.`shop_due` PARTITION (`ds`)
SELECT
    `ds` AS `day`,
    `is_asked` OR `is_mended` AS `is_due`,
    CONCAT(' seen.rows_1=', CAST(`rows_1` AS STRING), IF(`is_mended`, ' seen.night=20240130-20240131', '')) AS `seen`,
    `is_mended` OR `verdict` = 'changed' OR (`rows_1` > 0 AND `verdict` <> 'doubtful') AS `is_changed`,
    IF(`is_mended` AND `may_expire` AND `recorded_1` IS NULL, COALESCE(`stored_rows`, 0L), 0L) AS `least_rows`,
    `is_stale` AND NOT `is_mended` AS `is_held`,
    NOT `is_asked`
        AND MAX(IF(`is_mended` OR `was_mended`, `ds`, NULL))
            OVER (ORDER BY `ds` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
            >= TO_CHAR(DATEADD(TO_DATE(`ds`, 'yyyymmdd'), -30, 'dd'), 'yyyymmdd') AS `is_affected`,
    `ds` >= TO_CHAR(DATEADD(TO_DATE(MIN(IF(`is_mended` OR `was_mended`, `ds`, NULL)) OVER (), 'yyyymmdd'), -30, 'dd'),
        'yyyymmdd') AS `is_read`,
    '20240130-20240131' AS `ds`
FROM decided
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `day`, NULL AS `is_due`, NULL AS `seen`, NULL AS `is_changed`, NULL AS `least_rows`, NULL AS `is_held`,
    NULL AS `is_affected`, NULL AS `is_read`, NULL AS `ds`
FROM guards;

-- Stage the rows of 20240130 to 20240131
WITH
-- Read the source's rows for these days.
events AS (
    SELECT
        REPLACE(CAST(`ds` AS STRING), '-', '') AS `ds`,
        CAST(`country` AS STRING) AS `country`,
        CAST(`channel` AS STRING) AS `channel`,
        CASE
            WHEN FAILIF(
                COALESCE(LOWER(CAST((member_level > 0) AS STRING)) NOT IN ('true', 'false'), FALSE),
                'A value of the dimension is_member is not a plain boolean. Declare it as string.'
            )
            THEN LOWER(CAST((member_level > 0) AS STRING)) = 'true'
        END AS `is_member`,
        CASE
            WHEN FAILIF(
                NOT (CAST(CAST(`user_id` AS BIGINT) AS STRING) <=> CAST(`user_id` AS STRING)),
                'A key for analytics.user_dictionary is not a plain BIGINT, as with 007 or 1.5. Declare the key type as string.'
            )
            THEN CAST(`user_id` AS BIGINT)
        END AS `user_id_uv`,
        CAST((LOWER(device_id)) AS STRING) AS `device_uv`,
        1L AS `pv`,
        CASE
            WHEN FAILIF(
                COALESCE(ABS(CAST(CAST((amount) AS DECIMAL(38,2)) AS DOUBLE) - CAST((amount) AS DOUBLE))
                    > 1e-15 * ABS(CAST((amount) AS DOUBLE)) + 1e-12, (amount) IS NOT NULL),
                'A value of the metric gmv does not fit decimal(18,2). Give it a wider type, or round it with CAST.'
            )
            THEN CAST((amount) AS DECIMAL(38,2))
        END AS `gmv`,
        (action = 'pay') AS `buyers`
    FROM `logs`.`visits`
    WHERE CAST(`ds` AS STRING) IN (
        SELECT `spelling`
        FROM `analytics`.`shop_due`
        LATERAL VIEW EXPLODE(ARRAY(`day`, TO_CHAR(TO_DATE(`day`, 'yyyymmdd'), 'yyyy-mm-dd'))) s AS `spelling`
        WHERE `ds` = '20240130-20240131'
            AND `is_due`
    )
        AND (is_bot = 0)
),
-- The rows to count.
source_rows AS (
    SELECT
        `ds`, `country`, `channel`, `is_member`, `user_id_uv`,
        IF(`buyers`, 1, 0) AS `in_buyers`,
        `device_uv`,
        `pv` AS `for_pv`,
        `gmv` AS `for_gmv`
    FROM events
),
-- One row for each key in each finest cell.
cell_keys AS (
    SELECT
        `ds`, `country`, `channel`, `is_member`, `user_id_uv`, `device_uv`,
        MAX(`in_buyers`) AS `in_buyers`,
        IF(GROUPING(`user_id_uv`) = 0, COUNT(*), NULL) AS `source_rows`,
        IF(GROUPING(`user_id_uv`) = 0, SUM(`for_pv`), NULL) AS `pv`,
        IF(GROUPING(`user_id_uv`) = 0, SUM(`for_gmv`), NULL) AS `gmv`,
        CASE WHEN GROUPING(`user_id_uv`) = 0 THEN 'user_id' WHEN GROUPING(`device_uv`) = 0 THEN 'device'
            END AS `id_column`,
        COALESCE(CAST(`user_id_uv` AS STRING), CAST(`device_uv` AS STRING)) AS `source_key`
    FROM source_rows
    GROUP BY `ds`, `country`, `channel`, `is_member`, GROUPING SETS ((`user_id_uv`), (`device_uv`))
),
-- Read the dictionary.
entries AS (
    SELECT CAST(`key` AS BIGINT) AS `key`, `dense_id`
    FROM `analytics`.`user_dictionary`
    WHERE `batch` > ''
        AND FAILIF(
            NOT (CAST(CAST(`key` AS BIGINT) AS STRING) <=> CAST(`key` AS STRING)),
            'A key for analytics.user_dictionary is not a plain BIGINT, as with 007 or 1.5. Declare the key type as string.'
        )
),
-- Read the dictionary.
entries_2 AS (
    SELECT CAST(`key` AS STRING) AS `key`, `dense_id`
    FROM `analytics`.`shop_device_dictionary`
    WHERE `batch` > ''
),
-- One join serves all the dictionaries, so that no row is shuffled twice.
all_entries AS (
    SELECT 0 AS `dictionary`, CAST(`key` AS STRING) AS `key`, `dense_id`
    FROM entries
    UNION ALL
    SELECT 1 AS `dictionary`, CAST(`key` AS STRING) AS `key`, `dense_id`
    FROM entries_2
),
-- The days to store, as the List step found them.
days AS (
    SELECT `day` AS `ds`, `seen`, `is_changed`, `least_rows`
    FROM `analytics`.`shop_due`
    WHERE `ds` = '20240130-20240131'
        AND `is_due`
),
-- Count each batch's entries, and read its name.
batches AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`,
        SUM(`dense_id`) AS `id_sum`
    FROM `analytics`.`user_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- The dictionary's size and digest.
dictionary_totals AS (
    SELECT
        COALESCE(SUM(`entries`), 0) AS `entries`,
        COALESCE(SUM(`digest`), 0) AS `digest`,
        COALESCE(SUM(`id_sum`), 0) AS `id_sum`
    FROM batches
),
-- Count each batch's entries, and read its name.
batches_2 AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`,
        SUM(`dense_id`) AS `id_sum`
    FROM `analytics`.`shop_device_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- The dictionary's size and digest.
dictionary_totals_2 AS (
    SELECT
        COALESCE(SUM(`entries`), 0) AS `entries`,
        COALESCE(SUM(`digest`), 0) AS `digest`,
        COALESCE(SUM(`id_sum`), 0) AS `id_sum`
    FROM batches_2
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `days`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
    ) found
    WHERE NOT FAILIF(
        `days` = 0,
        'analytics.shop_due has no list of days for 20240130 to 20240131. Run again, from the List step.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM `analytics`.`shop_days`
        WHERE `ds` > ''
            AND (`format_version` <> 2 OR REGEXP_REPLACE(`layout`, CONCAT(
                ' (source.name=b3c6a37c|source.rows=5fd3cd62|job.functions=daa0eec6',
                '|job.settings=cf1cbb66|user_id_uv=740d3a21|device_uv=f2321fa7|country=876ad996',
                '|channel=c0afd554|is_member=32ddf05f|buyers=070ecd3e|pv=5bf8058d|gmv=7927dc0f',
                '|per_buyer=ce08f464|columns.15.18.8.14=149608be|job.tables=54874180)'
            ), '')
                RLIKE CONCAT(
                ' (source.name|source.rows|job.functions|job.settings|user_id_uv|device_uv',
                '|country|channel|is_member|buyers|pv|gmv|per_buyer|columns.15.18.8.14',
                '|job.tables)='
            ))
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'The days of shop were stored under another job file or format. Run one day with mcbitmap run, which migrates the tables of an earlier release or says what differs in the job file. Then print this SQL again.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM `analytics`.`shop_days`
        WHERE `ds` = 'erased_until'
            AND `source_rows` >= CAST('20240130' AS BIGINT)
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'Keys were erased from shop, and storing 20240130 could bring them back. Erase those keys from the source, then run the days with --source-is-clean.'
    )
)
INSERT OVERWRITE TABLE `analytics`.`shop_stage` PARTITION (`ds`)
-- A known key is staged as its dense ID, and a new one as it is.
SELECT
    c.`id_column`, c.`country`, c.`channel`, c.`is_member`,
    IF(MAX(d.`dense_id`) IS NULL, CAST(c.`source_key` AS STRING), NULL) AS `source_key`,
    MAX(d.`dense_id`) AS `dense_id`,
    c.`source_rows`, c.`pv`, c.`gmv`,
    c.`in_buyers` = 1 AND c.`id_column` = 'user_id' AS `buyers`,
    NULL AS `layout`, NULL AS `user_id_highest_id`, NULL AS `user_id_digest`, NULL AS `device_highest_id`,
    NULL AS `device_digest`, c.`ds`
FROM cell_keys c
LEFT OUTER JOIN all_entries d ON c.`source_key` = d.`key`
    AND CASE c.`id_column` WHEN 'user_id' THEN 0 WHEN 'device' THEN 1 END = d.`dictionary`
GROUP BY c.`source_key`, c.`ds`, c.`id_column`, c.`country`, c.`channel`, c.`is_member`, c.`source_rows`, c.`pv`,
    c.`gmv`, c.`in_buyers`
HAVING FAILIF(
    COUNT(*) > 1,
    'A dictionary of shop has a key with two dense IDs. mcbitmap audit says which dictionary, and docs/job-recovery.md how to restore or rebuild it.'
)
UNION ALL
-- Every day gets this row, so that none keeps rows from an earlier run.
SELECT /*+ MAPJOIN(d1, d2) */
    NULL AS `id_column`, NULL AS `country`, NULL AS `channel`, NULL AS `is_member`, NULL AS `source_key`,
    NULL AS `dense_id`, NULL AS `source_rows`, NULL AS `pv`, NULL AS `gmv`, NULL AS `buyers`,
    CONCAT('80a3ab6e', days.`seen`) AS `layout`,
    d1.`entries` AS `user_id_highest_id`,
    d1.`digest` AS `user_id_digest`,
    d2.`entries` AS `device_highest_id`,
    d2.`digest` AS `device_digest`,
    days.`ds`
FROM days
JOIN dictionary_totals d1 ON 1 = 1
JOIN dictionary_totals_2 d2 ON 1 = 1
WHERE FAILIF(
    IF(d1.`entries` > 4000000000, TRUE,
        d1.`id_sum` <> ((d1.`entries` + 1) DIV 2) * (d1.`entries` + 1 - d1.`entries` % 2)),
    'The dictionary analytics.user_dictionary has lost or repeated dense IDs, or is over 4 billion keys. If it had two writers, drop the batch that was written last, and run that writer again. If it lost a partition, restore it or rebuild it.'
)
    AND FAILIF(
        IF(d2.`entries` > 4000000000, TRUE,
            d2.`id_sum` <> ((d2.`entries` + 1) DIV 2) * (d2.`entries` + 1 - d2.`entries` % 2)),
        'The dictionary analytics.shop_device_dictionary has lost or repeated dense IDs, or is over 4 billion keys. If it had two writers, drop the batch that was written last, and run that writer again. If it lost a partition, restore it or rebuild it.'
    )
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `id_column`, NULL AS `country`, NULL AS `channel`, NULL AS `is_member`, NULL AS `source_key`,
    NULL AS `dense_id`, NULL AS `source_rows`, NULL AS `pv`, NULL AS `gmv`, NULL AS `buyers`, NULL AS `layout`,
    NULL AS `user_id_highest_id`, NULL AS `user_id_digest`, NULL AS `device_highest_id`, NULL AS `device_digest`,
    NULL AS `ds`
FROM guards;

-- Number the new keys of analytics.user_dictionary
WITH
-- Keep each staged key that has no dense ID once.
new_keys AS (
    SELECT CAST(`source_key` AS BIGINT) AS `key`
    FROM `analytics`.`shop_stage`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_due`
    )
        AND `id_column` IN ('user_id')
        AND `source_key` IS NOT NULL
    GROUP BY `source_key`
),
-- Spread the keys over buckets, which are numbered in parallel.
bucketed AS (
    SELECT `key`, (`key` % 4099 + 4099) % 4099 AS `bucket`
    FROM new_keys
),
-- Count each bucket's keys.
bucket_sizes AS (
    SELECT `bucket`, COUNT(*) AS `size`
    FROM bucketed
    GROUP BY `bucket`
),
-- The dictionary's size and digest, as Stage saw them.
issued AS (
    SELECT MIN(`user_id_highest_id`) AS `entries`, MIN(`user_id_digest`) AS `digest`
    FROM `analytics`.`shop_stage`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_due`
    )
),
-- Place the buckets end to end, after the dense IDs that are taken.
bucket_offsets AS (
    SELECT /*+ MAPJOIN(i) */
        `bucket`, `size`,
        SUM(`size`) OVER (ORDER BY `bucket` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
            - `size` + i.`entries` AS `ids_before`
    FROM bucket_sizes
    JOIN issued i ON 1 = 1
),
-- Number the keys once on trial, since the batch's name depends on its entries.
trial AS (
    SELECT
        b.`bucket`, b.`ids_before`, b.`size`, k.`key`,
        b.`ids_before` + ROW_NUMBER() OVER (PARTITION BY b.`bucket` ORDER BY k.`key`) AS `dense_id`
    FROM bucket_offsets b
    LEFT OUTER JOIN bucketed k ON b.`bucket` = k.`bucket`
),
-- Hash each entry.
trial_hashed AS (
    SELECT
        *,
        (((`key` & 9223372036854775807L) % 2147483629 * 1540483477)
            ^ (`dense_id` * 2027808487)) % 2147483629 AS `mixed`
    FROM trial
),
-- Add up each bucket's digest. Fail unless it has as many keys as were counted.
bucket_digests AS (
    SELECT `bucket`, `ids_before`, SUM(`mixed` * `mixed` % 2147483629) AS `digest`
    FROM trial_hashed
    GROUP BY `bucket`, `ids_before`, `size`
    HAVING FAILIF(
        COUNT(`key`) <> `size`,
        'The source\'s keys changed while they were numbered, so analytics.user_dictionary was not written. Run again once the source is complete, and use no RAND() in a filter or key.'
    )
),
-- Name the batch by its label, its first dense ID and its digest.
named_buckets AS (
    SELECT
        `bucket`, `ids_before`, `digest`,
        CONCAT('20240130-20240131@', CAST(MIN(`ids_before`) OVER () + 1 AS STRING),
            '@', CAST(SUM(`digest`) OVER () AS STRING)) AS `name`
    FROM bucket_digests
),
-- Give each key its dense ID.
numbered AS (
    SELECT
        b.`bucket`, b.`ids_before`, b.`digest`, b.`name`, k.`key`,
        b.`ids_before` + ROW_NUMBER() OVER (PARTITION BY b.`bucket` ORDER BY k.`key`) AS `dense_id`
    FROM named_buckets b
    LEFT OUTER JOIN bucketed k ON b.`bucket` = k.`bucket`
),
-- Hash each entry.
hashed AS (
    SELECT
        *,
        (((`key` & 9223372036854775807L) % 2147483629 * 1540483477)
            ^ (`dense_id` * 2027808487)) % 2147483629 AS `mixed`
    FROM numbered
),
-- Add up each bucket's digest again, to see that these are the keys of the trial.
compared AS (
    SELECT
        *,
        SUM(`mixed` * `mixed` % 2147483629) OVER (PARTITION BY `bucket`) AS `written_digest`
    FROM hashed
),
-- Count each batch's entries, and read its name.
batches AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`
    FROM `analytics`.`user_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- How the batches that Stage saw have changed, and which were added after them.
since_staging AS (
    SELECT /*+ MAPJOIN(b) */
        COALESCE(SUM(IF(b.`first_id` > i.`entries`, 0, b.`entries`)), 0) - MAX(i.`entries`) AS `entries_gained`,
        COALESCE(SUM(IF(b.`first_id` > i.`entries`, 0, b.`digest`)), 0) - MAX(i.`digest`) AS `digest_gained`,
        COUNT(IF(b.`first_id` > i.`entries`, 1, NULL)) AS `later_batches`,
        MAX(IF(b.`first_id` > i.`entries`, b.`batch`, NULL)) AS `later_batch`
    FROM issued i
    LEFT OUTER JOIN batches b ON 1 = 1
)
INSERT OVERWRITE TABLE `analytics`.`user_dictionary` PARTITION (`batch`)
SELECT /*+ MAPJOIN(g) */ `key`, `dense_id`, `name`
FROM compared
JOIN since_staging g ON 1 = 1
WHERE FAILIF(
    NOT (`written_digest` <=> `digest`),
    'The source\'s keys changed while they were numbered, so analytics.user_dictionary was not written. Run again once the source is complete, and use no RAND() in a filter or key.'
)
    AND FAILIF(
        `entries_gained` <> 0 OR `digest_gained` <> 0 OR `later_batches` > 1
            OR COALESCE(`later_batch` <> `name`, FALSE),
        'analytics.user_dictionary has changed since these rows were staged. Run again, from the Stage step.'
    );

-- Number the new keys of analytics.shop_device_dictionary
WITH
-- Keep each staged key that has no dense ID once.
new_keys AS (
    SELECT CAST(`source_key` AS STRING) AS `key`
    FROM `analytics`.`shop_stage`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_due`
    )
        AND `id_column` IN ('device')
        AND `source_key` IS NOT NULL
    GROUP BY `source_key`
),
-- Spread the keys over buckets, which are numbered in parallel.
bucketed AS (
    SELECT `key`, (HASH(`key`) % 4099 + 4099) % 4099 AS `bucket`
    FROM new_keys
),
-- Count each bucket's keys.
bucket_sizes AS (
    SELECT `bucket`, COUNT(*) AS `size`
    FROM bucketed
    GROUP BY `bucket`
),
-- The dictionary's size and digest, as Stage saw them.
issued AS (
    SELECT MIN(`device_highest_id`) AS `entries`, MIN(`device_digest`) AS `digest`
    FROM `analytics`.`shop_stage`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_due`
    )
),
-- Place the buckets end to end, after the dense IDs that are taken.
bucket_offsets AS (
    SELECT /*+ MAPJOIN(i) */
        `bucket`, `size`,
        SUM(`size`) OVER (ORDER BY `bucket` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
            - `size` + i.`entries` AS `ids_before`
    FROM bucket_sizes
    JOIN issued i ON 1 = 1
),
-- Number the keys once on trial, since the batch's name depends on its entries.
trial AS (
    SELECT
        b.`bucket`, b.`ids_before`, b.`size`, k.`key`,
        b.`ids_before` + ROW_NUMBER() OVER (PARTITION BY b.`bucket` ORDER BY k.`key`) AS `dense_id`
    FROM bucket_offsets b
    LEFT OUTER JOIN bucketed k ON b.`bucket` = k.`bucket`
),
-- Hash each entry.
trial_hashed AS (
    SELECT
        *,
        ((CAST(CONV(SUBSTR(MD5(`key`), 1, 8), 16, 10) AS BIGINT) % 2147483629 * 1540483477)
            ^ (`dense_id` * 2027808487)) % 2147483629 AS `mixed`
    FROM trial
),
-- Add up each bucket's digest. Fail unless it has as many keys as were counted.
bucket_digests AS (
    SELECT `bucket`, `ids_before`, SUM(`mixed` * `mixed` % 2147483629) AS `digest`
    FROM trial_hashed
    GROUP BY `bucket`, `ids_before`, `size`
    HAVING FAILIF(
        COUNT(`key`) <> `size`,
        'The source\'s keys changed while they were numbered, so analytics.shop_device_dictionary was not written. Run again once the source is complete, and use no RAND() in a filter or key.'
    )
),
-- Name the batch by its label, its first dense ID and its digest.
named_buckets AS (
    SELECT
        `bucket`, `ids_before`, `digest`,
        CONCAT('20240130-20240131@', CAST(MIN(`ids_before`) OVER () + 1 AS STRING),
            '@', CAST(SUM(`digest`) OVER () AS STRING)) AS `name`
    FROM bucket_digests
),
-- Give each key its dense ID.
numbered AS (
    SELECT
        b.`bucket`, b.`ids_before`, b.`digest`, b.`name`, k.`key`,
        b.`ids_before` + ROW_NUMBER() OVER (PARTITION BY b.`bucket` ORDER BY k.`key`) AS `dense_id`
    FROM named_buckets b
    LEFT OUTER JOIN bucketed k ON b.`bucket` = k.`bucket`
),
-- Hash each entry.
hashed AS (
    SELECT
        *,
        ((CAST(CONV(SUBSTR(MD5(`key`), 1, 8), 16, 10) AS BIGINT) % 2147483629 * 1540483477)
            ^ (`dense_id` * 2027808487)) % 2147483629 AS `mixed`
    FROM numbered
),
-- Add up each bucket's digest again, to see that these are the keys of the trial.
compared AS (
    SELECT
        *,
        SUM(`mixed` * `mixed` % 2147483629) OVER (PARTITION BY `bucket`) AS `written_digest`
    FROM hashed
),
-- Count each batch's entries, and read its name.
batches AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`
    FROM `analytics`.`shop_device_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- How the batches that Stage saw have changed, and which were added after them.
since_staging AS (
    SELECT /*+ MAPJOIN(b) */
        COALESCE(SUM(IF(b.`first_id` > i.`entries`, 0, b.`entries`)), 0) - MAX(i.`entries`) AS `entries_gained`,
        COALESCE(SUM(IF(b.`first_id` > i.`entries`, 0, b.`digest`)), 0) - MAX(i.`digest`) AS `digest_gained`,
        COUNT(IF(b.`first_id` > i.`entries`, 1, NULL)) AS `later_batches`,
        MAX(IF(b.`first_id` > i.`entries`, b.`batch`, NULL)) AS `later_batch`
    FROM issued i
    LEFT OUTER JOIN batches b ON 1 = 1
)
INSERT OVERWRITE TABLE `analytics`.`shop_device_dictionary` PARTITION (`batch`)
SELECT /*+ MAPJOIN(g) */ `key`, `dense_id`, `name`
FROM compared
JOIN since_staging g ON 1 = 1
WHERE FAILIF(
    NOT (`written_digest` <=> `digest`),
    'The source\'s keys changed while they were numbered, so analytics.shop_device_dictionary was not written. Run again once the source is complete, and use no RAND() in a filter or key.'
)
    AND FAILIF(
        `entries_gained` <> 0 OR `digest_gained` <> 0 OR `later_batches` > 1
            OR COALESCE(`later_batch` <> `name`, FALSE),
        'analytics.shop_device_dictionary has changed since these rows were staged. Run again, from the Stage step.'
    );

SET odps.sql.python.version=cp311;
SET odps.isolation.session.enable=true;
SET odps.pypy.enabled=false;
SET odps.sql.udf.python.memory=1024;
SET odps.sql.executionengine.batch.rowcount=512;

-- Store the bitmaps of 20240130 to 20240131
WITH
-- The rows that Stage wrote for these days.
staged AS (
    SELECT *
    FROM `analytics`.`shop_stage`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_due`
    )
),
-- Known keys have their dense IDs. New ones find theirs in the batch that Number added.
encoded AS (
    SELECT
        s.`ds`, s.`country`, s.`channel`, s.`is_member`, s.`buyers`,
        'cell' AS `row_kind`,
        s.`id_column` AS `id_name`,
        s.`dense_id`
    FROM staged s
    WHERE `source_key` IS NULL
        AND `id_column` IS NOT NULL
    UNION ALL
    SELECT
        s.`ds`, s.`country`, s.`channel`, s.`is_member`, s.`buyers`,
        'cell' AS `row_kind`,
        s.`id_column` AS `id_name`,
        d.`dense_id`
    FROM (
        SELECT *
        FROM staged
        WHERE `id_column` IN ('user_id')
            AND `source_key` IS NOT NULL
    ) s
    LEFT OUTER JOIN `analytics`.`user_dictionary` d ON s.`source_key` = CAST(d.`key` AS STRING)
        AND d.`batch` LIKE '20240130-20240131@%'
    WHERE FAILIF(
        d.`dense_id` IS NULL,
        'A key has no dense ID in analytics.user_dictionary. Run again, from the Stage step.'
    )
    UNION ALL
    SELECT
        s.`ds`, s.`country`, s.`channel`, s.`is_member`, s.`buyers`,
        'cell' AS `row_kind`,
        s.`id_column` AS `id_name`,
        d.`dense_id`
    FROM (
        SELECT *
        FROM staged
        WHERE `id_column` IN ('device')
            AND `source_key` IS NOT NULL
    ) s
    LEFT OUTER JOIN `analytics`.`shop_device_dictionary` d ON s.`source_key` = CAST(d.`key` AS STRING)
        AND d.`batch` LIKE '20240130-20240131@%'
    WHERE FAILIF(
        d.`dense_id` IS NULL,
        'A key has no dense ID in analytics.shop_device_dictionary. Run again, from the Stage step.'
    )
),
-- A bitmap of those numbers for each finest cell, cut into shards by range.
cell_bitmaps AS (
    SELECT
        `ds`, `row_kind`, `country`, `channel`, `is_member`, `id_column`,
        COALESCE(`dense_id`, 0) DIV 1048576 AS `shard`,
        bitmap_counter(`dense_id`) AS `ids`
    FROM encoded
    LATERAL VIEW EXPLODE(ARRAY(
        `id_name`,
        IF(`buyers`, 'buyers', NULL)
    )) counted AS `id_column`
    WHERE `id_column` IS NOT NULL
    GROUP BY `ds`, `row_kind`, `country`, `channel`, `is_member`, `id_column`, COALESCE(`dense_id`, 0) DIV 1048576
),
-- The days to store, as the List step found them.
days AS (
    SELECT `day` AS `ds`, `seen`, `is_changed`, `least_rows`
    FROM `analytics`.`shop_due`
    WHERE `ds` = '20240130-20240131'
        AND `is_due`
),
-- Each day's number of source rows, and the dictionaries as Stage saw them.
staged_days AS (
    SELECT
        `ds`,
        MAX(`layout`) AS `layout`,
        SUM(IF(`id_column` = 'user_id', `source_rows`, 0)) AS `source_rows`,
        MAX(`user_id_highest_id`) AS `user_id_highest_id`,
        MAX(`user_id_digest`) AS `user_id_digest`,
        MAX(`device_highest_id`) AS `device_highest_id`,
        MAX(`device_digest`) AS `device_digest`
    FROM staged
    GROUP BY `ds`
),
-- The records of those of these days that were stored before.
records AS (
    SELECT `ds`, `revision`, `source_rows`
    FROM `analytics`.`shop_days`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_due`
    )
        AND `revision` > 0
),
-- The batches that Number added for these days.
added AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`
    FROM `analytics`.`user_dictionary`
    WHERE `batch` LIKE '20240130-20240131@%'
    GROUP BY `batch`
),
-- The batches that Number added for these days.
added_2 AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`
    FROM `analytics`.`shop_device_dictionary`
    WHERE `batch` LIKE '20240130-20240131@%'
    GROUP BY `batch`
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `days`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
    ) found
    WHERE NOT FAILIF(
        `days` = 0,
        'analytics.shop_due has no list of days for 20240130 to 20240131. Run again, from the List step.'
    )
)
INSERT OVERWRITE TABLE `analytics`.`shop_bitmaps` PARTITION (`ds`)
-- The bitmaps of each cell, and their union over all the cells of a day.
SELECT
    COALESCE(`row_kind`, 'total') AS `row_kind`,
    `id_column`, `country`, `channel`, `is_member`, `shard`,
    IF(`row_kind` IS NULL, NULL, bitmap_merge(`ids`)) AS `ids`,
    IF(`row_kind` IS NULL, bitmap_merge(`ids`), NULL) AS `day_ids`,
    NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`, NULL AS `source_rows`, NULL AS `user_id_highest_id`,
    NULL AS `user_id_digest`, NULL AS `device_highest_id`, NULL AS `device_digest`, NULL AS `pv`, NULL AS `gmv`, `ds`
FROM cell_bitmaps
GROUP BY `ds`, `id_column`, `shard`, GROUPING SETS ((`row_kind`, `country`, `channel`, `is_member`), ())
UNION ALL
-- The counts and sums of each cell.
SELECT
    'cell' AS `row_kind`,
    '*' AS `id_column`,
    `country`, `channel`, `is_member`,
    0L AS `shard`,
    NULL AS `ids`, NULL AS `day_ids`, NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`,
    NULL AS `source_rows`, NULL AS `user_id_highest_id`, NULL AS `user_id_digest`, NULL AS `device_highest_id`,
    NULL AS `device_digest`,
    SUM(`pv`) AS `pv`,
    SUM(`gmv`) AS `gmv`,
    `ds`
FROM staged
WHERE `id_column` = 'user_id'
GROUP BY `ds`, `country`, `channel`, `is_member`
UNION ALL
-- A marker for each day, once these guards have passed.
SELECT /*+ MAPJOIN(s, r, b1, b2, asked) */
    'marker' AS `row_kind`,
    days.`seen` AS `id_column`,
    NULL AS `country`, NULL AS `channel`, NULL AS `is_member`, NULL AS `shard`, NULL AS `ids`, NULL AS `day_ids`,
    2L AS `format_version`,
    CONCAT(
        ' source.name=b3c6a37c source.rows=5fd3cd62 job.functions=daa0eec6',
        ' job.settings=cf1cbb66 user_id_uv=740d3a21 device_uv=f2321fa7 country=876ad996',
        ' channel=c0afd554 is_member=32ddf05f buyers=070ecd3e pv=5bf8058d gmv=7927dc0f',
        ' per_buyer=ce08f464 columns.15.18.8.14=149608be'
    ) AS `layout`,
    COALESCE(r.`revision`, 0) + 1 AS `revision`,
    s.`source_rows`,
    s.`user_id_highest_id` + COALESCE(b1.`entries`, 0) AS `user_id_highest_id`,
    s.`user_id_digest` + COALESCE(b1.`digest`, 0) AS `user_id_digest`,
    s.`device_highest_id` + COALESCE(b2.`entries`, 0) AS `device_highest_id`,
    s.`device_digest` + COALESCE(b2.`digest`, 0) AS `device_digest`,
    NULL AS `pv`, NULL AS `gmv`, s.`ds`
FROM days
LEFT OUTER JOIN staged_days s ON days.`ds` = s.`ds`
    AND s.`layout` = CONCAT('80a3ab6e', days.`seen`)
LEFT OUTER JOIN records r ON days.`ds` = r.`ds`
LEFT OUTER JOIN added b1 ON b1.`first_id` = s.`user_id_highest_id` + 1
LEFT OUTER JOIN added_2 b2 ON b2.`first_id` = s.`device_highest_id` + 1
JOIN (
    SELECT SUM(`source_rows`) AS `total`
    FROM staged_days
    WHERE `ds` BETWEEN '20240130' AND '20240131'
) asked ON 1 = 1
WHERE CASE
    WHEN FAILIF(
        s.`ds` IS NULL OR days.`ds` < '20240101',
        'The rows of 20240130 to 20240131 were not staged in analytics.shop_stage for this job file. Run again, from the Stage step. The job starts on 20240101, and takes no earlier day.'
    ) AND FAILIF(
        COALESCE(s.`source_rows` < days.`least_rows`, FALSE),
        'An earlier day has fewer rows in logs.visits than when it was stored, and may be expiring, so nothing was stored. Run 20240130 to 20240131 with mcbitmap run, which can tell expiry from a correction.'
    ) AND FAILIF(
        asked.`total` <=> 0 AND NOT days.`is_changed`,
        'logs.visits has no rows for 20240130 to 20240131 (ds must be yyyymmdd or yyyy-mm-dd). Load them, or if there truly are none, set allow_empty_days = true under [source].'
    )
    THEN s.`source_rows` > 0 OR days.`is_changed`
END
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `row_kind`, NULL AS `id_column`, NULL AS `country`, NULL AS `channel`, NULL AS `is_member`, NULL AS `shard`,
    NULL AS `ids`, NULL AS `day_ids`, NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`,
    NULL AS `source_rows`, NULL AS `user_id_highest_id`, NULL AS `user_id_digest`, NULL AS `device_highest_id`,
    NULL AS `device_digest`, NULL AS `pv`, NULL AS `gmv`, NULL AS `ds`
FROM guards;

-- Check and record 20240130 to 20240131
WITH
-- The markers that Store wrote.
markers AS (
    SELECT *
    FROM `analytics`.`shop_bitmaps`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_due`
    )
        AND `row_kind` = 'marker'
),
-- What each day, new or old, says of the dictionaries.
marks AS (
    SELECT
        `ds`, `format_version`, `user_id_highest_id`, `user_id_digest`, `device_highest_id`, `device_digest`
    FROM markers
    UNION ALL
    SELECT
        `ds`, `format_version`, `user_id_highest_id`, `user_id_digest`, `device_highest_id`, `device_digest`
    FROM `analytics`.`shop_days`
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND `ds` NOT IN (
            SELECT `ds`
            FROM markers
        )
),
-- Count each batch's entries, and read its name.
batches AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`
    FROM `analytics`.`user_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- Count each batch's entries, and read its name.
batches_2 AS (
    SELECT
        `batch`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`,
        COUNT(*) AS `entries`,
        IF(`batch` LIKE '%@%@%', CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`
    FROM `analytics`.`shop_device_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT /*+ MAPJOIN(b) */ 1 AS `fault`
    FROM marks r
    LEFT OUTER JOIN batches b ON 1 = 1
    GROUP BY r.`ds`, r.`format_version`, r.`user_id_highest_id`, r.`user_id_digest`
    HAVING NOT FAILIF(
        r.`user_id_highest_id` IS NOT NULL
            AND (r.`format_version` = 2 AND COALESCE(SUM(IF(b.`first_id` <= r.`user_id_highest_id`, b.`digest`, 0)), 0)
            <> r.`user_id_digest`
            OR COALESCE(SUM(b.`entries`), 0) < r.`user_id_highest_id`),
        'Some days of shop were made with another dictionary: analytics.user_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
    )
    UNION ALL
    SELECT /*+ MAPJOIN(b) */ 1 AS `fault`
    FROM marks r
    LEFT OUTER JOIN batches_2 b ON 1 = 1
    GROUP BY r.`ds`, r.`format_version`, r.`device_highest_id`, r.`device_digest`
    HAVING NOT FAILIF(
        r.`device_highest_id` IS NOT NULL
            AND (r.`format_version` = 2 AND COALESCE(SUM(IF(b.`first_id` <= r.`device_highest_id`, b.`digest`, 0)), 0)
            <> r.`device_digest`
            OR COALESCE(SUM(b.`entries`), 0) < r.`device_highest_id`),
        'Some days of shop were made with another dictionary: analytics.shop_device_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
    )
)
INSERT OVERWRITE TABLE `analytics`.`shop_days` PARTITION (`ds`)
SELECT
    `format_version`, `layout`, `revision`, `source_rows`, `user_id_highest_id`, `user_id_digest`, `device_highest_id`,
    `device_digest`, `ds`
FROM markers
UNION ALL
-- What was seen of the day's source.
SELECT
    NULL AS `format_version`,
    `id_column` AS `layout`,
    NULL AS `revision`, NULL AS `source_rows`, NULL AS `user_id_highest_id`, NULL AS `user_id_digest`,
    NULL AS `device_highest_id`, NULL AS `device_digest`, `ds`
FROM markers
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`, NULL AS `source_rows`, NULL AS `user_id_highest_id`,
    NULL AS `user_id_digest`, NULL AS `device_highest_id`, NULL AS `device_digest`, NULL AS `ds`
FROM guards;

-- Publish the results of 20240130 to 20240131
WITH
-- The record of each day that was run.
stored_records AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `user_id_highest_id`, `user_id_digest`, `device_highest_id`,
        `device_digest`, `layout`
    FROM `analytics`.`shop_days`
    WHERE `ds` BETWEEN '20231231' AND '20240301'
        AND `revision` > 0
),
-- Each day's windows: those of the job, and any that the day was published with.
wanted AS (
    SELECT
        `ds`, `window_name`,
        CASE `window_name`
            WHEN 'mtd' THEN CAST(SUBSTR(`ds`, 7, 2) AS BIGINT)
            ELSE CAST(REPLACE(`window_name`, 'd', '') AS BIGINT)
        END AS `window_days`
    FROM stored_records
    LATERAL VIEW EXPLODE(ARRAY('1d', '7d', '30d', 'mtd')) w AS `window_name`
    WHERE `ds` >= '20240130'
    UNION
    SELECT `ds`, `window_name`, `window_days`
    FROM `analytics`.`shop_uv`
    WHERE `ds` >= '20240130'
),
-- The first day of each window.
starts AS (
    SELECT
        `ds` AS `result_ds`,
        `window_name`, `window_days`,
        GREATEST(TO_CHAR(DATEADD(TO_DATE(`ds`, 'yyyymmdd'), 1 - `window_days`, 'dd'), 'yyyymmdd'), '20240101')
            AS `first_ds`
    FROM wanted
),
-- A row for each stored day of each window.
all_spans AS (
    SELECT /*+ MAPJOIN(r) */
        w.*, r.*,
        DATEDIFF(TO_DATE(`result_ds`, 'yyyymmdd'), TO_DATE(`first_ds`, 'yyyymmdd'), 'dd') + 1 - COUNT(*)
            OVER (PARTITION BY `result_ds`, `window_name`) AS `days_missing`,
        MIN(`first_ds`) OVER (PARTITION BY `result_ds`) AS `reach_ds`
    FROM starts w
    JOIN stored_records r ON r.`ds` BETWEEN `first_ds` AND `result_ds`
),
-- Only the windows that are to be published now.
spans AS (
    SELECT *
    FROM all_spans
    WHERE IF(`reach_ds` <= '20240131', IF(FAILIF(
        `first_ds` < '20231231'
        OR `result_ds` > '20240301',
        'These days change a result in analytics.shop_uv that is beyond the days that this SQL reads, as when the job once had a longer window. Run them with mcbitmap run, which refreshes that result too.'
    ), `days_missing` = 0, FALSE), FALSE)
),
-- Each window, and what all of its days were stored with.
windows AS (
    SELECT
        `result_ds`, `window_name`, `window_days`,
        COUNT(*) AS `days_present`,
        SUM(`revision`) AS `revision`,
        MIN(INSTR(`layout`, ' user_id_uv=')) > 0 AS `has_user_id_uv`,
        MIN(INSTR(`layout`, ' device_uv=')) > 0 AS `has_device_uv`,
        MIN(INSTR(`layout`, ' buyers=')) > 0 AS `has_buyers`,
        MIN(INSTR(`layout`, ' pv=')) > 0 AS `has_pv`,
        MIN(INSTR(`layout`, ' gmv=')) > 0 AS `has_gmv`,
        IF(MIN(INSTR(`layout`, ' country=')) > 0, 0, 4) + IF(MIN(INSTR(`layout`, ' channel=')) > 0, 0, 2)
            + IF(MIN(INSTR(`layout`, ' is_member=')) > 0, 0, 1) AS `unknown_bits`
    FROM spans
    GROUP BY `result_ds`, `window_name`, `window_days`
),
-- Each day's finest cells, cut into shards.
stored_cells AS (
    SELECT *
    FROM `analytics`.`shop_bitmaps`
    WHERE `ds` BETWEEN '20231231' AND '20240301'
        AND `row_kind` = 'cell'
        AND `id_column` IN ('user_id', 'device', 'buyers', '*')
),
-- Unites each window's days, so that each grouping set reads a cell only once.
merged AS (
    SELECT /*+ MAPJOIN(s) */
        s.`result_ds`, s.`window_name`, c.`country`, c.`channel`, c.`is_member`, c.`id_column`, c.`shard`,
        bitmap_merge(c.`ids`) AS `ids`
    FROM stored_cells c
    JOIN spans s ON c.`ds` = s.`ds`
    WHERE c.`id_column` <> '*'
    GROUP BY s.`result_ds`, s.`window_name`, c.`country`, c.`channel`, c.`is_member`, c.`id_column`, c.`shard`
),
-- Combines each window's days for the metrics that are plain numbers.
merged_totals AS (
    SELECT /*+ MAPJOIN(s) */
        s.`result_ds`, s.`window_name`, c.`country`, c.`channel`, c.`is_member`, c.`id_column`,
        SUM(c.`pv`) AS `pv`,
        SUM(c.`gmv`) AS `gmv`
    FROM stored_cells c
    JOIN spans s ON c.`ds` = s.`ds`
    WHERE c.`id_column` = '*'
    GROUP BY s.`result_ds`, s.`window_name`, c.`country`, c.`channel`, c.`is_member`, c.`id_column`
),
-- Unites the bitmaps for each grouping set, and counts each shard.
shard_counts AS (
    SELECT
        `result_ds`, `window_name`, `country`, `channel`, `is_member`, `id_column`,
        CAST(GROUPING_ID(`country`, `channel`, `is_member`) AS BIGINT) AS `grouping_id`,
        bitmap_merge_cardinality(`ids`) AS `in_shard`,
        NULL AS `pv`, NULL AS `gmv`
    FROM merged
    GROUP BY `shard`, `result_ds`, `window_name`, `id_column`,
        GROUPING SETS ((`country`, `channel`), (`country`), (`is_member`), ())
    UNION ALL
    SELECT
        `result_ds`, `window_name`, `country`, `channel`, `is_member`, `id_column`,
        CAST(GROUPING_ID(`country`, `channel`, `is_member`) AS BIGINT) AS `grouping_id`,
        0L AS `in_shard`,
        SUM(`pv`) AS `pv`,
        SUM(`gmv`) AS `gmv`
    FROM merged_totals
    GROUP BY `result_ds`, `window_name`, `id_column`,
        GROUPING SETS ((`country`, `channel`), (`country`), (`is_member`), ())
),
-- Adds up the shards, which share no key.
counts AS (
    SELECT
        `result_ds`, `window_name`, `country`, `channel`, `is_member`, `grouping_id`,
        SUM(IF(`id_column` = 'user_id', `in_shard`, 0)) AS `user_id_uv`,
        SUM(IF(`id_column` = 'device', `in_shard`, 0)) AS `device_uv`,
        SUM(IF(`id_column` = 'buyers', `in_shard`, 0)) AS `buyers`,
        SUM(`pv`) AS `pv`,
        SUM(`gmv`) AS `gmv`
    FROM shard_counts
    GROUP BY `result_ds`, `window_name`, `country`, `channel`, `is_member`, `grouping_id`
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `analytics`.`shop_bitmaps`
    WHERE `ds` BETWEEN '20231231' AND '20240301'
        AND `row_kind` = 'marker'
),
-- Count the changed days that are needed, and could not be stored again.
held AS (
    SELECT COUNT(*) AS `days`
    FROM `analytics`.`shop_due`
    WHERE `ds` = '20240130-20240131'
        AND `is_held`
        AND `day` IN (
            SELECT `ds`
            FROM spans
        )
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM spans r
    LEFT OUTER JOIN stored_markers m ON r.`ds` = m.`ds`
    GROUP BY r.`ds`
    HAVING NOT FAILIF(
        COUNT(IF(r.`format_version` <> 2 OR REGEXP_REPLACE(r.`layout`, CONCAT(
            ' (source.name=b3c6a37c|source.rows=5fd3cd62|job.functions=daa0eec6',
            '|job.settings=cf1cbb66|user_id_uv=740d3a21|device_uv=f2321fa7|country=876ad996',
            '|channel=c0afd554|is_member=32ddf05f|buyers=070ecd3e|pv=5bf8058d|gmv=7927dc0f',
            '|per_buyer=ce08f464|columns.15.18.8.14=149608be)'
        ), '')
            RLIKE CONCAT(
            ' (source.name|source.rows|job.functions|job.settings|user_id_uv|device_uv',
            '|country|channel|is_member|buyers|pv|gmv|per_buyer|columns.15.18.8.14)='
        ), 1, NULL)) > 0,
        'The days of shop were stored under another job file or format. Run one day with mcbitmap run, which migrates the tables of an earlier release or says what differs in the job file. Then print this SQL again.'
    )
    OR NOT FAILIF(
        COUNT(IF(m.`ds` IS NOT NULL AND NOT (m.`revision` <=> r.`revision` AND m.`source_rows` <=> r.`source_rows`
            AND m.`user_id_highest_id` <=> r.`user_id_highest_id` AND m.`user_id_digest` <=> r.`user_id_digest`
            AND m.`device_highest_id` <=> r.`device_highest_id` AND m.`device_digest` <=> r.`device_digest`
            AND SUBSTR(m.`layout`, 22) = SUBSTR(r.`layout`, 22)), 1, NULL)) > 0,
        'This reads a day of analytics.shop_bitmaps whose run is unfinished or failed. mcbitmap audit lists such days. Run them again.'
    )
    OR NOT FAILIF(
        COUNT(IF(m.`ds` IS NULL, 1, NULL)) > 0,
        'This reads a day that has expired from analytics.shop_bitmaps, or was dropped. mcbitmap audit lists such days. Run them again, with --no-publish.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM held found
    WHERE NOT FAILIF(
        `days` > 0,
        'A stored day that these results need has changed in logs.visits, and scheduled SQL cannot store it again. mcbitmap audit names the day. If it was corrected, run it with mcbitmap run, adding --source-is-clean if keys were erased. If it is expiring, set source.recheck_days to less than the days that the source keeps. If it was dropped, restore it, or run it with --allow-emptying.'
    )
)
INSERT OVERWRITE TABLE `analytics`.`shop_uv` PARTITION (`ds`)
SELECT
    t.`country`, t.`channel`, t.`is_member`,
    COALESCE(t.`grouping_id`, 7) AS `grouping_id`,
    w.`window_days`, w.`days_present`,
    IF(w.`has_user_id_uv`, COALESCE(t.`user_id_uv`, 0), NULL) AS `user_id_uv`,
    IF(w.`has_device_uv`, COALESCE(t.`device_uv`, 0), NULL) AS `device_uv`,
    IF(w.`has_buyers`, COALESCE(t.`buyers`, 0), NULL) AS `buyers`,
    IF(w.`has_pv`, COALESCE(t.`pv`, 0), NULL) AS `pv`,
    IF(w.`has_gmv`, CASE
        WHEN FAILIF(
            COALESCE(ABS(CAST(CAST(t.`gmv` AS DECIMAL(18,2)) AS DOUBLE) - CAST(t.`gmv` AS DOUBLE))
                > 1e-15 * ABS(CAST(t.`gmv` AS DOUBLE)) + 1e-12, t.`gmv` IS NOT NULL),
            'A result of gmv does not fit decimal(18,2). Give it a wider type.'
        )
        THEN CAST(t.`gmv` AS DECIMAL(18,2))
    END, NULL) AS `gmv`,
    IF(w.`has_gmv` AND w.`has_buyers`, CAST((CASE
        WHEN FAILIF(
            COALESCE(ABS(CAST(CAST(t.`gmv` AS DECIMAL(18,2)) AS DOUBLE) - CAST(t.`gmv` AS DOUBLE))
                > 1e-15 * ABS(CAST(t.`gmv` AS DOUBLE)) + 1e-12, t.`gmv` IS NOT NULL),
            'A result of gmv does not fit decimal(18,2). Give it a wider type.'
        )
        THEN CAST(t.`gmv` AS DECIMAL(18,2))
    END / NULLIF(COALESCE(t.`buyers`, 0), 0)) AS DOUBLE), NULL) AS `per_buyer`,
    w.`window_name`, w.`revision`,
    w.`result_ds` AS `ds`
FROM windows w
LEFT OUTER JOIN counts t ON w.`result_ds` = t.`result_ds`
    AND w.`window_name` = t.`window_name`
    AND (t.`grouping_id` & w.`unknown_bits`) = w.`unknown_bits`
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `country`, NULL AS `channel`, NULL AS `is_member`, NULL AS `grouping_id`, NULL AS `window_days`,
    NULL AS `days_present`, NULL AS `user_id_uv`, NULL AS `device_uv`, NULL AS `buyers`, NULL AS `pv`, NULL AS `gmv`,
    NULL AS `per_buyer`, NULL AS `window_name`, NULL AS `revision`, NULL AS `ds`
FROM guards;

-- Republish the results of days that changed by 20240130 to 20240131
WITH
-- The record of each day that was run.
stored_records AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `user_id_highest_id`, `user_id_digest`, `device_highest_id`,
        `device_digest`, `layout`
    FROM `analytics`.`shop_days`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_read`
    )
        AND `revision` > 0
),
-- Each day's windows: those of the job, and any that the day was published with.
wanted AS (
    SELECT
        `ds`, `window_name`,
        CASE `window_name`
            WHEN 'mtd' THEN CAST(SUBSTR(`ds`, 7, 2) AS BIGINT)
            ELSE CAST(REPLACE(`window_name`, 'd', '') AS BIGINT)
        END AS `window_days`
    FROM stored_records
    LATERAL VIEW EXPLODE(ARRAY('1d', '7d', '30d', 'mtd')) w AS `window_name`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_affected`
    )
    UNION
    SELECT `ds`, `window_name`, `window_days`
    FROM `analytics`.`shop_uv`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_affected`
    )
),
-- The first day of each window.
starts AS (
    SELECT
        `ds` AS `result_ds`,
        `window_name`, `window_days`,
        GREATEST(TO_CHAR(DATEADD(TO_DATE(`ds`, 'yyyymmdd'), 1 - `window_days`, 'dd'), 'yyyymmdd'), '20240101')
            AS `first_ds`
    FROM wanted
),
-- A row for each stored day of each window.
all_spans AS (
    SELECT /*+ MAPJOIN(r) */
        w.*, r.*,
        DATEDIFF(TO_DATE(`result_ds`, 'yyyymmdd'), TO_DATE(`first_ds`, 'yyyymmdd'), 'dd') + 1 - COUNT(*)
            OVER (PARTITION BY `result_ds`, `window_name`) AS `days_missing`,
        MIN(`first_ds`) OVER (PARTITION BY `result_ds`) AS `reach_ds`
    FROM starts w
    JOIN stored_records r ON r.`ds` BETWEEN `first_ds` AND `result_ds`
),
-- Only the windows that are to be published now.
spans AS (
    SELECT *
    FROM all_spans
    WHERE IF(FAILIF(
        `first_ds` < TO_CHAR(DATEADD(TO_DATE(`result_ds`, 'yyyymmdd'), -30, 'dd'), 'yyyymmdd'),
        'These days change a result in analytics.shop_uv that is beyond the days that this SQL reads, as when the job once had a longer window. Run them with mcbitmap run, which refreshes that result too.'
    ), `days_missing` = 0, FALSE)
),
-- Each window, and what all of its days were stored with.
windows AS (
    SELECT
        `result_ds`, `window_name`, `window_days`,
        COUNT(*) AS `days_present`,
        SUM(`revision`) AS `revision`,
        MIN(INSTR(`layout`, ' user_id_uv=')) > 0 AS `has_user_id_uv`,
        MIN(INSTR(`layout`, ' device_uv=')) > 0 AS `has_device_uv`,
        MIN(INSTR(`layout`, ' buyers=')) > 0 AS `has_buyers`,
        MIN(INSTR(`layout`, ' pv=')) > 0 AS `has_pv`,
        MIN(INSTR(`layout`, ' gmv=')) > 0 AS `has_gmv`,
        IF(MIN(INSTR(`layout`, ' country=')) > 0, 0, 4) + IF(MIN(INSTR(`layout`, ' channel=')) > 0, 0, 2)
            + IF(MIN(INSTR(`layout`, ' is_member=')) > 0, 0, 1) AS `unknown_bits`
    FROM spans
    GROUP BY `result_ds`, `window_name`, `window_days`
),
-- Each day's finest cells, cut into shards.
stored_cells AS (
    SELECT *
    FROM `analytics`.`shop_bitmaps`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_read`
    )
        AND `row_kind` = 'cell'
        AND `id_column` IN ('user_id', 'device', 'buyers', '*')
),
-- Unites each window's days, so that each grouping set reads a cell only once.
merged AS (
    SELECT /*+ MAPJOIN(s) */
        s.`result_ds`, s.`window_name`, c.`country`, c.`channel`, c.`is_member`, c.`id_column`, c.`shard`,
        bitmap_merge(c.`ids`) AS `ids`
    FROM stored_cells c
    JOIN spans s ON c.`ds` = s.`ds`
    WHERE c.`id_column` <> '*'
    GROUP BY s.`result_ds`, s.`window_name`, c.`country`, c.`channel`, c.`is_member`, c.`id_column`, c.`shard`
),
-- Combines each window's days for the metrics that are plain numbers.
merged_totals AS (
    SELECT /*+ MAPJOIN(s) */
        s.`result_ds`, s.`window_name`, c.`country`, c.`channel`, c.`is_member`, c.`id_column`,
        SUM(c.`pv`) AS `pv`,
        SUM(c.`gmv`) AS `gmv`
    FROM stored_cells c
    JOIN spans s ON c.`ds` = s.`ds`
    WHERE c.`id_column` = '*'
    GROUP BY s.`result_ds`, s.`window_name`, c.`country`, c.`channel`, c.`is_member`, c.`id_column`
),
-- Unites the bitmaps for each grouping set, and counts each shard.
shard_counts AS (
    SELECT
        `result_ds`, `window_name`, `country`, `channel`, `is_member`, `id_column`,
        CAST(GROUPING_ID(`country`, `channel`, `is_member`) AS BIGINT) AS `grouping_id`,
        bitmap_merge_cardinality(`ids`) AS `in_shard`,
        NULL AS `pv`, NULL AS `gmv`
    FROM merged
    GROUP BY `shard`, `result_ds`, `window_name`, `id_column`,
        GROUPING SETS ((`country`, `channel`), (`country`), (`is_member`), ())
    UNION ALL
    SELECT
        `result_ds`, `window_name`, `country`, `channel`, `is_member`, `id_column`,
        CAST(GROUPING_ID(`country`, `channel`, `is_member`) AS BIGINT) AS `grouping_id`,
        0L AS `in_shard`,
        SUM(`pv`) AS `pv`,
        SUM(`gmv`) AS `gmv`
    FROM merged_totals
    GROUP BY `result_ds`, `window_name`, `id_column`,
        GROUPING SETS ((`country`, `channel`), (`country`), (`is_member`), ())
),
-- Adds up the shards, which share no key.
counts AS (
    SELECT
        `result_ds`, `window_name`, `country`, `channel`, `is_member`, `grouping_id`,
        SUM(IF(`id_column` = 'user_id', `in_shard`, 0)) AS `user_id_uv`,
        SUM(IF(`id_column` = 'device', `in_shard`, 0)) AS `device_uv`,
        SUM(IF(`id_column` = 'buyers', `in_shard`, 0)) AS `buyers`,
        SUM(`pv`) AS `pv`,
        SUM(`gmv`) AS `gmv`
    FROM shard_counts
    GROUP BY `result_ds`, `window_name`, `country`, `channel`, `is_member`, `grouping_id`
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `analytics`.`shop_bitmaps`
    WHERE `ds` IN (
        SELECT `day`
        FROM `analytics`.`shop_due`
        WHERE `ds` = '20240130-20240131'
            AND `is_read`
    )
        AND `row_kind` = 'marker'
),
-- Count the changed days that are needed, and could not be stored again.
held AS (
    SELECT COUNT(*) AS `days`
    FROM `analytics`.`shop_due`
    WHERE `ds` = '20240130-20240131'
        AND `is_held`
        AND `day` IN (
            SELECT `ds`
            FROM spans
        )
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM spans r
    LEFT OUTER JOIN stored_markers m ON r.`ds` = m.`ds`
    GROUP BY r.`ds`
    HAVING NOT FAILIF(
        COUNT(IF(r.`format_version` <> 2 OR REGEXP_REPLACE(r.`layout`, CONCAT(
            ' (source.name=b3c6a37c|source.rows=5fd3cd62|job.functions=daa0eec6',
            '|job.settings=cf1cbb66|user_id_uv=740d3a21|device_uv=f2321fa7|country=876ad996',
            '|channel=c0afd554|is_member=32ddf05f|buyers=070ecd3e|pv=5bf8058d|gmv=7927dc0f',
            '|per_buyer=ce08f464|columns.15.18.8.14=149608be)'
        ), '')
            RLIKE CONCAT(
            ' (source.name|source.rows|job.functions|job.settings|user_id_uv|device_uv',
            '|country|channel|is_member|buyers|pv|gmv|per_buyer|columns.15.18.8.14)='
        ), 1, NULL)) > 0,
        'The days of shop were stored under another job file or format. Run one day with mcbitmap run, which migrates the tables of an earlier release or says what differs in the job file. Then print this SQL again.'
    )
    OR NOT FAILIF(
        COUNT(IF(m.`ds` IS NOT NULL AND NOT (m.`revision` <=> r.`revision` AND m.`source_rows` <=> r.`source_rows`
            AND m.`user_id_highest_id` <=> r.`user_id_highest_id` AND m.`user_id_digest` <=> r.`user_id_digest`
            AND m.`device_highest_id` <=> r.`device_highest_id` AND m.`device_digest` <=> r.`device_digest`
            AND SUBSTR(m.`layout`, 22) = SUBSTR(r.`layout`, 22)), 1, NULL)) > 0,
        'This reads a day of analytics.shop_bitmaps whose run is unfinished or failed. mcbitmap audit lists such days. Run them again.'
    )
    OR NOT FAILIF(
        COUNT(IF(m.`ds` IS NULL, 1, NULL)) > 0,
        'This reads a day that has expired from analytics.shop_bitmaps, or was dropped. mcbitmap audit lists such days. Run them again, with --no-publish.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM held found
    WHERE NOT FAILIF(
        `days` > 0,
        'A stored day that these results need has changed in logs.visits, and scheduled SQL cannot store it again. mcbitmap audit names the day. If it was corrected, run it with mcbitmap run, adding --source-is-clean if keys were erased. If it is expiring, set source.recheck_days to less than the days that the source keeps. If it was dropped, restore it, or run it with --allow-emptying.'
    )
)
INSERT OVERWRITE TABLE `analytics`.`shop_uv` PARTITION (`ds`)
SELECT
    t.`country`, t.`channel`, t.`is_member`,
    COALESCE(t.`grouping_id`, 7) AS `grouping_id`,
    w.`window_days`, w.`days_present`,
    IF(w.`has_user_id_uv`, COALESCE(t.`user_id_uv`, 0), NULL) AS `user_id_uv`,
    IF(w.`has_device_uv`, COALESCE(t.`device_uv`, 0), NULL) AS `device_uv`,
    IF(w.`has_buyers`, COALESCE(t.`buyers`, 0), NULL) AS `buyers`,
    IF(w.`has_pv`, COALESCE(t.`pv`, 0), NULL) AS `pv`,
    IF(w.`has_gmv`, CASE
        WHEN FAILIF(
            COALESCE(ABS(CAST(CAST(t.`gmv` AS DECIMAL(18,2)) AS DOUBLE) - CAST(t.`gmv` AS DOUBLE))
                > 1e-15 * ABS(CAST(t.`gmv` AS DOUBLE)) + 1e-12, t.`gmv` IS NOT NULL),
            'A result of gmv does not fit decimal(18,2). Give it a wider type.'
        )
        THEN CAST(t.`gmv` AS DECIMAL(18,2))
    END, NULL) AS `gmv`,
    IF(w.`has_gmv` AND w.`has_buyers`, CAST((CASE
        WHEN FAILIF(
            COALESCE(ABS(CAST(CAST(t.`gmv` AS DECIMAL(18,2)) AS DOUBLE) - CAST(t.`gmv` AS DOUBLE))
                > 1e-15 * ABS(CAST(t.`gmv` AS DOUBLE)) + 1e-12, t.`gmv` IS NOT NULL),
            'A result of gmv does not fit decimal(18,2). Give it a wider type.'
        )
        THEN CAST(t.`gmv` AS DECIMAL(18,2))
    END / NULLIF(COALESCE(t.`buyers`, 0), 0)) AS DOUBLE), NULL) AS `per_buyer`,
    w.`window_name`, w.`revision`,
    w.`result_ds` AS `ds`
FROM windows w
LEFT OUTER JOIN counts t ON w.`result_ds` = t.`result_ds`
    AND w.`window_name` = t.`window_name`
    AND (t.`grouping_id` & w.`unknown_bits`) = w.`unknown_bits`
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `country`, NULL AS `channel`, NULL AS `is_member`, NULL AS `grouping_id`, NULL AS `window_days`,
    NULL AS `days_present`, NULL AS `user_id_uv`, NULL AS `device_uv`, NULL AS `buyers`, NULL AS `pv`, NULL AS `gmv`,
    NULL AS `per_buyer`, NULL AS `window_name`, NULL AS `revision`, NULL AS `ds`
FROM guards;
