"""Outlining boxes on a copy of a frame."""

from collections.abc import Iterable

import cv2
import PIL.ImageColor

from ok_worker.box import Box, Image


def outlined(frame: Image, marks: Iterable[tuple[Box, str, str]]) -> Image:
    """Each mark is a box, a colour's name and a label, which may be empty."""
    picture = frame.copy()
    for box, colour, label in marks:
        bgr = PIL.ImageColor.getrgb(colour)[2::-1]
        cv2.rectangle(picture, (box.x - 2, box.y - 2), (box.right + 1, box.bottom + 1), bgr, 2)
        if label:
            (width, height), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
            x = max(min(box.x - 2, frame.shape[1] - width - 4), 0)
            y = box.bottom + 3 if box.bottom + height + 9 < frame.shape[0] else box.y - height - 9
            y = max(y, 0)
            cv2.rectangle(picture, (x, y), (x + width + 4, y + height + 5), bgr, cv2.FILLED)
            origin = x + 2, y + height + 1
            cv2.putText(
                picture, label, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255,) * 3, 1, cv2.LINE_AA
            )
    return picture
