"""A version that runs on a project, and writes only scratch tables.

Nothing is copied. A table that has been written is read as its scratch table, together with those
of its real partitions that have not been overwritten or dropped.
"""

from __future__ import annotations

import re
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import pyarrow as pa

from ..core import InputError, McbitmapError, Schema, Step, TableName, identifier, literal
from ..core.layout import nested
from ..core.query import Query, Raw, Select, UnionAll
from ..core.render import render
from ..core.settings import FULL_SCAN
from ..deploy import Project
from ..deploy.signals import cleanup_before_ending
from ..dialect import statements
from ..dialect.parser import parse_statement
from ..dialect.spans import source, span
from ..local.assertions import difference_counts, differing_rows
from ..rewrite.edits import Edits
from ..rewrite.functions import built_in
from ..rollup.cost import Reading
from ..workspace.differences import Differences
from ..workspace.mentions import rename_reads, rename_writes, table_calls
from ..workspace.nodes import read_tables
from ..workspace.prices import Spent
from ..workspace.redirection import stop_clock
from ..workspace.tables import (
    EVERY_ROW,
    any_of,
    creation,
    equal_to,
    in_partitions,
    settings_for,
)
from .comparison import Comparison, Side, column_change

SCRATCH_PREFIX = "mcbitmap_scratch_"
_EXAMPLES = 10
_CHANGES_NO_ROWS = (
    statements.Upkeep,
    statements.Describe,
    statements.ShowPartitions,
    statements.ShowTables,
)


class Scratch:
    """Gives out the names of one run's tables and views."""

    def __init__(self) -> None:
        self._run = secrets.token_hex(4)
        self.kinds: dict[str, str] = {}

    def name(self, like: str, kind: str = "TABLE") -> str:
        hint = re.sub(r"[^a-z0-9]+", "_", like)[-60:]
        name = f"{SCRATCH_PREFIX}{self._run}_{len(self.kinds)}_{hint}"
        self.kinds[name] = kind
        return name


@contextmanager
def scratch_in(project: Project) -> Iterator[Scratch]:
    """Whatever was given a name is dropped, however the block ends."""
    scratch = Scratch()
    with cleanup_before_ending():
        try:
            yield scratch
        finally:
            left = [name for name in reversed(scratch.kinds) if not _drop(project, scratch, name)]
            for name in left:
                project.log(f"Could not drop {name}. Run: DROP {scratch.kinds[name]} {name};")


def _drop(project: Project, scratch: Scratch, name: str) -> bool:
    for _ in range(2):  # a second Ctrl-C must not leave tables behind
        with suppress(McbitmapError, KeyboardInterrupt):
            project.execute(Step("clean up", f"DROP {scratch.kinds[name]} IF EXISTS {name}"))
            return True
    return False


@dataclass
class _Shadow:
    """`hidden` picks the real table's rows that are gone, and `changed` all that may differ."""

    scratch: str
    hidden: list[str]
    changed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Rows:
    """`select` has no items."""

    select: Select
    schema: Schema


