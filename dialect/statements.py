"""Parsed statements. A table's name is dotted, and a column's is in lower case."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from sqlglot import exp

from .lexer import Span

Node = TypeVar("Node", bound=exp.Expr)
# Partition columns with their constants. None marks a dynamic one.
PartitionSpec = dict[str, str | None]


class Column(NamedTuple):
    name: str
    type: exp.DataType
    not_null: bool = False
    default: exp.Expr | None = None


@dataclass
class Statement:
    span: Span = field(default=(0, 0), compare=False, kw_only=True)


@dataclass
class Unread(Statement):
    """A statement that has no tree here, such as SET or MERGE. It may well be right."""

    what: str  # the words at which the parser stopped


@dataclass
class Query(Statement):
    query: exp.Expr


@dataclass
class Assignment(Statement):
    """`@name := query`, of script mode."""

    name: str
    query: exp.Expr


@dataclass
class Constant(Statement):
    """`@name := expression`, of script mode."""

    name: str
    value: exp.Expr


@dataclass
class CreateFunction(Statement):
    name: str
    class_path: str  # as in `file.Class`


@dataclass
class DropFunction(Statement):
    name: str
    if_exists: bool


@dataclass
class OnTable(Statement):
    table: str


@dataclass
class Insert(OnTable):
    overwrite: bool
    partition: PartitionSpec
    columns: list[str]
    query: exp.Expr


@dataclass
class Inserts(Statement):
    """One INSERT, or the several of a multi-insert, whose queries have no FROM of their own."""

    steps: exp.With | None
    source: exp.Select | None  # only the FROM that a multi-insert starts with
    inserts: list[Insert]


@dataclass
class CreateTable(OnTable):
    if_not_exists: bool
    columns: list[Column] = field(default_factory=list)
    partition_columns: list[Column] = field(default_factory=list)
    clustered_by: list[str] = field(default_factory=list)  # the sort columns too
    like: str = ""
    query: exp.Expr | None = None


@dataclass
class CreateView(OnTable):
    or_replace: bool
    if_not_exists: bool
    columns: list[str]
    query: exp.Expr


@dataclass
class DropTable(OnTable):
    if_exists: bool


class DropView(DropTable): ...


@dataclass
class RenameTable(OnTable):
    to: str


class RenameView(RenameTable): ...


@dataclass
class AddColumns(OnTable):
    if_not_exists: bool
    columns: list[Column]


@dataclass
class ChangeColumn(OnTable):
    column: str
    to: str
    type: exp.DataType | None = None
    allow_null: bool = False


@dataclass
class DropColumns(OnTable):
    columns: list[str]


@dataclass
class AddPartitions(OnTable):
    if_not_exists: bool
    partitions: list[PartitionSpec]


@dataclass
class DropPartitions(OnTable):
    if_exists: bool
    partitions: list[PartitionSpec | exp.Expr]  # or conditions on a partition column


@dataclass
class TruncateTable(OnTable):
    partitions: list[PartitionSpec | exp.Expr]


class Upkeep(OnTable):
    """An ALTER TABLE that changes no row and no column, such as SET LIFECYCLE."""


class NotClustered(OnTable): ...


class ShowPartitions(OnTable): ...


class Describe(OnTable): ...


class ShowTables(Statement): ...


def query_trees(statement: Statement) -> list[exp.Expr]:
    """The trees of the queries that a statement runs. Creating a view runs none."""
    found: list[exp.Expr | None] = []
    if isinstance(statement, Inserts):
        found = [statement.steps, statement.source, *(one.query for one in statement.inserts)]
    elif isinstance(statement, Query | Assignment | CreateTable):
        found = [statement.query]
    return [tree for tree in found if tree]


def find_all(statement: Statement, kind: type[Node]) -> list[Node]:
    """The nodes of that kind in the queries that a statement runs, outer ones first."""
    return [node for tree in query_trees(statement) for node in tree.find_all(kind)]


def written_tables(statement: Statement) -> list[str]:
    """The tables whose rows or columns a statement that has a tree may change."""
    if isinstance(statement, Inserts):
        return [insert.table for insert in statement.inserts]
    if isinstance(statement, CreateTable) and statement.if_not_exists and not statement.query:
        return []
    if isinstance(statement, Upkeep | ShowPartitions | Describe):
        return []
    return [statement.table] if isinstance(statement, OnTable) else []
