from pathlib import Path

import pytest

from mcbitmap import jobs
from mcbitmap.cli.main import main
from mcbitmap.core import InputError
from mcbitmap.local import Warehouse

from .conftest import EVENTS, add_events, cli, write

TABLES = "".join(
    f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} (n BIGINT) PARTITIONED BY (ds STRING);"
    for name in ("x", "y")
)
VARIABLES = '[variables]\nyesterday = "${yyyymmdd-1}"\n'


def copy(target, source, day="${bizdate}"):
    return (
        f"INSERT OVERWRITE TABLE {target} PARTITION (ds = '${{bizdate}}') "
        f"SELECT COALESCE(SUM(n), 0) + 1 FROM {source} WHERE ds = '{day}'"
    )


def test_scripts_run_in_the_order_of_their_tables_and_ddl_drops_nothing():
    view = "CREATE VIEW v AS SELECT * FROM y"
    write(
        "f", a=copy("x", "v"), b=copy("y", "x", "${yesterday}"), ddl=TABLES + view, toml=VARIABLES
    )
    with Warehouse() as warehouse:
        for day in ("20240101", "2024-01-02"):
            ran = jobs.run_folder("f", warehouse, day)
        assert list(ran.scripts) == ["b.sql", "a.sql"]
        rows = warehouse.query("SELECT ds, n FROM x WHERE ds > '' ORDER BY ds LIMIT 9")
    assert rows.to_pydict() == {"ds": ["20240101", "20240102"], "n": [2, 4]}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (copy("y", "x"), "wait for each other.*reads x from a.sql"),
        (copy("y", "events", "${unknown}"), r"b.sql: \$\{unknown\} is not set"),
        ("SELECT 'never closed", "b.sql: The ' on line 1"),
        ("SELECT 1; SELECT FROM WHERE", "b.sql: .*line 1"),
    ],
)
def test_nothing_runs_unless_all_can(second, message):
    write("f", a=copy("x", "y"), b=second, ddl=TABLES)
    with Warehouse() as warehouse:
        with pytest.raises(InputError, match=message):
            jobs.run_folder("f", warehouse, "20240101")
        assert not warehouse.tables()


def test_the_command_runs_a_folder_and_leaves_a_missing_source_missing():
    write("f", a="SELECT COUNT(*) AS n FROM events WHERE ds = '${bizdate}'", ddl=EVENTS)
    Warehouse("w.db").close()
    assert "a.sql, statement at line 1" in cli("run", "f", "--date=20240101", "--local=w.db").stderr
    with Warehouse("w.db") as warehouse:
        add_events(warehouse)
    assert cli("run", "f", "--date=20240101", "--local=w.db").stdout == "Ran a.sql\nn\n12\n"
    assert "one night at a time" in cli("run", "f", "--local=w.db").stderr
    Path("empty").mkdir()
    assert "no .sql file" in cli("run", "empty", "--date=20240101", "--local=w.db").stderr


def test_the_help_lists_each_command_once():
    words = [line.split()[0] for line in cli("--help").stdout.splitlines() if line[2:3].isalpha()]
    names = main.list_commands(None)
    assert sorted(word for word in words if word in names) == sorted(names)
