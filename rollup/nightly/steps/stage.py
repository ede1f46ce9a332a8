"""Stage: the only statement that reads the source, or a dictionary's old keys.

It writes a row for each day, ID, cell and key, with the key's dense ID or else the key itself. One
more row for each day says which layout, dictionaries and source it saw.
"""

from ....core import Step, identifier, literal
from ....core.faults import fault_if_any
from ....core.guards import fail_if
from ....core.query import Join, Select, UnionAll, WithStep
from ....core.render import render
from ....densify import Dictionary
from ....densify.batches import batches, is_sound
from ...cell_keys import CellKeys
from ...columns import mark_columns
from ...grouping import Grouping
from ...measure import Measure
from ..description.job import Job
from ..description.source import key_column, source_rows
from ..stored import layout
from ..stored.erasures import erasure_fault
from ..stored.old_formats import other_format
from ..stored.tables import Tables
from .due import DueDays


def stage(tables: Tables, due: DueDays) -> Step:
    job = tables.job
    other_layouts = fault_if_any(
        tables.days.name,
        layout.layout_message(job),
        "`ds` > ''",
        f"({other_format(job)} OR {layout.conflict(tables.current_parts)})",
    )
    faults = [*due.faults, other_layouts, erasure_fault(job, due.days[0])]
    insert = tables.stage.overwrite(_key_rows(tables, due), _day_rows(tables, due), faults=faults)
    return Step(f"Stage the rows of {due}", render(insert))


def stamp(tables: Tables) -> str:
    """SQL on the calendar as `days`, for what a day is staged under."""
    return f"CONCAT({literal(layout.digest(tables.current_parts))}, days.`seen`)"


def _key_type(job: Job) -> str:
    return "STRING" if any(id.type == "string" for id in job.id) else "BIGINT"


def _cell_keys(job: Job, due: DueDays) -> tuple[WithStep, dict[str, str]]:
    """The step, and the column that is 1 in the rows of each filtered set.

    The number of source rows and the totals are in the rows of the first ID only.
    """
    measures = {"source_rows": Measure("COUNT")}
    for name, total in job.totals.items():
        measures[name] = Measure(total.combiner, (identifier(name),))
    filtered = []
    for id in job.id:
        key = (key_column(id),)
        measures[f"every {id.column}"] = Measure("COUNT", key, distinct=True)
        for name in job.filtered_sets:
            if job.id_of(name) == id:
                measures[name] = Measure(
                    "COUNT", key, distinct=True, conditions=(identifier(name),)
                )
                filtered.append(name)
    cell = {name: identifier(name) for name in ("ds", *job.grouping.dimensions)}
    events = Select([], source_rows(job, due, storing=True))
    keys = CellKeys(events, cell, Grouping.of([], "plain"), measures)
    id_column, source_key = literal(job.id[0].column), keys.key_columns[0]
    if len(job.id) > 1:
        owners = zip(keys.key_columns, job.id, strict=True)
        branches = (f"WHEN GROUPING({key}) = 0 THEN {literal(id.column)}" for key, id in owners)
        id_column = f"CASE {' '.join(branches)} END"
        of_one_type = (f"CAST({key} AS {_key_type(job)})" for key in keys.key_columns)
        source_key = f"COALESCE({', '.join(of_one_type)})"
    step = keys.step(f"{id_column} AS `id_column`", f"{source_key} AS `source_key`")
    return step, dict(zip(filtered, keys.flags, strict=True))


def _key_rows(tables: Tables, due: DueDays) -> Select:
    job = tables.job
    cell_keys, flags = _cell_keys(job, due)
    kept = ["ds", "id_column", *job.grouping.dimensions, "source_rows", *job.totals]
    values = {name: f"c.{identifier(name)}" for name in kept}
    group_by = ["c.`source_key`", *values.values(), *(f"c.{flag}" for flag in flags.values())]
    for name, flag in flags.items():
        values[name] = f"c.{flag} = 1 AND c.`id_column` = {literal(job.id_of(name).column)}"
    values["source_key"] = "IF(MAX(d.`dense_id`) IS NULL, CAST(c.`source_key` AS STRING), NULL)"
    values["dense_id"] = "MAX(d.`dense_id`)"
    message = (
        f"A dictionary of {job.name} has a key with two dense IDs. mcbitmap audit says which "
        "dictionary, and docs/job-recovery.md how to restore or rebuild it."
    )
    query = Select(
        [],
        cell_keys,
        "c",
        [_dictionary_join(job)],
        group_by=group_by,
        having=[fail_if("COUNT(*) > 1", message)],
        comment="A known key is staged as its dense ID, and a new one as it is.",
    )
    return tables.stage.rows(values, query)


def _dictionary_join(job: Job) -> Join:
    same_key, dictionaries = "c.`source_key` = d.`key`", list(job.dictionaries)
    if len(dictionaries) == 1:
        return Join(dictionaries[0].entries(), "d", [same_key], "LEFT OUTER")
    key = f"CAST(`key` AS {_key_type(job)}) AS `key`"
    arms = [
        Select([f"{number} AS `dictionary`", key, "`dense_id`"], dictionary.entries())
        for number, dictionary in enumerate(dictionaries)
    ]
    comment = "One join serves all the dictionaries, so that no row is shuffled twice."
    numbers = " ".join(
        f"WHEN {literal(id.column)} THEN {dictionaries.index(job.dictionary(id))}" for id in job.id
    )
    on = [same_key, f"CASE c.`id_column` {numbers} END = d.`dictionary`"]
    return Join(WithStep("all_entries", comment, UnionAll(arms)), "d", on, "LEFT OUTER")


def _dictionary_totals(dictionary: Dictionary) -> WithStep:
    sums = [f"COALESCE(SUM(`{name}`), 0) AS `{name}`" for name in ("entries", "digest", "id_sum")]
    query = Select(sums, batches(dictionary, "SUM(`dense_id`) AS `id_sum`"))
    return WithStep("dictionary_totals", "The dictionary's size and digest.", query)


def _day_rows(tables: Tables, due: DueDays) -> Select:
    values = {"layout": stamp(tables), "ds": "days.`ds`"}
    joins, checks = [], []
    for number, (dictionary, ids) in enumerate(tables.job.dictionaries.items(), 1):
        totals = f"d{number}"
        joins.append(Join(_dictionary_totals(dictionary), totals))
        checks.append(is_sound(dictionary, f"{totals}.`entries`", f"{totals}.`id_sum`"))
        for highest_id, digest in (mark_columns(id.column) for id in ids):
            values |= {highest_id: f"{totals}.`entries`", digest: f"{totals}.`digest`"}
    hint = f"MAPJOIN({', '.join(join.alias for join in joins)})"
    comment = "Every day gets this row, so that none keeps rows from an earlier run."
    query = Select([], due.calendar, "days", joins, checks, hint=hint, comment=comment)
    return tables.stage.rows(values, query)
