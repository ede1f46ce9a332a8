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

-- Number the new keys of ids
WITH source_rows AS (
    SELECT
        CASE
            WHEN FAILIF(
                NOT (CAST(CAST(`user_id` AS BIGINT) AS STRING) <=> CAST(`user_id` AS STRING)),
                'A key such as 007 or 1.5 is not a plain BIGINT. Declare the key type as string.'
            )
            THEN CAST(`user_id` AS BIGINT)
        END AS `key`
    FROM `visits`
),
source_keys AS (
    SELECT `key`
    FROM source_rows
    WHERE `key` IS NOT NULL
    GROUP BY `key`
),
known_keys AS (
    SELECT CAST(`key` AS BIGINT) AS `key`, `dense_id`
    FROM `ids`
    WHERE `batch` > ''
        AND FAILIF(
            NOT (CAST(CAST(`key` AS BIGINT) AS STRING) <=> CAST(`key` AS STRING)),
            'A key such as 007 or 1.5 is not a plain BIGINT. Declare the key type as string.'
        )
),
new_keys AS (
    SELECT s.`key`, (s.`key` % 4099 + 4099) % 4099 AS `bucket`
    FROM source_keys s
    LEFT ANTI JOIN known_keys k ON s.`key` = k.`key`
),
bucket_sizes AS (
    SELECT `bucket`, COUNT(*) AS `size`
    FROM new_keys
    GROUP BY `bucket`
),
issued AS (
    SELECT COALESCE(MAX(`dense_id`), 0) AS `highest_id`, COUNT(*) AS `entries`
    FROM `ids`
    WHERE `batch` > ''
),
bucket_offsets AS (
    SELECT /*+ MAPJOIN(i) */
        `bucket`,
        `size`,
        i.`highest_id` + SUM(`size`) OVER (ORDER BY `bucket` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) - `size` AS `ids_before`
    FROM bucket_sizes b
    JOIN issued i ON 1 = 1
    WHERE FAILIF(
        i.`highest_id` <> i.`entries`,
        'The dictionary ids has lost or repeated dense IDs. Restore it, or rebuild it and every bitmap made with it.'
    )
),
keys_and_offsets AS (
    SELECT `bucket`, `key`, 0L AS `size`, 0L AS `ids_before`
    FROM new_keys
    UNION ALL
    SELECT `bucket`, CAST(NULL AS BIGINT) AS `key`, `size`, `ids_before`
    FROM bucket_offsets
),
ranked AS (
    SELECT
        `key`,
        MAX(`ids_before`) OVER (PARTITION BY `bucket`) + ROW_NUMBER() OVER (
            PARTITION BY `bucket` ORDER BY `size`, `key`
        ) AS `dense_id`,
        COUNT(`key`) OVER (PARTITION BY `bucket`) - MAX(`size`) OVER (PARTITION BY `bucket`) AS `surplus`
    FROM keys_and_offsets
),
whole_batch AS (
    SELECT CAST(`key` AS BIGINT) AS `key`, `dense_id`
    FROM `ids`
    WHERE `batch` = '${bizdate}'
        AND FAILIF(
            NOT (CAST(CAST(`key` AS BIGINT) AS STRING) <=> CAST(`key` AS STRING)),
            'A key such as 007 or 1.5 is not a plain BIGINT. Declare the key type as string.'
        )
    UNION ALL
    SELECT `key`, `dense_id`
    FROM ranked
    WHERE CASE
        WHEN FAILIF(
            `surplus` <> 0,
            'The source\'s keys changed while they were numbered, so nothing was written. Run again once the source is complete, and use no RAND() in a filter or key.'
        )
        THEN `key` IS NOT NULL
    END
)
INSERT OVERWRITE TABLE `ids` PARTITION (`batch` = '${bizdate}')
SELECT `key`, `dense_id`
FROM whole_batch;
