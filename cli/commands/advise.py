"""`mcbitmap advise`"""

import json
from pathlib import Path
from typing import Any

import click

from ..options import PATH
from ..planning import planning, planning_options, show_advice
from ..targets import Target
from ..terminal import printable_lines


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with an object for each script.")
@planning_options
def command(folder: Path, as_json: bool, target: Target, **options: Any) -> None:
    """Say what build would save on a folder of scripts. Nothing is changed.

    DIR may also be a DataWorks package. Sizes come from --project or --local. With neither, they
    are assumed, and only ratios are given.
    """
    from ... import jobs

    with planning(target, options) as arguments:
        advice = jobs.advise(folder, **arguments)
    if not as_json:
        show_advice(advice)
        return
    click.echo(json.dumps(advice.as_json(), indent=2))
    for note in advice.notes:
        click.echo(printable_lines(note), err=True)
