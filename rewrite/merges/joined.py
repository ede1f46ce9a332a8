"""Merges subqueries and WITH steps that have the same FROM and groups, and are joined on those.

They become one step, under the first one's alias. In it, an arm's columns are NULL where its join
would have found no row.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from sqlglot import exp

from ...core import identifier
from ...core.layout import INDENT, WIDTH
from ...core.names import Names
from ...core.query import LateralView, Select, WithStep
from ...core.text import column_name, quoted
from ...dialect.lexer import folded
from ...dialect.scopes import output_names, own_relations
from ...dialect.spans import clauses, source, span
from ...rollup.measure import in_order
from ..forms import Forms
from ..trees import (
    SORT_CLAUSES,
    LeftAloneError,
    alias_of,
    clause_of,
    has_aggregate,
    is_project,
    only_filters,
    shown,
)
from .arm import Arm
from .filters import any_of
from .links import FULL, INNER, LEFT, RIGHT, Chain, Link
from .one_scan import OneScan
from .site import Group, Site
from .sources import omits_columns, owner

_MAP_JOIN = re.compile(r"(?i)/\*\s*\+\s*mapjoin\s*\(([\w\s,]*)\)\s*\*/")


def merge_joined(site: Site) -> None:
    select = site.query
    joins = clauses(select, "joins")
    if type(select) is not exp.Select or not joins or any(join.text("method") for join in joins):
        return
    holders = clauses(select, "from_", "joins")
    places = [one.this for one in holders if not only_filters(one.this)]
    for group in site.groups([place for place in places if place.alias_or_name]):
        for links in _chains(site, group):
            try:
                scan = OneScan([link.arm for link in links], group.partitions.picks)
                reader = _Reader(site, links)
            except LeftAloneError as error:
                site.decline(links[0].arm.candidate, error)
                continue
            site.add(scan, "joined subqueries", select)
            reader.read(site.steps.renderer.name(_Figures(scan, links).step(reader)))
            return


def _chains(site: Site, group: Group) -> Iterator[list[Link]]:
    forms = Forms(*(arm.select for arm in group.arms))

    def linked(arms: Sequence[Arm]) -> list[Link]:
        chain = Chain(arms[0], forms, site.scopes)
        for arm in arms[1:]:
            try:
                chain.add(arm)
            except LeftAloneError as error:
                site.decline(arm.candidate, error)
        return chain.links

    for start in range(len(group.arms) - 1):
        for arms in site.gaining(group, [link.arm for link in linked(group.arms[start:])]):
            links = linked(arms)
            if len(links) == len(arms):
                yield links


class _Reader:
    """The SELECT that holds the joins. Raises `LeftAloneError` if it could not read one step."""

    def __init__(self, site: Site, links: Sequence[Link]) -> None:
        self._site, self._select, self._links = site, site.query, links
        self._alias = alias_of(links[0].relation)
        self._is_all = len(links) == len(own_relations(self._select))
        self.using = links[1].using
        self._taken = Names()
        self._taken.avoid(site.edits.original)
        self.names = self._name_columns()  # of each arm's items, in the step
        self.join_keys: dict[int, str] = {}  # of the first arm's items that its ON must still see
        self._changes: list[tuple[exp.Expr, str]] = []
        self._change_columns()
        self._change_stars()
        self._change_hint()

    def read(self, step: str) -> None:
        edits, holders = self._site.edits, clauses(self._select, "from_", "joins")
        for node, text in self._changes:
            edits.replace(span(node), text)
        self._break_long_list()
        edits.replace(span(self._links[0].relation), f"{step} {self._alias}")
        for link in self._links[1:]:
            edits.replace((span(holders[link.position - 1])[1], span(link.holder)[1]), "")

    def _break_long_list(self) -> None:
        """New names and listed columns may have made a line of the select list too long."""
        edits, items = self._site.edits, self._select.expressions
        start, end = span(items[0])[0], span(items[-1])[1]
        if max(map(len, (edits.line_before(start) + edits.text((start, end))).split("\n"))) > WIDTH:
            for item, following in pairwise(items):
                gap = (span(item)[1], span(following)[0])
                # The user's own line ends stay, and with them the comments on the items.
                if edits.text(gap).strip(" \t") == ",":
                    edits.replace(gap, self._separator(items[0]))

    def _separator(self, item: exp.Expr) -> str:
        """A comma, and a new line for the next item."""
        edits, start = self._site.edits, span(item)[0]
        return f",\n{edits.margin(start)}{INDENT if edits.line_before(start).strip() else ''}"

    def _name_columns(self) -> list[list[str]]:
        """The first to have a name keeps it, so that most of the user's text stays."""
        with_using = [join for join in clauses(self._select, "joins") if join.args.get("using")]
        ours_with_using = [link for link in self._links[1:] if link.using]
        if len(with_using) > len(ours_with_using) or self._select.args.get("laterals"):
            raise LeftAloneError("the query joins another table with USING, or has a LATERAL VIEW")
        given, names = Names(self.using), []
        for link in self._links:
            alias = link.relation.alias_or_name
            if len(set(map(folded, link.arm.names))) < len(link.arm.names):
                raise LeftAloneError(f"two columns of {alias} have one name")
            names.append(
                [
                    self._taken.fresh(f"{alias}_{name}") if name in given else given.fresh(name)
                    for name in link.arm.names
                ]
            )
        return names

    def _columns(self) -> Iterator[exp.Column]:
        """All but those in the text that goes."""
        gone = {id(self._links[0].relation), *(id(link.holder) for link in self._links[1:])}
        gone.add(id(self._select.args.get("with_")))
        for node in self._select.dfs(prune=lambda node: id(node) in gone):
            if isinstance(node, exp.Column) and not is_project(node):
                yield node

    def _change_columns(self) -> None:
        first = self._links[0]
        may_lack_first = first.side == LEFT and any(not one.partners for one in self._links[1:])
        for column in self._columns():
            if column.is_star and column.parent is self._select:
                continue
            if not (found := self._item(column)):
                continue
            number, position = found
            name = self.names[number][position]
            if may_lack_first and column.find_ancestor(exp.Join) is first.holder:
                name = self.join_keys.setdefault(position, self._taken.fresh(f"join_{name}"))
            is_renamed = folded(name) != folded(column.name)
            if is_renamed or (number and column.table):
                text = f"{self._alias}.{quoted(name) if is_renamed else source(column.this)}"
                if is_renamed and column.parent is self._select:
                    text += f" AS {quoted(column.name)}"
                self._changes.append((column, text))

    def _item(self, column: exp.Column) -> tuple[int, int] | None:
        """The numbers of the arm and of its item that a column reads, if it reads one."""
        if not column.table and folded(column.name) in self.using:
            return None
        if column.table:
            relation = owner(column)
            links = [link for link in self._links if link.relation is relation]
        elif column.find_ancestor(exp.Select) is self._select and not self._is_sort_name(column):
            links = [link for link in self._links if link.item(column) is not None]
        else:
            links = []
        if not links:
            return None
        position = links[0].item(column)
        if len(links) > 1 or position is None:
            raise LeftAloneError(f"it is not certain which subquery {shown(column)} is from")
        return self._links.index(links[0]), position

    def _is_sort_name(self, column: exp.Column) -> bool:
        is_output = folded(column.name) in map(folded, output_names(self._select))
        return is_output and clause_of(column, self._select) in SORT_CLAUSES

    def _change_stars(self) -> None:
        """The step has other columns than the arms had, so theirs are listed."""
        for item in self._select.expressions:
            if isinstance(item, exp.Subquery) or not item.is_star:
                continue
            chosen = [owner(item)] if isinstance(item, exp.Column) else own_relations(self._select)
            if self.using or omits_columns(item):
                raise LeftAloneError(f"the columns of {shown(item)} are not known (list them)")
            texts = [text for relation in chosen for text in self._listed(relation, item)]
            self._changes.append((item, self._separator(item).join(texts)))

    def _listed(self, relation: exp.Expr | None, star: exp.Expr) -> Iterator[str]:
        for link, names in zip(self._links, self.names, strict=True):
            if link.relation is relation:
                for old, new in zip(link.arm.names, names, strict=True):
                    text = f"{self._alias}.{quoted(new)}"
                    yield text if old == new else f"{text} AS {quoted(old)}"
                return
        if not relation or not relation.alias_or_name:
            raise LeftAloneError(f"the columns of {shown(star)} are not known (list them)")
        if not only_filters(relation):
            yield f"{quoted(relation.alias_or_name)}.*"

    def _change_hint(self) -> None:
        """It may not name the aliases that go."""
        for hint in clauses(self._select, "hint"):
            found = _MAP_JOIN.fullmatch(source(hint))
            if not found:
                raise LeftAloneError(f"its hint {shown(hint)} is not a plain MAPJOIN")
            gone = {folded(link.relation.alias_or_name) for link in self._links[1:]}
            kept = [name for name in re.findall(r"\w+", found[1]) if folded(name) not in gone]
            is_needed = kept and not self._is_all
            self._changes.append((hint, f"/*+ MAPJOIN({', '.join(kept)}) */" if is_needed else ""))


