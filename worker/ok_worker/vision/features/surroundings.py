"""Choosing among the places where a feature may have gone, by what lies around it.

In a resized window, one guess at a checkbox's place can land on the next row's. The box looks the
same there, and its label does not.
"""

from dataclasses import dataclass

import numpy as np

from ok_worker.box import Box, Image, whole
from ok_worker.vision.images import grey, resized
from ok_worker.vision.matching import correlation

_ACROSS, _DOWN = 120, 8  # pixels kept to each side of the feature, and above and below it
_SURE = 0.8  # surroundings that score this much identify a place
_AS_GOOD = 0.005  # a score this close to the best is a tie


@dataclass(frozen=True)
class Surroundings:
    pixels: Image
    feature: Box  # where the feature is within `pixels`

    def scaled(self, scale: float) -> Surroundings:
        x, y, width, height = (value * scale for value in self.feature.bbox)
        return Surroundings(resized(self.pixels, scale), Box(x, y, width, height))

    def score(self, frame: Image, region: Box) -> float:
        """How well these surroundings match around `region`. The feature itself is masked out."""
        height, width = self.pixels.shape[:2]
        own = self.feature
        around = region.copy(-own.x, -own.y, width - own.width, height - own.height).crop_frame(
            frame
        )
        if around.shape[0] < height or around.shape[1] < width:
            return 0
        mask = np.full((height, width), 255, np.uint8)
        own.crop_frame(mask)[:] = 0
        return correlation.best(grey(around), correlation.Needle(grey(self.pixels), mask)).score


def surroundings_of(screenshot: Image, feature: Box) -> Surroundings | None:
    """Cut out the strip around a feature. None if it is too plain to identify the place."""
    wide = feature.copy(-_ACROSS, -_DOWN, 2 * _ACROSS, 2 * _DOWN).intersection(whole(screenshot))
    assert wide
    pixels, inside = wide.crop_frame(screenshot).copy(), feature.copy(-wide.x, -wide.y)
    outside = np.ones(pixels.shape[:2], np.bool_)
    inside.crop_frame(outside)[:] = False
    return (
        Surroundings(pixels, inside) if outside.any() and grey(pixels)[outside].std() > 6 else None
    )


def likeliest(scores: list[float]) -> list[bool]:
    """Which places to search: the best, if any is convincing, and otherwise all."""
    best = max(scores, default=0)
    return [best < _SURE or score >= best - _AS_GOOD for score in scores]
