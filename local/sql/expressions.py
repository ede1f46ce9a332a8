"""Translates one expression. A node that has no function here is refused."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlglot import exp

from . import calls, operators, types
from .builtins.registry import SCALARS, Call
from .conversions import cast, convert, declared_type, fits, unify
from .refusals import allow, place, refuse, reject
from .rules.full_scan import check_filtered
from .rules.pruning_subquery import limit_rows
from .scope import Relation, Scope
from .values import Value, constant, member, native

_RULES: dict[type[exp.Expr], tuple[Callable[[Any, Scope], Value], tuple[str, ...]]] = {}
_PAIR = ("this", "expression")
_SUFFIXES = {"Y": "TINYINT", "S": "SMALLINT", "L": "BIGINT"}
_SUFFIXES |= {"F": "FLOAT", "D": "DOUBLE", "BD": "DECIMAL"}


def translate(node: exp.Expr, scope: Scope) -> Value:
    if type(node) not in _RULES:
        refuse(node)
    rule, parts = _RULES[type(node)]
    allow(node, *parts)
    return rule(node, scope)


def condition(node: exp.Expr, scope: Scope) -> Value:
    value = translate(node, scope)
    if value.type not in ("BOOLEAN", types.VOID):
        reject(node, f"expected a BOOLEAN condition, not {value.type}.")
    return cast(value, "BOOLEAN", scope.session)


def _rule(*classes: type[exp.Expr], parts: tuple[str, ...] = ("this",)) -> Callable[[Any], Any]:
    def register(function: Callable[[Any, Scope], Value]) -> Any:
        _RULES.update(dict.fromkeys(classes, (function, parts)))
        return function

    return register


def _operands(node: exp.Expr, scope: Scope) -> list[Value]:
    return [translate(node.args[part], scope) for part in _PAIR if part in node.args]


@_rule(exp.Paren)
def _parentheses(node: exp.Paren, scope: Scope) -> Value:
    return translate(node.this, scope)


@_rule(exp.Column, parts=("this", "table"))
def _column(node: exp.Column, scope: Scope) -> Value:
    if node.name.lower() == "grouping__id" and scope.group_keys and scope.aggregates:
        bits = [translate(key, replace(scope, aggregates=False)).node for key in scope.group_keys]
        return Value(exp.Grouping(expressions=bits), "BIGINT")
    if node.table and not scope.knows(node.table.lower()):
        whole = scope.matches(exp.column(node.table))
        if len(whole) == 1:
            return _field(whole[0].read(), node, node.name)
    alias = None if node.table else scope.aliases.get(node.name.lower())
    if alias and (scope.aliases_first or not scope.matches(node)):
        return translate(alias, replace(scope, aliases={}))
    return scope.find(node).read()


def _field(whole: Value, node: exp.Expr, written: str) -> Value:
    if types.kind(whole.type) != "STRUCT":
        reject(node, f"expected a table or a STRUCT before the dot, not {whole.type}.")
    if written.lower() not in types.fields(whole.type):
        reject(node, f"there is no field {written} in {whole.type}.")
    return member(whole, written.lower())


@_rule(exp.Dot, parts=_PAIR)
def _dot(node: exp.Dot, scope: Scope) -> Value:
    if isinstance(node.expression, exp.Identifier):
        return _field(translate(node.this, scope), node, node.expression.name)
    return calls.translate_call(node, scope, translate)


@_rule(exp.Parameter)
def _variable(node: exp.Parameter, scope: Scope) -> Value:
    value = scope.variable(node)
    if not isinstance(value, Value):
        reject(
            node, f"this variable holds a table. For its value, write (SELECT * FROM @{node.name})."
        )
    return replace(value, node=value.node.copy())


@_rule(exp.Aliases, parts=("this", "expressions"))
def _aliases(node: exp.Aliases, scope: Scope) -> Value:
    translate(node.this, scope)
    return reject(node, "only a table function takes a list of names.")


@_rule(exp.Null)
def _null(node: exp.Null, scope: Scope) -> Value:
    return constant(None, types.VOID)


@_rule(exp.Boolean)
def _boolean(node: exp.Boolean, scope: Scope) -> Value:
    return constant(node.this, "BOOLEAN")


@_rule(exp.Literal, parts=("this", "is_string", "suffix"))
def _literal(node: exp.Literal, scope: Scope) -> Value:
    text, suffixed = node.name, _SUFFIXES.get(node.text("suffix"))
    if node.is_string:
        return constant(text, "STRING")
    if suffixed == "DECIMAL":
        whole, _, fraction = text.partition(".")
        return constant(text, types.decimal(len(whole), len(fraction)))
    if suffixed in types.FLOATS or not text.isdecimal():
        return constant(float(text), "FLOAT" if suffixed == "FLOAT" else "DOUBLE")
    narrowest = "INT" if scope.session.new_types else "BIGINT"
    for type_ in [suffixed] if suffixed else [narrowest, "BIGINT"]:
        if len(text) < 40 and fits(int(text), type_):
            return constant(int(text), type_)
    return reject(node, f"this number is too large for {suffixed or 'BIGINT'}.")


@_rule(exp.Concat, parts=("expressions",))
def _adjacent_strings(node: exp.Concat, scope: Scope) -> Value:
    return constant("".join(part.name for part in node.expressions), "STRING")


@_rule(exp.Neg)
def _negative(node: exp.Neg, scope: Scope) -> Value:
    value = operators.number(translate(node.this, scope), node, scope.session)
    if isinstance(value.literal, int | float):
        return constant(-value.literal, value.type)
    return native(value.type, "(- {0})", value)


@_rule(*operators.ARITHMETIC, parts=_PAIR)
def _arithmetic(node: Any, scope: Scope) -> Value:
    sign = operators.ARITHMETIC[type(node)]
    return operators.arithmetic(node, sign, _operands(node, scope), scope.session)


@_rule(exp.DPipe, parts=_PAIR)
def _concatenation(node: exp.DPipe, scope: Scope) -> Value:
    texts = [convert(value, "STRING", scope.session, "||") for value in _operands(node, scope)]
    return native("STRING", "({0} || {1})", *texts)


@_rule(*operators.BITWISE, parts=_PAIR)
def _bits(node: Any, scope: Scope) -> Value:
    return operators.bitwise(node, _operands(node, scope), scope.session)


@_rule(*operators.COMPARISONS, parts=_PAIR)
def _comparison(node: exp.Expr, scope: Scope) -> Value:
    return operators.compare(node, type(node), _operands(node, scope), scope.session)


@_rule(exp.And, exp.Or, parts=_PAIR)
def _connector(node: exp.Expr, scope: Scope) -> Value:
    left, right = condition(node.this, scope), condition(node.expression, scope)
    return Value(exp.Paren(this=type(node)(this=left.node, expression=right.node)), "BOOLEAN")


@_rule(exp.Not)
def _not(node: exp.Not, scope: Scope) -> Value:
    value = condition(node.this, scope)
    if value.literal is not None:
        return constant(not value.literal, "BOOLEAN")
    return Value(exp.Paren(this=exp.Not(this=value.node)), "BOOLEAN")


@_rule(exp.Is, parts=_PAIR)
def _is_null(node: exp.Is, scope: Scope) -> Value:
    if not isinstance(node.expression, exp.Null):
        refuse(node, "IS, other than IS NULL,")
    test = exp.Is(this=translate(node.this, scope).node, expression=exp.Null())
    return Value(exp.Paren(this=test), "BOOLEAN")


@_rule(exp.Between, parts=("this", "low", "high"))
def _between(node: exp.Between, scope: Scope) -> Value:
    values = [translate(node.args[part], scope) for part in ("this", "low", "high")]
    values = operators.comparable(node, values, scope.session)
    return native("BOOLEAN", "({0} BETWEEN {1} AND {2})", *values)


@_rule(exp.Like, exp.RegexpLike, parts=_PAIR)
def _like(node: exp.Expr, scope: Scope) -> Value:
    text, pattern = (convert(v, "STRING", scope.session, "LIKE") for v in _operands(node, scope))
    if isinstance(node, exp.Like):
        # DuckDB is many times slower with ESCAPE.
        is_plain = isinstance(pattern.literal, str) and "\\" not in pattern.literal
        sql = "({0} LIKE {1})" if is_plain else "({0} LIKE {1} ESCAPE '\\')"
        return native("BOOLEAN", sql, text, pattern)
    return native("BOOLEAN", "regexp_matches({0}, {1})", text, pattern)


@_rule(exp.In, parts=("this", "expressions", "query"))
def _in(node: exp.In, scope: Scope) -> Value:
    if query := node.args.get("query"):
        several = isinstance(node.this, exp.Tuple)
        tested = [translate(p, scope) for p in (node.this.expressions if several else [node.this])]
        rows = _subquery(query, scope, len(tested))
        for value, found in zip(tested, rows.fields, strict=True):
            if value.type != found.type:
                operators.comparable(node, [value, found.read()], scope.session)
                types.common((value.type, found.type), place(node))
        limit_rows(node, tested, rows, scope)
        subject = exp.Tuple(expressions=[v.node for v in tested]) if several else tested[0].node
        test = exp.In(this=subject, query=exp.Subquery(this=rows.node))
    else:
        if not node.expressions:
            reject(node, "IN needs at least one value.")
        values = [translate(part, scope) for part in (node.this, *node.expressions)]
        first, *listed = operators.comparable(node, values, scope.session)
        test = exp.In(this=first.node, expressions=[value.node for value in listed])
    return Value(exp.Paren(this=test), "BOOLEAN")


@_rule(exp.Exists)
def _exists(node: exp.Exists, scope: Scope) -> Value:
    return Value(exp.Exists(this=_subquery(node.this, scope, None).node), "BOOLEAN")


@_rule(exp.Subquery)
def _scalar_subquery(node: exp.Subquery, scope: Scope) -> Value:
    rows = _subquery(node, scope, 1)
    return Value(exp.Subquery(this=rows.node), rows.fields[0].type)


def _subquery(node: exp.Expr, scope: Scope, width: int | None) -> Relation:
    rows = scope.translate(node, scope.for_subquery())
    check_filtered(rows.unfiltered)
    if width and len(rows.fields) != width:
        columns = "one column" if width == 1 else f"{width} columns"
        reject(node, f"expected a subquery of {columns}, not {len(rows.fields)}.")
    return rows


@_rule(exp.Cast, parts=("this", "to"))
def _cast(node: exp.Cast, scope: Scope) -> Value:
    return cast(translate(node.this, scope), declared_type(node.to, scope.session), scope.session)


@_rule(exp.Extract, parts=_PAIR)
def _extract(node: exp.Extract, scope: Scope) -> Value:
    unit = node.name.lower()
    if unit not in ("year", "month", "day", "hour", "minute", "second"):
        refuse(node, f"EXTRACT of {unit.upper()}")
    return SCALARS[unit](Call(unit, [translate(node.expression, scope)], node, scope.session))


@_rule(exp.Case, parts=("this", "ifs", "default"))
def _case(node: exp.Case, scope: Scope) -> Value:
    branches, default = node.args["ifs"], node.args.get("default")
    written = [*(branch.args["true"] for branch in branches), default or exp.Null()]
    results = [translate(part, scope) for part in written]
    if node.this:
        tested = [translate(part, scope) for part in (node.this, *(b.this for b in branches))]
        return operators.switch(node, "=", tested, results, scope.session)
    tests = [condition(branch.this, scope) for branch in branches]
    *values, otherwise = unify(results, scope.session, "CASE")
    if len(tests) == 1 and tests[0].literal is True and not default:
        return values[0]  # a guard on a key's type comes to this when the type is right
    ifs = [exp.If(this=t.node, true=v.node) for t, v in zip(tests, values, strict=True)]
    return Value(exp.Case(ifs=ifs, default=otherwise.node), otherwise.type)


@_rule(exp.Bracket, parts=("this", "expressions"))
def _subscript(node: exp.Bracket, scope: Scope) -> Value:
    collection = translate(node.this, scope)
    kind = types.kind(collection.type)
    if kind not in ("ARRAY", "MAP"):
        reject(node, "expected an ARRAY or MAP before the subscript.")
    if kind == "MAP":
        key_type, result = types.parts(collection.type)
        template = "({0})[{1}]"
    else:  # DuckDB counts a negative subscript from the end
        key_type, result = "BIGINT", types.element(collection.type)
        template = "CASE WHEN {1} >= 0 THEN ({0})[{1} + 1] END"
    key = convert(translate(node.expressions[0], scope), key_type, scope.session, "A subscript")
    return native(result, template, collection, key)


@_rule(exp.Anonymous, exp.Window, exp.Filter, exp.WithinGroup, parts=calls.PARTS)
def _call(node: exp.Expr, scope: Scope) -> Value:
    return calls.translate_call(node, scope, translate)
