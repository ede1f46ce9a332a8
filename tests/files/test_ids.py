"""Each rule about IDs, through every way in."""

from decimal import Decimal
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcbitmap.core import InputError
from mcbitmap.files.part import BATCH_ROWS
from mcbitmap.jobs import count
from mcbitmap.local import Warehouse

BIG = 612345678901234567
TRUE_IDS = [BIG + 7_919_001 * n for n in range(40)]
ZEROED = [id // 1000 * 1000 for id in TRUE_IDS]


def counted(sources, id="user"):
    return count(sources, id)["user_uv"][0].as_py()


@pytest.fixture(scope="module")
def one_warehouse():
    with Warehouse() as warehouse:
        yield warehouse


@pytest.fixture
def queried(one_warehouse):
    def uv(method, sources, id="user", **options):
        one_warehouse.run("DROP TABLE IF EXISTS t")
        getattr(one_warehouse, method)("t", sources, ids=id, **options)
        return one_warehouse.query("SELECT COUNT(DISTINCT user) FROM t").column(0)[0].as_py()

    return uv


@pytest.fixture
def loaded(queried):
    return partial(queried, "load")


@pytest.fixture(params=["load", "attach"])
def unnamed(request, queried):
    """The same count, with the column not named as an ID."""
    return partial(queried, request.param, id=())


@pytest.fixture(params=["count", "load", "attach"])
def uv(request, queried):
    return counted if request.param == "count" else partial(queried, request.param)


@pytest.fixture
def csv(save):
    def csv(values, name="a.csv"):
        return save("user,n\n" + "".join(f'"{value}",1\n' for value in values), name)

    return csv


@pytest.mark.parametrize(
    "value",
    ["6.12346E+17", "1.23457E17", "6,12346E+17", "1E+17", "-6.1e+17", "1.38E+10", "4.20001E+27"],
)
def test_rounded_ids_are_refused(uv, csv, value):
    with pytest.raises(InputError, match=r"line 3: .* rounded"):
        uv(csv(["7", value, value]))
    with pytest.raises(InputError, match="rounded"):
        uv(pa.table({"user": [value]}))


@pytest.mark.parametrize("type_", ["string", "bigint"])
def test_no_type_brings_back_a_rounded_id(uv, csv, type_):
    with pytest.raises(InputError, match="rounded"):
        uv(csv(["6.12346E+17"]), f"user:{type_}")


def test_codes_and_exact_exponents_are_ids(uv, csv):
    assert uv(csv(["1E17", "1234e567", "1e+05", "1.2345678E7", "007", "7"])) == 6


@pytest.mark.parametrize(
    "amounts",
    [
        ["1.23457E+11", "12.5"],
        ["6.12346E+17", "1e-3"],
        ["2.5E+12", "1E+11", "1.50E+13", "300", "1.234E+03"],
        ["6.02E+23"],
        ["3", "3.0", "2.5"],
        ["1.0", "2.0"],
    ],
)
def test_amounts_load(unnamed, csv, amounts):
    assert unnamed(csv(amounts)) == len(amounts)


@pytest.mark.parametrize(
    "values",
    [
        ["13", "13.0"],
        ["iphone", "iphone "],
        ["red mug", "lost", "lost "],
        [20240131080501000 + 100_000 * n + 1000 for n in range(40)],
        [638_422_848_001_230_000 + 70_000 * n for n in range(400)],
        ZEROED,
        ["Total", "u1"],
    ],
    ids=["versions", "terms", "prose", "times", "ticks", "zeroed", "total"],
)
def test_a_column_that_is_not_named_as_an_id_loads(unnamed, csv, values):
    assert unnamed(csv(values)) == unnamed(pa.table({"user": values})) == len(values)


@pytest.mark.parametrize("value", ["1.23457E+11", "6.12346E+17", "1.38E+10", "4.20001E+27"])
def test_an_exponent_that_lost_digits_is_refused_in_any_column(unnamed, csv, value):
    path = csv(["u1", value])
    with pytest.raises(InputError, match=r"line 3: .* rounded.* --measure user"):
        unnamed(path)
    assert unnamed(path, measures="User") == 2
    assert unnamed(path, nulls=value) == 1


@pytest.mark.parametrize(
    "word", ["合计", "总 计\uff1a", "Total", "GRAND TOTAL", "u1 Subtotal", "total: "]
)
def test_a_total_is_no_id(uv, csv, word):
    path = csv(["u1", word, "u2"])
    with pytest.raises(InputError, match=r"line 3: .* row of totals.* --id user:string"):
        uv(path)
    with pytest.raises(InputError, match="row of totals"):
        uv(pa.table({"user": ["u1", word]}))
    assert uv(path, "user:string") == 3


def test_words_that_are_no_total(uv, csv, save):
    assert uv(csv(["teetotal", "totally", "会计"])) == 3
    assert uv(save("kind,user\nPart,1\nTotal,2\n")) == 2


def test_an_existing_table_says_what_may_be_an_id(warehouse, save):
    path = save("a,b\n1,6.12346E+17\n")
    warehouse.run("CREATE TABLE one (a STRING); CREATE TABLE two (a STRING, b DOUBLE);")
    assert warehouse.load("one", path) == warehouse.load("two", path) == 1
    with pytest.raises(InputError, match="ID column 'b' is DOUBLE"):
        warehouse.load("two", save("a,b\n1,2\n"), ids="b")
    warehouse.run("CREATE TABLE three (user BIGINT)")
    with pytest.raises(InputError, match="15th digit"):
        warehouse.load("three", save("user\n" + "\n".join(map(str, ZEROED))), ids="user")


@pytest.mark.parametrize(
    "ids",
    [
        ZEROED,
        [*ZEROED, 7, "11010519491231002X", BIG],
        [id // 1000 * 10 for id in TRUE_IDS],
        [f"{id}.00" for id in ZEROED],
        [ZEROED[0]] * 24,
    ],
    ids=["18 digits", "among others", "16 digits", "with a point", "all become one"],
)
def test_zeroed_ids_are_refused(uv, csv, ids):
    with pytest.raises(InputError, match=r"line 2: .* 15th digit.* --id user:bigint"):
        uv(csv(ids))
    assert uv(csv(ids), "user:string") == len(set(ids))


@pytest.mark.parametrize(
    "ids",
    [[*ZEROED, *TRUE_IDS[:36]], [id // 1000 * 10 for id in TRUE_IDS], [*ZEROED, *range(1, 99, 2)]],
    ids=["just over half", "16 digits", "among short ones"],
)
def test_zeroed_integers_are_refused(uv, ids, tmp_path):
    pq.write_table(pa.table({"user": [None, *ids]}), tmp_path / "ids.parquet")
    for source in (pa.table({"user": ids}), tmp_path / "ids.parquet"):
        with pytest.raises(InputError, match="15th digit"):
            uv(source)


@pytest.mark.parametrize("ids", [["u1", "6.12346E+17"], ["u1", "1", "1.0"], [-id for id in ZEROED]])
@pytest.mark.parametrize("categorical", [False, True])
def test_damage_is_found_in_a_later_parquet_file(uv, ids, categorical, tmp_path):
    paths = [tmp_path / "sound.parquet", tmp_path / "damaged.parquet"]
    for path, values in zip(paths, (["u2"] if "u1" in ids else [7], ids), strict=True):
        column = pa.array(values).dictionary_encode() if categorical else values
        pq.write_table(pa.table({"user": column}), path)
    with pytest.raises(InputError, match=r"damaged\.parquet"):
        uv(paths)


def test_ids_that_a_float_rounded_and_that_are_whole_again(uv, csv, tmp_path):
    ids = [int(float(id)) for id in TRUE_IDS]
    pq.write_table(pa.table({"user": ids}), tmp_path / "ids.parquet")
    for source in (csv(ids), pa.table({"user": ids}), tmp_path / "ids.parquet"):
        with pytest.raises(InputError, match="has been through a float"):
            uv(source)
        assert uv(source, "user:bigint") == 40


@pytest.mark.parametrize("first", [9312345678901234, 17841400008460056, 76561197960287930, BIG])
@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize("printed", [int, lambda value: int(Decimal(repr(value)))], ids=["c", "js"])
@pytest.mark.sweep
def test_long_ids_pass_only_until_a_float_has_printed_them(
    uv, csv, tmp_path, first, times, printed
):
    ids = [first * times + 1009 * n for n in range(300)]
    assert uv(csv(ids)) == 300
    rounded = [printed(float(id)) for id in ids]
    pq.write_table(pa.table({"user": rounded}), tmp_path / "ids.parquet")
    for source in (csv(rounded), csv(f"{id}.0" for id in rounded), tmp_path / "ids.parquet"):
        with pytest.raises(InputError, match="has been through a float"):
            uv(source)


def test_close_ids_that_javascript_made_into_few(uv, csv):
    with pytest.raises(InputError, match="has been through a float"):
        uv(csv(int(Decimal(repr(float(BIG + 7 * n)))) for n in range(5000)))


@pytest.mark.parametrize("first", [10**15 + 10**14 + 1230, BIG // 1000 * 1000])
@pytest.mark.parametrize("rows", [1501, 5000, 50_000])
def test_a_sample_of_consecutive_ids_is_not_round(first, rows):
    assert counted(pa.table({"user": range(first, first + rows)})) == rows


@pytest.mark.parametrize(
    ("damaged", "message"), [(ZEROED, "15th digit"), ([int(float(n)) for n in TRUE_IDS], "float")]
)
def test_damage_after_many_sound_rows(damaged, message):
    with pytest.raises(InputError, match=message):
        counted(pa.table({"user": [*range(BIG, BIG + BATCH_ROWS), *damaged]}))


def test_one_zeroed_source_among_sound_ones(uv, csv):
    sources = [csv(TRUE_IDS * 2), pa.table({"user": ZEROED, "n": ["1"] * 40})]
    with pytest.raises(InputError, match=r"Data frame 2: .* 15th digit"):
        uv(sources)
    assert uv(sources, "user:bigint") == 80


@pytest.mark.parametrize(
    "ids",
    [
        range(BIG, BIG + 3000),
        [ZEROED[0]],
        [ZEROED[0]] * 100 + TRUE_IDS[:2],
        [n * 10**16 for n in range(1, 40)],
        [(1_704_067_200_123 + n) * 10**6 for n in range(40)],
        [-(2**63), 2**63 - 1],
        [(400_000_000_123 + 977 * n) << 22 | 5 << 12 for n in range(40)],
        [(1_704_067_200 + n) * 10**9 for n in range(40)],
        [(1_704_067_200_123_456 + 7919 * n) * 1000 for n in range(900)],
        [10**16 + 10 * n for n in range(1, 900)],
        [(BIG // 100 + n) * 100 for n in range(900)],
        [(2_400_000_123 + 977 * n) << 22 for n in range(900)],
    ],
    ids=[
        "consecutive",
        "one",
        "one busy",
        "round",
        "nanoseconds",
        "extremes",
        "snowflakes",
        "whole seconds",
        "microseconds",
        "tens",
        "hundreds",
        "early snowflakes",
    ],
)
@pytest.mark.sweep
def test_honest_zeros(uv, csv, ids):
    assert uv(csv(ids)) == uv(pa.table({"user": ids})) == len(set(ids))


@pytest.mark.parametrize("other", ["100000.0", "100000.00", "1e+05"])
@pytest.mark.sweep
def test_one_id_in_two_spellings(uv, csv, other):
    together = csv([100000, 2, other, ""], "c.csv")
    for sources in ([csv([100000, 2]), csv([other, ""], "b.csv")], together):
        with pytest.raises(InputError, match=r"two ways.* --id user:bigint"):
            uv(sources)
        assert (uv(sources, "user:bigint"), uv(sources, "user:string")) == (2, 3)


@pytest.mark.parametrize("padded", [" ann", "ann ", "ann\t", "ann\xa0", "\u3000ann"])
def test_one_id_with_and_without_spaces(uv, csv, padded):
    path = csv(["ann", padded])
    with pytest.raises(InputError, match=r"line 3: .* outer spaces.* --id user:string"):
        uv(path)
    assert uv(path, "user:string") == uv(csv(["bob", padded], "b.csv")) == 2


@pytest.mark.parametrize("order", [1, -1])
def test_two_spellings_in_two_loads(warehouse, csv, order):
    first, second = [csv([1, 2]), csv(["1.0", "", "2.0"], "b.csv")][::order]
    warehouse.load("t", first, partition="ds=1")
    with pytest.raises(InputError, match="two ways"):
        warehouse.load("t", second, partition="ds=2", ids="user")
    assert warehouse.partitions("t") == [{"ds": "1"}]
    warehouse.load("t", second, partition="ds=1", ids="user:bigint")
    warehouse.load("t", first, partition="ds=2", ids={"user": "bigint"})
    found = warehouse.query("SELECT DISTINCT user FROM t WHERE ds > ''")["user"].to_pylist()
    assert set(found) == {"1", "2", None}


@pytest.mark.parametrize("form", ["frame", "sparse", "parquet"])
def test_pandas_ids_with_a_missing_value(warehouse, loaded, tmp_path, form):
    def source(frame):
        frame.to_parquet(tmp_path / "a.parquet")
        sparse = frame.astype(pd.SparseDtype("float64"))
        return {"frame": frame, "sparse": sparse, "parquet": tmp_path / "a.parquet"}[form]

    columns = {"user": [7, None, 8], "price": [1.5, None, 2], "whole": [1.0, 2, 3]}
    frame = pd.DataFrame({**columns, "huge": [6e23, None, 1], "kept": [1, None, 2]})
    frame["ticks"] = [638_422_848_001_230_000, None, 1]
    warehouse.load("t", source(frame), measures="kept")
    assert list(warehouse.schema("t").columns.values()) == ["BIGINT", *["DOUBLE"] * 5]
    assert counted(source(frame)) == 2
    for read in (counted, loaded):
        with pytest.raises(InputError, match="does not fit BIGINT"):
            read(source(pd.DataFrame({"user": [BIG, None]})))


@pytest.mark.parametrize(
    ("damaged", "message"),
    [
        (ZEROED, "15th digit"),
        ([-id for id in ZEROED], "15th digit"),
        (["6.12346E+17", "u1"] * 20, "rounded"),
        (["1", "1.0"] * 20, "two ways"),
    ],
)
def test_a_wide_table_is_checked_column_by_column(warehouse, damaged, message):
    kinds = [TRUE_IDS, ["7", "u1"] * 20, [1.0, None] * 20, [1.5, None] * 20]
    frame = pd.DataFrame({f"c{n}": kinds[n % 4] for n in range(80)})
    warehouse.load("t", frame)
    assert " ".join(warehouse.schema("t").columns.values()).split() == (
        ["BIGINT", "STRING", "BIGINT", "DOUBLE"] * 20
    )
    with pytest.raises(InputError, match=f"'c41'.*{message}"):
        warehouse.load("u", frame.assign(c41=damaged), ids=["c40", "c41"])


def test_sparse_integers_stay_exact(uv):
    assert uv(pd.DataFrame({"user": pd.arrays.SparseArray([BIG, BIG + 1, 0, 0])})) == 3


@pytest.mark.parametrize("digits", [30, 40, 76])
def test_wide_decimals_are_exact(uv, tmp_path, digits):
    ids = [Decimal(10 ** (digits - 1) + n) for n in (1, 2, 2)]
    table = pa.table({"x": [0.5] * 3, "user": pa.array(ids, pa.decimal256(digits, 0))})
    pq.write_table(table, tmp_path / "a.parquet")
    assert uv(table) == uv(tmp_path / "a.parquet") == 2


@pytest.mark.parametrize(
    ("id", "message"), [("user:int", "not an ID type"), ("usr:string", "no column 'usr'")]
)
def test_a_wrong_declaration(uv, csv, id, message):
    with pytest.raises(InputError, match=message):
        uv(csv([1]), id)


def test_a_dimension_that_two_files_spell_in_two_ways(save):
    monday = save("user,level\na,1\nb,1\n", "monday.csv")
    empty = save("user,level\na,\n", "empty.csv")
    tuesday = save("user,level\nb,1.0\nc,1.0\nd,\n", "tuesday.csv")
    with pytest.raises(InputError, match=r"tuesday.csv, line 2: '1.0' .* '1' in .*monday.csv"):
        count([monday, empty, tuesday], "user", "level")
    versions = save("user,level\nb,1.0\nc,1.5\n", "versions.csv")
    assert count([monday, versions], "user", "level")["user_uv"].to_pylist() == [2, 1, 1]


@pytest.mark.parametrize("type_", [pa.int8(), pa.int64(), pa.float64(), pa.decimal128(9, 0)])
def test_a_number_that_means_null_in_any_source(loaded, csv, tmp_path, type_):
    ids = pa.array([-1, 1, 2, 0], pa.int8())
    pq.write_table(pa.table({"user": ids.cast(type_), "n": ["1"] * 4}), tmp_path / "ids.parquet")
    nulls = ["-1", "NA", "1.5", "99999"]
    for sources in ([tmp_path / "ids.parquet"], [tmp_path / "ids.parquet", csv([-1, 1])]):
        assert count(sources, "user", nulls=nulls)["user_uv"].to_pylist() == [3]
        assert loaded(sources, "user:bigint", nulls=nulls) == 3


def test_nan_is_null_only_when_said():
    rows = pa.table({"user": [1, float("nan"), 2]})
    with pytest.raises(InputError, match="give --null nan"):
        count(rows, "user")
    assert count(rows, "user", nulls="nan")["user_uv"].to_pylist() == [2]
