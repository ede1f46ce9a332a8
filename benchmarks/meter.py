"""What statements cost on Spark: CPU, bytes, and what the pay-as-you-go formula would bill."""

from collections.abc import Callable
from dataclasses import astuple, dataclass

from mcbitmap.core import Step
from mcbitmap.dialect.parser import parse_statement
from mcbitmap.dialect.statements import query_trees
from mcbitmap.rollup.cost import Reading
from tests.witness.spark import Spark

from .python_cost import Handover, python_seconds


@dataclass(frozen=True)
class Spent:
    """`billed` is the megabytes that each statement read, times its complexity."""

    engine: float = 0
    python: float = 0
    megabytes: float = 0
    billed: float = 0

    @property
    def seconds(self) -> float:
        return self.engine + self.python

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class MeteredSpark(Spark):
    """`spent` grows by one for each statement. A partition's stamp is the names of its files."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self.spent: list[Spent] = []

    def execute(self, step: Step):
        rows = super().execute(step)
        cost, statement = self.costs[-1], parse_statement(step.sql)
        complexity = Reading.of(statement).complexity if query_trees(statement) else 0
        megabytes = cost.bytes_read / 1e6
        self.spent.append(Spent(cost.cpu_seconds, 0, megabytes, megabytes * complexity))
        return rows

    def modified(self, table):
        stamps = {}
        for path in sorted(self.session.table(str(table)).inputFiles()):
            *folders, name = path.split("/")
            values = tuple(folder.partition("=")[2] for folder in folders if "=" in folder)
            stamps[values] = stamps.get(values, "") + name
        return stamps

    def measure(self, work: Callable[[], object]) -> Spent:
        start = len(self.spent)
        work()
        return sum(self.spent[start:], Spent())

    def python_time(self, work: Callable[[], object], handover: Handover) -> Spent:
        """What the deployed functions take for the calls that the work makes of their stand-ins.

        Recording those slows Spark, so it is a run of its own.
        """
        with self.traced(trace := self.folder / "calls"):
            work()
        return Spent(python=python_seconds(trace, handover).total())
