-- In DataWorks, give the node the parameter bizdate=$bizdate
SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;

-- Create the dictionary aircraft_tailnum_dictionary
CREATE TABLE IF NOT EXISTS `aircraft_tailnum_dictionary` (
    `key` STRING,
    `dense_id` BIGINT
)
COMMENT 'mcbitmap dictionary, format 1. Append-only: never drop a partition.'
PARTITIONED BY (`batch` STRING)
LIFECYCLE 37231;

-- Create aircraft_stage
CREATE TABLE IF NOT EXISTS `aircraft_stage` (
    `id_column` STRING,
    `carrier` STRING,
    `origin` STRING,
    `source_key` STRING,
    `dense_id` BIGINT,
    `source_rows` BIGINT,
    `layout` STRING,
    `tailnum_highest_id` BIGINT,
    `tailnum_digest` BIGINT
)
COMMENT 'mcbitmap staged rows'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 3;

-- Create aircraft_bitmaps
CREATE TABLE IF NOT EXISTS `aircraft_bitmaps` (
    `row_kind` STRING,
    `id_column` STRING,
    `carrier` STRING,
    `origin` STRING,
    `shard` BIGINT,
    `ids` BINARY,
    `day_ids` BINARY,
    `format_version` BIGINT,
    `layout` STRING,
    `revision` BIGINT,
    `source_rows` BIGINT,
    `tailnum_highest_id` BIGINT,
    `tailnum_digest` BIGINT
)
COMMENT 'mcbitmap daily bitmaps'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 37231;

-- Create aircraft_days
CREATE TABLE IF NOT EXISTS `aircraft_days` (
    `format_version` BIGINT,
    `layout` STRING,
    `revision` BIGINT,
    `source_rows` BIGINT,
    `tailnum_highest_id` BIGINT,
    `tailnum_digest` BIGINT
)
COMMENT 'mcbitmap record of the days run'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 37231;

-- Create aircraft_uv
CREATE TABLE IF NOT EXISTS `aircraft_uv` (
    `carrier` STRING,
    `origin` STRING,
    `grouping_id` BIGINT,
    `window_days` BIGINT,
    `days_present` BIGINT,
    `tailnum_uv` BIGINT,
    `window_name` STRING,
    `revision` BIGINT
)
COMMENT 'mcbitmap results'
PARTITIONED BY (`ds` STRING)
LIFECYCLE 37231;

