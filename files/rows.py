"""What was read, as a relation or as a stream of Arrow batches."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from ..core.errors import InputError
from .columns import Part

_BATCH_ROWS = 1 << 18


@dataclass(frozen=True)
class Rows:
    relation: duckdb.DuckDBPyRelation
    parts: Sequence[Part]

    def batches(self, coded: Collection[str]) -> Iterator[pa.RecordBatch]:
        """Text in the columns `coded` may come as a dictionary, as Parquet holds it."""
        readers = [self._straight_from_file(part, coded) for part in self.parts]
        if not all(readers):
            readers = [self.relation.to_arrow_reader(_BATCH_ROWS)]
        for part, reader in zip(self.parts, readers, strict=False):
            try:
                yield from reader or ()
            except (OSError, pa.ArrowInvalid) as error:
                raise InputError(f"Cannot read {part.label}: {error}") from error

    def _straight_from_file(
        self, part: Part, coded: Collection[str]
    ) -> Iterator[pa.RecordBatch] | None:
        """None unless the file has the very values of the relation."""
        if not part.parquet or part.rows.types != self.relation.types:
            return None
        from pyarrow.parquet import ParquetFile, read_metadata

        path, positions = part.parquet
        metadata = read_metadata(path)
        schema = metadata.schema.to_arrow_schema()
        fields = {name: schema.field(positions[name]) for name in part.types}
        names = [field.name for field in fields.values()]
        if len(set(schema.names)) < len(schema) or not all(map(_is_plain, fields.values())):
            return None

        def read() -> Iterator[pa.RecordBatch]:
            dictionaries = [fields[name].name for name in coded]
            # Buffering ahead would keep every row group that has been read.
            with ParquetFile(
                path, metadata=metadata, read_dictionary=dictionaries, pre_buffer=False
            ) as file:
                for batch in file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
                    yield batch.select(names)

        return read()


def _is_plain(field: pa.Field) -> bool:
    """Arrow and DuckDB may read other types in different ways."""
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    return bool(pa.types.is_integer(kind)) or kind in (pa.string(), pa.large_string())
