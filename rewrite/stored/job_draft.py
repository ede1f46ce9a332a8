"""A stand-in for a job, which takes note of what the job would have to store."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...core import Schema
from ...core.names import Names
from ...core.text import column_name
from ...dialect.lexer import has_variable
from ...dialect.types import family
from ...rollup.columns import JOB_COLUMNS, mark_columns, uv_column
from ..context import Context
from ..functions import may_fail, reads_clock
from ..settings import value_settings
from ..trees import LeftAloneError, beside_and, columns, shown
from .filters import Test
from .store import DISTINCT, NOT_YET_NAMED, Contents, Found, Store, Wanted
from .values import NUMBERS, RowValue

_DIMENSION_TYPES = ("STRING", "BIGINT", "INT", "BOOLEAN", "DATE")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,99}")


class JobDraft(Store):
    """Expressions are kept by their SQL, as the job file will have it.

    `aliases` are those that the statement gives its expressions, by their `meaning`.
    """

    def __init__(
        self,
        table: str,
        schema: Schema,
        day: str,
        routes: Sequence[list[Test]],
        aliases: Mapping[str, str],
    ) -> None:
        super().__init__(table, schema, day)
        self._aliases, self._taken = aliases, Names([*JOB_COLUMNS, day])
        self._read = {day: None}
        self._ids: dict[str, str] = {}
        self._dimensions: dict[str, str] = {}
        self._covered: dict[str, str] = {}  # the dimensions' meanings
        self._metrics: dict[tuple[str, str, str], str] = {}  # by kind, argument and condition
        tests = [[test.value(schema) for test in one if columns(test.node)] for one in routes]
        fixed = [{v.meaning: v for v in route if v and self._is_fixed(v)} for route in tests]
        self._where = {k: v for k, v in fixed[0].items() if all(k in route for route in fixed)}
        # With a filter that stays in the statement, the job sees rows that the statement does not.
        self._sees_more = not all(
            value and (value.meaning in self._where or value.columns == (day,))
            for route in tests
            for value in route
        )

    def keeps(self, column: str) -> bool:
        if column != self.day and column not in self._dimensions:
            self._read[column] = None
            self._dimensions[column] = self._name(column, "dimension")
        return True

    def cell(self, value: RowValue) -> str | None:
        if value.meaning in self._covered:
            return NOT_YET_NAMED
        so_far = Contents(self._dimensions, self._covered, {})
        if not self._is_fixed(value) or so_far.covers(value.node):
            return None
        name = self._name(self._aliases.get(value.meaning, ""), "dimension")
        self._dimensions[self._sql(value)] = self._covered[value.meaning] = name
        return NOT_YET_NAMED

    def measure(self, wanted: Wanted) -> Found | None:
        argument, kind = wanted.argument, wanted.function.lower()
        tests = [test for test in wanted.tests if self._is_fixed(test)]
        if not (self._is_fixed(argument) if argument else tests):
            return None
        if argument and kind in ("min", "max") and argument.family() not in ("", *NUMBERS):
            return None
        parts = [*filter(None, [argument]), *tests]
        lacks_tests = wanted.has_other_tests or len(tests) < len(wanted.tests)
        relies_on = parts if lacks_tests else tests[1:]
        if risky := next((part for part in relies_on if may_fail(part.node)), None):
            raise LeftAloneError(
                f"a job would work out {shown(risky.node)} in rows that it excludes"
            )
        where, sql = self._all_of(tests), self._sql(argument) if argument else "*"
        if argument and wanted.function == DISTINCT:
            if where and may_fail(argument.node):  # an ID is worked out in every row
                sql, where = f"IF({where}, {sql}, NULL)", ""
            sql = self._add_id(sql, wanted.alias)
        if where or wanted.function != DISTINCT:
            self._add_metric(kind, sql, where, wanted.alias)
        return Found(NOT_YET_NAMED, tests)

    def count_rows(self) -> None:
        alias = self._aliases.get("count ( * )") or self._aliases.get("count ( 1 )", "")
        self._add_metric("count", "*", "", alias)

    def is_applied(self, test: RowValue) -> bool:
        return test.meaning in self._where

    def job_keys(self, context: Context) -> dict[str, Any]:
        """Those of its job file, less the name."""
        if not self._ids:
            raise LeftAloneError(f"it has no distinct count of one value of {self.table}'s rows")
        self._sees_more = False
        where = self._all_of(list(self._where.values()))
        numbers = [argument for kind, argument, _ in self._metrics if kind in ("sum", "min", "max")]
        asked = list(dict.fromkeys([*self._ids, *self._dimensions, *numbers]))
        types = dict(zip(asked, context.types_of(self.table, asked), strict=True))
        settings = value_settings(context.own_settings)
        for name, value in settings.items():
            if has_variable(value):
                raise LeftAloneError(f"its setting {name} changes from run to run")
        dimensions = {n: _dimension(sql, n, types[sql]) for sql, n in self._dimensions.items()}
        return {
            "source": {
                "table": self.table,
                "date_column": self.day,
                "where": where,
                "columns": {name: self.types[name].lower() for name in self._read},
            },
            "id": [_id(sql, name, types[sql]) for sql, name in self._ids.items()],
            "metric": [
                {"name": name, kind: sql, "where": test, "type": _metric_type(kind, sql, types)}
                for (kind, sql, test), name in self._metrics.items()
            ],
            "rollup": {
                "dimensions": dimensions,
                "grouping": [list(dimensions)] if dimensions else [],
                "windows": [1],
            },
            "settings": settings,
        }

    def _is_fixed(self, value: RowValue) -> bool:
        """Whether it is the job's to work out, and not the statement's."""
        if value.columns != (self.day,) and any(map(reads_clock, value.node.dfs())):
            raise LeftAloneError(
                f"{shown(value.node)} changes with the clock, and cannot be stored"
            )
        return value.is_fixed and self.day not in value.columns

    def _sql(self, value: RowValue) -> str:
        if self._sees_more and may_fail(value.node):
            raise LeftAloneError(
                f"a job would work out {shown(value.node)} in rows that the WHERE excludes"
            )
        self._read |= dict.fromkeys(value.columns)
        return column_name(value.sql) or value.sql

    def _all_of(self, tests: Sequence[RowValue]) -> str:
        return " AND ".join(beside_and(test.node, self._sql(test)) for test in tests)

    def _add_metric(self, kind: str, sql: str, where: str, alias: str) -> None:
        if (kind, sql, where) not in self._metrics:
            self._taken.avoid(" ".join(self._ids.values()))
            self._metrics[kind, sql, where] = self._name(
                alias, f"{kind}_{column_name(sql) or 'rows'}"
            )

    def _add_id(self, sql: str, alias: str) -> str:
        """It may have a dimension's name, but the columns that it brings may not."""
        if sql not in self._ids:
            is_free = sql not in (*JOB_COLUMNS, *self._metrics.values(), *self._ids.values())
            name = sql if _NAME.fullmatch(sql) and is_free else self._name(f"{alias}_id", "id")
            while any(own in self._taken for own in (uv_column(name), *mark_columns(name))):
                name = self._name(f"{name}_id", "id")
            self._taken.avoid(" ".join([uv_column(name), *mark_columns(name)]))
            self._ids[sql] = name
        return self._ids[sql]

    def _name(self, wanted: str, fallback: str) -> str:
        return self._taken.fresh(wanted.lower() if _NAME.fullmatch(wanted.lower()) else fallback)


