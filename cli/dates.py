"""The options of a night, and how lists of days are shown."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core.text import plural
from .options import together
from .targets import Target
from .terminal import printable

if TYPE_CHECKING:
    from ..rollup.nightly.steps.gaps import Gaps

_MOST_COMMANDS = 3

# `plan` and `run` share these.
night_options = together(
    click.option("--date", metavar="D", help="One day, as 20240131 or 2024-01-31."),
    click.option("--from", "start", metavar="D", help="The first day of a range."),
    click.option("--to", "end", metavar="D", help="Its last day, which is included."),
    click.option(
        "--publish/--no-publish",
        default=True,
        help="--no-publish stores the days' bitmaps, and writes no results.",
    ),
    click.option(
        "--publish-only",
        is_flag=True,
        help="Write results from the stored days, and store nothing.",
    ),
    click.option(
        "--allow-emptying", is_flag=True, help="Empty a stored day that no longer has source rows."
    ),
    click.option(
        "--source-renamed",
        is_flag=True,
        help="Confirm that the source is the same, though its name has changed.",
    ),
    click.option(
        "--source-is-clean",
        is_flag=True,
        help="Confirm that the source no longer has the keys that forget erased.",
    ),
)


def listed_days(days: Sequence[str]) -> str:
    from ..rollup.nightly.description.periods import periods_of

    return f"{plural(len(days), 'day')} ({', '.join(map(str, periods_of(days)))})"


def show_gaps(found: Gaps, job: Path, target: Target) -> None:
    """Which windows and metrics wait for other days, and the commands that fill them."""
    from ..rollup.nightly.description.periods import Period, periods_of

    if not (missing := found.missing):
        return
    for window, days in found.waiting.items():
        click.echo(f"The {window} window is not published yet: {listed_days(days)}")
    for name, days in found.unknown.items():
        click.echo(f"{name} is missing from some windows: {listed_days(days)}")
    click.echo(f"These results wait for {listed_days(missing)}. Run:")
    gaps = periods_of(missing)
    for gap in gaps if len(gaps) <= _MOST_COMMANDS else [Period(missing[0], missing[-1])]:
        words = ["mcbitmap", "run", job, "--from", gap.first, "--to", gap.last, *target.flags]
        click.echo(f"  {printable(shlex.join(map(str, words)))}")
    if found.waiting:
        click.echo("If the source starts later, set source.since in the job file.")
        click.echo("If a day has no rows, set source.allow_empty_days first.")
