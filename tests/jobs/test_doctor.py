import re
from dataclasses import replace
from functools import cache

import pytest
from pyroaring import BitMap

from mcbitmap.core import McbitmapError, Script, Step
from mcbitmap.core.settings import udf_settings
from mcbitmap.deploy import ServiceError
from mcbitmap.deploy.statements import Estimate
from mcbitmap.dialect.runner import ScriptRunner
from mcbitmap.jobs import doctor, doctor_probes
from mcbitmap.local import Warehouse
from mcbitmap.udfs import FUNCTIONS
from mcbitmap.udfs.catalog import AGGREGATE
from tests.grammar import assert_parses

PLANS = ("plain", "bitmap", "native", "stored")


@cache
def answer(warehouse, sql, settings):
    """Every test asks most of the probes unchanged, and one that reads no table has one answer."""
    return warehouse.execute(Step("probe", sql, dict(settings)))


class Platform(ScriptRunner):
    """A local warehouse that reads SQL through `rewrite`, as a platform with other rules would."""

    def __init__(self, warehouse, rewrite):
        self.warehouse, self.rewrite = warehouse, rewrite
        self.steps = []

    def execute(self, step):
        self.steps.append(step)
        sql = self.rewrite(step.sql)
        if "mcbitmap_doctor_" in sql:
            return self.warehouse.execute(replace(step, sql=sql))
        return answer(self.warehouse, sql, tuple(step.settings.items()))

    def schema(self, table):
        return self.warehouse.schema(table)

    def partitions(self, table):
        return self.warehouse.partitions(table)


class Estimating(Platform):
    """It takes a statement that `reads_all` to read the whole source, and others a fixed amount."""

    def __init__(self, warehouse, reads_all):
        super().__init__(warehouse, str)
        self.reads_all = reads_all

    def estimate(self, step):
        source = re.search(r"mcbitmap_doctor_[0-9a-f]+", step.sql)[0]
        if step.name == "Estimate one column":
            return Estimate(self.query(step.sql.replace("MAX", "COUNT"))[0][0].as_py() * 8, 1, 0)
        return Estimate(self.schema(source).bytes if self.reads_all(step) else 1000, 1, 0)


@pytest.fixture(scope="module")
def warehouse():
    with Warehouse(settings={}) as warehouse:
        yield warehouse


@pytest.fixture(scope="module")
def fast():
    with Warehouse(settings={}, fast=True) as warehouse:
        yield warehouse


def without_native(sql):
    """With no RB_* functions, doctor runs its tiny job once and not twice."""
    return sql.replace("RB_", "NO_RB_")


def named(findings, outcome):
    return [finding.name for finding in findings if finding.outcome == outcome]


def test_all_is_well_locally_in_statements_that_leave_no_table(warehouse):
    platform = Estimating(warehouse, lambda step: False)
    findings = doctor(platform)
    assert [finding for finding in findings if finding.outcome in ("fail", "skip")] == []
    cubes = {f"{f.name} under CUBE" for f in FUNCTIONS.values() if f.kind == AGGREGATE}
    assert set(named(findings, "pass")) > FUNCTIONS.keys() | cubes
    assert len([name for name in named(findings, "pass") if "tiny job" in name]) == 2
    checks = [*map(doctor_probes.plan_check, PLANS), doctor_probes.PRUNING]
    assert set(named(findings, "pass")) > {check.name for check in checks}
    assert len([name for name in named(findings, "pass") if re.match("RB_.*NULL", name)]) == 3
    tables = {name for s in platform.steps for name in re.findall(r"mcbitmap_doctor_\w+", s.sql)}
    assert {warehouse.schema(table) for table in tables} == {None}
    assert_parses(Script(tuple(platform.steps)))


def test_the_quick_form_is_one_query(warehouse):
    platform = Platform(warehouse, lambda sql: sql.replace("other:uv_", ""))
    findings = doctor(platform, prefix="other:uv_", python="cp37", quick=True)
    assert {finding.outcome for finding in findings} == {"pass"}
    (step,) = platform.steps
    assert step.settings["odps.sql.python.version"] == "cp37"
    assert set(re.findall(r"([\w:]*)bitmap_\w+\(", step.sql)) == {"other:uv_"}


def test_an_older_release_is_asked_only_about_its_own_functions(warehouse):
    findings = doctor(warehouse, quick=True, functions=["bitmap_counter", "bitmap_cardinality"])
    assert named(findings, "pass") == ["bitmap_counter", "bitmap_counter under CUBE"]


def test_one_missing_function_is_found_by_halving(warehouse):
    platform = Platform(warehouse, lambda sql: sql.replace("bitmap_page(", "missing("))
    findings = doctor(platform, quick=True)
    assert named(findings, "fail") == ["bitmap_page"]
    assert len(named(findings, "pass")) == len(findings) - 1
    assert len(platform.steps) <= 2 + 2 * len(findings).bit_length()


def test_if_no_function_works_the_rest_are_skipped(warehouse):
    platform = Platform(warehouse, lambda sql: re.sub(r"\bbitmap_(?=\w+\()", "missing_", sql))
    first, *rest = doctor(platform, quick=True)
    assert first.outcome == "fail"
    assert "missing_" in first.detail.lower()
    assert "mcbitmap deploy" in first.remedy
    assert {finding.outcome for finding in rest} == {"skip"}
    assert len(platform.steps) == 2


def test_a_fault_of_the_connection_is_no_finding(warehouse):
    def unreachable(sql):
        raise ServiceError("the request timed out")

    with pytest.raises(McbitmapError, match="timed out"):
        doctor(Platform(warehouse, unreachable))