class _Figures:
    """Works out which arms each row of the joins holds, from the merged aggregation."""

    def __init__(self, scan: OneScan, links: Sequence[Link]) -> None:
        self._scan, self._links, self._source = scan, links, scan.step
        self._has_group = {link: in_order(one) for link, one in zip(links, scan.tests, strict=True)}
        first, *others = links
        self._in_row = {first: [self._has_group[first]]}  # conditions, for each arm
        self._where: list[str] = []
        self._required = [link for link in others if link.side in (INNER, RIGHT)]
        if outer := [link for link in others if link.side in (FULL, RIGHT)]:
            self._split_unmatched([first, *outer])
        elif first.side != LEFT or all(link.partners for link in others):
            self._required.insert(0, first)
        for link in links[len(self._in_row) :]:
            tests = [self._has_group[link], *self._has_keys(link)]
            for partners in link.partners:
                choices = [self._in_row[partner] for partner in partners]
                tests += choices[0] if len(choices) == 1 else [any_of((_all(c),) for c in choices)]
            self._in_row[link] = tests

    def step(self, reader: _Reader) -> WithStep:
        where = [*self._where, *(test for link in self._required for test in self._in_row[link])]
        first = self._links[0].arm
        first_items = dict(zip(map(folded, first.names), self._scan.items[0], strict=True))
        values = {name: first_items[name] for name in reader.using}
        values |= {name: self._scan.items[0][n] for n, name in reader.join_keys.items()}
        for link, names, items in zip(self._links, reader.names, self._scan.items, strict=True):
            for name, item, node in zip(names, items, link.arm.items, strict=True):
                # A filter further out may run ahead of ours, and must not divide by an absent 0.
                own = [self._has_group[link]] if has_aggregate(node) else []
                test = _all([one for one in self._in_row[link] if one in own or one not in where])
                values[name] = f"IF({test}, {item}, NULL)" if test else item
        listed = [
            text if column_name(text) == name else f"{text} AS {quoted(name)}"
            for name, text in values.items()
        ]
        select = Select(listed, self._source, where=list(dict.fromkeys(filter(None, where))))
        return WithStep(
            "figures",
            "The rows of the joins. The columns of an arm with no match are NULL.",
            select,
        )

    def _has_keys(self, link: Link) -> list[str]:
        """A NULL matches nothing."""
        items = self._scan.items[self._links.index(link)]
        nullable = (n for n in link.compared if not isinstance(link.arm.items[n], exp.Literal))
        texts = (items[n] if column_name(items[n]) else f"({items[n]})" for n in nullable)
        return [f"{text} IS NOT NULL" for text in texts]

    def _split_unmatched(self, links: Sequence[Link]) -> None:
        """An arm that finds no partner starts a row of its own, so a group may have several."""
        part = identifier(self._scan.names.fresh("part"))
        # For each arm, the arms that may have started its row, each with its conditions.
        starters: dict[Link, list[tuple[list[str], int]]] = {}
        flags = []
        for number, link in enumerate(links, 1):
            partners = link.partners[0] if number > 1 else ()
            starters[link] = [
                ([*self._has_keys(link), self._has_group[partner], *tests], starter)
                for partner in partners
                for tests, starter in starters[partner][-1 if partners[1:] else 0 :]
            ]
            whens = [f"WHEN {_all(tests) or 'TRUE'} THEN {n}" for tests, n in starters[link]]
            row = f"CASE {' '.join(whens)} ELSE {number} END" if whens else str(number)
            starters[link].append(([], number))
            flag = identifier(self._scan.names.fresh(f"row_has_arm_{number}"))
            flags.append(f"{_all([self._has_group[link], f'{part} = {row}'])} AS {flag}")
            self._in_row[link] = [flag]
        numbers = ", ".join(str(number) for number in range(1, len(links) + 1))
        view = LateralView(f"EXPLODE(ARRAY({numbers}))", "parts", part)
        comment = "Arms that the joins do not match, as on a NULL key, are in rows of their own."
        self._source = WithStep(
            "matches", comment, Select(["*", *flags], self._source, joins=[view])
        )
        self._where.append(any_of((self._in_row[link][0],) for link in links))


def _all(tests: Sequence[str]) -> str:
    return " AND ".join(dict.fromkeys(filter(None, tests)))
