"""Telling apart what correlation cannot.

A button dimmed to half correlates with the bright one at 0.99, and a ticked box with an empty one
at 0.95. The checks here reject such matches, but allow a hover highlight or a dotted focus line.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from ok_worker.box import Image

_CONTRAST = 0.7  # the weaker picture needs this share of the other's contrast
_COLOUR = 40  # the most that a channel's mean may shift, out of 255
_PATCH_COLOUR = 56  # the most that any 7x7 patch may shift, beyond the shift of the whole
_DETAIL = 0.85  # the agreement (1 is identical) needed in every 7x7 patch that is not blank
_RESCALED_DETAIL = 0.5  # the same for a resized template, whose strokes never line up exactly
_MARKED = 0.35  # a patch is blank below this share of the template's strongest contrast
_FAINT = 24  # the smallest step in any channel that counts as an edge
_SAME_OUTLINE = 0.92  # the share of each picture's strong edges that the other must also have


@dataclass(frozen=True)
class Difference:
    kind: Literal["colour", "detail"]
    text: str


def difference(
    template: Image, found: Image, rivals: Sequence[Image] = (), *, rescaled: bool = False
) -> Difference | None:
    """How `found` visibly differs from `template`, or None. `rivals` are known lookalikes."""
    distance = cv2.norm(template, found)
    if distance == 0:
        return None
    (mean, spread), (found_mean, found_spread) = cv2.meanStdDev(template), cv2.meanStdDev(found)
    contrast = float(np.linalg.norm(found_spread) / np.linalg.norm(spread))
    if not _CONTRAST <= contrast <= 1 / _CONTRAST:
        state = "dimmed or greyed out" if contrast < 1 else "annotated while dimmed or greyed out"
        return Difference("colour", f"it has {contrast:.0%} of the contrast, as if {state}")
    if (shift := float(np.abs(mean - found_mean).max())) > _COLOUR:
        return Difference("colour", f"its colour is off by {shift:.0f} of 255")
    if spot := _odd_spot(template, found, rescaled):
        return Difference(
            "detail", f"it differs near {list(spot)} of the feature, as in another state"
        )
    if any(rival.shape == found.shape and cv2.norm(rival, found) < distance for rival in rivals):
        return Difference("detail", "it is closer to a known lookalike than to this feature")
    return None


def same_outline(template: Image, picture: Image) -> tuple[int, int] | None:
    """Where a picture has the template's strokes and no others, whatever their colours."""
    wanted, edges = _edges(template), _edges(picture)
    scores = cv2.matchTemplate(
        np.minimum(edges, _FAINT), np.minimum(wanted, _FAINT), cv2.TM_CCORR_NORMED
    )
    x, y = cv2.minMaxLoc(scores)[3]
    found = edges[y : y + len(wanted), x : x + wanted.shape[1]]
    down, across = (min(5, side // 4) for side in wanted.shape)  # a highlight may change the rim
    inner = np.s_[down : wanted.shape[0] - down, across : wanted.shape[1] - across]
    if wanted[inner].max() < _FAINT:
        inner = np.s_[:, :]

    def kept(one: Image, other: Image) -> bool:
        strong = one[inner] > max(0.5 * one[inner].max(), _FAINT)
        near = cv2.dilate(other, np.ones((2, 2), np.uint8))[inner] > _FAINT / 2
        return bool(strong.any() and near[strong].mean() > _SAME_OUTLINE)

    return (x, y) if kept(wanted, found) and kept(found, wanted) else None


def _edges(image: Image) -> Image:
    steps = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    return steps if steps.ndim == 2 else steps.max(axis=2)


def _odd_spot(template: Image, found: Image, rescaled: bool) -> tuple[int, int] | None:
    """The x and y of the patch where the two differ most, if they differ too much there."""
    one, other = (
        cv2.GaussianBlur(i.astype(np.float32), (0, 0), 1.8 if rescaled else 0.9)
        for i in (template, found)
    )

    def variance(image: Image) -> Image:
        mean = cv2.blur(image, (7, 7))
        each = cv2.blur(image * image, (7, 7)) - mean * mean
        return each if each.ndim == 2 else cv2.transform(each, np.ones((1, 3), np.float32))

    own, theirs = variance(one), variance(other)
    agreement = 1 - variance(one - other) / (own + theirs + 1)
    agreement[np.maximum(own, theirs) < _MARKED**2 * own.max()] = 1
    gap = one - other
    gap = (
        np.abs(cv2.blur(gap - gap.mean(axis=(0, 1)), (7, 7)))
        .reshape(*agreement.shape, -1)
        .max(axis=2)
    )
    agreement[gap > _PATCH_COLOUR * (1 + 0.5 * rescaled)] = 0
    # Ignore the rim, which shows whatever lies around the control, and its focus ring.
    down, across = (min(5, side // 4) for side in agreement.shape)
    inner = agreement[down : agreement.shape[0] - down, across : agreement.shape[1] - across]
    worst, _, (x, y), _ = cv2.minMaxLoc(inner)
    return (x + across, y + down) if worst < (_RESCALED_DETAIL if rescaled else _DETAIL) else None
