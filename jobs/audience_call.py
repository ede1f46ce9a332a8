"""Counts an audience, or writes its keys."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from ..core import InputError, Runner, Schema, Script, Step, TableName
from ..core.runner import OnStep
from ..core.text import BIZDATE
from ..rollup.audience.expression import parse_expression
from ..rollup.audience.query import MISSING_DAYS_ADVICE, Audience
from ..rollup.nightly import Day, Job, Period
from .job_file import JobLike, read_job
from .live_job import LiveJob
from .state import for_question, refuse_changed, require_days

if TYPE_CHECKING:
    import pyarrow as pa


class Options(TypedDict, total=False):
    id: str | None  # the ID column or distinct metric, if the job has several
    missing_as_empty: bool  # without it, a day that was never run is an error


def audience(
    job: JobLike,
    runner: Runner,
    expression: str,
    date: Day | None = None,
    *,
    into: str | None = None,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    raw: bool = False,
    on_step: OnStep | None = None,
    **options: Unpack[Options],
) -> int:
    """How many IDs `expression` picks. Relative ranges count back from `date`.

    With `into` (a table) or `output` (a file), their keys are written there too. One that exists
    is replaced only with `overwrite`. A CSV or TSV refuses a key that a spreadsheet would run as a
    formula, unless `raw`.
    """
    if into is not None and output is not None:
        raise InputError("Write the keys to a table or to a file, not to both.")
    if output is not None:
        from .key_files import check_key_file, write_keys

        check_key_file(Path(output), overwrite=overwrite)
        keys = audience_keys(job, runner, expression, date, on_step=on_step, **options)
        write_keys(keys, Path(output), overwrite=overwrite, raw=raw)
        return len(keys)
    live = for_question(job, runner, on_step)
    question = _question(live.job, expression, date, (), **options)
    script = question.count()
    if into is not None:
        table = _table(into, date)
        count = Step("Count the keys", f"SELECT COUNT(*) FROM {table}")
        script = question.into(table, overwrite=overwrite) + live.job.script(count)
        _check_table(question, table, live.runner.schema(table), overwrite=overwrite)
    return int(_ask(live, question, script).column(0)[0].as_py())


def audience_by(
    job: JobLike,
    runner: Runner,
    expression: str,
    date: Day | None = None,
    *,
    by: str | Sequence[str],
    on_step: OnStep | None = None,
    **options: Unpack[Options],
) -> pa.Table:
    """The audience's size as `uv`, for each value of the dimensions `by`, from its cells alone."""
    live = for_question(job, runner, on_step)
    question = _question(live.job, expression, date, by, **options)
    return _ask(live, question, question.count())


def audience_keys(
    job: JobLike,
    runner: Runner,
    expression: str,
    date: Day | None = None,
    *,
    on_step: OnStep | None = None,
    **options: Unpack[Options],
) -> pa.Table:
    """The audience's keys, in no order, as one column that is named after the ID."""
    live = for_question(job, runner, on_step)
    question = _question(live.job, expression, date, (), **options)
    return _ask(live, question, question.keys())


def audience_sql(
    job: JobLike,
    expression: str,
    date: Day | None = None,
    *,
    into: str | None = None,
    overwrite: bool = False,
    by: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Script:
    """The SQL that counts the audience, or fills `into`. With no date, it uses `${bizdate}`."""
    question = _question(read_job(job), expression, date, by, **options)
    if into is None:
        return question.count()
    return question.into(_table(into, date), overwrite=overwrite)


def _question(
    job: Job,
    expression: str,
    date: Day | None,
    by: str | Sequence[str],
    id: str | None = None,
    missing_as_empty: bool = False,
) -> Audience:
    parsed = parse_expression(job, expression, Period.of(date).last)
    named = next((job.id_of(one.of).column for one in parsed.sets if one.of), None)
    return Audience(
        job, job.find_set(id or named), parsed, missing_as_empty, job.find_dimensions(by)
    )


def _table(name: str, date: Day | None) -> TableName:
    return TableName.parse(name.replace(BIZDATE, Period.of(date).last))


def _ask(live: LiveJob, question: Audience, script: Script) -> pa.Table:
    needed: set[str] = set()
    for one in question.expression.sets:
        if one.range.period is None:
            raise InputError("Say which day the expression counts back from: --date.")
        needed.update(one.range.period.days)
    require_days(live, () if question.missing_as_empty else needed, MISSING_DAYS_ADVICE)
    refuse_changed(live, needed)
    return live.query(script)


def _check_table(
    question: Audience, table: TableName, found: Schema | None, *, overwrite: bool
) -> None:
    if found is None:
        return
    if found != question.schema:
        raise InputError(
            f"{table.plain} exists, and is not a list of {question.id.column}. Name another table."
        )
    if not overwrite:
        raise InputError(f"{table.plain} exists. Name another table, or give --overwrite.")
