"""All that a job does for tables that earlier releases wrote.

Format 1 had one digest for a whole layout, and its marks have the digest of batches with no seal in
their names. The first run adopts those entries: it keeps their highest ID and their digest in a
record of its own. It then converts each day's marker and record, so that no other SQL has to know
format 1. Days of format 2 may have no `Seen`.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence

from ....core import InputError, Schema, Step, identifier, literal
from ....core.guards import fail_if
from ....core.query import Join, Select, UnionAll, WithStep
from ....core.render import render
from ....densify import Dictionary
from ....densify.batches import SEALED, TERM, terms
from ...columns import mark_columns, marked_ids, partition_name, uv_column
from ...freshness import Seen
from ..description.job import Job
from ..description.periods import ALL_DAYS
from ..description.sections import Id
from . import layout
from .state import Record, State
from .tables import FORMAT_VERSION, Table, Tables

_IS_FORMAT_1 = "`format_version` = 1"
# `forget` changes the digest for good.
_ADOPTED_KEYS_CHANGED = (
    "COALESCE(`marked_digest` <> `old_digest` AND `marked_erased` = `old_erased`, FALSE)"
)


class OldJob(Job):
    """A job whose days may be of format 1. Its questions are answered with no migration."""

    @classmethod
    def of(cls, job: Job) -> OldJob:
        return cls.model_construct(**{name: getattr(job, name) for name in Job.model_fields})


def recorded_layout(job: Job) -> str:
    """SQL for a record's layout, even if no run has converted it yet."""
    if not isinstance(job, OldJob):
        return "`layout`"
    old, converted = _format_1(job)
    return f"IF(`layout` = '{old}', {layout.as_sql(converted)}, `layout`)"


def other_format(job: Job, row: str = "") -> str:
    """SQL: the job cannot read this record. `row` is any alias, with its dot."""
    if isinstance(job, OldJob):
        return f"{row}`layout` NOT LIKE ' %'"  # `recorded_layout` could not convert it
    return f"{row}`format_version` <> {FORMAT_VERSION}"


def same_layout(job: Job) -> str:
    """SQL: the marker `m` and the record `r` have one layout."""
    same = " = ".join(f"SUBSTR({row}.`layout`, {layout.AFTER_SOURCE})" for row in ("m", "r"))
    return f"(m.{_IS_FORMAT_1} OR {same})" if isinstance(job, OldJob) else same


def _has_format_1(state: State) -> bool:
    return any(record.format_version == 1 for record in state.days.values())


def stored_layouts(job: Job, state: State) -> dict[str, dict[str, str]]:
    """The parts of each record that has a layout. None, for format 1 under another job file."""
    old, converted = _format_1(job, _result_columns(job, state))
    return {
        ds: converted if record.layout == old else layout.from_text(record.layout)
        for ds, record in state.records.items()
        if record.layout
    }


def check_convertible(job: Job, state: State) -> None:
    if not all(stored_layouts(job, state).values()):
        raise InputError(
            f"The days of {job.name} were stored under another source, filter, ID column, "
            "dimension or shard width, by an older release. Run once with the job file exactly as "
            "it was then, and change it afterwards."
        )


def format_1_state(job: Job) -> State:
    """What format 1 left, for a plan that cannot see it."""
    keys = {name: getattr(job, name) for name in Job.model_fields}
    keys |= {"metric": (), "id": [id.model_copy(update={"uv": True}) for id in job.id]}
    old = Tables.of(Job(**keys))
    tables = (old.bitmaps, old.days, old.result)
    schemas = {table.name: table.schema for table in tables}
    schemas |= {one.table: Schema({}, {}) for one in job.dictionaries}
    return State(schemas, {ALL_DAYS.first: Record(_format_1(job)[0], 1, format_version=1)})


def migration(tables: Tables, state: State, lots: Sequence[str]) -> Iterator[Step]:
    """Converts the days of format 1, whose own SQL then fails. Each of `lots` picks some.

    The records go last, since they tell the next run whether anything is left to do.
    """
    if not _has_format_1(state):
        return
    job, days = tables.job, tables.days
    records, marked = _old_records(tables, state), marked_ids(days.columns)
    if tables.bitmaps.name in (state.schemas or {}):
        for ids in job.dictionaries.values():
            yield adopt(tables, ids[0], of_format_1=True)
        marks = (name for id in marked for name in mark_columns(id))
        compared = map(identifier, ["revision", "source_rows", *marks])
        agrees = ["r.`day` = m.`ds`", *(f"r.{name} <=> m.{name}" for name in compared)]
        markers = Select(["*"], tables.bitmaps.name, where=[ALL_DAYS.condition(), _IS_FORMAT_1])
        finished = WithStep(
            "finished",
            "A marker that differs from its record is of an unfinished run, and stays unreadable.",
            Select(["r.`day`", "r.`new_layout`"], records, "r", [Join(markers, "m", agrees)]),
        )
        yield from (_converted(tables.bitmaps, marked, finished, lot) for lot in lots)
    yield from (_converted(days, marked, records, lot) for lot in lots)


