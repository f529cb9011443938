"""Measuring colour. A range is `{"r": (low, high), "g": (low, high), "b": (low, high)}`."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ok_worker.box import Box, Image, crop_image, whole

ColorRange = Mapping[str, Sequence[int]]


def color_range_to_bound(color_range: ColorRange) -> tuple[Image, Image]:
    """The lowest and highest BGR values of a range, as `cv2.inRange` takes them."""
    try:
        low, high = zip(*(color_range[channel] for channel in "bgr"), strict=True)
        return np.array(low, np.uint8), np.array(high, np.uint8)
    except KeyError, TypeError, ValueError, OverflowError:
        raise ValueError(
            f"A colour range is like {{'r': (250, 255), 'g': (0, 5), 'b': (0, 5)}}, not {color_range}."
        ) from None


def get_mask_in_color_range(image: Image, color_range: ColorRange) -> tuple[Image, int]:
    """A mask that is 255 where the colour is in the range, and the number of such pixels."""
    mask = cv2.inRange(image, *color_range_to_bound(color_range))
    return mask, cv2.countNonZero(mask)


def calculate_color_percentage(
    image: Image, color_ranges: ColorRange, box: Box | None = None
) -> float:
    """The fraction, from 0 to 1, of the pixels in `box` whose colour is in the range."""
    if box and not whole(image).contains(box):
        return 0
    part = crop_image(image, box)
    return get_mask_in_color_range(part, color_ranges)[1] / int(part.shape[0] * part.shape[1])


def find_color_rectangles(
    image: Image,
    color_range: ColorRange,
    min_width: int,
    min_height: int,
    max_width: int = -1,
    max_height: int = -1,
    threshold: float = 0.95,
    box: Box | None = None,
) -> list[Box]:
    """Patches of a colour, such as health bars, that fill `threshold` of their bounding box.

    Sizes are in pixels, and -1 is no limit. The lowest patch comes first.
    """
    if not (part := crop_image(image, box)).size:
        raise ValueError(f"{box} is outside the {image.shape[1]}x{image.shape[0]} picture.")
    mask, _ = get_mask_in_color_range(part, color_range)
    left, top = (max(box.x, 0), max(box.y, 0)) if box else (0, 0)
    found = []
    for x, y, width, height, _ in cv2.connectedComponentsWithStats(mask)[2][1:].tolist():
        too_large = 0 <= max_width < width or 0 <= max_height < height
        if width >= min_width and height >= min_height and not too_large:
            filled = cv2.countNonZero(mask[y : y + height, x : x + width]) / (width * height)
            if filled >= threshold:
                found.append(Box(left + x, top + y, width, height, filled))
    return sorted(found, key=lambda box: (box.y, box.x), reverse=True)


def mask_white(image: Image, lower_white: int = 255) -> Image:
    """A mask of the pixels whose every channel is at least `lower_white`; a `mask_function`."""
    return get_mask_in_color_range(image, dict.fromkeys("rgb", (lower_white, 255)))[0]


def is_pure_black(frame: Image) -> bool:
    """Whether every pixel is black."""
    return not frame.any()
