from pathlib import Path
from typing import Any

import click

from ...rollup.backend import DEFAULT_SHARD_WIDTH
from ..inputs import input_options, names
from ..options import PATH
from ..output import progress, raw_option, show
from ..terminal import print_sql


@click.command()
@click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE...")
@click.option(
    "--id",
    "ids",
    required=True,
    multiple=True,
    callback=names,
    metavar="COL[:TYPE]",
    help="A column to count, and optionally its type: bigint or string. Repeat for more.",
)
@click.option("--by", multiple=True, callback=names, metavar="A,B,C", help="Columns to group by.")
@click.option("--cube", is_flag=True, help="Count every subset of the dimensions too.")
@click.option("--rollup", is_flag=True, help="Count every prefix of the dimensions too.")
@click.option("-o", "--output", type=PATH, help="Write a .csv or .parquet file.")
@raw_option
@input_options
@click.option("--check", is_flag=True, help="Recount with COUNT(DISTINCT); exit 1 if it differs.")
@click.option("--strict", is_flag=True, help="Run the functions row by row, as MaxCompute would.")
@click.option("--show-sql", is_flag=True, help="Print the MaxCompute SQL instead of running it.")
@click.option(
    "--shard-width",
    default=DEFAULT_SHARD_WIDTH,
    show_default=True,
    metavar="N",
    help="In the SQL, how wide a range of IDs one bitmap holds.",
)
def command(
    files: tuple[Path, ...],
    ids: list[str],
    by: list[str],
    output: Path | None,
    raw: bool,
    check: bool,
    show_sql: bool,
    **options: Any,
) -> None:
    """Count distinct IDs in CSV or Parquet files, exactly."""
    from ...files import check_output
    from ...jobs.count_call import open_cube, require_equal

    if show_sql and (output or check):
        raise click.UsageError("--show-sql runs nothing, so it cannot go with -o or --check.")
    if output:
        check_output(output)
        if output.exists() and any(file.exists() and output.samefile(file) for file in files):
            raise click.UsageError(f"-o would overwrite the input file {output}.")
    with (
        progress() as on_step,
        open_cube(files, ids, by, **options) as opened,
    ):
        if show_sql:
            print_sql(opened.script)
            return
        counted = opened.count(on_step)
        recounted = opened.recount(on_step) if check else None
    if recounted:
        times = f"Counting took {counted.seconds:.2f} s, COUNT(DISTINCT) {recounted.seconds:.2f} s."
        click.echo(times, err=True)
        require_equal(counted, recounted)
        click.echo(f"All {counted.rows.num_rows:,} rows agree.", err=True)
    show(counted.rows, output, dimensions=by, raw=raw)
