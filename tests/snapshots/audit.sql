SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;

-- Read the records of aircraft_days
SELECT
    `ds`,
    MAX(`revision`) AS `revision`,
    MAX(`source_rows`) AS `source_rows`,
    MAX(`format_version`) AS `format_version`,
    MAX(IF(`layout` LIKE ' seen.%', NULL, `layout`)) AS `layout`,
    MAX(IF(`layout` LIKE ' seen.%', `layout`, NULL)) AS `seen`
FROM `aircraft_days`
WHERE `ds` > ''
GROUP BY `ds`;

-- Audit the dictionary aircraft_tailnum_dictionary
WITH
-- Read the dictionary.
entries AS (
    SELECT CAST(`key` AS STRING) AS `key`, `dense_id`
    FROM `aircraft_tailnum_dictionary`
    WHERE `batch` > ''
),
-- Count the dense IDs.
id_totals AS (
    SELECT
        COALESCE(SUM(`uses`), 0) AS `entries`,
        COUNT(IF(`dense_id` >= 1, 1, NULL)) AS `distinct_ids`,
        COALESCE(MAX(`dense_id`), 0) AS `highest_id`
    FROM (
        SELECT `dense_id`, COUNT(*) AS `uses`
        FROM entries
        GROUP BY `dense_id`
    ) each_id
),
-- Count the repeated keys.
key_totals AS (
    SELECT COALESCE(SUM(`uses` - 1), 0) AS `repeated_keys`
    FROM (
        SELECT COUNT(*) AS `uses`
        FROM entries
        WHERE `key` IS NOT NULL
        GROUP BY `key`
    ) each_key
),
-- A sound dictionary has nothing repeated or missing.
findings AS (
    SELECT /*+ MAPJOIN(k) */
        i.`entries`, i.`highest_id`, k.`repeated_keys`,
        i.`entries` - i.`distinct_ids` AS `repeated_ids`,
        i.`highest_id` - i.`distinct_ids` AS `missing_ids`
    FROM id_totals i
    JOIN key_totals k ON 1 = 1
)
SELECT `entries`, `highest_id`, `repeated_keys`, `repeated_ids`, `missing_ids`
FROM findings;