-- Create aircraft_due
CREATE TABLE IF NOT EXISTS `aircraft_due` (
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

-- List the days to store for ${bizdate}
WITH
-- What the source had when each day was stored.
stored_days AS (
    SELECT
        `ds`,
        MAX(`source_rows`) AS `stored_rows`,
        NULLIF(MAX(IF(`layout` LIKE ' seen.%', CAST(REGEXP_EXTRACT(`layout`, 'rows_1=([0-9]+)', 1) AS BIGINT),
            `source_rows`)), -1) AS `recorded_1`,
        COUNT(IF(`layout` LIKE ' seen.%' AND `layout` LIKE '%night=${bizdate}', 1, NULL)) > 0 AS `was_mended`
    FROM `aircraft_days`
    WHERE `ds` >= TO_CHAR(DATEADD(TO_DATE(TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -92, 'dd'), 'yyyymmdd'),
        'yyyymmdd'), -30, 'dd'), 'yyyymmdd')
        AND `ds` <= TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), 60, 'dd'), 'yyyymmdd')
        AND `ds` >= '20130101'
    GROUP BY `ds`
),
-- The days asked for.
days AS (
    SELECT `ds`
    FROM VALUES ('${bizdate}') AS listed (`ds`)
),
-- Count the source's rows by day. Days that are stored or asked for are known.
all_days AS (
    SELECT
        REPLACE(CAST(`ds` AS STRING), '-', '') AS `ds`,
        COUNT(*) AS `rows_1`,
        0 AS `is_known`
    FROM `flights`
    WHERE CAST(`ds` AS STRING) RLIKE '^([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2})$'
        AND REPLACE(CAST(`ds` AS STRING), '-', '')
            BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -92, 'dd'), 'yyyymmdd')
            AND TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), 30, 'dd'), 'yyyymmdd')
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
        MIN(IF(`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -92, 'dd'), 'yyyymmdd')
            AND TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), 30, 'dd'), 'yyyymmdd')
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
            WHEN NOT (`ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -92, 'dd'), 'yyyymmdd')
                AND TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), 30, 'dd'), 'yyyymmdd')) THEN 'same'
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
    FROM `aircraft_days`
    WHERE `ds` = 'erased_until'
),
-- A changed day is mended if these steps may store it again.
decided AS (
    SELECT /*+ MAPJOIN(s, e) */
        v.*,
        v.`ds` = '${bizdate}' AS `is_asked`,
        `verdict` IN ('changed', 'doubtful', 'dropped') AND NOT (v.`ds` = '${bizdate}') AS `is_stale`,
        NOT (v.`ds` = '${bizdate}')
            AND `verdict` IN ('changed', 'late')
            AND v.`ds` >= TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -366, 'dd'), 'yyyymmdd')
            AND v.`ds` <= TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), 31, 'dd'), 'yyyymmdd')
            AND v.`ds` >= '20130101'
            AND v.`ds` > e.`last_old_day` AS `is_mended`,
        COALESCE(s.`was_mended`, FALSE) AS `was_mended`
    FROM verdicts v
    LEFT OUTER JOIN stored_days s ON v.`ds` = s.`ds`
    JOIN erasures e ON 1 = 1
),
-- The records of the days that are not asked for.
other_days AS (
    SELECT *
    FROM `aircraft_days`
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND NOT (`ds` = '${bizdate}')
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
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM `flights`
        WHERE CAST(`ds` AS STRING) RLIKE '^[-0-9 :./TZ+]+$'
            AND NOT CAST(`ds` AS STRING) RLIKE '^([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2})$'
            AND (CAST(`ds` AS STRING) RLIKE '^ *[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}' OR CONCAT(
                REGEXP_EXTRACT(CAST(`ds` AS STRING), '^ *([0-9]{4})', 1),
                LPAD(REGEXP_EXTRACT(CAST(`ds` AS STRING), '^ *[0-9]{4}[-/.]?([0-9]{1,2})', 1), 2, '0'),
                LPAD(REGEXP_EXTRACT(CAST(`ds` AS STRING), '^ *[0-9]{4}[-/.]?[0-9]{1,2}[-/.]?([0-9]{1,2})', 1), 2, '0')
            ) BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -30, 'dd'), 'yyyymmdd') AND '${bizdate}')
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'flights spells one of these days otherwise than yyyymmdd or yyyy-mm-dd, or with a time. Correct those values, or read the table through a view that converts them.'
    )
    UNION ALL
    SELECT /*+ MAPJOIN(b) */ 1 AS `fault`
    FROM other_days r
    LEFT OUTER JOIN batches b ON 1 = 1
    GROUP BY r.`ds`, r.`format_version`, r.`tailnum_highest_id`, r.`tailnum_digest`
    HAVING NOT FAILIF(
        r.`tailnum_highest_id` IS NOT NULL
            AND (r.`format_version` = 2 AND COALESCE(SUM(IF(b.`first_id` <= r.`tailnum_highest_id`, b.`digest`, 0)), 0)
            <> r.`tailnum_digest`
            OR COALESCE(SUM(b.`entries`), 0) < r.`tailnum_highest_id`),
        'Some days of aircraft were made with another dictionary: aircraft_tailnum_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
    )
)
INSERT OVERWRITE TABLE `aircraft_due` PARTITION (`ds`)
SELECT
    `ds` AS `day`,
    `is_asked` OR `is_mended` AS `is_due`,
    CONCAT(' seen.rows_1=', CAST(`rows_1` AS STRING), IF(`is_mended`, ' seen.night=${bizdate}', '')) AS `seen`,
    `is_mended` OR `verdict` = 'changed' OR (`rows_1` > 0 AND `verdict` <> 'doubtful') AS `is_changed`,
    IF(`is_mended` AND `may_expire` AND `recorded_1` IS NULL, COALESCE(`stored_rows`, 0L), 0L) AS `least_rows`,
    `is_stale` AND NOT `is_mended` AS `is_held`,
    NOT `is_asked`
        AND MAX(IF(`is_mended` OR `was_mended`, `ds`, NULL))
            OVER (ORDER BY `ds` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)
            >= TO_CHAR(DATEADD(TO_DATE(`ds`, 'yyyymmdd'), -30, 'dd'), 'yyyymmdd') AS `is_affected`,
    `ds` >= TO_CHAR(DATEADD(TO_DATE(MIN(IF(`is_mended` OR `was_mended`, `ds`, NULL)) OVER (), 'yyyymmdd'), -30, 'dd'),
        'yyyymmdd') AS `is_read`,
    '${bizdate}' AS `ds`
FROM decided
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `day`, NULL AS `is_due`, NULL AS `seen`, NULL AS `is_changed`, NULL AS `least_rows`, NULL AS `is_held`,
    NULL AS `is_affected`, NULL AS `is_read`, NULL AS `ds`
FROM guards;

