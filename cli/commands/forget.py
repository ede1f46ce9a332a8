from pathlib import Path
from typing import Any

import click

from ..inputs import input_options
from ..options import FILE
from ..questions import job_argument
from ..targets import Target, target_options
from ..terminal import printable


@click.command()
@job_argument
@click.option(
    "--keys",
    required=True,
    type=FILE,
    help="A .txt file with a key on each line, or a CSV or Parquet file with the ID column.",
)
@click.option(
    "--id",
    "--metric",
    "id",
    metavar="COL[:TYPE]",
    help="Which ID column, and optionally how the file's keys are read: bigint or string.",
)
@click.option(
    "--source-is-clean",
    is_flag=True,
    help="Confirm that the source no longer has any erased key, so that old days may run again.",
)
@input_options
@target_options
def command(job: Path, target: Target, **options: Any) -> None:
    """Erase people's keys from every table that a job owns. No count changes."""
    from ...jobs.forget_call import forget
    from ...jobs.job_file import read_job

    described = read_job(job)
    with target.running(described.function_prefix) as (runner, on_step):
        done = forget(described, runner, on_step=on_step, **options)
    click.echo(f"Erased {done.erased:,} of {done.given:,} keys from {', '.join(done.tables)}.")
    if done.erased < done.given:
        click.echo(
            f"The other keys are not in the dictionary of {described.name}: they were never "
            "seen, or were erased before."
        )
        name = (options["id"] or "").partition(":")[0]
        if expression := described.id_of(described.find_set(name or None)).expression:
            click.echo(
                f"It holds the values of {printable(expression)}, so spell the keys that way."
            )
