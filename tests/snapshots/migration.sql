SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;

-- Adopt the keys that other writers added to aircraft_tailnum_dictionary
WITH
-- Read the dictionary.
entries AS (
    SELECT CAST(`key` AS STRING) AS `key`, `dense_id`, `batch`
    FROM `aircraft_tailnum_dictionary`
    WHERE NOT `batch` LIKE '%@%@%'
),
-- Hash each entry.
hashed_entries AS (
    SELECT
        `batch`, `dense_id`,
        ((CAST(CONV(SUBSTR(MD5(`key`), 1, 8), 16, 10) AS BIGINT) % 2147483629 * 1540483477)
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
        `tailnum_highest_id` AS `highest_id`,
        `tailnum_digest` AS `digest`,
        IF(`ds` = 'keys_tailnum', `source_rows`, 0) AS `erased`,
        IF(`ds` = 'keys_tailnum', 1, 0) AS `is_own`
    FROM `aircraft_days`
    LEFT OUTER JOIN (
        SELECT `ds` AS `stored_day`
        FROM `aircraft_bitmaps`
        WHERE `ds` BETWEEN '19000101' AND '29991231'
            AND `row_kind` = 'marker'
    ) s ON `ds` = `stored_day`
    WHERE (`ds` = 'keys_tailnum' OR `ds` BETWEEN '19000101' AND '29991231')
        AND (`ds` = 'keys_tailnum' OR `format_version` = 1 AND `stored_day` IS NOT NULL)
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
INSERT OVERWRITE TABLE `aircraft_days` PARTITION (`ds`)
SELECT
    NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`,
    `erased` AS `source_rows`,
    `highest_id` AS `tailnum_highest_id`,
    `digest` AS `tailnum_digest`,
    'keys_tailnum' AS `ds`
FROM unsealed_totals
WHERE FAILIF(
    COALESCE(`marked_digest` <> `old_digest` AND `marked_erased` = `old_erased`, FALSE),
    'Some days of aircraft were made with another dictionary: aircraft_tailnum_dictionary was dropped or rebuilt, lost a partition, or had two writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit lists again.'
);

-- Convert aircraft_bitmaps to format 2
WITH
-- Count the records of format 1. Fail unless all were stored under this job file.
checked AS (
    SELECT COUNT(*) AS `days`
    FROM `aircraft_days`
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND `format_version` = 1
    HAVING FAILIF(
        COUNT(IF(`layout` NOT LIKE ' %' AND `layout` <> '6d2b1221ca571726', 1, NULL)) > 0,
        'The days of aircraft were stored under another job file or format. Run one day with mcbitmap run, which migrates the tables of an earlier release or says what differs in the job file. Then print this SQL again.'
    )
),
-- The records of format 1, with their new layout.
old_records AS (
    SELECT /*+ MAPJOIN(c) */
        `ds` AS `day`,
        `format_version`, `layout`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`,
        IF(`layout` = '6d2b1221ca571726', CONCAT(
            ' source.name=609960a4 source.rows=c0597c3f job.functions=daa0eec6',
            ' tailnum_uv=35ab2f2b carrier=53b97c2b origin=8a3938e3'
        ), `layout`) AS `new_layout`
    FROM `aircraft_days`
    JOIN checked c ON c.`days` > 0
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND `format_version` = 1
),
-- A marker that differs from its record is of an unfinished run, and stays unreadable.
finished AS (
    SELECT r.`day`, r.`new_layout`
    FROM old_records r
    JOIN (
        SELECT *
        FROM `aircraft_bitmaps`
        WHERE `ds` BETWEEN '19000101' AND '29991231'
            AND `format_version` = 1
    ) m ON r.`day` = m.`ds`
        AND r.`revision` <=> m.`revision`
        AND r.`source_rows` <=> m.`source_rows`
        AND r.`tailnum_highest_id` <=> m.`tailnum_highest_id`
        AND r.`tailnum_digest` <=> m.`tailnum_digest`
)
INSERT OVERWRITE TABLE `aircraft_bitmaps` PARTITION (`ds`)
SELECT /*+ MAPJOIN(d) */
    t.`row_kind`, t.`id_column`, t.`carrier`, t.`origin`, t.`shard`, t.`ids`, t.`day_ids`,
    IF(t.`format_version` = 1, 2L, t.`format_version`) AS `format_version`,
    IF(t.`format_version` = 1, d.`new_layout`, t.`layout`) AS `layout`,
    t.`revision`, t.`source_rows`, t.`tailnum_highest_id`,
    IF(t.`format_version` = 1, IF(t.`tailnum_highest_id` IS NULL, NULL, 0L), t.`tailnum_digest`) AS `tailnum_digest`,
    t.`ds`
FROM `aircraft_bitmaps` t
JOIN finished d ON t.`ds` = d.`day`
WHERE `ds` > '';

-- Convert aircraft_days to format 2
WITH
-- Count the records of format 1. Fail unless all were stored under this job file.
checked AS (
    SELECT COUNT(*) AS `days`
    FROM `aircraft_days`
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND `format_version` = 1
    HAVING FAILIF(
        COUNT(IF(`layout` NOT LIKE ' %' AND `layout` <> '6d2b1221ca571726', 1, NULL)) > 0,
        'The days of aircraft were stored under another job file or format. Run one day with mcbitmap run, which migrates the tables of an earlier release or says what differs in the job file. Then print this SQL again.'
    )
),
-- The records of format 1, with their new layout.
old_records AS (
    SELECT /*+ MAPJOIN(c) */
        `ds` AS `day`,
        `format_version`, `layout`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`,
        IF(`layout` = '6d2b1221ca571726', CONCAT(
            ' source.name=609960a4 source.rows=c0597c3f job.functions=daa0eec6',
            ' tailnum_uv=35ab2f2b carrier=53b97c2b origin=8a3938e3'
        ), `layout`) AS `new_layout`
    FROM `aircraft_days`
    JOIN checked c ON c.`days` > 0
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND `format_version` = 1
)
INSERT OVERWRITE TABLE `aircraft_days` PARTITION (`ds`)
SELECT /*+ MAPJOIN(d) */
    IF(t.`format_version` = 1, 2L, t.`format_version`) AS `format_version`,
    IF(t.`format_version` = 1, d.`new_layout`, t.`layout`) AS `layout`,
    t.`revision`, t.`source_rows`, t.`tailnum_highest_id`,
    IF(t.`format_version` = 1, IF(t.`tailnum_highest_id` IS NULL, NULL, 0L), t.`tailnum_digest`) AS `tailnum_digest`,
    t.`ds`
FROM `aircraft_days` t
JOIN old_records d ON t.`ds` = d.`day`
WHERE `ds` > '';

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

SET odps.sql.reshuffle.dynamicpt=false;
SET odps.sql.python.version=cp311;
SET odps.isolation.session.enable=true;
SET odps.pypy.enabled=false;
SET odps.sql.udf.python.memory=1024;
SET odps.sql.executionengine.batch.rowcount=512;