@dataclass
class ProjectSide(Side):
    """`spent` adds up what the service reports for the version's own statements."""

    project: Project
    scratch: Scratch
    now: int

    def __post_init__(self) -> None:
        self._shadows: dict[str, _Shadow] = {}
        self._views = self.catalog.for_script()  # it learns those that the night creates or drops
        self.spent = Spent()

    def _execute(self, step: Step, statement: statements.Statement) -> _Rows | None:
        if isinstance(statement, statements.Query):
            table = self.scratch.name("query")
            sql = self._redirected(step, statement)
            self._spend(step, statement, f"CREATE TABLE {table} LIFECYCLE 1 AS\n{sql}")
            return _Rows(Select([], TableName.parse(table)), self._existing(table))
        if isinstance(statement, statements.CreateView | statements.DropView):
            self._views.learn(step.sql, statement)
            self._shadows[self._key(statement.table)] = _Shadow("", [EVERY_ROW], [EVERY_ROW])
        elif isinstance(statement, statements.Inserts):
            self._insert(step, statement)
        elif isinstance(statement, statements.DropPartitions | statements.TruncateTable):
            self._remove_rows(step, statement)
        elif isinstance(statement, statements.OnTable) and not isinstance(
            statement, _CHANGES_NO_ROWS
        ):
            self._define(step, statement)
        return None

    def _insert(self, step: Step, statement: statements.Inserts) -> None:
        sql = self._redirected(step, statement)
        shadows = [self._shadow(insert.table) for insert in statement.inserts]
        stamps = [self.project.modified(shadow.scratch) or {} for shadow in shadows]
        self._spend(step, statement, sql)
        for insert, shadow, earlier in zip(statement.inserts, shadows, stamps, strict=True):
            schema = self._existing(shadow.scratch)
            written = [equal_to(schema, insert.partition)]
            if None in insert.partition.values():
                later = self.project.modified(shadow.scratch) or {}
                listed = (tuple(one.values()) for one in self.project.partitions(shadow.scratch))
                new = [
                    one for one in listed if one not in earlier or earlier[one] != later.get(one)
                ]
                written = in_partitions(schema, new)
            shadow.changed += written
            if insert.overwrite:
                shadow.hidden += written

    def _remove_rows(
        self, step: Step, statement: statements.DropPartitions | statements.TruncateTable
    ) -> None:
        shadow = self._shadow(statement.table)
        schema, gone = self._existing(shadow.scratch), []
        for spec in statement.partitions:
            if isinstance(spec, dict):
                clause = ", ".join(f"{identifier(k)} = {literal(v)}" for k, v in spec.items())
                gone.append(equal_to(schema, spec))
            else:
                clause = source(spec)
                gone.append(clause)
            sql = f"ALTER TABLE {shadow.scratch} DROP IF EXISTS PARTITION ({clause})"
            self.project.execute(replace(step, sql=sql))
        if not statement.partitions:
            self.project.execute(replace(step, sql=f"TRUNCATE TABLE {shadow.scratch}"))
            gone = [EVERY_ROW]
        shadow.hidden += gone
        shadow.changed += gone

    def _define(self, step: Step, statement: statements.OnTable) -> None:
        if isinstance(statement, statements.RenameTable):
            shadows = [self._shadow(statement.table), self._shadow(statement.to)]
            sql = f"ALTER TABLE {shadows[0].scratch} RENAME TO {shadows[1].scratch}"
            self.project.execute(replace(step, sql=sql))
            shadows[1].changed.append(EVERY_ROW)
            return
        sql, shadow = self._redirected(step, statement), self._shadow(statement.table)
        is_new = not self.project.schema(shadow.scratch)
        self._spend(step, statement, sql)
        if is_new or isinstance(statement, statements.DropTable):
            shadow.hidden.append(EVERY_ROW)
            shadow.changed.append(EVERY_ROW)
        if is_new and isinstance(statement, statements.CreateTable):
            # In case this process is killed before it can drop the table.
            self.project.execute(replace(step, sql=f"ALTER TABLE {shadow.scratch} SET LIFECYCLE 1"))

    def _spend(self, step: Step, statement: statements.Statement, sql: str) -> None:
        for table in statements.written_tables(parse_statement(sql)):
            if table not in self.scratch.kinds:
                raise InputError(f"It would write {table}, which is not a scratch table.")
        redirected = Step(step.name, sql, step.settings)
        if not statements.query_trees(statement):
            self.project.execute(redirected)
            return
        used = self.project.metered(redirected)
        complexity = Reading.of(statement, self._views).complexity
        self.spent += (
            Spent.of(used.cpu_seconds, used.input_bytes, complexity)
            if used
            else Spent(unreported=1)
        )

    def _key(self, table: str) -> str:
        name = self.catalog.full_name(table)
        return name.removeprefix(f"{self.project.schema_name or 'default'}.")

    def _shadow(self, table: str) -> _Shadow:
        """The scratch table starts empty, and exists if the real one does."""
        key = self._key(table)
        if key not in self._shadows or not self._shadows[key].scratch:
            real = None if key in self._shadows else self.project.schema(key)
            scratch = self.scratch.name(key)
            self._shadows[key] = _Shadow(scratch, [] if real else [EVERY_ROW])
            if real:
                sql = f"CREATE TABLE {scratch} LIKE {TableName.parse(key)} LIFECYCLE 1"
                self.project.execute(Step(f"stand in for {table}", sql, settings_for(real)))
        return self._shadows[key]

    def _redirected(self, step: Step, statement: statements.Statement, place: str = "") -> str:
        """`place` is the project of the view that the statement is the query of."""

        def read(table: str) -> str | None:
            return self._relation(f"{place}.{table}" if place and "." not in table else table, step)

        edits = Edits(step.sql)
        for call, table in table_calls(statement):
            if built_in(call) == "MAX_PT" and self._key(table) in self._shadows:
                edits.replace(span(call), literal(self._last_partition(table)))
        rename_reads(statement, edits, read)
        rename_writes(statement, edits, lambda table: self._shadow(table).scratch)
        stop_clock(statement, edits, self.now)
        return edits.text()

    def _relation(self, table: str, step: Step) -> str:
        """SQL for the table's rows as the night has left them so far."""
        key, name = self._key(table), TableName.parse(table)
        view, schema = self._views.view(table), self._views.find(table)
        if schema and isinstance(view, statements.Query):
            behind = [key, *map(self._key, read_tables(view, self._views))]
            if self._shadows.keys().isdisjoint(behind) and self.project.schema(table):
                return str(name)
            place = self.catalog.full_name(table).rpartition(".")[0]
            query = self._redirected(replace(step, sql=schema.view), view, place)
            stand_in = self.scratch.name(key, "VIEW")
            create = creation(stand_in, replace(schema, view=query))
            self.project.execute(replace(create, settings=step.settings))
            return stand_in
        shadow = self._shadows.get(key)
        if not shadow or not (shadow.hidden or shadow.changed):
            return str(name)
        if EVERY_ROW in shadow.hidden:
            return shadow.scratch or self.scratch.name(key)
        kept = Select(
            ["*"], name, where=[f"NOT ({any_of(shadow.hidden)})"] if shadow.hidden else []
        )
        written = Select(["*"], TableName.parse(shadow.scratch), where=[any_of(shadow.changed)])
        return nested(render(UnionAll([kept, written])))

    def _last_partition(self, table: str) -> str:
        rows = self.rows(table, EVERY_ROW)
        level = identifier(next(iter(rows.schema.partition_columns), "ds"))
        last = self._query(replace(rows.select, items=[f"MAX({level})"]), rows.schema)[0][0].as_py()
        if last is None:
            raise InputError(f"{table} has no partition with data in it.")
        return str(last)

    def _existing(self, table: str) -> Schema:
        if schema := self.project.schema(table):
            return schema
        real = next(name for name, shadow in self._shadows.items() if shadow.scratch == table)
        raise InputError(f"There is no table {real}.")

    def _query(self, query: Query, schema: Schema, tail: str = "") -> pa.Table:
        rows = self.project.execute(Step("compare", render(query) + tail, settings_for(schema)))
        assert rows is not None
        return rows

    def _count(self, step: Step) -> int:
        sql = self._redirected(step, parse_statement(step.sql))
        rows = self.project.execute(Step(step.name, sql, {**step.settings, **FULL_SCAN}))
        return int(rows[0][0].as_py()) if rows else 0

    def schema(self, table: str) -> Schema | None:
        shadow = self._shadows.get(self._key(table))
        if shadow and not shadow.scratch:
            return self._views.find(table)
        return self.project.schema(shadow.scratch if shadow else table)

    def changes(self, table: str) -> list[str]:
        shadow = self._shadows.get(self._key(table))
        return shadow.changed if shadow else []

    def rows(self, table: str, condition: str) -> _Rows:
        schema = self.schema(table)
        if not schema:
            raise InputError(f"There is no table {table}.")
        relation = self._relation(table, Step(table, "", settings_for(schema)))
        if schema.view and relation in self.scratch.kinds:
            schema = self._existing(relation)
        where = [condition] if schema.partition_columns else []
        return _Rows(Select([], Raw(f"{relation} t"), where=where), schema)

    def compared(self, name: str, old: _Rows, new: _Rows) -> Comparison:
        columns = old.schema.all_columns
        if changed := column_change(columns, new.schema.all_columns):
            return Comparison(name, 0, changed)
        differences = Differences(old.select, new.select, columns)
        (totals,) = self._query(differences.totals(), old.schema).to_pylist()
        old_rows, new_rows, same = totals.values()
        if old_rows == new_rows == same:
            return Comparison(name, old_rows, "")
        lines = [difference_counts(old_rows - same, new_rows - same, same)]
        missing: Counter[tuple[object, ...]] = Counter()
        extra: Counter[tuple[object, ...]] = Counter()
        with suppress(McbitmapError):  # a protected project may allow no download
            for row in self._query(
                differences.examples(), old.schema, f"\nLIMIT {_EXAMPLES}"
            ).to_pylist():
                lost, gained, *values = row.values()
                missing[tuple(values[: len(columns)])] += lost
                extra[tuple(values[len(columns) :])] += gained
            lines += differing_rows(list(columns), +missing, +extra)
        return Comparison(name, old_rows, "\n".join(lines))
