from datetime import date
from pathlib import Path

import pytest

from mcbitmap.core import InputError
from mcbitmap.jobs.job_file import read_job
from mcbitmap.rollup.nightly import Job, Period, parse_day
from mcbitmap.rollup.nightly.stored import layout

from .shop import DEVICE, USER, job

EXAMPLE, FLEET = (
    (Path(__file__).parents[3] / "examples" / name).read_text()
    for name in ("flights.toml", "fleet.toml")
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_a_file_is_read_as_it_was_saved(tmp_path, encoding):
    text = EXAMPLE.replace("[source]", "[source]\nwhere = \"origin <> '北京首都国际机场'\"")
    path = tmp_path / "job.toml"
    path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_job(path) == Job.parse(text)


def test_python_and_toml_give_the_same_job_in_any_letter_case():
    assert Job.parse(EXAMPLE) == Job(
        name="Aircraft",
        buckets="4099",
        source={"table": "FLIGHTS", "since": "2013-01-01"},
        id=[{"column": "TailNum", "type": "STRING"}],
        rollup={
            "dimensions": {"Carrier": "String", "origin": "string"},
            "windows": [1, "7", "MTD"],
        },
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("windows", "window", "rollup: 'window' is not a field here. Did you mean 'windows'?"),
        ("[source]", "[sorce]", "'sorce' is not a field here. Did you mean 'source'?"),
        ("\ncolumn", "\ncolum", "id[1]: 'colum' is not a field here. Did you mean 'column'?"),
        ("[[id]]", "[id]", "id: expected a list, each under [[id]]"),
        ('table = "flights"', "", "source.table is missing."),
        ('type = "string"', 'type = "double"', "id[1].type: Input should be 'bigint' or 'string'"),
        ('"cube"', '"cub"', "Did you mean 'cube'?"),
        ('"cube"', '["carrier", "origin"]', "or lists such as"),
        ('"cube"', '[["carier"], ["origin"]]', "Did you mean 'carrier'?"),
        ('"cube"', '[["origin"]]', "'carrier' must be both a dimension and a member"),
        ("[1, 7,", "[0, 7,", "rollup.windows[1]: 0 is not a window"),
        ("[1, 7,", "[1, 732,", "expected 1 to 731 days"),
        ("[1, 7,", "[true, 7,", "True is not a window"),
        ('"aircraft"', '"aircraft"\nlifecycle = 30', "Expected 31 or more"),
        ('"aircraft"', '"air craft"', "name: 'air craft' is not"),
        ('"aircraft"', "\u201caircraft\u201d", "Quotes must be straight"),
        ('"aircraft"', '"aircraft"\nshard_width = 9000000', "less than or equal to 8388608"),
        ("carrier =", "shard =", "two columns called 'shard'"),
        ("carrier =", "ORIGIN =", "differ only in letter case"),
        ("carrier =", '"a${x}" =', "rollup.dimensions"),
        ("20130101", "20130230", "source.since: '20130230' is not a date"),
        ("[rollup]", "[settings]\nodps.sql.hive.compatible = true\n[rollup]", "Leave it out"),
        ("[source]", '[source]\nwhere = "1=1; DROP TABLE x"', "source.where: "),
        ("[source]", "[source]\nwhere = \"day = '${bizdate}'\"", "one value for a whole range"),
        ("[rollup]", '[settings]\n"a.b" = "1; DROP TABLE x"\n[rollup]', "is not a setting"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    assert old in EXAMPLE
    with pytest.raises(InputError) as error:
        Job.parse(EXAMPLE.replace(old, new))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            'distinct = "tailnum"',
            'distinct = "tailnun"',
            "metric[1].distinct: 'tailnun' is not an ID column of the job. Did you mean",
        ),
        ('where = "dest', 'wher = "dest', "metric[1]: 'wher' is not a field here."),
        ("since = 20130101", "", "metric[2].new: it needs the job's first day."),
        ('count = "*"', 'sum = "miles"', "metric[3].type is missing. Give"),
        (
            'count = "*"',
            'sum = "miles"\ntype = "float"',
            "metric[3].type: 'float' is not a type",
        ),
        (
            'count = "*"',
            'count = "DISTINCT dest"',
            "metric[3].count: for a distinct count",
        ),
        ('count = "*"', "", "metric[3]: flights measures nothing."),
        (
            'count = "*"',
            'count = "*"\nmax = "1"',
            "metric[3].max: a metric takes only one of count and max.",
        ),
        ("ROUND(flights", "ROUND(flight", "metric[4].formula: 'flight' is not a metric."),
        (
            "ROUND(flights",
            "ROUND(per_aircraft",
            "metric[4].formula: per_aircraft refers to itself.",
        ),
        ('"newcomers"', '"Origin"', "metric[2].name: the job's tables would have two"),
        ('"fleet"', '"fleet"\nfunctions = "native"', "metric[2].new: functions = "),
        (
            "since",
            'query = "SELECT 1"\nsince',
            "source.query: give source.table or source.query, not both.",
        ),
    ],
)
def test_a_mistake_in_a_metric_names_its_field(old, new, message):
    with pytest.raises(InputError) as error:
        Job.parse(FLEET.replace(old, new))
    assert str(error.value).startswith(message)


