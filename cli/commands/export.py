from pathlib import Path
from typing import Any

import click

from ..options import FILE, output_folder
from ..questions import id_option, job_argument
from ..targets import Target, target_options
from ..terminal import print_sql

_DATABASES = ("hologres", "doris", "starrocks", "clickhouse")
_PARTS = ("ddl", "export", "load", "dictionary", "reconcile", "sample")


@click.command()
@job_argument
@click.option(
    "--to", type=click.Choice(_DATABASES, case_sensitive=False), required=True, help="The database."
)
@click.option("--date", metavar="D", help="The day. By default, the scheduler's ${bizdate}.")
@id_option
@click.option("--all-keys", is_flag=True, help="Export every key, and not only the new ones.")
@click.option(
    "--source",
    metavar="SCHEMA",
    help="The schema through which the database reads MaxCompute, if it does.",
)
@click.option("--part", type=click.Choice(_PARTS), help="Which of the six scripts to print.")
@output_folder("Write all six scripts to this folder.")
@click.option(
    "--download", type=FILE, help="After running the export, save its rows in this .parquet file."
)
@target_options
def command(
    job: Path,
    source: str | None,
    part: str | None,
    output: Path | None,
    download: Path | None,
    target: Target,
    **options: Any,
) -> None:
    """Hand a day's bitmaps to Hologres, Doris, StarRocks or ClickHouse.

    It takes six scripts: "export" for MaxCompute, and five for the database. With --local or
    --project, the export is run.
    """
    from ...jobs.export_call import export, export_sql, write_parts
    from ...jobs.job_file import read_job

    running = target.given or download is not None
    if part and (running or output):
        raise click.UsageError("--part only prints: leave out -o, --local and --project.")
    described = read_job(job)
    parts = export_sql(described, source=source, **options)
    if running:
        with target.running(described.function_prefix) as (runner, on_step):
            done = export(described, runner, download=download, on_step=on_step, **options)
        click.echo(f"Exported {done.cells:,} cells and {done.keys:,} keys to {done.table}.")
    if output is not None:
        click.echo("\n".join(map(str, write_parts(parts, options["to"], output))))
    elif not running:
        print_sql(parts[part or "export"])
        if not part:
            others = ", ".join(name for name in parts if name != "export")
            click.echo(
                f"For the scripts that run on {options['to']}, give -o DIR or --part: {others}.",
                err=True,
            )
