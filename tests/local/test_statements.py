import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcbitmap.core import Schema
from mcbitmap.local import Warehouse
from tests.grammar import assert_parses
from tests.local.answers import bag, refusal, rows

EVERYTHING = "SELECT * FROM t WHERE ds > ''"


@pytest.fixture
def warehouse(warehouse):
    warehouse.run("CREATE TABLE t (id BIGINT) PARTITIONED BY (ds STRING, hh BIGINT)")
    return warehouse


def test_create_with_every_clause(warehouse):
    script = """
        CREATE TABLE IF NOT EXISTS Shop.Sales (
            `Key` STRING COMMENT 'a; b', price DECIMAL(10, 2), tags MAP<STRING, ARRAY<INT>>
        ) COMMENT 'sales' PARTITIONED BY (ds STRING COMMENT 'day')
        CLUSTERED BY (key) SORTED BY (key DESC) INTO 8 BUCKETS
        TBLPROPERTIES ('a' = 'b') LIFECYCLE 30;
        CREATE TABLE IF NOT EXISTS shop.sales (other BIGINT);
        CREATE TABLE twin LIKE shop.sales;
    """
    assert_parses(script)
    warehouse.run(script)
    columns = {"key": "STRING", "price": "DECIMAL(10,2)", "tags": "MAP<STRING,ARRAY<INT>>"}
    assert warehouse.schema("shop.sales") == Schema(columns, {"ds": "STRING"})
    assert warehouse.schema("twin") == warehouse.schema("shop.sales")
    assert warehouse.schema("sales") is None
    assert "only INSERT OVERWRITE" in refusal(warehouse, "INSERT INTO twin PARTITION (ds) SELECT 1")


def test_create_as_rename_truncate_and_drop(warehouse):
    warehouse.run("CREATE TABLE a LIFECYCLE 1 AS WITH q AS (SELECT 1L AS n) SELECT n, 'x' FROM q")
    warehouse.run("ALTER TABLE a RENAME TO b; ALTER TABLE b SET LIFECYCLE 9")
    assert rows(warehouse, "DESC b") == [("n", "BIGINT", ""), ("_c1", "STRING", "")]
    assert rows(warehouse, "SELECT * FROM b") == [(1, "x")]
    assert rows(warehouse, "TRUNCATE TABLE b; SELECT * FROM b") == []
    assert rows(warehouse, "DROP TABLE b; DROP TABLE IF EXISTS b; SHOW TABLES") == [("t",)]


def test_empty_partitions_exist_but_are_not_the_latest(warehouse):
    warehouse.run("""
        INSERT OVERWRITE TABLE t PARTITION (ds = 'a', hh = 1) SELECT 1;
        INSERT OVERWRITE TABLE t PARTITION (hh = '02', ds = 'b') SELECT 1 WHERE FALSE;
        ALTER TABLE t ADD IF NOT EXISTS PARTITION (ds = 'c', hh = 1) PARTITION (ds = 'a', hh = 1);
    """)
    assert rows(warehouse, "SHOW PARTITIONS t") == [("ds=a/hh=1",), ("ds=b/hh=2",), ("ds=c/hh=1",)]
    assert rows(warehouse, "SELECT MAX_PT('t')") == [("a",)]


def test_overwrite_reads_the_partition_that_it_replaces(warehouse):
    warehouse.run("INSERT INTO t PARTITION (ds, hh) VALUES (1, 'a', 0), (5, 'b', 0)")
    warehouse.run("""
        WITH old AS (SELECT id FROM t WHERE ds = 'a')
        INSERT OVERWRITE TABLE t PARTITION (ds = 'a', hh = 0)
        SELECT id FROM old UNION ALL SELECT id + 1 FROM old
    """)
    assert bag(warehouse, EVERYTHING) == [(1, "a", 0), (2, "a", 0), (5, "b", 0)]


