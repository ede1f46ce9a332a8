"""Numbers the keys that a dictionary has not seen.

Keys go to buckets, each bucket is numbered on its own, and a running total of the bucket sizes
places them end to end. Only that total, one row a bucket, passes through a single reducer.
"""

from collections.abc import Sequence

from ..core import InputError, Script, Step, TableName
from ..core.clauses import INDENT, lines, select, union_all, where, with_steps
from ..core.guards import fail_if, guarded
from ..core.settings import SQL_MODE
from ..core.text import BIZDATE, partition_value
from .dictionary import EVERY_BATCH, Dictionary, Keys

# A prime spreads keys that share a stride, such as 100 or 2^22. A billion keys put 244,000 in
# each bucket, well under the 5 million advised for a window partition.
DEFAULT_BUCKETS = 4099
MAX_BUCKETS = 1_000_000  # their sizes are summed on one reducer and sent to every other
# For a relation of `bucket` and `size`: how many keys the earlier buckets have.
IDS_BEFORE = (
    "SUM(`size`) OVER (ORDER BY `bucket` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
    " - `size` AS `ids_before`"
)
_CHANGED = (
    "The source's keys changed while they were numbered, so nothing was written. Run again once "
    "the source is complete, and use no RAND() in a filter or key."
)


def densify(
    source: str | TableName,
    key: str,
    key_type: str,
    dictionary: str | TableName,
    where: str | None = None,
    buckets: int = DEFAULT_BUCKETS,
    batch: str = BIZDATE,
) -> Script:
    """The script that creates `dictionary` if need be, and adds the new keys of `source` to it."""
    target = Dictionary.of(dictionary, key_type)
    numbering = number(target, [Keys.of(source, key, where)], batch=batch, buckets=buckets)
    return Script((target.create(), numbering), SQL_MODE)


def number(
    dictionary: Dictionary,
    sources: Sequence[Keys],
    *,
    batch: str = BIZDATE,
    buckets: int = DEFAULT_BUCKETS,
) -> Step:
    """One atomic overwrite of a batch with its old rows and the new ones, so no ID ever changes."""
    if not 1 <= buckets <= MAX_BUCKETS:
        raise InputError(f"Cannot number in {buckets} buckets: expected 1 to {MAX_BUCKETS:,}.")
    this_batch = f"`batch` = {partition_value(batch)}"
    bucket, placing = "PARTITION BY `bucket`", ["`size`", "`ids_before`"]
    no_key = f"CAST(NULL AS {dictionary.key_type.upper()})"
    steps = {
        "source_rows": union_all(
            select(
                [f"{dictionary.as_key(keys.key)} AS `key`"],
                f"FROM {keys.table}",
                where(keys.condition),
            )
            for keys in sources
        ),
        "source_keys": select(
            ["`key`"], "FROM source_rows", "WHERE `key` IS NOT NULL", "GROUP BY `key`"
        ),
        "known_keys": dictionary.entries(),
        "new_keys": select(
            ["s.`key`", f"{bucket_of(dictionary, 's.`key`', buckets)} AS `bucket`"],
            "FROM source_keys s",
            "LEFT ANTI JOIN known_keys k ON s.`key` = k.`key`",
        ),
        "bucket_sizes": select(
            ["`bucket`", "COUNT(*) AS `size`"], "FROM new_keys", "GROUP BY `bucket`"
        ),
        "issued": select(
            ["COALESCE(MAX(`dense_id`), 0) AS `highest_id`", "COUNT(*) AS `entries`"],
            f"FROM {dictionary.table}",
            where(EVERY_BATCH),
        ),
        "bucket_offsets": select(
            ["`bucket`", "`size`", f"i.`highest_id` + {IDS_BEFORE}"],
            "FROM bucket_sizes b",
            "JOIN issued i ON 1 = 1",
            where(
                fail_if(
                    "i.`highest_id` <> i.`entries`",
                    f"The dictionary {dictionary.table.plain} has lost or repeated dense IDs. "
                    "Restore it, or rebuild it and every bitmap made with it.",
                )
            ),
            hint="MAPJOIN(i)",
        ),
        # Each use of a step may read the source afresh. So a bucket's size travels with its keys,
        # and is compared with the keys that are in fact numbered.
        "keys_and_offsets": union_all(
            [
                select(["`bucket`", "`key`", *(f"0L AS {c}" for c in placing)], "FROM new_keys"),
                select(["`bucket`", f"{no_key} AS `key`", *placing], "FROM bucket_offsets"),
            ]
        ),
        "ranked": select(
            [
                "`key`",
                f"MAX(`ids_before`) OVER ({bucket}) + ROW_NUMBER() OVER (\n"
                f"{INDENT}{bucket} ORDER BY `size`, `key`\n) AS `dense_id`",
                f"COUNT(`key`) OVER ({bucket}) - MAX(`size`) OVER ({bucket}) AS `surplus`",
            ],
            "FROM keys_and_offsets",
        ),
        "whole_batch": union_all(
            [
                dictionary.entries(this_batch),
                select(
                    ["`key`", "`dense_id`"],
                    "FROM ranked",
                    where(guarded("`key` IS NOT NULL", fail_if("`surplus` <> 0", _CHANGED))),
                ),
            ]
        ),
    }
    overwrite = lines(
        f"INSERT OVERWRITE TABLE {dictionary.table} PARTITION ({this_batch})",
        select(["`key`", "`dense_id`"], "FROM whole_batch"),
    )
    return Step(f"Number the new keys of {dictionary.table.plain}", with_steps(steps, overwrite))


def bucket_of(dictionary: Dictionary, key: str, buckets: int) -> str:
    spread = key if dictionary.key_type == "bigint" else f"HASH({key})"
    # The sign of a remainder is not documented; this is right for either.
    return f"({spread} % {buckets} + {buckets}) % {buckets}"
