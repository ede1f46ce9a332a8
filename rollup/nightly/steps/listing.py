"""List: the first of the printed steps, which compares the source's row counts with the records.

It writes a row for each day near the run's own to `<name>_due`. The later steps store the days that
are due, republish the results that they affect, and fail if they need a day that is `held`: one
that has changed, and that printed SQL may not store again.
"""

from __future__ import annotations

from collections.abc import Sequence

from ....core import Step, literal
from ....core.faults import fault
from ....core.query import InQuery, Join, Select, WithStep
from ....core.render import render
from ....core.settings import FULL_SCAN
from ....core.text import partition_value
from ...freshness import Verdict, seen_sql, verdict_step
from ..description.job import Job
from ..description.periods import Period, add_days_sql, shifted, with_dashes_sql
from ..description.source import IS_SEEN, may_mix_days, picks_days, recorded_count, watched_source
from ..stored.erasures import LAST_OLD_DAY
from ..stored.marks import other_dictionaries
from ..stored.tables import Tables
from .due import ListedDays

# With these bounds, no step writes more than 500 partitions.
_MOST_ASKED, _FURTHEST_BACK, _FURTHEST_AHEAD = 100, 366, 31
_USUAL_DAYS = ("ds", "dt", "pt")


def listed_days(tables: Tables, period: Period, *, mending: bool) -> ListedDays:
    """With `mending`, changed days are stored along with those asked for, where they can be."""
    can_mend = mending and len(period) <= _MOST_ASKED and not may_mix_days(tables.job)
    return ListedDays(
        period.first,
        period.last,
        table=tables.due.name,
        partition=period.label,
        include_changed=can_mend,
    )


def list_days(tables: Tables, due: ListedDays, run: Period) -> Step:
    """`run` has all the days asked for, of which `due` may be a part."""
    job, asked = tables.job, Period(due.first, due.last)
    back, ahead = _compared_days(job, asked)
    first, last = shifted(asked.first, -back), shifted(asked.last, ahead)
    if job.newcomers and job.source.recheck_days is None:
        first = literal(job.source.since)
    near = [shifted(asked.first, n) for n in range(-back, len(asked) + ahead)]
    watched = watched_source(job, [*near, *map(with_dashes_sql, near)])
    reach = job.longest_window - 1
    recorded = [
        f"NULLIF(MAX({recorded_count(job, n)}), -1) AS `recorded_{n}`"
        for n in range(1, len(watched) + 1)
    ]
    tonight = f"{IS_SEEN} AND `layout` LIKE '%night={due.partition}'"
    records = Select(
        [
            "`ds`",
            "MAX(`source_rows`) AS `stored_rows`",
            *recorded,
            f"COUNT(IF({tonight}, 1, NULL)) > 0 AS `was_mended`",
        ],
        tables.days.name,
        where=[
            f"`ds` >= {add_days_sql(first, -reach)}",
            f"`ds` <= {shifted(asked.last, ahead + reach)}",
            f"`ds` >= '{job.source.since}'",
        ],
        group_by=["`ds`"],
    )
    stored = WithStep("stored_days", "What the source had when each day was stored.", records)
    verdicts = verdict_step(watched, first, last, stored, asked.calendar)
    faults = [
        one.misspelled(shifted(asked.first, -reach), partition_value(asked.last))
        for one in watched
        if one.table or not picks_days(job)
    ]
    faults += other_dictionaries(job, job.id, run)
    rows = _rows(tables, due, _decided(tables, due, run, verdicts, stored), len(watched))
    sql = render(tables.due.overwrite(rows, faults=faults))
    # Only the source's own SQL can prune a table that is partitioned by something else.
    may_scan = job.source.query or (job.source.where and job.source.date_column not in _USUAL_DAYS)
    return Step(f"List the days to store for {asked}", sql, FULL_SCAN if may_scan else {})


def _compared_days(job: Job, asked: Period) -> tuple[int, int]:
    """How many days before and after those asked for. Later results are refreshed too."""
    back = job.days_rechecked if len(asked) <= _MOST_ASKED else job.longest_window
    ahead, most = job.longest_window - 1, job.source.recheck_days
    if most is None:
        return back, ahead
    return min(back, most), ahead if most else 0


