"""Keeps tables in DuckDB, and changes them one transaction at a time."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from dataclasses import replace
from uuid import uuid4

import duckdb

from ..core import InputError, TableName, limits
from ..core.errors import did_you_mean
from ..core.text import NAMED_VARIABLE, partition_value
from ..files import duck
from .database import FORMAT
from .sql import types
from .tables import Partition, Segment, Table, Version

_SIZE = {"STRING": "strlen", "BINARY": "octet_length"}
_OTHER_BYTES = 8  # what a value of any other type counts for in a table's size
# Every query plans every segment. Past these sizes, that is little beside the work on one write's
# rows, and copying them would be slow.
_SMALL_ROWS, _SMALL_BYTES = 500_000, 32 << 20
_MOST_SMALL_SEGMENTS = 4
_SPREAD = "Spread the value over several rows; for a bitmap, shard the IDs by range."


class Storage:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, *, on_disk: bool, cell_bytes: int | None
    ) -> None:
        self.connection = connection
        self._on_disk = on_disk
        self._cell_bytes = cell_bytes
        # DuckDB's lock keeps other processes out, so this copy stays true.
        self.tables = self.saved_tables() if on_disk else {}
        # Old rows change last, so that all of a multi-insert reads the same ones.
        self._deferred: list[str] = []

    def saved_tables(self) -> dict[str, Table]:
        rows = self.connection.execute("SELECT name, definition FROM mcbitmap_tables").fetchall()
        return {name: Table.from_json(definition) for name, definition in rows}

    def find(self, name: str | TableName) -> Table | None:
        return self.tables.get(key(name))

    def get(self, name: str | TableName) -> Table:
        if table := self.find(name):
            return table
        raise InputError(f"There is no table {key(name)}.{did_you_mean(key(name), self.tables)}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        before, self._deferred = dict(self.tables), []
        self.connection.begin()
        try:
            yield
            for name, table in list(self.tables.items()):
                if table is not before.get(name):
                    self._gather(table)
            for sql in (*self._deferred, *self._saves(before)):
                self.connection.execute(sql)
            self.connection.commit()
        except BaseException:
            self.tables = before
            with suppress(duckdb.Error):  # a failed commit has rolled back already
                self.connection.rollback()
            raise

    def _saves(self, before: dict[str, Table]) -> Iterator[str]:
        if not self._on_disk:
            return
        for name in before.keys() | self.tables.keys():
            table = self.tables.get(name)
            if table is not before.get(name):
                yield f"DELETE FROM mcbitmap_tables WHERE name = {duck.text(name)}"
                if table and not table.attached:
                    row = f"{duck.text(name)}, {duck.text(table.to_json())}"
                    yield f"INSERT INTO mcbitmap_tables VALUES ({row})"
                    yield f"UPDATE mcbitmap_format SET version = {FORMAT} WHERE version < {FORMAT}"

    def create(self, table: Table) -> Table:
        if table.name in self.tables:
            raise InputError(f"The table {table.name} already exists.")
        if not table.partition_columns and not table.versions:
            table = _changed(table, {(): 0})
        return self.put(table)

    def put(self, table: Table) -> Table:
        self.tables[table.name] = table
        return table

    def add_partition(self, table: Table, values: Partition) -> Table:
        table = replace(table, partitions=table.partitions | {values})
        return self.put(_changed(table, {values: 0}))

    def drop_partitions(self, table: Table, gone: Set[Partition]) -> None:
        table = self.empty(table, gone)
        versions = {values: each for values, each in table.versions.items() if values not in gone}
        self.put(replace(table, partitions=table.partitions - gone, versions=versions))

    def expire(self, table: Table, writes_kept: int) -> None:
        """Drop the partitions of older writes. Those from format 1 are of unknown age, and stay."""
        if writes_kept < 1:
            raise InputError(f"writes_kept is {writes_kept}: expected 1 or more.")
        stamps = {
            values: version.stamp
            for values, version in table.versions.items()
            if version.bytes and values in table.partitions
        }
        latest = list(dict.fromkeys(stamps.values()))[-writes_kept:]
        if gone := {values for values, stamp in stamps.items() if stamp not in latest}:
            self.drop_partitions(table, gone)

    def add_columns(self, table: Table, columns: Mapping[str, str]) -> Table:
        for column, type_ in columns.items():
            self._alter(table, f"ADD COLUMN {duck.name(column)} {types.in_duckdb(type_)}")
        return self.put(replace(table, columns={**table.columns, **columns}))

    def move_column(self, table: Table, column: str, to: str | None) -> Table:
        """Rename the column, or drop it if `to` is None."""
        change = f"COLUMN {duck.name(column)}"
        self._alter(table, f"RENAME {change} TO {duck.name(to)}" if to else f"DROP {change}")

        def moved(named: Mapping[str, str]) -> dict[str, str]:
            pairs = ((to if old == column else old, part) for old, part in named.items())
            return {new: part for new, part in pairs if new}

        not_null = tuple(moved(dict.fromkeys(table.not_null, "")))
        columns, defaults = moved(table.columns), moved(table.defaults)
        table = _changed(table, {values: each.bytes for values, each in table.versions.items()})
        return self.put(replace(table, columns=columns, not_null=not_null, defaults=defaults))

    def _alter(self, table: Table, change: str) -> None:
        _check_writable(table)
        self._deferred += [f"ALTER TABLE {duck.name(s.name)} {change}" for s in table.segments]

    def drop(self, table: Table) -> None:
        if table.attached:
            self._deferred.append(f"DROP VIEW {duck.name(table.segments[0].name)}")
        elif not table.view:
            self.empty(table, table.filled_partitions())
        del self.tables[table.name]

    def empty(self, table: Table, partitions: Set[Partition]) -> Table:
        """Delete the partitions' rows, and keep the partitions."""
        _check_writable(table)
        kept = []
        for segment in table.segments:
            gone = segment.partitions & partitions
            if gone == segment.partitions:
                self._deferred.append(f"DROP TABLE {duck.name(segment.name)}")
                continue
            if gone:
                self._deferred.append(_delete(table, segment, gone))
            kept.append(replace(segment, partitions=segment.partitions - gone))
        table = replace(table, segments=tuple(kept))
        return self.put(_changed(table, dict.fromkeys(partitions, 0)))

    def write(self, table: Table, static: Partition, query: str, *, overwrite: bool) -> int:
        """Store the query's rows, and count them. It gives every column but the static ones."""
        _check_writable(table)
        name = segment_name(table.name)
        segment = duck.name(name)
        self.connection.execute(_create_segment(table, static, name))
        ((count,),) = self.connection.execute(f"INSERT INTO {segment} {query}").fetchall()
        self._check_constraints(table, segment)
        sizes = self._sizes(table, static, segment)
        written = frozenset(sizes)
        if overwrite:
            table = self.empty(table, written)
        table = _changed(table, {values: _grown(table, values, sizes[values]) for values in sizes})
        if count:
            small = count <= _SMALL_ROWS and sum(sizes.values()) <= _SMALL_BYTES
            table = replace(
                table, segments=(*table.segments, Segment(name, static, written, small))
            )
        else:
            self._deferred.append(f"DROP TABLE {segment}")
        self.put(replace(table, partitions=table.partitions | written))
        return int(count)

    def _gather(self, table: Table) -> None:
        """Move the rows of many small segments to one, which stores their partition values."""
        small = [segment for segment in table.segments if segment.small]
        if len(small) <= _MOST_SMALL_SEGMENTS:
            return
        name = next((segment.name for segment in small if not segment.static), None)
        if name is None:
            name = segment_name(table.name)
            self._deferred.append(_create_segment(table, (), name))
        for segment in small:
            if segment.name != name:
                rows = table.scan_of(segment)
                self._deferred.append(f"INSERT INTO {duck.name(name)} BY NAME FROM {rows}")
                self._deferred.append(f"DROP TABLE {duck.name(segment.name)}")
        held = frozenset(values for segment in small for values in segment.partitions)
        large = (segment for segment in table.segments if not segment.small)
        self.put(replace(table, segments=(Segment(name, (), held, small=True), *large)))

    def _check_constraints(self, table: Table, segment: str) -> None:
        broken = {f"{duck.name(c)} IS NULL": (c, "NOT NULL", "a NULL") for c in table.not_null}
        for column, type_ in table.columns.items():
            if types.kind(type_) == "VARCHAR":
                test = f"length({duck.name(column)}) > {types.longest(type_)}"
                broken[test] = column, type_, "longer text"
        for test, (column, rule, given) in broken.items():
            if self.connection.execute(f"SELECT 1 FROM {segment} WHERE {test} LIMIT 1").fetchall():
                raise InputError(
                    f"The column {column} of {table.name} is {rule}, and a row gives it {given}."
                )

    def _sizes(self, table: Table, static: Partition, segment: str) -> dict[Partition, int]:
        """The partitions that were written, with the bytes that each got. It checks each cell's."""
        lengths = {c: f"{_SIZE[t]}({duck.name(c)})" for c, t in table.columns.items() if t in _SIZE}
        totals = [f"sum({length})" for length in lengths.values()]
        totals.append(f"{_OTHER_BYTES * (len(table.columns) - len(lengths))} * count(*)")
        longest = ", ".join(f"coalesce(max({length}), 0)" for length in lengths.values())
        found = self.connection.execute(
            f"SELECT [{', '.join(totals)}], [{longest}], {_as_text(table, static)} FROM {segment} "
            f"GROUP BY ALL LIMIT {limits.MAX_PARTITIONS + 1}"
        ).fetchall()
        sizes = {}
        for amounts, cells, *values in found:
            if self._cell_bytes is not None:
                for column, size in zip(lengths, cells, strict=True):
                    limits.check(size, self._cell_bytes, f"bytes in a value of {column}", _SPREAD)
            sizes[checked_partition(table, (*static, *values))] = sum(filter(None, amounts))
        return sizes


