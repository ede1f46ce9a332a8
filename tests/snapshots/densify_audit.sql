SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;

-- Audit the dictionary ids
WITH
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
FROM findings
WHERE FAILIF(
    `repeated_keys` <> 0 OR `repeated_ids` <> 0 OR `missing_ids` <> 0,
    'The dictionary ids has repeated keys, repeated dense IDs or gaps. docs/densify.md says how to mend it after two writers. Otherwise restore it.'
);
