SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;

-- Look up keys
SELECT d.`key`, i.`dense_id`
FROM (
    -- The dense IDs to look up.
    SELECT `dense_id`
    FROM `visits`
    WHERE `dense_id` IS NOT NULL
) i
LEFT OUTER JOIN (
    SELECT /*+ MAPJOIN(s) */ CAST(`key` AS BIGINT) AS `key`, `dense_id`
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
) d ON i.`dense_id` = d.`dense_id`
WHERE CASE
    WHEN FAILIF(
        d.`dense_id` IS NULL,
        'A dense ID is not in ids: it came from another dictionary, or this one has lost rows.'
    )
    THEN d.`key` IS NOT NULL
END;
