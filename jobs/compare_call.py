"""Proves that two scripts, or two folders of them, give the same rows."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ..core import InputError, Script
from ..core.errors import no_warehouse
from ..core.runner import OnStep
from ..dialect.catalog import Catalog
from ..dialect.parser import parse_statement
from ..dialect.spelling import canonical
from ..local import Warehouse
from ..workspace.dataworks import variable_names
from ..workspace.nodes import ANY_DAY, Night, Node
from ..workspace.prices import Spent
from .comparison import Comparison, Side, compare_nights
from .folder_night import in_order, night_of
from .local_side import Compare, Copies
from .project_catalog import Place
from .sample_warehouse import fill
from .script_folder import Folder, read_folder

if TYPE_CHECKING:
    from ..deploy import Project
    from ..rollup.nightly.description.periods import Day
    from .project_forecast import Forecast

    # A local warehouse's path, a project, or None for made-up rows.
    Where = Place | Project | None
    Confirm = Callable[[Forecast], object]


@dataclass(frozen=True)
class Compared:
    """`spent` has what a project reported for "old", "new" and "filling caches"."""

    comparisons: list[Comparison]
    spent: Mapping[str, Spent] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def same(self) -> bool:
        return not any(comparison.difference for comparison in self.comparisons)

    def __bool__(self) -> bool:
        return self.same

    def __iter__(self) -> Iterator[Comparison]:
        return iter(self.comparisons)


@dataclass(frozen=True)
class Version:
    """`scripts` is a night by path, in its order. `earlier` fills caches for the night before."""

    catalog: Catalog
    scripts: Mapping[str, Script]
    earlier: Script = field(default_factory=Script)


@dataclass(frozen=True)
class Trial:
    """Where two versions are run. On a project, `confirm` is told the cost and may say no."""

    where: Where
    night: Night
    function_prefix: str = ""
    prepare: Callable[[Warehouse], object] | None = None
    confirm: Confirm | None = None
    on_step: OnStep | None = None
    strict: bool = False

    def run(
        self, old: Version, new: Version, compare: Compare, *, in_each_edition: bool
    ) -> Compared:
        if self.where is not None and not isinstance(self.where, str | PathLike):
            return self._on_project(self.where, old, new, compare)
        with self._warehouse(old, new) as path:
            copies = Copies(path, self.function_prefix, self.prepare, self.on_step, self.strict)
            catalogs = old.catalog, new.catalog
            return Compared(copies.compare(catalogs, compare, in_each_edition=in_each_edition))

    @contextmanager
    def _warehouse(self, old: Version, new: Version) -> Iterator[Path]:
        if isinstance(self.where, str | PathLike):
            if not Path(self.where).is_file():
                raise no_warehouse(self.where)
            yield Path(self.where)
            return
        with TemporaryDirectory(prefix="mcbitmap-") as folder:
            with Warehouse(Path(folder, "made_up.db"), fast=True) as warehouse:
                sides = old.scripts, new.scripts
                fill(warehouse, sides, new.catalog, self.night.day or ANY_DAY)
            yield Path(folder, "made_up.db")

    def _on_project(
        self, project: Project, old: Version, new: Version, compare: Compare
    ) -> Compared:
        from .project_forecast import check_versions, forecast
        from .project_side import ProjectSide, scratch_in

        nights = [(one.catalog, sum(one.scripts.values(), one.earlier)) for one in (old, new)]
        check_versions(project, nights)
        if self.confirm and not self.confirm(forecast(project, nights, self.on_step)):
            raise InputError("Nothing was run. Give --yes to run both versions without a question.")
        now, filling, sides = int(time.time()), Spent(), []
        with scratch_in(project) as scratch:
            for version in (old, new):
                catalog = version.catalog
                side = ProjectSide(catalog, version is old, self.on_step, project, scratch, now)
                for step in version.earlier.steps:
                    side.run(step, parse_statement(step.sql))
                filling, side.spent = filling + side.spent, Spent()
                sides.append(side)
            comparisons = compare(*sides)
        spent = {"old": sides[0].spent, "new": sides[1].spent}
        if old.earlier.steps or new.earlier.steps:
            spent["filling caches"] = filling
        return Compared(comparisons, spent)


def compare(
    old: Place,
    new: Place,
    where: Where = None,
    *,
    date: Day | None = None,
    variables: Mapping[str, str] | None = None,
    ddl: Place | Iterable[Place] = (),
    types: str | None = None,
    encoding: str | None = None,
    function_prefix: str = "",
    strict: bool = False,
    prepare: Callable[[Warehouse], object] | None = None,
    confirm: Confirm | None = None,
    on_step: OnStep | None = None,
) -> Compared:
    """Runs a night of each, and compares every query's rows and every table that is written.

    `where` is a local warehouse's path, or a project. With neither, rows are made up from the DDL.
    `prepare` is given each local copy, and may register the user's own functions. `strict` runs
    the bitmap functions there as a worker would.
    """
    project = project_in(where)
    folders = [
        read_folder(place, ddl=ddl, types=types, runner=project, encoding=encoding)
        for place in (old, new)
    ]
    _check_folders(*folders)
    _share_facts(*folders)
    night = night_of(date, variables)
    if where is None:
        night = replace(night, day=night.day or ANY_DAY)
    before, after = (_version(folder, night) for folder in folders)

    def compared(first: Side, second: Side) -> list[Comparison]:
        return compare_nights(first, second, before.scripts, after.scripts)

    trial = Trial(where, night, function_prefix, prepare, confirm, on_step, strict)
    found = trial.run(before, after, compared, in_each_edition=True)
    if not found.comparisons:
        raise InputError(f"{old} gives no rows and fills no table, so there is nothing to compare.")
    return replace(found, notes=_notes(*folders))


def project_in(where: Where) -> Project | None:
    if where is None or isinstance(where, str | PathLike):
        return None
    if not hasattr(where, "metered"):
        raise InputError(
            f"Expected a project from connect(), or a warehouse's path, not {where!r:.80}."
        )
    return where


def _check_folders(old: Folder, new: Folder) -> None:
    if old.is_one_script != new.is_one_script:
        raise InputError(f"Give two scripts or two folders, not {old.place} and {new.place}.")
    for folder in (old, new):
        folder.check_all_read()


def _share_facts(old: Folder, new: Folder) -> None:
    """A copy of some scripts need not have an mcbitmap.toml or DDL of its own."""
    sources = {id(folder): folder.catalog.sources for folder in (old, new)}
    for folder, other in ((old, new), (new, old)):
        own, theirs = folder.catalog, other.catalog
        own.types, own.project = own.types or theirs.types, own.project or theirs.project
        own.variables = {**theirs.variables, **own.variables}
        own.sources = [*sources[id(folder)], *sources[id(other)]]


def _version(folder: Folder, night: Night) -> Version:
    catalog = folder.catalog
    has_day = night.day or "bizdate" in {*night.variables, *catalog.variables}
    for node in folder.nodes:
        if not has_day and "bizdate" in variable_names(node.sql):
            raise InputError(f"{node.path} uses ${{bizdate}}: give the night, as --date 20240131.")
    if folder.is_one_script:
        return Version(catalog, {"": folder.nodes[0].script(catalog, night)})
    nodes = in_order(folder.nodes, folder.whole_catalog, night)
    scripts = {node.path: node.named_script(catalog, night) for node in nodes}
    return Version(catalog, scripts, _earlier(nodes, catalog, night))


def _earlier(nodes: list[Node], catalog: Catalog, night: Night) -> Script:
    """A cache's first night stores all its days, which says nothing of what later nights cost."""
    if not night.day:
        return Script()
    given = {name: value for name, value in night.variables.items() if name != "bizdate"}
    before = Night(night.day - timedelta(1), given)
    return sum((node.named_script(catalog, before) for node in nodes if node.is_cache), Script())


def _notes(old: Folder, new: Folder) -> list[str]:
    return [
        f"{path} differs, but only defines tables, so it was not run."
        for path in sorted(old.definitions.keys() & new.definitions.keys())
        if canonical(old.definitions[path]) != canonical(new.definitions[path])
    ]
