"""The target as ok-script's tasks hold it: `self.hwnd`, and `executor.method`."""

import contextlib
from typing import TYPE_CHECKING

from ok_worker.box import Image
from ok_worker.devices.device import Window
from ok_worker.errors import InputError, suppress_missing_target

if TYPE_CHECKING:
    from ok_worker.context.task_context import TaskContext


class TargetWindow:
    """The target's window. Each property is looked up when it is read."""

    def __init__(self, context: TaskContext) -> None:
        self._context = context

    @property
    def hwnd(self) -> int:
        """Its native handle; 0 if it is not open."""
        return window.id if (window := self._window()) else 0

    @property
    def hwnd_title(self) -> str:
        return window.title if (window := self._window()) else ""

    @property
    def exists(self) -> bool:
        return self._window() is not None

    @property
    def visible(self) -> bool:
        """Whether it is in front."""
        return self.is_foreground()

    @property
    def x(self) -> int:
        return self.get_abs_cords(0, 0)[0]

    @property
    def y(self) -> int:
        return self.get_abs_cords(0, 0)[1]

    @property
    def width(self) -> int:
        return self._size()[0]

    @property
    def height(self) -> int:
        return self._size()[1]

    def is_foreground(self) -> bool:
        with suppress_missing_target(), contextlib.suppress(InputError):
            return self.exists and self._context.device.in_front()
        return False

    def bring_to_front(self) -> None:
        with self._context.sending(has_effect=False) as device:
            device.bring_to_front()

    def get_abs_cords(self, x: float, y: float) -> tuple[int, int]:
        """Where a pixel of the client area is on screen."""
        left, top = anchor.origin if (anchor := self._context.device.anchor()) else (0, 0)
        return round(left + x), round(top + y)

    def _window(self) -> Window | None:
        with suppress_missing_target():
            return self._context.device.current()
        return None

    def _size(self) -> tuple[int, int]:
        with suppress_missing_target():
            anchor = self._context.device.anchor()
            if anchor and anchor.layers:
                return anchor.layers[0].shown.width, anchor.layers[0].shown.height
            return self._context.frames.current.client
        return 0, 0


class TargetCapture:
    """`executor.method`, from which an interaction is made."""

    def __init__(self, context: TaskContext) -> None:
        self.context, self.hwnd_window = context, TargetWindow(context)
        self.get_abs_cords = self.hwnd_window.get_abs_cords

    @property
    def width(self) -> int:
        return self.hwnd_window.width

    @property
    def height(self) -> int:
        return self.hwnd_window.height

    def get_frame(self) -> Image:
        return self.context.next_frame()

    def connected(self) -> bool:
        return self.width > 0

    def clickable(self) -> bool:
        return self.hwnd_window.visible
