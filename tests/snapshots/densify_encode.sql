SET odps.sql.type.system.odps2=true;
SET odps.sql.hive.compatible=false;

-- Add dense IDs
SELECT f.*, d.`dense_id`
FROM (
    SELECT *
    FROM `visits`
    WHERE `user_id` IS NOT NULL
) f
LEFT OUTER JOIN (
    SELECT CAST(`key` AS BIGINT) AS `key`, `dense_id`
    FROM `ids`
    WHERE `batch` > ''
        AND FAILIF(
            NOT (CAST(CAST(`key` AS BIGINT) AS STRING) <=> CAST(`key` AS STRING)),
            'A key such as 007 or 1.5 is not a plain BIGINT. Declare the key type as string.'
        )
) d ON CASE
    WHEN FAILIF(
        NOT (CAST(CAST(f.`user_id` AS BIGINT) AS STRING) <=> CAST(f.`user_id` AS STRING)),
        'A key such as 007 or 1.5 is not a plain BIGINT. Declare the key type as string.'
    )
    THEN CAST(f.`user_id` AS BIGINT)
END = d.`key`
WHERE FAILIF(
    d.`dense_id` IS NULL,
    'A key has no dense ID in ids. Number the keys, then run again.'
)
UNION ALL
SELECT *, CAST(NULL AS BIGINT) AS `dense_id`
FROM `visits`
WHERE `user_id` IS NULL;
