"""How a stored day tells that its source has changed.

Each stored day keeps a `Seen`: how many rows each source table had for that day, before any filter,
and the stamps of those partitions if a runner gave them. Counting a partition's rows reads no
column. Both are taken before the rows are read, so a change in between is found the next time.

`verdicts` compares in Python, with stamps. `verdict_step` and `mismatch` compare counts in SQL.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ..core import TableName, literal
from ..core.faults import FAULT, failing, fault
from ..core.layout import INDENT, indented, lines, nested
from ..core.query import Condition, Join, Query, Raw, Select, UnionAll, WithStep

PLAIN_DAY = "^([0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2})$"
SEEN = " seen."  # how each item in the text of a `Seen` starts
_AFTER_ALL_DAYS = "99999999"


class Verdict(StrEnum):
    SAME = "same"
    CHANGED = "changed"
    LATE = "late"  # never stored, though days on both sides of it are
    GONE = "gone"  # it has expired from the source
    DROPPED = "dropped"  # the source has lost it but not older days, so it has not expired
    EXPIRING = "expiring"  # it has lost some partitions, as the source's oldest days do
    DOUBTFUL = "doubtful"  # it has fewer rows, and a correction cannot be told from expiry


@dataclass(frozen=True)
class Watched:
    """Rows that belong to days. `day` is SQL for a row's day, and `column` any name it has."""

    relation: TableName | Raw
    day: str
    column: str | None = None
    alias: str = ""

    @property
    def table(self) -> TableName | None:
        return self.relation if isinstance(self.relation, TableName) else None

    def select(self, items: Sequence[str], *where: Condition, by: Sequence[str] = ()) -> Select:
        return Select(items, self.relation, self.alias, where=where, group_by=by)

    @property
    def day_text(self) -> str:
        return f"CAST({self.day} AS STRING)"

    @property
    def ds(self) -> str:
        """The day as yyyymmdd."""
        return f"REPLACE({self.day_text}, '-', '')"

    def between(self, first: str, last: str) -> str:
        """A filter for the days from one SQL expression to another, in both spellings."""
        is_day = f"{self.day_text} RLIKE '{PLAIN_DAY}'"
        return lines(is_day, f"{INDENT}AND {self.ds} BETWEEN {first} AND {last}")

    def misspelled(self, first: str, last: str) -> Select:
        """A fault if one of those days has rows under a third spelling, which nothing reads."""
        text, gap = self.day_text, "[-/.]?"
        patterns = {
            "year": "^ *([0-9]{4})",
            "month": f"^ *[0-9]{{4}}{gap}([0-9]{{1,2}})",
            "day": f"^ *[0-9]{{4}}{gap}[0-9]{{1,2}}{gap}([0-9]{{1,2}})",
        }
        year, month, day = (f"REGEXP_EXTRACT({text}, '{one}', 1)" for one in patterns.values())
        meant = nested(f"{year},\nLPAD({month}, 2, '0'),\nLPAD({day}, 2, '0')")
        year_last = f"{text} RLIKE '^ *[0-9]{{1,2}}[-/.][0-9]{{1,2}}[-/.][0-9]{{4}}'"
        condition = lines(
            f"{text} RLIKE '^[-0-9 :./TZ+]+$' AND NOT {text} RLIKE '{PLAIN_DAY}'",
            indented(f"AND ({year_last} OR CONCAT{meant} BETWEEN {first} AND {last})"),
        )
        name = self.table.plain if self.table else "The source"
        message = (
            f"{name} spells one of these days otherwise than yyyymmdd or yyyy-mm-dd, or with a "
            "time. Correct those values, or read the table through a view that converts them."
        )
        return fault(self.select(["COUNT(*) AS `found`"], condition), {"`found` > 0": message})


@dataclass(frozen=True)
class Seen:
    """One day of a source. `rows` has a count for each watched table.

    `stamps` has a short digest for each partition, and `values` a digest of the day's rows, for a
    source that has no partition for each day. Either is empty if it was not taken. `night` names
    the run that stored the day without being asked to.
    """

    rows: tuple[int, ...]
    stamps: frozenset[str] = frozenset()
    values: str = ""
    night: str = ""

    def __str__(self) -> str:
        items = {f"rows_{n}": str(count) for n, count in enumerate(self.rows, 1)}
        items |= {"stamps": ".".join(sorted(self.stamps)), "values": self.values}
        items["night"] = self.night
        return "".join(f"{SEEN}{name}={value}" for name, value in items.items() if value)

    @classmethod
    def parse(cls, text: str) -> Seen:
        items = dict(item.split("=") for item in text.split(SEEN)[1:])
        rows = tuple(int(count) for name, count in items.items() if name.startswith("rows_"))
        stamps = frozenset(items["stamps"].split(".") if "stamps" in items else ())
        return cls(rows, stamps, items.get("values", ""), items.get("night", ""))

    def lacks(self, now: Seen) -> bool:
        """Whether it was taken without the stamps or the digest that there are now."""
        return bool((now.stamps and not self.stamps) or (now.values and not self.values))

    def differs(self, now: Seen) -> bool:
        """By what both of them have. Digests settle it, whatever rows a filter leaves out."""
        if self.values and now.values:
            return self.values != now.values
        restamped = bool(self.stamps and now.stamps) and self.stamps != now.stamps
        return self.rows != now.rows or restamped


