"""Explaining an attempt whose worker died, from what it left behind."""

import contextlib
import re
import time
from pathlib import Path
from typing import Any

import anyio

from ok_protocol.errors import Refusal
from ok_protocol.masking import mask_document
from ok_protocol.messages import Attempt, Outcome, Query
from ok_protocol.origins import is_project_file
from ok_protocol.queries import Glance
from ok_protocol.quoting import quotable_lines
from ok_protocol.runs import Failure, RunRecord, stale_frame
from ok_protocol.states import Phase
from ok_protocol.text import shorten
from ok_protocol.trace import TRACE, TraceStep, encode_line, read_trace
from ok_supervisor import pictures
from ok_supervisor.workers.manager import WorkerManager

_STACK_LINE = re.compile(r'File "([^"]+)", line (\d+) in ')
_ON_SCREEN = (Phase.RESETTING, Phase.VERIFYING_START, Phase.RUNNING, Phase.CLEANUP)
_PATIENCE = 3  # seconds for the next worker to boot; it gets twice that to look


class Autopsy:
    """Finds the task's line, the wait that it was in, and the screen as it was at the end."""

    def __init__(
        self, workers: WorkerManager, record: RunRecord, number: int, began: float
    ) -> None:
        self._workers, self._record, self._number, self._began = workers, record, number, began
        self._folder, self._ended = Path(record.artifact_directory), time.time()

    async def explain(self, outcome: Outcome, output: bytes) -> None:
        outcome.failure = failure = _place_in_stack_dump(output)
        traced = await anyio.to_thread.run_sync(read_trace, self._folder)
        outcome.notes += traced.losses
        steps = [s for each in traced.attempts if each.number == self._number for s in each.steps]
        if steps and steps[-1].get("open"):
            failure.expected = steps[-1]["expected"]
            if not failure.file:  # it was killed with no chance to give its stack
                failure.file, failure.line = steps[-1]["file"], steps[-1]["line"]
                failure.source = steps[-1].get("source")
        with contextlib.suppress(OSError):
            await self._save_the_screen(failure)
            if steps:
                self._end_the_trace(steps[-1], outcome.error, failure)

    async def _save_the_screen(self, failure: Failure) -> None:
        """The dead worker's last frame may be from before its last click, so the next one looks."""
        workers = self._workers
        if self._record.phase in _ON_SCREEN:
            with contextlib.suppress(Refusal, TimeoutError):
                with anyio.fail_after(_PATIENCE):
                    await workers.ready()
                await workers.query(Query(question=Glance(to_keep=True)), 2 * _PATIENCE)
        try:
            snapshot = await workers.get_redacted_snapshot()
        except Refusal as refusal:
            failure.seen.append(refusal.message)
            return
        if snapshot and snapshot.captured_at >= self._began:
            if snapshot.captured_at < self._ended:
                failure.seen.append(stale_frame(self._ended - snapshot.captured_at))
            path = self._folder / Attempt.failure_frame(self._number)
            await anyio.to_thread.run_sync(pictures.save, snapshot, path)
            failure.frame = str(path)

    def _end_the_trace(self, last: TraceStep, error: str | None, failure: Failure) -> None:
        """Write what the worker would have: the end of its open wait, and the failure."""
        ended = max(round(self._ended - self._began, 4), last["time"])
        lines: list[dict[str, Any]] = []
        frame = {}
        if failure.frame:
            frame = {"frame": f"{self._number}.0"}
            lines.append({"kind": "frame", **frame, "path": Path(failure.frame).name})
        if last.get("open"):
            lines.append(
                last
                | frame
                | {"seconds": round(ended - last["time"], 4), "open": False, "capture": -1}
            )
        step = {"kind": "failure", "what": error, "time": ended, "seconds": 0, "ok": False}
        where = failure.model_dump(include={"file", "line", "source"})
        lines.append(step | {"phase": self._record.phase, "capture": -1} | where | frame)
        with (self._folder / TRACE).open("ab") as file:
            file.write(
                b"\n" + b"".join(map(encode_line, mask_document(lines)))
            )  # its last line may be cut short


def _place_in_stack_dump(output: bytes) -> Failure:
    in_python = output.decode(errors="replace").rsplit("'s C stack trace", 1)[0]
    _, _, main_thread = in_python.rpartition("(most recent call first)")
    for escaped, line in _STACK_LINE.findall(main_thread):  # that thread is dumped last
        # faulthandler writes other characters than ASCII as escapes.
        file = re.sub(r"\\(u[0-9a-f]{4}|x[89a-f][0-9a-f])", _unescape, escaped)
        if is_project_file(file):
            return Failure(file=file, line=int(line), source=_source_line(file, int(line)))
    return Failure()


def _source_line(file: str, number: int) -> str:
    with contextlib.suppress(OSError, SyntaxError, ValueError, IndexError):
        return shorten(quotable_lines(Path(file).read_bytes())[number - 1].strip(), 300)
    return ""


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16))
