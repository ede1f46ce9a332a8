"""The grammar of queries."""

import re
from collections.abc import Callable

from sqlglot import exp

from ..core.text import TEMPLATE, VARIABLE
from .expressions import Expressions
from .spans import span
from .statements import Node

_SET_OPERATIONS = {
    "UNION": exp.Union,
    "INTERSECT": exp.Intersect,
    "EXCEPT": exp.Except,
    "MINUS": exp.Except,
}
# Without AS, these start something else. So does any word before BY.
_NO_ALIAS = re.compile(
    "UNION|INTERSECT|EXCEPT|MINUS|LATERAL|LEFT|RIGHT|FULL|INNER|CROSS|NATURAL|USING|WINDOW|"
    "QUALIFY|LIMIT|OFFSET|INSERT|TABLESAMPLE|PIVOT|UNPIVOT|ILIKE|ESCAPE|IGNORE|RESPECT"
)


class Queries(Expressions):
    def query(self, first: exp.Expr | None = None) -> exp.Expr:
        """Set operations go from left to right, and ORDER BY and LIMIT after one cover it all."""
        if not first and (steps := self.with_steps()):
            return self.under(steps, self.query())
        found = first or self._arm()
        start, last = span(found)[0], found
        while True:
            tail = self._tail()
            if self.token.key not in _SET_OPERATIONS:
                return self._extended(found, **tail)
            self._extended(last, **tail)
            self._extended(found)
            kind, distinct = _SET_OPERATIONS[self.advance().key], not self.take("ALL")
            if distinct:
                self.take("DISTINCT")
            last = self._arm()
            found = self.node(kind, start, this=found, expression=last, distinct=distinct)

    def _extended(self, node: Node, **parts: object) -> Node:
        for key, part in parts.items():
            if part:
                node.set(key, part)
        return self.spanning(node, span(node)[0])

    def in_brackets(self, first: exp.Expr | None = None) -> exp.Expr:
        query = self.query(first)
        self.expect(")")
        return query

    def with_steps(self) -> exp.With | None:
        start = self.token.start
        if not self.take("WITH"):
            return None
        recursive = self.ahead().key != "AS" and self.take("RECURSIVE")
        return self.node(exp.With, start, expressions=self.listed(self._step), recursive=recursive)

    def under(self, steps: exp.With, query: exp.Expr) -> exp.Expr:
        if query.args.get("with_"):
            self.fail("Expected one WITH, with commas between its steps")
        query.meta["body"] = span(query)
        query.set("with_", steps)
        return self.spanning(query, span(steps)[0])

    def _step(self) -> exp.CTE:
        start, alias = self.token.start, self._table_alias(self.name())
        self.expect("AS", "(")
        return self.node(exp.CTE, start, this=self.in_brackets(), alias=alias)

    def _arm(self) -> exp.Expr:
        start = self.token.start
        if self.take("("):
            return self.node(exp.Subquery, start, this=self.in_brackets())
        if self.token.key == "VALUES":
            return self._source()
        if self.token.key in ("FROM", "MAP", "REDUCE"):
            self.unread(start)
        self.expect("SELECT")
        hint = self.token.kind == "hint" and self.advance()
        parts: dict[str, object] = {
            "hint": hint and self.node(exp.Hint, hint.start, expressions=[hint.text])
        }
        if self.take("DISTINCT"):
            parts["distinct"] = self.node(exp.Distinct, self.previous.start)
        elif self.ahead().key not in (",", "FROM", "."):
            self.take("ALL")
        parts["expressions"] = self.listed(self._item)
        parts |= self.sources()
        parts["where"] = self._clause(exp.Where, "WHERE")
        parts["group"] = self._group()
        parts["having"] = self._clause(exp.Having, "HAVING")
        early = self._clause(exp.Qualify, "QUALIFY")
        parts["windows"] = self.take("WINDOW") and self.listed(self._named_window)
        parts["qualify"] = early or self._clause(exp.Qualify, "QUALIFY")
        return self.node(exp.Select, start, **{key: part for key, part in parts.items() if part})

    def _item(self) -> exp.Expr:
        if self.token.key == "*":
            return self.star()
        start, value = self.token.start, self.expression()
        if self.ahead().key == "(" and self.take("AS"):
            return self.node(exp.Aliases, start, this=value, expressions=self.bracketed(self.name))
        alias = self._alias()
        return self.node(exp.Alias, start, this=value, alias=alias) if alias else value

    def _alias(self) -> exp.Identifier | None:
        if self.token.key == "AS" and self.ahead().key == ",":  # the word AS is itself the alias
            return self.name(kinds=("word",))
        if self.take("AS") or self.token.text.startswith('"'):
            return self.name(kinds=("word", "string"))
        may_be_clause = VARIABLE.match(self.token.text) or TEMPLATE.match(self.token.text)
        if not self.at_name() or self.ahead().key == "BY" or may_be_clause:
            return None
        starts_nothing = self.ahead().key in (",", ")", "FROM", "WHERE", "ON")
        return self.name() if starts_nothing or not _NO_ALIAS.fullmatch(self.token.key) else None

    def _table_alias(self, name: exp.Identifier | None) -> exp.TableAlias | None:
        if not name:
            return None
        columns = self.bracketed(self.name) if self.token.key == "(" else None
        return self.node(exp.TableAlias, span(name)[0], this=name, columns=columns)

    def _clause(self, kind: type[Node], word: str, part: str = "this") -> Node | None:
        start = self.token.start
        return self.node(kind, start, **{part: self.expression()}) if self.take(word) else None

    def _by(self, kind: type[Node], word: str, read: Callable[[], exp.Expr]) -> Node | None:
        start = self.token.start
        if not self.take(word, "BY"):
            return None
        return self.node(kind, start, expressions=self.listed(read))

    def _tail(self) -> dict[str, object]:
        tail: dict[str, object] = {
            "order": self._by(exp.Order, "ORDER", self._sort_key),
            "cluster": self._by(exp.Cluster, "CLUSTER", self.expression),
            "distribute": self._by(exp.Distribute, "DISTRIBUTE", self.expression),
            "sort": self._by(exp.Sort, "SORT", self._sort_key),
        }
        limit = self._clause(exp.Limit, "LIMIT", "expression")
        if limit and self.take(","):
            self._extended(limit, offset=limit.expression, expression=self.expression())
            return tail | {"limit": limit}
        return tail | {"limit": limit, "offset": self._clause(exp.Offset, "OFFSET", "expression")}

    def _sort_key(self) -> exp.Ordered:
        """NULL is the smallest value."""
        start, key, descending = self.token.start, self.expression(), self.take("DESC")
        if not descending:
            self.take("ASC")
        first = self.take("NULLS", "FIRST") or not (self.take("NULLS", "LAST") or descending)
        return self.node(exp.Ordered, start, this=key, desc=descending, nulls_first=first)

    def _group(self) -> exp.Group | None:
        if self.token.key == "GROUP" and self.ahead(2).key == "ALL" and self.ahead(3).key != ".":
            self.advance()
            self.unread(self.advance().start)
        group = self._by(exp.Group, "GROUP", self._group_key)
        start = self.token.start
        if group and self.take("WITH", "CUBE"):
            self._extended(group, cube=[self.node(exp.Cube, start)])
        elif group and self.take("WITH", "ROLLUP"):
            self._extended(group, rollup=[self.node(exp.Rollup, start)])
        elif group and self.token.key == "GROUPING":
            self._extended(group, grouping_sets=[self._group_key()])
        return group

    def _group_key(self) -> exp.Expr:
        start = self.token.start
        if self.take("GROUPING", "SETS"):
            return self.node(exp.GroupingSets, start, expressions=self.bracketed(self._group_key))
        if self.ahead().key == "(" and (word := self.take_one(("CUBE", "ROLLUP"))):
            kind = exp.Cube if word == "CUBE" else exp.Rollup
            return self.node(kind, start, expressions=self.bracketed(self.expression))
        return self.expression()

    def sources(self) -> dict[str, object]:
        """A SELECT's `from_`, which holds only the first table, its `joins` and its `laterals`."""
        start = self.token.start
        first = self.take("FROM") and self.node(exp.From, start, this=self._source())
        return {"from_": first, **self._joins()} if first else {"laterals": self._laterals()}

    def _joins(self) -> dict[str, list[exp.Expr]]:
        joins: list[exp.Expr] = []
        laterals: list[exp.Expr] = []
        while join := self._join():
            joins.append(join)
            laterals += self._laterals()
        return {"joins": joins, "laterals": laterals}

    def _join(self) -> exp.Join | None:
        start, words = self.token.start, {}
        if not self.take(","):
            words = {
                "method": self.take_one(("NATURAL",)),
                "side": self.take_one(("LEFT", "RIGHT", "FULL")),
                "kind": self.take_one(("INNER", "OUTER", "CROSS", "SEMI", "ANTI")),
            }
            if self.token.key != "JOIN" and not any(words.values()):
                return None
            self.expect("JOIN")
        source = self._source()
        on = self.expression() if self.take("ON") else None
        listed = not on and self.ahead().key == "(" and self.take("USING")
        using = self.bracketed(self.name) if listed else None
        return self.node(exp.Join, start, this=source, on=on, using=using, **words)

    def _source(self) -> exp.Expr:
        """A LATERAL VIEW stays with the table that it follows, ahead of any join."""
        found: exp.Expr
        start = self.token.start
        if self.take("VALUES"):
            found = self.node(exp.Values, start, expressions=self.listed(self._row))
        elif self.take("("):
            found = self.node(exp.Subquery, start, this=self._query_or_joins())
        elif self.token.key == "@":
            found = self.node(exp.Table, start, this=self.expression())
        elif not self.at_name():
            self.fail("This is not a table name or a subquery")
        elif self.ahead().key == "(":
            found = self.node(exp.Table, start, this=self.call())
        else:
            found = self.table()
        return self._extended(
            found, alias=self._table_alias(self._alias()), laterals=self._laterals()
        )

    def _query_or_joins(self) -> exp.Expr:
        if self.token.key in ("SELECT", "WITH", "FROM"):
            return self.in_brackets()
        first = self._source()
        if not isinstance(first, exp.Table) and not first.alias:
            first = self.query(first)
        joined = self._joins()
        laterals = [*first.args.get("laterals", ()), *joined["laterals"]]
        self._extended(first, joins=joined["joins"], laterals=laterals)
        self.expect(")")
        return first

    def table(self) -> exp.Table:
        start, parts = self.token.start, self.listed(lambda: self.name(kinds=("word",)), ".")
        if len(parts) > 3:
            self.fail("Expected a table name of at most three parts")
        named = dict(zip(("this", "db", "catalog"), reversed(parts), strict=False))
        return self.node(exp.Table, start, **named)

    def _row(self) -> exp.Tuple:
        return self.node(exp.Tuple, self.token.start, expressions=self.bracketed(self.expression))

    def _laterals(self) -> list[exp.Lateral]:
        views = []
        while self.token.key == "LATERAL":
            start = self.token.start
            self.expect("LATERAL", "VIEW")
            outer, call, table = self.take("OUTER"), self.expression(), self.name()
            if not outer or self.token.key == "AS":
                self.expect("AS")
            columns = self.listed(self.name) if self.previous.key == "AS" else None
            alias = self.node(exp.TableAlias, span(table)[0], this=table, columns=columns)
            views.append(
                self.node(exp.Lateral, start, this=call, view=True, outer=outer, alias=alias)
            )
        return views

    def after_call(self, call: exp.Expr, start: int) -> exp.Expr:
        if self.take("WITHIN", "GROUP", "("):
            order = self._by(exp.Order, "ORDER", self._sort_key) or self.fail("Expected ORDER BY")
            self.expect(")")
            call = self.node(exp.WithinGroup, start, this=call, expression=order)
        if self.take("FILTER", "("):
            where = self._clause(exp.Where, "WHERE") or self.fail("Expected WHERE")
            self.expect(")")
            call = self.node(exp.Filter, start, this=call, expression=where)
        if self.take("OVER"):
            call = self.node(exp.Window, start, this=call, over="OVER", **self._window())
        return call

    def _named_window(self) -> exp.Window:
        start, name = self.token.start, self.name()
        self.expect("AS")
        return self.node(exp.Window, start, this=name, **self._window())

    def _window(self) -> dict[str, object]:
        if not self.take("("):
            return {"alias": self.name()}
        frames = ("ROWS", "RANGE", "GROUPS")
        named = self.at_name() and self.ahead().key != "BY" and self.token.key not in frames
        parts: dict[str, object] = {"alias": self.name() if named else None}
        if self.take("PARTITION", "BY") or self.take("DISTRIBUTE", "BY"):
            parts["partition_by"] = self.listed(self.expression)
        word = "SORT" if self.token.key == "SORT" else "ORDER"
        parts["order"] = self._by(exp.Order, word, self._sort_key)
        start = self.token.start
        if kind := self.take_one(frames):
            between, bounds = self.take("BETWEEN"), self._bound("start")
            if between:
                self.expect("AND")
                bounds |= self._bound("end")
            parts["spec"] = self.node(exp.WindowSpec, start, kind=kind, **bounds)
        self.expect(")")
        return parts

    def _bound(self, name: str) -> dict[str, object]:
        if self.take("CURRENT", "ROW"):
            return {name: "CURRENT ROW"}
        rows = self.take_one(("UNBOUNDED",)) or self.expression()
        side = self.take_one(("PRECEDING", "FOLLOWING")) or self.fail("Expected PRECEDING")
        return {name: rows, f"{name}_side": side}
