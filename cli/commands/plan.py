from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from ..dates import night_options
from ..options import output_folder
from ..questions import job_argument
from ..targets import Target, target_options
from ..terminal import print_sql


@click.command()
@job_argument
@night_options
@click.option("--migrate", is_flag=True, help="Start by migrating tables that 0.1.0 made.")
@click.option("--cost", is_flag=True, help="Print what each step reads, in place of the SQL.")
@output_folder("Write one file for each step, to paste into a scheduler's nodes.")
@target_options
def command(job: Path, cost: bool, output: Path | None, target: Target, **options: Any) -> None:
    """Print a nightly job's SQL. With no date, it is for the scheduler's ${bizdate}.

    After a change to the job file, give --local or --project, so that the SQL also brings the
    job's tables up to date. This command itself changes nothing.
    """
    from ...jobs.nightly import plan
    from ...jobs.nodes import node_excess, node_text, write_steps

    if cost and output:
        raise click.UsageError("--cost writes no files: leave out -o.")
    with target.open() if target.given else nullcontext() as runner:
        if cost:
            from ...jobs.cost_call import cost as estimate
            from ..cost_report import show_cost

            show_cost(estimate(job, runner=runner, **options))
            return
        script = plan(job, runner=runner, **options)
    if output is not None:
        click.echo("\n".join(map(str, write_steps(script, output))))
        return
    print_sql(node_text(script))
    if excess := node_excess(script):
        click.echo(f"For DataWorks, give -o DIR to get a file for each step: {excess}.", err=True)