def test_each_part_of_a_multi_insert_reads_the_old_rows(warehouse):
    warehouse.run("""
        CREATE TABLE s (id BIGINT);
        INSERT INTO s VALUES (1), (2);
        WITH q AS (SELECT id FROM s) FROM q JOIN s ON q.id = s.id
        INSERT INTO s SELECT q.id + 10 WHERE q.id = 1
        INSERT OVERWRITE TABLE t PARTITION (ds = 'a', hh = 0) SELECT SUM(s.id)
        INSERT OVERWRITE TABLE t PARTITION (ds = 'b', hh) SELECT COUNT(*), s.id GROUP BY s.id
    """)
    assert bag(warehouse, "SELECT * FROM s") == [(1,), (11,), (2,)]
    assert bag(warehouse, EVERYTHING) == [(1, "b", 1), (1, "b", 2), (3, "a", 0)]


def test_added_columns_are_null_in_old_rows_and_outlive_the_warehouse(tmp_path):
    script = """
        CREATE TABLE t (id BIGINT) PARTITIONED BY (ds STRING);
        INSERT INTO t PARTITION (ds) VALUES (1, 'a');
        INSERT INTO t PARTITION (ds = 'b') VALUES (2);
        ALTER TABLE t ADD COLUMNS (note STRING COMMENT 'new', `Ids` BINARY);
    """
    assert_parses(script)
    with Warehouse(tmp_path / "w") as warehouse:
        warehouse.run(script)
    with Warehouse(tmp_path / "w") as warehouse:
        warehouse.run("ALTER TABLE t ADD COLUMNS IF NOT EXISTS (note STRING)")
        warehouse.run("INSERT INTO t PARTITION (ds) VALUES (3, 'x', UNHEX('00'), 'a')")
        assert list(warehouse.schema("t").columns) == ["id", "note", "ids"]
        assert bag(warehouse, EVERYTHING) == [
            (1, None, None, "a"),
            (2, None, None, "b"),
            (3, "x", b"\0", "a"),
        ]


def test_bare_nulls_in_a_union_take_the_type_of_any_arm(warehouse):
    warehouse.run("""
        CREATE TABLE s (a BINARY, b DECIMAL(18, 2), c ARRAY<STRING>, d BIGINT, e DATE);
        INSERT INTO s SELECT UNHEX('00') AS a, 1.5BD AS b, ARRAY('x') AS c, NULL AS d, NULL AS e
        UNION ALL SELECT NULL, NULL, NULL, NULL, NULL
        UNION ALL SELECT NULL, NULL, NULL, COUNT(*), NULL FROM s
    """)
    assert bag(warehouse, "SELECT * FROM s") == [
        (None, None, None, 0, None),
        (None,) * 5,
        (b"\0", 1.5, ["x"], None, None),
    ]


