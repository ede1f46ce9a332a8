"""Numbers the keys of a source that a dictionary has not seen."""

from ..core import Script, Step, TableName
from ..core.query import Join, Select, WithStep
from ..core.render import render
from ..core.settings import SQL_MODE
from ..core.text import BIZDATE
from .batches import sound_size
from .dictionary import Dictionary, Keys
from .sealing import DEFAULT_BUCKETS, write_batch


def densify(
    source: str | TableName,
    key: str,
    key_type: str,
    dictionary: str | TableName,
    where: str | None = None,
    buckets: int = DEFAULT_BUCKETS,
    batch: str = BIZDATE,
) -> Script:
    """The script that creates `dictionary` if need be, and adds the new keys of `source` to it."""
    target = Dictionary.of(dictionary, key_type)
    numbering = number(target, Keys.of(source, key, where), batch, buckets)
    # A statement cannot see a writer that commits while it runs. The next statement can.
    check = Step(f"Check that {target.table.plain} had no other writer", render(sound_size(target)))
    return Script((target.create(), numbering, check), SQL_MODE)


def number(dictionary: Dictionary, keys: Keys, batch: str, buckets: int = DEFAULT_BUCKETS) -> Step:
    """Adds a batch whose name starts with the label `batch`. No earlier batch changes."""
    source_rows = WithStep(
        "source_rows",
        "Read the source's keys.",
        Select([f"{dictionary.as_key(keys.key)} AS `key`"], keys.table, where=[keys.condition]),
        users_sql=[keys.key, keys.condition],
    )
    source_keys = WithStep(
        "source_keys",
        "Keep each key once.",
        Select(["`key`"], source_rows, where=["`key` IS NOT NULL"], group_by=["`key`"]),
    )
    unknown = Join(dictionary.entries(), "k", ["s.`key` = k.`key`"], "LEFT ANTI")
    new_keys = WithStep(
        "new_keys",
        "Keep the keys that the dictionary lacks.",
        Select(["s.`key`"], source_keys, "s", joins=[unknown]),
    )
    size = sound_size(dictionary, adding=True)
    issued = WithStep("issued", "Count the dense IDs that are taken.", size)
    return write_batch(dictionary, new_keys, issued, batch, buckets)
