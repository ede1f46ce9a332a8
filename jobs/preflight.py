"""Compares a job with its tables, before anything is written."""

import re
from collections.abc import Collection
from dataclasses import replace

from ..core import InputError, Runner, Schema, Step, TableName, identifier
from ..core.errors import did_you_mean
from ..core.limits import MAX_PARTITIONS_READ
from ..core.query import Select, UnionAll
from ..core.render import render
from ..core.settings import FULL_SCAN
from ..core.types import EXACT_AS_TEXT, INTEGERS, TEXTS
from ..dialect.lexer import expression
from ..rollup.columns import mark_columns
from ..rollup.freshness import Watched
from ..rollup.nightly import Job, Period
from ..rollup.nightly.description.periods import add_days
from ..rollup.nightly.description.sections import Dimension, Id
from ..rollup.nightly.description.source import watched_source
from ..rollup.nightly.stored import layout
from ..rollup.nightly.stored.erasures import count_erased, last_old_day, recorded_erasures
from ..rollup.nightly.stored.marks import other_dictionaries
from ..rollup.nightly.stored.old_formats import stored_layouts
from ..rollup.nightly.stored.state import State
from .live_job import LiveJob

_READ = re.compile(r"\d{8}|\d{4}-\d\d-\d\d")
_YEAR_FIRST = re.compile(r"\s*(\d{4})(?:(\d\d)(\d\d)|\D(\d\d?)\D(\d\d?))[\d\s:.+TZ日-]*")
_YEAR_LAST = re.compile(r"\s*(\d\d?)\D(\d\d?)\D(\d{4})[\d\s:.]*")
# The types of column that each declared type takes. The SQL checks text value by value.
_TAKES = {
    "bigint": (*TEXTS, *INTEGERS),
    "int": (*TEXTS, *INTEGERS),
    "boolean": (*TEXTS, "BOOLEAN"),
    "date": (*TEXTS, "DATE"),
    "string": EXACT_AS_TEXT,
}


def with_source_types(live: LiveJob) -> LiveJob:
    """The job with the types of its table's columns, which spare its SQL some guards."""
    job = live.job
    schema = live.runner.schema(job.source_table) if job.source_table else None
    if schema is None:
        return live
    source = job.source.model_copy(update={"columns": schema.all_columns})
    return replace(live, job=job.model_copy(update={"source": source}))


def check_source(live: LiveJob, period: Period) -> None:
    job, runner = live.job, live.runner
    if job.source_table:
        _check_columns(job, job.source_table, _schema(runner, job.source_table))
    # A partition that lands late under another spelling would leave a window short as well.
    read = Period(add_days(period.first, 1 - job.days_read), period.last)
    for one in watched_source(job, period.spellings):
        name = f"{one.table.plain}.{one.column}" if one.table and one.column else "The source's day"
        values = _day_values(live, one)
        _check_spellings(name, set(read.days), values)
        asked = set(period.days)
        count = sum(value.replace("-", "") in asked for value in values)
        if count > MAX_PARTITIONS_READ:
            raise InputError(
                f"{name} has {count:,} partitions from {period}, and a query may read "
                f"{MAX_PARTITIONS_READ:,}. Run the range in parts."
            )


def _schema(runner: Runner, table: TableName) -> Schema:
    schema = runner.schema(table)
    if schema is None:
        raise InputError(f"There is no table {table.plain}. Load it, or correct it under [source].")
    return schema


def _type_of(table: TableName, schema: Schema, column: str) -> str:
    columns = schema.all_columns
    if column not in columns:
        hint = did_you_mean(column, columns) or f" It has {', '.join(columns)}."
        raise InputError(f"{table.plain} has no column {column!r}.{hint}")
    return columns[column]


def _check_columns(job: Job, table: TableName, schema: Schema) -> None:
    if job.source.columns and schema.view:
        raise InputError(
            f"{table.plain} is a view, and source.columns describes a table. Remove that field, "
            "and go back to the original of any script that was rewritten for this job, since "
            "such a script cannot see that a view has changed."
        )
    for column, declared in job.source.columns.items():
        found = _type_of(table, schema, column)
        if found.lower().replace(" ", "") != declared.replace(" ", ""):
            raise InputError(
                f"{table.plain}.{column} is {found}, and source.columns says {declared}. "
                f'Write {column} = "{found.lower()}" there, and run mcbitmap rewrite again on any '
                "script that reads this job."
            )
    read: list[tuple[str, Id | Dimension]] = [(id.column, id) for id in job.id]
    for column, one in [*read, *job.rollup.dimensions.items()]:
        if one.expression:
            continue
        found = _type_of(table, schema, column)
        kind = found.partition("(")[0]
        if kind not in _TAKES[one.type]:
            as_text = kind in EXACT_AS_TEXT
            remedy = 'Declare it as "string"' if as_text else "Convert it with an expression"
            raise InputError(
                f"{table.plain}.{column} is {found}, and the job says {one.type}. {remedy}. "
                "If the column had another type when days were stored, keep the job's type: make "
                f"source.table a view that casts it to {one.type}, remove any source.columns, and "
                "run once with --source-renamed."
            )


