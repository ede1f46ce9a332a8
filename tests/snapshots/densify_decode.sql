SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;

-- Look up keys
SELECT d.`key`, i.`dense_id`
FROM (
    SELECT `dense_id`
    FROM `visits`
    WHERE `dense_id` IS NOT NULL
) i
LEFT OUTER JOIN (
    SELECT CAST(`key` AS BIGINT) AS `key`, `dense_id`
    FROM `ids`
    WHERE `batch` > ''
        AND FAILIF(
            NOT (CAST(CAST(`key` AS BIGINT) AS STRING) <=> CAST(`key` AS STRING)),
            'A key such as 007 or 1.5 is not a plain BIGINT. Declare the key type as string.'
        )
) d ON i.`dense_id` = d.`dense_id`
WHERE CASE
    WHEN FAILIF(
        d.`dense_id` IS NULL,
        'A dense ID is not in ids: it came from another dictionary, or this one has lost rows.'
    )
    THEN d.`key` IS NOT NULL
END;
