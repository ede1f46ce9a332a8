"""What the commands that read a job's stored bitmaps share."""

from collections.abc import Callable
from pathlib import Path

import click

from .targets import Command

job_argument = click.argument("job", type=click.Path(dir_okay=False, path_type=Path))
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


def by_option(help: str) -> Callable[[Command], Command]:
    return click.option("--by", metavar="A,B", multiple=True, help=help)
