"""Template matching with the results of `cv2.matchTemplate`, in a fraction of its time.

A "place" is a position of the template's top left corner. Sieves (see `sieve.py`) rule out most
places cheaply, from the coarsest sieve to the finest, and only the rest are scored exactly. The
cost estimates here choose which passes to make. They affect the speed, never the result.
"""

import itertools
import math
import weakref
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ok_worker.box import Box, Image, whole
from ok_worker.vision.matching.cores import CORES, on_all_cores
from ok_worker.vision.matching.haystack import Cells, Floats, Haystack, Indices
from ok_worker.vision.matching.sieve import Sieve, colour_pass, sieves_for

METHODS = (cv2.TM_CCOEFF_NORMED, cv2.TM_CCORR_NORMED, cv2.TM_SQDIFF_NORMED)

_SMALL_SEARCH = 20_000  # with fewer places than this, preparing a sieve costs more than it saves
# The unit of cost is comparing one value, which takes about a nanosecond.
_CELL_COST = 6  # for each cell (block of pixels) in a sieve's first pass
_AREA_COST = 25  # for each pixel, when every place in a rectangle is scored
_LEVEL_COST = 400_000  # the fixed cost of using one more sieve
_DOUBT = 1.5  # multiplies the next sieve's cost, because it may rule out little
_WORTH_A_PASS = 0.35  # a first pass with a lower threshold lets nearly everything through
_AT_ONCE = 200_000  # values in a batch: few enough to stay in the processor's cache
_FEW = 4  # changed regions; more are searched as a whole frame
_TIE = 1e-5  # allows for rounding, so that a perfect match passes a threshold of 1


Places = tuple[Indices, Indices]  # x and y


class Match(NamedTuple):
    x: int
    y: int
    score: float


class Scores(NamedTuple):
    xs: Indices
    ys: Indices
    values: Floats


class Needle:
    """A template, with its sieves cached so that they are built once for all frames."""

    def __init__(self, image: Image, mask: Image | None = None) -> None:
        self.image, self.mask = image, mask
        self.height, self.width = image.shape[:2]
        self._last_ladder: tuple[float | None, list[Sieve]] = None, []
        self.last_search: tuple[weakref.ref[Haystack], float, Scores] | None = None

    @cached_property
    def flat(self) -> bool:
        return bool((self.image == self.image[0, 0]).all())

    @cached_property
    def sieves(self) -> list[Sieve]:
        return sieves_for(self.image)

    def ladder(self, threshold: float) -> list[Sieve]:
        if self._last_ladder[0] != threshold:
            self._last_ladder = threshold, self._ladder(threshold)
        return self._last_ladder[1]

    def _ladder(self, threshold: float) -> list[Sieve]:
        """The sieves that rule out enough to be worth a pass, from coarsest to finest."""
        ladder: list[Sieve] = []
        for sieve in self.sieves:
            needed = sieve.needed(threshold)
            if needed < (_WORTH_A_PASS if sieve.pixels > 1 else 0.1):
                continue
            if (
                ladder and ladder[-1].pixels < 1.5 * sieve.pixels
            ):  # the two cost about the same, so keep only the stricter
                ladder[-1] = max(ladder[-1], sieve, key=lambda each: each.needed(threshold))
            else:
                ladder.append(sieve)
        return ladder

    @cached_property
    def direction(self) -> Floats:
        """The template minus its mean colour, as a flat vector of length 1."""
        centred = self.image - self.image.mean(axis=(0, 1))
        return (centred / np.linalg.norm(centred)).astype(np.float32).ravel()


def find(
    haystack: Haystack, needle: Needle, threshold: float, method: int = cv2.TM_CCOEFF_NORMED
) -> Iterator[Match]:
    """The matches, best first, without those that mostly overlap a better one."""
    xs, ys, values = scores(haystack, needle, threshold, method)
    if not len(values):
        return
    order = np.lexsort((xs, ys, -values.round(5)))
    yield Match(int(xs[order[0]]), int(ys[order[0]]), min(float(values[order[0]]), 1))
    taken = np.zeros(haystack.image.shape[:2], np.bool_)
    across, down = needle.width * 3 // 4, needle.height * 3 // 4
    ranked = zip(xs[order].tolist(), ys[order].tolist(), values[order].tolist(), strict=True)
    for rank, (x, y, value) in enumerate(ranked):
        if not taken[y, x]:
            taken[max(y - down, 0) : y + down + 1, max(x - across, 0) : x + across + 1] = True
            if rank:
                yield Match(x, y, min(value, 1))