-- Stage the rows of ${bizdate}
WITH
-- Read the source's rows for these days.
events AS (
    SELECT
        REPLACE(CAST(`ds` AS STRING), '-', '') AS `ds`,
        CASE
            WHEN FAILIF(
                IF(CAST(`carrier` AS STRING) IN ('-0', '-0.0'), `carrier` = CONCAT(CAST(`carrier` AS STRING), '0'),
                    COALESCE(`carrier` <> CAST(`carrier` AS STRING), FALSE)),
                'A value of carrier has no exact text, as with a time that has milliseconds, or -0.0. Convert it with an expression that gives text or an integer.'
            )
            THEN CAST(`carrier` AS STRING)
        END AS `carrier`,
        CASE
            WHEN FAILIF(
                IF(CAST(`origin` AS STRING) IN ('-0', '-0.0'), `origin` = CONCAT(CAST(`origin` AS STRING), '0'),
                    COALESCE(`origin` <> CAST(`origin` AS STRING), FALSE)),
                'A value of origin has no exact text, as with a time that has milliseconds, or -0.0. Convert it with an expression that gives text or an integer.'
            )
            THEN CAST(`origin` AS STRING)
        END AS `origin`,
        CASE
            WHEN FAILIF(
                IF(CAST(`tailnum` AS STRING) IN ('-0', '-0.0'), `tailnum` = CONCAT(CAST(`tailnum` AS STRING), '0'),
                    COALESCE(`tailnum` <> CAST(`tailnum` AS STRING), FALSE)),
                'A value of tailnum has no exact text, as with a time that has milliseconds, or -0.0. Convert it with an expression that gives text or an integer.'
            )
            THEN CAST(`tailnum` AS STRING)
        END AS `tailnum_uv`
    FROM `flights`
    WHERE CAST(`ds` AS STRING) IN (
        SELECT `spelling`
        FROM `aircraft_due`
        LATERAL VIEW EXPLODE(ARRAY(`day`, TO_CHAR(TO_DATE(`day`, 'yyyymmdd'), 'yyyy-mm-dd'))) s AS `spelling`
        WHERE `ds` = '${bizdate}'
            AND `is_due`
    )
),
-- The rows to count.
source_rows AS (
    SELECT `ds`, `carrier`, `origin`, `tailnum_uv`
    FROM events
),
-- One row for each key in each finest cell.
cell_keys AS (
    SELECT
        `ds`, `carrier`, `origin`, `tailnum_uv`,
        COUNT(*) AS `source_rows`,
        'tailnum' AS `id_column`,
        `tailnum_uv` AS `source_key`
    FROM source_rows
    GROUP BY `ds`, `carrier`, `origin`, `tailnum_uv`
),
-- Read the dictionary.
entries AS (
    SELECT CAST(`key` AS STRING) AS `key`, `dense_id`
    FROM `aircraft_tailnum_dictionary`
    WHERE `batch` > ''
),
-- The days to store, as the List step found them.
days AS (
    SELECT `day` AS `ds`, `seen`, `is_changed`, `least_rows`
    FROM `aircraft_due`
    WHERE `ds` = '${bizdate}'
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
    FROM `aircraft_tailnum_dictionary`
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
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `days`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
    ) found
    WHERE NOT FAILIF(
        `days` = 0,
        'aircraft_due has no list of days for ${bizdate}. Run again, from the List step.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM `aircraft_days`
        WHERE `ds` > ''
            AND (`format_version` <> 2 OR REGEXP_REPLACE(`layout`, CONCAT(
                ' (source.name=609960a4|source.rows=c0597c3f|job.functions=daa0eec6',
                '|job.settings=cf1cbb66|tailnum_uv=35ab2f2b|carrier=53b97c2b|origin=8a3938e3',
                '|columns.9.13.6.8=964ce1fb|job.tables=9807f199)'
            ), '')
                RLIKE CONCAT(
                ' (source.name|source.rows|job.functions|job.settings|tailnum_uv|carrier|origin',
                '|columns.9.13.6.8|job.tables)='
            ))
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'The days of aircraft were stored under another job file or format. Run one day with mcbitmap run, which migrates the tables of an earlier release or says what differs in the job file. Then print this SQL again.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `found`
        FROM `aircraft_days`
        WHERE `ds` = 'erased_until'
            AND `source_rows` >= CAST('${bizdate}' AS BIGINT)
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'Keys were erased from aircraft, and storing ${bizdate} could bring them back. Erase those keys from the source, then run the days with --source-is-clean.'
    )
)
INSERT OVERWRITE TABLE `aircraft_stage` PARTITION (`ds`)
-- A known key is staged as its dense ID, and a new one as it is.
SELECT
    c.`id_column`, c.`carrier`, c.`origin`,
    IF(MAX(d.`dense_id`) IS NULL, CAST(c.`source_key` AS STRING), NULL) AS `source_key`,
    MAX(d.`dense_id`) AS `dense_id`,
    c.`source_rows`, NULL AS `layout`, NULL AS `tailnum_highest_id`, NULL AS `tailnum_digest`, c.`ds`
