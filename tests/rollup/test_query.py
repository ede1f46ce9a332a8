import pytest
from click.testing import CliRunner

from mcbitmap import jobs
from mcbitmap.cli.main import main
from mcbitmap.core import InputError, McbitmapError
from tests.grammar import assert_parses

from .nightly.sales import Sales, day, job
from .nightly.test_metrics import ALL, DAYS


@pytest.fixture(scope="module")
def sales():
    opened = Sales(job(ids=["user_id", "device"]), *DAYS)
    opened.run(0, 4, publish=False)
    with opened.warehouse:
        yield opened


def ask(sales, first, last, **options):
    return jobs.query(sales.job, sales.warehouse, day(first), day(last), **options).to_pylist()


@pytest.mark.parametrize(("first", "last"), [(0, 4), (1, 3), (2, 2), (-5, 0)])
@pytest.mark.parametrize("by", [[], ["channel"], ["channel", "country"]])
@pytest.mark.sweep
def test_any_range_equals_plain_python(sales, first, last, by):
    cube = sales.cube(ALL[max(first, 0) : last + 1], by)
    assert sales.keyed(ask(sales, first, last, by=by, cube=True), by) == cube
    finest = {cell: figures for cell, figures in cube.items() if cell[-1] == 0}
    assert sales.keyed(ask(sales, first, last, by=",".join(by)), by) == finest


def test_a_filter_picks_cells_and_leaves_who_is_new_alone(sales):
    rows = ask(sales, 3, 4, by="channel", cube=True, where="Country = 'fr' or country is null")
    expected = sales.cube(ALL[3:], ["channel"], keep=lambda row: row["country"] != "uk")
    assert sales.keyed(rows, ["channel"]) == expected


@pytest.mark.parametrize(
    ("every", "periods"),
    [("day", [[1], [2], [3], [4]]), ("week", [[1, 2], [3, 4]]), ("month", [[1, 2], [3, 4]])],
)
def test_a_series(sales, every, periods):
    rows = ask(sales, 1, 4, every=every)
    assert [(row["ds"], row["window_days"]) for row in rows] == [
        (day(p[-1]), len(p)) for p in periods
    ]
    assert [sales.keyed([row], []) for row in rows] == [
        sales.cube(list(map(day, p)), []) for p in periods
    ]
    assert_parses(
        jobs.query_sql(sales.job, day(1), day(4), every=every, by="country", where="channel = 'a'")
    )


def test_a_missing_day_is_an_error_that_names_it(sales):
    with pytest.raises(InputError, match=f"never run: {day(5)} to {day(6)}"):
        ask(sales, 3, 6)
    with pytest.raises(McbitmapError, match="never run"):
        sales.warehouse.run(jobs.query_sql(sales.job, day(3), day(6)))


def test_days_stored_without_a_metric_or_a_dimension():
    sales = Sales(job([], ["country"]), *DAYS)
    sales.run(0)
    sales.job = job(["buyers"])
    sales.run(1)
    assert ask(sales, 0, 1) == [{"grouping_id": 0, "user_id_uv": 4, "buyers": None}]
    for question in (
        lambda: ask(sales, 0, 1, by="channel"),
        lambda: ask(sales, 0, 1, where="channel is null"),
        lambda: jobs.audience(sales.job, sales.warehouse, "last 2 days", day(1), id="buyers"),
        lambda: jobs.audience(
            sales.job, sales.warehouse, "last 2 days where channel is null", day(1)
        ),
        lambda: jobs.retention(sales.job, sales.warehouse, day(0), day(0), 1, by="channel"),
    ):
        with pytest.raises(McbitmapError, match="stored with"):
            question()


def test_retention_from_visiting_to_buying(sales):
    options = {"id": "user_id", "returning": "buyers"}
    rows = jobs.retention(sales.job, sales.warehouse, day(0), day(1), [1, 2], **options)
    assert rows["cohort_size"].to_pylist() == [2, 2, 3, 3]
    assert rows["retained"].to_pylist() == [1, 0, 0, 1]
    with pytest.raises(InputError, match="different ID columns"):
        jobs.retention_sql(sales.job, id="device", returning="buyers")


@pytest.mark.parametrize("by", [(), "country"])
@pytest.mark.sweep
def test_scheduled_retention_fills_its_table_night_by_night(by):
    sales = Sales(job(["buyers"]), *DAYS)
    script = str(jobs.retention_sql(sales.job, offsets=[1, 3], into="kept", by=by, new=True))
    assert_parses(script)
    for number in range(5):
        sales.run(number, publish=False)
        sales.warehouse.run(script, {"bizdate": day(number)})
    once = jobs.retention(sales.job, sales.warehouse, day(0), day(4), [1, 3], by=by, new=True)
    query = f"SELECT {', '.join(once.column_names)} FROM kept WHERE ds > ''"
    nightly = [
        row for row in sales.warehouse.query(query).to_pylist() if row["cohort_size"] or not by
    ]
    assert sorted(nightly, key=str) == sorted(
        (r for r in once.to_pylist() if r["cohort_size"] or not by), key=str
    )
    with pytest.raises(InputError, match="has other columns"):
        jobs.retention(sales.job, sales.warehouse, date=day(4), into="kept", by="channel")


def test_an_audience_that_visited_and_then_bought(sales):
    def keys(expression, **options):
        rows = jobs.audience_keys(sales.job, sales.warehouse, expression, day(4), **options)
        return sorted(key % 100 - 67 for key in rows["user_id"].to_pylist())

    assert keys(f"on {day(1)} and Buyers in last 2 days") == [3]
    assert keys("last 5 days and not (buyers last 5 days where country = 'uk')") == [2, 3, 4, 9]
    assert keys("last 2 days", id="buyers") == [3, 5]
    with pytest.raises(InputError, match="does not count device"):
        keys("last day and buyers in last day", id="device")


def test_an_audience_by_a_dimension_is_one_for_each_value(sales):
    lapsed = "last 5 days{0} and not last 2 days{0}"
    rows = jobs.audience_by(
        sales.job, sales.warehouse, lapsed.format(""), day(4), by="country", id="user_id"
    )
    filters = {None: "is null", "fr": "= 'fr'", "uk": "= 'uk'"}
    assert rows.to_pylist() == [
        {
            "country": country,
            "uv": jobs.audience(
                sales.job,
                sales.warehouse,
                lapsed.format(f" where country {test}"),
                day(4),
                id="user_id",
            ),
        }
        for country, test in filters.items()
    ]
    assert rows["uv"].to_pylist() == [1, 1, 2]


def test_the_command_prints_sql_without_a_target():
    arguments = [
        "query",
        "examples/flights.toml",
        "--from=20130101",
        "--to=20130107",
        "--by=origin",
    ]
    assert "GROUP BY" in CliRunner().invoke(main, arguments, catch_exceptions=False).stdout
