"""Carries out one parsed statement."""

from dataclasses import replace
from functools import singledispatchmethod

import pyarrow as pa
from sqlglot import exp

from ..core import InputError, limits
from ..dialect import statements as s
from ..dialect.parser import parse_expression
from ..files import duck
from ..files.arrays import small
from .bitmaps.engine import BitmapEngine
from .definitions import Definitions, checked_columns, static_values
from .sql import types
from .sql.conversions import cast, storable
from .sql.queries import translate_constant, translate_query
from .sql.refusals import reject
from .sql.relations import as_source, with_types, wrapped
from .sql.rules.full_scan import check_filtered
from .sql.scope import Field, Relation, Session
from .sql.values import Value, template
from .storage import key
from .tables import Partition, Table


class Execution:
    def __init__(self, session: Session, engine: BitmapEngine) -> None:
        self._session, self._storage, self._engine = session, session.storage, engine
        self._definitions = Definitions(session)

    @singledispatchmethod
    def run(self, statement: s.Statement) -> pa.Table | None:
        """The statement's rows, if it has any."""
        return self._definitions.run(statement)

    @run.register
    def _query(self, statement: s.Query) -> pa.Table:
        rows = self._translate(statement.query)
        with self._engine.sql(rows.node) as sql:
            result = self._storage.connection.sql(sql).to_arrow_table()
        schema = pa.schema(
            (found.name, small(type_))
            for found, type_ in zip(rows.fields, result.schema.types, strict=True)
        )
        return result.rename_columns(schema.names).cast(schema)

    def _translate(self, query: exp.Expr, *, filtered: bool = True) -> Relation:
        """Unless `filtered`, partition filters are left to whatever reads the rows."""
        rows, guards = translate_query(query, self._session)
        if filtered:
            check_filtered(rows.unfiltered)
        for found in rows.fields:
            if types.BITMAP in found.type:
                raise InputError(
                    f"{found.name} is a {types.BITMAP}, which can be neither stored nor shown. "
                    "Store RB_SERIALIZE of it, or show RB_TO_ARRAY of it."
                )
        for guard in guards:
            with self._engine.sql(guard) as sql:
                self._storage.connection.execute(sql).fetchall()
        return rows

    @run.register
    def _create(self, create: s.CreateTable) -> None:
        name = key(create.table)
        if not create.query:
            self._definitions.run(create)
        elif not (create.if_not_exists and self._storage.find(name)):
            rows = self._translate(create.query)
            columns = checked_columns((found.name, found.type) for found in rows.fields)
            table = self._storage.create(Table(name, columns))
            with self._engine.sql(rows.node) as sql:
                self._storage.write(table, (), sql, overwrite=True)

    @run.register
    def _assign(self, assignment: s.Assignment) -> None:
        """The rows are stored, since a script's later writes must not show in them."""
        rows = self._translate(assignment.query, filtered=False)
        stored = duck.name(f"@{assignment.name}")
        with self._engine.sql(rows.node) as sql:
            self._storage.connection.execute(f"CREATE OR REPLACE TEMPORARY TABLE {stored} AS {sql}")
        scan = exp.select("*").from_(exp.Table(this=template(stored)))
        self._session.variables[assignment.name] = replace(rows, node=scan, reads=1, guarded=False)

    @run.register
    def _assign_constant(self, assignment: s.Constant) -> None:
        value = translate_constant(assignment.value, self._session)
        self._session.variables[assignment.name] = value

    @run.register
    def _insert(self, statement: s.Inserts) -> None:
        writes: list[tuple[s.Insert, Partition, Relation]] = []
        limits.check(len(statement.inserts), limits.MAX_INSERTS, "INSERTs in a statement")
        for insert in statement.inserts:
            _complete(insert.query, statement)
            table = self._storage.get(insert.table)
            static = static_values(table, insert.partition)
            if not insert.overwrite:
                table.check_appendable()
            if table.clustered and len(static) < len(table.partition_columns):
                raise InputError(
                    f"{table.name} is clustered, so it takes no dynamic partition. Give each "
                    "partition column a value."
                )
            for earlier, values, _ in writes:
                overlap = values[: len(static)] == static[: len(values)]
                if key(earlier.table) == table.name and (
                    overlap or earlier.overwrite != insert.overwrite
                ):
                    raise InputError(
                        f"A multi-insert can write {table.name} more than once only to different "
                        "static partitions, all with INTO or all with OVERWRITE."
                    )
            writes.append((insert, static, self._rows_for(table, len(static), insert)))
        for insert, static, rows in writes:
            with self._engine.sql(rows.node) as sql:
                table = self._storage.get(insert.table)
                self._storage.write(table, static, sql, overwrite=insert.overwrite)
            after = self._storage.get(insert.table).versions
            written = len(after.items() - table.versions.items())
            remedy = "Write fewer with each statement."
            limits.check(written, limits.MAX_DYNAMIC_PARTITIONS, "partitions in an INSERT", remedy)

    def _rows_for(self, table: Table, static_count: int, insert: s.Insert) -> Relation:
        stored = {**table.columns, **dict(list(table.partition_columns.items())[static_count:])}
        listed = insert.columns or list(table.columns)
        listed = [*listed, *(c for c in stored if c not in table.columns and c not in listed)]
        if len(set(listed)) < len(listed) or set(listed) - set(stored):
            raise InputError(f"Expected each column once, from: {', '.join(stored)}.")
        rows = self._translate(insert.query)
        if len(rows.fields) != len(listed):
            raise InputError(
                f"{table.name} takes {len(listed)} column(s) ({', '.join(listed)}), and the query "
                f"gives {len(rows.fields)}."
            )
        for found, column in zip(rows.fields, listed, strict=True):
            if not storable(found.type, stored[column], self._session):
                raise InputError(
                    f"The column {column} of {table.name} is {stored[column]}, and the query gives "
                    f"it {found.name}, which is {found.type}. Check the order, or CAST it."
                )
        rows = with_types(rows, [stored[column] for column in listed], self._session)
        if listed == list(stored):
            return rows
        given = dict(zip(listed, as_source(rows, "rows")[0], strict=True))
        values = [given[c].read() if c in given else self._default(table, c) for c in stored]
        fields = [Field(column, type_, column) for column, type_ in stored.items()]
        return Relation(wrapped(rows, values, fields), fields)

    def _default(self, table: Table, column: str) -> Value:
        written = parse_expression(table.defaults.get(column, "NULL"))
        value = translate_constant(written, self._session)
        return cast(value, table.columns[column], self._session)


def _complete(query: exp.Expr, statement: s.Inserts) -> None:
    """Give an INSERT's query the WITH and the FROM that come before the INSERT."""
    if own := query.args.get("with_"):
        reject(own, "WITH goes before INSERT.")
    query.set("with_", statement.steps)
    if not statement.source:
        return
    for name, part in statement.source.copy().args.items():
        query.set(name, [*part, *query.args.get(name, ())] if isinstance(part, list) else part)
