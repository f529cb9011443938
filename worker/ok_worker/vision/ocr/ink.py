"""Fitting the detector's rough boxes to the ink in them, and cutting them into labels.

The detector's box for a line moves by a few pixels with whatever else is in the picture, and may
run on into the next cell. The ink does not move, so a box that is fitted to it gives the same
reading in a region as in the whole frame. On a busy background everything counts as ink, and the
box stays as it was.
"""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ok_worker.box import Box, Image, whole

Run = tuple[int, int]  # the first index, and the one past the last

_EDGE = 28  # the least step in brightness that is a stroke's edge, unless all the text is fainter
_RULE_EDGE = 10
_RULE_LENGTH = 0.88  # of the box's side; letters never fill so much of it
_FAR = 2.2  # a gap, in heights of the text, that no font has within a label
_TOUCHING = 0.34  # a gap that is less than a space
_LEAST_HEIGHT = 5


@dataclass(frozen=True)
class Piece:
    """One stretch of text, with no rule or wide gap in it."""

    box: Box  # what is read: the ink, and some room around it
    ink: Box
    marks: Image  # true for each pixel of `ink` that is at a stroke's edge
    is_fitted: bool  # false on a busy background

    def words(self) -> list[Run]:
        """The runs of inked columns, counted from the ink's left edge."""
        return runs(self.marks.any(axis=0))

    def part(self, start: int, end: int) -> Box:
        """A rough box for some of those columns, to be fitted in its turn."""
        left = self.ink.x + start if start else self.box.x
        right = self.ink.x + end if end < self.ink.width else self.box.right
        return Box(left, self.box.y, right - left, self.box.height)


def runs(flags: ArrayLike, bridging: float = 0) -> list[Run]:
    """The stretches of true values, joined across gaps of up to `bridging`."""
    inked = np.flatnonzero(flags)
    if not len(inked):
        return []
    breaks = np.flatnonzero(inked[1:] - inked[:-1] > bridging + 1)
    starts, ends = inked[breaks + 1].tolist(), (inked[breaks] + 1).tolist()
    return list(zip([int(inked[0]), *starts], [*ends, int(inked[-1]) + 1], strict=True))


def fit(grey: Image, box: Box) -> list[Piece]:
    """The pieces of text in a rough box. It may hold several rows or cells, or miss a letter."""
    box = box.intersection(whole(grey)) or box
    window = box.copy(-box.height, 0, 2 * box.height, 0).intersection(whole(grey))
    if not window or window.height < 3:
        return []
    patch = _Patch(grey, window, (box.x - window.x, box.right - window.x))
    return [piece for band in patch.bands() for piece in patch.pieces(band)]


