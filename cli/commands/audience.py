from pathlib import Path
from typing import Any

import click

from ..options import output_file
from ..output import raw_option, show
from ..questions import by_option, id_option, job_argument, missing_option
from ..targets import Target, target_options
from ..terminal import print_sql


@click.command()
@job_argument
@click.argument("expression")
@click.option("--date", metavar="D", help="The day that 'last' and 'ago' count back from.")
@id_option
@by_option("Give a count for each value of these dimensions, from its own rows.")
@missing_option
@click.option("--into", metavar="TABLE", help="Write the keys to this new table.")
@output_file("Write the keys to this new .txt, .csv, .tsv or .parquet file.")
@click.option("--overwrite", is_flag=True, help="Replace that table's rows, or that file.")
@raw_option
@target_options
def command(job: Path, output: Path | None, raw: bool, target: Target, **question: Any) -> None:
    """Count the IDs that an expression picks, or write their keys.

    \b
    Join sets with AND, OR and AND NOT:
      last 30 days where country = 'UK' and not last 7 days
      from 20240101 to 20240131 and (on 20240214 or since 20240301)

    Prints the SQL, unless --local or --project says where to run it.
    """
    from ...jobs.audience_call import audience, audience_by, audience_sql
    from ...jobs.job_file import read_job

    described = read_job(job)
    if not target.given and output is None:
        print_sql(audience_sql(described, **question))
        return
    if by := question.pop("by"):
        if output or question.pop("into") or question.pop("overwrite"):
            raise click.UsageError("--by gives counts, not keys: leave out -o and --into.")
        with target.running(described.function_prefix) as (runner, on_step):
            rows = audience_by(described, runner, by=by, on_step=on_step, **question)
        show(rows, raw=raw)
        return
    with target.running(described.function_prefix) as (runner, on_step):
        size = audience(described, runner, output=output, raw=raw, on_step=on_step, **question)
    click.echo(size)
