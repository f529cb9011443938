"""The Windows device: a list of capture methods, and one input method."""

import contextlib
import re
import sys
import time
from collections.abc import Callable, Iterator
from itertools import takewhile

assert sys.platform == "win32"

import cv2
import win32con
import win32gui

from ok_protocol.masking import mask
from ok_protocol.settings import Target
from ok_worker.box import Box, Image, whole
from ok_worker.devices.clipboard import Clipboard
from ok_worker.devices.desktop import Desktop, Hidden, Switch, Typist, despite_closing_windows
from ok_worker.devices.device import Capture, DeviceOptions, Window
from ok_worker.devices.keys import TYPED_AS_KEYS
from ok_worker.devices.layout import Layout
from ok_worker.devices.windows import ime, input_method, sendinput, system
from ok_worker.devices.windows.background import (
    PointerFollowingInput,
    PostedInput,
    post_activation,
    posted,
)
from ok_worker.devices.windows.capture import CaptureMethod, capture_methods
from ok_worker.devices.windows.clipboard import WindowsClipboard
from ok_worker.devices.windows.foreground import ForegroundInput
from ok_worker.devices.windows.window_order import NotResponding, WindowOrder, look_around, name_of
from ok_worker.errors import CaptureException, DisplayError, InputError

system.become_dpi_aware()  # before mss settles it, and before any geometry is read

_POLL_SHARE = 0.03  # of one core, while waiting on a still screen
_BETWEEN_CHARACTERS = 0.025  # Windows 11's Notepad garbles those that are under 20 ms apart
_PASTED_FROM = 200  # characters in one line; typing them would take 5 s
_TO_PASTE = 3
_TO_COME_FORWARD, _TO_REDRAW = 0.5, 0.1
_HANGS_FOR = 60