def _old_records(tables: Tables, state: State) -> WithStep:
    """Each with its `day` and `new_layout`. Release 0.2.0 converted their layouts, and no more."""
    job, days = tables.job, tables.days.name
    old, converted = _format_1(job, _result_columns(job, state))
    is_old = [ALL_DAYS.condition(), _IS_FORMAT_1]
    differs = f"COUNT(IF(`layout` NOT LIKE ' %' AND `layout` <> '{old}', 1, NULL)) > 0"
    guard = fail_if(differs, layout.layout_message(job))
    checked = WithStep(
        "checked",
        "Count the records of format 1. Fail unless all were stored under this job file.",
        Select(["COUNT(*) AS `days`"], days, where=is_old, having=[guard]),
    )
    new_layout = f"IF(`layout` = '{old}', {layout.as_sql(converted)}, `layout`)"
    join = Join(checked, "c", ["c.`days` > 0"])
    kept = map(identifier, tables.days.columns)
    items = ["`ds` AS `day`", *kept, f"{new_layout} AS `new_layout`"]
    query = Select(items, days, joins=[join], where=is_old, hint="MAPJOIN(c)")
    return WithStep("old_records", "The records of format 1, with their new layout.", query)


def _converted(table: Table, ids: Sequence[str], days: WithStep, lot: str) -> Step:
    """Writes the partitions of `days` again. Only their row of format 1 changes."""
    new = {"format_version": f"{FORMAT_VERSION}L", "layout": "d.`new_layout`"}
    for highest_id, digest in map(mark_columns, ids):
        # A digest is now that of the sealed batches, and these days used none.
        new[digest] = f"IF(t.{identifier(highest_id)} IS NULL, NULL, 0L)"
    values = {
        name: f"IF(t.{_IS_FORMAT_1}, {value}, t.{identifier(name)})" for name, value in new.items()
    }
    join = Join(days, "d", ["t.`ds` = d.`day`"])
    query = Select([], joins=[join], where=[lot], hint="MAPJOIN(d)")
    sql = render(table.overwrite(table.copy(values, query)))
    return Step(f"Convert {table.name.plain} to format {FORMAT_VERSION}", sql)


def uncluster(dictionary: Dictionary) -> Step:
    """A batch is named by its entries, and a clustered table takes no dynamic partition."""
    table = dictionary.table
    return Step(f"Stop clustering {table.plain}", f"ALTER TABLE {table} NOT CLUSTERED")


def adoptions(tables: Tables, state: State, *, scheduled: bool) -> Iterator[Step]:
    """An earlier release may still write a shared dictionary, so that is adopted on every night."""
    for dictionary, ids in tables.job.dictionaries.items():
        is_shared = any(id.dictionary for id in ids)
        is_adopted = _adoption_record(ids[0]) in state.records or _has_format_1(state)
        if dictionary.table in state.unsealed:
            is_needed = is_shared or not is_adopted
        else:
            is_needed = is_shared and scheduled
        if is_needed:
            yield adopt(tables, ids[0])


def adopt(tables: Tables, id: Id, *, of_format_1: bool = False) -> Step:
    """It fails if adopted entries have changed."""
    job, table = tables.job, tables.days
    highest_id, digest = mark_columns(id.column)
    values = {highest_id: "`highest_id`", digest: "`digest`", "source_rows": "`erased`"}
    values["ds"] = literal(_adoption_record(id))
    compared = _unsealed_totals(job, id, ALL_DAYS.condition() if of_format_1 else "")
    guard = fail_if(_ADOPTED_KEYS_CHANGED, layout.dictionary_message(job, id))
    insert = table.overwrite(table.rows(values, Select([], compared, where=[guard])))
    return Step(
        f"Adopt the keys that other writers added to {job.dictionary(id).table.plain}",
        render(insert),
    )


def adopted_misfits(job: Job, id: Id, days: str) -> Select:
    """One row if adopted entries have changed, or those under format 1's marks on these days."""
    totals = _unsealed_totals(job, id, days if isinstance(job, OldJob) else "")
    return Select(["`highest_id`"], totals, where=[_ADOPTED_KEYS_CHANGED])


