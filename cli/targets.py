"""The options that say where SQL runs: `--local PATH` or `--project P`."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from ..core import Runner
from ..core.errors import no_warehouse
from ..deploy.releases import ARCHES, PYTHONS
from .options import FILE, Command, together
from .output import progress
from .terminal import note

if TYPE_CHECKING:
    from ..core.runner import OnStep
    from ..deploy import Project
    from ..local import Warehouse

IfMissing = Literal["refuse", "create", "memory"]

_NAMED_UDF = re.compile(r"(?P<name>\w+)=(?P<file>.+?)(?::(?P<class>\w+))?")


@dataclass(frozen=True)
class Target:
    local: Path | None
    project: str | None
    endpoint: str | None
    config: Path | None
    schema: str | None = None
    udfs: tuple[str, ...] = ()

    @property
    def given(self) -> bool:
        return bool(self.local or self.project or self.config)

    @property
    def flags(self) -> list[str]:
        """As they would be typed."""
        given = [(name, value) for name, value in vars(self).items() if value and name != "udfs"]
        given += [("udf", file) for file in self.udfs]
        return [word for name, value in given for word in (f"--{name}", str(value))]

    @contextmanager
    def open(
        self, *, fast: bool = True, function_prefix: str = "", if_missing: IfMissing = "refuse"
    ) -> Iterator[Runner]:
        """`if_missing` says what to do when there is no warehouse at `--local`."""
        self._check_udfs()
        if not self.given or (self.local and self.project):
            raise click.UsageError(
                "Give either --local PATH, or --project P or a --config that names the project."
            )
        if not self.local:
            yield self.connect()
            return
        missing = not self.local.exists()
        if missing and if_missing == "refuse":
            raise no_warehouse(self.local)
        from ..local import Warehouse

        path = None if missing and if_missing == "memory" else self.local
        with Warehouse(path, fast=fast, function_prefix=function_prefix) as warehouse:
            self.register_udfs(warehouse)
            yield warehouse

    @contextmanager
    def running(
        self, function_prefix: str, *, fast: bool = True
    ) -> Iterator[tuple[Runner, OnStep]]:
        """The open runner, and a callback that shows its progress."""
        with self.open(fast=fast, function_prefix=function_prefix) as runner, progress() as on_step:
            yield runner, on_step

    def path_or_project(self) -> Path | Project | None:
        """For work that opens a warehouse itself, and can do with neither."""
        if self.local and self.project:
            raise click.UsageError("Give either --local PATH or --project P, not both.")
        return self.local or (self.connect() if self.given else None)

    def _check_udfs(self) -> None:
        if self.udfs and not self.local:
            raise click.UsageError("--udf is for --local. A project has its own functions.")

    def register_udfs(self, warehouse: Warehouse) -> None:
        for given in self.udfs:
            named = _NAMED_UDF.fullmatch(given)
            names = {named["name"]: named["class"]} if named else {}
            warehouse.register_udfs(named["file"] if named else given, names)

    def connect(self) -> Project:
        from ..deploy import connect

        self._check_udfs()
        return connect(
            self.project, endpoint=self.endpoint, config=self.config, schema=self.schema, log=note
        )


def project_options(command: Command) -> Command:
    """Add the options that name a MaxCompute project, and pass them to the command as `target`."""

    @click.option("--project", metavar="P", help="The MaxCompute project.")
    @click.option("--schema", metavar="S", help="Its schema, if it has schemas.")
    @click.option("--endpoint", metavar="URL", help="Its endpoint, if not ODPS_ENDPOINT.")
    @click.option(
        "--config", type=FILE, help="An odps_config.ini, with the keys, endpoint and project."
    )
    @functools.wraps(command)
    def with_target(
        project: str | None,
        schema: str | None,
        endpoint: str | None,
        config: Path | None,
        local: Path | None = None,
        udfs: tuple[str, ...] = (),
        **options: Any,
    ) -> None:
        command(target=Target(local, project, endpoint, config, schema, udfs), **options)

    return with_target


def target_options(command: Command) -> Command:
    """The same, with --local as the other choice."""
    local = click.option(
        "--local",
        type=FILE,
        metavar="PATH",
        help="Use this local warehouse, a file that mcbitmap load makes.",
    )
    udf = click.option(
        "--udf",
        "udfs",
        multiple=True,
        metavar="FILE.py",
        help="Your own Python functions, for --local. NAME=FILE.py[:CLASS] names one.",
    )
    return local(udf(project_options(command)))


prefix_option = click.option(
    "--prefix", default="", metavar="X", help="What the functions' names start with, such as uv_."
)
python_option = click.option(
    "--python", type=click.Choice(PYTHONS), help="The Python version on MaxCompute's workers."
)
worker_options = together(
    python_option,
    click.option("--arch", type=click.Choice(ARCHES), help="The CPU of MaxCompute's workers."),
    click.option(
        "--wheel",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="The workers' pyroaring wheel, where pip cannot fetch it.",
    ),
)
