"""A call of a Python function needs its settings: without them the service runs Python 2."""

from sqlglot import exp

from ....core.script import set_statements
from ....core.settings import TYPE_SETTINGS, udf_settings
from ..refusals import reject
from ..scope import Session

_VERSION = "odps.sql.python.version"


def check_udf_settings(
    call: exp.Expr, session: Session, *, binary: bool = True, python: bool = True
) -> None:
    """The sandbox flags are not demanded: whether a project needs them depends on its set-up."""
    missing = dict(TYPE_SETTINGS) if binary and not session.new_types else {}
    if python and session.settings.get(_VERSION, "").strip().lower() not in ("cp37", "cp311"):
        missing[_VERSION] = udf_settings()[_VERSION]
    if missing:
        lines = set_statements(missing)
        reject(call, f"this function needs these lines before the statement:\n{lines}")
