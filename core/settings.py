"""The SET flags that our statements need."""

from collections.abc import Mapping
from zoneinfo import ZoneInfo

from .errors import InputError

DEFAULT_ZONE = "Asia/Shanghai"
# BINARY is a 2.0 type.
TYPE_SETTINGS = {"odps.sql.type.system.odps2": "true"}
# For all generated SQL. In a project's Hive mode, a bad cast or an overflow would not fail.
SQL_MODE = TYPE_SETTINGS | {"odps.sql.hive.compatible": "false"}
# For sorting a result that is small, where a LIMIT could cut it short.
UNLIMITED_ORDER = {"odps.sql.validate.orderby.limit": "false"}


def time_zone(settings: Mapping[str, str]) -> ZoneInfo:
    zone = settings.get("odps.sql.timezone", DEFAULT_ZONE).strip()
    try:
        return ZoneInfo(zone)
    except (KeyError, ValueError, OSError) as error:
        raise InputError(
            f"odps.sql.timezone is set to {zone!r}: expected a name such as Asia/Shanghai."
        ) from error


def udf_settings(python: str = "cp311") -> dict[str, str]:
    """The Python version belongs to the caller, not the function, so every caller sets it."""
    return {
        **TYPE_SETTINGS,
        "odps.sql.python.version": python,
        # pyodps's guide asks for these two when a UDF loads a C extension.
        "odps.isolation.session.enable": "true",
        "odps.pypy.enabled": "false",
    }
