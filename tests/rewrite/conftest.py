import pytest

from mcbitmap.local import Warehouse

from ..warehouses import copy_of
from .cases import CREATE, ROWS


@pytest.fixture(scope="session")
def sample():
    """For tests that only read. It has no settings, so a script must have all that it needs."""
    with Warehouse(settings={}) as opened:
        opened.run(CREATE)
        opened.load("e", [dict(zip(("g", "h", "u", "v", "amt"), r, strict=True)) for r in ROWS])
        yield opened


@pytest.fixture
def warehouse(sample):
    with copy_of(sample) as opened:
        yield opened
