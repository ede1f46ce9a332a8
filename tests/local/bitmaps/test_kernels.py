"""The vectorised executor against Python sets and pyroaring, with no SQL in between."""

from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyroaring import BitMap

from mcbitmap.local.bitmaps import members, sparse
from mcbitmap.local.bitmaps.aggregation import aggregate
from mcbitmap.local.bitmaps.batches import compact
from mcbitmap.local.bitmaps.calls import Call
from mcbitmap.local.bitmaps.groups import Groups
from mcbitmap.local.bitmaps.labels import Key
from mcbitmap.udfs import FUNCTIONS, BitmapError
from mcbitmap.udfs.codec import decode
from tests.conftest import sized

EDGES = st.sampled_from([0, 65530, 2**31, 2**32 - 20])
SPANS = st.builds(
    lambda start, size, step: range(start, min(start + size * step, 2**32), step),
    EDGES,
    st.integers(0, 12) | st.sampled_from([4096, 4097]),
    st.sampled_from([1, 2, 70000]),
)
BITMAPS = st.lists(SPANS, max_size=3).map(lambda spans: BitMap([m for s in spans for m in s]))


def column(values):
    return pa.array(values, pa.large_binary())


@given(st.lists(BITMAPS))
def test_what_is_written_is_what_pyroaring_writes(bitmaps):
    pairs = np.array([row << 32 | m for row, b in enumerate(bitmaps) for m in b], np.uint64)
    written, values = sparse.write(pairs, len(bitmaps))
    for bitmap, is_written, value in zip(bitmaps, written, values.to_pylist(), strict=True):
        assert value == bitmap.serialize() or not is_written
        assert is_written or len(bitmap) > 2


@settings(max_examples=sized(50, 600))
@given(st.lists(BITMAPS, min_size=1, max_size=4), st.data())
def test_what_is_read_is_what_the_codec_reads_even_from_damaged_bytes(bitmaps, data):
    values = [bytearray(bitmap.serialize()) for bitmap in bitmaps]
    damaged = data.draw(st.sampled_from(values))
    start = data.draw(st.integers(0, 40))
    damaged[start : start + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
    was_read, sizes, ids = sparse.read(column([b"", *map(bytes, values)])[1:])
    read = [list(decode(bytes(v))) for v, flag in zip(values, was_read, strict=True) if flag]
    assert sizes.tolist() == list(map(len, read))
    assert ids.tolist() == [member for members in read for member in members]


def test_small_bitmaps_are_read_without_the_codec():
    was_read, sizes, ids = sparse.read(column([BitMap(m).serialize() for m in ([1, 70000], [])]))
    assert (was_read.tolist(), sizes.tolist(), ids.tolist()) == ([True] * 2, [2, 0], [1, 70000])


@pytest.mark.parametrize("bad", [b"", b"junk", BitMap([1, 5]).serialize() + b"\0\0"])
def test_bad_bytes_among_good_ones_are_refused(bad):
    values = column([BitMap([n]).serialize() for n in range(50)] + [bad])
    with pytest.raises(BitmapError):
        aggregate(
            Call(FUNCTIONS["bitmap_merge_cardinality"]),
            [(np.zeros(len(values), np.int32), values)],
            Groups.apart(1),
        )


@pytest.mark.parametrize("highest_id", [50_000, 2**32, 2**40])
@pytest.mark.parametrize("size_only", [True, False])
@pytest.mark.sweep
def test_a_cube_large_enough_for_many_buckets_and_slices(highest_id, size_only):
    random = np.random.default_rng(0)
    keys = np.indices((3, 2, 5)).reshape(3, -1)
    cells = random.integers(0, keys.shape[1], 300_000).astype(np.int32)
    ids = random.choice(random.integers(0, highest_id, 40_000), len(cells))
    sets = [frozenset(kept) for size in range(4) for kept in combinations(range(3), size)]
    groups = Groups([Key.of(pa.array(key)) for key in keys], keys.shape[1], sets)
    parts = [(cells[i::3], compact(pa.array(ids[i::3]))) for i in range(3)]

    results = aggregate(Call(FUNCTIONS["bitmap_counter"], size_only), parts, groups).to_pylist()

    assert len(results) == 4 * 3 * 6
    distinct, ranks = np.unique(ids, return_inverse=True)
    is_in_cell = np.zeros((keys.shape[1], len(distinct)), bool)
    is_in_cell[cells, ranks] = True
    for result, *key in zip(results, *(c.to_pylist() for c in groups.columns([])), strict=True):
        inside = np.all([(k == v) | (v is None) for k, v in zip(keys, key, strict=True)], axis=0)
        expected = distinct[is_in_cell[inside].any(axis=0)].tolist()
        assert result == len(expected) if size_only else list(decode(result)) == expected


@given(
    st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.integers(0, 40) | EDGES), min_size=1),
    st.lists(st.frozensets(st.integers(0, 2)), min_size=1),
    st.booleans(),
)
def test_counts_hold_however_small_the_buckets(rows, sets, share_a_key):
    sets = [kept | {0} for kept in sets] if share_a_key else sets
    rows *= 4
    *keys, ids = zip(*rows, strict=True)
    cells = sorted(set(zip(*keys, strict=True)))
    groups = Groups([Key.of(pa.array(key)) for key in zip(*cells, strict=True)], len(cells), sets)
    part = np.array([cells.index(row[:3]) for row in rows], np.int32), compact(pa.array(ids))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(members, "_BUCKET_MEMBERS", 1)
        patch.setattr(members, "_BLOCK_CELLS", 1)
        counts = aggregate(Call(FUNCTIONS["bitmap_counter"], size_only=True), [part], groups)

    found = zip(*(c.to_pylist() for c in (*groups.columns([]), counts)), strict=True)
    expected = Counter()
    for kept in sets:
        distinct = {(*(row[n] if n in kept else None for n in range(3)), row[3]) for row in rows}
        expected.update((*cell, uv) for cell, uv in Counter(row[:3] for row in distinct).items())
    assert Counter(found) == expected
