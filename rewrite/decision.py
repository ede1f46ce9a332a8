"""What was done with one aggregation, and why."""

from dataclasses import dataclass

from ..rollup.cache import BITMAPS, ROWS
from .context import STORED


@dataclass(frozen=True)
class Decision:
    """`plan` is "merged", "plain", "bitmap" or "stored", or empty for what is left alone.

    `bill` is the most that the change to its statement multiplies the pay-as-you-go bill by. For
    stored days it is the factor for each byte, since far fewer are read.
    """

    line: int
    plan: str
    reason: str
    bill: float = 1.0
    is_error: bool = False

    def __str__(self) -> str:
        if not self.plan:
            return f"line {self.line}: left alone: {self.reason}"
        bill = f"pay-as-you-go bill x{self.bill:.3g}"
        if self.plan in (STORED, ROWS, BITMAPS):
            bill += " for each byte, but it reads stored days and no column of the source"
        return f"line {self.line}: {self.plan}: {self.reason}; {bill}"
