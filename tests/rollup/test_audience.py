import csv
import operator

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcbitmap.core import InputError, McbitmapError
from mcbitmap.jobs import export, retention, run
from mcbitmap.jobs.audience_call import audience, audience_keys, audience_sql
from mcbitmap.local import Warehouse
from mcbitmap.rollup.audience.expression import parse_filter
from tests.conftest import sized
from tests.grammar import assert_parses

from .visits import BIG, JOB, REAL, day, histories, real, stored, stored_once, visits_job

TODAY = 7
RANGES = {
    "last 3 days": range(5, 8),
    "LAST DAY": [7],
    f"on {day(2)}": [2],
    "from 2024-02-26 to '2024/3/1'": range(5),
    f"since {day(4)}": range(4, 8),
    "from 6 days ago to 1 day ago": range(1, 7),
}
FILTERS = {
    "": lambda country, shop: True,
    "where country = 'UK'": lambda country, shop: country == "UK",
    'where Country != "UK"': lambda country, shop: country == "FR",
    "where country is null": lambda country, shop: country is None,
    "where not (country in ('UK', 'x'))": lambda country, shop: country == "FR",
    f"where shop = '{BIG}'": lambda country, shop: shop == BIG,
    f"where (shop > {BIG} or country like 'F%') and shop is not null": lambda country, shop: (
        shop == BIG + 1 or (country == "FR" and shop is not None)
    ),
    f"where country not like 'U_' or shop not between -5 and {BIG}": lambda country, shop: (
        country == "FR" or shop == BIG + 1
    ),
}
# Each is an expression's form, and its meaning for sets.
JOINS = {
    "({}) and ({})": operator.and_,
    "({}) OR ({})": operator.or_,
    "({}) and not ({})": operator.sub,
    "not ({}) and ({})": lambda a, b: b - a,
    "not (not ({}) or ({}))": operator.sub,
}
EXPRESSIONS = st.recursive(
    st.tuples(st.sampled_from(list(RANGES)), st.sampled_from(list(FILTERS))),
    lambda inner: st.tuples(st.sampled_from(list(JOINS)), inner, inner),
    max_leaves=5,
)
WEEK = {n: [(n, "UK", 1), (n + 1, "FR", 2)] for n in range(8)}


def text_and_members(tree, history):
    if len(tree) == 2:
        visits = [visit for n in RANGES[tree[0]] for visit in history.get(n, [])]
        return " ".join(tree), {uid for uid, *cell in visits if FILTERS[tree[1]](*cell)} - {None}
    texts, members = zip(*(text_and_members(part, history) for part in tree[1:]), strict=True)
    return tree[0].format(*texts), JOINS[tree[0]](*members)


@pytest.fixture(scope="module")
def week():
    with stored_once(WEEK) as warehouse:
        yield warehouse


def keys(warehouse, expression, date=day(TODAY), job=JOB, **options):  # noqa: B008
    return sorted(audience_keys(job, warehouse, expression, date, **options).column(0).to_pylist())


@settings(max_examples=sized(2, 16))
@given(histories(8), st.lists(EXPRESSIONS, min_size=4, max_size=4), st.booleans())
def test_it_equals_python_sets(history, trees, fast):
    with stored(history, fast=fast) as warehouse:
        for tree in trees:
            text, members = text_and_members(tree, history)
            script = audience_sql(JOB, text, missing_as_empty=True)
            assert warehouse.query(str(script), {"bizdate": day(TODAY)})[0][0].as_py() == len(
                members
            )
        assert keys(warehouse, text, missing_as_empty=True) == sorted(members)


@pytest.mark.parametrize("condition", FILTERS)
@pytest.mark.sweep
def test_each_filter(condition):
    cells = [(country, shop) for country in ("UK", "FR", None) for shop in (BIG, BIG + 1, None)]
    history = {TODAY: [(n, *cell) for n, cell in enumerate(cells)]}
    text, members = text_and_members(("LAST DAY", condition), history)
    with stored_once(history) as warehouse:
        assert keys(warehouse, text) == sorted(members)


