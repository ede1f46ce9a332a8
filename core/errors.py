"""Errors whose message is all that a user needs: the value, what was expected and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

OUT_OF_MEMORY = (
    "Out of memory. Ask for fewer days, dimensions or rows at a time, or use a larger machine."
)


class McbitmapError(Exception):
    """Base class. The command line prints these without a traceback."""


class InputError(McbitmapError, ValueError):
    """An argument, a file or a statement is wrong."""


class UnsupportedError(McbitmapError):
    """Valid on MaxCompute, but the local engine cannot promise the same answer."""


class StepError(McbitmapError):
    """One step of a script failed. The original error is its `__cause__`."""

    def __init__(self, step: str, reason: str) -> None:
        super().__init__(f"{step}: {reason}")
        self.step = step
        self.reason = reason


class UnsupportedStepError(StepError, UnsupportedError):
    """A step failed with an `UnsupportedError`, and can be caught as either."""


def no_warehouse(path: object) -> InputError:
    return InputError(
        f"There is no warehouse at {path}. Check the path, or make one with mcbitmap load."
    )


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no known name is close."""
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(typed.lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
