"""The wanted columns of one source, as a DuckDB relation."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from . import duck

_COLUMNS_A_SCAN = 200
_FEW_COLUMNS, _FEW_ROWS = 16, 50_000


@dataclass(frozen=True)
class Part:
    """The wanted columns of one source."""

    label: str
    rows: duckdb.DuckDBPyRelation
    # For a column and the text of a value, the line that first holds it.
    line_of: Callable[[str, str], int | None] | None = None
    from_pandas: bool = False
    # A file that has these very rows, and each column's position in it.
    parquet: tuple[Path, Mapping[str, int]] | None = None

    @cached_property
    def types(self) -> dict[str, DuckDBPyType]:
        return dict(zip(self.rows.columns, self.rows.types, strict=True))

    def replacing(self, values: Mapping[str, str]) -> "Part":
        """The same, with an expression in place of some columns."""
        if not values:
            return self
        # DuckDB's own REPLACE takes time in proportion to the square of the columns.
        listed = (f"{values.get(c) or duck.name(c)} AS {duck.name(c)}" for c in self.types)
        return replace(self, rows=self.rows.project(", ".join(listed)), parquet=None)

    def aggregates(
        self, columns: Sequence[str], of: Callable[[str, DuckDBPyType], Sequence[str]]
    ) -> Iterator[tuple[str, Sequence[Any]]]:
        """Each column with the values of the aggregates that `of` writes for its name and type."""
        if len(columns) > _FEW_COLUMNS and len(self.rows) < _FEW_ROWS:
            # Planning would take far longer than reading, so columns of one type are read as one.
            for kind, type_ in {str(self.types[c]): self.types[c] for c in columns}.items():
                alike = [column for column in columns if str(self.types[column]) == kind]
                values = ", ".join(map(duck.name, alike))
                rows = self.rows.project(f"unnest(range({len(alike)})) n, unnest([{values}]) v")
                found = rows.aggregate(", ".join(["n", *of("v", type_)]), "n").order("n")
                yield from ((alike[n], row) for n, *row in found.fetchall())
            return
        for start in range(0, len(columns), _COLUMNS_A_SCAN):
            some = {c: of(duck.name(c), self.types[c]) for c in columns[start:][:_COLUMNS_A_SCAN]}
            row = iter(self.rows.aggregate(", ".join(chain(*some.values()))).fetchall()[0])
            yield from ((column, [next(row) for _ in each]) for column, each in some.items())

    def place(self, column: str, value: str) -> str:
        line = self.line_of(column, value) if self.line_of else None
        return f"{self.label}, line {line}" if line else self.label
