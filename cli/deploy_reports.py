"""What the commands that speak to MaxCompute print."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import groupby
from textwrap import fill
from typing import TYPE_CHECKING

import click

from ..core.text import plural
from .output import progress
from .terminal import printable, say

if TYPE_CHECKING:
    from ..core import Runner
    from ..deploy.diagnosis import Diagnosis, Stage
    from ..deploy.inventory import Status
    from ..deploy.plan import Plan

_COLOURS = {"pass": "green", "fail": "red", "skip": "yellow", "info": "cyan"}
_MOST_STRAGGLERS = 10


def show_plan(plan: Plan) -> None:
    click.echo("Plan:" if plan.changes else "Nothing to change.")
    for (action, kind), changes in groupby(plan.changes, lambda each: (each.action, each.kind)):
        names = [printable(change.name) for change in changes]
        heading = f"  {action} {plural(len(names), kind)}: "
        click.echo(fill(heading + ", ".join(names), 100, subsequent_indent="    "))


def show_status(status: Status) -> None:
    for release, functions in status.releases.items():
        click.echo(f"deployed   {release} ({plural(len(functions), 'function')})")
    if status.previous:
        click.echo(f"previous   {status.previous}")
    if status.unread:
        click.echo(f"previous   unknown: that needs Read on the resource {status.unread}")
    if status.missing:
        click.echo(f"missing    {printable(', '.join(status.missing))}")
    if not status.releases:
        click.echo("Nothing is deployed here. Run mcbitmap deploy, or check --prefix and --schema.")
        workers = f"{status.available.python} on {status.available.arch}"
        click.echo(f"A first deploy builds for {workers}, unless given --python or --arch.")
    elif not status.healthy:
        click.echo("A deploy or a rollback stopped part of the way. Run that command again.")
    elif status.available in status.releases:
        click.echo("Up to date.")
    else:
        click.echo(f"mcbitmap deploy would replace it with {status.available}.")


def examine(
    runner: Runner,
    prefix: str,
    python: str,
    quick: bool,
    functions: Collection[str] | None = None,
) -> None:
    """Run doctor, and exit with 1 if a check fails. Its quick form leaves out those that pass."""
    from ..jobs import doctor

    with progress() as on_step:
        findings = doctor(
            runner, prefix=prefix, python=python, quick=quick, functions=functions, on_step=on_step
        )
    for finding in findings:
        if finding.outcome != "skip" and not (quick and finding.outcome == "pass"):
            outcome = click.style(finding.outcome, fg=_COLOURS[finding.outcome])
            click.echo(f"{outcome}  {finding.name}")
            for line in (*finding.detail.splitlines(), *finding.remedy.splitlines()):
                click.echo(f"      {printable(line)}")
    counts = Counter(finding.outcome for finding in findings)
    summary = f"Checks: {counts['pass']} passed, {counts['fail']} failed"
    if counts["skip"]:
        summary += f", {counts['skip']} skipped since they need one that failed"
    click.echo(f"{summary}.")
    if counts["fail"]:
        raise SystemExit(1)


def show_diagnosis(run: Diagnosis) -> None:
    for line in _diagnosis_lines(run):
        say(line)


def _diagnosis_lines(run: Diagnosis) -> Iterator[str]:
    width = max(map(len, ["stage", *run.stages]))
    yield f"{'stage':{width}}  workers  seconds  mean worker  slowest       input rows"
    for stage in run.stages.values():
        yield (
            f"{stage.name:{width}} {len(stage.workers):8,} {stage.seconds:8,} "
            f"{stage.mean_seconds:12,.1f} {stage.workers[0].seconds:8,} {stage.input_rows:16,}"
        )
    for stage in run.stages.values():
        yield from _straggler_lines(stage)
    if other := run.against:
        yield ""
        same = run.sql.split() == other.sql.split()
        yield f"Against {other.instance}, whose SQL {'is the same' if same else 'differs'}:"
        for name in run.stages | other.stages:
            yield f"  {name}: {_difference(other.stages.get(name), run.stages.get(name))}"


def _straggler_lines(stage: Stage) -> Iterator[str]:
    if stragglers := stage.stragglers:
        yield ""
        yield f"{stage.name}: {plural(len(stragglers), 'worker')} took over twice the mean"
    rows = stage.input_rows or 1
    for worker in stragglers[:_MOST_STRAGGLERS]:
        yield (
            f"  {worker.name}: {worker.seconds:,} s, {worker.input_rows / rows:.1%} of the input "
            f"(an even share is {1 / len(stage.workers):.1%})"
        )
    if rest := stragglers[_MOST_STRAGGLERS:]:
        share = sum(worker.input_rows for worker in rest) / rows
        yield f"  and {len(rest):,} more, with {share:.1%} of the input"


def _difference(then: Stage | None, now: Stage | None) -> str:
    if not then or not now:
        return f"only in {'this' if now else 'that'} run"
    figures = {
        "seconds": (then.seconds, now.seconds),
        "slowest worker": (then.workers[0].seconds, now.workers[0].seconds),
        "workers": (len(then.workers), len(now.workers)),
        "input rows": (then.input_rows, now.input_rows),
    }
    changes = [
        f"{name} {old:,} -> {new:,}" + (f" ({new / old - 1:+.0%})" if old else "")
        for name, (old, new) in figures.items()
        if old != new
    ]
    return ", ".join(changes) or "no change"
