from pathlib import Path
from typing import Any

import click

from ..options import output_folder
from ..targets import prefix_option, worker_options


@click.command()
@output_folder("The folder to write to.", required=True)
@click.option("--schema", metavar="S", help="The schema to register them in.")
@prefix_option
@worker_options
def command(output: Path, **options: Any) -> None:
    """Write the files that register the functions by hand.

    Needs no credentials. By default they are built for cp311 on x86_64.
    """
    from ...deploy import bundle

    for file in bundle(output, **options):
        click.echo(file)
