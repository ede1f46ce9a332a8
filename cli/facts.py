"""The options that say what is known of the user's project, beside an mcbitmap.toml."""

from pathlib import Path

import click

from ..core.runner import PAY_AS_YOU_GO, SUBSCRIPTION

ddl_option = click.option(
    "--ddl",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A file or folder with the tables' CREATE statements.",
)
types_option = click.option(
    "--types",
    type=click.Choice(["1.0", "2.0"]),
    help="The project's data type edition: 2.0 if odps.sql.type.system.odps2 is true.",
)
billing_option = click.option(
    "--billing",
    type=click.Choice([PAY_AS_YOU_GO, SUBSCRIPTION], case_sensitive=False),
    help="How the project is billed. With subscription, plans are chosen by their CPU.",
)
encoding_option = click.option(
    "--encoding", metavar="NAME", help="The scripts' encoding, such as gbk."
)
functions_option = click.option(
    "--functions",
    type=click.Choice(["udf", "native"], case_sensitive=False),
    default="udf",
    help="udf calls mcbitmap's functions, and native calls MaxCompute's own RB_* ones.",
)