def test_the_full_shard_is_as_large_as_a_shard_gets(warehouse):
    probe = doctor_probes.FULL_SHARD
    script = [*probe.before, f"SELECT ids FROM {doctor_probes.SCRATCH}"]
    steps = tuple(Step("fill", sql) for sql in script)
    (cell,) = warehouse.query(Script(steps, udf_settings()), {"run": "size"})["ids"].to_pylist()
    assert len(cell) > 2**23 // 8
    assert BitMap.deserialize(cell).max() < 2**23


GUARD = r"FAILIF\(\s*({}),\s*'[^']*'\s*\)"
# Each probe, with a way for a platform to differ that it must notice, and no other probe may.
QUIRKS = [
    ("bitmap_and", r"bitmap_and\(", "bitmap_or("),
    ("bitmap_has_any", r"bitmap_has_any\(", "bitmap_has_all("),
    ("bitmap_merge under CUBE", r"(?s)(bitmap_merge\(\s*\w+\(members.*?)CUBE", r"\1ROLLUP"),
    ("a full shard", r"a \* 91", "a * 90"),
    ("FAILIF lets good rows", GUARD.format("k < 0"), "FALSE"),
    ("FAILIF in WHERE stays quiet", r"WHERE k < 0 GROUP BY n", "WHERE k < 0"),
    ("% puts", r"\(k % 5 \+ 5\) % 5", "(CAST(CAST(k AS DOUBLE) AS BIGINT) % 5 + 5) % 5"),
    ("HASH of one string", r"HASH\(k\)", "LENGTH(k)"),
    ("HASH of TO_JSON", r"CAST\(n AS DECIMAL\)", "n"),
    ("DIV is exact", r"k DIV 2", "CAST(k / 2 AS BIGINT)"),
    ("a running SUM", r"(ORDER BY k ROWS BETWEEN) UNBOUNDED", r"\1 1"),
    ("GROUPING_ID", r"GROUPING_ID\(a, b\)", "GROUPING_ID(b, a)"),
    ("octal escapes", r"\\073", "073"),
    ("<=> joins", r"a\.k <=> b\.k", "a.k = b.k"),
    ("FAILIF stops a job from WHERE", GUARD.format(r"b\.k IS NULL"), "TRUE"),
    ("FAILIF stops a job from CASE", GUARD.format("k = 2"), "TRUE"),
    ("FAILIF stops a job from CASE", GUARD.format("k = 2"), "no_such_column"),
    ("FAILIF stops a job from HAVING", GUARD.format(r"MAX\(n\) > 20"), "TRUE"),
    ("FAILIF stops a job from HAVING, on empty", "k < 0 HAVING", "k < 0 GROUP BY k HAVING"),
    ("FAILIF stops a job from a UNION", GUARD.format("found = 0"), "TRUE"),
    ("the arithmetic", r"MD5\(s\), 1", "MD5(s), 2"),
    ("DATEADD", "-1, 'dd'", "-1, 'mm'"),
    ("an overwrite", r"WHERE `batch` = 'new'", "WHERE `batch` = 'emptied'"),
    ("an overwrite", "'old' AS", "'new' AS"),
]


@pytest.mark.parametrize(("probe", "pattern", "replacement"), QUIRKS)
@pytest.mark.sweep
def test_each_probe_can_fail(fast, probe, pattern, replacement):
    functions = ["bitmap_counter", "bitmap_cardinality"]
    if about_a_function := probe.startswith("bitmap_"):
        functions = None
    platform = Platform(fast, lambda sql: without_native(re.sub(pattern, replacement, sql)))
    findings = doctor(platform, quick=about_a_function, functions=functions)
    (failed,) = (finding for finding in findings if finding.outcome == "fail")
    assert failed.name.startswith(probe)
    assert failed.detail
    assert failed.remedy


def test_the_tiny_job_notices_a_wrong_count(warehouse):
    def quirks(sql):
        return without_native(sql).replace("1 - `window_days`", "2 - `window_days`")

    platform = Platform(warehouse, quirks)
    (failed,) = (finding for finding in doctor(platform) if finding.outcome == "fail")
    assert "tiny job" in failed.name
    assert set(warehouse.query("SHOW TABLES")["table"].to_pylist()) <= {"mcbitmap_doctor_size"}


def test_each_plan_and_each_use_of_null_can_fail(fast):
    def quirks(sql):
        if "RB_" in sql:
            sql = re.sub(r"(\([12]L,\s+)NULL\)", r"\g<1>0L)", sql)
        return f"SELECT * FROM ({sql}) r WHERE users > 0" if "devices" in sql else sql

    findings = doctor(Platform(fast, quirks))
    plans = [doctor_probes.plan_check(plan).name for plan in PLANS]
    assert named(findings, "fail") == [plans[0], plans[1], plans[3]]
    assert f"{plans[2]}: no" in named(findings, "info")
    assert len([name for name in named(findings, "info") if "NULL" in name]) == 3


def test_a_statement_that_reads_other_days_is_named(fast):
    platform = Estimating(
        fast, lambda step: "devices" in step.sql or step.name.startswith(("List", "Stage"))
    )
    platform.rewrite = without_native
    details = {finding.name: finding.detail for finding in doctor(platform)}
    grown = r": [\d,]+ more bytes, from days that it does not need\."
    assert re.fullmatch(
        f"List .*{grown}\nThe stored plan{grown}", details[doctor_probes.PRUNING.name]
    )
    assert re.fullmatch(f"Stage .*{grown}", details[f"{doctor_probes.SUBQUERY_PRUNING.name}: no"])


def test_native_functions_are_information_only(warehouse):
    findings = doctor(Platform(warehouse, without_native))
    assert named(findings, "fail") == []
    assert named(findings, "info") == ["the built-in RB_* functions exist: no"]
