"""`mcbitmap build`"""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from ...core.text import plural
from ..options import FILE, PATH
from ..planning import planning, planning_options, show_total
from ..targets import Target, worker_options
from ..terminal import note, say


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option(
    "-o", "--output", required=True, metavar="OUT", type=PATH, help="The folder to write."
)
@click.option("--check", is_flag=True, help="Write nothing, and fail if OUT is out of date.")
@click.option(
    "--dataworks",
    metavar="PACKAGE.zip",
    type=FILE,
    help="Also write the nodes as a package that DataWorks can import.",
)
@worker_options
@planning_options
def command(folder: Path, output: Path, target: Target, **options: Any) -> None:
    """Write a cheaper copy of a folder of scripts, which gives the same rows.

    OUT gets each script, the nodes of their caches, and the functions if any are needed. No file
    that build did not write is overwritten.
    """
    from ... import jobs
    from ...workspace.advice import UNREAD
    from ...workspace.nodes import FUNCTIONS_FOLDER

    options["python"] = options["python"] or "cp311"
    with planning(target, options) as arguments:
        built = jobs.build(folder, output, **arguments)
    for one in built.advice:
        if one.plan == UNREAD:
            note(f"{one.script} cannot be read, so it is not changed: {one.reason}")
    if options["check"]:
        for name in built.outdated:
            say(f"Out of date: {name}")
        if built.outdated:
            raise click.ClickException(f"{output} is out of date. Run build again without --check.")
        say(f"{output} is up to date.")
        return
    plans = Counter(one.plan for one in built.advice)
    counts = ", ".join(f"{plan} {count:,}" for plan, count in sorted(plans.items()))
    caches = plural(len(built.advice.upkeep), "cache")
    say(f"{output} has {plural(len(built.advice), 'script')} ({counts}) and {caches}.")
    say(f"{plural(len(built.outdated), 'file')} changed.")
    show_total(built.advice)
    if built.needs_functions:
        say(
            "Some scripts call the bitmap functions. Run mcbitmap deploy, or register the files "
            f"in {output / FUNCTIONS_FOLDER} by hand."
        )
    if options["dataworks"]:
        say(f"Import {options['dataworks']} into a test workspace first: no import has been tried.")
    say(f"Before you schedule {output}, check it with mcbitmap compare --project.")
