"""Sizes that are measured in a warehouse, or asked of a project."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from statistics import median_low
from typing import TYPE_CHECKING

from ..core import InputError, McbitmapError, Runner, Schema, Script, Step, TableName, identifier
from ..core.query import Select
from ..core.render import render
from ..core.settings import FULL_SCAN
from ..dialect.catalog import Catalog
from ..rollup.cache import BITMAPS, Need
from ..rollup.cache.layout import ROW_COUNT
from ..rollup.nightly.description.periods import parse_day
from ..workspace.made_up import Calculator
from ..workspace.nodes import Night
from ..workspace.scans import Scan
from ..workspace.sizes import WHOLE, Extent, Shape, Sizes
from ..workspace.tables import (
    EVERY_ROW,
    Partition,
    equal_to,
    partition_constant,
    settings_for,
)

if TYPE_CHECKING:
    import pyarrow as pa

    from ..deploy import Project

_RECENT_DAYS = 7
_MOST_LOCAL_PROBES, _MOST_PROJECT_PROBES = 40, 8  # for one table and kind of cache
_MOST_ROWS = 2_000_000  # that are compressed to learn a column's size

_Outline = tuple[frozenset[str], frozenset[str]]  # the SQL of a cache's cells, and of its keys


class MeasuredSizes(Sizes, ABC):
    """A usual day is the middle one in size of the last few. `missing` are tables with no rows."""

    is_measured = True

    def __init__(self, runner: Runner, catalog: Catalog, calculator: Calculator, night: Night):
        super().__init__(catalog, calculator, night)
        self._runner = runner
        self.missing: set[str] = set()
        self._tables: dict[str, tuple[Schema | None, Extent, str]] = {}
        self._rows: dict[str, float] = {}
        self._bytes: dict[tuple[str, str], float] = {}
        self._shapes: dict[tuple[str, str], dict[_Outline, Shape]] = defaultdict(dict)

    @abstractmethod
    def _row_counts(self, table: str, schema: Schema) -> dict[Partition, int]:
        """For each partition, or at least each one's size beside the others."""

    @abstractmethod
    def _measure_column(self, table: str, column: str) -> float: ...

    def rows(self, table: str) -> float:
        self._table(table)
        return self._rows[table]

    def column_bytes(self, table: str, column: str) -> float:
        if (table, column) not in self._bytes:
            schema = self._table(table)[0]
            is_stored = schema and column in schema.columns and self._rows[table]
            self._bytes[table, column] = self._measure_column(table, column) if is_stored else 0
        return self._bytes[table, column]

    def shape(self, need: Need) -> Shape:
        """What was not probed lies between the probes of fewer cells and those of more."""
        known, (cells, keys) = self._shapes[need.table, need.kind], _outline(need)
        if (cells, keys) in known:
            return known[cells, keys]
        finer = [shape for (c, k), shape in known.items() if c >= cells and k >= keys]
        coarser = [shape for (c, k), shape in known.items() if c <= cells and k <= keys]
        if not (finer or coarser):
            return super().shape(need)
        rows = self.rows(need.table)
        least = max(coarser or finer, key=lambda shape: shape.cells)
        most = min(
            finer, key=lambda shape: shape.cells, default=Shape(rows, rows, rows, least.keys)
        )
        return (
            most
            if not coarser
            else replace(
                most,
                cells=(least.cells * most.cells) ** 0.5,
                cell_keys=(least.cell_keys * most.cell_keys) ** 0.5,
            )
        )

    def probe(self, need: Need) -> None:
        """Counts a usual day's cells and keys. One that fails leaves them to be guessed."""
        schema, extent, day = self._table(need.table)
        known = self._shapes[need.table, need.kind]
        if not schema or not self._rows[need.table] or _outline(need) in known:
            return
        if need.day.columns[0] != extent.day_column:
            return
        value = partition_constant(schema, extent.day_column, day)
        with suppress(McbitmapError):
            probe = need.size_probe(value) + Script()
            (counts,) = self._runner.query(replace(probe, settings=FULL_SCAN)).to_pylist()
            if counts["source_rows"]:
                self._rows[need.table] = counts["source_rows"]
                known[_outline(need)] = Shape(*counts.values())

    def _extents(self, scan: Scan) -> list[Extent]:
        return [self._table(scan.table)[1]]

    def _usual_day(self, table: str, items: Sequence[str]) -> Select:
        schema, extent, day = self._table(table)
        assert schema
        where = equal_to(schema, {extent.day_column: day}) if extent.day_column else EVERY_ROW
        return Select(items, TableName.parse(table), where=[where])

    def _step(self, table: str, query: Select, tail: str = "") -> Step:
        schema = self._table(table)[0]
        assert schema
        return Step(f"Measure {table}", render(query) + tail, settings_for(schema))

    def _table(self, table: str) -> tuple[Schema | None, Extent, str]:
        """Its schema, its partitions, and its usual day."""
        if table not in self._tables:
            schema, counts = None, {}
            with suppress(McbitmapError):  # such as a name with a variable, or no permission
                schema = self._runner.schema(table) if "$" not in table else None
                counts = self._row_counts(table, schema) if schema and not schema.view else {}
            extent, day, self._rows[table] = WHOLE, "", float(sum(counts.values()))
            if not self._rows[table]:
                self.missing.add(table)
            elif schema and schema.partition_columns:
                extent, day, self._rows[table] = self._extent(schema, counts)
            self._tables[table] = schema, extent, day
        return self._tables[table]

    def _extent(self, schema: Schema, counts: dict[Partition, int]) -> tuple[Extent, str, float]:
        names, partitions = list(schema.partition_columns), sorted(counts)
        level = max(range(len(names)), key=lambda at: sum(bool(_day(p[at])) for p in partitions))
        by_day: Counter[str] = Counter()
        for values, count in counts.items():
            by_day[values[level]] += count
        days = sorted(day for day, count in by_day.items() if count)
        days = [day for day in days if _day(day)] or days
        if night := self._night.day:
            days = [day for day in days if (_day(day) or night) <= night] or days
        usual = median_low((by_day[day], day) for day in days[-_RECENT_DAYS:])[1]
        shares = tuple(counts[values] / by_day[usual] for values in partitions)
        levels = tuple(schema.partition_columns.items())
        extent = Extent(levels, tuple(partitions), shares, names[level], _day(days[-1]))
        return extent, usual, by_day[usual]


