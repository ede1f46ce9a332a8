"""The keys and the grouping sets of a GROUP BY, or of one of its elements."""

from itertools import chain, combinations, product
from math import prod

from sqlglot import exp

SETS = (exp.Cube, exp.Rollup, exp.GroupingSets)
LISTS = (exp.Group, exp.Tuple, *SETS)


def keys_in(node: exp.Expr) -> list[exp.Expr]:
    """Each key as often as it is written, out of its parentheses."""
    node = _bare(node)
    if not isinstance(node, LISTS):
        return [node]
    return [key for part in node.iter_expressions() for key in keys_in(part)]


def count_sets(node: exp.Expr) -> int:
    """It takes no time, where listing the sets of a wide CUBE would never end."""
    kind, parts = _shape(node)
    if kind is exp.Cube:
        return 1 << len(parts)
    if kind is exp.Rollup:
        return len(parts) + 1
    counts = map(count_sets, parts)
    return sum(counts) if kind is exp.GroupingSets else prod(counts)


def grouping_sets(node: exp.Expr) -> list[list[exp.Expr]]:
    """The keys of each set. A set that is written twice is here twice."""
    kind, parts = _shape(node)
    if kind not in LISTS:
        return [[_bare(node)]]
    if kind is exp.GroupingSets:
        return [one for part in parts for one in grouping_sets(part)]
    if kind not in SETS:
        return [list(chain(*chosen)) for chosen in product(*map(grouping_sets, parts))]
    units, sizes = list(map(keys_in, parts)), range(len(parts), -1, -1)
    if kind is exp.Rollup:
        return [list(chain(*units[:size])) for size in sizes]
    return [list(chain(*chosen)) for size in sizes for chosen in combinations(units, size)]


def _shape(node: exp.Expr) -> tuple[type[exp.Expr], list[exp.Expr]]:
    """What kind of list it is, and its parts. `GROUP BY a, b WITH CUBE` is `CUBE(a, b)`."""
    node = _bare(node)
    if not isinstance(node, LISTS):
        return type(node), []
    if suffix := node.args.get("cube") or node.args.get("rollup"):
        return type(suffix[0]), node.expressions
    return type(node), node.args.get("grouping_sets") or node.expressions


def _bare(node: exp.Expr) -> exp.Expr:
    return node.unnest() if isinstance(node, exp.Paren) else node
