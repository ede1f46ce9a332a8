from collections import Counter
from itertools import pairwise

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mcbitmap.core import InputError, McbitmapError, Script, Step, TableName
from mcbitmap.core.settings import TYPE_SETTINGS
from mcbitmap.densify import DEFAULT_BUCKETS, Dictionary, Keys, audit, decode, densify, encode
from mcbitmap.local import Warehouse

TYPES = {"bigint": pa.int64(), "string": pa.string()}
BIGINTS = st.sampled_from(
    [0, 8, -2, -3, 2**63 - 1, -(2**63), 612345678901234567, 612345678901234568]
)
STRINGS = st.sampled_from(["", "7", "007", " 7", "a", "A", "it's", "用户"])


@pytest.fixture
def strict():
    with Warehouse(settings={}) as opened:
        yield opened


def number(warehouse, keys, column_type, *, declared=None, batch="20240101", buckets=4):
    warehouse.run("DROP TABLE IF EXISTS facts")
    warehouse.load("facts", pa.table({"k": pa.array(keys, TYPES[column_type])}))
    warehouse.run(
        densify("facts", "k", declared or column_type, "ids", buckets=buckets, batch=batch)
    )
    return dict(rows(warehouse, "SELECT `key`, dense_id FROM ids WHERE batch > ''"))


def rows(warehouse, query):
    step = query if isinstance(query, Step) else Step("test", query)
    table = warehouse.query(Script((step,), TYPE_SETTINGS))
    return [tuple(row.values()) for row in table.to_pylist()]


def batches(warehouse):
    return [partition["batch"] for partition in warehouse.partitions("ids")]


def histories(keys):
    run = st.tuples(st.sampled_from(["20240101", "20240102"]), st.lists(keys | st.none()))
    return st.lists(run, min_size=1, max_size=4)


@settings(max_examples=20)
@given(
    st.tuples(st.just("bigint"), histories(BIGINTS | st.integers(-20, 20)))
    | st.tuples(st.just("string"), histories(STRINGS))
)
@example(("bigint", [("20240102", [-3, -2, 0, 5]), ("20240101", [0, 8]), ("20240102", [9])]))
@example(("string", [("20240101", ["", "7", "007", None]), ("20240101", [])]))
def test_ids_are_gapless_and_never_change(history):
    key_type, runs = history
    before, seen = {}, set()
    with Warehouse(settings={}) as warehouse:
        for batch, keys in runs:
            after = number(warehouse, keys, key_type, batch=batch)
            seen |= set(keys) - {None}
            assert set(after) == seen
            assert sorted(after.values()) == list(range(1, len(seen) + 1))
            assert before.items() <= after.items()
            before = after
        checked = rows(warehouse, audit(Dictionary.of("ids", key_type), fail=True))
    assert checked == [(len(seen), len(seen), 0, 0, 0)]


@pytest.mark.parametrize("stride", [100, 2**22])
def test_the_default_buckets_spread_strided_keys(strict, stride):
    keys = [n * stride for n in range(3 * DEFAULT_BUCKETS)]
    ids = number(strict, keys, "bigint", buckets=DEFAULT_BUCKETS)
    # A bucket's keys are numbered in order, so each fall in key marks a new bucket.
    in_id_order = sorted(ids, key=ids.get)
    falls = sum(b < a for a, b in pairwise(in_id_order))
    assert falls == DEFAULT_BUCKETS - 1


@pytest.mark.parametrize("keys", [["7", "007"], ["007"], ["1.5"], ["x"], [""]])
def test_text_declared_bigint_fails_rather_than_merge(strict, keys):
    with pytest.raises(McbitmapError):
        number(strict, keys, "string", declared="bigint")
    assert rows(strict, "SELECT COUNT(*) FROM ids WHERE batch > ''") == [(0,)]


@pytest.mark.parametrize(("column", "declared"), [("bigint", "string"), ("string", "bigint")])
def test_neighbouring_18_digit_keys_stay_apart_under_the_other_type(strict, column, declared):
    keys = [612345678901234567, 612345678901234568]
    typed = keys if column == "bigint" else list(map(str, keys))
    ids = number(strict, typed, column, declared=declared)
    assert sorted(map(int, ids)) == keys
    encoded = rows(strict, encode(Dictionary.of("ids", declared), Keys.of("facts", "k")))
    assert sorted(dense_id for _, dense_id in encoded) == [1, 2]


def test_a_dictionary_of_the_other_type_never_merges_keys(strict):
    number(strict, ["7", "007"], "string")
    with pytest.raises(McbitmapError):
        number(strict, [7], "bigint")
    strict.run("DROP TABLE ids")
    number(strict, [7], "bigint")
    with pytest.raises(McbitmapError):
        number(strict, ["007"], "string")


def test_encode_keeps_every_row_and_decode_undoes_it(strict):
    keys = ["a", None, "b", "a", ""]
    ids = number(strict, keys, "string")
    dictionary = Dictionary.of("ids", "string")
    encoded = encode(dictionary, Keys.of("facts", "k"))
    assert Counter(rows(strict, encoded)) == Counter((key, ids.get(key)) for key in keys)
    assert dict(rows(strict, decode(dictionary, encoded))) == ids


def test_a_key_without_an_id_and_an_id_without_a_key_fail(strict):
    number(strict, [1], "bigint")
    dictionary = Dictionary.of("ids", "bigint")
    strict.load("later", pa.table({"dense_id": [2]}))
    strict.load("unknown", pa.table({"k": [2]}))
    with pytest.raises(McbitmapError, match="has no dense ID"):
        rows(strict, encode(dictionary, Keys.of("unknown", "k")))
    with pytest.raises(McbitmapError, match="is not in ids"):
        rows(strict, decode(dictionary, TableName.parse("later")))


