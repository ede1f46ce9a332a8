"""Shows results and progress. `--help` loads this module, so it imports its work when called."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .terminal import printable

if TYPE_CHECKING:
    import pyarrow as pa

    from ..core.runner import OnStep
    from ..core.script import Step

raw_option = click.option(
    "--raw",
    is_flag=True,
    help="In CSV, write text such as =1+1 unchanged, though a spreadsheet would run it.",
)


def show(
    table: pa.Table,
    output: Path | None = None,
    dimensions: Sequence[str] = (),
    *,
    raw: bool = False,
) -> None:
    """Write to `output`, or else to stdout: a table on a terminal, and CSV in a pipe.

    `dimensions` are the columns that `grouping_id` describes, its highest bit first. A terminal
    shows their rolled-up cells as `(all)`. `raw` puts no apostrophe before a formula in CSV.
    """
    if output is not None:
        from ..files import write

        write(table, output, raw=raw)
    elif sys.stdout.isatty():
        from .table import print_table

        print_table(table, dimensions)
    else:
        from ..files.result_text import write_csv

        sys.stdout.flush()
        write_csv(table, sys.stdout.buffer, raw=raw)
        sys.stdout.buffer.flush()


@contextmanager
def progress(delay: float = 2.0) -> Iterator[OnStep]:
    """A callback for `Runner.run`, which names each step on stderr once `delay` seconds are up."""
    reporter = _Reporter()
    timer = threading.Timer(delay, reporter.start)
    timer.start()
    try:
        yield reporter.on_step
    finally:
        timer.cancel()
        timer.join()
        reporter.display.close()


class _Reporter:
    """Shows a spinner on a terminal, and a line for each step in a log."""

    def __init__(self) -> None:
        self.display = ExitStack()
        self._lock = threading.Lock()
        self._step = "working"
        self._report: Callable[[str], None] = lambda step: None

    def on_step(self, step: Step) -> None:
        with self._lock:
            self._step = printable(step.name)
            self._report(self._step)

    def start(self) -> None:
        report = self._spinner() if sys.stderr.isatty() else _log
        with self._lock:
            self._report = report
            report(self._step)

    def _spinner(self) -> Callable[[str], None]:
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn

        spinner = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            # Links printed while it spins must stay on one line.
            console=Console(stderr=True, soft_wrap=True),
            transient=True,
            redirect_stdout=False,
        )
        task = self.display.enter_context(spinner).add_task("")
        return lambda step: spinner.update(task, description=step, refresh=True)


def _log(step: str) -> None:
    print(f"{step} ...", file=sys.stderr, flush=True)
