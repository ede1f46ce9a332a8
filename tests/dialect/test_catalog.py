from datetime import date

import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError, Schema
from mcbitmap.dialect.catalog import Catalog
from mcbitmap.dialect.parser import parse, parse_statement
from mcbitmap.dialect.schedule import value_on, with_scheduled
from mcbitmap.dialect.scopes import Scopes, table_name
from mcbitmap.dialect.types import family, family_of
from mcbitmap.local import Warehouse

DDL = """CREATE TABLE t (a BIGINT, p DECIMAL(9, 2), s STRING, l ARRAY<STRUCT<X: INT>>)
PARTITIONED BY (ds STRING);
CREATE TABLE d (a STRING, x DOUBLE);
CREATE TABLE twin LIKE t;
ALTER TABLE twin ADD COLUMNS (more DATE);
ALTER TABLE twin CHANGE COLUMN s text STRING;
ALTER TABLE twin DROP COLUMNS (l);
ALTER TABLE twin RENAME TO other;
CREATE TABLE IF NOT EXISTS d (z BIGINT);
CREATE TABLE made AS SELECT a AS b, d.x FROM (SELECT * FROM d) d;
CREATE TABLE gone (a BIGINT);
DROP TABLE gone"""


def learnt(sql):
    catalog = Catalog()
    for statement in parse(sql):
        catalog.learn(sql[slice(*statement.span)], statement)
    return catalog


def test_it_learns_the_tables_that_an_engine_would_have():
    catalog = learnt(DDL)
    with Warehouse() as warehouse:
        warehouse.run(DDL)
        for name in ("t", "d", "twin", "other", "made", "gone"):
            assert catalog.find(name.upper()) == warehouse.schema(name)


@pytest.mark.parametrize(
    "ddl",
    [
        "CREATE EXTERNAL TABLE t (a BIGINT COMMENT 'x') PARTITIONED BY (ds STRING) STORED AS orc",
        "create table t (a bigint not null, primary key (a)) partitioned by (ds string)",
        "CREATE TABLE t (a BIGINT) PARTITIONED BY (ds STRING) ROW FORMAT DELIMITED",
    ],
)
def test_storage_options_and_keys_are_passed_over(ddl):
    assert learnt(ddl).find("t") == Schema({"a": "BIGINT"}, {"ds": "STRING"})


def test_a_change_that_is_not_understood_makes_a_table_unknown():
    assert learnt(f"{DDL}; ALTER TABLE d REPLACE COLUMNS (a BIGINT)").find("d") is None


def test_a_bare_name_is_in_the_project_in_use():
    catalog = learnt("USE shop; CREATE TABLE t (a BIGINT); USE other")
    assert catalog.find("shop.t")
    assert not catalog.find("t")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT p FROM t WHERE ds = ''",
        "SELECT x FROM t JOIN d ON t.s = d.a WHERE ds = ''",
        "SELECT d.a FROM t JOIN d ON t.s = d.a WHERE ds = ''",
        "WITH t AS (SELECT x * 2 AS a FROM d) SELECT a FROM t",
        "WITH w (n) AS (SELECT LENGTH(a) FROM d) SELECT IF(n > 1, n, NULL) "
        "FROM (SELECT w.* FROM w) s",
        "SELECT CASE WHEN a = '' THEN 1 ELSE x END FROM d",
        "SELECT l FROM t WHERE ds = ''",
    ],
)
def test_a_type_is_traced_to_its_table(query):
    statement = parse_statement(query)
    found = family_of(statement.query.expressions[0], Scopes(statement, learnt(DDL).find))
    with Warehouse() as warehouse:
        warehouse.run(f"{DDL}; CREATE TABLE result AS {query}")
        (type_,) = warehouse.schema("result").columns.values()
    assert found == family(type_)


@pytest.mark.parametrize(
    "query", ["SELECT z FROM t, unknown", "SELECT a FROM t, d", "SELECT f(a) FROM t"]
)
def test_a_type_in_doubt_is_unknown(query):
    statement = parse_statement(query)
    assert family_of(statement.query.expressions[0], Scopes(statement, learnt(DDL).find)) == ""


