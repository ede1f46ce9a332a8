"""The SET lines that a plan needs, and whether they could change the user's own SQL."""

import re
from collections.abc import Iterable, Mapping

from sqlglot import exp

from ..core.settings import DECIMAL_SETTINGS, only_tunes
from ..dialect.catalog import TYPE_FLAG
from ..dialect.spans import clauses
from ..dialect.statements import Statement, find_all
from ..rollup.nightly import Job
from .context import AUTO, BITMAP, Context
from .functions import built_in
from .trees import SORT_CLAUSES, LeftAloneError, shown

PYTHON = "odps.sql.python.version"
# Our SQL is right in either mode, and the user's may depend on it.
_HIVE_MODE = "odps.sql.hive.compatible"
# A job has its own value for each of these, and other checks see that this does no harm.
_CHECKED_ELSEWHERE = (TYPE_FLAG, _HIVE_MODE, *DECIMAL_SETTINGS)
_ONLY_COPIES = re.compile(r"(?i)(count)?[\s(]*(distinct )?(`?\w+`?|\*)[\s)]*")


def lacking(needed: Mapping[str, str], context: Context) -> dict[str, str]:
    """What the script sets itself stays, as does the project's choice of Python."""
    settled = {_HIVE_MODE, *context.own_settings}
    if PYTHON in context.settings:
        settled.add(PYTHON)
    return {name: value for name, value in needed.items() if name not in settled}


def value_settings(settings: Mapping[str, str]) -> dict[str, str]:
    """Those that may change the values that a job stores."""
    return {
        name: value.strip()
        for name, value in settings.items()
        if not (only_tunes(name) or name in _CHECKED_ELSEWHERE or name.endswith(".position.alias"))
    }


def check_same_values(context: Context, job: Job) -> None:
    """Stored days must have been worked out as the statement would work them out."""
    ours = value_settings(context.settings)
    theirs = value_settings({**context.catalog.settings, **job.settings})
    for name in sorted(ours.keys() | theirs.keys()):
        values = [settings.get(name, "not set") for settings in (ours, theirs)]
        if values[0].lower() != values[1].lower():
            raise LeftAloneError(
                f"{name} is {values[0]} here and {values[1]} in the job {job.name}, which may "
                "change values (set it alike in the script and under the job's [settings])"
            )


def check_hive_mode(context: Context, job_sql: Iterable[str]) -> None:
    """A job runs with Hive mode off, so under that mode it may only copy and count columns."""
    if context.settings.get(_HIVE_MODE, "").lower() != "true":
        return
    for sql in job_sql:
        if sql and not _ONLY_COPIES.fullmatch(sql):
            raise LeftAloneError(
                f"it runs in Hive mode, where {sql} may have another value than in a job"
            )


def obstacles_to(needed: Mapping[str, str], statement: Statement, context: Context) -> list[str]:
    """Each completes "The plan ..."."""
    found = [_edition_obstacle(statement, context)]
    if PYTHON in needed:
        found.append(_python_obstacle(context))
    for name in DECIMAL_SETTINGS.keys() & needed.keys():
        if context.settings.get(name, "true").lower() != "true":
            found.append(f"cannot run under {name}={context.settings[name]}")
    if context.is_dbt_model and context.options.plan == AUTO and lacking(needed, context):
        found.append("needs SET lines, which a dbt model gives in its config (give --plan bitmap)")
    return [obstacle for obstacle in found if obstacle]


def _edition_obstacle(statement: Statement, context: Context) -> str:
    if context.edition == "2.0":
        return ""
    if TYPE_FLAG in context.own_settings:
        return f"cannot run under {TYPE_FLAG}={context.own_settings[TYPE_FLAG]}"
    if context.edition == "1.0" and (changed := _changed_by_new_types(statement)):
        return f"needs the 2.0 types, which give {changed} another meaning"
    if context.options.plan != AUTO:
        return ""
    if context.edition == "1.0":
        return "needs the 2.0 types, which can change a 1.0 project's SQL (give --plan bitmap)"
    return "needs the 2.0 types (give --types 2.0 if the project has them)"


def _changed_by_new_types(statement: Statement) -> str:
    """INT goes from 64 bits to 32, and what follows a UNION from its last arm to the whole."""
    for node in find_all(statement, exp.Expr):
        is_int = isinstance(node, exp.Cast) and node.args["to"].this == "INT"
        if is_int or built_in(node) == "INT":
            return shown(node)
        if isinstance(node, exp.SetOperation) and (tail := clauses(node, *SORT_CLAUSES, "limit")):
            return f"the {shown(tail[0])} after its UNION"
    return ""


def _python_obstacle(context: Context) -> str:
    version = context.settings.get(PYTHON)
    if version and version.lower() not in ("cp37", "cp311"):
        return f"cannot run under {PYTHON}={version}"
    if version or not context.users_function or context.options.plan == BITMAP:
        return ""
    return (
        f"needs Python 3, and {context.users_function} may need Python 2 "
        f"(if it does not, SET {PYTHON} in the script)"
    )
