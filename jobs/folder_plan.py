"""Plans a folder, with whatever sizes can be had. `advise` and `build` both start here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

from ..core import InputError, Runner, Step
from ..core.limits import MAX_WRITTEN_DAYS
from ..core.runner import SUBSCRIPTION, OnStep
from ..core.text import plural
from ..deploy.releases import PYTHONS
from ..rewrite.context import AUTO, Options
from ..rollup.backend import BACKENDS
from ..rollup.cache import BITMAPS, ROWS, Need
from ..rollup.nightly.description.periods import Day
from ..rollup.ranks import Ranks
from ..workspace.planner import Choices, Plan, Planner, ScriptPlan
from ..workspace.prices import size_text, yuan_for, yuan_text
from ..workspace.sizes import ASSUMED, Sizes
from .caches import shared_cache
from .calculator import LocalCalculator
from .expression_types import expression_types
from .folder_night import night_of
from .measured_sizes import LocalSizes, MeasuredSizes, ProjectSizes
from .project_catalog import Place
from .script_folder import Folder, read_folder

if TYPE_CHECKING:
    from ..deploy import Project

_PROBE_COMPLEXITY = 1.5
_MOST_NAMED = 8


@dataclass(frozen=True)
class ProbeCost:
    probes: int
    input_bytes: float

    @property
    def yuan(self) -> float:
        return yuan_for(self.input_bytes * _PROBE_COMPLEXITY)

    def __str__(self) -> str:
        return (
            f"To size the caches, {plural(self.probes, 'probe')} will each count one day's rows: "
            f"about {size_text(self.input_bytes)} in all, for {yuan_text(self.yuan)}."
        )


@dataclass(frozen=True)
class Planned:
    """`notes` say what was assumed."""

    folder: Folder
    plan: Plan
    is_measured: bool
    notes: list[str]


def plan_folder(
    place: Place,
    runner: Runner | None = None,
    earlier: Choices | None = None,
    *,
    cache: str | None = None,
    date: Day | None = None,
    variables: Mapping[str, str] | None = None,
    ddl: Place | Iterable[Place] = (),
    types: str | None = None,
    billing: str | None = None,
    encoding: str | None = None,
    functions: str = "udf",
    function_prefix: str = "",
    python: str = "cp311",
    confirm: Callable[[ProbeCost], object] | None = None,
    on_step: OnStep | None = None,
) -> Planned:
    """`confirm` is told what probes on a project would cost. If it says no, none is run."""
    for option, value, known in (
        ("cache", cache or ROWS, (ROWS, BITMAPS)),
        ("functions", functions, BACKENDS),
        ("python", python, PYTHONS),
    ):
        if value not in known:
            raise InputError(f"{option} cannot be {value!r}: expected {' or '.join(known)}.")
    if runner is not None and not isinstance(runner, Runner):
        raise InputError(f"Expected a Warehouse or a project from connect(), not {runner!r:.80}.")
    night = night_of(date, variables)
    facts = {"ddl": ddl, "types": types, "billing": billing}
    folder = read_folder(place, runner=runner, encoding=encoding, **facts)
    catalog, bitmaps = folder.whole_catalog, BACKENDS[functions](function_prefix=function_prefix)
    catalog.runner = None  # the types of expressions are worked out here, at no cost
    planner = Planner(
        catalog,
        Options(AUTO, Ranks(bitmaps), python, types_of=expression_types),
        partial(shared_cache, bitmaps=bitmaps, python=python),
        cache,
        lambda text: on_step(Step(text, "")) if on_step else None,
    )
    scripts, unread = planner.survey(folder.nodes)
    with LocalCalculator() as calculator:
        sizes: Sizes = Sizes(catalog, calculator, night)
        if hasattr(runner, "estimate"):
            sizes = ProjectSizes(cast("Project", runner), catalog, calculator, night)
        elif runner:
            sizes = LocalSizes(runner, catalog, calculator, night)
        sizes.note_keys(one.need for script in scripts.values() for one in script.candidates)
        notes = [] if sizes.is_measured else [ASSUMED]
        if catalog.billing == SUBSCRIPTION:
            notes.append("Under a subscription, plans are chosen and ranked by CPU, not by yuan.")
        if isinstance(sizes, ProjectSizes):
            notes += _probe(planner, scripts.values(), sizes, confirm)
        plan = planner.plan(scripts, folder.unread | unread, sizes, earlier or {})
    if isinstance(sizes, MeasuredSizes) and (missing := sorted(sizes.missing)):
        more = f" and {len(missing) - _MOST_NAMED:,} more" if missing[_MOST_NAMED:] else ""
        named = ", ".join(missing[:_MOST_NAMED])
        notes.append(f"These tables have no rows yet, so reading them is free: {named}{more}.")
    for one in plan.caches:
        if (one.cache.days or MAX_WRITTEN_DAYS + 1) > MAX_WRITTEN_DAYS:
            notes.append(
                f"{one.node.path} stores at most {MAX_WRITTEN_DAYS} days each time it runs. If its "
                "range has more, rerun it before its readers' first night."
            )
    return Planned(folder, plan, sizes.is_measured, notes)


def _probe(
    planner: Planner,
    scripts: Iterable[ScriptPlan],
    sizes: ProjectSizes,
    confirm: Callable[[ProbeCost], object] | None,
) -> list[str]:
    """A first plan, with guessed counts, shows which are worth knowing."""
    planner.on_progress("Asking the project for the sizes of its tables")
    groups = (group for own in planner.groups(scripts, sizes, {}).values() for group in own)
    needs = sizes.probes([Need.merged([m.needs[g.kind] for m in g.members]) for g in groups])
    read = sum(sizes.column_bytes(need.table, column) for need in needs for column in need.columns)
    if needs and confirm and not confirm(ProbeCost(len(needs), read)):
        return ["No rows were counted on the project, so the sizes of the caches are guesses."]
    for number, need in enumerate(needs, 1):
        planner.on_progress(f"Probe {number} of {len(needs)}, of {need.table}")
        sizes.probe(need)
    return []
