"""The statement that numbers new keys and seals their batch, for `densify` and for jobs.

Keys go to buckets, each bucket is numbered on its own, and a running total of the bucket sizes
places them end to end. Only one row a bucket passes through a single reducer.

The new keys are read three times: for the sizes, for the digest in the batch's name, and to be
written. Each use of a WITH step may read its tables afresh, so each pass is compared with the last.
"""

from dataclasses import replace

from ..core import InputError, Step
from ..core.guards import fail_if
from ..core.query import Insert, Join, Select, WithStep
from ..core.render import render
from .batches import TERM, mixed, sealed_name
from .dictionary import Dictionary

# A prime spreads keys that share a stride, such as 100 or 2^22. A billion keys put 244,000 in
# each bucket, well under the 5 million advised for a window partition.
DEFAULT_BUCKETS = 4099
MAX_BUCKETS = 1_000_000  # their sizes are summed on one reducer
# By default, rows for a dynamic partition are shuffled by it: a whole batch to one reducer.
NO_RESHUFFLE = {"odps.sql.reshuffle.dynamicpt": "false"}


def write_batch(
    dictionary: Dictionary,
    new_keys: WithStep,
    issued: WithStep,
    label: str,
    buckets: int,
    *,
    name_guard: tuple[WithStep, str] | None = None,
) -> Step:
    """One atomic write of a new batch. With no new key, it writes nothing.

    `new_keys` has each `key` once, and the one row of `issued` has the dictionary's `entries`.
    `name_guard` is a step of one row, and a guard on that row and the batch's `name`.
    """
    if not 1 <= buckets <= MAX_BUCKETS:
        raise InputError(f"Cannot number in {buckets} buckets: expected 1 to {MAX_BUCKETS:,}.")
    bucketed = WithStep(
        "bucketed",
        "Spread the keys over buckets, which are numbered in parallel.",
        Select(["`key`", f"{_bucket(dictionary, buckets)} AS `bucket`"], new_keys),
    )
    named = _named_buckets(dictionary, bucketed, _offsets(bucketed, issued), label)
    numbered = WithStep(
        "numbered",
        "Give each key its dense ID.",
        _numbered(bucketed, named, "`digest`", "`name`"),
    )
    hashed = WithStep("hashed", "Hash each entry.", Select(["*", mixed(dictionary)], numbered))
    compared = WithStep(
        "compared",
        "Add up each bucket's digest again, to see that these are the keys of the trial.",
        Select(["*", f"SUM({TERM}) OVER (PARTITION BY `bucket`) AS `written_digest`"], hashed),
    )
    rows = Select(
        ["`key`", "`dense_id`", "`name`"],
        compared,
        where=[fail_if("NOT (`written_digest` <=> `digest`)", _changed(dictionary))],
    )
    if name_guard:
        step, guard = name_guard
        rows = replace(rows, joins=[Join(step, "g")], where=[*rows.where, guard], hint="MAPJOIN(g)")
    sql = render(Insert(dictionary.table, rows, ["`batch`"]))
    return Step(f"Number the new keys of {dictionary.table.plain}", sql, NO_RESHUFFLE)


def _changed(dictionary: Dictionary) -> str:
    return (
        f"The source's keys changed while they were numbered, so {dictionary.table.plain} was not "
        "written. Run again once the source is complete, and use no RAND() in a filter or key."
    )


def _bucket(dictionary: Dictionary, buckets: int) -> str:
    spread = "`key`" if dictionary.key_type == "bigint" else "HASH(`key`)"
    # The sign of a remainder is not documented; this is right for either.
    return f"({spread} % {buckets} + {buckets}) % {buckets}"


def _offsets(bucketed: WithStep, issued: WithStep) -> WithStep:
    sizes = WithStep(
        "bucket_sizes",
        "Count each bucket's keys.",
        Select(["`bucket`", "COUNT(*) AS `size`"], bucketed, group_by=["`bucket`"]),
    )
    so_far = "SUM(`size`) OVER (ORDER BY `bucket` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
    return WithStep(
        "bucket_offsets",
        "Place the buckets end to end, after the dense IDs that are taken.",
        Select(
            ["`bucket`", "`size`", f"{so_far}\n    - `size` + i.`entries` AS `ids_before`"],
            sizes,
            joins=[Join(issued, "i")],
            hint="MAPJOIN(i)",
        ),
    )


def _named_buckets(
    dictionary: Dictionary, bucketed: WithStep, offsets: WithStep, label: str
) -> WithStep:
    trial = WithStep(
        "trial",
        "Number the keys once on trial, since the batch's name depends on its entries.",
        _numbered(bucketed, offsets, "`size`"),
    )
    hashed = WithStep("trial_hashed", "Hash each entry.", Select(["*", mixed(dictionary)], trial))
    digests = WithStep(
        "bucket_digests",
        "Add up each bucket's digest. Fail unless it has as many keys as were counted.",
        Select(
            ["`bucket`", "`ids_before`", f"SUM({TERM}) AS `digest`"],
            hashed,
            group_by=["`bucket`", "`ids_before`", "`size`"],
            having=[fail_if("COUNT(`key`) <> `size`", _changed(dictionary))],
        ),
    )
    name = sealed_name(label, "MIN(`ids_before`) OVER () + 1", "SUM(`digest`) OVER ()")
    return WithStep(
        "named_buckets",
        "Name the batch by its label, its first dense ID and its digest.",
        Select(["`bucket`", "`ids_before`", "`digest`", f"{name} AS `name`"], digests),
    )


def _numbered(bucketed: WithStep, offsets: WithStep, *kept: str) -> Select:
    """The outer join keeps a bucket that has lost all its keys, so that a guard sees it."""
    rank = "ROW_NUMBER() OVER (PARTITION BY b.`bucket` ORDER BY k.`key`)"
    of_bucket = [f"b.{column}" for column in ("`bucket`", "`ids_before`", *kept)]
    return Select(
        [*of_bucket, "k.`key`", f"b.`ids_before` + {rank} AS `dense_id`"],
        offsets,
        "b",
        joins=[Join(bucketed, "k", ["b.`bucket` = k.`bucket`"], "LEFT OUTER")],
    )
