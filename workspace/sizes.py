"""How many compressed bytes a read takes. Here every size is assumed; a subclass measures them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

from ..core import InputError, Script, Step
from ..dialect.catalog import Catalog
from ..dialect.lexer import code
from ..dialect.types import family
from ..dialect.variables import bind
from ..rollup.cache import BITMAPS, Cache, Need, Stored
from ..rollup.cache import layout as cache_columns
from .made_up import Calculator, Row
from .nodes import ANY_DAY, Night, Node
from .scans import EVERY_COLUMN, Filter, Scan

_ROWS_A_DAY, _KEYS_A_DAY, _VALUES, _NEW_KEYS = 1_000_000, 100_000, 20, 0.35
_CELLS_A_DIMENSION = 1.3  # how many of a dimension's values one key has in a day
_KEY_BYTES, _NUMBER_BYTES, _DIMENSION_BYTES, _COUNT_BYTES = 16, 4, 1, 0.5
_ID_BYTES = 2.5
_CALENDAR_DAYS, _UNKNOWN_RANGE, _UNKNOWN_COLUMNS = 400, 30, 10
# A name may guess at a cost.
_LIKE_A_KEY = re.compile(
    r"(user|item|sku|spu|goods|product|order|device|session)_?(id|no)?$|^u?id$"
)
_LIKE_A_DAY = re.compile(r"(^|_)(ds|dt|pt)$|date|day")

ASSUMED = (
    "No table sizes are known, so these ratios are guesses for a typical table of events.\n"
    "Give --local or --project to measure them."
)


@dataclass(frozen=True)
class Shape:
    """One day: its rows, the cache's cells, the pairs of cell and key, and the keys."""

    rows: float
    cells: float
    cell_keys: float
    keys: float


@dataclass(frozen=True, eq=False)
class Extent:
    """A table's partitions, oldest day first, each with its share of a usual day's rows."""

    levels: tuple[tuple[str, str], ...]
    partitions: tuple[Row, ...]
    shares: tuple[float, ...]
    day_column: str = ""
    last_day: date | None = None

    @cached_property
    def days(self) -> list[str | None]:
        """That of each partition."""
        names = [name for name, _ in self.levels]
        return [
            row[names.index(self.day_column)] if self.day_column else "" for row in self.partitions
        ]

    def last(self, count: int, among: frozenset[int]) -> frozenset[int]:
        """The partitions of the latest few days."""
        kept = set(sorted({self.days[at] or "" for at in among})[-count:])
        return frozenset(at for at in among if self.days[at] in kept)


WHOLE = Extent((), ((),), (1.0,))


@dataclass(frozen=True)
class Read:
    """Which partitions a scan reads, and how many usual days those make."""

    partitions: frozenset[int]
    days: float
    extent: Extent


