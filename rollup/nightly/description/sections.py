"""The sections of a job file."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ....core import InputError, TableName, identifier
from ....core.errors import did_you_mean
from ....core.limits import LONGEST_LIFECYCLE, MAX_CLUSTER_BUCKETS
from ....core.text import VARIABLE
from ....dialect.lexer import code, expression
from ....dialect.script import statement_spans
from ...measure import Measure
from .job_errors import Section, checked_by
from .periods import EARLIEST, parse_day
from .windows import MAX_WINDOWS, parse_window

if TYPE_CHECKING:
    from .source_query import SourceQuery

DAYS = "${days}"
TOTAL_KINDS = ("count", "sum", "min", "max")
KINDS = ("distinct", "new", *TOTAL_KINDS, "formula")


def _same_every_day(sql: str) -> None:
    _refuse_variables(expression(sql))


def _refuse_variables(sql: str) -> None:
    if variable := VARIABLE.search(sql):
        raise InputError(
            f"{variable[0]} would have one value for a whole range of days. Use the source's date "
            f"column, or {DAYS} in source.query."
        )


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _unquoted(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch(r"\d{1,18}", value) else value


def _query(sql: str) -> str:
    """The statement, less its semicolon and the comments around it."""
    found = [sql[start:end] for start, end in statement_spans(sql)]
    words = code(expression(found[0])) if len(found) == 1 else []
    if next((word.key for word in words if word.key != "("), "") not in ("SELECT", "WITH"):
        raise InputError('expected one SELECT. To read a whole table, give table = "its name".')
    for word in words:
        if word.text != DAYS:
            _refuse_variables(word.text)
    return found[0]


def _number_type(typed: str) -> str:
    name = "".join(typed.lower().split())
    size = re.fullmatch(r"decimal\(([1-9]\d?),(\d\d?)\)", name)
    fits = size and int(size[1]) <= 38 and int(size[2]) <= min(int(size[1]), 18)
    if fits or name in ("bigint", "double"):
        return name
    raise InputError(f"{typed!r} is not a type: expected bigint, double or one like decimal(18,2).")


def _conditions(where: str | None) -> tuple[str, ...]:
    return (expression(where),) if where else ()


Lower = BeforeValidator(_lower)
Name = Annotated[str, Lower, checked_by(identifier), checked_by(_same_every_day)]
Table = Annotated[str, Lower, checked_by(TableName.parse)]
Sql = Annotated[str, checked_by(_same_every_day)]
Count = Annotated[int, Field(strict=True, ge=1), BeforeValidator(_unquoted)]


class Source(Section):
    table: Table | None = None
    query: Annotated[str, AfterValidator(_query)] | None = None
    date_column: Name = "ds"
    where: Sql | None = None
    allow_empty_days: bool = False
    recheck_days: Annotated[int, Field(strict=True, ge=0, le=LONGEST_LIFECYCLE)] | None = None
    columns: dict[Name, Annotated[str, Lower]] = Field(default_factory=dict)
    since: Annotated[str, BeforeValidator(parse_day)] = EARLIEST

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.table is None and self.query is None:
            raise ValueError(".table is missing. Name the table, or give a query.")
        if self.table and self.query:
            raise ValueError(".query: give source.table or source.query, not both.")
        if self.parsed and self.parsed.tree:
            from .day_mixing import refuse_mixed_days  # it loads the parser

            try:
                refuse_mixed_days(self.parsed.tree, self.date_column)
            except InputError as error:
                raise ValueError(f".query: {error}") from None
        return self

    @property
    def parsed(self) -> SourceQuery | None:
        if not self.query:
            return None
        from .source_query import read_query  # it loads the parser

        return read_query(self.query)


class Id(Section):
    """`column` names the ID. It is read from the source, unless there is an `expression`."""

    column: Name
    type: Annotated[Literal["bigint", "string"], Lower]
    expression: Sql | None = None
    dictionary: Table | None = None
    cluster_buckets: Annotated[Count, Field(le=MAX_CLUSTER_BUCKETS)] | None = None
    uv: bool = True

    @property
    def sql(self) -> str:
        return expression(self.expression) if self.expression else identifier(self.column)

    def distinct(self, where: str | None = None) -> Measure:
        return Measure("COUNT", (self.sql,), distinct=True, conditions=_conditions(where))


class Dimension(Section):
    type: Annotated[Literal["string", "bigint", "int", "boolean", "date"], Lower]
    expression: Sql | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_type(cls, given: Any) -> Any:
        return {"type": given} if isinstance(given, str) else given

    def sql(self, name: str) -> str:
        return expression(self.expression) if self.expression else identifier(name)


class Metric(Section):
    """One result column. It has exactly one of the keys in `KINDS`."""

    name: Name
    distinct: Name | None = None
    new: Name | None = None
    count: Sql | None = None
    sum: Sql | None = None
    min: Sql | None = None
    max: Sql | None = None
    formula: Sql | None = None
    where: Sql | None = None
    type: Annotated[str, AfterValidator(_number_type)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = [kind for kind in KINDS if getattr(self, kind) is not None]
        if not given:
            raise ValueError(f"{self.name} measures nothing. Give it one of: {', '.join(KINDS)}.")
        if len(given) > 1:
            raise ValueError(
                f".{given[1]}: a metric takes only one of {given[0]} and {given[1]}. Make the "
                "other a metric of its own."
            )
        if self.kind in ("sum", "min", "max") and not self.type:
            raise ValueError(
                '.type is missing. Give "bigint", "double" or one like "decimal(18,2)".'
            )
        if self.kind in ("distinct", "new", "count") and self.type not in (None, "bigint"):
            raise ValueError(".type: a count is always a bigint. Leave it out.")
        if self.formula and self.where:
            raise ValueError(".where: a formula reads no rows. Put it on the metrics that it uses.")
        if self.count and re.match(r"(?i)[(\s]*distinct\b", self.count):
            raise ValueError('.count: for a distinct count, name an [[id]] with distinct = "...".')
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def argument(self) -> str:
        return str(getattr(self, self.kind)).strip()

    @property
    def result_type(self) -> str:
        return (self.type or ("double" if self.formula else "bigint")).upper()

    @property
    def stored_type(self) -> str:
        """Wide enough for any partial sum."""
        return re.sub(r"\(\d+", "(38", self.result_type)

    @property
    def total(self) -> Measure:
        """For a metric of `TOTAL_KINDS`."""
        arguments = () if self.argument == "*" else (expression(self.argument),)
        return Measure(self.kind.upper(), arguments, conditions=_conditions(self.where))


class Rollup(Section):
    dimensions: dict[Name, Dimension] = Field(default_factory=dict)
    grouping: str | tuple[tuple[str, ...], ...] = "cube"
    windows: tuple[Annotated[int | str, BeforeValidator(parse_window)], ...] = (1,)
    partial_windows: bool = False
    statement_days: Annotated[Count, Field(le=LONGEST_LIFECYCLE)] = 1

    @field_validator("dimensions", mode="before")
    @classmethod
    def _distinct(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and len(set(map(_lower, given))) < len(given):
            raise ValueError("two names differ only in letter case, which MaxCompute ignores.")
        return given

    @field_validator("grouping", mode="before")
    @classmethod
    def _kind_or_sets(cls, given: Any) -> Any:
        if _lower(given) in ("cube", "rollup"):
            return _lower(given)
        lists = (list, tuple)
        if given and isinstance(given, lists) and all(isinstance(one, lists) for one in given):
            return [[_lower(str(name)) for name in one] for one in given]
        hint = did_you_mean(given, ["cube", "rollup"]) if isinstance(given, str) else ""
        raise ValueError(
            f'expected "cube", "rollup" or lists such as [["country"], []], not {given!r}.{hint}'
        )

    @field_validator("windows")
    @classmethod
    def _few(cls, windows: tuple[int | str, ...]) -> tuple[int | str, ...]:
        if not 1 <= len(set(windows)) <= MAX_WINDOWS:
            raise ValueError(f"expected 1 to {MAX_WINDOWS} windows, not {len(set(windows))}.")
        return tuple(dict.fromkeys(windows))

    @model_validator(mode="after")
    def _sets_of_dimensions(self) -> Self:
        for chosen in () if isinstance(self.grouping, str) else self.grouping:
            for name in set(chosen) - set(self.dimensions):
                hint = did_you_mean(name, self.dimensions)
                raise ValueError(f"grouping has {name!r}, which is not a dimension.{hint}")
        return self
