"""Finding the lines of text in a picture."""

import math

import cv2
import numpy as np

from ok_worker.box import Box, Image, whole
from ok_worker.vision.images import grey, resized
from ok_worker.vision.ocr.collage import CELL, text_map_of

# The network overlooks more in a picture that was shrunk, so only one past both limits is.
_MOST_PIXELS, _MOST_DETAIL = 2_100_000, 250_000
_MIN_SCALE = 0.5
_FAINT, _STRONG = 10, 56  # steps in brightness, at the sides of strokes
_IN_A_LINE = 0.3 * 255
_KEEP_WHOLE = 30  # how much worse a cut through a line is than one through other marks
_RULE = 17  # cells; a longer upright edge is a panel's, or a letter's that is found at half size


class Detector:
    """Finds the lines in one picture.

    At full size the network overlooks some text on a photograph, and at half size small text. So
    it sees all marks at half size, and at full size those that hinted at text or may be small text.
    """

    def __init__(self, image: Image) -> None:
        self._image, self._strokes = image, _Strokes(image)

    @property
    def scale(self) -> float:
        """The scale that suits this picture, and any part of it that is read again."""
        detail = max(cv2.countNonZero(self._strokes.any), 1) * CELL**2
        fits = math.sqrt(max(_MOST_PIXELS / whole(self._image).area(), _MOST_DETAIL / detail))
        return 1 if fits > 0.9 else max(fits, _MIN_SCALE)

    def lines(self, scale: float) -> list[Box]:
        full, half = resized(self._image, scale), resized(self._image, scale / 2)
        strokes, ground = self._strokes if scale == 1 else _Strokes(full), background(full)
        rough = text_map_of(half, _as_lines(_Strokes(half).any), ground)
        hints = cv2.resize(cv2.dilate(rough, _block(2, 9)), strokes.any.shape[::-1])
        small = strokes.on_plain_ground() | strokes.strong_in_a_row()
        mask = _as_lines(strokes.any & (small | (cv2.dilate(hints, _block(5, 1)) > 0)))
        mask[hints > _IN_A_LINE] = _KEEP_WHOLE
        found = self._boxes(text_map_of(full, mask, ground), scale)
        covered = area_of(found, self._image)
        large = self._boxes(rough, scale / 2)
        return found + [box for box in large if box.crop_frame(covered).mean() < 0.4]

    def _boxes(self, likely: Image, scale: float) -> list[Box]:
        cores = (likely > _IN_A_LINE).view(np.uint8)
        boxes = []
        for contour in cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, w, h = cv2.boundingRect(contour)
            part = np.s_[y : y + h, x : x + w]
            if min(w, h) < 2 or cv2.mean(likely[part], cores[part])[0] < 0.45 * 255:
                continue
            # The network was taught to shrink each line by its area over its perimeter.
            grow = round(1.6 * w * h / (2 * (w + h)) + 0.5)
            box = _scaled(Box(x - grow, y - grow, w + 2 * grow, h + 2 * grow), 1 / scale)
            boxes.append(box.intersection(whole(self._image)) or box)
        return boxes


def area_of(boxes: list[Box], image: Image) -> Image:
    """For each pixel, whether it is in one of the boxes."""
    covered = np.zeros(image.shape[:2], np.bool_)
    for box in boxes:
        box.crop_frame(covered)[:] = True
    return covered


def background(image: Image) -> list[float]:
    """The usual colour around a picture's edge."""
    rim = np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])
    return np.median(rim, axis=0).tolist()  # type: ignore[no-any-return]


def _scaled(box: Box, factor: float) -> Box:
    return Box(box.x * factor, box.y * factor, box.width * factor, box.height * factor)


class _Strokes:
    """Masks of the cells that have the side of a stroke in them, as all text does."""

    def __init__(self, image: Image) -> None:
        shades = cv2.copyMakeBorder(grey(image), 0, 0, 1, 0, cv2.BORDER_REPLICATE)
        self._steps = steps = cv2.absdiff(shades[:, 1:], shades[:, :-1])
        rows = cv2.dilate(steps, _block(CELL, 1), anchor=(0, 0))[::CELL]
        rules = cv2.morphologyEx(rows, cv2.MORPH_OPEN, _block(_RULE, 1))
        self._cells = cv2.dilate(rows - rules, _block(1, CELL), anchor=(0, 0))[:, ::CELL]
        self.any = (self._cells > _FAINT).view(np.uint8)

    def on_plain_ground(self) -> Image:
        level = (self._steps[::CELL, ::CELL] == 0) * np.uint8(255)
        return self.any & (cv2.blur(level, (9, 9)) > 140)  # type: ignore[no-any-return]

    def strong_in_a_row(self) -> Image:
        """As those of small text are, and those of a photograph seldom."""
        strong = _as_lines((self._cells > _STRONG).view(np.uint8))
        return cv2.morphologyEx(strong, cv2.MORPH_OPEN, _block(2, 9))


def _as_lines(mask: Image) -> Image:
    """With the gaps between letters and words filled."""
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _block(3, 7))


def _block(height: int, width: int) -> Image:
    return np.ones((height, width), np.uint8)
