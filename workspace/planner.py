"""Gives each script of a folder its plan: left alone, rewritten, or reading shared caches."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..core import InputError
from ..core.runner import SUBSCRIPTION
from ..core.text import comment
from ..dialect.catalog import Catalog
from ..rewrite.caches import find_needs, read_caches
from ..rewrite.context import BITMAP, Options
from ..rewrite.script import Rewritten, rewrite_script
from ..rollup.cache import BITMAPS, ROWS, Cache, Need
from ..rollup.cache.cache import SPARE_DAYS
from .dataworks import variable_names
from .nodes import CACHE_FOLDER, Node
from .prices import Price
from .pricing import Usage, price_of, usages
from .scans import EVERY_COLUMN, Scan
from .sharing import LEAST_SAVING, Candidate, Group, Sharing
from .sizes import Sizes

# By a digest of a table's candidates: each cache's kind, and the names of its readers.
Choices = Mapping[str, Sequence[tuple[str, Sequence[str]]]]
_MOST_ROWS_KEPT = 0.5  # above this share, a cache's size is given as the reason against it


@dataclass
class ScriptPlan:
    """`after` is the price of the new text, and `upkeep` its share of its caches' own costs."""

    node: Node
    usages: list[Usage]
    candidates: list[Candidate]
    declined: list[str]  # why it reads no cache
    rewritten: Rewritten | None = None
    before: Price = field(default_factory=Price)
    after: Price = field(default_factory=Price)
    upkeep: Price = field(default_factory=Price)
    saved_work: float = 0  # under a subscription, in rows handled

    @property
    def sql(self) -> str:
        return self.rewritten.sql if self.rewritten else self.node.sql

    @property
    def caches(self) -> tuple[Cache, ...]:
        return self.rewritten.caches if self.rewritten else ()


@dataclass
class CachePlan:
    cache: Cache
    node: Node
    group: Group
    upkeep: Price


@dataclass
class Plan:
    scripts: dict[str, ScriptPlan]
    caches: list[CachePlan]
    unread: dict[str, str]
    choices: Choices


