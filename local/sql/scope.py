"""What the names in a query mean."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlglot import exp

from ...core import InputError
from ...core.errors import did_you_mean
from ...core.settings import time_zone
from ..storage import Storage
from ..udf_worker import UdfWorker
from ..udfs import Udfs
from .refusals import reject
from .values import Value, name


@dataclass(frozen=True)
class Session:
    """All that a statement's meaning depends on, besides its text."""

    storage: Storage
    settings: Mapping[str, str]
    udfs: Udfs
    worker: UdfWorker
    variables: dict[str, Relation | Value]  # of script mode
    function_prefix: str
    now: datetime  # for every clock function

    def flag(self, setting: str, default: bool = False) -> bool:
        value = self.settings.get(setting, str(default)).strip().lower()
        if value not in ("true", "false"):
            raise InputError(f"{setting} is set to {value!r}: expected true or false.")
        return value == "true"

    @property
    def zone(self) -> ZoneInfo:
        return time_zone(self.settings)

    @property
    def new_types(self) -> bool:
        return self.flag("odps.sql.type.system.odps2")

    @property
    def new_decimals(self) -> bool:
        return self.new_types and self.flag("odps.sql.decimal.odps2")

    @property
    def strict(self) -> bool:
        """Whether a value that cannot be converted is an error, rather than NULL."""
        settings = ("odps.sql.udf.strict.mode", "odps.function.strictmode")
        return all(self.flag(setting, True) for setting in settings)


@dataclass(eq=False)
class Field:
    """A column that the user calls `table.name`, and DuckDB `source.column`."""

    name: str
    type: str
    column: str
    table: str = ""
    source: str = ""
    merged: bool = False  # USING has hidden it, so only `table.name` reaches it
    partition: bool = False  # a partition column, perhaps passed on by a subquery

    def read(self) -> Value:
        return Value(exp.Column(this=name(self.column), table=name(self.source)), self.type)


# Partitioned tables that still lack a filter: the fields that one may use, and what to tell the
# user if none does.
Unfiltered = dict[frozenset[Field], Callable[[], str]]


@dataclass
class Relation:
    """A translated query."""

    node: exp.Expr
    fields: list[Field]
    unfiltered: Unfiltered = field(default_factory=dict)
    plain: bool = False  # only picks rows and columns of one table
    reads: int = 1  # of tables, once DuckDB has copied in the WITH steps that it does not store
    one_row: bool = False
    guarded: bool = False  # that row must pass a FAILIF


class Joined(NamedTuple):
    written: exp.Join
    on: exp.Expr | None  # translated
    left: list[Field]
    right: list[Field]


@dataclass
class Source(Relation):
    """A FROM clause, or a part of one."""

    joins: list[exp.Join] = field(default_factory=list)
    joined: list[Joined] = field(default_factory=list)


@dataclass(frozen=True)
class Scope:
    session: Session
    translate: Callable[[exp.Expr, Scope], Relation]
    steps: Mapping[str, Relation] = field(default_factory=dict)  # of WITH
    guards: list[exp.Select] = field(default_factory=list)  # the statement's; see guards.py
    views: tuple[str, ...] = ()  # that are being defined or read, outermost first
    inline_steps: bool = False  # true in a view, whose WITH names could clash with the statement's
    fields: tuple[Field, ...] = ()
    outer: Scope | None = None  # of the query that a subquery in an expression belongs to
    aliases: Mapping[str, exp.Expr] = field(default_factory=dict)
    aliases_first: bool = False  # whether an alias hides a column of the same name
    named_windows: Mapping[str, exp.Expr] = field(default_factory=dict)
    group_keys: tuple[exp.Expr, ...] = ()  # as written
    aggregates: bool = False  # whether the clause may hold them
    windows: bool = False

    @property
    def depth(self) -> int:
        return self.outer.depth + 1 if self.outer else 0

    def matches(self, column: exp.Column) -> list[Field]:
        wanted, table = column.name.lower(), column.table.lower()
        return [
            found
            for found in self.fields
            if found.name == wanted and (found.table == table if table else not found.merged)
        ]

    def knows(self, table: str) -> bool:
        here = any(found.table == table for found in self.fields)
        return here or bool(self.outer and self.outer.knows(table))

    def for_subquery(self) -> Scope:
        fresh = Scope(self.session, self.translate, self.steps, self.guards, outer=self)
        return replace(fresh, views=self.views, inline_steps=self.inline_steps)

    def variable(self, node: exp.Expr) -> Relation | Value:
        known, wanted = self.session.variables, node.name.lower()
        if wanted not in known:
            reject(node, f"this variable has not been set with :=.{did_you_mean(wanted, known)}")
        return known[wanted]

    def find(self, column: exp.Column) -> Field:
        scope: Scope | None = self
        while scope:
            found = scope.matches(column)
            if len(found) > 1:
                places = list(dict.fromkeys(each.table or "a subquery" for each in found))
                tables = " and ".join(places) if len(places) > 1 else f"{places[0]} more than once"
                reject(column, f"this column is in {tables}. Say which, or give each an alias.")
            if found:
                return found[0]
            scope = scope.outer
        known = [f"{f.table}.{f.name}" if column.table and f.table else f.name for f in self.fields]
        typed = ".".join(filter(None, (column.table, column.name)))
        listed = f" There are: {', '.join(known[:20])}." if known else ""
        return reject(column, f"no such column.{did_you_mean(typed, known) or listed}")


# Translates one expression. It is handed down to the files that `expressions` imports.
Translate = Callable[[exp.Expr, Scope], Value]
