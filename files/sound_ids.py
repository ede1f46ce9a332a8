"""Tells at a glance that a batch of IDs would pass the checks in ids.py."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

EXCEL_DIGITS = 15
LONG = 10**EXCEL_DIGITS
SAMPLED = 20_000  # the first rows, which show whether a float has rounded them


def look_sound(ids: pa.Array) -> bool:
    """They are words, short numbers, or long ones of which most cannot have been damaged."""
    ids = ids.dictionary if pa.types.is_dictionary(ids.type) else ids
    least, most = (bound.as_py() for bound in pc.min_max(ids).values())
    if not isinstance(least, int):
        return least is None or least >= ":"
    if least <= 10 * LONG:
        return bool(least >= -LONG and most <= LONG)
    # From 17 digits on, an ID that was zeroed is a multiple of 4, and one from a float is even.
    low = ids.drop_null().to_numpy().astype(np.uint8)
    return bool((low[:SAMPLED] & 1).any() and 2 * np.count_nonzero(low & 3) >= len(low))