def best(image: Image, needle: Needle, method: int = cv2.TM_CCOEFF_NORMED) -> Match:
    """The place with the highest score, however low that is."""
    _, value, _, (x, y) = cv2.minMaxLoc(_score_map(image, needle, method))
    return Match(x, y, value)


def scores(
    haystack: Haystack, needle: Needle, threshold: float, method: int = cv2.TM_CCOEFF_NORMED
) -> Scores:
    """Every place that scores at least `threshold`."""
    image = haystack.image
    places = (image.shape[0] - needle.height + 1) * (image.shape[1] - needle.width + 1)
    siftable = method == cv2.TM_CCOEFF_NORMED and needle.mask is None and image.dtype == np.uint8
    if not siftable or places <= _SMALL_SEARCH:
        return _above(_score_map(image, needle, method), threshold)
    found = _updated(haystack, needle, threshold) or _search(haystack, needle, threshold)
    if not image.flags.writeable and len(found.xs) < _SMALL_SEARCH:
        needle.last_search = weakref.ref(haystack), threshold, found
    return found


def _updated(haystack: Haystack, needle: Needle, threshold: float) -> Scores | None:
    """The last search's scores, with only the places that have changed since scored again."""
    if not needle.last_search:
        return None
    searched, needed, found = needle.last_search
    earlier, image = searched(), haystack.image
    if not earlier or needed != threshold or earlier.image.shape != image.shape:
        return None
    across, down = needle.width - 1, needle.height - 1
    grown = (b.copy(-across, -down, 2 * across, 2 * down) for b in haystack.changes_since(earlier))
    regions: list[Box] = [box.intersection(whole(image)) or box for box in grown]
    if len(regions) > _FEW or sum(box.area() for box in regions) > whole(image).area() / 4:
        return None
    for box in regions:
        xs, ys = found.xs - box.x, found.ys - box.y
        kept = (xs < 0) | (ys < 0) | (xs >= box.width - across) | (ys >= box.height - down)
        part = box.crop_frame(image)
        is_small = box.area() <= _SMALL_SEARCH
        new = (
            _score_all(part, needle, threshold)
            if is_small
            else _search(Haystack(part), needle, threshold)
        )
        found = Scores(
            np.append(found.xs[kept], new.xs + box.x),
            np.append(found.ys[kept], new.ys + box.y),
            np.append(found.values[kept], new.values),
        )
    return found


def _search(haystack: Haystack, needle: Needle, threshold: float) -> Scores:
    image = haystack.image
    places = (image.shape[0] - needle.height + 1) * (image.shape[1] - needle.width + 1)
    survivors = _sift(haystack, needle, threshold)
    too_many = not survivors or _cost_of_confirming(needle, *survivors) > 3 * _CELL_COST * places
    if too_many and image.ndim == 3 and threshold > _WORTH_A_PASS:
        direction = needle.direction.reshape(needle.image.shape)
        survivors = colour_pass(haystack, direction, threshold)[::-1]
    if survivors:
        return _confirm(image, needle, *survivors, threshold)
    return _score_all(image, needle, threshold)


def _sift(haystack: Haystack, needle: Needle, threshold: float) -> Places | None:
    """Apply ever finer sieves, until scoring the remaining places is cheaper than another."""
    height, width = haystack.image.shape[:2]
    pixels = height * width
    ladder, places = needle.ladder(threshold), None
    for sieve, finer in itertools.zip_longest(ladder, ladder[1:]):
        whole_frame = _CELL_COST * pixels / sieve.pixels
        cells: Cells | None = None
        if places:
            scoring = _cost_of_confirming(needle, *places)
            cells = sieve.cells_of(*places)
            if scoring < _LEVEL_COST + _DOUBT * min(whole_frame, sieve.cost_of(cells[0])):
                break
        if not cells or sieve.cost_of(cells[0]) > whole_frame:
            cells = sieve.first_pass(haystack, threshold)
            if sieve.pixels == 1:
                return cells[::-1]
        if sieve.cost_of(cells[0]) < (_CELL_COST / finer.pixels if finer else _AREA_COST) * pixels:
            xs, ys = sieve.second_pass(haystack, cells[0], cells[1], threshold)
            inside = (xs >= 0) & (ys >= 0) & (xs <= width - needle.width)
            inside &= ys <= height - needle.height
            places = xs[inside], ys[inside]
    return places


