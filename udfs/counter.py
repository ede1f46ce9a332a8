"""The aggregate over IDs. A row only joins a list, which becomes a bitmap now and then."""

from __future__ import annotations

from array import array

from pyroaring import BitMap

from .aggregates import BitmapMerge, Buffer
from .codec import Bitmap, encode, to_cell, widened, with_ids
from .errors import names_errors

# A waiting ID takes 40 bytes of a worker's memory, and up to 15 when marshalled.
_WAITING_IDS = 8192
# No bitmap starts with this. Scattered 64-bit IDs take 8 bytes each in a list, and 22 in a bitmap.
_LISTED = b"\xff" * 8


class _Batches(BitmapMerge):
    """The union of batches, each a bitmap or a list of scattered 64-bit members."""

    def folded(self, waiting: list[bytes]) -> Bitmap:
        bitmap = super().folded([data for data in waiting if not data.startswith(_LISTED)])
        listed = b"".join(data[len(_LISTED) :] for data in waiting if data.startswith(_LISTED))
        if listed:
            bitmap = widened(bitmap)
            # In order they go in five times as fast, and each batch is sorted already.
            bitmap.update(array("Q", sorted(array("Q", listed))))
        return bitmap

    def compacted(self, waiting: list[bytes]) -> bytes:
        return _batch(self.folded(waiting))


def _batch(bitmap: Bitmap) -> bytes:
    if isinstance(bitmap, BitMap) or not _is_scattered(bitmap):
        return encode(bitmap)
    return _LISTED + bytes(bitmap.to_array())


def _is_scattered(bitmap: Bitmap) -> bool:
    return bool(2 * bitmap.get_statistics()["n_containers"] > len(bitmap))


class BitmapCounter:
    """The buffer is [a buffer of batches, ID, ID, ...]."""

    def new_buffer(self) -> Buffer:
        return [_BATCHES.new_buffer()]

    def iterate(self, buffer: Buffer, value: int | None) -> None:
        buffer.append(value)
        if len(buffer) > _WAITING_IDS:
            self._absorb(buffer)

    def merge(self, buffer: Buffer, pbuffer: Buffer) -> None:
        if len(pbuffer[0]) > 1:
            _BATCHES.merge(buffer[0], pbuffer[0])
        buffer += pbuffer[1:]
        if len(buffer) > _WAITING_IDS:
            self._absorb(buffer)

    @names_errors
    def terminate(self, buffer: Buffer) -> bytes:
        bitmap = _BATCHES.folded(buffer[0][1:]) if len(buffer[0]) > 1 else None
        return to_cell(with_ids(bitmap, buffer[1:]))

    @names_errors
    def _absorb(self, buffer: Buffer) -> None:
        batches = buffer.pop(0)
        _BATCHES.iterate(batches, _batch(with_ids(None, buffer)))
        buffer[:] = [batches]


_BATCHES = _Batches()
