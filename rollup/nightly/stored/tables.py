"""A job's tables, each partitioned by `ds`.

A table only ever gains columns, at its end. INSERT goes by position, so a job that has changed
needs SQL that was written for its tables as they are.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from ....core import InputError, Schema, Step, TableName, identifier
from ....core.ddl import create_table
from ....core.faults import guard_arm
from ....core.limits import LONGEST_LIFECYCLE
from ....core.query import Insert, Query, Select, UnionAll
from ....core.settings import DECIMAL_SETTINGS
from ....core.text import aliased
from ...columns import GROUPING_ID, GROUPING_NAMES, mark_columns
from ..description.job import Job
from ..description.windows import BY_MONTHS
from . import layout

FORMAT_VERSION = 2
IS_THIS_FORMAT = f"`format_version` = {FORMAT_VERSION}"
STAGE_LIFECYCLE = 3  # staged rows hold raw keys
TOTALS = "*"  # the `id_column` of a cell's counts and sums


@dataclass(frozen=True)
class Table:
    name: TableName
    columns: Mapping[str, str]
    comment: str
    lifecycle: int

    @property
    def schema(self) -> Schema:
        return Schema(self.columns, {"ds": "STRING"})

    def create(self) -> Step:
        sql = create_table(self.name, self.schema, self.comment, self.lifecycle)
        return Step(f"Create {self.name.plain}", sql)

    @property
    def names(self) -> list[str]:
        return [*self.columns, "ds"]

    def rows(self, values: Mapping[str, str], query: Select | None = None) -> Select:
        """`query` with this table's columns for its items. Those not in `values` are NULL."""
        items = [aliased(values.get(name, "NULL"), name) for name in self.names]
        return replace(query or Select([]), items=items)

    def copy(self, changed: Mapping[str, str], query: Select) -> Select:
        """The same for a query on its own rows, as `t`. Other columns keep their values."""
        values = {name: f"t.{identifier(name)}" for name in self.names}
        return self.rows(values | dict(changed), replace(query, source=self.name, alias="t"))

    def overwrite(self, *queries: Query, faults: Sequence[Query] = ()) -> Insert:
        """Replaces each day for which the queries have a row, unless a fault fails the job."""
        arms = [*queries, guard_arm(faults, self.names)] if faults else queries
        return Insert(self.name, UnionAll(arms), ["`ds`"])


