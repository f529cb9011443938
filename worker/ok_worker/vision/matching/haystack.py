"""A picture to search in, and the reduced copies of it that all templates share.

A "plane" is the picture on one colour axis, such as B + G + R. A `Level` sums a plane over blocks of
pixels, and each sum is a "cell". A level is cut into `Tile`s, which are correlated by Fourier
transform with a "kernel": a template that has been reduced in the same way.
"""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from ok_worker.box import Box, Image, whole
from ok_worker.vision.images import differences
from ok_worker.vision.matching.cores import on_all_cores

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Axis = tuple[int, ...]
Block = tuple[int, int]
Cells = tuple[Indices, Indices]  # rows and columns

# Tile sides for which the Fourier transform is fast.
_FAST_SIDES = sorted(factor << shift for factor in (4, 5, 6) for shift in range(2, 14))
_SAMPLE = 64  # rows
_APART = 48  # unchanged rows that divide one change from the next
_SHARED = 400_000  # pixels; less work is done before another thread would have woken
_STRIP = 96  # rows that are projected at once, so that they stay in the processor's cache


def _project(image: Image, axis: Axis) -> Image:
    """The image as one plane: its channels added or subtracted by the weights in `axis`."""
    plane = np.empty(image.shape[:2], np.int16)

    def project_strip(top: int) -> None:
        strip, into = image[top : top + _STRIP], plane[top : top + _STRIP]
        (_, first), *rest = [each for each in zip(axis, cv2.split(strip), strict=True) if each[0]]
        if not rest:
            into[:] = first
        for weight, channel in rest:  # the first weight is always 1
            first = (cv2.add if weight > 0 else cv2.subtract)(
                first, channel, into, dtype=cv2.CV_16S
            )

    on_all_cores(project_strip, range(0, len(image), _STRIP), alone=plane.size < _SHARED)
    return plane


def _changes(old: Image, new: Image) -> list[Box]:
    sample = differences(old[::_SAMPLE].copy(), new[::_SAMPLE].copy())
    _, _, across, _ = cv2.boundingRect(sample.view(np.uint8))
    if sample.any(axis=1).mean() * across > sample.shape[1] / 2:  # so the rest need not be compared
        return [whole(new)]
    differs = differences(old, new)
    rows, boxes = np.flatnonzero(differs.any(axis=1)), []
    width, parts = new.shape[1], differs.shape[1]
    bands = np.split(rows, np.flatnonzero(np.diff(rows) > _APART) + 1) if len(rows) else []
    for top, last in (band[[0, -1]].tolist() for band in bands):
        columns = np.flatnonzero(differs[top : last + 1].any(axis=0)).tolist()
        left, right = columns[0] * width // parts, -(-(columns[-1] + 1) * width // parts)
        boxes.append(Box(left, top, right - left, last + 1 - top))
    return boxes


def _added(images: Sequence[Image], depth: int) -> Image:
    return functools.reduce(lambda one, other: cv2.add(one, other, dtype=depth), images)


class Tile:
    """A piece of a level, small enough for the processor's cache."""

    def __init__(self, sums: Image, y: int, x: int, size: tuple[int, ...]) -> None:
        self.y, self.x = y, x
        self.height, self.width = sums.shape
        self._sums, self._size = sums, size
        self._spectrum: Image | None = None

    def measure(self, kernel: Image, shape: tuple[int, ...]) -> tuple[Image, Image]:
        """For each window of this `shape`: its dot product with the kernel, and its squared length.

        `kernel` is already Fourier transformed. The length is taken about the window's mean.
        """
        values = np.zeros(self._size, np.float32)
        own = values[: self.height, : self.width]
        # Subtract a typical value, because small numbers lose less to rounding.
        np.subtract(
            self._sums, np.float32(round(self._sums[::16, ::16].mean())), out=own, casting="unsafe"
        )
        if self._spectrum is None:
            self._spectrum = cv2.dft(values)
        dots = cv2.mulSpectrums(self._spectrum, kernel, 0, conjB=True)
        cv2.dft(dots, dots, cv2.DFT_INVERSE | cv2.DFT_REAL_OUTPUT)
        size = shape[1], shape[0]
        total = cv2.boxFilter(own, -1, size, anchor=(0, 0), normalize=False)
        cv2.multiply(total, total, total, scale=1 / (size[0] * size[1]))
        # Shrink the squares slightly, so that rounding can only underestimate a window's length.
        # That overestimates its cosine, which may keep a bad place but never drops a match.
        cv2.multiply(values, values, values, scale=1 - 1e-6)
        energy = cv2.boxFilter(own, -1, size, anchor=(0, 0), normalize=False)
        return dots, cv2.subtract(energy, total, energy)