FROM cell_keys c
LEFT OUTER JOIN entries d ON c.`source_key` = d.`key`
GROUP BY c.`source_key`, c.`ds`, c.`id_column`, c.`carrier`, c.`origin`, c.`source_rows`
HAVING FAILIF(
    COUNT(*) > 1,
    'A dictionary of aircraft has a key with two dense IDs. mcbitmap audit says which dictionary, and docs/job-recovery.md how to restore or rebuild it.'
)
UNION ALL
-- Every day gets this row, so that none keeps rows from an earlier run.
SELECT /*+ MAPJOIN(d1) */
    NULL AS `id_column`, NULL AS `carrier`, NULL AS `origin`, NULL AS `source_key`, NULL AS `dense_id`,
    NULL AS `source_rows`,
    CONCAT('cc345771', days.`seen`) AS `layout`,
    d1.`entries` AS `tailnum_highest_id`,
    d1.`digest` AS `tailnum_digest`,
    days.`ds`
FROM days
JOIN dictionary_totals d1 ON 1 = 1
WHERE FAILIF(
    IF(d1.`entries` > 4000000000, TRUE,
        d1.`id_sum` <> ((d1.`entries` + 1) DIV 2) * (d1.`entries` + 1 - d1.`entries` % 2)),
    'The dictionary aircraft_tailnum_dictionary has lost or repeated dense IDs, or is over 4 billion keys. If it had two writers, drop the batch that was written last, and run that writer again. If it lost a partition, restore it or rebuild it.'
)
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `id_column`, NULL AS `carrier`, NULL AS `origin`, NULL AS `source_key`, NULL AS `dense_id`,
    NULL AS `source_rows`, NULL AS `layout`, NULL AS `tailnum_highest_id`, NULL AS `tailnum_digest`, NULL AS `ds`
FROM guards;

