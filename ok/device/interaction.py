"""The input back ends, where ok-script has them, and what their subclasses use of Windows."""

import ctypes
import sys

from ok_worker.context.interaction import (
    BaseInteraction,
    BrowserInteraction,
    ForegroundPostMessageInteraction,
    GenshinInteraction,
    PostMessageInteraction,
    PyDirectInteraction,
    PynputInteraction,
)

__all__ = [
    "INPUT",
    "MOUSEINPUT",
    "BaseInteraction",
    "BrowserInteraction",
    "ForegroundPostMessageInteraction",
    "GenshinInteraction",
    "PostMessageInteraction",
    "PyDirectInteraction",
    "PynputInteraction",
    "SendInput",
]


class MOUSEINPUT(ctypes.Structure):
    _fields_ = (
        ("dx", ctypes.c_int32),
        ("dy", ctypes.c_int32),
        ("mouseData", ctypes.c_uint32),
        ("dwFlags", ctypes.c_uint32),
        ("time", ctypes.c_uint32),
        ("dwExtraInfo", ctypes.POINTER(ctypes.c_ulong)),
    )


class INPUT(ctypes.Structure):
    _fields_ = (("type", ctypes.c_uint32), ("mi", MOUSEINPUT))


def SendInput(count: int, inputs: object, size: int) -> int:
    """Windows' own function. No guard checks where this input goes."""
    if sys.platform == "win32":
        return int(ctypes.windll.user32.SendInput(count, inputs, size))
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        raise OSError("SendInput is Windows' own. Use the task's input methods.")
