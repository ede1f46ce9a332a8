"""Other ways to write a SELECT, in which a merge or a plan may know it.

Each is parsed from a text of its own, so the user's statement changes only if one is taken.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from sqlglot import exp

from ...core import InputError
from ...core.query import Raw, Select
from ...core.render import render
from ...core.text import column_name, quoted
from ...dialect.lexer import folded
from ...dialect.parser import parse_statement
from ...dialect.scopes import output_name, own_relations
from ...dialect.spans import body_span, clauses, source, span
from ...dialect.statements import query_trees
from ..context import AUTO, PLAIN, Context
from ..draft import Draft, start_of
from ..edits import Edits, comments, excerpt
from ..forms import Forms
from ..functions import AGGREGATES, SCALARS, built_in
from ..groups import read_groups
from ..splice import hint_text, span_of
from ..trees import (
    SOURCE_CLAUSES,
    LeftAloneError,
    aliases,
    bare,
    beside_and,
    columns,
    conditions,
    conjuncts,
    distinct_counts,
    has_aggregate,
    in_expression,
    is_aggregate,
    is_distinct_count,
    is_grouped,
    own_nodes,
    set_sizes,
)
from .sources import from_text, is_plain, omits_columns, query_of

_EXPRESSIONS = ("expressions", "where", "group", "having")


class _NoSpellingError(LeftAloneError): ...


def spellings(
    select: exp.Expr, steps: Mapping[str, exp.Expr], context: Context
) -> Iterator[exp.Expr]:
    """From the nearest to the user's on. `steps` are the queries of those that may be copied."""
    with suppress(LeftAloneError, InputError):
        while True:
            if _can_cast_to_int(context):
                select = _with_sizes_counted(select)
            yield select
            if select.args.get("joins"):
                select = _with_filters_out_of_joins(select)
            else:
                select = _Flattening(select, steps).result()


def respellings(draft: Draft, context: Context) -> dict[int, str]:
    """By its start, each SELECT that counts keys in other words, with COUNT(DISTINCT) instead."""
    found: dict[int, str] = {}
    end = 0
    for select in draft.selects:
        counts = any(node.name.upper() == "COUNT" for node in own_nodes(*select.expressions))
        may_count_keys = set_sizes(select) or (counts and not distinct_counts(select))
        if start_of(select) < end or not may_count_keys or in_expression(select):
            continue
        spelled = spellings(select, draft.copyable_steps(select), context)
        if counting := next((s for s in spelled if s is not select and distinct_counts(s)), None):
            found[start_of(select)], end = source(counting), span(select)[1]
    return found


def respelled(draft: Draft, texts: Mapping[int, str]) -> Draft:
    edits = Edits(draft.sql)
    for select in draft.selects:
        if text := texts.get(start_of(select)):
            lost = comments(edits.text(body_span(select))) - comments(text)
            ending = "".join(f"\n{one}\n" for one in lost.elements())
            # The word SELECT stays, and with it the line number.
            start = start_of(select) + len("SELECT")
            edits.replace((start, span(select)[1]), text[len("SELECT") :] + ending)
    return draft.edited(edits)


def parsed(sql: str) -> exp.Expr:
    return query_trees(parse_statement(sql))[0]


def _can_cast_to_int(context: Context) -> bool:
    """SIZE gives an INT, which no CAST does under the 1.0 types. Other plans turn the 2.0 on."""
    if context.edition is None:
        return context.options.plan not in (AUTO, PLAIN)
    return context.edition == "2.0"


def _with_sizes_counted(select: exp.Expr) -> exp.Expr:
    sizes = set_sizes(select)
    if not sizes:
        return select
    edits = Edits.of(select)
    for size in sizes:
        key = edits.text(span(size.expressions[0].expressions[0]))
        edits.replace(span(size), f"CAST(COUNT(DISTINCT {key}) AS INT)")
    return parsed(edits.text(body_span(select)))


def _with_filters_out_of_joins(select: exp.Expr) -> exp.Expr:
    """Among inner joins, a test of one table means the same in ON and in WHERE."""
    joins = clauses(select, "joins")
    kinds = {join.text(part) for join in joins for part in ("side", "kind")}
    if not kinds <= {"", "INNER"} or not is_plain(select):
        raise _NoSpellingError
    edits, moved = Edits.of(select), []
    for join in joins:
        for on in clauses(join, "on"):
            filters = [test for test in conjuncts(on) if _tests_one_table(test)]
            links = [test for test in conjuncts(on) if not _tests_one_table(test)]
            if filters and links:
                edits.replace(span(on), " AND ".join(map(_operand, links)))
                moved += filters
    if not moved:
        raise _NoSpellingError
    tests = " AND ".join(map(_operand, [*moved, *conditions(select, "where")]))
    end_of_joins = span_of(select, *SOURCE_CLAUSES)[1]
    end_of_rows = span_of(select, *SOURCE_CLAUSES, "where")[1]
    before = edits.text((body_span(select)[0], end_of_joins))
    return parsed(f"{before}\nWHERE {tests}{edits.text((end_of_rows, body_span(select)[1]))}")


