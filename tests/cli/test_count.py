import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from mcbitmap.cli.main import main
from mcbitmap.local.bitmaps import raw_keys
from mcbitmap.udfs import BitmapCounter
from tests.grammar import assert_parses


@pytest.fixture
def visits(tmp_path):
    path = tmp_path / "visits.csv"
    path.write_text("city,user\nb,007\nb,7\n,7\na,NA\n")
    return path


def count(path, *extra):
    arguments = [path, "--id", "user", "--by", "city", "--rollup", "--null", "NA", *extra]
    return CliRunner().invoke(main, ["count", *map(str, arguments)])


def test_piped_output_is_csv_in_a_stable_order(visits):
    result = count(visits, "--check")
    assert result.stdout == "city,grouping_id,user_uv\n,0,1\na,0,0\nb,0,2\n,1,2\n"
    assert "COUNT(DISTINCT)" in result.stderr


def test_output_file(visits, tmp_path):
    assert count(visits, "-o", tmp_path / "out.parquet").stdout == ""
    assert pq.read_table(tmp_path / "out.parquet")["user_uv"].to_pylist() == [1, 0, 2, 2]


def test_show_sql_prints_only_a_script(visits):
    assert_parses(count(visits, "--show-sql").stdout)


def test_a_mismatch_exits_1_with_the_cells_and_writes_nothing(visits, tmp_path, monkeypatch):
    right = raw_keys.count_buckets
    monkeypatch.setattr(raw_keys, "count_buckets", lambda *given: right(*given).clip(max=1))
    result = count(visits, "--check", "-o", tmp_path / "out.csv")
    assert result.exit_code == 1
    assert "+ 'b' 0 1 - 'b' 0 2" in " ".join(result.stderr.split())
    assert list(tmp_path.iterdir()) == [visits]


def test_the_input_is_never_overwritten(visits):
    before = visits.read_text()
    assert count(visits, "-o", visits).exit_code == 2
    assert visits.read_text() == before


def test_a_missing_file_is_one_message(tmp_path):
    result = count(tmp_path / "nowhere.csv")
    assert result.exit_code == 1
    assert "nowhere.csv" in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_strict_runs_the_deployed_classes(visits, monkeypatch):
    assert count(visits, "--check", "--strict").stdout == count(visits).stdout != ""
    monkeypatch.setattr(BitmapCounter, "iterate", lambda self, buffer, id: None)
    assert count(visits, "--check").exit_code == 0
    assert "differ" in count(visits, "--check", "--strict").stderr


def test_options_for_a_file_that_does_not_describe_itself(visits):
    visits.write_bytes("1,München\n1.0,München\n".encode("cp1252"))
    options = ["--no-header", "--columns", "user,city", "--encoding", "cp1252", "--by", "city"]
    result = CliRunner().invoke(main, ["count", str(visits), "--id", "user:bigint", *options])
    assert result.stdout == "city,grouping_id,user_uv\nMünchen,0,1\n"


def test_raw_keeps_a_label_that_a_spreadsheet_would_run(visits, caplog):
    visits.write_text("city,user\n-dGVzdA,1\n")
    assert count(visits, "--raw").stdout.splitlines()[1] == "-dGVzdA,0,1"
    assert not caplog.text
    assert count(visits).stdout.splitlines()[1] == "'-dGVzdA,0,1"
    assert "--raw" in caplog.text