def _changed(table: Table, sizes: Mapping[Partition, int | None]) -> Table:
    """The table with a new stamp on these partitions."""
    stamp = uuid4().hex[:16]
    changed = {values: Version(stamp, size) for values, size in sizes.items()}
    others = {values: each for values, each in table.versions.items() if values not in changed}
    return replace(table, versions=others | changed)


def _grown(table: Table, values: Partition, added: int) -> int | None:
    held = table.versions[values].bytes if values in table.versions else 0
    return None if held is None else held + added


def key(name: str | TableName) -> str:
    return TableName.parse(name).plain.lower()


def segment_name(table: str) -> str:
    return f"{table}#{uuid4().hex[:12]}"


def leading_values(values: Sequence[str | None]) -> Partition:
    """The values that a statement gives. None stands for a column that the rows fill."""
    given = tuple(value for value in values if value is not None)
    if None in values[: len(given)]:
        raise InputError("A partition column with a value cannot come after one without.")
    return given


def checked_partition(table: Table, values: tuple[str | None, ...]) -> Partition:
    """The leading partition values, as the table spells them."""
    checked = []
    for (column, type_), value in zip(table.partition_columns.items(), values, strict=False):
        if not value:
            raise InputError(f"The partition column {column} of {table.name} is NULL or empty.")
        is_text = type_ not in types.INTEGERS
        if types.kind(type_) == "VARCHAR" and len(value) > types.longest(type_):
            raise InputError(f"The partition column {column} is {type_}, and {value!r} is longer.")
        if is_text:
            partition_value(NAMED_VARIABLE.sub("{}", value))  # no scheduler will fill this one in
        elif not (value.isascii() and value.removeprefix("-").isdecimal() and len(value) < 21):
            raise InputError(f"The partition column {column} is {type_}, and {value!r} is not one.")
        checked.append(value if is_text else str(int(value)))
    return tuple(checked)


