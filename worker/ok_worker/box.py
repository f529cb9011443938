"""`Box`, the rectangle that lookups return and input accepts, and functions over boxes."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cmp_to_key
from typing import Any

from numpy.typing import NDArray

from ok_protocol.locator import Locator
from ok_protocol.locator import Name as Name

Image = NDArray[Any]  # rows of BGR pixels, or of grey ones
Names = Name | Sequence[Name]


class Box:
    """A rectangle in pixels of the target's client area, at least 1 by 1.

    `name` is the feature's name or the text that was read; `confidence` is its score, up to 1.

        Box(10, 20, 100, 30) == Box(10, 20, to_x=110, to_y=50)
    """

    # All the places that matched, if this came from `expect_*` or `find_text` and was not alone.
    candidates: Sequence[Box] = ()
    origin: Origin | None = None  # how to find it again, if it came from a locator

    def __init__(
        self,
        x: float,
        y: float,
        width: float = 0,
        height: float = 0,
        confidence: float = 1.0,
        name: str | None = None,
        to_x: float = -1,
        to_y: float = -1,
    ) -> None:
        self.x, self.y = round(x), round(y)
        width = width if to_x == -1 else to_x - self.x
        height = height if to_y == -1 else to_y - self.y
        if width < 0 or height < 0:
            raise ValueError(f"A Box cannot be {width} wide and {height} high. Check its corners.")
        self.width, self.height = max(round(width), 1), max(round(height), 1)
        self.confidence, self.name = confidence, name

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Box):
            return False
        return (self.bbox, self.confidence, self.name) == (other.bbox, other.confidence, other.name)

    def __repr__(self) -> str:
        label = f", confidence={self.confidence:.2f}, name={self.name!r}" if self.name else ""
        return f"Box({self.x}, {self.y}, {self.width}, {self.height}{label})"

    @property
    def bbox(self) -> list[int]:
        """`[x, y, width, height]`, as the MCP tools write a box."""
        return [self.x, self.y, self.width, self.height]

    @property
    def right(self) -> int:
        """The first column past the box."""
        return self.x + self.width

    @property
    def bottom(self) -> int:
        """The first row past the box."""
        return self.y + self.height

    @property
    def locator(self) -> Locator | None:
        """The locator that found this box, which input aimed at the box resolves again."""
        return self.origin.locator if self.origin else None

    def area(self) -> int:
        """The number of pixels inside."""
        return self.width * self.height

    def center(self) -> tuple[int, int]:
        """The middle, as `x, y = box.center()`."""
        return self.relative_with_variance()

    def relative_with_variance(
        self, relative_x: float = 0.5, relative_y: float = 0.5
    ) -> tuple[int, int]:
        """The point at these fractions of the width and height. It is the same at every call."""
        x, y = round(self.x + self.width * relative_x), round(self.y + self.height * relative_y)
        return (Guess(x, self.candidates), y) if self.candidates else (x, y)

    def copy(
        self,
        x_offset: float = 0,
        y_offset: float = 0,
        width_offset: float = 0,
        height_offset: float = 0,
        name: str | None = None,
    ) -> Box:
        """A box moved and resized by pixels: `label.copy(x_offset=label.width)` is beside it."""
        size = self.width + width_offset, self.height + height_offset
        box = Box(self.x + x_offset, self.y + y_offset, *size, self.confidence, name or self.name)
        box.origin = self.origin
        return box.among(self.candidates)

    def scale(self, width_ratio: float, height_ratio: float | None = None) -> Box:
        """A box resized about its centre, and kept clear of negative coordinates."""
        width = round(self.width * width_ratio)
        height = round(self.height * (width_ratio if height_ratio is None else height_ratio))
        x, y = self.x + (self.width - width) / 2, self.y + (self.height - height) / 2
        box = Box(max(x, 0), max(y, 0), width, height, self.confidence, self.name)
        box.origin = self.origin
        return box.among(self.candidates)

    def among(self, candidates: Sequence[Box]) -> Box:
        """Mark this box as one of several matches, so that input aimed at it raises. Returns it."""
        if len(candidates) > 1:
            self.candidates = candidates
        return self

    def contains(self, other: Box) -> bool:
        """Whether all of `other` is inside."""
        return (
            self.x <= other.x
            and self.y <= other.y
            and other.right <= self.right
            and other.bottom <= self.bottom
        )

    def intersection(self, other: Box) -> Box | None:
        """The pixels that both boxes cover, or None."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        if right <= x or bottom <= y:
            return None
        return Box(x, y, right - x, bottom - y, self.confidence, self.name)

    def in_boundary(self, boxes: Iterable[Box]) -> list[Box]:
        """Those of `boxes` that are wholly inside this one."""
        return [box for box in boxes if self.contains(box)]

    def closest_distance(self, other: Box) -> float:
        """Pixels between the nearest edges; 0 if the boxes touch."""
        across = max(other.x - self.right, self.x - other.right, 0)
        down = max(other.y - self.bottom, self.y - other.bottom, 0)
        return math.hypot(across, down)

    def center_distance(self, other: Box) -> float:
        """Pixels between the centres."""
        return math.dist(self.center(), other.center())

    def find_closest_box(
        self,
        direction: str,
        boxes: Iterable[Box],
        condition: Callable[[Box], object] | None = None,
    ) -> Box | None:
        """The nearest other box that is "up", "down", "left", "right" or anywhere ("all").

        `price = label.find_closest_box("right", self.ocr())`
        """
        sides: dict[str, Callable[[Box], bool]] = {
            "up": lambda box: box.y + box.height / 2 < self.y,
            "down": lambda box: box.y + box.height / 2 > self.bottom,
            "left": lambda box: box.x + box.width / 2 < self.x,
            "right": lambda box: box.x + box.width / 2 > self.right,
            "all": lambda box: True,
        }
        if direction not in sides:
            raise ValueError(f"direction is one of {', '.join(sides)}, not {direction!r}.")
        fits = (b for b in boxes if b != self and sides[direction](b))
        return min(filter(condition or bool, fits), key=self.closest_distance, default=None)

    def crop_frame(self, frame: Image) -> Image:
        """The part of a picture that the box covers. It shares the picture's memory."""
        return frame[max(self.y, 0) : max(self.bottom, 0), max(self.x, 0) : max(self.right, 0)]


