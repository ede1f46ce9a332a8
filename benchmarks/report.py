"""Writes saved results into the tables of docs/speed.md. Others stay as they are."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .harness import OURS, Result

PAGE = Path(__file__).resolve().parents[1] / "docs" / "speed.md"
_PER_FUNCTION = ", 100 KB, "


def write(saved: Mapping[str, Sequence[dict]]) -> None:
    suites = {name: [Result(**each) for each in results] for name, results in saved.items()}
    tables = {
        name: _races([r for r in results if _PER_FUNCTION not in r.case])
        for name, results in suites.items()
    }
    for name in suites.keys() & {"caches", "cluster"}:
        tables[name] = _on_a_cluster([result for result in suites[name] if result.billed])
    if "udfs" in suites:
        tables["functions"] = _functions(r for r in suites["udfs"] if _PER_FUNCTION in r.case)
    filled = re.sub(
        r"(?s)(<!-- (\w+) -->\n)(.*?)(<!-- end -->)",
        lambda block: block[1] + tables.get(block[2], block[3]) + block[4],
        PAGE.read_text(encoding="utf-8"),
    )
    PAGE.write_text(filled, encoding="utf-8")


def _races(results: Sequence[Result]) -> str:
    names = list(dict.fromkeys(name for result in results for name in result.seconds))

    def cell(result: Result, name: str) -> str:
        if name not in result.seconds:
            return ""
        memory = f" ({result.peak_mb[name]:,.0f})" if name in result.peak_mb else ""
        return f"{result.seconds[name]:.3g}{memory}"

    def ratio(result: Result) -> str:
        versus = f"**{result.speedup():.2f}x**" if len(result.seconds) > 1 else ""
        return f"{versus} {result.note}".strip()

    rows = ([r.case, ratio(r), *(cell(r, name) for name in names)] for r in results)
    return _table(["case", "ratio", *names], rows)


def _on_a_cluster(results: Iterable[Result]) -> str:
    """A row for each peer, with its CPU and its bill beside ours."""
    rows = []
    for result in results:
        for peer in (name for name in result.seconds if name != OURS):
            figures = (
                f"{meter[peer]:,.1f} | {meter[OURS]:,.1f} | {meter[peer] / meter[OURS]:.1f}"
                for meter in (result.seconds, result.billed)
            )
            rows.append([result.case, peer, *figures])
    return _table(["case", "peer", "CPU s", "ours", "ratio", "billed MB", "ours", "ratio"], rows)


def _functions(results: Iterable[Result]) -> str:
    ratios: dict[str, dict[str, str]] = {}
    for result in results:
        function, shape = result.case.split(_PER_FUNCTION)
        ratios.setdefault(f"`{function}`", {})[shape] = f"{result.speedup():.2f}x"
    shapes = next(iter(ratios.values()))
    return _table(["function", *shapes], ([name, *its.values()] for name, its in ratios.items()))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
