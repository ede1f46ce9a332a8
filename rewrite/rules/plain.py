"""Groups by the cell and the key, with a flag for each condition, and then counts rows."""

from ...core.query import Select, WithStep
from ..aggregation import Aggregation
from ..context import AUTO, PLAIN, Context, Plan
from ..trees import LeftAloneError, shown


def plain_plan(aggregation: Aggregation, context: Context) -> Plan | None:
    if context.options.plan == AUTO:
        check_cheap_totals(aggregation)
        if not _gains(aggregation):
            return None
    elif context.options.plan != PLAIN:
        return None

    def counts(rows: Select) -> WithStep:
        keys = aggregation.cell_keys(rows)
        cells, step = keys.cells, keys.step()
        has_sets = bool(cells.grouping.dimensions)
        if has_sets:
            step = WithStep(
                "set_keys",
                "One row for each key in each cell of each grouping set.",
                cells.parts(step, keys.merged_flags, keys.key_columns),
            )
        counted = {name: f"COUNT(IF({test}, 1, NULL))" for name, test in keys.tests.items()}
        comment = "A key is now in one row of each cell, so counting rows counts keys."
        return WithStep("counts", comment, cells.added(step, counted, has_id=has_sets))

    return Plan(PLAIN, aggregation, counts)


def _gains(aggregation: Aggregation) -> bool:
    """docs/rewrite.md has the measurements behind this."""
    counts, keys = len(aggregation.counts), len(aggregation.keys)
    # Without this plan, a merge's rows are copied for each count, and each DISTINCT is billed.
    if aggregation.is_merged:
        return counts > 1
    return counts >= max(2 * keys, keys + 2)


def check_cheap_totals(aggregation: Aggregation) -> None:
    for name, total in aggregation.totals.items():
        if total.distinct or total.function in ("MEDIAN", "PERCENTILE"):
            call = shown(aggregation.calls[name])
            raise LeftAloneError(f"{call} would cost more in a new plan than the counts save")
