"""Queries that turn keys into dense IDs, and back.

Users nest them in their own SQL, where MaxCompute allows no WITH, so they have no named steps.
"""

from dataclasses import replace

from ..core import TableName
from ..core.guards import fail_if, guarded
from ..core.query import Join, Raw, Relation, Select, UnionAll, WithStep
from ..core.render import render
from .batches import sound_entries
from .dictionary import Dictionary, Keys


def encode(dictionary: Dictionary, keys: Keys) -> str:
    """Every source row with its `dense_id`, which is NULL for a NULL key.

    A key that has no dense ID fails the statement, and so does a dictionary that had two writers.
    """
    key = dictionary.as_key(f"f.{keys.key}")
    message = f"A key has no dense ID in {dictionary.table.plain}. Number the keys, then run again."
    with_key = Select(
        ["f.*", "d.`dense_id`"],
        Select(["*"], keys.table, where=[keys.condition, f"{keys.key} IS NOT NULL"]),
        "f",
        [Join(_one_id_each(dictionary), "d", [f"{key} = d.`key`"], "LEFT OUTER")],
        where=[fail_if("d.`dense_id` IS NULL", message)],
        comment="Give each row the dense ID of its key.",
    )
    without_key = Select(
        ["*", "CAST(NULL AS BIGINT) AS `dense_id`"],
        keys.table,
        where=[keys.condition, f"{keys.key} IS NULL"],
        comment="Rows with no key skip the join, in which they would all land on one worker.",
    )
    return render(UnionAll([with_key, without_key]))


def decode(dictionary: Dictionary, ids: TableName | str, condition: str = "") -> str:
    """The `key` for each `dense_id` of a table or a query, unless that key was erased."""
    relation = ids if isinstance(ids, TableName) else Raw(ids)
    return render(decoded(dictionary, relation, condition))


def decoded(dictionary: Dictionary, ids: Relation, condition: str = "") -> Select:
    """`decode` as a value."""
    alias = "" if isinstance(ids, TableName | WithStep) else "given"
    wanted = Select(["`dense_id`"], ids, alias, where=[condition, "`dense_id` IS NOT NULL"])
    message = (
        f"A dense ID is not in {dictionary.table.plain}: it came from another dictionary, or this "
        "one has lost rows."
    )
    return Select(
        ["d.`key`", "i.`dense_id`"],
        replace(wanted, comment="The dense IDs to look up."),
        "i",
        [Join(sound_entries(dictionary), "d", ["i.`dense_id` = d.`dense_id`"], "LEFT OUTER")],
        where=[guarded("d.`key` IS NOT NULL", fail_if("d.`dense_id` IS NULL", message))],
    )


def _one_id_each(dictionary: Dictionary) -> Select:
    """The join shuffles the entries by key anyway, so grouping them costs little."""
    message = (
        f"{dictionary.table.plain} has a key with two dense IDs. Restore the table from a backup, "
        "or drop it and number the keys again."
    )
    entries = sound_entries(dictionary)
    return replace(
        entries,
        items=[f"{dictionary.key} AS `key`", "MAX(`dense_id`) AS `dense_id`"],
        where=[*entries.where, "`key` IS NOT NULL"],
        group_by=[dictionary.key],
        having=[fail_if("COUNT(*) > 1", message)],
        comment="Read the dictionary. Fail if a key has two dense IDs.",
    )