def _tests_one_table(test: exp.Expr) -> bool:
    tables = {folded(column.table) for column in columns(test)}
    return len(tables) == 1 and "" not in tables


def _operand(node: exp.Expr) -> str:
    return beside_and(node, excerpt(node))


def _group_keys(select: exp.Expr) -> list[exp.Expr]:
    groups = read_groups(select, Forms(select))
    if len(groups.sets) > 1 or any(key.is_int for key in groups.keys.values()):
        raise _NoSpellingError
    return list(groups.keys.values())


class _Flattening:
    """A SELECT and the one subquery or WITH step that it reads, as one SELECT."""

    def __init__(self, outer: exp.Expr, steps: Mapping[str, exp.Expr]) -> None:
        relation, *others = own_relations(outer) or [outer]
        inner = None if others else query_of(relation, steps)
        if not inner or not is_plain(outer) or not is_plain(inner, may_be_distinct=True):
            raise _NoSpellingError
        self._outer, self._inner = outer, inner
        self._alias = folded(relation.alias_or_name)
        self._edits = Edits.of(outer)
        if any(node.find(exp.Query, exp.Lambda) for node in clauses(outer, *_EXPRESSIONS)):
            raise _NoSpellingError
        tests = [*conditions(inner, "where"), *conditions(outer, "where")]
        if any(isinstance(test, exp.Placeholder) for test in tests):  # it may hold an OR
            raise _NoSpellingError
        self._passes_all = False
        self._outputs: dict[str, exp.Expr] = {}
        for position, item in enumerate(self._inner.expressions):
            self._add_output(item, position)

    def result(self) -> exp.Expr:
        outer, inner = self._outer, self._inner
        is_distinct = bool(inner.args.get("distinct"))
        if not (is_distinct or is_grouped(inner)):
            return self._over_rows()
        if self._passes_all or (is_distinct and is_grouped(inner)):
            raise _NoSpellingError
        if is_grouped(outer):
            return self._over_keys()
        if is_distinct:
            raise _NoSpellingError
        return self._over_groups()

    def _add_output(self, item: exp.Expr, position: int) -> None:
        if item.is_star and not isinstance(item, exp.Subquery):
            if len(own_relations(self._inner)) > 1 or omits_columns(item):
                raise _NoSpellingError
            self._passes_all = True
            return
        calls = item.find_all(exp.Anonymous)
        is_known = all(built_in(call) in SCALARS or built_in(call) in AGGREGATES for call in calls)
        if not is_known or isinstance(item, exp.Aliases | exp.Placeholder) or item.find(exp.Query):
            raise _NoSpellingError
        self._outputs[folded(output_name(item, position))] = bare(item.unalias())

    def _over_rows(self) -> exp.Expr:
        """The subquery only filters rows and works out columns."""
        self._substitute(*clauses(self._outer, *_EXPRESSIONS))
        return self._regrouped()

    def _over_groups(self) -> exp.Expr:
        """The outer SELECT only labels or filters the subquery's groups."""
        outer, inner = self._outer, self._inner
        calls = (call for item in outer.expressions for call in item.find_all(exp.Anonymous))
        if any(built_in(call) not in SCALARS for call in calls):  # it may be an aggregate
            raise _NoSpellingError
        worked_out = {name for name, node in self._outputs.items() if type(node) is not exp.Column}
        if any(folded(column.name) in worked_out for column in columns(*clauses(inner, "having"))):
            raise _NoSpellingError
        self._substitute(*clauses(outer, *_EXPRESSIONS))
        having = [*map(_operand, conditions(inner, "having")), *self._tests("where")]
        keys = [excerpt(key) for key in _group_keys(inner)]
        result = self._joined([], keys, having)
        if not keys and not any(map(has_aggregate, result.expressions)):  # no longer one row
            raise _NoSpellingError
        return result

    def _over_keys(self) -> exp.Expr:
        """The subquery has one row for each key in each group, which the outer SELECT counts."""
        outer, inner, forms = self._outer, self._inner, Forms(self._inner)
        if inner.args.get("having"):
            raise _NoSpellingError
        keys = list(self._outputs.values()) if inner.args.get("distinct") else _group_keys(inner)
        grouped = [self._meaning(key) for key in _group_keys(outer) if type(key) is exp.Column]
        counted = {forms(key): key for key in keys if columns(key)}
        for key in filter(None, grouped):
            counted.pop(forms(key), None)
        if len(counted) != 1:
            raise _NoSpellingError
        (key,) = counted.values()
        parts = clauses(outer, *_EXPRESSIONS)
        self._substitute(*parts)
        totals = [node for node in own_nodes(*parts) if is_aggregate(node)]
        for call in totals:
            self._edits.replace(span(call), self._over_all_rows(call, key, forms))
        for column in columns(*parts):
            is_total = has_aggregate(self._meaning(column) or column)
            if is_total and not any(column.parent is call for call in totals):
                raise _NoSpellingError
        return self._regrouped()

    def _over_all_rows(self, call: exp.Expr, key: exp.Expr, forms: Forms) -> str:
        """What gives an aggregate's value from the rows that the subquery groups."""
        function, text = built_in(call), excerpt(key)
        if isinstance(call.parent, exp.Filter) or len(call.expressions) != 1:
            raise _NoSpellingError
        (argument,) = call.expressions
        value = self._meaning(argument) if type(argument) is exp.Column else None
        if value and has_aggregate(value):
            return self._total_of_totals(function, value)
        if is_distinct_count(call) or function in ("MIN", "MAX"):
            return self._edits.text(span(call))
        if function == "COUNT" and value and forms(value) == forms(key):
            return f"COUNT(DISTINCT {text})"
        if function == "COUNT" and isinstance(argument, exp.Star | exp.Literal):
            # The NULL key has a row too.
            return f"(COUNT(DISTINCT {text}) + IF(COUNT(*) > COUNT({text}), 1, 0))"
        raise _NoSpellingError

    def _total_of_totals(self, function: str, part: exp.Expr) -> str:
        """A sum of sums is not among them, since it may have a wider DECIMAL type."""
        if function == built_in(part) and function in ("MIN", "MAX"):
            return excerpt(part)
        if function == "SUM" and built_in(part) == "COUNT" and not is_distinct_count(part):
            return f"IF(COUNT(*) > 0, {excerpt(part)}, NULL)"
        raise _NoSpellingError

    def _meaning(self, column: exp.Expr) -> exp.Expr | None:
        return self._outputs.get(folded(column.name))

    def _substitute(self, *parts: exp.Expr) -> None:
        """Puts the subquery's expressions in place of its columns."""
        aliased = aliases(self._outer)
        for column in columns(*parts):
            name, value = folded(column.name), self._meaning(column)
            if folded(column.text("table")) not in ("", self._alias):
                raise _NoSpellingError
            may_be_alias = name in aliased and not column.table and column.find_ancestor(exp.Having)
            if may_be_alias and value and not column.find_ancestor(exp.Anonymous):
                raise _NoSpellingError
            if value:
                text = excerpt(value)
                is_whole = isinstance(value, exp.Column | exp.Literal | exp.Anonymous | exp.Cast)
                self._edits.replace(span(column), text if is_whole else f"({text})")
            elif column.table and not column.is_star:
                self._edits.replace(span(column), excerpt(column.this))

    def _regrouped(self) -> exp.Expr:
        keys = _group_keys(self._outer)
        if any((self._meaning(key) or key).is_int for key in keys):  # it would become a position
            raise _NoSpellingError
        texts = [self._edits.excerpt(span(key)) for key in keys]
        return self._joined(self._tests("where"), texts, self._tests("having"))

    def _joined(self, where: Sequence[str], keys: Sequence[str], having: Sequence[str]) -> exp.Expr:
        inner = self._inner
        select = Select(
            list(self._items()),
            Raw(from_text(inner)),
            where=[*map(_operand, conditions(inner, "where")), *where],
            group_by=keys,
            having=having,
            hint=hint_text(inner.args.get("hint")),
        )
        return parsed(render(select))

    def _items(self) -> Iterator[str]:
        """Each keeps its name."""
        for position, item in enumerate(self._outer.expressions):
            if item.is_star:
                if omits_columns(item):
                    raise _NoSpellingError
                yield from map(excerpt, self._inner.expressions)
                continue
            text, name = self._edits.excerpt(span(item)), output_name(item, position)
            keeps_name = item.alias or column_name(text) == name
            yield text if keeps_name else f"{text} AS {quoted(name)}"

    def _tests(self, clause: str) -> list[str]:
        tests = conditions(self._outer, clause)
        return [beside_and(test, self._edits.excerpt(span(test))) for test in tests]
