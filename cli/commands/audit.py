from pathlib import Path

import click

from ..dates import listed_days, show_gaps
from ..output import show
from ..questions import job_argument
from ..targets import Target, target_options

_DIFFERENCES_SHOWN = 20
_ADVICE = {
    "missing": "These days were never run.",
    "changed": "Their source rows have changed. The next mcbitmap run stores them again. If keys "
    "have been erased with forget, it needs --source-is-clean.",
    "unproven": "Only their numbers of source rows were recorded, so a reload could go unnoticed. "
    "The next mcbitmap run stores them again.",
    "doubtful": "The source now has fewer rows for them. If that is a correction, run these days. "
    "If the rows are expiring, set source.recheck_days.",
    "dropped": "The source has lost them, though it has older days. Restore them, or run them with "
    "--allow-emptying to store them as empty.",
    "expired": "Their bitmaps are gone. If a window needs them, run these days with --no-publish.",
    "unchecked": "Their run is unfinished or failed. Run them again.",
    "other layout": "They were stored under another job file. Put the file back as it was, or give "
    "the job a new name.",
    "other dictionary": "The dictionary has changed since they were stored. Restore it, or run all "
    "of these days again.",
    "unpublished": "They have complete windows with no results. Run them to get results.",
    "incomplete": "They were published while days of their windows were missing. Run the missing "
    "days.",
    "stale": "A day in their windows was run after they were published. Run them again.",
}


@click.command()
@job_argument
@click.option("--date", metavar="D", help="Also recount this day's results with COUNT(DISTINCT).")
@target_options
def command(job: Path, date: str | None, target: Target) -> None:
    """Check a nightly job's dictionaries, days and results. Exits with 1 on a fault."""
    from ...jobs.audit_call import DICTIONARY_FAULTS, audit
    from ...jobs.job_file import read_job

    described = read_job(job)
    with target.running(described.function_prefix) as (runner, on_step):
        found = audit(described, runner, date, on_step=on_step)
    for table, counts in found.dictionaries.items():
        if counts is None:
            click.echo(f"{table}: there is no such table")
            continue
        faults = [f"{name} {counts[name]:,}" for name in DICTIONARY_FAULTS if counts[name]]
        click.echo(f"{table}: {counts['entries']:,} keys, {', '.join(faults) or 'sound'}")
    for finding, days in found.days.items():
        click.echo(
            f"{finding.capitalize()}: {listed_days(days)}. {_ADVICE.get(finding, '')}".strip()
        )
    show_gaps(found, job, target)
    if found.differences:
        click.echo(
            f"Recount: {len(found.differences):,} rows of {date} are only in the published results "
            "or only in the recount. If the source has changed, run the changed days again."
        )
        order = [(name, "ascending") for name in found.differences.column_names]
        shown = found.differences.sort_by(order).slice(0, _DIFFERENCES_SHOWN)
        show(shown, dimensions=described.grouping.dimensions)
    elif date and found.differences is None:
        click.echo(f"Recount: {date} has no published rows.")
    elif date:
        click.echo("Recount: every row equals COUNT(DISTINCT).")
    if not found.ok:
        raise click.ClickException(f"The audit found faults in the job {described.name}.")
