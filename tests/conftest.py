import gc
import ipaddress
import os
import signal
import socket
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from . import spare_duckdb

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
THOROUGH = os.environ.get("MCBITMAP_THOROUGH") == "1"

os.environ["MCBITMAP_CACHE"] = str(ROOT / "build" / "wheels")
# Or each of the many processes that the tests start would compile our source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin in each new process
for name in list(os.environ):
    if name.startswith(("ODPS_", "PYODPS_", "ALIBABA_CLOUD_")):
        del os.environ[name]  # a developer's own keys must never be used

# A shell starts a background job with SIGINT ignored, and the tests of Ctrl-C would then hang.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # likewise under nohup


def sized(quick, thorough):
    """The size of a long random test: `thorough` under MCBITMAP_THOROUGH=1, as in CI."""
    return thorough if THOROUGH else quick


settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=sized(15, 100),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """A quick run takes every third case of a slow test that is marked as a sweep."""
    if THOROUGH or config.option.keyword:
        return
    seen, kept, left = Counter(), [], []
    for item in items:
        is_left = item.get_closest_marker("sweep") and seen[item.function] % 3
        (left if is_left else kept).append(item)
        seen[item.function] += 1
    config.hook.pytest_deselected(items=left)
    items[:] = kept


def pytest_collection_finish():
    """Spare the garbage collector all that the tests have imported."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and published vectors that lies beside the repository."""
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def reused_duckdb():
    """The suite opens thousands of warehouses. A thorough run starts DuckDB for each."""
    with pytest.MonkeyPatch.context() as patch:
        if not THOROUGH:
            patch.setattr("duckdb.connect", spare_duckdb.connect)
        yield


@pytest.fixture
def own_duckdb(monkeypatch):
    """For the tests of opening and closing a warehouse."""
    monkeypatch.setattr("duckdb.connect", spare_duckdb.start)


@pytest.fixture(scope="session", autouse=True)
def loopback_only():
    """pyodps has a public default endpoint; a test that looks up any other host fails."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *args, **kwargs):
        if host != "localhost" and not _is_loopback(host):
            pytest.fail(f"a test tried to reach {host}")
        return resolve(host, *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", resolve_loopback)
        yield


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
