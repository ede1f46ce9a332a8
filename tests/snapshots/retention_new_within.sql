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
        COALESCE(s.`gaps_before` = 0, FALSE) AS `cohort_known`,
        COALESCE(s.`gaps_before` = 0 AND e.`gaps_before` = s.`gaps_before`, FALSE) AS `return_known`
    FROM calendar c
    JOIN offsets o ON 1 = 1
    LEFT OUTER JOIN days_run s ON c.`day` = s.`day`
    LEFT OUTER JOIN days_run e ON c.`day` + o.`offset_days` = e.`day`
),
-- Each day's finest cells, cut into shards.
stored_cells AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE (`ds` BETWEEN '20130101' AND '20130103')
        AND `ds` >= '20130101'
        AND `row_kind` = 'cell'
        AND `id_column` IN ('tailnum')
),
-- Who was active on each day.
active AS (
    SELECT c.`ds`, c.`origin`, c.`shard`, bitmap_merge(c.`ids`) AS `ids`
    FROM stored_cells c
    GROUP BY c.`ds`, c.`origin`, c.`shard`
),
-- Each day's tailnum, over all dimensions.
stored_totals AS (
    SELECT `ds`, `id_column`, `shard`, `day_ids` AS `ids`
    FROM `aircraft_bitmaps`
    WHERE `ds` < '20130103'
        AND `ds` >= '20130101'
        AND `row_kind` = 'total'
        AND `id_column` IN ('tailnum')
),
-- The record of each day that was run.
stored_records_2 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE `ds` < '20130103'
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- Each cohort is a window of one day.
cohort_days AS (
    SELECT `ds`, `ds` AS `first_ds`
    FROM calendar
),
-- The time before each window, as a stretch of numbered days.
pasts AS (
    SELECT
        `ds`, `first_ds`,
        0 AS `first_day`,
        DATEDIFF(TO_DATE(`first_ds`, 'yyyymmdd'), TO_DATE('19000101', 'yyyymmdd'), 'dd') AS `last_day`
    FROM cohort_days
    GROUP BY `ds`, `first_ds`
),
-- For each stored day, the last day before the next window starts.
next_starts AS (
    SELECT /*+ MAPJOIN(p) */ r.`ds`, MIN(p.`last_day`) AS `day`
    FROM stored_records_2 r
    JOIN pasts p ON r.`ds` < p.`first_ds`
    GROUP BY r.`ds`
),
-- Unites the days that lie before the same windows, so that each is merged once.
earlier AS (
    SELECT /*+ MAPJOIN(s) */
        s.`day`, h.`id_column`, h.`shard`,
        bitmap_merge(h.`ids`) AS `ids`
    FROM stored_totals h
    JOIN next_starts s ON h.`ds` = s.`ds`
    GROUP BY s.`day`, h.`id_column`, h.`shard`
),
-- The IDs that were seen before each window.
seen_before AS (
    SELECT /*+ MAPJOIN(w) */
        w.`ds`, b.`id_column`, b.`shard`,
        bitmap_merge(b.`ids`) AS `ids`
    FROM earlier b
    JOIN pasts w ON b.`day` BETWEEN w.`first_day` AND w.`last_day`
    GROUP BY w.`ds`, b.`id_column`, b.`shard`
),
-- Takes away the IDs seen before, which leaves the new ones.
with_new AS (
    SELECT c.`ds`, c.`origin`, c.`shard`, bitmap_andnot(c.`ids`, b.`ids`) AS `ids`
    FROM active c
    LEFT OUTER JOIN seen_before b ON c.`ds` = b.`ds`
        AND c.`shard` = b.`shard`
),
-- Each cohort's size.
sizes AS (
    SELECT c.`ds`, c.`origin`, SUM(bitmap_cardinality(c.`ids`)) AS `cohort_size`
    FROM with_new c
    GROUP BY c.`ds`, c.`origin`
),
-- The pairs whose days were all run.
wanted AS (
    SELECT
        *,
        GREATEST(`first_day`, `last_day` - `last_day` % 1024) AS `cut_day`,
        `offset_days` - `last_day` + GREATEST(`first_day`, `last_day` - `last_day` % 1024) AS `cut_offset`
    FROM pairs
    WHERE `return_known`
),
-- Each cohort's cuts.
cuts AS (
    SELECT `ds`, `first_day`, `cut_day`, `cut_offset`
    FROM wanted
    GROUP BY `ds`, `first_day`, `cut_day`, `cut_offset`
),
-- Each day's tailnum, over all dimensions.
stored_totals_2 AS (
    SELECT `ds`, `id_column`, `shard`, `day_ids` AS `ids`
    FROM `aircraft_bitmaps`
    WHERE (`ds` BETWEEN '20130102' AND '20130202')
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
-- How many days a block may have.
later_sizes AS (
    SELECT `size`
    FROM VALUES (1), (4), (16) AS sizes (`size`)
),
-- Unites each block.
later_blocks AS (
    SELECT /*+ MAPJOIN(s) */
        s.`size`,
        d.`day` - d.`day` % s.`size` AS `start`,
        d.`shard`,
        bitmap_merge(d.`ids`) AS `ids`
    FROM later d
    JOIN later_sizes s ON 1 = 1
    GROUP BY s.`size`, d.`day` - d.`day` % s.`size`, d.`shard`
),
-- The stretches before and after each cut.
halves AS (
    SELECT `first_day`, `last_day`
    FROM (
        SELECT `first_day`, `cut_day` - 1 AS `last_day`
        FROM wanted
        UNION ALL
        SELECT `cut_day` AS `first_day`, `last_day`
        FROM wanted
    ) h
    GROUP BY `first_day`, `last_day`
),
-- The blocks that have any IDs.
later_starts AS (
    SELECT /*+ MAPJOIN(s) */ s.`size`, d.`day` - d.`day` % s.`size` AS `start`
    FROM later d
    JOIN later_sizes s ON 1 = 1
    GROUP BY s.`size`, d.`day` - d.`day` % s.`size`
),
-- For each stretch, the largest blocks that fit inside it.
later_covers AS (
    SELECT /*+ MAPJOIN(b) */ w.`first_day`, w.`last_day`, b.`size`, b.`start`
    FROM halves w
    JOIN later_starts b ON b.`start` >= w.`first_day`
        AND b.`start` + b.`size` - 1 <= w.`last_day`
    WHERE b.`size` = 16 OR NOT (b.`start` - b.`start` % (b.`size` * 4) >= w.`first_day`
        AND b.`start` - b.`start` % (b.`size` * 4) + b.`size` * 4 - 1 <= w.`last_day`)
),
-- Who was active in each of those stretches.
returns AS (
    SELECT /*+ MAPJOIN(w) */
        w.`first_day`, w.`last_day`, b.`shard`,
        bitmap_merge(b.`ids`) AS `ids`
    FROM later_blocks b
    JOIN later_covers w ON b.`size` = w.`size`
        AND b.`start` = w.`start`
    GROUP BY w.`first_day`, w.`last_day`, b.`shard`
),
-- Those of each cohort who had not come back before each cut.
away_at_cut AS (
    SELECT /*+ MAPJOIN(w) */
        c.`ds`, c.`origin`, c.`shard`, w.`cut_offset`,
        bitmap_cardinality(c.`ids`) AS `cohort_size`,
        bitmap_andnot(c.`ids`, r.`ids`) AS `ids`
    FROM with_new c
    JOIN cuts w ON c.`ds` = w.`ds`
    LEFT OUTER JOIN returns r ON w.`first_day` = r.`first_day`
        AND w.`cut_day` - 1 = r.`last_day`
        AND c.`shard` = r.`shard`
),
-- How many of each cohort came back, for each offset.
overlaps AS (
    SELECT /*+ MAPJOIN(w) */
        c.`ds`, c.`origin`, w.`offset_days`,
        SUM(c.`cohort_size` - bitmap_andnot_cardinality(c.`ids`, r.`ids`)) AS `retained`
    FROM away_at_cut c
    JOIN wanted w ON c.`ds` = w.`ds`
        AND c.`cut_offset` = w.`cut_offset`
    LEFT OUTER JOIN returns r ON w.`cut_day` = r.`first_day`
        AND w.`last_day` = r.`last_day`
        AND c.`shard` = r.`shard`
    GROUP BY c.`ds`, c.`origin`, w.`offset_days`
),
-- The record of each day that was run.
stored_records_3 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE ((`ds` BETWEEN '20130101' AND '20130103') OR `ds` < '20130103' OR (`ds` BETWEEN '20130102' AND '20130202'))
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE ((`ds` BETWEEN '20130101' AND '20130103') OR `ds` < '20130103' OR (`ds` BETWEEN '20130102' AND '20130202'))
        AND `ds` >= '20130101'
        AND `row_kind` = 'marker'
),
-- The record of each day that was run.
stored_records_4 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE (`ds` BETWEEN '20130101' AND '20130103')
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The record of each day that was run.
stored_records_5 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE (`ds` BETWEEN '20130102' AND '20130202')
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- Each of these gives no rows, or fails the job.
guards AS (
    SELECT 1 AS `fault`
    FROM stored_records_3 r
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
        FROM stored_records_4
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
        FROM stored_records_2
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
        FROM stored_records_5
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
        s.`origin`,
        CAST(p.`offset_days` AS BIGINT) AS `offset_days`,
        IF(p.`cohort_known`, COALESCE(s.`cohort_size`, 0), NULL) AS `cohort_size`,
        IF(p.`return_known`, COALESCE(o.`retained`, 0), NULL) AS `retained`
    FROM pairs p
    LEFT OUTER JOIN sizes s ON p.`ds` = s.`ds`
    LEFT OUTER JOIN overlaps o ON p.`ds` = o.`ds`
        AND p.`offset_days` = o.`offset_days`
        AND s.`origin` <=> o.`origin`
    WHERE (s.`ds` IS NOT NULL OR NOT p.`cohort_known`)
    UNION ALL
    -- This adds no rows. It is here to run the guards.
    SELECT
        NULL AS `cohort_ds`, NULL AS `origin`, NULL AS `offset_days`, NULL AS `cohort_size`, NULL AS `retained`
    FROM guards
)
SELECT *
FROM answer
ORDER BY `cohort_ds`, `origin`, `offset_days`;
