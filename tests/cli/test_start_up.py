import subprocess
import sys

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
