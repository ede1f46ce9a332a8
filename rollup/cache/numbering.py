"""Gives dense IDs to the keys of the days that a cache of bitmaps is storing.

The numbering is one partition, which each refresh replaces whole. It holds:

- an entry for each key in range, with its ID and the last day that it was seen on;
- the free IDs, which are those of expired keys, and offers that were not taken;
- a marker for each day, with a name that no other statement gives.

A key keeps its ID for as long as any day that has it keeps its marker. So days whose own markers
are all in the numbering can be read together, whatever was killed or ran side by side.

Every key of the new days is offered a free ID, and takes it only if it has none. That way only the
new days' keys are ranked, and the far larger list of entries passes through a single join.
"""

from collections.abc import Sequence

from ...core import identifier
from ...core.layout import INDENT, lines
from ...core.query import Join, Query, Select, UnionAll, WithStep
from . import layout as names
from .layout import ONLY_PART, Layout, filled
from .staleness import Work

# So many workers can rank at once. A prime, because HASH mixes weakly.
BUCKETS = 509

_KEY, _ID, _LAST_DAY, _FREE_ID, _SEEN, _NUMBERING = map(
    identifier,
    (names.KEY, names.DENSE_ID, names.LAST_DAY, names.FREE_ID, names.SEEN, names.NUMBERING),
)


def next_numbering(layout: Layout, work: Work) -> Query:
    needed = Join(WithStep("needed", "The first day that is needed.", work.first_day), "needed")
    is_seen, is_kept = "tonight.`key` IS NOT NULL", _in_range(f"old.{_LAST_DAY}")
    entries = WithStep(
        "entries",
        "The keys that have IDs, and whether each is still in range.",
        Select(
            [_KEY, _ID, _LAST_DAY, f"{is_kept} AS `is_kept`"],
            layout.numbering,
            "old",
            [needed],
            where=[ONLY_PART, f"{_ID} IS NOT NULL"],
            hint="MAPJOIN(needed)",
        ),
    )
    later_day = f"IF(old.{_LAST_DAY} > tonight.`day`, old.{_LAST_DAY}, tonight.`day`)"
    unused_offer = f"IF(old.{_ID} IS NULL, NULL, tonight.`offer`)"

    def by_case(seen: str, kept: str, free: str = "NULL") -> str:
        cases = [f"WHEN {is_seen} THEN {seen}", f"WHEN old.`is_kept` THEN {kept}", f"ELSE {free}"]
        return lines("CASE", *(INDENT + case for case in cases), "END")

    values = {
        names.KEY: by_case("tonight.`key`", f"old.{_KEY}"),
        names.DENSE_ID: by_case(f"COALESCE(old.{_ID}, tonight.`offer`)", f"old.{_ID}"),
        names.LAST_DAY: by_case(later_day, f"old.{_LAST_DAY}"),
        names.FREE_ID: by_case(unused_offer, "NULL", f"COALESCE(old.{_ID}, tonight.`offer`)"),
        names.NEW_KEY: "tonight.`key`",
    }
    keys = Select(
        filled(layout.schemas[layout.numbering].columns, values),
        _offers(layout, work),
        "tonight",
        [Join(entries, "old", [f"old.{_KEY} = tonight.`key`"], "FULL OUTER")],
        comment="Each row is a key that is seen tonight, a key that is kept, or else a free ID.",
    )
    return UnionAll([keys, _markers(layout, work, needed)])


def _in_range(day: str) -> str:
    """Later days stay too, so that a rerun of an old date leaves them as they are."""
    return f"COALESCE({day} >= needed.`first_day`, TRUE)"