def _cost_of_confirming(needle: Needle, xs: Indices, ys: Indices) -> int:
    """Estimate `_confirm`: each 32x32 square is scored by place or whole, whichever is cheaper."""
    _, crowds = np.unique(ys // 32 << 32 | xs // 32, return_counts=True)
    as_rectangle = _AREA_COST * (32 + needle.width) * (32 + needle.height)
    return int(np.minimum(crowds * needle.image.size, as_rectangle).sum())


def _confirm(image: Image, needle: Needle, xs: Indices, ys: Indices, threshold: float) -> Scores:
    """Score these places exactly: one by one if they are sparse, or else as whole rectangles."""
    if not len(xs):
        return Scores(xs, ys, np.zeros(0, np.float32))
    left, top, right, bottom = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
    around = image[top : bottom + needle.height - 1, left : right + needle.width - 1]
    if len(xs) * needle.image.size < min(8 * around.size, 4_000_000):
        step = _AT_ONCE // needle.image.size + 1
        batches = (np.s_[start : start + step] for start in range(0, len(xs), step))
        values = np.concatenate([_score_places(image, needle, xs[b], ys[b]) for b in batches])
        passed = values >= threshold - _TIE
        return Scores(xs[passed], ys[passed], values[passed])
    if len(xs) * needle.image.size > 32 * around.size or max(right - left, bottom - top) < 128:
        found = _score_all(around, needle, threshold)
        return Scores(found.xs + left, found.ys + top, found.values)
    first = xs < (left + right) // 2 if right - left > bottom - top else ys < (top + bottom) // 2
    halves = on_all_cores(
        lambda half: _confirm(image, needle, xs[half], ys[half], threshold), (first, ~first)
    )
    return Scores(*map(np.concatenate, zip(*halves, strict=True)))


def _score_all(image: Image, needle: Needle, threshold: float) -> Scores:
    # Subtracting the mean changes no score, and reduces OpenCV's rounding error on faint pictures.
    centred = Needle(needle.direction.reshape(needle.image.shape) * 255)
    pixels = image - np.float32(round(needle.image.mean()))
    return _above(_score_map(pixels, centred, cv2.TM_CCOEFF_NORMED), threshold)


def _score_places(image: Image, needle: Needle, xs: Indices, ys: Indices) -> Floats:
    channels = image.size // (image.shape[0] * image.shape[1])
    rows = image.reshape(image.shape[0], -1)
    windows = sliding_window_view(rows, (needle.height, needle.width * channels))[ys, xs * channels]
    # Subtract each channel's mean, rounded: small whole numbers add up accurately in float32.
    count = needle.height * needle.width
    centred = windows.astype(np.float32)
    columns = np.einsum("ijk->ik", centred).reshape(len(xs), -1, channels)
    sums = np.einsum("ijk->ik", columns, dtype=np.float64)
    means = (sums / count).round()
    centred -= np.tile(means.astype(np.float32), needle.width)[:, None, :]
    centred = centred.reshape(len(xs), -1)
    energy = (
        np.einsum("ij,ij->i", centred, centred) - ((sums - means * count) ** 2).sum(axis=1) / count
    )
    dots = np.einsum("ij,j->i", centred, needle.direction)
    return np.where(energy > 0.1, dots / np.sqrt(np.maximum(energy, 0.1)), 0)


def _score_map(image: Image, needle: Needle, method: int) -> Image:
    rows = len(image) - needle.height + 1
    band = math.ceil(rows / CORES) if image.size > 300_000 and rows > 2 * needle.height else rows

    def score(top: int) -> Image:
        part = image[top : top + band + needle.height - 1]
        return cv2.matchTemplate(part, needle.image, method, mask=needle.mask)

    values = score(0) if band == rows else np.vstack(on_all_cores(score, range(0, rows, band)))
    if method == cv2.TM_SQDIFF_NORMED:
        values = 1 - values
    if needle.mask is not None:  # a window that is flat under the mask divides by zero
        values[~(np.abs(values) < 1.01)] = 0
    return values


def _above(values: Image, threshold: float) -> Scores:
    ys, xs = np.divmod(np.flatnonzero(values >= threshold - _TIE), values.shape[1])
    return Scores(xs, ys, values[ys, xs])
