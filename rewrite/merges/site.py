"""What a merge rule is told about one query, and how it changes the statement."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from ...core import InputError, Schema
from ...core.layout import lines
from ...core.runner import SUBSCRIPTION
from ...core.text import comment
from ...dialect import statements
from ...dialect.lexer import folded, tokens
from ...dialect.scopes import Scopes, own_relations
from ...dialect.spans import clauses, span
from ...rollup.cost import Reading, bill_factor
from ..context import AUTO, Context
from ..draft import Draft, Merge, start_of
from ..edits import Edits, comments
from ..forms import Forms
from ..rules.plain import check_cheap_totals
from ..steps import Steps
from ..trees import (
    LeftAloneError,
    columns,
    conjuncts,
    distinct_counts,
    has_aggregate,
    is_grouped,
    set_sizes,
    shown,
)
from .arm import Arm, Candidate
from .one_scan import OneScan
from .partitions import Partitions
from .sources import query_of, source_form, tables_under
from .spellings import spellings


@dataclass(frozen=True)
class Group:
    """Arms that have one FROM and use the same aliases for it."""

    arms: Sequence[Arm]
    partitions: Partitions


class Site:
    """`declined` has reasons, by line."""

    def __init__(self, query: exp.Expr, draft: Draft, context: Context) -> None:
        self.query, self._draft, self.context = query, draft, context
        self.scopes, self.edits = Scopes(draft.tree, context.catalog.find), Edits(draft.sql)
        self._visible, self._copyable = draft.steps_at(query), draft.copyable_steps(query)
        self.merges: list[Merge] = []
        # By where each merged arm ends: where the comments on its merge go, and its number.
        self._arms_by_end: dict[int, tuple[int, int]] = {}
        self._headings: dict[int, str] = {}
        self.declined: dict[int, str] = {}

    @cached_property
    def steps(self) -> Steps:
        return Steps(self.scopes.statement, self.edits)

    def groups(self, places: Sequence[exp.Expr]) -> list[Group]:
        """Those of these queries and relations that count keys over the same FROM."""
        by_source: dict[Hashable, dict[Candidate, exp.Expr]] = {}
        for place in places:
            if not (select := query_of(place, self._copyable)):
                continue
            spelled = list(filter(is_grouped, spellings(select, self._copyable, self.context)))
            counts_keys = any(distinct_counts(one) or set_sizes(one) for one in spelled)
            candidate = Candidate(place, self._draft.line_of(self._counting(select)), counts_keys)
            for one in spelled:
                by_source.setdefault(source_form(one), {}).setdefault(candidate, one)
        found: list[Group] = []
        taken: set[Candidate] = set()
        for spelled_alike in sorted(by_source.values(), key=len, reverse=True):
            free = {one: select for one, select in spelled_alike.items() if one not in taken}
            if len(free) > 1 and any(one.counts_keys for one in free):
                groups = list(self._groups(self._arms(free)))
                taken.update(arm.candidate for group in groups for arm in group.arms)
                found += groups
        return found

    def gaining(self, group: Group, arms: Sequence[Arm]) -> list[list[Arm]]:
        """The sets of these arms that are worth one scan. A plan that is asked for takes all."""
        sets = [list(arms)]
        if self.context.options.plan == AUTO:
            sets, reasons = group.partitions.gaining(arms)
            for arm, reason in reasons.items():
                self.declined[arm.candidate.line] = f"not merged {reason}"
        return [one for one in sets if len(one) > 1 and any(a.candidate.counts_keys for a in one)]

    def decline(self, candidate: Candidate, reason: object) -> None:
        self.declined.setdefault(candidate.line, f"not merged, since {reason}")

    def add(self, scan: OneScan, what: str, reader: exp.Expr, heading: str = "") -> None:
        """`reader` is the user's query that will read the merge, below the comment `heading`."""
        arm_lines = [arm.candidate.line for arm in scan.arms]
        step = self.steps.renderer.name(scan.step)
        self._headings[start_of(reader)] = comment(heading)
        for number, arm in enumerate(scan.arms, 1):
            self._arms_by_end[span(arm.candidate.place)[1]] = start_of(reader), number
        self.merges.append(Merge(arm_lines, what, self._tables(scan.arms[0]), step))

    def result(self) -> Draft | None:
        """The statement with the merges made, unless that passes a limit or raises the bill."""
        before, catalog = self._draft, self.context.catalog
        steps = self.steps.renderer.take_steps()
        lost = comments(before.sql) - comments(f"{self.edits.text()}\n{steps}")
        self.steps.place(steps, self.query)
        self.steps.write()
        self._keep_comments(lost)
        line = self.merges[0].lines[0]
        try:
            after = before.edited(self.edits, self.merges)
        except InputError as error:  # a limit on nesting or on steps
            self.declined[line] = f"not merged, since the result would pass a limit: {error}"
            return None
        if self.context.options.plan == AUTO and catalog.billing != SUBSCRIPTION:
            factor = bill_factor(
                Reading.of(before.tree, catalog), [Reading.of(after.tree, catalog)]
            )
            if factor > 1:
                cost = f"that would multiply the pay-as-you-go bill by {factor:.3g}"
                self.declined[line] = f"not merged, since {cost}"
                return None
        return after

    def _keep_comments(self, lost: Counter[str]) -> None:
        """Those that went with the arms stand where the arms stood, under each arm's number."""
        edits, ends, previous_end = self.edits, sorted(self._arms_by_end), 0
        by_arm: dict[tuple[int, int], list[str]] = {}
        for token in tokens(edits.original) if lost else ():
            text = " ".join(token.text.split())
            if lost[text] and edits.new_position(token.start) is None:
                lost[text] -= 1
                # A comment at the end of a line is about what precedes it.
                about = previous_end if edits.line_before(token.start).strip() else token.start
                end = next((end for end in ends if end >= about), ends[-1])
                by_arm.setdefault(self._arms_by_end[end], []).append(text)
            previous_end = token.end
        for (start, number), texts in by_arm.items():
            edits.insert_lines(start, lines(f"-- From arm {number}:", *texts))
        for start, heading in self._headings.items():
            if heading:
                edits.insert_lines(start, heading)

    def _counting(self, select: exp.Expr) -> exp.Expr:
        """The SELECT that groups, under any that only pass its rows on."""
        sources = own_relations(select)
        if is_grouped(select) or len(sources) != 1:
            return select
        inner = query_of(sources[0], self._copyable)
        return self._counting(inner) if inner else select

    def _find(self, table: str) -> Schema | None:
        return None if table in self._visible else self.context.catalog.find(table)

    def _tables(self, arm: Arm) -> list[str]:
        steps = {name: step.this for name, step in self._visible.items()}
        return list(dict.fromkeys(tables_under(arm.select, steps)))

    def _arms(self, selects: dict[Candidate, exp.Expr]) -> list[Arm]:
        arms: list[Arm] = []
        for candidate, select in selects.items():
            try:
                arm = Arm(candidate, select, self._find)
                if self.context.options.plan == AUTO:
                    check_cheap_totals(arm.aggregation)
                arms.append(arm.with_aliases_of(arms[0]) if arms else arm)
            except LeftAloneError as error:
                self.decline(candidate, error)
        return arms

    def _groups(self, arms: Sequence[Arm]) -> Iterator[Group]:
        """A subquery can only be a condition of the whole scan, so arms must share theirs."""
        if len(arms) < 2:
            return
        forms = Forms(*(arm.select for arm in arms))
        partitions = Partitions(arms, self._tables(arms[0]), self.context.catalog)
        by_subqueries: dict[frozenset[int], list[Arm]] = {}
        for arm in arms:
            if test := self._outer_pruning(arm, partitions):
                self.decline(
                    arm.candidate, f"{shown(test)} outside it might then prune no partitions"
                )
                continue
            subqueries = frozenset(forms(test) for test in arm.filters if test.find(exp.Query))
            by_subqueries.setdefault(subqueries, []).append(arm)
        for alike in by_subqueries.values():
            if len(alike) > 1:
                yield Group(alike, partitions)
            elif len(by_subqueries) > 1:
                self.decline(alike[0].candidate, "the SELECTs' filters have different subqueries")

    def _outer_pruning(self, arm: Arm, partitions: Partitions) -> exp.Expr | None:
        """A filter outside the arm that an engine may push down to its partitions."""
        names = {
            folded(name)
            for name, item in zip(arm.names, arm.items, strict=True)
            if partitions.picks(item) and not has_aggregate(item)
        }
        for test in self._outer_filters if names else ():
            used = columns(test)
            if len(used) == 1 and (folded(used[0].name) in names or partitions.picks(test)):
                return test
        return None

    @cached_property
    def _outer_filters(self) -> list[exp.Expr]:
        tests: list[exp.Expr] = []
        pending, seen = [self.query], set()
        while pending:
            node = pending.pop()
            if id(node) in seen:
                continue
            seen.add(id(node))
            filters = [where.this for where in clauses(node, "where")]
            filters += [on for join in clauses(node, "joins") for on in clauses(join, "on")]
            tests += [test for one in filters for test in conjuncts(one)]
            if isinstance(node, exp.CTE):
                pending += self.scopes.readers(node)
            elif node.parent:
                pending.append(node.parent)
            else:  # the branches of a multi-insert read its source
                pending += statements.query_trees(self.scopes.statement)
        return tests
