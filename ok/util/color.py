"""Colour measurement, where ok-script has it."""

from ok_worker.vision.colour import (
    calculate_color_percentage,
    color_range_to_bound,
    find_color_rectangles,
    get_mask_in_color_range,
    is_pure_black,
    mask_white,
)

__all__ = [
    "calculate_color_percentage",
    "color_range_to_bound",
    "find_color_rectangles",
    "get_mask_in_color_range",
    "is_pure_black",
    "mask_white",
]