def _offers(layout: Layout, work: Work) -> WithStep:
    cell_keys = layout.cell_keys(work.picked, with_cells=False)
    key = layout.one_key(cell_keys)
    text = key if layout.key_type == "STRING" else f"CAST({key} AS STRING)"
    bucket = f"(HASH({text}) % {BUCKETS} + {BUCKETS}) % {BUCKETS}"
    new_keys = WithStep(
        "new_keys",
        "Each of those keys, with its last day and a bucket.",
        Select(
            [f"{key} AS `key`", f"MAX({layout.day}) AS `day`", f"{bucket} AS `bucket`"],
            cell_keys.step(),
            where=[f"{key} IS NOT NULL"],
            group_by=[key],
        ),
    )
    ranked = WithStep(
        "ranked_keys",
        "Ranks the keys of each bucket.",
        Select(["*", _place("`bucket`", "`key`")], new_keys),
    )
    its_bucket = f"{_FREE_ID} % {BUCKETS}"
    free_ids = WithStep(
        "free_ids",
        "Ranks the free IDs of each bucket, lowest first.",
        _having(layout, _FREE_ID, [f"{its_bucket} AS `bucket`", _place(its_bucket, _FREE_ID)]),
    )
    same_place = ["f.`bucket` = k.`bucket`", "f.`place` = k.`place`"]
    joins = [
        Join(free_ids, "f", same_place, "FULL OUTER"),
        Join(
            _used_slots(layout),
            "u",
            ["u.`bucket` = COALESCE(k.`bucket`, f.`bucket`)"],
            "LEFT OUTER",
        ),
    ]
    never_used = f"(COALESCE(u.`slots`, 0) + k.`place`) * {BUCKETS} + k.`bucket`"
    return WithStep(
        "offers",
        "The nth key of a bucket is offered its nth free ID, or else one that was never used.",
        Select(
            ["k.`key`", "k.`day`", f"COALESCE(f.`id`, {never_used}) AS `offer`"],
            ranked,
            "k",
            joins,
            where=["(k.`key` IS NOT NULL OR f.`id` < u.`highest_id`)"],
            hint="MAPJOIN(u)",
            comment="Other free IDs are kept only while a higher ID is in use.",
        ),
    )


def _place(bucket: str, order: str) -> str:
    return f"CAST(ROW_NUMBER() OVER (PARTITION BY {bucket} ORDER BY {order}) AS BIGINT) AS `place`"


def _having(layout: Layout, id_column: str, more: Sequence[str]) -> Select:
    """The rows of the numbering that have an ID in that column."""
    where = [ONLY_PART, f"{id_column} IS NOT NULL"]
    return Select([f"{id_column} AS `id`", *more], layout.numbering, where=where)


def _used_slots(layout: Layout) -> WithStep:
    """A bucket's slots have no gaps: up to its highest, each ID is in use or is free."""
    arms = [_having(layout, _ID, ["0 AS `is_free`"]), _having(layout, _FREE_ID, ["1 AS `is_free`"])]
    bucket = f"`id` % {BUCKETS}"
    query = Select(
        [
            f"{bucket} AS `bucket`",
            f"MAX(`id`) DIV {BUCKETS} - SUM(`is_free`) AS `slots`",
            "MAX(IF(`is_free` = 1, NULL, `id`)) AS `highest_id`",
        ],
        WithStep("known_ids", "The IDs that are in use, and the free ones.", UnionAll(arms)),
        group_by=[bucket],
    )
    comment = f"An ID is {BUCKETS} times its slot, plus its bucket. This counts the slots in use."
    return WithStep("used_slots", comment, query)


def _markers(layout: Layout, work: Work, needed: Join) -> Select:
    day = layout.day
    new = Select([day, _SEEN, f"NULL AS {_NUMBERING}"], work.markers)
    old = Select(
        [f"old.{day}", f"NULL AS {_SEEN}", _NUMBERING],
        layout.numbering,
        "old",
        [needed],
        where=[ONLY_PART, f"{_NUMBERING} IS NOT NULL", _in_range(f"old.{day}")],
        hint="MAPJOIN(needed)",
    )
    values = {
        layout.need.day.columns[0]: day,
        names.SEEN: f"MAX({_SEEN})",
        names.NUMBERING: f"IF(MAX({_SEEN}) IS NULL, MAX({_NUMBERING}), UUID())",
    }
    comment = "The days to store, and the markers of the days that are still in range."
    return Select(
        filled(layout.schemas[layout.numbering].columns, values),
        WithStep("markers", comment, UnionAll([new, old])),
        group_by=[day],
        comment="Each day that is stored gets a new marker.",
    )
