"""The task context, with the names that ok-script's executor has."""

import threading
from dataclasses import dataclass
from typing import Any

from ok_worker.box import Image
from ok_worker.context.application import BaseScene
from ok_worker.context.global_options import GlobalOptions
from ok_worker.context.interaction import BaseInteraction
from ok_worker.context.language import Locale
from ok_worker.context.target_window import TargetCapture, TargetWindow
from ok_worker.context.task_context import TaskContext
from ok_worker.vision.images import bgr
from ok_worker.vision.ocr.reader import Reader


@dataclass(frozen=True)
class DeviceManager:
    """The holder of the window, capture and input objects."""

    executor: Executor

    @property
    def hwnd_window(self) -> TargetWindow:
        return self.executor.method.hwnd_window

    hwnd = hwnd_window

    @property
    def capture_method(self) -> TargetCapture:
        return self.executor.method

    @property
    def interaction(self) -> BaseInteraction:
        return self.executor.interaction

    @property
    def width(self) -> int:
        return self.hwnd_window.width

    @property
    def height(self) -> int:
        return self.hwnd_window.height


@dataclass(frozen=True)
class OcrEngine:
    """OCR of any picture, with results in the shape that PaddleOCR gives them."""

    reader: Reader

    def ocr(self, image: Image, **options: object) -> list[list[Any]]:
        """One page, as a list of `[four corners, (text, score)]`."""
        page = []
        for line in self.reader.read(bgr(image), "engine"):
            left, top, right, bottom = line.box.x, line.box.y, line.box.right, line.box.bottom
            corners = [[left, top], [right, top], [right, bottom], [left, bottom]]
            page.append([corners, (line.reading.text, line.reading.score)])
        return [page]


class Executor(TaskContext):
    """`self.executor`. It has no state of its own."""

    @property
    def scene(self) -> BaseScene | None:
        return self.app.scene

    @property
    def global_config(self) -> GlobalOptions:
        return self.app.global_config

    @property
    def exit_event(self) -> threading.Event:
        return self.app.exit_event

    @property
    def locale(self) -> Locale:
        return self.app.locale

    @property
    def debug(self) -> bool:
        return self.settings.debug

    @property
    def device_manager(self) -> DeviceManager:
        return DeviceManager(self)

    @property
    def paused(self) -> bool:
        return self.control.paused.is_set()

    @property
    def onetime_tasks(self) -> list[Any]:
        return [task for task in self.tasks if task not in self.trigger_tasks]

    @property
    def trigger_tasks(self) -> list[Any]:
        return [task for task in self.tasks if hasattr(task, "should_trigger")]

    def get_task_by_class_name(self, class_name: str) -> Any:
        return next((task for task in self.tasks if type(task).__name__ == class_name), None)

    def reset_scene(self, check_enabled: bool = True) -> None:
        """Make the next lookup capture a new frame."""
        self.frames.expire()

    def nullable_frame(self) -> Image | None:
        """The last frame, or None. It captures nothing."""
        return self.frames.latest.pixels.copy() if self.frames.latest else None

    def connected(self) -> bool:
        return self.method.connected()

    def ocr_lib(self, name: str = "default") -> OcrEngine:
        """Every name gives the one engine."""
        return OcrEngine(self.reader)

    def pause(self, task: object = None) -> None:
        """Hold the running task until a person resumes it."""
        self.control.pause()
        self.check()

    def start(self) -> None:
        """Resume after `pause`."""
        self.control.paused.clear()