def inferred_seen(record: Record, now: Seen, passing: int) -> Seen:
    """For a day with no `Seen`. It has lost as many rows as fewer are now `passing` the filter."""
    lost = record.source_rows - passing
    return Seen(tuple(max(count + lost, 0) for count in now.rows))


def _result_columns(job: Job, state: State) -> Mapping[str, str] | None:
    result = (state.schemas or {}).get(job.result_table)
    return result.columns if result else None


def _format_1(job: Job, columns: Collection[str] | None = None) -> tuple[str, dict[str, str]]:
    """The layout that format 1 stored for this job, and the same as format 2 spells it.

    `columns` are those of its result table, which tell what has been added to the job since.
    """
    ids = [id for id in job.id if columns is None or uv_column(id.column) in columns]
    dimensions = {k: v for k, v in job.rollup.dimensions.items() if columns is None or k in columns}
    meaning = [
        (job.source.table or "").rpartition(".")[2],
        job.source.date_column,
        (job.source.where or "").strip(),
        job.shard_width,
        [[id.column, id.type, (id.expression or "").strip()] for id in ids],
        [[name, one.type, (one.expression or "").strip()] for name, one in dimensions.items()],
    ]
    parts = layout.parts(job)
    converted = {name: parts[name] for name in (layout.SOURCE, layout.ROWS) if name in parts}
    converted[layout.FUNCTIONS] = layout.digest("udf", job.shard_width)
    converted |= {uv_column(id.column): layout.id_meaning(id) for id in ids}
    converted |= {name: parts[name] for name in dimensions}
    return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()[:16], converted


def _adoption_record(id: Id) -> str:
    return f"keys_{partition_name(id.column)}"


def _adopted_mark(job: Job, id: Id, days: str) -> WithStep:
    """Format 1 checked all its marks on each night, so the highest stands for them all."""
    own = f"`ds` = {literal(_adoption_record(id))}"
    highest_id, digest = map(identifier, mark_columns(id.column))
    joins, conditions = [], [own]
    if days:
        # A join, since a subquery that picks partitions may give only 1,000 rows.
        stored = Select(
            ["`ds` AS `stored_day`"], job.table("bitmaps"), where=[days, "`row_kind` = 'marker'"]
        )
        joins = [Join(stored, "s", ["`ds` = `stored_day`"], "LEFT OUTER")]
        is_old_day = f"{_IS_FORMAT_1} AND `stored_day` IS NOT NULL"
        conditions = [f"({own} OR {days})", f"({own} OR {is_old_day})"]
    items = [
        f"{highest_id} AS `highest_id`",
        f"{digest} AS `digest`",
        f"IF({own}, `source_rows`, 0) AS `erased`",
        f"IF({own}, 1, 0) AS `is_own`",
    ]
    order = ["`is_own` DESC", "`highest_id` DESC"]
    latest = Select(items, job.table("days"), "", joins, conditions, order_by=order, limit=1)
    step = WithStep("adopted_marks", "What was last recorded of the unsealed entries.", latest)
    mark = [f"MAX(`{name}`) AS `{name}`" for name in ("highest_id", "digest", "erased")]
    return WithStep("adopted_mark", "One row, even if there is no record.", Select(mark, step))


def _unsealed_totals(job: Job, id: Id, days: str) -> WithStep:
    entries = Select(
        ["`dense_id`", f"{TERM} AS `term`"], terms(job.dictionary(id), f"NOT {SEALED}")
    )
    unsealed = WithStep(
        "unsealed",
        "The entries of unsealed batches. The row of NULLs keeps the mark when none is left.",
        UnionAll([entries, Select(["NULL AS `dense_id`", "NULL AS `term`"])]),
    )
    old, erased = "t.`dense_id` <= m.`highest_id`", "t.`dense_id` IS NOT NULL AND `term` IS NULL"
    totals = [
        "COALESCE(MAX(t.`dense_id`), 0) AS `highest_id`",
        "COALESCE(SUM(`term`), 0) AS `digest`",
        f"COUNT(IF({erased}, 1, NULL)) AS `erased`",
        f"COALESCE(SUM(IF({old}, `term`, 0)), 0) AS `old_digest`",
        f"COUNT(IF({old} AND {erased}, 1, NULL)) AS `old_erased`",
        "MAX(m.`digest`) AS `marked_digest`",
        "MAX(m.`erased`) AS `marked_erased`",
    ]
    query = Select(
        totals, unsealed, "t", [Join(_adopted_mark(job, id, days), "m")], hint="MAPJOIN(m)"
    )
    return WithStep("unsealed_totals", "Add them up, and also those under the mark.", query)
