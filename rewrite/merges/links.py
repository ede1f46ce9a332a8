"""How a joined subquery is tied to the earlier ones that share its FROM and its groups."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from ...dialect.lexer import folded
from ...dialect.scopes import Scopes, table_name
from ...dialect.spans import clauses
from ...dialect.statements import find_all
from ...dialect.types import family_of
from ..forms import Forms
from ..functions import built_in
from ..trees import LeftAloneError, bare, columns, conjuncts, has_aggregate, shown
from .arm import Arm
from .filters import is_always_true

INNER, LEFT, RIGHT, FULL = "", "LEFT", "RIGHT", "FULL"


@dataclass(eq=False)
class Link:
    """An arm in its place in a join.

    Its ON compares the items at the positions `compared`. A row of it needs a row of one arm in
    each of `partners`. `outside` has what its keys must equal in other relations, by their forms.
    """

    arm: Arm
    compared: list[int] = field(default_factory=list)
    partners: list[tuple[Link, ...]] = field(default_factory=list)
    outside: dict[int, exp.Expr] = field(default_factory=dict)

    @property
    def relation(self) -> exp.Expr:
        return self.arm.candidate.place

    @property
    def holder(self) -> exp.Expr:
        """Its FROM or its JOIN."""
        assert self.relation.parent
        return self.relation.parent

    @property
    def position(self) -> int:
        return 0 if isinstance(self.holder, exp.From) else (self.holder.index or 0) + 1

    @property
    def side(self) -> str:
        return self.holder.text("side")

    @property
    def using(self) -> list[str]:
        return [folded(name.name) for name in clauses(self.holder, "using")]

    def item(self, column: exp.Expr) -> int | None:
        """The position of the arm's item that a column names, if it names one."""
        names = list(map(folded, self.arm.names))
        if type(column) is not exp.Column or folded(column.name) not in names:
            return None
        is_ours = folded(column.table) in ("", folded(self.relation.alias_or_name))
        return names.index(folded(column.name)) if is_ours else None


