"""Windows Graphics Capture, which sees DirectX. It needs the extra `wgc`."""

import sys
import threading
from typing import Any

assert sys.platform == "win32"

import cv2

from ok_worker.box import Box, Image
from ok_worker.devices.windows import system

_FIRST_FRAME = 1.0


class CaptureSession:
    """Follows one window. Windows sends a frame whenever that changes, so the last is current."""

    def __init__(self, handle: int) -> None:
        from windows_capture import WindowsCapture

        self._handle, self._arrived = handle, threading.Event()
        self._latest: Image | None = None
        # Asking for no border raises on Windows 10, which draws a yellow one outside the frame.
        border = False if sys.getwindowsversion().build >= 22000 else None
        capture = WindowsCapture(cursor_capture=False, draw_border=border, window_hwnd=handle)
        capture.frame_handler, capture.closed_handler = self._keep, self._forget
        self._control = capture.start_free_threaded()
        self._arrived.wait(_FIRST_FRAME)

    def copy(self, place: Box) -> Image | None:
        """A place on screen. None if the last frame is not of the window as it now is."""
        if self._control.is_finished():
            raise OSError("the capture has ended")
        frame, outer = self._latest, system.visible_place(self._handle)
        if (
            frame is None
            or frame.shape[:2] != (outer.height, outer.width)
            or not outer.contains(place)
        ):
            return None
        return cv2.cvtColor(place.copy(-outer.x, -outer.y).crop_frame(frame), cv2.COLOR_BGRA2BGR)

    def close(self) -> None:
        self._control.stop()

    def _keep(self, frame: Any, control: object) -> None:
        self._latest = frame.frame_buffer.copy()  # that memory is reused once this returns
        self._arrived.set()

    def _forget(self) -> None:
        self._latest = None
        self._arrived.set()
