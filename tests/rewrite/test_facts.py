"""What is not known is not assumed: no number changes, and no bill rises."""

import re

import pyarrow as pa
import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError
from mcbitmap.dialect.catalog import Catalog
from mcbitmap.dialect.script import statement_spans
from mcbitmap.jobs.comparison import NO_ROWS
from mcbitmap.local import Warehouse, assert_same_rows

from .test_script import CUBE, SLOW_QUERY, SUBSCRIBER, U, conditional

FLAG = "odps.sql.type.system.odps2"
TABLE = "CREATE TABLE t (a STRING, b STRING, c STRING, u BIGINT, n BIGINT);\n"


def plans(sql, **options):
    return [decision.plan for decision in jobs.rewrite(sql, **options).decisions]


def reason(sql, **options):
    rewritten = jobs.rewrite(sql, **options)
    assert rewritten.sql == sql
    return rewritten.decisions[-1].reason


def complexity(sql):
    """By the vendor's rule, on the words of one statement."""
    code = re.sub(r"--.*|OVER \(.*?\)", lambda found: "OVER" * (found[0][0] == "O"), sql)
    count = 1 + len(re.findall(r"\b(JOIN|GROUP BY|ORDER BY|DISTINCT|OVER)\b", code))
    return 1 if count <= 3 else 1.5 if count <= 6 else 2 if count <= 19 else 4


def test_each_missing_fact_is_named():
    assert re.search("--types 2.0.*by 1.5.*--billing subscription", reason(SLOW_QUERY))
    assert "--types" not in reason(SLOW_QUERY, catalog=Catalog(types="2.0"))
    assert "--billing" not in reason(SLOW_QUERY, catalog=Catalog(billing="subscription"))
    assert "--plan bitmap" in reason(SLOW_QUERY, catalog=Catalog("1.0", "subscription"))
    assert plans(f"SET {FLAG}=true; {SLOW_QUERY}", catalog=Catalog("1.0", "subscription")) == [
        "bitmap"
    ]


@pytest.mark.parametrize("counts", range(1, 8))
@pytest.mark.parametrize("joins", [0, 1, 3, 13])
@pytest.mark.parametrize("groups", ["g", "CUBE(a, b)"])
@pytest.mark.sweep
def test_auto_raises_no_bill_and_says_the_factor(counts, joins, groups):
    joined = "".join(f" JOIN d d{n} ON d{n}.k = t.k" for n in range(joins))
    sql = f"SELECT {conditional(counts)} FROM t{joined} GROUP BY {groups}"
    for catalog in (Catalog(), Catalog("2.0"), Catalog("2.0", "pay-as-you-go"), SUBSCRIBER):
        rewritten = jobs.rewrite(sql, catalog=catalog)
        factor = complexity(rewritten.sql) / complexity(sql)
        assert rewritten.decisions[0].bill == factor
        assert factor <= 1 or catalog is SUBSCRIBER
        assert catalog.types or not rewritten.settings


def test_a_multi_insert_is_split_only_for_a_subscriber():
    branch = f" INSERT INTO x{{}} SELECT a, b, {U} GROUP BY CUBE(a, b)"
    sql = f"{TABLE}FROM t{''.join(map(branch.format, range(3)))}"
    assert "pay-as-you-go bill" in reason(sql, catalog=Catalog("2.0"))
    assert {d.bill for d in jobs.rewrite(sql, catalog=SUBSCRIBER).decisions} == {2.25}


@pytest.mark.parametrize(
    ("before", "source", "value", "cause"),
    [
        ("CREATE VIEW v AS SELECT * FROM t, x;", "v", "1", "reads x, which it also writes"),
        ("CREATE VIEW w AS SELECT * FROM x; CREATE VIEW v AS SELECT * FROM w;", "v", "1", "also"),
        ("CREATE VIEW v AS SELECT * FROM t WHERE RAND() < 0.5;", "v", "1", "read twice"),
        ("", "t", "MAX_PT('x')", "read twice"),
        ("", "t", "UNIX_TIMESTAMP()", "read twice"),
        ("", "${table}", "1", "a variable may make"),
        ("", "v", "1", "nothing is known of v (give --ddl"),
    ],
)
def test_a_multi_insert_that_could_see_its_own_writes_stays_whole(before, source, value, cause):
    sql = f"{TABLE}{before} FROM {source} INSERT INTO x SELECT u INSERT INTO y SELECT {value}, {U}"
    assert cause in reason(sql, plan="plain")


