"""Publish: replaces the results of a run's days, and the later ones that those days change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

from ....core import Step, literal
from ....core.guards import fail_if
from ....core.limits import MAX_WRITTEN_DAYS
from ....core.query import Condition, Join, LateralView, Select, UnionDistinct, WithStep
from ....core.render import render
from ....core.text import partition_value
from ...columns import GROUPING_NAMES
from ..description.job import Job
from ..description.periods import LATEST, Period, add_days, add_days_sql, days_between_sql, shifted
from ..description.windows import BY_MONTHS, length_sql, longest
from ..stored.report import Report, stored_sets, with_history
from ..stored.stored_days import StoredDays
from ..stored.tables import Tables
from .due import ListedDays
from .listing import held_days
from .months import by_months

_LEAST_RESULTS_PER_STEP = 5


@dataclass(frozen=True)
class _Part:
    """The results from `skipped` days after the start of `period` to `later` days after its end."""

    period: Period
    skipped: int = 0
    later: int = 0
    is_last: bool = False

    def condition(self, back: int = 0) -> str:
        return self.period.condition(before=back - self.skipped, after=self.later)


def publish(
    tables: Tables, run: Period, latest: str | None, retired: int, lists: Sequence[ListedDays] = ()
) -> list[Step]:
    """`latest` is the last day ever run, and `retired` the longest window that the job gave up.

    Each result reads its whole window, so n results take about √n steps of √n each. The last step
    takes whatever later results there turn out to be. Each fails on a day that `lists` hold.
    """
    job = tables.job
    back = max(retired - 1, _days_back(job))
    reach, known = max(job.longest_window, retired) - 1, run
    if job.newcomers:  # a day bears on who is new for ever after
        after = len(Period(run.last, latest)) if latest and latest > run.last else 0
        reach = max(reach, after, MAX_WRITTEN_DAYS - _LEAST_RESULTS_PER_STEP)
    if latest and latest > run.last:
        known = Period(run.first, min(latest, add_days(run.last, reach)))
    *periods, last = known.parts(max(isqrt(len(known)), _LEAST_RESULTS_PER_STEP))
    rest = len(run) + reach - len(known)
    later = min(rest, MAX_WRITTEN_DAYS - len(last))
    parts = [*map(_Part, periods), _Part(last, 0, later, later == rest)]
    if later < rest:
        parts.append(_Part(Period(last.last, last.last), later + 1, rest, True))
    return [_publish(tables, run, part, back, lists) for part in parts]


def republish(tables: Tables, due: ListedDays) -> Step:
    """For printed steps: the other results with a changed day. Most nights, it reads no bitmap."""
    job, days = tables.job, StoredDays(tables.job, tables.parts)
    affected, read = due.flagged("`is_affected`"), due.flagged("`is_read`")
    too_far = f"`first_ds` < {add_days_sql('`result_ds`', 1 - job.longest_window)}"
    spans = _publishable(job, all_spans(job, _records(days, read), affected), too_far)
    sql = _results(tables, days, spans, read, Period(due.first, due.last), [due])
    return Step(f"Republish the results of days that changed by {due}", sql)


def _days_back(job: Job) -> int:
    """How many days before a result's own are read one by one."""
    return max(31 if name in BY_MONTHS else longest(name) for name in job.windows) - 1


def _history(job: Job) -> str:
    return Period(job.source.since, LATEST).condition()


def _records(days: StoredDays, in_windows: Condition) -> WithStep:
    if days.job.newcomers:
        return with_history(days.job, days.records(_history(days.job)))
    return days.records(in_windows)