def test_a_column_list_leaves_the_rest_null(warehouse):
    warehouse.run(
        "CREATE TABLE s (a STRING, b DOUBLE, c BINARY); INSERT INTO s (b, a) VALUES (1, 2)"
    )
    assert rows(warehouse, "SELECT * FROM s") == [("2", 1.0, None)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("CREATE TABLE t (a BIGINT)", "already exists"),
        ("CREATE TABLE s (a BIGINT) PARTITIONED BY (A STRING)", "two columns called a"),
        ("CREATE TABLE s (a BIGINT) PARTITIONED BY (d DOUBLE)", "STRING or an integer"),
        ("CREATE TABLE s (a BIGINT) CLUSTERED BY (b) INTO 2 BUCKETS", "no column b"),
        ("CREATE TABLE s (a BIGINT) LIFECYCLE 0", "from 1 to 37231"),
        ("CREATE TABLE s (a BIGINT) LIFECYCLE 1 PARTITIONED BY (d STRING)", "Syntax error"),
        ("CREATE TABLE s (a BIGINT PRIMARY KEY)", "not supported"),
        ("CREATE TABLE s AS SELECT NULL AS a", "has no type"),
        ("CREATE TABLE s AS SELECT BIGINT('x') AS a", "cannot be cast"),
        ("ALTER TABLE t ADD COLUMNS (a STRING, ds STRING)", "two columns called ds"),
        ("DROP TABLE s", "no table s"),
        ("TRUNCATE TABLE t", "is partitioned"),
        ("ALTER TABLE t ADD PARTITION (ds = 'a', hh = 0)", "already has"),
        ("ALTER TABLE t ADD PARTITION (ds = 'a', hh)", "a value for each partition column of t"),
        ("ALTER TABLE t DROP PARTITION (ds = 'a'), PARTITION (ds = 'z')", "no partition ds=z"),
        ("INSERT INTO t SELECT 1", "needs PARTITION (ds, hh)"),
        ("INSERT OVERWRITE t PARTITION (ds, hh) SELECT 1, 'a', 0", "Expected TABLE"),
        ("INSERT INTO t PARTITION (ds, hh = 1) SELECT 1, 'a'", "cannot come after"),
        ("INSERT INTO t PARTITION (ds = 'a/b', hh = 1) SELECT 1", "not a partition value"),
        ("INSERT INTO t PARTITION (ds = 'a', hh = 'x') SELECT 1", "is BIGINT"),
        ("INSERT INTO t PARTITION (ds, hh) SELECT 1, 'a'", "takes 3 column"),
        ("INSERT INTO t PARTITION (ds, hh) SELECT 1.5, 'a', 0", "which is DOUBLE"),
        ("INSERT OVERWRITE TABLE t PARTITION (ds, hh) VALUES (2, 'a', 0), (2, NULL, 0)", "NULL"),
        (
            "FROM (SELECT 2 AS n) s INSERT OVERWRITE TABLE t PARTITION (ds = 'a', hh = 0) SELECT n "
            "INSERT OVERWRITE TABLE t PARTITION (ds = 'b', hh = 0) SELECT INT(FAILIF(n>1, 'x'))",
            ": x",
        ),
        (
            "FROM (SELECT 2 AS n) s INSERT INTO t PARTITION (ds = 'a', hh = 0) SELECT n "
            "INSERT INTO t PARTITION (ds = 'a', hh = 0) SELECT n",
            "more than once",
        ),
        (
            "INSERT OVERWRITE TABLE t PARTITION (ds = 'a', hh = 0) "
            "SELECT bitmap_cardinality(UNHEX('00'))",
            "bitmap_cardinality",
        ),
    ],
)
def test_a_failed_statement_changes_nothing(warehouse, sql, message):
    warehouse.run("INSERT INTO t PARTITION (ds = 'a', hh = 0) SELECT 1")
    assert message in refusal(warehouse, sql)
    assert rows(warehouse, EVERYTHING) == [(1, "a", 0)]
    assert rows(warehouse, "SHOW TABLES") == [("t",)]
    assert warehouse.partitions("t") == [{"ds": "a", "hh": "0"}]


DAYS, HOURS = st.sampled_from("abc"), st.integers(0, 1)
CHANGES = st.tuples(
    st.sampled_from(["OVERWRITE", "INTO", "DROP"]),
    st.tuples(DAYS, HOURS),
    st.integers(0, 2),
    st.lists(st.tuples(st.integers(0, 9), DAYS, HOURS), min_size=1, max_size=4),
)


