"""Writes the cheaper workspace that a folder of scripts compiles to."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo, is_zipfile

from ..core import InputError, Runner
from ..dialect.catalog import Catalog
from ..files import replacing
from ..rewrite.context import BITMAP
from ..rollup.cache import BITMAPS
from ..workspace.advice import Advice
from ..workspace.dataworks import Schedule, schedule_path
from ..workspace.nodes import ANY_DAY, FUNCTIONS_FOLDER, Night, Tables, cache_description
from ..workspace.package import package_files, schedules_for
from .built_folder import BuiltFolder
from .folder_night import waits_of
from .folder_plan import Planned, plan_folder
from .project_catalog import FILE_NAME, Place
from .script_folder import RECORD

_PACKAGE_MARK = b"Written by mcbitmap build."


@dataclass(frozen=True)
class Built:
    """`outdated` are the files that were written or removed, or with `check` would be."""

    advice: Advice
    outdated: list[str]
    needs_functions: bool


def build(
    folder: Place,
    output: Place,
    runner: Runner | None = None,
    *,
    check: bool = False,
    dataworks: Place | None = None,
    arch: str | None = None,
    wheel: Place | None = None,
    **options: Any,
) -> Built:
    """`options` are those of `advise`. With `check`, nothing is written.

    `dataworks` is the path of a package to write as well. `arch` and `wheel` are as for `bundle`.
    """
    source, package_path = Path(folder), Path(dataworks) if dataworks else None
    _check_paths(source, Path(output), package_path)
    out = BuiltFolder(Path(output))
    planned = plan_folder(source, runner, out.choices, **options)
    files = _scripts(planned)
    schedules = _schedules(planned, files) if package_path or planned.folder.schedules else {}
    package = _package(planned, files, schedules) if package_path else {}
    files |= _cache_descriptions(planned) | {FILE_NAME: _facts(planned.folder.catalog).encode()}
    needs_functions = options.get("functions", "udf") == "udf" and _uses_bitmaps(planned)
    if needs_functions:
        files |= _bundle(options.get("function_prefix", ""), options.get("python"), arch, wheel)
    outdated = out.outdated(files)
    is_package_outdated = package_path is not None and _unzipped(package_path) != package
    if not check:
        out.check_ours(outdated)
        out.write(files, planned.plan.choices)
        if package_path and is_package_outdated:
            with replacing(package_path) as stream:
                stream.write(_zipped(package))
    outdated += [str(package_path)] if is_package_outdated else []
    advice = Advice.of(planned.plan, planned.is_measured, planned.notes)
    return Built(advice, outdated, needs_functions)


def _check_paths(source: Path, output: Path, package: Path | None) -> None:
    if source.resolve().is_relative_to(output.resolve()):
        raise InputError(f"{output} holds the scripts, which must stay the source. Name another.")
    if (source / RECORD).exists():
        raise InputError(
            f"{source} was written by build. Build from the scripts that it came from."
        )
    if not package:
        return
    folder = package.resolve().parent
    if package.suffix.lower() != ".zip" or not (folder.is_dir() or folder == output.resolve()):
        raise InputError(f"Cannot write {package}: expected a .zip file in a folder that exists.")
    if package.exists() and not (is_zipfile(package) and _is_ours(package)):
        raise InputError(f"{package} exists, and build did not write it. Name another.")
    if package.resolve() == source.resolve():
        raise InputError(f"{package} holds the scripts, which must stay the source. Name another.")


def _is_ours(package: Path) -> bool:
    with ZipFile(package) as opened:
        return opened.comment == _PACKAGE_MARK


def _scripts(planned: Planned) -> dict[str, bytes]:
    """Whatever is not changed keeps its bytes, and what is changed keeps its encoding."""
    folder, files = planned.folder, dict(planned.folder.files)
    for path, script in planned.plan.scripts.items():
        if script.sql != script.node.sql:
            try:
                files[path] = script.sql.encode(folder.codecs[path])
            except UnicodeError:
                raise InputError(
                    f"The new {path} cannot be written in {folder.codecs[path]}, as yours is. "
                    "Save yours as UTF-8."
                ) from None
    return files | {one.node.path: one.node.sql.encode() for one in planned.plan.caches}


def _schedules(planned: Planned, files: dict[str, bytes]) -> dict[str, Schedule]:
    """It also puts in `files` each node's own schedule that has changed."""
    folder, plan = planned.folder, planned.plan
    nodes = [replace(script.node, sql=script.sql) for script in plan.scripts.values()]
    nodes += [one.node for one in plan.caches]
    tables = {node.path: Tables.of(node.sql, folder.whole_catalog) for node in nodes}
    cached = frozenset(name for one in plan.caches for name in one.cache.tables)
    for path in folder.schedules.keys() & tables.keys():  # these have their other dependencies
        tables[path] = replace(tables[path], reads=tables[path].reads & cached)
    waits = waits_of(nodes, tables, folder.whole_catalog, Night(ANY_DAY))
    schedules = schedules_for(nodes, waits, folder.schedules, folder.catalog.variables)
    for path, script in plan.scripts.items():
        if path in folder.schedules and script.sql != script.node.sql:
            schedules[path].set_sql(script.sql)
            files[schedule_path(path)] = schedules[path].text().encode()
    return schedules


