"""Refuses IDs that a spreadsheet or a float has merged or split."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from duckdb.sqltypes import BIGINT, VARCHAR, DuckDBPyType

from ..core.errors import InputError
from . import duck
from .casts import FLOAT_LIMITS, NUMBERS, exact_cast
from .conversion import first_value, refusal
from .floated import floated
from .part import Part
from .sound_ids import EXCEL_DIGITS, LONG, SAMPLED

# Excel saves a number of 12 digits or more as 6.12346E+17, and Java as 6.1234567890123456E17.
# With neither a point nor a plus, 1E17 may well be a code.
_ROUNDED = r"\d([.,]\d+E\+?|E\+)0?(1[1-9]|[2-9]\d)"
# A narrow cell or printf rounds shorter numbers too. R's 1e+05 is exact.
_SHORTENED = r"\d[.,]\d{2,5}E\+0?(0[6-9]|10)"
# Of those, what is neither a round amount such as 2.5E+12 nor a constant such as 6.02E+23.
_UNLIKE_AN_AMOUNT = (
    r"\d([.,]\d+E\+?|E\+)0?1[5-9]|\d[.,]\d{1,4}[1-9]E(\+0?10|\+?0?1[1-4])|\d[.,]\d{4,}E\+?0?[2-9]\d"
)
_SCIENTIFIC = r"\d([.,]\d+E\+?|E\+)\d+"
_FRACTION = r"[\d,]*[.,]\d*[1-9]\d*|[\d.,]+E-\d+"
_WHOLE = re.compile(r"-?\d+(\.0+)?")
_EXPONENT, _PADDED = 8, 16  # among the bits of `_spelling`
_SPACES = " \t\xa0\u3000"
_LONG_NUMBER = re.compile(r"-?([1-9]\d{15,19})(\.0+)?")
_VALUES_SAMPLED = 1000
_TWO_SPELLINGS = "spell numbers in two ways, as pandas does when a value is missing."
_IF_RIGHT = " If the IDs are right, give {0}:bigint or {0}:string."
_AGAIN = "so different IDs may have become one. Export the data again, with this column as text."


@dataclass(frozen=True)
class IdColumn:
    """A column that holds IDs or, if `guessed`, that may: nobody has said what it is for."""

    name: str
    guessed: bool = False
    declared: bool = False  # its type, and with that its spelling and its zeros
    as_text: bool = True

    def remedy(self, for_ids: str = "") -> str:
        amounts = f" If it holds no IDs, give --measure {self.name}."
        return for_ids.format(f"--id {self.name}") + amounts * self.guessed

    def two_spellings(self) -> str:
        return _TWO_SPELLINGS + self.remedy(
            " Give {0}:bigint to read them as numbers, or {0}:string to keep them apart."
        )


def check_ids(parts: Sequence[Part], ids: Sequence[IdColumn]) -> None:
    """The parts spell each column's name alike. One cheap scan finds the few that need a look."""
    spellings = dict.fromkeys(ids, 0)
    for part in parts:
        for id, found, zeroed_rows, has_long in _signs(part, ids):
            spellings[id] |= found
            if found & (_EXPONENT | _PADDED) and not (id.guessed and _has_fractions(part, id)):
                _refuse_rounded(part, id)
            if zeroed_rows and not id.declared:
                _refuse_zeroed(part, id, zeroed_rows)
            if has_long and not id.declared:
                _refuse_floated(part, id)
    for id, found in spellings.items():
        if not id.as_text or id.declared:
            continue
        texts = [part for part in parts if part.types[id.name] == VARCHAR] if found > 1 else []
        if (found & ~_PADDED).bit_count() > 1 or found & _EXPONENT:
            _refuse_respelled(texts, id)
        if found & _PADDED:
            _refuse_padded(texts, id)


def check_same_spelling(id: IdColumn, new: Sequence[str], held: Sequence[str], table: str) -> None:
    """Compares samples, since an ID that is `7` today may be `7.0` in any later load."""
    for value, other in _spelled_apart(new, held):
        raise InputError(
            f"The column {id.name!r} has {value!r} in the data and {other!r} in {table}, "
            f"which {id.two_spellings()}"
        )


def check_dimensions(parts: Sequence[Part], dimensions: Sequence[str]) -> None:
    """Compares a sample of each CSV, since `7` in one and `7.0` in another would be two cells."""
    files = [part for part in parts if part.line_of]
    for column in dimensions if len(files) > 1 else ():
        filled = [(part, texts) for part in files if (texts := _sample(part, column))]
        for (before, held), (part, new) in pairwise(filled):
            for value, other in _spelled_apart(new, held):
                problem = f"and {other!r} in {before.label} {_TWO_SPELLINGS} Write them alike."
                raise refusal(part, column, value, problem)


