"""The one way to read a job's stored days. It remembers what was read, to guard all of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ....core import InputError, identifier, literal
from ....core.faults import FAULT, failing, fault, fault_if_any, guard_arm
from ....core.layout import INDENT, lines
from ....core.query import Condition, Join, Query, Select, UnionAll, WithStep
from ....core.text import aliased
from ...columns import mark_columns
from ...freshness import mismatch
from ..description.job import Job
from ..description.periods import ALL_DAYS, EARLIEST
from ..description.sections import Id
from ..description.source import recorded_count, watched_table
from . import layout
from .marks import altered_batches, misfit_fault
from .old_formats import adopted_misfits, other_format, recorded_layout, same_layout

STORED, EXPIRED, UNCHECKED, OTHER_LAYOUT = "stored", "expired", "unchecked", "other layout"
_WHOLE_DAY = ("`ds`", "`id_column`", "`shard`", "`day_ids` AS `ids`")
_ALL_DAYS = ALL_DAYS.condition()


class StoredDays:
    """Each `days` is a partition filter on `ds`.

    A day is read only if its marker equals its record, which Check made when all days fit the
    dictionaries. So a reader needs no dictionary.
    """

    def __init__(self, job: Job, parts: Mapping[str, str] | None = None) -> None:
        """`parts` are those of a statement that writes one of the job's tables."""
        self.job, self._parts = job, parts
        self._read: list[Condition] = []
        self._faults: list[Query] = []

    def records(self, days: Condition = _ALL_DAYS) -> WithStep:
        """An empty day has a record too, with `source_rows` of 0."""
        columns = ["`ds`", "`format_version`", *self._compared]
        columns.append(aliased(recorded_layout(self.job), "layout"))
        query = self._select(columns, "days", days, "`revision` > 0")
        return WithStep("stored_records", "The record of each day that was run.", query)

    def totals(self, of: str, days: Condition) -> WithStep:
        """`ds`, `shard` and `ids`. A shard with no IDs may have no row."""
        self._require_set(of, days)
        query = self._bitmaps(_WHOLE_DAY, days, *rows_of("total", [of]))
        return WithStep("stored_totals", f"Each day's {of}, over all dimensions.", query)

    def cells(self, of: str, days: Condition, dimensions: Sequence[str]) -> WithStep:
        """The cells of one set. It fails on a day that lacks the set or one of `dimensions`."""
        self._require_set(of, days, *dimensions)
        return self.any_cells([of], days)

    def any_cells(self, names: Iterable[str], days: Condition, filter: str = "") -> WithStep:
        """The cells of these sets, as stored. The caller must look at each day's layout."""
        query = self._bitmaps(["*"], days, *rows_of("cell", names), filter)
        return WithStep("stored_cells", "Each day's finest cells, cut into shards.", query)

    def ever_seen(self, sets: Sequence[str], days: Condition) -> WithStep:
        """`ds`, `id_column`, `shard` and `ids` of sets that a `new` metric counts.

        They are kept beside the records, which outlive the bitmaps' lifecycle.
        """
        names = ", ".join(dict.fromkeys(map(literal, sets)))
        query = self._select(_WHOLE_DAY, "days", days, f"`id_column` IN ({names})")
        return WithStep("stored_history", "Who was seen on each day. This never expires.", query)

    def history(self, of: str, days: Condition) -> WithStep:
        """As `totals`, to find who is new. If the job keeps the set for that, expiry is no harm."""
        for metric in self.job.newcomers:
            if self.job.set_of(metric) == of:
                self.require(days, metric.name)
                return self.ever_seen([of], days)
        return self.totals(of, days)

    def require(self, days: Condition, *parts: str) -> None:
        if parts:
            lacking = " OR ".join(f"{layout.position(part)} = 0" for part in parts)
            message = (
                f"Some days of {self.job.name} that this reads were stored without "
                f"{' or '.join(parts)}. mcbitmap audit lists them. Run those days again."
            )
            # Another format is left to the guard that says to migrate it.
            is_readable = f"NOT ({other_format(self.job)})"
            self.fail(fault_if_any(self.records(days), message, is_readable, f"({lacking})"))

    def require_run(self, days: str, length: str, message: str) -> None:
        """`length` is SQL for how many days there should be."""
        count = Select(["COUNT(*) AS `days`"], self.records(days))
        self.fail(fault(count, {f"`days` <> {length}": message}))

    def require_fresh(self, days: str, picked: str) -> None:
        """For a statement that stands in for one on `source.table`, whose filter is `picked`.

        Each day must have as many rows there as when it was stored. One that was never stored, or
        lies before the job's first, must have none.
        """
        job = self.job
        recorded = self._select(["`ds`", f"{recorded_count(job)} AS `recorded_rows`"], "days", days)
        message = (
            f"In this range, {job.source.table} does not have the rows that the job {job.name} "
            "stored: a day changed, was dropped, or was never run, or the range picks a partition "
            "that the job does not read. Run the job, and use mcbitmap audit if this goes on."
        )
        self.fail(mismatch(watched_table(job), picked, recorded, message))

    def require_dictionary(self, id: Id) -> None:
        """For a statement that turns IDs back into keys. It costs scans of the dictionary."""
        dictionary, message = self.job.dictionary(id), layout.dictionary_message(self.job, id)
        self.fail(misfit_fault(self.job, id, self.records(self._days_read)))
        altered = WithStep("altered", "Batches whose keys changed.", altered_batches(dictionary))
        adopted = adopted_misfits(self.job, id, str(self._days_read))
        self.fail(fault_if_any(altered, message))
        self.fail(
            fault_if_any(WithStep("adopted", "A row if unsealed keys changed.", adopted), message)
        )

    def fail(self, fault: Query) -> None:
        if fault not in self._faults:
            self._faults.append(fault)

    def faults(self, needed: WithStep | None = None) -> list[Query]:
        """For all that was read. `needed` has the records of the only days that the result uses."""
        table = self.job.table("bitmaps").plain
        messages = {
            OTHER_LAYOUT: layout.layout_message(self.job),
            UNCHECKED: f"This reads a day of {table} whose run is unfinished or failed. "
            "mcbitmap audit lists such days. Run them again.",
            EXPIRED: f"This reads a day that has expired from {table}, or was dropped. "
            "mcbitmap audit lists such days. Run them again, with --no-publish.",
        }
        checks = {
            f"COUNT(IF({test}, 1, NULL)) > 0": messages[state]
            for state, test in self._state_tests.items()
        }
        compared = self._with_markers([FAULT], self._days_read, needed)
        return [replace(compared, group_by=["r.`ds`"], having=[failing(checks)]), *self._faults]

    def answer(self, values: Mapping[str, str], rows: Select, order: Sequence[str] = ()) -> Query:
        """The guarded query for `values` from `rows`, sorted by the columns `order`."""
        rows = replace(rows, items=[aliased(value, name) for name, value in values.items()])
        guarded = UnionAll([rows, guard_arm(self.faults(), values)])
        if not order:
            return guarded
        unsorted = WithStep("answer", "The rows of the answer, before they are sorted.", guarded)
        return Select(["*"], unsorted, order_by=list(map(identifier, order)))

    def states(self) -> Select:
        """For an audit: each day's `ds`, and the `finding` that a guard would fail on."""
        branches = [f"WHEN {test} THEN '{state}'" for state, test in self._state_tests.items()]
        state = lines("CASE", *(INDENT + one for one in [*branches, f"ELSE '{STORED}'"]), "END")
        columns = ["COALESCE(m.`ds`, r.`ds`) AS `ds`", f"{state} AS `finding`"]
        return self._with_markers(columns, _ALL_DAYS)

    def _require_set(self, of: str, days: Condition, *dimensions: str) -> None:
        if of not in self.job.filtered_sets and self.job.is_conditional(self.job.id_of(of)):
            raise InputError(
                f"The job {self.job.name} stores {of} only for the rows that its metrics count. "
                "Name one of those with --metric, or give the ID uv = true and run the days again."
            )
        self.require(days, self.job.part_of(of), *dimensions)

    @property
    def _days_read(self) -> Condition:
        """Only a statement that reads one range may pick it with a subquery."""
        if len(self._read) == 1:
            return self._read[0]
        assert all(isinstance(days, str) for days in self._read)
        return f"({' OR '.join(map(str, self._read))})"

    @property
    def _compared(self) -> list[str]:
        """The columns that a day's marker and record must agree on."""
        marks = (name for id in self.job.id for name in mark_columns(id.column))
        return list(map(identifier, ["revision", "source_rows", *marks]))

    @property
    def _state_tests(self) -> dict[str, str]:
        same = [*(f"m.{name} <=> r.{name}" for name in self._compared), same_layout(self.job)]
        conflict = layout.conflict(self._parts or layout.parts(self.job), "r.`layout`")
        return {
            OTHER_LAYOUT: f"{other_format(self.job, 'r.')} OR {conflict}",
            UNCHECKED: f"m.`ds` IS NOT NULL AND NOT ({' AND '.join(same)})",
            EXPIRED: "m.`ds` IS NULL",
        }

    def _with_markers(
        self, columns: Sequence[str], days: Condition, needed: WithStep | None = None
    ) -> Select:
        markers = WithStep(
            "stored_markers",
            "The marker that was stored with each day's bitmaps.",
            self._select(["*"], "bitmaps", days, "`row_kind` = 'marker'"),
        )
        join = Join(markers, "m", ["r.`ds` = m.`ds`"], "LEFT OUTER" if needed else "FULL OUTER")
        return Select(columns, needed or self.records(days), "r", [join])

    def _bitmaps(self, columns: Sequence[str], days: Condition, *conditions: str) -> Select:
        if days not in self._read:
            self._read.append(days)
        return self._select(columns, "bitmaps", days, *conditions)

    def _select(self, columns: Sequence[str], table: str, *conditions: Condition) -> Select:
        """Publish and Merge, which give `parts`, read no day before the job's first anyway."""
        where, since = list(conditions), self.job.source.since
        if self._parts is None and since != EARLIEST:
            where.insert(1, f"`ds` >= '{since}'")
        return Select(columns, self.job.table(table), where=where)


def rows_of(kind: str, sets: Iterable[str]) -> list[str]:
    """The conditions that pick these sets' rows of one kind from a table of bitmaps."""
    return [f"`row_kind` = '{kind}'", f"`id_column` IN ({', '.join(map(literal, sets))})"]
