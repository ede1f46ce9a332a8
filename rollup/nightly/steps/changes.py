"""The steps that fit a live job's tables to its file, or to this format.

No stored bitmap is rewritten. Each step may be repeated, or left undone: the next run looks again.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ....core import InputError, Schema, Step, identifier, literal
from ....core.layout import lines
from ....core.limits import MAX_WRITTEN_DAYS
from ....core.query import Select
from ....core.render import render
from ...columns import GROUPING_ID, GROUPING_NAMES, mark_columns
from ...grouping import Grouping
from ..description.job import Job
from ..description.source import IS_SEEN
from ..stored import layout
from ..stored.old_formats import check_convertible, migration, stored_layouts
from ..stored.state import JOB_RECORD, State
from ..stored.tables import Table, Tables, first_dimensions

_NEW_NAME = "Put the job file back as it was, or give the job a new name."


def changes(tables: Tables, state: State, *, renamed: bool) -> Iterator[Step]:
    """`renamed` accepts a source whose tables have other names."""
    job, days, schemas = tables.job, tables.days, state.schemas or {}
    check_meanings(job, state, renamed=renamed)
    layouts, lots = stored_layouts(job, state), _in_lots(state.records)

    added = [step for table in tables for step in _added_columns(table, schemas.get(table.name))]
    yield from added
    dropped = (
        bool(state.records) and tables.bitmaps.name not in schemas and "day_ids" not in days.columns
    )
    if dropped:
        # Once the bitmaps are gone, no mark says anything about a dictionary.
        marks = {name: "NULL" for id in job.id for name in mark_columns(id.column)}
        yield from _updates("Clear the digests of the dropped bitmaps", days, marks, lots)
    yield from migration(tables, state, lots)
    source = layout.parts(job)[layout.SOURCE]
    if any(parts.get(layout.SOURCE, source) != source for parts in layouts.values()):
        start = literal(layout.as_text({layout.SOURCE: source}))
        new = f"CONCAT({start}, SUBSTR(t.`layout`, {layout.AFTER_SOURCE}))"
        values = {"layout": f"IF({IS_SEEN}, t.`layout`, {new})"}
        yield from _updates("Record the source's new name", days, values, lots)

    recorded = layouts.get(JOB_RECORD, {})
    wanted = recorded | tables.current_parts
    # A name keeps its meaning after the last day with it is run again, as its column stays.
    for parts in layouts.values():
        for name, meaning in parts.items():
            if not name.startswith("columns."):
                wanted.setdefault(name, meaning)
    changed = wanted != recorded and (recorded or tables != Tables.of(job) or added)
    regrouping = regrouped(tables, state)
    if changed or regrouping:
        # From here on, SQL that was written for the tables as they were fails.
        row = days.rows({"layout": layout.as_sql(wanted), "ds": literal(JOB_RECORD)})
        yield Step("Record the job as it now is", render(days.overwrite(row)))
    yield from regrouping


def _added_columns(table: Table, found: Schema | None) -> Iterator[Step]:
    if found and len(table.columns) > len(found.columns):
        new = (name for name in table.columns if name not in found.columns)
        listed = ", ".join(f"{identifier(name)} {table.columns[name]}" for name in new)
        sql = f"ALTER TABLE {table.name} ADD COLUMNS ({listed})"
        yield Step(f"Add columns to {table.name.plain}", sql)


def _updates(title: str, table: Table, values: Mapping[str, str], lots: list[str]) -> list[Step]:
    copies = (table.copy(values, Select([], where=[lot])) for lot in lots)
    return [Step(title, render(table.overwrite(rows))) for rows in copies]


def _in_lots(partitions: Collection[str]) -> list[str]:
    """Conditions on `ds` that between them pick every partition, few enough for one write each."""
    starts = sorted(partitions)[MAX_WRITTEN_DAYS::MAX_WRITTEN_DAYS]
    lower = ["`ds` > ''", *(f"`ds` >= {literal(start)}" for start in starts)]
    upper = [*(f" AND `ds` < {literal(start)}" for start in starts), ""]
    return [low + high for low, high in zip(lower, upper, strict=True)]


def check_meanings(job: Job, state: State, *, renamed: bool) -> None:
    check_convertible(job, state)
    ours = layout.parts(job)
    for id in job.id:
        ours |= dict.fromkeys(job.parts_for(id), layout.id_meaning(id))
    if renamed:
        del ours[layout.SOURCE]
    for stored in stored_layouts(job, state).values():
        for name, meaning in ours.items():
            if stored.get(name, meaning) != meaning:
                raise InputError(
                    f"The days of {job.name} were stored under another {_difference(job, name)}"
                )


def _difference(job: Job, part: str) -> str:
    """What the part stands for, and the remedy."""
    if part == layout.SOURCE and job.source.parsed and not job.source.parsed.tree:
        return (
            "source, or by an earlier release. mcbitmap cannot parse source.query, so it cannot "
            "tell whether the query has changed. If it gives the same rows as it did, give "
            f"--source-renamed. Otherwise: {_NEW_NAME}"
        )
    if part == layout.SOURCE:
        return f"source. If it was only renamed, give --source-renamed. Otherwise: {_NEW_NAME}"
    if part == layout.ROWS:
        return f"source query, filter or date column. {_NEW_NAME}"
    if part == layout.FUNCTIONS:
        return f"choice of functions or shard width. {_NEW_NAME}"
    if part == layout.SETTINGS:
        now = ", ".join(layout.own_value_settings(job)) or "none"
        return f"choice of the [settings] that can change values (it now has: {now}). {_NEW_NAME}"
    return f"meaning of {part}. Put its old definition back, or give the new meaning a new name."


def regrouped(tables: Tables, state: State) -> list[Step]:
    """Gives earlier results the `grouping_id` of the job's dimensions as they now are.

    A row that is split by a dimension which the job gave up has a higher bit set for it.
    `grouping_id_of` lists the dimensions of a row's bits, and after a bar those of its higher ones.
    """
    result = (state.schemas or {}).get(tables.result.name)
    if not result or GROUPING_NAMES not in tables.result.columns:
        return []
    now, first = tables.job.grouping.dimensions, ",".join(first_dimensions(result))
    lists = sorted(
        names
        for names in (state.groupings if GROUPING_NAMES in result.columns else {first})
        if names.partition("|")[0] != ",".join(now)
    )
    if not lists:
        return []
    known = dict.fromkeys(name for names in lists for name in names.replace("|", ",").split(","))
    retired = [name for name in known if name and name not in now]
    described = f"COALESCE(t.`{GROUPING_NAMES}`, {literal(first)})"
    branches = (
        f"    WHEN {literal(old)} THEN {_new_id(old, tables.job.grouping, retired)}"
        for old in lists
    )
    names = "|".join([",".join(now), ",".join(retired)]) if retired else ",".join(now)
    values = {
        GROUPING_ID: lines(f"CASE {described}", *branches, "END"),
        GROUPING_NAMES: literal(names),
    }
    is_old = f"{described} IN ({', '.join(map(literal, lists))})"
    lots = [f"{lot} AND {is_old}" for lot in _in_lots(state.results)]
    title = f"Renumber the grouping sets of {tables.result.name.plain}"
    return _updates(title, tables.result, values, lots)


def _new_id(old_names: str, now: Grouping, retired: list[str]) -> str:
    """SQL for the `grouping_id` of a row whose `grouping_id_of` is `old_names`."""
    active, _, higher = (part.split(",") for part in old_names.partition("|"))
    old = Grouping.of(filter(None, active), "plain")

    def is_split_by(name: str) -> str:
        if name in old.dimensions:
            return f"(t.`{GROUPING_ID}` & {old.bit(name)}) = 0"
        if name in higher:
            return f"(t.`{GROUPING_ID}` & {(old.total_id + 1) << higher.index(name)}L) > 0"
        return "FALSE"

    bits = [f"IF({is_split_by(name)}, 0L, {now.bit(name)}L)" for name in now.dimensions]
    for position, name in enumerate(retired):
        bits.append(f"IF({is_split_by(name)}, {(now.total_id + 1) << position}L, 0L)")
    return " + ".join(bits) or "0L"