class LocalSizes(MeasuredSizes):
    """Columns are compressed as a columnar file would hold them."""

    def __init__(self, runner: Runner, catalog: Catalog, calculator: Calculator, night: Night):
        super().__init__(runner, catalog, calculator, night)
        self._keys_in_range: dict[object, float] = {}

    def shape(self, need: Need) -> Shape:
        if len(self._shapes[need.table, need.kind]) < _MOST_LOCAL_PROBES:
            self.probe(need)
        return super().shape(need)

    def exact_shape(self, need: Need) -> Shape:
        self.probe(need)
        return super().shape(need)

    def stored_bytes(self, need: Need, *, exact: bool = False) -> dict[str, float]:
        sizes = super().stored_bytes(need, exact=exact)
        if exact and self.rows(need.table):
            cells = [cell.sql for cell in need.cells]
            parts = {sql: sql for sql in (*cells, *(total.sql for total in need.totals))}
            parts[ROW_COUNT] = "COUNT(*)"
            items = [f"{sql} AS `c{at}`" for at, sql in enumerate(parts.values())]
            query = replace(self._usual_day(need.table, items), group_by=cells)
            with suppress(McbitmapError):
                measured = self._compressed(need.table, query, self.exact_shape(need).cells)
                sizes |= dict(zip(parts, measured, strict=True))
        return sizes

    def keys_in_range(self, need: Need, days: float) -> float:
        schema, extent, _ = self._table(need.table)
        key = need.table, need.keys, round(days)
        if key not in self._keys_in_range and schema and extent.day_column and need.kind == BITMAPS:
            recent = extent.last(max(round(days), 1), frozenset(range(len(extent.partitions))))
            day = min(extent.days[at] or "" for at in recent)
            first = partition_constant(schema, extent.day_column, day)
            counts = " + ".join(f"COUNT(DISTINCT {one.sql})" for one in need.keys)
            where = f"{identifier(extent.day_column)} >= {first}"
            with suppress(McbitmapError):
                rows = self._query(need.table, Select([counts], need.source, where=[where]))
                self._keys_in_range[key] = rows[0][0].as_py()
        return self._keys_in_range.get(key) or super().keys_in_range(need, days)

    def _row_counts(self, table: str, schema: Schema) -> dict[Partition, int]:
        levels = list(map(identifier, schema.partition_columns))
        query = Select([*levels, "COUNT(*)"], TableName.parse(table), group_by=levels)
        rows = self._runner.query(Script((Step(table, render(query), settings_for(schema)),)))
        listed = zip(*(column.to_pylist() for column in rows.columns), strict=True)
        return {tuple(map(str, values)): count for *values, count in listed}

    def _measure_column(self, table: str, column: str) -> float:
        query = self._usual_day(table, [identifier(column)])
        return self._compressed(table, query, self.rows(table))[0]

    def _query(self, table: str, query: Select, tail: str = "") -> pa.Table:
        return self._runner.query(Script((self._step(table, query, tail),)))

    def _compressed(self, table: str, query: Select, count: float) -> list[float]:
        """The bytes of each of the query's columns, if it has `count` rows."""
        from pyarrow.parquet import write_table

        rows, sizes = self._query(table, query, f"\nLIMIT {_MOST_ROWS}"), []
        for position in range(rows.num_columns):
            file = io.BytesIO()
            write_table(
                rows.select([position]),
                file,
                compression="zstd",
                compression_level=3,
                store_schema=False,
            )
            sizes.append(file.tell() * count / max(len(rows), 1))
        return sizes


