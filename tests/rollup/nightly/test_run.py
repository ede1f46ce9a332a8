"""`run` and `audit` from Python and the command line, on made-up and real data."""

import shlex
from collections import Counter, defaultdict
from datetime import date
from pathlib import Path

import pytest
from click.testing import CliRunner

from mcbitmap import jobs
from mcbitmap.cli.main import main
from mcbitmap.core import InputError
from mcbitmap.jobs.nodes import write_steps
from mcbitmap.local import Warehouse
from mcbitmap.rollup.nightly import Job, Period
from tests.rollup.visits import real_rows

from .shop import DEVICE, TYPES, USER, day, expected_rows, job, published_rows

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_a_night_writes_in_five_statements(open_shop):
    shop, steps = open_shop([1], [2]), []
    shop.run(0)
    shop.run(1, on_step=steps.append)
    assert [step.name.split()[0] for step in steps if "INSERT" in step.sql] == [
        "Stage",
        "Number",
        "Store",
        "Check",
        "Publish",
    ]


def test_a_range_skips_empty_days_and_says_which_it_kept(open_shop):
    shop = open_shop([1], [2], [], [3], [4], [5], [6])
    shop.run(0, 6)
    for expired in (0, 1):
        shop.put(expired, [])
    done = shop.run(1, 3)
    assert (done.stored, done.skipped, done.kept) == ([day(3)], [day(1), day(2)], [day(1)])
    assert done.published == [day(n) for n in (1, 3, 4, 5, 6)]
    assert (done.waiting, done.missing) == ({"3d": [day(3), day(4)]}, [day(2)])
    shop.assert_exact()
    assert shop.audit().days["missing"] == [day(2)]


def test_a_correction_refreshes_just_the_results_that_cover_it(open_shop):
    shop = open_shop(*([n] for n in range(13)), rollup={"windows": [1, 11]})
    shop.run(0, 12)
    shop.put(0, [20, 21])
    shop.drop("shop_uv", ds=day(11))
    assert shop.run(0).published == [day(n) for n in range(11)]
    assert shop.audit().days["unpublished"] == [day(11)]
    shop.run(11)
    shop.assert_exact()


def test_the_recount_notices_a_source_that_has_changed(open_shop):
    shop = open_shop([1, 2], [2], id=[USER, DEVICE], rollup={"dimensions": {}, "windows": [1, 2]})
    shop.run(0, 1)
    assert shop.audit(1).ok
    shop.put(0, [2])
    found = shop.audit(1)
    assert not found.ok
    rows = found.differences.select(["found_in", "window_name", "user_id_uv"]).to_pylist()
    assert {tuple(row.values()) for row in rows} == {("published", "2d", 2), ("recounted", "2d", 1)}
    with pytest.raises(InputError, match="never run"):
        shop.audit(2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": {"table": "visit"}}, "There is no table visit"),
        ({"source": {"date_column": "dt"}}, "no column 'dt'"),
        ({"id": [USER | {"column": "userid"}]}, "Did you mean 'user_id'"),
        ({"rollup": {"dimensions": {"user_id": "date"}}}, "is BIGINT, and the job says date"),
        ({"id": [USER | {"type": "string"}]}, "not a dictionary of STRING keys"),
        ({"rollup": {"dimensions": {"country": "bigint"}}}, "is STRING, and the job now says"),
    ],
)
def test_tables_are_checked_before_any_write(open_shop, change, message):
    shop = open_shop([1])
    shop.execute(0, "create")
    shop.job = job(**change)
    steps = []
    with pytest.raises(InputError, match=message):
        shop.run(0, on_step=steps.append)
    assert all(step.sql.startswith("SELECT") for step in steps)


def test_a_users_names_do_not_clash_with_the_statements_own():
    names = ["state", "name", "days", "key", "side", "batch", "fault", "first_ds", "城市"]
    described = job(
        source={"table": "records", "date_column": "dt"},
        rollup={"dimensions": dict.fromkeys(names, "string"), "grouping": [names], "windows": [1]},
    )
    with Warehouse(settings={}) as warehouse:
        rows = [dict.fromkeys(names, "x") | {"user_id": user} for user in (1, 2, 2)]
        warehouse.load("records", rows, partition={"dt": day(0)})
        jobs.run(described, warehouse, day(0))
        assert published_rows(warehouse, described) == {(*"x" * 9, 0, 1, 1, 2, "1d", day(0)): 1}
        assert jobs.audit(described, warehouse, day(0)).ok


