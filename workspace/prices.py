"""What statements are billed, at the public cloud's list prices."""

from __future__ import annotations

from dataclasses import astuple, dataclass, replace
from decimal import Decimal
from operator import add

from ..core.text import plural

GB = 1 << 30
YUAN_PER_GB_READ = 0.3  # times the statement's complexity
YUAN_PER_GB_DAY = 0.004  # stored
NIGHTS_A_MONTH = 30


def yuan_for(billed_bytes: float) -> float:
    return billed_bytes / GB * YUAN_PER_GB_READ


def size_text(size: float) -> str:
    for unit in ("B", "KB", "MB", "GB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:,.2f} TB"


def yuan_text(yuan: float) -> str:
    """A sample's bill is far below a fen, and must not read as nothing."""
    if yuan == 0 or abs(yuan) >= 0.1:
        return f"{yuan:,.2f} yuan"
    two_digits = Decimal(f"{yuan:.2g}")
    return f"{two_digits:f} yuan"  # never with an exponent


@dataclass(frozen=True)
class Spent:
    """What the service reports for some statements. `unreported` counts those that it left out."""

    cpu_seconds: float = 0
    input_bytes: int = 0
    yuan: float = 0
    unreported: int = 0

    @classmethod
    def of(cls, cpu_seconds: float, input_bytes: int, complexity: float) -> Spent:
        return cls(cpu_seconds, input_bytes, yuan_for(input_bytes * complexity))

    def __add__(self, other: Spent) -> Spent:
        return Spent(*map(add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        text = f"{self.cpu_seconds:,.1f} CPU seconds, {size_text(self.input_bytes)} read"
        text += f", {yuan_text(self.yuan)}"
        if self.unreported:
            text += f", not counting {plural(self.unreported, 'statement')} with no reported cost"
        return text


@dataclass(frozen=True)
class Price:
    """An estimate for one night. `billed_bytes` is `bytes` times each statement's complexity.

    The vendor does not say whether two scans of one partition are billed twice. `billed_bytes`
    takes it that they are, and `least_billed_bytes` that they are not.
    """

    bytes: float = 0
    billed_bytes: float = 0
    least_billed_bytes: float = 0
    complexity: float = 0  # the highest
    stored_bytes: float = 0

    @property
    def yuan(self) -> float:
        return yuan_for(self.billed_bytes) + self.storage_yuan

    @property
    def least_yuan(self) -> float:
        return yuan_for(self.least_billed_bytes) + self.storage_yuan

    @property
    def storage_yuan(self) -> float:
        return self.stored_bytes / GB * YUAN_PER_GB_DAY

    def __add__(self, other: Price) -> Price:
        total = Price(*map(add, vars(self).values(), vars(other).values()))
        return replace(total, complexity=max(self.complexity, other.complexity))

    def __mul__(self, share: float) -> Price:
        """A share of a cache's upkeep, which leaves a script's own complexity as it is."""
        return replace(Price(*(value * share for value in vars(self).values())), complexity=0)
