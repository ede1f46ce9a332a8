"""What gives a job's stored days their meaning, as text that SQL can compare.

A layout is a list of ` name=digest`. A name keeps its meaning for the life of the job, and a day's
layout says which names the day was stored with. It is stored, so no digest may ever change.
"""

import hashlib
import json
import re
from collections.abc import Mapping

from ....core import literal
from ....core.layout import nested
from ....core.settings import DECIMAL_SETTINGS, SQL_MODE, only_tunes
from ....dialect.spelling import canonical
from ..description.job import Job
from ..description.sections import Id

SOURCE, ROWS, FUNCTIONS = "source.name", "source.rows", "job.functions"
SETTINGS = "job.settings"
# A renamed source changes the records and not the markers, so these two compare from here on.
AFTER_SOURCE = len(f" {SOURCE}=12345678") + 1
_PIECE = re.compile(r".{1,80}(?=[ |]|$)|.{80}")  # it ends between two parts if it can


def digest(*meaning: object) -> str:
    return hashlib.sha256(json.dumps(meaning).encode()).hexdigest()[:8]


def parts(job: Job) -> dict[str, str]:
    found = _source_parts(job)
    found[FUNCTIONS] = digest(job.functions, job.shard_width)
    found[SETTINGS] = digest(sorted(own_value_settings(job).items()))
    for id in job.id:
        found[job.rows_part(id)] = id_meaning(id)
    for name, one in job.rollup.dimensions.items():
        found[name] = digest("dimension", one.type, canonical(one.expression or name))
    for metric in job.metric:
        sql = (canonical(text) for text in (metric.argument, metric.where or ""))
        found[metric.name] = digest(metric.kind, metric.result_type, *sql)
    return found


def _source_parts(job: Job) -> dict[str, str]:
    """The tables that the source reads, and all else that decides which rows it has."""
    source = job.source
    meaning = source.parsed.meaning() if source.parsed else ([source.table], "")
    picking = [source.date_column, canonical(source.where or "")]
    if meaning is None:
        # The query's tables cannot be told from the rest of it, so all of it names the source.
        return {SOURCE: digest(canonical(source.query or ""), picking)}
    tables, query = meaning
    return {SOURCE: digest(tables), ROWS: digest([query, *picking])}


def id_meaning(id: Id) -> str:
    return digest("id", id.type, canonical(id.expression or id.column))


def own_value_settings(job: Job) -> dict[str, str]:
    """Those that may change what the job stores, less those that mcbitmap sets anyway."""
    given = {k: value.strip().lower() for k, value in job.settings.items() if not only_tunes(k)}
    return dict(given.items() - (SQL_MODE | DECIMAL_SETTINGS).items())


def as_text(listed: Mapping[str, str]) -> str:
    return "".join(f" {name}={value}" for name, value in listed.items())


def from_text(layout: str) -> dict[str, str]:
    return dict(part.split("=") for part in layout.split() if "=" in part)


def conflict(listed: Mapping[str, str], layout: str = "`layout`") -> str:
    """SQL: the stored layout gives one of these names another meaning."""
    ours = _in_lines(f" ({'|'.join(as_text(listed).split())})")
    theirs = _in_lines(f" ({'|'.join(listed)})=")
    return f"REGEXP_REPLACE({layout}, {ours}, '')\n    RLIKE {theirs}"


def as_sql(listed: Mapping[str, str]) -> str:
    return _in_lines(as_text(listed))


def _in_lines(text: str) -> str:
    """A constant, in pieces that each fit a line."""
    pieces = [literal(piece) for piece in _PIECE.findall(text)]
    return pieces[0] if len(pieces) == 1 else "CONCAT" + nested(",\n".join(pieces))


def position(name: str) -> str:
    """SQL: 0 if a day was stored without this part."""
    return f"INSTR(`layout`, {literal(f' {name}=')})"


def layout_message(job: Job) -> str:
    return (
        f"The days of {job.name} were stored under another job file or format. Run one day with "
        "mcbitmap run, which migrates the tables of an earlier release or says what differs in the "
        "job file. Then print this SQL again."
    )


def dictionary_message(job: Job, id: Id) -> str:
    return (
        f"Some days of {job.name} were made with another dictionary: "
        f"{job.dictionary(id).table.plain} was dropped or rebuilt, lost a partition, or had two "
        "writers, or id.dictionary was changed. Restore it, or run the days that mcbitmap audit "
        "lists again."
    )
