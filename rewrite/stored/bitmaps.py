"""Plans the distinct counts that `totals` wrote as counts of stored bitmaps with their shards."""

from dataclasses import replace
from functools import partial

from sqlglot import exp

from ...core import identifier, literal
from ...core.query import Select, WithStep
from ...core.text import aliased, column_name
from ...dialect.parser import parse_statement
from ...dialect.scopes import Scopes
from ...rollup.backend import Bitmaps
from ...rollup.cache.layout import SHARD
from ...rollup.cell_bitmaps import exploded
from ...rollup.cube import Cells, count_bitmaps
from ...rollup.measure import Measure
from ...rollup.merging import merged
from ..aggregation import Aggregation
from ..edits import Edits
from ..splice import splice
from ..statement import aggregations
from ..steps import Steps
from ..trees import LeftAloneError, distinct_counts, shown


def plan_bitmaps(sql: str, bitmaps: Bitmaps) -> str:
    tree = parse_statement(sql)
    scopes, steps = Scopes(tree), Steps(tree, Edits(sql))
    for select in aggregations(tree):
        if any(map(_is_of_bitmaps, distinct_counts(select))):
            aggregation = Aggregation(select, scopes)
            steps.place(splice(aggregation, partial(_counts, aggregation, bitmaps), steps), select)
    steps.write()
    return steps.edits.text()


def _is_of_bitmaps(call: exp.Expr) -> bool:
    last = call.expressions[0].expressions[-1]
    return isinstance(last, exp.Column) and last.name.startswith(SHARD)


def _counts(aggregation: Aggregation, bitmaps: Bitmaps, rows: Select) -> WithStep:
    grouping = aggregation.grouping
    # `totals` has already given each its type.
    totals = {name: replace(one, is_whole=False) for name, one in aggregation.totals.items()}
    for name, call in aggregation.calls.items():
        is_combined = (
            totals[name].combiner if name in totals else _has_shard(aggregation.counts[name])
        )
        if not is_combined:
            raise LeftAloneError(f"{shown(call)} cannot be worked out beside stored bitmaps")
    keys = [identifier(name) for name in aggregation.dimensions if name not in grouping.dimensions]
    cells = Cells(grouping, totals, keys, empty_total=True)
    source = _by_count(aggregation, rows, cells)
    is_single = len(aggregation.counts) == 1
    if grouping.dimensions:
        by = cells.columns if is_single else [*cells.columns, "`id_column`"]
        comment = "Unites the days, so that each grouping set reads a cell only once."
        source = WithStep("merged", comment, merged(bitmaps, Select(by, source), totals))
    counts = {name: "" if is_single else name for name in aggregation.counts}
    return count_bitmaps(bitmaps, cells, counts, source)


def _has_shard(count: Measure) -> bool:
    return column_name(count.arguments[-1]).startswith(SHARD)


def _by_count(aggregation: Aggregation, rows: Select, cells: Cells) -> WithStep:
    """Every row goes to the widest count, with its totals, so that no cell is lost."""
    counts = dict(sorted(aggregation.counts.items(), key=lambda one: bool(one[1].conditions)))
    first, *others = counts
    shards = {count.arguments[-1] for count in counts.values()}
    if len(shards) > 1:
        raise LeftAloneError("it counts the bitmaps of two joined reads together")
    values = {name: aggregation.forms.text(key) for name, key in aggregation.dimensions.items()}
    values["shard"] = shards.pop()
    bitmaps = {name: count.when_taken(count.arguments[0]) for name, count in counts.items()}
    values |= bitmaps if others else {"ids": bitmaps[first]}
    values |= {name: one.when_taken(one.arguments[0]) for name, one in cells.totals.items()}
    stored = WithStep(
        "stored_rows",
        "The stored cells, with the bitmap that each count takes from them.",
        replace(rows, items=[aliased(value, name) for name, value in values.items()]),
    )
    if not others:
        return stored
    picks = " ".join(f"WHEN {literal(name)} THEN {identifier(name)}" for name in counts)
    items = [*cells.columns, "`shard`", "`id_column`", f"CASE `id_column` {picks} END AS `ids`"]
    for column in map(identifier, cells.totals):
        items.append(f"IF(`id_column` = {literal(first)}, {column}, NULL) AS {column}")
    names = [f"IF({identifier(name)} IS NULL, NULL, {literal(name)})" for name in others]
    view = exploded([literal(first), *names])
    query = Select(items, stored, joins=[view], where=["`id_column` IS NOT NULL"])
    return WithStep("cell_bitmaps", "A row for each count that takes a cell's bitmap.", query)
