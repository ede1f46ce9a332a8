import json
import shutil
from hashlib import md5
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError
from mcbitmap.local import Warehouse
from tests.deploy.stand_in import PROJECT

from .conftest import EVENTS, EXAMPLE, cli, write

DAY = "20240110"
TOML = '[variables]\nstart = "${yyyymmdd-9}"\n'
RANGE = "ds BETWEEN '${start}' AND '${bizdate}'"


def report(table, by):
    return (
        f"DROP TABLE IF EXISTS {table};\nCREATE TABLE {table} AS\n"
        f"SELECT {by}, COUNT(DISTINCT uid) AS uv FROM events WHERE {RANGE} GROUP BY {by};\n"
    )


SCRIPTS = {
    "ads__city": report("by_city", "city"),
    "ads__kind": report("by_kind", "kind"),
    "ads__item": report("by_item", "item"),
    "ddl": EVENTS,
    "toml": TOML,
}


def load_events(warehouse, rows_a_visitor):
    """A visitor has one city and one kind, and hardly ever sees an item twice."""
    random, count = np.random.default_rng(1), 10 * 500 * rows_a_visitor
    day = np.arange(count) % 10
    visitor = random.integers(0, 500, count) + 150 * day
    columns = {
        "uid": [
            f"{n * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128:032x}" for n in visitor.tolist()
        ],
        "city": (visitor % 7).astype(str),
        "item": random.integers(0, 10**6, count),
        "amt": random.random(count),
        "kind": (visitor % 3).astype(str),
        "ds": (20240101 + day).astype(str),
    }
    warehouse.run(EVENTS)
    warehouse.load("events", pa.table(columns), partition="ds", measures=["amt"])


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    path = tmp_path_factory.mktemp("events") / "w.db"
    with Warehouse(path) as warehouse:
        load_events(warehouse, 40)
    return path


@pytest.fixture
def local(filled):
    shutil.copy(filled, "w.db")
    write("src", **SCRIPTS)
    return "--local=w.db"


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def advised(*options):
    return {
        one["script"]: one for one in json.loads(cli("advise", "src", "--json", *options).stdout)
    }


def test_readers_share_a_cache_and_one_by_item_is_left_alone(local):
    Path("src/broken.sql").write_text("SELECT 'never closed")
    Path("src/binary.sql").write_bytes(bytes(range(128, 256)) * 3 + b"\xff")
    before = contents(".")
    found = advised(local)
    assert contents(".") == before
    assert [one["plan"] for one in found.values()] == [
        *["rows cache"] * 2,
        "left alone",
        *["unreadable"] * 2,
    ]
    assert found["ads/city.sql"]["caches"] == found["ads/kind.sql"]["caches"]
    assert "keep 100% of the rows" in found["ads/item.sql"]["reason"]
    assert found["ads/city.sql"]["yuan_after"] < found["ads/city.sql"]["yuan_before"]
    assert "A month at pay-as-you-go prices" in cli("advise", "src", local).stdout


def test_without_sizes_it_gives_ratios_and_says_what_it_assumed():
    write("src", **SCRIPTS)
    found = advised()
    assert found["ads/city.sql"]["bill_ratio"] < 0.5
    assert found["ads/city.sql"]["yuan_before"] is None
    assert found["ads/item.sql"]["plan"] == "left alone"
    assert "ratios are guesses" in cli("advise", "src").stdout


def test_no_bill_rises_unless_cpu_decides():
    cube = (
        f"SELECT COUNT(DISTINCT uid) FROM events WHERE ds = '{DAY}' GROUP BY CUBE(city, kind, amt)"
    )
    write("src", **SCRIPTS, cube=cube)
    assert max(one["bill_ratio"] for one in advised("--types=2.0").values()) == 1
    assert advised("--types=2.0", "--billing=subscription")["cube.sql"]["bill_ratio"] > 1


def test_a_project_is_only_read_and_probes_are_announced(local, sql_server):
    load_events(sql_server.warehouse, 10)
    sql_server.estimate = lambda sql: (16 << 30 if "uid" in sql else 1 << 30, 1.0, 0)
    declined = cli("advise", "src", "--json", "--project", PROJECT, answer="n\n")
    assert "probes will each count one day's rows" in declined.stderr
    assert {instance.kind for instance in sql_server.instances.values()} == {"SQLCost"}
    found = advised("--project", PROJECT, "--yes")
    assert found["ads/city.sql"]["bytes_before"] == 10 * (17 << 30)
    assert found["ads/city.sql"]["yuan_before"] == pytest.approx(170 * 0.3)
    assert [one["plan"] for one in found.values()][-1] == "left alone"
    assert found["ads/city.sql"]["caches"]
    assert [table.plain for table in sql_server.warehouse.tables()] == ["events"]


