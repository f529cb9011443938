"""Running today's task code against the frames that a run recorded."""

import contextlib
import importlib
import json
import math
import os
import runpy
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ok_protocol.errors import Code, Refusal
from ok_protocol.masking import MASK, mask_document
from ok_protocol.recordings import Recording, read_recording
from ok_protocol.runs import RunRecord, explain
from ok_protocol.trace import SentInput, TraceStep
from ok_worker.context.interaction import LONG_PRESS
from ok_worker.context.trace import Trace
from ok_worker.devices.device import Capture
from ok_worker.devices.images import GLANCE, Still
from ok_worker.jobs.evidence import examine
from ok_worker.loading import lifecycle
from ok_worker.loading.background import BackgroundMonitor
from ok_worker.loading.failures import brief
from ok_worker.task.base import BaseTask
from ok_worker.testing.answers import RecordedAnswers
from ok_worker.testing.harness import Harness
from ok_worker.vision.images import read_image

_SAME_PLACE = 3  # pixels
_TIME_TO_SPARE = 600  # seconds past the recording, after which a task is going round in circles


@dataclass(frozen=True)
class Replayed:
    same: bool
    inputs: int  # how many matched
    message: str


class _Diverged(BaseException):
    """Not an Exception, so that the task cannot catch it."""


class _Player:
    """Shows the frames that came between two inputs, and moves on when the next input matches."""

    def __init__(self, harness: Harness, recording: Recording) -> None:
        self.sent = 0
        self.compares_text = True
        steps = [step for step in recording.steps if not step.get("inner")]
        self.expected = [step for step in steps if step["kind"] == "input"]
        self._answers = harness.executor.answers = RecordedAnswers()
        self._stretches: list[list[TraceStep]] = [[]]  # each ends with an input
        self._harness, self._folder, self._traced = harness, recording.folder, recording.traced
        self._deadline = recording.steps[-1]["time"] + _TIME_TO_SPARE
        # Between inputs, a step for each capture that was used.
        self._views: list[dict[int, TraceStep]] = [{}]
        before_input = -1
        for step in steps:
            self._stretches[-1].append(step)
            if "frame" in step and step["capture"] > before_input:
                self._views[-1].setdefault(step["capture"], step)
            if step["kind"] == "input":
                self._views.append({})
                self._stretches.append([])
                before_input = step["capture"]
        self._show(next((views for views in self._views if views), {}))

    def on_step(self, step: TraceStep) -> None:
        if step["time"] > self._deadline:
            raise _Diverged(f"After input {self.sent} the task keeps waiting{_at(step)}.")
        if step["kind"] != "input":
            return
        if self.sent == len(self.expected):
            raise _Diverged(f"Input {self.sent + 1} is new: {step['what']}{_at(step)}.")
        recorded = self.expected[self.sent]
        compared = recorded["input"].copy()
        if not self.compares_text:
            compared.pop("length", None)
            compared.pop("check", None)
        if not _same_input(compared, mask_document(step["input"])):
            raise _Diverged(
                f"Input {self.sent + 1} differs.\n  recorded: {recorded['what']}{_at(recorded)}"
                f"\n  now:      {step['what']}{_at(step)}"
            )
        self.sent += 1
        self._show(self._views[self.sent])

    def _show(self, views: dict[int, TraceStep]) -> None:
        self._answers.play(self._stretches[self.sent])
        stills = []
        since = self.expected[self.sent - 1]["time"] if self.sent else 0
        for step in views.values():
            if not (frame := self._traced.frames.get(step["frame"])):
                cause = " ".join(self._traced.losses) or "Its worker was killed, or its disk full."
                raise Refusal(
                    Code.BAD_FILE,
                    f"The trace lacks the frame for {step['what']}{_at(step)}. {cause} "
                    "Record a shorter run.",
                )
            waited = step["seconds"] if step["kind"] == "wait" else 0
            lasts = math.inf if step["kind"] == "wait" and not step["ok"] else waited + GLANCE
            width, height = frame["client"]
            capture = Capture(read_image(self._folder / frame["path"]), (width, height))
            stills.append(Still(capture, lasts, step["time"] + waited - since))
        self._harness.device.show(stills)


