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

-- Create a table for the keys
CREATE TABLE IF NOT EXISTS `aircraft_forget_00000000` (
    `position` BIGINT,
    `key` STRING,
    `is_field` BOOLEAN
)
COMMENT 'mcbitmap keys that are being erased'
LIFECYCLE 1;

-- Look the keys up
SELECT d.`batch`, d.`dense_id`, g.`position`, g.`is_field`
FROM `aircraft_tailnum_dictionary` d
JOIN `aircraft_forget_00000000` g ON d.`key` = g.`key`
WHERE d.`batch` > '';

-- Count the erased keys of aircraft_tailnum_dictionary
SELECT COUNT(*) AS `erased`
FROM `aircraft_tailnum_dictionary`
WHERE `batch` > ''
    AND `key` IS NULL;

-- Look for the keys in aircraft_stage
WITH
-- The keys to erase, once each.
given AS (
    SELECT `key`
    FROM `aircraft_forget_00000000`
    WHERE NOT `is_field`
    GROUP BY `key`
)
SELECT t.`ds`
FROM `aircraft_stage` t
JOIN given g ON t.`source_key` = CAST(g.`key` AS STRING)
WHERE t.`ds` > ''
    AND t.`id_column` IN ('tailnum')
GROUP BY t.`ds`;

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

-- Record the erasure in aircraft_days
INSERT OVERWRITE TABLE `aircraft_days` PARTITION (`ds`)
SELECT
    NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`,
    2L AS `source_rows`,
    NULL AS `tailnum_highest_id`, NULL AS `tailnum_digest`,
    'erased_keys_tailnum' AS `ds`
UNION ALL
SELECT
    NULL AS `format_version`, NULL AS `layout`, NULL AS `revision`,
    20130101L AS `source_rows`,
    NULL AS `tailnum_highest_id`, NULL AS `tailnum_digest`,
    'erased_until' AS `ds`;

-- Empty aircraft_stage
ALTER TABLE `aircraft_stage` DROP IF EXISTS PARTITION (`ds` = '20130101');

SET odps.sql.reshuffle.dynamicpt=false;

-- Erase the keys from aircraft_tailnum_dictionary
WITH
-- The keys to erase, once each.
given AS (
    SELECT `key`
    FROM `aircraft_forget_00000000`
    WHERE NOT `is_field`
    GROUP BY `key`
)
INSERT OVERWRITE TABLE `aircraft_tailnum_dictionary` PARTITION (`batch`)
SELECT IF(g.`key` IS NULL, d.`key`, NULL) AS `key`, d.`dense_id`, d.`batch`
FROM `aircraft_tailnum_dictionary` d
LEFT OUTER JOIN given g ON d.`key` = g.`key`
WHERE d.`batch` IN ('20130101@1@710395840777');