@dataclass(frozen=True, eq=False)
class Patch:
    """A copy of the pixels at `bounds` in one frame."""

    bounds: Box
    pixels: Image


@dataclass(frozen=True, eq=False)
class Origin:
    """How a box was found. With no `locator`, `match` is an element that its reference identifies."""

    locator: Locator | None
    match: Box
    patches: Sequence[Patch] = ()  # of the match, and then of its anchors


class Guess(int):
    """A coordinate of an ambiguous box, so that `click(*box.center())` raises as `click(box)` does."""

    candidates: Sequence[Box]

    def __new__(cls, value: int, candidates: Sequence[Box] = ()) -> Guess:
        guess = super().__new__(cls, value)
        guess.candidates = candidates
        return guess

    def __add__(self, pixels: Any) -> Any:
        total = int(self) + pixels
        return Guess(total, self.candidates) if isinstance(total, int) else total

    def __sub__(self, pixels: Any) -> Any:
        return self + -pixels


def from_bbox(bbox: Iterable[float]) -> Box:
    x, y, width, height = bbox
    return Box(x, y, width, height)


def whole(image: Image) -> Box:
    """The box that covers a picture."""
    return Box(0, 0, image.shape[1], image.shape[0])


def listed(names: Names | None) -> list[Name]:
    if names is None:
        return []
    return [names] if isinstance(names, str | re.Pattern) else list(names)


def crop_image(image: Image, box: Box | None = None) -> Image:
    """The part of `image` in `box`, or all of it."""
    return box.crop_frame(image) if box else image


def box_intersect(box1: Box, box2: Box) -> bool:
    """Whether two boxes are level with each other, as the words of one line are."""
    return box1.y < box2.bottom and box2.y < box1.bottom


def compare_boxes(box1: Box, box2: Box) -> int:
    """Negative if `box1` comes first in reading order, positive if `box2` does."""
    across, down = box1.x - box2.x, box1.y - box2.y
    return (across or down) if box_intersect(box1, box2) else down


def sort_boxes(boxes: Iterable[Box]) -> list[Box]:
    """The boxes in reading order: by line, then from left to right. A list is sorted in place."""
    ordered = boxes if isinstance(boxes, list) else list(boxes)
    ordered.sort(key=lambda box: (box.y, box.x))
    ordered.sort(key=cmp_to_key(compare_boxes))
    return ordered


def find_highest_confidence_box(boxes: Iterable[Box]) -> Box | None:
    """The box with the best score, or None."""
    return max(boxes, key=lambda box: box.confidence, default=None)


def find_boxes_by_name(boxes: Iterable[Box], names: Names) -> list[Box]:
    """The boxes whose name equals a string, or contains a match of a compiled pattern."""
    wanted = listed(names)
    return [
        box
        for box in boxes
        if any(n == box.name if isinstance(n, str) else n.search(box.name or "") for n in wanted)
    ]


def find_box_by_name(boxes: Sequence[Box], names: Names) -> Box | None:
    """A box with the earliest of `names` that any box has, or None."""
    return next((box for name in listed(names) for box in find_boxes_by_name(boxes, name)), None)


def find_boxes_within_boundary(
    boxes: Iterable[Box], boundary_box: Box, sort: bool = True
) -> list[Box]:
    """The boxes that are wholly inside `boundary_box`, in reading order if `sort`."""
    inside = boundary_box.in_boundary(boxes)
    return sort_boxes(inside) if sort else inside


def get_bounding_box(boxes: Sequence[Box]) -> Box:
    """The smallest box around all of `boxes`."""
    if not boxes:
        raise ValueError("There is no bounding box of no boxes. Check the list first.")
    x, y = min(box.x for box in boxes), min(box.y for box in boxes)
    return Box(x, y, max(box.right for box in boxes) - x, max(box.bottom for box in boxes) - y)


def average_width(boxes: Sequence[Box]) -> int:
    """The mean width in whole pixels; 0 for no boxes."""
    return sum(box.width for box in boxes) // max(len(boxes), 1)


def relative_box(
    frame_width: int,
    frame_height: int,
    x: float,
    y: float,
    to_x: float = 1,
    to_y: float = 1,
    width: float = 0,
    height: float = 0,
    name: str | None = None,
    confidence: float = 1.0,
) -> Box:
    """A box from fractions of a frame. `width` and `height`, if given, replace the far corner."""
    size = (width or to_x - x) * frame_width, (height or to_y - y) * frame_height
    return Box(x * frame_width, y * frame_height, *size, confidence, name)
