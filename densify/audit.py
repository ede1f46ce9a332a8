"""Checks that a dictionary is one to one, from 1, with no gaps."""

from ..core import Step
from ..core.clauses import select, where, with_steps
from ..core.guards import fail_if
from .dictionary import Dictionary


def audit(dictionary: Dictionary, *, fail: bool = False) -> Step:
    """One row: `entries`, `highest_id`, and three counts of faults that are 0 when all is well.

    With `fail`, a fault fails the job instead, which stops whatever a scheduler runs next.
    """
    steps = {
        "entries": dictionary.entries(),
        # Two levels of GROUP BY keep COUNT(DISTINCT)'s single reducer out of the plan.
        "each_key": select(
            ["`key`", "COUNT(*) AS `uses`"],
            "FROM entries",
            "WHERE `key` IS NOT NULL",
            "GROUP BY `key`",
        ),
        "each_id": select(
            ["`dense_id`", "COUNT(*) AS `uses`"], "FROM entries", "GROUP BY `dense_id`"
        ),
        "key_totals": select(["COALESCE(SUM(`uses` - 1), 0) AS `repeated_keys`"], "FROM each_key"),
        "id_totals": select(
            [
                "COALESCE(SUM(`uses`), 0) AS `entries`",
                "COUNT(IF(`dense_id` >= 1, 1, NULL)) AS `distinct_ids`",
                "COALESCE(MAX(`dense_id`), 0) AS `highest_id`",
            ],
            "FROM each_id",
        ),
        "findings": select(
            [
                "i.`entries`",
                "i.`highest_id`",
                "k.`repeated_keys`",
                "i.`entries` - i.`distinct_ids` AS `repeated_ids`",
                "i.`highest_id` - i.`distinct_ids` AS `missing_ids`",
            ],
            "FROM id_totals i",
            "JOIN key_totals k ON 1 = 1",
            hint="MAPJOIN(k)",
        ),
    }
    faults = ["`repeated_keys`", "`repeated_ids`", "`missing_ids`"]
    verdict = fail_if(
        " OR ".join(f"{fault} <> 0" for fault in faults),
        f"The dictionary {dictionary.table.plain} has repeated keys, repeated dense IDs or gaps.",
    )
    report = select(
        ["`entries`", "`highest_id`", *faults], "FROM findings", where(verdict if fail else "")
    )
    return Step(f"Audit the dictionary {dictionary.table.plain}", with_steps(steps, report))
