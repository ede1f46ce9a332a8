import pytest

from .shop import Shop, job


def filled(days, changes):
    shop = Shop(job(**changes))
    for number, rows in enumerate(days):
        shop.put(number, rows)
    return shop


@pytest.fixture
def opened():
    shops = []
    yield shops
    for shop in shops:
        shop.warehouse.close()


@pytest.fixture
def open_shop(opened):
    """Makes a `Shop` with these days' rows, from day 0, and these changes to the job."""

    def make(*days, **changes):
        opened.append(filled(days, changes))
        return opened[-1]

    return make


@pytest.fixture(scope="module")
def originals():
    shops = {}
    yield shops
    for shop in shops.values():
        shop.warehouse.close()


@pytest.fixture
def shop_after(originals, opened):
    """As `open_shop`, after `runs`: each a first and a last day. Tests get copies of one shop."""

    def make(runs, *days, **changes):
        key = repr((runs, days, changes))
        if key not in originals:
            shop = filled(days, changes)
            for first, last in runs:
                shop.run(first, last)
            originals[key] = shop
        opened.append(originals[key].copy())
        return opened[-1]

    return make
