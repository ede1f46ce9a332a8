"""Merges the arms of a UNION ALL that have the same FROM. The other arms stay as they are."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from sqlglot import exp

from ...core.layout import indented, lines, wrapped
from ...core.query import LateralView, Select
from ...core.text import column_name, quoted
from ...dialect.lexer import folded
from ...dialect.scopes import output_names
from ...dialect.spans import clauses, span
from ...dialect.types import family_of
from ...rollup.measure import in_order
from ..trees import (
    SORT_CLAUSES,
    TAIL_CLAUSES,
    LeftAloneError,
)
from .arm import Arm
from .one_scan import ARM, OneScan, arm_numbers, one_of
from .site import Site

_SHORT_CASE = 80


def merge_union(site: Site) -> None:
    union = site.query
    if type(union) is not exp.Union or _continues(union):
        return
    places = _operands(union)
    # Engines differ on whether INTERSECT binds tighter than UNION.
    if any(isinstance(node, exp.Intersect | exp.Except) for node in (union.parent, places[0])):
        return
    free = places if _may_take_last(union, places, site) else places[:-1]
    for group in site.groups(free):
        for arms in site.gaining(group, group.arms):
            try:
                _check_types(arms)
                scan = OneScan(arms, group.partitions.picks)
            except LeftAloneError as error:
                site.decline(arms[0].candidate, error)
                continue
            select = _rows_of_arms(scan)
            if union.args["distinct"] and len(arms) == len(places):
                select = replace(select, distinct=True)
            first, *others = (arm.candidate.place for arm in arms)
            site.add(
                scan,
                "SELECTs of a UNION",
                first,
                "Gives each arm the rows and columns that it had.",
            )
            margin = site.edits.margin(span(first)[0])
            text = wrapped(indented(site.steps.renderer.statement(select), margin))
            site.edits.replace(span(first), text.removeprefix(margin))
            for before, place in pairwise(places):
                if any(place is other for other in others):
                    site.edits.replace((span(before)[1], span(place)[1]), "")


def _continues(union: exp.Expr) -> bool:
    """Whether it is the start of a longer chain of its own kind."""
    parent = union.parent
    return type(parent) is exp.Union and parent.args["distinct"] == union.args["distinct"]


def _operands(union: exp.Expr) -> list[exp.Expr]:
    found = [union.expression]
    while type(union.this) is exp.Union and _continues(union.this):
        union = union.this
        found.append(union.expression)
    return [union.this, *reversed(found)]


def _may_take_last(union: exp.Expr, places: Sequence[exp.Expr], site: Site) -> bool:
    """What follows a UNION is its last arm's under the 1.0 types, and the whole's under the 2.0.

    After one SELECT, only a sort by the result's own columns is sure to mean the same.
    """
    if any(clauses(place, *TAIL_CLAUSES) for place in places):  # that arm might become the last
        return False
    if not clauses(union, *TAIL_CLAUSES):
        return True
    names = list(map(folded, output_names(places[0].unnest())))
    parts = (part for clause in clauses(union, *SORT_CLAUSES) for part in clause.expressions)
    keys = [part.this if isinstance(part, exp.Ordered) else part for part in parts]
    by_name = all(
        key.is_int or (type(key) is exp.Column and folded(key.name) in names) for key in keys
    )
    return site.context.edition == "2.0" and by_name


def _check_types(arms: Sequence[Arm]) -> None:
    """A CASE widens numbers as a UNION does, but may convert what a UNION refuses."""
    if len({len(arm.items) for arm in arms}) > 1:
        raise LeftAloneError("the SELECTs of the UNION have different numbers of columns")
    for position, name in enumerate(arms[0].names):
        families = {family_of(arm.items[position], arm.aggregation.scopes) for arm in arms} - {""}
        if len(families) > 1 and not families <= {"BIGINT", "DOUBLE", "DECIMAL"}:
            raise LeftAloneError(f"the UNION gives {name} as {' and '.join(sorted(families))}")


def _rows_of_arms(scan: OneScan) -> Select:
    """A row of the merged aggregation gives one for each arm that has that group."""
    grains = scan.grains
    if len(set(grains)) == len(scan.arms):
        column, values = grains[0][0], [value for _, value in grains]
        tests = [in_order(one) or "TRUE" for one in scan.tests]
        where = [_by_arm(column, values, tests)] if any(scan.tests) else []
        select = Select([], scan.step, where=where)
    else:
        column, values = ARM, list(range(1, len(scan.arms) + 1))
        conditions = list(scan.tests)
        for number, (name, value) in enumerate(grains):
            conditions[number] = (f"{name} = {value}", *conditions[number])
        view = LateralView(f"EXPLODE({arm_numbers(conditions)})", "arms", ARM)
        where = [f"{ARM} IS NOT NULL"] if any(conditions) else []
        select = Select([], scan.step, joins=[view], where=where)
    items = []
    for name, texts in zip(scan.arms[0].names, zip(*scan.items, strict=True), strict=True):
        text = _by_arm(column, values, texts)
        items.append(text if column_name(text) == name else f"{text} AS {quoted(name)}")
    return replace(select, items=items)


def _by_arm(column: str, values: Sequence[int], texts: Sequence[str]) -> str:
    """Each arm's text, in the rows where the column has that arm's value."""
    by_text: dict[str, list[int]] = {}
    for text, value in zip(texts, values, strict=True):
        by_text.setdefault(text, []).append(value)
    *others, last = by_text
    if not others:
        return last
    parts = [f"WHEN {one_of(column, by_text[text])} THEN {text}" for text in others]
    parts.append(f"ELSE {last}")
    one_line = f"CASE {' '.join(parts)} END"
    if len(one_line) <= _SHORT_CASE and "\n" not in one_line:
        return one_line
    return lines("CASE", *map(indented, parts), "END")