@pytest.mark.parametrize(
    "other",
    [
        "UPDATE x SET g = my_udf(g)",
        "DELETE FROM x WHERE lib:lower(g) = ''",
        "CREATE VIEW v AS SELECT my_udf(g) FROM x",
        "SELECT my_udf(g) FROM x ${more}",
        "SELECT g FROM x ${more}",
        "@a := my_udf(1)",
    ],
)
def test_python_3_is_not_forced_on_the_users_functions(other):
    assert "may need Python 2" in reason(f"{other};\n{CUBE}", catalog=SUBSCRIBER)
    assert plans(f"{other};\n{CUBE}", catalog=SUBSCRIBER, functions="native") == ["bitmap"]


def test_a_function_is_found_in_a_view_and_not_in_ddl(tmp_path):
    (tmp_path / "v.sql").write_text("CREATE VIEW t AS SELECT my_udf(a) AS a FROM x")
    catalog = jobs.read_catalog(ddl=tmp_path, types="2.0", billing="subscription")
    assert "my_udf may need" in reason(CUBE, catalog=catalog)
    harmless = "CREATE EXTERNAL TABLE x (a VARCHAR(9)); UPDATE x SET a = LOWER(a) WHERE a IN ('')"
    assert plans(f"{harmless}; {CUBE}", catalog=SUBSCRIBER) == ["bitmap"]


@pytest.fixture
def phones(tmp_path):
    with Warehouse(tmp_path / "w.db") as warehouse:
        rows = [{"a": "x", "b": "y", "c": "z", "u": f"1380000000{n}"} for n in (1, 2)]
        warehouse.load("t", rows, ids={"u": "string"})
    return tmp_path / "w.db"


LAX = "SET odps.sql.udf.strict.mode=false;\n"
AS_INT = LAX + CUBE.replace("DISTINCT u", "DISTINCT CAST(u AS INT)")
UNION = "SELECT u FROM t UNION ALL SELECT u FROM t LIMIT 1"


@pytest.mark.parametrize("sql", [AS_INT, f"{CUBE};\n{UNION}"])
def test_the_new_types_are_not_assumed_and_the_check_sees_what_they_change(phones, sql):
    assert "--types 2.0" in reason(sql, catalog=Catalog(billing="subscription"))
    forced = jobs.rewrite(sql, plan="bitmap")
    assert "Under the 1.0 types" in jobs.check_rewrite(forced, phones)[-1].difference
    known = jobs.rewrite(sql, catalog=SUBSCRIBER)
    assert [comparison.difference for comparison in jobs.check_rewrite(known, phones)] == [""]


def test_a_known_old_edition_keeps_its_meaning(phones):
    old = Catalog("1.0")
    assert "another meaning" in reason(AS_INT, plan="bitmap", catalog=old)
    rewritten = jobs.rewrite(f"{CUBE};\n{UNION}", plan="bitmap", catalog=old)
    with Warehouse(phones, settings={}) as warehouse:
        assert len(warehouse.query(rewritten.sql)) == 3


@pytest.mark.parametrize("clock", ["GETDATE()", "CURRENT_TIMESTAMP()", "UNIX_TIMESTAMP()"])
def test_the_check_has_one_clock(phones, clock):
    rewritten = jobs.rewrite(f"CREATE TABLE x AS SELECT {clock} AS made, {U} FROM t", plan="plain")
    assert [comparison.difference for comparison in jobs.check_rewrite(rewritten, phones)] == [""]


@pytest.mark.parametrize("sql", [f"SELECT 7, {U} FROM t WHERE a = ''", f"{CUBE} HAVING {U} > 9"])
def test_a_check_of_no_rows_does_not_pass(phones, sql):
    (comparison,) = jobs.check_rewrite(jobs.rewrite(sql, plan="plain"), phones)
    assert comparison.difference == NO_ROWS


@pytest.mark.parametrize(
    "keys",
    [
        "IF(d >= '${a}', 1, 0), IF(d >= '${b}', 1, 0)",
        "IF(d >= '${a}', 1, 0), IF(d >= '20240101', 1, 0)",
        "n > ${a}, n > -1",
        "col_${a}, col_1",
        "d > '{{ ds }}', d > '{{ var('first') }}'",
    ],
)
def test_keys_that_variables_may_make_one_are_left(keys):
    assert "become one GROUP BY item" in reason(
        f"SELECT {U} FROM t GROUP BY CUBE({keys})", plan="plain"
    )
    assert plans(f"SELECT {U} FROM t GROUP BY {keys}", plan="plain") == ["plain"]


