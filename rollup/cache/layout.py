"""The names and columns of a cache's tables.

The cache itself has a partition for each day, with that day's rows and one marker row. The marker
lets an overwrite empty a day, and records what the day was made from.
"""

from collections.abc import Iterable, Mapping, Sequence

from ...core import Schema, Step, TableName, identifier
from ...core.ddl import create_table
from ...core.names import Names
from ...core.query import Condition, Select
from ...core.settings import DECIMAL_SETTINGS, TYPE_SETTINGS
from ...core.text import aliased
from ..cell_keys import CellKeys
from ..grouping import Grouping
from ..measure import Measure
from .need import BITMAPS, Need, Stored, Total

ROW_COUNT = "cached_rows"  # how many rows of the source a stored row stands for
SEEN = "cached_seen"  # in a marker, the source's stamp or ''. It is NULL in other rows
SHARD = "cached_shard"
NUMBERING = "cached_numbering"  # in a marker, names the statement that numbered the day's keys
# The list of a night's days.
NIGHT, IS_STALE = "cached_night", "cached_is_stale"
# The numbering, which has one partition.
PART, KEY, DENSE_ID = "cached_part", "cached_key", "cached_id"
LAST_DAY, FREE_ID = "cached_last_day", "cached_free_id"
NEW_KEY = "cached_new_key"  # the key again if it was just seen, so that few bytes find those
OWN_COLUMNS = (
    *(ROW_COUNT, SEEN, SHARD, NUMBERING, NIGHT, IS_STALE),
    *(PART, KEY, DENSE_ID, LAST_DAY, FREE_ID, NEW_KEY),
)

ONLY_PART = f"{identifier(PART)} = 'all'"
_OLD_TYPES = ("BIGINT", "BOOLEAN", "DATETIME", "DECIMAL", "DOUBLE", "STRING")


class Layout:
    """`cells`, `totals` and `keys` are by their columns' names.

    Every statement that writes one of the tables also names a column that only that table has. So
    it fails on somebody else's table of that name.
    """

    def __init__(self, need: Need, name: str) -> None:
        self.need, self.day = need, need.day.sql
        self.cache, self.nights = TableName((name,)), TableName((f"{name}_nights",))
        self.numbering = TableName((f"{name}_keys",))
        self.has_bitmaps = need.kind == BITMAPS
        whole = [cell.columns[0] for cell in (need.day, *need.cells) if cell.is_column]
        names = Names([*OWN_COLUMNS, *whole])

        def named(part: Stored | Total, what: str) -> str:
            return names.fresh("_".join(["cached", what, *part.columns[:1]])[:60])

        self.cells = {
            cell.columns[0] if cell.is_column else named(cell, "of"): cell for cell in need.cells
        }
        self.totals = {named(one, one.measure.function.lower()): one for one in need.totals}
        self.keys = {named(key, "ids"): key for key in need.keys if self.has_bitmaps}

    @property
    def value_types(self) -> dict[str, str]:
        """The columns that both kinds of cache have."""
        cells = {name: cell.type for name, cell in self.cells.items()}
        return cells | {ROW_COUNT: "BIGINT"} | {name: t.type for name, t in self.totals.items()}

    @property
    def key_type(self) -> str:
        """All keys share one numbering."""
        return "BIGINT" if all(key.type == "BIGINT" for key in self.keys.values()) else "STRING"

    @property
    def schemas(self) -> dict[TableName, Schema]:
        day = {self.need.day.columns[0]: self.need.day.type}
        nights = Schema(day | {IS_STALE: "BOOLEAN"}, {NIGHT: "STRING"})
        if not self.has_bitmaps:
            return {
                self.cache: Schema(self.value_types | {SEEN: "STRING"}, day),
                self.nights: nights,
            }
        marker = {SEEN: "STRING", NUMBERING: "STRING"}
        bitmaps = {SHARD: "BIGINT"} | dict.fromkeys(self.keys, "BINARY")
        entry = {KEY: self.key_type, DENSE_ID: "BIGINT", LAST_DAY: self.need.day.type}
        entry |= {FREE_ID: "BIGINT", NEW_KEY: self.key_type}
        return {
            self.cache: Schema(self.value_types | bitmaps | marker, day),
            self.nights: nights,
            self.numbering: Schema(entry | day | marker, {PART: "STRING"}),
        }

    def cell_keys(self, days: Sequence[Condition], *, with_cells: bool) -> CellKeys:
        """The source's keys on those days. With cells come the totals, under their own names."""
        dimensions = {self.need.day.columns[0]: self.day}
        measures = {name: Measure("COUNT", (key.sql,), True) for name, key in self.keys.items()}
        if with_cells:
            dimensions |= {name: cell.sql for name, cell in self.cells.items()}
            measures[ROW_COUNT] = Measure("COUNT")
            measures |= {name: total.measure for name, total in self.totals.items()}
        rows = Select([], self.need.source, where=days)
        return CellKeys(rows, dimensions, Grouping.of([], "plain"), measures)

    def one_key(self, cell_keys: CellKeys) -> str:
        """A row of that step has at most one of the keys."""
        casts = [f"CAST({column} AS {self.key_type})" for column in cell_keys.key_columns]
        return casts[0] if len(casts) == 1 else f"COALESCE({', '.join(casts)})"

    def creates(self, lifecycle: int) -> list[Step]:
        purposes = {
            self.cache: "the stored days",
            self.nights: "the days that each night found stale",
            self.numbering: "the keys' dense IDs",
        }
        steps = []
        for table, schema in self.schemas.items():
            about = f"cache of {self.need.table}: {purposes[table]}. Safe to drop."
            sql = create_table(table, schema, about, lifecycle)
            steps.append(Step(f"Create {table.plain}", sql, _settings_for(schema)))
        return steps


def filled(columns: Iterable[str], values: Mapping[str, str]) -> list[str]:
    """An item for each of a table's columns: its value, or else a NULL with its name."""
    return [aliased(values.get(name, "NULL"), name) for name in columns]


def _settings_for(schema: Schema) -> dict[str, str]:
    types = {*schema.columns.values(), *schema.partition_columns.values()}
    settings = {} if types.issubset(_OLD_TYPES) else dict(TYPE_SETTINGS)
    if any(type_.startswith("DECIMAL(") for type_ in types):
        settings |= DECIMAL_SETTINGS
    return settings
