"""The statements that count an audience, or turn it back into keys."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from sqlglot import exp

from ...core import InputError, Schema, Script, Step, TableName, identifier
from ...core.ddl import create_table
from ...core.query import Insert, LateralView, Query, Select, UnionAll, WithStep
from ...core.render import render
from ...core.settings import UNLIMITED_ORDER
from ...densify.joins import decoded
from ..merging import merged
from ..nightly import Job
from ..nightly.description.sections import Id
from ..nightly.stored.stored_days import StoredDays
from ..nightly.stored.tables import refuse_own
from .expression import Expression, Selection

MISSING_DAYS_ADVICE = "Run them, narrow the range, or give --missing-as-empty."

# A bitmap as SQL, and whether it stands for everyone who is not in it.
_Signed = tuple[str, bool]


@dataclass(frozen=True)
class Audience:
    job: Job
    default: str
    expression: Expression
    missing_as_empty: bool
    by: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for of in (one.of for one in self.expression.sets if one.of):
            if self.job.dictionary(self.job.id_of(of)) != self.job.dictionary(self.id):
                raise InputError(
                    f"{of} does not count {self.id.column}, and an audience has one kind of ID. "
                    "Name only metrics of the same ID column."
                )

    @property
    def id(self) -> Id:
        return self.job.id_of(self.default)

    @property
    def schema(self) -> Schema:
        """Of a table of its keys."""
        return Schema({self.id.column: self.id.type.upper()}, {})

    def count(self) -> Script:
        """With `by`, each value's audience is found from that value's cells alone."""
        days, by = StoredDays(self.job), {name: identifier(name) for name in self.by}
        size = f"COALESCE(SUM({self.job.bitmaps.size('`ids`')}), 0)"
        rows = Select([], self._audience(days), group_by=list(by.values()))
        sql = render(days.answer(by | {"uv": size}, rows, self.by))
        return self._script(Step("Count the audience", sql, UNLIMITED_ORDER if by else {}))

    def keys(self) -> Script:
        return self._script(Step("List the audience", render(self._keys())))

    def into(self, table: TableName, *, overwrite: bool) -> Script:
        """Without `overwrite`, it fails if the table exists."""
        job = self.job
        refuse_own(job, table)
        title = f"Write the audience to {table.plain}"
        if not overwrite:
            create = f"CREATE TABLE {table} LIFECYCLE {job.lifecycle} AS\n{render(self._keys())}"
            return self._script(Step(title, create))
        create = create_table(table, self.schema, "audience", job.lifecycle)
        fill = render(Insert(table, self._keys()))
        return self._script(Step(f"Create {table.plain}", create), Step(title, fill))

    def _script(self, *steps: Step) -> Script:
        return Script(steps, self.job.udf_settings)

    def _audience(self, days: StoredDays) -> WithStep:
        """One row a shard, with a column for each set, so that no join can lose a shard."""
        sets, by = self.expression.sets, list(map(identifier, self.by))
        # Sets that are read from the same stored rows share one scan.
        scans: dict[tuple[str, bool], list[Selection]] = {}
        for one in sets:
            by_cell = bool(one.filter.sql or self.by)
            scans.setdefault((one.of or self.default, by_cell), []).append(one)
        arms = [self._scan(days, of, own, by_cell=by_cell) for (of, by_cell), own in scans.items()]
        if not self.missing_as_empty:
            message = (
                f"Some days of {self.job.name} in these sets were never run. {MISSING_DAYS_ADVICE}"
            )
            for one in sets:
                length = one.range.length(self.job.source.since)
                days.require_run(one.range.condition, length, message)
        members, is_complement = self._algebra(self.expression.tree)
        if is_complement:
            raise InputError(
                "NOT needs a set to take IDs away from, as in: last 30 days AND NOT last 7 days."
            )
        picked = WithStep("picked", "Each bitmap, under each set that takes it.", UnionAll(arms))
        columns = list(map(_column, range(len(sets))))
        united = merged(self.job.bitmaps, Select(by, picked), sets=columns)
        shards = WithStep("shards", "Unites each set's days.", united)
        query = Select([*by, f"{members} AS `ids`"], shards)
        return WithStep("audience", "Combines the sets as the expression says.", query)

    def _scan(self, days: StoredDays, of: str, own: list[Selection], *, by_cell: bool) -> Select:
        ranges = f"({' OR '.join(dict.fromkeys(one.range.condition for one in own))})"
        items = [*map(identifier, self.by), "`shard`"]
        for position, one in enumerate(self.expression.sets):
            ids = f"IF({one.condition}, `ids`, NULL)" if one in own else "CAST(NULL AS BINARY)"
            items.append(f"{ids} AS {identifier(_column(position))}")
        if not by_cell:
            return Select(items, days.totals(of, ranges))
        filtered = (name for one in own for name in one.filter.dimensions)
        cells = days.cells(of, ranges, list(dict.fromkeys([*self.by, *filtered])))
        return Select(items, cells, where=["\n    OR ".join(one.condition for one in own)])

    def _algebra(self, node: exp.Expr) -> _Signed:
        node = node.unnest()
        if isinstance(node, exp.Not):
            return _complement(self._algebra(node.this))
        if isinstance(node, exp.And):
            return reduce(self._both, map(self._algebra, node.flatten()))
        if isinstance(node, exp.Or):
            neither = (_complement(self._algebra(part)) for part in node.flatten())
            return _complement(reduce(self._both, neither))
        if not isinstance(node, exp.Literal):
            raise InputError("Join the expression's sets with AND, OR or AND NOT.")
        return identifier(_column(int(node.name))), False

    def _both(self, left: _Signed, right: _Signed) -> _Signed:
        (a, not_a), (b, not_b), combine = left, right, self.job.bitmaps.combine
        if not_a and not_b:
            return combine(a, "or", b), True
        if not_a:
            return combine(b, "andnot", a), False
        return combine(a, "andnot" if not_b else "and", b), False

    def _keys(self) -> Query:
        if self.by:
            raise InputError("--by gives counts, not keys. To list one value's keys, use WHERE.")
        days = StoredDays(self.job)
        view = LateralView(self.job.bitmaps.members("`ids`"), "m", "`dense_id`")
        ids = Select(["`dense_id`"], self._audience(days), joins=[view])
        members = WithStep("members", "A row for each dense ID of the audience.", ids)
        days.require_dictionary(self.id)
        keys = decoded(self.job.dictionary(self.id), members)
        rows = Select([], WithStep("decoded", "Looks up their keys.", keys))
        return days.answer({self.id.column: "`key`"}, rows)


def _column(position: int) -> str:
    return f"set_{position + 1}"


def _complement(signed: _Signed) -> _Signed:
    return signed[0], not signed[1]
