"""Tells which expressions of one SELECT mean the same."""

from collections.abc import Callable, Hashable

from sqlglot import exp

from ..dialect.lexer import folded
from ..dialect.spans import clauses
from .edits import excerpt
from .trees import LATER_CLAUSES, SOURCE_CLAUSES, bare, columns, own_nodes, relation_names


class Forms:
    """Calling it gives an expression's form: a number that those which mean the same share."""

    def __init__(self, *selects: exp.Expr) -> None:
        """Several SELECTs must have the same FROM."""
        self._numbers: dict[object, int] = {}
        self._known: dict[int, tuple[exp.Expr, int]] = {}
        self._texts: dict[int, str] = {}
        self._nodes: dict[str, exp.Expr] = {}
        nodes = list(own_nodes(*clauses(selects[0], *SOURCE_CLAUSES)))
        # USING and NATURAL make a column that is neither table's.
        merges = any(type(n) is exp.Join and (n.args.get("using") or n.method) for n in nodes)
        tables = set() if merges else relation_names(nodes)
        owners: dict[str, set[str]] = {}
        parts = ("expressions", "where", "group", *LATER_CLAUSES)
        for column in columns(*(part for select in selects for part in clauses(select, *parts))):
            if column.table:
                owners.setdefault(folded(column.name), set()).add(folded(column.table))
        self._unambiguous = {
            name for name, found in owners.items() if len(found) == 1 and found <= tables
        }

    def __call__(self, node: exp.Expr) -> int:
        if id(node) not in self._known:
            number = self._numbers.setdefault(self._form(bare(node)), len(self._numbers))
            self._known[id(node)] = node, number  # the node is kept, so that its id is not reused
        return self._known[id(node)][1]

    def text(self, node: exp.Expr) -> str:
        """One spelling for each form, as the user wrote it and without outer parentheses."""
        if self(node) not in self._texts:
            text = self._texts[self(node)] = excerpt(bare(node))
            self._nodes[text] = bare(node)
        return self._texts[self(node)]

    def node(self, text: str) -> exp.Expr:
        """The expression that `text` gave."""
        return self._nodes[text]

    def _form(self, node: exp.Expr) -> object:
        if isinstance(node, exp.Column):
            name = folded(node.name)
            return name, "" if name in self._unambiguous else folded(node.table)
        return form_of(node, self)


def form_of(node: exp.Expr, form_of_part: Callable[[exp.Expr], Hashable]) -> Hashable:
    """Equal for nodes whose parts have equal forms, whatever their letter case and layout."""

    def form(part: Hashable | list[exp.Expr]) -> Hashable:
        if isinstance(part, list):
            return tuple(map(form, part))
        return form_of_part(part) if isinstance(part, exp.Expr) else part

    if isinstance(node, exp.Identifier | exp.Anonymous):
        return node.key, folded(node.name), form(node.expressions)
    parts = {key: form(part) for key, part in sorted(node.args.items()) if part}
    if isinstance(node, exp.Join) and node.kind in ("INNER", "OUTER"):  # words that add nothing
        del parts["kind"]
    return node.key, *((key, part) for key, part in parts.items() if part is not None)
