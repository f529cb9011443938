"""Input as posted messages, which leave the user's mouse and focus alone."""

import contextlib
import ctypes
import sys
import time
from ctypes import wintypes

assert sys.platform == "win32"

import win32con
import win32gui

from ok_worker.box import Box
from ok_worker.devices.desktop import Switch
from ok_worker.devices.device import Window
from ok_worker.devices.keys import either_side, key_lparam
from ok_worker.devices.windows import sendinput, system
from ok_worker.devices.windows.input_method import InputMethod, send
from ok_worker.devices.windows.sendinput import utf16_units
from ok_worker.errors import CaptureException, InputError

Message = list[int]  # its number, wParam and lParam

_BUTTONS = {  # a release is its press plus one, and a double click plus two
    "left": (win32con.WM_LBUTTONDOWN, win32con.MK_LBUTTON),
    "middle": (win32con.WM_MBUTTONDOWN, win32con.MK_MBUTTON),
    "right": (win32con.WM_RBUTTONDOWN, win32con.MK_RBUTTON),
}
_CHORD_KEYS = {"ctrl", "rctrl", "alt", "ralt", "win"}
_SHIFTS = {"shift", "rshift"}
_MODIFIER_FLAGS = {win32con.MK_SHIFT: _SHIFTS, win32con.MK_CONTROL: {"ctrl", "rctrl"}}
_DOUBLE_CLICK = 0.25
_FOCUS_MOVES = 0.1
_TO_NOTICE = 0.01  # for a game to act on an activation, or on a move before its press
_STAYS_ACTIVE = 0.05


class _ThreadInfo(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("flags", wintypes.DWORD),
        ("active", wintypes.HWND),
        ("focus", wintypes.HWND),
        ("others", wintypes.HWND * 4),
        ("caret", wintypes.RECT),
    )


