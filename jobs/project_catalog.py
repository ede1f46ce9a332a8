"""Fills the catalog from an mcbitmap.toml, files of DDL and a runner."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

from ..core import InputError, Runner, Schema, TableName
from ..core.errors import did_you_mean
from ..core.text import NAMED_VARIABLE
from ..dialect import statements
from ..dialect.catalog import TYPE_FLAG, Catalog, Finder
from ..dialect.parser import parse_statement, parse_table_head
from ..dialect.script import statement_spans
from ..files.text import read_text

FILE_NAME = "mcbitmap.toml"
Place = str | PathLike[str]

_KEYS = ("types", "billing", "project", "ddl", "variables")
SQL_SUFFIXES = (".sql", ".ddl", ".hql")
_DDL_START = re.compile(r"(?i)(create|alter|use)\b")


def read_catalog(
    folder: Place | None = None,
    *,
    ddl: Place | Iterable[Place] = (),
    runner: Runner | None = None,
    types: str | None = None,
    billing: str | None = None,
) -> Catalog:
    """What is known of a project. The mcbitmap.toml in `folder` or above it is read.

    The arguments override that file, and the file overrides what a project says of itself. For a
    table, a project is asked first, then the DDL, and last a local warehouse, which holds samples.
    """
    file = next(_config_files(folder), None) if folder is not None else None
    config = _read_config(file) if file else {}
    # A local warehouse has no name, and its settings are not those of the user's project.
    project = runner if getattr(runner, "name", None) else None
    settings = dict(project.defaults()) if project else {}
    flag = settings.get(TYPE_FLAG, "").lower()
    catalog = Catalog(
        types or config.get("types") or {"true": "2.0", "false": "1.0"}.get(flag),
        billing or config.get("billing") or (project.billing() if project else None),
        getattr(project, "name", "") or config.get("project", ""),
        settings,
        config.get("variables", {}),
        runner=runner,
    )
    given = [ddl] if isinstance(ddl, str | PathLike) else ddl
    sources: list[Finder] = [
        _defined_in(paths, catalog.project).find
        for paths in (list(map(Path, given)), config.get("ddl", []))
        if paths
    ]
    if runner:
        sources.insert(0 if project else len(sources), lambda name: _ask(runner, name))
    catalog.sources = sources
    return catalog


def add_definitions(catalog: Catalog, files: Mapping[str, str]) -> None:
    """Lets the catalog fall back on what these files' SQL creates, where they agree."""
    definitions = _Definitions(catalog.project)
    for name, sql in files.items():
        with suppress(InputError):  # whoever reads the file as a script reports that
            definitions.read(name, sql)
    catalog.sources = [*catalog.sources, definitions.agreed]


def _ask(runner: Runner, name: str) -> Schema | None:
    try:
        table = TableName.parse(name)
    except InputError:  # such as a script variable or a template
        return None
    return None if NAMED_VARIABLE.search(name) else runner.schema(table)


def _config_files(folder: Place) -> Iterator[Path]:
    start = Path(folder).absolute()
    return (place / FILE_NAME for place in (start, *start.parents) if (place / FILE_NAME).is_file())


def _read_config(file: Path) -> dict[str, Any]:
    try:
        config = {key.lower(): value for key, value in tomllib.loads(read_text(file)).items()}
        _check_config(config)
    except (tomllib.TOMLDecodeError, RecursionError, InputError) as error:
        raise InputError(f"{file}: {error}") from None
    config["ddl"] = [file.parent / path.replace("\\", "/") for path in config["ddl"]]
    return config


def _check_config(config: dict[str, Any]) -> None:
    """It also respells each value as the catalog wants it."""
    for key in config.keys() - set(_KEYS):
        hint = did_you_mean(key, _KEYS) or f" Expected {', '.join(_KEYS)}."
        raise InputError(f"{key!r} is not a key of this file.{hint}")
    for key in config.keys() & {"types", "billing", "project"}:
        config[key] = str(config[key]).strip().lower()
    Catalog(config.get("types"), config.get("billing"))
    ddl = config.get("ddl", [])
    config["ddl"] = ddl if isinstance(ddl, list) else [ddl]
    if not all(isinstance(path, str) for path in config["ddl"]):
        raise InputError('ddl: expected paths in quotes, such as ["tables.sql", "ddl"].')
    variables = config.get("variables", {})
    if not isinstance(variables, dict) or not all(
        type(v) in (str, int) for v in variables.values()
    ):
        raise InputError('variables: expected lines such as d7 = "$[yyyymmdd-7]".')
    # TOML puts every line after [variables] inside it.
    for key in variables.keys() & {"types", "billing", "ddl"}:
        raise InputError(f"{key} stands under [variables]. Move it above that line.")
    config["variables"] = {name: str(value).strip() for name, value in variables.items()}
    if empty := [name for name, value in config["variables"].items() if not value]:
        raise InputError(
            f"The variable {empty[0]} under [variables] is empty. Give it a value as DataWorks "
            'spells it, such as "$[yyyymmdd-7]", or remove the line.'
        )


class _Definitions:
    """The tables and views that some files create. Other statements in them are passed over."""

    def __init__(self, project: str) -> None:
        self._tables: dict[str, tuple[Schema, str]] = {}
        self._conflicts: dict[str, str] = {}
        self._project = project

    def agreed(self, name: str) -> Schema | None:
        return None if name in self._conflicts else self._known(name)

    def find(self, name: str) -> Schema | None:
        if name in self._conflicts:
            raise InputError(self._conflicts[name])
        return self._known(name)

    def _known(self, name: str) -> Schema | None:
        return self._tables[name][0] if name in self._tables else None

    def read(self, file: str, sql: str) -> int:
        """Gives the number of tables that it creates."""
        created, changed = {}, {}
        catalog = Catalog(project=self._project, sources=[self._known])
        try:
            texts = [sql[start:end] for start, end in statement_spans(sql)]
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        for text in filter(_DDL_START.match, texts):
            statement = _parsed(text)
            if isinstance(statement, statements.CreateTable | statements.CreateView):
                statement.if_not_exists = False  # or a second definition would go unseen
                created[catalog.full_name(statement.table)] = True
            catalog.learn(text, statement)
            if isinstance(statement, statements.OnTable):
                changed[catalog.full_name(statement.table)] = catalog.find(statement.table)
        for name, schema in changed.items():
            if name in created and self._known(name) not in (None, schema):
                other = self._tables[name][1]
                self._conflicts[name] = f"{other} and {file} define {name} differently. Keep one."
            self._tables.pop(name, None)
            if schema:
                self._tables[name] = schema, file
        return len(created)


def _defined_in(paths: Iterable[Path], project: str) -> _Definitions:
    definitions = _Definitions(project)
    for path in paths:
        if not sum(definitions.read(str(file), read_text(file)) for file in _ddl_files(path)):
            raise InputError(f"{path} has no CREATE TABLE or CREATE VIEW that can be read.")
    return definitions


def _parsed(text: str) -> statements.Statement:
    try:
        statement = parse_statement(text)
    except InputError:
        statement = statements.Unread(text)
    return (isinstance(statement, statements.Unread) and parse_table_head(text)) or statement


def _ddl_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(f for f in path.rglob("*") if f.suffix.lower() in SQL_SUFFIXES and f.is_file())
