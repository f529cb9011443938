"""Ruling out the pieces that cannot be a given label, without reading all of them.

Every limit here errs towards keeping a piece, because one that is wrongly ruled out could hide that
a label is in two places.
"""

import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from ok_worker.box import Box
from ok_worker.vision.ocr.ink import Piece, Run, runs
from ok_worker.vision.ocr.labels import LEAST_CUT, is_wide
from ok_worker.vision.ocr.networks import Reading

_TALLEST = 1.6  # ems of ink, with an icon beside the letters or a line under them
# These are in heights of the ink.
_ORNAMENTS = 4  # an icon at either end, an ellipsis, and stray spaces
_BEGINNING = 5  # an icon and three letters
_LONG = 7  # a shorter piece may as well be read whole


def possible(
    pieces: Sequence[Piece], texts: Sequence[str], read: Callable[[list[Box]], list[Reading]]
) -> list[Piece]:
    """Those that are as long as one of the texts, and begin like it."""
    lengths = list(map(_lengths, texts))
    kept: list[Piece] = []
    long: list[Piece] = []
    for piece in pieces:
        parts = runs(piece.marks.any(axis=0), LEAST_CUT * piece.ink.height - 1)
        if not piece.is_fitted:
            kept.append(piece)
        elif _may_span(parts, lengths, piece.ink.height):
            is_long = len(parts) == 1 and piece.ink.width > _LONG * piece.ink.height
            (long if is_long else kept).append(piece)
    beginnings = read([piece.part(0, _BEGINNING * piece.ink.height) for piece in long])
    pairs = {letters[n : n + 2] for letters in map(_letters, texts) for n in (0, 1)}
    for piece, reading in zip(long, beginnings, strict=True):
        letters = _letters(reading.text)
        if len(letters) < 3 or reading.score < 0.85 or any(pair in letters for pair in pairs):
            kept.append(piece)
    return kept


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def _may_span(parts: list[Run], lengths: list[tuple[float, float]], height: int) -> bool:
    starts, ends = np.array(parts).reshape(-1, 2).T
    spans = (ends[:, None] - starts) / height
    return any(((least <= spans) & (spans <= most)).any() for least, most in lengths)


def _lengths(text: str) -> tuple[float, float]:
    """How long a label can be, in heights of its ink: from a narrow font to a wide one with icons."""
    least, most = np.sum([_advances(character) for character in text], axis=0)
    is_tall = any(c.isalnum() and (not c.islower() or c in "bdfhkl") for c in text)
    height = (0.68 if is_tall else 0.48) + 0.17 * any(c in "gpqy" for c in text)  # in ems
    return least / _TALLEST, most / height + _ORNAMENTS


def _advances(character: str) -> tuple[float, float]:
    """Its least and greatest width among fonts, in ems."""
    if is_wide(character):
        return 0.8 if character.isalnum() else 0, 1.2
    if character in "fijlrtI1" or not character.isalnum():
        return 0.2 * character.isalnum(), 0.62
    return 0.4, 1 if character in "mwMW" else 0.85 if character.isupper() else 0.68