def test_a_lost_partition_stops_numbering(strict):
    number(strict, [1], "bigint", batch="a")
    number(strict, [2], "bigint", batch="b")
    strict.run(f"ALTER TABLE ids DROP PARTITION (batch = '{batches(strict)[0]}')")
    with pytest.raises(McbitmapError, match="lost or repeated dense IDs"):
        number(strict, [1], "bigint", batch="c")


@pytest.mark.parametrize(
    ("extra", "findings"),
    [("10L, 3L", (3, 3, 1, 0, 0)), ("30L, 2L", (3, 2, 0, 1, 0)), ("30L, 5L", (3, 5, 0, 0, 2))],
)
def test_the_audit_finds_each_fault(strict, extra, findings):
    number(strict, [10, 20], "bigint")
    strict.run(f"INSERT OVERWRITE TABLE ids PARTITION (batch = 'x') SELECT {extra}")
    dictionary = Dictionary.of("ids", "bigint")
    assert rows(strict, audit(dictionary)) == [findings]
    with pytest.raises(McbitmapError, match="repeated keys, repeated dense IDs or gaps"):
        rows(strict, audit(dictionary, fail=True))


@pytest.mark.parametrize(
    "wrong", [{"buckets": 0}, {"batch": "a'b"}, {"key_type": "double"}, {"where": "1); DROP"}]
)
def test_bad_arguments_are_refused(wrong):
    arguments = {"source": "t", "key": "k", "key_type": "bigint", "dictionary": "d"}
    with pytest.raises(InputError):
        densify(**arguments | wrong)


@pytest.mark.parametrize("read", ["bucket_sizes AS", "trial AS", "numbered AS"])
@pytest.mark.parametrize("lost", ["`key` <> 5", "`bucket` <> 1 AND `key` <> 2"])
def test_two_reads_of_the_source_that_disagree_write_nothing(strict, read, lost):
    strict.load("facts", pa.table({"k": range(12)}))
    before, after = str(densify("facts", "k", "bigint", "ids", buckets=4, batch="a")).split(read)
    alias = "" if read != "bucket_sizes AS" else " fewer"
    after = after.replace("bucketed", f"(SELECT * FROM bucketed WHERE {lost}){alias}", 1)
    with pytest.raises(McbitmapError, match="changed while they were numbered"):
        strict.run(before + read + after)
    assert rows(strict, "SELECT COUNT(*) FROM ids WHERE batch > ''") == [(0,)]


@pytest.mark.parametrize("late_label", ["20240101", "20240102"])
def test_a_second_writer_fails_and_so_does_every_reader(strict, late_label):
    # The late writer reads the dictionary while it is empty, and commits after the other.
    strict.load("late", pa.table({"k": ["b"]}))
    strict.run(densify("late", "k", "string", "pending", batch=late_label))
    number(strict, ["a"], "string")
    strict.run(
        "INSERT OVERWRITE TABLE ids PARTITION (batch) SELECT * FROM pending WHERE batch > ''"
    )
    dictionary, again = Dictionary.of("ids", "string"), densify("late", "k", "string", "ids")
    for reader in (
        again.steps[-1],
        encode(dictionary, Keys.of("facts", "k")),
        decode(dictionary, "SELECT 1L AS dense_id"),
        audit(dictionary, fail=True),
    ):
        with pytest.raises(McbitmapError, match="repeated dense IDs"):
            rows(strict, reader)
    with pytest.raises(McbitmapError, match="repeated dense IDs"):
        number(strict, ["c"], "string")

    (late,) = strict.partitions("pending")
    strict.run(f"ALTER TABLE ids DROP PARTITION (batch = '{late['batch']}')")
    assert number(strict, ["b"], "string", batch=late_label) == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("entries", "message"),
    [("(10L, 1L), (10L, 2L)", "two dense IDs"), ("(10L, 1L), (20L, 1L), (30L, 4L)", "repeated")],
)
def test_damage_that_keeps_the_sum_of_the_ids_fails_encode(strict, entries, message):
    number(strict, [10], "bigint")
    strict.run(
        f"INSERT OVERWRITE TABLE ids PARTITION (batch = '{batches(strict)[0]}') "
        f"SELECT * FROM VALUES {entries} AS t (k, id)"
    )
    with pytest.raises(McbitmapError, match=message):
        rows(strict, encode(Dictionary.of("ids", "bigint"), Keys.of("facts", "k")))


def test_an_unsealed_batch_of_an_earlier_release_is_left_alone(strict):
    number(strict, [], "bigint")
    strict.run("INSERT OVERWRITE TABLE ids PARTITION (batch = 'a@b') SELECT 7L, 1L")
    assert number(strict, [7, 8], "bigint", batch="a@b") == {7: 1, 8: 2}
    assert number(strict, [8], "bigint", batch="a@b") == {7: 1, 8: 2}
    assert [name.count("@") for name in batches(strict)] == [1, 2]


def test_numbering_stops_while_the_batches_can_still_be_merged(strict, monkeypatch):
    monkeypatch.setattr("mcbitmap.densify.batches.MAX_PARTITIONS_READ", 2)
    number(strict, [1], "bigint")
    before = number(strict, [2], "bigint")
    with pytest.raises(McbitmapError, match="Merge them"):
        number(strict, [3], "bigint")
    assert dict(rows(strict, "SELECT `key`, dense_id FROM ids WHERE batch > ''")) == before