def verdicts(
    stored: Mapping[str, Seen],
    now: Mapping[str, Seen],
    asked: Collection[str] = (),
    *,
    has_parts: bool,
) -> dict[str, Verdict]:
    """For each stored day, and each that landed late among the stored and the `asked` days.

    `now` has every stored day, and any other with rows. `has_parts` says that a day may be in
    several partitions, which expire one by one.
    """
    found = {day: Verdict.GONE for day, was in stored.items() if _is_gone(was, now[day])}
    first_present = min((day for day, seen in now.items() if any(seen.rows)), default="")
    first_gone = min(found, default=_AFTER_ALL_DAYS)
    days = sorted(stored)
    for before, day, after in zip(["", *days], days, [*days[1:], ""], strict=False):
        if day in found:
            continue
        was, seen = stored[day], now[day]
        has_shrunk = any(count < old for count, old in zip(seen.rows, was.rows, strict=True))
        may_expire = day <= first_present or day > first_gone
        found[day] = Verdict.CHANGED if was.differs(seen) else Verdict.SAME
        if not (was.differs(seen) and has_shrunk and may_expire):
            continue
        # With no record of its partitions, a day is taken to have had as many as the next.
        had = len(was.stamps or (now[after] if after else seen).stamps)
        is_at_edge = day <= first_present or found.get(before) in (Verdict.GONE, Verdict.EXPIRING)
        if has_parts and not seen.stamps:
            found[day] = Verdict.DOUBTFUL
        elif has_parts and len(seen.stamps) < had:
            is_remainder = not was.stamps or seen.stamps < was.stamps
            found[day] = Verdict.EXPIRING if is_remainder and is_at_edge else Verdict.DOUBTFUL
        elif found.get(after) == Verdict.GONE and is_at_edge:
            # A few late rows bring a partition back after it has expired.
            found[day] = Verdict.DOUBTFUL
    kept = (day for day in days if found[day] in (Verdict.SAME, Verdict.CHANGED))
    oldest = next((day for day in kept if any(now[day].rows)), _AFTER_ALL_DAYS)
    found |= {day: Verdict.DROPPED for day in days if found[day] == Verdict.GONE and day > oldest}
    ends = [*stored, *asked]
    first, last = min(ends, default=""), max(ends, default="")
    for day, seen in now.items():
        if day not in stored and first < day < last and any(seen.rows):
            found[day] = Verdict.LATE
    return dict(sorted(found.items()))


def _is_gone(was: Seen, now: Seen) -> bool:
    """A partition that is still there, but empty, has not expired."""
    was_emptied = len(now.rows) == 1 and len(now.stamps) >= max(len(was.stamps), 1)
    lost = any(old and not count for count, old in zip(now.rows, was.rows, strict=True))
    return lost and not was_emptied


def recorded_rows(text: str, table: int = 1) -> str:
    """SQL for one count in the text of a `Seen`."""
    return f"CAST(REGEXP_EXTRACT({text}, 'rows_{table}=([0-9]+)', 1) AS BIGINT)"


def seen_sql(tables: int, night: str, is_unasked: str) -> str:
    """SQL for the text of a `Seen`, on the rows of `verdict_step`. `is_unasked` is SQL."""
    counts = (
        f"{literal(f'{SEEN}rows_{n}=')}, CAST(`rows_{n}` AS STRING)" for n in range(1, tables + 1)
    )
    return f"CONCAT({', '.join(counts)}, IF({is_unasked}, '{SEEN}night={night}', ''))"


