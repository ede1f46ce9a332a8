"""What a warehouse needs only once it runs SQL."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa

from ..core import Step
from ..dialect.depth import with_room
from ..dialect.parser import parse_statement
from .bitmaps.engine import BitmapEngine
from .bitmaps.limits import Limits
from .execution import Execution
from .sql.builtins import BUILT_IN
from .sql.rules.settings import check_settings
from .sql.scope import Relation, Session
from .sql.size import check_text
from .sql.values import Value
from .storage import Storage
from .udf_worker import UdfWorker
from .udfs import Udfs


class Interpreter:
    def __init__(
        self,
        storage: Storage,
        function_prefix: str,
        *,
        fast: bool,
        limits: Limits,
        seed: int,
        now: datetime | None,
    ) -> None:
        self.udfs = Udfs(BUILT_IN)
        self._storage, self._prefix, self._now = storage, function_prefix, now
        self._engine = BitmapEngine(storage.connection, fast=fast, limits=limits, seed=seed)
        self._new_worker = partial(UdfWorker, storage.connection, limits, seed)
        self._variables: dict[str, Relation | Value] = {}

    def execute(self, step: Step, settings: Mapping[str, str]) -> pa.Table | None:
        def attempt() -> pa.Table | None:
            worker, now = self._new_worker(), self._now or datetime.now(UTC)
            session = Session(
                self._storage, settings, self.udfs, worker, self._variables, self._prefix, now
            )
            check_settings(session)
            statement = parse_statement(step.sql)
            with self._storage.transaction(), worker.running():
                return Execution(session, self._engine).run(statement)

        check_text(step.sql)
        return with_room(attempt)
