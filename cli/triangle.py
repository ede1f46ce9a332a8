"""Draws retention for a terminal: a line for each cohort, shaded by the share that came back."""

import sys
from collections.abc import Sequence

import pyarrow as pa
from rich.cells import cell_len
from rich.color import blend_rgb
from rich.color_triplet import ColorTriplet
from rich.console import Console

from ..files.result_text import text_columns
from .table import _legible

_PALE, _DEEP = ColorTriplet(232, 241, 250), ColorTriplet(8, 69, 148)
_SHARE_WIDTH = len(" 100.0% ")


def print_triangle(rows: pa.Table, *, within: bool) -> None:
    """`rows` are in order, and every cohort has the same offsets."""
    if not len(rows):
        print("These days were empty, so there are no cohorts.")
        return
    console = Console(highlight=False)
    offsets = sorted(set(rows["offset_days"].to_pylist()))
    pairs = list(zip(rows["cohort_size"].to_pylist(), rows["retained"].to_pylist(), strict=True))
    counts = [pairs[start : start + len(offsets)] for start in range(0, len(rows), len(offsets))]
    labels = _labels(rows, len(offsets))
    strongest = max((kept / size for size, kept in pairs if kept), default=1)
    titles = [f"{'within' if within else 'day'} {offset} " for offset in offsets]
    width = max([_SHARE_WIDTH, *(len(title) + 1 for title in titles)])

    def styled(text: str, style: str) -> str:
        with console.capture() as capture:
            console.out(text, style=style, end="")
        return capture.get()

    shades: dict[str, str] = {}

    def shaded(size: int | None, kept: int | None) -> str:
        if kept is None or not size:
            return ("" if kept is None else "- ").rjust(width)
        text = f"{kept / size:.1%} ".rjust(width)
        if text not in shades:
            depth = kept / size / strongest
            ink = "#ffffff" if depth > 0.55 else "#000000"
            shades[text] = styled(text, f"{ink} on {blend_rgb(_PALE, _DEEP, depth).hex}")
        return shades[text]

    # Offsets that do not fit the window go in further panels, since wrapped lines are unreadable.
    across = max((console.width - cell_len(labels[0])) // width, 1)
    lines = []
    for start in range(0, len(offsets), across):
        heading = "".join(title.rjust(width) for title in titles[start : start + across])
        lines.append(styled(labels[0] + heading, "bold"))
        for label, line in zip(labels[1:], counts, strict=True):
            shares = "".join(shaded(*pair) for pair in line[start : start + across])
            lines.append((label + shares).rstrip(" "))
        lines.append("")
    note = "For the counts, pipe this or give -o FILE."
    if rows["retained"].null_count:
        note = f"A figure is blank if it needs a day that was not run. {note}"
    lines.append(styled(note, "dim"))
    text = "\n".join(lines) + "\n"
    sys.stdout.write(text.encode(console.encoding, "backslashreplace").decode(console.encoding))


def _labels(rows: pa.Table, step: int) -> list[str]:
    """The heading, then each cohort's day, dimensions and size, all of one width."""
    named = rows.drop_columns(["offset_days", "retained", "cohort_size"])
    sizes = rows["cohort_size"].to_pylist()[::step]
    columns = [
        _padded([name, *("NULL" if text is None else _legible(text) for text in texts[::step])])
        for name, texts in zip(
            ["cohort", *named.column_names[1:]], text_columns(named), strict=True
        )
    ]
    columns.append(_padded(["size", *("" if n is None else f"{n:,}" for n in sizes)], right=True))
    return ["  ".join(cells) + " " for cells in zip(*columns, strict=True)]


def _padded(cells: Sequence[str], *, right: bool = False) -> list[str]:
    width = max(map(cell_len, cells))
    gaps = [" " * (width - cell_len(cell)) for cell in cells]
    return [gap + cell if right else cell + gap for cell, gap in zip(cells, gaps, strict=True)]
