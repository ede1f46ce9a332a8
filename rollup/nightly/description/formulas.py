"""A formula's SQL, in terms of the metrics that are measured."""

from collections.abc import Mapping
from itertools import pairwise

from ....core import InputError, identifier
from ....core.errors import did_you_mean
from ....core.guards import exact_number
from ....core.limits import MAX_SQL_BYTES
from ....dialect.lexer import Token, code, expression
from .sections import Metric

_KEYWORDS = {
    *("and", "or", "not", "is", "in", "between", "div", "null", "true", "false", "as"),
    *("case", "when", "then", "else", "end", "bigint", "int", "double", "decimal"),
}


def expanded(
    metric: Metric, results: Mapping[str, Metric], values: Mapping[str, str]
) -> tuple[str, list[str]]:
    """The SQL, and the metrics in it. `values` has SQL for any that is not a column."""
    used: dict[str, None] = {}
    written: dict[str, str] = {}

    def write(formula: Metric, within: tuple[str, ...]) -> str:
        def replacement(token: Token, following: Token) -> str:
            name = token.value.lower()
            is_name = token.kind == "quoted" or (token.kind == "word" and name not in _KEYWORDS)
            if not is_name or following.key == "(":
                return token.text
            if name in within:
                raise InputError(f"{name} refers to itself. Write it with other metrics.")
            if name not in results:
                hint = did_you_mean(name, results) or f" It may use {', '.join(results)}."
                raise InputError(f"{name!r} is not a metric.{hint}")
            if not results[name].formula:
                used[name] = None
                return values.get(name, identifier(name))
            if name not in written:
                written[name] = write(results[name], (*within, name))
            return written[name]

        parts = []
        for token, following in pairwise(code(expression(formula.argument))):
            parts.append(replacement(token, following))
            if token.end < following.start:
                parts.append(" ")
        sql = "".join([*parts, ")"])  # the closing bracket has no token after it
        if len(sql) > MAX_SQL_BYTES:
            raise InputError("written out, it is over 2 MB. Use fewer formulas within formulas.")
        message = (
            f"A result of {formula.name} does not fit {formula.type}. Give it a wider type, or "
            "round it with CAST."
        )
        return exact_number(sql, formula.result_type, message)

    return write(metric, (metric.name,)), list(used)
