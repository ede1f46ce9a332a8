"""The grouping sets of a translated SELECT."""

from sqlglot import exp

from ...dialect.group_by import grouping_sets, keys_in


class GroupingSets:
    """`sets` holds positions among `keys`."""

    def __init__(self, group: exp.Expr | None) -> None:
        group = group or exp.Group()
        self.keys = list(dict.fromkeys(key.unnest() for key in keys_in(group)))
        self.sets = [frozenset(map(self.position, one)) for one in grouping_sets(group)]

    def position(self, key: exp.Expr) -> int:
        return self.keys.index(key.unnest())
