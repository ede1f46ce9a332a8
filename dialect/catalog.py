"""What is known of the user's project. What is not known here is not assumed anywhere."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from sqlglot import exp

from ..core import InputError, Runner, Schema
from ..core.runner import PAY_AS_YOU_GO, SUBSCRIPTION
from ..core.settings import TYPE_SETTINGS
from . import statements
from .lexer import code, folded
from .parser import parse_statement, parse_table_head
from .scopes import UNKNOWN, Scopes, table_name
from .spans import source
from .types import spelled

EDITIONS = ("1.0", "2.0")
BILLINGS = (PAY_AS_YOU_GO, SUBSCRIPTION)
(TYPE_FLAG,) = TYPE_SETTINGS

Finder = Callable[[str], Schema | None]


@dataclass
class Catalog:
    """`types` and `billing` are None when they are not known.

    `settings` are the project's own, `variables` are as DataWorks spells them, and `project` is the
    one that a table's bare name is in. `sources` are asked in turn for a table that no statement
    has defined. `runner` can tell what the user's own functions give.
    """

    types: str | None = None
    billing: str | None = None
    project: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    sources: Sequence[Finder] = ()
    runner: Runner | None = None
    _defined: ChainMap[str, Schema | None] = field(default_factory=ChainMap, repr=False)
    _used_project: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        for name, known in (("types", EDITIONS), ("billing", BILLINGS)):
            if (value := getattr(self, name)) not in (None, *known):
                expected = " or ".join(f'"{one}"' for one in known)
                raise InputError(f"{name} cannot be {value!r}: expected {expected}.")

    def for_script(self) -> Catalog:
        """A catalog that can learn from a script's statements, and leaves this one as it is."""
        return replace(self, _defined=self._defined.new_child(), _used_project="")

    def with_sources(self, sources: Sequence[Finder]) -> Catalog:
        """The same facts, and only the tables that these know."""
        return replace(self, sources=sources, _defined=ChainMap(), _used_project="")

    def in_force(self, own: Mapping[str, str]) -> dict[str, str]:
        """The settings that are known to hold for a statement with these SET lines."""
        edition = {TYPE_FLAG: "true" if self.types == "2.0" else "false"} if self.types else {}
        return {name: value.strip() for name, value in {**self.settings, **edition, **own}.items()}

    def find(self, table: str) -> Schema | None:
        """A type is `UNKNOWN`, and a table has no columns, where a query made it."""
        name = self.full_name(table)
        if name not in self._defined:
            answers = (ask(name) for ask in self.sources)
            self._defined[name] = next(filter(None, answers), None)
        return self._defined[name]

    def full_name(self, table: str) -> str:
        """One spelling for each table, as far as the project's name is known."""
        name = folded(table)
        if self._used_project and "." not in name:
            name = f"{self._used_project}.{name}"
        return name.removeprefix(f"{self.project.lower()}.")

    def view(self, table: str) -> statements.Statement | None:
        """The query of a view, which is `Unread` if it has no tree. None for anything else."""
        schema = self.find(table)
        return _parsed_view(schema.view) if schema and schema.view else None

    def tables_read(
        self, statement: statements.Statement, also: Iterable[str] = ()
    ) -> dict[str, statements.Statement | None]:
        """The tables that the statement reads and those in `also`, with all behind their views.

        A view has its query as its value, and comes after the tables that it reads.
        """
        found: dict[str, statements.Statement | None] = {}
        seen: set[str] = set()

        def add(names: Iterable[str]) -> None:
            for name in names:
                if name not in seen:
                    seen.add(name)
                    if view := self.view(name):
                        add(map(table_name, Scopes(view).tables()))
                    found[name] = view

        add([*map(table_name, Scopes(statement).tables()), *also])
        return found

    def expansion(self, table: str) -> statements.Query | None:
        """The query that can stand in place of a view: one with a tree, that never reads itself."""
        view = self.view(table)
        if not isinstance(view, statements.Query):
            return None
        return (
            None if self.full_name(table) in map(self.full_name, self.tables_read(view)) else view
        )

    def learn(self, sql: str, statement: statements.Statement) -> None:
        """Takes note of what one statement does to the project's tables."""
        if isinstance(statement, statements.Unread):
            self._learn_unread(sql)
        elif isinstance(statement, statements.CreateTable | statements.CreateView):
            if not (statement.if_not_exists and self.find(statement.table)):
                self._define(statement.table, self._created(statement))
        elif isinstance(statement, statements.DropTable):
            self._define(statement.table, None)
        elif isinstance(statement, statements.RenameTable):
            self._define(statement.to, self.find(statement.table))
            self._define(statement.table, None)
        elif isinstance(statement, statements.OnTable) and (schema := self.find(statement.table)):
            self._define(statement.table, _altered(schema, statement))

    def _define(self, table: str, schema: Schema | None) -> None:
        self._defined[self.full_name(table)] = schema

    def _created(self, create: statements.CreateTable | statements.CreateView) -> Schema:
        if isinstance(create, statements.CreateView):
            columns = self._result_columns(create.query)
            if create.columns:
                columns = dict.fromkeys(create.columns, UNKNOWN)
            return Schema(columns, {}, view=source(create.query))
        if create.query:
            return Schema(self._result_columns(create.query), {})
        if create.like:
            like = self.find(create.like)
            return Schema(like.columns, like.partition_columns) if like else Schema({}, {})
        return Schema(_typed(create.columns), _typed(create.partition_columns))

    def _result_columns(self, query: exp.Expr) -> dict[str, str]:
        scopes, columns = Scopes(statements.Query(query), self.find), {}
        for name, definition in (scopes.columns(query) or {}).items():
            while isinstance(definition, exp.Column):
                definition = scopes.definition(definition)
            columns[name] = definition if isinstance(definition, str) else UNKNOWN
        return columns

    def _learn_unread(self, sql: str) -> None:
        words = code(sql)
        if len(words) == 2 and words[0].key == "USE":
            self._used_project = folded(words[1].value)
        elif create := parse_table_head(sql):
            self.learn(sql, create)
        elif changed := _CHANGED_TABLE.match(" ".join(word.value for word in words[:16])):
            self._define(changed[1].replace(" ", ""), None)


_CHANGED_TABLE = re.compile(
    r"(?i)(?:create|alter|drop) (?:\w+ ){0,3}?(?:table|view) (?:if (?:not )?exists )?"
    r"(\S+(?: \. \S+)*)"
)


@lru_cache(maxsize=1024)
def _parsed_view(sql: str) -> statements.Statement:
    try:
        return parse_statement(sql)
    except InputError:
        return statements.Unread(sql)


def _typed(columns: Sequence[statements.Column]) -> dict[str, str]:
    return {column.name: spelled(column.type) for column in columns}


def _altered(schema: Schema, change: statements.OnTable) -> Schema:
    columns = dict(schema.columns)
    if isinstance(change, statements.AddColumns) and columns:
        columns |= {n: type_ for n, type_ in _typed(change.columns).items() if n not in columns}
    elif isinstance(change, statements.DropColumns):
        columns = {name: type_ for name, type_ in columns.items() if name not in change.columns}
    elif isinstance(change, statements.ChangeColumn) and change.column in columns:
        if change.type:
            columns[change.column] = spelled(change.type)
        columns = {change.to if n == change.column else n: type_ for n, type_ in columns.items()}
    return replace(schema, columns=columns)
