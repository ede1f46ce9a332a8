"""The interface that the local engine and MaxCompute share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .errors import InputError, UnsupportedError
from .script import Script, Step
from .text import TableName

if TYPE_CHECKING:
    import pyarrow as pa

OnStep = Callable[[Step], None]

PAY_AS_YOU_GO, SUBSCRIPTION = "pay-as-you-go", "subscription"

# What `upload` takes, with Arrow's name for each. A time would depend on the client's zone.
_UPLOADED_TYPES = {
    "STRING": "string",
    "BINARY": "binary",
    "BOOLEAN": "bool",
    "INT": "int32",
    "BIGINT": "int64",
    "DOUBLE": "double",
}


@dataclass(frozen=True)
class Schema:
    """Lower-case column names, in order, with upper-case MaxCompute types such as BIGINT.

    `view` is a view's query. `bytes` is the table's size, if known: compressed on MaxCompute, and
    uncompressed locally. Neither size nor clustering counts when schemas are compared.
    """

    columns: Mapping[str, str]
    partition_columns: Mapping[str, str]
    view: str = ""
    bytes: int | None = field(default=None, compare=False)
    clustered: bool = field(default=False, compare=False)

    @property
    def all_columns(self) -> dict[str, str]:
        return {**self.columns, **self.partition_columns}


class Runner(ABC):
    """Runs MaxCompute SQL, one statement at a time. `dialect.runner` supplies `run`."""

    @abstractmethod
    def execute(self, step: Step) -> pa.Table | None:
        """Run one statement under its settings. A query gives all its rows, anything else None."""

    @abstractmethod
    def schema(self, table: str | TableName) -> Schema | None:
        """The table's columns, or None if there is no such table."""

    @abstractmethod
    def partitions(self, table: str | TableName) -> list[dict[str, str]]:
        """The table's partitions, empty ones included."""

    def tables(self, place: str = "") -> list[TableName]:
        """The tables and views in `place`, a project or a schema, which then starts their names."""
        raise UnsupportedError(f"{type(self).__name__} cannot list its tables.")

    def places(self) -> list[str]:
        """The other places that are known to hold tables. A project knows of none."""
        return []

    def modified(self, table: str | TableName) -> dict[tuple[str, ...], str] | None:
        """For each partition's values, a stamp that changes whenever its rows do.

        An unpartitioned table has one stamp, under `()`. None means that the runner cannot tell,
        as for a view.
        """
        return None

    def defaults(self) -> Mapping[str, str]:
        """The settings known to apply to a statement that sets none, by lower-case name."""
        return {}

    def billing(self) -> str | None:
        """PAY_AS_YOU_GO or SUBSCRIPTION, or None if it is not known."""
        return None

    def upload(self, table: str | TableName, rows: pa.Table) -> None:
        """Add all the rows to an unpartitioned table, or none. They are in no statement's text."""
        import pyarrow as pa

        schema = self.schema(table)
        if schema is None or schema.partition_columns or schema.view:
            raise InputError(f"Cannot upload to {table}: create it first, with no partitions.")
        if sorted(rows.column_names) != sorted(schema.columns):
            raise InputError(
                f"{table} has the columns {', '.join(schema.columns)}, and the rows have "
                f"{', '.join(rows.column_names)}."
            )
        columns = {}
        for column, type_ in schema.columns.items():
            if type_ not in _UPLOADED_TYPES:
                raise UnsupportedError(
                    f"Cannot upload to the {type_} column {column}: expected one of "
                    f"{', '.join(_UPLOADED_TYPES)}."
                )
            try:
                columns[column] = rows[column].cast(_UPLOADED_TYPES[type_])
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                # Arrow's message would quote the value, which may be somebody's key.
                raise InputError(
                    f"The column {column} of {table} is {type_}, and one of the values is not."
                ) from None
        if rows.num_rows:
            self._append(table, pa.table(columns))

    def _append(self, table: str | TableName, rows: pa.Table) -> None:
        """Store rows whose columns have the table's order and types."""
        raise UnsupportedError(f"{type(self).__name__} cannot upload rows.")

    def expire(self, table: str | TableName, writes_kept: int) -> None:  # noqa: B027
        """For a table of scratch rows: drop the partitions of all but its latest writes.

        A runner that applies LIFECYCLE does nothing, since they will expire by themselves.
        """

    def purge(self) -> None:  # noqa: B027
        """Erase what remains of overwritten and dropped rows, where the runner is able to."""

    def under(self, settings: Mapping[str, str]) -> Runner:
        """The runner as statements with these settings see it: they may choose another schema."""
        return self

    @abstractmethod
    def run(
        self,
        script: Script | str,
        variables: Mapping[str, str] | None = None,
        on_step: OnStep | None = None,
    ) -> list[pa.Table]:
        """Run a script and give the rows of each query in it. `on_step` is told as each starts."""

    def query(
        self,
        script: Script | str,
        variables: Mapping[str, str] | None = None,
        on_step: OnStep | None = None,
    ) -> pa.Table:
        """Run a script and give the rows of its last query."""
        results = self.run(script, variables, on_step)
        if not results:
            raise InputError(
                "The script has no SELECT; use run() for statements that give no rows."
            )
        return results[-1]