def verdict_step(
    watched: Sequence[Watched], first: str, last: str, stored: WithStep, asked: WithStep
) -> WithStep:
    """Each day's `verdict`, for the days from one SQL expression to another.

    `stored` has each stored day's `ds`, its `recorded_1` and so on (NULL if not known), and
    `stored_rows`, which it had at least. `asked` has `ds`. SQL cannot see partitions, so any day
    with fewer rows is doubtful where the source may be expiring.
    """
    numbers = range(1, len(watched) + 1)
    compared = WithStep(
        "compared_days",
        "Put each day's record beside its counts.",
        Select(
            ["c.*", "s.`stored_rows`", *(f"s.`recorded_{n}`" for n in numbers)],
            _counted_days(watched, first, last, [stored, asked]),
            "c",
            [Join(stored, "s", ["c.`ds` = s.`ds`"], "LEFT OUTER")],
        ),
    )
    total = " + ".join(f"`rows_{n}`" for n in numbers)
    had = {n: f"COALESCE(`recorded_{n}`, `stored_rows`, 0)" for n in numbers}
    lost = {n: f"`rows_{n}` = 0 AND {had[n]} > 0" for n in numbers}
    is_gone = " OR ".join(f"({lost[n]})" for n in numbers)
    is_dropped = " OR ".join(f"({lost[n]} AND `ds` > `oldest_{n}`)" for n in numbers)
    is_oldest = " AND ".join(f"COALESCE(`ds` <= `oldest_{n}`, TRUE)" for n in numbers)
    may_expire = f"({is_oldest} OR `ds` > `first_gone`)"
    has_shrunk = " OR ".join(f"`rows_{n}` < {had[n]}" for n in numbers)
    is_same = " AND ".join(f"`rows_{n}` = `recorded_{n}`" for n in numbers)
    is_compared = f"`ds` BETWEEN {first} AND {last}"
    cases = {
        f"NOT ({is_compared})": Verdict.SAME,
        is_dropped: Verdict.DROPPED,
        is_gone: Verdict.GONE,
        f"{total} = 0 OR ({is_same})": Verdict.SAME,
        "`stored_rows` IS NULL AND `ds` > `first_known` AND `ds` < `last_known`": Verdict.LATE,
        "`stored_rows` IS NULL": Verdict.SAME,
        f"{may_expire} AND ({has_shrunk})": Verdict.DOUBTFUL,
    }
    branches = (f"{INDENT}WHEN {test} THEN '{verdict}'" for test, verdict in cases.items())
    verdict = lines("CASE", *branches, f"{INDENT}ELSE '{Verdict.CHANGED}'", "END AS `verdict`")
    places = [
        "MIN(IF(`is_known` = 1, `ds`, NULL)) OVER () AS `first_known`",
        "MAX(IF(`is_known` = 1, `ds`, NULL)) OVER () AS `last_known`",
        f"MIN(IF({is_compared} AND ({is_gone}), `ds`, NULL)) OVER () AS `first_gone`",
        *(f"MIN(IF(`rows_{n}` > 0, `ds`, NULL)) OVER () AS `oldest_{n}`" for n in numbers),
    ]
    comment = "Find where the known days and the source's days start."
    placed = WithStep("placed_days", comment, Select(["*", *places], compared))
    query = Select(["*", f"{may_expire} AS `may_expire`", verdict], placed)
    return WithStep("verdicts", "Say how each day has changed.", query)


def _counted_days(
    watched: Sequence[Watched], first: str, last: str, known: Sequence[WithStep]
) -> WithStep:
    columns = [f"`rows_{n}`" for n in range(1, len(watched) + 1)]
    zeros = [f"0L AS {column}" for column in columns]
    arms = []
    for position, one in enumerate(watched):
        counts = list(zeros)
        counts[position] = f"COUNT(*) AS {columns[position]}"
        items = [f"{one.ds} AS `ds`", *counts, "0 AS `is_known`"]
        arms.append(one.select(items, one.between(first, last), by=[one.ds]))
    arms += [Select(["`ds`", *zeros, "1 AS `is_known`"], days) for days in known]
    comment = "Count the source's rows by day. Days that are stored or asked for are known."
    all_days = WithStep("all_days", comment, UnionAll(arms))
    sums = [f"SUM({column}) AS {column}" for column in columns]
    query = Select(["`ds`", *sums, "MAX(`is_known`) AS `is_known`"], all_days, group_by=["`ds`"])
    return WithStep("counted_days", "Keep one row for each day.", query)


def mismatch(watched: Watched, picked: str, recorded: Query, message: str) -> Select:
    """A fault unless the rows that `picked` finds are, day for day, as many as were recorded.

    `recorded` is a query for `ds` and `recorded_rows`, in which a day's highest count holds. A day
    that one side lacks has no rows there. It groups only once, to keep the bill's multiplier low.
    """
    found = [f"{watched.ds} AS `ds`", "1L AS `found_rows`", "NULL AS `recorded_rows`"]
    expected = Select(["`ds`", "0L AS `found_rows`", "`recorded_rows`"], recorded, "recorded")
    both = WithStep(
        "found_and_recorded",
        "The source's rows, beside the counts that were recorded when their days were stored.",
        UnionAll([watched.select(found, picked), expected]),
    )
    differs = "SUM(`found_rows`) <> COALESCE(MAX(`recorded_rows`), 0)"
    return Select([FAULT], both, group_by=["`ds`"], having=[failing({differs: message})])
