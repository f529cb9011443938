"""A captured frame."""

from collections.abc import Sequence

import cv2

from ok_worker.box import Box, Image, whole
from ok_worker.layers import Layer
from ok_worker.vision.images import grey, resized
from ok_worker.vision.matching.haystack import Haystack

Size = tuple[int, int]


class Frame:
    """A frame, and what has been worked out about it for earlier searches."""

    def __init__(self, pixels: Image, client: Size, layers: Sequence[Layer] = ()) -> None:
        self.pixels, self.client, self.layers = pixels, client, layers
        self._haystacks: dict[tuple[int, ...], Haystack] = {}
        self._reduced: dict[int, Image] = {}

    def reduced(self, step: int) -> Image:
        """In grey, softened, and smaller by a whole factor."""
        if step not in self._reduced:
            small = resized(self.haystack(whole(self.pixels), in_grey=True).image, 1 / step)
            self._reduced[step] = cv2.GaussianBlur(small, (3, 3), 0)
        return self._reduced[step]

    def haystack(self, region: Box, *, in_grey: bool) -> Haystack:
        key = (*region.bbox, in_grey)
        if key not in self._haystacks:
            if len(self._haystacks) > 64:
                self._haystacks.clear()
            part = region.crop_frame(self.pixels)
            self._haystacks[key] = Haystack(grey(part) if in_grey else part)
        return self._haystacks[key]
