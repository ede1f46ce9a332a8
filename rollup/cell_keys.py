"""Deduplicates keys: one row for each key in each finest cell, with partial totals beside it."""

from collections.abc import Mapping
from dataclasses import replace

from ..core import identifier
from ..core.names import Names
from ..core.query import Select, WithStep
from ..core.text import aliased, column_name
from .cube import EVERY_SET, Cells
from .grouping import Grouping
from .measure import Measure

# The columns that the steps after this one add. No dimension or measure may have their names.
OWN_COLUMNS = ("bucket", "dense_id", "grouping_id", "id_column", "ids", "own_set", "shard")


class CellKeys:
    """`rows` is a SELECT with no items yet. It is read once, and alone sees the user's columns.

    `dimensions` maps names to SQL. Those that `grouping` lacks are in every set.
    """

    def __init__(
        self,
        rows: Select,
        dimensions: Mapping[str, str],
        grouping: Grouping,
        measures: Mapping[str, Measure],
    ) -> None:
        self._names = Names([*OWN_COLUMNS, *dimensions, *measures])
        self._values = dict(dimensions)
        self._shared: dict[str, str] = {}
        self.grouping = grouping
        self.keys: dict[tuple[str, ...], list[str]] = {}  # the columns of each, by its arguments
        self.flags: list[str] = []
        self.tests: dict[str, str] = {}  # whether a row of this step counts, by distinct count
        counts = {name: one for name, one in measures.items() if one.is_distinct_count}
        for key in dict.fromkeys(count.arguments for count in counts.values()):
            self._add_key({name: one for name, one in counts.items() if one.arguments == key})
        totals = {name: one for name, one in measures.items() if name not in counts}
        self._calls = {name: self._call(name, total) for name, total in totals.items()}
        self._has_wholes = not all(total.combiner for total in totals.values())
        self.cells = Cells(
            grouping,
            totals,
            [identifier(name) for name in dimensions if name not in grouping.dimensions],
            own_sets=self._has_wholes and bool(grouping.dimensions),
            empty_total=True,
        )
        items = [aliased(value, name) for name, value in self._values.items()]
        self.source_rows = WithStep("source_rows", "The rows to count.", replace(rows, items=items))

    @property
    def key_columns(self) -> list[str]:
        return [column for key in self.keys.values() for column in key]

    @property
    def merged_flags(self) -> list[str]:
        return [f"MAX({flag}) AS {flag}" for flag in self.flags]

    @property
    def width(self) -> int:
        """No step of a plan has more columns."""
        return len(self._values) + len(self.tests) + len(self._calls) + len(OWN_COLUMNS)

    @property
    def sets(self) -> list[list[str]]:
        """One for each key. A total that must be worked out whole needs each set of the result."""
        keys = list(self.keys.values())
        if not self._has_wholes:
            return keys
        return [[*self.grouping.columns, *key] for key in keys] + self.grouping.sets

    def step(self, *more_items: str) -> WithStep:
        """Partial totals are in the rows of the first key, and whole ones in rows with no key."""
        cells, rolled, sets = self.cells, self.grouping.columns, self.sets
        items = [*cells.keys, *rolled, *self.key_columns, *self.merged_flags]
        has_no_key = " AND ".join(f"GROUPING({key[0]}) = 1" for key in self.keys.values())
        has_first_key = f"GROUPING({self.key_columns[0]}) = 0"
        for name, call in self._calls.items():
            if len(sets) > 1:
                is_place = has_first_key if cells.totals[name].combiner else has_no_key
                call = f"IF({is_place}, {call}, NULL)"
            items.append(f"{call} AS {identifier(name)}")
        if cells.own_sets:
            own_set = f"GROUPING_ID({', '.join(rolled)})"
            items.append(f"IF({has_no_key}, {own_set}, {EVERY_SET}) AS `own_set`")
        group_by = list(cells.keys) if self._has_wholes else [*cells.keys, *rolled]
        if len(sets) == 1:
            group_by += sets[0]
        else:
            listed = ", ".join(f"({', '.join(one)})" for one in sets)
            group_by.append(f"GROUPING SETS ({listed})")
        comment = "One row for each key in each finest cell"
        comment += ", and one for the other aggregates of each cell." if self._has_wholes else "."
        query = Select([*items, *more_items], self.source_rows, group_by=group_by)
        return WithStep("cell_keys", comment, query)

    def _add_key(self, counts: Mapping[str, Measure]) -> None:
        """The key is worked out only in rows that some count takes, as in the original."""
        first, *others = counts.values()
        wanted = first.conditions
        if not all(count.conditions for count in others):
            wanted = ()
        elif others and wanted:
            wanted = (" OR ".join(_operand(count.condition) for count in counts.values()),)
        taker = replace(first, conditions=wanted)
        key = self.keys[first.arguments] = []
        for argument in first.arguments:
            own = column_name(argument)
            key.append(self._add(taker.when_taken(argument), own, f"counted_{own or 'key'}"))
        for name, count in counts.items():
            tests = [f"{column} IS NOT NULL" for column in key]
            if others and count.conditions:
                flag = self._share(f"IF({count.condition}, 1, 0)", f"in_{name}")
                tests.insert(0, f"{flag} = 1")
                if flag not in self.flags:
                    self.flags.append(flag)
            self.tests[name] = " AND ".join(tests)

    def _call(self, name: str, total: Measure) -> str:
        values, constants = total.arguments, []
        if total.function == "PERCENTILE":
            values, constants = values[:1], list(values[1:])
        if total.conditions and not values:
            values = ("1",)
        taken = map(total.when_taken, values)
        columns = [self._share(value, column_name(value), f"for_{name}") for value in taken]
        return total.call(*columns, *constants)

    def _add(self, value: str, *names: str) -> str:
        name = self._names.fresh(*(name[:40] for name in names))
        self._values[name] = value
        return identifier(name)

    def _share(self, value: str, *names: str) -> str:
        if value not in self._shared:
            self._shared[value] = self._add(value, *names)
        return self._shared[value]


def _operand(condition: str) -> str:
    return condition if column_name(condition) else f"({condition})"
