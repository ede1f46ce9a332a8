"""A branch of a multi-insert can have no FROM of its own, so it becomes a statement."""

from collections.abc import Mapping

from sqlglot import exp

from ..dialect.catalog import Catalog
from ..dialect.lexer import folded, has_variable
from ..dialect.spans import span
from ..dialect.statements import Inserts, Unread, query_trees
from .context import unknown_table
from .edits import Edits
from .functions import UNCARRIED, UNREPEATABLE, built_in, reads_clock
from .trees import shown

_VARYING = (exp.Limit, exp.Window, exp.Parameter)


def obstacle(statement: Inserts, catalog: Catalog) -> str:
    """Each statement will read the source again, after the ones before it have written."""
    if len(statement.inserts) == 1:
        return ""
    targets = {_bare_name(insert.table) for insert in statement.inserts}
    shared: list[exp.Expr] = [tree for tree in (statement.steps, statement.source) if tree]
    trees, unknown = query_trees(statement), ""
    for name, view in catalog.tables_read(statement).items():
        if _bare_name(name) in targets:
            return f"its multi-insert reads {name}, which it also writes"
        if _may_be_target(_bare_name(name), targets):
            return (
                f"its multi-insert reads {name}, which a variable may make a table that it writes"
            )
        if isinstance(view, Unread):
            return f"its multi-insert reads the view {name}, whose query mcbitmap cannot parse"
        if view:
            shared += query_trees(view)
        elif not catalog.find(name):
            unknown = unknown or name
    varying = [node for tree in shared for node in tree.dfs() if _varies(node)]
    clocks = [node for tree in [*trees, *shared] for node in tree.dfs() if reads_clock(node)]
    if found := varying + clocks:
        return (
            f"its multi-insert has {shown(found[0])}, which may differ if the source is read twice"
        )
    if unknown:
        return f"its multi-insert may read its own output through a view: {unknown_table(unknown)}"
    return ""


def _bare_name(table: str) -> str:
    return folded(table.rpartition(".")[2])


def _may_be_target(name: str, targets: set[str]) -> bool:
    """Two names differ for certain only if what precedes their variables does."""

    def start(text: str) -> str:
        cuts = [text.index(mark) for mark in "$@{" if mark in text]
        return text[: min(cuts, default=None)].lower()

    return any(
        (has_variable(name) and start(target).startswith(start(name)))
        or (has_variable(target) and start(name).startswith(start(target)))
        for target in targets
    )


def _varies(node: exp.Expr) -> bool:
    return isinstance(node, _VARYING) or built_in(node) in UNREPEATABLE | UNCARRIED


def divided(statement: Inserts, own_steps: Mapping[int, str], edits: Edits) -> str:
    """The branches at the positions in `own_steps` now read those. Runs of others stay together."""
    assert statement.source
    source_start, source_end = span(statement.source)
    steps_end = span(statement.steps)[1] if statement.steps else 0
    # The user's steps, and any of ours that the shared source reads.
    head = edits.text((0, steps_end), with_end=True).rstrip()
    after_steps = edits.original[steps_end:source_start].rstrip()
    after_from = source_start + len("FROM")
    source = edits.original[source_start:after_from] + edits.text((after_from, source_end))
    pieces: list[str] = []
    previous_end = source_end
    for position, insert in enumerate(statement.inserts):
        start, end = insert.span
        text = edits.text(insert.span, with_end=True)
        comments = edits.original[previous_end:start].strip()
        text = f"{comments}\n{text}" if comments else text
        previous_end = end
        if position in own_steps:
            steps = f"{head},\n" if head else "WITH\n"
            pieces.append(f"{steps}{own_steps[position]}{after_steps}\n{text}")
        elif pieces and position - 1 not in own_steps:
            pieces[-1] += f"\n{text}"
        else:
            pieces.append("\n".join(filter(None, [head + after_steps, source, text])))
    return ";\n\n".join(pieces)
