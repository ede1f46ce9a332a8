import click

from ... import densify
from ...core import Script, Step, TableName
from ...core.settings import SQL_MODE
from ...core.text import BIZDATE
from ..terminal import print_sql


@click.command()
@click.option("--source", required=True, metavar="TABLE", help="The table that holds the keys.")
@click.option("--key", required=True, metavar="COL", help="Its key column.")
@click.option(
    "--key-type",
    required=True,
    type=click.Choice(densify.KEY_TYPES, case_sensitive=False),
    help="The type of that column.",
)
@click.option(
    "--dictionary",
    required=True,
    metavar="TABLE",
    help="The table of keys and their dense IDs. It is created if it is missing.",
)
@click.option("--where", metavar="SQL", help="Which source rows to read, such as one partition.")
@click.option(
    "--buckets",
    default=densify.DEFAULT_BUCKETS,
    metavar="N",
    show_default=True,
    help="How many groups of keys are numbered in parallel. A prime is best.",
)
@click.option(
    "--batch",
    default=BIZDATE,
    metavar="LABEL",
    show_default=True,
    help="Starts the name of the dictionary partition that takes the new keys.",
)
@click.option(
    "--emit",
    type=click.Choice(["number", "encode", "decode", "audit"]),
    default="number",
    show_default=True,
    help="Which SQL to print: number gives new keys their IDs, encode adds dense_id to the "
    "source's rows, decode looks up each dense_id's key, and audit checks the dictionary.",
)
def command(
    source: str,
    key: str,
    key_type: str,
    dictionary: str,
    where: str | None,
    buckets: int,
    batch: str,
    emit: str,
) -> None:
    """Print the SQL that gives keys the small IDs that a bitmap needs."""
    if emit == "number":
        script = densify.densify(source, key, key_type, dictionary, where, buckets, batch)
    else:
        stored = densify.Dictionary.of(dictionary, key_type)
        table, keys = TableName.parse(source), densify.Keys.of(source, key, where)
        steps = {
            "encode": Step("Add dense IDs", densify.encode(stored, keys)),
            "decode": Step("Look up keys", densify.decode(stored, table, keys.condition)),
            "audit": densify.audit(stored, fail=True),
        }
        script = Script((steps[emit],), SQL_MODE)
    print_sql(script)
