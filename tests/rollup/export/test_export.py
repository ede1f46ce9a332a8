import re
from base64 import b64decode

import pytest
import sqlglot
from pyroaring import BitMap

from mcbitmap.core import InputError, McbitmapError
from mcbitmap.dialect.script import read_script
from mcbitmap.jobs.export_call import export, export_sql
from mcbitmap.rollup.export.databases import DATABASES, Doris
from tests.grammar import assert_parses
from tests.rollup.visits import JOB, day, stored, visits_job

HISTORY = {0: [(n, "UK", 1) for n in (10, 20, 30)] + [(20, None, 1), (None, "FR", 1)]}


def doris_members(data):
    code, payload = data[0], data[1:]
    if code == 2:
        return BitMap.deserialize(payload)
    return {0: [], 1: [int.from_bytes(payload, "little")]}[code]


@pytest.mark.parametrize(
    ("to", "members"),
    [("hologres", BitMap.deserialize), ("doris", doris_members), ("starrocks", doris_members)],
)
@pytest.mark.sweep
def test_the_scheduled_script_writes_the_published_layout(to, members):
    job = visits_job(function_prefix="tools:uv_", output="mart")
    script = export_sql(job, to)["export"]
    assert_parses(script)
    # As if BASE64 wrapped its lines.
    script, calls = re.subn(r"BASE64\(.*?\)\)", r"REPLACE(\g<0>, 'A', 'A\\r\\n')", script)
    assert calls == 1
    with stored(HISTORY, job) as warehouse:
        warehouse.run(script, {"bizdate": day(0)})
        rows = warehouse.query(f"SELECT * FROM mart.visitors_uid_{to} WHERE ds > ''").to_pylist()
    keys = {row["dense_id"]: row["source_key"] for row in rows if row["row_kind"] == "key"}
    found = {}
    for row in (row for row in rows if row["row_kind"] == "cell"):
        ids = members(b64decode(row["ids"], validate=True))
        assert row["uv"] == len(ids)
        found.setdefault(row["country"], set()).update(keys[id] for id in ids)
    assert found == {"UK": {10, 20, 30}, None: {20}, "FR": set()}


@pytest.mark.parametrize("to", DATABASES)
def test_queries_parse_in_their_dialect_and_read_the_named_source(to):
    parts = export_sql(JOB, to.upper(), day(0), source="odps.mart")
    assert f"visitors_uid_{to}" not in parts["ddl"]
    dialect = {"hologres": "postgres"}.get(to, to)
    read = set()
    for name in ("dictionary", "reconcile", "sample"):
        tables = sqlglot.parse_one(parts[name], dialect).find_all(sqlglot.exp.Table)
        read |= {".".join(part.name for part in table.parts) for table in tables}
    assert {name for name in read if "visitors" in name} == {
        f"odps.mart.visitors_uid_{to}",
        "visitors_uid_bitmaps",
        "visitors_uid_keys",
    }


@pytest.mark.parametrize(
    ("to", "needs"), [("doris", "Doris 3.0"), ("starrocks", "StarRocks 3.1.7")]
)
def test_the_first_script_names_the_oldest_version(to, needs):
    assert needs in export_sql(JOB, to)["ddl"].splitlines()[0]


def test_hologres_needs_no_lateral_join():
    query = sqlglot.parse_one(export_sql(JOB, "hologres", day(0))["reconcile"], "postgres")
    (call,) = (f for f in query.find_all(sqlglot.exp.Anonymous) if f.name == "rb_iterate")
    assert call.parent in call.parent_select.expressions


def test_a_day_that_is_absent_or_too_long_fails_and_leaves_the_last_export(monkeypatch):
    def attempt(ds, message):
        with pytest.raises(McbitmapError, match=message):
            warehouse.run(read_script(export_sql(JOB, "doris", ds)["export"]))

    with stored(HISTORY) as warehouse:
        assert export(JOB, warehouse, "doris", day(0)).keys == 3
        attempt(day(1), "never run")
        with monkeypatch.context() as patch:
            patch.setattr(Doris, "longest_text", 10)
            attempt(day(0), "too long for doris")
        warehouse.run(f"ALTER TABLE visitors_bitmaps DROP PARTITION (ds = '{day(0)}')")
        attempt(day(0), "has expired")
        kept = warehouse.query("SELECT ds FROM visitors_uid_doris WHERE ds > '' AND uv IS NULL")
    assert kept["ds"].to_pylist() == [day(0)] * 3


def test_mistakes():
    with stored(HISTORY) as warehouse:
        warehouse.load("visitors_uid_doris", [{"mine": 1}])
        for arguments, options, message in [
            (("clickhose", day(0)), {}, "Did you mean 'clickhouse'"),
            (("hologres", None), {}, "--date"),
            (("hologres", day(1)), {}, "never run"),
            (("hologres", day(0)), {"download": "a.csv"}, "must end in .parquet"),
            (("doris", day(0)), {}, "is not this job's export"),
        ]:
            with pytest.raises(InputError, match=message):
                export(JOB, warehouse, *arguments, **options)
    with pytest.raises(InputError, match="too long a name for hologres"):
        export_sql(visits_job(name="x" * 55), "hologres")
    with pytest.raises(InputError, match="not a table name"):
        export_sql(JOB, "doris", source="a; DROP")
