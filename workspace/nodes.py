"""A script that runs each night, and the tables that it reads and writes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from ..core import InputError, Script
from ..dialect import statements
from ..dialect.catalog import Catalog
from ..dialect.lexer import code
from ..dialect.schedule import value_on, with_scheduled
from ..dialect.script import read_script
from ..dialect.variables import bind
from ..rewrite.reading import read_statements
from .mentions import table_calls

CACHE_FOLDER, FUNCTIONS_FOLDER = "mcbitmap_caches", "mcbitmap_functions"
ANY_DAY = date(2024, 1, 16)  # for work that needs a night, when none is given

_CHANGING_WORDS = ("INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "ALTER", "DROP", "TRUNCATE")
_BEFORE_NAME = (*_CHANGING_WORDS, "OVERWRITE", "INTO", "FROM", "TABLE", "IF", "NOT", "EXISTS")


def is_cache(path: str) -> bool:
    return CACHE_FOLDER in path.split("/")[:-1]


def cache_description(path: str) -> str:
    """The file beside a cache's node."""
    return path.removesuffix(".sql") + ".json"


@dataclass(frozen=True)
class Node:
    """`path` is relative, with slashes. `parameters` are its own, as DataWorks spells them."""

    path: str
    sql: str
    parameters: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_cache(self) -> bool:
        return is_cache(self.path)

    def values(self, catalog: Catalog, night: Night) -> dict[str, str]:
        """What its variables hold on that night."""
        declared, given = {**catalog.variables, **self.parameters}, dict(night.variables)
        if not night.day:
            return with_scheduled(given, declared, self.sql)
        values = with_scheduled({**given, "bizdate": f"{night.day:%Y%m%d}"}, declared, self.sql)
        if "bizdate" in declared:  # it may be declared with dashes
            values["bizdate"] = value_on(night.day, declared["bizdate"]) or values["bizdate"]
        return values | given

    def script(self, catalog: Catalog, night: Night) -> Script:
        try:
            return bind(read_script(self.sql), self.values(catalog, night))
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def named_script(self, catalog: Catalog, night: Night) -> Script:
        """The same, with its path in the name of each step."""
        steps = self.script(catalog, night).steps
        return Script(tuple(replace(step, name=f"{self.path}, {step.name}") for step in steps))


@dataclass(frozen=True)
class Night:
    """The business date, and the values that were given by name."""

    day: date | None = None
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tables:
    """`reads` leaves out a table that the script has made or replaced whole by then."""

    reads: frozenset[str] = frozenset()
    writes: frozenset[str] = frozenset()
    creates: frozenset[str] = frozenset()

    @classmethod
    def of(cls, sql: str, catalog: Catalog, *, must_parse: bool = False) -> Tables:
        reads: set[str] = set()
        writes: set[str] = set()
        own: set[str] = set()
        creates: set[str] = set()
        catalog = catalog.for_script()
        for parsed in read_statements(sql):
            if parsed.error and must_parse:
                raise InputError(parsed.error)
            if isinstance(parsed.tree, statements.Unread):
                named, changed = _named_in_text(parsed.sql)
                reads |= set(map(catalog.full_name, named)) - own
            else:
                changed = statements.written_tables(parsed.tree)
                reads |= set(read_tables(parsed.tree, catalog)) - own
            writes.update(map(catalog.full_name, changed))
            own.update(map(catalog.full_name, _replaced(parsed.tree)))
            if isinstance(parsed.tree, statements.CreateTable | statements.CreateView):
                creates.add(catalog.full_name(parsed.tree.table))
            catalog.learn(parsed.sql, parsed.tree)
        return cls(frozenset(reads), frozenset(writes), frozenset(creates))


def read_tables(statement: statements.Statement, catalog: Catalog) -> list[str]:
    """Those that it or its views name, even in LIKE or MAX_PT. A view comes after its tables."""
    if isinstance(statement, statements.CreateView):
        statement = statements.Query(statement.query)
    like = statement.like if isinstance(statement, statements.CreateTable) else ""
    also = [like, *(name for _, name in table_calls(statement))]
    names: list[str] = []
    for table, view in catalog.tables_read(statement, filter(None, also)).items():
        if view:
            names += [name for _, name in table_calls(view) if name]
        names.append(table)
    return list(dict.fromkeys(map(catalog.full_name, names)))


def _replaced(statement: statements.Statement) -> list[str]:
    if isinstance(statement, statements.Inserts):
        return [one.table for one in statement.inserts if one.overwrite and not one.partition]
    is_new = isinstance(statement, statements.CreateTable) and not statement.if_not_exists
    if is_new or isinstance(statement, statements.DropTable):
        return statements.written_tables(statement)
    return []


def _named_in_text(sql: str) -> tuple[list[str], list[str]]:
    """With no tree, any name may be read. An UPDATE or the like changes the first."""
    words, names = code(sql), [""]
    for before, word in zip([None, *words], words, strict=False):
        if word.kind not in ("word", "quoted"):
            continue
        if before and before.key == ".":
            names[-1] += f".{word.value}"
        elif word.key not in _BEFORE_NAME:
            names.append(word.value)
    changes = bool(words) and words[0].key in _CHANGING_WORDS
    return names[1:], names[1:2] if changes else []