def test_an_integer_date_column_and_typed_dimensions():
    dimensions = {"born": "date", "level": "int", "member": "boolean"}
    described = job(
        rollup={"dimensions": dimensions, "grouping": [list(dimensions)], "windows": [1]}
    )
    with Warehouse(settings={}) as warehouse:
        warehouse.run(
            f"{TYPES} CREATE TABLE visits (user_id INT, born DATE, level STRING, member BOOLEAN) "
            f"PARTITIONED BY (ds BIGINT); INSERT INTO visits PARTITION (ds = {day(0)}) "
            "SELECT 7, CAST('2000-01-31' AS DATE), '3', TRUE"
        )
        jobs.run(described, warehouse, day(0))
        cell = (date(2000, 1, 31), 3, True)
        assert published_rows(warehouse, described) == {(*cell, 0, 1, 1, 1, "1d", day(0)): 1}


def test_a_range_of_too_many_partitions_is_refused(monkeypatch):
    monkeypatch.setattr("mcbitmap.jobs.preflight.MAX_PARTITIONS_READ", 3)
    rows = [{"user_id": 1, "ds": day(n), "hh": hh} for n in range(3) for hh in ("00", "01")]
    with Warehouse() as warehouse:
        warehouse.load("visits", rows, partition=["ds", "hh"])
        with pytest.raises(InputError, match="has 4 partitions"):
            jobs.run(job(rollup={"dimensions": {}}), warehouse, start=day(0), end=day(1))


@pytest.mark.parametrize(
    ("name", "ids", "dimensions", "last", "published"),
    [
        (
            "online_retail",
            {"customerid": "bigint", "stockcode": "string"},
            ["country"],
            "20111209",
            {"1d": 38, "7d": 506, "30d": 1676},
        ),
        (
            "flights",
            {"tailnum": "string"},
            ["carrier", "origin"],
            "20131231",
            {"1d": 609, "7d": 1991, "30d": 3098},
        ),
    ],
)
@pytest.mark.sweep
def test_real_data_backfilled_out_of_order(shared, name, ids, dimensions, last, published):
    described = Job(
        name="real",
        source={"table": "events", "since": f"{last[:4]}1101", "allow_empty_days": True},
        id=[{"column": column, "type": kind} for column, kind in ids.items()],
        rollup={"dimensions": dict.fromkeys(dimensions, "string"), "windows": [1, 7, 30, "mtd"]},
        shard_width=1024,
    )
    year, days = last[:4], defaultdict(list)
    events = real_rows(shared, name, dict.fromkeys([*ids, *dimensions], "string"), f"{year}1101")
    for row in events.to_pylist():
        days[row["ds"]].append(row)
    with Warehouse(fast=True, settings={}) as warehouse:
        warehouse.load("events", events, partition="ds")
        jobs.run(described, warehouse, start=f"{year}1120", end=last)
        jobs.run(described, warehouse, start=f"{year}1101", end=f"{year}1119")
        rows = published_rows(warehouse, described)
        assert jobs.audit(described, warehouse, last).ok
    days = {ds: days[ds] for ds in Period(f"{year}1101", last).days}
    assert {row[-1] for row in rows} == set(days)
    for ds in sorted(days)[::-10]:
        its = Counter({row: count for row, count in rows.items() if row[-1] == ds})
        assert its == Counter(expected_rows(described, days, ds))
    total = (*[None] * len(dimensions), 2 ** len(dimensions) - 1)
    totals = {r[-2]: r[len(total) + 2] for r in rows if r[-1] == last and r[: len(total)] == total}
    assert published.items() <= totals.items()