-- Number the new keys of aircraft_tailnum_dictionary
WITH
-- Keep each staged key that has no dense ID once.
new_keys AS (
    SELECT CAST(`source_key` AS STRING) AS `key`
    FROM `aircraft_stage`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
            AND `is_due`
    )
        AND `id_column` IN ('tailnum')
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
    SELECT MIN(`tailnum_highest_id`) AS `entries`, MIN(`tailnum_digest`) AS `digest`
    FROM `aircraft_stage`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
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
        'The source\'s keys changed while they were numbered, so aircraft_tailnum_dictionary was not written. Run again once the source is complete, and use no RAND() in a filter or key.'
    )
),
-- Name the batch by its label, its first dense ID and its digest.
named_buckets AS (
    SELECT
        `bucket`, `ids_before`, `digest`,
        CONCAT('${bizdate}@', CAST(MIN(`ids_before`) OVER () + 1 AS STRING),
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
    FROM `aircraft_tailnum_dictionary`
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
INSERT OVERWRITE TABLE `aircraft_tailnum_dictionary` PARTITION (`batch`)
SELECT /*+ MAPJOIN(g) */ `key`, `dense_id`, `name`
FROM compared
JOIN since_staging g ON 1 = 1
WHERE FAILIF(
    NOT (`written_digest` <=> `digest`),
    'The source\'s keys changed while they were numbered, so aircraft_tailnum_dictionary was not written. Run again once the source is complete, and use no RAND() in a filter or key.'
)
    AND FAILIF(
        `entries_gained` <> 0 OR `digest_gained` <> 0 OR `later_batches` > 1
            OR COALESCE(`later_batch` <> `name`, FALSE),
        'aircraft_tailnum_dictionary has changed since these rows were staged. Run again, from the Stage step.'
    );

SET odps.sql.python.version=cp311;
SET odps.isolation.session.enable=true;
SET odps.pypy.enabled=false;
SET odps.sql.udf.python.memory=1024;
SET odps.sql.executionengine.batch.rowcount=512;

-- Store the bitmaps of ${bizdate}
WITH
-- The rows that Stage wrote for these days.
staged AS (
    SELECT *
    FROM `aircraft_stage`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
            AND `is_due`
    )
),
-- Known keys have their dense IDs. New ones find theirs in the batch that Number added.
encoded AS (
    SELECT
        s.`ds`, s.`carrier`, s.`origin`,
        'cell' AS `row_kind`,
        s.`id_column` AS `id_name`,
        s.`dense_id`
    FROM staged s
    WHERE `source_key` IS NULL
        AND `id_column` IS NOT NULL
    UNION ALL
    SELECT
        s.`ds`, s.`carrier`, s.`origin`,
        'cell' AS `row_kind`,
        s.`id_column` AS `id_name`,
        d.`dense_id`
    FROM (
        SELECT *
        FROM staged
        WHERE `id_column` IN ('tailnum')
            AND `source_key` IS NOT NULL
    ) s
    LEFT OUTER JOIN `aircraft_tailnum_dictionary` d ON s.`source_key` = CAST(d.`key` AS STRING)
        AND d.`batch` LIKE '${bizdate}@%'
    WHERE FAILIF(
        d.`dense_id` IS NULL,
        'A key has no dense ID in aircraft_tailnum_dictionary. Run again, from the Stage step.'
    )
),
-- A bitmap of those numbers for each finest cell, cut into shards by range.
cell_bitmaps AS (
    SELECT
        `ds`, `row_kind`, `carrier`, `origin`,
        `id_name` AS `id_column`,
        COALESCE(`dense_id`, 0) DIV 1048576 AS `shard`,
        bitmap_counter(`dense_id`) AS `ids`
    FROM encoded
    GROUP BY `ds`, `row_kind`, `carrier`, `origin`, `id_name`, COALESCE(`dense_id`, 0) DIV 1048576
),
-- The days to store, as the List step found them.
days AS (
    SELECT `day` AS `ds`, `seen`, `is_changed`, `least_rows`
    FROM `aircraft_due`
    WHERE `ds` = '${bizdate}'
        AND `is_due`
),
-- Each day's number of source rows, and the dictionaries as Stage saw them.
staged_days AS (
    SELECT
        `ds`,
        MAX(`layout`) AS `layout`,
        SUM(IF(`id_column` = 'tailnum', `source_rows`, 0)) AS `source_rows`,
        MAX(`tailnum_highest_id`) AS `tailnum_highest_id`,
        MAX(`tailnum_digest`) AS `tailnum_digest`
    FROM staged
    GROUP BY `ds`
),
-- The records of those of these days that were stored before.
records AS (
    SELECT `ds`, `revision`, `source_rows`
    FROM `aircraft_days`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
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
    FROM `aircraft_tailnum_dictionary`
    WHERE `batch` LIKE '${bizdate}@%'
    GROUP BY `batch`
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `days`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
    ) found
    WHERE NOT FAILIF(
        `days` = 0,
        'aircraft_due has no list of days for ${bizdate}. Run again, from the List step.'
    )
)
INSERT OVERWRITE TABLE `aircraft_bitmaps` PARTITION (`ds`)
-- The bitmaps of each cell, and their union over all the cells of a day.
SELECT
    COALESCE(`row_kind`, 'total') AS `row_kind`,
    `id_column`, `carrier`, `origin`, `shard`,
    IF(`row_kind` IS NULL, NULL, bitmap_merge(`ids`)) AS `ids`,
    IF(`row_kind` IS NULL, bitmap_merge(`ids`), NULL) AS `day_ids`,
    NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`, NULL AS `source_rows`, NULL AS `tailnum_highest_id`,
    NULL AS `tailnum_digest`, `ds`
FROM cell_bitmaps
GROUP BY `ds`, `id_column`, `shard`, GROUPING SETS ((`row_kind`, `carrier`, `origin`), ())
UNION ALL
-- A marker for each day, once these guards have passed.
SELECT /*+ MAPJOIN(s, r, b1) */
    'marker' AS `row_kind`,
    days.`seen` AS `id_column`,
    NULL AS `carrier`, NULL AS `origin`, NULL AS `shard`, NULL AS `ids`, NULL AS `day_ids`,
    2L AS `format_version`,
    CONCAT(
        ' source.name=609960a4 source.rows=c0597c3f job.functions=daa0eec6',
        ' job.settings=cf1cbb66 tailnum_uv=35ab2f2b carrier=53b97c2b origin=8a3938e3',
        ' columns.9.13.6.8=964ce1fb'
    ) AS `layout`,
    COALESCE(r.`revision`, 0) + 1 AS `revision`,
    s.`source_rows`,
    s.`tailnum_highest_id` + COALESCE(b1.`entries`, 0) AS `tailnum_highest_id`,
    s.`tailnum_digest` + COALESCE(b1.`digest`, 0) AS `tailnum_digest`,
    s.`ds`
FROM days
LEFT OUTER JOIN staged_days s ON days.`ds` = s.`ds`
    AND s.`layout` = CONCAT('cc345771', days.`seen`)
LEFT OUTER JOIN records r ON days.`ds` = r.`ds`
LEFT OUTER JOIN added b1 ON b1.`first_id` = s.`tailnum_highest_id` + 1
WHERE CASE
    WHEN FAILIF(
        s.`ds` IS NULL OR days.`ds` < '20130101',
        'The rows of ${bizdate} were not staged in aircraft_stage for this job file. Run again, from the Stage step. The job starts on 20130101, and takes no earlier day.'
    ) AND FAILIF(
        COALESCE(s.`source_rows` < days.`least_rows`, FALSE),
        'An earlier day has fewer rows in flights than when it was stored, and may be expiring, so nothing was stored. Run ${bizdate} with mcbitmap run, which can tell expiry from a correction.'
    ) AND FAILIF(
        s.`source_rows` <=> 0 AND NOT days.`is_changed`,
        'flights has no rows for ${bizdate} (ds must be yyyymmdd or yyyy-mm-dd). Load them, or if there truly are none, set allow_empty_days = true under [source].'
    )
    THEN s.`source_rows` > 0 OR days.`is_changed`
END
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `row_kind`, NULL AS `id_column`, NULL AS `carrier`, NULL AS `origin`, NULL AS `shard`, NULL AS `ids`,
    NULL AS `day_ids`, NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`, NULL AS `source_rows`,
    NULL AS `tailnum_highest_id`, NULL AS `tailnum_digest`, NULL AS `ds`
