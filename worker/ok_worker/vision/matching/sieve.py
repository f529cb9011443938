"""Ruling out, with proof, the places where a template cannot match.

TM_CCOEFF_NORMED is the cosine of the angle between the template t and a window w, each less its
mean. Take t of length 1. A score of at least cos θ means that some multiple of w lies within
sin θ of t. Let P be an orthogonal projection: here, keeping one colour axis and averaging blocks
of pixels. P makes no distance longer, so that multiple of Pw lies within sin θ of Pt, and the
angle between Pw and Pt is at most φ, where sin φ = sin θ / |Pt|.

So a small grey correlation that fails a looser threshold proves that the full one fails. The
blocks are aligned to the frame, which gives a template one Pt for each offset (phase) within a
block. The first pass uses their mean, loosened by its angle to each; the second tries each phase
on what is left. The survivors are scored exactly by the caller.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ok_worker.box import Image
from ok_worker.vision.matching.haystack import Axis, Block, Cells, Floats, Haystack, Indices

# Whole-number weights for B, G and R, so that the planes hold whole numbers exactly.
_CHANNELS: list[Axis] = [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
_AXES: list[Axis] = [(1, 1, 1), *_CHANNELS, (1, 0, -1), (1, -1, 0), (0, 1, -1)]
# Block sizes as (rows, columns), coarsest first. The thin ones are for text, whose strokes survive
# averaging only in blocks that are one pixel wide.
_BLOCKS: list[Block] = [
    (12, 12), (8, 8), (6, 6), (4, 4), (3, 3), (4, 2), (2, 4), (2, 2), (3, 1), (2, 1), (1, 2), (1, 1),
]  # fmt: skip
_ROUNDING = 2e-3  # covers float32 error in a cosine, ours and OpenCV's
_ONE_THREAD = 200_000  # OpenBLAS does up to this many multiplications without its threads
_AT_ONCE = (
    60_000  # values in a batch of the second pass, so that they stay in the processor's cache
)


def _product(rows: Floats, columns: Floats) -> Floats:
    """`rows @ columns` in pieces too small to start OpenBLAS's threads, which busy-wait afterwards."""
    step = max(_ONE_THREAD // columns.size, 2)
    end = len(rows) // step * step
    pieces = rows[:end].reshape(-1, step, len(columns)) @ columns
    return np.concatenate([pieces.reshape(end, columns.shape[1]), rows[end:] @ columns])


@dataclass(frozen=True)
class Sieve:
    """A template reduced to one colour axis and block size. The module's docstring has the terms."""

    axis: Axis
    block: Block
    mean: Floats  # the direction of the phases' mean, as a kernel
    phases: Floats  # one unit column for each phase, and a last one for a flat window
    kept: Floats  # |Pt| for each phase: how much of the template survives the reduction
    spread: Floats  # the angle from each phase to the mean

    def slack(self, threshold: float) -> Floats | None:
        """φ for each phase, or None if too little of the template is kept to prove anything."""
        sine = math.sqrt(1 - max(threshold - _ROUNDING, 0) ** 2)
        return np.arcsin(sine / self.kept) if sine < self.kept.min() else None

    def needed(self, threshold: float) -> float:
        """The first pass's own threshold. The higher it is, the more it rules out."""
        slack = self.slack(threshold)
        return -1 if slack is None else math.cos((slack + self.spread).max()) - _ROUNDING

    @property
    def pixels(self) -> int:
        return self.block[0] * self.block[1]

    def first_pass(self, haystack: Haystack, threshold: float) -> Cells:
        """Search the whole frame for cells that may be the top left whole block of a match."""
        return haystack.correlating({self.axis: self.mean}, self.block, self.needed(threshold))

    def cells_of(self, xs: Indices, ys: Indices) -> Cells:
        """Convert the places that a coarser sieve left into cells, as `first_pass` returns them."""
        rows, columns = -(-ys // self.block[0]), -(-xs // self.block[1])
        return np.divmod(np.unique(rows << 32 | columns), 1 << 32)

    def cost_of(self, cells: Indices) -> int:
        """The cost of a second pass over these cells, as a number of values compared."""
        return len(cells) * (self.mean.size + 60)

    def second_pass(
        self, haystack: Haystack, rows: Indices, columns: Indices, threshold: float
    ) -> tuple[Indices, Indices]:
        """The x and y, in pixels, of every place in these cells that may still match."""
        sums = sliding_window_view(haystack.level(self.axis, self.block).sums, self.mean.shape)
        slack = self.slack(threshold)
        assert slack is not None
        cosines, at_once = (
            (np.cos(slack) - _ROUNDING).astype(np.float32),
            _AT_ONCE // self.mean.size + 1,
        )
        passed = np.empty((len(rows), self.pixels), np.bool_)
        for start in range(0, len(rows), at_once):
            part = np.s_[start : start + at_once]
            whole = sums[rows[part], columns[part]].reshape(-1, self.mean.size)
            windows = (whole - whole[:, :1]).astype(np.float32)  # small numbers round less
            dots = _product(windows, self.phases)
            energy = np.einsum("ij,ij->i", windows, windows) * (1 - 1e-5) - dots[:, -1] ** 2
            passed[part] = dots[:, :-1] >= np.sqrt(np.maximum(energy, 0.5))[:, None] * cosines
        cell, phase = np.nonzero(passed)
        down, across = np.divmod(phase, self.block[1])
        return columns[cell] * self.block[1] - across, rows[cell] * self.block[0] - down


def colour_pass(haystack: Haystack, direction: Floats, threshold: float) -> Cells:
    """The last resort: a pass in full colour and at full size.

    `direction` is the whole template, minus its mean and scaled to length 1.
    """
    kernels = {axis: direction[..., axis.index(1)] for axis in _CHANNELS}
    return haystack.correlating(kernels, (1, 1), threshold - 2 * _ROUNDING)


def sieves_for(template: Image) -> list[Sieve]:
    """A template's sieves, from the coarsest to the finest."""
    centred = template - template.mean(axis=(0, 1))
    length = float(np.linalg.norm(centred))
    axis: Axis = (1,)
    plane = centred
    if template.ndim == 3:
        planes = {a: centred @ (np.array(a) / np.linalg.norm(a)) for a in _AXES}
        # Prefer grey, so that templates share one plane, unless another axis has 10% more contrast.
        axis = max(_AXES, key=lambda a: np.linalg.norm(planes[a]) * (1.1 if a == _AXES[0] else 1))
        plane = planes[axis]
    sieves = []
    for down, across in _BLOCKS:
        height, width = (plane.shape[0] + 1) // down - 1, (plane.shape[1] + 1) // across - 1
        if min(height, width) < 1 or height * width < 4:
            continue
        sums = cv2.boxFilter(plane, -1, (across, down), anchor=(0, 0), normalize=False)
        blocks = sums[: height * down, : width * across].reshape(height, down, width, across)
        phases: Image = blocks.transpose(1, 3, 0, 2).reshape(down * across, -1) / (
            math.sqrt(down * across) * length
        )
        phases -= phases.mean(axis=1, keepdims=True)
        kept = np.linalg.norm(phases, axis=1)
        if kept.min() < 0.1:
            continue
        phases /= kept[:, None]
        mean = phases.mean(axis=0)
        mean /= np.linalg.norm(mean) or 1
        spread = np.arccos(np.clip(phases @ mean, -1, 1))
        columns = np.vstack([phases, np.full(mean.size, mean.size**-0.5)]).T
        kernel = mean.reshape(height, width).astype(np.float32)
        sieves.append(
            Sieve(axis, (down, across), kernel, columns.astype(np.float32, "C"), kept, spread)
        )
    return sieves