def _publish(
    tables: Tables, run: Period, part: _Part, back: int, lists: Sequence[ListedDays]
) -> Step:
    job, days = tables.job, StoredDays(tables.job, tables.parts)
    records = _records(days, part.condition(max(back, job.longest_window - 1)))
    results = part.condition()
    too_far = f"`first_ds` < {shifted(part.period.first, part.skipped - back)}"
    if tables.months:
        too_far += f" AND `window_name` NOT IN ({', '.join(map(literal, BY_MONTHS))})"
    if part.is_last:
        # It looks at all later results, and fails if it cannot refresh one that it must.
        results = f"`ds` >= {shifted(part.period.first, part.skipped)}"
        too_far += f"\nOR `result_ds` > {shifted(part.period.last, part.later)}"
    # Any later result may count new IDs differently. Otherwise, one must reach back to the run.
    is_affected = "" if job.newcomers else f"`reach_ds` <= {partition_value(run.last)}"
    spans = _publishable(job, all_spans(job, records, results), too_far, is_affected)
    sql = _results(tables, days, spans, part.condition(back), run, lists)
    after = f"{part.skipped} days and more after " if part.skipped else ""
    return Step(f"Publish the results of {after}{part.period}", sql)


def _results(
    tables: Tables,
    days: StoredDays,
    spans: WithStep,
    read: Condition,
    run: Period,
    lists: Sequence[ListedDays],
) -> str:
    """The statement that writes the windows of `spans`, from the days that `read` picks."""
    job, table = tables.job, tables.result
    for fault in held_days(job, lists, spans):
        days.fail(fault)
    cells = days.any_cells(stored_sets(job), read)
    report, needed = Report(days, job.grouping, spans, spans, cells, _history(job)), spans
    if tables.months:
        report, needed = by_months(tables, report, run)
    values = report.values() | {"ds": "w.`result_ds`"}
    for name in ("window_days", "days_present", "window_name", "revision"):
        values[name] = f"w.`{name}`"
    values[GROUPING_NAMES] = literal(",".join(job.grouping.dimensions))
    rows = table.rows(values, report.rows())
    return render(table.overwrite(rows, faults=days.faults(needed)))


def _publishable(job: Job, spans: WithStep, too_far: str, is_affected: str = "") -> WithStep:
    message = (
        f"These days change a result in {job.result_table.plain} that is beyond the days that this "
        "SQL reads, as when the job once had a longer window. Run them with mcbitmap run, which "
        "refreshes that result too."
    )
    complete = "TRUE" if job.rollup.partial_windows else "`days_missing` = 0"
    kept = f"IF({fail_if(too_far, message)}, {complete}, FALSE)"
    if is_affected:
        kept = f"IF({is_affected}, {kept}, FALSE)"
    comment = "Only the windows that are to be published now."
    return WithStep("spans", comment, Select(["*"], spans, where=[kept]))


def all_spans(job: Job, records: WithStep, results: Condition) -> WithStep:
    """The spans that a report needs, for the result days that `results` picks.

    Each also has its window's `days_missing`, and `reach_ds`, the first day that its result reads.
    """
    windows = f"EXPLODE(ARRAY({', '.join(map(literal, job.windows))}))"
    current = Select(
        ["`ds`", "`window_name`", f"{length_sql(job.windows)} AS `window_days`"],
        records,
        joins=[LateralView(windows, "w", "`window_name`")],
        where=[results],
    )
    published = Select(
        ["`ds`", "`window_name`", "`window_days`"], job.result_table, where=[results]
    )
    wanted = WithStep(
        "wanted",
        "Each day's windows: those of the job, and any that the day was published with.",
        UnionDistinct([current, published]),
    )
    first_day = f"GREATEST({add_days_sql('`ds`', '1 - `window_days`')}, '{job.source.since}')"
    columns = [
        "`ds` AS `result_ds`",
        "`window_name`",
        "`window_days`",
        f"{first_day} AS `first_ds`",
    ]
    starts = WithStep("starts", "The first day of each window.", Select(columns, wanted))
    present = "COUNT(*) OVER (PARTITION BY `result_ds`, `window_name`)"
    columns = [
        "w.*",
        "r.*",
        f"{days_between_sql('`first_ds`', '`result_ds`')} - {present} AS `days_missing`",
        "MIN(`first_ds`) OVER (PARTITION BY `result_ds`) AS `reach_ds`",
    ]
    join = Join(records, "r", ["r.`ds` BETWEEN `first_ds` AND `result_ds`"])
    query = Select(columns, starts, "w", [join], hint="MAPJOIN(r)")
    return WithStep("all_spans", "A row for each stored day of each window.", query)
