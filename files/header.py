"""Finds the separator and the header among the first lines of a delimited file."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from statistics import median_low

from ..core.errors import InputError
from .columns import sql_name
from .fields import row_reader
from .options import CsvOptions

_SEPARATORS = ",\t;|\x01"
_EXCEL_HINT = re.compile(r'(?i)"?sep=(.)"?[,;\t]*\s*')
_SAMPLE_ROWS = 200
_TITLE_ROWS = 20
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.:/ -]*")
_NEVER_A_NAME = re.compile(r"(?i)[\da-f-]{16,}|\S+@\S+\.\w+|\\N")
_DIGITS = re.compile(r"\d+")
_NO_HEADER = "give --no-header, or --columns a,b to name the columns"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    line: int
    last_line: int
    fields: list[str]

    @cached_property
    def extent(self) -> int:
        """The number of fields up to the last that holds anything: 0 for a blank row."""
        return max((n for n, field in enumerate(self.fields, 1) if field.strip(" \t")), default=0)


@dataclass(frozen=True)
class Layout:
    separator: str
    # None if neither the user nor the header says whether a quote is special.
    quote: str | None
    header: Row | None
    names: list[str]
    # Lines above the data.
    skipped: int
    # Fields in a row of data. It differs from the header's when only one ends in a separator.
    width: int
    # Every separator has a space beside it, as in `a, b, c`, so spaces are not part of values.
    padded: bool


def find_layout(label: str, lines: Sequence[str], options: CsvOptions) -> Layout:
    separators, skipped = options.separator or _SEPARATORS, 0
    if lines and lines[0].startswith("```"):
        raise InputError(f"{label}, line 1 is a code fence (```). Remove it and its closing one.")
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        separators, skipped, lines = options.separator or hint[1], 1, ["\n", *lines[1:]]
    readings = {
        separator: list(islice(_filled_rows(lines, separator, options.quote), _SAMPLE_ROWS))
        for separator in separators
    }
    if not all(readings.values()) and not (options.headerless and options.columns):
        wanted = "rows" if options.headerless else "a header that names the columns"
        raise InputError(f"{label} is empty: expected {wanted}.")
    ranked = dict(sorted(readings.items(), key=lambda item: _regularity(item[1]), reverse=True))

    header, names, quote = None, list(options.columns or ()), options.quote
    if options.headerless:
        separator = _bare_separator(label, ranked, len(names))
        body = ranked[separator]
        names = names or [f"_c{index}" for index in range(_usual_width(body)[0])]
        if body and list(map(sql_name, body[0].fields)) == list(map(sql_name, names)):
            raise InputError(f"{label}, line {body[0].line} is a header, not data. Give --header.")
    else:
        separator, (header, *body) = _from_header(label, ranked, options)
        if names and not header.extent <= len(names) <= len(header.fields):
            raise InputError(
                f"{label} has {len(header.fields)} columns, and --columns names {len(names)}."
            )
        names, skipped = names or header.fields, header.last_line
        if not quote and '"' in lines[header.line - 1]:
            quote = "double"
    # In a single column, a bar belongs to IDs such as auth0|1.
    if len(names) == 1 and separator == "|" and "," in readings:
        separator, body = ",", [row for row in readings[","] if row.line > skipped]
    padded = all(
        _is_padded([lines[row.line - 1] for row in rows], separator)
        for rows in ([[header], body] if header else [body])
    )
    return Layout(separator, quote, header, names, skipped, _data_width(names, body), padded)


def _bare_separator(label: str, readings: Mapping[str, list[Row]], width: int) -> str:
    """The separator of a file with no header. `width` is 0 if its columns are not named."""
    if not all(readings.values()):
        return min(readings, key=lambda separator: len(readings[separator]))
    even = [
        separator
        for separator, rows in readings.items()
        if _regularity(rows)[:2] == (True, 1) and width in (0, len(rows[0].fields))
    ]
    if len(even) > 1:
        raise InputError(
            f"{label} could be separated by {even[0]!r} or by {even[1]!r}. Give --separator."
        )
    separator = next(iter(even or readings))
    if separator in ";|" and not width and len(readings) > 1:
        raise InputError(
            f"{label} has no header to show whether {separator!r} separates its columns or is "
            f"part of a value. Give --separator '{separator}' if it does, or else --separator ','."
        )
    return separator


def _from_header(
    label: str, readings: Mapping[str, list[Row]], options: CsvOptions
) -> tuple[str, list[Row]]:
    """The separator, and the rows from the header down."""
    wanted = set(map(sql_name, options.expected))

    def matches(candidate: tuple[str, int]) -> int:
        fields = readings[candidate[0]][candidate[1]].fields
        return len(wanted.intersection(map(sql_name, fields)))

    candidates = [(each, index) for each, rows in readings.items() for index in _header_rows(rows)]
    separator, index = max(candidates, key=matches)
    header, *body = rows = readings[separator][index:]
    if index:
        _log.warning("%r: line %d is the header; what is above it is left out.", label, header.line)
    columns = _columns(header, body)
    if options.header or any(
        sql_name(n) in wanted and not _is_like(n, below) for n, below in columns
    ):
        return separator, rows
    value, evident = _value_in(header, body), _heads_numbers(header, body)
    if value and (not evident or _NUMBER_OR_DATE.fullmatch(header.fields[0].strip())):
        raise InputError(
            f"{label}, line {header.line}: expected a header, but found the value {value!r}. If "
            f"the file has none, {_NO_HEADER}. If that is a name, give --header."
        )
    if value or not evident:
        _log.warning(
            "%r: line %d is taken for the header. If it is data, %s.",
            label,
            header.line,
            _NO_HEADER,
        )
    return separator, rows


def _columns(top: Row, body: Sequence[Row]) -> list[tuple[str, set[str]]]:
    """Each filled field of the row, with the values below it."""
    # A second header has an error of its own. Its first field may start with a BOM.
    again = (top.fields, ["\ufeff" + top.fields[0], *top.fields[1:]])
    rows = [row.fields for row in body if row.fields not in again]
    return [
        (field.strip(), {row[index].strip() for row in rows if index < len(row)} - {"", "\\N"})
        for index, field in enumerate(top.fields)
        if field.strip()
    ]


def _is_like(field: str, values: set[str]) -> bool:
    """Whether it differs from one of the values only in its digits, as u1 does from u20."""
    shape, numbers = _DIGITS.subn("0", field)
    return bool(numbers) and any(_DIGITS.sub("0", value) == shape for value in values)


def _value_in(top: Row, body: Sequence[Row]) -> str | None:
    """A field that suggests that the row is data."""
    if _NUMBER_OR_DATE.fullmatch(top.fields[0].strip()):
        return top.fields[0]
    for field, values in _columns(top, body):
        if field in values or _is_like(field, values) or _NEVER_A_NAME.fullmatch(field):
            return field
    return None


def _heads_numbers(top: Row, body: Sequence[Row]) -> bool:
    """A word stands above values that all have digits, as only a name would."""
    return any(
        values and not _DIGITS.search(field) and all(map(_DIGITS.search, values))
        for field, values in _columns(top, body)
    )


def _filled_rows(lines: Iterable[str], separator: str, quote: str | None) -> Iterator[Row]:
    reader = row_reader(lines, separator, quote, skipinitialspace=separator != " ")
    line = 1
    for fields in reader:
        row = Row(line, reader.line_num, fields)
        line = reader.line_num + 1
        if row.extent:
            yield row


def _usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of fields, the later row's on a tie, and how many rows have it."""
    return Counter(len(row.fields) for row in reversed(rows)).most_common(1)[0]


