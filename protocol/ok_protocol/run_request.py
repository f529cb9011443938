"""A request for a run, whoever makes it: an agent, a command or the console."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pydantic import JsonValue

from ok_protocol.messages import Attempt, Reload
from ok_protocol.runs import Operation, Repeats, Scheduled


@dataclass
class RunRequest:
    """The job for the worker, how it is to be run, and what its record says from the start."""

    job: Attempt | Reload
    queued: bool = False  # it waits for the scheduler, and gives way to a run that is not queued
    timeout: float | None = None  # for each attempt
    repeat: Repeats | None = None
    schedule: Scheduled | None = None  # such a run is queued, and gives way to none
    file_path: str | None = None
    source_sha256: str | None = None
    recorded_params: dict[str, JsonValue] = field(default_factory=dict)
    before_send: Callable[[], None] | None = None  # a `Refusal` from it fails the run unsent

    @property
    def operation(self) -> Operation:
        if isinstance(self.job, Reload):
            return "reload_tasks"
        return self.job.person or ("run_task" if self.job.act is None else "act")

    @property
    def task_id(self) -> str | None:
        return self.job.task_id if isinstance(self.job, Attempt) else None