def test_a_build_is_proved_on_a_project_with_its_caches_in_scratch_tables(local, sql_server):
    load_events(sql_server.warehouse, 1)
    cli("build", "src", "-o", "out", "--cache=rows")
    done = cli("compare", "src", "out", "--date", DAY, "--project", PROJECT, "--yes")
    assert done.exit_code == 0, done.output
    assert "filling caches: " in done.stdout
    assert [table.plain for table in sql_server.warehouse.tables()] == ["events"]


def test_the_built_folder_runs_and_sees_a_reload_with_as_many_rows(local):
    gbk = f"-- 每个商品的访客数量\r\n{SCRIPTS['ads__item']}".encode("gbk")
    Path("src/ads/item.sql").write_bytes(gbk)
    assert cli("build", "src", "-o", "out", local).exit_code == 0
    assert Path("out/ads/item.sql").read_bytes() == gbk
    assert cli("run", "out", "--date", DAY, local).exit_code == 0
    with Warehouse("w.db") as warehouse:
        warehouse.run(
            "INSERT OVERWRITE TABLE events PARTITION (ds = '20240105') "
            "SELECT 'one', 'new city', item, amt, kind FROM events WHERE ds = '20240105'"
        )
        jobs.run_folder("out", warehouse, DAY)
        assert warehouse.query("SELECT uv FROM by_city WHERE city = 'new city'")[0].to_pylist() == [
            1
        ]
    assert jobs.compare("src", "out", "w.db", date=DAY)


def test_the_same_input_gives_the_same_output_and_check_sees_a_change(local):
    for out in ("out", "src/inside", "out"):
        cli("build", "src", "-o", out, local)
    first = contents("out")
    assert first == contents("src/inside")
    # CI has no sizes, and keeps the plan that was made with them.
    assert cli("build", "src", "-o", "out", "--check").exit_code == 0
    write(
        "src",
        ads__city=report("by_city", "city, SUBSTR(uid, 1, 1) = 'a'").replace("'a', C", "'a' a, C"),
    )
    stale = cli("build", "src", "-o", "out", "--check", local)
    assert (stale.exit_code, contents("out")) == (1, first)
    assert "Out of date: ads/city.sql" in stale.stdout
    Path("src/ads/kind.sql").unlink()
    for out in ("out", "fresh"):
        cli("build", "src", "-o", out, local)
    assert contents("out") == contents("fresh")


def test_a_plan_outlasts_sizes_that_would_not_have_chosen_it():
    write("src", **SCRIPTS)
    plans = {}
    for rows_a_visitor in (40, 14, 13, 12, 11, 1):
        with Warehouse() as warehouse:
            load_events(warehouse, rows_a_visitor)
            kept = jobs.build("src", "out", warehouse).advice
            plans[rows_a_visitor] = bool(kept.upkeep), bool(jobs.advise("src", warehouse).upkeep)
        assert all(one.bill_ratio <= 1 for one in kept)
    assert (plans[40], plans[1]) == ((True, True), (False, False))
    assert (True, False) in plans.values()


@pytest.mark.parametrize("is_edit", [True, False])
def test_a_file_that_build_did_not_write_is_never_overwritten(is_edit):
    write("src", **SCRIPTS)
    if is_edit:
        jobs.build("src", "out")
    write("out", ads__city="-- mine", notes="-- mine too")
    before = contents("out")
    with pytest.raises(InputError, match=r"did not write.*ads/city\.sql\."):
        jobs.build("src", "out")
    assert contents("out") == before
    Path("out/ads/city.sql").unlink()
    jobs.build("src", "out")
    assert Path("out/notes.sql").read_text() == "-- mine too"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("src -o src", "must stay the source"),
        ("src -o .", "must stay the source"),
        ("src -o src/ddl.sql", "is a file"),
        ("src -o out --dataworks mine.zip", "build did not write it"),
        ("mine.zip -o out", "Cannot read mine.zip as a zip file"),
        ("outside.zip -o out", "a file outside itself"),
        ("absent -o out", "no folder or file absent"),
    ],
)
def test_mistakes_are_named(arguments, message):
    write("src", **SCRIPTS)
    Path("mine.zip").write_text("mine")
    with ZipFile("outside.zip", "w") as package:
        package.writestr("../a.sql", "SELECT 1")
    assert message in cli("build", *arguments.split()).stderr
    assert not Path("out").exists()


def nodes_in(package):
    with ZipFile(package) as opened:
        names = [name for name in opened.namelist() if name.endswith(".schedule.json")]
        assert any(name.endswith("SPEC.FORMAT") for name in opened.namelist())
        assert {name.replace(".schedule.json", ".sql") for name in names} <= set(opened.namelist())
        specs = [json.loads(opened.read(name))["spec"] for name in names]
    return {spec["nodes"][0]["name"]: spec for spec in specs}


