"""Puts generated WITH steps into a user's statement."""

from sqlglot import exp

from ..core.names import Names
from ..core.render import Renderer
from ..dialect import statements
from ..dialect.lexer import code, tokens
from ..dialect.spans import clauses, span
from .edits import Edits
from .trees import SORT_CLAUSES, LeftAloneError


class Steps:
    """Each goes ahead of the user's step that reads it, or else after all of the user's."""

    def __init__(self, statement: statements.Statement, edits: Edits) -> None:
        self._statement, self.edits = statement, edits
        self._names = Names()
        self._names.avoid(" ".join(word.text for word in code(edits.original)))
        self.renderer = self.own_renderer()
        # The steps, by the user's step that they precede or the WITH that they end.
        self._placed: dict[int, tuple[exp.Expr | None, list[str]]] = {}

    def own_renderer(self) -> Renderer:
        """For steps with the user's text, which may mean other tables at another place."""
        return Renderer(self._names)

    def place(self, steps: str, reader: exp.Expr) -> None:
        """`steps` are what the renderer gave, and `reader` is a SELECT that reads them."""
        anchor = anchor_for(reader, self._statement)
        if steps:
            self._placed.setdefault(id(anchor), (anchor, []))[1].append(steps)

    def write(self) -> None:
        """Call it last, since a later edit that starts at the same place would cover a step."""
        edits = self.edits
        for anchor, texts in self._placed.values():
            steps = ",\n".join(texts)
            if isinstance(anchor, exp.With):
                edits.insert(span(anchor)[1], f",\n{steps}")
            elif anchor:
                self.edits.insert_lines(self._above_comments(span(anchor)[0]), f"{steps},")
            else:
                self._start_with(steps)

    def _above_comments(self, position: int) -> int:
        """A step's own comment stays next to it."""
        for token in reversed(list(tokens(self.edits.original, 0, position))):
            if token.kind != "comment" or self.edits.line_before(token.start).strip():
                break
            position = token.start
        return position

    def _start_with(self, steps: str) -> None:
        if isinstance(self._statement, statements.Inserts):
            self.edits.insert(0, f"WITH\n{steps}\n")
            return
        (query,) = statements.query_trees(self._statement)
        start, end = span(query)
        if isinstance(query, exp.Subquery) and not clauses(query, *SORT_CLAUSES, "limit"):
            # The vendor's grammar takes no WITH before a query that is all in brackets.
            self.edits.replace((start, start + 1), "")
            self.edits.replace((end - 1, end), "")
        self.edits.insert_lines(start, f"WITH\n{steps}")


def anchor_for(reader: exp.Expr, statement: statements.Statement) -> exp.Expr | None:
    """The user's step that holds the reader, or else the WITH that it is under, if any."""
    anchor: exp.Expr | None = None
    node: exp.Expr | None = reader
    while node:
        steps = node if isinstance(node, exp.With) else node.args.get("with_")
        if steps and node.parent and not isinstance(node, exp.With):
            raise LeftAloneError("it is inside a subquery that has its own WITH")
        if steps and steps.args.get("recursive"):
            raise LeftAloneError("its WITH is recursive")
        anchor = anchor or (node if isinstance(node, exp.CTE) else steps)
        node = node.parent
    if not anchor and isinstance(statement, statements.Inserts):
        return statement.steps
    return anchor
