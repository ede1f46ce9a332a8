"""The options that say how to read a file. They arrive as the keywords of `FileOptions`."""

import click

from .options import together


def names(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """The callback of an option that may be repeated, or list names with commas."""
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


input_options = together(
    click.option(
        "--null", "nulls", multiple=True, metavar="TEXT", help="Also read this text as NULL."
    ),
    click.option(
        "--header/--no-header", default=None, help="Whether a CSV's first row names its columns."
    ),
    click.option(
        "--columns",
        multiple=True,
        callback=names,
        metavar="A,B,C",
        help="The names of the columns, in a CSV with no header.",
    ),
    click.option("--encoding", metavar="NAME", help="A CSV's encoding, such as gbk or cp1252."),
    click.option("--separator", metavar="CHAR", help="A CSV's separator, such as ';' or tab."),
    click.option("--quote", metavar="HOW", help="How a CSV quotes: double, backslash or none."),
)
