"""A table's definition, and where its rows are.

Each write makes one segment: a DuckDB table with the rows of one or more partitions. Overwriting
a partition adds a segment and drops the old one, so its cost does not depend on the rest.
DuckDB plans each segment apart, so small ones are gathered into one as they pile up.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core import InputError, limits
from ..core.errors import did_you_mean
from ..files import duck
from .sql import types

Partition = tuple[str, ...]  # its values as text; () for an unpartitioned table's rows


class Version(NamedTuple):
    """What a partition held when it last changed."""

    stamp: str
    bytes: int | None


@dataclass(frozen=True)
class Segment:
    name: str
    static: Partition  # the leading partition values, which all its rows share and do not store
    partitions: frozenset[Partition]
    small: bool = False  # or gathered from small ones


@dataclass(frozen=True)
class Table:
    name: str
    columns: Mapping[str, str]
    partition_columns: Mapping[str, str] = field(default_factory=dict)
    clustered: bool = False
    partitions: frozenset[Partition] = frozenset()  # empty ones too
    segments: tuple[Segment, ...] = ()
    attached: bool = False  # a view of a file or data frame, for this connection only
    not_null: Sequence[str] = ()
    defaults: Mapping[str, str] = field(default_factory=dict)  # as SQL
    view: str = ""  # its query, if it is a view
    versions: Mapping[Partition, Version] = field(default_factory=dict)  # oldest write first

    def __post_init__(self) -> None:
        limits.check(len(self.columns), limits.MAX_COLUMNS, "columns", "Split the table.")
        levels, count = len(self.partition_columns), len(self.partitions)
        limits.check(levels, limits.MAX_PARTITION_LEVELS, "partition levels", "Use fewer.")
        limits.check(count, limits.MAX_PARTITIONS, "partitions", "Partition by something coarser.")
        if not self.columns:
            raise InputError(f"{self.name} needs a column besides its partition columns.")
        for column, type_ in self.partition_columns.items():
            if types.plain(type_) not in ("STRING", *types.INTEGERS):
                raise InputError(
                    f"The partition column {column} is {type_}: expected STRING or an integer type."
                )

    @property
    def all_columns(self) -> dict[str, str]:
        return {**self.columns, **self.partition_columns}

    def check_column(self, column: str) -> None:
        if column not in self.all_columns:
            raise InputError(
                f"{self.name} has no column {column}.{did_you_mean(column, self.all_columns)}"
            )

    def check_appendable(self) -> None:
        if self.clustered:
            raise InputError(f"{self.name} is clustered, so it takes only INSERT OVERWRITE.")

    def filled_partitions(self) -> set[Partition]:
        return {partition for segment in self.segments for partition in segment.partitions}

    def size(self) -> int | None:
        sizes = [version.bytes for version in self.versions.values()]
        if self.view or self.attached or None in sizes:
            return None
        return sum(size or 0 for size in sizes)

    def scan(self) -> str:
        """The rows, for a FROM clause. DuckDB skips the segments that a filter rules out."""
        if not self.segments:
            nulls = ", ".join(_constant(None, *column) for column in self.all_columns.items())
            return f"(SELECT {nulls} WHERE FALSE)"
        return _union([self.scan_of(segment) for segment in self.segments])

    def scan_of(self, segment: Segment) -> str:
        static = dict(zip(self.partition_columns, segment.static, strict=False))
        columns = (
            _constant(static[column], column, type_) if column in static else duck.name(column)
            for column, type_ in self.all_columns.items()
        )
        return f"(SELECT {', '.join(columns)} FROM {duck.name(segment.name)})"

    def to_json(self) -> str:
        segments = [vars(segment) for segment in self.segments]
        parts = {key: part for key, part in vars(self).items() if part}
        parts["versions"] = list(self.versions.items())
        return json.dumps(
            parts | {"partitions": self.partitions, "segments": segments}, default=sorted
        )

    @classmethod
    def from_json(cls, text: str) -> Table:
        parts = json.loads(text)
        parts["partitions"] = frozenset(map(tuple, parts["partitions"]))
        parts["segments"] = tuple(
            Segment(
                each["name"],
                tuple(each["static"]),
                frozenset(map(tuple, each["partitions"])),
                each.get("small", False),
            )
            for each in parts["segments"]
        )
        if "versions" in parts:
            parts["versions"] = {tuple(key): Version(*each) for key, each in parts["versions"]}
        else:  # format 1, where a segment's random name is the only trace of a write
            held = parts["partitions"] if parts.get("partition_columns") else [()]
            parts["versions"] = dict.fromkeys(held, Version("empty", 0))
            for segment in parts["segments"]:
                version = Version(segment.name.rpartition("#")[2], None)
                parts["versions"] |= dict.fromkeys(segment.partitions, version)
        return cls(**parts)


def _constant(value: str | None, column: str, type_: str) -> str:
    sql = "NULL" if value is None else duck.text(value)
    return f"CAST({sql} AS {types.in_duckdb(type_)}) AS {duck.name(column)}"


def _union(selects: Sequence[str]) -> str:
    """Joined by halves, since DuckDB limits the depth of a query."""
    half = len(selects) // 2
    return f"({_union(selects[:half])} UNION ALL {_union(selects[half:])})" if half else selects[0]
