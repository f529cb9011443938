"""Showing the detector only the parts of a picture that could be text, packed onto a few sheets.

Its time goes with the area that it sees, and most of a screen is blank. The sheets have few sizes,
because the network is compiled anew for each.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ok_worker.box import Box, Image, from_bbox, whole
from ok_worker.vision.ocr.networks import text_map

CELL = 4  # pixels each way, for each value of a mask
_SHEETS = [(96, 96), (256, 64), (384, 192), (1024, 128), (1024, 224), (1024, 320)]
_MARGIN = 2  # cells around a patch; the network misses text that touches an edge
_OVERLAP = 6  # cells past a cut through ink, so that the letters there are seen whole
_NARROW = 3
_CUT_COST = 4  # cells, for each unit of the mask beside a cut
_WORTH_A_CUT = 250  # blank cells


class _Patch(NamedTuple):
    """Boxes in cells."""

    core: Box  # where its answer counts
    seen: Box


def text_map_of(image: Image, mask: Image, ground: list[float]) -> Image:
    """`text_map` for the cells in `mask`, and zero for most others. `ground` lies past the edges."""
    rim = _OVERLAP * CELL
    padded = cv2.copyMakeBorder(
        image, rim, rim + CELL, rim, rim + CELL, cv2.BORDER_CONSTANT, value=ground
    )
    mask = np.pad(mask, _OVERLAP)
    likely = np.zeros(padded.shape[:2], np.uint8)
    waiting = sorted(_covering(mask, whole(mask)), key=lambda patch: -patch.seen.height)
    while waiting:
        for width, height in _SHEETS:
            placed, rest = _packed(waiting, width // CELL, height // CELL)
            if not rest:
                break
        sheet, waiting = np.full((height, width, 3), 128, np.uint8), rest
        for (_, seen), move in placed:
            _pixels(sheet, seen.copy(*move))[:] = _pixels(padded, seen)
        answer = text_map(sheet)
        for (core, _), move in placed:
            _pixels(likely, core)[:] = _pixels(answer, core.copy(*move))
    return likely[rim : rim + len(image), rim : rim + image.shape[1]]


def _pixels(image: Image, cells: Box) -> Image:
    return image[CELL * cells.y : CELL * cells.bottom, CELL * cells.x : CELL * cells.right]


def _packed(
    patches: list[_Patch], width: int, height: int
) -> tuple[list[tuple[_Patch, tuple[int, int]]], list[_Patch]]:
    """Those that fit on one sheet, each with how far it moves; and the rest."""
    placed, rest, spaces = [], [], [(0, 0, width, height)]
    for patch in patches:
        left, top, wide, tall = patch.seen.bbox
        if fits := [space for space in spaces if space[2] >= wide and space[3] >= tall]:
            spaces.remove(space := min(fits, key=lambda space: space[3]))
            x, y, w, h = space
            spaces += [(x + wide, y, w - wide, tall), (x, y + tall, w, h - tall)]
            placed.append((patch, (x - left, y - top)))
        else:
            rest.append(patch)
    return placed, rest


def _covering(mask: Image, within: Box) -> list[_Patch]:
    """Patches that cover the mask with little waste, and that each fit on a sheet."""
    if not (cells := cv2.countNonZero(part := within.crop_frame(mask))):
        return []
    core = from_bbox(cv2.boundingRect(part)).copy(within.x, within.y)
    seen = _with_surroundings(mask, core)
    too_wide, too_tall = np.greater(seen.bbox[2:], np.divide(_SHEETS[-1], CELL))
    if not (too_wide or too_tall or core.area() - cells > _WORTH_A_CUT):
        return [_Patch(core, seen)]
    halves = _halves(core, core.crop_frame(mask), too_wide=too_wide, too_tall=too_tall)
    axis = halves[0].y != halves[1].y
    patches = [patch for half in halves for patch in _covering(mask, half)]
    # A cut can break a line in two, so one through ink must save more.
    risk = int(min(_rims(mask, halves[0])[2 + axis].sum(), _rims(mask, halves[1])[axis].sum()))
    is_less = sum(patch.seen.area() for patch in patches) + _CUT_COST * risk < seen.area()
    return patches if is_less or too_wide or too_tall else [_Patch(core, seen)]


def _rims(mask: Image, box: Box) -> tuple[Image, ...]:
    """The cells just outside its left, top, right and bottom."""
    x, y, right, bottom = box.x, box.y, box.right, box.bottom
    return mask[y:bottom, x - 1], mask[y - 1, x:right], mask[y:bottom, right], mask[bottom, x:right]


def _with_surroundings(mask: Image, core: Box) -> Box:
    is_narrow = core.width <= _NARROW  # cut close, the end of a frame looks like a 1
    left, top, *others = (
        _OVERLAP if is_narrow or rim.any() else _MARGIN for rim in _rims(mask, core)
    )
    return core.copy(-left, -top, left + others[0], top + others[1])


def _halves(box: Box, mask: Image, *, too_wide: bool, too_tall: bool) -> tuple[Box, Box]:
    """Cut it where there is least ink, and then nearest to the middle."""
    cuts = []
    for axis, needed in enumerate([too_wide, too_tall]):
        ink = mask.sum(axis, np.int32)[1:]
        if len(ink):
            off_centre = np.abs(np.linspace(-1, 1, len(ink)))
            costs = np.where(ink, (ink + 2) / (1.05 - off_centre), off_centre) / len(ink)
            cuts.append((costs.min() / (1 + needed), axis, int(costs.argmin()) + 1))
    _, axis, at = min(cuts)
    if axis == 0:
        return box.copy(0, 0, at - box.width, 0), box.copy(at, 0, -at, 0)
    return box.copy(0, 0, 0, at - box.height), box.copy(0, at, 0, -at)
