"""The job file whose stored days can answer an aggregation."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from ..core.text import VARIABLE
from ..dialect.lexer import expression
from ..dialect.spans import source, span
from ..rollup.columns import JOB_COLUMNS
from .aggregation import Aggregation
from .day_range import only_table, read_range
from .edits import Edits
from .functions import CLOCKS, COMBINERS, UNREPEATABLE, built_in
from .measures import Measure
from .trees import LeftAloneError, columns, conjuncts, folded, shown

# Given a table and expressions over it, their types as a job file spells them.
Types = Callable[[str, Sequence[str]], Sequence[str]]

_INTEGERS = ("tinyint", "smallint", "int", "bigint")
_DIMENSION_TYPES = ("string", "bigint", "int", "boolean", "date")
_GUESS = "  # a guess: results get this type"
_NAME = re.compile(r"[a-z][a-z0-9_]{0,99}")
_TAKEN = re.compile(r".*_(uv|highest_id|digest)|(dim|id|count|total)_\d+")


@dataclass(frozen=True)
class Draft:
    """`guesses` names the dimensions and metrics whose types are not known."""

    line: int
    toml: str
    guesses: tuple[str, ...]


class Drafter:
    """Raises `LeftAloneError` unless a job can store all that the aggregation needs."""

    def __init__(self, aggregation: Aggregation) -> None:
        self._aggregation, self._table = aggregation, only_table(aggregation.select)
        self._range = read_range(aggregation.select)
        self._taken = {*JOB_COLUMNS, self._range.column}
        self._dimensions: dict[str, str] = {}  # names, by expression
        self._ids: dict[str, str] = {}
        self._metrics: dict[tuple[str, str, str], str] = {}  # by kind, argument and condition
        self._guesses: list[str] = []
        for count in aggregation.counts.values():
            if len(count.arguments) > 1:
                raise LeftAloneError(f"a job's ID column is one value, unlike {shown(count.call)}")
            self._add(self._ids, count.arguments[0], "id")
        self._taken -= set(self._ids.values())  # a dimension may have an ID's name
        for key in aggregation.groups.dimensions.values():
            if not self._is_fixed(key):
                self._keep_columns(key)
            elif columns(key):
                self._add(self._dimensions, key, "dim")
        self._where = self._condition(self._range.others)
        self._taken |= set(self._ids.values())
        for name, measure in aggregation.measures.items():
            self._add_metric(name, measure)

    def draft(self, name: str, line: int, types: Types | None) -> Draft:
        numbers = [argument for kind, argument, _ in self._metrics if kind in ("sum", "min", "max")]
        asked = list(dict.fromkeys([*self._ids, *self._dimensions, *numbers]))
        known = dict(zip(asked, types(self._table, asked), strict=True)) if types else {}
        origin = {"table": self._table, "date_column": self._range.column, "where": self._where}
        blocks = [_block("", {"name": name}), _block("[source]", origin)]
        for sql, column in self._ids.items():
            type_ = "bigint" if known.get(sql) in _INTEGERS else "string"
            keys = {"column": column, "type": type_, "expression": _unless(sql, column)}
            blocks.append(_block("[[id]]", keys))
        blocks += [self._metric(metric, *what, known) for what, metric in self._metrics.items()]
        if self._dimensions:
            blocks.append(
                "[rollup]  # for the job's own report; a statement brings its sets and days\n"
                f"grouping = [{json.dumps(list(self._dimensions.values()))}]\nwindows = [1]"
            )
            listed = (
                self._dimension(n, sql, known.get(sql)) for sql, n in self._dimensions.items()
            )
            blocks.append("\n".join(["[rollup.dimensions]", *listed]))
        return Draft(line, "\n\n".join(blocks) + "\n", tuple(self._guesses))

    def _dimension(self, name: str, sql: str, type_: str | None) -> str:
        if type_ and type_ not in _DIMENSION_TYPES:
            raise LeftAloneError(f"{sql} is a {type_}, which a job's dimension cannot be")
        value = _quoted(type_ or "string")
        if _unless(sql, name):
            value = f"{{ type = {value}, expression = {_quoted(sql)} }}"
        return f"{name} = {value}{self._noted(name, type_)}"

    def _metric(self, name: str, kind: str, sql: str, where: str, known: Mapping[str, str]) -> str:
        block = _block("[[metric]]", {"name": name, kind: sql, "where": where})
        if kind in ("distinct", "count"):
            return block
        type_ = known.get(sql, "")
        if kind == "sum":  # a fraction would stop the job, so the guess loses nothing
            wide = "bigint" if type_ in (*_INTEGERS, "") else "double"
            wide = re.sub(r"\(\d+", "(38", type_) if type_.startswith("decimal") else wide
            return f"{block}\ntype = {_quoted(wide)}{self._noted(name, type_)}"
        if not type_.startswith(("bigint", "double", "decimal")):
            found = f"is a {type_}" if type_ else "needs --local or --project to tell its type"
            raise LeftAloneError(
                f"a job's {kind} is of a bigint, double or decimal, and {sql} {found}"
            )
        return f"{block}\ntype = {_quoted(type_)}"

    def _noted(self, name: str, type_: str | None) -> str:
        self._guesses += [] if type_ else [name]
        return "" if type_ else _GUESS

    def _add_metric(self, name: str, measure: Measure) -> None:
        if not measure.is_count and (measure.distinct or measure.function not in COMBINERS):
            raise LeftAloneError(f"a job cannot add up {shown(measure.call)} from days")
        where = self._condition([test for whole in measure.tests for test in conjuncts(whole)])
        kind, argument = measure.function.lower(), "*"
        if measure.arguments:
            argument = self._sql(measure.arguments[0])
        if measure.is_count:
            kind, argument = "distinct", self._ids[argument]
        if (where or not measure.is_count) and (kind, argument, where) not in self._metrics:
            self._metrics[kind, argument, where] = self._name(measure.call, name)

    def _condition(self, tests: Sequence[exp.Expr]) -> str:
        """Those that change from run to run stay in the statement, which needs their columns."""
        fixed = []
        for test in tests:
            if self._is_fixed(test):
                fixed.append(f"({self._sql(test)})" if type(test) is exp.Or else self._sql(test))
            else:
                self._keep_columns(test)
        return " AND ".join(fixed)

    def _is_fixed(self, node: exp.Expr) -> bool:
        if node.find(exp.Query) or any(built_in(part) in UNREPEATABLE for part in node.dfs()):
            raise LeftAloneError(f"a job cannot store {shown(node)}")
        return not (
            VARIABLE.search(expression(source(node)))
            or any(built_in(part) in CLOCKS for part in node.dfs())
            or any(folded(column.name) == self._range.column for column in columns(node))
        )

    def _keep_columns(self, node: exp.Expr) -> None:
        for column in columns(node):
            if folded(column.name) != self._range.column:
                self._add(self._dimensions, column, "dim")

    def _add(self, names: dict[str, str], node: exp.Expr, kind: str) -> None:
        if (sql := self._sql(node)) not in names:
            names[sql] = self._name(node, f"{kind}_{len(names) + 1}")

    def _name(self, node: exp.Expr, fallback: str) -> str:
        """The column's own name, or the alias that the statement gives it."""
        forms, items = self._aggregation.forms, self._aggregation.select.expressions
        aliases = (item.alias for item in items if forms(item.unalias()) == forms(node))
        name = (node.name if isinstance(node, exp.Column) else next(aliases, "")).lower()
        if name in self._taken or not _NAME.fullmatch(name) or _TAKEN.fullmatch(name):
            return fallback
        self._taken.add(name)
        return name

    def _sql(self, node: exp.Expr) -> str:
        """On one line, and without the table's alias."""
        is_column = isinstance(node, exp.Column) and (not node.table or self._is_table(node.table))
        if is_column and _NAME.fullmatch(source(node.this).lower()):
            return node.name.lower()
        if VARIABLE.search(expression(source(node))) or any(
            built_in(n) in CLOCKS for n in node.dfs()
        ):
            raise LeftAloneError(f"{shown(node)} changes from run to run")
        edits = Edits(node.meta["sql"])
        for column in columns(node):
            if self._is_table(column.table):
                edits.replace(span(column), source(column.this))
        return expression(edits.text(span(node)))[1:-1]

    def _is_table(self, name: str) -> bool:
        return folded(name) == folded(self._aggregation.select.args["from_"].this.alias_or_name)


def _unless(sql: str, name: str) -> str:
    return "" if sql == name else sql


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _block(title: str, keys: Mapping[str, str]) -> str:
    pairs = (f"{key} = {_quoted(value)}" for key, value in keys.items() if value)
    return "\n".join(filter(None, [title, *pairs]))
