"""Rules that make several scans one, before any plan is chosen. They are tried in this order.

A rule is given a query, and makes its edits through the `Site`. It leaves one ordinary aggregation
in a WITH step, which the plans then take as they would take a user's.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from ...dialect import statements
from ..context import Context
from ..draft import Draft
from ..steps import anchor_for
from ..trees import LeftAloneError, in_expression
from .joined import merge_joined
from .side_by_side import merge_side_by_side
from .site import Site
from .union import merge_union

MERGES = (merge_union, merge_joined, merge_side_by_side)


def merged(draft: Draft, context: Context) -> Draft:
    """With every merge that the rules find. Outer queries go first, so that copies merge whole."""
    if sum(bool(select.args.get("from_")) for select in draft.selects) < 2:
        return draft
    while True:
        declined: dict[int, str] = {}
        for query in _queries(draft.tree):
            site = Site(query, draft, context)
            if result := _merged_at(site):
                draft = result
                break
            declined |= site.declined
        else:
            taken = {line for merge in draft.merges for line in merge.lines}
            return replace(draft, declined={n: declined[n] for n in declined if n not in taken})


def _queries(statement: statements.Statement) -> Iterator[exp.Expr]:
    # A branch of a multi-insert has no FROM, and can have none.
    is_multi_insert = isinstance(statement, statements.Inserts) and statement.source
    for tree in reversed(statements.query_trees(statement)):
        for query in tree.find_all(exp.Select, exp.Union):
            is_branch = is_multi_insert and query is tree and not query.args.get("from_")
            if not is_branch and not in_expression(query):
                yield query


def _merged_at(site: Site) -> Draft | None:
    with suppress(LeftAloneError):
        anchor_for(site.query, site.scopes.statement)
        for rule in MERGES:
            rule(site)
            if site.merges:
                return site.result()
    return None
