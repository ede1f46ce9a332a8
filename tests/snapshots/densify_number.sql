SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;

-- Create the dictionary ids
CREATE TABLE IF NOT EXISTS `ids` (
    `key` BIGINT,
    `dense_id` BIGINT
)
COMMENT 'mcbitmap dictionary, format 1. Append-only: never drop a partition.'
PARTITIONED BY (`batch` STRING)
LIFECYCLE 37231;

SET odps.sql.reshuffle.dynamicpt=false;

-- Number the new keys of ids
WITH
-- Read the source's keys.
source_rows AS (
    SELECT
        CASE
            WHEN FAILIF(
                NOT (CAST(CAST(`user_id` AS BIGINT) AS STRING) <=> CAST(`user_id` AS STRING)),
                'A key for ids is not a plain BIGINT, as with 007 or 1.5. Declare the key type as string.'
            )
            THEN CAST(`user_id` AS BIGINT)
        END AS `key`
    FROM `visits`
),
-- Keep each key once.
source_keys AS (
    SELECT `key`
    FROM source_rows
    WHERE `key` IS NOT NULL
    GROUP BY `key`
),
-- Read the dictionary.
entries AS (
    SELECT CAST(`key` AS BIGINT) AS `key`, `dense_id`
    FROM `ids`
    WHERE `batch` > ''
        AND FAILIF(
            NOT (CAST(CAST(`key` AS BIGINT) AS STRING) <=> CAST(`key` AS STRING)),
            'A key for ids is not a plain BIGINT, as with 007 or 1.5. Declare the key type as string.'
        )
),
-- Keep the keys that the dictionary lacks.
new_keys AS (
    SELECT s.`key`
    FROM source_keys s
    LEFT ANTI JOIN entries k ON s.`key` = k.`key`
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
-- Count the dense IDs that are taken.
issued AS (
    -- Fail unless the dense IDs run from 1 with no repeat.
    SELECT COUNT(*) AS `entries`
    FROM `ids`
    WHERE `batch` > ''
    HAVING FAILIF(
        IF(COUNT(*) > 4000000000, TRUE,
            COALESCE(SUM(`dense_id`), 0) <> ((COUNT(*) + 1) DIV 2) * (COUNT(*) + 1 - COUNT(*) % 2))
        OR COALESCE(MAX(`dense_id`), 0) <> COUNT(*),
        'The dictionary ids has lost or repeated dense IDs, or is over 4 billion keys. If it had two writers, drop the batch that was written last, and run that writer again. If it lost a partition, restore it or rebuild it.'
    )
        AND FAILIF(
            COUNT(DISTINCT `batch`) >= 10000,
            'The dictionary ids has as many batches as one query may read. Merge them, as docs/densify.md shows.'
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
        'The source\'s keys changed while they were numbered, so ids was not written. Run again once the source is complete, and use no RAND() in a filter or key.'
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
)
INSERT OVERWRITE TABLE `ids` PARTITION (`batch`)
SELECT `key`, `dense_id`, `name`
FROM compared
WHERE FAILIF(
    NOT (`written_digest` <=> `digest`),
    'The source\'s keys changed while they were numbered, so ids was not written. Run again once the source is complete, and use no RAND() in a filter or key.'
);

-- Check that ids had no other writer
-- Fail unless the dense IDs run from 1 with no repeat.
SELECT COUNT(*) AS `entries`
FROM `ids`
WHERE `batch` > ''
HAVING FAILIF(
    IF(COUNT(*) > 4000000000, TRUE,
        COALESCE(SUM(`dense_id`), 0) <> ((COUNT(*) + 1) DIV 2) * (COUNT(*) + 1 - COUNT(*) % 2))
    OR COALESCE(MAX(`dense_id`), 0) <> COUNT(*),
    'The dictionary ids has lost or repeated dense IDs, or is over 4 billion keys. If it had two writers, drop the batch that was written last, and run that writer again. If it lost a partition, restore it or rebuild it.'
);