def _regularity(rows: Sequence[Row]) -> tuple[bool, float, int]:
    """Ranks a separator: by whether it splits the rows, then how evenly, then into how many."""
    if not rows:
        return False, 0, 0
    width, count = _usual_width(rows)
    return (True, count / len(rows), width) if width > 1 else (False, len(rows[0].fields), width)


def _header_rows(rows: Sequence[Row]) -> list[int]:
    """Where the header may be, the likeliest place first."""
    extent, width = median_low(row.extent for row in rows), _usual_width(rows)[0]
    if width > 1:
        extent = max(extent, 2)
    likeliest = 0
    for index, (row, below) in enumerate(pairwise(rows[:_TITLE_ROWS])):
        set_apart = below.line > row.last_line + 1
        if row.extent >= extent or (row.extent * 2 > extent and not set_apart):
            break
        if below.extent >= extent and not any(map(_NUMBER_OR_DATE.fullmatch, below.fields)):
            # `user,,` is as wide as the data, so it is a title only above a clear header.
            body = rows[index + 2 :]
            clear = not _value_in(below, body) and (set_apart or _heads_numbers(below, body))
            if len(row.fields) < width or clear:
                likeliest = index + 1
    # Whatever lies below a full row of plain names is data, even if it spells a column's name.
    top = rows[likeliest]
    plain = top.extent >= max(extent, 2) and all(map(str.isidentifier, top.fields[: top.extent]))
    return [likeliest, *range(likeliest if plain else min(len(rows), _TITLE_ROWS))]


def _data_width(names: list[str], body: Sequence[Row]) -> int:
    """The number of names, unless all rows differ from it only by empty fields at the end."""
    widths, named = {len(row.fields) for row in body}, Row(0, 0, names).extent
    fits = all(row.extent <= len(names) and len(row.fields) >= named for row in body)
    return widths.pop() if fits and len(widths) == 1 else len(names)


def _is_padded(lines: Iterable[str], separator: str) -> bool:
    """Empty and quoted fields count neither way."""
    spaced = {
        left.endswith(" ") or right.startswith(" ")
        for line in lines
        for left, right in pairwise(re.sub('("[^"]*")+', '"', line.rstrip("\r\n")).split(separator))
        if right and not right.startswith('"')
    }
    return spaced == {True}
