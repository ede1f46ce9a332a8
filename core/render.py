"""The one place where queries become text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from .layout import indented, lines, nested, wrapped
from .names import Names
from .query import (
    Condition,
    InQuery,
    Insert,
    Join,
    Query,
    Raw,
    Relation,
    Select,
    UnionAll,
    UnionDistinct,
    Values,
    WithStep,
)
from .text import TableName, comment, identifier

_ONE_LINE_SELECT = 80
_BARE_NAME = re.compile(r"(NULL AS )?[\w`.*]+")


def render(statement: Query | Insert) -> str:
    """The statement, after the steps that it reads: MaxCompute wants WITH even before INSERT."""
    renderer = Renderer(Names())
    body = renderer.statement(statement)
    steps = renderer.take_steps()
    return lines(steps and f"WITH\n{steps}", body)


class Renderer:
    """Prints the parts of one statement, and collects the WITH steps that they read."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._steps: list[str] = []
        self._users_steps: set[str] = set()
        self._name_by_text: dict[tuple[str, str], str] = {}
        # Each value is kept beside its id, so that the id is not used again.
        self._name_by_id: dict[int, tuple[WithStep, str]] = {}
        self._seen: dict[int, object] = {}

    def statement(self, statement: Query | Insert) -> str:
        self._reserve_names(statement)
        if not isinstance(statement, Insert):
            return wrapped(self._query(statement))
        head = f"INSERT {'OVERWRITE' if statement.overwrite else 'INTO'} TABLE {statement.table}"
        if statement.partition:
            head += f" PARTITION ({', '.join(statement.partition)})"
        return wrapped(lines(head, self._query(statement.query)))

    def name(self, step: WithStep) -> str:
        """What to read the step by, once the steps that were collected are defined."""
        self._reserve_names(step)
        return self._define(step)

    def take_steps(self) -> str:
        """Those that were collected since the last call, each after the ones that it reads."""
        steps, self._steps = self._steps, []
        return ",\n".join(steps)

    def _reserve_names(self, value: object) -> None:
        """So that no step hides a table."""
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, TableName):
            self._names.avoid(value.plain)
        elif isinstance(value, WithStep):
            self._names.avoid(" ".join(value.users_sql))
        elif isinstance(value, Raw):
            self._names.avoid(f"{value.steps} {value.text}")
            if value.steps and value.steps not in self._users_steps:
                self._users_steps.add(value.steps)
                self._steps.insert(0, value.steps)
        for part in _parts(value):
            self._reserve_names(part)

    def _define(self, step: WithStep) -> str:
        if id(step) not in self._name_by_id:
            query = self._query(step.query)
            if (step.name, query) not in self._name_by_text:
                name = self._name_by_text[step.name, query] = self._names.fresh(step.name)
                self._steps.append(
                    wrapped(lines(comment(step.comment), f"{name} AS {nested(query)}"))
                )
            self._name_by_id[id(step)] = step, self._name_by_text[step.name, query]
        return self._name_by_id[id(step)][1]

    def _query(self, query: Query) -> str:
        if isinstance(query, Raw):
            return query.text
        if isinstance(query, UnionAll):
            operator = "UNION" if isinstance(query, UnionDistinct) else "UNION ALL"
            return f"\n{operator}\n".join(map(self._query, query.arms))
        clauses = [comment(query.comment), _select_list(query)]
        if query.source is not None:
            clauses.append(f"FROM {self._relation(query.source, query.alias)}")
        for join in query.joins:
            if isinstance(join, Join):
                start = f"{join.kind} JOIN {self._relation(join.relation, join.alias)}".lstrip()
                clauses.append(self._conditions(f"{start} ON", join.on) or start)
            else:
                clauses.append(f"LATERAL VIEW {join.call} {join.alias} AS {join.column}")
        clauses.append(self._conditions("WHERE", query.where))
        if query.group_by:
            clauses.append(f"GROUP BY {', '.join(query.group_by)}")
        clauses.append(self._conditions("HAVING", query.having))
        if query.order_by:
            clauses.append(f"ORDER BY {', '.join(query.order_by)}")
        if query.limit is not None:
            clauses.append(f"LIMIT {query.limit}")
        return lines(*clauses)

    def _relation(self, relation: Relation, alias: str) -> str:
        """Raw text with an alias is a subquery. With none, it is a whole FROM clause."""
        if isinstance(relation, Values):
            rows = ", ".join(f"({', '.join(row)})" for row in relation.rows)
            return f"VALUES {rows} AS {alias} ({', '.join(map(identifier, relation.columns))})"
        if isinstance(relation, WithStep):
            text = self._define(relation)
            if alias == text:
                return text
        elif isinstance(relation, TableName):
            text = str(relation)
        elif isinstance(relation, Raw) and not alias:
            text = relation.text
        else:
            text = nested(self._query(relation))
        return f"{text} {alias}" if alias else text

    def _conditions(self, keyword: str, conditions: Sequence[Condition]) -> str:
        texts = [
            f"{one.value} {one.operator} {nested(self._query(one.query))}"
            if isinstance(one, InQuery)
            else one
            for one in conditions
            if one
        ]
        if not texts:
            return ""
        return lines(f"{keyword} {texts[0]}", *(indented(f"AND {text}") for text in texts[1:]))


def _select_list(select: Select) -> str:
    head = f"SELECT /*+ {select.hint} */" if select.hint else "SELECT"
    if select.distinct:
        head += " DISTINCT"
    one_line = f"{head} {', '.join(select.items)}"
    if len(one_line) <= _ONE_LINE_SELECT and "\n" not in one_line:
        return one_line
    # Bare names and NULL fillers share lines, so that what is computed stands out.
    rows: list[str] = []
    for are_bare, items in groupby(select.items, lambda item: bool(_BARE_NAME.fullmatch(item))):
        separator = ", " if are_bare else ",\n"
        rows.append(separator.join(items))
    return lines(head, indented(",\n".join(rows)))


def _parts(value: object) -> Iterator[object]:
    """The values that a value holds."""
    if isinstance(value, Select):
        yield from (value.source, *value.joins)
        yield from (one for one in (*value.where, *value.having) if isinstance(one, InQuery))
    elif isinstance(value, Join):
        yield from (value.relation, *value.on)
    elif isinstance(value, UnionAll):
        yield from value.arms
    elif isinstance(value, Insert):
        yield from (value.table, value.query)
    elif isinstance(value, WithStep | InQuery):
        yield value.query