def _decided(
    tables: Tables, due: ListedDays, run: Period, verdicts: WithStep, stored: WithStep
) -> WithStep:
    job = tables.job
    is_asked = due.condition("v.`ds`")
    changed = f"`verdict` IN ('{Verdict.CHANGED}', '{Verdict.LATE}')"
    may_store = [
        f"v.`ds` >= {shifted(due.first, -_FURTHEST_BACK)}",
        f"v.`ds` <= {shifted(due.last, _FURTHEST_AHEAD)}",
        f"v.`ds` >= '{job.source.since}'",
        "v.`ds` > e.`last_old_day`",
    ]
    if tables.months:  # Merge unites only the run's own months
        first, last = (f"SUBSTR({partition_value(day)}, 1, 6)" for day in (due.first, due.last))
        may_store.append(f"SUBSTR(v.`ds`, 1, 6) BETWEEN {first} AND {last}")
    is_mended = "FALSE"
    if due.include_changed:
        is_mended = "\n    AND ".join([f"NOT ({is_asked})", changed, *may_store])
    is_stale = f"`verdict` IN ('{Verdict.CHANGED}', '{Verdict.DOUBTFUL}', '{Verdict.DROPPED}')"
    erasures = WithStep(
        "erasures",
        "Days up to this one could bring erased keys back.",
        Select(
            ["CAST(COALESCE(MAX(`source_rows`), 0) AS STRING) AS `last_old_day`"],
            tables.days.name,
            where=[f"`ds` = '{LAST_OLD_DAY}'"],
        ),
    )
    items = [
        "v.*",
        f"{is_asked} AS `is_asked`",
        f"{is_stale} AND NOT ({run.condition('v.`ds`')}) AS `is_stale`",
        f"{is_mended} AS `is_mended`",
        "COALESCE(s.`was_mended`, FALSE) AS `was_mended`",
    ]
    joins = [Join(stored, "s", ["v.`ds` = s.`ds`"], "LEFT OUTER"), Join(erasures, "e")]
    query = Select(items, verdicts, "v", joins, hint="MAPJOIN(s, e)")
    return WithStep("decided", "A changed day is mended if these steps may store it again.", query)


def _rows(tables: Tables, due: ListedDays, decided: WithStep, watched: int) -> Select:
    """A day that an earlier try of this run stored again still has its results to refresh."""
    job, reach = tables.job, tables.job.longest_window - 1
    mended = "IF(`is_mended` OR `was_mended`, `ds`, NULL)"
    so_far = "OVER (ORDER BY `ds` ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)"
    window_start = "''" if job.newcomers else add_days_sql("`ds`", -reach)
    is_read = f"`ds` >= {add_days_sql(f'MIN({mended}) OVER ()', -reach)}"
    # The record has no count to compare, so Store makes sure that the day has not begun to expire.
    is_unsure = "`is_mended` AND `may_expire` AND `recorded_1` IS NULL"
    may_be_empty = f"`is_mended` OR `verdict` = '{Verdict.CHANGED}'"
    if job.source.table:  # a day that has rows is stored even if none passes the filter
        may_be_empty += f" OR (`rows_1` > 0 AND `verdict` <> '{Verdict.DOUBTFUL}')"
    return tables.due.rows(
        {
            "day": "`ds`",
            "is_due": "`is_asked` OR `is_mended`",
            "seen": seen_sql(watched, due.partition, "`is_mended`"),
            "is_changed": may_be_empty,
            "least_rows": f"IF({is_unsure}, COALESCE(`stored_rows`, 0L), 0L)",
            "is_held": "`is_stale` AND NOT `is_mended`",
            "is_affected": f"NOT `is_asked`\n    AND MAX({mended}) {so_far} >= {window_start}",
            "is_read": is_read,
            "ds": partition_value(due.partition),
        },
        Select([], decided),
    )


def held_days(job: Job, lists: Sequence[ListedDays], spans: WithStep) -> list[Select]:
    """Faults for a step that publishes from the days in `spans`."""
    message = (
        f"A stored day that these results need has changed in {job.source_name}, and scheduled SQL "
        "cannot store it again. mcbitmap audit names the day. If it was corrected, run it with "
        "mcbitmap run, adding --source-is-clean if keys were erased. If it is expiring, set "
        "source.recheck_days to less than the days that the source keeps. If it was dropped, "
        "restore it, or run it with --allow-emptying."
    )
    is_needed = "" if job.newcomers else InQuery("`day`", Select(["`ds`"], spans))
    comment = "Count the changed days that are needed, and could not be stored again."
    counts = (due.listed(["COUNT(*) AS `days`"], "`is_held`", is_needed) for due in lists)
    return [fault(WithStep("held", comment, one), {"`days` > 0": message}) for one in counts]
