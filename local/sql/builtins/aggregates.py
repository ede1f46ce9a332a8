"""Aggregates and window functions."""

from dataclasses import replace

from sqlglot import exp

from .. import types
from ..conversions import cast, unify
from ..values import NativeAggregate, Value, failure, native, template
from .registry import AGGREGATES, WINDOW_FUNCTIONS, Call, none_null, register, slots


def _aggregate(call: Call, type_: str, sql: str, *values: Value) -> Value:
    """`sql` is one call, whose first argument is `{0}`. ORDER BY goes before its last bracket."""
    nodes = [value.node for value in values]
    if call.distinct:
        nodes[0] = exp.Distinct(expressions=[nodes[0]])
    if call.order:
        sql = f"{sql[:-1]} {{{len(nodes)}}})"
        nodes.append(call.order)
    return Value(template(sql, *nodes, kind=NativeAggregate), type_)


def _standard(call: Call, function: type[exp.Expr], value: Value, type_: str) -> Value:
    argument = exp.Distinct(expressions=[value.node]) if call.distinct else value.node
    return Value(function(this=argument), type_)


@register(AGGREGATES, "count")
def _count(call: Call) -> Value:
    values = call.expect(1, None if call.distinct else 1)
    value, count = values[0], len(values)
    if count > 1:  # a row with a NULL in it is not counted
        value = native("ROW", f"CASE WHEN {none_null(count)} THEN row({slots(count)}) END", *values)
    elif value.literal is not None and not call.distinct:
        value = Value(exp.Star(), "ROW")
    return _standard(call, exp.Count, value, "BIGINT")


@register(AGGREGATES, "count_if")
def _count_if(call: Call) -> Value:
    held = native("BOOLEAN", "nullif({0}, FALSE)", *call.converted("BOOLEAN"))
    return _standard(call, exp.Count, held, "BIGINT")


@register(AGGREGATES, "sum")
def _sum(call: Call) -> Value:
    value = call.number()
    if value.type in types.FLOATS:
        return _standard(call, exp.Sum, value, "DOUBLE")
    result = "BIGINT"
    if types.kind(value.type) == "DECIMAL":
        # The reference gives no precision. Hive adds ten digits, and a 1.0 DECIMAL has a fixed one.
        precision, scale = types.precision_and_scale(value.type)
        result = types.decimal(precision - scale + 10 if call.session.new_decimals else 38, scale)
    return replace(_standard(call, exp.Sum, value, result), finish=f"CAST({{0}} AS {result})")


@register(AGGREGATES, "min max")
def _extreme(call: Call) -> Value:
    value = call.one()
    return _standard(call, exp.Min if call.name == "min" else exp.Max, value, value.type)


@register(AGGREGATES, "avg median stddev stddev_samp variance var_pop var_samp")
def _statistic(call: Call) -> Value:
    value = call.number()
    if types.kind(value.type) == "DECIMAL":
        call.unsupported(f"{call.name.upper()} of a DECIMAL (CAST it to DOUBLE)")
    function = {"stddev": "stddev_pop", "variance": "var_pop"}.get(call.name, call.name)
    return _aggregate(call, "DOUBLE", function + "({0})", cast(value, "DOUBLE", call.session))


@register(AGGREGATES, "covar_pop covar_samp")
def _covariance(call: Call) -> Value:
    values = call.converted("DOUBLE", "DOUBLE")
    return _aggregate(call, "DOUBLE", call.name + "({0}, {1})", *values)


@register(AGGREGATES, "percentile")
def _percentile(call: Call) -> Value:
    value, given = call.expect(2, 2)
    if value.type not in types.INTEGERS:
        call.unsupported(f"PERCENTILE of {value.type}, which is documented only for integers,")
    type_ = "ARRAY<DOUBLE>" if types.kind(given.type) == "ARRAY" else "DOUBLE"
    if given.node.find(exp.Column):
        call.reject("expected constants from 0 to 1 as argument 2.")
    value, shares = call.converted("DOUBLE", type_)
    # DuckDB takes a negative share to count from the top.
    bad = failure("'PERCENTILE takes shares from 0 to 1.'", type_)
    least = "{1}" if type_ == "DOUBLE" else "list_min({1})"
    sql = f"quantile_cont({{0}}, CASE WHEN {least} < 0 THEN {bad} ELSE {{1}} END)"
    return _aggregate(call, type_, sql, value, shares)


@register(AGGREGATES, "any_value")
def _any_value(call: Call) -> Value:
    value = call.one()
    return _aggregate(call, value.type, "any_value({0})", value)


@register(AGGREGATES, "max_by min_by arg_max arg_min")
def _at_extreme(call: Call) -> Value:
    values = call.expect(2, 2)
    value, key = reversed(values) if call.name.startswith("arg") else values
    function = "arg_max_null" if "max" in call.name else "arg_min_null"
    return _aggregate(call, value.type, function + "({0}, {1})", value, key)


@register(AGGREGATES, "collect_list collect_set")
def _collect(call: Call) -> Value:
    value = call.one()
    sql = "list(DISTINCT {0})" if call.name == "collect_set" and not call.distinct else "list({0})"
    finish = "coalesce(list_filter({0}, lambda item: item IS NOT NULL), [])"
    return replace(_aggregate(call, types.array(value.type), sql, value), finish=finish)


@register(AGGREGATES, "wm_concat")
def _wm_concat(call: Call) -> Value:
    separator, value = call.converted("STRING", "STRING")
    call.text(0)
    return _aggregate(call, "STRING", "string_agg({0}, {1})", value, separator)


@register(WINDOW_FUNCTIONS, "row_number rank dense_rank percent_rank cume_dist")
def _rank(call: Call) -> Value:
    call.expect(0, 0)
    type_ = "DOUBLE" if call.name in ("percent_rank", "cume_dist") else "BIGINT"
    return native(type_, f"{call.name}()")


@register(WINDOW_FUNCTIONS, "ntile")
def _ntile(call: Call) -> Value:
    return native("BIGINT", "ntile({0})", *call.converted("BIGINT"))


@register(WINDOW_FUNCTIONS, "cluster_sample")
def _cluster_sample(call: Call) -> Value:
    count, random = call.whole(0, least=1), Value(exp.Rand(), "DOUBLE")
    if len(call.expect(1, 2)) == 1:
        place = native("BOOLEAN", "row_number(ORDER BY {0})", random)
        return replace(place, finish=f"({{0}} <= {count})")
    if (kept := call.whole(1, least=1)) > count:
        call.reject(f"expected at most {count} shares as argument 2.")
    share = native("BOOLEAN", "cume_dist(ORDER BY {0})", random)
    return replace(share, finish=f"({{0}} <= {kept} / {count})")


@register(WINDOW_FUNCTIONS, "lag lead")
def _neighbour(call: Call) -> Value:
    values = call.converted("ANY", "BIGINT", "ANY", optional=2)
    if len(values) == 3:
        values[0], values[2] = unify([values[0], values[2]], call.session, call.name.upper())
    return native(values[0].type, f"{call.name}({slots(len(values))})", *values)


@register(WINDOW_FUNCTIONS, "first_value last_value")
def _edge(call: Call) -> Value:
    value = call.expect(1, 2)[0]
    nulls = " IGNORE NULLS" if call.flag(1, default=False) else ""
    return native(value.type, f"{call.name}({{0}}{nulls})", value)
