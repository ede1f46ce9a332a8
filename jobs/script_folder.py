"""Reads a folder of scripts, a DataWorks package or one script."""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile

from ..core import InputError, limits
from ..dialect.catalog import Catalog
from ..dialect.lexer import code
from ..dialect.script import statement_spans
from ..dialect.spelling import canonical
from ..files.text import encoding_of, not_text
from ..rollup.cache import Cache
from ..workspace.dataworks import SCHEDULE_SUFFIX, SQL_COMMAND, Schedule, schedule_path
from ..workspace.nodes import CACHE_FOLDER, FUNCTIONS_FOLDER, Node, cache_description
from .project_catalog import SQL_SUFFIXES, Place, add_definitions, read_catalog

RECORD = "mcbitmap-build.json"  # marks a folder that `build` wrote

_MOST_FILES = 100_000
_MOST_FILE_BYTES = 16 << 20
_MOST_BYTES = 1 << 30


@dataclass
class Folder:
    """Everything is by relative path. `definitions` only define tables, and so are not nodes.

    `unread` says why a script is neither. `files` has the bytes of all that was found.
    """

    place: Path
    catalog: Catalog
    files: dict[str, bytes] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    definitions: dict[str, str] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    codecs: dict[str, str] = field(default_factory=dict)
    schedules: dict[str, Schedule] = field(default_factory=dict)
    caches: dict[str, Cache] = field(default_factory=dict)

    @property
    def is_one_script(self) -> bool:
        return self.place.is_file() and not _is_package(self.place)

    def check_all_read(self) -> None:
        if self.unread:
            path, reason = next(iter(self.unread.items()))
            raise InputError(f"{self.place if self.is_one_script else self.place / path}: {reason}")

    @cached_property
    def whole_catalog(self) -> Catalog:
        """It also knows the tables that the nodes create."""
        catalog = self.catalog.with_sources(self.catalog.sources)
        creating = {node.path: node.sql for node in self.nodes if "create" in node.sql.lower()}
        add_definitions(catalog, creating)
        return catalog


def read_folder(place: Place, *, encoding: str | None = None, **facts: Any) -> Folder:
    """`facts` are the options of `read_catalog`."""
    if not isinstance(place, str | os.PathLike):
        raise InputError(
            f"Expected the path of a folder, a package or a script, not {place!r:.80}."
        )
    path = Path(place)
    if not path.exists():
        raise InputError(f"There is no folder or file {path}.")
    if encoding:
        encoding_of(b"", "", encoding)
    folder = Folder(path, read_catalog(path if path.is_dir() else path.parent, **facts))
    if _is_package(path):
        folder.files = _unzipped(path)
    else:
        _read_files(folder)
    for name in sorted(folder.files):
        if folder.is_one_script or name.lower().endswith(SQL_SUFFIXES):
            try:
                _add_script(folder, name, encoding)
            except InputError as error:
                folder.unread[name] = str(error)
    if not (folder.nodes or folder.unread):
        found = "only files that define tables" if folder.definitions else "no .sql file"
        raise InputError(f"{path} has {found}. Give the folder that holds the nightly scripts.")
    add_definitions(folder.catalog, folder.definitions)
    return folder


def _add_script(folder: Folder, name: str, encoding: str | None) -> None:
    sql, folder.codecs[name] = decoded(folder.files[name], name, encoding)
    node, beside = Node(name, sql), schedule_path(name)
    if node.is_cache and (described := folder.files.get(cache_description(name))):
        node = replace(node, parameters=_read_cache(folder, node, described))
    elif beside in folder.files:
        text = decoded(folder.files[beside], beside, None)[0].removeprefix("\ufeff")
        schedule = folder.schedules[name] = Schedule.read(beside, text)
        if schedule.command != SQL_COMMAND:
            return
        node = replace(node, parameters=schedule.parameters)
    elif not folder.is_one_script and _only_defines(sql):
        folder.definitions[name] = sql
        return
    folder.nodes.append(node)


