"""Where the lines that OCR has read show a secret."""

from collections.abc import Iterable

from ok_protocol.masking import find_secret_spans
from ok_worker.box import Box, Image
from ok_worker.vision.ocr.layout import Line

BLANK_LEVEL = 128


def locate_secrets(lines: Iterable[Line]) -> list[Box]:
    """Return a box for each secret. It extends halfway to the neighbouring characters."""
    boxes = []
    for line in lines:
        box, centres = line.box, line.reading.centres
        for start, end in find_secret_spans(line.reading.text):
            left = (centres[start - 1] + centres[start]) / 2 - 2 if start else 0
            right = (centres[end - 1] + centres[end]) / 2 + 2 if end < len(centres) else box.width
            boxes.append(Box(box.x + left, box.y, max(right - left, 1), box.height))
    return boxes


def blank_regions(pixels: Image, boxes: list[Box]) -> Image:
    """Return `pixels` itself if there are no `boxes`, and else a copy with them grey."""
    if boxes:
        pixels = pixels.copy()
        for box in boxes:
            box.crop_frame(pixels)[:] = BLANK_LEVEL
    return pixels
