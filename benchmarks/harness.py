"""Times contenders in alternation, checks that they agree, and reports medians."""

import gc
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from statistics import median

OURS = "mcbitmap"
_SLOW_SECONDS = 3


@dataclass
class Measured:
    """What a contender returns when it times itself, as a child process or a set-up needs."""

    seconds: float
    answer: object
    peak_mb: float | None = None

    def giving(self, answer: object) -> "Measured":
        return replace(self, answer=answer)


@dataclass
class Result:
    """One race. Each suite module has a `run()` that yields these."""

    case: str
    seconds: dict[str, float]
    peak_mb: dict[str, float] = field(default_factory=dict)
    note: str = ""
    billed: dict[str, float] = field(default_factory=dict)  # megabytes times complexity

    def speedup(self) -> float:
        """How many times faster we are than the fastest peer."""
        others = [seconds for name, seconds in self.seconds.items() if name != OURS]
        return min(others) / self.seconds[OURS]

    def __str__(self) -> str:
        times = ", ".join(
            f"{name} {seconds:.3g} s"
            + (f" ({self.peak_mb[name]:,.0f} MB)" if name in self.peak_mb else "")
            + (f" ({self.billed[name]:,.0f} MB billed)" if name in self.billed else "")
            for name, seconds in self.seconds.items()
        )
        ratio = f" = {self.speedup():.2f}x" if len(self.seconds) > 1 else ""
        return f"{self.case}: {times}{ratio} {self.note}".rstrip()


def race(case: str, contenders: Mapping[str, Callable[[], object]], repeats: int = 3) -> Result:
    """Each contender returns its answer, or a `Measured`. Ours is the one named `OURS`."""
    runs: dict[str, list[Measured]] = {name: [] for name in contenders}
    for _ in range(repeats):
        for name, contender in contenders.items():
            if name != OURS and _out_of_reach(runs, name):
                continue
            runs[name].append(timed(contender))
            if runs[name][-1].answer != next(iter(runs.values()))[0].answer:
                raise AssertionError(f"{case}: {name} gives another answer")
    return Result(
        case,
        {name: median(run.seconds for run in its) for name, its in runs.items()},
        {name: max(run.peak_mb for run in its) for name, its in runs.items() if its[0].peak_mb},
    )


def _out_of_reach(runs: Mapping[str, list[Measured]], name: str) -> bool:
    """A peer that is slow, and twice as slow as another, is not worth waiting for again."""
    firsts = {peer: its[0].seconds for peer, its in runs.items() if its and peer != OURS}
    return name in firsts and firsts[name] > max(_SLOW_SECONDS, 2 * min(firsts.values()))


def timed(work: Callable[..., object], *arguments: object) -> Measured:
    gc.collect()
    start = time.perf_counter()
    answer = work(*arguments)
    seconds = time.perf_counter() - start
    return answer if isinstance(answer, Measured) else Measured(seconds, answer)
