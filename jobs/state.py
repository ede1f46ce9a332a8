"""Looks at a job's tables, before a statement that depends on them waits in any queue."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from ..core import InputError, Runner, Schema, Step, TableName, literal
from ..core.query import Select
from ..core.render import render
from ..core.runner import OnStep
from ..densify.batches import is_sealed
from ..rollup.columns import GROUPING_NAMES
from ..rollup.freshness import Seen, Verdict
from ..rollup.nightly import Job, Period
from ..rollup.nightly.description.periods import EARLIEST, add_days, listed_periods
from ..rollup.nightly.description.source import IS_SEEN
from ..rollup.nightly.steps.work import refuse_dropped
from ..rollup.nightly.stored.old_formats import OldJob
from ..rollup.nightly.stored.state import Record, State
from ..rollup.nightly.stored.tables import Tables, first_dimensions
from .asking import ask
from .freshness import compare_source


def read_state(job: Job, runner: Runner, on_step: OnStep | None = None) -> State:
    schemas = existing_tables(job, runner)
    tables = Tables.of(job, schemas)  # this also refuses tables that are not the job's
    dictionaries = (one.table for one in job.dictionaries if one.table in schemas)
    state = State(
        schemas,
        unsealed={table for table in dictionaries if _has_unsealed_batch(runner, table)},
        results=_partitions(runner, job.result_table, schemas),
        bitmaps=_partitions(runner, job.table("bitmaps"), schemas),
    )
    if tables.days.name in schemas:
        state = replace(state, records=read_records(job, runner, tables.days.name, on_step))
    if tables.months and tables.months.name in schemas:
        state = replace(state, months=read_records(job, runner, tables.months.name, on_step))
    result = schemas.get(job.result_table)
    if result and GROUPING_NAMES in result.columns:
        original = literal(",".join(first_dimensions(result)))
        names = f"COALESCE(`{GROUPING_NAMES}`, {original}) AS `names`"
        query = Select([names], job.result_table, where=["`ds` > ''"], distinct=True)
        rows = ask(job, runner, Step("List the published dimensions", render(query)), on_step)
        state = replace(state, groupings={row["names"] for row in rows})
    return state


def as_stored(job: Job, runner: Runner) -> Job:
    """For a question. Its SQL allows for format 1 only if the job's tables may have that."""
    runner = runner.under(job.settings)
    schemas = existing_tables(job, runner)
    dictionaries = (one.table for one in job.dictionaries if one.table in schemas)
    return OldJob.of(job) if any(_has_unsealed_batch(runner, one) for one in dictionaries) else job


def _has_unsealed_batch(runner: Runner, dictionary: TableName) -> bool:
    return not all(is_sealed(partition["batch"]) for partition in runner.partitions(dictionary))


def read_records(
    job: Job, runner: Runner, table: TableName, on_step: OnStep | None = None
) -> dict[str, Record]:
    items = [
        "`ds`",
        "MAX(`revision`) AS `revision`",
        "MAX(`source_rows`) AS `source_rows`",
        "MAX(`format_version`) AS `format_version`",
        f"MAX(IF({IS_SEEN}, NULL, `layout`)) AS `layout`",
        f"MAX(IF({IS_SEEN}, `layout`, NULL)) AS `seen`",
    ]
    query = Select(items, table, where=["`ds` > ''"], group_by=["`ds`"])
    step = Step(f"Read the records of {table.plain}", render(query))
    return {
        row["ds"]: Record(
            row["layout"] or "",
            row["revision"] or 0,
            row["source_rows"] or 0,
            Seen.parse(row["seen"]) if row["seen"] else None,
            row["format_version"],
        )
        for row in ask(job, runner, step, on_step)
    }


def with_published(
    job: Job, runner: Runner, state: State, first: str, on_step: OnStep | None = None
) -> State:
    """Adds the windows of the results from `first` on, which a run may change."""
    if not any(day >= first for day in state.results):
        return state
    published: dict[str, dict[str, int]] = {}
    columns = ["`ds`", "`window_name`", "`window_days`"]
    query = Select(columns, job.result_table, where=[f"`ds` >= '{first}'"], distinct=True)
    for row in ask(job, runner, Step("List the published windows", render(query)), on_step):
        published.setdefault(row["ds"], {})[row["window_name"]] = row["window_days"]
    return replace(state, published=published)


def _partitions(runner: Runner, table: TableName, existing: Collection[TableName]) -> set[str]:
    return {part["ds"] for part in runner.partitions(table)} if table in existing else set()


def existing_tables(job: Job, runner: Runner) -> dict[TableName, Schema]:
    found = {name: schema for name in job.own_tables if (schema := runner.schema(name))}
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
    if missing:
        raise InputError(f"These days were never run: {listed_periods(missing)}. {advice}")


def refuse_changed(job: Job, runner: Runner, needed: Collection[str]) -> None:
    """For a question. A day that has expired from the source is answered from its bitmaps."""
    runner = runner.under(job.settings)
    if not needed or (job.source_table and runner.schema(job.source_table) is None):
        return
    state = State(records=read_records(job, runner, job.table("days")))
    # Older days tell a dropped day from an expired one.
    within = Period(EARLIEST, add_days(max(needed), 1))
    found = compare_source(job, runner, state, within=within, digests=False)
    if changed := set(needed).intersection(found.days(Verdict.CHANGED, Verdict.LATE)):
        raise InputError(
            f"The source has changed since the job ran, on these days: {listed_periods(changed)}. "
            "Use mcbitmap run first."
        )
    refuse_dropped([day for day in found.days(Verdict.DROPPED) if day in needed])
