"""Seeded inputs, kept under build/ between runs."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

FOLDER = Path(__file__).resolve().parents[1] / "build" / "bench"
_SLICE_ROWS = 1 << 19
_SIZES = (34, 6, 40)


@dataclass(frozen=True)
class Shape:
    """Events with skewed IDs, and dimensions whose values follow Zipf's law."""

    name: str
    dimension_sizes: tuple[int, ...] = _SIZES
    ids: tuple[str, ...] = ("bigint",)  # the kinds are in `_pool`
    ids_per_row: float = 0.2
    hot_share: float = 0  # of rows, all in one cell
    skew: float = 1  # the exponent of Zipf's law
    order: str = "random"  # of IDs; or "recent", which favours the newest so far; or "sorted"
    suffix: str = "parquet"
    days: int = 0  # adds ds, from 20240101 on
    sessions: bool = False  # `sessions` over those days, in place of all the above

    @property
    def dimensions(self) -> list[str]:
        return list("abcdef"[: len(self.dimension_sizes)])

    @property
    def id_columns(self) -> list[str]:
        return ["user_id", "device_id"][: len(self.ids)]

    def file(self, rows: int) -> Path:
        stem = "".join(c if c.isalnum() else "_" for c in self.name)
        path = FOLDER / f"{stem}_{rows}.{self.suffix}"
        if not path.exists():
            FOLDER.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial")
            writer = pyarrow.csv.CSVWriter if self.suffix == "csv" else pq.ParquetWriter
            slices = self._slices(rows)
            if self.sessions:
                days = sessions(rows // self.days, self.days)
                slices = (day.drop_columns("device_id") for day in days)
            first = next(slices)
            with writer(partial, first.schema) as out:
                out.write_table(first)
                for table in slices:
                    out.write_table(table)
            partial.rename(path)
        return path

    def _slices(self, rows: int):
        random = np.random.default_rng(rows)
        distinct = int(rows * self.ids_per_row)
        pools = [_pool(kind, distinct, random) for kind in self.ids]
        picks = [self._picks(rows, distinct, random) for _ in self.ids]
        labels = [
            pa.array([f"{name}_value_{n}" for n in range(size)])
            for name, size in zip(self.dimensions, self.dimension_sizes, strict=True)
        ]
        for start in range(0, rows, _SLICE_ROWS):
            ids = [
                pool.take(pick[start:][:_SLICE_ROWS])
                for pool, pick in zip(pools, picks, strict=True)
            ]
            cold = random.random(len(ids[0])) >= self.hot_share
            dimensions = [
                each.take(_zipf(len(each), len(cold), random, self.skew) * cold) for each in labels
            ]
            table = pa.table([*ids, *dimensions], names=[*self.id_columns, *self.dimensions])
            if self.days:
                day = (start + np.arange(len(table))) * self.days // rows
                table = table.append_column("ds", pa.array(20240101 + day).cast("string"))
            yield table

    def _picks(self, rows: int, distinct: int, random: np.random.Generator) -> np.ndarray:
        """Each row's place in a pool of IDs."""
        if self.order == "recent":
            so_far = np.arange(rows) * (distinct / rows)
            return (so_far * (1 - random.random(rows) ** 3)).astype(np.int32)
        # Every ID occurs, and the remaining rows favour a few: the top 1% get over a fifth.
        repeats = random.random(rows - distinct) ** 3 * distinct
        picks = random.permutation(np.append(np.arange(distinct), repeats)).astype(np.int32)
        return np.sort(picks) if self.order == "sorted" else picks


def store_sales(scale: float) -> Path:
    """TPC-DS's fact table, from its maintained generator."""
    folder = FOLDER / f"tpcds_{scale}"
    if not folder.exists():
        program = Path(sys.executable).with_name("tpcgen-cli")
        options = ["--scale-factor", str(scale), "--tables", "store_sales", "--output-dir", folder]
        subprocess.run([program, "tpcds", "parquet", *options], check=True, capture_output=True)
    return folder / "store_sales.parquet"


def _pool(kind: str, size: int, random: np.random.Generator) -> pa.Array:
    """A "bigint" has 18 random digits, and a "string" is those after a word."""
    if kind == "dense":
        return pa.array(random.permutation(size) + 1)
    if kind == "snowflake":  # a millisecond, one of four machines, and an empty counter
        milliseconds = 10**11 + np.cumsum(random.integers(1, 2000, size))
        return pa.array(milliseconds << 22 | random.integers(0, 4, size) << 12)
    ids = pa.array(random.integers(10**17, 10**18, size))
    return (
        pc.binary_join_element_wise("device", ids.cast("string"), "-") if kind == "string" else ids
    )


def _zipf(size: int, rows: int, random: np.random.Generator, skew: float = 1) -> np.ndarray:
    weights = 1 / np.arange(1, size + 1) ** skew
    return random.choice(size, rows, p=weights / weights.sum())


def sessions(rows_a_day: int, days: int) -> Iterator[pa.Table]:
    """Each day's events, in the order of time. A visitor has about six, in one to three cells.

    Visitors are drawn from eight times as many people, of whom some come far more often. A person
    keeps one value of `a` and one device, mostly keeps one of `b`, and picks `c` for each visit.
    """
    random = np.random.default_rng(rows_a_day)
    visitors = rows_a_day // 6
    people = 8 * visitors
    users, devices = _pool("bigint", people, random), _pool("string", people, random)
    homes = [_zipf(size, people, random) for size in _SIZES]
    loyalty = random.lognormal(0, 1.2, people)
    for day in range(days):
        active = np.argpartition(random.exponential(size=people) / loyalty, visitors)[:visitors]
        visits = active.repeat(random.choice([1, 2, 3], visitors, p=[0.6, 0.3, 0.1]))
        cells = [
            np.where(
                random.random(len(visits)) < kept, home[visits], _zipf(size, len(visits), random)
            )
            for home, size, kept in zip(homes, _SIZES, (1, 0.9, 0.5), strict=True)
        ]
        extra = random.integers(0, len(visits), rows_a_day - len(visits))
        events = random.permutation(np.append(np.arange(len(visits)), extra))
        bought = random.random(rows_a_day) < 0.03
        columns = {"user_id": users.take(visits[events]), "device_id": devices.take(visits[events])}
        for name, size, values in zip("abc", _SIZES, cells, strict=True):
            columns[name] = pa.array([f"{name}_value_{n}" for n in range(size)]).take(
                values[events]
            )
        columns["cents"] = pa.array(random.integers(100, 50_000, rows_a_day), mask=~bought)
        columns["seconds"] = pa.array(random.integers(1, 300, rows_a_day))
        yield pa.table(columns | {"ds": pa.repeat(str(20240101 + day), rows_a_day)})
