"""Reading a picture, and reading again only what has changed since."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import cv2
import numpy as np
from cachetools import LRUCache

from ok_protocol.masking import find_secret_spans
from ok_protocol.settings import Ocr
from ok_worker.box import Box, Image, from_bbox, whole
from ok_worker.vision.images import changed_rows, digest_of, identical
from ok_worker.vision.ocr import ink
from ok_worker.vision.ocr.detection import Detector, background
from ok_worker.vision.ocr.layout import Layout, Line, lines_in, overlap
from ok_worker.vision.ocr.networks import Reading, Recogniser, bundled, recogniser

if TYPE_CHECKING:
    from ok_worker.vision.ocr.memory import Memory

_CONTEXT = 24  # pixels around a change, or a region, that the detector also sees
_ONE_LINE = 64  # a picture no higher than this may be one line, cropped too close to detect
_IN_USE = threading.RLock()  # the networks, which all readers share, serve one thread at a time


@dataclass(frozen=True)
class _Page:
    image: Image
    scale: float
    lines: list[Line]


class _Draft(NamedTuple):
    """A page that has only been skimmed."""

    scale: float
    layout: Layout


def with_context(region: Box, frame: Box) -> Box:
    """The pixels that reading a region depends on."""
    return (
        region.copy(-2 * _CONTEXT, -_CONTEXT, 4 * _CONTEXT, 2 * _CONTEXT).intersection(frame)
        or region
    )


class Reader:
    """Turns pictures into lines of text. It owns the caches, so a task's lookups share one."""

    def __init__(self, model: Path | None = None, alphabet: Path | None = None) -> None:
        self._model, self._alphabet = model, alphabet
        self._pages: LRUCache[object, _Page] = LRUCache(8)
        self._readings: LRUCache[str, Reading] = LRUCache(4096)
        self._draft: _Draft | None = None
        self._kept_in: tuple[Path, float] | None = None

    @classmethod
    def from_settings(cls, root: Path, settings: Ocr) -> Self:
        names = settings.recognition_model, settings.recognition_alphabet
        return cls(*(root / name if name else None for name in names))

    def remember_in(self, path: Path, days: float) -> None:
        """Share what is read with later processes, through this file."""
        self._kept_in = path, days

    @cached_property
    def alphabet(self) -> frozenset[str]:
        with _IN_USE:
            return frozenset(
                self._known("alphabet", None, lambda: "".join(self.recogniser.alphabet))
            )

    @cached_property
    def _memory(self) -> Memory | None:
        if not self._kept_in:
            return None
        from ok_worker.vision.ocr.memory import Memory  # a task with no OCR is spared its imports

        models = [bundled("det"), self._model or bundled("rec"), self._alphabet]
        return Memory(*self._kept_in, filter(None, models))

    @property
    def recogniser(self) -> Recogniser:
        return recogniser(self._model, self._alphabet)

    def read(self, image: Image, where: object = None) -> list[Line]:
        """The lines of a BGR picture. `where` tells apart the regions that are read in turn."""
        with _IN_USE:
            return self._page(image, where).lines or self._read_as_one_line(image, whole(image))

    def words(self, picture: Image) -> str:
        """What a small picture says, if it is sure. One that is no line of text gives little."""
        box = _inked(picture) if min(picture.shape[:2]) > 3 else None
        with _IN_USE:
            lines = self._recognise(picture, [box] if box else [])
        return "".join(line.reading.text for line in lines if line.reading.score > 0.8)

    def read_region(self, frame: Image, region: Box) -> list[Line]:
        """The lines in part of a frame, as they are in the whole of it. Boxes are the frame's."""
        with _IN_USE:
            whole_frame = region.contains(whole(frame))
            return self.read(frame) if whole_frame else self._read_part(frame, region)

    def _read_part(self, frame: Image, region: Box) -> list[Line]:
        seen = with_context(region, whole(frame))
        lines, page = [], self._page(seen.crop_frame(frame), (seen.x, seen.y))
        if not any(line.box.copy(seen.x, seen.y).intersection(region) for line in page.lines):
            return self._read_as_one_line(frame, region)
        for line in page.lines:
            box, text = line.box.copy(seen.x, seen.y), line.reading.text
            middle = box.y + box.height / 2
            inside = [region.x <= box.x + centre <= region.right for centre in line.reading.centres]
            if not (region.y <= middle <= region.bottom and any(inside)):
                continue
            if all(inside):
                lines.append(Line(box, line.reading))
                continue
            left, right = max(box.x, region.x), min(box.right, region.right)
            part = self._recognise(frame, [Box(left, box.y, right - left, box.height)])
            lines += [Line(each.box, each.reading, text) for each in part if each.reading.text]
        return lines

    def skim(self, image: Image, texts: Sequence[str]) -> list[Line]:
        """Some of a frame's lines, with all that are one of these labels.

        On a new screen, this saves reading most of the others.
        """
        with _IN_USE:
            if page := self._page_at_hand(image, None):
                return page.lines
            if self._draft and self._draft.layout.image.shape == image.shape:
                scale, layout = self._draft
                if (rows := _few_changed_rows(layout.image, image)) is not None:
                    lines = layout.skim(texts)
                    page = self._update(_Page(layout.image, scale, lines), image, rows)
            return page.lines if page else self._lay_out(image).layout.skim(texts)

    def _page(self, image: Image, where: object) -> _Page:
        if not (page := self._page_at_hand(image, where)):
            scale, layout = self._lay_out(image)
            self._pages[where, image.shape] = page = _Page(layout.image, scale, layout.read())
            self._draft, packed = (
                None,
                [(line.box.bbox, _packed(line.reading)) for line in page.lines],
            )
            if (memory := self._memory) and all(_is_public(reading) for _, reading in packed):
                memory.keep({memory.key("page", image): (scale, packed)})
        return page

    def _page_at_hand(self, image: Image, where: object) -> _Page | None:
        """The page, if it is the last one with few changes or an earlier run has read it."""
        page, last = None, self._pages.get((where, image.shape))
        if last and identical(last.image, image):
            return last
        if last and (rows := _few_changed_rows(last.image, image)) is not None:
            page = self._update(last, _fixed(image), rows)
        if not page and (memory := self._memory):
            for scale, packed in memory.recall([memory.key("page", image)]).values():
                lines = [Line(from_bbox(bbox), _unpacked(reading)) for bbox, reading in packed]
                page = _Page(_fixed(image), scale, lines)
        if page:
            self._pages[where, image.shape] = page
        return page

    def _lay_out(self, image: Image) -> _Draft:
        if not (self._draft and identical(self._draft.layout.image, image)):
            scale, detected = self._detect(image)
            self._draft = _Draft(scale, Layout(_fixed(image), detected, self._read_crops))
        return self._draft

    def _detect(self, image: Image, scale: float | None = None) -> tuple[float, list[Box]]:
        """The scale, which is the one that suits the picture unless given, and the rough boxes."""

        def detect() -> tuple[float, list[list[int]]]:
            detector = Detector(image)
            chosen = scale or detector.scale
            return chosen, [box.bbox for box in detector.lines(chosen)]

        chosen, bboxes = self._known(f"boxes {scale}", image, detect)
        return chosen, list(map(from_bbox, bboxes))

    def _known(self, kind: str, image: Image | None, work_out: Callable[[], Any]) -> Any:
        if not (memory := self._memory):
            return work_out()
        if (key := memory.key(kind, image)) not in (found := memory.recall([key])):
            memory.keep(found := {key: work_out()})
        return found[key]

    def _update(self, last: _Page, image: Image, rows: Image) -> _Page | None:
        """Keep the lines whose surroundings are unchanged. None if it is simpler to start anew."""

        def touched(box: Box) -> bool:
            near = box.copy(-box.height, 0, 2 * box.height, 0)  # a word may have been added
            return not np.array_equal(near.crop_frame(last.image), near.crop_frame(image))

        gone = [line.box for line in last.lines if touched(line.box)]
        for box in gone:
            rows[box.y : box.bottom] = True
        new = []
        for top, bottom in ink.runs(np.convolve(rows, np.ones(2 * _CONTEXT + 1), "same") > 0):

            def wanted(found: Box, top: int = top) -> bool:
                box = found.copy(0, top)
                return touched(box) or any(overlap(box, old) for old in gone)

            _, detected = self._detect(strip := image[top:bottom], last.scale)
            for line in Layout(strip, detected, self._read_crops, wanted).read():
                box = line.box.copy(0, top)
                if 0 < top == box.y or box.bottom == bottom < len(image):
                    return None  # it runs past the strip
                new.append(Line(box, line.reading))
        kept = [
            line
            for line in last.lines
            if line.box not in gone and not any(overlap(line.box, each.box) for each in new)
        ]
        return _Page(image, last.scale, kept + new)

    def _read_as_one_line(self, image: Image, region: Box) -> list[Line]:
        box = _inked(region.crop_frame(image)) if region.height <= _ONE_LINE else None
        lines = self._recognise(image, [box.copy(region.x, region.y)] if box else [])
        return [line for line in lines if line.reading.score > 0.7]

    def _recognise(self, image: Image, boxes: list[Box]) -> list[Line]:
        return lines_in(image, boxes, self._read_crops)

    def _read_crops(self, crops: list[Image]) -> list[Reading]:
        keys = [digest_of(crop) for crop in crops]
        known = {key: self._readings[key] for key in keys if key in self._readings}
        if new := {key: crop for key, crop in zip(keys, crops, strict=True) if key not in known}:
            known.update(zip(new, self._read_new(list(new.values())), strict=True))
        self._readings.update(known)
        return [known[key] for key in keys]

    def _read_new(self, crops: list[Image]) -> list[Reading]:
        if not (memory := self._memory):
            return self.recogniser.read(crops)
        found = memory.recall(keys := [memory.key("line", crop) for crop in crops])
        if new := {key: crop for key, crop in zip(keys, crops, strict=True) if key not in found}:
            read = dict(zip(new, map(_packed, self.recogniser.read([*new.values()])), strict=True))
            memory.keep({key: packed for key, packed in read.items() if _is_public(packed)})
            found |= read
        return [_unpacked(found[key]) for key in keys]


def _fixed(image: Image) -> Image:
    """A copy, if it could change under us."""
    return image.copy() if image.flags.writeable or not image.flags.c_contiguous else image


def _few_changed_rows(old: Image, new: Image) -> Image | None:
    """The rows that differ, if reading only those is worth the trouble."""
    rows = changed_rows(old, new)
    return rows if len(new) > 2 * _ONE_LINE and rows.mean() <= 0.3 else None


def _packed(reading: Reading) -> list[Any]:
    return [reading.text, reading.centres, reading.scores]


def _unpacked(packed: list[Any]) -> Reading:
    return Reading(packed[0], tuple(packed[1]), tuple(packed[2]))


def _is_public(packed: list[Any]) -> bool:
    """A short secret could be guessed by drawing it, so it is not kept even sealed."""
    return not find_secret_spans(packed[0])


def _inked(image: Image) -> Box | None:
    """The box around what stands out from the background, with a little room."""
    marks = (np.abs(image - np.array(background(image))).max(axis=2) > 32).view(np.uint8)
    x, y, width, height = cv2.boundingRect(marks)
    room = height // 3 + 1
    box = Box(x - room, y - room, width + 2 * room, height + 2 * room)
    return box.intersection(whole(image)) if height > 3 else None
