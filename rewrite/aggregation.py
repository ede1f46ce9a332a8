"""One SELECT with distinct counts, taken apart.

A plan computes its dimensions and measures in WITH steps. The SELECT's own expressions stay, and
`uses` are the parts of them that must then be read from the last step.
"""

import re
from dataclasses import dataclass, replace

from sqlglot import exp

from ..core.limits import MAX_COLUMNS, MAX_GROUPING_SETS
from ..core.query import Select
from ..core.text import column_name, plural
from ..dialect.lexer import folded
from ..dialect.scopes import Scopes, output_names
from ..dialect.spans import clauses
from ..dialect.types import family_of
from ..rollup.cell_keys import OWN_COLUMNS, CellKeys
from ..rollup.grouping import Grouping
from ..rollup.measure import Measure
from .column_names import ColumnNames
from .forms import Forms
from .functions import GROUPINGS, SCALARS, UNREPEATABLE, built_in
from .groups import read_groups
from .measures import read_measure
from .trees import (
    LATER_CLAUSES,
    SORT_CLAUSES,
    LeftAloneError,
    aliases,
    columns,
    has_aggregate,
    in_expression,
    is_aggregate,
    is_project,
    is_star,
    is_windowed,
    may_be_correlated,
    may_coincide,
    own_nodes,
    shown,
)

_TIME = re.compile(r"(?i)date|day|time|month|week|year|hour|yy|(\b|_)(ds|dt|pt)(\b|_)")


@dataclass(frozen=True)
class Bits:
    """GROUPING or GROUPING_ID of these dimensions."""

    dimensions: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Item:
    """The expression of a select item, or with `by_name` the column that it gives."""

    node: exp.Expr
    by_name: bool = False


Meaning = str | Bits | Item  # a name is a dimension's or a measure's


