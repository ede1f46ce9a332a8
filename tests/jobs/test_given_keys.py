import pytest

from mcbitmap import jobs
from mcbitmap.core import InputError
from tests.rollup.nightly.shop import DEVICE, Shop

from .test_forget import small


@pytest.fixture(scope="module")
def original():
    shop = Shop(small(id=[DEVICE]), fast=True)
    shop.put(0, [{"device": key} for key in ("1001", "1002", "1003")])
    shop.run(0)
    return shop


@pytest.fixture
def shop(original):
    return original.copy()


@pytest.mark.parametrize("text", ["'1001'\n'1002'", "'1001',\n'1002',", "\u201c1001\u201d\n1002,"])
def test_keys_that_were_pasted_from_sql_or_a_letter_are_erased(shop, tmp_path, text):
    (tmp_path / "keys.txt").write_text(text)
    assert jobs.forget(shop.job, shop.warehouse, tmp_path / "keys.txt").erased == 2


def test_a_line_that_holds_a_key_among_other_words_is_refused(shop, tmp_path):
    for text in ("1001 Alice", "1001 1002", "1001\uff0c1002", "('1001', '1002')"):
        (tmp_path / "keys.txt").write_text(text)
        with pytest.raises(InputError, match="number 1"):
            jobs.forget(shop.job, shop.warehouse, tmp_path / "keys.txt")
