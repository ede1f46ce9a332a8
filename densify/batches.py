"""A dictionary's batches: their names, and the guard that they number each key once.

A sealed batch is named `label@first dense ID@digest`, so other entries can never take its place.
Two writers therefore leave two batches with the same dense IDs, on which every reader fails.
"""

from dataclasses import replace

from ..core import InputError
from ..core.guards import fail_if
from ..core.limits import MAX_PARTITION_BYTES, MAX_PARTITIONS_READ
from ..core.query import Join, Select, WithStep
from ..core.text import partition_value
from .dictionary import EVERY_BATCH, Dictionary

MAX_ENTRIES = 4_000_000_000  # their digests still add up in a BIGINT
_MAX_LABEL = MAX_PARTITION_BYTES - len(f"@{MAX_ENTRIES}@{2**63}")

SEALED = "`batch` LIKE '%@%@%'"
FIRST_ID = f"IF({SEALED}, CAST(SPLIT_PART(`batch`, '@', 2) AS BIGINT), 0) AS `first_id`"
DIGEST = f"IF({SEALED}, CAST(SPLIT_PART(`batch`, '@', 3) AS BIGINT), 0) AS `digest`"

_PRIME = 2147483629
# An entry's 31-bit share of a digest, or NULL if its key was erased. Digests are stored.
TERM = f"`mixed` * `mixed` % {_PRIME}"


def sealed_name(label: str, first_id: str, digest: str) -> str:
    """SQL for a batch's name. `label` is text, and the other two are SQL."""
    if len(label) > _MAX_LABEL:
        raise InputError(
            f"{label!r} is too long a batch label: expected {_MAX_LABEL} bytes or less."
        )
    partition_value(label)
    start = partition_value(label.replace("@", "_") + "@")
    return f"CONCAT({start}, CAST({first_id} AS STRING),\n    '@', CAST({digest} AS STRING))"


def is_sealed(batch: str) -> bool:
    return batch.count("@") > 1


def seal_of(batch: str) -> tuple[int, int]:
    """The first dense ID and the digest in a sealed batch's name."""
    _, first_id, digest = batch.split("@")
    return int(first_id), int(digest)


def batches(dictionary: Dictionary, *more: str, condition: str = EVERY_BATCH) -> WithStep:
    """Each `batch`, `first_id`, `entries` and `digest`. Unless `more` does, it reads no column."""
    items = ["`batch`", FIRST_ID, "COUNT(*) AS `entries`", DIGEST, *more]
    query = Select(items, dictionary.table, where=[condition], group_by=["`batch`"])
    return WithStep("batches", "Count each batch's entries, and read its name.", query)


def mixed(dictionary: Dictionary) -> str:
    """A select item for `TERM`. XOR, as any polynomial lets some orders of small keys cancel."""
    if dictionary.key_type == "bigint":
        key = f"(`key` & {2**63 - 1}L)"
    else:
        key = "CAST(CONV(SUBSTR(MD5(`key`), 1, 8), 16, 10) AS BIGINT)"
    of_key, of_id = f"{key} % {_PRIME} * 1540483477", "`dense_id` * 2027808487"
    return f"(({of_key})\n    ^ ({of_id})) % {_PRIME} AS `mixed`"


def terms(dictionary: Dictionary, condition: str) -> WithStep:
    """`batch`, `dense_id` and `mixed` of those entries."""
    items = ["`batch`", "`dense_id`", mixed(dictionary)]
    query = Select(items, dictionary.entries(condition, "`batch`"))
    return WithStep("hashed_entries", "Hash each entry.", query)


def is_sound(dictionary: Dictionary, entries: str, id_sum: str, highest_id: str = "") -> str:
    """A guard on a dictionary's totals. IDs from 1 to n have a known sum."""
    expected = f"(({entries} + 1) DIV 2) * ({entries} + 1 - {entries} % 2)"
    unsound = f"IF({entries} > {MAX_ENTRIES}, TRUE,\n    {id_sum} <> {expected})"
    if highest_id:
        unsound += f"\nOR {highest_id} <> {entries}"
    return fail_if(
        unsound,
        f"The dictionary {dictionary.table.plain} has lost or repeated dense IDs, or is over "
        "4 billion keys. If it had two writers, drop the batch that was written last, and run "
        "that writer again. If it lost a partition, restore it or rebuild it.",
    )


def sound_size(dictionary: Dictionary, *, adding: bool = False) -> Select:
    """One row with the number of `entries`. It fails unless their dense IDs run from 1 to that.

    With `adding`, it also fails if one more batch would be more than a query may read.
    """
    id_sum, highest_id = "COALESCE(SUM(`dense_id`), 0)", "COALESCE(MAX(`dense_id`), 0)"
    guards = [is_sound(dictionary, "COUNT(*)", id_sum, highest_id)]
    if adding:
        message = (
            f"The dictionary {dictionary.table.plain} has as many batches as one query may read. "
            "Merge them, as docs/densify.md shows."
        )
        guards.append(fail_if(f"COUNT(DISTINCT `batch`) >= {MAX_PARTITIONS_READ}", message))
    return Select(
        ["COUNT(*) AS `entries`"],
        dictionary.table,
        where=[EVERY_BATCH],
        having=guards,
        comment="Fail unless the dense IDs run from 1 with no repeat.",
    )


def sound_entries(dictionary: Dictionary) -> Select:
    """`key` and `dense_id`. The guard is joined to each row, so no row is read without it."""
    return replace(dictionary.read(), joins=[Join(sound_size(dictionary), "s")], hint="MAPJOIN(s)")
