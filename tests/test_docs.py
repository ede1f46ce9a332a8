"""Runs each page's `console` and `python` blocks, in order, in a folder that holds examples/."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from mcbitmap.cli.main import main

from .conftest import ROOT, THOROUGH

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
PLAIN_CALL = re.compile(r"""mcbitmap (?:[\w ./,:=-]|'[^']*'|"[^"$`\\]*")*""")
TWINS = [page for page in PAGES if ".zh-CN" in page.name]
# A twin's examples are those of its English page, letter for letter, so they run only there.
WITH_EXAMPLES = [page for page in PAGES if page not in TWINS and BLOCK.search(page.read_text())]


def name(page):
    return page.name


def run(command):
    """A call of mcbitmap that needs no shell starts no process, except in a thorough run."""
    line = command.replace("\\\n", "")
    if PLAIN_CALL.fullmatch(line) and not THOROUGH:
        program, *arguments = shlex.split(line)
        result = CliRunner().invoke(main, arguments, prog_name=program, catch_exceptions=False)
        return result.exit_code, result.stdout, result.stderr
    bash = ["bash", "-o", "pipefail", "-c", command]
    done = subprocess.run(bash, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=name)
@pytest.mark.sweep
def test_examples_run_as_shown(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {}
    for language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
            continue
        for command, shown in COMMAND.findall(block):
            status, stdout, stderr = run(command)
            assert status == 0, f"{command}\n{stderr}"
            matches = doctest.OutputChecker().check_output(shown, stdout, doctest.ELLIPSIS)
            assert matches, f"{command}\n{stdout}"


@pytest.mark.parametrize("twin", TWINS, ids=name)
def test_a_chinese_twin_has_the_same_examples(twin):
    page = twin.with_name(twin.name.replace(".zh-CN", ""))
    assert BLOCK.findall(twin.read_text()) == BLOCK.findall(page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_to_sections_find_their_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", page.read_text()):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (file or page.name)).read_text())
        anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
        assert anchor in anchors, file


@pytest.mark.parametrize("command", main.list_commands(click.Context(main)))
def test_every_command_and_option_is_documented(command):
    pages = [text for page in PAGES if f"mcbitmap {command}" in (text := page.read_text())]
    assert pages
    everything = "\n".join(page.read_text() for page in PAGES)
    options = main.get_command(click.Context(main), command).params
    flags = [o.opts + o.secondary_opts for o in options if isinstance(o, click.Option)]
    assert [each for each in flags if not any(flag in everything for flag in each)] == []