class PostedInput(InputMethod):
    """Keeps a pointer of its own, and posts to the control under that or with the focus."""

    _offset = (0, 0)  # of our own pointer, from the client area
    _clicked = 0
    _activated = 0, 0.0
    _last_click: tuple[object, float] = None, 0

    def turn_wheel(self, notches: int) -> None:
        delta = win32con.WHEEL_DELTA * notches
        message = [
            win32con.WM_MOUSEWHEEL,
            _pair(self._held_flags(), delta),
            _pair(*self.pointer()),
        ]
        send(posted(self._under_pointer()[0], [message]), True)

    def put_pointer_back(self, x: int, y: int) -> None:
        client = self._layout().client
        self._offset = x - client.x, y - client.y

    def bring_up(self, window: Window) -> None:
        if win32gui.IsIconic(window.id):
            system.user32.ShowWindowAsync(window.id, win32con.SW_SHOWNOACTIVATE)

    def in_the_way(self, x: int, y: int) -> str | None:
        return self._unreachable(self._window_at(x, y))

    def has_the_keys(self) -> str | None:
        return self._unreachable(system.top_level(self._focus()))

    def pointer(self) -> tuple[int, int]:
        client = self._layout().client
        return client.x + self._offset[0], client.y + self._offset[1]

    def move(self, x: int, y: int) -> None:
        self.put_pointer_back(x, y)
        handle, point = self._under_pointer()
        self._activate(handle)
        send(posted(handle, [[win32con.WM_MOUSEMOVE, self._held_flags(), point]]), True)

    def before_release(self, switches: list[Switch]) -> None:
        """A drag ends where the pointer now is."""
        handle, releases = switches[0][1], switches[0][4]
        with contextlib.suppress(CaptureException, system.WinError):  # it may have closed
            releases[0][2] = _pair(*win32gui.ScreenToClient(handle, self.pointer()))

    def after_key(self, name: str) -> None:
        if name in ("tab", "enter"):
            time.sleep(_FOCUS_MOVES)  # or the next key would be posted to the control that it left

    def button_switch(self, name: str) -> Switch:
        self._clicked, point = self._under_pointer()
        self._activate(self._clicked)
        time.sleep(_TO_NOTICE)
        (press, flag), others = _BUTTONS[name], self._held_flags()
        # Windows makes a double click only of real presses.
        click, now = (self._clicked, name, point), time.monotonic()
        double = click == self._last_click[0] and now - self._last_click[1] < _DOUBLE_CLICK
        double = (
            double
            and win32gui.GetClassLong(self._clicked, win32con.GCL_STYLE) & win32con.CS_DBLCLKS
        )
        self._last_click = (None if double else click), now
        return posted(
            self._clicked,
            [[press + 2 * bool(double), others | flag, point]],
            [[press + 1, others, point]],
        )

    def character_switch(self, character: str) -> Switch:
        self._activate(focus := self._focus())
        return posted(focus, [[win32con.WM_CHAR, unit, 1] for unit in utf16_units(character)])

    def key_switches(self, name: str, window: Window | None) -> list[Switch]:
        shifted = _SHIFTS & self._held.keys() and len(name) > 1 and name not in _SHIFTS
        if shifted or _CHORD_KEYS & self._held.keys():
            raise InputError(
                "Applications read modifiers from the real keyboard, so a posted chord would "
                "type a plain key. Click the command, or set 'interaction' to 'PyDirect'."
            )
        if _SHIFTS & self._held.keys() and len(name) == 1:
            if not name.isalpha():
                raise InputError("A posted Shift changes no key. Type the character that you want.")
            return [self.character_switch(name.upper())]
        switches = super().key_switches(name, window)
        if len(switches) > 1 or switches[0][0] != "key":  # a posted Shift would be ignored too
            return [self.character_switch(name)]
        _, virtual_key, scan_code = switches[0]
        virtual_key = either_side(virtual_key)
        press = [win32con.WM_KEYDOWN, virtual_key, key_lparam(scan_code, up=False)]
        release = [win32con.WM_KEYUP, virtual_key, key_lparam(scan_code, up=True)]
        self._activate(focus := self._focus())
        return [posted(focus, [press], [release])]

    def _activate(self, handle: int) -> None:
        """A game ignores posted input until it is told that it is active."""
        window, (last, at) = system.top_level(handle), self._activated
        if window != last or time.monotonic() - at > _STAYS_ACTIVE:
            post_activation(window, True)
            time.sleep(_TO_NOTICE)
        self._activated = window, time.monotonic()

    def _held_flags(self) -> int:
        """The buttons and modifiers that we hold, as a mouse message carries them."""
        flags = [flag for name, (_, flag) in _BUTTONS.items() if f"{name} button" in self._held]
        flags += [flag for flag, names in _MODIFIER_FLAGS.items() if names & self._held.keys()]
        return sum(flags)

    def _window_at(self, x: int, y: int) -> int:
        panes = self._layout().panes
        return next(
            (p for p in reversed(panes) if p.on_screen.contains(Box(x, y))), panes[0]
        ).window

    def _under_pointer(self) -> tuple[int, int]:
        """The innermost control at our pointer, and the pointer's place in it as an lParam."""
        point = self.pointer()
        handle = self._window_at(*point)
        if not ((client := system.client_place(handle)) and client.contains(Box(*point))):
            raise InputError(
                "A title bar or border takes no posted click. Send the key esc instead."
            )
        handle = _innermost(handle, point)
        return handle, _pair(*win32gui.ScreenToClient(handle, point))

    def _focus(self) -> int:
        """The control that gets keys. A window in the background has no focus of its own."""
        panes = self._layout().panes
        front = next((p for p in reversed(panes) if win32gui.GetWindowText(p.window)), panes[0])
        info = _ThreadInfo(size=ctypes.sizeof(_ThreadInfo))
        system.user32.GetGUIThreadInfo(system.thread_of(front.window), ctypes.byref(info))
        for handle in (info.focus, self._clicked):
            if handle and system.top_level(handle) == front.window:
                return int(handle)
        return _innermost(front.window, front.on_screen.center())


class PointerFollowingInput(PostedInput):
    """For a game that takes posted clicks, and asks Windows where they are.

    The real pointer goes to the place for as long as a click lasts. It presses nothing.
    """

    _came_from: tuple[int, int] | None = None

    def move(self, x: int, y: int) -> None:
        self._came_from = self._came_from or win32gui.GetCursorPos()
        sendinput.move(x, y)
        super().move(x, y)

    def turn_wheel(self, notches: int) -> None:
        super().turn_wheel(notches)
        self.after_click()

    def after_click(self) -> None:
        came_from, self._came_from = self._came_from, None
        if came_from and win32gui.GetForegroundWindow() != self._layout().panes[0].window:
            time.sleep(2 * _TO_NOTICE)
            sendinput.move(*came_from)


def post_activation(window: int, active: bool) -> None:
    state = win32con.WA_ACTIVE if active else win32con.WA_INACTIVE
    send(posted(window, [[win32con.WM_ACTIVATE, state, 0]]), True)


def _innermost(handle: int, point: tuple[int, int]) -> int:
    while True:
        # Unlike ChildWindowFromPoint, this looks through a group box to the controls in it.
        inside = wintypes.POINT(*win32gui.ScreenToClient(handle, point))
        child = system.user32.RealChildWindowFromPoint(handle, inside)
        if not child or child == handle:
            return handle
        handle = child


def posted(handle: int, presses: list[Message], releases: list[Message] | None = None) -> Switch:
    return ["post", handle, system.pid_of(handle), presses, releases or []]


def _pair(low: int, high: int) -> int:
    return low & 0xFFFF | (high & 0xFFFF) << 16
