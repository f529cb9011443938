"""Finding characters that stand alone, which the detector overlooks or boxes only in part."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ok_worker.box import Box, Image, from_bbox
from ok_worker.vision.ocr.detection import background

_HEIGHTS = (6, 36)  # the detector does find larger ones
_AROUND = 25  # pixels across, that a stroke is compared with
_STANDS_OUT = 30
_PLAIN = 20  # how far the background around a character may vary
_ROOMY = 1.2  # a box this much taller than a character has all of it


@dataclass(frozen=True)
class Glyph:
    """A mark that is shaped like a digit or a capital, on a plain background."""

    ink: Box

    @property
    def box(self) -> Box:
        """With the room that the detector would give it."""
        room = self.ink.height // 3
        return self.ink.copy(-1, -room, 2, 2 * room)

    def alone(self, image: Image) -> Image:
        """Its picture, less whatever frames it, such as a key cap."""
        patch, room = self.ink.copy(-1, -1, 2, 2).crop_frame(image), max(self.ink.height // 3, 2)
        ground = background(patch)
        return cv2.copyMakeBorder(patch, room, room, room, room, cv2.BORDER_CONSTANT, value=ground)


class Glyphs:
    """The marks in a picture that might be characters."""

    def __init__(self, grey: Image) -> None:
        self._grey = grey
        around, found = cv2.blur(grey, (_AROUND, _AROUND)), []
        for sign, contrast in ((-1, cv2.subtract(around, grey)), (1, cv2.subtract(grey, around))):
            strokes = (contrast > _STANDS_OUT).view(np.uint8)
            stats = cv2.connectedComponentsWithStats(strokes, connectivity=8)[2][1:]
            _, _, width, height, area = stats.T
            sized = (_HEIGHTS[0] <= height) & (height <= _HEIGHTS[1]) & (width > 2)
            filled = area / (width * height)  # a caret is solid, and a frame nearly empty
            stats[:, 4] = sign
            found.append(stats[sized & (width <= height) & (filled > 0.22) & (filled < 0.9)])
        self._places = np.vstack(found)

    def outside(self, boxes: Sequence[Box]) -> list[Glyph]:
        """Those that none of the boxes has all of."""
        room = np.zeros(self._grey.shape, np.uint16)
        for box in sorted(boxes, key=lambda box: box.height):
            box.crop_frame(room)[:] = box.height
        x, y, width, height, _ = self._places.T
        boxed = room[y + height // 2, x + width // 2] >= _ROOMY * height
        marks = ((from_bbox(bbox), sign) for *bbox, sign in self._places[~boxed].tolist())
        return [Glyph(mark) for mark, sign in marks if self._on_plain_ground(mark, sign)]

    def _on_plain_ground(self, mark: Box, sign: int) -> bool:
        """`sign` is 1 for a mark that is lighter than what lies around it, and -1 for a darker."""
        clear = max(2, mark.height // 6)
        patch = mark.copy(-clear, -clear, 2 * clear, 2 * clear).crop_frame(self._grey)
        rim = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]).astype(np.int16)
        ground = np.sort(rim)[len(rim) // 2]
        if (np.abs(rim - ground) <= _PLAIN).mean() < 0.7:
            return False
        return bool((sign * (mark.crop_frame(self._grey) - ground)).max() > 2 * _STANDS_OUT)
