"""The run record, which is also the format of `status.json`."""

from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import Literal, Self

from pydantic import BaseModel, JsonValue

from ok_protocol.states import Phase, State

Operation = Literal["run_task", "reload_tasks", "act", "control", "record"]


class LastPass(BaseModel):
    """A failed step as it was in the last run that passed, and what has changed since."""

    run_id: str
    bbox: list[int]
    frame: str
    comparison: str  # a picture of both frames
    now: str  # what is in that place today
    proposal: str | None = None


class Scheduled(BaseModel):
    """Which schedule a run is for."""

    id: str
    due: datetime
    attempt: int = 1  # above 1 for a retry
    missed: bool = False  # then nothing ran under this record
    stopped_on_request: bool = False  # and not as a side effect, such as of a shutdown
    retry_blocker: str | None = None  # why a retry could repeat this run's effects


class Failure(BaseModel):
    """Where a run failed, and the evidence."""

    file: str | None = None
    line: int | None = None
    source: str | None = None
    expected: str | None = None
    seen: list[str] = []
    frame: str | None = None
    last_pass: LastPass | None = None


class FailedAttempt(BaseModel):
    attempt: int
    error: str | None
    failure: Failure | None


class Repeats(BaseModel):
    """The tally of a run with `repeat` above 1. Times are in seconds."""

    requested: int
    stop_on_failure: bool = False
    passed: int = 0
    pass_rate: float = 0
    seconds: list[float] = []
    results: list[JsonValue] = []  # of each attempt, as far as they fit in one reply
    results_path: str | None = None  # of a file that has them all
    failed: list[FailedAttempt] = []


class RunRecord(BaseModel, extra="allow"):
    """What `status.json` holds, and what the tools return about a run."""

    format: int = 1
    run_id: str
    operation: Operation
    state: State = State.QUEUED
    phase: Phase | None = None
    created_at: datetime
    finished_at: datetime | None = None
    error: str | None = None
    failure: Failure | None = None
    result: JsonValue = None
    forced: bool = False
    notes: list[str] = []
    stale_sources: list[str] = []
    repeat: Repeats | None = None
    schedule: Scheduled | None = None
    task_id: str | None = None
    params: dict[str, JsonValue] = {}
    file_path: str | None = None
    source_sha256: str | None = None
    project_directory: str | None = None
    artifact_directory: str
    log_path: str
    status_path: str

    def found_in(self, folder: Path, root: Path) -> Self:
        """The record as read from `folder` of the project at `root`, which may be a copy or moved."""
        was = PurePath(self.artifact_directory)
        old_root = PurePath(self.project_directory) if self.project_directory else None
        if not old_root and was.is_absolute():  # version 1 did not always say
            inside = folder.relative_to(root).parts if folder.is_relative_to(root) else ()
            usual = ("logs", "mcp", self.run_id)
            ends = (len(p) for p in (inside, usual) if p and was.parts[-len(p) :] == p)
            old_root = next((was.parents[length - 1] for length in ends), None)
        if was == folder and old_root in (None, root):
            return self

        def moved(path: str) -> str:
            for old, new in ((was, folder), (old_root, root)):
                if old and old.is_absolute() and PurePath(path).is_relative_to(old):
                    return str(new / PurePath(path).relative_to(old))
            return path

        self.artifact_directory, self.project_directory = str(folder), str(root)
        self.log_path, self.status_path = str(folder / "run.log"), str(folder / "status.json")
        self.file_path = self.file_path and moved(self.file_path)
        self.stale_sources = list(map(moved, self.stale_sources))
        if repeat := self.repeat:
            repeat.results_path = repeat.results_path and moved(repeat.results_path)
        for each in [
            self.failure,
            *(failed.failure for failed in (repeat.failed if repeat else [])),
        ]:
            if each:
                each.file, each.frame = (
                    each.file and moved(each.file),
                    each.frame and moved(each.frame),
                )
                if last := each.last_pass:
                    last.frame, last.comparison = moved(last.frame), moved(last.comparison)
        return self


def now() -> datetime:
    return datetime.now(UTC)


def stale_frame(seconds: float) -> str:
    return f"the target could not be captured at the end, so the frame is {seconds:.1f} s older"


def explain(error: str | None, failure: Failure | None) -> str:
    """A failure as people read it: the error, the task's line, what was seen, the frame."""
    lines = [error or "failed"]
    if failure:
        if failure.file:
            lines.append(f"at {failure.file}:{failure.line}  {failure.source or ''}".rstrip())
        lines += failure.seen
        if failure.frame:
            lines.append(f"frame: {failure.frame}")
        if last := failure.last_pass:
            lines.append(f"since run {last.run_id} passed: {last.now}; see {last.comparison}")
            lines += [last.proposal] if last.proposal else []
    return "\n  ".join(lines)