FROM guards;

-- Check and record ${bizdate}
WITH
-- The markers that Store wrote.
markers AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
            AND `is_due`
    )
        AND `row_kind` = 'marker'
),
-- What each day, new or old, says of the dictionaries.
marks AS (
    SELECT `ds`, `format_version`, `tailnum_highest_id`, `tailnum_digest`
    FROM markers
    UNION ALL
    SELECT `ds`, `format_version`, `tailnum_highest_id`, `tailnum_digest`
    FROM `aircraft_days`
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
    FROM `aircraft_tailnum_dictionary`
    WHERE `batch` > ''
    GROUP BY `batch`
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT /*+ MAPJOIN(b) */ 1 AS `fault`
    FROM marks r
    LEFT OUTER JOIN batches b ON 1 = 1
    GROUP BY r.`ds`, r.`format_version`, r.`tailnum_highest_id`, r.`tailnum_digest`
    HAVING NOT FAILIF(
        r.`tailnum_highest_id` IS NOT NULL
            AND (r.`format_version` = 2 AND COALESCE(SUM(IF(b.`first_id` <= r.`tailnum_highest_id`, b.`digest`, 0)), 0)
            <> r.`tailnum_digest`
            OR COALESCE(SUM(b.`entries`), 0) < r.`tailnum_highest_id`),
        'Some days of aircraft were made with another dictionary: aircraft_tailnum_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
    )
)
INSERT OVERWRITE TABLE `aircraft_days` PARTITION (`ds`)
SELECT
    `format_version`, `layout`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `ds`
FROM markers
UNION ALL
-- What was seen of the day's source.
SELECT
    NULL AS `format_version`,
    `id_column` AS `layout`,
    NULL AS `revision`, NULL AS `source_rows`, NULL AS `tailnum_highest_id`, NULL AS `tailnum_digest`, `ds`
