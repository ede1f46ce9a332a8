"""Checks that a dictionary is one to one, from 1, with no gaps."""

from ..core import Step
from ..core.guards import fail_if
from ..core.query import Join, Select, WithStep
from ..core.render import render
from .dictionary import Dictionary


def audit(dictionary: Dictionary, *, fail: bool = False) -> Step:
    """One row: `entries`, `highest_id`, and three counts of faults that are 0 when all is well.

    With `fail`, a fault fails the job instead, which stops whatever a scheduler runs next.
    """
    # Two levels of GROUP BY keep COUNT(DISTINCT)'s single reducer out of the plan.
    entries, uses = dictionary.entries(), "COUNT(*) AS `uses`"
    each_key = Select([uses], entries, where=["`key` IS NOT NULL"], group_by=["`key`"])
    each_id = Select(["`dense_id`", uses], entries, group_by=["`dense_id`"])
    key_totals = WithStep(
        "key_totals",
        "Count the repeated keys.",
        Select(["COALESCE(SUM(`uses` - 1), 0) AS `repeated_keys`"], each_key, "each_key"),
    )
    of_ids = [
        "COALESCE(SUM(`uses`), 0) AS `entries`",
        "COUNT(IF(`dense_id` >= 1, 1, NULL)) AS `distinct_ids`",
        "COALESCE(MAX(`dense_id`), 0) AS `highest_id`",
    ]
    id_totals = WithStep("id_totals", "Count the dense IDs.", Select(of_ids, each_id, "each_id"))
    found = [
        "i.`entries`",
        "i.`highest_id`",
        "k.`repeated_keys`",
        "i.`entries` - i.`distinct_ids` AS `repeated_ids`",
        "i.`highest_id` - i.`distinct_ids` AS `missing_ids`",
    ]
    findings = WithStep(
        "findings",
        "A sound dictionary has nothing repeated or missing.",
        Select(found, id_totals, "i", [Join(key_totals, "k")], hint="MAPJOIN(k)"),
    )
    faults = ["`repeated_keys`", "`repeated_ids`", "`missing_ids`"]
    verdict = fail_if(
        " OR ".join(f"{fault} <> 0" for fault in faults),
        f"The dictionary {dictionary.table.plain} has repeated keys, repeated dense IDs or gaps. "
        "docs/densify.md says how to mend it after two writers. Otherwise restore it.",
    )
    report = Select(
        ["`entries`", "`highest_id`", *faults], findings, where=[verdict if fail else ""]
    )
    return Step(f"Audit the dictionary {dictionary.table.plain}", render(report))
