"""Finding what a feature could be mistaken for in the stored screenshots."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import cv2
import numpy as np

from ok_worker.box import Box, Image, from_bbox
from ok_worker.vision.features.coco import Lookalike
from ok_worker.vision.features.search import DEFAULT_THRESHOLD
from ok_worker.vision.matching import appearance, correlation
from ok_worker.vision.matching.haystack import Haystack

_ALIKE = 0.88  # what scores less than this is no danger at the default threshold
_PER_SCREENSHOT = 8
_MAX_THRESHOLD = 0.95  # above this, a feature would be lost whenever its window is scaled
_NOISE = 12  # of 255; what JPEG or a colour profile may do to the same pixels
_HIGHLIGHT = 32  # of 255; what hovering may do to them

Verdict = Literal["matches too", "told apart"]


@dataclass(frozen=True)
class Judged:
    lookalike: Lookalike
    pixels: Image
    verdict: Verdict
    needs_keeping: bool  # only a comparison with its pixels tells it apart


def lookalikes(needle: correlation.Needle, screenshot: Haystack, digest: str) -> list[Lookalike]:
    if needle.height > screenshot.image.shape[0] or needle.width > screenshot.image.shape[1]:
        return []
    return [
        Lookalike(
            screenshot=digest, bbox=[x, y, needle.width, needle.height], score=round(score, 3)
        )
        for x, y, score in islice(correlation.find(screenshot, needle, _ALIKE), _PER_SCREENSHOT)
    ]


def lookalike_at(
    needle: correlation.Needle, screenshot: Image, place: Box, digest: str
) -> list[Lookalike]:
    there = place.crop_frame(screenshot)
    if there.shape != needle.image.shape:
        return []
    values = there.astype(np.float32).ravel()
    spread = float(np.linalg.norm(cv2.meanStdDev(there)[1])) * place.area() ** 0.5
    score = float(np.einsum("i,i", values, needle.direction)) / max(spread, 1)
    return (
        [Lookalike(screenshot=digest, bbox=place.bbox, score=round(score, 3))]
        if score >= _ALIKE
        else []
    )


def judge(
    template: Image, lookalike: Lookalike, screenshot: Image, named_otherwise: Sequence[Box]
) -> Judged:
    """`named_otherwise` are the places in the screenshot that are annotated as other features."""
    place = from_bbox(lookalike.bbox)
    pixels = place.crop_frame(screenshot).copy()
    if appearance.difference(template, pixels):
        return Judged(lookalike, pixels, "told apart", needs_keeping=False)
    labelled = any(
        (shared := place.intersection(other))
        and 2 * shared.area() > max(place.area(), other.area())
        for other in named_otherwise
    )
    gap = np.abs(cv2.blur(template.astype(np.float32) - pixels, (2, 2))).max()
    differs = gap > (_NOISE if labelled else _HIGHLIGHT)
    return Judged(lookalike, pixels, "told apart" if differs else "matches too", differs)


def threshold(judged: Sequence[Judged]) -> float:
    """The default, or just above the lookalikes that a threshold alone can exclude."""
    scores = [each.lookalike.score + 0.02 for each in judged if each.verdict == "told apart"]
    return round(max([DEFAULT_THRESHOLD, *(s for s in scores if s <= _MAX_THRESHOLD)]), 3)