def _id(sql: str, name: str, type_: str) -> dict[str, str]:
    if family(type_) not in ("BIGINT", "STRING"):
        raise LeftAloneError(f"{sql} is of the type {type_}, and a job's ID is an integer or text")
    return {"column": name, "type": family(type_).lower(), "expression": "" if sql == name else sql}


def _dimension(sql: str, name: str, type_: str) -> str | dict[str, str]:
    stored = type_ if type_ in _DIMENSION_TYPES else family(type_)
    if stored not in _DIMENSION_TYPES:
        raise LeftAloneError(f"{sql} is of the type {type_}, which a job's dimension cannot be")
    return stored.lower() if sql == name else {"type": stored.lower(), "expression": sql}


def _metric_type(kind: str, sql: str, types: dict[str, str]) -> str:
    if kind in ("distinct", "count"):
        return ""
    type_ = types[sql]
    if family(type_) == "DECIMAL":
        scale = type_.removesuffix(")").partition(",")[2] or "18"
        return f"decimal(38,{scale})" if kind == "sum" else type_.lower()
    if family(type_) in ("BIGINT", "DOUBLE"):
        return family(type_).lower()
    if kind == "sum" and family(type_) == "STRING":
        return "double"
    raise LeftAloneError(f"a job's {kind} is of a number, and {sql} is of the type {type_}")
