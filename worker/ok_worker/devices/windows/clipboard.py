"""The clipboard on Windows. Text is only promised at first, so that we learn when it is pasted."""

import contextlib
import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future

assert sys.platform == "win32"

import win32clipboard as board
import win32con
import win32gui

from ok_worker.devices.clipboard import Clipboard
from ok_worker.devices.windows import system
from ok_worker.errors import InputError

_TIMEOUT_S = 3.0
# Windows derives the other usual formats from these.
_SAVED_FORMATS = (win32con.CF_UNICODETEXT, win32con.CF_DIB)
_SAVED_FORMAT_NAMES = (
    "HTML Format",
    "Rich Text Format",
    "PNG",
    "CanIncludeInClipboardHistory",
    "CanUploadToCloudClipboard",
    "Clipboard Viewer Ignore",
)
_EXCLUSION_FORMAT = "ExcludeClipboardContentFromMonitorProcessing"  # by the history and by managers
_DROP_FILES_HEADER = bytes([20, *[0] * 15, 1, 0, 0, 0])


class WindowsClipboard(Clipboard):
    """Owns a hidden window, whose thread hands over the promised text when it is asked for."""

    def __init__(self, get_target_pid: Callable[[], int | None]) -> None:
        self._get_target_pid = get_target_pid
        self._target_pid: int | None = None
        self._text, self._request_count, self._is_rendered = "", 0, False
        made = Future[int]()
        threading.Thread(
            target=self._serve, args=[made], name="ok-runtime clipboard", daemon=True
        ).start()
        self._window = made.result(_TIMEOUT_S)

    def read(self) -> str:
        with self._opened():
            if not board.IsClipboardFormatAvailable(win32con.CF_UNICODETEXT):
                return ""
            return str(board.GetClipboardData(win32con.CF_UNICODETEXT)).replace("\r\n", "\n")

    @property
    def is_cached(self) -> bool:
        return self._is_rendered  # Windows asks once, and then serves every reader itself

    def count_requests(self) -> int:
        return self._request_count

    def was_replaced(self) -> bool:
        return bool(ctypes.windll.user32.GetClipboardOwner() != self._window)

    def close(self) -> None:
        win32gui.PostMessage(self._window, win32con.WM_CLOSE, 0, 0)

    def _offer(self, text: str) -> None:
        self._target_pid = self._get_target_pid()
        with self._opened():
            board.EmptyClipboard()
            self._text = text.replace("\n", "\r\n")
            self._request_count, self._is_rendered = 0, False
            _exclude_from_history()
            ctypes.windll.user32.SetClipboardData(win32con.CF_UNICODETEXT, None)

    def _save(self) -> dict[int, object]:
        formats = [
            *_SAVED_FORMATS,
            *map(board.RegisterClipboardFormat, _SAVED_FORMAT_NAMES),
            win32con.CF_HDROP,
        ]
        with self._opened():
            saved = {
                f: board.GetClipboardData(f) for f in formats if board.IsClipboardFormatAvailable(f)
            }
        if files := saved.get(win32con.CF_HDROP):
            saved[win32con.CF_HDROP] = _DROP_FILES_HEADER + "\0".join([*files, "\0"]).encode(
                "utf-16-le"
            )
        return saved

    def _restore(self, saved: dict[int, object]) -> None:
        with self._opened():
            board.EmptyClipboard()
            for kind, data in saved.items():
                board.SetClipboardData(kind, data)
            if saved:  # the history has it already, unless its owner excluded it
                _exclude_from_history()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[None]:
        deadline = time.monotonic() + _TIMEOUT_S
        while not ctypes.windll.user32.OpenClipboard(self._window):
            if time.monotonic() > deadline:
                raise InputError("Another program keeps the clipboard open. Close that program.")
            time.sleep(0.01)
        try:
            yield
        finally:
            board.CloseClipboard()

    def _serve(self, made: Future[int]) -> None:
        def render(*_: int) -> int:
            with contextlib.suppress(system.WinError):
                board.SetClipboardData(win32con.CF_UNICODETEXT, self._text)
                self._is_rendered = True
                # A reader that opened the clipboard with no window cannot be identified.
                reader = ctypes.windll.user32.GetOpenClipboardWindow()
                if not reader or self._target_pid in (None, system.pid_of(reader)):
                    self._request_count += 1
            return 0

        window = win32gui.CreateWindow(
            "STATIC", "", 0, 0, 0, 0, 0, win32con.HWND_MESSAGE, 0, 0, None
        )
        handlers = {
            win32con.WM_RENDERFORMAT: render,
            win32con.WM_CLOSE: lambda *_: win32gui.PostQuitMessage(0),
        }
        win32gui.SetWindowLong(window, win32con.GWL_WNDPROC, handlers)
        made.set_result(window)
        win32gui.PumpMessages()


def _exclude_from_history() -> None:
    board.SetClipboardData(board.RegisterClipboardFormat(_EXCLUSION_FORMAT), b"\0")
