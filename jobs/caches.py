"""Plans caches for scripts, and refreshes them through a runner."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache

import pyarrow as pa

from ..core import InputError, McbitmapError, Runner, Script, Step
from ..core.limits import MAX_WRITTEN_DAYS
from ..core.query import Select
from ..core.render import render
from ..core.runner import OnStep
from ..core.text import TableName, partition_value
from ..dialect.catalog import Catalog
from ..dialect.schedule import with_scheduled
from ..dialect.types import family
from ..rewrite import caches
from ..rewrite.caches import Finding
from ..rewrite.context import AUTO, Options
from ..rewrite.script import Rewritten
from ..rollup.backend import Bitmaps
from ..rollup.cache import Cache, Need
from ..rollup.cache.cache import SPARE_DAYS
from ..rollup.cache.staleness import stamped_work, survey
from ..rollup.ranks import Ranks
from .expression_types import expression_types

# A month, quarter or year to date is at its longest on this day.
_LAST_DAY_OF_A_YEAR = date(2024, 12, 31)
_DAYS_TRIED = 1500


def cache_needs(
    sql: str, catalog: Catalog, *, plan: str = AUTO, bitmaps: Bitmaps | None = None
) -> list[Finding]:
    """With the `plan` "bitmap", bitmaps are offered even if the project's edition is not known."""
    return caches.find_needs(sql, _options(plan, bitmaps), catalog)


def shared_cache(
    needs: Sequence[Need], catalog: Catalog, bitmaps: Bitmaps | None = None, python: str = "cp311"
) -> Cache:
    need = Need.merged(needs)
    return Cache(need, longest_range(need, catalog), bitmaps or Bitmaps(), python)


def read_caches(
    sql: str, stored: Sequence[Cache], catalog: Catalog, *, name: str = "a script", plan: str = AUTO
) -> Rewritten:
    """The script that reads those caches where it can, and then takes the ordinary plans."""
    return caches.read_caches(sql, stored, _options(plan, None), catalog, name)


def longest_range(need: Need, catalog: Catalog) -> int | None:
    """How many days back the needed days reach, or None if no end is found."""
    return days_back(need.day.columns[0], need.day.type, need.days, catalog)


def days_back(column: str, type_: str, conditions: Sequence[str], catalog: Catalog) -> int | None:
    """Tries each condition on each day of some years, so that it need not be understood."""
    given = {"bizdate": f"{_LAST_DAY_OF_A_YEAR:%Y%m%d}"}
    lengths = []
    for condition in conditions:
        values = tuple(sorted(with_scheduled(given, catalog.variables, condition).items()))
        lengths.append(_days_back(column, family(type_), condition, values))
    return None if None in lengths else max(filter(None, lengths), default=None)


@lru_cache(maxsize=1024)
def _days_back(
    column: str, type_: str, condition: str, values: tuple[tuple[str, str], ...]
) -> int | None:
    from ..local import Warehouse

    days = [_LAST_DAY_OF_A_YEAR - timedelta(back) for back in range(_DAYS_TRIED)]
    compact = [f"{day:%Y%m%d}" for day in days]
    spellings: dict[str, list[list[object]]] = {
        "STRING": [[*compact], [day.isoformat() for day in days]],
        "BIGINT": [list(map(int, compact))],
        "DATE": [[*days]],
    }
    query = render(Select(["MAX(`days_back`)"], TableName(("days",)), where=[condition]))
    found = []
    for spelled in spellings.get(type_, []):
        with Warehouse() as warehouse:
            warehouse.load("days", pa.table({column: spelled, "days_back": range(_DAYS_TRIED)}))
            try:
                found.append(warehouse.query(query, dict(values))[0][0].as_py())
            except McbitmapError:  # as for a variable that is not known, or the other spelling
                continue
    # Compared with the other spelling, a range takes in nothing or whole years.
    reach = min((back for back in found if back is not None), default=_DAYS_TRIED)
    return reach + 1 if reach < _DAYS_TRIED - 1 else None


def refresh(
    cache: Cache, runner: Runner, variables: Mapping[str, str], on_step: OnStep | None = None
) -> list[str] | None:
    """Stores the needed days that are missing or stale, and gives them.

    If the runner has no stamps for the source, this runs `cache.refresh()` and gives None.
    """
    seen_by = runner.under(cache.settings)
    _check_tables(cache, seen_by)
    # Stamps come before any read, so that none is newer than the rows that it stands for.
    stamps = _stamps(cache, seen_by)
    if stamps is None:
        runner.run(cache.refresh(), variables, on_step)
        return None
    looking = cache.create() + Script((survey(cache.layout, list(stamps)),), cache.settings)
    needed, stale = [], {}
    for row in runner.query(looking, variables, on_step).to_pylist():
        day = row[cache.need.day.columns[0]]
        needed.append(day)
        stamp, has_rows = stamps.get(str(day), ""), row["stored_rows"] > 0
        if (row["seen"] or "") != stamp or (has_rows and (row["is_lost"] or not stamp)):
            stale[str(day)] = stamp
    for start in range(0, len(stale), MAX_WRITTEN_DAYS):
        days = sorted(stale)[start : start + MAX_WRITTEN_DAYS]
        work = stamped_work(cache.layout, {day: stale[day] for day in days}, str(min(needed)))
        runner.run(cache.store(work), variables, on_step)
    if needed:
        runner.run(_expiry(cache, seen_by, min(needed)), variables, on_step)
    return sorted(stale)


def _options(plan: str, bitmaps: Bitmaps | None) -> Options:
    return Options(plan, Ranks(bitmaps or Bitmaps()), types_of=expression_types)


def _check_tables(cache: Cache, runner: Runner) -> None:
    need, source = cache.need, runner.schema(cache.need.source)
    types = {**source.columns, **source.partition_columns} if source else {}
    for one in (need.day, *need.cells):
        if one.is_column and types.get(one.columns[0]) != one.type:
            raise InputError(
                f"{cache.name} expects {need.table} to have the {one.type} column "
                f"{one.columns[0]}, and it does not. Build the scripts again."
            )
    for name, expected in cache.tables.items():
        found = runner.schema(name)
        if found and list(found.columns) != list(expected.columns):
            raise InputError(
                f"The table {name} has other columns than the cache of that name, so nothing was "
                "written to it. Rename that table."
            )


def _stamps(cache: Cache, runner: Runner) -> dict[str, str] | None:
    """One for each day, which changes whenever any of its partitions does."""
    schema, modified = runner.schema(cache.need.source), runner.modified(cache.need.source)
    if schema is None or modified is None:
        return None
    level = list(schema.partition_columns).index(cache.need.day.columns[0])
    parts = defaultdict(list)
    for values, stamp in sorted(modified.items()):
        parts[values[level]].append((values, stamp))
    return {day: hashlib.sha256(repr(its).encode()).hexdigest()[:16] for day, its in parts.items()}


def _expiry(cache: Cache, runner: Runner, first: int | str) -> Script:
    """Drops the days before the first needed one, but for the last few."""
    (column,), as_day = cache.need.day.columns, type(first)
    days = sorted(as_day(partition[column]) for partition in runner.partitions(cache.name))
    expired = [day for day in days if day < first][:-SPARE_DAYS]  # type: ignore[operator]
    if not expired:
        return Script()
    day = cache.layout.day
    listed = ",\n    ".join(f"PARTITION ({day} = {partition_value(str(one))})" for one in expired)
    sql = f"ALTER TABLE {cache.layout.cache} DROP IF EXISTS\n    {listed}"
    return Script((Step(f"Drop the expired days of {cache.name}", sql),), cache.settings)
