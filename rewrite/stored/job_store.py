"""A job's stored days as a `Store`."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from ...core import Schema, TableName, identifier, literal
from ...core.faults import fault_if_any, guard_arm
from ...core.layout import nested
from ...core.query import Query, Select
from ...core.render import render
from ...core.text import aliased
from ...dialect.parser import parse_expression
from ...dialect.types import family
from ...rollup.cache.layout import ROW_COUNT, SHARD
from ...rollup.measure import Measure
from ...rollup.nightly import Job
from ...rollup.nightly.description.periods import ALL_DAYS
from ...rollup.nightly.stored.stored_days import StoredDays
from ...rollup.nightly.stored.tables import TOTALS
from ..context import Context
from ..functions import UNREPEATABLE, built_in, reads_clock
from ..settings import check_hive_mode
from ..trees import LeftAloneError, conjuncts, shown
from .filters import Test, day_condition
from .job_days import JobDays
from .store import DISTINCT, Contents, Found, Held, Store, Wanted
from .totals import with_tests
from .values import RowValue, meaning


class JobStore(Store):
    """Its rows have only the dimensions, sets and totals that the statement asks for."""

    def __init__(
        self, job: Job, table: str, schema: Schema, routes: Sequence[list[Test]], context: Context
    ) -> None:
        super().__init__(table, schema, job.source.date_column)
        self._job, self._context, self._stored = job, context, StoredDays(job)
        conditions = dict.fromkeys(day_condition(route, self.day) for route in routes)
        self._days = JobDays(self.day, self.types.get(self.day, ""), list(conditions))
        self._picked = f"{ALL_DAYS.condition()} AND {self._days.on_job}"
        self._items = {self.day: self._days.source_day, SHARD: "`shard`"}
        self._sets: list[str] = []
        self._parts: list[str] = []
        self._applied = self._filters(routes)
        dimensions = job.rollup.dimensions.items()
        nodes = {name: self._parsed(one.sql(name)).unnest() for name, one in dimensions}
        self._whole = {n.name.lower(): name for name, n in nodes.items() if type(n) is exp.Column}
        cells = {meaning(n): name for name, n in nodes.items() if type(n) is not exp.Column}
        measures = {name: self._held(one) for name, one in (job.sets | job.totals).items()}
        self.contents = Contents([self.day, *self._whole], cells, measures)

    @property
    def own_columns(self) -> list[str]:
        return [name for name in self._items if name not in self.types]

    def keeps(self, column: str) -> bool:
        if column in self._whole and column != self.day:
            self._items[column] = self._dimension(self._whole[column])
        return column in self.contents.whole

    def cell(self, value: RowValue) -> str | None:
        if name := self.contents.cell(value):
            self._items[f"cached_of_{name}"] = self._dimension(name)
        return name and f"cached_of_{name}"

    def measure(self, wanted: Wanted) -> Found | None:
        found = self.contents.measure(wanted)
        if not found or not (wanted.argument or found.tests):
            return None
        name = found.column
        if wanted.function == DISTINCT:
            self._sets.append(name)
            self._parts.append(self._job.part_of(name))
            self._items[f"cached_ids_{name}"] = f"IF(`id_column` = {literal(name)}, `ids`, NULL)"
            return replace(found, column=f"cached_ids_{name}")
        self._items[f"cached_total_{name}"] = self._total(name)
        return replace(found, column=f"cached_total_{name}")

    def count_rows(self) -> None:
        if not (found := self.contents.measure(Wanted("COUNT", None))):
            raise LeftAloneError(f"the job {self._job.name} does not store COUNT(*)")
        self._items[ROW_COUNT] = f"COALESCE({self._total(found.column)}, 0)"

    def is_applied(self, test: RowValue) -> bool:
        return bool(self._applied) and test.meaning in self._applied

    def relation(self) -> str:
        job, sets = self._job, list(self._sets)
        if all(name in job.filtered_sets for name in sets):
            # A cell with none of the counted IDs must still give a row.
            sets.append(job.id[0].column)
            self._parts.append(job.rows_part(job.id[0]))
        cells = self._stored.any_cells(dict.fromkeys(sets), self._picked).query
        items = [aliased(value, name) for name, value in self._items.items()]
        comment = f"The cells that the job {job.name} stored, with the names of {self.table}."
        assert isinstance(cells, Select)
        return nested(render(replace(cells, items=items, comment=comment)))

    def guards(self, columns: Sequence[str]) -> list[Query]:
        days, stored = self._days, self._stored
        stored.require_fresh(self._picked, days.on_source)
        stored.require(self._picked, *dict.fromkeys(self._parts))
        message = (
            f"This range picks a partition of {self.table} whose day is not spelled as the range "
            "spells it. Spell both as yyyymmdd, or both as yyyy-mm-dd."
        )
        source = TableName.parse(self.table)
        stored.fail(fault_if_any(source, message, days.on_source, days.misspelled))
        return [guard_arm(stored.faults(), columns)]

    def _filters(self, routes: Sequence[list[Test]]) -> set[str]:
        where = self._job.source.where
        applied = {meaning(one): one for one in conjuncts(self._parsed(where))} if where else {}
        for route in routes:
            values = filter(None, (test.value(self.schema) for test in route))
            for missing in applied.keys() - {value.meaning for value in values}:
                raise LeftAloneError(f"the job has only the rows where {shown(applied[missing])}")
        return set(applied)

    def _parsed(self, job_sql: str) -> exp.Expr:
        node = parse_expression(job_sql)
        if any(reads_clock(part) or built_in(part) in UNREPEATABLE for part in node.dfs()):
            raise LeftAloneError(f"the job stored {shown(node)}, which changes from run to run")
        if node.find(exp.Query):
            raise LeftAloneError(f"the job stored {shown(node)}, whose tables may have changed")
        check_hive_mode(self._context, [job_sql])
        return node

    def _held(self, measure: Measure) -> Held:
        call = measure.call(*measure.arguments)
        if measure.conditions:
            call += f" FILTER (WHERE {measure.condition})"
        arguments, tests = with_tests(self._parsed(call))
        function = DISTINCT if measure.distinct else measure.function
        argument = meaning(arguments[0]) if arguments else ""
        return Held(function, argument, frozenset(map(meaning, tests)))

    def _dimension(self, name: str) -> str:
        """It gets the type that it has in the source, whatever the job stores it as."""
        self._parts.append(name)
        dimension = self._job.rollup.dimensions[name]
        (type_,) = self._context.types_of(self.table, [dimension.sql(name)])
        if type_ == dimension.type.upper():
            return identifier(name)
        if family(type_) not in ("STRING", "BIGINT", "DATE") or dimension.type == "boolean":
            raise LeftAloneError(f"the job stores {name} as {dimension.type}, and it is {type_}")
        return f"CAST({identifier(name)} AS {type_})"

    def _total(self, name: str) -> str:
        self._sets.append(TOTALS)
        self._parts.append(name)
        metric, value = self._job.results[name], identifier(name)
        if metric.count:
            return value
        (type_,) = self._context.types_of(self.table, [f"{metric.kind}({metric.argument}\n)"])
        stored = family(metric.result_type)
        # The job refuses a value that its type would change, except that a DOUBLE may round one.
        is_exact = stored == family(type_) or (stored == "BIGINT" and family(type_) == "DECIMAL")
        if not is_exact and not (family(type_) == "DOUBLE" and metric.sum):
            raise LeftAloneError(f"the job stores {name} as {metric.type}, and it is {type_}")
        return value if type_ == metric.stored_type else f"CAST({value} AS {type_})"
