SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;
SET odps.sql.python.version=cp311;
SET odps.isolation.session.enable=true;
SET odps.pypy.enabled=false;
SET odps.sql.udf.python.memory=1024;
SET odps.sql.executionengine.batch.rowcount=512;

-- Count the audience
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
)
SELECT COALESCE(SUM(bitmap_cardinality(`ids`)), 0) AS `uv`
FROM audience
UNION ALL
-- This adds no rows. It is here to run the guards.
SELECT NULL AS `uv`
FROM guards;