def _spelled_apart(new: Sequence[str], held: Sequence[str]) -> list[tuple[str, str]]:
    """If all are whole numbers, pairs of one from each side, of which only one has a point."""
    if not all(map(_WHOLE.fullmatch, [*new, *held])):
        return []
    ours, theirs = ({"." in value: value for value in values} for values in (new, held))
    return [(value, theirs[not point]) for point, value in ours.items() if (not point) in theirs]


def _signs(part: Part, ids: Sequence[IdColumn]) -> Iterator[tuple[IdColumn, int, int, bool]]:
    """For each column that may be damaged: its bits of `_spelling`, how many are zeroed, and
    whether any is long.
    """
    kinds, in_csv = {"varchar", *NUMBERS}, bool(part.line_of)
    named = {id.name: id for id in ids if part.types[id.name].id in kinds}

    def signs(value: str, type_: DuckDBPyType) -> list[str]:
        spelling = _spelling(value, in_csv) if type_ == VARCHAR else "0"
        return [
            f"bit_or({spelling})",
            f"count_if({_zeroed(value, type_)})",
            f"bool_or({'false' if type_.id in FLOAT_LIMITS else _long(value, type_)})",
        ]

    suspects = list(named)
    if not in_csv:  # where words may be padded too
        suspects = [name for name, (may,) in part.aggregates(suspects, _may_be_damaged) if may]
    for name, (found, zeroed_rows, has_long) in part.aggregates(suspects, signs):
        yield named[name], found or 0, zeroed_rows, has_long


def _may_be_damaged(value: str, type_: DuckDBPyType) -> list[str]:
    """Parquet keeps these bounds, so words and short numbers pass without being read."""
    if type_ == VARCHAR:
        return [f"min({value}) < ':'"]
    return [f"max({value}) > {LONG} OR min({value}) < -{LONG}"]


def _spelling(text: str, in_csv: bool) -> str:
    """One bit for each way in which a whole number may be written, and one for outer spaces."""
    exponent = f"if({_spelled(text, _SCIENTIFIC)}, {_EXPONENT}, 0)"
    ends = (f"suffix({text}, '{space}')" for space in _SPACES)
    starts = (f"prefix({text}, '{space}')" for space in _SPACES[2:])
    padded = " OR ".join([f"{text} < '!'", *ends, *starts]) if in_csv else "false"
    return f"""CASE
        WHEN {padded} THEN {_PADDED}
        WHEN {text} >= ':' THEN 0
        WHEN NOT contains({text}, '.') THEN if(contains({text}, '+'), {exponent}, 1)
        WHEN suffix({text}, '.0') THEN 2
        WHEN suffix({text}, '.00') THEN 4
        WHEN contains({text}, 'E') OR contains({text}, 'e') THEN {exponent}
    END"""


def _refuse_rounded(part: Part, id: IdColumn) -> None:
    pattern = _ROUNDED if id.declared else f"{_ROUNDED}|{_SHORTENED}"
    rounded = _spelled(duck.name(id.name), _UNLIKE_AN_AMOUNT if id.guessed else pattern)
    if value := first_value(part, id.name, rounded):
        problem = "looks like an ID" if id.guessed else "is an ID"
        problem += f" that a spreadsheet or a float has rounded, {_AGAIN}{id.remedy()}"
        raise refusal(part, id.name, value, problem)


def _refuse_zeroed(part: Part, id: IdColumn, zeroed_rows: int) -> None:
    """A true ID may end in zeros too, so this takes most of them, and more than chance explains."""
    digits, zeroed = _digits(id), _zeroed(duck.name(id.name), part.types[id.name])
    intact = f"rtrim({digits}[{EXCEL_DIGITS + 1}:], '0') <> ''"
    # The first rows of sound IDs are enough, and the pattern is slow.
    for rows in (part.rows.limit(2 * zeroed_rows), part.rows):
        if len(rows.filter(intact).limit(zeroed_rows)) == zeroed_rows:
            return
    ((distinct, zeros),) = (
        part.rows.filter(zeroed)
        .project(f"{digits} AS digits")
        .distinct()
        .aggregate(f"count(*), sum(length(digits) - {EXCEL_DIGITS})")
        .fetchall()
    )
    # Consecutive IDs all become one, which then fills many rows.
    others = len(part.rows.filter(intact).project(digits).distinct())
    if distinct > others and zeros >= (3 if zeroed_rows >= 12 else 6):
        remedy = id.remedy(_IF_RIGHT)
        raise refusal(
            part,
            id.name,
            first_value(part, id.name, zeroed) or "",
            "has only zeros after its 15th digit, like most long values there. Excel saves long "
            f"IDs that way, {_AGAIN}{remedy}",
        )


