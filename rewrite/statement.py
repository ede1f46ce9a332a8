"""Merges one statement's repeated scans, and gives each aggregation the first plan that fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from sqlglot import exp

from ..core.query import Select
from ..core.runner import PAY_AS_YOU_GO, SUBSCRIPTION
from ..dialect import statements
from ..dialect.depth import with_room
from ..dialect.lexer import code
from ..dialect.parser import parse
from ..dialect.scopes import Scopes
from ..dialect.spans import span
from ..rollup.cost import HIGHEST_COMPLEXITY, Reading, bill_factor
from . import multi_insert
from .aggregation import Aggregation
from .context import AUTO, Context, Plan
from .decision import Decision
from .draft import Draft
from .edits import Edits
from .merges import merged
from .merges.spellings import respelled, respellings
from .reading import Parsed
from .rules import RULES
from .splice import moved_hint, splice
from .steps import Steps, anchor_for
from .trees import LeftAloneError, distinct_counts, is_windowed

MERGED = "merged"


@dataclass(frozen=True)
class Outcome:
    """`sql` may be several statements. `settings` are those that they need."""

    sql: str
    decisions: Sequence[Decision] = ()
    settings: dict[str, str] = field(default_factory=dict)
    statements: int = 1


def aggregations(statement: statements.Statement) -> list[exp.Select]:
    """The SELECTs with distinct counts, each after those that it holds."""
    found = filter(distinct_counts, statements.find_all(statement, exp.Select))
    return sorted(found, key=lambda select: (span(select)[1], -span(select)[0]))


def _with_declined(decisions: Sequence[Decision], declined: Mapping[int, str]) -> list[Decision]:
    """Adds each reason to the first decision on its line, or makes it a decision of its own."""
    found, reasons = [], dict(declined)
    for decision in decisions:
        reason = "; ".join(filter(None, [decision.reason, reasons.pop(decision.line, "")]))
        found.append(replace(decision, reason=reason))
    found += [Decision(line, "", reason) for line, reason in reasons.items()]
    return sorted(found, key=lambda decision: decision.line)


class _NoGainError(LeftAloneError): ...


def outcome_of(statement: Parsed, context: Context) -> Outcome:
    sql, tree = statement.sql, statement.tree
    if statement.error:
        reason = statement.error.removesuffix(".")
        return Outcome(sql, [Decision(statement.line, "", reason, is_error=True)])
    if statements.query_trees(tree):
        return with_room(lambda: _rewritten(statement, context))
    if ("COUNT", "DISTINCT") not in pairwise(word.key for word in code(sql) if word.key != "("):
        return Outcome(sql)
    reason = "mcbitmap does not rewrite this kind of statement"
    if isinstance(tree, statements.Unread):
        reason += f", which has `{tree.what}`"
    return Outcome(sql, [Decision(statement.line, "", reason)])


def _rewritten(statement: Parsed, context: Context) -> Outcome:
    draft = merged(Draft.of(statement), context)
    # Another spelling of a distinct count is changed only for the sake of a plan.
    texts = respellings(draft, context)
    while texts:
        planner = _Planner(statement, respelled(draft, texts), context)
        taken = {at: text for at, text in texts.items() if draft.lines[at] in planner.lines}
        if taken == texts:
            return planner.outcome()
        texts = taken
    return _Planner(statement, draft, context).outcome()


class _Planner:
    """Chooses plans for a draft. Their bill is compared with that of the user's own statement."""

    def __init__(self, original: Parsed, draft: Draft, context: Context) -> None:
        self._original, self._draft, self._tree = original, draft, draft.tree
        self._context = context
        self._scopes = Scopes(self._tree, context.catalog.find)
        self._plans: list[Plan] = []
        self._shared: statements.Inserts | None = None
        self._branches: dict[int, int] = {}  # their positions, by the id of their SELECT
        if isinstance(self._tree, statements.Inserts) and self._tree.source:
            self._shared = self._tree
            self._branches = {id(one.query): n for n, one in enumerate(self._tree.inserts)}
        self._declined = dict(draft.declined)  # with why a merged aggregation has no plan
        self._decisions = [one for select in aggregations(self._tree) for one in self._plan(select)]

    @property
    def lines(self) -> set[int]:
        """Those of the aggregations that have a plan."""
        return {decision.line for decision in self._decisions if decision.plan}

    def outcome(self) -> Outcome:
        decisions = _with_declined([*self._merge_decisions(), *self._decisions], self._declined)
        if not (self._plans or self._draft.merges):
            return Outcome(self._original.sql, decisions)
        sql = self._applied(self._plans) if self._plans else self._draft.sql
        after = self._readings(sql)
        bill = bill_factor(self._before, after)
        decisions = [replace(one, bill=bill) if one.plan else one for one in decisions]
        settings = {name: value for plan in self._plans for name, value in plan.settings.items()}
        return Outcome(sql, decisions, settings, len(after))

    def _plan(self, select: exp.Select) -> list[Decision]:
        line = self._draft.line_of(select)
        try:
            plan, reason = self._choose(select)
        except LeftAloneError as error:
            if not self._draft.merge_in(select):
                return [Decision(line, "", str(error))]
            if not isinstance(error, _NoGainError):
                self._declined[line] = str(error)
            return []
        self._plans.append(plan)
        return [Decision(line, plan.name, reason)]

    def _merge_decisions(self) -> Iterator[Decision]:
        for merge in self._draft.merges:
            first, *others = merge.lines
            count, tables = len(merge.lines), ", ".join(merge.tables)
            saving = f"share one scan of {tables}, for up to {count}x fewer bytes"
            yield Decision(first, MERGED, f"{count} {merge.what} {saving}")
            yield from (Decision(line, MERGED, f"with line {first}") for line in others)

    def _choose(self, select: exp.Select) -> tuple[Plan, str]:
        aggregation = self._read(select)
        declined: list[str] = []
        for rule in RULES:
            try:
                if plan := rule(aggregation, self._context):
                    plan.counts(Select([]))  # it refuses a plan that would pass a limit
                    self._check_obstacles(plan)
                    notes = filter(None, [str(aggregation), plan.note, *declined[:1]])
                    return plan, "; ".join(notes)
            except LeftAloneError as error:
                declined.append(str(error))
        if declined:
            raise LeftAloneError(declined[0])
        raise _NoGainError(f"it has only {aggregation}, so no plan is sure to be cheaper")

    def _read(self, select: exp.Select) -> Aggregation:
        if all(map(is_windowed, distinct_counts(select))):
            raise LeftAloneError("its distinct count is a window function")
        if id(select) not in self._branches and not select.args.get("from_"):
            raise LeftAloneError("it has no FROM")
        is_merged = bool(self._draft.merge_in(select))
        aggregation = Aggregation(select, self._scopes, is_merged=is_merged)
        # Each of these raises `LeftAloneError` if no plan could be put in place.
        moved_hint(select)
        anchor_for(select, self._tree)
        if id(select) in self._branches and self._indivisible:
            raise LeftAloneError(self._indivisible)
        return aggregation

    @cached_property
    def _indivisible(self) -> str:
        return multi_insert.obstacle(self._shared, self._context.catalog) if self._shared else ""

    def _check_obstacles(self, plan: Plan) -> None:
        if obstacles := [*plan.obstacles, *filter(None, [self._bill_obstacle(plan)])]:
            raise LeftAloneError(f"the {plan.name} plan {', and '.join(obstacles)}")

    def _bill_obstacle(self, plan: Plan) -> str:
        billing = self._context.catalog.billing
        if self._context.options.plan != AUTO or billing == SUBSCRIPTION:
            return ""
        is_divided = id(plan.aggregation.select) in self._branches
        if self._before.complexity == HIGHEST_COMPLEXITY and not is_divided:
            return ""
        factor = bill_factor(self._before, self._readings(self._applied([*self._plans, plan])))
        if factor <= 1:
            return ""
        remedy = "give --billing subscription if you pay for CPU time instead"
        if billing == PAY_AS_YOU_GO:
            remedy = f"give --plan {plan.name} to take it for its speed"
        return f"would multiply the pay-as-you-go bill by {factor:.3g} ({remedy})"

    @cached_property
    def _before(self) -> Reading:
        return Reading.of(self._original.tree, self._context.catalog)

    def _readings(self, sql: str) -> list[Reading]:
        return [Reading.of(statement, self._context.catalog) for statement in parse(sql)]

    def _applied(self, plans: Sequence[Plan]) -> str:
        steps, own_steps = Steps(self._tree, Edits(self._draft.sql)), {}
        for plan in plans:
            select = plan.aggregation.select
            if self._shared and id(select) in self._branches:
                text = splice(plan.aggregation, plan.counts, steps, self._shared.source)
                own_steps[self._branches[id(select)]] = text
            else:
                steps.place(splice(plan.aggregation, plan.counts, steps), select)
        steps.write()
        if self._shared and own_steps:
            return multi_insert.divided(self._shared, own_steps, steps.edits)
        return steps.edits.text()
