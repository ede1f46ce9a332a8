"""`mcbitmap compare`"""

from pathlib import Path
from typing import Any

import click

from ..comparisons import asking, show_comparisons, yes_option
from ..facts import ddl_option, encoding_option, types_option
from ..options import PATH
from ..targets import Target, prefix_option, target_options
from ..variables import variables_option


@click.command()
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@click.option("--date", metavar="D", help="The night's business date, as 20240131 or 2024-01-31.")
@variables_option
@ddl_option
@types_option
@encoding_option
@prefix_option
@click.option("--strict", is_flag=True, help="Locally, run the functions row by row.")
@yes_option
@target_options
def command(old: Path, new: Path, prefix: str, yes: bool, target: Target, **options: Any) -> None:
    """Prove that two scripts, or two folders, give the same rows.

    With --project both run there, writing only scratch tables, and their costs are shown. With
    --local they run on copies of that warehouse. With neither, rows are made up from the DDL.
    """
    from ... import jobs

    where = target.path_or_project()
    with asking(yes) as hooks:
        compared = jobs.compare(
            old,
            new,
            where,
            function_prefix=prefix,
            prepare=target.register_udfs,
            **hooks,
            **options,
        )
    show_comparisons(compared)
