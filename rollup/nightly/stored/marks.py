"""How a job tells that stored days fit a dictionary, without reading old keys.

A day's mark is the dictionary's size when it was stored, and the sum of the digests in the names of
its sealed batches. Entries in other batches are adopted: see old_formats.py.
"""

from collections.abc import Iterable
from dataclasses import replace

from ....core import identifier
from ....core.faults import FAULT, failing
from ....core.query import Join, Relation, Select, WithStep
from ....densify import Dictionary
from ....densify.batches import DIGEST, FIRST_ID, SEALED, TERM, batches, terms
from ...columns import mark_columns
from ..description.job import Job
from ..description.periods import ALL_DAYS, Period
from ..description.sections import Id
from .layout import dictionary_message
from .tables import IS_THIS_FORMAT


def misfits(job: Job, id: Id, records: Relation) -> Select:
    """The `ds` of each of `records` whose mark does not fit the ID's dictionary."""
    highest_id, digest = (f"r.{identifier(name)}" for name in mark_columns(id.column))
    found = f"COALESCE(SUM(IF(b.`first_id` <= {highest_id}, b.`digest`, 0)), 0)"
    too_few = f"COALESCE(SUM(b.`entries`), 0) < {highest_id}"
    differs = f"r.{IS_THIS_FORMAT} AND {found} <> {digest}\n    OR {too_few}"
    return Select(
        ["r.`ds`"],
        records,
        "r",
        [Join(batches(job.dictionary(id)), "b", kind="LEFT OUTER")],
        group_by=["r.`ds`", "r.`format_version`", highest_id, digest],
        having=[f"{highest_id} IS NOT NULL AND ({differs})"],
        hint="MAPJOIN(b)",
    )


def misfit_fault(job: Job, id: Id, records: Relation) -> Select:
    query = misfits(job, id, records)
    messages = {str(test): dictionary_message(job, id) for test in query.having}
    return replace(query, items=[FAULT], having=[failing(messages)])


def other_dictionaries(job: Job, ids: Iterable[Id], run: Period) -> list[Select]:
    """Faults unless the days outside `run` fit the dictionaries, so that Check can pass."""
    others = [ALL_DAYS.condition(), f"NOT ({run.condition()})", "`revision` > 0"]
    query = Select(["*"], job.table("days"), where=others)
    records = WithStep("other_days", "The records of the days that are not asked for.", query)
    return [misfit_fault(job, id, records) for id in ids]


def altered_batches(dictionary: Dictionary) -> Select:
    """The `first_id` of each sealed batch whose keys do not give the digest in its name."""
    hashed = Select(
        [FIRST_ID, DIGEST, f"SUM({TERM}) AS `found`"],
        terms(dictionary, SEALED),
        group_by=["`batch`"],
        having=["COUNT(`mixed`) = COUNT(*)"],
    )
    step = WithStep("batch_digests", "Add up the digest of each batch with no erased key.", hashed)
    return Select(["`first_id`"], step, where=["`found` <> `digest`"])
