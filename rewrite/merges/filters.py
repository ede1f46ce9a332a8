"""The WHERE of one scan for several arms, and what then tells each arm's rows from the others'."""

from collections.abc import Callable, Iterable, Sequence

from sqlglot import exp

from ...core.layout import nested
from ...rollup.measure import in_order
from ..forms import Forms
from ..functions import may_fail
from ..trees import bare, beside_and, columns
from .arm import Arm

Conditions = tuple[str, ...]  # each may rely on those before it
_ONE_LINE = 60


class Filters:
    """`own` has each arm's conditions, beyond `where`. `picks` knows tests of partitions."""

    def __init__(
        self, arms: Sequence[Arm], forms: Forms, picks: Callable[[exp.Expr], bool]
    ) -> None:
        self._forms, self._picks = forms, picks
        tests = [{forms(t): t for t in arm.filters if not is_always_true(t, forms)} for arm in arms]
        shared = [test for form, test in tests[0].items() if all(form in one for one in tests)]
        forms_shared = set(map(forms, shared))
        shared = [test for test in shared if not self._needs_own_tests(test, tests, forms_shared)]
        forms_shared = set(map(forms, shared))
        own = [[test for form, test in one.items() if form not in forms_shared] for one in tests]
        self.own = [self._conditions(one) for one in own]
        last = [test for test in shared if _is_risky(test) and not picks(test) and all(own)]
        self.where = [self._text(test) for test in shared if test not in last]
        if all(own):
            self.where += dict.fromkeys([*self._implied(own), any_of(self.own)])
        self.where += map(self._text, last)

    def _needs_own_tests(
        self, test: exp.Expr, tests: Sequence[dict[int, exp.Expr]], shared: set[int]
    ) -> bool:
        """Whether it may fail in rows that some arm's earlier tests keep from it."""
        if not may_fail(test) or self._picks(test) or test.find(exp.Query):
            return False
        for one in tests:
            forms = list(one)
            earlier = forms[: forms.index(self._forms(test))]
            if any(form not in shared and not self._picks(one[form]) for form in earlier):
                return True
        return False

    def _conditions(self, tests: Sequence[exp.Expr]) -> Conditions:
        """Partitions are picked first, and a test that may fail waits for those before it."""
        safe = [test for test in tests if self._picks(test)]
        safe += [test for test in tests if not self._picks(test) and not _is_risky(test)]
        risky = [test for test in tests if not self._picks(test) and _is_risky(test)]
        first = [" AND ".join(map(self._text, safe))] if safe else []
        return (*first, *map(self._text, risky))

    def _implied(self, own: Sequence[Sequence[exp.Expr]]) -> Iterable[str]:
        """What the arms ask of partitions alone, and of each other column alone.

        An engine prunes by a condition of its own, and may not look for one within an OR.
        """
        parts = [[list(filter(self._picks, tests)) for tests in own]]
        others = [[t for t in tests if not self._picks(t) and not _is_risky(t)] for tests in own]
        for used in dict.fromkeys(map(self._columns, others[0])):
            parts.append([[t for t in tests if self._columns(t) == used] for tests in others])
        for part in filter(all, parts):
            yield any_of(map(self._conditions, part))

    def _columns(self, test: exp.Expr) -> frozenset[int]:
        return frozenset(map(self._forms, columns(test)))

    def _text(self, test: exp.Expr) -> str:
        return beside_and(test, self._forms.text(test))


def any_of(choices: Iterable[Conditions]) -> str:
    """The condition that one of them holds, which is empty if one always does."""
    texts = list(dict.fromkeys(map(in_order, choices)))
    if "" in texts:
        return ""
    if len(texts) == 1:
        return texts[0]
    one_line = f"({' OR '.join(texts)})"
    return nested("\nOR ".join(texts)) if len(one_line) > _ONE_LINE else one_line


def is_always_true(test: exp.Expr, forms: Forms) -> bool:
    """As `1 = 1` is."""
    if isinstance(test, exp.EQ) and isinstance(bare(test.this), exp.Literal):
        return forms(test.this) == forms(test.expression)
    return isinstance(test, exp.Boolean) and bool(test.this)


def _is_risky(test: exp.Expr) -> bool:
    """A column that is compared with a number or another column may be cast without a CAST."""
    has_number = any(not literal.is_string for literal in test.find_all(exp.Literal))
    return may_fail(test) or has_number or len(columns(test)) > 1
