"""Store: turns the staged rows into each day's partition of `<name>_bitmaps`.

It has a `cell` row for each set, finest cell and shard, and one for a cell's counts and sums; a
`total` for each set and shard; and one `marker`, which says how the day was made. The marker has
no set, and its `id_column` holds what was seen of the source.
"""

from dataclasses import replace

from ....core import Step, identifier, literal
from ....core.guards import fail_if, guarded
from ....core.names import Names
from ....core.query import Join, Select, UnionAll, WithStep
from ....core.render import render
from ....densify.batches import batches
from ...cell_bitmaps import cell_bitmaps
from ...columns import mark_columns
from ..description.job import Job
from ..description.periods import EARLIEST, Period
from ..stored import layout
from ..stored.tables import FORMAT_VERSION, TOTALS, Tables
from .due import DueDays
from .stage import stamp


def store(tables: Tables, due: DueDays, *, emptying: bool, needs_rows: bool) -> Step:
    """With `needs_rows`, it fails unless some day that was asked for has a row."""
    query = Select(["*"], tables.stage.name, where=[due.is_due])
    staged = WithStep("staged", "The rows that Stage wrote for these days.", query)
    rows = [_bitmaps(tables, due, staged)]
    if tables.job.totals:
        rows.append(_totals(tables, staged))
    rows.append(_markers(tables, due, staged, emptying=emptying, needs_rows=needs_rows))
    insert = tables.bitmaps.overwrite(*rows, faults=due.faults)
    return Step(f"Store the bitmaps of {due}", render(insert))


def _own_batches(due: DueDays) -> str:
    return f"`batch` LIKE '{due.label}@%'"


def _encoded(job: Job, due: DueDays, staged: WithStep, id_name: str) -> WithStep:
    """The staged rows with their dense IDs. `id_name` is the new name of `id_column`."""
    kept = [
        f"s.{identifier(name)}" for name in ("ds", *job.grouping.dimensions, *job.filtered_sets)
    ]
    kept += ["'cell' AS `row_kind`", f"s.`id_column` AS {id_name}"]
    is_known = ["`source_key` IS NULL", "`id_column` IS NOT NULL"]
    arms = [Select([*kept, "s.`dense_id`"], staged, "s", where=is_known)]
    for dictionary, ids in job.dictionaries.items():
        own = f"`id_column` IN ({', '.join(literal(id.column) for id in ids)})"
        new_keys = Select(["*"], staged, where=[own, "`source_key` IS NOT NULL"])
        on = ["s.`source_key` = CAST(d.`key` AS STRING)", f"d.{_own_batches(due)}"]
        join = Join(dictionary.table, "d", on, "LEFT OUTER")
        message = (
            f"A key has no dense ID in {dictionary.table.plain}. Run again, from the Stage step."
        )
        is_numbered = fail_if("d.`dense_id` IS NULL", message)
        arms.append(Select([*kept, "d.`dense_id`"], new_keys, "s", [join], [is_numbered]))
    comment = (
        "Known keys have their dense IDs. New ones find theirs in the batch that Number added."
    )
    return WithStep("encoded", comment, UnionAll(arms))


def _bitmaps(tables: Tables, due: DueDays, staged: WithStep) -> Select:
    job, dimensions = tables.job, tables.job.grouping.columns
    id_name = identifier(Names(tables.stage.columns).fresh("id_name"))
    filtered = [f"IF({identifier(name)}, {literal(name)}, NULL)" for name in job.filtered_sets]
    encoded, cell = _encoded(job, due, staged, id_name), ["`row_kind`", *dimensions]
    cells = cell_bitmaps(job.bitmaps, encoded, ["`ds`", *cell], [id_name, *filtered])
    union = job.bitmaps.union("`ids`")
    values = {
        name: identifier(name) for name in ("ds", "id_column", "shard", *job.grouping.dimensions)
    }
    values["row_kind"] = "COALESCE(`row_kind`, 'total')"
    values["ids"] = f"IF(`row_kind` IS NULL, NULL, {union})"
    values["day_ids"] = f"IF(`row_kind` IS NULL, {union}, NULL)"
    group_by = ["`ds`", "`id_column`", "`shard`", f"GROUPING SETS (({', '.join(cell)}), ())"]
    comment = "The bitmaps of each cell, and their union over all the cells of a day."
    return tables.bitmaps.rows(values, Select([], cells, group_by=group_by, comment=comment))


def _totals(tables: Tables, staged: WithStep) -> Select:
    job = tables.job
    cell = {name: identifier(name) for name in ("ds", *job.grouping.dimensions)}
    values = {"row_kind": "'cell'", "id_column": literal(TOTALS), "shard": "0L", **cell}
    values |= {name: f"{one.combiner}({identifier(name)})" for name, one in job.totals.items()}
    query = Select(
        [],
        staged,
        where=[f"`id_column` = {literal(job.id[0].column)}"],
        group_by=list(cell.values()),
        comment="The counts and sums of each cell.",
    )
    return tables.bitmaps.rows(values, query)


