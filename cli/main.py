"""The `mcbitmap` command."""

import os
import pkgutil
import re
import sys
from importlib import import_module
from typing import Any

import click

from ..core import McbitmapError
from ..core.errors import OUT_OF_MEMORY
from . import commands
from .process import own_process
from .terminal import printable

_UNDECODED = re.compile("[\ud800-\udfff]")  # how Python keeps such bytes

_TASKS = {
    "Make your scripts cheaper": ("advise", "build", "compare", "run", "rewrite"),
    "Use the bitmap functions yourself": (
        "deploy",
        "doctor",
        "densify",
        "status",
        "undeploy",
        "bundle",
    ),
    "Keep history that outlives its source, as a job": ("plan", "audit", "forget"),
    "Ask questions of a job's stored days": ("query", "retention", "audience", "export"),
    "Work on your own machine": ("count", "load", "sql"),
    "Look into a bitmap or a slow run": ("inspect", "diagnose"),
}


class Commands(click.Group):
    """Finds each command in its module, and reports a user's mistake without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        names = self.list_commands(ctx)
        width = max(map(len, names))
        for task, own in _TASKS.items():
            found = {name: self.get_command(ctx, name) for name in own}
            with formatter.section(task):
                formatter.write_dl(
                    [
                        (name.ljust(width), command.get_short_help_str(limit=200))
                        for name, command in found.items()
                        if command
                    ]
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for argument in args:
            if _UNDECODED.search(argument) and not os.path.exists(argument):
                shown = printable(argument.encode(errors="replace").decode())
                raise click.UsageError(
                    f"The argument {shown[:200]!r} has bytes that are not "
                    f"{sys.getfilesystemencoding().upper()}. Set the terminal or the calling "
                    "script to that encoding."
                )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except MemoryError as error:
            raise click.ClickException(OUT_OF_MEMORY) from error
        except (McbitmapError, OSError) as error:
            message = "\n".join(map(printable, str(error).split("\n")))
            raise click.ClickException(message) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mcbitmap")
def main() -> None:
    """Exact distinct counts (UV) on MaxCompute, with Roaring bitmaps.

    Start with: mcbitmap advise DIR
    """


def program() -> None:
    """`main` in a process of its own."""
    with own_process():
        main()
