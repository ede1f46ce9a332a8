"""Tells whole numbers that were printed from floats from those that never were one."""

import math
from collections.abc import Iterable
from decimal import Decimal

from .casts import FLOAT_LIMITS

_ENOUGH_BITS = 24  # of evidence: chance gives that once in 16 million columns


def floated(numbers: Iterable[int]) -> int | None:
    """An example, if these distinct numbers have all been through a float."""
    long = [number for number in numbers if number > FLOAT_LIMITS["double"]]
    # As pandas prints a float, and as JavaScript does: its shortest digits, and then zeros.
    printers = (int, lambda value: int(Decimal(repr(value))))
    if not long or not any(all(printed(float(n)) == n for n in long) for printed in printers):
        return None
    # Numbers that are further apart than floats are, such as nanoseconds, pass by their nature.
    step = 10 ** min(len(text) - len(text.rstrip("0")) for text in map(str, long))
    if sum(max(math.log2(math.ulp(number) / step), 0) for number in long) < _ENOUGH_BITS:
        return None
    # So do generated IDs that end in zero bits, but they leave the float's last bit clear too.
    return next((number for number in long if float(number) / math.ulp(number) % 2), None)