def test_a_stored_layout_never_changes():
    assert layout.as_text(layout.parts(Job.parse(FLEET))) == (
        " source.name=609960a4 source.rows=c0597c3f job.functions=daa0eec6 job.settings=cf1cbb66"
        " tailnum_uv=35ab2f2b origin=8a3938e3 to_lax=51a342f7 newcomers=462b9fb0 flights=5bf8058d"
        " per_aircraft=5381d721"
    )


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([], "expected 1 to 16 ID columns"),
        ([USER | {"column": f"c{n}"} for n in range(17)], "expected 1 to 16 ID columns"),
        ([USER, USER], "two columns"),
        (
            [USER | {"dictionary": "d"}, DEVICE | {"dictionary": "D"}],
            "both a bigint and a string ID",
        ),
        ([USER | {"dictionary": "shop_uv"}], "is named twice"),
    ],
)
def test_ids_must_agree(ids, message):
    with pytest.raises(InputError, match=message):
        job(id=ids)


def test_settings_may_be_unquoted_and_untyped():
    flags = "[settings]\nodps.stage.mapper.mem = 2048\n'odps.isolation.session.enable' = false"
    settings = Job.parse(f"{EXAMPLE}\n{flags}").udf_settings
    assert settings["odps.stage.mapper.mem"] == "2048"
    assert settings["odps.isolation.session.enable"] == "false"


def test_the_layout_ignores_what_does_not_shape_bitmaps():
    changed = job(
        source={"since": 20200101, "allow_empty_days": True},
        rollup={"windows": [30], "grouping": "rollup"},
        lifecycle=60,
        buckets=7,
    )
    assert layout.parts(changed) == layout.parts(job())


@pytest.mark.parametrize(
    "typed", ["20240105", "2024-01-05", " 2024/1/5", 20240105, date(2024, 1, 5)]
)
def test_a_date_may_be_typed_in_several_ways(typed):
    assert parse_day(typed) == "20240105"


@pytest.mark.parametrize("typed", ["20230229", "01/05/2024", "2024015", "", "00010101"])
def test_a_bad_date_is_refused(typed):
    with pytest.raises(InputError, match="is not a date"):
        parse_day(typed)


@pytest.mark.parametrize(
    "given",
    [
        {"start": 20240102},
        {"start": 20240102, "end": 20240101},
        {"date": 20240101, "end": 20240102},
    ],
)
def test_a_bad_range_is_refused(given):
    with pytest.raises(InputError, match="range"):
        Period.of(**given)
