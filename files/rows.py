"""What was read, as a relation or as a stream of Arrow batches."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path

import duckdb
import pyarrow as pa

from ..core.errors import InputError
from .part import Part


@dataclass(frozen=True)
class Rows:
    relation: duckdb.DuckDBPyRelation
    parts: Sequence[Part]

    @property
    def kinds(self) -> dict[str, str]:
        """Each column's DuckDB type, with no parameters."""
        pairs = zip(self.relation.columns, self.relation.types, strict=True)
        return {name: kind.id for name, kind in pairs}

    @property
    def schema(self) -> pa.Schema:
        return self.relation.limit(0).to_arrow_table().schema

    def batches(self, coded: Collection[str]) -> Iterator[pa.RecordBatch]:
        """Text in the columns `coded` may come as a dictionary, as Parquet holds it."""
        from . import plain_parquet  # slow to import

        files = list(filter(None, starmap(plain_parquet.PlainParquet.of, self._files())))
        if len(files) == len(self.parts):
            for file in files:
                yield from file.batches(coded)
            return
        try:
            yield from self.relation.to_arrow_reader(plain_parquet.BATCH_ROWS)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"Cannot read {self.parts[0].label}: {error}") from error

    def _files(self) -> Iterator[tuple[str, Path, dict[str, int]]]:
        """Those that have the very values of the relation, with their columns' positions."""
        for part in self.parts:
            if part.parquet and part.rows.types == self.relation.types:
                path, positions = part.parquet
                yield part.label, path, {name: positions[name] for name in part.types}