@pytest.mark.parametrize(
    ("expression", "members"),
    [
        ("last 3 days where country = 'UK' and not last day", [5, 6]),
        ("last 2 days where country = 'x' or shop = 2 and not on 1 day ago", [8]),
        ("on 7 days ago or last 2 days and last day", [0, 1, 7, 8]),
        ("last 4 days where (shop = 1) and not (last day or on 3 days ago where shop = 1)", [5, 6]),
        ("last day where country = 'last 7 days) or (' or on 20240226", [0, 1]),
        ("last day\n-- on 20240226\nand not last day", []),
    ],
)
def test_a_filter_ends_at_the_next_set_and_and_binds_first(week, expression, members):
    assert keys(week, expression) == members


@pytest.mark.parametrize(
    ("name", "value", "whole"), [("flights", "JFK", 3098), ("online_retail", "France", 1676)]
)
def test_real_data(shared, name, value, whole):
    job, warehouse, seen = real(shared, name)
    last, dimension = max(seen), REAL[name][2]
    start, week = {"flights": ("20131202", "20131225")}.get(name, ("20111110", "20111203"))
    month = set().union(*(seen[ds].get(value, set()) for ds in seen if ds >= start))
    recent = set().union(*(ids for ds in seen if ds >= week for ids in seen[ds].values()))
    lapsed = f"last 30 days where {dimension} = '{value}' and not last 7 days"
    assert keys(warehouse, lapsed, last, job, missing_as_empty=True) == sorted(month - recent) != []
    assert audience(job, warehouse, "last 30 days", last, missing_as_empty=True) == whole


def test_a_day_never_run_fails_in_python_and_in_the_printed_script(week):
    expression = "last day and not last 10 days"
    with pytest.raises(InputError, match=f"never run: {day(-2)} to {day(-1)}"):
        audience(JOB, week, expression, day(TODAY))
    for text in (expression, f"since {day(-1)}", f"since {day(TODAY + 3)}"):
        with pytest.raises(McbitmapError, match="never run"):
            week.query(str(audience_sql(JOB, text)), {"bizdate": day(TODAY)})
    assert week.query(audience_sql(JOB, f"since {day(6)}"), {"bizdate": day(7)})[0][0].as_py() == 3


def test_an_expired_day_or_a_changed_dictionary_fails():
    with stored_once(WEEK) as warehouse:
        warehouse.run(f"ALTER TABLE visitors_bitmaps DROP PARTITION (ds = '{day(0)}')")
        with pytest.raises(McbitmapError, match="has expired"):
            audience(JOB, warehouse, "last 8 days", day(TODAY), missing_as_empty=True)
        table = "visitors_uid_dictionary"
        batch = f"batch = '{warehouse.partitions(table)[-1]['batch']}'"
        shifted = f"SELECT `key` + 100, dense_id FROM {table} WHERE {batch}"
        warehouse.run(f"INSERT OVERWRITE TABLE {table} PARTITION ({batch}) {shifted}")
        with pytest.raises(McbitmapError, match="another dictionary"):
            keys(warehouse, "last day")


def test_values_stay_text_and_take_their_dimensions_type():
    nasty = "it's \\'; DROP TABLE x; -- ${bizdate}\n\"北京\""
    dimensions = {"order": "string", "vip": "boolean", "date": "date", "age": "int"}
    job = visits_job(rollup={"dimensions": dimensions})
    rows = {"ds": [day(7)] * 3, "uid": [1, 2, 3], "order": [nasty, "007", "7"], "age": [-1, 0, 1]}
    rows |= {"vip": [True, False, None], "date": pa.array([0, 1, 2], pa.date32())}
    with Warehouse(settings={}) as warehouse:
        warehouse.load("visits", pa.table(rows))
        run(job, warehouse, day(7), publish=False)
        conditions = {
            "order = '" + nasty.replace("'", "''") + "'": [1],
            "order like '" + nasty.replace("'", "''")[:9] + "%'": [1],
            "order = 007": [2],
            "vip": [1],
            "not vip or age = -1": [1, 2],
            "`vip` = FALSE": [2],
            "date >= '1970-01-02' and date < 19700103": [2],
        }
        for condition, members in conditions.items():
            assert keys(warehouse, f"last day where {condition}", job=job) == members
    every = " or ".join(conditions)
    assert_parses(audience_sql(job, f"last day where {every}"))


