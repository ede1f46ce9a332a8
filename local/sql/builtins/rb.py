"""An imitation of the service's own bitmap functions, on the engine that runs ours.

Their bytes are not documented. RB_SERIALIZE puts a mark before our own, so that neither family of
functions can read what the other wrote.
"""

from sqlglot import exp

from ..conversions import widens
from ..rules.udf_settings import check_udf_settings
from ..types import BITMAP
from ..values import Value, failure, native
from .registry import AGGREGATES, SCALARS, Call, register

_MARK = "RB:LOCAL"
_FOREIGN = failure("'RB_DESERIALIZE takes only what RB_SERIALIZE wrote.'", "BINARY")


def _argument(call: Call, type_: str) -> Value:
    check_udf_settings(call.node, call.session, python=False)
    given = call.one()
    if not widens(given.type, type_):
        call.reject(f"expected {type_}, not {given.type}.")
    return call.converted(type_)[0]


@register(AGGREGATES, "rb_build_agg rb_cardinality_agg rb_and_agg rb_or_agg rb_xor_agg")
@register(AGGREGATES, "rb_and_cardinality_agg rb_or_cardinality_agg")
def _aggregate(call: Call) -> Value:
    takes_ids = call.name in ("rb_build_agg", "rb_cardinality_agg")
    argument = _argument(call, "BIGINT" if takes_ids else BITMAP).node
    if call.distinct:
        call.unsupported(f"DISTINCT in {call.name.upper()}")
    node = exp.AnonymousAggFunc(this=call.name, expressions=[argument])
    return Value(node, "BIGINT" if "cardinality" in call.name else BITMAP)


@register(SCALARS, "rb_build rb_to_array")
def _conversion(call: Call) -> Value:
    ids = "ARRAY<BIGINT>"
    takes, gives = (ids, BITMAP) if call.name == "rb_build" else (BITMAP, ids)
    return Value(exp.Anonymous(this=call.name, expressions=[_argument(call, takes).node]), gives)


@register(SCALARS, "rb_serialize")
def _serialize(call: Call) -> Value:
    return native("BINARY", f"('{_MARK}'::BLOB || {{0}})", _argument(call, BITMAP))


@register(SCALARS, "rb_deserialize")
def _deserialize(call: Call) -> Value:
    mark, rest = f"({{0}})[:{len(_MARK)}]", f"({{0}})[{len(_MARK) + 1}:]"
    template = f"CASE WHEN {mark} <> '{_MARK}'::BLOB THEN {_FOREIGN} ELSE {rest} END"
    return native(BITMAP, template, _argument(call, "BINARY"))
