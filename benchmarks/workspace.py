"""A night of the scripts in shop/ on Spark: as written, as `build` writes them, and by hand."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import astuple, dataclass
from datetime import timedelta
from pathlib import Path

from mcbitmap import jobs
from mcbitmap.core import Script
from mcbitmap.dialect.catalog import Catalog
from mcbitmap.jobs.script_folder import read_folder
from mcbitmap.local import Warehouse
from mcbitmap.rollup.cache import BITMAPS
from mcbitmap.workspace.nodes import Night, Node, Tables

from . import workspace_by_hand as by_hand
from .answers import fingerprint
from .cluster import CONFIG
from .data import FOLDER
from .harness import OURS
from .meter import MeteredSpark, Spent
from .python_cost import Handover
from .visitors import LAST_DAY
from .workspace_age import age, as_if_nightly
from .workspace_data import Shop
from .workspace_tables import BY_HAND, TOTAL, WRITTEN, Figures

CASES = {
    "The larger shop, 1,000,000 events a day": Shop(1_000_000, 7, 20, 5, 12, seed=7),
    "The smaller shop, 100,000 events a day": Shop(100_000),
}
SCRIPTS = Path(__file__).parent / "shop"
WORK = FOLDER / "workspace"


def run() -> Iterator[Figures]:
    shutil.rmtree(WORK, ignore_errors=True)
    with closing(MeteredSpark(WORK, CONFIG)) as spark:
        handover = Handover.measured(spark)
        print(handover)
        for case, shop in CASES.items():
            race = Race(spark, shop, build(shop, WORK / "built"))
            yield from results(case, race.run(handover))


@dataclass(frozen=True)
class Contender:
    """By the table that each writes: the nodes that keep shared tables, and the reports."""

    upkeep: Mapping[str, Node]
    reports: Mapping[str, Node]


class Race:
    """Making one stores all that the nights before the last would have stored."""

    def __init__(self, spark: MeteredSpark, shop: Shop, out: Path) -> None:
        source, built = read_folder(SCRIPTS), read_folder(out)
        self._spark, self._catalog = spark, source.catalog
        self._answers: dict[str, object] = {}
        self._reports: dict[str, Spent] = {}
        written, ours = _contender(source.nodes), _contender(built.nodes)
        self._contenders = {WRITTEN: written, BY_HAND: _by_hand(written), OURS: ours}

        spark.clear()
        shop.attach(spark)
        spark.run((SCRIPTS / "ddl" / "reports.sql").read_text())
        for cache in built.caches.values():
            if cache.kind == BITMAPS:
                people = {"events": shop.visitors, "orders": shop.buyers}[cache.need.table]
                age(spark, cache, people, last=2)
        # The first of these nights stores a month, and so leaves more behind than a usual one.
        for days_ago in (2, 1):
            for node in ours.upkeep.values():
                spark.run(self._script(node, days_ago))
        spark.run(self._script(Node("set-up", ";\n".join(by_hand.SET_UP)), days_ago=1))
        for table in [*ours.upkeep, *by_hand.DAILY]:
            as_if_nightly(spark, table)

    def run(self, handover: Handover) -> dict[str, dict[str, Spent]]:
        """What each contender spends on each report in the last night."""
        return {name: self.measure(name, handover) for name in self._contenders}

    def measure(self, name: str, handover: Handover) -> dict[str, Spent]:
        contender = self._contenders[name]
        spent = {node.path: self._spent(node, handover) for node in contender.upkeep.values()}
        for report, node in contender.reports.items():
            if node.sql not in self._reports:  # one that is left as written is not run again
                self._spark.session.sql(f"TRUNCATE TABLE {report}")
                self._reports[node.sql] = self._spent(node, handover)
                self._check(report, node)
            spent[node.path] = self._reports[node.sql]
        for path, its in spent.items():
            print(f"{name}, {path}: {its}", file=sys.stderr)
        return _with_shares(contender, spent, self._catalog)

    def _spent(self, node: Node, handover: Handover) -> Spent:
        spark, script = self._spark, self._script(node, days_ago=0)
        spent = spark.measure(lambda: spark.run(script))
        with_calls = [step for step in script.steps if "bitmap_" in step.sql]
        return spent + spark.python_time(lambda: list(map(spark.execute, with_calls)), handover)

    def _check(self, report: str, node: Node) -> None:
        answer = fingerprint(self._spark.folder / "tables" / report / "*" / "*.parquet")
        if not answer[0] or self._answers.setdefault(report, answer) != answer:
            raise AssertionError(f"{node.path} gives no rows, or other rows than as written.")

    def _script(self, node: Node, days_ago: int) -> Script:
        return node.named_script(self._catalog, Night(LAST_DAY - timedelta(days_ago)))


def build(shop: Shop, out: Path) -> Path:
    """With no option. Its sizes are measured in a local copy of the rows."""
    shutil.rmtree(out, ignore_errors=True)
    with Warehouse(fast=True) as warehouse:
        shop.load(warehouse)
        for advised in jobs.build(SCRIPTS, out, warehouse).advice:
            print(f"{advised.script}: {advised.plan}: {advised.reason}", file=sys.stderr)
    return out


def _contender(nodes: Sequence[Node]) -> Contender:
    upkeep = {Path(node.path).stem: node for node in nodes if node.is_cache}
    return Contender(upkeep, {Path(node.path).stem: node for node in nodes if not node.is_cache})


def _by_hand(written: Contender) -> Contender:
    reports = dict(written.reports)
    for report, query in by_hand.QUERIES.items():
        insert = f"INSERT OVERWRITE TABLE {report} PARTITION (ds = '${{bizdate}}')"
        reports[report] = Node(report, f"{insert}\n{query}")
    return Contender({table: Node(table, sql) for table, sql in by_hand.UPKEEP.items()}, reports)


def _with_shares(
    contender: Contender, spent: Mapping[str, Spent], catalog: Catalog
) -> dict[str, Spent]:
    """Each report, with an equal share of each table that it depends on."""

    def tables_behind(node: Node) -> set[str]:
        read = Tables.of(node.sql, catalog).reads & contender.upkeep.keys()
        others = (contender.upkeep[table] for table in read if contender.upkeep[table] != node)
        return set(read).union(*map(tables_behind, others))

    readers = Counter(table for node in contender.reports.values() for table in tables_behind(node))
    if unread := contender.upkeep.keys() - readers.keys():
        raise AssertionError(f"No report would pay for {min(unread)}.")
    shares = {
        table: Spent(*(value / readers[table] for value in astuple(spent[node.path])))
        for table, node in contender.upkeep.items()
    }
    reports = {
        report: sum((shares[table] for table in tables_behind(node)), spent[node.path])
        for report, node in contender.reports.items()
    }
    return reports | {TOTAL: sum(reports.values(), Spent())}


def results(case: str, spent: Mapping[str, Mapping[str, Spent]]) -> Iterator[Figures]:
    for report, ours in spent[OURS].items():
        seconds = {name: its[report].seconds for name, its in spent.items()}
        billed = {name: its[report].billed for name, its in spent.items()}
        yield Figures(case, report, seconds, ours.python, billed)
