"""What a script reads each night, and what that is billed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from ..dialect import statements
from ..dialect.catalog import Catalog
from ..dialect.depth import with_room
from ..dialect.group_by import count_sets
from ..rewrite.reading import read_statements
from ..rollup.cost import Reading
from .nodes import Node
from .prices import Price
from .scans import Scan, scans
from .sizes import Extent, Sizes


@dataclass(frozen=True)
class Usage:
    """All that the price of one statement depends on, but for sizes."""

    line: int
    scans: list[Scan]
    reading: Reading
    grouping_sets: int
    reads_once: bool  # as a multi-insert does
    writes: frozenset[str]

    def price(self, sizes: Sizes, node: Node, table: str = "") -> Price:
        """Of all that it reads, or of that table alone."""
        own = [scan for scan in self.scans if table in ("", scan.table)]
        each_scan = 0.0
        touched: dict[tuple[str, str, float], _Parts] = defaultdict(lambda: defaultdict(set))
        for scan in own:
            read = sizes.read(scan, node)
            for column, size in sizes.scanned_bytes(scan).items():
                each_scan += size * read.days
                touched[scan.table, column, size][read.extent] |= read.partitions
        once = sum(size * _days(parts) for (_, _, size), parts in touched.items())
        read_bytes, complexity = once if self.reads_once else each_scan, self.reading.complexity
        return Price(read_bytes, read_bytes * complexity, once * complexity, complexity)


_Parts = dict[Extent, set[int]]


def _days(parts: _Parts) -> float:
    return max(sum(extent.shares[at] for at in read) for extent, read in parts.items())


def usages(sql: str, catalog: Catalog) -> list[Usage]:
    """One for each statement that runs a query."""
    found, catalog = [], catalog.for_script()
    for parsed in read_statements(sql):
        if statements.query_trees(parsed.tree):
            found.append(with_room(partial(_usage, parsed.line, parsed.tree, catalog)))
        catalog.learn(parsed.sql, parsed.tree)
    return found


def price_of(used: Iterable[Usage], sizes: Sizes, node: Node) -> Price:
    return sum((usage.price(sizes, node) for usage in used), Price())


def _usage(line: int, tree: statements.Statement, catalog: Catalog) -> Usage:
    is_multi_insert = isinstance(tree, statements.Inserts) and tree.source is not None
    sets = max(map(count_sets, statements.find_all(tree, exp.Group)), default=1)
    writes = frozenset(map(catalog.full_name, statements.written_tables(tree)))
    return Usage(
        line, scans(tree, catalog), Reading.of(tree, catalog), sets, is_multi_insert, writes
    )
