"""What a job's tables hold, as far as its plan depends on it."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ....core import Schema, TableName
from ...freshness import Seen

JOB_RECORD = "job"  # the `ds` of the record that a change of the job writes


class Record(NamedTuple):
    layout: str
    revision: int
    source_rows: int = 0
    seen: Seen | None = None
    format_version: int | None = None


@dataclass(frozen=True)
class State:
    """The default is for a job whose tables cannot be seen, and are taken to be as a new job's.

    `records` has each partition of `<name>_days`, and `published` the length of each window of the
    result days that matter. `groupings` are the values of `grouping_id_of`, `unsealed` the
    dictionaries with batches to adopt, and `months` the marker of each merged month. `results` are
    the result table's partitions, and `bitmaps` the days whose bitmaps have not expired.
    """

    schemas: Mapping[TableName, Schema] | None = None
    records: Mapping[str, Record] = field(default_factory=dict)
    published: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    groupings: Set[str] = frozenset()
    unsealed: Set[TableName] = frozenset()
    months: Mapping[str, Record] = field(default_factory=dict)
    results: Set[str] = frozenset()
    bitmaps: Set[str] = frozenset()

    @cached_property
    def days(self) -> dict[str, Record]:
        return {ds: record for ds, record in sorted(self.records.items()) if ds.isdigit()}