class _Patch:
    """The strokes and rules in a rough box, and a little to either side of it."""

    def __init__(self, grey: Image, window: Box, own: Run) -> None:
        self._grey, self._window, self._own = grey, window, own
        # Rules are told from letters by running on, so they are sought in a taller window.
        above = min(window.height // 2, window.y)
        taller = window.copy(0, -above, 0, above + window.height // 2)
        pixels = taller.crop_frame(grey).astype(np.int16)
        across = np.diff(pixels, axis=1, prepend=pixels[:, :1])
        down = np.diff(pixels, axis=0, prepend=pixels[:1])
        rows, level = slice(above, above + window.height), _level_share(down)
        self._upright_rules = _upright_rules(across, level > 0.55, rows, own)
        self._level_rules, across, down = level[rows] > 0.8, across[rows], down[rows]
        across[:, self._upright_rules] = down[self._level_rules] = 0
        across, down = np.abs(across), np.abs(down)
        edge = min(max(across[:, own[0] : own[1]].max() * 0.3, _RULE_EDGE), _EDGE)
        self._sides, self._strokes = across > edge, np.maximum(across, down) > edge

    def bands(self) -> list[Run]:
        """The rows of text. Dots and accents join theirs, and slivers of other rows are left out."""
        inked = self._sides[:, self._own[0] : self._own[1]].any(axis=1)
        found = runs(inked)
        tallest = max((end - start for start, end in found), default=0)
        bands: list[Run] = []
        for start, end in found:
            if (start == 0 or end == len(self._sides)) and end - start < 0.5 * tallest:
                continue
            if bands and not self._apart(bands[-1], (start, end)):
                start = bands.pop()[0]
            bands.append((start, end))
        return bands

    def _apart(self, upper: Run, lower: Run) -> bool:
        least, gap = min(upper[1] - upper[0], lower[1] - lower[0]), lower[0] - upper[1]
        ruled = self._level_rules[upper[1] + 1 : lower[0]].any()
        return bool(ruled or (least > _LEAST_HEIGHT and gap >= max(3, 0.3 * least)))

    def pieces(self, band: Run) -> list[Piece]:
        top, bottom = band
        height = bottom - top
        inked = self._strokes[top:bottom].any(axis=0)
        inked &= ~self._upright_rules
        walls = [0, *np.flatnonzero(self._upright_rules).tolist(), len(inked)]
        pieces = []
        for left, right in pairwise(walls):
            spans = self._spans(inked[left:right], left, height) if right - left > 2 else []
            pieces += [self._piece(band, span, (left, right)) for span in spans]
        return [piece for piece in pieces if piece]

    def _spans(self, inked: Image, offset: int, height: int) -> list[Run]:
        """The columns of each piece in one cell. A word that the box cuts is taken whole."""
        spans: list[Run] = []
        for start, end in runs(inked, _TOUCHING * height):
            start, end = start + offset, end + offset
            if min(end, self._own[1]) - max(start, self._own[0]) < min(3, end - start):
                continue
            letter = 0.75 * height  # what reaches further out is an icon, or a busy background
            start = start if start >= self._own[0] - letter else self._own[0]
            end = end if end <= self._own[1] + letter else self._own[1]
            if spans and start - spans[-1][1] <= _FAR * max(height, _LEAST_HEIGHT):
                start = spans.pop()[0]
            spans.append((start, end))
        return spans

    def _piece(self, band: Run, span: Run, cell: Run) -> Piece | None:
        marks = self._sides[band[0] : band[1], span[0] : span[1]]
        _, y, _, height = cv2.boundingRect(marks.view(np.uint8))
        if not height:
            return None
        top, window = band[0] + y, self._window
        marks = self._strokes[top : top + height, span[0] : span[1]]
        ink = Box(window.x + span[0], window.y + top, span[1] - span[0], height)
        room = max(round(0.3 * height), 3)
        left, right = max(span[0] - room, cell[0] or -room), min(span[1] + room - 1, cell[1])
        box = Box(window.x + left, ink.y - room, right - left, height + 2 * room)
        is_fitted = height <= _RULE_LENGTH * window.height
        if not is_fitted:  # nothing stood out, so the box was the best guess
            left, right = max(left, self._own[0]), min(right, self._own[1])
            box = Box(window.x + left, window.y, right - left, window.height)
        inside = box.intersection(whole(self._grey))
        return Piece(inside, ink, marks, is_fitted) if inside else None


def _level_share(down: Image) -> Image:
    """For each row, how much of the way across one straight edge runs."""
    share: Image = np.maximum((down > _RULE_EDGE).mean(axis=1), (down < -_RULE_EDGE).mean(axis=1))
    return share


def _upright_rules(across: Image, level_rules: Image, rows: slice, own: Run) -> Image:
    """The columns where a straight edge runs on past the text, or from one level rule to the next."""
    crossings = np.convolve(level_rules, [1, 1, 0], "same")[: len(across)] > 0
    length, middle = round(_RULE_LENGTH * (rows.stop - rows.start)), (rows.start + rows.stop) // 2
    above, below = crossings[:middle][::-1], crossings[middle:]
    cell = (above.argmax(), below.argmax()) if above.any() and below.any() else (0, 0)
    least = cell if sum(cell) > 2 * _LEAST_HEIGHT else (length, length)
    rules, reach = np.zeros(across.shape[1], np.bool_), np.zeros(across.shape, np.bool_)
    offsets = np.arange(len(across))[:, None] - middle
    for edges in (across > _RULE_EDGE, across < -_RULE_EDGE):
        unbroken = edges | crossings[:, None]
        up = np.logical_and.accumulate(unbroken[:middle][::-1]).sum(axis=0)
        down = np.logical_and.accumulate(unbroken[middle:]).sum(axis=0)
        long = (up + down >= length) & (np.minimum(up, down) >= length / 3)
        found = long | ((up >= least[0]) & (down >= least[1]))
        rules |= found
        reach |= found & (-up <= offsets) & (offsets < down)
    # A rule also passes through rows that have no letters, above and below. A stem does not.
    steps, letters = np.abs(across), np.convolve(rules, [1, 1, 1], "same")[: len(rules)] == 0
    letters[: own[0]] = letters[own[1] :] = False
    blank = ~crossings & ((steps[:, letters] > _EDGE).sum(axis=1) <= 0.03 * len(rules))
    clear = reach & (2 * steps >= steps[middle]) & blank[:, None]
    passing: Image = clear[:middle].any(axis=0) & clear[middle:].any(axis=0)
    return passing