def test_an_item_that_a_variable_may_make_a_key_is_left():
    sql = f"SELECT d > '${{b}}', {U} FROM t GROUP BY CUBE(d, d > '${{a}}')"
    assert "another spelling" in reason(sql, plan="plain")


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize(
    "key",
    [
        "amt * 1.5e7",
        "IF(amt > 5, x, 1.5)",
        "UNHEX(IF(amt > 5, 'ff', 'fe'))",
        "ARRAY(g, h)",
        "NAMED_STRUCT('a', u, 'b', h)",
    ],
)
def test_a_key_with_no_text_form_is_counted(warehouse, key, is_known):
    warehouse.load("odd", pa.table({"x": [float("nan")]}), measures=["x"])
    rows = f"SELECT /*+ MAPJOIN(odd) */ g AS a, h AS b, 1 c, {key} u FROM e, odd"
    warehouse.run(f"SET {FLAG}=true; CREATE TABLE t AS {rows}")
    sql = f"SET {FLAG}=true; {CUBE}"
    runner = warehouse if is_known else None
    catalog = jobs.read_catalog(runner=runner, billing="subscription")
    assert_same_rows(warehouse, jobs.rewrite(sql, catalog=catalog).sql, sql)


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize("plan", ["plain", "bitmap"])
def test_a_decimal_sum_keeps_its_type(plan, is_known):
    sql = f"SELECT a, SUM(p), SUM(p * 2), {U} FROM t GROUP BY ROLLUP(a)"
    with Warehouse() as warehouse:
        warehouse.run("CREATE TABLE t AS SELECT 'x' a, 1 u, CAST(1.5 AS DECIMAL(9,2)) p")
        catalog = jobs.read_catalog(runner=warehouse if is_known else None)
        after = warehouse.query(jobs.rewrite(sql, plan=plan, catalog=catalog).sql)
        assert after.schema == warehouse.query(sql).schema


def test_a_sum_of_known_integers_is_added_up_from_parts():
    assert jobs.rewrite(f"{TABLE}SELECT SUM(n) / {U} FROM t", plan="plain").sql.count("SUM(") == 2


@pytest.mark.parametrize(
    "text",
    [
        f'#!/bin/bash\nd=$1\nsql="{CUBE};"\nrun "$sql"',
        f'd=`date +%F`\nhive -e "set a=b; {CUBE};"',
        f"set -e\n$hive -S -e '{CUBE}'\n",
        f"odpscmd <<EOF\nSET a=b;\n{CUBE};\nEOF",
        f"cat > q.sql <<-'SQL'\r\nSELECT 1;\r\n{CUBE};\r\nSQL\r\n",
    ],
)
def test_a_shell_script_is_refused(text):
    with pytest.raises(InputError, match="This is not SQL"):
        jobs.rewrite(text, plan="bitmap")


def test_a_dbt_model_keeps_its_templates():
    head = "{{ config(materialized='table', tags={'a': 1}) }}\n{# it's daily; really #}\n"
    rows = "{{ ref('t') }} e\nWHERE ds = '{{ var('day') }}' AND n > {{ var(\"least\") }}"
    sql = f"{head}SELECT a, b, {U} FROM {rows}\nGROUP BY CUBE(a, b)\n"
    rewritten = jobs.rewrite(sql, plan="plain")
    assert f"{head}WITH\n" in rewritten.sql
    assert rows.replace("\n", "\n    ") in rewritten.sql
    assert "dbt model" in reason(sql, catalog=SUBSCRIBER)
    assert "{% if" in reason(f"{sql}{{% if x %}} LIMIT 1 {{% endif %}}", plan="plain")


@pytest.mark.parametrize(
    "sql",
    [
        f"CREATE TABLE x AS SELECT {U}, SUM(n) FROM t GROUP BY CUBE(c0, {', '.join(f'column_{n}' for n in range(10))})",  # noqa: E501
        TABLE + "FROM t" + "".join(f" INSERT INTO x{n} SELECT {U}" for n in range(250)),
        f"{CUBE};\n" * 120,
    ],
    ids=["cube", "multi-insert", "statements"],
)
@pytest.mark.sweep
def test_the_output_fits_a_node_if_the_input_did(sql):
    rewritten = jobs.rewrite(sql, plan="bitmap")
    assert len(rewritten.sql.encode()) <= 128 << 10
    assert len(list(statement_spans(rewritten.sql))) <= 200
    assert "DataWorks node" in rewritten.decisions[-1].reason
