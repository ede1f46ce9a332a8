"""Translated expressions, and the DuckDB text that they become."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlglot import Dialect, ErrorLevel, Generator, exp

from ...files import duck
from ..database import FAILURE_MARK
from . import types

ITEM = '"#"'  # a name for a lambda's argument that hides no table

# An argument longer than this is computed once, so that nested calls do not multiply the text.
_LONGEST_REPEATED = 1000

USER_FUNCTION = "USER_FUNCTION"  # how DuckDB's names for users' Python functions start


# A template is DuckDB SQL in which `{0}`, `{1}` and so on stand for expressions. Its node borrows
# one of two classes that nothing else here makes, since `sqlglot[c]` allows no subclasses.
Native, NativeAggregate = exp.Format, exp.CombinedAggFunc


def template(sql: str, *arguments: exp.Expr, kind: type[exp.Expr] = Native) -> exp.Expr:
    """The node's `name` is the SQL. It is held as an identifier, so that its case is compared."""
    return kind(this=exp.Identifier(this=sql), expressions=list(arguments))


@dataclass(frozen=True, slots=True)
class Value:
    """A DuckDB expression and its MaxCompute type."""

    node: exp.Expr
    type: str
    literal: str | int | float | None = None  # if it is a plain constant
    finish: str = ""  # a template to put around an aggregate, once it has its FILTER and OVER


def native(type_: str, sql: str, *arguments: Value) -> Value:
    """The SQL must be safe beside any operator: a call, a CASE or in parentheses."""
    return Value(template(sql, *(value.node for value in arguments)), type_)


def let(value: Value, body: Callable[[Value], Value]) -> Value:
    """`body` of the value, which is worked out once. The body may use nothing else."""
    inner = body(item(value.type))
    return native(inner.type, f"list_transform([{{0}}], lambda {ITEM}: {{1}})[1]", value, inner)


def item(type_: str, path: str = "") -> Value:
    """The argument of the nearest `lambda ITEM`, or a part of it."""
    return native(type_, ITEM + path)


def member(value: Value, field: str) -> Value:
    type_ = types.fields(value.type)[field]
    return native(type_, f"struct_extract({{0}}, '{field}')", value)


def packed(members: Mapping[str, Value]) -> Value:
    """A STRUCT."""
    pairs = ", ".join(f'"{field}" := {{{index}}}' for index, field in enumerate(members))
    type_ = types.struct({field: value.type for field, value in members.items()})
    return native(type_, f"struct_pack({pairs})", *members.values())


def constant(value: str | int | float | None, type_: str) -> Value:
    node: exp.Expr
    if value is None:
        node = exp.Null()
        if type_ != types.VOID:
            node = template(f"CAST(NULL AS {types.in_duckdb(type_)})")
    elif isinstance(value, bool):
        node = exp.Boolean(this=value)
    elif type_ == "INT" and int(value) >= 0:
        node = exp.Literal.number(value)
    elif type_ == "STRING" and "\0" not in str(value):
        node = exp.Literal.string(value)
    else:
        node = template(f"CAST({duck.text(str(value))} AS {types.in_duckdb(type_)})")
    return Value(node, type_, value)


def failure(message: str, type_: str) -> str:
    """SQL of this type that fails with the text that the SQL `message` gives.

    It is a cast that cannot succeed. DuckDB's error() is volatile, so a filter that held one would
    be worked out for every row, and would prune no partition. The optimiser must not be able to
    tell whether the result is NULL, or it would settle a filter without running the cast.
    """
    marked = f"'{FAILURE_MARK}' || {message} || '{FAILURE_MARK}'"
    unknown = f"CAST(CAST({marked} AS BIGINT)::VARCHAR AS {types.in_duckdb(type_)})"
    return f"CASE WHEN CAST({marked} AS BOOLEAN) THEN {unknown} END"


def undocumented(what: str, remedy: str, type_: str) -> str:
    """SQL that fails, for values of which MaxCompute's reference does not give the result."""
    return failure(duck.text(f"{what} is not documented: {remedy}."), type_)


def name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=True)


def table_alias(text: str) -> exp.TableAlias:
    return exp.TableAlias(this=name(text))


def _native_sql(writer: Generator, node: exp.Expr) -> str:
    if isinstance(node, exp.Rand):
        return "RANDOM()"
    arguments = [writer.sql(argument) for argument in node.expressions]
    if not arguments:
        return node.name
    once = []
    for index, sql in enumerate(arguments):
        costly = len(sql) > _LONGEST_REPEATED or "RANDOM()" in sql or USER_FUNCTION in sql
        if costly and node.name.count(f"{{{index}}}") > 1:
            once.append(f"a{index} := {sql}")
            arguments[index] = f"once['a{index}']"
    body = node.name.format(*arguments)
    if once:
        return f"list_transform([struct_pack({', '.join(once)})], lambda once: {body})[1]"
    return body


class _DuckDB(Dialect):
    """The trees here are standard SQL and `Native`. sqlglot's own DuckDB dialect loads slowly."""

    NULL_ORDERING = "nulls_are_last"


def render(tree: exp.Expr) -> str:
    """The tree's SQL. The tree is used up, since a copy would take longer than the rest."""
    writer = _DuckDB().generator(unsupported_level=ErrorLevel.IMMEDIATE)
    return writer.generate(_with_templates_filled(tree, writer), copy=False)


def _with_templates_filled(node: exp.Expr, writer: Generator) -> exp.Expr:
    if isinstance(node, exp.Column):
        return node
    for key, part in node.args.items():
        if isinstance(part, exp.Expr):
            node.args[key] = _with_templates_filled(part, writer)
        elif isinstance(part, list):
            node.args[key] = [_with_templates_filled(item, writer) for item in part]
    if isinstance(node, (Native, NativeAggregate, exp.Rand)):
        return exp.Var(this=_native_sql(writer, node))
    return node
