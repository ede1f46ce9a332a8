"""Schemas, quotas, priorities and flags: wherever they are given, everything follows them."""

from contextlib import suppress

import pytest
from odps import ODPS

from mcbitmap.core import InputError, StepError
from mcbitmap.deploy import ServiceError, bundle, connect, deploy, status, usage
from mcbitmap.deploy.settings import DEFAULT_SCHEMA, QUOTA, SCHEMA_SYNTAX
from mcbitmap.dialect.script import read_script
from tests.deploy.stand_in import KEY_ID, PROJECT, SECRET, after_submit
from tests.grammar import assert_parses

TYPES = "SET odps.sql.type.system.odps2=true;"


def sent(server, project, script=""):
    """The instance of a statement. Its estimate must go under the same settings."""
    script = read_script(f"{script} DROP TABLE IF EXISTS t")
    project.run(script)
    project.estimate(script.steps[0])
    *_, run, estimated = server.instances.values()
    assert (run.kind, estimated.kind) == ("SQL", "SQLCost")
    assert (run.sql, run.settings, run.priority) == (
        estimated.sql,
        estimated.settings,
        estimated.priority,
    )
    return run


def looked_up(server, project, table):
    with suppress(ServiceError):  # the stand-in has one project
        project.schema(table)
    request = server.requests[-1]
    return request.path.split("/")[3], request.query.get("curr_schema")


@pytest.fixture
def config(tmp_path):
    def write(*lines):
        (tmp_path / "odps_config.ini").write_text("\n".join(lines))
        return tmp_path / "odps_config.ini"

    return write


@pytest.fixture
def client(server):
    return lambda **more: ODPS(
        KEY_ID, SECRET, PROJECT, server.endpoint, overwrite_global=False, **more
    )


def test_the_config_files_settings_reach_each_statement_and_yield_to_its_own(server, config):
    file = config(
        "quota_name=nightly",
        "instance_priority = 3",
        "set.odps.stage.mapper.mem=2048",
        'set.odps.sql.select.output.format={"needHeader":"false"}',
        "set.odps.sql.timezone=",
    )
    project = connect(PROJECT, config=file)
    instance = sent(server, project)
    assert instance.priority == "3"
    assert instance.settings[QUOTA] == "nightly"
    assert instance.settings["odps.stage.mapper.mem"] == "2048"
    assert instance.settings["odps.sql.select.output.format"] == '{"needHeader":"false"}'
    assert "odps.sql.timezone" not in instance.settings
    own = f"SET odps.stage.mapper.mem=512; SET {QUOTA}=adhoc; SET odps.instance.priority=0;"
    instance = sent(server, project, own)
    assert instance.priority == "0"
    assert instance.settings[QUOTA] == "adhoc"
    assert instance.settings["odps.stage.mapper.mem"] == "512"


def test_a_priority_is_a_number(server, config):
    with pytest.raises(StepError, match=r"instance_priority.*0 to 9"):
        sent(server, connect(PROJECT, config=config("instance_priority=high")))
    assert not server.instances


def test_a_client_of_the_users_is_used_as_it_is(server, client, monkeypatch):
    for name in ("ODPS_ENDPOINT", "ALIBABA_CLOUD_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_SECRET"):
        monkeypatch.delenv(name)
    odps = client(schema="tools", quota_name="nightly")
    project = connect(odps)
    deploy(project)
    assert {schema for schema, _ in server.functions} == {"tools"}
    assert sent(server, project).settings[QUOTA] == "nightly"
    assert sent(server, project, f"SET {QUOTA}=adhoc;").settings[QUOTA] == "adhoc"
    assert not status(connect(odps, schema="other")).releases
    assert odps.schema == "tools"
    after_submit(server, lambda each: vars(each).update(status="Failed", message=f"bad {SECRET}"))
    with pytest.raises(StepError, match=r"bad \*\*\*"):
        sent(server, project)
    with pytest.raises(InputError, match="give it alone"):
        connect(odps, endpoint=server.endpoint)


@pytest.fixture(params=["option", "tenant", "config", "client"])
def in_schema(request, sql_server, config, client):
    """A project in schema mode, by each way there is, and its schema."""
    if request.param == "tenant":
        sql_server.tenant = {SCHEMA_SYNTAX: "true"}
        return connect(PROJECT), "default"
    if request.param == "config":
        file = config(f"set.{SCHEMA_SYNTAX}=true", f"set.{DEFAULT_SCHEMA}=tools")
        return connect(PROJECT, config=file), "tools"
    if request.param == "client":
        return connect(client(schema="tools")), "tools"
    return connect(PROJECT, schema="tools"), "tools"


def test_statements_and_lookups_agree_on_the_schema(server, in_schema):
    project, schema = in_schema
    settings = sent(server, project).settings
    assert (settings[SCHEMA_SYNTAX], settings[DEFAULT_SCHEMA]) == ("true", schema)
    assert looked_up(server, project, "t") == (PROJECT, schema)
    assert looked_up(server, project, "mart.t") == (PROJECT, "mart")
    assert looked_up(server, project, f"{PROJECT}.mart.t") == (PROJECT, "mart")


def test_a_scripts_own_schema_wins(server, in_schema):
    project, _ = in_schema
    assert sent(server, project, f"SET {DEFAULT_SCHEMA}=mart;").settings[DEFAULT_SCHEMA] == "mart"
    assert looked_up(server, project.under({DEFAULT_SCHEMA: "mart"}), "t") == (PROJECT, "mart")
    settings = sent(server, project, f"SET {SCHEMA_SYNTAX}=false;").settings
    assert (settings[SCHEMA_SYNTAX], settings.get(DEFAULT_SCHEMA)) == ("false", None)
    assert looked_up(server, project.under({SCHEMA_SYNTAX: "false"}), "other.t")[0] == "other"


@pytest.mark.sweep
def test_the_printed_sample_runs_from_outside_the_schema(server, in_schema):
    project, schema = in_schema
    deploy(project, python="cp37")
    printed = usage(deploy(project, python="cp311").release, PROJECT, project.schema_name)
    assert {where for where, _ in [*server.functions, *server.resources]} == {schema}
    assert f"as {PROJECT}.{schema}.bitmap_counter(id)" in printed
    assert DEFAULT_SCHEMA not in printed
    _, sample, _, grants, *_ = printed.split("\n\n")
    assert grants.split()[:2] == ["SET", f"{SCHEMA_SYNTAX}=true;"]
    assert_parses(sample)
    server.tenant = {}
    assert connect(PROJECT).query(sample).to_pylist() == [{"uv": 2}]


def test_a_bundle_registers_in_its_schema(tmp_path):
    script = bundle(tmp_path, schema="tools")[-1].read_text()
    statements = [line for line in script.splitlines() if not line.startswith("--")]
    assert statements[:2] == [f"SET {SCHEMA_SYNTAX}=true;", f"SET {DEFAULT_SCHEMA}=tools;"]
    with pytest.raises(InputError, match="not a schema name"):
        bundle(tmp_path, schema="a; DROP")


def test_functions_in_a_schema_are_found_from_that_schema(sql_server):
    project = connect(PROJECT, schema="tools")
    deploy(project)
    query = f"{TYPES} SET odps.sql.python.version=cp311; SELECT bitmap_min(bitmap_counter(4L)) AS n"
    assert project.query(query).to_pylist() == [{"n": 4}]
    with pytest.raises(StepError, match="cannot be resolved"):
        connect(PROJECT).query(query)
