"""A job, with the runner that has its tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..core import Runner, Script, Step
from ..core.runner import OnStep
from ..rollup.nightly import Job
from .job_file import JobLike, read_job

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class LiveJob:
    job: Job
    runner: Runner
    on_step: OnStep | None

    @classmethod
    def of(cls, job: JobLike, runner: Runner, on_step: OnStep | None = None) -> LiveJob:
        job = read_job(job)
        return cls(job, runner.under(job.settings), on_step)

    def run(self, script: Script | Step) -> list[pa.Table]:
        """A lone step gets the job's settings."""
        if isinstance(script, Step):
            script = self.job.script(script)
        return self.runner.run(script, on_step=self.on_step)

    def query(self, script: Script | Step) -> pa.Table:
        return self.run(script)[-1]

    def ask(self, step: Step) -> list[dict[str, Any]]:
        return list(self.query(step).to_pylist())
