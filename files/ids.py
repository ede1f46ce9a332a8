"""Refuses IDs that a spreadsheet or a float has merged or split."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from .long_ids import EXACT_FLOATS, long_sample
from .part import TEXT, Parquet, Part
from .patterns import SPACES, matching, suspects

TWO_SPELLINGS = "spell numbers in two ways, as pandas does when a value is missing."
CHOOSE_A_TYPE = "Give --id {0}:bigint to read them as numbers, or {0}:string to keep them apart."
_MERGED = "so different IDs may have become one. Export the data again, with this column as text."
# With neither a point nor a plus, 1E17 may well be a code.
_BEFORE_EXPONENT = r"-?\d([.,]\d+E\+?|E\+)"
_EXPONENT = rf"{_BEFORE_EXPONENT}\d{{1,3}}"
# Excel saves a number of 12 digits or more as 6.12346E+17, and Java as 6.1234567890123456E17.
_ROUNDED = rf"{_BEFORE_EXPONENT}0?(1[1-9]|[2-9]\d)"
# A narrow cell or printf rounds shorter numbers too. R's 1e+05 is exact.
_SHORTENED = r"-?\d[.,]\d{2,5}E\+0?(0[6-9]|10)"
# What is neither a round amount such as 2.5E+12 nor a constant such as 6.02E+23.
_LOST_DIGITS = (
    rf"{_BEFORE_EXPONENT}0?1[5-9]"
    r"|-?\d[.,]\d{1,4}[1-9]E(\+0?10|\+?0?1[1-4])"
    r"|-?\d[.,]\d{4,}E\+?0?[2-9]\d"
)
_FRACTION = r"-?[\d,]*[.,]\d*[1-9]\d*|-?[\d.,]+E-\d+"
TOTAL = r"((.+ )?(sub)?totals?|.*([合总總小共] *[计計]|汇总))[:：]?"  # noqa: RUF001
_VALUES_SAMPLED = 1000


@dataclass
class IdCheck:
    """Checks one column of IDs. It sees each batch, and reads again only on a sign of damage."""

    column: str
    nulls: Sequence[str]
    # The user has given its type, and so vouches for its spelling and its last digits.
    declared: bool
    # It stays text, in which `1` and `1.0` are two IDs.
    as_text: bool
    _may_have_twins: bool = False
    _endings: set[str] = field(default_factory=set)

    def see(self, part: Part, batch: pa.Array) -> None:
        ids = _comparable(batch, part.types[self.column], self.nulls)
        if ids.type == TEXT:
            self._see_text(part, ids)
        if self.declared or not (ids.type == TEXT or pa.types.is_integer(ids.type)):
            return
        if not (long := long_sample(ids)):
            return
        if value := long.zeroed_example():
            problem = "has only zeros after its 15th digit, as Excel leaves it,"
        elif value := long.floated_example():
            problem = "has been through a float,"
        else:
            return
        remedy = f"If the IDs are right, give --id {self.column}:bigint or {self.column}:string."
        problem += f" like most long values there, {_MERGED} {remedy}"
        raise part.refusal(self.column, value, problem)

    def _see_text(self, part: Part, ids: pa.Array) -> None:
        odd = suspects(ids, b".+Ee")
        rare = matching(odd, f"{_EXPONENT}|{TOTAL}")
        exponents = matching(rare, _EXPONENT)
        rounded = matching(exponents, _ROUNDED if self.declared else f"{_ROUNDED}|{_SHORTENED}")
        if len(rounded):
            problem = f"is an ID that a spreadsheet or a float has rounded, {_MERGED}"
            raise part.refusal(self.column, str(rounded[0]), problem)
        if self.declared:
            return
        if len(totals := matching(rare, TOTAL)):
            problem = (
                "marks a row of totals, which would be counted as one more ID. Remove the row or, "
                f"if that is an ID, give --id {self.column}:string."
            )
            raise part.refusal(self.column, str(totals[0]), problem)
        counts = {ending: pc.ends_with(odd, ending).true_count for ending in (".0", ".00")}
        counts["any other"] = len(ids) - sum(counts.values())
        self._endings.update(ending for ending, count in counts.items() if count)
        padded = part.line_of and not pc.utf8_trim(odd, SPACES).equals(odd)
        self._may_have_twins |= bool(padded or len(exponents) or len(self._endings) > 1)

    def refuse_twins(self, parts: Sequence[Part]) -> None:
        """Once every batch has been seen, refuses two values that stand for one ID."""
        if not (self._may_have_twins and self.as_text):
            return
        held = [
            (part, pc.unique(ids))
            for part in parts
            if part.types[self.column] == TEXT
            for ids in _texts(part, self.column, self.nulls)
        ]
        values = pc.unique(pa.chunked_array([ids for _, ids in held], TEXT))
        in_csv = any(part.line_of for part in parts)
        if twins := _twins(values, _as_whole_numbers(values)):
            problem = f"{TWO_SPELLINGS} {CHOOSE_A_TYPE.format(self.column)}"
        elif in_csv and (twins := _twins(values, pc.utf8_trim(values, SPACES))):
            problem = (
                f"differ only in outer spaces. Remove them, or give --id {self.column}:string to "
                "keep the two apart."
            )
        else:
            return
        usual, odd = twins
        part = next(part for part, ids in held if pc.index(ids, odd).as_py() >= 0)
        raise part.refusal(self.column, odd, f"and {usual!r} {problem}")


def check_exponents(part: Part, columns: Sequence[str], nulls: Sequence[str]) -> None:
    """The one check of columns that are not named as IDs. One with a fraction holds amounts."""
    words = part.content.only_words() if columns and isinstance(part.content, Parquet) else ()
    columns = [c for c in columns if part.types[c] == TEXT and part.positions[c] not in words]
    examples: dict[str, str] = {}
    for batch in part.batches(columns):
        for name, stored in zip(columns, batch.columns, strict=True):
            odd = _comparable(suspects(stored.cast(TEXT), b"+Ee"), TEXT, nulls)
            if len(found := matching(odd, _LOST_DIGITS)):
                examples.setdefault(name, str(found[0]))
    for name, value in examples.items():
        if not any(len(matching(texts, _FRACTION)) for texts in _texts(part, name, nulls)):
            problem = f"looks like an ID that a spreadsheet or a float has rounded, {_MERGED}"
            remedy = f"If the column holds no IDs, give --measure {name}."
            raise part.refusal(name, value, f"{problem} {remedy}")


def check_dimensions(parts: Sequence[Part], dimensions: Sequence[str]) -> None:
    """Compares a sample of each CSV, since `7` in one and `7.0` in another would be two cells."""
    files = [part for part in parts if part.line_of]
    for column in dimensions if len(files) > 1 else ():
        filled = [(part, texts) for part in files if (texts := _sample(part, column))]
        for (before, held), (part, new) in pairwise(filled):
            if pair := spelled_apart(new, held):
                problem = f"and {pair[1]!r} in {before.label} {TWO_SPELLINGS} Write them alike."
                raise part.refusal(column, pair[0], problem)


def spelled_apart(new: Sequence[str], held: Sequence[str]) -> tuple[str, str] | None:
    """If all are whole numbers, one from each side, of which only one has a point."""
    if all(re.fullmatch(r"-?\d+(\.0+)?", value) for value in [*new, *held]):
        held_by_point = {"." in value: value for value in held}
        for value in new:
            if other := held_by_point.get("." not in value):
                return value, other
    return None


def _sample(part: Part, column: str) -> list[str]:
    first = next(filter(len, _texts(part, column, ())), None)
    return [] if first is None else list(pc.unique(first)[:_VALUES_SAMPLED].to_pylist())


def _texts(part: Part, column: str, nulls: Sequence[str]) -> Iterator[pa.Array]:
    return (_comparable(batch.column(0), TEXT, nulls) for batch in part.batches([column]))


def _comparable(batch: pa.Array, type_: pa.DataType, nulls: Sequence[str]) -> pa.Array:
    """The values without NULLs. Numbers of any type become integers or text."""
    ids = batch.cast(TEXT if pa.types.is_decimal(type_) else type_).drop_null()
    if pa.types.is_floating(type_):
        # Larger ones are refused when the column is converted.
        ids = ids.filter(pc.less(pc.abs(ids.cast(pa.float64())), float(EXACT_FLOATS)))
        return ids.cast(pa.int64(), safe=False)
    if nulls and ids.type == TEXT:
        return ids.filter(pc.invert(pc.is_in(ids, pa.array(nulls, TEXT))))
    return ids


def _as_whole_numbers(texts: pa.Array) -> pa.Array:
    """`100000.0` and `1e+05` become `100000`."""
    exponents = matching(suspects(texts, b"+Ee"), _EXPONENT)
    written_out = [f"{Decimal(text.replace(',', '.')):f}" for text in exponents.to_pylist()]
    if written_out:
        texts = pc.replace_with_mask(texts, pc.is_in(texts, exponents), pa.array(written_out, TEXT))
    return pc.replace_substring_regex(texts, r"^(-?\d+)\.0+$", r"\1")


def _twins(values: pa.Array, meanings: pa.Array) -> tuple[str, str] | None:
    """Two of the distinct values that have one meaning, the plainer first."""
    counts = pc.value_counts(meanings)
    shared = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if not len(shared):
        return None
    twins = values.filter(pc.equal(meanings, shared[0])).to_pylist()
    usual, odd, *_ = sorted(twins, key=lambda text: (text != str(shared[0]), len(text)))
    return usual, odd
