"""The workspace's results, and their tables in docs/speed.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .harness import OURS
from .report import fill

WRITTEN, BY_HAND, TOTAL = "as written", "by hand", "all"
_HEADER = (
    "| report | CPU s as written | by hand | built | of which Python "
    "| billed MB as written | by hand | built |\n|---|--:|--:|--:|--:|--:|--:|--:|\n"
)


@dataclass
class Figures:
    """One report's CPU seconds and billed megabytes, by contender. `python` is a part of ours."""

    case: str
    report: str
    seconds: dict[str, float]
    python: float
    billed: dict[str, float]

    def __str__(self) -> str:
        names = (WRITTEN, BY_HAND, OURS)
        seconds = [*(self.seconds[name] for name in names), self.python]
        cells = [f"{each:.2f}" for each in seconds] + [f"{self.billed[n]:,.1f}" for n in names]
        name = "**All nine**" if self.report == TOTAL else f"`{self.report}`"
        return f"| {name} | {' | '.join(cells)} |"


def write(saved: Sequence[Mapping]) -> None:
    cases: dict[str, str] = {}
    for figures in (Figures(**each) for each in saved):
        cases[figures.case] = f"{cases.get(figures.case, _HEADER)}{figures}\n"
    fill("workspace", "\n".join(f"**{case}**\n\n{table}" for case, table in cases.items()))
