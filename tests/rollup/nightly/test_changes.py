"""A live job can change. No number is ever wrong, and none is lost."""

import os
from contextlib import suppress
from itertools import count

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from mcbitmap import jobs
from mcbitmap.core import InputError, McbitmapError
from mcbitmap.rollup.nightly import Job
from tests.conftest import sized

from .sales import METRICS, Sales, day, job, sale
from .shop import TYPES
from .test_metrics import ALL, DAYS

numbers = st.integers(0, 4)
sales_rows = st.lists(
    st.builds(
        sale,
        st.none() | st.integers(0, 7),
        st.sampled_from([None, "uk", "fr"]),
        st.sampled_from(["web", "app"]),
        st.none() | st.integers(-100, 1200),
    ),
    max_size=4,
)
job_files = st.builds(
    job,
    st.lists(st.sampled_from(list(METRICS)), unique=True, max_size=4),
    st.lists(st.sampled_from(["country", "channel"]), unique=True),
    st.sampled_from([["user_id"], ["device", "user_id"]]),
    st.sampled_from([[1, 3], ["wtd", "ytd"], [2, "qtd"]]),
)


class Killed(Exception):
    pass


def killed_at(statement):
    started = count()

    def on_step(step):
        if next(started) == statement:
            raise Killed

    return on_step


class Changes(RuleBasedStateMachine):
    @initialize(described=job_files, source=st.lists(sales_rows, min_size=4, max_size=4))
    def open(self, described, source):
        self.sales = Sales(described, DAYS[0], *source)
        self.sales.run(0, 2)

    def teardown(self):
        if hasattr(self, "sales"):
            self.sales.warehouse.close()

    @rule(number=numbers, rows=sales_rows)
    def correct(self, number, rows):
        """A change that is not yet run is a finding of `audit`, as test_freshness.py tests."""
        sales = self.sales
        sales.put(number, rows)
        sales.assert_exact(sales.run(number, allow_emptying=True).published)

    @rule(
        described=st.none() | job_files,
        one=numbers,
        other=numbers,
        kill=st.none() | st.integers(1, 12),
    )
    def run(self, described, one, other, kill):
        sales = self.sales
        sales.job = described or sales.job
        if kill:
            with suppress(Killed):
                sales.run(*sorted((one, other)), allow_emptying=True, on_step=killed_at(kill))
        sales.assert_exact(sales.run(*sorted((one, other)), allow_emptying=True).published)
        sales.assert_nothing_wrong()

    @rule(number=numbers)
    def audit(self, number):
        sales = self.sales
        date = day(number) if day(number) in sales.stored else None
        assert jobs.audit(sales.job, sales.warehouse, date).ok


def test_any_history_of_changes_gives_exact_results():
    examples = int(os.environ.get("MCBITMAP_HISTORIES", sized(2, 8)))
    # Shrinking a history takes minutes, and six steps are few enough to read.
    chosen = settings(
        max_examples=examples, stateful_step_count=sized(2, 6), phases=[Phase.generate]
    )
    run_state_machine_as_test(Changes, settings=chosen)


def test_what_is_added_is_unknown_until_its_days_are_run_again():
    sales = Sales(job([], ["country"]), *DAYS)
    sales.run(0, 3)
    sales.job = job(["gmv", "people"], ids=["user_id", "device"])
    done = sales.run(4)
    assert (set(done.unknown), done.missing) == ({"channel", "device_uv", "gmv"}, ALL[2:4])
    sales.assert_exact(ALL[4:])
    sales.assert_nothing_wrong()
    assert sales.published()[ALL[1], "3d"][None, None, 3]["people"] is None
    assert sales.run(0, 1, publish_only=True).stored == []
    assert sales.published()[ALL[1], "3d"][None, None, 3]["people"] == 4
    assert not sales.run(0, 3).missing
    sales.assert_exact(ALL)


def test_what_is_removed_stays_in_earlier_results():
    def earlier(columns):
        query = f"{TYPES} SELECT {columns}, user_id_uv, gmv FROM shop_uv WHERE ds < '{ALL[4]}'"
        return sorted(sales.warehouse.query(query).to_pylist(), key=str)

    sales = Sales(job(["gmv"]), *DAYS)
    sales.run(0, 3)
    before = earlier("ds, window_name, country, channel, grouping_id")
    sales.job = job([], ["channel"])
    sales.run(4)
    sales.assert_exact(ALL)
    assert len(earlier("ds")) == len(before)
    sales.job = job(["gmv"])
    sales.run(4)
    assert earlier("ds, window_name, country, channel, grouping_id") == before
    sales.assert_exact(ALL)


@pytest.mark.parametrize(
    "changed",
    [
        job(["gmv", "pv", "orders"]),
        job(["orders", "pv"]),
        job(["pv", "orders"], ["channel", "country"]),
    ],
)
@pytest.mark.sweep
def test_sql_for_other_tables_fails_and_sql_for_these_runs(changed):
    sales = Sales(job(["pv", "orders"]), *DAYS)
    sales.run(0, 2)
    sales.job = changed
    with pytest.raises(McbitmapError):
        sales.warehouse.run(jobs.plan(changed), {"bizdate": ALL[3]})
    sales.warehouse.run(str(jobs.plan(changed, runner=sales.warehouse)), {"bizdate": ALL[3]})
    sales.note([ALL[3]])
    sales.assert_exact([ALL[3]])
    sales.assert_nothing_wrong()


def filtered(where, table="sales", amount="amount"):
    metric = {"name": "gmv", "sum": amount, "type": "decimal(18,2)"}
    source = {"table": table, "where": where, "since": day(0), "allow_empty_days": True}
    return Job(name="shop", source=source, id=job().id, metric=[metric], rollup={"windows": [2]})


def test_spacing_and_case_are_no_change_but_meaning_is():
    sales = Sales(filtered("channel <> 'x' OR channel IS NULL"), *DAYS)
    sales.run(0)
    sales.job = filtered('`CHANNEL`<>"x"\n  or Channel is null -- all', amount=" AMOUNT ")
    sales.run(1)
    sales.assert_exact(ALL[:2])
    for message, changed in {
        "another source query, filter": filtered("channel <> 'X' OR channel IS NULL"),
        "another meaning of gmv": filtered(sales.job.source.where, amount="-amount"),
    }.items():
        with pytest.raises(InputError, match=message):
            jobs.run(changed, sales.warehouse, ALL[2])


def test_a_renamed_source_takes_one_flag_once():
    sales = Sales(filtered("TRUE"), *DAYS)
    sales.run(0, 1)
    sales.warehouse.run("ALTER TABLE sales RENAME TO orders")
    sales.job = filtered("TRUE", "orders")
    with pytest.raises(InputError, match="--source-renamed"):
        sales.run(2)
    sales.run(2, source_renamed=True)
    sales.run(1, 3)
    sales.assert_exact(ALL[:4])
    assert jobs.audit(sales.job, sales.warehouse, ALL[3]).ok


def test_anothers_table_is_never_altered():
    sales = Sales(job(), *DAYS)
    sales.warehouse.run("CREATE TABLE shop_uv (uv BIGINT) PARTITIONED BY (ds STRING)")
    with pytest.raises(InputError, match="is not a table of this job"):
        sales.run(0)