def replay(
    recording: str | os.PathLike[str],
    *,
    attempt: int = 1,
    config: str | None = None,
    root: str | os.PathLike[str] = ".",
) -> Replayed:
    """Replay a run's folder, or a copy that `ok replay RUN --save` made."""
    opened = read_recording(Path(root, recording).resolve(), Path(root).resolve(), attempt)
    record, start = opened.record, opened.steps[0]
    with contextlib.closing(Harness(config, root)) as harness:
        player = _Player(harness, opened)
        harness.executor.activity.trace = Trace(player.on_step, takes_typed_text=True)
        # The pointer was not recorded, so it is on nothing until the task moves it.
        harness.device.move(-1, -1)
        try:
            recorded = start["options"] | {k: v for k, v in record.params.items() if v != MASK}
            player.compares_text = set(start["withheld"]) <= recorded.keys()
            task = harness.recorded_task(_task_class(harness.root, record), recorded)
            monitor = BackgroundMonitor(harness.executor)
            try:
                with monitor.install_hooks():
                    lifecycle.perform(harness.executor, task, hooks=start["hooks"])
                    monitor.raise_first_error()
            finally:
                if not record.task_id:
                    task.on_destroy()
        except _Diverged as divergence:
            return Replayed(False, player.sent, str(divergence))
        except Refusal:
            raise
        except Exception as error:  # noqa: BLE001 (project code)
            why = explain(brief(error), examine(harness.executor, error, None))
            return Replayed(
                False, player.sent, f"After input {player.sent} the task failed.\n{why}"
            )
    if missing := player.expected[player.sent :]:
        left_out = f"{missing[0]['what']}{_at(missing[0])}"
        return Replayed(False, player.sent, f"Input {player.sent + 1} was not sent: {left_out}.")
    return Replayed(True, player.sent, f"The task sent the same {player.sent} inputs, and passed.")


def assert_replays(recording: str | os.PathLike[str], **options: Any) -> None:
    """Fail unless the task, given a recording's frames, sends its input again and passes.

    `assert_replays("tests/recordings/enable_option")`
    """
    __tracebackhide__ = True
    result = replay(recording, **options)
    if not result.same:
        raise AssertionError(result.message)


def _task_class(root: Path, record: RunRecord) -> type[BaseTask]:
    if record.task_id:
        module, _, name = record.task_id.rpartition(".")
        cls: type[BaseTask] = getattr(importlib.import_module(module), name)
        return cls
    path = root / (record.file_path or "")
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    return lifecycle.task_class(runpy.run_path(str(path)))


def _same_input(one: SentInput, other: SentInput) -> bool:
    recorded: dict[str, Any] = {"held": LONG_PRESS, **one}
    now: dict[str, Any] = {"held": LONG_PRESS, **other}

    def same(key: str) -> bool:
        if key in ("at", "to"):
            return math.dist(recorded[key], now[key]) <= _SAME_PLACE
        if key == "held":
            return math.isclose(recorded[key], now[key], rel_tol=0.5)
        return bool(recorded[key] == now[key])

    only_now = now.keys() - recorded.keys() - {"text", "length", "check"}
    return recorded.keys() <= now.keys() and not only_now and all(map(same, recorded))


def _at(step: TraceStep) -> str:
    return f" ({Path(step['file']).name}:{step['line']})"


def main() -> None:
    """`ok replay` runs this in a process of its own, as the supervisor imports no project code."""
    answer: dict[str, Any]
    with contextlib.redirect_stdout(sys.stderr):
        try:
            answer = asdict(replay(**json.loads(sys.argv[1])))
        except Refusal as refusal:
            answer = {"code": refusal.code, "message": refusal.message}
    print(f"\n{json.dumps(answer)}")


if __name__ == "__main__":
    main()
