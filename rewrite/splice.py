"""Makes a SELECT read its dimensions and measures from a plan's last step."""

import re
from collections.abc import Callable

from sqlglot import exp

from ..core import identifier
from ..core.query import Raw, Select, WithStep
from ..core.text import quoted
from ..dialect.lexer import Span
from ..dialect.scopes import output_names
from ..dialect.spans import body_span, clauses, source, span
from .aggregation import Aggregation, Bits, Item, Meaning
from .column_names import given_names
from .edits import Edits, comments
from .steps import Steps
from .trees import SOURCE_CLAUSES, LeftAloneError, bare, clause_of

_FOR_WHOLE_STEP = re.compile(r"(?i)\bmaterialize\b")


def moved_hint(select: exp.Expr) -> exp.Expr | None:
    """A hint names the tables of FROM, so it goes where they go. MATERIALIZE must stay."""
    hint: exp.Expr | None = select.args.get("hint")
    if not hint or not _FOR_WHOLE_STEP.search(source(hint)):
        return hint
    if len(re.findall(r"\w+", source(hint))) > 1:
        raise LeftAloneError("its hint mixes MATERIALIZE with other hints, which a plan must move")
    return None


def hint_text(hint: exp.Expr | None) -> str:
    """Without the marks around it."""
    return " ".join(source(hint)[2:-2].split()).lstrip("+ ") if hint else ""


def span_of(select: exp.Expr, *names: str) -> Span:
    """From the first of those clauses to the last. With none, the place where they would be."""
    spans = [span(clause) for clause in clauses(select, *names)]
    if not spans:
        end = span(select.expressions[-1])[1]
        return end, end
    return min(start for start, _ in spans), max(end for _, end in spans)


def rows_text(select: exp.Expr, edits: Edits, shared_source: exp.Expr | None = None) -> str:
    """All that follows the word FROM, up to the end of WHERE.

    `shared_source` is the FROM of the multi-insert that the SELECT is a branch of.
    """
    parts = [edits.excerpt(span(shared_source))] if shared_source else []
    parts.append(edits.excerpt(span_of(select, *SOURCE_CLAUSES, "where")))
    return "\n".join(filter(None, parts))[len("FROM") :].lstrip(" ")


def splice(
    aggregation: Aggregation,
    counts: Callable[[Select], WithStep],
    steps: Steps,
    shared_source: exp.Expr | None = None,
) -> str:
    """Edits the SELECT, and gives the text of the steps that it now reads.

    `counts` makes the last of those steps from a SELECT of the user's rows that has no items.
    """
    select, edits, renderer = aggregation.select, steps.edits, steps.own_renderer()
    hint = moved_hint(select)
    rows = Select([], Raw(rows_text(select, edits, shared_source)), hint=hint_text(hint))
    step = renderer.name(counts(rows))
    steps_text = renderer.take_steps()
    if hint:
        start, end = span(hint)
        edits.replace((start, end + 1 if edits.original.startswith(" ", end) else end), "")
    written = comments(edits.text(body_span(select)))
    _replace_uses(aggregation, step, edits)
    for having in clauses(select, "having"):
        edits.replace((span(having)[0], span(having)[0] + len("HAVING")), "WHERE")
    # The comments that are neither left in the SELECT nor moved to its steps go above its FROM.
    start, end = span_of(select, *SOURCE_CLAUSES, "where", "group")
    first, last = body_span(select)
    kept = comments(f"{edits.text((first, start))}\n{steps_text}\n{edits.text((end, last))}")
    new_line = f"\n{edits.margin(start)}"
    text = new_line.join([*(written - kept).elements(), f"FROM {step}"])
    edits.replace((start, end), new_line + text if start == end else text)
    return steps_text


def _replace_uses(aggregation: Aggregation, step: str, edits: Edits) -> None:
    """Select items come first in `uses`, so an alias finds its expression already replaced."""
    select, replaced = aggregation.select, {}
    for node, meaning in aggregation.uses:
        # Where the select list's aliases are in force, a bare name might be one of those.
        prefix = "" if clause_of(node, select) in ("expressions", "having") else f"{step}."
        sql = _sql(meaning, aggregation, prefix, edits)
        is_bare_name = type(node) is exp.Column and not node.table
        if not (is_bare_name and quoted(node.name).lower() == sql.lower()):
            edits.replace(span(node), sql)
            replaced[id(node)] = sql
    names = dict(enumerate(output_names(select))) | given_names(select)
    for item, name in zip(select.expressions, map(quoted, names.values()), strict=True):
        sql = replaced.get(id(bare(item.unalias())), "")
        if sql.lower() == name.lower():
            edits.replace(span(item), name)
        elif sql and not item.alias:
            edits.replace(span(item), f"{edits.text(span(item))} AS {name}")


def _sql(meaning: Meaning, aggregation: Aggregation, prefix: str, edits: Edits) -> str:
    if isinstance(meaning, Item):
        if meaning.by_name:
            return quoted(meaning.node.alias_or_name)
        text = edits.text(span(meaning.node))
        return text if re.fullmatch(r"`\w+`", text) else f"({text})"
    if isinstance(meaning, Bits):
        grouping, id = aggregation.grouping, f"{prefix}`grouping_id`"
        if aggregation.may_be_empty:
            id = f"COALESCE({id}, {grouping.total_id})"
        return grouping.narrowed_id(id, meaning.dimensions)
    return prefix + identifier(meaning)
