"""Lays a result out for a terminal.

rich measures and styles the cells, but its own Table takes a second for a few thousand rows, and
shortens numbers to fit the window.
"""

import re
import sys
from collections.abc import Sequence

import pyarrow as pa
from rich.cells import cell_len
from rich.console import Console

from ..core.text import plural
from ..files.result_text import text_columns
from ..rollup.grouping import Grouping
from .terminal import printable

_NULL = "NULL"
_ROLLED_UP = "(all)"
_LONGEST_TEXT = 120
# These reorder or break the text around them.
_LAYOUT_CONTROLS = re.compile("[\u2028-\u202e\u2066-\u2069]")


def print_table(table: pa.Table, dimensions: Sequence[str]) -> None:
    console = Console()

    def styled(text: str, style: str) -> str:
        with console.capture() as capture:
            console.out(text, style=style, highlight=False, end="")
        return capture.get()

    marks = {mark: styled(mark, "dim italic") for mark in (_NULL, _ROLLED_UP)}
    rule = "-" if console.options.ascii_only else "─"
    columns = []
    for field, values in zip(table.schema, text_columns(table), strict=True):
        cells = [_NULL if value is None else _legible(value) for value in values]
        if field.name in dimensions:
            bit = Grouping.of(dimensions, "plain").bit(field.name)
            groupings = table["grouping_id"].to_pylist()
            cells = [_ROLLED_UP if g & bit else c for g, c in zip(groupings, cells, strict=True)]

        title = printable(field.name)
        widths = {cell: _width(cell) for cell in {title, *cells}}
        width = max(widths.values())
        layout = "{1}{0}" if _is_number(field.type) else "{0}{1}"
        padded = {
            cell: layout.format(marks.get(cell, cell), " " * (width - own))
            for cell, own in widths.items()
        }
        heading = layout.format(styled(title, "bold"), " " * (width - widths[title]))
        columns.append([heading, rule * width, *(padded[cell] for cell in cells)])

    lines = ["  ".join(row).rstrip(" ") for row in zip(*columns, strict=True)]
    lines.append(styled(plural(table.num_rows, "row"), "dim"))
    text = "\n".join(lines) + "\n"
    sys.stdout.write(text.encode(console.encoding, "backslashreplace").decode(console.encoding))


def _legible(text: str) -> str:
    """Quotes what would be invisible or pass for a mark. No number is long enough to be cut."""
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]}... ({len(text):,} characters)"
    if not text.isprintable():
        text = _LAYOUT_CONTROLS.sub(lambda match: ascii(match[0])[1:-1], printable(text))
    return f'"{text}"' if text in ("", _NULL, _ROLLED_UP) or text != text.strip() else text


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def _is_number(type_: pa.DataType) -> bool:
    return any(
        is_(type_) for is_ in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    )
