"""Telling where one label ends and the next begins, in what was read as one line.

A gap means little until the font is known: a space in a fixed-width font is as wide as the gap
in a menu bar. So this comes after reading, and measures gaps by the pitch of the letters.
"""

import re
import unicodedata
from bisect import bisect
from itertools import pairwise

import numpy as np

from ok_worker.box import Box, Image
from ok_worker.vision.ocr.ink import Piece, Run
from ok_worker.vision.ocr.networks import Reading

_APART = 1.75  # in pitches; a single space in a fixed-width font leaves up to 1.7
_LEAST_PITCH = 0.5  # in heights of the ink
LEAST_CUT = _APART * _LEAST_PITCH  # the narrowest gap between two labels
_ICON_HEIGHT = 1.15  # of the capitals beside it
_ICON_SCORE = 0.75
_LAST_WORD = re.compile("[A-NP-Z]")  # as in "Plan Q". An O is more often a radio button.


def is_wide(character: str) -> bool:
    """Whether it is Chinese or the like, which is twice as wide and has no spaces."""
    return unicodedata.east_asian_width(character) in "WF"


def split(piece: Piece, reading: Reading) -> list[Box]:
    """Rough boxes for the labels and icons in a piece; none if it is all one label."""
    offset = piece.box.x - piece.ink.x
    letters = [n for n, character in enumerate(reading.text) if character != " "]
    text = "".join(reading.text[n] for n in letters)
    centres = [reading.centres[n] + offset for n in letters]
    scores = [reading.scores[n] for n in letters]
    pitch, cuts = _pitch(reading, piece.ink.height), []
    for (_, start), (end, _) in pairwise(piece.words()):
        if end - start < 0.25 * pitch:
            continue
        before = bisect(centres, (start + end) / 2)
        left, right = piece.marks[:, :start], piece.marks[:, end:]
        if not 0 < before < len(text):  # an icon that was not read as anything
            icon, words = (right, left) if before else (left, right)
            cuts += [start, end] * _is_icon(icon, "?", 1, words, text)
        elif (
            (end - start > _APART * pitch and not _spaced_out(text, before))
            or (before == 1 and _is_icon(left, text[0], scores[0], right, text[1:]))
            or (
                before == len(text) - 1
                and not _LAST_WORD.match(text[-1])
                and _is_icon(right, text[-1], scores[-1], left, text[:-1])
            )
        ):
            cuts += [start, end]
    edges = [0, *cuts, piece.ink.width]
    parts: list[Run] = list(zip(edges[::2], edges[1::2], strict=True)) if cuts else []
    return [piece.part(*part) for part in parts]


def with_sign(piece: Piece, reading: Reading) -> Reading:
    """The recogniser drops a small minus that touches its digit, as in "-4". The ink still has it."""
    if not reading.text[:1].isdigit():
        return reading
    height = piece.ink.height
    middle = np.zeros(height, np.bool_)
    middle[round(0.4 * height) : round(0.8 * height) + 1] = True
    dash = int(piece.marks[~middle].any(axis=0).argmax())
    if dash < max(4, 0.45 * height) or not piece.marks[middle, :dash].any(axis=0).all():
        return reading
    centre = piece.ink.x - piece.box.x + dash / 2
    return Reading(f"-{reading.text}", (centre, *reading.centres), (reading.score, *reading.scores))


def _pitch(reading: Reading, height: int) -> float:
    """The usual distance from one letter to the next, where a wide character counts as two."""
    steps = [
        (second - first) / (1 + (is_wide(one) + is_wide(other)) / 2)
        for (one, first), (other, second) in pairwise(
            zip(reading.text, reading.centres, strict=True)
        )
        if " " not in (one, other)
    ]
    usual = float(np.median(steps) + np.mean(steps)) / 2 if steps else height
    return min(max(usual, _LEAST_PITCH * height), 0.9 * height)


def _spaced_out(text: str, cut: int) -> bool:
    """Chinese punctuation is mostly blank, and short Chinese labels are often spread out."""
    pair = text[cut - 1 : cut + 1]
    punctuated = any(is_wide(c) and not c.isalnum() for c in pair)
    return punctuated or (len(text) == 2 and all(map(is_wide, text)))


def _is_icon(mark: Image, read_as: str, score: float, beside: Image, words: str) -> bool:
    """Whether what was read as one character is a checkbox, a radio button or a picture."""
    height, width = mark.any(axis=1).sum(), mark.shape[1]
    if len(words) < 2 or not 0.7 * height <= width <= 1.6 * height:
        return False
    if unicodedata.category(read_as) in ("So", "Sm") and not read_as.isascii():
        return bool(height > 0.5 * len(beside))  # and so not a degree sign
    if read_as.isdigit() and words.isdigit():
        return False
    top = beside.any(axis=1).argmax()
    bottoms = len(beside) - beside[::-1, beside.any(axis=0)].argmax(axis=0)
    baseline = bottoms.max() if any(map(is_wide, words)) else np.quantile(bottoms, 0.75)
    tall_letters = any(not c.islower() or c in "bdfhkl" for c in words if c.isalnum())
    taller = tall_letters and height > _ICON_HEIGHT * (baseline - top)
    return bool(taller or (score < _ICON_SCORE and height >= baseline - top))
