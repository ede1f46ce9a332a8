"""Which table, subquery or WITH step each name in a statement stands for.

sqlglot's scopes do not fit: they need one tree, and know no multi-insert or script variable.
"""

from collections.abc import Callable, Mapping

from sqlglot import exp

from ..core import Schema
from .lexer import folded
from .spans import clauses, source
from .statements import Inserts, Statement, find_all

# What gives a column its values: a table's column, of this type, or an expression of a query.
Definition = str | exp.Expr
UNKNOWN = ""


def table_name(table: exp.Table) -> str:
    if not isinstance(table.this, exp.Identifier):  # a script variable, or a function
        return source(table.this)
    return ".".join(folded(part.name) for part in table.parts)


def output_name(item: exp.Expr, position: int) -> str:
    return item.alias_or_name if isinstance(item, exp.Alias | exp.Column) else f"_c{position}"


def output_names(select: exp.Expr) -> list[str]:
    return [output_name(item, position) for position, item in enumerate(select.expressions)]


def arms(query: exp.Expr) -> list[exp.Expr]:
    """The queries that a chain of set operations joins, out of their parentheses."""
    found, pending = [], [query]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.SetOperation):
            pending += [node.expression, node.this]
        elif isinstance(node, exp.Subquery):
            pending.append(node.this)
        else:
            found.append(node)
    return found


class Scopes:
    """`find` gives a table's columns, or None if they are not known."""

    def __init__(
        self, statement: Statement, find: Callable[[str], Schema | None] = lambda _: None
    ) -> None:
        self.statement, self._find = statement, find
        self._columns: dict[int, Mapping[str, Definition] | None] = {}

    def visible_steps(self, node: exp.Expr) -> list[exp.CTE]:
        """The WITH steps that a query at this place can read, in the order of the text."""
        steps: list[exp.CTE] = []
        while True:
            parent = node.parent
            if isinstance(parent, exp.With):
                is_recursive = bool(parent.args.get("recursive"))
                steps[:0] = parent.expressions[: (node.index or 0) + is_recursive]
            elif parent and parent.args.get("with_") and node.arg_key != "with_":
                steps[:0] = parent.args["with_"].expressions
            if not parent:
                break
            node = parent
        outer = self.statement.steps if isinstance(self.statement, Inserts) else None
        return [*outer.expressions, *steps] if outer and node is not outer else steps

    def step(self, table: exp.Table) -> exp.CTE | None:
        """The WITH step that the name stands for, if it is not a table's."""
        name = table_name(table)
        steps = reversed(self.visible_steps(table))
        return next((step for step in steps if folded(step.alias) == name), None)

    def tables(self) -> list[exp.Table]:
        """Each place where the statement names a table or view that it reads."""
        return [table for table in find_all(self.statement, exp.Table) if not self.step(table)]

    def readers(self, step: exp.CTE) -> list[exp.Table]:
        """Each place where the statement reads that WITH step."""
        return [table for table in find_all(self.statement, exp.Table) if self.step(table) is step]

    def relations(self, select: exp.Expr) -> list[exp.Expr]:
        """The tables, subqueries and lateral views whose columns the SELECT can use."""
        shared = self.statement.source if isinstance(self.statement, Inserts) else None
        if shared and select is not shared and select.parent is None:  # a multi-insert's branch
            return [*own_relations(shared), *own_relations(select)]
        return own_relations(select)

    def origin(self, column: exp.Column) -> exp.Expr | None:
        """The relation of its own SELECT that the column is from, if that is certain."""
        select, name = column.find_ancestor(exp.Select), folded(column.name)
        relations = self.relations(select) if select else []
        if column.table:
            named = (one for one in relations if folded(one.alias_or_name) == folded(column.table))
            return next(named, None)
        having = [one for one in relations if name in (self.columns(one) or ())]
        return having[0] if len(having) == 1 else None

    def definition(self, column: exp.Column) -> Definition:
        relation = self.origin(column)
        columns = self.columns(relation) if relation else None
        return (columns or {}).get(folded(column.name), UNKNOWN)

    def columns(self, relation: exp.Expr) -> Mapping[str, Definition] | None:
        """Those of a relation or a query, in order, or None unless all their names are known."""
        if id(relation) not in self._columns:
            self._columns[id(relation)] = None  # for a recursive step
            columns = self._own_columns(relation)
            if renamed := relation.alias_column_names:
                given = list(columns.values()) if columns else []
                given += [UNKNOWN] * (len(renamed) - len(given))
                columns = dict(zip(map(folded, renamed), given, strict=False))
            self._columns[id(relation)] = columns
        return self._columns[id(relation)]

    def _own_columns(self, relation: exp.Expr) -> Mapping[str, Definition] | None:
        if isinstance(relation, exp.Table):
            if step := self.step(relation):
                return self.columns(step)
            schema = self._find(table_name(relation))
            return schema.all_columns if schema and schema.columns else None
        if isinstance(relation, exp.CTE | exp.Subquery):
            return self.columns(relation.this)
        if isinstance(relation, exp.SetOperation):
            first = self.columns(arms(relation)[0])
            return first and dict.fromkeys(first, UNKNOWN)
        return self._outputs(relation) if isinstance(relation, exp.Select) else None

    def _outputs(self, select: exp.Select) -> Mapping[str, Definition] | None:
        outputs: dict[str, Definition] = {}
        for position, item in enumerate(select.expressions):
            if isinstance(item, exp.Aliases | exp.Placeholder):
                return None
            if not item.is_star or isinstance(item, exp.Subquery):
                outputs[folded(output_name(item, position))] = item.unalias()
                continue
            star, qualifier = (item.this, item.table) if type(item) is exp.Column else (item, "")
            for relation in self.relations(select):
                if folded(qualifier) in ("", folded(relation.alias_or_name)):
                    columns = self.columns(relation)
                    if columns is None or star.args.get("except_"):
                        return None
                    outputs |= {n: UNKNOWN if n in outputs else d for n, d in columns.items()}
        return outputs


def own_relations(holder: exp.Expr) -> list[exp.Expr]:
    """The tables, subqueries and lateral views that a SELECT or a join in brackets names."""
    sources = (clause.this for clause in clauses(holder, "from_", "joins"))
    return [
        *(one for first in sources for one in _in_brackets(first)),
        *clauses(holder, "laterals"),
    ]


def _in_brackets(relation: exp.Expr) -> list[exp.Expr]:
    """A relation carries the lateral views after it, and in brackets its joins too."""
    is_bracket = isinstance(relation, exp.Subquery) and not relation.alias
    if is_bracket and isinstance(relation.this, exp.Table | exp.Subquery):
        return [*_in_brackets(relation.this), *own_relations(relation)]
    return [relation, *own_relations(relation)]
