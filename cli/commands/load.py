"""`mcbitmap load`"""

from pathlib import Path
from typing import Any

import click

from ...core.text import plural
from ..inputs import input_options, names
from ..options import FILE
from ..output import progress


@click.command()
@click.argument("table")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option("--local", type=FILE, required=True, metavar="PATH", help="The local warehouse.")
@click.option(
    "--partition",
    multiple=True,
    metavar="COL[=VALUE]",
    help="Partition by this column of the files, or put all rows under VALUE. Repeat for levels.",
)
@click.option(
    "--id",
    "ids",
    multiple=True,
    callback=names,
    metavar="COL[:TYPE]",
    help="A column of IDs to check for damage, and optionally its type: bigint or string.",
)
@click.option(
    "--measure",
    "measures",
    multiple=True,
    callback=names,
    metavar="COL",
    help="A column that holds no IDs, so that a value such as 1.23457E+11 is accepted.",
)
@input_options
def command(
    table: str,
    files: tuple[Path, ...],
    local: Path,
    partition: tuple[str, ...],
    **options: Any,
) -> None:
    """Load CSV or Parquet files into a local warehouse.

    They replace the table's rows, or those of the partitions that they hold.
    """
    from ...local import Warehouse

    levels = [level for listed in partition for level in listed.split(",")]
    with Warehouse(local) as warehouse, progress():
        count = warehouse.load(table, files, partition=levels, **options)
    click.echo(f"Loaded {plural(count, 'row')} into {table}.", err=True)
