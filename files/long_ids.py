"""Finds IDs of over 15 digits whose last digits Excel or a float has replaced."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import take
from .part import TEXT
from .patterns import matching

EXACT_FLOATS = 2**53
_EXCEL_DIGITS = 15
_LONGEST_ID = 20
_SAMPLED = 1500
_ENOUGH_BITS = 24  # of evidence: chance gives that once in 16 million samples


def long_sample(ids: pa.Array) -> "LongIds | None":
    """Evenly spaced values from among the long numbers, if there are any."""
    if ids.type == TEXT:
        rows = np.flatnonzero(np.from_dlpack(pc.binary_length(ids)) > _EXCEL_DIGITS)
    else:
        numbers, limit = np.from_dlpack(ids), 10**_EXCEL_DIGITS
        rows = np.flatnonzero((numbers > limit) | (numbers < -limit))
    if not len(rows):
        return None
    step = 1
    while len(rows) > step * _SAMPLED:
        step *= 3  # a step with a factor of 2 or 5 could pick the round ones of consecutive IDs
    sample = take(ids, rows[::step])
    if ids.type == TEXT:
        return LongIds(matching(sample, r"-?[1-9]\d{15,}(\.0*)?"))
    return LongIds(sample.cast(TEXT))


class LongIds:
    """Whole numbers of over 15 digits, as text."""

    def __init__(self, sample: pa.Array) -> None:
        self._sample = sample
        self._unsigned = pc.ascii_trim(sample, " \t-")
        # How many digits each has before its last zeros.
        self._digits = np.from_dlpack(pc.binary_length(pc.ascii_rtrim(self._unsigned, "0.")))

    def zeroed_example(self) -> str | None:
        """True IDs may end in zeros too, so it takes most of them, and more than chance does."""
        # Round amounts and times in nanoseconds have fewer digits than these.
        zeroed = np.flatnonzero(
            (self._digits == _EXCEL_DIGITS) | (self._digits == _EXCEL_DIGITS - 1)
        )
        intact = np.flatnonzero(self._digits > _EXCEL_DIGITS)
        if len(zeroed) <= len(intact):
            return None
        examples: list[str] = pc.unique(take(self._sample, zeroed)).to_pylist()
        if len(examples) <= len(pc.unique(take(self._sample, intact))):
            return None
        zeros = sum(Decimal(text).adjusted() + 1 - _EXCEL_DIGITS for text in examples)
        # Consecutive IDs all become one value, so fewer zeros will do if they fill many rows.
        return examples[0] if zeros >= (3 if len(zeroed) >= 12 else 6) else None

    def floated_example(self) -> str | None:
        """It takes all those past 2^53 to be what a float prints, and more than chance explains."""
        floats = np.from_dlpack(self._unsigned.cast(pa.float64()))
        rows = np.flatnonzero((floats >= EXACT_FLOATS) & (floats < 10.0**_LONGEST_ID))
        floats = floats[rows]
        # Generated IDs that end in zero bits fit a float too, but leave its last bit clear.
        odd = rows[floats.view(np.int64) % 2 == 1]
        if not len(odd):
            return None
        like_pandas = like_javascript = True
        for row in rows:
            number = Decimal(str(self._unsigned[row]))
            like_pandas &= int(float(number)) == number
            # JavaScript prints a float's shortest digits, and then zeros.
            like_javascript &= Decimal(repr(float(number))) == number
            if not (like_pandas or like_javascript):
                return None
        # Numbers that are further apart than floats are, such as nanoseconds, fit by their nature.
        step = 10 ** (np.floor(np.log10(floats)) + 1 - self._digits[rows]).min()
        if np.log2(np.spacing(np.unique(floats)) / step).clip(0).sum() < _ENOUGH_BITS:
            return None
        return str(self._sample[odd[0]])
