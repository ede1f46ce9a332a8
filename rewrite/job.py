"""The job that a statement needs, and the script that reads a job's stored days."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlglot import exp

from ..core import InputError, Schema
from ..core.settings import DECIMAL_SETTINGS
from ..dialect.catalog import Catalog
from ..dialect.depth import with_room
from ..dialect.lexer import has_variable
from ..dialect.statements import find_all, query_trees
from ..rollup.nightly import Job
from .context import STORED, Context, Options
from .decision import Decision
from .reading import Parsed
from .script import Rewritten, in_context, rewrite_script
from .settings import check_same_values
from .statement import Outcome, aggregations, outcome_of
from .stored.filters import LIKE_A_DATE, Test, day_condition
from .stored.job_draft import JobDraft
from .stored.job_store import JobStore
from .stored.reader import Reader
from .stored.values import meaning
from .trees import LeftAloneError


@dataclass(frozen=True)
class Description:
    """`keys` are those of a job file, for the statement on `line`, which picks these `days`."""

    line: int
    keys: dict[str, Any]
    days: Sequence[str]


def read_job_days(sql: str, job: Job, options: Options, catalog: Catalog, name: str) -> Rewritten:
    """Statements that the job cannot answer stay as they are."""

    def outcome(statement: Parsed, context: Context) -> Outcome:
        if not query_trees(statement.tree):
            return outcome_of(statement, context)
        decisions = []
        for reader in _counting(statement, context):
            try:
                return with_room(partial(_answered, reader, job))
            except LeftAloneError as error:
                decisions = [Decision(statement.line, "", str(error))]
        return Outcome(statement.sql, decisions)

    return rewrite_script(sql, options, catalog, name, outcome)


def describe_job(
    sql: str, options: Options, catalog: Catalog, date_column: str = ""
) -> Description:
    """For the first statement and table that a job can serve."""
    reasons = []
    for statement, context in in_context(sql, options, catalog):
        if statement.error:
            reasons.append(statement.error)
        for reader in _counting(statement, context):
            for table in reader.places:
                try:
                    return with_room(partial(_described, reader, table, date_column.lower()))
                except LeftAloneError as error:
                    reasons.append(f"line {statement.line}: {error}")
    if not reasons:
        raise InputError("A job needs a distinct count, and the script has none.")
    raise InputError("\n".join(["No job can store what this script counts.", *reasons]))


def _counting(statement: Parsed, context: Context) -> list[Reader]:
    """One for each spelling of the statement that has a distinct count."""
    readers = with_room(lambda: list(Reader(statement, context).spellings()))
    return [reader for reader in readers if aggregations(reader.statement.tree)]


def _answered(reader: Reader, job: Job) -> Outcome:
    context = reader.context
    table = context.catalog.full_name(job.source.table or "")
    if table not in reader.places:
        source = job.source.table or "the job reads a query"
        raise LeftAloneError(f"it does not read the source.table of the job {job.name} ({source})")
    check_same_values(context, job)
    store = JobStore(job, table, reader.schema(table), reader.routes(table), context)
    replaced = reader.replaced([store], job.bitmaps, job.python)
    has_decimals = any("(" in metric.result_type for metric in job.metric)
    settings = replaced.settings | (DECIMAL_SETTINGS if has_decimals else {})
    sql = reader.guarded(replaced.sql, store.guards)
    reason = f"it reads the days of the job {job.name} for {table}"
    return Outcome(sql, [reader.decision(STORED, reason, sql)], settings)


def _described(reader: Reader, table: str, date_column: str) -> Description:
    schema, routes = reader.schema(table), reader.routes(table)
    day = date_column or _day_column(routes, schema)
    if day not in schema.all_columns:
        raise LeftAloneError(f"{table} has no column {day}")
    named = reversed(find_all(reader.statement.tree, exp.Alias))
    draft = JobDraft(table, schema, day, routes, {meaning(one.this): one.alias for one in named})
    reader.take_note(draft)
    keys = _given(draft.job_keys(reader.context))
    try:
        job = Job(name="draft", **keys)
    except InputError as error:
        raise LeftAloneError(f"a job for {table} would not be valid: {error}") from None
    _answered(reader, job)
    return Description(reader.statement.line, keys, [day_condition(one, day) for one in routes])


def _given(value: Any) -> Any:
    """A job file leaves out what is empty."""
    if isinstance(value, dict):
        return {key: _given(part) for key, part in value.items() if part}
    return list(map(_given, value)) if isinstance(value, list) else value


def _day_column(routes: Sequence[list[Test]], schema: Schema) -> str:
    """A job reads this column as dates, so its name is not enough."""
    tests = [test for route in routes for test in route]
    conditions = {
        name: " ".join(test.implied(name) for test in tests) for name in schema.partition_columns
    }
    found = [name for name, text in conditions.items() if LIKE_A_DATE.search(text)]
    found = found or [name for name, text in conditions.items() if has_variable(text)]
    if len(found) > 1:
        raise LeftAloneError(f"the day column may be {' or '.join(found)} (give --date-column)")
    if not found:
        raise LeftAloneError(
            "its WHERE does not give a partition column a range of days (if another column holds "
            "the day, give --date-column)"
        )
    return found[0]
