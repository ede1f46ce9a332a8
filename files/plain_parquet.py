"""Reads Parquet columns of integers and text with Arrow alone."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pyarrow.parquet import FileMetaData, ParquetFile, read_metadata

from ..core.errors import InputError
from .columns import choose

BATCH_ROWS = 1 << 18


@dataclass(frozen=True)
class PlainParquet:
    """`names` are the file's own for the columns of `schema`."""

    label: str
    path: Path
    metadata: FileMetaData
    names: list[str]
    schema: pa.Schema

    @classmethod
    def of(cls, label: str, path: Path, wanted: Sequence[str] | Mapping[str, int]) -> Self | None:
        """`wanted` has the columns' names, and may have their positions. None for other files."""
        try:
            metadata = read_metadata(pa.OSFile(str(path)))
            held = metadata.schema.to_arrow_schema()
        except (OSError, ValueError, pa.ArrowException):
            return None
        positions = wanted if isinstance(wanted, Mapping) else choose(label, held.names, wanted)
        types = {name: _plain(held.field(at).type) for name, at in positions.items()}
        if len(set(held.names)) < len(held) or None in types.values():
            return None
        names = [held.field(at).name for at in positions.values()]
        return cls(label, path, metadata, names, pa.schema(types))

    def batches(self, coded: Collection[str]) -> Iterator[pa.RecordBatch]:
        """Text in the columns `coded` comes as a dictionary, as Parquet holds it."""
        dictionaries = [self.names[self.schema.names.index(name)] for name in coded]
        try:
            # Buffering ahead would keep every row group that has been read.
            with ParquetFile(
                pa.OSFile(str(self.path)),
                metadata=self.metadata,
                read_dictionary=dictionaries,
                pre_buffer=False,
            ) as file:
                for batch in file.iter_batches(BATCH_ROWS, columns=self.names, use_threads=False):
                    yield batch.select(self.names).rename_columns(self.schema.names)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"Cannot read {self.label}: {error}") from error


def alike_files(sources: Any, columns: Sequence[str]) -> list[PlainParquet]:
    """The sources, if they are all such files with the same types. Otherwise none."""
    files: list[PlainParquet] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        is_file = isinstance(source, str | os.PathLike) and os.path.isfile(source)
        file = is_file and PlainParquet.of(os.fspath(source), Path(source), columns)
        if not file or (files and file.schema != files[0].schema):
            return []
        files.append(file)
    return files


def _plain(kind: pa.DataType) -> pa.DataType | None:
    """The type that DuckDB would give. It may read others in another way than Arrow does."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if kind in (pa.string(), pa.large_string()):
        return pa.large_string()
    return kind if pa.types.is_integer(kind) else None
