"""An instance never outlives the call that started it, unless the call says so."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from odps.config import option_context

from mcbitmap.core import StepError
from mcbitmap.deploy import connect, instances
from tests.deploy.stand_in import PROJECT, HangUp, Refusal, after_submit

SCRIPT = "DROP TABLE t; DROP TABLE u"
COMMAND = [Path(sys.executable).with_name("mcbitmap"), "sql", "--project", PROJECT, "-e", SCRIPT]
CALL = f"import mcbitmap.deploy as d; d.connect({PROJECT!r}).run({SCRIPT!r})"
ENDINGS = (signal.SIGTERM, signal.SIGHUP)


@pytest.fixture
def slow_server(server):
    """Its instances run until they are stopped, and pyodps makes no second try of its own."""
    after_submit(server, lambda instance: setattr(instance, "status", "Running"))
    with option_context({"retry_times": 0, "retry_delay": 0}):
        yield server


def statuses(server):
    return [instance.status for instance in server.instances.values()]


def is_poll(request):
    return request.method == "GET" and "/instances/" in request.path


def on_first_poll(server, action):
    def hook(request):
        if is_poll(request):
            server.before = lambda request: None
            action()

    server.before = hook


@pytest.mark.parametrize("during", ["/instances", "g"], ids=["submitting", "waiting"])
def test_ctrl_c_stops_the_instance(server, project, during):
    def interrupt(request):
        for instance in server.instances.values():
            instance.status = "Running"
        if request.path.endswith(during):
            server.after = lambda request: None
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.1)

    server.after = interrupt
    with pytest.raises(KeyboardInterrupt):
        project.run("DROP TABLE t; DROP TABLE u")
    assert [instance.status for instance in server.instances.values()] == ["Cancelled"]


@pytest.mark.parametrize(
    ("program", "signals", "during"),
    [
        (COMMAND, [signal.SIGTERM], "POST"),
        (COMMAND, [signal.SIGHUP, signal.SIGTERM], "GET"),
        ([sys.executable, "-c", CALL], [signal.SIGTERM], "GET"),
    ],
    ids=["submitting", "twice", "python"],
)
@pytest.mark.sweep
def test_a_signal_stops_the_instance_and_then_the_process(slow_server, program, signals, during):
    def send(request):
        if request.method == during and "/instances" in request.path:
            slow_server.before = lambda request: None
            for number in signals:
                process.send_signal(number)
                time.sleep(0.05)

    slow_server.before = send
    with subprocess.Popen(program, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.wait(60) == -signals[0]
        finally:
            process.kill()
    assert statuses(slow_server) == ["Cancelled"]


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print], ids=str)
def test_the_hosts_handlers_are_left_as_found(server, project, handler):
    during = []
    on_first_poll(server, lambda: during.extend(map(signal.getsignal, ENDINGS)))
    before = {number: signal.signal(number, handler) for number in ENDINGS}
    try:
        project.run("DROP TABLE t")
        with pytest.raises(StepError):
            project.run("SELECT bitmap_counter(1L)")
        assert list(map(signal.getsignal, ENDINGS)) == [handler] * 2
    finally:
        for number, found in before.items():
            signal.signal(number, found)
    assert (during == [handler] * 2) == (handler is not signal.SIG_DFL)


def test_a_statement_runs_on_any_thread(server, project):
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(project.run, "DROP TABLE t").result() == []


@pytest.mark.parametrize("error", [BrokenPipeError, SystemExit])
def test_any_error_while_waiting_stops_the_instance(slow_server, error):
    def log(line):
        if line.startswith("Instance"):
            raise error

    with pytest.raises(error, match="Stopped instance"):
        connect(PROJECT, log=log).run(SCRIPT)
    assert statuses(slow_server) == ["Cancelled"]


@pytest.mark.parametrize(
    "fault", [HangUp(), Refusal(503, "ServiceUnavailable"), Refusal(429, "QPSExceeded")], ids=repr
)
@pytest.mark.parametrize("asking", ["instancestatus", "taskstatus"])
def test_an_outage_is_waited_out(slow_server, monkeypatch, fault, asking):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    failures, lines = [], []

    def fail(request):
        if asking in request.query and len(failures) < 4:
            failures.append(request)
            raise fault
        if "instancestatus" in request.query:
            (instance,) = slow_server.instances.values()
            instance.status = "Success"

    slow_server.before = fail
    assert connect(PROJECT, log=lines.append).run("DROP TABLE t") == []
    assert (len(failures), statuses(slow_server)) == (4, ["Success"])
    assert "Still asking" in lines[-1]


@pytest.mark.parametrize("fault", [HangUp(), Refusal(403, "NoPermission")], ids=repr)
@pytest.mark.parametrize("can_stop", [True, False])
def test_giving_up_stops_the_instance_or_says_how(
    slow_server, project, monkeypatch, fault, can_stop
):
    def fail(request):
        if is_poll(request) or (request.method == "PUT" and not can_stop):
            raise fault

    monkeypatch.setattr(instances, "STOP_SECONDS", 0.1)
    if isinstance(fault, HangUp):
        monkeypatch.setattr(instances, "OUTAGE_SECONDS", 0.1)
    slow_server.before = fail
    outcome = "was told to stop" if can_stop else r"may still run.*odpscmd: kill 2030\w+;"
    with pytest.raises(StepError, match=f"(?s)Could not follow.*{outcome}"):
        project.run(SCRIPT)
    assert statuses(slow_server) == ["Cancelled" if can_stop else "Running"]