def _refuse_floated(part: Part, id: IdColumn) -> None:
    texts = _sample(part, id.name, _long(duck.name(id.name), part.types[id.name]))
    numbers = {int(found[1]): text for text in texts if (found := _LONG_NUMBER.fullmatch(text))}
    if (number := floated(numbers)) is not None:
        problem = f"has been through a float, like the other long values there, {_AGAIN}"
        raise refusal(part, id.name, numbers[number], problem + id.remedy(_IF_RIGHT))


def _sample(part: Part, column: str, condition: str = "true") -> list[str]:
    """Different values from the first rows that pass. A float may have made hundreds into one."""
    name = duck.name(column)
    first = part.rows.filter(f"{name} IS NOT NULL AND {condition}").limit(SAMPLED)
    texts = first.project(f"{name}::VARCHAR AS text").distinct().order("text")
    return [text for (text,) in texts.limit(_VALUES_SAMPLED).fetchall()]


def _long(value: str, type_: DuckDBPyType) -> str:
    if type_ == VARCHAR:
        return f"strlen({value}) > {EXCEL_DIGITS}"
    return f"{value} NOT BETWEEN -{LONG} AND {LONG}"


def _refuse_respelled(parts: Sequence[Part], id: IdColumn) -> None:
    if not (id.guessed and any(_has_fractions(part, id) for part in parts)):
        number = f"({exact_cast('text', VARCHAR, BIGINT)})::VARCHAR"
        as_float = _spelled("text", rf"\d+\.0+|{_SCIENTIFIC}")
        meant = f"coalesce(CASE WHEN {as_float} THEN {number} END, text)"
        _refuse_twins(parts, id, meant, id.two_spellings())


def _refuse_padded(parts: Sequence[Part], id: IdColumn) -> None:
    prose = f"contains(trim({duck.name(id.name)}), ' ')"
    if not (id.guessed and any(first_value(part, id.name, prose) for part in parts)):
        remedy = id.remedy(" Remove them, or give {0}:string to keep the two apart.")
        _refuse_twins(
            parts, id, f"trim(text, '{_SPACES}')", f"differ only in outer spaces.{remedy}"
        )


def _refuse_twins(parts: Sequence[Part], id: IdColumn, meant: str, problem: str) -> None:
    """No two values may be one in `meant`, an expression of `text`."""
    texts = duck.union(part.rows.project(f"{duck.name(id.name)} AS text") for part in parts)
    values = parts[0].rows.query("unused", texts)
    assert values is not None
    spellings = values.distinct().aggregate("min(text) AS a, max(text) AS b", meant)
    for twins in spellings.filter("a <> b").order("a").limit(1).fetchall():
        usual, odd = sorted(twins, key=len)
        part = next(part for part in parts if first_value(part, id.name, _equals(id, odd)))
        raise refusal(part, id.name, odd, f"and {usual!r} {problem}")


def _equals(id: IdColumn, text: str) -> str:
    return f"{duck.name(id.name)} = {duck.text(text)}"


def _has_fractions(part: Part, id: IdColumn) -> bool:
    return first_value(part, id.name, _spelled(duck.name(id.name), _FRACTION)) is not None


def _digits(id: IdColumn) -> str:
    """The digits of a whole number. Other values have none."""
    return rf"regexp_extract({duck.name(id.name)}::VARCHAR, '^\s*-?([1-9]\d*)(\.0*)?\s*$', 1)"


def _zeroed(name: str, type_: DuckDBPyType) -> str:
    """14 or 15 digits and then zeros. Round amounts and times in nanoseconds have fewer."""
    # These only spare most values the pattern.
    long = _long(name, type_)
    if type_ == VARCHAR:
        zeros = f"suffix({name}, '00') OR suffix({name}, '.0')"
        zeros = f"if(strlen({name}) < 18, suffix({name}, '0'), {zeros})"
    else:
        zeros = f"if({name} BETWEEN -{LONG}0 AND {LONG}0, {name} % 10, {name} % 100) = 0"
    shape = rf"[1-9]\d{{{EXCEL_DIGITS - 3}}}([1-9]\d|0[1-9])0+(\.0*)?"
    return f"if({long}, if({zeros}, {_spelled(f'{name}::VARCHAR', shape)}, false), false)"


def _spelled(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, '(?i)[ \t]*-?({pattern})[ \t]*')"