@dataclass(frozen=True)
class Tables:
    """`months` is there only if a window needs it."""

    job: Job
    stage: Table
    bitmaps: Table
    days: Table
    months: Table | None
    result: Table

    @classmethod
    def of(cls, job: Job, existing: Mapping[TableName, Schema] | None = None) -> Tables:
        """The tables as a new job has them, or as those that exist will be once they fit it."""

        def table(suffix: str, comment: str, lifecycle: int, **columns: str) -> Table:
            name = job.table(suffix)
            schema = (existing or {}).get(name)
            if schema:
                _check_own(name, schema, columns)
                columns = {**schema.columns, **columns}
            return Table(name, columns, comment, lifecycle)

        dimensions = {name: one.type.upper() for name, one in job.rollup.dimensions.items()}
        marks = {name: "BIGINT" for id in job.id for name in mark_columns(id.column)}
        totals = {name: job.results[name].stored_type for name in job.totals}
        record = {"format_version": "BIGINT", "layout": "STRING", "revision": "BIGINT"}
        record |= {"source_rows": "BIGINT", **marks}
        staged = {"id_column": "STRING", **dimensions, "source_key": "STRING", "dense_id": "BIGINT"}
        staged |= {"source_rows": "BIGINT", **totals}
        staged |= dict.fromkeys(job.filtered_sets, "BOOLEAN")
        staged |= {"layout": "STRING", **marks}
        # Totals have a column of their own, so that reading them reads none of the cells' bytes.
        stored = {"row_kind": "STRING", "id_column": "STRING", **dimensions, "shard": "BIGINT"}
        stored |= {"ids": "BINARY", "day_ids": "BINARY", **record, **totals}
        if job.newcomers:
            record |= {"id_column": "STRING", "shard": "BIGINT", "day_ids": "BINARY"}
        result = {**dimensions, GROUPING_ID: "BIGINT", "window_days": "BIGINT"}
        result |= {"days_present": "BIGINT", **{k: v.result_type for k, v in job.results.items()}}
        result |= {"window_name": "STRING", "revision": "BIGINT"}
        published = (existing or {}).get(job.result_table)
        if published and first_dimensions(published) != list(dimensions):
            result[GROUPING_NAMES] = "STRING"
        months = table("months", "monthly bitmaps", job.lifecycle, **stored)
        return cls(
            job,
            table("stage", "staged rows", STAGE_LIFECYCLE, **staged),
            table("bitmaps", "daily bitmaps", job.lifecycle, **stored),
            table("days", "record of the days run", LONGEST_LIFECYCLE, **record),
            months if set(job.windows) & set(BY_MONTHS) else None,
            table("uv", "results", job.lifecycle, **result),
        )

    def __iter__(self) -> Iterator[Table]:
        return filter(None, [self.stage, self.bitmaps, self.days, self.months, self.result])

    @property
    def settings(self) -> dict[str, str]:
        """The job's own. A metric that was removed may have left a DECIMAL column."""
        types = (kind for table in self for kind in table.columns.values())
        has_decimals = any(kind.startswith("DECIMAL") for kind in types)
        return (DECIMAL_SETTINGS if has_decimals else {}) | self.job.sql_settings

    @property
    def due(self) -> Table:
        """The List step's table. It holds nothing that lasts, so it is in no layout."""
        columns = {"day": "STRING", "is_due": "BOOLEAN", "seen": "STRING", "is_changed": "BOOLEAN"}
        columns |= {"least_rows": "BIGINT", "is_held": "BOOLEAN"}
        columns |= {"is_affected": "BOOLEAN", "is_read": "BOOLEAN"}
        return Table(self.job.table("due"), columns, "days to store", STAGE_LIFECYCLE)

    @property
    def parts(self) -> dict[str, str]:
        """The layout of a day that is stored now.

        SQL for another number of columns cannot compile, so only their order needs a digest.
        """
        tables = (self.stage, self.bitmaps, self.days, self.result)
        columns = [name for table in tables for name in table.columns]
        sizes = ".".join(str(len(table.columns)) for table in tables)
        return layout.parts(self.job) | {f"columns.{sizes}": layout.digest(columns)}

    @property
    def current_parts(self) -> dict[str, str]:
        """Those, and what a change of the job may replace. Only the job's own record has it."""
        columns = [list(table.columns) for table in self]
        return self.parts | {"job.tables": layout.digest(columns, self.job.grouping.dimensions)}


def first_dimensions(result: Schema) -> list[str]:
    """Those that the result table was made with."""
    return list(takewhile(lambda name: name != GROUPING_ID, result.columns))


def _check_own(name: TableName, schema: Schema, columns: Mapping[str, str]) -> None:
    signs = {"id_column", "layout", "revision", "source_rows", "window_name"}
    own = len(signs & schema.columns.keys()) > 1 and list(schema.partition_columns) == ["ds"]
    if not own:
        raise InputError(
            f"{name.plain} exists, and is not a table of this job. Give the job another name."
        )
    for column, kind in columns.items():
        if schema.columns.get(column, kind) != kind:
            raise InputError(
                f"{name.plain}.{column} is {schema.columns[column]}, and the job now says {kind}. "
                "A stored column cannot change its type: put the type back in the job file, or "
                "give that dimension or metric a new name."
            )


def refuse_own(job: Job, table: TableName) -> None:
    """For a table that a question is to write."""
    own = [job.source_table, *job.own_tables]
    if table.plain.lower() in (one.plain for one in own if one):
        raise InputError(f"{table.plain} belongs to the job {job.name}. Name another table.")