def _package(
    planned: Planned, files: Mapping[str, bytes], schedules: Mapping[str, Schedule]
) -> dict[str, bytes]:
    folder = planned.folder
    for path, reason in planned.plan.unread.items():
        if path not in folder.schedules and schedule_path(path) not in files:
            raise InputError(f"{path} cannot be read, so the package would lack its node: {reason}")
    own = {name: content for name, content in files.items() if name not in folder.definitions}
    for path in schedules:
        if path in folder.codecs and path not in folder.schedules:  # an import reads UTF-8
            own[path] = own[path].decode(folder.codecs[path]).removeprefix("\ufeff").encode()
    return package_files(own, schedules, folder.schedules)


def _cache_descriptions(planned: Planned) -> dict[str, bytes]:
    """For `run`, which refreshes a cache by its partitions' modification times."""
    return {
        cache_description(one.node.path): json.dumps(
            {"parameters": one.node.parameters, "cache": json.loads(one.cache.to_json())}, indent=1
        ).encode()
        for one in planned.plan.caches
    }


def _facts(catalog: Catalog) -> str:
    """What a night of the built folder needs to know, wherever that folder is."""

    def line(key: str, value: str) -> str:
        bare = key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)
        return f"{bare} = {json.dumps(value, ensure_ascii=False)}\n"

    text = "# Generated by mcbitmap build. Change the one beside the source scripts.\n"
    text += "".join(
        line(key, value) for key in ("types", "project") if (value := getattr(catalog, key))
    )
    return text + "\n[variables]\n" + "".join(line(*each) for each in catalog.variables.items())


def _uses_bitmaps(planned: Planned) -> bool:
    rewritten = filter(None, (script.rewritten for script in planned.plan.scripts.values()))
    return any(one.plan in (BITMAP, BITMAPS) for script in rewritten for one in script.decisions)


def _bundle(
    prefix: str, python: str | None, arch: str | None, wheel: Place | None
) -> dict[str, bytes]:
    from ..deploy import bundle

    own_prefix = prefix.replace(":", ".").rpartition(".")[2]
    with TemporaryDirectory(prefix="mcbitmap-") as folder:
        files = bundle(folder, prefix=own_prefix, python=python, arch=arch, wheel=wheel)
        return {f"{FUNCTIONS_FOLDER}/{file.name}": file.read_bytes() for file in files}


def _zipped(files: Mapping[str, bytes]) -> bytes:
    """It has no dates, so that the same files give the same bytes."""
    data = io.BytesIO()
    with ZipFile(data, "w") as package:
        package.comment = _PACKAGE_MARK
        for name, content in sorted(files.items()):
            package.writestr(ZipInfo(name), content, ZIP_DEFLATED)
    return data.getvalue()


def _unzipped(path: Path) -> dict[str, bytes] | None:
    if not path.exists():
        return None
    with ZipFile(path) as package:
        return {name: package.read(name) for name in package.namelist()}