def _create_segment(table: Table, static: Partition, name: str) -> str:
    dynamic = list(table.partition_columns.items())[len(static) :]
    stored = (*table.columns.items(), *dynamic)
    columns = ", ".join(f"{duck.name(column)} {_stored_as(type_)}" for column, type_ in stored)
    return f"CREATE TABLE {duck.name(name)} ({columns})"


def _delete(table: Table, segment: Segment, gone: Set[Partition]) -> str:
    level = len(segment.static)
    column = list(table.partition_columns)[level]
    firsts = ", ".join({duck.text(values[level]) for values in gone})
    listed = ", ".join(f"[{', '.join(map(duck.text, values[level:]))}]" for values in gone)
    # The first test adds nothing to the second, but lets DuckDB skip most of the rows unread.
    return (
        f"DELETE FROM {duck.name(segment.name)} WHERE {duck.name(column)} IN ({firsts}) "
        f"AND [{_as_text(table, segment.static)}] IN (SELECT unnest([{listed}]))"
    )


def _stored_as(type_: str) -> str:
    # Bitmaps are compressed already, and trying again would slow every checkpoint.
    return types.in_duckdb(type_) + (" USING COMPRESSION uncompressed" if type_ == "BINARY" else "")


def _as_text(table: Table, static: Partition) -> str:
    dynamic = list(table.partition_columns)[len(static) :]
    return ", ".join(f"CAST({duck.name(column)} AS VARCHAR)" for column in dynamic)


def _check_writable(table: Table) -> None:
    if table.view:
        raise InputError(f"{table.name} is a view, so it is read-only.")
    if table.attached:
        raise InputError(f"{table.name} is attached, so it is read-only. Load it instead.")
