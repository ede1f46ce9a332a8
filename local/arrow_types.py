"""The Arrow types that results are given in."""

import pyarrow as pa


def small(type_: pa.DataType) -> pa.DataType:
    """The usual Arrow type, in place of the one with 64-bit offsets."""
    if pa.types.is_large_list(type_):
        return pa.list_(small(type_.value_type))
    if pa.types.is_struct(type_):
        return pa.struct((field.name, small(field.type)) for field in type_)
    return {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}.get(type_, type_)
