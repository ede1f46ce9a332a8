import csv

import pytest
from click.testing import CliRunner

from mcbitmap.cli.main import main

KEYS = ["-dGVzdA", "=1+1", "@a,b", "'x", "007"]
JOB = 'name = "j"\nsource = { table = "t" }\nid = [{ column = "uid", type = "string" }]\n'


@pytest.mark.parametrize(("name", "separator"), [("k.csv", ","), ("k.tsv", "\t")])
@pytest.mark.sweep
def test_keys_that_a_spreadsheet_would_run_need_raw(tmp_path, monkeypatch, name, separator):
    def mcbitmap(*arguments):
        return CliRunner().invoke(main, [*arguments, "--local", "w.db"])

    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.toml").write_text(JOB)
    (tmp_path / "t.csv").write_text("uid\n" + "".join(f'"{key}"\n' for key in KEYS))
    mcbitmap("load", "t", "t.csv", "--partition", "ds=20240101")
    mcbitmap("run", "job.toml", "--date", "20240101")
    audience = ("audience", "job.toml", "on 20240101", "-o", name)

    refused = mcbitmap(*audience)
    assert (refused.exit_code, (tmp_path / name).exists()) == (1, False)
    assert "Parquet" in refused.stderr
    assert "--raw" in refused.stderr
    assert mcbitmap(*audience, "--raw").stdout == "5\n"
    with (tmp_path / name).open(newline="") as file:
        assert sorted(key for (key,) in csv.reader(file, delimiter=separator)) == sorted(
            ["uid", *KEYS]
        )