-- Survey the days
WITH
-- The record of each day that was run.
stored_records AS (
    SELECT
        `ds`, `format_version`, `revision`, `source_rows`, `tailnum_highest_id`, `tailnum_digest`, `layout`
    FROM `aircraft_days`
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND `ds` >= '20130101'
        AND `revision` > 0
),
-- The marker that was stored with each day's bitmaps.
stored_markers AS (
    SELECT *
    FROM `aircraft_bitmaps`
    WHERE `ds` BETWEEN '19000101' AND '29991231'
        AND `ds` >= '20130101'
        AND `row_kind` = 'marker'
),
-- Each window, as it was published.
published AS (
    SELECT `ds`, `window_name`, `days_present`, `revision`, 0 > 0 AS `has_new`
    FROM `aircraft_uv`
    WHERE `ds` >= '20130101'
    GROUP BY `ds`, `window_name`, `days_present`, `revision`
),
-- Each record with running totals, since who is new depends on every earlier day.
history AS (
    SELECT
        *,
        SUM(`revision`) OVER (ORDER BY `ds` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS `revisions`
    FROM stored_records
),
-- Each day's windows: those of the job, and any that the day was published with.
wanted AS (
    SELECT
        `ds`, `window_name`,
        CASE `window_name`
            WHEN 'mtd' THEN CAST(SUBSTR(`ds`, 7, 2) AS BIGINT)
            ELSE CAST(REPLACE(`window_name`, 'd', '') AS BIGINT)
        END AS `window_days`
    FROM history
    LATERAL VIEW EXPLODE(ARRAY('1d', '7d', 'mtd')) w AS `window_name`
    WHERE `ds` >= '20130101'
    UNION
    SELECT `ds`, `window_name`, `window_days`
    FROM `aircraft_uv`
    WHERE `ds` >= '20130101'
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
    JOIN history r ON r.`ds` BETWEEN `first_ds` AND `result_ds`
),
-- Each window, as it would be published now.
windows AS (
    SELECT
        `result_ds`, `window_name`, `days_missing`,
        COUNT(*) AS `days_present`,
        SUM(`revision`) AS `revision`,
        MAX(`revisions`) AS `revisions`
    FROM all_spans
    GROUP BY `result_ds`, `window_name`, `days_missing`
),
-- The days that were published when the job had other windows.
under_other_windows AS (
    SELECT `ds`
    FROM published
    WHERE `window_name` NOT IN ('1d', '7d', 'mtd')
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
-- The first dense ID of each batch whose keys have changed.
altered AS (
    SELECT `first_id`
    FROM batch_digests
    WHERE `found` <> `digest`
    UNION ALL
    SELECT 1 AS `first_id`
    FROM (
        SELECT `highest_id`
        FROM unsealed_totals
        WHERE COALESCE(`marked_digest` <> `old_digest` AND `marked_erased` = `old_erased`, FALSE)
    ) a
)
SELECT
    COALESCE(m.`ds`, r.`ds`) AS `ds`,
    CASE
        WHEN r.`format_version` <> 2 OR REGEXP_REPLACE(r.`layout`, CONCAT(
        ' (source.name=609960a4|source.rows=c0597c3f|job.functions=daa0eec6',
        '|job.settings=cf1cbb66|tailnum_uv=35ab2f2b|carrier=53b97c2b|origin=8a3938e3)'
    ), '')
        RLIKE ' (source.name|source.rows|job.functions|job.settings|tailnum_uv|carrier|origin)=' THEN 'other layout'
        WHEN m.`ds` IS NOT NULL AND NOT (m.`revision` <=> r.`revision` AND m.`source_rows` <=> r.`source_rows`
            AND m.`tailnum_highest_id` <=> r.`tailnum_highest_id` AND m.`tailnum_digest` <=> r.`tailnum_digest`
            AND SUBSTR(m.`layout`, 22) = SUBSTR(r.`layout`, 22)) THEN 'unchecked'
        WHEN m.`ds` IS NULL THEN 'expired'
        ELSE 'stored'
    END AS `finding`
FROM stored_records r
FULL OUTER JOIN stored_markers m ON r.`ds` = m.`ds`
UNION ALL
SELECT
    p.`ds`,
    IF(w.`days_present` <=> p.`days_present`
        AND (w.`revisions` <=> p.`revision` OR w.`revision` <=> p.`revision` AND NOT p.`has_new`), 'incomplete',
        'stale') AS `finding`
FROM published p
LEFT OUTER JOIN windows w ON w.`result_ds` = p.`ds`
    AND w.`window_name` = p.`window_name`
WHERE NOT (w.`days_present` <=> p.`days_present`
    AND (w.`revisions` <=> p.`revision` OR w.`revision` <=> p.`revision` AND NOT p.`has_new`) AND w.`days_missing` = 0)
UNION ALL
SELECT w.`result_ds` AS `ds`, 'unpublished' AS `finding`
FROM windows w
LEFT ANTI JOIN published p ON w.`result_ds` = p.`ds`
    AND w.`window_name` = p.`window_name`
LEFT ANTI JOIN under_other_windows o ON w.`result_ds` = o.`ds`
WHERE w.`days_missing` = 0
UNION ALL
SELECT `ds`, 'other dictionary' AS `finding`
FROM (
    SELECT /*+ MAPJOIN(b) */ r.`ds`
    FROM stored_records r
    LEFT OUTER JOIN batches b ON 1 = 1
    GROUP BY r.`ds`, r.`format_version`, r.`tailnum_highest_id`, r.`tailnum_digest`
    HAVING r.`tailnum_highest_id` IS NOT NULL
        AND (r.`format_version` = 2 AND COALESCE(SUM(IF(b.`first_id` <= r.`tailnum_highest_id`, b.`digest`, 0)), 0)
        <> r.`tailnum_digest`
        OR COALESCE(SUM(b.`entries`), 0) < r.`tailnum_highest_id`)
) misfits
UNION ALL
SELECT /*+ MAPJOIN(a) */ `ds`, 'other dictionary' AS `finding`
FROM stored_records r
JOIN altered a ON r.`tailnum_highest_id` >= a.`first_id`;

-- List the published windows
SELECT `window_name`, `grouping_id`, COUNT(`tailnum_uv`) AS `tailnum_uv`
FROM `aircraft_uv`
WHERE `ds` = '20130101'
GROUP BY `window_name`, `grouping_id`;

-- Recount 20130101 in plain SQL
WITH
-- Read the source's rows for these days.
events AS (
    SELECT
        REPLACE(CAST(`ds` AS STRING), '-', '') AS `ds`,
        CAST(`carrier` AS STRING) AS `carrier`,
        CAST(`origin` AS STRING) AS `origin`,
        CAST(`tailnum` AS STRING) AS `tailnum_uv`
    FROM `flights`
    WHERE (CAST(`ds` AS STRING) IN ('20130101')
        OR CAST(`ds` AS STRING) IN ('2013-01-01'))
),
-- The first day of each window.
starts AS (
    SELECT *
    FROM VALUES ('1d', '20130101'), ('7d', '20130101'), ('mtd', '20130101') AS w (`window_name`, `first_ds`)
),
-- Each event once for each of its windows, with what each metric takes from it.
window_events AS (
    SELECT /*+ MAPJOIN(w) */
        w.`window_name`, e.`carrier`, e.`origin`, e.`tailnum_uv`
    FROM events e
    JOIN starts w ON e.`ds` >= w.`first_ds`
),
-- The day's results, from the source.
counted AS (
    SELECT
        `window_name`, `carrier`, `origin`,
        CAST(GROUPING_ID(`carrier`, `origin`) AS BIGINT) AS `grouping_id`,
        COUNT(DISTINCT `tailnum_uv`) AS `tailnum_uv`
    FROM window_events
    GROUP BY `window_name`, CUBE(`carrier`, `origin`)
),
-- Those, and the published ones.
both_sides AS (
    SELECT
        `window_name`, `carrier`, `origin`, `grouping_id`,
        IF(`window_name` IN ('1d', '7d', 'mtd'), CAST(`tailnum_uv` AS BIGINT), NULL) AS `tailnum_uv`,
        'recounted' AS `found_in`
    FROM counted
    WHERE `grouping_id` IN (0, 1, 2, 3)
    UNION ALL
    SELECT
        `window_name`, `carrier`, `origin`, `grouping_id`, `tailnum_uv`,
        'published' AS `found_in`
    FROM `aircraft_uv`
    WHERE `ds` = '20130101'
        AND `grouping_id` IN (0, 1, 2, 3)
),
-- Whether each row agrees with the other side.
compared AS (
    SELECT
        *,
        IF(COUNT(*) OVER (PARTITION BY `window_name`, `carrier`, `origin`, `grouping_id`) = 1,
            `grouping_id` = 3 AND `found_in` = 'published' AND COALESCE(`tailnum_uv`, 0) = 0,
            COUNT(IF(`found_in` = 'published', 1, NULL))
                OVER (PARTITION BY `window_name`, `carrier`, `origin`, `grouping_id`) = 1
                AND NOT (COUNT(`tailnum_uv`) OVER (PARTITION BY `window_name`, `carrier`, `origin`, `grouping_id`) = 1
                OR COALESCE(MAX(`tailnum_uv`) OVER (PARTITION BY `window_name`, `carrier`, `origin`, `grouping_id`)
                > MIN(`tailnum_uv`) OVER (PARTITION BY `window_name`, `carrier`, `origin`, `grouping_id`), FALSE)))
                AS `agrees`
    FROM both_sides
)
SELECT
    `window_name`, `carrier`, `origin`, `grouping_id`, `tailnum_uv`, `found_in`
FROM compared
WHERE NOT `agrees`;
