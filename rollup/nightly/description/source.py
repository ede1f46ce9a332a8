"""The one query that reads a job's source."""

from dataclasses import replace

from ....core import identifier
from ....core.guards import exact_cast, exact_number, exact_text, fail_if, guarded
from ....core.query import WithStep
from ....core.text import aliased
from ....core.types import EXACT_AS_TEXT
from ....dialect.lexer import code, expression
from ...columns import uv_column
from ...freshness import SEEN, Watched, recorded_rows
from .job import Job
from .periods import Period
from .sections import Dimension, Id

IS_SEEN = f"`layout` LIKE '{SEEN}%'"  # the row of `<name>_days` that has a day's `Seen`


def watched_table(job: Job) -> Watched:
    assert job.source_table
    return Watched(job.source_table, identifier(job.source.date_column), job.source.date_column)


def whole_source(job: Job, days: list[str]) -> Watched:
    """The table, or the query on `days`, which are SQL for each spelled day."""
    if query := job.source.parsed:
        return Watched(query.on_days(days), identifier(job.source.date_column), alias="source")
    return watched_table(job)


def watched_source(job: Job, days: list[str]) -> list[Watched]:
    """What is counted to see that a day has changed: a query's tables, if they can be traced."""
    query = job.source.parsed
    traced = query.watched(job.source.date_column) if query else []
    return traced or [whole_source(job, days)]


def picks_days(job: Job) -> bool:
    """Whether the source is a query that has ${days}."""
    return bool(job.source.parsed and job.source.parsed.picks_days)


def joins_other_tables(job: Job) -> bool:
    """Whether the source may read a table that is not watched."""
    if not job.source.parsed:
        return False
    meaning, watched = job.source.parsed.meaning(), watched_source(job, ["''"])
    return meaning is None or len(set(meaning[0])) > len({one.table for one in watched})


def recorded_count(job: Job, table: int = 1) -> str:
    """SQL on a day's rows in `<name>_days`. Its highest value is the table's count, or else -1.

    Without a filter, the rows that were stored are that count, so a day needs no `Seen`.
    """
    otherwise = "`source_rows`" if job.source.table and not job.source.where else "-1L"
    return f"IF({IS_SEEN}, {recorded_rows('`layout`', table)}, {otherwise})"


def source_rows(job: Job, period: Period, *, storing: bool = False) -> WithStep:
    """`ds` as yyyymmdd, the dimensions, each ID's `key_column`, and a column for some metrics.

    That has the row's part of a total, or whether the row is in a filtered set. With `storing`, it
    fails on a row that the period's days bring in but that is of another day, whose own run would
    not see it.
    """
    source = whole_source(job, period.spellings)
    values = {
        "ds": source.ds,
        **{name: _dimension(job, name, one) for name, one in job.rollup.dimensions.items()},
        **{uv_column(id.column): _key(job, id) for id in job.id},
        **{name: _part_of_total(job, name) for name in job.totals},
        **{name: job.sets[name].condition for name in job.filtered_sets},
    }
    wanted = period.picked(source.day_text)
    if storing and picks_days(job):
        # In a WHERE, an optimiser could try the guard on partitions that the query leaves out.
        is_stray = f"NOT {period.in_any_spelling(source.day_text)}"
        values["ds"] = guarded(source.ds, fail_if(is_stray, _stray_message(job)))
        wanted = f"{source.day_text} IS NOT NULL"
    items = [aliased(value, name) for name, value in values.items()]
    query = source.select(items, wanted, expression(job.source.where) if job.source.where else "")
    return WithStep("events", "Read the source's rows for these days.", query, job.users_sql)


def may_mix_days(job: Job) -> bool:
    """Whether a day's rows could change with the other days that are read beside it."""
    words = (token.key for text in job.users_sql for token in code(text))
    return bool(job.source.query) or "OVER" in words


def key_column(id: Id) -> str:
    return identifier(uv_column(id.column))


def _stray_message(job: Job) -> str:
    column = job.source.date_column
    return (
        f"source.query gave a row whose {column} is not the day being read, so no day would count "
        f"it. Select as {column} the same column that the query tests against the days, as "
        f"yyyymmdd or yyyy-mm-dd. To leave such rows out, test {column} against the days too."
    )


def _dimension(job: Job, name: str, dimension: Dimension) -> str:
    if dimension.type == "string":
        return _as_text(job, name, dimension.expression)
    message = (
        f"A value of the dimension {name} is not a plain {dimension.type}. Declare it as string."
    )
    return exact_cast(dimension.sql(name), dimension.type, message)


def _key(job: Job, id: Id) -> str:
    if id.type == "string":
        key = _as_text(job, id.column, id.expression)
    else:
        key = job.dictionary(id).as_key(id.sql)
    if not job.is_conditional(id):
        return key
    conditions = (job.sets[name].condition for name in job.filtered_sets if job.id_of(name) == id)
    return f"IF({' OR '.join(conditions)}, {key}, NULL)"


def _as_text(job: Job, name: str, sql: str | None) -> str:
    """A value of unknown type is guarded."""
    types = {
        column: kind.upper().partition("(")[0] in EXACT_AS_TEXT
        for column, kind in job.source.columns.items()
    }
    value, is_exact = identifier(name), types.get(name, False)
    if sql:
        from .text_keys import has_exact_text  # it loads the parser

        value, is_exact = expression(sql), has_exact_text(sql, types)
    message = (
        f"A value of {name} has no exact text, as with a time that has milliseconds, or -0.0. "
        "Convert it with an expression that gives text or an integer."
    )
    return f"CAST({value} AS STRING)" if is_exact else exact_text(value, message)


def _part_of_total(job: Job, name: str) -> str:
    total, metric = job.totals[name], job.results[name]
    if total.function == "COUNT":
        tests = (*total.conditions, *(f"{value} IS NOT NULL" for value in total.arguments))
        return f"IF({replace(total, conditions=tests).condition}, 1L, 0L)" if tests else "1L"
    message = (
        f"A value of the metric {name} does not fit {metric.type}. Give it a wider type, or round "
        "it with CAST."
    )
    return total.when_taken(exact_number(total.arguments[0], metric.stored_type, message))
