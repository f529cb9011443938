"""Input methods for Chinese, Japanese and Korean, which take letter keys while they are open."""

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

from ok_worker.devices.windows import system

_LANGUAGES = (0x04, 0x11, 0x12)
_WM_IME_CONTROL, _GET_OPEN_STATUS, _SET_OPEN_STATUS = 0x0283, 5, 6
_ABORT_IF_HUNG, _MILLISECONDS = 2, 500

_imm = ctypes.WinDLL("imm32")
_imm.ImmGetDefaultIMEWnd.restype, _imm.ImmGetDefaultIMEWnd.argtypes = wintypes.HWND, [wintypes.HWND]


def is_open(window: int) -> bool:
    return system.layout_of(window) & 0x3FF in _LANGUAGES and bool(
        _control(window, _GET_OPEN_STATUS)
    )


def set_open(window: int, opened: bool) -> None:
    _control(window, _SET_OPEN_STATUS, opened)


def _control(window: int, command: int, value: int = 0) -> int:
    """Through its window, since another process's input context cannot be had."""
    answer = ctypes.c_size_t()
    if ime := _imm.ImmGetDefaultIMEWnd(window):
        system.user32.SendMessageTimeoutW(
            ime,
            _WM_IME_CONTROL,
            command,
            value,
            _ABORT_IF_HUNG,
            _MILLISECONDS,
            ctypes.byref(answer),
        )
    return answer.value
