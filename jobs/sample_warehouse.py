"""Fills a local warehouse with made-up rows, for scripts of whose tables only the DDL is known."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

from ..core import InputError, Runner, Schema, Script, Step, TableName, identifier
from ..core.limits import MAX_WRITTEN_DAYS
from ..core.query import Insert, Select
from ..core.render import render
from ..dialect.catalog import Catalog
from ..dialect.parser import parse_statement
from ..dialect.statements import CreateTable, CreateView, Inserts
from ..rewrite.context import unknown_table
from ..workspace.hints import Hints
from ..workspace.made_up import Pool, Row, made_up_rows, staged_columns
from ..workspace.nodes import is_cache
from ..workspace.scans import Scan, scans
from ..workspace.tables import creation, settings_for
from .calculator import LocalCalculator, stage

_STAGE = "mcbitmap_made_up"


def fill(
    warehouse: Runner, sides: Sequence[Mapping[str, Script]], catalog: Catalog, day: date
) -> None:
    """Each side is a night's scripts by path. What they read and do not make gets rows."""
    hints, schemas, read = _survey(sides, catalog)
    with LocalCalculator() as calculator:
        for table, schema in schemas.items():
            levels = list(schema.partition_columns)
            pools = [
                Pool(
                    hints.of(table, c), t, levels.index(c) if c in levels else None, day, calculator
                )
                for c, t in schema.all_columns.items()
            ]
            warehouse.execute(creation(table, schema))
            _store(
                warehouse,
                table,
                schema,
                made_up_rows(schema, pools, read[table], calculator, table),
            )


def _survey(
    sides: Sequence[Mapping[str, Script]], catalog: Catalog
) -> tuple[Hints, dict[str, Schema], dict[str, list[Scan]]]:
    learnt = catalog.for_script()
    hints, read = Hints(learnt), defaultdict(list)
    schemas: dict[str, Schema] = {}
    for side in sides:
        made: set[str] = set()
        own: set[str] = set()
        for path, step in ((name, one) for name, script in side.items() for one in script.steps):
            statement = parse_statement(step.sql)
            for scan in scans(statement, learnt):
                schema = learnt.find(scan.table)
                if scan.table in made:
                    continue
                if not schema or not schema.columns:
                    raise InputError(f"Cannot make up rows: {unknown_table(scan.table)}.")
                schemas.setdefault(scan.table, schema)
                read[scan.table].append(scan)
            if isinstance(statement, Inserts):
                targets = {learnt.full_name(insert.table) for insert in statement.inserts}
                known = {name: catalog.find(name) for name in sorted(targets - own)}
                schemas |= {name: schema for name, schema in known.items() if schema}
            hints.learn(statement)
            learnt.learn(step.sql, statement)
            if isinstance(statement, CreateTable | CreateView):
                table = learnt.full_name(statement.table)
                own.add(table)
                # What the original creates only if it is missing may hold its earlier nights.
                is_kept = statement.if_not_exists and not statement.query and not is_cache(path)
                if not (is_kept and side is sides[0]):
                    made.add(table)
    return hints, schemas, read


def _store(warehouse: Runner, table: str, schema: Schema, rows: list[Row]) -> None:
    types = schema.all_columns
    select = Select(staged_columns(types.values()), TableName.parse(_STAGE))
    levels = list(map(identifier, schema.partition_columns))
    insert = render(Insert(TableName.parse(table), select, levels))
    by_partition = defaultdict(list)
    for row in rows:
        by_partition[row[len(schema.columns) :]].append(row)
    groups = list(by_partition.values())
    for start in range(0, len(groups), MAX_WRITTEN_DAYS):
        batch = [row for group in groups[start : start + MAX_WRITTEN_DAYS] for row in group]
        stage(warehouse, _STAGE, len(types), batch)
        warehouse.execute(Step(f"make up rows of {table}", insert, settings_for(schema)))
        warehouse.execute(Step("", f"DROP TABLE {_STAGE}"))
