import json
import re
from dataclasses import replace
from functools import partial

import pytest

from mcbitmap.core import InputError, McbitmapError
from mcbitmap.deploy import ServiceError, connect, deploy, deployment, rollback, status, undeploy
from mcbitmap.deploy.bundles import Bundle, function_names
from mcbitmap.deploy.releases import MARKER, Release
from mcbitmap.udfs import FUNCTIONS
from tests.deploy.stand_in import PROJECT, Function, HangUp, Refusal, Resource

HISTORY = (None, "mcbitmap_releases.json")


def small(digit, functions):
    """A release whose entry file lists its classes, with an archive of a few bytes."""
    release = Release("", "cp311", "x86_64", str(digit) * 12)
    entry = "".join(f"class {release.class_path(name).split('.')[1]}(" for name in functions)
    resources = {release.entry: entry.encode(), release.archive: b"archive"}
    return Bundle(release, tuple(functions), resources)


# Each keeps some functions of the last, drops one and adds one.
V1, V2, V3 = (small(n, function_names("")[n : n + 3]) for n in (1, 2, 3))


@pytest.fixture
def install(server, monkeypatch):
    def install(bundle):
        monkeypatch.setattr(deployment, "build", lambda *arguments: bundle)
        return deploy(connect(PROJECT))

    return install


def broken_functions(server):
    """Those whose class or resources are not there, judged from the server's own state."""

    def works(schema, function):
        module, name = function.class_path.split(".")
        files = [server.resources.get((schema, module + end)) for end in (".py", ".zip")]
        return (
            all(files)
            and [file.type for file in files] == ["py", "archive"]
            and f"class {name}(".encode() in files[0].content
            and set(function.resources) == {module + ".py", module + ".zip"}
        )

    return [name for (schema, name), each in server.functions.items() if not works(schema, each)]


def assert_on(server, bundle, *kept):
    assert not broken_functions(server)
    modules = {name: each.class_path.split(".")[0] for (_, name), each in server.functions.items()}
    assert modules == dict.fromkeys(bundle.functions, str(bundle.release))
    expected = {name for each in (bundle, *kept) for name in each.resources}
    assert {name for _, name in server.resources} == {*expected, HISTORY[1]}


def snapshot(server):
    return dict(server.functions), dict(server.resources)


def restore(server, state):
    server.reset()
    server.functions, server.resources = map(dict, state)


def test_deploy_registers_every_function_and_a_rerun_changes_nothing(server, project):
    plan = deploy(project)
    assert {name for _, name in server.functions} == set(FUNCTIONS)
    assert not broken_functions(server)
    assert len(server.writes) == len(plan.changes) == len(FUNCTIONS) + 3
    server.requests.clear()
    assert deploy(project).changes == ()
    assert not server.writes
    found = status(project)
    assert found.healthy
    assert list(found.releases) == [found.available] == [plan.release]


def test_a_listing_that_gives_only_names_is_enough(server, project, monkeypatch):
    deploy(project)
    answer = server.answer

    def names_only(request):
        status, body, *headers = answer(request)
        if request.path.endswith("functions"):
            body = re.sub(r"<(Resources|ClassType)>.*?</\1>", "", body)
        return status, body, *headers

    monkeypatch.setattr(server, "answer", names_only)
    assert deploy(connect(PROJECT)).changes == ()


def test_a_dry_run_gives_the_same_plan_and_writes_nothing(server, project):
    planned = deploy(project, dry_run=True)
    assert not server.writes
    assert deploy(project) == planned


def test_the_workers_stay_as_deployed_unless_given(server, project):
    first = deploy(project, python="cp37", arch="aarch64").release
    assert deploy(project).changes == ()
    second = deploy(project, python="cp311").release
    assert (second.python, second.arch) == ("cp311", "aarch64")
    assert status(project).previous == first
    assert rollback(project).release == first
    assert deploy(project).changes == ()
    assert not broken_functions(server)


def test_prefixes_and_schemas_are_separate(server, project):
    in_schema = connect(PROJECT, schema="tools")
    for target, prefix in ((project, ""), (project, "UV_"), (in_schema, "")):
        deploy(target, prefix=prefix)
    deploy(in_schema, python="cp37")
    assert not broken_functions(server)
    undeploy(project)
    assert set(server.functions) == {
        key for name in FUNCTIONS for key in ((None, f"uv_{name}"), ("tools", name))
    }
    assert not broken_functions(server)
    undeploy(project, prefix="uv_")
    undeploy(in_schema)
    assert snapshot(server) == ({}, {})


def test_an_upgrade_keeps_one_release_back(server, install):
    install(V1)
    install(V2)
    assert_on(server, V2, V1)
    install(V3)
    assert_on(server, V3, V2)


def test_a_second_rollback_does_not_undo_the_first(server, project, install):
    install(V1)
    install(V2)
    rollback(project)
    assert_on(server, V1, V2)
    assert rollback(project).changes == ()
    assert status(project).previous is None


def test_a_release_that_was_rolled_back_is_not_returned_to(server, project, install):
    install(V1)
    install(V2)
    rollback(project)
    install(V3)
    rollback(project)
    assert_on(server, V1, V3)