def test_a_step_hides_a_table_only_after_its_definition():
    sql = "WITH a AS (SELECT * FROM b), b AS (SELECT * FROM a, b) "
    sql += "FROM b JOIN c INSERT INTO x SELECT 1"
    assert sorted(map(table_name, Scopes(parse_statement(sql)).tables())) == ["b", "b", "c"]


@pytest.mark.parametrize(
    ("spelling", "value"),
    [
        ("$bizdate", "20240229"),
        ("${yyyy-mm-dd-7}", "2024-02-22"),
        ("${yyyymmdd-7*2}", "20240215"),
        ("${yyyymm-3}", "202311"),
        ("${yyyy+1}", "2025"),
        ("$[yyyymmdd-7]", "20240223"),
        ("$[add_months(yyyymmdd, -1)]", "20240201"),
        ("$bizmonth", "202402"),
        ("$[hh24-1/24]", None),
        ("east", "east"),
    ],
)
def test_variables_follow_from_the_business_date(spelling, value):
    assert value_on(date(2024, 2, 29), spelling) == value


def test_a_given_value_wins():
    declared = {"d7": "$[yyyymmdd-7]", "d1": "$[yyyymmdd-1]"}
    values = with_scheduled({"bizdate": "20240110", "d1": "x"}, declared, "'${yyyymm}' '${d1}'")
    assert values == {"bizdate": "20240110", "d1": "x", "d7": "20240104", "${yyyymm}": "202401"}


def test_the_nearest_file_above_is_read_and_arguments_override_it(tmp_path):
    (tmp_path / "ddl").mkdir()
    (tmp_path / "ddl" / "T.SQL").write_bytes(
        "-- 访问日志\r\nCREATE TABLE shop.t (a BIGINT);\r\nSELECT oops oops oops;".encode("gbk")
    )
    (tmp_path / "mcbitmap.toml").write_text(
        '\ufefftypes = 2.0\nbilling = "Subscription"\nproject = "shop"\nddl = ["ddl"]\n'
        '[variables]\nd7 = "$[yyyymmdd-7]"\n'
    )
    catalog = jobs.read_catalog(tmp_path / "a" / "b")
    assert (catalog.types, catalog.billing) == ("2.0", "subscription")
    assert catalog.variables == {"d7": "$[yyyymmdd-7]"}
    assert catalog.find("t") == catalog.find("shop.t") == Schema({"a": "BIGINT"}, {})
    assert jobs.read_catalog(tmp_path, types="1.0").types == "1.0"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('type = "2.0"', "Did you mean 'types'"),
        ('types = "3"', 'expected "1.0" or "2.0"'),
        ("billing = subscription", "line 1"),
        ('ddl = ["absent.sql"]', "absent.sql"),
        ('[variables]\ntypes = "2.0"', "Move it above"),
        ('[variables]\nd7 = " "', "The variable d7 under .variables. is empty"),
    ],
)
def test_mistakes_in_the_file_are_named(tmp_path, text, message):
    (tmp_path / "mcbitmap.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        jobs.read_catalog(tmp_path)


def test_two_definitions_that_disagree_are_refused(tmp_path):
    (tmp_path / "a.sql").write_text("CREATE TABLE t (a BIGINT); CREATE TABLE u (a BIGINT)")
    (tmp_path / "b.sql").write_text("CREATE TABLE IF NOT EXISTS t (a STRING)")
    catalog = jobs.read_catalog(ddl=tmp_path)
    assert catalog.find("u")
    with pytest.raises(InputError, match="define t differently"):
        catalog.find("t")


def test_a_local_warehouse_tells_tables_and_no_edition():
    with Warehouse() as warehouse:
        warehouse.run("CREATE TABLE t (a BIGINT); CREATE VIEW v AS SELECT a FROM t")
        catalog = jobs.read_catalog(runner=warehouse)
        assert (catalog.types, catalog.billing) == (None, None)
        assert catalog.view("v")
        assert catalog.find("t")
        assert not catalog.view("t")
