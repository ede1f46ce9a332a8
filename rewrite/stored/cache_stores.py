"""A cache as a `Store`, and a stand-in that takes note of what a cache would have to hold."""

from collections.abc import Sequence

from sqlglot import exp

from ...core import Schema, identifier
from ...dialect.parser import parse_expression
from ...dialect.types import family
from ...rollup.cache import BITMAPS, Cache, Need, Stored, Total
from ...rollup.cache.layout import SEEN
from ...rollup.measure import Measure
from ..context import Context
from ..functions import built_in
from ..trees import LeftAloneError
from .store import DISTINCT, NOT_YET_NAMED, Contents, Found, Held, Store, Wanted
from .values import NUMBERS, ORDERINGS, TEXT_FUNCTIONS, RowValue, meaning

_UNGROUPED = ("ARRAY", "MAP", "STRUCT", "JSON")


class CacheStore(Store):
    def __init__(self, cache: Cache, schema: Schema) -> None:
        need, layout = cache.need, cache.layout
        super().__init__(need.table, schema, need.day.columns[0])
        self.cache = cache
        whole = {one.columns[0]: one.type for one in (need.day, *need.cells) if one.is_column}
        for name, type_ in whole.items():
            if self.types.get(name, type_) != type_:
                raise LeftAloneError(f"{cache.name} has {name} as {type_}, and the table does not")
        cells = {_meaning(c.sql): name for name, c in layout.cells.items() if not c.is_column}
        measures = {name: _held(total.measure) for name, total in layout.totals.items()}
        for name, key in layout.keys.items():
            measures[name] = Held(DISTINCT, _meaning(key.sql), frozenset())
        self.contents = Contents(whole, cells, measures)
        self._own = [*cells.values(), *measures]

    @property
    def own_columns(self) -> list[str]:
        return self._own

    def relation(self) -> str:
        layout, tests = self.cache.layout, [f"{identifier(SEEN)} IS NULL"]
        if len(self.schema.partition_columns) > 1:
            # The statement's partition filter may rest on a column that is an ordinary one here.
            tests.append(f"{layout.day} IS NOT NULL")
        return f"(SELECT * FROM {layout.cache} WHERE {' AND '.join(tests)})"


class CacheDraft(Store):
    """It stores only what no row can make fail, since a cache holds all of the table's rows."""

    def __init__(self, kind: str, table: str, schema: Schema, day: str, context: Context) -> None:
        super().__init__(table, schema, day)
        self._kind, self._context = kind, context
        self._cells: list[Stored] = []
        self._keys: list[Stored] = []
        self._totals: list[Total] = []

    def need(self, days: Sequence[str], is_range: bool, settings: dict[str, str]) -> Need:
        day = Stored.column(self.day, self.types[self.day])
        parts = tuple(self._cells), tuple(self._keys), tuple(self._totals)
        own = tuple(sorted(settings.items()))
        return Need.merged([Need(self._kind, self.table, day, *parts, tuple(days), is_range, own)])

    def keeps(self, column: str) -> bool:
        type_ = self.types[column]
        if not type_ or family(type_) in _UNGROUPED:
            raise LeftAloneError(
                f"rows cannot be grouped by {column}, of {type_ or 'no known type'}"
            )
        if column != self.day:
            self._cells.append(Stored.column(column, type_))
        return True

    def cell(self, value: RowValue) -> str | None:
        """A test of an amount, or a piece of a long text, has far fewer values than its column."""
        node = value.node.this if isinstance(value.node, exp.Not) else value.node
        is_test = isinstance(node, (*ORDERINGS, exp.Is, exp.Like, exp.RegexpLike))
        if not (is_test or built_in(value.node) in TEXT_FUNCTIONS):
            return None
        subject, *others = node.iter_expressions()
        is_simple = isinstance(subject, exp.Column) and not any(o.find(exp.Column) for o in others)
        if not (is_simple and self._can_store(value)):
            return None
        self._cells.append(Stored(value.sql, "BOOLEAN" if is_test else "STRING", value.columns))
        return NOT_YET_NAMED

    def measure(self, wanted: Wanted) -> Found | None:
        function, argument = wanted.function, wanted.argument
        if function == DISTINCT:
            assert argument
            return self._key(argument)
        tests = [test for test in wanted.tests if self._can_store(test)]
        if not wanted.separable and len(tests) < len(wanted.tests):
            tests = []
        # With no test to apply, it will be asked again for the argument alone.
        if (wanted.tests and not tests) or not (argument or tests):
            return None
        if argument and not self._can_total(function, argument):
            return None
        values = [*filter(None, [argument]), *tests]
        arguments = (argument.sql,) if argument else ()
        measure = Measure(function, arguments, conditions=tuple(test.sql for test in tests))
        used = tuple(dict.fromkeys(name for value in values for name in value.columns))
        self._totals.append(Total(measure, self._type(function, argument), used))
        return Found(NOT_YET_NAMED, tests)

    def _key(self, key: RowValue) -> Found | None:
        is_day = key.columns == (self.day,) and key.is_column
        if not (is_day or self._can_store(key)) or key.family() not in ("BIGINT", "STRING"):
            return None
        if self._kind == BITMAPS or not is_day:
            self._keys.append(Stored(key.sql, key.family(), key.columns))
        return Found(NOT_YET_NAMED) if self._kind == BITMAPS else None

    def _can_store(self, value: RowValue) -> bool:
        return self.day not in value.columns and value.is_safe

    def _can_total(self, function: str, argument: RowValue) -> bool:
        if not self._can_store(argument) or argument.family() in _UNGROUPED:
            return False
        if function == "SUM":
            leaves = argument.node.find_all(exp.Column)
            return argument.family() in NUMBERS or (
                not argument.family() and any(argument.family(one) in NUMBERS for one in leaves)
            )
        # The type of any other expression may depend on the project's edition.
        return function == "COUNT" or argument.is_column

    def _type(self, function: str, argument: RowValue | None) -> str:
        if argument is None or function == "COUNT":
            return "BIGINT"
        if function != "SUM":
            return self.types[argument.columns[0]]
        if argument.family() in ("BIGINT", "DOUBLE"):
            return argument.family()
        return self._context.types_of(self.table, [f"SUM({argument.sql})"])[0]


def _meaning(sql: str) -> str:
    return meaning(parse_expression(sql))


def _held(measure: Measure) -> Held:
    argument = _meaning(measure.arguments[0]) if measure.arguments else ""
    return Held(measure.function, argument, frozenset(map(_meaning, measure.conditions)))
