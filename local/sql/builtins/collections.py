"""Arrays, maps and structs."""

from dataclasses import replace

from .. import types
from ..conversions import field_names, unify
from ..values import ITEM, Value, native, packed
from .registry import SCALARS, Call, none_null, register, slots


def collection(call: Call, count: int, *kinds: str) -> Value:
    first = call.expect(count, count)[0]
    if types.kind(first.type) not in kinds:
        call.reject(f"expected {' or '.join(kinds)} as argument 1, not {first.type}.")
    return first


@register(SCALARS, "array")
def _array(call: Call) -> Value:
    if not call.arguments:
        return native(types.array(types.VOID), "[]")
    values = unify(call.arguments, call.session, "ARRAY")
    return native(types.array(values[0].type), f"[{slots(len(values))}]", *values)


@register(SCALARS, "map")
def _map(call: Call) -> Value:
    given = call.expect(2)
    if len(given) % 2:
        call.reject("expected a value for each key.")
    keys, values = (unify(given[start::2], call.session, "MAP") for start in (0, 1))
    template = f"map([{slots(len(keys))}], [{slots(len(given), start=len(keys))}])"
    return native(f"MAP<{keys[0].type},{values[0].type}>", template, *keys, *values)


@register(SCALARS, "map_keys map_values")
def _map_part(call: Call) -> Value:
    value = collection(call, 1, "MAP")
    key_type, value_type = types.parts(value.type)
    part = key_type if call.name == "map_keys" else value_type
    return native(types.array(part), call.name + "({0})", value)


@register(SCALARS, "size")
def _size(call: Call) -> Value:
    value = collection(call, 1, "ARRAY", "MAP")
    length = "len" if types.kind(value.type) == "ARRAY" else "cardinality"
    return native("INT", f"coalesce(CAST({length}({{0}}) AS INT), -1)", value)


@register(SCALARS, "sort_array")
def _sorted(call: Call) -> Value:
    array = collection(call, 1, "ARRAY")
    return native(array.type, "list_sort({0}, 'ASC', 'NULLS FIRST')", array)


@register(SCALARS, "array_intersect array_except array_union")
def _set_operation(call: Call) -> Value:
    """In the first array's order, and NULL is a member. DuckDB's own functions keep neither.

    Both arrays are sorted together, so that a member's neighbour tells whether to keep it.
    """
    collection(call, 2, "ARRAY")
    first, second = unify(call.arguments, call.session, call.name.upper())
    ours, theirs = ("{0} || {1}", "[]") if call.name == "array_union" else ("{0}", "{1}")
    marked = (
        f"list_transform({theirs}, lambda v: struct_pack(v, i := 0)) || "
        f"list_transform({ours}, lambda v, i: struct_pack(v, i))"
    )
    repeats = "(n > 1 AND s[n - 1].v IS NOT DISTINCT FROM m['v'])"
    keep = f"{repeats} AND s[n - 1].i = 0" if call.name == "array_intersect" else f"NOT {repeats}"
    kept = f"list_filter(s, lambda m, n: m['i'] > 0 AND {keep})"
    in_order = f"list_sort(list_transform({kept}, lambda m: struct_pack(i := m['i'], v := m['v'])))"
    members = f"list_transform({in_order}, lambda m: m['v'])"
    template = f"list_transform([list_sort({marked})], lambda s: {members})[1]"
    return native(first.type, template, first, second)


@register(SCALARS, "array_distinct")
def _distinct(call: Call) -> Value:
    array = collection(call, 1, "ARRAY")
    nothing = native(array.type, f"CAST([] AS {types.in_duckdb(array.type)})")
    return _set_operation(replace(call, name="array_except", arguments=[array, nothing]))


@register(SCALARS, "array_max array_min")
def _extreme(call: Call) -> Value:
    array = collection(call, 1, "ARRAY")
    function = "list_max" if call.name == "array_max" else "list_min"
    return native(types.element(array.type), function + "({0})", array)


@register(SCALARS, "array_contains array_position array_remove")
def _with_item(call: Call) -> Value:
    array, item = collection(call, 2, "ARRAY"), call.arguments[1]
    types.common((types.element(array.type), item.type), call.name.upper())
    if call.name == "array_contains":
        return native("BOOLEAN", "list_contains({0}, {1})", array, item)
    type_, sql = "BIGINT", "CAST(coalesce(list_position({0}, {1}), 0) AS BIGINT)"
    if call.name == "array_remove":
        others = f"list_filter({ITEM}.a, lambda v: v IS DISTINCT FROM {ITEM}.b)"
        pair = "[struct_pack(a := {0}, b := {1})]"
        type_, sql = array.type, f"list_transform({pair}, lambda {ITEM}: {others})[1]"
    return native(type_, f"CASE WHEN {none_null(2)} THEN {sql} END", array, item)


@register(SCALARS, "array_join")
def _join(call: Call) -> Value:
    values = call.converted("ARRAY<STRING>", "STRING", "STRING", optional=1)
    if len(values) == 2:
        return native("STRING", "array_to_string({0}, {1})", *values)
    filled = f"list_transform({{0}}, lambda {ITEM}: coalesce({ITEM}, {{2}}))"
    call.text(2)
    return native("STRING", f"array_to_string({filled}, {{1}})", *values)


@register(SCALARS, "struct")
def _struct(call: Call) -> Value:
    return packed({f"col{n}": value for n, value in enumerate(call.expect(1), 1)})


@register(SCALARS, "named_struct")
def _named_struct(call: Call) -> Value:
    given = call.expect(2)
    if len(given) % 2:
        call.reject("expected a value for each name.")
    names = field_names([call.text(index) for index in range(0, len(given), 2)], call.node)
    return packed(dict(zip(names, given[1::2], strict=True)))