class Aggregation:
    """Raises `LeftAloneError` unless every part of the SELECT is understood."""

    def __init__(
        self, select: exp.Expr, scopes: Scopes, *, is_merged: bool = False, is_arm: bool = False
    ) -> None:
        self.is_merged = is_merged  # whether a merge wrote it
        self._is_arm = is_arm  # a merge can take SIZE(COLLECT_SET(x)) as it is, and no plan can
        self.select, self.scopes, self.forms = select, scopes, Forms(select)
        self.measures: dict[str, Measure] = {}
        self.calls: dict[str, exp.Expr] = {}  # where each measure is first written
        self.uses: list[tuple[exp.Expr, Meaning]] = []
        self._check_whole()
        self.groups = read_groups(select, self.forms)
        self._column_names = ColumnNames(select, self.forms)
        self._names = self._column_names.for_keys(self.groups.keys)
        self._measure_names: dict[Measure, str] = {}
        self._aliases = aliases(select)
        self._rolled = list(self.groups.rolled.values())
        self.dimensions = {self._names[form]: key for form, key in self.groups.keys.items()}
        sets = [[self._names[form] for form in one] for one in self.groups.sets]
        self.grouping = Grouping.of_sets(self.dimensions, sets)
        for key in self.dimensions.values():
            _check_movable(key)
        for item in select.expressions:
            self._visit(item.unalias(), "")
        for name in LATER_CLAUSES:
            for clause in clauses(select, name):
                for part in clause.iter_expressions():
                    self._visit_later(part, name)

    def __str__(self) -> str:
        text = plural(len(self.counts), "distinct count")
        if len(self.counts) > 1:
            text += f" of {plural(len(self.keys), 'key')}"
        sets = len(self.grouping.ids)
        return text + (f" over {sets:,} grouping sets" if sets > 1 else " with no grouping sets")

    @property
    def counts(self) -> dict[str, Measure]:
        return {name: one for name, one in self.measures.items() if one.is_distinct_count}

    @property
    def totals(self) -> dict[str, Measure]:
        return {name: one for name, one in self.measures.items() if not one.is_distinct_count}

    @property
    def keys(self) -> set[tuple[str, ...]]:
        """The arguments of its distinct counts."""
        return {count.arguments for count in self.counts.values()}

    @property
    def may_be_empty(self) -> bool:
        """Whether it may give a row for no input."""
        return frozenset() in self.groups.sets

    def family(self, text: str) -> str:
        """The kind of type of one of its measures' arguments, if that is known."""
        return family_of(self.forms.node(text), self.scopes)

    def cell_keys(self, rows: Select) -> CellKeys:
        dimensions = {name: self.forms.text(key) for name, key in self.dimensions.items()}
        keys = CellKeys(rows, dimensions, self.grouping, self.measures)
        if keys.width > MAX_COLUMNS:
            raise LeftAloneError(f"its plan would have over {MAX_COLUMNS:,} columns")
        if len(keys.sets) > MAX_GROUPING_SETS:
            raise LeftAloneError(f"its plan would have over {MAX_GROUPING_SETS:,} grouping sets")
        return keys

    def _check_whole(self) -> None:
        select = self.select
        if in_expression(select) and may_be_correlated(select):
            raise LeftAloneError("it is a subquery that may use columns of the query around it")
        for item in select.expressions:
            if isinstance(item, exp.Aliases) or is_star(item):
                raise LeftAloneError(f"the columns of {shown(item)} are not known (list them)")
            if isinstance(item, exp.Dot) and isinstance(item.expression, exp.Identifier):
                raise LeftAloneError(
                    f"the field {shown(item)} needs an alias, or its name could change"
                )
        for node in own_nodes(*clauses(select, "expressions", "group", "having")):
            if built_in(node) in UNREPEATABLE:
                raise LeftAloneError(f"{shown(node)} gives a different value in each call")

    def _visit_later(self, node: exp.Expr, clause: str) -> None:
        """For a clause after GROUP BY. A sort by a selected expression will sort by its name."""
        key = node.this if isinstance(node, exp.Ordered) else node
        if clause in SORT_CLAUSES and not key.is_int:
            items = self.select.expressions
            names = list(map(folded, output_names(self.select)))
            if isinstance(key, exp.Column) and not key.table and folded(key.name) in names:
                return
            for item, name in zip(items, names, strict=True):
                same = self.forms(item.unalias()) == self.forms(key)
                if same and names.count(name) == 1 and (item.alias or type(item) is exp.Column):
                    self._check_unshadowed(key, clause)
                    self.uses.append((key, Item(item, by_name=True)))
                    return
        self._visit(node, clause)

    def _visit(self, node: exp.Expr, clause: str) -> None:
        """`clause` is empty in the select list, where no alias is in force."""
        call = node
        while isinstance(call, exp.Filter | exp.WithinGroup):
            call = call.this
        if isinstance(node, exp.Query):
            if may_be_correlated(node):
                raise LeftAloneError(f"the subquery {shown(node)} may use columns of this SELECT")
        elif is_aggregate(call):
            self._check_unshadowed(node, clause)
            self.uses.append((node, self._measure(node)))
        elif built_in(node) in GROUPINGS:
            if not node.expressions:
                raise LeftAloneError(
                    f"engines differ on what {shown(node)} gives (list its columns)"
                )
            self._check_unshadowed(node, "")
            self.uses.append((node, Bits(tuple(map(self._grouped, node.expressions)))))
        elif clause and self._is_alias(node):
            self._visit_alias(node, clause)
        elif self._is_dimension(node):
            self._check_unshadowed(node, clause)
            self.uses.append((node, self._names[self.forms(node)]))
        elif not is_project(node):
            self._check_outside_groups(node)
            for part in node.iter_expressions():
                self._visit(part, clause)

    def _is_dimension(self, node: exp.Expr) -> bool:
        stands_alone = "span" in node.meta and not isinstance(node, exp.Paren)
        return stands_alone and self.forms(node) in self._names and bool(columns(node))

    def _is_alias(self, node: exp.Expr) -> bool:
        """Whether it is the alias of something other than the column of that name."""
        if not isinstance(node, exp.Column) or node.table or is_project(node):
            return False
        item = self._aliases.get(folded(node.name))
        return item is not None and self.forms(item) != self.forms(node)

    def _visit_alias(self, node: exp.Expr, clause: str) -> None:
        name = folded(node.name)
        keys = [k for k in self.dimensions.values() if isinstance(k, exp.Column)]
        if any(folded(key.name) == name for key in keys):
            raise LeftAloneError(f"{shown(node)} is both an alias and a GROUP BY column")
        if clause == "having" or name in OWN_COLUMNS:
            self.uses.append((node, Item(self._aliases[name])))

    def _check_unshadowed(self, node: exp.Expr, clause: str) -> None:
        """Within an aggregate, the alias of another aggregate can only be a column."""
        for column in columns(node) if clause else ():
            if self._is_alias(column):
                is_measure = has_aggregate(self._aliases[folded(column.name)])
                if not (is_measure and has_aggregate(node)):
                    raise LeftAloneError(
                        f"{shown(column)} may be an alias or a column (rename the alias)"
                    )

    def _check_outside_groups(self, node: exp.Expr) -> None:
        """A part that is computed after the groups are made."""
        if isinstance(node, exp.Column):
            raise LeftAloneError(
                f"{shown(node)} is neither in GROUP BY nor in a built-in aggregate"
            )
        # A variable that is named for a time is taken to be a constant.
        if isinstance(node, exp.Placeholder) and not _TIME.search(node.name):
            raise LeftAloneError(
                f"the variable {shown(node)} may stand for a column or an aggregate"
            )
        if isinstance(node, exp.Anonymous) and built_in(node) not in SCALARS | UNREPEATABLE:
            named = node.parent if isinstance(node.parent, exp.Dot) else node
            # No aggregate takes another.
            if not (is_windowed(named) or has_aggregate(node)):
                raise LeftAloneError(f"{shown(node)} is not built in, so it may be an aggregate")
        if "span" in node.meta and any(self._may_be_key(node, key) for key in self._rolled):
            raise LeftAloneError(f"{shown(node)} may be another spelling of a GROUP BY item")

    def _may_be_key(self, node: exp.Expr, key: exp.Expr) -> bool:
        """An engine may take `1 + a` for the key `a + 1`, which is NULL where it is rolled up."""
        if columns(node) and may_coincide(node, key):
            return True
        if isinstance(key, exp.Column) or self._leaves(node) != self._leaves(key):
            return False
        parts = (part for part in own_nodes(node) if not isinstance(part, exp.Column))
        return not any(is_aggregate(part) or self._is_dimension(part) for part in parts)

    def _leaves(self, node: exp.Expr) -> list[int]:
        found = (n for n in own_nodes(node) if isinstance(n, exp.Column | exp.Literal))
        return sorted(map(self.forms, found))

    def _grouped(self, argument: exp.Expr) -> str:
        if self.forms(argument) not in self._names:
            raise LeftAloneError(f"GROUPING has {shown(argument)}, and GROUP BY does not")
        return self._names[self.forms(argument)]

    def _measure(self, call: exp.Expr) -> str:
        _check_movable(call)
        measure = read_measure(call, self.forms, keeps_sets=self._is_arm)
        if measure.function == "SUM" and measure.arguments:
            # A sum of DECIMAL sums may have a wider type than the user's sum has.
            is_safe = self.family(measure.arguments[0]) in ("BIGINT", "DOUBLE", "STRING")
            measure = replace(measure, is_whole=not is_safe)
        if measure not in self._measure_names:
            name = self._column_names.choose(call, _describing_name(measure))
            self._measure_names[measure] = name
            self.measures[name], self.calls[name] = measure, call
        return self._measure_names[measure]


def _describing_name(measure: Measure) -> str:
    function = "distinct" if measure.is_distinct_count else measure.function.lower()
    subject = column_name(measure.arguments[0]) if measure.arguments else "rows"
    return f"{function}_{subject[:40] or 'values'}"


def _check_movable(node: exp.Expr) -> None:
    call = node.this if isinstance(node, exp.Filter) else node
    inner = (n for n in node.dfs() if isinstance(n, exp.Query | exp.Window) or is_aggregate(n))
    if found := next((part for part in inner if part is not call), None):
        raise LeftAloneError(f"{shown(found)} is inside GROUP BY or another aggregate")
