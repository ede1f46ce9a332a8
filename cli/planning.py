"""The options that `advise` and `build` share, and how advice is shown."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import click

from .comparisons import asking, yes_option
from .facts import billing_option, ddl_option, encoding_option, functions_option, types_option
from .options import together
from .targets import Target, prefix_option, target_options
from .terminal import printable, printable_lines
from .variables import variables_option

if TYPE_CHECKING:
    from ..workspace.advice import Advice, Advised

_FREE_YUAN = 1.0  # probes that cost less run without a question

planning_options = together(
    click.option(
        "--cache",
        type=click.Choice(["rows", "bitmaps"], case_sensitive=False),
        help="Use a cache wherever one can be used, even if it saves nothing. Prefer this kind.",
    ),
    click.option(
        "--date",
        metavar="D",
        help="Estimate the cost of this night. By default, each table's latest.",
    ),
    variables_option,
    ddl_option,
    types_option,
    billing_option,
    encoding_option,
    functions_option,
    prefix_option,
    click.option(
        "--no-probes",
        is_flag=True,
        help="Guess the caches' sizes, and run no query on the project.",
    ),
    yes_option,
    target_options,
)


@contextmanager
def planning(target: Target, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The command's options, as the Python call takes them."""
    yes, no_probes = options.pop("yes"), options.pop("no_probes")
    options["function_prefix"] = options.pop("prefix")
    with (
        target.open() if target.given else nullcontext() as runner,
        asking(yes, _FREE_YUAN) as hooks,
    ):
        yield (
            options
            | hooks
            | {"runner": runner}
            | ({"confirm": lambda _: False} if no_probes else {})
        )


def show_advice(advice: Advice) -> None:
    from rich.cells import cell_len

    titles = [
        "script",
        "plan",
        "bytes",
        "complexity",
        "yuan a month" if advice.is_measured else "bill",
    ]
    rows = [titles, *(_cells(one, advice.is_measured) for one in advice)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row, one in zip(rows, [None, *advice], strict=True):
        padded = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        )
        click.echo("  ".join(padded).rstrip())
        if one:
            click.echo(f"    {printable(one.reason)}")
    click.echo()
    show_total(advice)


def show_total(advice: Advice) -> None:
    from ..workspace.prices import NIGHTS_A_MONTH, yuan_text

    before, after = advice.month_before, advice.month_after
    share = f"{after / before:.0%}" if before else "100%"
    if advice.is_measured:
        storage = NIGHTS_A_MONTH * sum(price.storage_yuan for price in advice.upkeep.values())
        refreshes = NIGHTS_A_MONTH * sum(price.yuan for price in advice.upkeep.values()) - storage
        outcome = "saved" if after <= before else "more"
        click.echo(
            f"A month at pay-as-you-go prices: {yuan_text(before)} before, and {yuan_text(after)} "
            f"after ({share}), so {yuan_text(abs(before - after))} {outcome}."
        )
        if advice.upkeep:
            click.echo(
                f"That includes {yuan_text(refreshes)} for the caches' refreshes, and "
                f"{yuan_text(storage)} for their storage."
            )
    else:
        click.echo(f"A month's bill would be {share} of what it is, with refreshes and storage.")
    for note in advice.notes:
        click.echo(printable_lines(note))


def _cells(one: Advised, is_measured: bool) -> list[str]:
    from ..workspace.prices import NIGHTS_A_MONTH, size_text, yuan_text

    before, after, start = one.before, one.after, [printable(one.script), one.plan]
    if not before.complexity:
        return [*start, "", "", ""]
    complexity = f"{before.complexity:g} -> {after.complexity:g}"
    if not is_measured:
        ratio = after.bytes / before.bytes if before.bytes else 1
        return [*start, f"x{ratio:.2f}", complexity, f"x{one.bill_ratio:.2f}"]
    yuan = (
        yuan_text(NIGHTS_A_MONTH * price.yuan).removesuffix(" yuan") for price in (before, after)
    )
    return [
        *start,
        f"{size_text(before.bytes)} -> {size_text(after.bytes)}",
        complexity,
        " -> ".join(yuan),
    ]
