"""Searches a column of text. Patterns are slow, so most values are ruled out by a few bytes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import bytes_and_edges, take

SPACES = " \t\xa0\u3000"
_SPACE_STARTS = np.isin(np.arange(256), [space.encode()[0] for space in SPACES])
_ODD_ENDS = np.isin(np.arange(256), [end.encode()[-1] for end in f"{SPACES}lLsS:\uff1a计計总"])


def matching(texts: pa.Array, pattern: str) -> pa.Array:
    """The values that match whole, in any case, with any outer spaces."""
    if not len(texts):
        return texts  # compiling the pattern would cost more than all else
    return texts.filter(pc.match_substring_regex(texts, rf"(?i)^[ \t]*({pattern})[ \t]*$"))


def suspects(texts: pa.Array, marks: bytes) -> pa.Array:
    """Every value that may have an outer space, be a total, or be a number with a late mark."""
    data, offsets = bytes_and_edges(texts)
    # A short value shows bytes of its neighbours, which only makes it one suspect more.
    first, last = data.take(offsets[:-1], mode="clip"), data.take(offsets[1:] - 1, mode="clip")
    found = _SPACE_STARTS.take(first) | _ODD_ENDS.take(last)
    if (is_number := np.maximum(first, last) <= ord("9")).any():
        for back in (2, 3, 4):
            late = data.take(offsets[1:] - back, mode="clip")
            for mark in marks:
                found |= is_number & (late == mark)
    return take(texts, np.flatnonzero(found))
