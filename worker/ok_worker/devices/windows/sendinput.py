"""Foreground input, through pydirectinput's SendInput binding.

Its own key and mouse functions are not called: they drop failures, lack the wheel, Unicode and
most extended keys, and reach only the primary monitor.
"""

import contextlib
import ctypes
import sys

assert sys.platform == "win32"

import pydirectinput as direct
import win32api
import win32con

from ok_worker.box import Box
from ok_worker.devices.windows import system
from ok_worker.errors import InputError

_MOUSE, _KEYBOARD = 0, 1
_UNICODE, _VIRTUAL_DESK = 0x0004, 0x4000
_BUTTONS = {
    "left": (direct.MOUSEEVENTF_LEFTUP, direct.MOUSEEVENTF_LEFTDOWN),
    "middle": (direct.MOUSEEVENTF_MIDDLEUP, direct.MOUSEEVENTF_MIDDLEDOWN),
    "right": (direct.MOUSEEVENTF_RIGHTUP, direct.MOUSEEVENTF_RIGHTDOWN),
}


def utf16_units(text: str) -> list[int]:
    return memoryview(text.encode("utf-16-le")).cast("H").tolist()


def normalised(x: int, y: int, screen: Box) -> tuple[int, int]:
    """The middle of a pixel, on the scale of 65,536 that spans all monitors."""
    return (
        ((x - screen.x) * 65536 + 32768) // screen.width,
        ((y - screen.y) * 65536 + 32768) // screen.height,
    )


def move(x: int, y: int, target: Box | None = None) -> None:
    """A `target` that holds the pointer has seen the move, though it puts the pointer back."""
    flags = direct.MOUSEEVENTF_MOVE | direct.MOUSEEVENTF_ABSOLUTE | _VIRTUAL_DESK
    _send(_mouse(flags, *normalised(x, y, system.virtual_screen())))
    with contextlib.suppress(system.WinError):
        if win32api.GetCursorPos() != (x, y):  # rounding, on monitors of mixed scale
            win32api.SetCursorPos((x, y))
        if win32api.GetCursorPos() == (x, y) or (target and system.holds_the_pointer(target)):
            return
    raise InputError(
        f"The pointer would not go to ({x}, {y}) on screen. Something holds it: "
        "a hand on the mouse, a program that has confined it, or a locked desktop."
    )


def move_by(across: int, down: int) -> None:
    _send(_mouse(direct.MOUSEEVENTF_MOVE, across, down))


def button(name: str, down: bool) -> None:
    _send(_mouse(_BUTTONS[name][down]))


def wheel(notches: int) -> None:
    _send(_mouse(win32con.MOUSEEVENTF_WHEEL, data=notches * win32con.WHEEL_DELTA))


def nudge() -> None:
    """An empty event. Only the sender of the latest input may choose the foreground window."""
    _send(_mouse(0))


def key(virtual_key: int, scan_code: int, down: bool) -> None:
    # By its scan code alone, a digit on the keypad would be Home or an arrow without Num Lock.
    by_scan_code = not win32con.VK_NUMPAD0 <= virtual_key <= win32con.VK_NUMPAD9
    flags = direct.KEYEVENTF_SCANCODE * by_scan_code
    flags |= direct.KEYEVENTF_EXTENDEDKEY * (scan_code > 0xFF)
    _send(_key(virtual_key, scan_code & 0xFF, flags, down))


def character(text: str) -> None:
    _send(*(_key(0, unit, _UNICODE, down) for unit in utf16_units(text) for down in (True, False)))


def _mouse(flags: int, x: int = 0, y: int = 0, data: int = 0) -> object:
    return direct.Input(_MOUSE, direct.Input_I(mi=direct.MouseInput(x, y, data, flags, 0, None)))


def _key(virtual_key: int, scan_code: int, flags: int, down: bool) -> object:
    flags |= direct.KEYEVENTF_KEYUP * (not down)
    return direct.Input(
        _KEYBOARD, direct.Input_I(ki=direct.KeyBdInput(virtual_key, scan_code, flags, 0, None))
    )


def _send(*events: object) -> None:
    array = (direct.Input * len(events))(*events)
    if direct.SendInput(len(events), array, ctypes.sizeof(direct.Input)) != len(events):
        raise InputError(
            "Windows refused the input. The desktop may be locked or disconnected; unlock it."
        )
