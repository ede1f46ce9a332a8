from pathlib import Path
from typing import Any

import click

from ..dates import listed_days, night_options, show_gaps
from ..facts import encoding_option
from ..options import PATH
from ..output import show
from ..targets import Target, prefix_option, target_options
from ..terminal import note, printable
from ..variables import variables_option


@click.command()
@click.argument("what", metavar="DIR|JOB.toml", type=PATH)
@night_options
@click.option("--strict", is_flag=True, help="Locally, run the functions row by row.")
@variables_option
@encoding_option
@prefix_option
@target_options
def command(what: Path, strict: bool, target: Target, **options: Any) -> None:
    """Run a night of a folder of scripts, or of a job.

    Each script of a folder runs after those that write what it reads. A job runs for one day or a
    range, and for any stored day that has changed.
    """
    own = {name: options.pop(name) for name in ("variables", "encoding", "prefix")}
    if what.is_dir() or what.suffix.lower() in (".zip", ".sql"):
        _run_folder(what, strict, target, options, **own)
    elif any(own.values()):
        raise click.UsageError("--var, --encoding and --prefix are for a folder of scripts.")
    else:
        _run_job(what, strict, target, options)


def _run_folder(
    folder: Path, strict: bool, target: Target, night: dict[str, Any], prefix: str, **options: Any
) -> None:
    from ... import jobs

    date = night.pop("date")
    if not date or not night.pop("publish") or any(night.values()):
        raise click.UsageError(
            "A folder runs one night at a time. Give --date D, and leave out the options "
            "that are for jobs, such as --from and --to."
        )
    with target.running(prefix, fast=not strict) as (runner, on_step):
        ran = jobs.run_folder(folder, runner, date, on_step=on_step, **options)
    for label, names in (
        ("Not run, since they only define tables", ran.definitions),
        ("Created from their DDL", ran.created),
    ):
        if names:
            note(f"{label}: {', '.join(names)}")
    for path, results in ran.scripts.items():
        click.echo(f"Ran {printable(path)}")
        for rows in results:
            show(rows)


def _run_job(job: Path, strict: bool, target: Target, options: dict[str, Any]) -> None:
    from ...jobs.job_file import read_job
    from ...jobs.nightly import run

    described = read_job(job)
    prefix = described.function_prefix
    with target.running(prefix, fast=not strict) as (runner, on_step):
        done = run(described, runner, on_step=on_step, **options)
    for label, days in (
        ("Stored", done.stored),
        ("Stored again, since their source has changed", done.stored_again),
        ("Stored too, since the source now has them", done.filled),
        ("Kept as stored, though dropped from the source", done.dropped),
        ("Kept as stored, since the source has fewer rows and may be expiring", done.doubtful),
        ("Skipped, with no source rows", done.skipped),
        ("Of those, kept as stored earlier", done.kept),
        (f"Published in {done.result_table}", done.published),
        ("Withdrawn until their windows have every day", done.withdrawn),
        ("Left out of date, since their windows' bitmaps have expired", done.outdated),
    ):
        if days:
            click.echo(f"{label}: {listed_days(days)}")
    show_gaps(done, job, target)
