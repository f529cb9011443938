"""The console's operations on past runs: their list, steps and logs."""

import os
import re
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import anyio
from pydantic import Field

from ok_protocol.runs import RunRecord
from ok_protocol.states import State
from ok_protocol.trace import TracedAttempt, read_trace
from ok_supervisor.core.core import Core

Count = Annotated[int, Field(ge=0)]

_RUNS_AT_ONCE, _STEPS_AT_ONCE, _LOG_AT_ONCE = 50, 500, 128 << 10


class RunHistory:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def list_runs(
        self, before: str | None = None, since: str = "", task: str = "", state: State | None = None
    ) -> list[dict[str, Any]]:
        """`before` and `since` are run ids, or their beginnings. `task` is part of a name."""
        names = {each.task_id: each.name for each in self._core.state.tasks}

        def wanted(run: RunRecord) -> bool:
            file = Path(run.file_path).name if run.file_path else run.operation
            called = f"{run.task_id} {names.get(run.task_id, '')}" if run.task_id else file
            return state in (None, run.state) and task.casefold() in called.casefold()

        read = partial(self._core.recent_runs, _RUNS_AT_ONCE, before, since=since, wanted=wanted)
        records = await anyio.to_thread.run_sync(read)
        return [record.model_dump(exclude={"result", "failure", "repeat"}) for record in records]

    async def read_steps(
        self, run_id: str, attempt: int | None = None, start: Count | None = None
    ) -> dict[str, Any]:
        """A stretch of a trace; by default the end of the first attempt that failed, or the last."""
        record = self._core.run_record(run_id)
        folder = self._core.artifacts / record.run_id
        traced = await anyio.to_thread.run_sync(read_trace, folder)
        attempts = {each.number: each for each in traced.attempts}
        failed = [each.attempt for each in record.repeat.failed] if record.repeat else []
        number = attempt or next(iter(failed), max(attempts, default=1))
        chosen = attempts.get(number, TracedAttempt(number))
        start = max(len(chosen.steps) - _STEPS_AT_ONCE, 0) if start is None else start
        paths = {name: str(folder / frame["path"]) for name, frame in traced.frames.items()}
        shown = [
            {
                **step,
                "picture": paths.get(step.get("frame", "")),
                "ended": chosen.began and _as_logged(chosen.began + step["time"] + step["seconds"]),
            }
            for step in chosen.steps[start : start + _STEPS_AT_ONCE]
        ]
        return {
            "attempts": [*attempts],
            "failed": failed,
            "attempt": number,
            "start": start,
            "total": len(chosen.steps),
            "steps": shown,
        }

    async def read_log(
        self, run_id: str, attempt: int | None = None, end: Count | None = None
    ) -> dict[str, Any]:
        """The stretch of a log, or of one attempt's part, that ends at `end`; by default its last."""
        path = self._core.artifacts / self._core.run_record(run_id).run_id / "run.log"
        first, last = await anyio.to_thread.run_sync(_bounds, path, attempt)
        start, data = lines_before(path, end or last, _LOG_AT_ONCE, first)
        return {"start": start if start > first else 0, "text": data.decode(errors="replace")}


def lines_before(path: Path, end: int | None, length: int, first: int = 0) -> tuple[int, bytes]:
    """Whole lines from the `length` bytes before `end`, none before `first`, and where they start."""
    if not path.exists():
        return 0, b""
    with path.open("rb") as file:
        end = file.seek(0, os.SEEK_END) if end is None else end
        start = file.seek(max(end - length, first))
        data = file.read(end - start)
    cut = data.find(b"\n", 0, -1) + 1 if start > first else 0
    return start + cut, data[cut:]


def _bounds(path: Path, attempt: int | None) -> tuple[int, int | None]:
    """The offsets in a log at which an attempt starts and ends. None is the end of the file."""
    log = path.read_bytes() if attempt and path.exists() else b""
    marks = re.finditer(rb" supervisor: attempt (\d+) of", log)
    starts = {int(mark[1]): log.rfind(b"\n", 0, mark.start()) + 1 for mark in marks}
    return starts.get(attempt or 0, 0), starts.get((attempt or 0) + 1)


def _as_logged(moment: float) -> str:
    return datetime.fromtimestamp(moment).isoformat(" ", "milliseconds")
