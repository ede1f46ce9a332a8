"""What the commands that read a job's stored bitmaps share."""

import click

from .options import FILE, Decorator

job_argument = click.argument("job", type=FILE)
id_option = click.option(
    "--id",
    "--metric",
    "id",
    metavar="NAME",
    help="Which of the job's ID columns or distinct metrics to use.",
)
missing_option = click.option(
    "--missing-as-empty", is_flag=True, help="Treat a day that was never run as a day with no rows."
)


def by_option(help: str) -> Decorator:
    return click.option("--by", metavar="A,B", multiple=True, help=help)
