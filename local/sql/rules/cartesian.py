"""A join needs an equality between its sides, or a MAPJOIN hint."""

import re

from sqlglot import exp

from ..refusals import reject
from ..scope import Joined, Session
from .conditions import columns_of, equalities

SETTING = "odps.sql.allow.cartesian"


def check_join(
    joined: Joined, where: exp.Expr | None, hint: exp.Expr | None, session: Session
) -> None:
    join, on, left, right = joined
    ours, theirs = columns_of(left), columns_of(right)
    pairs = equalities(on, None if join.side else where)
    if any(a <= ours and b <= theirs for a, b in pairs) or session.flag(SETTING):
        return
    # The side that an outer join preserves cannot be the small one.
    sides = {"LEFT": [right], "RIGHT": [left], "FULL": []}.get(join.side, [left, right])
    small = _mapjoin_tables(hint)
    if not any({found.table for found in side} <= small for side in sides):
        reject(
            join.this,
            "joining this is a cartesian product, as no equality links the two sides. Add one, "
            f"or put /*+ MAPJOIN({right[0].table or 'alias'}) */ after SELECT, naming a small "
            f"table that is not the kept side of an outer join, or SET {SETTING}=true;",
        )


def _mapjoin_tables(hint: exp.Expr | None) -> set[str]:
    listed = re.findall(r"mapjoin\s*\(([^)]*)", hint.expressions[0].lower() if hint else "")
    return set(re.findall(r"\w+", " ".join(listed)))
