"""Turns calls of our functions into something that DuckDB can run."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from ...core import InputError
from ...files.duck import scan
from ...udfs.catalog import TABLE
from ...udfs.errors import BitmapError
from ..database import fresh_name, python_function, quietly
from ..sql.trees import drop_unread_steps
from ..sql.values import render
from . import worker
from .aggregation import aggregate, aggregate_lists
from .batches import Input, read_input
from .calls import Call, calls_in
from .fusion import fuse
from .groups import Groups
from .lifted import Lifted, lift
from .limits import Limits
from .pages import Pages, in_pages
from .rounds import run_in_rounds
from .spool import Spool
from .stages import stages

_TYPES = {
    "bigint": ("BIGINT", pa.int64()),
    "binary": ("BLOB", pa.large_binary()),
    "boolean": ("BOOLEAN", pa.bool_()),
    "double": ("DOUBLE", pa.float64()),
    "string": ("VARCHAR", pa.large_string()),
    "array<bigint>": ("BIGINT[]", pa.large_list(pa.int64())),
}


class BitmapEngine:
    """Strict mode imitates a worker. Fast mode gives the same sets and counts, vectorised."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, *, fast: bool, limits: Limits, seed: int
    ) -> None:
        self._connection, self._fast, self._limits, self._seed = connection, fast, limits, seed

    @contextmanager
    def sql(self, query: exp.Expr) -> Iterator[str]:
        """The query for DuckDB, which uses up the tree. Run it and fetch its rows in the block."""
        with ExitStack() as cleanup:
            drop_unread_steps(query)
            self._run_stages(query, cleanup)
            yield self._sql(query, cleanup)

    def _run_stages(self, query: exp.Expr, cleanup: ExitStack) -> None:
        """Run the SELECTs that DuckDB would be slow at, and have the query read their results."""
        lifting = self._fast and bool(calls_in(query))
        if lifting:
            fuse(query)
        for select in list(stages(query)):
            lifted = lift(select) if lifting else None
            if not (lifted and self._run_ahead(lifted, cleanup)):
                self._run_in_rounds(select, cleanup)
        if lifting:
            drop_unread_steps(query)

    def _run_in_rounds(self, select: exp.Select, cleanup: ExitStack) -> None:
        def stored(queries: Iterable[exp.Select]) -> str:
            name = fresh_name("mcbitmap_rows")
            cleanup.callback(quietly, self._connection.execute, f"DROP TABLE IF EXISTS {name}")
            start = f"CREATE TEMPORARY TABLE {name} AS"
            # This optimiser takes several times as long over so many sets as it saves.
            self._connection.execute("SET disabled_optimizers = 'grouping_sets'")
            cleanup.callback(quietly, self._connection.execute, "RESET disabled_optimizers")
            for query in queries:
                self._connection.execute(f"{start} {self._sql(query, cleanup)}")
                start = f"INSERT INTO {name}"
            return name

        run_in_rounds(select, stored)

    def _run_ahead(self, lifted: Lifted, cleanup: ExitStack) -> bool:
        sql = self._sql(lifted.input_query(), cleanup)
        with Spool() as spool:
            given = read_input(self._connection, sql, lifted.key_count, spool)
            if given is None:
                return False
            shares = given.shares(frozenset.intersection(*lifted.sets))
            table = pa.concat_tables(self._aggregate(share, lifted) for share in shares)
        name = fresh_name("mcbitmap_groups")
        self._connection.register(name, scan(self._connection, table))
        cleanup.callback(quietly, self._connection.unregister, name)
        lifted.read_results_from(name)
        return True

    def _aggregate(self, given: Input, lifted: Lifted) -> pa.Table:
        groups = Groups(given.keys, given.cell_count, lifted.sets)
        results = [
            self._guarded(call, aggregate)(call, given.parts(index), groups)
            for index, call in enumerate(lifted.calls)
        ]
        columns = [*groups.columns(lifted.grouping_calls), *results]
        return pa.table(columns, names=list(map(str, range(len(columns)))))

    def _sql(self, query: exp.Expr, cleanup: ExitStack) -> str:
        names: dict[Call, list[str]] = {}
        for node, call in reversed(calls_in(query)):
            if call not in names:
                names[call] = self._registered(call, cleanup)
            if call.function.kind == TABLE:
                in_pages(node, *names[call])
            elif call.is_aggregate:
                _over_lists(node, *names[call])
            else:
                node.set("this", names[call][0])
        return render(query)

    def _registered(self, call: Call, cleanup: ExitStack) -> list[str]:
        """The names of the functions that DuckDB calls in this one's place."""
        function, gives = call.function, call.result_type
        takes = [_TYPES[argument][0] for argument in function.argument_types]

        def register(compute: Callable[..., Any], takes: list[str], style: str = "arrow") -> str:
            registered = python_function(
                self._connection,
                function.name,
                self._guarded(call, compute),
                takes,
                _TYPES[gives][0],
                type=style,
                side_effects=function.kind == TABLE,  # DuckDB must not repeat or skip a call
            )
            return cleanup.enter_context(registered)

        if function.kind == TABLE:
            pages = Pages(function)
            return [register(pages.tickets, takes), register(pages.members, ["BIGINT"])]
        if call.is_aggregate:
            lists = [f"{each}[]" for each in takes]
            if self._fast:
                return [register(partial(aggregate_lists, call), lists)]
            each_group = worker.aggregator(call, self._limits, self._seed)
            return [register(_of_columns(each_group, gives), lists)]
        if "array" in function.signature:
            return [register(_of_columns(worker.evaluator(call), gives), takes)]
        # Row by row: a join repeats large bitmaps, which Arrow would copy for 2,048 rows at once.
        return [register(worker.evaluator(call), takes, "native")]

    def _guarded(self, call: Call, compute: Callable[..., Any]) -> Callable[..., Any]:
        """`compute`, with its cells held to the limit and its failures named."""
        gives_cells = call.result_type in ("binary", "string")

        def guarded(*columns: Any) -> Any:
            try:
                result = compute(*columns)
                if gives_cells and result is not None:
                    self._limits.check_cell(_longest(result))
            except BitmapError as error:
                raise InputError(str(error.naming(call.function.name))) from error
            return result

        return guarded


def _over_lists(aggregate: exp.Expr, function: str) -> None:
    """The aggregate becomes a scalar function of each group's or window's list of values."""
    aggregate.set("this", "LIST")
    while isinstance(aggregate.parent, exp.Window | exp.Filter) and aggregate.arg_key == "this":
        aggregate = aggregate.parent
    wrapper = exp.Anonymous(this=function)
    aggregate.replace(wrapper)
    wrapper.append("expressions", aggregate)


def _of_columns(each_row: Callable[..., Any], result_type: str) -> Callable[..., pa.Array]:
    return lambda *columns: pa.array(
        list(map(each_row, *(column.to_pylist() for column in columns))), _TYPES[result_type][1]
    )


def _longest(cells: bytes | str | pa.Array) -> int:
    if isinstance(cells, bytes | str):
        return len(cells)
    return pc.max(pc.binary_length(cells)).as_py() or 0
