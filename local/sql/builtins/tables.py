"""Table functions."""

from collections.abc import Sequence

from .. import types
from ..conversions import convert, unify
from ..values import ITEM, Value, constant, item, let, member, native, packed, undocumented
from .collections import collection
from .documents import json_at
from .registry import TABLE, TABLE_FUNCTIONS, Call, register, slots


def _table(rows: Value) -> Value:
    """An ARRAY of STRUCTs, as rows."""
    return Value(rows.node, types.struct(types.fields(types.element(rows.type)), TABLE))


def _numbered(values: Sequence[Value]) -> Value:
    return packed({f"c{number}": value for number, value in enumerate(values)})


def _listed(rows: Sequence[Value]) -> Value:
    return native(types.array(rows[0].type), f"[{slots(len(rows))}]", *rows)


@register(TABLE_FUNCTIONS, "explode")
def _explode(call: Call) -> Value:
    value = collection(call, 1, "ARRAY", "MAP")
    if types.kind(value.type) == "ARRAY":
        return value
    columns = dict(zip(("key", "value"), types.parts(value.type), strict=True))
    return native(types.struct(columns, TABLE), "map_entries({0})", value)


@register(TABLE_FUNCTIONS, "posexplode")
def _posexplode(call: Call) -> Value:
    array = collection(call, 1, "ARRAY")
    type_ = types.struct({"pos": "INT", "val": types.element(array.type)}, TABLE)
    row = "struct_pack(pos := CAST(i - 1 AS INT), val := v)"
    return native(type_, f"list_transform({{0}}, lambda v, i: {row})", array)


@register(TABLE_FUNCTIONS, "inline")
def _inline(call: Call) -> Value:
    array = collection(call, 1, "ARRAY")
    if types.kind(types.element(array.type)) != "STRUCT":
        call.reject(f"expected an ARRAY of STRUCTs, not {array.type}.")
    return _table(array)


@register(TABLE_FUNCTIONS, "json_tuple")
def _json_tuple(call: Call) -> Value:
    text = convert(call.expect(2)[0], "STRING", call.session, "JSON_TUPLE")
    keys = [call.text(index) for index in range(1, len(call.arguments))]
    paths = [("$" if key.startswith("[") else "$.") + key for key in keys]
    row = let(text, lambda _: _numbered([json_at(call, item("STRING"), p) for p in paths]))
    return _table(_listed([row]))


def _keys_and_rest(call: Call, start: int) -> tuple[list[Value], list[Value]]:
    count = call.whole(0, least=0)
    given = call.expect(start + max(count, 1))[start:]
    return given[:count], given[count:]


@register(TABLE_FUNCTIONS, "trans_array")
def _trans_array(call: Call) -> Value:
    """A shorter list is filled up with NULLs."""
    keys, texts = _keys_and_rest(call, 2)
    if not (separator := call.text(1)):
        call.reject("the separator is empty.")
    unknown = undocumented("What TRANS_ARRAY makes of NULL", "filter it out", "ARRAY<STRING>")
    split = f"coalesce(string_split({{0}}, {{1}}), CASE WHEN {{0}} IS NULL THEN {unknown} END)"
    texts = [convert(text, "STRING", call.session, "TRANS_ARRAY") for text in texts]
    lists = [native("ARRAY<STRING>", split, text, constant(separator, "STRING")) for text in texts]

    def rows(given: Value) -> Value:
        cells = [member(item(given.type), field) for field in types.fields(given.type)]
        cells[len(keys) :] = [native("STRING", '({0})["#n"]', c) for c in cells[len(keys) :]]
        lengths = "".join(f", len({ITEM}.c{len(keys) + n})" for n in range(len(lists)))
        row = _numbered(cells)
        each = f'list_transform(generate_series(1, greatest(1{lengths})), lambda "#n": {{0}})'
        return native(types.array(row.type), each, row)

    return _table(let(_numbered([*keys, *lists]), rows))


@register(TABLE_FUNCTIONS, "trans_cols")
def _trans_cols(call: Call) -> Value:
    keys, cells = _keys_and_rest(call, 1)
    if not cells:
        call.unsupported("TRANS_COLS of nothing but keys")
    given = _numbered([*keys, *unify(cells, call.session, "TRANS_COLS")])

    def row(whole: Value, index: int) -> Value:
        kept = [member(whole, f"c{n}") for n in (*range(len(keys)), len(keys) + index)]
        return _numbered([constant(index + 1, "BIGINT"), *kept])

    return _table(let(given, lambda whole: _listed([row(whole, n) for n in range(len(cells))])))