def _day_values(live: LiveJob, watched: Watched) -> list[str]:
    """As text, once for each partition if it is a partition column."""
    job, table, column = live.job, watched.table, watched.column
    if table and column:
        schema = _schema(live.runner, table)
        if job.source.query and column not in schema.all_columns:
            raise InputError(
                f"source.query picks its days by {column}, which {table.plain} does not have. "
                "Put its table's name or alias before it."
            )
        kind = _type_of(table, schema, column).partition("(")[0]
        if kind not in (*TEXTS, *INTEGERS, "DATE"):
            raise InputError(
                f"{table.plain}.{column} is {kind}: expected a DATE, or text such as 20240131 or "
                "2024-01-31. Read the table through a view that has such a column."
            )
        if column in schema.partition_columns:
            return [part[column] for part in live.runner.partitions(table)]
        if kind == "DATE":
            return []
    text = watched.day_text
    passing = expression(job.source.where) if job.source.table and job.source.where else ""
    query = watched.select([f"{text} AS `day`"], f"{text} > ''", passing, by=[text])
    step = Step("List the source's days", render(query), FULL_SCAN)
    return [row["day"] for row in live.ask(step)]


def _check_spellings(name: str, days: set[str], values: Collection[str]) -> None:
    """The SQL reads two spellings of a day. Rows under a third would be left out unsaid."""
    odd = [value for value in values if not _READ.fullmatch(value)]
    for value in odd:
        if len(odd) == len(values) or days & _days_meant(value):
            raise InputError(
                f"{name} has the value {value!r}: expected yyyymmdd or yyyy-mm-dd. Correct it, or "
                "read the table through a view that converts it."
            )


def _days_meant(value: str) -> set[str]:
    """A label such as 20240131_old means no day."""
    if match := _YEAR_FIRST.fullmatch(value):
        year, month, day = filter(None, match.groups())
        return {f"{year}{month:0>2}{day:0>2}"}
    if match := _YEAR_LAST.fullmatch(value):
        one, other, year = match.groups()
        return {f"{year}{one:0>2}{other:0>2}", f"{year}{other:0>2}{one:0>2}"}
    return set()


def check_dictionaries(live: LiveJob, state: State, period: Period) -> None:
    """Check would find the same fault, but only after Store had replaced a sound day."""
    job, schemas, days = live.job, state.schemas or {}, live.job.table("days")
    if job.table("bitmaps") not in schemas or not state.days.keys() - set(period.days):
        return
    marked = [id for id in job.id if mark_columns(id.column)[0] in schemas[days].columns]
    for id in marked:
        if job.dictionary(id).table not in schemas and _has_keys(job, state, id, period):
            raise InputError(layout.dictionary_message(job, id))
    present = [id for id in marked if job.dictionary(id).table in schemas]
    if present:
        sql = render(UnionAll(other_dictionaries(job, present, period)))
        live.run(Step("Compare the stored days with the dictionaries", sql))


def _has_keys(job: Job, state: State, id: Id, period: Period) -> bool:
    """Whether a day outside the period was stored with rows of this ID."""
    days, layouts = state.days, stored_layouts(job, state)
    others = (day for day in days.keys() - set(period.days) if days[day].source_rows)
    return any(layouts[day].keys() & job.parts_for(id) for day in others)


def check_new_names(live: LiveJob, state: State) -> None:
    """A result column with no recorded meaning must be empty, or it would come to hold two."""
    job = live.job
    result = (state.schemas or {}).get(job.result_table)
    if not (result and state.days and state.results):
        return
    known = {name for parts in stored_layouts(job, state).values() for name in parts}
    names = (*job.grouping.dimensions, *(metric.name for metric in job.metric))
    unknown = [name for name in names if name in result.columns and name not in known]
    if not unknown:
        return
    counts = [f"COUNT({identifier(name)}) AS {identifier(name)}" for name in unknown]
    query = Select(counts, job.result_table, where=["`ds` > ''"])
    (found,) = live.ask(Step("Look for results under the new names", render(query)))
    for name, count in found.items():
        if count:
            raise InputError(
                f"{job.result_table.plain} has results for an earlier {name}, whose definition is "
                "no longer recorded. Give this metric or dimension a new name."
            )


def last_blocked_day(live: LiveJob, state: State, first_day: str) -> str:
    """Storing any day up to this could bring an erased key back. `first_day` is about to be."""
    last_run, blocked = max(state.days, default=""), str(last_old_day(state.records))
    # An earlier release made no record, and `forget` cannot see a job in another project.
    for dictionary, ids in live.job.dictionaries.items():
        if first_day <= last_run and dictionary.table in (state.schemas or {}):
            (found,) = live.ask(count_erased(dictionary))
            if found["erased"] > max(recorded_erasures(state.records, id.column) for id in ids):
                blocked = max(blocked, last_run)
    return blocked