class WindowsDevice(Desktop):
    """Finds windows and watches for changes. Its methods, chosen by the config, do the rest."""

    _activation = 0.2

    def __init__(self, target: Target, options: DeviceOptions) -> None:
        super().__init__(target, options)
        self._methods = capture_methods(target.capture_method, self._survey)
        posting = PointerFollowingInput if target.interaction[:1] == ["Genshin"] else PostedInput
        self._input = (posting if target.in_background else ForegroundInput)(
            self._layout, self._held
        )
        self._last: tuple[Layout, CaptureMethod, Image] | None = None
        self._next_poll = self._typed_at = self._raised_at = 0.0

    def windows(self) -> list[Window]:
        found = []
        for handle in system.shown_windows():
            with contextlib.suppress(system.WinError):  # it closed as we looked
                style = win32gui.GetWindowLong(handle, win32con.GWL_EXSTYLE)
                window, tool = system.describe(handle), style & win32con.WS_EX_TOOLWINDOW
                real = window.window_class != system.GHOST_CLASS and not system.is_cloaked(handle)
                if real and (window.title or not tool):
                    found += [window] if system.window_place(handle).area() > 1 else []
        return found

    def wait_for_change(self, seconds: float, region: Box | None) -> bool:
        # Windows tells nobody when a window is drawn on, so look, and rest in proportion.
        due = self._next_poll - time.perf_counter()
        time.sleep(max(min(due, seconds), 0))
        if due > seconds:
            return False
        began = time.perf_counter()
        try:
            return self._differs(region)
        except CaptureException, system.WinError:
            return True
        finally:
            cost = time.perf_counter() - began
            self._next_poll = began + min(max(cost / _POLL_SHARE, 0.012), 0.25)

    def button(self, name: str, down: bool) -> None:
        if not down and (held := self._held.get(f"{name} button")):
            self._input.before_release(held)
        super().button(name, down)
        if not (down or any(each.endswith(" button") for each in self._held)):
            self._input.after_click()

    def key(self, name: str, down: bool) -> None:
        if down and len(name) == 1 and not (self._target.in_background or "IME" in self._held):
            self._close_ime()
        super().key(name, down)
        if not down:
            self._input.after_key(name)

    def type_text(self, text: str) -> None:
        has_secret = mask(text) != text  # any program can read the clipboard
        if self._target.in_background or len(text) < _PASTED_FROM or has_secret:
            return super().type_text(text)
        for piece in re.split("([\n\t])", text):
            if len(piece) < _PASTED_FROM or not self._paste_text(piece):
                super().type_text(piece)
        return None

    def describe(self) -> dict[str, str]:
        window = self._layout().panes[0].window or win32gui.GetForegroundWindow()
        passed = takewhile(lambda each: not self._last or each is not self._last[1], self._methods)
        return {
            "layout": f"{system.layout_of(window) & 0xFFFFFFFF:08X}",
            "IME": "open" if ime.is_open(window) or "IME" in self._held else "closed",
            "scaling": f"{system.monitor_dpi(window) / 96:.0%}",
            "passed over": "; ".join(f"{each.name} {each.trouble}" for each in passed),
        }

    def _paste_text(self, text: str) -> bool:
        """Return False, having sent nothing, if the target's request for `text` would not be seen."""
        self.bring_forward()
        with (clipboard := self.clipboard()).set_temporarily(text), contextlib.ExitStack() as held:
            self._options.rest(_TO_REDRAW)  # for programs that read each new clipboard
            if clipboard.is_cached:
                return False
            for name in ("ctrl", "v"):
                self.key(name, True)
                held.callback(self.key, name, False)
            held.close()
            deadline = time.monotonic() + _TO_PASTE
            while not clipboard.count_requests():
                if time.monotonic() > deadline:
                    raise InputError(
                        "Long text is pasted, and the target did not take Ctrl+V. "
                        f"Type it in pieces of under {_PASTED_FROM} characters."
                    )
                self._options.rest(0.01)
            self._options.rest(_TO_REDRAW)  # it may ask once for the length, and again for the text
        return True

    def _close_ime(self) -> None:
        """It counts as held, so it is opened again however the run ends."""
        self.bring_forward()
        if ime.is_open(window := win32gui.GetForegroundWindow()):
            self._press("IME", [["ime", window]])
            if ime.is_open(window):
                self._release("IME")
                raise InputError(
                    "The target's input method would take the key, and will not close. "
                    "Switch the target to an English keyboard."
                )

    def resize(self, width: int, height: int) -> None:
        if window := self.current():
            if win32gui.GetWindowPlacement(window.id)[1] != win32con.SW_SHOWNORMAL:
                win32gui.ShowWindow(window.id, win32con.SW_SHOWNOACTIVATE)
            outer, client = system.window_place(window.id), self._layout().client
            size = width + outer.width - client.width, height + outer.height - client.height
            monitor = system.monitor_of(window.id)
            corner = outer if monitor.contains(Box(client.x, client.y, width, height)) else monitor
            keep = win32con.SWP_NOZORDER | win32con.SWP_NOACTIVATE
            win32gui.SetWindowPos(window.id, 0, corner.x, corner.y, *size, keep)

    def room(self) -> tuple[int, int]:
        layout = self._layout()
        handle, client = layout.panes[0].window, layout.client
        outer, monitor = system.window_place(handle), system.monitor_of(handle)
        return (
            monitor.width - outer.width + client.width,
            monitor.height - outer.height + client.height,
        )

    def in_front(self) -> bool:
        own = [pane.window for pane in self._input_layout().panes]
        return own == [0] or win32gui.GetForegroundWindow() in own

    def bring_to_front(self) -> None:
        if self._target.in_background and (window := self.current()):
            ForegroundInput(self._layout, self._held).bring_up(window)
        self.bring_forward()

    def activate(self, active: bool) -> None:
        if window := self.current():
            post_activation(window.id, active)

    def post(self, message: int, wparam: int, lparam: int, window: int | None) -> None:
        own = [pane.window for pane in self._input_layout().panes]
        if system.top_level(handle := window or own[0]) not in own or not handle:
            raise InputError(
                f"The window {handle} is not the target's, so nothing was posted to it."
            )
        self._send(posted(handle, [[message, wparam, lparam]]), True)

    def move_by(self, across: int, down: int) -> None:
        with self._turn():
            if not self.in_front():  # it would move the mouse under whatever the person is doing
                self.bring_to_front()
            if not self.in_front():
                raise InputError("The target is not in front, so it would not see the mouse move.")
            sendinput.move_by(across, down)

    def ask_to_close(self) -> None:
        if self.current():
            self.post(win32con.WM_CLOSE, 0, 0, None)

    def _open_clipboard(self) -> Clipboard:
        return WindowsClipboard(self._pid)

    def close(self) -> None:
        super().close()
        for method in self._methods:
            method.close()

    def _capture(self) -> Capture:
        if system.desktop_is_locked():
            raise DisplayError(system.LOCKED)
        order, found = self._uncovered(self._survey()), None
        if (
            order.cover
            and system.sleeps_when_covered(order.layout.panes[0].window)
            and order.buried
        ):
            raise Hidden(
                "The target stops drawing while other windows hide all of it. Uncover a part, or "
                "start it with --disable-backgrounding-occluded-windows"
            )
        for method in self._methods:
            if (pixels := method.capture(order)) is not None:
                found = order.layout, method, pixels
                # The screen is black for full-screen DirectX, so then the next method is tried.
                if pixels[::32].any() or pixels.any():
                    break
        if found:
            self._last = found
            return order.layout.capture_of(found[2])
        tried = f"None of these gave a picture: {', '.join(each.name for each in self._methods)}."
        if not system.on_a_monitor(order.layout.client):
            raise CaptureException(f"The target is partly off the screen. Move it. {tried}")
        cause = f"is covered by {name_of(order.cover)}" if order.cover else "keeps moving"
        raise Hidden(f"{tried} The target {cause}")

    def _uncovered(self, order: WindowOrder) -> WindowOrder:
        """A covered window may have stopped drawing, and input would raise it anyway."""
        resting = time.monotonic() - self._raised_at < 4 * _TO_COME_FORWARD  # it stays covered
        if order.cover and self._may_raise and not (self._target.in_background or resting):
            with self._turn():
                self._raise()
            deadline = time.monotonic() + _TO_COME_FORWARD
            while self._survey().cover and time.monotonic() < deadline:
                time.sleep(0.01)
            time.sleep(_TO_REDRAW)
            if (order := self._survey()).cover:
                self._raised_at = time.monotonic()
        return order

    def _differs(self, region: Box | None) -> bool:
        if not self._last:
            return True
        (layout, method, before), order = self._last, self._survey()
        if order.layout.panes != layout.panes:
            return True
        part = (region or whole(before)).intersection(whole(before)) or whole(before)
        if len(layout.panes) == 1:
            now = method.sample(order, part.copy(layout.client.x, layout.client.y))
        elif (now := method.capture(order)) is not None:
            now = part.crop_frame(now)
        return now is None or cv2.norm(now, part.crop_frame(before), cv2.NORM_INF) > 0

    def _exists(self, window: Window) -> bool:
        with contextlib.suppress(system.WinError):
            visible = win32gui.IsWindowVisible(window.id)
            return bool(visible) and system.pid_of(window.id) == window.pid
        return False

    def _layout(self) -> Layout:
        return self._survey().layout

    def _survey(self) -> WindowOrder:
        def look() -> WindowOrder:
            return look_around(self.current(), self._target.top_hwnd_class)

        deadline = time.monotonic() + _HANGS_FOR * self._may_raise
        while time.monotonic() < deadline:
            with contextlib.suppress(NotResponding):
                return despite_closing_windows(look, system.WinError)
            self._options.rest(0.1)
        return despite_closing_windows(look, system.WinError)

    @contextlib.contextmanager
    def _typing(self, text: str) -> Iterator[Typist]:
        def prepare(index: int) -> Callable[[], None]:
            if not self._target.in_background:
                time.sleep(max(self._typed_at + _BETWEEN_CHARACTERS - time.perf_counter(), 0))
            return lambda: self._type(text[index])

        yield prepare

    def _type(self, character: str) -> None:
        if character in "\n\t":
            self.key(TYPED_AS_KEYS[character], True)
            self.key(TYPED_AS_KEYS[character], False)
        else:
            self._send(self._input.character_switch(character), True)
        self._typed_at = time.perf_counter()

    def _confirm_typing(self) -> None:
        # Windows cannot hold the focus for us, so a key that it moved away from is a failure.
        with self._reaching("Keys", self._has_the_keys, may_raise=False):
            pass

    def _send(self, switch: Switch, down: bool) -> None:
        input_method.send(switch, down)

    def _raise(self) -> None:
        if self._window:
            self._input.bring_up(self._window)

    def _in_the_way(self, x: int, y: int) -> str | None:
        return self._input.in_the_way(x, y)

    def wait_until_responsive(self, timeout: float) -> None:
        if self._window:
            arguments = win32con.WM_NULL, 0, 0, win32con.SMTO_NORMAL, round(timeout * 1000), None
            system.user32.SendMessageTimeoutW(self._window.id, *arguments)

    def _list_key_windows(self) -> set[int]:
        return set() if self._target.in_background else {win32gui.GetForegroundWindow()}

    def _has_the_keys(self) -> str | None:
        return self._input.has_the_keys()

    def _pointer_on_screen(self) -> tuple[int, int]:
        return self._input.pointer()

    def _move_on_screen(self, x: int, y: int) -> None:
        self._input.move(x, y)

    def _return_pointer(self, x: int, y: int) -> None:
        self._input.put_pointer_back(x, y)

    def _turn_wheel(self, notches: int) -> None:
        self._input.turn_wheel(notches)

    def _button_switch(self, name: str) -> Switch:
        return self._input.button_switch(name)

    def _key_switches(self, name: str) -> list[Switch]:
        return self._input.key_switches(name, self._window)
