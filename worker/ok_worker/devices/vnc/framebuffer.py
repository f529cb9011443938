"""Our copy of the remote screen, and the rectangles that update it."""

import zlib

import cv2
import numpy as np

from ok_protocol.shared_state import MAX_FRAME_PIXELS
from ok_worker.box import Box, Image, whole
from ok_worker.devices.vnc import zrle
from ok_worker.devices.vnc.wire import Wire

RAW, COPY_RECT, ZRLE = 0, 1, 16


class Framebuffer:
    """Owns the pixels. A picture that it has handed out never changes."""

    def __init__(self, wire: Wire, width: int, height: int) -> None:
        self._wire = wire
        self._inflater = zlib.decompressobj()  # one stream lasts the whole connection
        self.resize(width, height)

    @property
    def bounds(self) -> Box:
        return whole(self._pixels)

    def resize(self, width: int, height: int) -> None:
        if not 0 < width * height <= MAX_FRAME_PIXELS:
            self._wire.fail(f"has a screen of {width}x{height}. The most is 7680x4320.")
        self._pixels: Image = np.zeros((height, width, 3), np.uint8)
        self._incoming: Image = np.empty(width * height * 4, np.uint8)
        self._unsent: Image | None = np.ones((height, width), np.bool_)
        self._lent = False
        self.changed: list[Box] = [self.bounds]  # since the last picture

    @property
    def complete(self) -> bool:
        """Whether the server has sent every pixel, since the screen got this size."""
        if self._unsent is not None and not self._unsent.any():
            self._unsent = None
        return self._unsent is None

    def picture(self) -> Image:
        self._lent, self.changed = True, []
        return self._pixels

    def apply(self, x: int, y: int, width: int, height: int, encoding: int) -> None:
        wire = self._wire
        if x + width > self.bounds.width or y + height > self.bounds.height:
            wire.garbled(f"a rectangle outside its screen, at {[x, y, width, height]}")
        new = self._decoded(width, height, encoding)
        if not new.size:
            return
        place = Box(x, y, width, height)
        if self._unsent is not None:
            place.crop_frame(self._unsent)[:] = False
        if np.array_equal(new[::16], place.crop_frame(self._pixels)[::16]) and np.array_equal(
            new, place.crop_frame(self._pixels)
        ):
            return
        if self._lent:
            self._pixels, self._lent = self._pixels.copy(), False
        place.crop_frame(self._pixels)[:] = new
        self.changed = [*self.changed, place] if len(self.changed) < 256 else [self.bounds]

    def _decoded(self, width: int, height: int, encoding: int) -> Image:
        wire = self._wire
        if encoding == RAW:
            wire.read_into((sent := self._incoming[: width * height * 4]).data)
            return (
                cv2.cvtColor(sent.reshape(height, width, 4), cv2.COLOR_BGRA2BGR)
                if sent.size
                else sent
            )
        if encoding == COPY_RECT:
            x, y = wire.unpack("HH")
            if (source := self._pixels[y : y + height, x : x + width]).shape[:2] != (height, width):
                wire.garbled("a copy from outside its screen")
            return source.copy()
        if encoding != ZRLE:
            wire.garbled(f"the encoding {encoding}, which we did not ask for")
        limit, pixels = zrle.longest(width, height), np.empty((height, width, 3), np.uint8)
        try:
            data = wire.block(limit + limit // 100 + 1024, "a compressed rectangle")
            zrle.decode(self._inflater.decompress(data, limit + 1), pixels)
        except (ValueError, zlib.error) as error:
            wire.garbled(f"a damaged rectangle ({error})")
        return pixels
