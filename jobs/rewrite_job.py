"""Describes the job whose stored days can answer a user's statement."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..core import InputError, Runner
from ..dialect.catalog import Catalog
from ..rewrite.context import STORED, Options
from ..rewrite.job import describe_job
from ..rollup.backend import Bitmaps
from ..rollup.nightly import Job
from ..rollup.ranks import Ranks
from .caches import days_back
from .expression_types import expression_types
from .project_catalog import read_catalog


@dataclass(frozen=True)
class Draft:
    """A job file for the statement on `line`, which reads so many `days`, if that is known."""

    line: int
    toml: str
    days: int | None


def job_for(
    sql: str,
    name: str,
    runner: Runner | None = None,
    *,
    catalog: Catalog | None = None,
    date_column: str = "",
) -> Draft:
    """A job for the first statement that one can serve. `catalog` or `runner` tells the types."""
    catalog = catalog or read_catalog(runner=runner)
    options = Options(STORED, Ranks(Bitmaps()), types_of=expression_types)
    found = describe_job(sql, options, catalog, date_column)
    source = found.keys["source"]
    day = source["date_column"]
    days = days_back(day, source["columns"][day], found.days, catalog)
    if days:
        found.keys["rollup"]["statement_days"] = days
    toml = _toml({"name": name, **found.keys})
    try:
        Job.parse(toml)
    except InputError as error:
        raise InputError(f"A job for line {found.line} would not be valid: {error}") from None
    return Draft(found.line, toml, days)


def _toml(keys: Mapping[str, Any]) -> str:
    """With a section for each ID and metric, as the manual writes job files."""
    blocks = []
    for key, value in keys.items():
        if isinstance(value, list):
            blocks += [f"[[{key}]]\n{_pairs(section)}" for section in value]
        elif isinstance(value, dict):
            blocks.append(f"[{key}]\n{_pairs(value)}")
        else:
            blocks.append(_pairs({key: value}))
    return "\n\n".join(blocks) + "\n"


def _pairs(keys: Mapping[str, Any], between: str = "\n") -> str:
    return between.join(
        f"{key if key.isascii() and key.isidentifier() else _value(key)} = {_value(value)}"
        for key, value in keys.items()
    )


def _value(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {_pairs(value, ', ')} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
