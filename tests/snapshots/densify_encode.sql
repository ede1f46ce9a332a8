SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;

-- Add dense IDs
-- Give each row the dense ID of its key.
SELECT f.*, d.`dense_id`
FROM (
    SELECT *
    FROM `visits`
    WHERE `user_id` IS NOT NULL
) f
LEFT OUTER JOIN (
    -- Read the dictionary. Fail if a key has two dense IDs.
    SELECT /*+ MAPJOIN(s) */
        CAST(`key` AS BIGINT) AS `key`,
        MAX(`dense_id`) AS `dense_id`
    FROM `ids`
    JOIN (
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
    ) s ON 1 = 1
    WHERE `batch` > ''
        AND FAILIF(
            NOT (CAST(CAST(`key` AS BIGINT) AS STRING) <=> CAST(`key` AS STRING)),
            'A key for ids is not a plain BIGINT, as with 007 or 1.5. Declare the key type as string.'
        )
        AND `key` IS NOT NULL
    GROUP BY CAST(`key` AS BIGINT)
    HAVING FAILIF(
        COUNT(*) > 1,
        'ids has a key with two dense IDs. Restore the table from a backup, or drop it and number the keys again.'
    )
) d ON CASE
    WHEN FAILIF(
        NOT (CAST(CAST(f.`user_id` AS BIGINT) AS STRING) <=> CAST(f.`user_id` AS STRING)),
        'A key for ids is not a plain BIGINT, as with 007 or 1.5. Declare the key type as string.'
    )
    THEN CAST(f.`user_id` AS BIGINT)
END = d.`key`
WHERE FAILIF(
    d.`dense_id` IS NULL,
    'A key has no dense ID in ids. Number the keys, then run again.'
)
UNION ALL
-- Rows with no key skip the join, in which they would all land on one worker.
SELECT *, CAST(NULL AS BIGINT) AS `dense_id`
FROM `visits`
WHERE `user_id` IS NULL;
