"""Gestures as a device's presses and moves. All of a task's input goes through one of these.

A project may name a subclass as `windows.interaction`, so the methods have ok-script's signatures.
"""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from ok_worker.context.target_window import TargetCapture, TargetWindow
from ok_worker.devices import keys

if TYPE_CHECKING:
    from ok_worker.context.task_context import TaskContext


LONG_PRESS = 0.25
_SWIPE_STEP = 0.01
_HERE = (-1, -1)  # as a position: wherever the pointer is


class BaseInteraction:
    """`executor.interaction`. Positions are pixels of the client area, and times are seconds."""

    kind = "PyDirect"  # what the config would call it

    def __init__(self, capture: TargetCapture, hwnd_window: TargetWindow | None = None) -> None:
        self.capture, self.hwnd_window = capture, hwnd_window or capture.hwnd_window

    @property
    def _context(self) -> TaskContext:
        return self.capture.context

    def move(self, x: int, y: int) -> None:
        with self._context.sending() as device:
            device.move(x, y)

    def move_mouse_relative(self, dx: int, dy: int) -> None:
        with self._context.sending() as device:
            device.move_by(dx, dy)

    def click(
        self,
        x: int = -1,
        y: int = -1,
        move_back: bool = False,
        name: str | None = None,
        down_time: float = 0.01,
        move: bool = True,
        key: str = "left",
    ) -> None:
        with self._context.sending() as device:
            origin = device.pointer() if move_back or not move else None
            if (x, y) != _HERE:
                device.move(x, y)
            device.button(key, True)
            try:
                self._context.rest(down_time)
            finally:
                device.button(key, False)
            if origin:
                device.put_pointer_back(*origin)

    def mouse_down(
        self, x: int = -1, y: int = -1, name: str | None = None, key: str = "left"
    ) -> None:
        with self._context.sending() as device:
            if (x, y) != _HERE:
                device.move(x, y)
            device.button(key, True)

    def mouse_up(self, key: str = "left") -> None:
        with self._context.sending(releases=True) as device:
            device.button(key, False)

    def scroll(self, x: int, y: int, scroll_amount: int) -> None:
        with self._context.sending() as device:
            device.move(x, y)
            device.scroll(scroll_amount)

    def swipe(
        self, x1: int, y1: int, x2: int, y2: int, duration: float = 0.5, settle_time: float = 0
    ) -> None:
        context = self._context
        with context.sending() as device:
            device.move(x1, y1)
            device.button("left", True)
            try:
                steps, began = max(round(duration / _SWIPE_STEP), 2), context.clock.now()
                for share in (step / steps for step in range(1, steps + 1)):
                    context.rest(began + duration * share - context.clock.now())
                    device.move(round(x1 + (x2 - x1) * share), round(y1 + (y2 - y1) * share))
                context.rest(settle_time)
            finally:
                device.button("left", False)

    def send_key(self, key: str, down_time: float = 0.02) -> None:
        context = self._context
        with context.sending():
            self.send_key_down(key)
            try:
                # One thread may walk for seconds while another clicks.
                with (
                    context.inputs.aside() if down_time >= LONG_PRESS else contextlib.nullcontext()
                ):
                    context.rest(down_time)
            finally:
                self.send_key_up(key)

    def send_key_down(self, key: str, activate: bool = True) -> None:
        with self._context.sending() as device:
            device.key(keys.canonical(key), True)

    def send_key_up(self, key: str) -> None:
        with self._context.sending(releases=True) as device:
            device.key(keys.canonical(key), False)

    def input_text(self, text: str, activate: bool = True) -> None:
        with self._context.sending() as device:
            device.type_text(text)

    def back(self) -> None:
        self.send_key("esc")

    def on_run(self) -> None:
        """Called before each run."""

    def on_destroy(self) -> None:
        """Called when the worker leaves."""


class PyDirectInteraction(BaseInteraction):
    """The real mouse and keyboard."""


class PynputInteraction(BaseInteraction):
    """The same as `PyDirectInteraction`."""

    kind = "Pynput"


class BrowserInteraction(BaseInteraction):
    """No target has one. It is here for tasks that ask `isinstance`."""

    kind = "Browser"


class _Posting(BaseInteraction):
    """What subclasses use to post Windows messages of their own."""

    @property
    def hwnd(self) -> int:
        return self.hwnd_window.hwnd

    def post(self, message: int, wParam: int = 0, lParam: int = 0, hwnd: int | None = None) -> None:
        with self._context.sending() as device:
            device.post(message, wParam, lParam, hwnd)

    def activate(self, hwnd: int | None = None) -> None:
        """Tell a window in the background that it is active. The focus stays where it is."""
        self._context.device.activate(True)

    def deactivate(self, hwnd: int | None = None) -> None:
        self._context.device.activate(False)

    def try_activate(self) -> None:
        self.activate()

    def move(self, x: int, y: int, down_btn: int = 0) -> None:
        super().move(x, y)

    def right_click(
        self, x: int = -1, y: int = -1, move_back: bool = False, name: str | None = None
    ) -> None:
        self.click(x, y, move_back, name, key="right")

    def update_mouse_pos(self, x: int, y: int, activate: bool = True) -> int:
        """The position as a mouse message's lParam."""
        if activate:
            self.try_activate()
        x, y = (self._context.device.pointer() or (0, 0)) if (x, y) == _HERE else (x, y)
        return x & 0xFFFF | (y & 0xFFFF) << 16

    def get_key_by_str(self, key: str) -> int:
        """A key's virtual-key code."""
        return keys.virtual_key(keys.canonical(key))

    def make_lparam(self, vk_code: int, is_up: bool = False) -> int:
        """The lParam of a key's message."""
        return keys.key_lparam(keys.scan_code(vk_code), is_up)


class PostMessageInteraction(_Posting):
    """Messages posted to the window, which may stay in the background."""

    kind = "PostMessage"


class ForegroundPostMessageInteraction(PostMessageInteraction):
    kind = "ForegroundPostMessage"


class GenshinInteraction(_Posting):
    """Posted messages, for a game that also reads where the real pointer is."""

    kind = "Genshin"

    def operate[T](self, fun: Callable[[], T], block: bool = False) -> T:
        """Call `fun`, with no other thread's input in between."""
        with self._context.sending():
            self.activate()
            return fun()

    # Inside `operate`, these are the same as the plain ones.
    do_click, do_scroll = BaseInteraction.click, BaseInteraction.scroll
    do_mouse_down, do_send_key = BaseInteraction.mouse_down, BaseInteraction.send_key
    do_send_key_down, do_send_key_up = BaseInteraction.send_key_down, BaseInteraction.send_key_up

    def do_mouse_up(self, x: int = -1, y: int = -1, key: str = "left") -> None:
        if (x, y) != _HERE:
            self.move(x, y)
        BaseInteraction.mouse_up(self, key)

    do_move_mouse_relative = BaseInteraction.move_mouse_relative


BY_KIND: dict[str, type[BaseInteraction]] = {
    each.kind: each
    for each in (
        PyDirectInteraction,
        PynputInteraction,
        PostMessageInteraction,
        ForegroundPostMessageInteraction,
        GenshinInteraction,
    )
}
