import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mcbitmap.core import InputError
from mcbitmap.jobs import count

BIG = 612345678901234567
DATA = {"ID": [BIG, BIG + 1], "city": ["a", ""]}


@pytest.fixture
def parquet(save):
    def parquet(table, name="data.parquet"):
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table(table), sink)
        return save(sink.getvalue().to_pybytes(), name)

    return parquet


@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame, pl.DataFrame, "parquet"])
def test_typed_sources_keep_their_types(read, parquet, kind):
    source = parquet(DATA) if kind == "parquet" else kind(DATA)
    relation = read(source, columns=["City", "id"], nulls=["a"])
    assert relation.columns == ["City", "id"]
    assert relation.fetchall() == relation.project("*").fetchall() == [(None, BIG), ("", BIG + 1)]


def test_pandas_index_and_unread_objects(rows):
    frame = pd.DataFrame({**DATA, "junk": [object(), 1]}).set_index("ID")
    assert rows(frame, columns=["id"]) == [(BIG,), (BIG + 1,)]
    with pytest.raises(InputError, match="junk"):
        rows(frame)


def test_floating_point_ids(rows):
    assert rows(pd.DataFrame({"id": [7, None]}), ids=["id"]) == [(7,), (None,)]
    for ids in (pa.array([1.5]), pa.array([2.0**53]), pa.array([2.0**24], pa.float32())):
        with pytest.raises(InputError, match="'id' does not fit BIGINT, which a column of"):
            rows(pa.table({"id": ids}), ids=["id"])


def test_sources_are_matched_by_name(save, parquet, rows):
    sources = [
        parquet(DATA),
        save(f"CITY,id\nb,{BIG}\n"),
        pa.table({"id": [7.0], "city": [None]}),
        pa.table({"id": pa.array([8], pa.uint8()), "city": pa.array(["c"]).dictionary_encode()}),
    ]
    assert rows(sources) == [(BIG, "a"), (BIG + 1, ""), (BIG, "b"), (7, None), (8, "c")]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"id": [float(BIG)]}, "does not fit BIGINT, the column's type in another source"),
        ({"id": ["007"]}, "'007' in the column 'id' would change if read as BIGINT"),
        ({"id": ["u1"]}, "'u1' in the column 'id' does not fit BIGINT"),
        ({"id": [True]}, "BIGINT in Data frame 1 but BOOLEAN in Data frame 2"),
        ({"id": [1], "more": [2]}, "Data frame 1 has no column 'more'"),
    ],
)
def test_sources_that_disagree(rows, other, message):
    with pytest.raises(InputError, match=message):
        rows([pa.table({"id": [7]}), pa.table(other)])


def test_years_of_daily_files(parquet, rows):
    assert len(rows([parquet(DATA)] * 1100)) == 2200
    first, last = parquet({"id": ["1"]}, "first"), parquet({"id": ["1.0"]}, "last")
    with pytest.raises(InputError, match=r"last: '1.0' .* two ways"):
        rows([first] * 1100 + [last], ids="id")


@pytest.mark.parametrize(
    "name", ["a*", "a?", "a[b]", "a\\[b]", "it's", "id=9/a", "~", "s3://a", "a.gz", "数据"]
)
def test_a_path_is_only_a_path(save, parquet, rows, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save("id\n2\n", "ab")
    save("id\n1\n", name)
    assert rows(name) == [("1",)]
    parquet({"id": [1]}, name)
    assert rows(name) == [(1,)]


def test_unreadable_sources(save, parquet, rows, tmp_path):
    whole = parquet(DATA)
    doubled = pa.table([[1], [2]], names=["id", "ID"])
    for source, message in [
        (tmp_path / "data.parquit", "no such file. Did you mean 'data.parquet'"),
        (tmp_path, "is a folder"),
        (save(whole.read_bytes()[:-9], "cut.parquet"), "not a whole Parquet file"),
        (parquet(doubled, "doubled.parquet"), "two columns named 'id'"),
        (doubled, "two columns named 'id'"),
        (DATA, "Cannot read a dict"),
        ([], "nothing to read"),
    ]:
        with pytest.raises(InputError, match=message):
            rows(source, columns=["id"])


def test_nothing_needless_is_imported(save, parquet, tmp_path):
    script = """if True:
        import sys
        from mcbitmap.cli.output import progress, show
        from mcbitmap.files import check_output, read_text
        with progress():
            read_text(sys.argv[1]), check_output(sys.argv[3])
        assert not {"duckdb", "pyarrow", "rich"} & set(sys.modules)

        from mcbitmap.local import Warehouse
        Warehouse().load("t", sys.argv[1:3], ids="id")
        import pyarrow.parquet
        table = pyarrow.parquet.ParquetFile(sys.argv[2]).read()
        Warehouse().load("t", table, ids="id")
        show(table), show(table, sys.argv[3])
        assert "pandas" not in sys.modules
    """
    paths = [save("id,city\n1,a\n"), parquet(DATA), tmp_path / "out.parquet"]
    subprocess.run([sys.executable, "-c", script, *paths], check=True)


def test_text_that_is_delta_encoded(connection, tmp_path):
    path = tmp_path / "v2.parquet"
    connection.execute(
        "COPY (SELECT 'u' || n % 3000 AS id, 'page' || n % 2000 AS page FROM range(6000) t(n)) "
        f"TO '{path}' (PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 10)"
    )
    assert "DELTA" in str(pq.read_metadata(path).row_group(0).column(1).encodings)
    assert count(path, "id", "page")["id_uv"].to_pylist() == [3] * 2000


@pytest.mark.parametrize("in_a_file", [False, True])
@pytest.mark.parametrize("type_", [pl.String, pl.Categorical, pl.Enum(["b", "a"])], ids=str)
def test_each_kind_of_polars_text(tmp_path, type_, in_a_file):
    source = pl.DataFrame({"id": ["a", "b", None], "by": ["b", "b", "a"]}).cast(type_)
    if in_a_file:
        source.write_parquet(tmp_path / "a.parquet")
        source = tmp_path / "a.parquet"
    assert count(source, "id", "by").select(["by", "id_uv"]).to_pydict() == {
        "by": ["a", "b"],
        "id_uv": [0, 2],
    }
