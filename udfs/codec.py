"""Bitmaps to and from bytes and BIGINTs.

Stored bytes are run-optimised portable Roaring: 32-bit when every member is in [0, 2^32), and
otherwise 64-bit, with negative members in two's complement.
"""

from __future__ import annotations

import re
import struct
from array import array
from operator import countOf
from typing import Any, Sequence

import pyroaring
from pyroaring import BitMap

from . import portable
from .errors import BitmapError, described
from .portable import COOKIES

# A BitMap or a BitMap64. They share no base class, and the oldest pyroaring lacks the second.
Bitmap = Any

EMPTY: bytes = BitMap().serialize()
HAS_64_BITS = hasattr(pyroaring, "BitMap64")
CELL_BYTES = 8 << 20

_VERSION = tuple(map(int, re.findall(r"\d+", pyroaring.__version__)[:3]))
_CHECKS_ITS_INPUT = _VERSION >= (1, 0, 3)
_RUN_BYTE = COOKIES[1][0]
_NO_BUCKETS = struct.pack("<Q", 0)
_ONLY_BUCKET_ZERO = struct.pack("<QI", 1, 0)
_SHARD_REMEDY = (
    "number the keys (mcbitmap densify), group by a shard such as dense_id DIV 8388608, "
    "and count shard by shard (see Shards in docs/functions.md)"
)
_deserialize_32 = BitMap.deserialize


def wide_class() -> Any:
    if not HAS_64_BITS:
        raise BitmapError(
            f"pyroaring {pyroaring.__version__} holds only IDs in [0, 2^32). Either number the "
            "keys first (mcbitmap densify), or deploy for cp311 and "
            "SET odps.sql.python.version=cp311"
        )
    return pyroaring.BitMap64


def decode(data: bytes, wide: bool | None = None) -> Bitmap:
    """The bitmap that these bytes hold, in either width unless told. No byte may be left over."""
    if _CHECKS_ITS_INPUT:
        try:
            # pyroaring's __sizeof__ is the size that it would write, so it finds trailing bytes.
            # Only a run header with no run grows when written, and could hide some.
            if data[:2] in COOKIES if wide is None else not wide:
                bitmap: Bitmap = _deserialize_32(data)
                grows = data[0] == _RUN_BYTE and portable.flags_no_run(data)
            else:
                bitmap = pyroaring.BitMap64.deserialize(data)
                grows = portable.a_bucket_may_flag_no_run(data)
            if not grows and bitmap.__sizeof__() == len(data):
                return bitmap
        except (ValueError, IndexError, TypeError):
            pass
    return _decode_checked(as_bytes(data), wide)


def decode_or_empty(data: bytes | None) -> Bitmap:
    return BitMap() if data is None else decode(data)


def as_bytes(data: object) -> bytes:
    if not isinstance(data, (bytes, bytearray, memoryview)):
        raise BitmapError(f"expected a BINARY bitmap, got {described(data)}")
    if not data:
        raise BitmapError("the value is empty (0 bytes); use NULL for no bitmap")
    return bytes(data)


def _decode_checked(data: bytes, wide: bool | None) -> Bitmap:
    if wide or (wide is None and data[:2] not in COOKIES):
        portable.require_end(data, portable.end_of_64(data))
        narrow = _narrowed(data)
        return wide_class().deserialize(data) if narrow is data else _deserialize_32(narrow)
    try:
        portable.require_end(data, portable.end_of_32(data))
    except BitmapError:
        # A bucket count of 12346 or 12347 reads as a 32-bit cookie. The first bucket tells.
        if wide is None and data[4:8] == bytes(4) and data[12:14] in COOKIES:
            return decode(data, wide=True)
        raise
    return _deserialize_32(data)


def _narrowed(wide: bytes) -> bytes:
    if wide.startswith(_ONLY_BUCKET_ZERO):
        return wide[len(_ONLY_BUCKET_ZERO) :]
    return EMPTY if wide == _NO_BUCKETS else wide


def encode(bitmap: Bitmap) -> bytes:
    bitmap.run_optimize()
    return serialized(bitmap)


def to_cell(bitmap: Bitmap) -> bytes:
    """`encode`, for a function's result. It is inlined, as a night has many tiny groups."""
    bitmap.run_optimize()
    data = serialized(bitmap)
    require_fits_cell(len(data))
    return data


def require_fits_cell(size: int, remedy: str = _SHARD_REMEDY) -> None:
    if size > CELL_BYTES:
        raise BitmapError(f"the result would take {size:,} bytes, and a value holds 8 MB; {remedy}")


def serialized(bitmap: Bitmap) -> bytes:
    data: bytes = bitmap.serialize()
    return data if isinstance(bitmap, BitMap) else _narrowed(data)


def wide_bytes(data: bytes) -> bytes:
    """The 64-bit form of a 32-bit bitmap's bytes."""
    return _NO_BUCKETS if data == EMPTY else _ONLY_BUCKET_ZERO + data


def widened(bitmap: Bitmap) -> Bitmap:
    """The same set as a BitMap64. Going through bytes keeps runs from being spelled out."""
    if not isinstance(bitmap, BitMap):
        return bitmap
    return wide_class().deserialize(wide_bytes(bitmap.serialize()))


def same_width(bitmaps: list[Bitmap]) -> list[Bitmap]:
    return bitmaps if len(set(map(type, bitmaps))) <= 1 else list(map(widened, bitmaps))


def with_ids(bitmap: Bitmap | None, ids: Sequence[Any]) -> Bitmap:
    """The union of a bitmap, which may be changed, and BIGINTs. NULLs are skipped."""
    try:
        added = BitMap(array("I", ids), False, False)  # no copy on write, and no search for runs
    except (OverflowError, TypeError):
        added = _of_any_ids(ids)
    # array() takes True for 1. Looking at every type is slow, so look only if all are 0 or 1.
    if added and added.max() <= 1 and countOf(map(type, ids), bool):
        raise BitmapError("expected a BIGINT, got a BOOLEAN; CAST the argument")
    if not bitmap:
        return added
    bitmap, added = same_width([bitmap, added])
    bitmap |= added
    return bitmap


def _of_any_ids(ids: Sequence[Any]) -> Bitmap:
    try:
        members = array("Q", array("q", ids).tobytes())
    except (OverflowError, TypeError):
        known = [value for value in ids if value is not None]
        if len(known) < len(ids):
            return with_ids(None, known)
        bad = next(v for v in ids if not isinstance(v, int) or not -(2**63) <= v < 2**63)
        raise BitmapError(
            f"expected a BIGINT, got {described(bad)}; number other keys first (mcbitmap densify)"
        ) from None
    bitmap = wide_class()()
    bitmap.update(members)
    return bitmap