def test_a_half_deployed_release_is_not_returned_to(server, project, install):
    install(V1)

    def stop_halfway(request):
        if request.method == "POST" and "functions" in request.path:
            raise Refusal(403, "NoPermission")

    server.before = stop_halfway
    with pytest.raises(ServiceError):
        install(V2)
    restore(server, snapshot(server))
    assert not status(project).healthy
    install(V3)
    rollback(project)
    assert_on(server, V1, V3)


def test_functions_registered_by_hand_are_upgraded_and_can_be_returned_to(server, project, install):
    install(V1)
    del server.resources[HISTORY]
    server.resources = {key: replace(each, comment="") for key, each in server.resources.items()}
    install(V2)
    rollback(project)
    assert_on(server, V1, V2)
    undeploy(project)
    assert {name for _, name in server.resources} == set(V1.resources)


def test_rollback_needs_a_whole_previous_release(server, project, install):
    install(V1)
    with pytest.raises(InputError, match="nothing to roll back"):
        rollback(project)
    install(V2)
    del server.resources[None, V1.release.archive]
    with pytest.raises(InputError, match="has been deleted"):
        rollback(project)


def test_deploy_repairs_what_was_changed_or_dropped(server, project, install):
    install(V1)
    good = snapshot(server)
    server.resources[None, V1.release.entry] = Resource("py", b"edited", MARKER)
    del server.resources[None, V1.release.archive], server.functions[None, V1.functions[0]]
    assert status(project).missing == (V1.functions[0], V1.release.archive)
    install(V1)
    assert snapshot(server) == good


@pytest.mark.parametrize(
    ("kind", "name", "theirs"),
    [
        ("functions", V1.functions[-1], Function("com.example.Counter", ("theirs.jar",))),
        ("resources", V1.release.archive, Resource("archive", b"theirs")),
        ("resources", HISTORY[1], Resource("file", b"theirs")),
    ],
)
def test_what_others_created_is_neither_replaced_nor_dropped(
    server, project, install, kind, name, theirs
):
    getattr(server, kind)[None, name] = theirs
    with pytest.raises(InputError, match=f"did not create .*{name}.*--prefix"):
        install(V1)
    undeploy(project)
    assert not server.writes


def test_resources_that_another_function_uses_are_kept(server, project, install):
    install(V1)
    server.functions[None, "their_uv"] = server.functions[None, V1.functions[0]]
    install(V2)
    install(V3)
    undeploy(project)
    assert list(server.functions) == [(None, "their_uv")]
    assert not broken_functions(server)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"{", "is damaged"), (json.dumps({"format": 2}).encode(), "later mcbitmap")],
)
def test_a_history_that_cannot_be_read_stops_the_deploy(server, install, content, message):
    server.resources[HISTORY] = Resource("file", content, MARKER)
    with pytest.raises(McbitmapError, match=message):
        install(V1)
    assert not server.writes


@pytest.fixture(params=["deploy", "upgrade", "rollback", "undeploy"])
def change(request, server, install):
    """Leaves the server as it is before a change, and gives the call that makes the change."""
    connect(PROJECT)  # pyodps asks for the logview host only once
    if request.param == "deploy":
        return partial(install, V1)
    install(V1)
    install(V2)
    if request.param == "upgrade":
        return partial(install, V3)
    action = rollback if request.param == "rollback" else undeploy
    return lambda: action(connect(PROJECT))


def trial(server, change):
    """The states before and after the change, and its requests when nothing goes wrong."""
    start = snapshot(server)
    restore(server, start)
    change()
    return start, snapshot(server), server.requests


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.sweep
def test_an_outage_from_any_request_on_breaks_nothing_and_a_rerun_finishes(server, change, when):
    start, end, requests = trial(server, change)
    lasting = start[0].keys() & end[0].keys()
    for number in range(1, len(requests) + 1):

        def outage(request, first):
            if len(server.requests) >= first:
                raise Refusal(500, "InternalServerError")

        restore(server, start)
        server.before = partial(outage, first=number + 1)
        setattr(server, when, partial(outage, first=number))
        with pytest.raises(ServiceError):
            change()
        assert not broken_functions(server)
        assert lasting <= server.functions.keys()
        restore(server, snapshot(server))
        change()
        assert snapshot(server) == end


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.sweep
def test_a_lost_answer_to_any_write_is_read_back(server, change, when):
    start, end, requests = trial(server, change)
    writes = [n for n, each in enumerate(requests, 1) if each.method not in ("GET", "HEAD")]
    assert writes
    for number in writes:

        def hang_up(request, number=number):
            if len(server.requests) == number:
                raise HangUp

        restore(server, start)
        setattr(server, when, hang_up)
        change()
        assert snapshot(server) == end


def test_a_write_that_keeps_failing_is_given_up(server, install):
    def refuse_writes(request):
        if request.method == "POST":
            raise HangUp

    server.before = refuse_writes
    with pytest.raises(ServiceError, match="same command again"):
        install(V1)
    assert len(server.writes) == 3


def test_the_whole_catalog_works_after_every_request(server, project):
    broken = []
    server.after = lambda request: broken.extend(broken_functions(server))
    for python, arch in (("cp311", "x86_64"), ("cp37", "x86_64"), ("cp37", "aarch64")):
        deploy(project, python=python, arch=arch)
    rollback(project)
    assert len(server.functions) == len(FUNCTIONS)
    undeploy(project)
    assert not broken
    assert snapshot(server) == ({}, {})
