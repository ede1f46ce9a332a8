"""How bitmaps are cut, and which functions work on them. Generators name no function."""

from dataclasses import dataclass

from ..core import InputError, literal
from ..core.settings import SQL_MODE, udf_settings
from ..core.text import function_prefix

DEFAULT_SHARD_WIDTH = 1 << 20
MAX_SHARD_WIDTH = 1 << 23  # its largest bitmap is 1 MB, which keeps buffers under 2 MB


@dataclass(frozen=True)
class Bitmaps:
    """Our own functions. Each takes NULL for an empty set."""

    shard_width: int = DEFAULT_SHARD_WIDTH
    function_prefix: str = ""

    def __post_init__(self) -> None:
        function_prefix(self.function_prefix)
        if not 1 <= self.shard_width <= MAX_SHARD_WIDTH:
            raise InputError(
                f"A shard cannot be {self.shard_width:,} dense IDs wide: expected 1 to "
                f"{MAX_SHARD_WIDTH} (2^23), so that buffers stay under MaxCompute's 2 MB."
            )

    def settings(self, python: str = "cp311") -> dict[str, str]:
        """The flags for statements that call the functions on cells of this width."""
        # A worker is handed a batch of rows at once. Keep a batch of full cells to 64 MB.
        cell_bytes = max(self.shard_width // 8, 1)
        return {
            **SQL_MODE,
            **udf_settings(python),
            "odps.sql.udf.python.memory": "1024",
            "odps.sql.executionengine.batch.rowcount": str(min(1024, (64 << 20) // cell_bytes)),
        }

    def shard(self, id: str) -> str:
        return f"COALESCE({id}, 0) DIV {self.shard_width}"

    def build(self, id: str) -> str:
        """An aggregate: the set of a group's IDs."""
        return self._call("bitmap_counter", id)

    def union(self, ids: str) -> str:
        """An aggregate: the union of a group's bitmaps."""
        return self._call("bitmap_merge", ids)

    def count(self, ids: str) -> str:
        """An aggregate: the size of that union."""
        return self._call("bitmap_merge_cardinality", ids)

    def size(self, ids: str) -> str:
        return self._call("bitmap_cardinality", ids)

    def combine(self, first: str, operation: str, second: str) -> str:
        """`operation` is "and", "or" or "andnot"."""
        return self._call(f"bitmap_{operation}", first, second)

    def combined_size(self, first: str, operation: str, second: str) -> str:
        return self._call(f"bitmap_{operation}_cardinality", first, second)

    def members(self, ids: str) -> str:
        """For a LATERAL VIEW: a row for each member."""
        return self._call("bitmap_explode", ids)

    def export(self, ids: str, format: str) -> str:
        return self._call("bitmap_export", ids, literal(format))

    def _call(self, function: str, *arguments: str) -> str:
        return f"{self.function_prefix}{function}({', '.join(arguments)})"


class NativeBitmaps(Bitmaps):
    """The service's RB_* functions, as far as their names are confirmed."""

    @staticmethod
    def refusal(task: str) -> str:
        return f'functions = "native" cannot {task}. Use a job with functions = "udf".'

    def settings(self, python: str = "cp311") -> dict[str, str]:
        return dict(SQL_MODE)

    def build(self, id: str) -> str:
        return f"RB_SERIALIZE(RB_BUILD_AGG({id}))"

    def union(self, ids: str) -> str:
        return f"RB_SERIALIZE(RB_OR_AGG(RB_DESERIALIZE({ids})))"

    def count(self, ids: str) -> str:
        return f"COALESCE(RB_OR_CARDINALITY_AGG(RB_DESERIALIZE({ids})), 0)"

    def size(self, ids: str) -> str:
        return f"IF({ids} IS NULL, 0, SIZE(RB_TO_ARRAY(RB_DESERIALIZE({ids}))))"

    def members(self, ids: str) -> str:
        return f"EXPLODE(RB_TO_ARRAY(RB_DESERIALIZE({ids})))"

    def combine(self, first: str, operation: str, second: str) -> str:
        raise InputError(self.refusal(f"combine two sets with {operation.upper()}"))

    def combined_size(self, first: str, operation: str, second: str) -> str:
        return self.combine(first, operation, second)

    def export(self, ids: str, format: str) -> str:
        raise InputError(self.refusal("export its bitmaps, whose format is not documented"))


BACKENDS = {"udf": Bitmaps, "native": NativeBitmaps}
