"""Keeps erased keys from coming back when an old day is run again.

`forget` leaves records in `<name>_days`. They hold two kinds of number, in `source_rows`, and so
tell nothing about a key: how many entries of each dictionary were erased, and the last day that was
run before that. No day up to it is staged until the user confirms that the source is clean.
"""

from collections.abc import Mapping

from ....core import Step, literal
from ....core.faults import fault_if_any
from ....core.query import Select
from ....core.render import render
from ....core.text import partition_value
from ....densify import Dictionary
from ....densify.dictionary import EVERY_BATCH
from ...columns import partition_name
from ..description.job import Job
from .state import Record
from .tables import Table, Tables

LAST_OLD_DAY = "erased_until"  # the `ds` of that record
NO_DAY = 0  # its value once the source is clean
REMEDY = "Erase those keys from the source, then run the days with --source-is-clean."


def last_old_day(records: Mapping[str, Record]) -> int:
    return records[LAST_OLD_DAY].source_rows if LAST_OLD_DAY in records else NO_DAY


def recorded_erasures(records: Mapping[str, Record], column: str) -> int:
    record = records.get(_count_record(column))
    return record.source_rows if record else 0


def count_erased(dictionary: Dictionary) -> Step:
    return Step(f"Count the erased keys of {dictionary.table.plain}", render(_erased(dictionary)))


def record_erasure(days: Table, counts: Mapping[str, int], last_old_day: int) -> Step:
    """`counts` has the number of erased entries for each ID column."""
    records = {_count_record(column): count for column, count in counts.items()}
    records[LAST_OLD_DAY] = last_old_day
    rows = [days.rows({"source_rows": f"{n}L", "ds": literal(ds)}) for ds, n in records.items()]
    return Step(f"Record the erasure in {days.name.plain}", render(days.overwrite(*rows)))


def confirm_clean_source(tables: Tables) -> Step:
    """Lets any day be run again, until more keys are erased."""
    job, days = tables.job, tables.days
    rows = [days.rows({"source_rows": f"{NO_DAY}L", "ds": literal(LAST_OLD_DAY)})]
    for id in job.id:
        values = {"source_rows": "COUNT(*)", "ds": literal(_count_record(id.column))}
        rows.append(days.rows(values, _erased(job.dictionary(id))))
    return Step("Record that the source has no erased key", render(days.overwrite(*rows)))


def erasure_fault(job: Job, first_day: str) -> Select:
    message = (
        f"Keys were erased from {job.name}, and storing {first_day} could bring them back. {REMEDY}"
    )
    is_blocked = f"`source_rows` >= CAST({partition_value(first_day)} AS BIGINT)"
    return fault_if_any(job.table("days"), message, f"`ds` = '{LAST_OLD_DAY}'", is_blocked)


def _count_record(column: str) -> str:
    return f"erased_keys_{partition_name(column)}"


def _erased(dictionary: Dictionary) -> Select:
    return Select(["COUNT(*) AS `erased`"], dictionary.table, where=[EVERY_BATCH, "`key` IS NULL"])
