"""The walk of the vendor's grammar refuses just what the vendor's parser does."""

from .conftest import sized
from .grammar import _errors, _is_derived

STATEMENT = (
    "WITH s AS ( SELECT a , - b * 2 AS c FROM t WHERE NOT a IN ( 1 , 2 ) ) "
    "INSERT OVERWRITE TABLE r PARTITION ( ds = '1' ) SELECT COUNT ( DISTINCT c ) FROM s "
    "LEFT JOIN u ON s . a = u . a GROUP BY CUBE ( c ) UNION ALL SELECT 1 ;"
)


def test_they_agree_on_a_statement_that_has_lost_a_token():
    words, verdicts = STATEMENT.split(), set()
    for lost in range(0, len(words), sized(8, 1)):
        sql = " ".join(words[:lost] + words[lost + 1 :])
        is_derived = _is_derived(sql)
        assert is_derived == (not _errors(sql, quick=False)), sql
        verdicts.add(is_derived)
    assert verdicts == {True, False}
