"""The bytes that `advise` expects each node to read, beside those that Spark does read.

Sizes are measured in a local warehouse that holds the same rows. A cache's node is its second
night, as printed SQL.
"""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from mcbitmap import jobs
from mcbitmap.local import Warehouse
from tests.witness.spark import Spark

from .cluster import CONFIG
from .visitors import Visitors, day_name
from .workspace_age import as_if_nightly

VISITORS = Visitors(300_000, seed=5)
DAYS = 15

_RANGE = "ds BETWEEN '${first}' AND '${bizdate}'"
_WEEK = "ds BETWEEN '${week}' AND '${bizdate}'"
_DAYS_SEEN = f"(SELECT DISTINCT ds, user_id FROM events WHERE {_WEEK})"
SCRIPTS = {
    "windows": f"""SELECT a, COUNT(DISTINCT IF(ds >= '${{week}}', user_id, NULL)) AS week,
COUNT(DISTINCT user_id) AS uv, SUM(cents) AS cents FROM events WHERE {_RANGE} GROUP BY a""",
    "grains": f"""SELECT a, COUNT(DISTINCT user_id) AS uv FROM events WHERE {_WEEK} GROUP BY a
UNION ALL SELECT b, COUNT(DISTINCT user_id) FROM events WHERE {_WEEK} GROUP BY b""",
    "cube": f"""SELECT b, c, COUNT(DISTINCT user_id) AS uv
FROM (SELECT * FROM events) e WHERE {_WEEK} GROUP BY CUBE(b, c)""",
    "retention": f"""SELECT f.ds, r.ds AS later, COUNT(DISTINCT r.user_id) AS uv
FROM {_DAYS_SEEN} f JOIN {_DAYS_SEEN} r ON f.user_id = r.user_id GROUP BY f.ds, r.ds""",
}
_FACTS = """types = "2.0"
[variables]
first = "${yyyymmdd-13}"
week = "${yyyymmdd-6}"
"""


def bytes_read(spark: Spark, script: Path, days_ago: int = 0) -> int:
    days = {"bizdate": days_ago, "first": days_ago + 13, "week": days_ago + 6}
    spark.costs.clear()
    spark.run(script.read_text(), {name: day_name(back) for name, back in days.items()})
    return sum(cost.bytes_read for cost in spark.costs)


def pairs(scratch: Path, spark: Spark, warehouse: Warehouse):
    """Each node's name, its estimate, and what Spark read."""
    source = scratch / "scripts"
    source.mkdir()
    (source / "mcbitmap.toml").write_text(_FACTS)
    for name, sql in SCRIPTS.items():
        (source / f"{name}.sql").write_text(sql)
    for one in jobs.advise(source, warehouse):
        yield f"{one.script} as written", one.before.bytes, bytes_read(spark, source / one.script)
    for kind in ("rows", "bitmaps"):
        advice, total = jobs.build(source, scratch / kind, warehouse, cache=kind).advice, 0
        for name, upkeep in advice.upkeep.items():
            node = scratch / kind / "mcbitmap_caches" / f"{name}.sql"
            bytes_read(spark, node, days_ago=1)
            as_if_nightly(spark, name)
            total += (read := bytes_read(spark, node))
            yield f"the refresh of {name}", upkeep.bytes, read
        for one in advice:
            total += (read := bytes_read(spark, scratch / kind / one.script))
            yield f"{one.script} from a {one.plan}", one.after.bytes - one.upkeep.bytes, read
        yield f"the night with --cache {kind}", sum(one.after.bytes for one in advice), total


def main() -> None:
    with (
        TemporaryDirectory() as scratch,
        closing(Spark(Path(scratch, "spark"), CONFIG)) as spark,
        Warehouse(fast=True) as warehouse,
    ):
        VISITORS.attach(spark, "events", DAYS)
        for days_ago in range(DAYS):
            partition = {"ds": day_name(days_ago)}
            warehouse.load("events", VISITORS.events(days_ago), partition=partition)
        for name, estimate, read in pairs(Path(scratch), spark, warehouse):
            figures = f"{estimate / 1e6:.2f} MB expected, {read / 1e6:.2f} MB read"
            print(f"{name}: {figures} ({estimate / read - 1:+.0%})", flush=True)


if __name__ == "__main__":
    main()
