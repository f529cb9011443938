"""Copying a window's own pixels, which works while another window covers it."""

import ctypes
import struct
import sys
from ctypes import wintypes

assert sys.platform == "win32"

import cv2
import numpy as np
import win32con
import win32gui

from ok_worker.box import Box, Image, from_bbox
from ok_worker.devices.windows import system
from ok_worker.errors import CaptureException

_RENDER_FULL_CONTENT = 2  # includes what DirectX and browsers draw

_gdi32 = ctypes.WinDLL("gdi32")
_gdi32.CreateDIBSection.restype = wintypes.HBITMAP
_gdi32.CreateDIBSection.argtypes = [ctypes.c_void_p] * 5 + [wintypes.DWORD]


class WindowCopier:
    """Keeps one bitmap, as large as the largest copy so far, whose memory we read in place."""

    def __init__(self) -> None:
        self._context = win32gui.CreateCompatibleDC(0)
        self._bitmap = 0
        self._canvas: Image = np.empty((0, 0, 4), np.uint8)

    def copy(self, handle: int, place: Box, *, ask_it_to_draw: bool) -> Image | None:
        """The part `place` of a window, by PrintWindow or else BitBlt. None if that cannot be."""
        if ask_it_to_draw and system.user32.IsHungAppWindow(handle):  # it would never answer
            return None
        outer = system.window_place(handle)
        if not outer.contains(place):
            return None
        # A stretched window's own pixels are fewer than those that it takes on screen.
        stretch = system.stretch_of(handle)
        part = from_bbox(each / stretch for each in place.copy(-outer.x, -outer.y).bbox)
        self._make_room(round(outer.width / stretch) + 1, round(outer.height / stretch) + 1)
        part.crop_frame(self._canvas)[:] = 0  # what is not drawn must not show the last copy
        if not ask_it_to_draw:
            source = win32gui.GetWindowDC(handle)
            try:
                x, y, width, height = part.bbox
                win32gui.BitBlt(self._context, x, y, width, height, source, x, y, win32con.SRCCOPY)
            finally:
                win32gui.ReleaseDC(handle, source)
        elif not system.user32.PrintWindow(handle, self._context, _RENDER_FULL_CONTENT):
            return None
        _gdi32.GdiFlush()
        pixels = cv2.cvtColor(part.crop_frame(self._canvas), cv2.COLOR_BGRA2BGR)
        return pixels if stretch == 1 else cv2.resize(pixels, (place.width, place.height))

    def close(self) -> None:
        self._canvas = np.empty((0, 0, 4), np.uint8)
        win32gui.DeleteDC(self._context)
        if self._bitmap:
            win32gui.DeleteObject(self._bitmap)

    def _make_room(self, width: int, height: int) -> None:
        had_height, had_width = self._canvas.shape[:2]
        if width <= had_width and height <= had_height:
            return
        width, height = max(width, had_width), max(height, had_height)
        header = struct.pack("=IiiHH24x", 40, width, -height, 1, 32)  # top row first, 32 bits
        memory = ctypes.POINTER(ctypes.c_uint8)()
        bitmap = _gdi32.CreateDIBSection(None, header, None, ctypes.byref(memory), None, 0)
        if not bitmap:
            raise CaptureException(f"There is no memory for a {width}x{height} picture. Free some.")
        win32gui.SelectObject(self._context, bitmap)
        self._canvas = np.ctypeslib.as_array(memory, (height, width, 4))
        if self._bitmap:
            win32gui.DeleteObject(self._bitmap)
        self._bitmap = bitmap
