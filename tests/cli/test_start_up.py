import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

HEAVY = {"duckdb", "pyarrow", "odps", "numpy", "sqlglot", "pydantic", "pyroaring"}
DENSIFY = "densify --source t --key k --key-type bigint --dictionary d"


def loaded_by(arguments):
    program = (
        "import sys; from mcbitmap.cli.main import main;"
        "main(sys.argv[1:], standalone_mode=False); print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-c", program, *arguments]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "click" in loaded
    return loaded & HEAVY


@pytest.mark.parametrize("arguments", ["--help", DENSIFY])
def test_light_commands_load_no_engine(arguments):
    assert not loaded_by(arguments.split())


def test_commands_that_run_no_sql_load_no_parser(tmp_path):
    (rows := tmp_path / "rows.csv").write_text("user,country\n1,uk\n")
    for command in (["count", "--id", "user"], ["load", "t", "--local", tmp_path / "w.db"]):
        assert not loaded_by([*command, rows]) & {"sqlglot", "pydantic", "odps"}


def test_a_count_of_plain_parquet_loads_no_sql_engine(tmp_path):
    pq.write_table(pa.table({"user": [1, 2], "country": ["uk", None]}), tmp_path / "rows.parquet")
    options = ["--id", "user", "--by", "country", "-o", tmp_path / "out.parquet"]
    assert loaded_by(["count", tmp_path / "rows.parquet", *options]) == {"pyarrow", "numpy"}