@dataclass
class Planner:
    """`make_cache` gives one cache for some needs. `forced` is a kind to use whatever the sizes."""

    catalog: Catalog
    options: Options
    make_cache: Callable[[Sequence[Need], Catalog], Cache]
    forced: str | None = None
    on_progress: Callable[[str], None] = lambda _: None

    def survey(self, nodes: Sequence[Node]) -> tuple[dict[str, ScriptPlan], dict[str, str]]:
        """What each script reads and could read instead, and why any other cannot be read."""
        scripts, unread = {}, {}
        for number, node in enumerate(nodes):
            self._progress("Reading", number, len(nodes))
            try:
                scripts[node.path] = self._surveyed(node)
            except InputError as error:
                unread[node.path] = str(error)
        _decline_circles(list(scripts.values()))
        return scripts, unread

    def groups(
        self, scripts: Iterable[ScriptPlan], sizes: Sizes, earlier: Choices
    ) -> dict[str, list[Group]]:
        """By the digest of each table's candidates, the caches that look worth having."""
        sharing, chosen = self._sharing(sizes), {}
        for digest, candidates in self._by_table(scripts).items():
            by_name, kept = {one.name: one for one in candidates}, None
            with suppress(KeyError):  # the last build did not have just these candidates
                kept = [Group(k, tuple(by_name[n] for n in names)) for k, names in earlier[digest]]
            if kept is None:
                chosen[digest] = sharing.choose(candidates)
                continue
            # Assumed sizes never overrule a plan, which may have been made with measured ones.
            best = sharing.choose(candidates) if sizes.is_measured else kept
            is_kept = best is kept or sharing.is_about_as_good(kept, best, candidates)
            chosen[digest] = kept if is_kept else best
        return chosen

    def plan(
        self, scripts: dict[str, ScriptPlan], unread: dict[str, str], sizes: Sizes, earlier: Choices
    ) -> Plan:
        sharing, chosen = self._sharing(sizes), self.groups(scripts.values(), sizes, earlier)
        for script in scripts.values():
            script.before = script.after = price_of(script.usages, sizes, script.node)
        kept = {
            digest for digest, groups in chosen.items() if _names(groups) == earlier.get(digest)
        }
        made: dict[tuple[object, ...], CachePlan] = {}
        given: dict[str, list[Cache]] = {}
        while True:
            caches = self._caches(chosen, sizes, sharing, made)
            self._rewrite(scripts, caches, given, sizes)
            self._share_upkeep(scripts, caches, sharing)
            by_group = {id(one.group): one for one in caches}
            losers = {
                name
                for digest, groups in chosen.items()
                for group in groups
                if id(group) in by_group
                for name in self._losers(scripts, by_group[id(group)], sizes, digest in kept)
            }
            if not losers and len(caches) == sum(map(len, chosen.values())):
                break
            chosen = {
                digest: _without([group for group in groups if id(group) in by_group], losers)
                for digest, groups in chosen.items()
            }
        for script in scripts.values():
            if not script.caches:
                script.declined[:0] = [
                    self._too_little(one, sizes) for one in script.candidates[:1]
                ]
        choices = {digest: _names(groups) for digest, groups in sorted(chosen.items())}
        return Plan(scripts, sorted(caches, key=lambda one: one.node.path), unread, choices)

    @property
    def _by_cpu(self) -> bool:
        return self.catalog.billing == SUBSCRIPTION

    def _sharing(self, sizes: Sizes) -> Sharing:
        return Sharing(sizes, by_cpu=self._by_cpu, forced=self.forced)

    def _cache_options(self, has_bitmaps: bool) -> Options:
        """Asking for bitmaps outright allows the 2.0 types that they need."""
        is_asked = has_bitmaps and self.forced == BITMAPS and self.catalog.types != "2.0"
        return replace(self.options, plan=BITMAP) if is_asked else self.options

    def _surveyed(self, node: Node) -> ScriptPlan:
        script = ScriptPlan(node, usages(node.sql, self.catalog), [], [])
        on_line = Counter(usage.line for usage in script.usages)
        by_line = {usage.line: usage for usage in script.usages}
        for finding in find_needs(node.sql, self._cache_options(True), self.catalog):
            if not finding.rows:
                script.declined.append(finding.reason)
            elif finding.rows.is_range or finding.rows.keys:
                needs = {ROWS: finding.rows} | (
                    {BITMAPS: finding.bitmaps} if finding.bitmaps else {}
                )
                usage = by_line[finding.line]
                if on_line[finding.line] > 1:  # statements on one line cannot be told apart by it
                    usage = _reader_of(finding.rows, script.usages, finding.line)
                number = len(script.candidates) + 1
                script.candidates.append(Candidate(node, usage, needs, f"{node.path}#{number}"))
        return script

    def _by_table(self, scripts: Iterable[ScriptPlan]) -> dict[str, list[Candidate]]:
        """Those that could share. A variable must have one value in the cache's node."""
        candidates = [one for script in scripts for one in script.candidates]
        values = {one.name: self._parameters(one) for one in candidates}
        counts = Counter(pair for own in values.values() for pair in own.items())
        usual = {name: value for (name, value), _ in reversed(counts.most_common())}
        together = defaultdict(list)
        for one in candidates:
            odd = tuple(pair for pair in values[one.name].items() if usual[pair[0]] != pair[1])
            together[one.need.group, odd].append(one)
        found = {}
        for members in together.values():
            facts = [(one.name, one.needs, values[one.name]) for one in members]
            text = repr([self.forced, self._by_cpu, facts])
            found[hashlib.sha256(text.encode()).hexdigest()[:16]] = members
        return found

    def _parameters(self, candidate: Candidate) -> dict[str, str]:
        declared = {**self.catalog.variables, **candidate.node.parameters}
        names = variable_names(" ".join(candidate.need.days))
        return {name: declared[name] for name in names if name in declared}

    def _caches(
        self,
        chosen: Mapping[str, list[Group]],
        sizes: Sizes,
        sharing: Sharing,
        made: dict[tuple[object, ...], CachePlan],
    ) -> list[CachePlan]:
        """Two that would have one name, and differ only in their parameters, cannot both be."""
        by_name: dict[str, CachePlan] = {}
        for group in (group for groups in chosen.values() for group in groups):
            key = group.kind, *(one.name for one in group.members)
            if key not in made:
                made[key] = self._cache_plan(group, sizes, sharing.longest(group))
            made[key].group = group
            by_name.setdefault(made[key].cache.name, made[key])
        return list(by_name.values())

    def _cache_plan(self, group: Group, sizes: Sizes, days: float) -> CachePlan:
        parameters = {k: v for one in group.members for k, v in self._parameters(one).items()}
        catalog = replace(self.catalog, variables={**self.catalog.variables, **parameters})
        cache = self.make_cache([one.needs[group.kind] for one in group.members], catalog)
        header = comment(
            f"Generated by mcbitmap build: a cache of {cache.need.table}. Run it each night, after "
            "that table is loaded and before the scripts that read it."
        )
        node = Node(f"{CACHE_FOLDER}/{cache.name}.sql", f"{header}\n{cache.refresh()}", parameters)
        sizes.add_cache(cache, days)
        held = {
            table: sum(sizes.scanned_bytes(Scan(table, frozenset([EVERY_COLUMN]), ())).values())
            for table in cache.tables
        }
        stored = sum(held.values()) + held[cache.name] * (days + SPARE_DAYS - 1)
        upkeep = price_of(usages(node.sql, self.catalog), sizes, node) + Price(stored_bytes=stored)
        return CachePlan(cache, node, group, upkeep)

    def _rewrite(
        self,
        scripts: Mapping[str, ScriptPlan],
        caches: Sequence[CachePlan],
        given: dict[str, list[Cache]],
        sizes: Sizes,
    ) -> None:
        """Only the scripts whose caches are not those that they were `given` last time."""
        wanted: dict[str, dict[str, Cache]] = defaultdict(dict)
        for one in sorted(
            caches, key=lambda one: (one.cache.kind != BITMAPS, len(one.cache.need.cells))
        ):
            for member in one.group.members:
                wanted[member.node.path][one.cache.name] = one.cache
        tables = {name: schema for one in caches for name, schema in one.cache.tables.items()}
        with_caches = self.catalog.with_sources([tables.get, *self.catalog.sources])
        for number, (path, script) in enumerate(scripts.items()):
            own = list(wanted[path].values())
            if given.get(path) == own:
                continue
            self._progress("Planning", number, len(scripts))
            given[path], script.rewritten, script.after = own, None, script.before
            try:
                rewritten = self._rewritten(script.node, own)
                if rewritten.sql != script.node.sql:
                    script.after = price_of(usages(rewritten.sql, with_caches), sizes, script.node)
                script.rewritten = rewritten
            except InputError as error:  # such as one of the limits
                script.declined.append(str(error))

    def _rewritten(self, node: Node, caches: Sequence[Cache]) -> Rewritten:
        if not caches:
            return rewrite_script(node.sql, self.options, self.catalog, node.path)
        options = self._cache_options(any(cache.kind == BITMAPS for cache in caches))
        return read_caches(node.sql, caches, options, self.catalog, node.path)

    def _share_upkeep(
        self, scripts: Mapping[str, ScriptPlan], caches: Sequence[CachePlan], sharing: Sharing
    ) -> None:
        """Each reader pays in step with what it saves."""
        for script in scripts.values():
            script.upkeep, script.saved_work = Price(), 0
        for one in caches:
            readers = [scripts[p] for p in dict.fromkeys(m.node.path for m in one.group.members)]
            savings = [max(s.before.least_yuan - s.after.least_yuan, 0) for s in readers]
            savings = savings if any(savings) else [1.0] * len(readers)
            total = sum(savings)
            for script, saving in zip(readers, savings, strict=True):
                script.upkeep += one.upkeep * (saving / total)
            if self._by_cpu:
                costs = [sharing.cost_without(member) for member in one.group.members]
                saved_share = sharing.gain(one.group) / (sum(costs) or 1)
                for member, cost in zip(one.group.members, costs, strict=True):
                    scripts[member.node.path].saved_work += cost * saved_share

    def _losers(
        self, scripts: Mapping[str, ScriptPlan], plan: CachePlan, sizes: Sizes, is_kept: bool
    ) -> list[str]:
        """The readers that do not read the cache after all, or that it does not pay for.

        A cache that the last build had need only break even, so that its plan does not flip.
        """
        members = plan.group.members
        readers = {member.node.path: scripts[member.node.path] for member in members}
        losing = {path for path, script in readers.items() if plan.cache not in script.caches}
        if not (self.forced or self._by_cpu or (is_kept and not sizes.is_measured)):
            saving = 0.0
            for path, script in readers.items():
                before, after = script.before, script.after + script.upkeep
                saving += before.least_yuan - after.least_yuan
                if after.yuan > before.yuan or after.least_yuan > before.least_yuan:
                    losing.add(path)
            cost = sum(m.usage.price(sizes, m.node, m.need.table).least_yuan for m in members)
            if not (losing or is_kept) and saving < LEAST_SAVING * cost:
                losing = set(readers)
        return [member.name for member in members if member.node.path in losing]

    def _too_little(self, candidate: Candidate, sizes: Sizes) -> str:
        need = candidate.need
        shape = sizes.shape(replace(need, days=(), is_range=True))
        if self.forced:
            return f"its statement over {need.table} could not be changed to read a cache"
        if not shape.rows:
            return f"the size of {need.table} is not known, as it has no rows here"
        if not need.is_range:
            return f"it reads only one day of {need.table}"
        would = "would" if sizes.is_measured else "would likely"
        if (share := shape.cells / shape.rows) > _MOST_ROWS_KEPT:
            return f"one {would} keep {share:.0%} of the rows of {need.table}"
        return f"one of {need.table} {would} save too little, after its refreshes and storage"

    def _progress(self, doing: str, number: int, count: int) -> None:
        if number % max(count // 20, 25) == 0:
            self.on_progress(f"{doing} script {number + 1:,} of {count:,}")


def _decline_circles(scripts: Sequence[ScriptPlan]) -> None:
    """A cache waits for its table's writers, so no script that they wait for can read it."""
    writers = defaultdict(list)
    for script in scripts:
        for table in {table for usage in script.usages for table in usage.writes}:
            writers[table].append(script)
    for table in sorted({one.need.table for script in scripts for one in script.candidates}):
        seen, pending = {table}, [table]
        while pending:
            for script in writers[pending.pop()]:
                read = {scan.table for usage in script.usages for scan in usage.scans}
                pending += read - seen
                seen |= read
                others = [one for one in script.candidates if one.need.table != table]
                if len(others) < len(script.candidates):
                    script.candidates = others
                    script.declined.append(f"the script that writes {table} waits for this one")


def _reader_of(need: Need, used: Iterable[Usage], line: int) -> Usage:
    on_line = [usage for usage in used if usage.line == line]
    return max(on_line, key=lambda usage: sum(scan.table == need.table for scan in usage.scans))


def _names(groups: Iterable[Group]) -> list[tuple[str, list[str]]]:
    return [(group.kind, [one.name for one in group.members]) for group in groups]


def _without(groups: Iterable[Group], names: set[str]) -> list[Group]:
    left = (Group(g.kind, tuple(m for m in g.members if m.name not in names)) for g in groups)
    return [group for group in left if group.members]