def _staged_days(job: Job, staged: WithStep) -> WithStep:
    marks = [identifier(name) for id in job.id for name in mark_columns(id.column)]
    rows = f"SUM(IF(`id_column` = {literal(job.id[0].column)}, `source_rows`, 0))"
    items = ["`ds`", "MAX(`layout`) AS `layout`", f"{rows} AS `source_rows`"]
    items += [f"MAX({mark}) AS {mark}" for mark in marks]
    comment = "Each day's number of source rows, and the dictionaries as Stage saw them."
    return WithStep("staged_days", comment, Select(items, staged, group_by=["`ds`"]))


def _markers(
    tables: Tables, due: DueDays, staged: WithStep, *, emptying: bool, needs_rows: bool
) -> Select:
    """A mark is what Stage saw, and the batch that Number then added."""
    job, staged_days = tables.job, _staged_days(tables.job, staged)
    values = {
        "row_kind": "'marker'",
        "id_column": "days.`seen`",
        "format_version": f"{FORMAT_VERSION}L",
        "layout": layout.as_sql(tables.parts),
        "revision": "COALESCE(r.`revision`, 0) + 1",
        "source_rows": "s.`source_rows`",
        "ds": "s.`ds`",
    }
    recorded = ["`ds`", "`revision`", "`source_rows`"]
    records = WithStep(
        "records",
        "The records of those of these days that were stored before.",
        Select(recorded, tables.days.name, where=[due.is_due, "`revision` > 0"]),
    )
    joins = [
        Join(
            staged_days, "s", ["days.`ds` = s.`ds`", f"s.`layout` = {stamp(tables)}"], "LEFT OUTER"
        ),
        Join(records, "r", ["days.`ds` = r.`ds`"], "LEFT OUTER"),
    ]
    for number, (dictionary, ids) in enumerate(job.dictionaries.items(), 1):
        added = f"b{number}"
        for highest_id, digest in (mark_columns(id.column) for id in ids):
            values[highest_id] = f"s.`{highest_id}` + COALESCE({added}.`entries`, 0)"
            values[digest] = f"s.`{digest}` + COALESCE({added}.`digest`, 0)"
        own = replace(
            batches(dictionary, condition=_own_batches(due)),
            name="added",
            comment="The batches that Number added for these days.",
        )
        joins.append(Join(own, added, [f"{added}.`first_id` = s.`{highest_id}` + 1"], "LEFT OUTER"))

    has_shrunk = "COALESCE(s.`source_rows` < days.`least_rows`, FALSE)"
    checks = [_is_staged(job, due), fail_if(has_shrunk, _shrunk_message(job, due))]
    kept = "s.`source_rows` > 0 OR days.`is_changed`"
    if job.source.allow_empty_days:
        kept = "TRUE"
        emptied = "COALESCE(s.`source_rows` = 0 AND r.`source_rows` > 0, FALSE)"
        if not emptying:
            checks.append(
                fail_if(f"{emptied} AND NOT days.`is_changed`", _emptied_message(job, due))
            )
    elif emptying:
        kept += " OR r.`ds` IS NOT NULL"
    elif needs_rows:
        rows = "s.`source_rows`"
        if len(due) > 1:
            total = Select(["SUM(`source_rows`) AS `total`"], staged_days, where=[due.condition()])
            joins.append(Join(total, "asked"))
            rows = "asked.`total`"
        checks.append(fail_if(f"{rows} <=> 0 AND NOT days.`is_changed`", no_rows_message(job, due)))
    hint = f"MAPJOIN({', '.join(join.alias for join in joins)})"
    comment = "A marker for each day, once these guards have passed."
    query = Select(
        [], due.calendar, "days", joins, [guarded(kept, *checks)], hint=hint, comment=comment
    )
    return tables.bitmaps.rows(values, query)


def _is_staged(job: Job, days: Period) -> str:
    message = (
        f"The rows of {days} were not staged in {job.table('stage').plain} for this job file. "
        "Run again, from the Stage step."
    )
    since = job.source.since
    if since == EARLIEST:
        return fail_if("s.`ds` IS NULL", message)
    message += f" The job starts on {since}, and takes no earlier day."
    return fail_if(f"s.`ds` IS NULL OR days.`ds` < '{since}'", message)


def _shrunk_message(job: Job, days: Period) -> str:
    return (
        f"An earlier day has fewer rows in {job.source_name} than when it was stored, and may be "
        f"expiring, so nothing was stored. Run {days} with mcbitmap run, which can tell expiry "
        "from a correction."
    )


def _emptied_message(job: Job, days: Period) -> str:
    return (
        f"A stored day ({days}) no longer has rows in {job.source_name}, so it was left as it is. "
        "If its rows have expired, leave that day out. To empty it, give --allow-emptying."
    )


def no_rows_message(job: Job, days: Period) -> str:
    passing = " that pass the job's filter" if job.source.query and job.source.where else ""
    return (
        f"{job.source.table or 'The source'} has no rows{passing} for {days} "
        f"({job.source.date_column} must be yyyymmdd or yyyy-mm-dd). Load them, or if there truly "
        "are none, set allow_empty_days = true under [source]."
    )
