"""GROUP BY, with CUBE, ROLLUP and GROUPING SETS."""

from collections.abc import Iterable, Sequence

from sqlglot import exp

from ...core import InputError, limits
from ...dialect.group_by import count_sets
from .expressions import translate
from .refusals import refuse, reject
from .scope import Scope
from .values import template

_CONTAINERS = (exp.Cube, exp.Rollup, exp.GroupingSets, exp.Tuple)


def group_by(group: exp.Expr, items: Sequence[exp.Expr], scope: Scope) -> exp.Group:
    elements = group.expressions
    if group.args.get("grouping_sets"):  # GROUP BY a, b GROUPING SETS (...)
        listed, elements = elements, group.args["grouping_sets"]
        used = {key for element in elements for key in keys(element)}
        for key in listed:
            if key not in used:
                reject(key, "this key is in none of the GROUPING SETS.")
    for suffix in (*group.args.get("cube", ()), *group.args.get("rollup", ())):  # WITH CUBE
        elements = [type(suffix)(expressions=[element.copy() for element in elements])]
    limits.check(
        count_sets(group),
        limits.MAX_GROUPING_SETS,
        "grouping sets",
        "List the ones that you need with GROUPING SETS.",
    )

    def element(node: exp.Expr) -> exp.Expr:
        if isinstance(node, _CONTAINERS):
            return type(node)(expressions=[element(part) for part in node.expressions])
        if node.is_int:
            node = items[position(node, len(items), "groupby", scope)]
        key = translate(node, scope).node
        # DuckDB refuses a bare constant as a key.
        if not isinstance(key, exp.Literal | exp.Null | exp.Boolean):
            return key
        if isinstance(node.parent, _CONTAINERS):
            refuse(node.parent, "A constant in CUBE, ROLLUP or GROUPING SETS")
        return template("coalesce({0})", key)

    return exp.Group(expressions=[element(node) for node in elements])


def position(number: exp.Expr, count: int, clause: str, scope: Scope) -> int:
    """The index of the select item that a number in GROUP BY or ORDER BY stands for."""
    setting = f"odps.sql.{clause}.position.alias"
    if not (scope.session.flag(setting) or scope.session.flag("hive.groupby.position.alias")):
        reject(number, f"name the column, or SET {setting}=true; to go by position.")
    if not 1 <= int(number.to_py()) <= count:
        reject(number, f"expected a position from 1 to {count}.")
    return int(number.to_py()) - 1


def keys(node: exp.Expr) -> Iterable[exp.Expr]:
    if isinstance(node, (exp.Group, *_CONTAINERS)):
        return [key for part in node.expressions for key in keys(part)]
    return [node, node.unnest()] if isinstance(node, exp.Paren) else [node]


def written_keys(group: exp.Expr) -> tuple[exp.Expr, ...]:
    """Each key once, in the order of the text."""
    return tuple(dict.fromkeys(key.unnest() for key in keys(group)))


def check_grouped(group: exp.Group | None, outputs: list[exp.Expr], scope: Scope) -> bool:
    """Whether the SELECT aggregates. If it does, each output must have one value in a group."""
    found = [
        node
        for output in outputs
        for node in output.dfs(prune=lambda node: isinstance(node, exp.Query))
        if isinstance(node, exp.AggFunc | exp.Grouping | exp.Window)
    ]
    windowed = {
        id(node.this.this if isinstance(node.this, exp.Filter) else node.this)
        for node in found
        if isinstance(node, exp.Window)
    }
    aggregates = [n for n in found if not isinstance(n, exp.Window) and id(n) not in windowed]
    if not (group or aggregates):
        return False
    if windowed and aggregates:
        raise InputError(
            "A window function cannot share a SELECT with an aggregate: aggregate in a subquery."
        )
    known = set(keys(group)) if group else set()
    names = {(field.source, field.column): field.name for field in scope.fields}
    pending = list(outputs)
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Grouping):
            if not known.issuperset(node.expressions):
                raise InputError("GROUPING and GROUPING_ID take keys of the GROUP BY.")
        elif isinstance(node, exp.AggFunc | exp.Filter) and id(node) not in windowed:
            continue
        elif node not in known and not isinstance(node, exp.Query):
            if isinstance(node, exp.Column) and (node.table, node.name) in names:
                raise InputError(
                    f"The column {names[node.table, node.name]} must be in GROUP BY or inside an "
                    "aggregate."
                )
            pending.extend(node.iter_expressions())
    return True
