"""Rewrites an aggregate so that it gives from stored rows what it gave from the table's own."""

import re
from collections.abc import Sequence

from sqlglot import exp

from ...dialect.group_by import SETS
from ...dialect.lexer import folded
from ...dialect.scopes import UNKNOWN, arms
from ...dialect.spans import source, span
from ...dialect.types import family_of
from ...rollup.cache.layout import SHARD
from ...rollup.measure import Measure
from ..context import Context
from ..edits import Edits
from ..functions import built_in, may_fail
from ..measures import taken_apart
from ..trees import (
    LeftAloneError,
    bare,
    beside_and,
    branches,
    conjuncts,
    is_distinct,
    is_distinct_count,
    is_star,
    shown,
)
from .cells import Cells
from .flow import Flow, Path, Traced
from .relations import owner
from .store import DISTINCT, Found, Wanted
from .values import NUMBERS

# Repeats of a row change nothing that these promise.
_BLIND_TO_REPEATS = ("ANY_VALUE", "ARG_MAX", "ARG_MIN", "COLLECT_SET", "MAX_BY", "MIN_BY")
_ADDED_UP = ("AVG", "COUNT", "COUNT_IF", "SUM")
_MOST_EXACT_SCALE = 6  # An engine may round a product of DECIMALs to so many places.


