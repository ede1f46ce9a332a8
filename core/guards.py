"""SQL that fails the job rather than let a count be wrong."""

from .layout import indented, lines, nested
from .text import BIZDATE, literal


def fail_if(condition: str, message: str) -> str:
    """True, or the job fails. Put it in a WHERE or HAVING, where no optimiser can drop it.

    A `${bizdate}` in the message is left for the scheduler, so that the error names the day.
    """
    text = BIZDATE.join(literal(part)[1:-1] for part in message.split(BIZDATE))
    return "FAILIF" + nested(f"{condition},\n'{text}'")


def guarded(value: str, *checks: str) -> str:
    """`value`, once the calls of `fail_if` have passed. Unlike AND, CASE fixes their order."""
    branch = lines(f"WHEN {' AND '.join(checks)}", f"THEN {value}")
    return lines("CASE", indented(branch), "END")


def exact_cast(value: str, type_: str, message: str) -> str:
    """`value` as `type_`. The job fails rather than merge two values, such as '7' and '007'."""
    # MaxCompute casts any text but '' to TRUE, even 'false'.
    is_true = f"LOWER(CAST({value} AS STRING)) = 'true'"
    cast = is_true if type_ == "boolean" else f"CAST({value} AS {type_.upper()})"
    check = cast_guard(value, type_, message)
    return guarded(cast, check) if check else cast


def exact_text(value: str, message: str) -> str:
    """`value` as text, whatever its type. The job fails rather than merge or split values.

    Text leaves out a time's milliseconds, and tells a number's -0.0 from the 0.0 that it equals.
    """
    text = f"CAST({value} AS STRING)"
    # Only a number equals its text with one more zero.
    is_number = f"{value} = CONCAT({text}, '0')"
    misfit = f"IF({text} IN ('-0', '-0.0'), {is_number},\n    COALESCE({value} <> {text}, FALSE))"
    return guarded(text, fail_if(misfit, message))


def exact_number(value: str, type_: str, message: str) -> str:
    """`value` as a type of number. The job fails if that changes more than a DOUBLE's last bits."""
    cast, double = f"CAST({value} AS {type_})", f"CAST({value} AS DOUBLE)"
    if type_ == "DOUBLE":
        return cast
    changed = f"ABS(CAST({cast} AS DOUBLE) - {double}) > 1e-15 * ABS({double}) + 1e-12"
    return guarded(cast, fail_if(f"COALESCE({changed}, {value} IS NOT NULL)", message))


def cast_guard(value: str, type_: str, message: str) -> str:
    """The condition that `exact_cast` needs, if any."""
    text = f"CAST({value} AS STRING)"
    misfit = f"NOT (CAST(CAST({value} AS {type_.upper()}) AS STRING) <=> {text})"
    if type_ == "boolean":
        misfit = f"COALESCE(LOWER({text}) NOT IN ('true', 'false'), FALSE)"
    return "" if type_ == "string" else fail_if(misfit, message)
