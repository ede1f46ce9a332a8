"""The description of a cache, and the script that keeps it up to date."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from ...core import InputError, Schema, Script
from ...core.limits import LONGEST_LIFECYCLE
from ..backend import BACKENDS, Bitmaps
from ..measure import Measure
from .bitmaps import store_bitmaps
from .layout import Layout
from .need import BITMAPS, Need, Stored, Total
from .rows import store_rows
from .staleness import Work, list_days, listed_work

FORMAT = 2  # It is part of the name, so another format makes another cache.
SPARE_DAYS = 7  # A day outlives its range by so many, for reruns of recent dates.
_OPEN_RANGE = 400
_HIVE_MODE = "odps.sql.hive.compatible"


@dataclass(frozen=True)
class Cache:
    """`days` is how far back the needed days reach, if that is known. It only decides their expiry.

    A day that expires while it is still needed is stored again.
    """

    need: Need
    days: int | None = None
    bitmaps: Bitmaps = field(default_factory=Bitmaps)
    python: str = "cp311"

    @property
    def kind(self) -> str:
        return self.need.kind

    @cached_property
    def name(self) -> str:
        """A change of definition gives another name, and so an empty cache that fills itself."""
        meaning = [FORMAT, asdict(self.need)]
        if self.kind == BITMAPS:
            meaning += [self._functions, self.bitmaps.shard_width]
        digest = hashlib.sha256(json.dumps(meaning).encode()).hexdigest()[:8]
        return f"{self.need.source.parts[-1][:80]}_{self.kind}_{digest}"

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.need, self.name)

    @property
    def tables(self) -> dict[str, Schema]:
        """All that it writes. The first is the one that reports read."""
        return {table.plain: schema for table, schema in self.layout.schemas.items()}

    @property
    def settings(self) -> dict[str, str]:
        """Values are worked out under the scripts' own settings."""
        functions = self.bitmaps.settings(self.python) if self.kind == BITMAPS else {}
        functions.pop(_HIVE_MODE, None)
        return functions | dict(self.need.settings)

    def refresh(self) -> Script:
        """Stores the needed days that are missing or stale, as far as SQL alone can tell."""
        listing = Script((list_days(self.layout),), self.settings)
        return self.create() + listing + self.store(listed_work(self.layout))

    def create(self) -> Script:
        lifecycle = min((self.days or _OPEN_RANGE) + SPARE_DAYS, LONGEST_LIFECYCLE)
        return Script(tuple(self.layout.creates(lifecycle)), self.settings)

    def store(self, work: Work) -> Script:
        if self.kind == BITMAPS:
            return Script(tuple(store_bitmaps(self.layout, work, self.bitmaps)), self.settings)
        return Script(tuple(store_rows(self.layout, work)), self.settings)

    def to_json(self) -> str:
        return json.dumps(
            {"format": FORMAT, "functions": self._functions, **asdict(self)}, indent=1
        )

    @classmethod
    def from_json(cls, text: str) -> Cache:
        try:
            keys = json.loads(text, object_hook=_with_tuples)
            if keys["format"] != FORMAT:
                raise ValueError(f"its format is {keys['format']}, not {FORMAT}")
            bitmaps = BACKENDS[keys["functions"]](**keys["bitmaps"])
            return cls(_need(keys["need"]), keys["days"], bitmaps, keys["python"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"This does not describe a cache ({error}). Build it again.") from None

    @property
    def _functions(self) -> str:
        return next(name for name, backend in BACKENDS.items() if type(self.bitmaps) is backend)


def _with_tuples(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in keys.items()}


def _need(keys: dict[str, Any]) -> Need:
    totals = (
        Total(Measure(**one["measure"]), one["type"], one["columns"]) for one in keys["totals"]
    )
    parts: dict[str, Any] = {
        "day": Stored(**keys["day"]),
        "cells": tuple(Stored(**one) for one in keys["cells"]),
        "keys": tuple(Stored(**one) for one in keys["keys"]),
        "totals": tuple(totals),
        "settings": tuple(map(tuple, keys["settings"])),
    }
    return Need(**(keys | parts))