class Sizes:
    is_measured = False

    def __init__(self, catalog: Catalog, calculator: Calculator, night: Night) -> None:
        self.catalog, self._calculator, self._night = catalog, calculator, night
        self._keys: set[tuple[str, str]] = set()
        self._reads: dict[object, Read] = {}
        self._calendars: dict[object, Extent] = {}
        self._sources: dict[str, Need] = {}
        self._own_bytes: dict[str, Mapping[str, float]] = {}

    def note_keys(self, needs: Iterable[Need]) -> None:
        """A column that is counted more often than it is grouped by is taken to be a key."""
        votes: Counter[tuple[str, str]] = Counter()
        for need in needs:
            for part in {*need.cells, *need.keys}:
                for column in part.columns:
                    votes[need.table, column] += 1 if _is_key(part, need) else -1
        self._keys |= set(+votes)

    def add_cache(self, cache: Cache, days: float) -> None:
        """From now on, reads of the cache's tables have a size."""
        layout, need = cache.layout, cache.need
        values = self.stored_bytes(need, exact=True)
        named = {name: values[cell.sql] for name, cell in layout.cells.items()}
        named |= {name: values[total.sql] for name, total in layout.totals.items()}
        named[cache_columns.ROW_COUNT] = values[cache_columns.ROW_COUNT]
        self._sources[cache.name] = need
        self._own_bytes[cache.name] = named | {n: values[key.sql] for n, key in layout.keys.items()}
        self._own_bytes[layout.nights.plain] = {}
        if cache.kind == BITMAPS:
            self._own_bytes[layout.numbering.plain] = self.numbering_bytes(need, days)

    def read(self, scan: Scan, node: Node, day_column: str = "") -> Read:
        """With `day_column`, filters on other partition columns remove nothing, as in a cache."""
        if need := self._sources.get(scan.table):
            return self.read(replace(scan, table=need.table), node, need.day.columns[0])
        if scan.table in self._own_bytes:
            return Read(frozenset([0]), 1, WHOLE)
        key = scan.table, scan.filters, day_column, tuple(node.parameters.items())
        if key not in self._reads:
            found = [self._read(one, scan, node, day_column) for one in self._extents(scan)]
            # Compared with days of the other spelling, a range takes in nothing or whole years.
            fitting = [one for one in found if one.partitions] or found
            self._reads[key] = min(fitting, key=lambda one: one.days)
        return self._reads[key]

    def scanned_bytes(self, scan: Scan) -> dict[str, float]:
        """For a usual day, those of each column that is read."""
        if scan.table in self._own_bytes:
            own = self._own_bytes[scan.table]
            return {name: size for name, size in own.items() if scan.columns & {name, EVERY_COLUMN}}
        schema = self.catalog.find(scan.table)
        if schema and schema.columns:
            names = [name for name in schema.columns if scan.columns & {name, EVERY_COLUMN}]
        elif EVERY_COLUMN in scan.columns:
            names = [*sorted(scan.columns), *map(str, range(_UNKNOWN_COLUMNS))]
        else:
            names = sorted(scan.columns - {self._day_column(scan)})
        return {name: self.column_bytes(scan.table, name) for name in names}

    def rows(self, table: str) -> float:
        """Of a usual day, or of all of a table that has no days. It is 0 if that is not known."""
        return _ROWS_A_DAY

    def column_bytes(self, table: str, column: str) -> float:
        """Likewise."""
        return _ROWS_A_DAY * self._width(table, column)

    def shape(self, need: Need) -> Shape:
        """It may be a guess, since a plan asks about many that it will not use."""
        rows = self.rows(need.table)
        keys = rows * _KEYS_A_DAY / _ROWS_A_DAY
        dimensions = [cell for cell in need.cells if not _is_key(cell, need)]
        fine = sum(self._has_many_values(need.table, cell) for cell in dimensions)
        coarse = len(dimensions) - fine
        counted = len({key.columns for key in need.keys})
        with_keys = min(keys * _CELLS_A_DIMENSION**coarse, rows)
        cells = min(_VALUES**coarse, with_keys if counted else rows)
        if fine + min(counted, 1 if need.kind == BITMAPS else 2) > 1:
            cells = with_keys = rows
        elif fine or (counted and need.kind != BITMAPS):
            cells = with_keys
        pairs = with_keys * counted if need.kind == BITMAPS else cells
        return Shape(rows, cells, pairs, keys * counted)

    def exact_shape(self, need: Need) -> Shape:
        return self.shape(need)

    def stored_bytes(self, need: Need, *, exact: bool = False) -> dict[str, float]:
        """For one day of a cache, by the SQL of each cell, total and key, and the count of rows."""
        shape = self.exact_shape(need) if exact else self.shape(need)
        sizes = {cell.sql: self._cell_bytes(need, cell, shape) for cell in need.cells}
        for total in need.totals:
            is_count = not total.columns or total.measure.function in ("COUNT", "COUNT_IF")
            sizes[total.sql] = shape.cells * (_COUNT_BYTES if is_count else _NUMBER_BYTES)
        if need.kind == BITMAPS:
            each_key = 2 * shape.cell_keys / max(len(need.keys), 1) + 8 * shape.cells
            sizes |= {key.sql: each_key for key in need.keys}
        return sizes | {cache_columns.ROW_COUNT: shape.cells * _COUNT_BYTES}

    def numbering_bytes(self, need: Need, days: float) -> dict[str, float]:
        shape, keys = self.shape(need), self.keys_in_range(need, days)
        one_each = Shape(shape.rows, shape.keys, shape.keys, shape.keys)
        widths = [self._cell_bytes(need, key, one_each) / max(shape.keys, 1) for key in need.keys]
        return {
            cache_columns.KEY: keys * max(widths, default=0),
            cache_columns.DENSE_ID: keys * _ID_BYTES,
            cache_columns.NEW_KEY: shape.keys * max(widths, default=0),
            cache_columns.LAST_DAY: keys * _COUNT_BYTES,
            cache_columns.FREE_ID: shape.keys * _ID_BYTES,
        }

    def keys_in_range(self, need: Need, days: float) -> float:
        return self.shape(need).keys * (1 + _NEW_KEYS * max(days - 1, 0))

    def _cell_bytes(self, need: Need, cell: Stored, shape: Shape) -> float:
        in_source = sum(self.column_bytes(need.table, column) for column in cell.columns)
        width = in_source / max(shape.rows, 1)
        if _is_key(cell, need):  # the source's repeats of a key compress, and a cache has few
            width = max(width, min(in_source / max(shape.keys, 1), _KEY_BYTES))
        elif not cell.is_column:
            width = min(width, _DIMENSION_BYTES)
        return min(width * shape.cells, in_source)

    def _has_many_values(self, table: str, cell: Stored) -> bool:
        if not cell.is_column:
            return family(cell.type) in ("DOUBLE", "DECIMAL", "DATETIME", "TIMESTAMP")
        return self._width(table, cell.columns[0]) > _DIMENSION_BYTES

    def _width(self, table: str, column: str) -> float:
        if (table, column) in self._keys or _LIKE_A_KEY.search(column):
            return _KEY_BYTES
        schema = self.catalog.find(table)
        kind = family(schema.columns.get(column, "")) if schema else ""
        is_fine = kind in ("DOUBLE", "DECIMAL", "DATETIME", "TIMESTAMP")
        return _NUMBER_BYTES if is_fine else _DIMENSION_BYTES

    def _extents(self, scan: Scan) -> list[Extent]:
        """A year of days, in each spelling that the table may have."""
        column, schema = self._day_column(scan), self.catalog.find(scan.table)
        if not column:
            return [WHOLE]
        type_ = schema.partition_columns.get(column, "STRING") if schema else "STRING"
        spellings = ["%Y%m%d", "%Y-%m-%d"] if family(type_) == "STRING" else ["%Y%m%d"]
        last = self._night.day or _last_named_day(scan.filters) or ANY_DAY
        for spelling in spellings:
            if (key := (column, type_, last, spelling)) not in self._calendars:
                days = [last - timedelta(back) for back in reversed(range(_CALENDAR_DAYS))]
                rows = tuple((day.strftime(spelling),) for day in days)
                self._calendars[key] = Extent(
                    ((column, type_),), rows, (1.0,) * len(rows), column, last
                )
        return [self._calendars[column, type_, last, spelling] for spelling in spellings]

    def _day_column(self, scan: Scan) -> str:
        schema = self.catalog.find(scan.table)
        if schema and schema.columns:
            levels = list(schema.partition_columns)
            return next(filter(_LIKE_A_DAY.search, levels), levels[0] if levels else "")
        filtered = sorted(column for one in scan.filters for column in one.columns)
        return next(filter(_LIKE_A_DAY.search, filtered), "")

    def _read(self, extent: Extent, scan: Scan, node: Node, day_column: str) -> Read:
        levels = {day_column} if day_column else {name for name, _ in extent.levels}
        kept, most_days = frozenset(range(len(extent.partitions))), 0
        for one in scan.filters:
            if one.columns <= levels and extent.levels:
                passing = self._passing(extent, one, node)
                if passing is not None:
                    kept &= passing
                elif extent.day_column in one.columns:  # as with MAX_PT, or an unknown variable
                    keys = {word.key for word in code(one.sql)}
                    is_range = keys & {"BETWEEN", ">", ">=", "<", "<="}
                    most_days = min(most_days or _UNKNOWN_RANGE, _UNKNOWN_RANGE if is_range else 1)
        kept = extent.last(most_days, kept) if most_days else kept
        return Read(kept, sum(extent.shares[at] for at in kept), extent)

    def _passing(self, extent: Extent, one: Filter, node: Node) -> frozenset[int] | None:
        night = replace(self._night, day=self._night.day or extent.last_day or ANY_DAY)
        try:
            values = replace(node, sql=one.sql).values(self.catalog, night)
            (step,) = bind(Script((Step("", one.sql),)), values).steps
        except InputError:
            return None
        if "SELECT" in {word.key for word in code(step.sql)}:
            return None
        return self._calculator.passing(extent.levels, extent.partitions, step.sql)


def _is_key(cell: Stored, need: Need) -> bool:
    """A cache of rows may hold the column that a key is worked out from."""
    return cell in need.keys or (
        cell.is_column and any(cell.columns == k.columns for k in need.keys)
    )


def _last_named_day(filters: Iterable[Filter]) -> date | None:
    """For a script that names its days outright, and has no variable."""
    text = " ".join(one.sql for one in filters)
    named = re.findall(r"\b(20\d\d)-?(0[1-9]|1[0-2])-?[0-3]\d\b", text)
    if "$" in text or not named:
        return None
    year, month = map(int, max(named))
    return date(year, month, 28) + timedelta(4)
