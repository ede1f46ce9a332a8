"""What stands in for a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from ...core import Schema
from ...dialect.lexer import folded
from .values import RowValue, meaning

# The function of a `Wanted` distinct count. Its column holds bitmaps.
DISTINCT = "DISTINCT"
# What a draft gives for a column. The statement that is written with it is thrown away.
NOT_YET_NAMED = "cached_column"


@dataclass(frozen=True)
class Wanted:
    """`function` of `argument`, in the rows that pass `tests`. COUNT(*) has no argument.

    Those of the tests that a store does not apply stay in the statement. It must apply all or none
    unless they are `separable`. With `has_other_tests`, there are more that it cannot apply.
    """

    function: str
    argument: RowValue | None
    tests: Sequence[RowValue] = ()
    separable: bool = True
    has_other_tests: bool = False
    alias: str = ""


@dataclass(frozen=True)
class Found:
    """The stored column, and the tests that are applied in it."""

    column: str
    tests: Sequence[RowValue] = ()


class Store:
    """Its rows have the table's `day`, and any column that they keep whole under its own name.

    It looks things up in its `contents`. A draft takes note of what it is asked for instead.
    """

    def __init__(self, table: str, schema: Schema, day: str) -> None:
        self.table, self.schema, self.day = table, schema, day
        self.types = schema.all_columns
        self.contents = Contents((), {}, {})

    def keeps(self, column: str) -> bool:
        """Whether the column is kept whole."""
        return column in self.contents.whole

    def cell(self, value: RowValue) -> str | None:
        """The column that has this expression's value, unless its parts are to be used."""
        return self.contents.cell(value)

    def measure(self, wanted: Wanted) -> Found | None:
        """The column that has each stored row's part of an aggregate."""
        return self.contents.measure(wanted)

    def count_rows(self) -> None:
        """Is told that the statement uses the number of rows that each stored row is for."""

    @property
    def own_columns(self) -> Iterable[str]:
        """The names that it adds to the table's own."""
        return ()

    def is_applied(self, test: RowValue) -> bool:
        """Whether only rows that pass the test were stored."""
        return False

    def relation(self) -> str:
        """SQL for its rows, to follow FROM."""
        return self.table


@dataclass(frozen=True)
class Held:
    """A stored aggregate, by the `meaning` of its parts."""

    function: str
    argument: str
    tests: frozenset[str]


class Contents:
    """Looks things up in what is stored. `cells` has columns by their `meaning`."""

    def __init__(
        self, whole: Iterable[str], cells: Mapping[str, str], measures: Mapping[str, Held]
    ) -> None:
        self.whole, self._cells, self._measures = set(whole), cells, measures

    def cell(self, value: RowValue) -> str | None:
        """The statement stays as it is written wherever it can."""
        if not self._cells or self.whole.issuperset(value.columns):
            return None
        if all(map(self.covers, value.node.iter_expressions())):
            return None
        return self._cells.get(value.meaning)

    def measure(self, wanted: Wanted) -> Found | None:
        argument = wanted.argument.meaning if wanted.argument else ""
        offered = {test.meaning for test in wanted.tests}
        choices = sorted(self._measures.items(), key=lambda choice: -len(choice[1].tests))
        for column, held in choices:
            if (held.function, held.argument) != (wanted.function, argument):
                continue
            rest = [test for test in wanted.tests if test.meaning not in held.tests]
            may_split = wanted.separable or not rest or not held.tests
            if held.tests <= offered and may_split and all(self.covers(t.node) for t in rest):
                return Found(column, [test for test in wanted.tests if test.meaning in held.tests])
        return None

    def covers(self, node: exp.Expr) -> bool:
        """Whether the expression can be worked out from the cells."""
        if isinstance(node, exp.Column) and folded(node.name) in self.whole:
            return True
        if "span" in node.meta and meaning(node) in self._cells:
            return True
        return not isinstance(node, exp.Column) and all(map(self.covers, node.iter_expressions()))
