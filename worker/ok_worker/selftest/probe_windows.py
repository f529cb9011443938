"""The probe's window on Windows. Its controls are native, so they take posted input and have a tree."""

import ctypes
import json
import queue
import sys
import threading
from typing import Any

assert sys.platform == "win32"

import win32api
import win32con as con
import win32gui

from ok_worker.devices.windows import system
from ok_worker.selftest.probe import BUTTON, BUTTON_NAME, FIELD, MARKER, SIZE

gui: Any = win32gui  # its stubs refuse None, and a dict as a window procedure


class ProbeWindow:
    def __init__(self, title: str) -> None:
        self._colour = [0x20, 0x80, 0x40]
        self._state: dict[str, Any] = {"clicks": [], "keys": [], "activations": 0}
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        kind = gui.WNDCLASS()
        kind.lpszClassName, kind.hCursor = "OkProbe", gui.LoadCursor(0, con.IDC_ARROW)
        kind.lpfnWndProc = {
            con.WM_ERASEBKGND: self._paint,
            con.WM_LBUTTONDOWN: self._click,
            con.WM_ACTIVATE: self._activate,
            con.WM_APP: self._answer,
            con.WM_DESTROY: lambda *_: gui.PostQuitMessage(0),
        }
        style = con.WS_CAPTION | con.WS_SYSMENU | con.WS_CLIPCHILDREN
        self._window = gui.CreateWindow(
            gui.RegisterClass(kind), title, style, 60, 60, *SIZE, 0, 0, 0, None
        )
        _, _, width, height = gui.GetClientRect(self._window)
        outer = 2 * SIZE[0] - width, 2 * SIZE[1] - height
        gui.SetWindowPos(self._window, 0, 60, 60, *outer, con.SWP_NOZORDER)
        child = con.WS_CHILD | con.WS_VISIBLE
        gui.CreateWindow("BUTTON", BUTTON_NAME, child, *BUTTON.bbox, self._window, 0, 0, None)
        field = child | con.ES_AUTOHSCROLL
        self._field = gui.CreateWindow("EDIT", "", field, *FIELD.bbox, self._window, 0, 0, None)
        gui.ShowWindow(self._window, con.SW_SHOW)

    def serve(self) -> None:
        threading.Thread(target=self._read, daemon=True).start()
        while (got := gui.GetMessage(0, 0, 0))[0] > 0:
            if got[1][1] == con.WM_KEYDOWN:
                self._state["keys"].append(got[1][3] >> 16 & 0x1FF)  # its scan code
            gui.TranslateMessage(got[1])
            gui.DispatchMessage(got[1])

    def _read(self) -> None:
        for line in sys.stdin.buffer:
            self._requests.put(line)
            gui.PostMessage(self._window, con.WM_APP, 0, 0)
        gui.PostMessage(self._window, con.WM_CLOSE, 0, 0)

    def _paint(self, window: int, message: int, context: int, _: int) -> int:
        marker = MARKER.x, MARKER.y, MARKER.right, MARKER.bottom
        for place, colour in ((gui.GetClientRect(window), self._colour), (marker, [255] * 3)):
            gui.FillRect(context, place, gui.CreateSolidBrush(win32api.RGB(*colour)))
        return 1

    def _click(self, window: int, message: int, _: int, point: int) -> int:
        self._state["clicks"].append([point & 0xFFFF, point >> 16])
        return 0

    def _activate(self, window: int, message: int, state: int, other: int) -> int:
        self._state["activations"] += state != con.WA_INACTIVE
        return 0

    def _answer(self, window: int, *_: int) -> int:
        request = json.loads(self._requests.get())
        if colour := request.get("colour"):
            self._colour = colour
            gui.RedrawWindow(
                window, None, None, con.RDW_INVALIDATE | con.RDW_ERASE | con.RDW_UPDATENOW
            )
        if place := request.get("place"):
            gui.SetWindowPos(window, 0, *place, 0, 0, con.SWP_NOSIZE | con.SWP_NOZORDER)
        if request.get("front"):
            gui.SetWindowPos(window, con.HWND_TOPMOST, 0, 0, 0, 0, con.SWP_NOSIZE | con.SWP_NOMOVE)
        if request.get("clear"):
            self._state = {"clicks": [], "keys": [], "activations": 0}
            gui.SetWindowText(self._field, "")
        text = ctypes.create_unicode_buffer(4096)
        ctypes.windll.user32.GetWindowTextW(self._field, text, len(text))
        print(json.dumps(self._state | {"text": text.value}), flush=True)
        return 0


if __name__ == "__main__":
    system.become_dpi_aware()
    ProbeWindow(sys.argv[1]).serve()
