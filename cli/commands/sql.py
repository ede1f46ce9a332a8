"""`mcbitmap sql`"""

from pathlib import Path

import click

from ...core import InputError, Script, Step
from ...dialect.lexer import outer_words
from ...dialect.script import read_script
from ...dialect.variables import bind
from ..options import FILE, output_file
from ..output import progress, raw_option, show
from ..targets import IfMissing, Target, prefix_option, target_options
from ..variables import variables_option

_CHANGES, _LISTINGS = ("CREATE", "ALTER", "DROP", "TRUNCATE"), ("SHOW", "DESC", "DESCRIBE")


def _if_missing(script: Script) -> IfMissing:
    """Only a script that writes makes a warehouse, and one that names no table needs none."""
    outlines = [[word.key for word in outer_words(step.sql)] or [""] for step in script.steps]
    if any(words[0] in _CHANGES or "INSERT" in words for words in outlines):
        return "create"
    lists = any(words[0] in _LISTINGS for words in outlines)
    return "refuse" if lists or any(map(_reads_a_table, script.steps)) else "memory"


def _reads_a_table(step: Step) -> bool:
    from ...dialect.parser import parse_statement
    from ...dialect.scopes import Scopes

    try:
        return bool(Scopes(parse_statement(step.sql)).tables())
    except InputError:
        return False  # running it gives the error, with the step's name


@click.command()
@click.option("-e", "text", metavar="SQL", help="The statements to run.")
@click.option("-f", "file", type=FILE, metavar="SCRIPT", help="A file of statements to run.")
@click.option("--encoding", metavar="NAME", help="That file's encoding, such as gbk.")
@variables_option
@click.option("--fast", is_flag=True, help="Vectorise the bitmap functions in a local warehouse.")
@output_file("Write the last query's rows to CSV or Parquet.")
@raw_option
@prefix_option
@target_options
def command(
    text: str | None,
    file: Path | None,
    encoding: str | None,
    variables: dict[str, str],
    fast: bool,
    raw: bool,
    prefix: str,
    output: Path | None,
    target: Target,
) -> None:
    """Run MaxCompute SQL, and print each query's rows."""
    from ...files import check_output, read_text

    if (text is None) == (file is None):
        raise click.UsageError("Give either -e SQL or -f SCRIPT.")
    if output:
        check_output(output)
    script = read_script(read_text(file, encoding) if file else text or "")
    if not script.steps:
        raise InputError(f"{file or '-e'} has no statement to run.")
    bound = bind(script, variables)  # an unset variable stops the script before it starts
    if_missing = _if_missing(bound) if target.local and not target.local.exists() else "refuse"
    with target.open(fast=fast, function_prefix=prefix, if_missing=if_missing) as runner:
        if output:
            with progress() as on_step:
                rows = runner.query(script, variables, on_step)
            show(rows, output, raw=raw)
            return
        # One statement at a time, so that a query's rows appear even if a later one fails.
        separator = ""
        for step in script.standalone_steps():
            with progress() as on_step:
                results = runner.run(Script((step,)), variables, on_step)
            for rows in results:
                click.echo(separator, nl=False)
                show(rows, raw=raw)
                separator = "\n"
