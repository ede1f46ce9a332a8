"""Every case runs on a project, on copies and on made-up rows, and all three must agree."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError
from mcbitmap.jobs.comparison import NO_ROWS
from mcbitmap.local import Warehouse
from tests.deploy.stand_in import PROJECT, after_submit

from .conftest import EVENTS, EXAMPLE, add_events, cli, write

DAY = "20240103"
TABLES = """CREATE TABLE daily (city STRING, uv BIGINT) PARTITIONED BY (ds STRING);
CREATE TABLE total (n BIGINT);
CREATE VIEW recent AS SELECT city, uv, ds FROM daily WHERE ds >= '20240102';
"""
HISTORY = """INSERT INTO daily PARTITION (ds = '20240102') VALUES ('a', 100);
INSERT INTO daily PARTITION (ds = '20240103') VALUES ('a', 1000);
INSERT INTO total VALUES (5);"""
COUNT = "SELECT city, COUNT(DISTINCT uid) AS uv FROM events WHERE ds = '${bizdate}' GROUP BY city"
DAILY = f"INSERT OVERWRITE TABLE daily PARTITION (ds = '${{bizdate}}') {COUNT}"
WRONG = DAILY.replace("DISTINCT uid", "uid")
APPEND = f"INSERT INTO daily PARTITION (ds = 'x') {COUNT}"
IF_MISSING = f"CREATE TABLE IF NOT EXISTS x AS {COUNT}"
SUMS = "INSERT OVERWRITE TABLE total SELECT SUM(uv) FROM daily WHERE ds >= '20240102'"


def fill(warehouse):
    add_events(warehouse)
    warehouse.run(TABLES + HISTORY)


def state(warehouse):
    return {table.plain: warehouse.modified(table) for table in warehouse.tables()}


@pytest.fixture
def remote(sql_server, project):
    fill(sql_server.warehouse)
    before = state(sql_server.warehouse)
    yield project
    assert state(sql_server.warehouse) == before


@pytest.fixture(params=["project", "copies", "made up"])
def where(request):
    Path("tables.ddl").write_text(EVENTS + TABLES)
    if request.param == "project":
        return request.getfixturevalue("remote")
    if request.param == "made up":
        return None
    with Warehouse("w.db") as warehouse:
        fill(warehouse)
    return "w.db"


def differences(where, old, new):
    folders = [
        write(name, **(side if isinstance(side, dict) else {"a": side}))
        for name, side in (("old", old), ("new", new))
    ]
    compared = jobs.compare(*folders, where, date=DAY, ddl="tables.ddl", types="2.0")
    return {one.result: one.difference for one in compared}


def test_a_change_shows_in_every_table_that_it_reaches(where):
    through_view = "SELECT SUM(uv), MAX_PT('daily') FROM recent"
    old = {"z_first": DAILY, "a_sums": SUMS, "b_view": through_view}
    found = differences(where, old, old | {"z_first": WRONG})
    assert len(found) == 3
    assert all("The rows differ" in difference for difference in found.values())


def test_other_means_to_the_same_rows_pass(where):
    staged = f"""CREATE TABLE tmp AS {COUNT}; CREATE VIEW v AS SELECT * FROM tmp;
        ALTER TABLE daily DROP IF EXISTS PARTITION (ds = '${{bizdate}}');
        FROM v INSERT INTO daily PARTITION (ds) SELECT city, uv, '${{bizdate}}';"""
    assert differences(where, {"a": DAILY, "b": SUMS}, {"a": staged, "b": SUMS}) == {
        "daily": "",
        "total": "",
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (COUNT, f"{COUNT} UNION ALL {COUNT}", "unexpected"),
        (COUNT, COUNT.replace("AS uv", "* 1.0 AS uv"), "The columns were"),
        (COUNT, f"{COUNT}; {COUNT}", "only the new version has this query"),
        (f"CREATE TABLE x AS {COUNT}; {DAILY}", DAILY, "exists only after the original"),
        (DAILY, f"{DAILY}; INSERT INTO total VALUES (1)", "1 unexpected"),
        (SUMS, SUMS.replace("OVERWRITE", "INTO") + "; INSERT INTO total VALUES (1)", "unexpected"),
        (DAILY, DAILY.replace("PARTITION (ds = '${bizdate}')", "PARTITION (ds = 'x')"), "differ"),
        (DAILY.replace("= '${bizdate}')", "= 'x')"), APPEND, "a second run would differ"),
        (f"DROP TABLE IF EXISTS x; CREATE TABLE x AS {COUNT}", IF_MISSING, "a second run"),
        (f"{COUNT} HAVING 1 = 0", f"{COUNT} HAVING 1 = 0", NO_ROWS),
        (*["SELECT COUNT(*) FROM events WHERE ds > '' AND item > 5 AND item < 2"] * 2, NO_ROWS),
    ],
)
@pytest.mark.sweep
def test_what_must_not_pass(where, old, new, message):
    assert message in "".join(differences(where, old, new).values())


@pytest.mark.parametrize(("factor", "is_same"), [("(1 + 1e-14)", True), ("(1 + 1e-9)", False)])
def test_only_the_last_digits_of_a_double_may_differ(where, factor, is_same):
    sql = "SELECT GETDATE() AS t, city, amt * {} AS x FROM events WHERE ds = '${{bizdate}}'"
    (difference,) = differences(where, sql.format("1.0"), sql.format(factor)).values()
    assert (difference == "") == is_same


def test_a_project_shows_earlier_partitions_beside_tonights(remote):
    Path("tables.ddl").write_text(EVENTS)
    expected = "INSERT OVERWRITE TABLE total VALUES (110)"  # 100 of yesterday, and 5 and 5 of today
    found = differences(remote, {"a": DAILY, "b": SUMS}, {"a": DAILY, "b": expected})
    assert found == {"daily": "", "total": ""}


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM total",
        "USE other",
        "DROP FUNCTION f",
        "ALTER TABLE daily ADD COLUMNS (n BIGINT)",
        "ALTER TABLE total RENAME TO gone",
        "SELECT PARTITION_EXISTS('daily', '20240103')",
        "@a := SELECT 1",
    ],
)
def test_what_cannot_be_redirected_is_refused_before_anything_runs(remote, server, statement):
    write(".", old=DAILY, new=f"{DAILY};\n{statement}")
    with pytest.raises(InputError, match="line 2 cannot be redirected"):
        jobs.compare("old.sql", "new.sql", remote, date=DAY)
    assert not server.instances


def test_scratch_tables_are_dropped_after_a_failure_or_an_interrupt(remote):
    write(".", old=DAILY, new=f"{DAILY}; CREATE TABLE x AS SELECT nothing FROM total")
    with pytest.raises(InputError, match="The new version fails"):
        jobs.compare("old.sql", "new.sql", remote, date=DAY)

    def interrupt(step):
        if step.name.startswith("The new"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        jobs.compare("old.sql", "new.sql", remote, date=DAY, on_step=interrupt)


def test_the_command_asks_first_and_prints_what_the_service_reports(remote, server):
    write(".", old=DAILY, new=DAILY.replace("COUNT(", "/* lean */ COUNT("))
    server.estimate = lambda sql: (5 << 30, 1.0, 0)
    server.usage = lambda sql: (150, 1 << 30) if "lean" in sql else (600, 4 << 30)
    arguments = ["compare", "old.sql", "new.sql", "--date", DAY, "--project", PROJECT]
    for answer in ("n\n", ""):
        refused = cli(*arguments, answer=answer)
        assert refused.exit_code == 1
        assert "about 10 GB, for 3.00 yuan" in refused.stderr
    assert {instance.kind for instance in server.instances.values()} == {"SQLCost"}
    assert cli(*arguments, "--yes").stdout.splitlines() == [
        "daily: the same 2 rows",
        "old: 6.0 CPU seconds, 4 GB read, 1.20 yuan",
        "new: 1.5 CPU seconds, 1 GB read, 0.30 yuan",
    ]
    server.usage = lambda sql: None
    assert "not counting 1 statement" in cli(*arguments, answer="y\n").stdout


def test_a_check_of_a_rewrite_runs_on_a_project_and_on_made_up_rows(remote):
    write(".", q=DAILY.replace("BY city", "BY ROLLUP(city)"), tables=EVENTS + TABLES)
    check = ["rewrite", "q.sql", "--plan=plain", "--check", "--var", f"bizdate={DAY}"]
    assert "in daily: the same 3 rows" in cli(*check, "--project", PROJECT, "--yes").stdout
    assert "in daily: the same" in cli(*check, "--ddl=tables.sql").stdout


HARD = """SELECT s.tier, COUNT(DISTINCT e.uid) AS uv, SUM(e.amt) AS amt
FROM (SELECT * FROM log WHERE
    DATEDIFF(TO_DATE('${bizdate}', 'yyyymmdd'), TO_DATE(dt, 'yyyy-mm-dd'), 'dd') BETWEEN 0 AND 29) e
