"""What a script needs from caches, and the script that reads them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from ..core import Schema
from ..core.query import Select
from ..core.settings import only_tunes
from ..dialect.catalog import Catalog
from ..dialect.depth import with_room
from ..dialect.parser import parse_statement
from ..dialect.spelling import canonical
from ..dialect.statements import query_trees
from ..rollup.cache import BITMAPS, ROWS, Cache, Need
from ..rollup.cache.staleness import guard
from .context import Context, Options
from .reading import Parsed
from .script import Rewritten, in_context, rewrite_script
from .statement import Outcome, outcome_of
from .stored.cache_stores import CacheDraft, CacheStore
from .stored.filters import LIKE_A_DATE, Test, day_condition
from .stored.reader import Reader
from .trees import LeftAloneError

_FULL_SCAN = "odps.sql.allow.fullscan"
_LIKE_A_WHOLE_DATE = re.compile(r"(^|_)(ds|dt|pt)$|date")
_LIKE_A_YEAR = re.compile(r"(^|_)(y|yyyy|year)$")


@dataclass(frozen=True)
class Finding:
    """What one statement needs from a cache of `table`, of each kind, or why it cannot use one."""

    line: int
    table: str
    rows: Need | None = None
    bitmaps: Need | None = None
    reason: str = ""
    bitmaps_reason: str = ""


def find_needs(sql: str, options: Options, catalog: Catalog) -> list[Finding]:
    """For each statement, and each table that it reads which is not known to be unpartitioned."""
    findings = []
    for statement, context in in_context(sql, options, catalog):
        if not query_trees(statement.tree):
            continue
        reader = _CacheReader(statement, context)
        for table in reader.places:
            schema = context.catalog.find(table)
            if not schema or schema.view or schema.partition_columns:
                findings.append(with_room(partial(reader.finding, table)))
    return findings


def read_caches(
    sql: str, caches: Sequence[Cache], options: Options, catalog: Catalog, name: str = "a script"
) -> Rewritten:
    """Each statement reads the first of the caches that can answer it, for each of its tables."""
    used: dict[str, Cache] = {}

    def outcome(statement: Parsed, context: Context) -> Outcome:
        own = _CacheReader(statement, context)
        is_concerned = any(cache.need.table in own.places for cache in caches)
        for reader in own.spellings() if is_concerned else ():
            if answer := with_room(partial(reader.answer, caches)):
                used.update({cache.name: cache for cache in answer[0]})
                return answer[1]
        return outcome_of(statement, context)

    rewritten = rewrite_script(sql, options, catalog, name, outcome)
    # A statement stays as it was if the script would no longer fit a node.
    return replace(rewritten, caches=tuple(used[one] for one in used if one in rewritten.sql))


class _CacheReader(Reader):
    @property
    def _settings(self) -> dict[str, str]:
        own = self.context.own_settings.items()
        return {name: v.strip() for name, v in own if name == _FULL_SCAN or not only_tunes(name)}

    def finding(self, table: str) -> Finding:
        line = self.statement.line
        try:
            rows = self._need(ROWS, table)
        except LeftAloneError as error:
            return Finding(line, table, reason=str(error), bitmaps_reason=str(error))
        for reader in self.spellings():
            try:
                return Finding(line, table, rows, reader._need(BITMAPS, table))
            except LeftAloneError as error:
                reason = str(error)
        return Finding(line, table, rows, bitmaps_reason=reason)

    def answer(self, caches: Sequence[Cache]) -> tuple[list[Cache], Outcome] | None:
        """The caches that it reads, and the new statement."""
        chosen: list[Cache] = []
        replaced = None
        for cache in caches:
            table = cache.need.table
            if table in self.places and all(one.need.table != table for one in chosen):
                with suppress(LeftAloneError):
                    replaced = self._reading([*chosen, cache])
                    chosen.append(cache)
        with suppress(LeftAloneError):
            return (chosen, self._planned(chosen, replaced)) if replaced else None
        return None

    def _planned(self, caches: Sequence[Cache], replaced: Outcome) -> Outcome:
        """The ordinary plans come between the new tables and their guards."""
        guards = partial(self._guards, caches)
        tables = {name: schema for cache in caches for name, schema in cache.tables.items()}
        catalog = self.context.catalog
        catalog = replace(catalog.for_script(), sources=[tables.get, *catalog.sources])
        parsed = replace(self.statement, sql=replaced.sql, tree=parse_statement(replaced.sql))
        planned = outcome_of(parsed, replace(self.context, catalog=catalog))
        try:
            sql = self.guarded(planned.sql, guards)
        except LeftAloneError:
            planned, sql = Outcome(replaced.sql), self.guarded(replaced.sql, guards)
        decisions = [
            self.decision(cache.kind, f"it reads {cache.name} for {cache.need.table}", sql)
            for cache in caches
        ]
        decisions += [decision for decision in planned.decisions if decision.plan]
        return Outcome(sql, decisions, replaced.settings | planned.settings)

    def _need(self, kind: str, table: str) -> Need:
        schema, routes = self.schema(table), self.routes(table)
        day = _day_column(routes, schema)
        draft = CacheDraft(kind, table, schema, day, self.context)
        self.take_note(draft)
        is_range = any(not any(test.pins(day) for test in route) for route in routes)
        need = draft.need([day_condition(one, day) for one in routes], is_range, self._settings)
        whole = [need.day.sql, *(cell.sql for cell in need.cells)]
        if kind == BITMAPS and all(key.sql in whole for key in need.keys):
            raise LeftAloneError("it counts no key that is not also filtered, joined or grouped on")
        self._reading([Cache(need, bitmaps=self.context.options.ranks.bitmaps)])
        return need

    def _check_serves(self, caches: Sequence[Cache]) -> None:
        if self.context.catalog.full_name("cache") != "cache":
            raise LeftAloneError("after USE, it would look for the cache in another project")
        for cache in caches:
            if dict(cache.need.settings) != self._settings:
                raise LeftAloneError(f"{cache.name} is stored under other settings")
            if not self._days(cache).keys() <= set(map(canonical, cache.need.days)):
                raise LeftAloneError(f"{cache.name} may not have all of its days")

    def _days(self, cache: Cache) -> dict[str, str]:
        """The statement's own conditions on the cache's days, by their canonical spelling."""
        (day,) = cache.need.day.columns
        conditions = (day_condition(route, day) for route in self.routes(cache.need.table))
        return {canonical(condition): condition for condition in conditions}

    def _reading(self, caches: Sequence[Cache]) -> Outcome:
        self._check_serves(caches)
        stores = [CacheStore(cache, self.schema(cache.need.table)) for cache in caches]
        functions = {(cache.bitmaps, cache.python) for cache in caches if cache.kind == BITMAPS}
        if len(functions) > 1:
            raise LeftAloneError("its caches have different bitmap functions")
        bitmaps, python = functions.pop() if functions else (None, "")
        return self.replaced(stores, bitmaps, python)

    def _guards(self, caches: Sequence[Cache], columns: Sequence[str]) -> list[Select]:
        return [guard(cache.layout, list(self._days(cache).values()), columns) for cache in caches]


def _day_column(routes: Sequence[list[Test]], schema: Schema) -> str:
    """Any partition column would give the same rows, so its name may help to pick the cheapest."""

    def likeness(name: str) -> tuple[bool, ...]:
        conditions = " ".join(test.implied(name) for route in routes for test in route)
        return (
            bool(LIKE_A_DATE.search(conditions)),
            bool(_LIKE_A_WHOLE_DATE.search(name)) or "day" in name,
            bool(conditions),
        )

    names = list(schema.partition_columns)
    if any(map(_LIKE_A_YEAR.search, names)) and not any(map(_LIKE_A_WHOLE_DATE.search, names)):
        raise LeftAloneError(f"no one of the partition columns {', '.join(names)} holds the date")
    return max(names, key=likeness)
