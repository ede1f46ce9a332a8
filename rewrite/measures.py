"""Reads a call of an aggregate as a `Measure`."""

from sqlglot import exp

from ..dialect.parser import parse_expression
from ..dialect.spans import source
from ..rollup.measure import Measure
from .forms import Forms
from .functions import UNCARRIED, built_in
from .trees import (
    LeftAloneError,
    bare,
    branches,
    is_distinct,
    is_distinct_count,
    is_set_size,
    shown,
)


def read_measure(whole: exp.Expr, forms: Forms, *, keeps_sets: bool = False) -> Measure:
    """`whole` is a call, with its FILTER if it has one. `forms.node` gives back its parts.

    With `keeps_sets`, the COLLECT_SET in a SIZE is a measure too, since its order is not seen.
    """
    call = whole.this if isinstance(whole, exp.Filter) else whole
    function = built_in(call)
    is_kept_set = keeps_sets and is_set_size(whole.parent or whole)
    is_carried = is_kept_set or function not in UNCARRIED
    if not function or not is_carried or any(map(_may_be_array, call.expressions[1:])):
        raise LeftAloneError(f"{shown(call)} could give another result if its rows were regrouped")
    for argument in [] if function == "COUNT_IF" else _arguments(call):
        if isinstance(bare(argument), exp.Tuple | exp.Placeholder):
            raise LeftAloneError(f"the columns of {shown(whole)} are not listed one by one")
    arguments, tests = taken_apart(whole, forms)
    distinct = is_distinct(call) and function not in ("MIN", "MAX")
    return Measure(
        "COUNT" if function == "COUNT_IF" and not distinct else function,
        tuple(map(forms.text, arguments)),
        distinct,
        tuple(map(forms.text, tests)),
    )


def taken_apart(
    whole: exp.Expr, forms: Forms | None = None
) -> tuple[list[exp.Expr], list[exp.Expr]]:
    """An aggregate's arguments, less any IF or CASE that gives them or NULL, and its conditions.

    A count of rows has no argument. With `forms`, several branches may give the counted key.
    """
    call, tests = whole, []
    if isinstance(whole, exp.Filter):
        call, tests = whole.this, [whole.expression.this]
    arguments = _arguments(call)
    if built_in(call) == "COUNT_IF" and not is_distinct(call):
        return [], tests + arguments
    counts_rows = built_in(call) == "COUNT" and not is_distinct(call)
    if counts_rows and all(isinstance(argument, exp.Star) for argument in arguments):
        return [], tests
    if any(argument.is_star for argument in arguments):
        raise LeftAloneError(f"the columns of {shown(whole)} are not listed one by one")
    if is_distinct_count(call):
        arguments = [_peeled(argument, tests, forms) for argument in arguments]
    elif len(arguments) == 1:
        arguments = [_peeled(arguments[0], tests)]
    if counts_rows and all(isinstance(argument, exp.Literal) for argument in arguments):
        return [], tests
    return arguments, tests


def _arguments(call: exp.Expr) -> list[exp.Expr]:
    return list(call.expressions[0].expressions if is_distinct(call) else call.expressions)


def _may_be_array(percentile: exp.Expr) -> bool:
    return built_in(percentile.parent or percentile) == "PERCENTILE" and not percentile.is_number


def _peeled(node: exp.Expr, tests: list[exp.Expr], forms: Forms | None = None) -> exp.Expr:
    """The one value of a CASE or IF that gives it or NULL. Its condition is added to `tests`."""
    node = bare(node)
    if not (choice := branches(node)):
        return node
    conditions, results = choice
    values = [one for one in results if not isinstance(bare(one), exp.Null)]
    has_subject = isinstance(node, exp.Case) and node.this  # as in CASE x WHEN 1 THEN ...
    if not has_subject and len(values) == 1 and values[0] is results[0]:
        tests.append(conditions[0])
        return _peeled(values[0], tests, forms)
    if forms and len(set(map(forms, values))) == 1:
        tests.append(parse_expression(f"{source(node)} IS NOT NULL"))
        return bare(values[0])
    return node
