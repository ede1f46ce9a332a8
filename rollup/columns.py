"""The names of the columns that results have, and that generated SQL puts beside a user's."""

from collections.abc import Iterable

GROUPING_ID = "grouping_id"
GROUPING_NAMES = "grouping_id_of"
RETENTION = ("cohort_ds", "offset_days", "cohort_size", "retained")
RESERVED_NAMES = frozenset(
    {GROUPING_ID, "dense_id", "source_key", "id_column", "shard", "ids", "uv"}
)
JOB_COLUMNS = RESERVED_NAMES | {
    *("ds", "row_kind", "day_ids", "format_version", "layout", "revision", "source_rows"),
    *("result_ds", "window_name", "window_days", "days_present", "found_in", GROUPING_NAMES),
}


def uv_column(id: str) -> str:
    return f"{id}_uv"


def mark_columns(id: str) -> tuple[str, str]:
    """Where a day keeps the size of the ID's dictionary, and its digest."""
    return f"{id}_highest_id", f"{id}_digest"


def marked_ids(columns: Iterable[str]) -> list[str]:
    """The ID columns that have marks in a table with these columns."""
    suffix = mark_columns("")[0]
    return [name.removesuffix(suffix) for name in columns if name.endswith(suffix)]


def partition_name(column: str) -> str:
    """A column's name may have letters that a partition's may not."""
    return column if column.isascii() else column.encode().hex()
