"""The task behind Take control: it sends a person's gestures, through the usual guards."""

from collections.abc import Callable
from typing import Any, cast

from pydantic import JsonValue

from ok_protocol.messages import RECORDING, Gesture, GesturesWanted, Request
from ok_worker.errors import CaptureException, DisplayError, InputError, suppress_missing_target
from ok_worker.recording.recorder import Recorder
from ok_worker.task.base import BaseTask


class Control(BaseTask):
    ask: Callable[[Request], JsonValue]
    records = False

    def run(self) -> dict[str, str] | None:
        recorder = Recorder(self) if self.records else None
        path = self.executor.activity.directory / RECORDING
        try:
            self._follow(recorder)
            if recorder:
                with suppress_missing_target():  # the last step may have closed it
                    recorder.finish()
        finally:
            if recorder:
                path.write_text(recorder.script.source, encoding="utf-8")
        return {"recording": str(path)} if recorder else None

    def _follow(self, recorder: Recorder | None) -> None:
        trouble = None
        while True:
            self.executor.check()
            asked = GesturesWanted(code=recorder.script.source if recorder else "", trouble=trouble)
            if (gestures := self.ask(asked)) is None:
                return
            try:
                for gesture in map(Gesture.model_validate, cast(list[Any], gestures)):
                    trouble = None
                    recorder.record(gesture, self._send) if recorder else self._send(gesture)
                self.executor.frames.take(patience=0)
                if recorder:
                    recorder.watch()
            except DisplayError:
                raise
            except (InputError, CaptureException, ValueError) as error:
                trouble = str(error)  # and what was to follow it is dropped

    def _send(self, gesture: Gesture) -> None:
        match gesture.kind:
            case "click":
                self.click(*gesture.at, key=gesture.button)
            case "double_click":
                self.double_click(*gesture.at)
            case "drag":
                self.swipe(*gesture.at, *gesture.to, duration=0.2)
            case "scroll":
                self.scroll(*gesture.at, gesture.count)
            case "key":
                self.send_key(gesture.text)
            case "type":
                self.input_text(gesture.text)
