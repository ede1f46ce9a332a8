"""Looks at a job's tables, before a statement that depends on them waits in any queue."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..core import InputError, Runner, Schema, Script, Step, TableName
from ..core.runner import OnStep
from ..rollup.columns import GROUPING_NAMES
from ..rollup.nightly import Job
from ..rollup.nightly.batches import is_sealed
from ..rollup.nightly.job import TABLES
from ..rollup.nightly.periods import periods_of
from ..rollup.nightly.state import Record, State
from ..rollup.nightly.tables import Tables, first_dimensions

_GAPS_SHOWN = 10


def read_state(job: Job, runner: Runner, first: str = "", on_step: OnStep | None = None) -> State:
    """`first` is the earliest result day that a run may change."""
    schemas = existing_tables(job, runner)
    result = schemas.get(job.result_table)
    unsealed = {
        one.table
        for one in job.dictionaries
        if one.table in schemas
        and not all(is_sealed(p["batch"]) for p in runner.partitions(one.table))
    }
    state = State(schemas, read_records(job, runner, "days", schemas, on_step), unsealed=unsealed)
    if Tables.of(job, schemas).months:
        state = replace(state, months=read_records(job, runner, "months", schemas, on_step))
    if (
        result
        and first
        and any(part["ds"] >= first for part in runner.partitions(job.result_table))
    ):
        published: dict[str, dict[str, int]] = {}
        columns = "`ds`, `window_name`, `window_days`"
        query = f"SELECT DISTINCT {columns} FROM {job.result_table} WHERE `ds` >= '{first}'"
        for row in _ask(job, runner, "List the published windows", query, on_step):
            published.setdefault(row["ds"], {})[row["window_name"]] = row["window_days"]
        state = replace(state, published=published)
    if result and GROUPING_NAMES in result.columns:
        query = f"SELECT DISTINCT `{GROUPING_NAMES}` FROM {job.result_table} WHERE `ds` > ''"
        rows = _ask(job, runner, "List the published dimensions", query, on_step)
        original = ",".join(first_dimensions(result))
        names = {original if row[GROUPING_NAMES] is None else row[GROUPING_NAMES] for row in rows}
        state = replace(state, groupings=names)
    return state


def read_records(
    job: Job, runner: Runner, suffix: str, existing: Iterable[TableName], on_step: OnStep | None
) -> dict[str, Record]:
    table = job.table(suffix)
    if table not in existing:
        return {}
    columns = "`ds`, MAX(`layout`) AS `layout`, MAX(`revision`) AS `revision`"
    query = f"SELECT {columns} FROM {table} WHERE `ds` > '' GROUP BY `ds`"
    rows = _ask(job, runner, f"Read the records of {table.plain}", query, on_step)
    return {row["ds"]: Record(row["layout"] or "", row["revision"] or 0) for row in rows}


def existing_tables(job: Job, runner: Runner) -> dict[TableName, Schema]:
    names = [*map(job.table, TABLES), *(one.table for one in job.dictionaries)]
    found = {name: schema for name in names if (schema := runner.schema(name))}
    for dictionary in job.dictionaries:
        key, schema = dictionary.key_type.upper(), found.get(dictionary.table)
        expected = ([("key", key), ("dense_id", "BIGINT")], ["batch"])
        if schema and (list(schema.columns.items()), list(schema.partition_columns)) != expected:
            listed = ", ".join(f"{name} {kind}" for name, kind in schema.columns.items())
            raise InputError(
                f"{dictionary.table.plain} is not a dictionary of {key} keys: it has {listed}. "
                "Correct the ID column's type, or name another dictionary."
            )
    return found


def days_run(job: Job, runner: Runner) -> set[str]:
    """For a question. A job that has not run here as its file now stands is refused."""
    runner = runner.under(job.settings)
    schemas, days = existing_tables(job, runner), job.table("days")
    if days not in schemas or job.table("bitmaps") not in schemas:
        raise InputError(
            f"The job {job.name} has never run here: there is no table {days.plain} with its "
            "bitmaps. Use mcbitmap run first."
        )
    tables = Tables.of(job, schemas)
    for table in (tables.bitmaps, tables.days):
        if added := table.columns.keys() - schemas[table.name].columns.keys():
            raise InputError(
                f"{table.name.plain} has no column {min(added)} yet: the job file has changed "
                "since the last run. Use mcbitmap run first."
            )
    return {part["ds"] for part in runner.partitions(days) if part["ds"].isdigit()}


def require_days(job: Job, runner: Runner, needed: Iterable[str], advice: str) -> None:
    """The SQL would fail on a day never run too, but it could not say which."""
    missing = {day for day in needed if day >= job.source.since} - days_run(job, runner)
    if gaps := periods_of(missing):
        listed = ", ".join(map(str, gaps[:_GAPS_SHOWN])) + " and more" * (len(gaps) > _GAPS_SHOWN)
        raise InputError(f"These days were never run: {listed}. {advice}")


def _ask(
    job: Job, runner: Runner, title: str, query: str, on_step: OnStep | None
) -> list[dict[str, Any]]:
    script = Script((Step(title, query),), job.sql_settings)
    rows: list[dict[str, Any]] = runner.query(script, on_step=on_step).to_pylist()
    return rows