class Totals:
    """For the aggregates of one SELECT."""

    def __init__(self, select: exp.Expr, flow: Flow, cells: Cells, context: Context) -> None:
        self._select, self._flow, self._cells, self._context = select, flow, cells, context
        self._alias, self._is_multiplied = "", False  # of the aggregate at hand
        self.has_decimal_cast = False

    def text(self, whole: exp.Expr) -> str:
        """`whole` is a call, with its FILTER if it has one."""
        call = whole.this if isinstance(whole, exp.Filter) else whole
        function, arguments = built_in(call), call.expressions
        self._alias = whole.parent.alias if whole.parent else ""
        if whole.find(exp.Query):
            raise LeftAloneError(f"{shown(whole)} has a subquery inside it")
        if is_distinct_count(call):
            return self._distinct_count(whole)
        if (
            is_distinct(call)
            or function in _BLIND_TO_REPEATS
            or not self._flow.weighted(self._select)
        ):
            return self._cells.text(whole)
        if function not in (*_ADDED_UP, "MIN", "MAX") or len(arguments) != 1:
            raise LeftAloneError(f"{shown(whole)} needs the table's single rows")
        if function in ("MIN", "MAX"):
            return self._combined(function, whole)
        if function in ("COUNT", "COUNT_IF"):
            return self._count(whole)
        self._is_multiplied = False
        total = self._combined("SUM", whole)
        type_ = self._decimal_type(call)
        if function == "AVG":
            total = self._cast(total, self._decimal_type(call, "SUM")) if type_ else total
            divided = total if type_ else f"CAST({total} AS DOUBLE)"
            total = f"({divided} / NULLIF({self._combined('COUNT', whole)}, 0))"
        return self._cast(total, type_)

    def _distinct_count(self, whole: exp.Expr) -> str:
        """Bitmaps are written as a count of each with its shard, which `bitmaps` then plans."""
        arguments, tests = with_tests(whole)
        key = self._flow.trace(arguments[0]) if len(arguments) == 1 else None
        if key and (found := self._stored(DISTINCT, key.path, key, tests)):
            column, rest = found
            ids = self._when(rest, self._cells.carried(key.path, column.column))
            return f"COUNT(DISTINCT {ids}, {self._cells.carried(key.path, SHARD)})"
        return self._cells.text(whole)

    def _count(self, whole: exp.Expr) -> str:
        total = self._combined("COUNT", whole)
        arguments, tests = with_tests(whole)
        group = self._select.args.get("group")
        has_rows = group and not group.find(*SETS, exp.Tuple)
        return total if has_rows and not (arguments or tests) else f"COALESCE({total}, 0)"

    def _combined(self, function: str, whole: exp.Expr) -> str:
        """The user's own IF, CASE and FILTER stay, unless the stored column applies their tests."""
        combiner = Measure(function).combiner
        arguments, tests = with_tests(whole)
        if tests and (part := self._conditional_part(function, arguments, tests)):
            return f"{combiner}({part})"
        call = whole.this if isinstance(whole, exp.Filter) else whole
        argument = call.expressions[0] if call.expressions else exp.Star()
        if built_in(call) == "COUNT_IF":
            part = self._when([argument], self._cells.weight(self._select))
        elif isinstance(argument, exp.Star):
            part = self._cells.weight(self._select)
        else:
            part = self._part(function, argument)
        name = source(call)[: len(combiner)] if built_in(call) == combiner else combiner
        if isinstance(whole, exp.Filter):
            return f"{name}({part}) FILTER ({self._cells.text(whole.expression)})"
        return f"{name}({part})"

    def _conditional_part(
        self, function: str, arguments: Sequence[exp.Expr], tests: Sequence[exp.Expr]
    ) -> str | None:
        value = self._flow.trace(arguments[0]) if arguments else None
        subject = value if arguments else next(filter(None, map(self._flow.trace, tests)), None)
        found = self._stored(function, subject.path, value, tests) if subject else None
        if not subject or not found or not found[0].tests:
            return None
        return self._when(found[1], self._carried(function, subject.path, found[0].column))

    def _part(self, function: str, node: exp.Expr, *, is_in_branch: bool = False) -> str:
        """What a row adds to the aggregate of this expression."""
        value = self._flow.trace(node)
        if value and (found := self._stored(function, value.path, value, [], is_in_branch)):
            return self._carried(function, value.path, found[0].column)
        node = bare(node)
        if (choice := branches(node)) and self._are_alike(function, choice[1]):
            edits = Edits.of(node)
            for test in choice[0]:
                self._cells.rewrite(test, edits)
            for result in choice[1]:
                edits.replace(span(result), self._part(function, result, is_in_branch=True))
            return edits.text(span(node))
        text = self._cells.text(node)
        is_zero = function == "SUM" and node.is_number and not text.strip("0.")
        if function in ("MIN", "MAX") or isinstance(node, exp.Null) or is_zero:
            return text
        weight = self._cells.weight(self._select)
        if function == "COUNT":
            return weight if isinstance(node, exp.Literal) else f"IF(({text}) IS NULL, 0, {weight})"
        self._is_multiplied = True
        factor = text if isinstance(node, exp.Column | exp.Literal) else f"({text})"
        return weight if text == "1" else f"{factor} * {weight}"

    def _are_alike(self, function: str, results: Sequence[exp.Expr]) -> bool:
        """Whether a choice's results can each be totalled before they are given one type."""
        values = [one for one in map(bare, results) if not isinstance(one, exp.Null)]
        kinds = {"BIGINT" if one.is_number else family_of(one, self._flow.scopes) for one in values}
        return function == "COUNT" or len(values) == 1 or kinds <= NUMBERS

    def _stored(
        self,
        function: str,
        path: Path,
        argument: Traced | None,
        tests: Sequence[exp.Expr],
        is_in_branch: bool = False,
    ) -> tuple[Found, list[exp.Expr]] | None:
        """The stored column, and the tests that are left for the statement."""
        offered = {}
        for test in tests:
            traced = self._flow.trace(test)
            if traced and traced.is_from(path) and not traced.is_nullable:
                offered[id(test)] = traced.value
        is_separable = not any(map(may_fail, tests))
        if not is_separable and len(offered) < len(tests):
            offered = {}
        store = self._flow.store(path[-1])
        assert store
        value = argument.value if argument else None
        has_others = is_in_branch or len(offered) < len(tests)
        wanted = Wanted(function, value, [*offered.values()], is_separable, has_others, self._alias)
        found = store.measure(wanted)
        if found is None:
            return None
        return found, [test for test in tests if offered.get(id(test)) not in found.tests]

    def _carried(self, function: str, path: Path, column: str) -> str:
        is_weighted = function in ("COUNT", "SUM")
        if any(len(self._flow.weighted(owner(relation))) > 1 for relation in path):
            self._is_multiplied = True
        return self._cells.carried(path, column, is_weighted=is_weighted)

    def _when(self, tests: Sequence[exp.Expr], value: str) -> str:
        texts = [self._cells.text(test) for test in tests]
        if len(tests) > 1 and not any(map(may_fail, tests)):
            texts = [" AND ".join(map(beside_and, tests, texts))]
        return Measure("COUNT", conditions=tuple(texts)).when_taken(value)

    def _decimal_type(self, call: exp.Expr, function: str = "") -> str:
        """The type of a SUM or an AVG if it is a DECIMAL, whose sum of sums would be wider."""
        (argument,) = call.expressions
        if family_of(argument, self._flow.scopes) in ("BIGINT", "DOUBLE", "STRING"):
            return ""
        table = self._flow.any_table
        typed = f"{function or built_in(call)}({self._without_rows(argument)})"
        (type_,) = self._context.types_of(table, [typed])
        scale = re.fullmatch(r"DECIMAL\(\d+,(\d+)\)", type_)
        is_sum = (function or built_in(call)) == "SUM"
        if scale and is_sum and self._is_multiplied and int(scale[1]) > _MOST_EXACT_SCALE:
            raise LeftAloneError(f"{shown(call)} would be multiplied, which may round a {type_}")
        return type_ if type_.startswith("DECIMAL") else ""

    def _cast(self, value: str, type_: str) -> str:
        self.has_decimal_cast |= "(" in type_
        return f"CAST({value} AS {type_})" if type_ else value

    def _without_rows(self, node: exp.Expr) -> str:
        """An expression of the same type that needs no table."""
        if isinstance(node, exp.Column):
            definition = self._flow.scopes.definition(node)
            if isinstance(definition, exp.Expr):
                return f"({self._without_rows(definition)})"
            if definition != UNKNOWN:
                return f"CAST(NULL AS {definition})"
            if not (values := self._in_each_arm(node)):
                raise LeftAloneError(f"the type of {shown(node)} is not known (give --ddl)")
            return f"COALESCE({', '.join(map(self._without_rows, values))})"
        if isinstance(node, exp.Predicate | exp.Connector | exp.Not):
            return "TRUE"
        edits = Edits.of(node)
        for part in node.iter_expressions():
            if "span" in part.meta:
                edits.replace(span(part), self._without_rows(part))
        return edits.text(span(node))

    def _in_each_arm(self, column: exp.Column) -> list[exp.Expr]:
        """What gives the column its values, if it is a UNION's."""
        relation = self._flow.scopes.origin(column)
        query = self._flow.query(relation) if relation else None
        names = list(self._flow.scopes.columns(relation) or ()) if relation else []
        if not isinstance(query, exp.Union) or folded(column.name) not in names:
            return []
        lists = [arm.expressions for arm in arms(query) if isinstance(arm, exp.Select)]
        if len(lists) < len(arms(query)) or any(is_star(i) for items in lists for i in items):
            return []
        return [items[names.index(folded(column.name))].unalias() for items in lists]


def with_tests(whole: exp.Expr) -> tuple[list[exp.Expr], list[exp.Expr]]:
    """An aggregate's arguments, and each test that its conditions join with AND."""
    arguments, conditions = taken_apart(whole)
    return arguments, [test for condition in conditions for test in conjuncts(condition)]
