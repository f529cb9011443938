"""Copying a rectangle of the screen, with mss."""

import contextlib
import sys

import cv2
import mss
import numpy as np

from ok_protocol.memfd import provide_memfd
from ok_worker.box import Box, Image
from ok_worker.errors import CaptureException

if sys.platform == "win32":
    import mss.windows.gdi

    # That flag makes the pointer flicker. Since Windows 8, menus are in the picture without it.
    mss.windows.gdi.CAPTUREBLT = 0

_FAILURES = (mss.ScreenShotError, AssertionError)  # the latter if the display dies mid-request


def _open() -> mss.MSS:
    provide_memfd()
    try:
        return mss.MSS()
    except mss.ScreenShotError as error:
        if "visual not found" not in str(error):
            raise
    return mss.MSS(backend="xlib")  # the faster one cannot read how TigerVNC lists its visuals


class ScreenGrabber:
    def __init__(self) -> None:
        self._mss: mss.MSS | None = None

    def grab(self, place: Box) -> Image:
        try:
            self._mss = self._mss or _open()
            shot = self._mss.grab((place.x, place.y, place.right, place.bottom))
        except _FAILURES as error:
            self.close()  # its buffer may be for a screen that has since been resized
            raise CaptureException(f"The screen could not be captured: {error}") from None
        bgra = np.frombuffer(shot.raw, np.uint8).reshape(place.height, place.width, 4)
        return cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR)

    def close(self) -> None:
        if self._mss:
            with contextlib.suppress(*_FAILURES):
                self._mss.close()
        self._mss = None
