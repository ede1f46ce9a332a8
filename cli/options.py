"""The pieces that the commands' options are made of."""

from collections.abc import Callable
from pathlib import Path

import click

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def together(*options: Decorator) -> Decorator:
    """One decorator for several options, which `--help` lists in this order."""

    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def output_file(help: str) -> Decorator:
    return click.option("-o", "--output", type=FILE, help=help)


def output_folder(help: str, *, required: bool = False) -> Decorator:
    return click.option("-o", "--output", type=FOLDER, metavar="DIR", required=required, help=help)
