"""Numbers the keys, makes bitmaps of the finest cells, and unites them for each grouping set."""

import re

from ...core.query import Select, WithStep
from ...dialect.scopes import UNKNOWN
from ..aggregation import Aggregation
from ..context import AUTO, BITMAP, Context, Plan
from ..settings import obstacles_to
from ..trees import LeftAloneError, columns, shown
from .plain import check_cheap_totals

# There are no statistics, so a column's name has to say whether it has very many values.
_MANY_VALUES = re.compile(
    r"""(?ix) ( (?<!pa) (?<!val) id
    | (^|_) ( no | key | sn | sku | spu | url | uri | ip | imei | idfa | cookie | phone | mobile
            | email | keyword | query | title | time | timestamp | ts
            | (user|member|buyer|seller|customer|item|product|goods|shop|store)
              (_?(name|code|nick))?
    ) ) $"""
)
_FEW_VALUES = re.compile(
    r"(?i)(^|_)(app|area|biz|bu|cat|cate|category|channel|city|country|dept|grade|industry|level|os"
    r"|platform|prov|province|region|scene|site|source|status|type)\d*_?(id|no|key)$"
)
# The vendor does not say that these can be sorted, which ranking needs.
_UNSORTED = ("ARRAY", "MAP", "STRUCT", "BINARY", "JSON")


def bitmap_plan(aggregation: Aggregation, context: Context) -> Plan | None:
    options = context.options
    if options.plan != BITMAP and not (options.plan == AUTO and _gains(aggregation)):
        return None
    families = {text: aggregation.family(text) for key in aggregation.keys for text in key}
    for text, family in sorted(families.items()):
        if family in _UNSORTED:
            key = shown(aggregation.forms.node(text))
            raise LeftAloneError(f"{key} is of the type {family}, which cannot be numbered")

    def counts(rows: Select) -> WithStep:
        return options.ranks.counts(aggregation.cell_keys(rows), families)

    note = ""
    sums = (total for total in aggregation.totals.values() if total.is_whole)
    if any(aggregation.family(total.arguments[0]) == UNKNOWN for total in sums):
        note = "a SUM of unknown type cannot use partial sums, which costs more (give --ddl)"
    settings = options.ranks.bitmaps.settings(options.python)
    obstacles = obstacles_to(settings, aggregation.scopes.statement, context)
    return Plan(BITMAP, aggregation, counts, note, settings, obstacles)


def _gains(aggregation: Aggregation) -> bool:
    """docs/rewrite.md has the measurements behind this."""
    grouping = aggregation.grouping
    # Bitmaps are made for the finest cells, and they pay only if many sets reuse them.
    if len(grouping.ids) < max(4, 2 * len(grouping.dimensions)):
        return False
    check_cheap_totals(aggregation)
    for column in columns(*aggregation.dimensions.values()):
        if _MANY_VALUES.search(column.name) and not _FEW_VALUES.search(column.name):
            raise LeftAloneError(
                f"{shown(column)} looks like an ID, so bitmaps would be too many and too small "
                "(if it is not, give --plan bitmap)"
            )
    return True
