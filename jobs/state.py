"""Looks at a job's tables, before a statement that depends on them waits in any queue."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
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
from ..rollup.nightly.stored.tables import Table, Tables, first_dimensions
from .freshness import compare_source
from .job_file import JobLike
from .live_job import LiveJob


def read_state(live: LiveJob) -> State:
    job, schemas = live.job, _existing_tables(live)
    tables = Tables.of(job, schemas)  # this also refuses tables that are not the job's

    def partitions(table: TableName) -> set[str]:
        return {part["ds"] for part in live.runner.partitions(table)} if table in schemas else set()

    def records(table: Table | None) -> dict[str, Record]:
        return read_records(live, table.name) if table and table.name in schemas else {}

    return State(
        schemas,
        unsealed=_unsealed(live, schemas),
        results=partitions(job.result_table),
        bitmaps=partitions(tables.bitmaps.name),
        records=records(tables.days),
        months=records(tables.months),
        groupings=_groupings(live, schemas.get(job.result_table)),
    )


def _groupings(live: LiveJob, result: Schema | None) -> set[str]:
    if not result or GROUPING_NAMES not in result.columns:
        return set()
    original = literal(",".join(first_dimensions(result)))
    names = f"COALESCE(`{GROUPING_NAMES}`, {original}) AS `names`"
    query = Select([names], live.job.result_table, where=["`ds` > ''"], distinct=True)
    return {row["names"] for row in live.ask(Step("List the published dimensions", render(query)))}


def for_question(job: JobLike, runner: Runner, on_step: OnStep | None) -> LiveJob:
    """Its SQL allows for format 1 only if the job's tables may have that."""
    live = LiveJob.of(job, runner, on_step)
    if _unsealed(live, _existing_tables(live)):
        return replace(live, job=OldJob.of(live.job))
    return live


def _unsealed(live: LiveJob, existing: Collection[TableName]) -> set[TableName]:
    tables = (one.table for one in live.job.dictionaries if one.table in existing)
    return {
        table
        for table in tables
        if not all(is_sealed(part["batch"]) for part in live.runner.partitions(table))
    }


def read_records(live: LiveJob, table: TableName) -> dict[str, Record]:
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
        for row in live.ask(step)
    }


def with_published(live: LiveJob, state: State, first: str) -> State:
    """Adds the windows of the results from `first` on, which a run may change."""
    if not any(day >= first for day in state.results):
        return state
    published: dict[str, dict[str, int]] = {}
    columns = ["`ds`", "`window_name`", "`window_days`"]
    query = Select(columns, live.job.result_table, where=[f"`ds` >= '{first}'"], distinct=True)
    for row in live.ask(Step("List the published windows", render(query))):
        published.setdefault(row["ds"], {})[row["window_name"]] = row["window_days"]
    return replace(state, published=published)


def _existing_tables(live: LiveJob) -> dict[TableName, Schema]:
    found = {name: schema for name in live.job.own_tables if (schema := live.runner.schema(name))}
    for dictionary in live.job.dictionaries:
        key, schema = dictionary.key_type.upper(), found.get(dictionary.table)
        expected = ([("key", key), ("dense_id", "BIGINT")], ["batch"])
        if schema and (list(schema.columns.items()), list(schema.partition_columns)) != expected:
            listed = ", ".join(f"{name} {kind}" for name, kind in schema.columns.items())
            raise InputError(
                f"{dictionary.table.plain} is not a dictionary of {key} keys: it has {listed}. "
                "Correct the ID column's type, or name another dictionary."
            )
    return found


def require_tables(job: Job, schemas: Mapping[TableName, Schema], *tables: Table) -> None:
    """A job that has not run here as its file now stands is refused."""
    for table in tables:
        if table.name not in schemas:
            raise InputError(
                f"There is no table {table.name.plain}, so the job {job.name} has never run here, "
                "or its tables were dropped. Run the job first."
            )
        if added := table.columns.keys() - schemas[table.name].columns.keys():
            raise InputError(
                f"{table.name.plain} has no column {min(added)} yet: the job file has changed "
                "since the last run. Run the job first."
            )


def days_run(live: LiveJob) -> set[str]:
    schemas = _existing_tables(live)
    tables = Tables.of(live.job, schemas)
    require_tables(live.job, schemas, tables.days, tables.bitmaps)
    return {part["ds"] for part in live.runner.partitions(tables.days.name) if part["ds"].isdigit()}


def require_days(live: LiveJob, needed: Iterable[str], advice: str) -> None:
    """The SQL would fail on a day never run too, but it could not say which."""
    missing = {day for day in needed if day >= live.job.source.since} - days_run(live)
    if missing:
        raise InputError(
            f"These days of {live.job.name} were never run: {listed_periods(missing)}. {advice}"
        )


def refuse_changed(live: LiveJob, needed: Collection[str]) -> None:
    """For a question. A day that has expired from the source is answered from its bitmaps."""
    job = live.job
    if not needed or (job.source_table and live.runner.schema(job.source_table) is None):
        return
    state = State(records=read_records(live, job.table("days")))
    # Older days tell a dropped day from an expired one.
    within = Period(EARLIEST, add_days(max(needed), 1))
    found = compare_source(live, state, within=within, digests=False)
    if changed := set(needed).intersection(found.days(Verdict.CHANGED, Verdict.LATE)):
        raise InputError(
            f"The source has changed since {job.name} ran, on these days: "
            f"{listed_periods(changed)}. Use mcbitmap run first."
        )
    refuse_dropped([day for day in found.days(Verdict.DROPPED) if day in needed])
