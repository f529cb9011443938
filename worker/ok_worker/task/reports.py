"""The part of the task API that tells people what is going on."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ok_protocol.text import shorten
from ok_worker.box import Box, Image
from ok_worker.task.timing import TimeMethods
from ok_worker.vision.images import bgr

Images = Image | Sequence[Image] | None

_MAX_LOGGED_INFO_LENGTH = 1000  # a value that grows would otherwise make the log quadratic
_INFO_KEYS = {logging.INFO: "Log", logging.WARNING: "Warning", logging.ERROR: "Error"}


class ReportMethods(TimeMethods):
    """Logs, notifications, screenshots and the values that a task shows."""

    name: str
    info: dict[str, Any]

    def log_debug(
        self, message: object, notify: bool = False, images: Images = None, screenshot: bool = False
    ) -> None:
        """Like `log_info`, for details."""
        _report(self, logging.DEBUG, message, notify, images, screenshot)

    def log_info(
        self, message: object, notify: bool = False, images: Images = None, screenshot: bool = False
    ) -> None:
        """Write a line to the run's log: `self.log_info("Opening settings")`.

        `notify` also shows it in the console. `images`, and with `screenshot` the current frame,
        are saved with it.
        """
        _report(self, logging.INFO, message, notify, images, screenshot)

    def log_warning(
        self, message: object, notify: bool = False, images: Images = None, screenshot: bool = False
    ) -> None:
        """Like `log_info`, for something odd."""
        _report(self, logging.WARNING, message, notify, images, screenshot)

    def log_error(
        self,
        message: object,
        exception: BaseException | None = None,
        notify: bool = False,
        images: Images = None,
        screenshot: bool = False,
    ) -> None:
        """Like `log_info`, with the traceback of `exception`. It does not fail the run."""
        _report(self, logging.ERROR, message, notify, images, screenshot, exception)

    def notification(
        self,
        message: str,
        title: str | None = None,
        error: bool = False,
        tray: bool = False,
        show_tab: object = None,
        params: dict[str, object] | None = None,
        images: Images = None,
        screenshot: bool = False,
    ) -> None:
        """Show a message in the console, send it to the config's `notify`, and log it.

        `params` fill its `{fields}`."""
        message = self.executor.app.tr(message).format(**params) if params else message
        _report(self, logging.ERROR if error else logging.INFO, message, False, images, screenshot)
        self.executor.notify(title or self.name, str(message), error)

    def info_set(self, key: str, value: Any) -> None:
        """Show a value on the task's card, and log it: `self.info_set("Collected", 3)`."""
        self.info[key] = value
        _log(self, logging.INFO, shorten(f"{key}: {value}", _MAX_LOGGED_INFO_LENGTH))
        self.executor.on_task_change()

    def info_get(self, key: str, default: Any = None) -> Any:
        """A value that `info_set` set, or `default`."""
        return self.info.get(key, default)

    def info_incr(self, key: str, inc: float = 1) -> None:
        """Add to a number, which starts at 0."""
        self.info_set(key, self.info.get(key, 0) + inc)

    def info_add(self, key: str, count: float = 1) -> None:
        """The same as `info_incr`."""
        self.info_incr(key, count)

    def info_add_to_list(self, key: str, item: Any) -> None:
        """Add an item, or a list's items, to a list, which starts empty."""
        items = item if isinstance(item, list) else [item]
        if not isinstance(values := self.info.get(key, []), list):
            values = list(values)
        self.info[key] = values
        message = f"{key}: added {items}, which makes {len(values) + len(items)}"
        values.extend(items)
        _log(self, logging.INFO, shorten(message, _MAX_LOGGED_INFO_LENGTH))
        self.executor.on_task_change()

    def info_clear(self) -> None:
        """Remove every value."""
        self.info.clear()
        self.executor.on_task_change()


def save_picture(
    task: TimeMethods,
    name: str | None,
    image: Image | None,
    marks: Sequence[tuple[Box, str, str]] = (),
) -> Path:
    """Save a picture, or else the current frame, among the screenshots. Returns its path."""
    context = task.executor
    pixels = context.frame if image is None else bgr(image)
    client = context.frames.frame_of(pixels).client
    path = context.screenshots.save_image(name or type(task).__name__, pixels, client, marks)
    logging.getLogger("ok").info("Screenshot: %s", path)
    return path


def save_matches(task: TimeMethods, name: str, image: Image | None, found: Sequence[Box]) -> None:
    save_picture(task, name, image, [(box, "red", f"{box.confidence:.2f}") for box in found])


def _log(
    task: ReportMethods, level: int, message: object, exception: BaseException | None = None
) -> None:
    logging.getLogger(f"ok.{type(task).__name__}").log(level, "%s", message, exc_info=exception)
    text = shorten(str(message), 500)
    task.executor.record("log", text, frame=None, level=logging.getLevelName(level))


def _report(
    task: ReportMethods,
    level: int,
    message: object,
    notify: bool,
    images: Images,
    screenshot: bool,
    exception: BaseException | None = None,
) -> None:
    _log(task, level, message, exception)
    if key := _INFO_KEYS.get(level):
        task.info[key] = str(message)
        task.executor.on_task_change()
    for image in [images] if isinstance(images, np.ndarray) else images or []:
        save_picture(task, None, image)
    if screenshot:
        save_picture(task, None, None)
    if notify:
        task.executor.notify(task.name, str(message), level >= logging.ERROR)