@functools.cache
def _tile_side(length: int, kernel: int) -> tuple[int, int]:
    """The tile side that covers `length` with the least waste, and the step between tiles."""
    # Round the overlap up to one of a few sizes, so that different templates can share tiles.
    overlap = next(n for n in (16, 48, 128, kernel) if n >= kernel - 1)
    fewest = math.ceil(max(length - overlap, 1) / max(400 - overlap, 3 * overlap))
    sides = (
        next(side for side in _FAST_SIDES if side >= (length - overlap) / count + overlap)
        for count in range(fewest, 2 * fewest + 1)
    )
    steps = [(side, side if side >= length else side - overlap) for side in sides]
    return min(steps, key=lambda each: each[0] * math.ceil(max(length - kernel + 1, 1) / each[1]))


class Level:
    """A frame on one colour axis, as sums over blocks."""

    def __init__(self, plane: Image, block: Block) -> None:
        down, across = block
        end = len(plane) // down * down
        # A plane's values are at most 3 * 255 = 765, so 16 bits hold a sum of up to 42 of them.
        rows = _added(
            [plane[offset:end:down] for offset in range(down)], cv2.CV_16S
        )  # a block has at most 12 rows, so these sums always fit
        cells = rows[:, : rows.shape[1] // across * across].reshape(len(rows), -1, across)
        depth = cv2.CV_16S if down * across <= 42 else cv2.CV_32S
        self.sums = _added(cv2.split(cells), depth) if across > 1 else rows
        self._tilings: LRUCache[tuple[int, ...], list[Tile]] = LRUCache(8)

    def tiling(self, shape: tuple[int, ...]) -> tuple[list[Tile], tuple[int, ...], tuple[int, ...]]:
        """The tiles for a kernel of this shape, their size, and the step between them.

        Tiles overlap, so that every window lies wholly in one. Flat tiles cannot match, and are
        left out.
        """
        size, step = zip(*map(_tile_side, self.sums.shape, shape, strict=True), strict=True)
        if (key := (*size, *step)) not in self._tilings:
            self._tilings[key] = tiles = []
            for y, x in itertools.product(*map(range, (0, 0), self.sums.shape, step, strict=True)):
                part = self.sums[y : y + size[0], x : x + size[1]]
                lowest, highest, _, _ = cv2.minMaxLoc(part)
                if lowest < highest:
                    tiles.append(Tile(part, y, x, size))
        return self._tilings[key], size, step


class Haystack:
    """A picture to search in, with its planes and levels cached for all templates."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._planes: dict[Axis, Image] = {}
        self._levels: dict[tuple[Axis, Block], Level] = {}
        self._changes: WeakKeyDictionary[Haystack, list[Box]] = WeakKeyDictionary()

    def changes_since(self, earlier: Haystack) -> list[Box]:
        """Boxes around all that differs from a picture of the same shape."""
        if earlier not in self._changes:
            self._changes[earlier] = _changes(earlier.image, self.image)
        return self._changes[earlier]

    def level(self, axis: Axis, block: Block) -> Level:
        if axis not in self._planes:
            self._planes[axis] = _project(self.image, axis)
        if (axis, block) not in self._levels:
            self._levels[axis, block] = Level(self._planes[axis], block)
        return self._levels[axis, block]

    def correlating(self, kernels: dict[Axis, Floats], block: Block, cosine: float) -> Cells:
        """The cells where the correlation with the kernels may reach `cosine`.

        There is one kernel for each colour axis. Taken as one vector, they must have length 1.
        """
        height, width = shape = next(iter(kernels.values())).shape
        stacks: dict[tuple[int, int], list[tuple[Tile, Image]]] = defaultdict(list)
        for axis, values in kernels.items():
            tiles, size, step = self.level(axis, block).tiling(shape)
            kernel = np.zeros(size, np.float32)
            kernel[:height, :width] = values / (cosine * kernel.size)
            spectrum = cv2.dft(kernel, nonzeroRows=height)
            for tile in tiles:
                if tile.height >= height and tile.width >= width:
                    stacks[tile.y, tile.x].append((tile, spectrum))

        def sift(stack: list[tuple[Tile, Image]]) -> Indices:
            measures = zip(*(tile.measure(kernel, shape) for tile, kernel in stack), strict=True)
            dots, energy = (_added(each, cv2.CV_32F) for each in measures)
            # The floor of 0.5 stops a flat window, of length 0, from passing. It affects no other:
            # whole numbers that are not all equal have an energy of at least 0.5.
            lengths = cv2.sqrt(cv2.max(energy, 0.5, energy), energy)
            tile = stack[0][0]
            bottom = min(step[0], tile.height - height + 1)
            right = min(step[1], tile.width - width + 1)
            passed = np.flatnonzero(dots[:bottom, :right] >= lengths[:bottom, :right])
            return np.array([passed // right + tile.y, passed % right + tile.x])

        found = on_all_cores(
            sift, list(stacks.values()), alone=len(stacks) * size[0] * size[1] < _SHARED / 8
        )
        rows, columns = np.concatenate(found or [np.zeros((2, 0), np.intp)], axis=1)
        return rows, columns
