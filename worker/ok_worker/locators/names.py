"""Matching the names that an application publishes. They are exact, so OCR's tolerances do not apply."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from ok_worker.box import Box, Name
from ok_worker.vision.ocr.phrases import is_icon

_QUOTES = str.maketrans("‘’“”", "''\"\"")
_BIDI_MARKS = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_TRAILING = re.compile(r"(?<=.) ?([:：]|\.{3}|[…⋯])$")
_DATA_ROLES = ("option", "cell")  # their case and punctuation count
_TEXT_ROLES = ("label", "heading")  # an icon in one may be its meaning


def normalize_name(name: str) -> str:
    """Remove the differences that cannot be seen."""
    return " ".join(_BIDI_MARKS.sub("", unicodedata.normalize("NFC", name)).split())


def match_name(name: str, expected: Sequence[Name], role: str) -> int | None:
    """Return how loosely `name` matches one of `expected`, from 0 for equal; None if it does not."""
    name = normalize_name(name)
    if any(pattern.search(name) for pattern in expected if not isinstance(pattern, str)):
        return 0
    texts = [normalize_name(text) for text in expected if isinstance(text, str)]
    if name in texts:
        return 0
    if role in _DATA_ROLES:
        return None
    names = {name} if role in _TEXT_ROLES else {name, _strip_icons(name)}
    folds: list[Callable[[str], str]] = [_strip_trailing, lambda s: _strip_trailing(s).casefold()]
    for rank, fold in enumerate(folds, 1):
        if not set(map(fold, names)).isdisjoint(map(fold, texts)):
            return rank
    return None


def filter_by_name[B: Box](boxes: Sequence[B], expected: Sequence[Name], role: str = "") -> list[B]:
    """Return the closest kind of match among `boxes`. `role` replaces the role of each."""
    ranks = [match_name(b.name or "", expected, role or getattr(b, "role", "")) for b in boxes]
    best = min((rank for rank in ranks if rank is not None), default=-1)
    return [box for box, rank in zip(boxes, ranks, strict=True) if rank == best]


def _strip_icons(name: str) -> str:
    return name.strip(" " + "".join(filter(is_icon, name)))


def _strip_trailing(name: str) -> str:
    return _TRAILING.sub("", name).translate(_QUOTES)
