"""The description of a job. A job file has the same keys."""

from __future__ import annotations

import json
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from ....core import InputError, Script, Step, TableName
from ....core.errors import did_you_mean
from ....core.limits import LONGEST_LIFECYCLE
from ....core.script import set_statements
from ....core.settings import DECIMAL_SETTINGS, SQL_MODE
from ....core.text import function_prefix
from ....densify import DEFAULT_BUCKETS, MAX_BUCKETS, Dictionary
from ....dialect.lexer import code
from ...backend import BACKENDS, DEFAULT_SHARD_WIDTH, MAX_SHARD_WIDTH, Bitmaps, NativeBitmaps
from ...columns import JOB_COLUMNS, mark_columns, uv_column
from ...grouping import Grouping
from ...measure import Measure
from .formulas import expanded
from .job_errors import Section, checked_by, explained, not_toml
from .periods import EARLIEST
from .sections import TOTAL_KINDS, Count, Id, Lower, Metric, Name, Rollup, Source, Table
from .windows import longest, window_name, window_start

MAX_IDS = 16
MAX_METRICS = 100
TABLES = ("stage", "bitmaps", "days", "months", "uv", "due")
USUALLY_RECHECKED = 92  # days
Prefix = Annotated[str, checked_by(function_prefix)]


def _flags(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """TOML reads an unquoted odps.stage.mapper.mem as tables within tables."""
    for key, value in given.items():
        if isinstance(value, Mapping):
            yield from _flags(value, f"{prefix}{key}.")
        else:
            text = json.dumps(value) if isinstance(value, int | float) else value
            yield f"{prefix}{key}".lower(), text


class Job(Section):
    """A cube of metrics over windows of days. Sections may be given as dicts."""

    name: Annotated[Name, checked_by(TableName.parse)]
    source: Source
    id: tuple[Id, ...]
    metric: tuple[Metric, ...] = ()
    rollup: Rollup = Rollup()
    output: Table | None = None
    lifecycle: Annotated[Count, Field(le=LONGEST_LIFECYCLE)] = LONGEST_LIFECYCLE
    shard_width: Annotated[Count, Field(le=MAX_SHARD_WIDTH)] = DEFAULT_SHARD_WIDTH
    buckets: Annotated[Count, Field(le=MAX_BUCKETS)] = DEFAULT_BUCKETS
    functions: Annotated[Literal["udf", "native"], Lower] = "udf"
    function_prefix: Prefix = ""
    python: Annotated[Literal["cp37", "cp311"], Lower] = "cp311"
    settings: Annotated[dict[str, str], checked_by(set_statements)] = Field(default_factory=dict)

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise explained(error) from None

    @classmethod
    def parse(cls, toml: str) -> Job:
        try:
            return cls(**tomllib.loads(toml))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise not_toml(toml, error) from None

    @field_validator("settings", mode="before")
    @classmethod
    def _flat(cls, given: Any) -> Any:
        return dict(_flags(given)) if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        if not 1 <= len(self.id) <= MAX_IDS:
            raise ValueError(f"id: expected 1 to {MAX_IDS} ID columns, not {len(self.id)}.")
        if len(self.metric) > MAX_METRICS:
            raise ValueError(f"metric: expected up to {MAX_METRICS}, not {len(self.metric)}.")
        columns = [
            (f"id[{n}].column", name)
            for n, id in enumerate(self.id, 1)
            for name in (uv_column(id.column), *mark_columns(id.column))
        ]
        columns += [(f"rollup.dimensions.{name}", name) for name in self.grouping.dimensions]
        columns += [(f"metric[{n}].name", one.name) for n, one in enumerate(self.metric, 1)]
        taken, ids = set(JOB_COLUMNS), {id.column for id in self.id}
        for key, name in columns:
            if name in taken or (key.startswith("metric") and name in ids):
                raise ValueError(
                    f"{key}: the job's tables would have two columns called {name!r}. Give it "
                    "another name. An ID column or a dimension can then be read with "
                    'expression = "...".'
                )
            taken.add(name)
        for table, uses in Counter([*self.own_tables, self.source_table]).items():
            if table and uses > 1:
                raise ValueError(
                    f"{table.plain} is named twice: as two of the job's tables, or as the "
                    "dictionary of both a bigint and a string ID. Give one of them another name."
                )
        return self

    @model_validator(mode="after")
    def _metrics_can_be_measured(self) -> Self:
        ids = [id.column for id in self.id]
        for n, metric in enumerate(self.metric, 1):
            key = f"metric[{n}].{metric.kind}"
            if (metric.distinct or metric.new) and metric.argument not in ids:
                hint = did_you_mean(metric.argument, ids) or " Add an [[id]] for it."
                raise ValueError(
                    f"{key}: {metric.argument!r} is not an ID column of the job.{hint}"
                )
            if metric.new and self.source.since == EARLIEST:
                raise ValueError(f"{key}: it needs the job's first day. Set since under [source].")
            if metric.new and self.functions == "native":
                raise ValueError(f"{key}: {NativeBitmaps.refusal('take one set from another')}")
            try:
                if metric.formula:
                    self.formula(metric)
            except InputError as error:
                raise ValueError(f"{key}: {error}") from None
        if not self.results:
            raise ValueError("id[1].uv: the job would report nothing. Add a [[metric]].")
        return self

    @model_validator(mode="after")
    def _settings_keep_counts_exact(self) -> Self:
        for name, value in SQL_MODE.items():
            if self.settings.get(name, value).lower() != value:
                raise ValueError(f"settings: exact counts need {name} = {value}. Leave it out.")
        if self._has_decimals and not DECIMAL_SETTINGS.items() <= {
            (name, value.lower()) for name, value in self.sql_settings.items()
        }:
            raise ValueError("settings: DECIMAL(p,s) needs odps.sql.decimal.odps2. Leave it out.")
        if self.lifecycle < self.longest_window:
            raise ValueError(
                f"lifecycle: {self.lifecycle} days would drop bitmaps that a window still needs. "
                f"Expected {self.longest_window} or more."
            )
        return self

    @cached_property
    def grouping(self) -> Grouping:
        return Grouping.of(self.rollup.dimensions, self.rollup.grouping)

    @property
    def bitmaps(self) -> Bitmaps:
        return BACKENDS[self.functions](self.shard_width, self.function_prefix)

    @property
    def sql_settings(self) -> dict[str, str]:
        return SQL_MODE | (DECIMAL_SETTINGS if self._has_decimals else {}) | self.settings

    def script(self, *steps: Step) -> Script:
        return Script(steps, self.sql_settings)

    @property
    def users_sql(self) -> list[str]:
        texts = [self.source.query, self.source.where]
        texts += [one.expression for one in self.id]
        texts += [one.expression for one in self.rollup.dimensions.values()]
        texts += [text for one in self.metric for text in (one.argument, one.where, one.type)]
        return [text for text in texts if text]

    @property
    def _has_decimals(self) -> bool:
        """Whether a type or any SQL in the job has DECIMAL(p,s)."""
        pairs = (pair for text in self.users_sql for pair in pairwise(code(text)))
        return any((word.key, after.key) == ("DECIMAL", "(") for word, after in pairs)

    @property
    def udf_settings(self) -> dict[str, str]:
        """The flags for a statement that calls the functions, with the job's own on top."""
        return self.bitmaps.settings(self.python) | self.sql_settings

    @property
    def windows(self) -> list[str]:
        return list(map(window_name, self.rollup.windows))

    @property
    def longest_window(self) -> int:
        return max(map(longest, self.windows))

    @property
    def days_read(self) -> int:
        """The most days that a window or a rewritten statement reads."""
        return max(self.longest_window, self.rollup.statement_days)

    @property
    def days_rechecked(self) -> int:
        """How far back a night looks, where looking at every stored day would be too dear."""
        return max(self.days_read, USUALLY_RECHECKED)

    def first_day(self, window: str, day: str) -> str:
        """Where the window of that name starts, if it ends on `day`."""
        return max(window_start(window, day), self.source.since)

    @property
    def source_table(self) -> TableName | None:
        return TableName.parse(self.source.table) if self.source.table else None

    @property
    def source_name(self) -> str:
        """For messages."""
        return self.source.table or f"the source of {self.name}"

    @property
    def result_table(self) -> TableName:
        return self.table("uv")

    def table(self, suffix: str) -> TableName:
        place = f"{self.output}." if self.output else ""
        return TableName.parse(f"{place}{self.name}_{suffix}")

    @property
    def own_tables(self) -> list[TableName]:
        return [*map(self.table, TABLES), *(one.table for one in self.dictionaries)]

    def dictionary(self, id: Id) -> Dictionary:
        return Dictionary.of(id.dictionary or self.table(f"{id.column}_dictionary"), id.type)

    @property
    def dictionaries(self) -> dict[Dictionary, list[Id]]:
        """Each dictionary, with the IDs that share it."""
        users: dict[Dictionary, list[Id]] = {}
        for one in self.id:
            users.setdefault(self.dictionary(one), []).append(one)
        return users

    @cached_property
    def results(self) -> dict[str, Metric]:
        """Each result column that is measured. An ID's own count is a metric like any other."""
        counts = (Metric(name=uv_column(id.column), distinct=id.column) for id in self.id if id.uv)
        return {metric.name: metric for metric in (*counts, *self.metric)}

    @cached_property
    def totals(self) -> dict[str, Measure]:
        """What each cell stores as a number."""
        return {one.name: one.total for one in self.metric if one.kind in TOTAL_KINDS}

    @cached_property
    def sets(self) -> dict[str, Measure]:
        """What each cell stores as bitmaps: each ID, and each distinct count with a condition."""
        sets = {id.column: id.distinct() for id in self.id}
        for one in self.metric:
            if (one.distinct or one.new) and one.where:
                sets[one.name] = self.id_of(one.argument).distinct(one.where)
        return sets

    @property
    def filtered_sets(self) -> list[str]:
        return [name for name, measure in self.sets.items() if measure.conditions]

    @property
    def newcomers(self) -> list[Metric]:
        return [metric for metric in self.metric if metric.new]

    def is_conditional(self, id: Id) -> bool:
        """Whether its expression is evaluated only on rows that pass some metric's `where`."""
        counting = [m for m in self.results.values() if id.column in (m.distinct, m.new)]
        return bool(id.expression and counting) and all(metric.where for metric in counting)

    def rows_part(self, id: Id) -> str:
        """The part of the layout of a day that has a row of this ID for each of its cells."""
        whole, conditional = self.parts_for(id)
        return conditional if self.is_conditional(id) else whole

    @staticmethod
    def parts_for(id: Id) -> tuple[str, str]:
        """Its part on a day that has all its keys, and on one that has only its metrics' keys."""
        return uv_column(id.column), f"keys.{id.column}"

    def set_of(self, metric: Metric) -> str:
        """The name of the set that a distinct or new metric counts."""
        return metric.name if metric.where else metric.argument

    def id_of(self, set_name: str) -> Id:
        ids = {id.column: id for id in self.id}
        return ids.get(set_name) or ids[self.results[set_name].argument]

    def part_of(self, set_name: str) -> str:
        """The part of the layout that a day must have been stored with, to have this set."""
        return set_name if self.sets[set_name].conditions else uv_column(set_name)

    def formula(
        self, metric: Metric, values: Mapping[str, str] | None = None
    ) -> tuple[str, list[str]]:
        """A formula's SQL over the metrics that are no formulas, and those that it uses."""
        return expanded(metric, self.results, values or {})

    def parts_of(self, metric: Metric) -> list[str]:
        """The parts of the layout that each day of a window needs, for the metric to be known."""
        if metric.formula:
            used = (self.results[name] for name in self.formula(metric)[1])
            return list(dict.fromkeys(part for one in used for part in self.parts_of(one)))
        return [self.part_of(self.set_of(metric)) if metric.distinct else metric.name]

    def find_set(self, name: str | None = None) -> str:
        """The set of the ID or distinct metric of this name, or with no name the only ID's."""
        sets = {id.column: id.column for id in self.id}
        if name is None and len(sets) == 1:
            return self.id[0].column
        sets |= {metric.name: self.set_of(metric) for metric in self.metric if metric.distinct}
        if name is None or name.lower() not in sets:
            problem = (
                "Name an ID column (--id)" if name is None else f"{name!r} is not an ID column"
            )
            raise InputError(f"{problem} of the job {self.name}: it has {', '.join(sets)}.")
        return sets[name.lower()]

    def find_dimensions(self, typed: str | Iterable[str]) -> tuple[str, ...]:
        """The dimensions that a list, or text with commas, names."""
        listed = typed if isinstance(typed, str) else ",".join(typed)
        names = (name for name in listed.split(",") if name.strip())
        return tuple(dict.fromkeys(map(self.find_dimension, names)))

    def find_dimension(self, typed: str) -> str:
        name, known = typed.strip().strip("`").lower(), self.grouping.dimensions
        if name not in known:
            hint = did_you_mean(name, known) or f" It has {', '.join(known) or 'none'}."
            raise InputError(f"{typed!r} is not a dimension of the job {self.name}.{hint}")
        return name
