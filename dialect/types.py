"""The types of expressions, as far as they are certain without an engine."""

from sqlglot import exp

from ..core.types import FLOATS, INTEGERS, TEXTS
from .scopes import UNKNOWN, Scopes
from .spans import source

_RESULTS = {
    "BIGINT": "COUNT COUNT_IF LENGTH DATEDIFF UNIX_TIMESTAMP SIZE YEAR MONTH DAY HOUR MINUTE",
    "STRING": "CONCAT_WS GET_JSON_OBJECT LOWER UPPER TOLOWER TOUPPER MD5 TRIM TO_CHAR SPLIT_PART",
    "ARRAY": "ARRAY SPLIT SORT_ARRAY COLLECT_SET COLLECT_LIST",
    "MAP": "MAP STR_TO_MAP",
    "STRUCT": "STRUCT NAMED_STRUCT",
    "BINARY": "UNHEX UNBASE64 ENCODE",
}
_RESULT_OF = {name: kind for kind, names in _RESULTS.items() for name in names.split()}
# These give a value of their arguments' kind.
_KEEPING = ("COALESCE", "NVL", "MIN", "MAX", "SUM", "ABS", "GREATEST", "LEAST")
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Mod, exp.IntDiv)


def spelled(type_: exp.Expr) -> str:
    """A declared type as `Schema` spells it."""
    if not isinstance(type_, exp.DataType):
        is_field = isinstance(type_, exp.ColumnDef)
        return f"{type_.name.lower()}:{spelled(type_.args['kind'])}" if is_field else source(type_)
    name, parts = str(type_.this), ",".join(map(spelled, type_.expressions))
    if not parts:
        return name
    return f"{name}<{parts}>" if name in ("ARRAY", "MAP", "STRUCT") else f"{name}({parts})"


def family(type_: str) -> str:
    """The widest type of its kind, without parameters: BIGINT for INT, DECIMAL for DECIMAL(9,2)."""
    name = type_.upper().partition("(")[0].partition("<")[0]
    for members, widest in ((INTEGERS, "BIGINT"), (FLOATS, "DOUBLE"), (TEXTS, "STRING")):
        if name in members:
            return widest
    return name


def family_of(node: exp.Expr, scopes: Scopes) -> str:
    """The `family` of an expression's type, or `UNKNOWN`."""
    if isinstance(node, exp.Column):
        definition = scopes.definition(node)
        return family(definition) if isinstance(definition, str) else family_of(definition, scopes)
    if isinstance(node, exp.Cast):
        return family(spelled(node.args["to"]))
    if isinstance(node, exp.Literal):
        if node.is_string:
            return "STRING"
        is_whole = node.name.isdecimal() and len(node.name) < 19
        return "BIGINT" if is_whole and node.args.get("suffix") in (None, "L") else UNKNOWN
    if isinstance(node, exp.Anonymous) and node.name.upper() in _RESULT_OF:
        return _RESULT_OF[node.name.upper()]
    values = [value for value in _values(node) if not isinstance(value, exp.Null)]
    families = {family_of(value, scopes) for value in values}
    if families == {"BIGINT", "DOUBLE"}:
        return "DOUBLE"
    is_number = isinstance(node, _ARITHMETIC) or node.name.upper() in ("SUM", "ABS")
    if len(families) != 1 or (is_number and families == {"STRING"}):
        return UNKNOWN
    return families.pop()


def _values(node: exp.Expr) -> list[exp.Expr]:
    """The parts whose types decide the node's own."""
    if isinstance(node, exp.Paren | exp.Neg):
        return [node.this]
    if isinstance(node, _ARITHMETIC):
        return [node.this, node.expression]
    if isinstance(node, exp.Case):
        results = [branch.args["true"] for branch in node.args["ifs"]]
        return [*results, *filter(None, [node.args.get("default")])]
    name = node.name.upper() if isinstance(node, exp.Anonymous) else ""
    if name == "IF":
        return node.expressions[1:]
    return node.expressions if name in _KEEPING else []
