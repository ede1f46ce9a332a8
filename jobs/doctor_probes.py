"""The questions that `doctor` asks, each with the answer that our SQL relies on."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import product

from ..core import TableName, literal
from ..core.faults import fault
from ..core.guards import fail_if
from ..core.query import Raw, Select, UnionAll
from ..core.render import render
from ..densify import Dictionary, Keys, number
from ..densify.dictionary import EVERY_BATCH
from ..dialect.lexer import Token, code
from ..udfs.catalog import AGGREGATE, FUNCTIONS, Function
from ..udfs.codec import EMPTY, decode, encode, with_ids

TRIPPED = "mcbitmap doctor tripped this guard on purpose"
SCRATCH = TableName.parse("mcbitmap_doctor_${run}")

_REPORT = "Report this output to mcbitmap's maintainers."
_IF_ALLOWED = "This check needs the CreateTable permission. If you have it,"
_NO_NUMBERING = f"Do not run densify or a nightly job in this project. {_REPORT}"
_NO_GUARDS = f"Broken input or a damaged dictionary could go unnoticed. {_REPORT}"
_NO_COUNTS = f"Counts may be wrong in this project: do not rely on them. {_REPORT}"
_NO_MIXING = (
    "mcbitmap does not rely on this. Never mix the two kinds of bytes in a column; convert "
    "through arrays, with RB_TO_ARRAY and bitmap_from_array, or bitmap_to_array and RB_BUILD."
)


@dataclass(frozen=True)
class Check:
    """A question that takes many statements, which doctor_job.py runs."""

    name: str
    remedy: str
    required: bool = True


@dataclass(frozen=True)
class Probe:
    name: str
    query: str  # one row of one column, which has no alias
    answer: object  # or TRIPPED, if the query must fail with that message
    remedy: str
    required: bool = True
    before: tuple[str, ...] = ()  # statements that make and fill the table SCRATCH

    def prefixed(self, prefix: str) -> Probe:
        before = tuple(_prefixed(sql, prefix) for sql in self.before)
        return replace(self, query=_prefixed(self.query, prefix), before=before)

    def calls_only(self, functions: Collection[str]) -> bool:
        return all(call.text in functions for call in _calls(self.query))


def _calls(sql: str) -> list[Token]:
    return [token for token in code(sql) if token.text in FUNCTIONS]


def _prefixed(sql: str, prefix: str) -> str:
    for call in reversed(_calls(sql)):
        sql = sql[: call.start] + prefix + sql[call.start :]
    return sql


def function_probes() -> list[Probe]:
    """The first needs the least, so if it fails there is no point in asking the others."""
    remedy = "Run mcbitmap status, then mcbitmap deploy to bring the functions up to date."
    first, *rest = (Probe(f.name, f.example, f.answer, remedy) for f in FUNCTIONS.values())
    setup = (
        "If the function is unknown: run mcbitmap deploy, with the same --prefix and --schema.\n"
        "If the region has no cp311: deploy again with --python cp37.\n"
        "If a SET is refused: ask the project's owner to allow isolated Python UDFs."
    )
    aggregates = [function for function in FUNCTIONS.values() if function.kind == AGGREGATE]
    return [replace(first, remedy=setup), *rest, *map(_under_cube, aggregates)]


_CELLS = ((1, 1, 7, "1,2,3"), (1, 2, 8, "2,3,4"), (2, 1, 8, "3,4,5,6"), (2, 1, 9, "3,6,7"))


def _under_cube(function: Function) -> Probe:
    """The sizes in all cells of a cube, against what the same class gives here, cell by cell."""
    takes_ids = function.argument_types == ["bigint"]
    size = f"{function.name}({'id' if takes_ids else 'bitmap_from_string(members)'})"
    if function.result_type == "binary":
        size = f"bitmap_cardinality({size})"
    rows = ", ".join(f"({a}L, {b}L, {one}L, '{many}')" for a, b, one, many in _CELLS)
    query = (
        f"SELECT SUM(n) FROM (SELECT a, b, {size} AS n "
        f"FROM VALUES {rows} AS t (a, b, id, members) GROUP BY CUBE(a, b)) cells"
    )
    aggregate, parse = function.load()(), FUNCTIONS["bitmap_from_string"].load()().evaluate
    buffers: dict[tuple[int | None, ...], object] = {}
    for a, b, one, many in _CELLS:
        for cell in product((a, None), (b, None)):
            buffer = buffers.setdefault(cell, aggregate.new_buffer())
            aggregate.iterate(buffer, one if takes_ids else parse(many))
    results = map(aggregate.terminate, buffers.values())
    total = sum(len(decode(each)) if isinstance(each, bytes) else each for each in results)
    return Probe(f"{function.name} under CUBE", query, total, _NO_COUNTS)


def numbers_up_to(end: int, column: str) -> str:
    numbers = ", ".join(f"{number}L" for number in range(end))
    return f"LATERAL VIEW EXPLODE(ARRAY({numbers})) each_{column} AS {column}"


# Every 15th ID of a 2^23 range: each container is then a bitset, which is as large as they get.
FULL_SHARD = Probe(
    "a full shard of 2^23 IDs fits in a buffer and in a value",
    f"SELECT bitmap_merge_cardinality(ids) FROM {SCRATCH}",
    96 * 91 * 64,
    f"{_IF_ALLOWED} keep shard_width at its default, an eighth of this.",
    before=(
        f"CREATE TABLE {SCRATCH} (ids BINARY) LIFECYCLE 1",
        f"INSERT OVERWRITE TABLE {SCRATCH} SELECT bitmap_counter(((a * 91 + b) * 64 + c) * 15) "
        f"FROM VALUES (0L) AS t (one) {numbers_up_to(96, 'a')} "
        f"{numbers_up_to(91, 'b')} {numbers_up_to(64, 'c')}",
    ),
)

_NUMBERS = "VALUES (1L, 10L), (2L, 20L), (3L, 40L) AS t (k, n)"
_ONE_AND_NULL = "(SELECT k FROM VALUES (1L), (NULL) AS t (k))"
_AWKWARD = "a;b${c}'\\\n\t\u4e2d"
_TYPED_KEYS = {"x": "DOUBLE", "d": "DATE", "n": "DECIMAL"}
_HASHES = ", ".join(
    f"HASH(REPLACE(TO_JSON(ARRAY(CAST({key} AS {type_}))), '-', '')) AS {key}_hash"
    for key, type_ in _TYPED_KEYS.items()
)

SQL_PROBES = (
    Probe(
        "FAILIF lets good rows through",
        f"SELECT SUM(CASE WHEN {fail_if('n < 0', TRIPPED)} THEN n END) FROM {_NUMBERS} "
        f"WHERE {fail_if('k < 0', TRIPPED)} HAVING {fail_if('COUNT(*) = 0', TRIPPED)}",
        70,
        f"Our generated SQL cannot run in this project. {_REPORT}",
    ),
    Probe(
        "FAILIF in WHERE stays quiet on empty input",
        f"SELECT COUNT(*) FROM (SELECT MAX(k) AS k FROM {_NUMBERS} WHERE k < 0 GROUP BY n) nothing "
        f"WHERE {fail_if('k IS NULL OR k > 0', TRIPPED)}",
        0,
        f"A day with no rows would stop a job. {_REPORT}",
    ),
    Probe(
        "% puts a negative key in a bucket",
        "SELECT (k % 5 + 5) % 5 FROM VALUES (-9007199254740993L) AS t (k)",
        2,
        _NO_NUMBERING,
    ),
    Probe(
        "HASH of one string is steady, and spreads",
        "SELECT COUNT(DISTINCT HASH(k)) FROM VALUES ('a'), ('b'), ('c'), ('a') AS t (k)",
        3,
        f"String keys cannot be numbered in this project. {_REPORT}",
    ),
    Probe(
        "HASH of TO_JSON is the same for equal keys of any type",
        f"SELECT COUNT(*) FROM (SELECT DISTINCT {_HASHES} FROM VALUES "
        "(0.0, '2024-01-31', '1.5'), (-0.0, '2024-01-31', '1.50'), (2.5, '2024-02-01', '2') "
        "AS t (x, d, n)) hashed",
        2,
        f"Do not use rewrite's bitmap plan on keys other than STRING and BIGINT. {_REPORT}",
    ),
    Probe(
        "DIV is exact above 2^53",
        "SELECT k DIV 2 FROM VALUES (18014398509481987L) AS t (k)",
        9007199254740993,
        _NO_COUNTS,
    ),
    Probe(
        "a running SUM follows its frame",
        "SELECT SUM(k * total) FROM (SELECT k, SUM(n) OVER "
        "(ORDER BY k ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS total "
        f"FROM {_NUMBERS}) running",
        1 * 10 + 2 * 30 + 3 * 70,
        _NO_NUMBERING,
    ),
    Probe(
        "GROUPING_ID puts its first argument in the highest bit",
        "SELECT MAX(id) FROM (SELECT a, b, CAST(GROUPING_ID(a, b) AS BIGINT) AS id "
        "FROM VALUES (0L, 1L, 2L) AS t (shard, a, b) GROUP BY shard, CUBE(a, b)) cells "
        "WHERE a IS NULL AND b IS NOT NULL",
        2,
        _NO_COUNTS,
    ),
    Probe(
        "the arithmetic of a dictionary's digest",
        "SELECT CAST(CONV(SUBSTR(MD5(s), 1, 8), 16, 10) AS BIGINT) ^ (k & -1024) "
        "FROM VALUES ('abc', 4294970000L) AS t (s, k)",
        0x90015098 ^ (4294970000 & -1024),  # RFC 1321 gives the MD5 of 'abc'
        _NO_NUMBERING,
    ),
    Probe(
        "DATEADD counts calendar days",
        "SELECT TO_CHAR(DATEADD(TO_DATE(ds, 'yyyymmdd'), -1, 'dd'), 'yyyymmdd') "
        "FROM VALUES ('20240301') AS t (ds)",
        "20240229",
        _NO_COUNTS,
    ),
    Probe(
        "octal escapes in strings",
        f"SELECT {literal(_AWKWARD)}",
        _AWKWARD,
        f"Filters on text with ';', '$' or control characters would miss rows. {_REPORT}",
    ),
    Probe(
        "<=> joins NULL to NULL",
        f"SELECT COUNT(*) FROM {_ONE_AND_NULL} a JOIN {_ONE_AND_NULL} b ON a.k <=> b.k",
        2,
        f"Cells whose dimension is NULL cannot be joined in this project. {_REPORT}",
    ),
)

_NOTHING = f"FROM {_NUMBERS} WHERE k < 0"
_FAULT = fault(Raw(f"SELECT COUNT(*) AS found {_NOTHING}"), {"found = 0": TRIPPED})
_ARMS = UnionAll([Raw(f"SELECT k {_NOTHING}"), Select(["NULL AS k"], _FAULT, "guards")])
_GUARDED = {
    "WHERE, after an outer join": f"SELECT COUNT(*) FROM {_NUMBERS} "
    f"LEFT OUTER JOIN {_ONE_AND_NULL} b ON t.k = b.k WHERE {fail_if('b.k IS NULL', TRIPPED)}",
    "CASE": f"SELECT SUM(CASE WHEN {fail_if('k = 2', TRIPPED)} THEN n END) FROM {_NUMBERS}",
    "HAVING": f"SELECT COUNT(*) FROM {_NUMBERS} GROUP BY k "
    f"HAVING {fail_if('MAX(n) > 20', TRIPPED)}",
    "HAVING, on empty input": f"SELECT COUNT(*) {_NOTHING} "
    f"HAVING {fail_if('COUNT(*) = 0', TRIPPED)}",
    "a UNION ALL arm, on empty input": render(Select(["MAX(k)"], _ARMS, "arms")),
}
GUARD_PROBES = tuple(
    Probe(f"FAILIF stops a job from {place}", query, TRIPPED, _NO_GUARDS)
    for place, query in _GUARDED.items()
)

_OVERWRITE = f"INSERT OVERWRITE TABLE {SCRATCH} PARTITION (`batch`)"
# Two dynamic overwrites, a third that reads what it replaces, and then the numbering statement
# itself, which adds keys 15 and 16.
OVERWRITES = Probe(
    "an overwrite keeps other partitions, and may read its own",
    f"SELECT SUM(`key` * dense_id) FROM {SCRATCH} WHERE {EVERY_BATCH}",
    5 * 1 + 6 * 2 + 15 * 3 + 16 * 4,
    f"{_IF_ALLOWED} do not run densify or a nightly job in this project. {_REPORT}",
    before=(
        f"CREATE TABLE {SCRATCH} (`key` BIGINT, dense_id BIGINT) "
        "PARTITIONED BY (`batch` STRING) LIFECYCLE 1",
        f"{_OVERWRITE} SELECT 5L AS `key`, 1L AS dense_id, 'old' AS `batch`",
        f"{_OVERWRITE} SELECT 6L AS `key`, 3L AS dense_id, 'new' AS `batch`",
        f"{_OVERWRITE} SELECT `key`, dense_id - 1 AS dense_id, `batch` FROM {SCRATCH} "
        "WHERE `batch` = 'new'",
        number(Dictionary(SCRATCH, "bigint"), Keys(SCRATCH, "`key` + 10", EVERY_BATCH), "new").sql,
    ),
)


def job_check(functions: str) -> Check:
    name = f'a tiny job runs every step, with functions = "{functions}"'
    remedy = f"{_IF_ALLOWED} do not run such a job here. {_REPORT}"
    return Check(name, remedy, required=functions == "udf")


def plan_check(plan: str) -> Check:
    name = f"a statement gives its rows with rewrite's {plan} plan"
    remedy = f"{_IF_ALLOWED} do not use this plan here. {_REPORT}"
    return Check(name, remedy, required=plan != "native")


PRUNING = Check(
    "a night and the stored plan read no day that they do not need",
    f"Counts are right, but the bill may be higher than mcbitmap says. {_REPORT}",
)
SUBQUERY_PRUNING = Check(
    "estimates see that a subquery picks a step's days",
    "An estimate runs no subquery, so it may be too high. After a real night, see in the logview "
    "of these steps which partitions they read.",
    required=False,
)

# One cell has an ID and a NULL, one has only a NULL, and one has no bitmap.
_RB_CELLS = (
    "(SELECT cell, RB_SERIALIZE(RB_BUILD_AGG(id)) AS ids "
    "FROM VALUES (1L, 7L), (1L, NULL), (2L, NULL) AS t (cell, id) GROUP BY cell "
    "UNION ALL SELECT 3L AS cell, CAST(NULL AS BINARY) AS ids) cells"
)
_RB_COUNT = "COALESCE(RB_OR_CARDINALITY_AGG(RB_DESERIALIZE(ids)), 0)"
_NULL_QUERIES = {
    "RB_BUILD_AGG and RB_OR_CARDINALITY_AGG skip NULL": f"SELECT {_RB_COUNT} FROM {_RB_CELLS}",
    "RB_OR_AGG takes a group of only NULLs": "SELECT SUM(cell * n) "
    f"FROM (SELECT cell, {_RB_COUNT} AS n "
    "FROM (SELECT cell, RB_SERIALIZE(RB_OR_AGG(RB_DESERIALIZE(ids))) AS ids "
    f"FROM {_RB_CELLS} GROUP BY cell) merged GROUP BY cell) counted",
    "RB_TO_ARRAY finds no ID in NULL": f"SELECT COUNT(*) FROM {_RB_CELLS} "
    "LATERAL VIEW EXPLODE(RB_TO_ARRAY(RB_DESERIALIZE(ids))) members AS id",
}
_NULL_PROBES = tuple(
    Probe(name, query, 1, f'Do not use functions = "native" in this project. {_REPORT}')
    for name, query in _NULL_QUERIES.items()
)


def native_probes() -> list[Probe]:
    """How the built-in RB_* functions behave. Nothing uses them unless it is told to."""
    exist = f"SELECT RB_CARDINALITY_AGG(k) FROM {_NUMBERS}"
    asked = [
        Probe("the built-in RB_* functions exist", exist, 3, "Only native jobs need them."),
        *_NULL_PROBES,
    ]
    for bits, ids in ((32, [1, 3, 70000]), (64, [1, 3, 1 << 40])):
        ours = b64encode(encode(with_ids(decode(EMPTY), ids))).decode()
        rows = ", ".join(f"({member}L)" for member in ids)
        write = f"SELECT BASE64(RB_SERIALIZE(RB_BUILD_AGG(id))) FROM VALUES {rows} AS t (id)"
        read = (
            "SELECT RB_OR_CARDINALITY_AGG(RB_DESERIALIZE(UNBASE64(ids))) "
            f"FROM VALUES ('{ours}') AS t (ids)"
        )
        asked.append(Probe(f"RB_SERIALIZE writes our {bits}-bit bytes", write, ours, _NO_MIXING))
        asked.append(Probe(f"RB_DESERIALIZE reads our {bits}-bit bytes", read, 3, _NO_MIXING))
    return [replace(probe, required=False) for probe in asked]