def test_each_question_reads_the_id_that_it_is_given():
    ids = [{"column": "uid", "type": "bigint"}, {"column": "country", "type": "string"}]
    job = visits_job(id=ids, rollup={})
    with stored({6: [(1, "UK", 1)], 7: [(n, "UK", 1) for n in (2, 3, 4)]}, job) as warehouse:
        assert keys(warehouse, "last day", job=job, id="Country") == ["UK"]
        for id, kept, total in [("uid", 0, 4), ("country", 1, 1)]:
            assert (
                retention(job, warehouse, day(6), day(6), 1, id=id)["retained"][0].as_py() == kept
            )
            assert export(job, warehouse, "doris", day(6), id=id).keys == total
        with pytest.raises(InputError, match="Name an ID"):
            keys(warehouse, "last day", job=job)


def test_a_table_is_replaced_only_on_request_and_only_if_it_is_an_audience():
    def into(table, expression="last day", **options):
        return audience(JOB, warehouse, expression, day(TODAY), into=table, **options)

    with stored_once(WEEK) as warehouse:
        assert into("lapsed_${bizdate}") == 2
        table = f"lapsed_{day(TODAY)}"
        with pytest.raises(InputError, match="give --overwrite"):
            into(table, "last 3 days")
        with pytest.raises(McbitmapError, match="exists"):
            warehouse.run(audience_sql(JOB, "last 3 days", day(TODAY), into=table))
        with pytest.raises(McbitmapError, match="never run"):
            warehouse.run(audience_sql(JOB, "last 9 days", day(TODAY), into=table, overwrite=True))
        assert sorted(warehouse.query(f"SELECT uid FROM {table}")["uid"].to_pylist()) == [7, 8]
        assert into(table, "last 3 days", overwrite=True) == 4
        warehouse.load("orders", [{"total": 5}])
        with pytest.raises(InputError, match="is not a list of uid"):
            into("orders", overwrite=True)
        with pytest.raises(InputError, match="belongs to the job"):
            into("Visitors_Bitmaps", overwrite=True)


@pytest.mark.parametrize("overwrite", [False, True])
def test_scripts_that_write_are_in_the_vendors_grammar(overwrite):
    job = visits_job(function_prefix="tools:uv_")
    expression = "last 9 days where shop in (1, 2) and not since 20240101"
    assert_parses(audience_sql(job, expression, into="p.a_${bizdate}", overwrite=overwrite))


def test_keys_reach_a_file_exactly_or_not_at_all(tmp_path):
    plain = ["007", "+4412345", "a,b", '"q"', " é ", "'x"]
    days = {0: plain, 1: ["=1+1", "-dGVzdA"], 2: ["two\nlines"]}
    rows = [{"ds": day(n), "uid": key} for n, uids in days.items() for key in uids]
    job = visits_job(id=[{"column": "uid", "type": "string"}], rollup={})

    def write(n, name, **options):
        count = audience(job, warehouse, f"on {day(n)}", output=tmp_path / name, **options)
        assert count == len(days[n])
        return tmp_path / name

    with Warehouse(settings={}) as warehouse:
        warehouse.load("visits", rows)
        run(job, warehouse, start=day(0), end=day(2), publish=False)
        with write(0, "a.csv").open(newline="") as stream:
            assert sorted(row["uid"] for row in csv.DictReader(stream)) == sorted(plain)
        assert set(write(1, "a.txt").read_text().splitlines()) == set(days[1])
        assert pq.read_table(write(2, "a.parquet"))["uid"].to_pylist() == days[2]
        for n, name, options, message in [
            (0, "a.txt", {}, "give --overwrite"),
            (2, "a.txt", {"overwrite": True}, "line break"),
            (1, "b.csv", {}, "formula"),
            (0, "a.xlsx", {}, "must end in"),
        ]:
            with pytest.raises(InputError, match=message):
                write(n, name, **options)
        assert set((tmp_path / "a.txt").read_text().splitlines()) == set(days[1])
        assert len(list(tmp_path.iterdir())) == 3
        assert set(write(0, "a.txt", overwrite=True).read_text().splitlines()) == set(plain)


def test_an_audience_of_many_shards_and_batches(tmp_path):
    job, size = visits_job(rollup={}, shard_width=1 << 16), 150_000
    with Warehouse(settings={}, fast=True) as warehouse:
        warehouse.load("visits", pa.table({"uid": range(BIG, BIG + size)}), partition="ds=20240101")
        run(job, warehouse, 20240101, publish=False)
        assert audience(job, warehouse, "on 20240101", output=tmp_path / "all.txt") == size
    assert sorted(map(int, (tmp_path / "all.txt").read_text().split())) == [*range(BIG, BIG + size)]


