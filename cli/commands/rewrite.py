"""`mcbitmap rewrite`"""

from __future__ import annotations

import re
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ...core import InputError
from ...core.settings import TYPE_SETTINGS
from ...core.text import plural
from ...rollup.ranks import DEFAULT_BUCKETS
from ..comparisons import asking, show_comparisons, yes_option
from ..facts import billing_option, ddl_option, encoding_option, functions_option, types_option
from ..options import FILE, output_file
from ..targets import Target, prefix_option, python_option, target_options
from ..terminal import note, printable
from ..variables import variables_option

if TYPE_CHECKING:
    from ...dialect.catalog import Catalog
    from ...rewrite.script import Rewritten

_PLAN_OPTIONS = ("plan", "functions", "buckets", "prefix", "python")


@click.command()
@click.argument("script", type=FILE)
@output_file("Write the new script to this file.")
@click.option(
    "--plan",
    type=click.Choice(["auto", "bitmap", "plain"], case_sensitive=False),
    default="auto",
    help="auto changes a statement only if that should be cheaper. The others always do.",
)
@functions_option
@click.option(
    "--buckets",
    type=int,
    default=DEFAULT_BUCKETS,
    metavar="N",
    help="How many groups of keys the bitmap plan numbers in parallel.",
)
@prefix_option
@python_option
@types_option
@billing_option
@ddl_option
@encoding_option
@click.option(
    "--job",
    type=FILE,
    metavar="JOB.toml",
    help="Read this job's stored days in place of the table.",
)
@click.option(
    "--write-job",
    type=FILE,
    metavar="JOB.toml",
    help="Write a job file that --job could use, and stop.",
)
@click.option(
    "--date-column",
    default="",
    metavar="NAME",
    help="For --write-job, the column that holds the day.",
)
@click.option("--check", is_flag=True, help="Run both versions, as compare does.")
@yes_option
@variables_option
@target_options
def command(
    script: Path,
    output: Path | None,
    encoding: str | None,
    job: Path | None,
    write_job: Path | None,
    date_column: str,
    check: bool,
    yes: bool,
    variables: dict[str, str],
    target: Target,
    **options: Any,
) -> None:
    """Print a script with cheaper plans for its distinct counts, and the same rows.

    Says on stderr what was done with each aggregation, and why. Facts about the project come from
    the options, the script, and an mcbitmap.toml in its folder or above. Nothing else is assumed.
    """
    from ... import jobs
    from ...jobs.job_file import read_job
    from ...jobs.script_folder import decoded

    _check_options()
    if output and output.exists() and script.exists() and output.samefile(script):
        raise InputError(
            f"-o would overwrite {output}, which is the script itself. Name another file."
        )
    sql, codec = decoded(script.read_bytes(), str(script), encoding)
    described = read_job(job) if job else None
    prefix = options.pop("prefix") or (described.function_prefix if described else "")
    facts = {name: options.pop(name) for name in ("ddl", "types", "billing")}
    options["python"] = options["python"] or "cp311"
    with target.open() if target.given else nullcontext() as runner:
        catalog = jobs.read_catalog(script.parent, runner=runner, **facts)
        if write_job:
            _write_job(sql, write_job, catalog, date_column)
            return
        rewritten = jobs.rewrite(
            sql, function_prefix=prefix, job=described, catalog=catalog, name=script.name, **options
        )
    _report(rewritten, script)
    if check:
        _check(rewritten, target, variables, prefix, yes)
    if output or not check:
        _write(rewritten.sql, codec, output)
    if errors := rewritten.errors:
        raise click.ClickException(f"{script} has {plural(len(errors), 'syntax error')}.")


def _report(rewritten: Rewritten, script: Path) -> None:
    for decision in rewritten.decisions or [f"{script} has no distinct count."]:
        note(decision)
    if rewritten.settings:
        note(f"Added SET lines: {', '.join(rewritten.settings)}")
    if TYPE_SETTINGS.keys() <= rewritten.settings.keys() and rewritten.catalog.types != "2.0":
        note("They turn on the 2.0 types, which can change a 1.0 project's SQL. Use --check.")


def _check(
    rewritten: Rewritten, target: Target, variables: dict[str, str], prefix: str, yes: bool
) -> None:
    from ...jobs.rewrite_check import checked

    where, prepare = target.path_or_project(), target.register_udfs
    with asking(yes) as hooks:
        compared = checked(
            rewritten, where, variables, function_prefix=prefix, prepare=prepare, **hooks
        )
    show_comparisons(compared)


def _write(sql: str, codec: str, output: Path | None) -> None:
    from ...files import replacing

    if output:
        with replacing(output) as stream:
            stream.write(_encoded(sql, codec))
    elif sys.stdout.isatty():
        click.echo(re.sub(r"[^\t\r\n]+", lambda run: printable(run[0]), sql), nl=False)
    else:
        click.echo(_encoded(sql, codec), nl=False)


def _check_options() -> None:
    context = click.get_current_context()
    given = {
        name
        for name in context.params
        if context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    for name, excluded in (
        ("write_job", (*_PLAN_OPTIONS, "job", "output", "check")),
        ("job", _PLAN_OPTIONS),
    ):
        if name in given and (others := given.intersection(excluded)):
            raise click.UsageError(f"--{name.replace('_', '-')} does not go with --{min(others)}.")
    if "date_column" in given and "write_job" not in given:
        raise click.UsageError("--date-column is for --write-job.")
    if "variables" in given and "check" not in given:
        raise click.UsageError("--var is for --check. The new script keeps its variables.")


def _encoded(sql: str, codec: str) -> bytes:
    try:
        return sql.encode(codec)
    except UnicodeError as error:
        raise InputError(
            f"The new script cannot be written in {codec}, as yours is. Save yours as UTF-8."
        ) from error


def _write_job(sql: str, path: Path, catalog: Catalog, date_column: str) -> None:
    from ...files import replacing
    from ...jobs.rewrite_job import job_for

    if path.exists():
        raise InputError(f"{path} exists, and may describe stored days. Give a new path.")
    name = re.sub(r"[^a-z0-9]+", "_", path.stem.lower()).strip("_")
    name = name if name[:1].isalpha() else f"job_{name}".rstrip("_")
    draft = job_for(sql, name, catalog=catalog, date_column=date_column)
    with replacing(path) as stream:
        stream.write(draft.toml.encode())
    note(f"line {draft.line}: wrote {path}. Run it for each day, then rewrite with --job {path}.")
    if not draft.days:
        note(
            "It is not known how many days the statement reads, which plan --cost needs. Set "
            f"rollup.statement_days in {path}, or declare the [variables] in mcbitmap.toml."
        )
