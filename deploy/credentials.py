"""Finds the keys, the endpoint, the project and its settings.

No message here quotes a value that was read.
"""

import os
import re
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from ..core import InputError
from .settings import PRIORITY, QUOTA

_VARIABLES = (
    "ALIBABA_CLOUD_ACCESS_KEY_ID",
    "ALIBABA_CLOUD_ACCESS_KEY_SECRET",
    "ALIBABA_CLOUD_SECURITY_TOKEN",
)
_PROPERTIES = ("access_id", "access_key", "sts_token")
_SETTINGS = {"quota_name": QUOTA, "instance_priority": PRIORITY}
_MAX_CONFIG_BYTES = 1 << 20
# odpscmd reads Java properties, which have no sections and may escape ':' and '='.
_PROPERTY = re.compile(r"""([\w.-]+)\s*[=:]\s*+(["']?)(.*)\2""")
_URL = re.compile(r"(?a)https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w./-]*)?")
_NAME = re.compile(r"(?a)[A-Za-z]\w*")


@dataclass(frozen=True)
class Credentials:
    project: str
    endpoint: str
    tunnel_endpoint: str | None
    source: str
    key_id: str = field(repr=False)
    secret: str = field(repr=False)
    token: str = field(repr=False)
    settings: dict[str, str] = field(repr=False)  # for every statement

    def redact(self, text: str) -> str:
        # The ID too, since people swap it with the secret.
        for value in filter(None, (self.token, self.secret, self.key_id)):
            text = text.replace(value, "***")
        return text


def find_credentials(
    project: str | None, endpoint: str | None, config: str | PathLike[str] | None
) -> Credentials:
    file = _properties(Path(config)) if config else {}
    project = project or file.get("project_name")
    if not project:
        raise InputError("No project: give --project P, or project_name in the --config file.")
    endpoint = endpoint or os.environ.get("ODPS_ENDPOINT") or file.get("end_point")
    if not endpoint:
        raise InputError(
            "No endpoint: give --endpoint URL, set ODPS_ENDPOINT, or give --config with an "
            "odps_config.ini that has end_point. The MaxCompute console lists your region's."
        )
    tunnel = file.get("tunnel_endpoint")
    return Credentials(
        checked_name("project", project),
        _url("endpoint", endpoint),
        _url("tunnel_endpoint", tunnel) if tunnel else None,
        *_keys(file, str(config)),
        _settings(file),
    )


def credentials_of(odps: Any) -> Credentials:
    """Those of a client that the user made."""
    if not odps.project:
        raise InputError("The ODPS object has no project: give it one, as in ODPS(project='shop').")
    key_id, secret, token = (
        getattr(odps.account, name, None) or ""
        for name in ("access_id", "secret_access_key", "sts_token")
    )
    token = token or getattr(odps.account, "token", None) or ""
    return Credentials(
        odps.project, odps.endpoint, None, "the ODPS object", key_id, secret, token, {}
    )


def checked_name(kind: str, name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} is not a {kind} name: expected a letter, then letters, digits or _."
        )
    return name


def _keys(file: dict[str, str], config: str) -> tuple[str, str, str, str]:
    """Where the keys came from, then the keys: all from one place, so two sets are never mixed."""
    in_file = any(map(file.get, _PROPERTIES))
    names, values = (_PROPERTIES, file) if in_file else (_VARIABLES, dict(os.environ))
    source = config if in_file else "the environment"
    key_id, secret, token = keys = [values.get(name, "").strip() for name in names]
    if not key_id and not secret:
        raise InputError(
            f"No access key: set {_VARIABLES[0]} and {_VARIABLES[1]}, or give --config with an "
            "odps_config.ini that has access_id and access_key."
        )
    if not key_id or not secret:
        missing = names[1] if key_id else names[0]
        raise InputError(f"The access key is incomplete: {source} has no {missing}.")
    for name, value in zip(names, keys, strict=True):
        if not re.fullmatch(r"[!-~]*", value):
            raise InputError(f"{name} in {source} has a space or another stray character in it.")
    return source, key_id, secret, token


def _settings(file: dict[str, str]) -> dict[str, str]:
    named = {setting: file.get(key, "") for key, setting in _SETTINGS.items()}
    named |= {key.removeprefix("set."): file[key] for key in file if key.startswith("set.")}
    return {name: value for name, value in named.items() if value}


def _url(kind: str, url: str) -> str:
    if not _URL.fullmatch(url.strip()):
        raise InputError(
            f"The {kind} is not a plain URL: expected https://HOST/PATH, as the MaxCompute console "
            "gives it, with no user name, password or query."
        )
    return url.strip().rstrip("/")


def _properties(config: Path) -> dict[str, str]:
    with config.open("rb") as stream:
        data = stream.read(_MAX_CONFIG_BYTES + 1)
    if len(data) > _MAX_CONFIG_BYTES:
        raise InputError(f"{config} is over 1 MB, so it is not an odps_config.ini.")
    text = re.sub(r"[ \t]#.*", "", str(from_bytes(data).best()))
    lines = (_PROPERTY.fullmatch(line.strip()) for line in text.splitlines())
    return {line[1].lower(): re.sub(r"\\(.)", r"\1", line[3]) for line in lines if line}
