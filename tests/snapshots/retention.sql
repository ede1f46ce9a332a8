SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;
SET odps.sql.python.version=cp311;
SET odps.isolation.session.enable=true;
SET odps.pypy.enabled=false;
SET odps.sql.udf.python.memory=1024;
SET odps.sql.executionengine.batch.rowcount=512;
SET odps.sql.validate.orderby.limit=false;

-- Count the retention up to 20130103
WITH
-- The cohorts' days, numbered from 1.
calendar AS (
    SELECT
        TO_CHAR(DATEADD(TO_DATE('20121231', 'yyyymmdd'), `day`, 'dd'), 'yyyymmdd') AS `ds`,
        `day`
    FROM VALUES (1), (2), (3) AS n (`day`)
),
-- The offsets.
offsets AS (
    SELECT `offset_days`
    FROM VALUES (1), (7), (30) AS o (`offset_days`)
),
-- The record of each day that was run.
stored_records AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- Each day that was run, and how many earlier were not.
days_run AS (
    SELECT
        `day`,
        `day` - DATEDIFF(TO_DATE('20130101', 'yyyymmdd'), TO_DATE('20121231', 'yyyymmdd'), 'dd') + 1 - ROW_NUMBER()
            OVER (ORDER BY `day`) AS `gaps_before`
    FROM (
        SELECT
            DATEDIFF(TO_DATE(`ds`, 'yyyymmdd'), TO_DATE('20121231', 'yyyymmdd'), 'dd') AS `day`
        FROM stored_records
    ) n
),
-- Each cohort with each offset, and whether the days that they need were run.
pairs AS (
    SELECT /*+ MAPJOIN(o, s, e) */
        c.`ds`, o.`offset_days`,
        c.`day` + LEAST(o.`offset_days`, 1) AS `first_day`,
        c.`day` + o.`offset_days` AS `last_day`,
        COALESCE(s.`day` IS NOT NULL, FALSE) AS `cohort_known`,
        COALESCE(s.`day` IS NOT NULL AND e.`day` IS NOT NULL, FALSE) AS `return_known`
    FROM calendar c
    JOIN offsets o ON 1 = 1
    LEFT OUTER JOIN days_run s ON c.`day` = s.`day`
    LEFT OUTER JOIN days_run e ON c.`day` + o.`offset_days` = e.`day`
),
-- Each day's tailnum, over all dimensions.
stored_totals AS (
    SELECT `ds`, `id_column`, `shard`, `day_ids` AS `ids`
    FROM `aircraft_bitmaps`
    WHERE (`ds` BETWEEN '20130101' AND '20130103')
        AND `ds` >= '20130101'
        AND `row_kind` = 'total'
        AND `id_column` IN ('tailnum')
),
-- Each cohort's size.
sizes AS (
    SELECT c.`ds`, SUM(bitmap_cardinality(c.`ids`)) AS `cohort_size`
    FROM stored_totals c
    GROUP BY c.`ds`
),
-- The pairs whose days were all run.
wanted AS (
    SELECT *
    FROM pairs
    WHERE `return_known`
),
-- Each day's tailnum, over all dimensions.
stored_totals_2 AS (
    SELECT `ds`, `id_column`, `shard`, `day_ids` AS `ids`
    FROM `aircraft_bitmaps`
    WHERE (`ds` BETWEEN '20130102' AND '20130104' OR `ds` BETWEEN '20130108' AND '20130110' OR `ds` BETWEEN '20130131'
        AND '20130202')
        AND `ds` >= '20130101'
        AND `row_kind` = 'total'
        AND `id_column` IN ('tailnum')
),
-- Who was active on each day that an offset reaches.
later AS (
    SELECT
        DATEDIFF(TO_DATE(`ds`, 'yyyymmdd'), TO_DATE('20121231', 'yyyymmdd'), 'dd') AS `day`,
        `shard`, `ids`
    FROM stored_totals_2
),
-- How many of each cohort came back, for each offset.
overlaps AS (
    SELECT /*+ MAPJOIN(w) */
        c.`ds`, w.`offset_days`,
        SUM(bitmap_and_cardinality(c.`ids`, r.`ids`)) AS `retained`
    FROM stored_totals c
    JOIN wanted w ON c.`ds` = w.`ds`
    LEFT OUTER JOIN later r ON w.`last_day` = r.`day`
        AND c.`shard` = r.`shard`
    GROUP BY c.`ds`, w.`offset_days`
),
-- The record of each day that was run.
stored_records_2 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE ((`ds` BETWEEN '20130101' AND '20130103')
        OR (`ds` BETWEEN '20130102' AND '20130104' OR `ds` BETWEEN '20130108' AND '20130110' OR `ds` BETWEEN '20130131'
        AND '20130202'))
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE ((`ds` BETWEEN '20130101' AND '20130103')
        OR (`ds` BETWEEN '20130102' AND '20130104' OR `ds` BETWEEN '20130108' AND '20130110' OR `ds` BETWEEN '20130131'
        AND '20130202'))
        AND `ds` >= '20130101'
        AND `row_kind` = 'marker'
),
-- The record of each day that was run.
stored_records_3 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE (`ds` BETWEEN '20130101' AND '20130103')
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The record of each day that was run.
stored_records_4 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE (`ds` BETWEEN '20130102' AND '20130104' OR `ds` BETWEEN '20130108' AND '20130110' OR `ds` BETWEEN '20130131'
        AND '20130202')
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM stored_records_2 r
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
        SELECT COUNT(*) AS `found`
        FROM stored_records_4
        WHERE NOT (`format_version` <> 2)
            AND (INSTR(`layout`, ' tailnum_uv=') = 0)
    ) found
    WHERE NOT FAILIF(
        `found` > 0,
        'Some days of aircraft that this reads were stored without tailnum_uv. mcbitmap audit lists them. Run those days again.'
    )
),
-- The rows of the answer, before they are sorted.
answer AS (
    SELECT
        p.`ds` AS `cohort_ds`,
        CAST(p.`offset_days` AS BIGINT) AS `offset_days`,
        IF(p.`cohort_known`, COALESCE(s.`cohort_size`, 0), NULL) AS `cohort_size`,
        IF(p.`return_known`, COALESCE(o.`retained`, 0), NULL) AS `retained`
    FROM pairs p
    LEFT OUTER JOIN sizes s ON p.`ds` = s.`ds`
    LEFT OUTER JOIN overlaps o ON p.`ds` = o.`ds`
        AND p.`offset_days` = o.`offset_days`
    UNION ALL
    -- This adds no rows. It is here to run the guards.
    SELECT
        NULL AS `cohort_ds`, NULL AS `offset_days`, NULL AS `cohort_size`, NULL AS `retained`
    FROM guards
)
SELECT *
FROM answer
ORDER BY `cohort_ds`, `offset_days`;