@given(st.lists(CHANGES, max_size=6))
def test_partitions_behave_like_a_dict_of_lists(changes):
    model = {}
    with Warehouse() as warehouse:
        warehouse.run("CREATE TABLE t (id BIGINT) PARTITIONED BY (ds STRING, hh BIGINT)")
        for verb, values, fixed, new in changes:
            static = [f"{c} = {v!r}" for c, v in zip(("ds", "hh"), values, strict=True)]
            if verb == "DROP":
                fixed = max(fixed, 1)
                spec = ", ".join(static[:fixed])
                warehouse.run(f"ALTER TABLE t DROP IF EXISTS PARTITION ({spec})")
                model = {key: ids for key, ids in model.items() if key[:fixed] != values[:fixed]}
                continue
            spec = ", ".join([*static[:fixed], *("ds", "hh")[fixed:]])
            listed = ", ".join(f"({', '.join(map(repr, (id, *key[fixed:])))})" for id, *key in new)
            warehouse.run(f"INSERT {verb} TABLE t PARTITION ({spec}) VALUES {listed}")
            written = {}
            for id, *key in new:
                written.setdefault((*values[:fixed], *key[fixed:]), []).append(id)
            for key, ids in written.items():
                model[key] = model.get(key, []) * (verb == "INTO") + ids
        assert bag(warehouse, EVERYTHING) == sorted((i, *k) for k in model for i in model[k])
        assert warehouse.partitions("t") == [{"ds": d, "hh": str(h)} for d, h in sorted(model)]


def test_the_articles_dense_id_statement(warehouse, shared):
    (article,) = (shared / "background").glob("000_*.txt")
    (statement,) = re.findall(r"WITH tmp AS.*?;", article.read_text(encoding="utf-8"))
    items = [100, 300, 7, 207, 55, 55, 0]
    warehouse.run("""
        CREATE TABLE tbbi.dim_camp_tool_itm (item_id BIGINT, start_time DATETIME, end_time DATETIME)
        PARTITIONED BY (ds STRING);
        CREATE TABLE bm_dw.tmp_mkt_tool_item_rn_di (item_id BIGINT, rn BIGINT)
        PARTITIONED BY (ds STRING);
    """)
    running = [(item, "2024-01-01 00:00:00", "2024-02-01 00:00:00") for item in items]
    ended = (9, "2024-01-01 00:00:00", "2024-01-30 23:59:59")
    warehouse.load("tbbi.dim_camp_tool_itm", [*running, ended], partition="ds=20240131")
    script = statement.replace("aJOIN", "a\nJOIN").replace("tON", "t\nON")
    script += "SELECT item_id, rn FROM bm_dw.tmp_mkt_tool_item_rn_di WHERE ds = '${bizdate}'"
    numbered = rows(warehouse, script, bizdate="20240131")
    assert dict(numbered) == {100: 1, 300: 2, 7: 3, 207: 4, 55: 5}


def test_a_clustered_table_takes_no_dynamic_partition(warehouse):
    warehouse.run(
        """CREATE TABLE c (id BIGINT) PARTITIONED BY (ds STRING, app STRING)
        CLUSTERED BY (id) INTO 4 BUCKETS;
        INSERT OVERWRITE TABLE c PARTITION (ds = '1', app = 'a') SELECT 1L"""
    )
    dynamic = "INSERT OVERWRITE TABLE c PARTITION (ds = '1', app) SELECT 2L, 'a'"
    assert "clustered, so it takes no dynamic partition" in refusal(warehouse, dynamic)
    assert rows(warehouse, "SELECT id FROM c WHERE ds = '1'") == [(1,)]
    assert_parses("ALTER TABLE c NOT CLUSTERED;")
    warehouse.run(f"ALTER TABLE c NOT CLUSTERED; {dynamic}")
    assert rows(warehouse, "SELECT id FROM c WHERE ds = '1'") == [(2,)]


def test_an_insert_writes_at_most_512_partitions_and_a_load_any_number(warehouse):
    warehouse.load("days", [{"id": n, "part": f"p{n}"} for n in range(600)], partition="part")
    insert = (
        "INSERT OVERWRITE TABLE days PARTITION (part) SELECT -1L, part FROM days WHERE part > ''"
    )
    assert "limit of 512 partitions" in refusal(warehouse, f"{insert} AND id < 513")
    warehouse.run(f"{insert} AND id < 512")
    assert rows(warehouse, "SELECT COUNT(*) FROM days WHERE part > '' AND id < 0") == [(512,)]