def _read_cache(folder: Folder, node: Node, described: bytes) -> dict[str, str]:
    """Gives its parameters. A node that was edited by hand is run as it stands."""
    try:
        keys = json.loads(described)
        definition = json.dumps(keys["cache"])
        parameters = {str(name): str(value) for name, value in keys["parameters"].items()}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"The .json file beside it is damaged ({error}). Build again.") from None
    cache = Cache.from_json(definition)
    if canonical(node.sql) == canonical(str(cache.refresh())):
        folder.caches[node.path] = cache
    return parameters


def decoded(data: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """The text with its own line ends and any BOM, and its codec, so that its bytes can stay."""
    if encoding is None and data.isascii() and b"\0" not in data:
        return data.decode(), "utf-8"
    codec = encoding_of(data, name, encoding)
    try:
        return data.decode(codec), codec
    except UnicodeError as error:
        raise not_text(name, encoding) from error


def _only_defines(sql: str) -> bool:
    """Such a file often drops each table first, so it must not be run every night."""
    creates = False
    for start, end in statement_spans(sql):
        words = [word.key for word in code(sql[start:end])] or ["SET"]
        fills_table = "SELECT" in words and words[1] != "VIEW"
        if fills_table or words[0] not in ("CREATE", "DROP", "ALTER", "USE", "SET"):
            return False
        creates |= words[0] == "CREATE" and bool({"TABLE", "VIEW"} & set(words[1:3]))
    return creates


def _is_package(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _read_files(folder: Folder) -> None:
    def unlisted(error: OSError) -> None:
        name = Path(error.filename).relative_to(folder.place).as_posix()
        folder.unread[name] = f"Cannot list it: {error.strerror}."

    found = (
        [(folder.place.name, folder.place)]
        if folder.is_one_script
        else _walk(folder.place, unlisted)
    )
    for name, file in found:
        try:
            if not file.is_file():
                folder.unread[name] = "It is not a regular file, or is a link to nothing."
            elif file.stat().st_size > _MOST_FILE_BYTES:
                folder.unread[name] = f"It is over the limit of {_MOST_FILE_BYTES >> 20} MB."
            else:
                folder.files[name] = file.read_bytes()
        except OSError as error:
            folder.unread[name] = f"Cannot read it: {error.strerror}."
        limits.check(len(folder.files), _MOST_FILES, "files", "Give a smaller folder.")


def _walk(top: Path, unlisted: Callable[[OSError], None]) -> Iterator[tuple[str, Path]]:
    """Hidden files are passed over, and so is an earlier build inside the folder."""
    seen = {top.resolve()}
    for place, folders, files in os.walk(top, onerror=unlisted, followlinks=True):
        inner, folders[:] = sorted(folders), []
        for name in inner:
            real = Path(place, name).resolve()
            is_built = name == FUNCTIONS_FOLDER or os.path.exists(real / RECORD)
            if not (_is_hidden(name) or real in seen or is_built):
                seen.add(real)
                folders.append(name)
        for name in files:
            is_cache = Path(place).name == CACHE_FOLDER and name.endswith(".json")
            is_wanted = name.lower().endswith((*SQL_SUFFIXES, SCHEDULE_SUFFIX)) or is_cache
            if is_wanted and not _is_hidden(name):
                yield Path(place, name).relative_to(top).as_posix(), Path(place, name)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX"))


def _unzipped(path: Path) -> dict[str, bytes]:
    try:
        with ZipFile(path) as package:
            members = [member for member in package.infolist() if not member.is_dir()]
            remedy = f"Split {path}."
            limits.check(len(members), _MOST_FILES, "files", remedy)
            limits.check(sum(m.file_size for m in members), _MOST_BYTES, "bytes unpacked", remedy)
            files = {}
            for member in members:
                name = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
                if ".." in name.parts or ":" in name.parts[0]:
                    raise InputError(f"{path} has a file outside itself: {member.filename!r}.")
                if not any(map(_is_hidden, name.parts)):
                    files[str(name)] = package.read(member)
            return files
    except (BadZipFile, OSError, EOFError, RuntimeError, zlib.error) as error:
        raise InputError(f"Cannot read {path} as a zip file: {error}. Export it again.") from error
