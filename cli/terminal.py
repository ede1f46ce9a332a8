"""Keeps users' text from acting on a terminal."""

import click

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """The text with control characters spelled out."""
    return text.translate(_CONTROLS)


def printable_lines(text: str) -> str:
    """The same, but line ends stay."""
    return "\n".join(map(printable, text.split("\n")))


def say(line: object) -> None:
    click.echo(printable(str(line)))


def note(line: object) -> None:
    """On stderr, so that it stays out of a result that is piped."""
    click.echo(printable(str(line)), err=True)


def print_sql(sql: object) -> None:
    """As UTF-8 whatever the locale, since that is what MaxCompute's clients read."""
    click.echo(str(sql).encode(), nl=False)
