"""The rows of any mix of files and data frames.

Arrow opens every source and checks its IDs. DuckDB takes longer to start than a small count takes,
so it is loaded only to parse a CSV or to convert a column.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from ..core.errors import InputError
from .arrays import joined
from .columns import choose, sql_name
from .ids import IdCheck
from .options import ID_TYPES, CsvOptions, FileOptions, Ids, id_types
from .part import BATCH_ROWS, TEXT, Part
from .sources import Source, open_file, open_frame

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

    from .scan import Scan

_ARROW_ID_TYPES = {"bigint": pa.int64(), "string": TEXT}
# With integers, these are what DuckDB would give back unchanged.
_PLAIN_TYPES = (TEXT, pa.date32(), pa.bool_())
_ENOUGH_ROWS = 1 << 16  # in a batch; those of small files are joined


class Rows:
    """The rows of all sources, matched by column name.

    `connect` gives the same connection each time. The folder `scratch` takes the copies that CSV
    files and pipes need, and must last as long as the rows.

    `columns` picks and orders the columns, which are then spelled as given. `types` maps names to
    DuckDB types, and every value must fit exactly. `ids` names the columns whose values must not
    have been merged or split. An instant becomes the clock time in `zone`.
    """

    def __init__(
        self,
        connect: Callable[[], DuckDBPyConnection],
        scratch: Path,
        sources: Source | Sequence[Source],
        csv: CsvOptions,
        *,
        columns: Sequence[str] | None = None,
        types: Mapping[str, str] | None = None,
        ids: Ids = (),
        zone: str = "UTC",
    ) -> None:
        given = list(sources) if isinstance(sources, list | tuple) else [sources]
        if not given:
            raise InputError("There is nothing to read: give a file or a data frame.")
        declared = dict(id_types(ids))
        typed = {sql_name(name): type_ for name, type_ in (types or {}).items()}
        csv = replace(csv, expected=columns or [*typed, *declared])

        self.parts: list[Part] = []
        for number, source in enumerate(given, 1):
            if isinstance(source, str | os.PathLike):
                part = open_file(connect, source, scratch, columns, csv)
            else:
                label = f"Data frame {number}" if len(given) > 1 else "The data"
                part = open_frame(label, source, columns)
            self.parts.append(_named_as(part, self.parts[0]) if self.parts else part)

        self.columns = list(self.parts[0].positions)
        places = choose(self.parts[0].label, self.columns, list(declared)) if declared else {}
        self.ids = {self.columns[place]: declared[id] for id, place in places.items()}
        self.types = {c: typed[sql_name(c)] for c in self.columns if sql_name(c) in typed}
        self.nulls, self._connect, self._zone = csv.nulls, connect, zone

    @cached_property
    def schema(self) -> pa.Schema:
        if self._need_no_conversion():
            return pa.schema(self.parts[0].types)
        return self.relation.limit(0).to_arrow_table().schema

    def batches(self, coded: Collection[str] = ()) -> Iterator[pa.RecordBatch]:
        """Text in the columns `coded` may come as a dictionary. Damage may show only at the end."""
        if self._need_no_conversion():
            yield from joined(self._checked(self.columns, coded), _ENOUGH_ROWS)
            return
        try:
            yield from self.relation.to_arrow_reader(BATCH_ROWS)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"Cannot read {self.parts[0].label}: {error}") from error

    @cached_property
    def relation(self) -> DuckDBPyRelation:
        from .conversion import united

        return united(self._connect(), self.scans(), self.types, self.ids)

    def scans(self) -> list[Scan]:
        """Each source, with its IDs checked and its NULLs marked, but still in its own types."""
        from .scan import Scan

        for _ in self._checked(list(self.ids)):
            pass
        connection = self._connect()
        return [Scan.of(connection, part).cleaned(self.nulls, self._zone) for part in self.parts]

    def _checked(
        self, columns: Sequence[str], coded: Collection[str] = ()
    ) -> Iterator[pa.RecordBatch]:
        checks = [
            IdCheck(id, self.nulls, bool(type_), self.types.get(id, "VARCHAR") == "VARCHAR")
            for id, type_ in self.ids.items()
        ]
        for part in self.parts:
            for batch in part.batches(columns, coded):
                for check in checks:
                    check.see(part, batch[check.column])
                yield batch
        for check in checks:
            check.refuse_twins(self.parts)

    def _need_no_conversion(self) -> bool:
        """All sources hold the same plain types, and nothing else is asked for."""
        held = self.parts[0].types
        return (
            not (self.types or self.nulls)
            and all(part.types == held for part in self.parts)
            and all(type_ in _PLAIN_TYPES or pa.types.is_integer(type_) for type_ in held.values())
            and all(held[id] == _ARROW_ID_TYPES[type_] for id, type_ in self.ids.items() if type_)
        )


def read_ids(
    source: Source, id: str, key_type: str | None = None, **options: Unpack[FileOptions]
) -> list[Any]:
    """The values of one ID column, without NULLs, read and checked as `count` does.

    `id` is what `--id` takes. The values are then converted exactly to `key_type`, which is
    bigint or string. Unlike a type in `id`, that turns off no check.
    """
    import duckdb

    ((column, _),) = id_types(id)
    csv = CsvOptions(**options)
    types = {column: ID_TYPES[key_type]} if key_type else None
    with duckdb.connect() as connection, TemporaryDirectory(prefix="mcbitmap-") as scratch:
        rows = Rows(
            lambda: connection, Path(scratch), source, csv, columns=[column], types=types, ids=id
        )
        return [key for (key,) in rows.relation.fetchall() if key is not None]


def _named_as(part: Part, first: Part) -> Part:
    """The part with the first one's columns. Neither may have one that the other lacks."""
    names, wanted = list(part.positions), list(first.positions)
    if names == wanted:
        return part
    choose(first.label, wanted, names)
    places = choose(part.label, names, wanted)
    return replace(part, positions={name: part.positions[names[at]] for name, at in places.items()})
