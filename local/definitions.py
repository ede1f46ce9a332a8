"""Carries out the statements that define or list things, and run no query."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import singledispatchmethod

import pyarrow as pa
from sqlglot import exp

from ..core import InputError, UnsupportedError, identifier
from ..dialect import statements as s
from ..dialect.spans import source
from ..files import duck
from .sql import types
from .sql.conversions import declared_type, storable
from .sql.queries import translate_condition, translate_constant, translate_query
from .sql.refusals import refuse, reject
from .sql.scope import Field, Session
from .sql.values import render
from .storage import checked_partition, key, leading_values
from .tables import Partition, Table

_OUTSIDE = " It has no external tables: leave out the storage clauses, and use mcbitmap load."
_REMEDIES = {
    **dict.fromkeys(("CREATE EXTERNAL", "ROW FORMAT", "STORED AS", "STORED BY"), _OUTSIDE),
    "ADD PY": " Give the Python file with --udf.",
    "USING": " SELECT TRANSFORM starts a program: write a Python table function, for --udf.",
    "@": " A script variable can stand only for a table or in an expression.",
}


class Definitions:
    def __init__(self, session: Session) -> None:
        self._session, self._storage = session, session.storage

    @singledispatchmethod
    def run(self, statement: s.Statement) -> pa.Table | None:
        assert isinstance(statement, s.Unread)
        remedy = _REMEDIES.get(statement.what.upper(), "")
        raise UnsupportedError(
            f"`{statement.what}` is not supported by the local warehouse.{remedy}"
        )

    def _table(self, name: str, *, view: bool = False) -> Table:
        table = self._storage.get(name)
        if bool(table.view) != view:
            found, wanted = ("table", "view") if view else ("view", "table")
            raise InputError(f"{table.name} is a {found}, and this statement is for a {wanted}.")
        return table

    @run.register
    def _create(self, create: s.CreateTable) -> None:
        name = key(create.table)
        if create.if_not_exists and self._storage.find(name):
            return
        if create.like:
            model = self._storage.get(create.like)
            bare = replace(model, partitions=frozenset(), segments=(), attached=False, view="")
            self._storage.create(replace(bare, name=name, versions={}))
            return
        declared = self._typed([*create.columns, *create.partition_columns])
        typed, count = list(checked_columns(declared).items()), len(create.columns)
        table = Table(name, dict(typed[:count]), dict(typed[count:]), bool(create.clustered_by))
        for column in create.clustered_by:
            table.check_column(column)
        self._storage.create(self._with_constraints(table, create.columns))

    def _typed(self, columns: Iterable[s.Column]) -> list[tuple[str, str]]:
        return [(column.name, declared_type(column.type, self._session)) for column in columns]

    def _with_constraints(self, table: Table, columns: Sequence[s.Column]) -> Table:
        defaults = {}
        for name, _, _, default in columns:
            if default:
                given, wanted = translate_constant(default, self._session), table.columns[name]
                if not storable(given.type, wanted, self._session):
                    reject(default, f"the default of {name} must be {wanted}, not {given.type}.")
                defaults[name] = source(default)
        not_null = tuple(column.name for column in columns if column.not_null)
        return replace(table, not_null=not_null, defaults=defaults)

    @run.register
    def _create_view(self, create: s.CreateView) -> None:
        name = key(create.table)
        if self._storage.find(name):
            if create.or_replace:
                self._table(name, view=True)
            elif create.if_not_exists:
                return
        if variable := create.query.find(exp.Parameter):
            reject(variable, "a view outlives the script, so it cannot use a variable.")
        fields = translate_query(create.query, self._session, views=(name,))[0].fields
        names = create.columns or [found.name for found in fields]
        if len(names) != len(fields):
            raise InputError(
                f"{name} names {len(names)} column(s), and its query gives {len(fields)}."
            )
        columns = checked_columns(zip(names, (found.type for found in fields), strict=True))
        view = Table(name, columns, view=source(create.query))
        (self._storage.put if create.or_replace else self._storage.create)(view)

    @run.register
    def _create_function(self, create: s.CreateFunction) -> None:
        self._session.udfs.create(create.name.rpartition(".")[2], create.class_path)

    @run.register
    def _drop_function(self, drop: s.DropFunction) -> None:
        if not self._session.udfs.named.pop(drop.name.rpartition(".")[2], drop.if_exists):
            raise InputError(f"There is no function {drop.name}.")

    @run.register
    def _drop(self, drop: s.DropTable) -> None:
        if self._storage.find(drop.table) or not drop.if_exists:
            self._storage.drop(self._table(drop.table, view=isinstance(drop, s.DropView)))

    @run.register
    def _truncate(self, truncate: s.TruncateTable) -> None:
        table = self._table(truncate.table)
        if table.partition_columns and not truncate.partitions:
            raise InputError(
                f"{table.name} is partitioned: name a PARTITION, or use ALTER TABLE ... DROP "
                "PARTITION."
            )
        chosen = self._chosen(table, truncate.partitions, if_exists=False)
        self._storage.empty(table, chosen if truncate.partitions else {()})

    @run.register
    def _upkeep(self, upkeep: s.Upkeep) -> None:
        self._table(upkeep.table)  # nothing expires here

    @run.register
    def _not_clustered(self, change: s.NotClustered) -> None:
        self._storage.put(replace(self._table(change.table), clustered=False))

    @run.register
    def _rename(self, rename: s.RenameTable) -> None:
        table = self._table(rename.table, view=isinstance(rename, s.RenameView))
        name = key(".".join([*rename.table.split(".")[:-1], identifier(rename.to)]))
        self._storage.create(replace(table, name=name))
        del self._storage.tables[table.name]

    @run.register
    def _add_columns(self, add: s.AddColumns) -> None:
        table = self._table(add.table)
        for column in add.columns:
            if column.not_null or column.default:
                refuse(column.type, "Adding a column with NOT NULL or DEFAULT")
        typed = self._typed(add.columns)
        if add.if_not_exists:
            typed = [(column, type_) for column, type_ in typed if column not in table.all_columns]
        checked_columns([*table.all_columns.items(), *typed])
        self._storage.add_columns(table, dict(typed))

    @run.register
    def _change_column(self, change: s.ChangeColumn) -> None:
        table, column = self._table(change.table), change.column
        table.check_column(column)
        type_ = table.all_columns[column]
        if change.type and declared_type(change.type, self._session) != type_:
            refuse(change.type, f"Changing the type of {column} from {type_}")
        if change.allow_null:
            self._storage.put(replace(table, not_null=[c for c in table.not_null if c != column]))
        elif change.to != column:
            _check_not_partition(table, column)
            checked_columns([*table.all_columns.items(), (change.to, type_)])
            self._storage.move_column(table, column, change.to)

    @run.register
    def _drop_columns(self, drop: s.DropColumns) -> None:
        table = self._table(drop.table)
        for column in drop.columns:
            table.check_column(column)
            _check_not_partition(table, column)
            table = self._storage.move_column(table, column, None)

    @run.register
    def _add_partitions(self, add: s.AddPartitions) -> None:
        table = self._table(add.table)
        for spec in add.partitions:
            values = static_values(table, spec)
            if len(values) < len(spec):
                raise InputError(f"Give a value for each partition column of {table.name}.")
            if values in table.partitions and not add.if_not_exists:
                raise InputError(f"{table.name} already has the partition {_path(table, values)}.")
            if values not in table.partitions:
                table = self._storage.add_partition(table, values)

    @run.register
    def _drop_partitions(self, drop: s.DropPartitions) -> None:
        table = self._table(drop.table)
        gone = self._chosen(table, drop.partitions, if_exists=drop.if_exists)
        self._storage.drop_partitions(table, gone)

    def _chosen(
        self, table: Table, specs: Sequence[s.PartitionSpec | exp.Expr], *, if_exists: bool
    ) -> set[Partition]:
        chosen: set[Partition] = set()
        for spec in specs:
            if isinstance(spec, dict):
                start = static_values(table, dict.fromkeys(table.partition_columns) | spec)
                if len(start) < len(spec):
                    raise InputError(
                        f"Each column in this PARTITION of {table.name} needs a value."
                    )
                found = {values for values in table.partitions if values[: len(start)] == start}
                shown = _path(table, start)
            else:
                found, shown = self._meeting(table, spec), f"where {source(spec)}"
            if not found and not if_exists:
                raise InputError(f"{table.name} has no partition {shown}.")
            chosen |= found
        return chosen

    def _meeting(self, table: Table, condition: exp.Expr) -> set[Partition]:
        """The partitions for which the condition holds."""
        used = {column.name.lower() for column in condition.find_all(exp.Column)}
        if len(used) != 1 or not used <= table.partition_columns.keys():
            reject(condition, f"expected a condition on one partition column of {table.name}.")
        (column,) = used
        level, type_ = list(table.partition_columns).index(column), table.all_columns[column]
        field = Field(column, types.plain(type_), "value", source="level")
        test = render(translate_condition(condition, field, self._session).node)
        texts = ", ".join(map(duck.text, {values[level] for values in table.partitions}))
        found = self._storage.connection.execute(
            f"SELECT text FROM (SELECT text, CAST(text AS {types.in_duckdb(type_)}) AS value "
            f"FROM (SELECT unnest([{texts}]::VARCHAR[]) AS text)) AS level WHERE {test}"
        )
        kept = {text for (text,) in found.fetchall()}
        return {values for values in table.partitions if values[level] in kept}

    @run.register
    def _show_partitions(self, show: s.ShowPartitions) -> pa.Table:
        table = self._storage.get(show.table)
        if not table.partition_columns:
            raise InputError(f"{table.name} is not partitioned.")
        return _texts(partition=[_path(table, values) for values in sorted(table.partitions)])

    @run.register
    def _show_tables(self, show: s.ShowTables) -> pa.Table:
        return _texts(table=sorted(self._storage.tables))

    @run.register
    def _describe(self, describe: s.Describe) -> pa.Table:
        table = self._storage.get(describe.table)
        roles = [""] * len(table.columns) + ["partition"] * len(table.partition_columns)
        return _texts(column=table.all_columns, type=table.all_columns.values(), role=roles)


def _check_not_partition(table: Table, column: str) -> None:
    if column in table.partition_columns:
        raise InputError(f"{column} is a partition column, so it cannot be renamed or dropped.")


def checked_columns(typed: Iterable[tuple[str, str]]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for name, type_ in typed:
        identifier(name)
        if name in columns:
            raise InputError(f"The table would have two columns called {name}.")
        if types.VOID in type_:
            raise InputError(f"The column {name} has no type: write CAST(NULL AS type).")
        columns[name] = type_
    return columns


def static_values(table: Table, spec: s.PartitionSpec) -> Partition:
    if spec.keys() != table.partition_columns.keys():
        names = ", ".join(table.partition_columns)
        raise InputError(
            f"{table.name} needs PARTITION ({names})."
            if names
            else f"{table.name} is not partitioned."
        )
    values = [spec[column] for column in table.partition_columns]
    return checked_partition(table, leading_values(values))


def _path(table: Table, values: Sequence[str]) -> str:
    return "/".join(map("=".join, zip(table.partition_columns, values, strict=False)))


def _texts(**columns: Iterable[str]) -> pa.Table:
    return pa.table({name: pa.array(list(values), pa.string()) for name, values in columns.items()})
