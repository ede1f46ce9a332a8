SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;
SET odps.sql.python.version=cp311;
SET odps.isolation.session.enable=true;
SET odps.pypy.enabled=false;
SET odps.sql.udf.python.memory=1024;
SET odps.sql.executionengine.batch.rowcount=512;
SET odps.sql.validate.orderby.limit=false;

-- Query 20130107 to 20130120
WITH
-- The record of each day that was run.
stored_records AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `fleet_days`
    WHERE `ds` <= '20130120'
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- Each record with running totals, since who is new depends on every earlier day.
history AS (
    SELECT
        *,
        SUM(`revision`) OVER (ORDER BY `ds` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS `revisions`,
        COUNT(IF(INSTR(`layout`, ' newcomers=') > 0, 1, NULL))
            OVER (ORDER BY `ds` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS `days_with_newcomers`
    FROM stored_records
),
-- The periods to report.
periods AS (
    SELECT *, 'range' AS `window_name`
    FROM VALUES ('20130107', '20130113', 7), ('20130114', '20130120', 7) AS p (`first_ds`, `result_ds`, `window_days`)
),
-- A row for each stored day of each period.
spans AS (
    SELECT /*+ MAPJOIN(w) */ w.*, r.*
    FROM history r
    JOIN periods w ON r.`ds` BETWEEN w.`first_ds` AND w.`result_ds`
),
-- Each window, and what all of its days were stored with.
windows AS (
    SELECT
        `result_ds`, `window_name`, `window_days`,
        COUNT(*) AS `days_present`,
        MAX(`revisions`) AS `revision`,
        MIN(INSTR(`layout`, ' tailnum_uv=')) > 0 AS `has_tailnum_uv`,
        MIN(INSTR(`layout`, ' to_lax=')) > 0 AS `has_to_lax`,
        MIN(INSTR(`layout`, ' newcomers=')) > 0
            AND MAX(`days_with_newcomers`)
            = DATEDIFF(TO_DATE(`result_ds`, 'yyyymmdd'), TO_DATE('20130101', 'yyyymmdd'), 'dd') + 1 AS `has_newcomers`,
        MIN(INSTR(`layout`, ' flights=')) > 0 AS `has_flights`
    FROM spans
    GROUP BY `result_ds`, `window_name`, `window_days`
),
-- Each day's finest cells, cut into shards.
stored_cells AS (
    SELECT *
    FROM `fleet_bitmaps`
    WHERE `ds` BETWEEN '20130107' AND '20130120'
        AND `ds` >= '20130101'
        AND `row_kind` = 'cell'
        AND `id_column` IN ('tailnum', 'to_lax', '*')
),
-- Unites each window's days, so that each grouping set reads a cell only once.
merged AS (
    SELECT /*+ MAPJOIN(s) */
        s.`result_ds`, s.`window_name`, c.`id_column`, c.`shard`,
        bitmap_merge(c.`ids`) AS `ids`
    FROM stored_cells c
    JOIN spans s ON c.`ds` = s.`ds`
    WHERE c.`id_column` <> '*'
    GROUP BY s.`result_ds`, s.`window_name`, c.`id_column`, c.`shard`
),
-- Each cell as it is, and once more for each metric of new IDs.
copies AS (
    SELECT *
    FROM merged
    LATERAL VIEW EXPLODE(ARRAY(
        IF(`id_column` IN ('tailnum', 'to_lax', '*'), `id_column`, NULL),
        IF(`id_column` = 'tailnum', 'new newcomers', NULL)
    )) counted AS `counted_as`
    WHERE `counted_as` IS NOT NULL
),
-- Who was seen on each day. This never expires.
stored_history AS (
    SELECT `ds`, `id_column`, `shard`, `day_ids` AS `ids`
    FROM `fleet_days`
    WHERE `ds` <= '20130120'
        AND `ds` >= '20130101'
        AND `id_column` IN ('tailnum')
),
-- The time before each window, as a stretch of numbered days.
pasts AS (
    SELECT
        `result_ds`, `window_name`, `first_ds`,
        0 AS `first_day`,
        DATEDIFF(TO_DATE(`first_ds`, 'yyyymmdd'), TO_DATE('19000101', 'yyyymmdd'), 'dd') AS `last_day`
    FROM spans
    GROUP BY `result_ds`, `window_name`, `first_ds`
),
-- For each stored day, the last day before the next window starts.
next_starts AS (
    SELECT /*+ MAPJOIN(p) */ r.`ds`, MIN(p.`last_day`) AS `day`
    FROM stored_records r
    JOIN pasts p ON r.`ds` < p.`first_ds`
    GROUP BY r.`ds`
),
-- Unites the days that lie before the same windows, so that each is merged once.
earlier AS (
    SELECT /*+ MAPJOIN(s) */
        s.`day`, h.`id_column`, h.`shard`,
        bitmap_merge(h.`ids`) AS `ids`
    FROM stored_history h
    JOIN next_starts s ON h.`ds` = s.`ds`
    GROUP BY s.`day`, h.`id_column`, h.`shard`
),
-- The IDs that were seen before each window.
seen_before AS (
    SELECT /*+ MAPJOIN(w) */
        w.`result_ds`, w.`window_name`, b.`id_column`, b.`shard`,
        bitmap_merge(b.`ids`) AS `ids`
    FROM earlier b
    JOIN pasts w ON b.`day` BETWEEN w.`first_day` AND w.`last_day`
    GROUP BY w.`result_ds`, w.`window_name`, b.`id_column`, b.`shard`
),
-- Takes away the IDs seen before, which leaves the new ones.
with_new AS (
    SELECT
        c.`result_ds`, c.`window_name`,
        c.`counted_as` AS `id_column`,
        c.`shard`,
        IF(c.`counted_as` <> c.`id_column` AND b.`ids` IS NOT NULL, bitmap_andnot(c.`ids`, b.`ids`), c.`ids`) AS `ids`
    FROM copies c
    LEFT OUTER JOIN seen_before b ON c.`result_ds` = b.`result_ds`
        AND c.`window_name` = b.`window_name`
        AND c.`id_column` = b.`id_column`
        AND c.`shard` = b.`shard`
),
-- Combines each window's days for the metrics that are plain numbers.
merged_totals AS (
    SELECT /*+ MAPJOIN(s) */
        s.`result_ds`, s.`window_name`, c.`id_column`,
        SUM(c.`flights`) AS `flights`
    FROM stored_cells c
    JOIN spans s ON c.`ds` = s.`ds`
    WHERE c.`id_column` = '*'
    GROUP BY s.`result_ds`, s.`window_name`, c.`id_column`
),
-- Unites the bitmaps for each grouping set, and counts each shard.
shard_counts AS (
    SELECT
        `result_ds`, `window_name`, `id_column`,
        CAST(0 AS BIGINT) AS `grouping_id`,
        bitmap_merge_cardinality(`ids`) AS `in_shard`,
        NULL AS `flights`
    FROM with_new
    GROUP BY `shard`, `result_ds`, `window_name`, `id_column`
    UNION ALL
    SELECT
        `result_ds`, `window_name`, `id_column`,
        CAST(0 AS BIGINT) AS `grouping_id`,
        0L AS `in_shard`,
        SUM(`flights`) AS `flights`
    FROM merged_totals
    GROUP BY `result_ds`, `window_name`, `id_column`
),
-- Adds up the shards, which share no key.
counts AS (
    SELECT
        `result_ds`, `window_name`, `grouping_id`,
        SUM(IF(`id_column` = 'tailnum', `in_shard`, 0)) AS `tailnum_uv`,
        SUM(IF(`id_column` = 'to_lax', `in_shard`, 0)) AS `to_lax`,
        SUM(IF(`id_column` = 'new newcomers', `in_shard`, 0)) AS `newcomers`,
        SUM(`flights`) AS `flights`
    FROM shard_counts
    GROUP BY `result_ds`, `window_name`, `grouping_id`
),
-- The record of each day that was run.
stored_records_2 AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `fleet_days`
    WHERE `ds` BETWEEN '20130107' AND '20130120'
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `fleet_bitmaps`
    WHERE `ds` BETWEEN '20130107' AND '20130120'
        AND `ds` >= '20130101'
        AND `row_kind` = 'marker'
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
            '|job.settings=cf1cbb66|tailnum_uv=35ab2f2b|origin=8a3938e3|to_lax=51a342f7',
            '|newcomers=462b9fb0|flights=5bf8058d|per_aircraft=5381d721)'
        ), '')
            RLIKE CONCAT(
            ' (source.name|source.rows|job.functions|job.settings|tailnum_uv|origin|to_lax',
            '|newcomers|flights|per_aircraft)='
        ), 1, NULL)) > 0,
        'The days of fleet were stored under another job file or format. Run one day with mcbitmap run, which migrates the tables of an earlier release or says what differs in the job file. Then print this SQL again.'
    )
    OR NOT FAILIF(
        COUNT(IF(m.`ds` IS NOT NULL AND NOT (m.`revision` <=> r.`revision` AND m.`source_rows` <=> r.`source_rows`
            AND m.`tailnum_highest_id` <=> r.`tailnum_highest_id` AND m.`tailnum_digest` <=> r.`tailnum_digest`
            AND SUBSTR(m.`layout`, 22) = SUBSTR(r.`layout`, 22)), 1, NULL)) > 0,
        'This reads a day of fleet_bitmaps whose run is unfinished or failed. mcbitmap audit lists such days. Run them again.'
    )
    OR NOT FAILIF(
        COUNT(IF(m.`ds` IS NULL, 1, NULL)) > 0,
        'This reads a day that has expired from fleet_bitmaps, or was dropped. mcbitmap audit lists such days. Run them again, with --no-publish.'
    )
    UNION ALL
    SELECT 1 AS `fault`
    FROM (
        SELECT COUNT(*) AS `days`
        FROM stored_records_2
    ) found
    WHERE NOT FAILIF(
        `days` <> 14,
        'Some days of 20130107 to 20130120 were never run. Run them, or narrow the range.'
    )
),
-- The rows of the answer, before they are sorted.
answer AS (
    SELECT
        w.`result_ds` AS `ds`,
        CAST(w.`window_days` AS BIGINT) AS `window_days`,
        CAST(COALESCE(t.`grouping_id`, 0) AS BIGINT) AS `grouping_id`,
        IF(w.`has_tailnum_uv`, COALESCE(t.`tailnum_uv`, 0), NULL) AS `tailnum_uv`,
        IF(w.`has_to_lax`, COALESCE(t.`to_lax`, 0), NULL) AS `to_lax`,
        IF(w.`has_newcomers`, COALESCE(t.`newcomers`, 0), NULL) AS `newcomers`,
        IF(w.`has_flights`, COALESCE(t.`flights`, 0), NULL) AS `flights`,
        IF(w.`has_flights` AND w.`has_tailnum_uv`,
            CAST((ROUND(COALESCE(t.`flights`, 0) / NULLIF(COALESCE(t.`tailnum_uv`, 0), 0), 2)) AS DOUBLE), NULL)
            AS `per_aircraft`
    FROM windows w
    LEFT OUTER JOIN counts t ON w.`result_ds` = t.`result_ds`
        AND w.`window_name` = t.`window_name`
    UNION ALL
    -- This adds no rows. It is here to run the guards.
    SELECT
        NULL AS `ds`, NULL AS `window_days`, NULL AS `grouping_id`, NULL AS `tailnum_uv`, NULL AS `to_lax`,
        NULL AS `newcomers`, NULL AS `flights`, NULL AS `per_aircraft`
    FROM guards
)
SELECT *
FROM answer
ORDER BY `ds`, `grouping_id`;
