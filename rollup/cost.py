"""What a statement reads, and what MaxCompute's pay-as-you-go bill multiplies that by.

Users' statements and ours are priced alike, from the text that the service is sent.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from ..core import InputError
from ..dialect import statements
from ..dialect.catalog import Catalog
from ..dialect.parser import parse_statement
from ..dialect.scopes import Scopes, table_name

# Up to so many joins, groupings, orderings, distincts, windows and inserts, this complexity.
_COMPLEXITIES = {3: 1.0, 6: 1.5, 19: 2.0}
HIGHEST_COMPLEXITY = 4.0


@dataclass(frozen=True)
class Reading:
    """`tables` says how often each is read, since a WITH step is computed for each use.

    `operations` counts what is billed as it is written, and `run_operations` at each use of a step.
    """

    tables: Counter[str]
    operations: int
    run_operations: int

    @classmethod
    def of(cls, sql: str | statements.Statement, catalog: Catalog | None = None) -> Reading:
        """A view that the catalog knows counts as its query."""
        statement = parse_statement(sql) if isinstance(sql, str) else sql
        if isinstance(statement, statements.Unread):
            raise InputError(f"Cannot work out the cost of SQL that has `{statement.what}`.")
        inserts = len(statement.inserts) if isinstance(statement, statements.Inserts) else 1
        own = max(inserts - 1, 1)
        return cls(Counter(), own, own) + _Reader(statement, catalog or Catalog()).whole()

    @property
    def complexity(self) -> float:
        return _complexity(self.operations)

    def __add__(self, other: Reading) -> Reading:
        return Reading(
            self.tables + other.tables,
            self.operations + other.operations,
            self.run_operations + other.run_operations,
        )


def bill_factor(before: Reading, after: Sequence[Reading]) -> float:
    """The most that the bill for any table is multiplied by, if statements replace one.

    The vendor does not say whether a table that a statement scans twice is billed twice, nor
    whether a WITH step counts at each use. This takes whichever answers are worst.
    """

    def bill(reading: Reading, table: str, each_scan: bool, each_use: bool) -> float:
        scans = reading.tables[table] if each_scan else min(reading.tables[table], 1)
        return scans * _complexity(reading.run_operations if each_use else reading.operations)

    factors = (
        sum(bill(one, table, each_scan, each_use) for one in after)
        / bill(before, table, each_scan, each_use)
        for table in before.tables
        for each_scan in (True, False)
        for each_use in (True, False)
    )
    return max(factors, default=1.0)


def _complexity(operations: int) -> float:
    fitting = (factor for most, factor in _COMPLEXITIES.items() if operations <= most)
    return next(fitting, HIGHEST_COMPLEXITY)


class _Reader:
    def __init__(self, statement: statements.Statement, catalog: Catalog) -> None:
        self._scopes, self._catalog = Scopes(statement), catalog
        self._steps: dict[int, Reading] = {}
        self._written = 0

    def whole(self) -> Reading:
        trees = statements.query_trees(self._scopes.statement)
        read = sum(map(self._read, trees), Reading(Counter(), 0, 0))
        return Reading(read.tables, self._written, read.run_operations)

    def _read(self, root: exp.Expr) -> Reading:
        found = Reading(Counter(), 0, 0)
        for node in root.dfs(prune=lambda node: isinstance(node, exp.With)):
            if isinstance(node, exp.With):
                for step in node.expressions:
                    self._step(step)
            elif isinstance(node, exp.Table):
                step = self._scopes.step(node)
                found += self._step(step) if step else self._table(table_name(node))
            elif _is_billed(node):
                self._written += 1
                found += Reading(Counter(), 0, 1)
        return found

    def _step(self, step: exp.CTE) -> Reading:
        if id(step) not in self._steps:
            self._steps[id(step)] = Reading(Counter(), 0, 0)  # for a recursive one
            self._steps[id(step)] = self._read(step.this)
        return self._steps[id(step)]

    def _table(self, name: str) -> Reading:
        view = self._catalog.expansion(name)
        if not view:
            return Reading(Counter([name]), 0, 0)
        reading = _Reader(view, self._catalog).whole()
        self._written += reading.operations
        return reading


def _is_billed(node: exp.Expr) -> bool:
    """The ORDER BY of a window is part of that window."""
    if isinstance(node, exp.Order):
        return not isinstance(node.parent, exp.Window)
    if isinstance(node, exp.Window):
        return bool(node.args.get("over"))
    return isinstance(node, exp.Join | exp.Group | exp.Distinct)
