"""A tiny real source, on which `doctor` tries a job's night and each plan of `rewrite`."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cached_property

from ..core import InputError, McbitmapError, Runner, Script, Step, TableName
from ..core.runner import OnStep
from ..core.settings import SQL_MODE
from ..dialect.lexer import code
from ..dialect.script import read_script
from ..dialect.variables import bind
from ..rollup.nightly import Job
from ..rollup.nightly.description.job import TABLES
from .audience_call import audience_keys
from .doctor_probes import PRUNING, SUBQUERY_PRUNING, Check, numbers_up_to
from .nightly import plan, run
from .project_catalog import read_catalog
from .rewrite_call import rewrite

# The first day is spelled in both ways that a job reads.
_ROWS = """
    (612345678901234567L, 'a', 'uk', '1.50', '2024-01-30'),
    (612345678901234568L, 'a', NULL, '0', '20240130'),
    (612345678901234567L, 'b', 'uk', '2.25', '20240131'),
    (NULL, NULL, 'fr', '4', '20240131'),
    (612345678901234568L, 'b', 'uk', NULL, '20240201'),
    (7L, 'c', 'uk', '8', '20240201')"""
# For the last day: window, country, grouping_id, users, devices, buyers, revenue and new users.
_RESULTS = {
    ("2d", "uk", 0, 3, 2, 2, Decimal("10.25"), 1),
    ("2d", "fr", 0, 0, 0, 0, Decimal("4"), 0),
    ("2d", None, 1, 3, 2, 2, Decimal("14.25"), 1),
    ("ytd", "uk", 0, 3, 3, 2, Decimal("11.75"), 3),
    ("ytd", "fr", 0, 0, 0, 0, Decimal("4"), 0),
    ("ytd", None, 0, 1, 1, 0, Decimal("0"), 1),
    ("ytd", None, 1, 3, 3, 2, Decimal("15.75"), 3),
}
_REPORT = """SELECT country, COUNT(DISTINCT uid) AS users, COUNT(DISTINCT device) AS devices
FROM {source}
WHERE ds BETWEEN '20240131' AND '20240201'
GROUP BY ROLLUP(country)"""
_REPORT_ROWS = [("uk", 3, 2), ("fr", 0, 0), (None, 3, 2)]

# Values that do not compress, from the whole numbers a and b.
_DIGEST = "MD5(CAST(a * 1000 + b AS STRING))"
_NOISE = {
    "STRING": _DIGEST,
    "BINARY": f"UNHEX({_DIGEST})",
    "BIGINT": f"CAST(CONV(SUBSTR({_DIGEST}, 1, 15), 16, 10) AS BIGINT)",
}
_FAR_DAY = "20300101"


class Trial:
    """Each check gives what went wrong, or nothing. `clean_up` drops the tables that they made."""

    def __init__(self, runner: Runner, prefix: str, python: str, on_step: OnStep | None) -> None:
        self._runner, self._on_step = runner, on_step
        self._prefix, self._python = prefix, python
        self._name = f"mcbitmap_doctor_{secrets.token_hex(4)}"
        self._tables = [TableName.parse(self._name)]

    def night(self, functions: str) -> str:
        """The first days are run as a range, and the last as a scheduler would."""
        job, runner, on_step = self._job(functions), self._runner, self._on_step
        self._tables += [*map(job.table, TABLES), *(each.table for each in job.dictionaries)]
        run(job, runner, start=20240130, end=20240131, publish=False, on_step=on_step)
        runner.run(plan(job, runner=runner), {"bizdate": "20240201"}, on_step)
        columns = ["window_name", "country", "grouping_id", *job.results]
        query = f"SELECT {', '.join(columns)} FROM {job.result_table} WHERE ds = '20240201'"
        rows = self._rows(Script((Step("Read the results", query),), job.sql_settings))
        keys = audience_keys(job, runner, "last day", 20240201, id="device", on_step=on_step)
        expected = [row[: len(columns)] for row in _RESULTS]
        return _difference([*rows, *keys.column(0).to_pylist()], [*expected, "b", "c"])

    def report(self, wanted: str, functions: str = "udf") -> str:
        """The stored plan needs `night` to have run."""
        return _difference(self._rows(self._rewritten(wanted, functions)), _REPORT_ROWS)

    def pruning(self, estimate: Callable[[Step], int]) -> dict[Check, str]:
        """Estimates must not grow with days that are not needed. This spoils the tables.

        `estimate` gives a statement's input in bytes.
        """
        job = self._job("udf")
        night = bind(plan(job, runner=self._runner), {"bizdate": "20240201"}).standalone_steps()
        steps = {step.name: step for step in night if "SELECT" in step.sql}
        steps["The stored plan"] = self._rewritten("stored", "udf").standalone_steps()[-1]
        before = {name: estimate(step) for name, step in steps.items()}

        self._fill(self._source, _FAR_DAY)
        self._fill(job.table("bitmaps"), _FAR_DAY)
        self._fill(self._source, "20240131")  # a stored day, whose rows guards may only count
        one_column = f"SELECT MAX(uid) FROM {self._source} WHERE ds = '{_FAR_DAY}'"
        column_bytes = estimate(Step("Estimate one column", one_column, SQL_MODE))
        if not column_bytes:
            raise InputError("The service estimates no bytes for a partition that has rows.")
        faults: dict[Check, list[str]] = {PRUNING: []}
        for name, step in steps.items():
            found = faults.setdefault(SUBQUERY_PRUNING if _has_in_query(step) else PRUNING, [])
            extra = estimate(step) - before[name]
            if extra > column_bytes / 2:
                found.append(f"{name}: {extra:,} more bytes, from days that it does not need.")
        return {check: "\n".join(found) for check, found in faults.items()}

    def clean_up(self) -> None:
        for table in self._tables:
            with suppress(McbitmapError):
                if self._runner.schema(table):
                    self._run("Clean up", f"DROP TABLE IF EXISTS {table}")

    @cached_property
    def _source(self) -> str:
        self._run(
            "Make a tiny source",
            f"CREATE TABLE IF NOT EXISTS {self._name} "
            "(uid BIGINT, device STRING, country STRING, amount STRING) "
            "PARTITIONED BY (ds STRING) LIFECYCLE 1",
            f"INSERT OVERWRITE TABLE {self._name} PARTITION (ds) "
            f"SELECT * FROM VALUES {_ROWS} AS t (uid, device, country, amount, ds)",
        )
        return self._name

    def _job(self, functions: str) -> Job:
        metrics = [
            {"name": "buyers", "distinct": "uid", "where": "amount <> '0'"},
            {"name": "revenue", "sum": "amount", "type": "decimal(18,2)"},
        ]
        if functions == "udf":
            metrics.append({"name": "newcomers", "new": "uid"})
        return Job(
            name=f"{self._name}_{functions}",
            source={"table": self._source, "since": 20240130},
            id=[{"column": "uid", "type": "bigint"}, {"column": "device", "type": "string"}],
            metric=metrics,
            rollup={"dimensions": {"country": "string"}, "windows": [2, "ytd"]},
            shard_width=2,
            functions=functions,
            function_prefix=self._prefix,
            python=self._python,
        )

    def _rewritten(self, wanted: str, functions: str) -> Script:
        sql = _REPORT.format(source=self._source)
        if wanted == "stored":
            rewritten = rewrite(
                sql, job=self._job(functions), catalog=read_catalog(runner=self._runner)
            )
        else:
            rewritten = rewrite(
                sql,
                plan=wanted,
                functions=functions,
                function_prefix=self._prefix,
                python=self._python,
            )
        (decision,) = rewritten.decisions
        if decision.plan != wanted:
            raise InputError(f"Expected the {wanted} plan, but got {decision}")
        return read_script(rewritten.sql)

    def _fill(self, table: str | TableName, day: str) -> None:
        """Overwrite the day with 40,000 rows of noise."""
        schema = self._runner.schema(table)
        assert schema
        values = ", ".join(_NOISE.get(type_, "NULL") for type_ in schema.columns.values())
        self._run(
            "Fill a day that is not needed",
            f"INSERT OVERWRITE TABLE {table} PARTITION (ds = '{day}') SELECT {values} "
            f"FROM VALUES (0L) AS t (one) {numbers_up_to(200, 'a')} {numbers_up_to(200, 'b')}",
        )

    def _run(self, title: str, *statements: str) -> None:
        script = Script(tuple(Step(title, sql) for sql in statements), SQL_MODE)
        self._runner.run(script, on_step=self._on_step)

    def _rows(self, script: Script) -> list[tuple[object, ...]]:
        rows = self._runner.query(script, on_step=self._on_step)
        return [tuple(row.values()) for row in rows.to_pylist()]


def _has_in_query(step: Step) -> bool:
    keys = [token.key for token in code(step.sql)]
    return any(keys[at : at + 3] == ["IN", "(", "SELECT"] for at in range(len(keys)))


def _difference(got: Iterable[object], expected: Iterable[object]) -> str:
    if Counter(got) == Counter(expected):
        return ""
    return f"Expected {sorted(expected, key=str)}, got {sorted(got, key=str)}."
