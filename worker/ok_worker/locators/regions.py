"""Regions that are defined by what they are next to."""

from ok_protocol.locator import Locator, Relative
from ok_worker.box import Box, Name, whole
from ok_worker.layers import layer_at
from ok_worker.locators.geometry import AnchoredRegion
from ok_worker.vision.frame import Frame

Anchor = Name | Box | Locator


def right_of(anchor: Anchor) -> Relative:
    """The rest of the row after a text, pattern or Box, for any `box=`. The nearest match wins.

    `self.click(self.expect_text("Delete", box=right_of("Bob")))`
    """
    return Relative("right_of", anchor)


def left_of(anchor: Anchor) -> Relative:
    """Like `right_of`, for the part of the row before it."""
    return Relative("left_of", anchor)


def above(anchor: Anchor) -> Relative:
    """Like `right_of`, for the column over it."""
    return Relative("above", anchor)


def below(anchor: Anchor) -> Relative:
    """Like `right_of`, for the column under it."""
    return Relative("below", anchor)


def in_row(anchor: Anchor) -> Relative:
    """The table or list row that holds a text, for any `box=`. In pixels, it is the text's line.

    `self.click(Locator(role="button", name="Delete", box=in_row("Bob")))`
    """
    return Relative("in_row", anchor)


def build_relative_region(frame: Frame, relation: str, anchor: Box) -> AnchoredRegion:
    layer = layer_at(frame.layers, anchor)
    window = layer.shown if layer else whole(frame.pixels)
    row_top = max(window.y, anchor.y - 2 * anchor.height)
    row_bottom = min(window.bottom, anchor.bottom + 2 * anchor.height)
    left, top, right, bottom = {
        "in_row": (window.x, row_top, window.right, row_bottom),
        "right_of": (anchor.right, row_top, window.right, row_bottom),
        "left_of": (window.x, row_top, anchor.x, row_bottom),
        "above": (window.x, window.y, window.right, anchor.y),
        "below": (window.x, anchor.bottom, window.right, window.bottom),
    }[relation]
    bounds = Box(left, top, max(right - left, 0), max(bottom - top, 0))
    return AnchoredRegion(bounds, relation, anchor)
