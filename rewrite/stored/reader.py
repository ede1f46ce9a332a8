"""The stages that take one statement from its tables to stored days, whoever keeps those."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

from ...core import Schema
from ...dialect.lexer import code
from ...dialect.parser import parse_statement
from ...dialect.scopes import Scopes
from ...rollup.backend import Bitmaps
from ...rollup.cache.layout import OWN_COLUMNS
from ...rollup.cost import Reading
from ..context import Context, unknown_table
from ..decision import Decision
from ..draft import Draft
from ..merges.spellings import respelled, respellings
from ..reading import Parsed
from ..settings import obstacles_to
from ..statement import Outcome
from ..trees import LeftAloneError
from .bitmaps import plan_bitmaps
from .filters import Test, routes
from .guards import Guards, add_guards, with_short_lines
from .rule import places, replace_tables
from .store import Store


class Reader:
    """Each method raises `LeftAloneError` if the statement cannot read stored days."""

    def __init__(self, statement: Parsed, context: Context) -> None:
        self.statement, self.context = statement, context
        self._scopes = Scopes(statement.tree, context.catalog.find)
        self.places = places(self._scopes, context)
        self._routes: dict[str, list[list[Test]]] = {}

    def spellings(self) -> Iterator[Self]:
        """Itself, and then one with COUNT(DISTINCT) where the statement counts keys otherwise."""
        yield self
        draft = Draft.of(self.statement)
        if texts := respellings(draft, self.context):
            draft = respelled(draft, texts)
            statement = replace(self.statement, sql=draft.sql, tree=draft.tree)
            yield type(self)(statement, self.context)

    def schema(self, table: str) -> Schema:
        schema = self.context.catalog.find(table)
        if schema and schema.view:
            raise LeftAloneError(f"{table} is a view, and a change to its tables would go unseen")
        if not schema or not schema.columns:
            raise LeftAloneError(f"stored days need its table's types, and {unknown_table(table)}")
        return schema

    def routes(self, table: str) -> list[list[Test]]:
        if table not in self._routes:
            schema = self.schema(table)
            found = (routes(place, schema, self._scopes) for place in self.places[table])
            self._routes[table] = [route for of_place in found for route in of_place]
        return self._routes[table]

    def take_note(self, draft: Store) -> None:
        """Asks the draft for all that the statement needs, and sees that a guard would fit."""
        replace_tables(self.statement.sql, self._scopes, [draft], self.context)
        add_guards(self.statement.sql, self.statement.tree, lambda _: [], self.context)

    def replaced(self, stores: Sequence[Store], bitmaps: Bitmaps | None, python: str) -> Outcome:
        """The statement that reads those stores, with no guard yet."""
        statement, context = self.statement, self.context
        for store in stores:
            if store.table.rpartition(".")[2] in context.written:
                raise LeftAloneError(f"the script writes {store.table} itself")
        done = replace_tables(statement.sql, self._scopes, stores, context)
        own = {*OWN_COLUMNS, *(name for store in stores for name in store.own_columns)}
        for word in code(statement.sql):
            if word.kind != "string" and word.value.lower() in own:
                raise LeftAloneError(
                    f"the name {word.value} is needed for a stored column (rename it)"
                )
        if bitmaps is None:
            return done
        settings = done.settings | bitmaps.settings(python)
        if obstacles := obstacles_to(settings, statement.tree, context):
            raise LeftAloneError(f"reading stored bitmaps {', and '.join(obstacles)}")
        return Outcome(plan_bitmaps(done.sql, bitmaps), settings=settings)

    def guarded(self, sql: str, guards: Guards) -> str:
        sql = add_guards(sql, parse_statement(sql), guards, self.context)
        return with_short_lines(sql, self.statement.sql)

    def decision(self, plan: str, reason: str, sql: str) -> Decision:
        """It reads other bytes than before, so only the rates for a byte can be compared."""
        before, after = (
            Reading.of(one, self.context.catalog) for one in (self.statement.tree, sql)
        )
        return Decision(self.statement.line, plan, reason, after.complexity / before.complexity)
