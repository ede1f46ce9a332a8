"""Hands a day's bitmaps to a serving database."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ..core import InputError, Runner, Script, Step
from ..core.errors import did_you_mean
from ..core.folder import write_files
from ..core.runner import OnStep
from ..core.text import BIZDATE
from ..files import check_output, write
from ..rollup.export.databases import DATABASES
from ..rollup.export.table import Export
from ..rollup.nightly import Day, Period
from .job_file import JobLike, read_job
from .state import days_run, for_question, refuse_changed

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Exported:
    """The MaxCompute table that now holds the day, and how many cells and keys it has."""

    table: str
    cells: int
    keys: int


def export(
    job: JobLike,
    runner: Runner,
    to: str,
    date: Day,
    *,
    id: str | None = None,
    all_keys: bool = False,
    download: str | PathLike[str] | None = None,
    on_step: OnStep | None = None,
) -> Exported:
    """Run the `export` script of `export_sql`. `download` names a Parquet file for its rows."""
    live = for_question(job, runner, on_step)
    wanted = _export(live.job, to, date, id)
    if wanted.day == BIZDATE:
        raise InputError("Say which day to export: --date.")
    if download is not None:
        if Path(download).suffix.lower() != ".parquet":
            raise InputError(f"Cannot write {download}: its name must end in .parquet.")
        check_output(download)
    if wanted.day not in days_run(live):
        raise InputError(f"{wanted.day} was never run for {live.job.name}. Run it, then export it.")
    refuse_changed(live, [wanted.day])
    table = wanted.table
    if live.runner.schema(table.name) not in (None, table.schema):
        raise InputError(
            f"{table.name.plain} exists, and is not this job's export. Rename that table."
        )
    live.run(_script(wanted, all_keys))

    def ask(title: str, columns: str) -> pa.Table:
        return live.query(Step(title, f"SELECT {columns} FROM {table.name} WHERE {wanted.on_day}"))

    kinds = ", ".join(f"COUNT(IF(`row_kind` = '{kind}', 1, NULL))" for kind in ("cell", "key"))
    cells, keys = (column[0].as_py() for column in ask("Count the rows", kinds).columns)
    if download is not None:
        write(ask("Download the rows", "*"), download)
    return Exported(table.name.plain, cells, keys)


def export_sql(
    job: JobLike,
    to: str,
    date: Day | None = None,
    *,
    id: str | None = None,
    all_keys: bool = False,
    source: str | None = None,
) -> dict[str, str]:
    """Six scripts by name, in the order to run them. `export` is MaxCompute's; the rest are `to`'s.

    With no date they use `${bizdate}`. `all_keys` exports the whole dictionary, not the day's
    increment. `source` is the schema or catalog in which the database sees MaxCompute's tables.
    """
    wanted = _export(job, to, date, id)
    parts = DATABASES[wanted.target](wanted, source).parts()
    return {"ddl": parts.pop("ddl"), "export": str(_script(wanted, all_keys)), **parts}


def write_parts(parts: Mapping[str, str], to: str, folder: Path) -> list[Path]:
    """One numbered file for each script."""
    files = {}
    for number, (name, sql) in enumerate(parts.items(), 1):
        place = "_on_maxcompute" if name == "export" else ""
        files[f"{number}_{to}_{name}{place}.sql"] = sql.encode()
    return write_files(folder, files)


def _export(job: JobLike, to: str, date: Day | None, id: str | None) -> Export:
    if to.lower() not in DATABASES:
        hint = did_you_mean(to, DATABASES)
        raise InputError(f"{to!r} is not a target: expected {', '.join(DATABASES)}.{hint}")
    job = read_job(job)
    return Export(job, job.find_set(id), to.lower(), Period.of(date).last)


def _script(wanted: Export, all_keys: bool) -> Script:
    database = DATABASES[wanted.target]
    return wanted.script(database.format, longest_text=database.longest_text, all_keys=all_keys)