JOIN shops s ON s.id = e.shop AND s.land = e.land AND s.pt = MAX_PT('shops')
WHERE e.kind IN ('pay', 'refund') AND e.amt > 5000 AND e.url LIKE '/item/%' AND s.is_open
    AND GET_JSON_OBJECT(e.extra, '$.app.os') = 'ios' AND HOUR(e.made) < 12 AND LOWER(s.land) = 'cn'
    AND SIZE(e.tags) > 0 AND e.hh = '08'
GROUP BY s.tier"""
HARD_TABLES = """CREATE TABLE log (uid BIGINT, shop BIGINT, land STRING, kind STRING, url STRING,
    amt DECIMAL(12,2), extra STRING, made DATETIME, tags ARRAY<STRING>, who STRUCT<a:INT>)
PARTITIONED BY (dt STRING, hh STRING);
CREATE TABLE shops (id BIGINT, land STRING, tier INT, is_open BOOLEAN) PARTITIONED BY (pt STRING)"""


@pytest.mark.parametrize(
    "edit",
    [
        None,
        ("AND 29", "AND 28"),
        ("> 5000", ">= 5000"),
        ("DISTINCT e.uid", "e.uid"),
        (", 'refund'", ""),
    ],
)
@pytest.mark.sweep
def test_made_up_rows_pass_filters_and_joins_and_catch_small_edits(edit):
    write(".", old=HARD, new=HARD.replace(*edit) if edit else HARD, tables=HARD_TABLES)
    (found,) = jobs.compare("old.sql", "new.sql", ddl="tables.sql", types="2.0")
    assert found.rows > 1
    assert ("The rows differ" in found.difference) if edit else not found.difference


def test_an_edit_that_holds_in_one_edition_only_does_not_pass():
    arm = "SELECT uid FROM events WHERE ds = '${bizdate}'"
    write(".", tables=EVENTS, old=f"SELECT COUNT(*) FROM ({arm} UNION ALL {arm} LIMIT 1) t")
    write(".", new=f"SELECT COUNT(*) FROM ({arm} LIMIT 1) t")
    assert jobs.compare("old.sql", "new.sql", ddl="tables.sql", types="2.0")
    (found,) = jobs.compare("old.sql", "new.sql", ddl="tables.sql")
    assert "Under the 1.0 types" in found.difference


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.sql a.sql", "no folder or file absent.sql"),
        (f"a.sql {EXAMPLE}", "two scripts or two folders"),
        ("a.sql a.sql", "nothing is known of events"),
        ("a.sql a.sql --local none.db --date 20240101", "no warehouse at none.db"),
        ("a.sql a.sql --local none.db", "give the night, as --date"),
        ("a.sql a.sql --date 20241301", "is not a date"),
        ("empty.sql empty.sql", "nothing to compare"),
    ],
)
def test_mistakes_are_named(arguments, message):
    write(".", a=COUNT, empty="-- nothing yet")
    done = cli("compare", *arguments.split())
    assert done.exit_code
    assert message in done.stderr


def test_scratch_tables_are_dropped_after_sigterm(remote, server):
    write(".", old=DAILY)
    program = "from mcbitmap.cli.main import program; program()"
    arguments = ["compare", "old.sql", "old.sql", "--date", DAY, "--project", PROJECT, "--yes"]
    with subprocess.Popen([sys.executable, "-c", program, *arguments]) as process:

        def terminate(instance):
            if instance.sql.startswith("INSERT"):
                process.terminate()

        after_submit(server, terminate)
    assert process.returncode == -signal.SIGTERM
    assert list(server.instances.values())[-1].sql.startswith("DROP TABLE IF EXISTS")


@pytest.mark.parametrize("is_remote", [True, False])
@pytest.mark.sweep
def test_rows_from_a_night_that_has_run_hide_no_missing_script(sql_server, project, is_remote):
    write("old", a=DAILY, b=SUMS)
    with Warehouse("w.db") as local:
        warehouse = sql_server.warehouse if is_remote else local
        fill(warehouse)
        jobs.build("old", "new", warehouse, cache="rows")
        jobs.run_folder("new", warehouse, DAY)
    where = project if is_remote else "w.db"
    assert jobs.compare("old", "new", where, date=DAY, types="2.0")
    shutil.rmtree("new/mcbitmap_caches")
    write("new", b="-- gone")
    found = jobs.compare("old", "new", where, date=DAY, types="2.0")
    assert [one.difference for one in found if one.difference] == [
        "the new version does not write 1 row that the original writes.",
        "the new version reads this cache, and has no node that refreshes it.",
    ]
    write("new", a="-- gone")
    daily, _ = jobs.compare("old", "new", where, date=DAY, types="2.0")
    assert "does not write 2 rows" in daily.difference
