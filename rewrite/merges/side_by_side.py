"""Merges the subqueries of a SELECT with no FROM, each of which gives one figure."""

from sqlglot import exp

from ...core.text import quoted
from ...dialect.scopes import output_name
from ...dialect.spans import span
from ..trees import bare, own_nodes
from .one_scan import OneScan
from .site import Site


def merge_side_by_side(site: Site) -> None:
    select = site.query
    parts = {name for name, part in select.args.items() if part}
    if type(select) is not exp.Select or not parts <= {"expressions", "with_"}:
        return
    places = [
        node
        for node in own_nodes(*select.expressions)
        if isinstance(node, exp.Subquery) and not isinstance(node.parent, exp.In | exp.Exists)
    ]
    for group in site.groups(places):
        figures = [
            arm
            for arm in group.arms
            if arm.is_total and len(arm.items) == 1 and not arm.select.args.get("having")
        ]
        for arms in site.gaining(group, figures):
            scan = OneScan(arms, group.partitions.picks)
            site.add(scan, "subqueries side by side", select)
            _read_figures(site, scan)
            return


def _read_figures(site: Site, scan: OneScan) -> None:
    edits, items = site.edits, site.query.expressions
    for arm, (text,) in zip(scan.arms, scan.items, strict=True):
        place = arm.candidate.place
        text = text if isinstance(arm.items[0], exp.Anonymous) else f"({text})"
        edits.replace(span(place), text)
        for position, item in enumerate(items):
            if bare(item) is place:
                edits.replace(span(item), f"{text} AS {quoted(output_name(item, position))}")
    new_line = f"\n{edits.margin(span(site.query)[0])}"
    edits.insert(span(items[-1])[1], f"{new_line}FROM {site.merges[-1].step}")