def awaited(spec):
    return [one["output"] for entry in spec.get("flow", []) for one in entry["depends"]]


def parameters(spec):
    return {one["name"]: one["value"] for one in spec["nodes"][0]["script"]["parameters"]}


def test_a_package_has_each_nodes_parameters_and_dependencies():
    write("src", **SCRIPTS, top="SELECT * FROM by_city")
    jobs.build("src", "out", dataworks="p.zip", cache="rows")
    nodes = nodes_in("p.zip")
    names = {spec["nodes"][0]["id"]: name for name, spec in nodes.items()}
    assert [names[output] for output in awaited(nodes["top"])] == ["city"]
    (cache,) = (names[output] for output in awaited(nodes["city"]))
    assert parameters(nodes[cache]) == {"bizdate": "$bizdate", "start": "${yyyymmdd-9}"}
    assert not jobs.build("src", "out", dataworks="p.zip", cache="rows", check=True).outdated


def test_an_input_package_keeps_its_nodes_settings():
    with ZipFile("in.zip", "w") as package:
        package.writestr("w/SPEC.FORMAT", "")
        for name, back in (("city", 9), ("kind", 9), ("other", 4)):
            given = {"bizdate": "$bizdate", "start": f"${{yyyymmdd-{back}}}"}
            script = {
                "runtime": {"command": "ODPS_SQL"},
                "parameters": [{"name": key, "value": value} for key, value in given.items()],
            }
            node = {"id": name, "name": name, "owner": "7", "timeout": 3, "script": script}
            flow = [{"nodeId": name, "depends": [{"type": "Normal", "output": "shop.events"}]}]
            start = f"w/DataStudio/{name}/{name}"
            package.writestr(
                f"{start}.schedule.json", json.dumps({"spec": {"nodes": [node], "flow": flow}})
            )
            package.writestr(f"{start}.sql", report(name, "city" if name == "city" else "kind"))
    ddl = write("ddl", tables=EVENTS)
    jobs.build("in.zip", "out", dataworks="p.zip", cache="rows", ddl=ddl)
    nodes = nodes_in("p.zip")
    assert nodes["city"]["nodes"][0]["timeout"] == 3
    assert parameters(nodes["other"])["start"] == "${yyyymmdd-4}"
    source, cache = awaited(nodes["city"])
    (cache,) = (spec for spec in nodes.values() if spec["nodes"][0]["id"] == cache)
    assert (awaited(cache), cache["nodes"][0]["owner"]) == ([source], "7")
    assert jobs.compare("in.zip", "out", ddl=ddl, types="2.0")
    assert jobs.compare("in.zip", "p.zip", ddl=ddl, types="2.0")


@pytest.mark.parametrize("kind", ["rows", "bitmaps"])
@pytest.mark.sweep
def test_the_example_gives_the_same_rows_from_either_kind_of_cache(kind):
    built = jobs.build(EXAMPLE, "out", cache=kind)
    assert sum(one.plan == f"{kind} cache" for one in built.advice) >= 6
    assert Path("out/mcbitmap_functions/register.sql").exists() == built.needs_functions
    assert built.needs_functions or kind == "rows"
    compared = jobs.compare(EXAMPLE, "out")
    assert (compared.same, len(compared.comparisons)) == (True, 11)


def test_bitmaps_are_not_chosen_for_keys_that_never_repeat():
    days = np.arange(50_000) % 10
    columns = {
        "uid": [md5(b"%d" % n).hexdigest() for n in range(len(days))],
        "city": (np.arange(len(days)) % 3).astype(str),
        "ds": (20240101 + days).astype(str),
    }
    write(
        "src", toml=f'types = "2.0"\n{TOML}', **{f"r{n}": report(f"r{n}", "city") for n in range(6)}
    )
    with Warehouse() as warehouse:
        warehouse.load("events", pa.table(columns), partition="ds")
        assert {one.plan for one in jobs.advise("src", warehouse)} == {"left alone"}


def test_a_script_that_its_tables_writer_waits_for_reads_no_cache():
    history = report("history", "city").replace(RANGE, "ds >= '${start}' AND ds < '${bizdate}'")
    append = "INSERT OVERWRITE TABLE events PARTITION (ds = '${bizdate}') "
    append += "SELECT city, city, uv, 0.0, 'pay' FROM history"
    write("src", a=history, b=append, c=report("by_city", "city"), ddl=EVENTS, toml=TOML)
    plans = {one.script: one.plan for one in jobs.build("src", "out", cache="rows").advice}
    assert plans == {"a.sql": "left alone", "b.sql": "left alone", "c.sql": "rows cache"}
    assert jobs.compare("src", "out", types="2.0")
