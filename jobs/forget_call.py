"""Erases people's keys from a dictionary, and from the tables of each job that uses it."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from ..core import InputError, McbitmapError, Runner, Script, Step
from ..core.runner import OnStep
from ..deploy.signals import cleanup_before_ending
from ..files.options import FileOptions
from ..rollup.forget import Erasure, drop_days, drop_table
from ..rollup.nightly.steps.plan import preparation
from ..rollup.nightly.stored.erasures import (
    NO_DAY,
    count_erased,
    last_old_day,
    record_erasure,
    recorded_erasures,
)
from ..rollup.nightly.stored.old_formats import adopt
from ..rollup.nightly.stored.tables import Tables
from .given_keys import Keys, given_keys
from .job_file import JobLike
from .key_holders import Holder, Holders, Use
from .live_job import LiveJob
from .state import read_records, read_state

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Forgotten:
    """How many distinct keys were `given`, and how many of those the dictionary held."""

    given: int
    erased: int
    tables: list[str]


def forget(
    job: JobLike,
    runner: Runner,
    keys: Keys,
    *,
    id: str | None = None,
    source_is_clean: bool = False,
    on_step: OnStep | None = None,
    **options: Unpack[FileOptions],
) -> Forgotten:
    """`keys` is a file of them, or the keys themselves. No count changes. It may be repeated.

    `source_is_clean` says that the job's source no longer has any erased key.
    """
    live = LiveJob.of(job, runner, on_step)
    name, _, declared = (id or "").partition(":")
    job, named = live.job, live.job.id_of(live.job.find_set(name or None))
    given = given_keys(keys, named, declared.lower(), **options)
    state, dictionary = read_state(live), job.dictionary(named)
    if dictionary.table not in (state.schemas or {}):
        raise InputError(f"There is no table {dictionary.table.plain}, so no key to erase.")
    tables = Tables.of(job, state.schemas)
    # Adopted entries are checked before their digest changes, and adopted afresh after.
    adoption = []
    if dictionary.table in state.unsealed:
        adoption = [adopt(tables, job.dictionaries[dictionary][0])]
    erasure = Erasure(dictionary, job.table(f"forget_{secrets.token_hex(4)}"))
    eraser = _Eraser(live, erasure)

    with eraser.uploaded(given):
        entries = eraser.look_up()
        live.run(Script((*preparation(tables, state), *adoption), tables.settings))
        eraser.erase(entries, source_is_clean=source_is_clean)
        eraser.run(adoption)

    done = Forgotten(
        given=len(given["position"].unique()),
        erased=len({entry["position"] for entry in entries}),
        tables=eraser.cleared,
    )
    if eraser.remaining:
        raise McbitmapError(
            f"Erased {done.erased:,} of {done.given:,} keys from {', '.join(done.tables)}, but "
            f"some may remain in {', '.join(eraser.remaining)}, whose job may share "
            f"{dictionary.table.plain}. If it does, repeat this with that job's file, or drop "
            "those tables."
        )
    return done


class _Eraser:
    """`cleared` lists the tables that now have none of the keys, and `remaining` those that may."""

    def __init__(self, live: LiveJob, erasure: Erasure) -> None:
        self._live, self._erasure = live, erasure
        self.cleared: list[str] = []
        self.remaining: list[str] = []

    def run(self, steps: Iterable[Step]) -> None:
        self._live.run(self._live.job.script(*steps))

    def _days(self, step: Step) -> list[str]:
        return sorted(row["ds"] for row in self._live.ask(step))

    @contextmanager
    def uploaded(self, given: pa.Table) -> Iterator[None]:
        """The keys are in a table for the length of the block, however it ends."""
        job, runner, table = self._live.job, self._live.runner, self._erasure.table
        left_by_a_kill = [
            drop_table(other)
            for other in runner.tables(job.output or "")
            if re.fullmatch(rf"(?i){job.name}_forget_[0-9a-f]{{8}}", other.parts[-1])
        ]
        with cleanup_before_ending():
            try:
                self.run([*left_by_a_kill, self._erasure.create()])
                runner.upload(table, given)
                yield
            finally:
                runner.run(job.script(drop_table(table)))
                runner.purge()

    def look_up(self) -> list[dict[str, Any]]:
        """The dictionary's entries for the keys."""
        rows = self._live.ask(self._erasure.look_up())
        entries = [row for row in rows if not row["is_field"]]
        misread = {row["position"] for row in rows} - {entry["position"] for entry in entries}
        if misread:
            raise InputError(
                f"Key number {min(misread) + 1:,} of the file is not in "
                f"{self._erasure.dictionary.table.plain}, but a part of its line is, so nothing "
                "was erased. If the file has several columns, name them with --columns. If each "
                "whole line is a key, give --id COL:string."
            )
        return entries

    def erase(self, entries: list[dict[str, Any]], *, source_is_clean: bool) -> None:
        """Each step may be repeated. Reruns are barred first, in case a later step fails."""
        dictionary = self._erasure.dictionary
        search = Holders(self._live, dictionary)
        holders = search.find()
        self.remaining += search.unreadable
        newly_erased = len({entry["dense_id"] for entry in entries})
        (counted,) = self._live.ask(count_erased(dictionary))
        self.cleared.append(dictionary.table.plain)
        for holder in holders:
            is_own = holder.name == search.own_name
            if holder.columns(Use.YES):
                staged = self._staged_days(holder, Use.YES)
                total = counted["erased"] + newly_erased
                self._record(holder, staged, total, newly_erased > 0, is_own and source_is_clean)
                self._empty_stage(holder, staged, wholly=is_own)
        self.run(self._erasure.erase_entries(sorted({entry["batch"] for entry in entries})))
        for holder in holders:
            self._clear_exports(holder)
            if holder.stage and self._staged_days(holder, Use.MAYBE):
                self.remaining.append(holder.stage.plain)

    def _staged_days(self, holder: Holder, use: Use) -> list[str]:
        if holder.stage is None or not holder.columns(use):
            return []
        return self._days(self._erasure.staged_days(holder.stage, holder.columns(use)))

    def _record(
        self, holder: Holder, staged: list[str], total: int, is_new: bool, source_is_clean: bool
    ) -> None:
        """`total` is how many entries the dictionary will have lost."""
        days, columns = holder.days, holder.columns(Use.YES)
        records = read_records(self._live, days.name)
        is_recorded = all(recorded_erasures(records, column) >= total for column in columns)
        if is_recorded and not is_new and not source_is_clean:
            return
        old_days = [int(day) for day in (*records, *staged) if day.isdigit()]
        blocked = NO_DAY if source_is_clean else max([last_old_day(records), *old_days])
        self.run([record_erasure(days, dict.fromkeys(columns, total), blocked)])

    def _empty_stage(self, holder: Holder, staged: list[str], *, wholly: bool) -> None:
        """Another job may be running, so it loses only the days that hold a key."""
        if holder.stage is None:
            return
        if wholly:
            staged = [partition["ds"] for partition in self._live.runner.partitions(holder.stage)]
        self.run(drop_days(holder.stage, staged))
        self.cleared.append(holder.stage.plain)

    def _clear_exports(self, holder: Holder) -> None:
        """Where an export may list another dictionary's keys, the dense ID must match as well."""
        for export in holder.exports:
            if export.uses <= {Use.NO}:
                continue
            by_id = export.uses != {Use.YES}
            days = self._days(self._erasure.exported_days(export.table, by_id=by_id))
            if Use.YES in export.uses:
                self.run(
                    self._erasure.erase_exported(export.table, export.schema, days, by_id=by_id)
                )
                self.cleared.append(export.table.plain)
            elif days:
                self.remaining.append(export.table.plain)