FROM markers
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`, NULL AS `source_rows`, NULL AS `tailnum_highest_id`,
    NULL AS `tailnum_digest`, NULL AS `ds`
FROM guards;

-- Publish the results of ${bizdate}
WITH
-- The record of each day that was run.
stored_records AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE `ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -30, 'dd'), 'yyyymmdd')
        AND TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), 30, 'dd'), 'yyyymmdd')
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
    LATERAL VIEW EXPLODE(ARRAY('1d', '7d', 'mtd')) w AS `window_name`
    WHERE `ds` >= '${bizdate}'
    UNION
    SELECT `ds`, `window_name`, `window_days`
    FROM `aircraft_uv`
    WHERE `ds` >= '${bizdate}'
),
-- The first day of each window.
starts AS (
    SELECT
        `ds` AS `result_ds`,
        `window_name`, `window_days`,
        GREATEST(TO_CHAR(DATEADD(TO_DATE(`ds`, 'yyyymmdd'), 1 - `window_days`, 'dd'), 'yyyymmdd'), '20130101')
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
    WHERE IF(`reach_ds` <= '${bizdate}', IF(FAILIF(
        `first_ds` < TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -30, 'dd'), 'yyyymmdd')
        OR `result_ds` > TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), 30, 'dd'), 'yyyymmdd'),
        'These days change a result in aircraft_uv that is beyond the days that this SQL reads, as when the job once had a longer window. Run them with mcbitmap run, which refreshes that result too.'
    ), `days_missing` = 0, FALSE), FALSE)
),
-- Each window, and what all of its days were stored with.
windows AS (
    SELECT
        `result_ds`, `window_name`, `window_days`,
        COUNT(*) AS `days_present`,
        SUM(`revision`) AS `revision`,
        MIN(INSTR(`layout`, ' tailnum_uv=')) > 0 AS `has_tailnum_uv`,
        IF(MIN(INSTR(`layout`, ' carrier=')) > 0, 0, 2) + IF(MIN(INSTR(`layout`, ' origin=')) > 0, 0, 1)
            AS `unknown_bits`
    FROM spans
    GROUP BY `result_ds`, `window_name`, `window_days`
),
-- Each day's finest cells, cut into shards.
stored_cells AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE `ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -30, 'dd'), 'yyyymmdd')
        AND TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), 30, 'dd'), 'yyyymmdd')
        AND `row_kind` = 'cell'
        AND `id_column` IN ('tailnum')
),
-- Unites each window's days, so that each grouping set reads a cell only once.
merged AS (
    SELECT /*+ MAPJOIN(s) */
        s.`result_ds`, s.`window_name`, c.`carrier`, c.`origin`, c.`id_column`, c.`shard`,
        bitmap_merge(c.`ids`) AS `ids`
    FROM stored_cells c
    JOIN spans s ON c.`ds` = s.`ds`
    GROUP BY s.`result_ds`, s.`window_name`, c.`carrier`, c.`origin`, c.`id_column`, c.`shard`
),
-- Unites the bitmaps for each grouping set, and counts each shard.
shard_counts AS (
    SELECT
        `result_ds`, `window_name`, `carrier`, `origin`, `id_column`,
        CAST(GROUPING_ID(`carrier`, `origin`) AS BIGINT) AS `grouping_id`,
        bitmap_merge_cardinality(`ids`) AS `in_shard`
    FROM merged
    GROUP BY `shard`, `result_ds`, `window_name`, `id_column`, CUBE(`carrier`, `origin`)
),
-- Adds up the shards, which share no key.
counts AS (
    SELECT
        `result_ds`, `window_name`, `carrier`, `origin`, `grouping_id`,
        SUM(IF(`id_column` = 'tailnum', `in_shard`, 0)) AS `tailnum_uv`
    FROM shard_counts
    GROUP BY `result_ds`, `window_name`, `carrier`, `origin`, `grouping_id`
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE `ds` BETWEEN TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), -30, 'dd'), 'yyyymmdd')
        AND TO_CHAR(DATEADD(TO_DATE('${bizdate}', 'yyyymmdd'), 30, 'dd'), 'yyyymmdd')
        AND `row_kind` = 'marker'
),
-- Count the changed days that are needed, and could not be stored again.
held AS (
    SELECT COUNT(*) AS `days`
    FROM `aircraft_due`
    WHERE `ds` = '${bizdate}'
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
            ' (source.name=609960a4|source.rows=c0597c3f|job.functions=daa0eec6',
            '|job.settings=cf1cbb66|tailnum_uv=35ab2f2b|carrier=53b97c2b|origin=8a3938e3',
            '|columns.9.13.6.8=964ce1fb)'
        ), '')
            RLIKE CONCAT(
            ' (source.name|source.rows|job.functions|job.settings|tailnum_uv|carrier|origin',
            '|columns.9.13.6.8)='
        ), 1, NULL)) > 0,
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
    FROM held found
    WHERE NOT FAILIF(
        `days` > 0,
        'A stored day that these results need has changed in flights, and scheduled SQL cannot store it again. mcbitmap audit names the day. If it was corrected, run it with mcbitmap run, adding --source-is-clean if keys were erased. If it is expiring, set source.recheck_days to less than the days that the source keeps. If it was dropped, restore it, or run it with --allow-emptying.'
    )
)
INSERT OVERWRITE TABLE `aircraft_uv` PARTITION (`ds`)
SELECT
    t.`carrier`, t.`origin`,
    COALESCE(t.`grouping_id`, 3) AS `grouping_id`,
    w.`window_days`, w.`days_present`,
    IF(w.`has_tailnum_uv`, COALESCE(t.`tailnum_uv`, 0), NULL) AS `tailnum_uv`,
    w.`window_name`, w.`revision`,
    w.`result_ds` AS `ds`
FROM windows w
LEFT OUTER JOIN counts t ON w.`result_ds` = t.`result_ds`
    AND w.`window_name` = t.`window_name`
    AND (t.`grouping_id` & w.`unknown_bits`) = w.`unknown_bits`
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `carrier`, NULL AS `origin`, NULL AS `grouping_id`, NULL AS `window_days`, NULL AS `days_present`,
    NULL AS `tailnum_uv`, NULL AS `window_name`, NULL AS `revision`, NULL AS `ds`
FROM guards;

-- Republish the results of days that changed by ${bizdate}
WITH
-- The record of each day that was run.
stored_records AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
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
    LATERAL VIEW EXPLODE(ARRAY('1d', '7d', 'mtd')) w AS `window_name`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
            AND `is_affected`
    )
    UNION
    SELECT `ds`, `window_name`, `window_days`
    FROM `aircraft_uv`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
            AND `is_affected`
    )
),
-- The first day of each window.
starts AS (
    SELECT
        `ds` AS `result_ds`,
        `window_name`, `window_days`,
        GREATEST(TO_CHAR(DATEADD(TO_DATE(`ds`, 'yyyymmdd'), 1 - `window_days`, 'dd'), 'yyyymmdd'), '20130101')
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
        'These days change a result in aircraft_uv that is beyond the days that this SQL reads, as when the job once had a longer window. Run them with mcbitmap run, which refreshes that result too.'
    ), `days_missing` = 0, FALSE)
),
-- Each window, and what all of its days were stored with.
windows AS (
    SELECT
        `result_ds`, `window_name`, `window_days`,
        COUNT(*) AS `days_present`,
        SUM(`revision`) AS `revision`,
        MIN(INSTR(`layout`, ' tailnum_uv=')) > 0 AS `has_tailnum_uv`,
        IF(MIN(INSTR(`layout`, ' carrier=')) > 0, 0, 2) + IF(MIN(INSTR(`layout`, ' origin=')) > 0, 0, 1)
            AS `unknown_bits`
    FROM spans
    GROUP BY `result_ds`, `window_name`, `window_days`
),
-- Each day's finest cells, cut into shards.
stored_cells AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
            AND `is_read`
    )
        AND `row_kind` = 'cell'
        AND `id_column` IN ('tailnum')
),
-- Unites each window's days, so that each grouping set reads a cell only once.
merged AS (
    SELECT /*+ MAPJOIN(s) */
        s.`result_ds`, s.`window_name`, c.`carrier`, c.`origin`, c.`id_column`, c.`shard`,
        bitmap_merge(c.`ids`) AS `ids`
    FROM stored_cells c
    JOIN spans s ON c.`ds` = s.`ds`
    GROUP BY s.`result_ds`, s.`window_name`, c.`carrier`, c.`origin`, c.`id_column`, c.`shard`
),
-- Unites the bitmaps for each grouping set, and counts each shard.
shard_counts AS (
    SELECT
        `result_ds`, `window_name`, `carrier`, `origin`, `id_column`,
        CAST(GROUPING_ID(`carrier`, `origin`) AS BIGINT) AS `grouping_id`,
        bitmap_merge_cardinality(`ids`) AS `in_shard`
    FROM merged
    GROUP BY `shard`, `result_ds`, `window_name`, `id_column`, CUBE(`carrier`, `origin`)
),
-- Adds up the shards, which share no key.
counts AS (
    SELECT
        `result_ds`, `window_name`, `carrier`, `origin`, `grouping_id`,
        SUM(IF(`id_column` = 'tailnum', `in_shard`, 0)) AS `tailnum_uv`
    FROM shard_counts
    GROUP BY `result_ds`, `window_name`, `carrier`, `origin`, `grouping_id`
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE `ds` IN (
        SELECT `day`
        FROM `aircraft_due`
        WHERE `ds` = '${bizdate}'
            AND `is_read`
    )
        AND `row_kind` = 'marker'
),
-- Count the changed days that are needed, and could not be stored again.
held AS (
    SELECT COUNT(*) AS `days`
    FROM `aircraft_due`
    WHERE `ds` = '${bizdate}'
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
            ' (source.name=609960a4|source.rows=c0597c3f|job.functions=daa0eec6',
            '|job.settings=cf1cbb66|tailnum_uv=35ab2f2b|carrier=53b97c2b|origin=8a3938e3',
            '|columns.9.13.6.8=964ce1fb)'
        ), '')
            RLIKE CONCAT(
            ' (source.name|source.rows|job.functions|job.settings|tailnum_uv|carrier|origin',
            '|columns.9.13.6.8)='
        ), 1, NULL)) > 0,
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
    FROM held found
    WHERE NOT FAILIF(
        `days` > 0,
        'A stored day that these results need has changed in flights, and scheduled SQL cannot store it again. mcbitmap audit names the day. If it was corrected, run it with mcbitmap run, adding --source-is-clean if keys were erased. If it is expiring, set source.recheck_days to less than the days that the source keeps. If it was dropped, restore it, or run it with --allow-emptying.'
    )
)
INSERT OVERWRITE TABLE `aircraft_uv` PARTITION (`ds`)
SELECT
    t.`carrier`, t.`origin`,
    COALESCE(t.`grouping_id`, 3) AS `grouping_id`,
    w.`window_days`, w.`days_present`,
    IF(w.`has_tailnum_uv`, COALESCE(t.`tailnum_uv`, 0), NULL) AS `tailnum_uv`,
    w.`window_name`, w.`revision`,
    w.`result_ds` AS `ds`
FROM windows w
LEFT OUTER JOIN counts t ON w.`result_ds` = t.`result_ds`
    AND w.`window_name` = t.`window_name`
    AND (t.`grouping_id` & w.`unknown_bits`) = w.`unknown_bits`
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT
    NULL AS `carrier`, NULL AS `origin`, NULL AS `grouping_id`, NULL AS `window_days`, NULL AS `days_present`,
    NULL AS `tailnum_uv`, NULL AS `window_name`, NULL AS `revision`, NULL AS `ds`
FROM guards;
