from pathlib import Path
from typing import Any

import click

from ..options import output_file
from ..output import raw_option, show
from ..questions import by_option, job_argument
from ..targets import Target, target_options
from ..terminal import print_sql


@click.command()
@job_argument
@click.option("--from", "start", metavar="D", required=True, help="The first day.")
@click.option("--to", "end", metavar="D", required=True, help="The last day, which is included.")
@by_option("The dimensions to split by.")
@click.option("--cube", is_flag=True, help="Give every subset of those dimensions too.")
@click.option(
    "--where", metavar="FILTER", help="A filter on dimensions, such as \"country = 'UK'\"."
)
@click.option(
    "--every",
    type=click.Choice(["day", "week", "month"], case_sensitive=False),
    help="Split the range into days, weeks or months.",
)
@output_file("Write the rows to a .csv, .tsv or .parquet file.")
@raw_option
@target_options
def command(job: Path, output: Path | None, raw: bool, target: Target, **question: Any) -> None:
    """Give every metric of a job for any range of stored days.

    Prints the SQL, unless --local or --project says where to run it.
    """
    from ...files import check_output
    from ...jobs.job_file import read_job
    from ...jobs.query_call import query, query_sql

    described = read_job(job)
    if output is not None:
        check_output(output)
    elif not target.given:
        print_sql(query_sql(described, **question))
        return
    with target.running(described.function_prefix) as (runner, on_step):
        rows = query(described, runner, on_step=on_step, **question)
    show(rows, output, described.find_dimensions(question["by"]), raw=raw)
