"""From the detector's rough boxes to the labels in them, and the digits that it overlooked."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ok_worker.box import Box, Image, get_bounding_box, whole
from ok_worker.vision.images import grey
from ok_worker.vision.ocr import ink, labels, skimming
from ok_worker.vision.ocr.detection import area_of
from ok_worker.vision.ocr.glyphs import Glyphs
from ok_worker.vision.ocr.networks import Reading

_LONE_CHARACTER = re.compile("[0-9A-Z]")
_SURE = 0.9  # the least score of what the detector did not take for text

Recognise = Callable[[list[Image]], list[Reading]]


@dataclass(frozen=True)
class Line:
    box: Box
    reading: Reading
    part_of: str | None = None  # the label that it is in, if a region's edge cut that


def lines_in(image: Image, boxes: list[Box], recognise: Recognise) -> list[Line]:
    return list(map(Line, boxes, recognise([box.crop_frame(image) for box in boxes]), strict=True))


class Layout:
    """Where the text in a picture is. It is read when asked for, which is the slow part."""

    def __init__(
        self,
        image: Image,
        detected: list[Box],
        recognise: Recognise,
        wanted: Callable[[Box], bool] = lambda box: True,
    ) -> None:
        self.image, self._shades = image, grey(image)
        self._recognise, self._wanted = recognise, wanted
        self._glyphs = Glyphs(self._shades)
        rough = _joined(detected)
        for box in _joined([glyph.box for glyph in self._glyphs.outside(detected)]):
            scraps = [each for each in rough if each.height <= box.height and overlap(each, box)]
            rough = [each for each in rough if each not in scraps]
            rough.append(get_bounding_box([box, *scraps]))
        fitted = (piece for box in filter(wanted, rough) for piece in ink.fit(self._shades, box))
        self._pieces = _distinct(fitted, whole(image))
        self._taken_for_text = area_of(detected, image)

    def read(self) -> list[Line]:
        lines = self._read(self._pieces)
        settled = [line.box for line in lines if not _may_be_framed(line.reading)]
        lone = [glyph for glyph in self._glyphs.outside(settled) if self._wanted(glyph.box)]
        readings = self._recognise([glyph.alone(self.image) for glyph in lone])
        for glyph, reading in zip(lone, readings, strict=True):
            if reading.score > _SURE and _LONE_CHARACTER.fullmatch(reading.text):
                rivals = [line for line in lines if overlap(line.box, glyph.box)]
                if not any(line.box in settled for line in rivals):
                    lines = [line for line in lines if line not in rivals]
                    lines.append(Line(glyph.box, replace(reading, centres=(glyph.box.width / 2,))))
        return lines

    def skim(self, texts: Sequence[str]) -> list[Line]:
        """Some lines, just as `read` gives them. All that are one of these labels are among them."""

        def read(boxes: list[Box]) -> list[Reading]:
            return [line.reading for line in lines_in(self.image, boxes, self._recognise)]

        return self._read(skimming.possible(self._pieces, texts, read))

    def _read(self, pieces: list[ink.Piece]) -> list[Line]:
        lines, parts = [], []
        joined = lines_in(self.image, [piece.box for piece in pieces], self._recognise)
        for piece, line in zip(pieces, joined, strict=True):
            split = labels.split(piece, line.reading)
            parts += [each.box for box in split for each in ink.fit(self._shades, box)]
            lines += [] if split else [Line(line.box, labels.with_sign(piece, line.reading))]
        return [
            line
            for line in lines + lines_in(self.image, parts, self._recognise)
            if line.reading.text
            and (line.reading.text != "1" or line.reading.score > _SURE)  # or it is a frame's end
            and (line.box.crop_frame(self._taken_for_text).any() or _is_number(line.reading))
        ]


def _is_number(reading: Reading) -> bool:
    return reading.score > _SURE and any(c.isascii() and c.isdigit() for c in reading.text)


def _may_be_framed(reading: Reading) -> bool:
    """A letter on a key cap is read unsurely, or as a Chinese character that has a frame."""
    return len(reading.text) == 1 and (reading.score < _SURE or reading.text in "回日口")


def _joined(boxes: list[Box]) -> list[Box]:
    """Neighbours on a row as one box: the detector may take "Not saved" for two labels."""
    done: list[Box] = []
    reachable: list[Box] = []
    for box in sorted(boxes, key=lambda box: box.x):
        done += [each for each in reachable if box.x > each.right + each.height]
        reachable = [each for each in reachable if box.x <= each.right + each.height]
        neighbours = [each for each in reachable if _on_one_line(each, box)]
        reachable = [each for each in reachable if each not in neighbours]
        reachable.append(get_bounding_box([box, *neighbours]))
    return done + reachable


def _on_one_line(left: Box, right: Box) -> bool:
    shorter, taller = sorted((left.height, right.height))
    shared = min(left.bottom, right.bottom) - max(left.y, right.y)
    return shared > 0.75 * shorter > taller / 2 and right.x - left.right < 0.5 * shorter


def _distinct(pieces: Iterable[ink.Piece], frame: Box) -> list[ink.Piece]:
    """Rough boxes that overlap may each have found the same ink. The largest find is kept."""
    kept, taken = [], np.zeros((frame.height, frame.width), np.bool_)
    for piece in sorted(pieces, key=lambda piece: -piece.ink.area()):
        if (pixels := piece.ink.crop_frame(taken)).mean() < 0.6:
            kept.append(piece)
            pixels[:] = True
    return kept


def overlap(one: Box, other: Box) -> bool:
    shared = one.intersection(other)
    return shared is not None and shared.area() > 0.4 * min(one.area(), other.area())
