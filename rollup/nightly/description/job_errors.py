"""What makes pydantic's findings read like our other errors."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from ....core import InputError
from ....core.errors import did_you_mean

_SHOWN = 5


class Section(BaseModel):
    """One table of the job file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                expected = f" Expected one of: {', '.join(cls.model_fields)}."
                hint = did_you_mean(str(key), cls.model_fields) or expected
                raise ValueError(f"{key!r} is not a field here.{hint}")
        return given


def checked_by(check: Callable[[Any], object]) -> AfterValidator:
    """Keeps a value that `check` accepts."""

    def checked(value: Any) -> Any:
        check(value)
        return value

    return AfterValidator(checked)


def explained(error: ValidationError) -> InputError:
    return InputError("\n".join(list(_findings(error))[:_SHOWN]))


def not_toml(text: str, error: Exception) -> InputError:
    """Quotes the line, where a pasted curly quote or no-break space then shows."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    shown = f" The line is {line!r:.120}." if line else ""
    hint = " Quotes must be straight, not curly." if re.search("[\u2018-\u201d]", line) else ""
    return InputError(f"This is not TOML: {error}.{shown}{hint}")


def _findings(error: ValidationError) -> Iterator[str]:
    for finding in error.errors():
        parts = (
            f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in finding["loc"]
        )
        place = "".join(parts).lstrip(".")
        if finding["type"] == "missing":
            yield f"{place} is missing. Add it."
        elif finding["type"] == "value_error":
            text = str(finding["ctx"]["error"])
            # The text may start with a field of that place, as in ".type is missing".
            yield f"{place}: {text}" if place and not text.startswith(".") else place + text
        elif finding["type"] in ("tuple_type", "model_type", "dict_type"):
            shape = "a list" if finding["type"] == "tuple_type" else "a table of fields"
            spelling = f", each under [[{place}]]" if place in ("id", "metric") else ""
            yield f"{place}: expected {shape}{spelling}, not {finding['input']!r:.80}."
        else:
            yield f"{place}: {finding['msg']}, not {finding['input']!r:.80}."