def test_the_largest_expression_runs(week):
    sets = (
        f"last day where shop = {n} or shop = {-n} or shop < -9 or shop > 99" for n in range(32)
    )
    assert audience(JOB, week, "(" * 16 + " or ".join(sets) + ")" * 16, day(TODAY)) == 2


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("", "names no days"),
        ("country = 'UK'", "names no days"),
        ("not last day", "NOT needs a set"),
        ("last day or not last 7 days", "NOT needs a set"),
        ("last day and country = 'UK'", 'goes wrong at "country'),
        ("last day and not last 7 dyas", "goes wrong at 'last 7 dyas"),
        ("last day where shop = 1 and not last 7 dyas", "Cannot read 'shop = 1 and not last 7"),
        ("last day last 7 days", "Expected AND, OR or AND NOT before 'last 7 days'"),
        ("last day not last 7 days", "Cannot read"),
        ("last day where shop = 1 not last 7 days", "Cannot read"),
        ("last day and", "Cannot read"),
        ("last day and ()", "Join the expression's sets"),
        ("last day where", "Expected a filter"),
        ("last day where contry = 'UK'", "Did you mean 'country'"),
        ("last day where country = UK", "UK is not a value of country. Put it in quotes"),
        ("last day where country = \u2018UK\u2019", "straight"),
        ("last day where country = 'UK", "never closed"),
        ("last day where country = NULL", "country IS NULL"),
        ("last day where country in ('UK' 'FR')", "not a value"),
        ("last day where country = 7d", "Put it in quotes"),
        ("last day where shop + 1 not in (2)", "'shop . 1 not in .2.' is not a filter"),
        ("last day where country = 1.50", "Put it in quotes"),
        ("last day where shop = 'x'", "whose type is bigint"),
        ("last day where shop = 9223372036854775808", "whose type is bigint"),
        ("last day where shop like '1%'", "is not a filter"),
        ("last day where upper(country) = 'UK'", "is not a filter"),
        ("last day where shop in (select 1)", "is not a filter"),
        ("last day where shop = 1; drop table visits", "Cannot read"),
        ("last day\uff0cwhere", "goes wrong at"),
        ("last day where country = '\udcff'", "not UTF-8"),
        ("(last day", "do not pair up"),
        ("last 0 days", "has no days"),
        ("from 20240301 to 20240201", "has no days"),
        ("on 20240230", "not a date"),
        ("last 10001 days", "limit is 10,000"),
        ("from 19000101 to 20240101", "limit is 10,000"),
        (" or ".join(["last day"] * 33), "33 sets"),
        ("not " * 200 + "last day", "limit of 150"),
        ("(" * 17 + "last day" + ")" * 17, "16 deep"),
        ("last day where shop = " + "- " * 5000 + "1", "not a value"),
        ("last day where shop = 1" + "+1" * 5000, "not a value"),
        (f"last day where shop in ({'1,' * 1024}1)", "1,025 values"),
        ("last day" + " " * 50_000, "50,000 characters"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_mistakes(expression, message):
    with pytest.raises(InputError, match=message):
        audience_sql(JOB, expression, day(TODAY))


WORDS = ["last day", "on 20240101", "where", "and", "or", "not", "(", ")", "shop", "country", "="]
WORDS += ["in", "is", "null", "between", "like", "1", "'x'", ",", "-", ";", ".", "`", "*", "true"]


@settings(max_examples=sized(150, 1500))
@given(st.sampled_from(["", "last day where"]), st.lists(st.sampled_from(WORDS), max_size=8))
def test_any_words_give_sql_or_a_clear_error(start, words):
    try:
        script = audience_sql(JOB, " ".join([start, *words]))
    except InputError:
        return
    assert str(script).count(";") == len(script.settings) + 1


def test_a_filter_can_be_parsed_alone():
    sql, dimensions = parse_filter(JOB, """Country = "it's" or shop not in ('1', -2)""")
    assert sql == "(`country` = 'it\\'s' OR NOT (`shop` IN (1, -2)))"
    assert sorted(dimensions) == ["country", "shop"]
    with pytest.raises(InputError, match="Cannot read"):
        parse_filter(JOB, "shop = 1 and last 7 days")


def test_running_a_relative_range_needs_a_date(week):
    with pytest.raises(InputError, match="--date"):
        audience(JOB, week, "last day")
