"""Writes the saved results of the suites on Spark into the tables of docs/speed.md."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from .harness import OURS, Result

PAGE = Path(__file__).resolve().parents[1] / "docs" / "speed.md"
_HEADER = (
    "| case | peer | its CPU s | ours | ratio | its billed MB | ours | ratio |\n"
    "|---|---|--:|--:|--:|--:|--:|--:|\n"
)


def write(saved: Mapping[str, Sequence[dict]]) -> None:
    for suite in saved.keys() & {"caches", "cluster"}:
        results = (Result(**each) for each in saved[suite] if each["billed"])
        fill(suite, _HEADER + "".join(row for result in results for row in _rows(result)))


def fill(name: str, text: str) -> None:
    """Replaces what stands between the page's marks of that name."""
    before, start, rest = PAGE.read_text(encoding="utf-8").partition(f"<!-- {name} -->\n")
    PAGE.write_text(before + start + text + rest[rest.index("<!-- end -->") :], encoding="utf-8")


def _rows(result: Result) -> Iterator[str]:
    for peer in (name for name in result.seconds if name != OURS):
        cells = [result.case, peer]
        for meter in (result.seconds, result.billed):
            cells += (
                f"{one:,.1f}" for one in (meter[peer], meter[OURS], meter[peer] / meter[OURS])
            )
        yield f"| {' | '.join(cells)} |\n"