def test_the_commands(tmp_path):
    def mcbitmap(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    file, local, nodes = EXAMPLES / "flights.toml", ("--local", tmp_path / "w.db"), tmp_path / "sql"
    mcbitmap("load", "flights", EXAMPLES / "flights.csv", "--partition", "ds", *local)
    assert "Say which days" in mcbitmap("run", file, *local).stderr
    assert "Run the job first" in mcbitmap("audit", file, *local).stderr
    first = mcbitmap("run", file, "--from", "2013-01-30", "--to", "20130202", *local).stdout
    assert first.startswith(
        "Stored: 2 days (20130130 to 20130131)\n"
        "Skipped, with no source rows: 2 days (20130201 to 20130202)\n"
        "Published in aircraft_uv: 2 days (20130130 to 20130131)\n"
        "The 7d window is not published yet: 2 days (20130130 to 20130131)\n"
    )
    (remedy,) = (line for line in first.splitlines() if "mcbitmap run" in line)
    assert "not published yet" not in mcbitmap(*shlex.split(remedy)[1:]).stdout
    assert "every row equals" in mcbitmap("audit", file, "--date", "20130131", *local).stdout
    totals = "SELECT tailnum_uv FROM aircraft_uv WHERE ds = '20130131' AND grouping_id = 3"
    assert set(mcbitmap("sql", "-e", totals, *local).stdout.split()[1:]) == {"669", "1987", "3148"}

    rerun = mcbitmap("run", file, "--date", "20130128", "--no-publish", "--strict", *local)
    assert rerun.exit_code == 0
    stale = mcbitmap("audit", file, "--date", "20130131", *local)
    assert stale.exit_code == 1
    assert "Stale: 4 days (20130128 to 20130131)" in stale.stdout

    files = mcbitmap("plan", file, "-o", nodes).stdout.split()
    assert "bizdate=$bizdate" in Path(files[-1]).read_text()
    assert "another plan" in mcbitmap("plan", file, "--date", "20130128", "-o", nodes).stderr
    with Warehouse(local[1], settings={}, fast=True) as warehouse:
        for path in files:
            warehouse.run(Path(path).read_text(), {"bizdate": "20130128"})
    assert mcbitmap("audit", file, "--date", "20130131", *local).exit_code == 0


def test_a_plan_is_written_whole_or_not_at_all(tmp_path):
    with pytest.raises(InputError, match="a DataWorks node takes 128 KB"):
        write_steps(
            jobs.plan(job(source={"where": f"country = '{'x' * 140_000}'"})), tmp_path / "a"
        )
    last = write_steps(jobs.plan(job()), tmp_path / "b")[-1]
    (tmp_path / "c" / last.name).mkdir(parents=True)
    with pytest.raises(InputError, match="not a regular file"):
        write_steps(jobs.plan(job()), tmp_path / "c")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "c"]
    assert len(list((tmp_path / "c").iterdir())) == 1


def test_a_plan_is_utf_8_in_any_locale(tmp_path):
    text = (EXAMPLES / "flights.toml").read_text().replace("carrier =", '"城市" =')
    (tmp_path / "job.toml").write_text(text, encoding="utf-8")
    printed = CliRunner(charset="gbk").invoke(main, ["plan", str(tmp_path / "job.toml")])
    assert "`城市`".encode() in printed.stdout_bytes


def test_the_remedy_for_a_column_that_changed_type_keeps_the_stored_days():
    def counted(table):
        source = {"table": table, "recheck_days": 0}
        return job(source=source, rollup={"dimensions": {}, "windows": [2]})

    with Warehouse(fast=True) as warehouse:
        warehouse.load("visits", [{"user_id": n, "ds": day(0)} for n in (1, 2)], partition="ds")
        jobs.run(counted("visits"), warehouse, day(0))
        warehouse.run(
            "DROP TABLE visits; CREATE TABLE visits (user_id DECIMAL) PARTITIONED BY (ds STRING);"
            f"INSERT INTO visits PARTITION (ds = '{day(1)}') VALUES (2BD), (3BD)"
        )
        with pytest.raises(InputError, match=r"visits\.user_id is DECIMAL.* a view .*-renamed"):
            jobs.run(counted("visits"), warehouse, day(1))
        warehouse.run("CREATE VIEW v AS SELECT CAST(user_id AS BIGINT) AS user_id, ds FROM visits")
        jobs.run(counted("v"), warehouse, day(1), source_renamed=True)
        found = warehouse.query(f"SELECT user_id_uv FROM shop_uv WHERE ds = '{day(1)}'")
        assert found.to_pylist() == [{"user_id_uv": 3}]
