"""One aggregation that holds the groups and the measures of several arms."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from ...core import InputError, identifier
from ...core.layout import nested
from ...core.limits import MAX_COLUMNS
from ...core.names import Names
from ...core.query import LateralView, Raw, Select, UnionAll, WithStep
from ...core.text import aliased, column_name
from ...rollup.cell_keys import OWN_COLUMNS
from ...rollup.grouping import Grouping
from ...rollup.measure import Measure, in_order
from ..forms import Forms
from ..splice import hint_text
from ..trees import LeftAloneError
from .arm import Arm
from .filters import Conditions, Filters, any_of
from .sources import from_text

ARM, GRAIN = "`arm`", "`grain`"
_PRESENCE = Measure("MAX")  # above 0 in a group that has a row of the arm


class OneScan:
    """`step` is the aggregation. Arms are numbered from 0 here, and from 1 in SQL.

    Where every filter comes with every grouping, as in windows or grains, a filter becomes a flag
    and a grouping becomes a set. Otherwise most of those cells would be wasted, so each row is
    copied to the arms that take it, and `step` has the column `ARM`.
    """

    def __init__(self, arms: Sequence[Arm], picks: Callable[[exp.Expr], bool]) -> None:
        self.arms = arms
        self.forms = Forms(*(arm.select for arm in arms))
        self._filters = Filters(arms, self.forms, picks)
        self.names = Names([*OWN_COLUMNS, "arm", "arms", "grain"])
        self._row_values: dict[str, str] = {}  # by the names of the first step's columns
        self._shared: dict[str, str] = {}
        self._measures: dict[str, str] = {}  # the calls of the second step, by name
        self.keys = self._name_keys()  # by their forms
        self._sets = [
            frozenset(self.keys[self.forms(k)] for k in arm.keys.values()) for arm in arms
        ]
        pairs = set(zip(self._filters.own, self._sets, strict=True))
        self._grouping: Grouping | None = None
        if len(pairs) == len(set(self._filters.own)) * len(set(self._sets)):
            with suppress(InputError):  # too many keys for GROUPING_ID
                self._grouping = Grouping.of_sets(self.keys.values(), [*dict.fromkeys(self._sets)])
        has_groups = bool(self.keys) or not self._grouping
        self._has_filler = has_groups and any(arm.is_total for arm in arms)
        key_items = self._add_keys()
        self.items: list[list[str]] = []  # each arm's, over `step`
        self.tests: list[Conditions] = []  # whether a row of the arm's own grouping is the arm's
        self._add_measures()
        self.step = self._aggregation(key_items)

    @property
    def grains(self) -> list[tuple[str, int]]:
        """For each arm, a column and its value in the arm's groups, unless all have the same."""
        if not self._grouping:
            return [(ARM, number + 1) for number in range(len(self.arms))]
        if not self._grouping.dimensions:
            return []
        return [(GRAIN, self._grouping.id_of(one)) for one in self._sets]

    def _name_keys(self) -> dict[int, str]:
        """Those that most arms have come first, as in a ROLLUP."""
        wanted = {
            self.forms(key): name for arm in self.arms[::-1] for name, key in arm.keys.items()
        }
        used = Counter(self.forms(key) for arm in self.arms for key in arm.keys.values())
        return {form: self.names.fresh(wanted[form]) for form, _ in used.most_common()}

    def _add_keys(self) -> dict[str, str]:
        """What the second step groups by, by name."""
        nodes = {self.forms(key): key for arm in self.arms for key in arm.keys.values()}
        found = {}
        for form, name in self.keys.items():
            users = [number for number, one in enumerate(self._sets) if name in one]
            self._row_values[name] = self._only_for(self.forms.text(nodes[form]), users)
            found[name] = self._in_arms(identifier(name), users)
        return found

    def _add_measures(self) -> None:
        """With flags, arms share a measure only if they share a filter."""
        wanted = [self._measures_of(number) for number in range(len(self.arms))]
        users: dict[Measure, list[int]] = {}
        names: dict[Measure, str] = {}
        for number, measures in enumerate(wanted):
            for name, measure in measures.items():
                users.setdefault(measure, []).append(number)
                if measure not in names:
                    names[measure] = self.names.fresh(name, f"{name}_arm_{number + 1}")
        for measure, name in names.items():
            self._measures[name] = self._call(name, measure, users)
        for number, arm in enumerate(self.arms):
            found = {name: names[measure] for name, measure in wanted[number].items()}
            found |= {name: self.keys[self.forms(key)] for name, key in arm.keys.items()}
            items, having = arm.read_from({name: identifier(to) for name, to in found.items()})
            tests = []
            if self._may_be_absent(number):
                tests.append(f"{identifier(names[self._in_arm(_PRESENCE, number)])} > 0")
            self.items.append(items)
            self.tests.append((*tests, f"({having})") if having else tuple(tests))

    def _measures_of(self, number: int) -> dict[str, Measure]:
        """By the arm's own names, in the spelling that all the arms share."""
        aggregation = self.arms[number].aggregation

        def respelled(texts: Sequence[str]) -> tuple[str, ...]:
            return tuple(self.forms.text(aggregation.forms.node(text)) for text in texts)

        measures = {
            name: Measure(
                one.function, respelled(one.arguments), one.distinct, respelled(one.conditions)
            )
            for name, one in aggregation.measures.items()
        }
        if self._may_be_absent(number):
            own_names = Names([*measures, *aggregation.dimensions])
            measures[own_names.fresh(f"has{self._suffix(number)}")] = _PRESENCE
        return {name: self._in_arm(measure, number) for name, measure in measures.items()}

    def _suffix(self, number: int) -> str:
        return f"_arm_{number + 1}" if self._filters.own[number] else "_rows"

    def _in_arm(self, measure: Measure, number: int) -> Measure:
        if not self._grouping:
            return measure
        return replace(measure, conditions=(*self._filters.own[number], *measure.conditions))

    def _may_be_absent(self, number: int) -> bool:
        """Whether a group may hold only other arms' rows, or none at all."""
        if not self._grouping or self.arms[number].is_total:
            return False
        return bool(self._filters.own[number]) or self._has_filler or not self._sets[number]

    def _call(self, name: str, measure: Measure, users: dict[Measure, list[int]]) -> str:
        """Adds the columns that it reads to the first step."""
        arms = users[measure]
        if not self._grouping and (test := self._taken_by(arms)):
            measure = replace(measure, conditions=(test, *measure.conditions))
        values, constants = measure.arguments, []
        if measure.function == "PERCENTILE":
            values, constants = values[:1], list(values[1:])
        if not values and not measure.conditions:
            return f"COUNT({self._share('is_row', '1') if self._has_filler else '*'})"
        if not values:
            # As a plan spells a count's flag, so that the two are worked out once.
            absent = "0" if measure.function == _PRESENCE.function else "NULL"
            columns = [f"IF({self._flag(name, measure)}, 1, {absent})"]
        elif measure.is_distinct_count and measure.conditions:
            # Counts of one key must read one column, or no plan could share their work.
            sharing = [one for one in users if one.arguments == values and one.is_distinct_count]
            columns = [self._counted(name, value, sharing, users) for value in values]
            columns[0] = f"IF({self._flag(name, measure)}, {columns[0]}, NULL)"
        else:
            columns = [self._share(f"for_{name}", measure.when_taken(value)) for value in values]
        return measure.call(*(self._in_arms(column, arms) for column in columns), *constants)

    def _counted(
        self, name: str, value: str, counts: Sequence[Measure], users: dict[Measure, list[int]]
    ) -> str:
        """A key's column, which is worked out only in rows that one of its counts takes."""
        if not column_name(value):
            own = self._filters.own
            choices = [
                count.conditions if self._grouping else (*own[number], *count.conditions)
                for count in counts
                for number in users[count]
            ]
            test = "" if set(own) <= set(choices) else any_of(choices)
            value = f"IF({test}, {value}, NULL)" if test else value
        return self._share(f"for_{name}", value)

    def _flag(self, name: str, measure: Measure) -> str:
        """A column that says whether the measure takes a row."""
        own = self._filters.own
        suffix = self._suffix(own.index(measure.conditions)) if measure.conditions in own else ""
        return self._share(f"in{suffix or f'_{name}'}", measure.condition)

    def _taken_by(self, numbers: Sequence[int]) -> str:
        """The condition that one of these arms takes a row, unless WHERE has seen to that."""
        own = [self._filters.own[number] for number in numbers]
        return "" if set(own) == set(self._filters.own) else any_of(own)

    def _only_for(self, value: str, numbers: Sequence[int]) -> str:
        """An expression may fail in the rows of other arms."""
        test = "" if column_name(value) else self._taken_by(numbers)
        return f"IF({test}, {value}, NULL)" if test else value

    def _in_arms(self, column: str, numbers: Sequence[int]) -> str:
        """NULL in the copies of a row that went to other arms."""
        if self._grouping or len(set(numbers)) == len(self.arms):
            return column
        return f"IF({one_of(ARM, [number + 1 for number in numbers])}, {column}, NULL)"

    def _share(self, fallback: str, value: str) -> str:
        if value not in self._shared:
            name = self.names.fresh(column_name(value)[:40], fallback[:40])
            self._shared[value], self._row_values[name] = identifier(name), value
        return self._shared[value]

    def _rows(self) -> WithStep:
        first = self.arms[0].select
        items = [aliased(value, name) for name, value in self._row_values.items()]
        nulls = [f"NULL AS {identifier(name)}" for name in self._row_values]
        if not self._grouping:
            items.append(f"{arm_numbers(self._filters.own)} AS `arms`")
            totals = (str(number) for number, arm in enumerate(self.arms, 1) if arm.is_total)
            nulls.append(f"ARRAY({', '.join(totals)}) AS `arms`")
        rows = Select(
            items or ["1 AS `is_row`"],
            Raw(from_text(first)),
            where=self._filters.where,
            hint=hint_text(first.args.get("hint")),
        )
        comment = (
            f"One scan in place of {len(self.arms)} SELECTs, called arms and numbered in order."
        )
        if not self._has_filler:
            return WithStep("arm_rows", comment, rows)
        filler = Select(
            nulls,
            comment="A filler row that is never counted, so that a total has a row on no input.",
        )
        return WithStep("arm_rows", comment, UnionAll([rows, filler]))

    def _aggregation(self, keys: dict[str, str]) -> WithStep:
        if len(self._row_values) + len(self._measures) > MAX_COLUMNS - len(OWN_COLUMNS):
            raise LeftAloneError(f"one scan would have over {MAX_COLUMNS:,} columns")
        items = [aliased(value, name) for name, value in keys.items()]
        measures = [f"{call} AS {identifier(name)}" for name, call in self._measures.items()]
        if not self._grouping:
            select = Select(
                [ARM, *items, *measures],
                self._rows(),
                joins=[LateralView("EXPLODE(`arms`)", "copies", ARM)],
                where=[f"{ARM} IS NOT NULL"],
                group_by=[ARM, *keys.values()],
            )
            return WithStep(
                "merged", "Each arm's groups. A row is copied to each arm that takes it.", select
            )
        grouping = self._grouping
        if grouping.dimensions:
            items.append(f"GROUPING_ID({', '.join(grouping.columns)}) AS {GRAIN}")
        common = [value for name, value in keys.items() if name not in grouping.dimensions]
        select = Select([*items, *measures], self._rows(), group_by=[*common, *grouping.group_by])
        return WithStep("merged", "The groups and the aggregates of all the arms.", select)


def one_of(column: str, values: Sequence[int]) -> str:
    listed = list(map(str, dict.fromkeys(values)))
    return f"{column} IN ({', '.join(listed)})" if len(listed) > 1 else f"{column} = {listed[0]}"


def arm_numbers(tests: Sequence[Conditions]) -> str:
    """An array with the number of each arm whose conditions hold, and NULL for each other."""
    numbers = [
        f"IF({in_order(one)}, {number}, NULL)" if one else str(number)
        for number, one in enumerate(tests, 1)
    ]
    return "ARRAY" + nested(",\n".join(numbers)) if any(tests) else f"ARRAY({', '.join(numbers)})"
