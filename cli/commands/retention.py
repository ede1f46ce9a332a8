import sys
from pathlib import Path
from typing import Any

import click

from ..options import output_file
from ..output import show
from ..questions import by_option, id_option, job_argument, missing_option
from ..targets import Target, target_options
from ..terminal import print_sql


@click.command()
@job_argument
@click.option(
    "--from",
    "start",
    metavar="D",
    help="The first cohort's day. A cohort is the IDs that were active on one day.",
)
@click.option("--to", "end", metavar="D", help="The last cohort's day.")
@click.option(
    "--date",
    metavar="D",
    help="In place of a range: the cohorts that get a new figure on this day.",
)
@click.option(
    "--offsets",
    default="1,7,30",
    show_default=True,
    help="How many days later to look. 1-7 is a range.",
)
@click.option("--new", is_flag=True, help="Only IDs never seen on an earlier day.")
@click.option("--within", is_flag=True, help="Count a return on any day up to the offset.")
@by_option("Split each cohort by its values of these dimensions on its own day.")
@id_option
@click.option("--returning", metavar="NAME", help="The distinct metric that counts as a return.")
@click.option("--into", metavar="TABLE", help="Write each cohort to its partition of this table.")
@missing_option
@output_file("Write the rows to a .csv, .tsv or .parquet file.")
@target_options
def command(job: Path, output: Path | None, target: Target, **question: Any) -> None:
    """Count how many of each day's IDs came back so many days later.

    Prints the SQL, unless --local or --project says where to run it. With no days, the SQL is for
    the scheduler's ${bizdate}.
    """
    from ...files import check_output
    from ...jobs.job_file import read_job
    from ...jobs.retention_call import retention, retention_sql

    described = read_job(job)
    if output is not None:
        check_output(output)
    elif not target.given:
        print_sql(retention_sql(described, **question))
        return
    with target.running(described.function_prefix) as (runner, on_step):
        rows = retention(described, runner, on_step=on_step, **question)
    if output is None and sys.stdout.isatty():
        from ..triangle import print_triangle

        print_triangle(rows, within=question["within"])
    else:
        show(rows, output)
    if rows["cohort_size"].null_count and not question["missing_as_empty"]:
        needs = "its own day or an earlier one" if question["new"] else "its day"
        click.echo(
            f"A cohort has no size when {needs} was never run. If such days had no rows, give "
            "--missing-as-empty.",
            err=True,
        )
