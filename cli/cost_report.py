"""What `plan --cost` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from .terminal import printable

if TYPE_CHECKING:
    from ..jobs.cost_call import Cost, StepCost

_NOTES = """
Stage reads the source's columns and the whole dictionary. Later reads of the
dictionary are small, and Republish reads no bitmap unless a day has changed.
A dictionary keeps every key, so with new visitors each day a night gets dearer.
If the source still has all the days that your reports read, mcbitmap build is
likely to cost less, since its caches keep only the keys of those days.
"""


def show_cost(cost: Cost) -> None:
    for step in cost.steps:
        _show_step(step.name, step)
    _show_step(f"For comparison, plain SQL over up to {cost.recount_days:,} days", cost.recount)
    billed = [step.billed_bytes for step in cost.steps]
    if cost.recount.billed_bytes is not None and None not in billed:
        click.echo(
            f"Input times complexity: {sum(filter(None, billed)) / 2**30:,.3f} GB for the night, "
            f"{cost.recount.billed_bytes / 2**30:,.3f} GB for plain SQL."
        )
    elif cost.recount.billed_bytes is not None:
        click.echo("The night's total is unknown, since some of its steps have no estimate.")
    if not cost.gains:
        click.echo(
            "This job's windows are too short to gain: plain SQL is likely to be billed less. "
            "The job can still be worth it for query, retention and audience."
        )
    click.echo(_NOTES, nl=False)


def _show_step(title: str, step: StepCost) -> None:
    size = "" if step.input_bytes is None else f", {step.input_bytes / 2**30:,.3f} GB of input"
    click.echo(f"{printable(title)}: complexity {step.complexity:g}{size}")
    for table, count in step.tables.items():
        click.echo(f"  reads {printable(table)} {'once' if count == 1 else f'{count} times'}")
    if step.problem:
        click.echo(f"  no estimate: {printable(step.problem)}")
