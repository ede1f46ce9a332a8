"""Chooses names that cannot clash."""

import re
from collections.abc import Iterable


class Names:
    """Gives out each name once, and none that is taken. Letter case does not tell names apart."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._taken

    def avoid(self, sql: str) -> None:
        """Takes every word of the text, since any of them may be a name."""
        self._taken.update(re.findall(r"\w+", sql.lower()))

    def fresh(self, *choices: str) -> str:
        """The first free choice that is not empty, or else the last with `_2`, `_3` and so on."""
        wanted = next((name for name in choices if name and name not in self), choices[-1])
        name, number = wanted, 1
        while name in self:
            number += 1
            name = f"{wanted}_{number}"
        self._taken.add(name.lower())
        return name