class ProjectSizes(MeasuredSizes):
    """Bytes are the service's own estimates, which cost nothing. Only `probe` runs a query."""

    _runner: Project

    def __init__(self, runner: Project, catalog: Catalog, calculator: Calculator, night: Night):
        super().__init__(runner, catalog, calculator, night)
        self.asked: dict[tuple[str, str], dict[_Outline, Need]] = defaultdict(dict)

    def shape(self, need: Need) -> Shape:
        self.asked[need.table, need.kind].setdefault(_outline(need), need)
        return super().shape(need)

    def probes(self, chosen: Sequence[Need]) -> list[Need]:
        """The caches that were chosen, and the first few that were asked about."""
        first = (
            n for asked in self.asked.values() for n in list(asked.values())[:_MOST_PROJECT_PROBES]
        )
        unique = {(need.table, need.kind, _outline(need)): need for need in (*chosen, *first)}
        return [need for need in unique.values() if self.rows(need.table)]

    def _row_counts(self, table: str, schema: Schema) -> dict[Partition, int]:
        """Until a probe has counted them, every partition has as many rows."""
        listed = self._runner.partitions(table) if schema.partition_columns else [{}]
        return {tuple(values.values()): 1_000_000 for values in listed}

    def _measure_column(self, table: str, column: str) -> float:
        schema, extent, _ = self._table(table)
        assert schema
        try:
            step = self._step(table, self._usual_day(table, [identifier(column)]))
            if estimated := self._runner.estimate(step).input_bytes:
                return estimated
        except McbitmapError:  # the table's size is then shared out by the columns' usual widths
            pass
        share = self._width(table, column) / sum(self._width(table, c) for c in schema.columns)
        return (schema.bytes or 0) * share / sum(extent.shares)


def _outline(need: Need) -> _Outline:
    return frozenset(cell.sql for cell in need.cells), frozenset(key.sql for key in need.keys)


def _day(value: str) -> date | None:
    try:
        return date.fromisoformat(parse_day(value))
    except InputError:
        return None
