"""What `compare` and `rewrite --check` ask and print."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import click

from ..core.text import plural
from .output import progress
from .terminal import note, printable, printable_lines

if TYPE_CHECKING:
    from ..jobs.compare_call import Compared
    from ..jobs.comparison import Comparison

yes_option = click.option("--yes", is_flag=True, help="Run on a project without asking first.")


@contextmanager
def asking(yes: bool, free_yuan: float = 0) -> Iterator[dict[str, Any]]:
    """The options `on_step` and `confirm`. A cost below `free_yuan` is stated, and not asked about.

    Progress is not shown while the question stands.
    """
    with ExitStack() as display:
        reporters = [display.enter_context(progress())]

        def confirm(cost: Any) -> bool:
            display.close()
            agreed = _agree(cost, yes or cost.yuan < free_yuan)
            reporters.append(display.enter_context(progress()))
            return agreed

        yield {"on_step": lambda step: reporters[-1](step), "confirm": confirm}


def _agree(cost: object, yes: bool) -> bool:
    """States a cost. No answer, as in a scheduled run, is a no."""
    note(cost)
    if yes:
        return True
    click.echo("Go on? [y/N] ", err=True, nl=False)
    answer = sys.stdin.readline()
    if not answer.endswith("\n") or not sys.stdin.isatty():
        click.echo(err=True)
    return answer.strip().lower() in ("y", "yes")


def show_comparisons(compared: Compared) -> None:
    """Ends the command unless the two versions were proved the same."""
    from ..jobs.comparison import NO_ROWS

    for comparison in compared:
        click.echo(printable_lines(str(comparison)))
    for version, spent in compared.spent.items():
        click.echo(f"{version}: {spent}")
    for line in compared.notes:
        note(line)
    failed = [comparison for comparison in compared if comparison.difference]
    if different := [comparison for comparison in failed if comparison.difference != NO_ROWS]:
        raise click.ClickException(
            f"The two versions differ in {_named(different)}. Keep the original."
        )
    if failed:
        raise click.ClickException(
            f"{plural(len(failed), 'result')} had no rows, which proves nothing: {_named(failed)}."
        )


def _named(comparisons: list[Comparison]) -> str:
    return printable(", ".join(comparison.result for comparison in comparisons))