class Chain:
    """Arms whose joins match a group only with itself, so that one row can stand for them all."""

    def __init__(self, first: Arm, forms: Forms, scopes: Scopes) -> None:
        """`forms` are those of the arms' own expressions."""
        self._forms, self._scopes = forms, scopes
        self._steps = {folded(step.alias) for step in find_all(scopes.statement, exp.CTE)}
        self.links: list[Link] = []
        self._select = first.candidate.place.find_ancestor(exp.Select) or first.select
        self._outer_forms = Forms(self._select)
        try:
            link, self._is_only_on_keys = self._read(first), True
        except LeftAloneError:
            link, self._is_only_on_keys = Link(first), False
        self.links.append(link)

    def add(self, arm: Arm) -> None:
        """Raises `LeftAloneError` if the arm does not fit."""
        first = self.links[0]
        if self._keys(arm) != self._keys(first.arm):
            raise LeftAloneError(
                f"its GROUP BY differs from that on line {first.arm.candidate.line}"
            )
        link = self._read(arm)
        if link.using != (self.links[1].using if self.links[1:] else link.using):
            raise LeftAloneError("its joins mix ON and USING")
        if link.side in (FULL, RIGHT):
            self._check_outer(link)
        elif link.side == INNER or link.outside or not link.partners:
            self._check_moved(link)
        self.links.append(link)

    def _keys(self, arm: Arm) -> set[int]:
        return set(map(self._forms, arm.keys.values()))

    def _read(self, arm: Arm) -> Link:
        link = Link(arm)
        if link.using and link.position != len(self.links):
            raise LeftAloneError("its USING may mean another table's column")
        for name in link.using:
            column = exp.column(name)
            self._tie(link, column, [(other, column) for other in self.links])
        for on in clauses(link.holder, "on"):
            for test in conjuncts(on):
                if not is_always_true(test, self._outer_forms):
                    self._read_test(link, test)
        if not self._keys(arm) <= {self._forms(arm.items[n]) for n in link.compared}:
            raise LeftAloneError("it is not joined on all of its GROUP BY columns")
        return link

    def _read_test(self, link: Link, test: exp.Expr) -> None:
        sides = [bare(test.this), bare(test.expression)] if type(test) is exp.EQ else []
        own = [side for side in sides if link.item(side) is not None]
        others = [side for side in sides if all(link.item(c) is None for c in columns(side))]
        if len(own) != 1 or len(others) != 1:
            raise LeftAloneError(
                f"its join on {shown(test)} is not an equality of a GROUP BY column"
            )
        (column,), (other,) = own, others
        choices = other.expressions if built_in(other) in ("COALESCE", "NVL") else [other]
        found = [
            (one, c) for c in map(bare, choices) for one in self.links if one.item(c) is not None
        ]
        if len(found) == len(choices):
            self._tie(link, column, found)
        elif link.outside.setdefault(self._key(link, column), other) is not other:
            raise LeftAloneError(f"its join compares {shown(column)} twice")

    def _tie(self, link: Link, column: exp.Expr, others: Sequence[tuple[Link, exp.Expr]]) -> None:
        form = self._key(link, column)
        for other, its_column in others:
            position = other.item(its_column)
            if position is None or self._forms(other.arm.items[position]) != form:
                raise LeftAloneError(f"its join matches {column.name} with a different column")
        partners = tuple(one for one in self.links if any(one is other for other, _ in others))
        if partners not in link.partners:
            link.partners.append(partners)

    def _key(self, link: Link, column: exp.Expr) -> int:
        """The form of the group key or the constant that the column gives."""
        position = link.item(column)
        if position is not None:
            item = link.arm.items[position]
            is_constant = not columns(item) and not has_aggregate(item)
            if is_constant or self._forms(item) in self._keys(link.arm):
                link.compared.append(position)
                return self._forms(item)
        raise LeftAloneError(f"it is joined on {column.name}, which is not in its GROUP BY")

    def _check_outer(self, link: Link) -> None:
        """Its unmatched rows are kept, so all before it must be arms whose rows are kept too."""
        follows_arms = link.position == len(self.links) and not link.outside
        if not follows_arms or any(other.side != FULL for other in self.links[1:]):
            raise LeftAloneError(
                f"its {link.side} JOIN follows another table, or a join that is not FULL"
            )
        link.partners = link.partners or [tuple(self.links)]
        partners, *others = link.partners
        are_all = len(partners) == len(self.links) and all(
            len(one.partners[0]) == one.position for one in self.links[1:]
        )
        if others or not (len(partners) == 1 or are_all):
            raise LeftAloneError(f"its {link.side} JOIN may match one group twice")

    def _check_moved(self, link: Link) -> None:
        """Its join will be made in the first arm's place, ahead of the tables between them."""
        first, ours = self.links[0], [one.holder for one in self.links[1:]]
        passed = clauses(self._select, "joins")[max(first.position - 1, 0) : link.position - 1]
        others = [join for join in passed if not any(join is holder for holder in ours)]
        if any(join.text("side") in (FULL, RIGHT) for join in others):
            raise LeftAloneError("a FULL or RIGHT JOIN of another table comes before it")
        if first.side == LEFT and link.side == INNER:
            raise LeftAloneError("its inner join follows a LEFT JOIN")
        if link.outside or first.side == LEFT:
            self._check_beside_first(link)

    def _check_beside_first(self, link: Link) -> None:
        """Both must be joined to the other tables alike, and a row of those match one group."""
        first = self.links[0]

        def forms(one: Link) -> dict[int, int]:
            return {key: self._outer_forms(other) for key, other in one.outside.items()}

        if not self._is_only_on_keys or forms(link) != forms(first):
            line = first.arm.candidate.line
            raise LeftAloneError(f"it is not joined to the other tables as line {line} is")
        for key in link.arm.keys.values():
            if other := link.outside.get(self._forms(key)):
                # As numbers, '7' and '007' both match 7.
                kind = self._kind(other, self._scopes)
                if not kind or kind != self._kind(key, link.arm.aggregation.scopes):
                    raise LeftAloneError(
                        f"{shown(other)} is not known to have the type of {shown(key)} (give --ddl)"
                    )

    def _kind(self, node: exp.Expr, scopes: Scopes) -> Hashable:
        """Equal for expressions of one kind of type, even one that is not known. Else None."""
        node = bare(node)
        if family := family_of(node, scopes):
            return family
        if built_in(node):
            kinds = [self._kind(argument, scopes) for argument in node.expressions]
            return (built_in(node), *kinds) if all(kinds) else None
        select = node.find_ancestor(exp.Select)
        if type(node) is not exp.Column or not select:
            return None
        relations, name = scopes.relations(select), folded(node.name)
        relation = scopes.origin(node) if node.table or relations[1:] else relations[0]
        if isinstance(relation, exp.Table) and not scopes.step(relation):
            # An arm's own scopes do not know the statement's steps.
            return None if table_name(relation) in self._steps else (table_name(relation), name)
        definition = (scopes.columns(relation) or {}).get(name) if relation else None
        return self._kind(definition, scopes) if isinstance(definition, exp.Expr) else None
