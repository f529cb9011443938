"""Finding exported features in a window that is drawn at another scale than they were made at.

Little stays where it was in such a window, so a feature is found by a *landmark*: the label beside
it, or else itself. A coarse search proposes places and scales. OCR, which no scale affects, must
then read the same words there, so that a checkbox is never taken for the next row's.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ok_worker.box import Box, Image, from_bbox, whole
from ok_worker.vision.features.feature_set import Feature
from ok_worker.vision.frame import Frame, Size
from ok_worker.vision.images import grey, resized

Read = Callable[[Image], str]

ZOOMS = (1, 0.75, 0.8, 0.9, 1.1, 1.25, 1.35, 1.5, 1.75, 2)
_LIKELY = 0.6  # for the coarse search
_SAME_SHAPE = 0.62  # in any state
_SURE = 0.8  # for a landmark that has no words
_EXACT = 0.97
_LONGEST = 72  # pixels of a label; the width of redrawn text does not scale exactly
_PROPOSALS, _PER_ZOOM = 6, 3
_STRETCHES = (1, 0.97, 1.03, 0.94, 1.06)


@dataclass(frozen=True)
class Sighting:
    """Where a feature's control is, whichever state it is in."""

    zoom: float
    place: Box  # its size is the control's, which may not have grown with the text


@dataclass(frozen=True)
class _Proposal:
    score: float
    zoom: float
    mark: Box


class Locator:
    """Looks for one feature as it was annotated. It keeps what it has read of its label."""

    def __init__(self, original: Feature, annotated: Size, read: Read) -> None:
        self._feature, self._annotated, self._read = original, annotated, read
        self._label = _label_beside(original)
        self._words: dict[bool, str] = {}

    def sightings(self, frame: Frame, zooms: Sequence[float], within: Box | None) -> list[Sighting]:
        """Several only if it may be anywhere `within` a region."""
        label = None if within else self._label
        around = self._feature.surroundings
        mark = label.crop_frame(around.pixels) if label and around else self._feature.mat
        proposals = [p for zoom in zooms for p in _propose(frame, grey(mark), zoom, within)]
        found: list[tuple[float, Sighting]] = []
        for proposal in sorted(proposals, key=lambda each: -each.score)[
            : _PROPOSALS * (1 + bool(within))
        ]:
            score, sighting = self._control_near(frame, proposal, label)
            if (
                score >= _SAME_SHAPE
                and (
                    within or label or sighting.zoom == 1 or self._is_in_its_place(frame, sighting)
                )
                and self._is_the_same(frame, proposal, sighting, label, score)
            ):
                unchanged = sighting.zoom == 1 and score > _EXACT
                found.append((score + proposal.score + unchanged, sighting))
        ranked = [each for _, each in sorted(found, key=lambda pair: -pair[0])]
        apart = [
            s
            for n, s in enumerate(ranked)
            if not any(s.place.intersection(o.place) for o in ranked[:n])
        ]
        apart = [each for each in apart if abs(each.zoom / apart[0].zoom - 1) < 0.15]
        if len(apart) > 1 and not within:  # the same label twice
            apart = [each for each in apart if self._is_in_its_place(frame, each)]
        return apart if within or len(apart) == 1 else []

    def _control_near(
        self, frame: Frame, at: _Proposal, label: Box | None
    ) -> tuple[float, Sighting]:
        feature, zoom = self._feature, at.zoom
        own = feature.surroundings.feature if label and feature.surroundings else whole(feature.mat)
        across, down = np.subtract(own.center(), (label or own).center())
        best = 0.0, Sighting(zoom, at.mark)
        for scale in {zoom, 1} if label else {zoom}:  # with larger fonts, only the text grows
            # The gap between the two grows with the control, and the label with the text.
            half = np.sign(across) * label.width / 2 if label else 0
            x, y = np.add(at.mark.center(), (half * zoom + (across - half) * scale, down * scale))
            for stretch in _STRETCHES[: 1 + 4 * (scale != 1)]:
                tall = scale * (stretch if feature.width < 2 * feature.height else 1)
                size = (
                    max(round(feature.width * scale * stretch), 2),
                    max(round(feature.height * tall), 2),
                )
                room = 4 + 4 * zoom
                near = Box(
                    x - size[0] / 2 - room,
                    y - size[1] / 2 - room,
                    size[0] + 2 * room,
                    size[1] + 2 * room,
                )
                score, place = _best(frame.pixels, near, _fitted(feature.mat, size))
                best = max(best, (score, Sighting(zoom, place)), key=lambda pair: pair[0])
        return best

    def _is_the_same(
        self, frame: Frame, at: _Proposal, sighting: Sighting, label: Box | None, score: float
    ) -> bool:
        if sighting.zoom == 1:  # it proves only that nothing is rescaled
            return min(score, at.score) >= _SURE
        around, feature = self._feature.surroundings, self._feature
        if label and around:
            strip = _whole_label(around.pixels, around.feature, label)
            offset = np.subtract((strip.x, strip.y), (label.x, label.y)) * at.zoom
            now = from_bbox(
                [
                    *np.add((at.mark.x, at.mark.y), offset),
                    strip.width * at.zoom,
                    strip.height * at.zoom,
                ]
            )
            if words := self._words_of(strip.crop_frame(around.pixels), of_label=True):
                # A letter that the strip's edge cuts may be read as anything.
                cut_start, cut_end = strip.x == 0, strip.right == around.pixels.shape[1]
                core = words[cut_start : len(words) - cut_end]
                pattern = ".{0,3}" * cut_start + re.escape(core) + ".{0,3}" * cut_end
                room = now.copy(-3, 0, 3 + 0.06 * now.width)
                if not re.fullmatch(pattern, _letters(self._read(room.crop_frame(frame.pixels)))):
                    return False
            elif at.score < _SURE:
                return False
        elif score < _SURE:
            return False
        words = self._words_of(feature.mat, of_label=False)
        return not words or words == _letters(self._read(sighting.place.crop_frame(frame.pixels)))

    def _words_of(self, picture: Image, *, of_label: bool) -> str:
        if of_label not in self._words:
            words = _letters(self._read(picture))
            self._words[of_label] = words if len(words) > 1 else ""  # an icon may be read as one
        return self._words[of_label]

    def _is_in_its_place(self, frame: Frame, sighting: Sighting) -> bool:
        """Whether it has kept its scaled distance from an edge or the centre, on both axes."""
        sides = zip(
            self._feature.box.center(),
            sighting.place.center(),
            self._annotated,
            frame.client,
            sighting.place.bbox[2:],
            strict=True,
        )
        return all(
            any(
                abs(now - anchor * new - (gap := then - anchor * old) * sighting.zoom)
                <= 0.5 * length + 0.03 * abs(gap) * sighting.zoom
                for anchor in (0, 0.5, 1)
            )
            for then, now, old, new, length in sides
        )


def _fitted(picture: Image, size: Size) -> Image:
    smaller = size[0] < picture.shape[1]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if smaller else cv2.INTER_LINEAR)


def look_at(original: Feature, states: Sequence[Feature], place: Box) -> Feature:
    """The feature at a sighting's size. Its other states are among its rivals."""
    size, scale = (place.width, place.height), place.height / original.height
    others = [each.mat for each in states if each.box.bbox == original.box.bbox]
    return replace(
        original,
        mat=_fitted(original.mat, size),
        ink_range=int(np.ptp(grey(original.mat))),
        x=place.x,
        y=place.y,
        scaling=scale if size == original.mat.shape[1::-1] or scale != 1 else 1.01,
        rivals=[_fitted(each, size) for each in (*original.rivals, *others)],
    )


def comparable(look: Feature, pictures: list[Image]) -> list[Image]:
    """A look, what was found and the rivals, less what redrawing at another scale changes."""
    same_ink = 0.85 < np.ptp(grey(pictures[1])) / look.ink_range < 1.18  # so it is not dimmed
    smaller = (resized(each, min(1 / look.scaling, 1)) for each in pictures)
    template, found, *rivals = (cv2.GaussianBlur(each, (0, 0), 0.8) for each in smaller)
    if same_ink:  # lines one pixel wide stay so, and weigh more or less than they did
        gain = float(np.clip(grey(found).std() / (grey(template).std() + 0.01), 0.75, 1.33))
        template, *rivals = (
            cv2.convertScaleAbs(each, alpha=gain, beta=each.mean() * (1 - gain))
            for each in (template, *rivals)
        )
    return [template, found, *rivals]


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold().translate(str.maketrans("i1o", "ll0"))


def _ink(picture: Image) -> Image:
    """The upright strokes, of which text has many. Rules that run through it do not count."""
    strokes: Image = (
        np.abs(np.diff(grey(picture).astype(np.int16), axis=1, prepend=grey(picture)[:, :1])) > 24
    )
    strokes[:, strokes.mean(axis=0) > 0.9] = False
    return strokes


def _label_beside(feature: Feature) -> Box | None:
    """The nearest part of the fuller side of its surroundings."""
    if not (around := feature.surroundings):
        return None
    ink, own = _ink(around.pixels), around.feature
    ink[: own.y] = ink[own.bottom :] = False
    left, right = (
        np.flatnonzero(ink[:, : own.x].any(axis=0)),
        np.flatnonzero(ink[:, own.right + 1 :].any(axis=0)),
    )
    gaps = (
        (own.x - left[-1] if len(left) > 10 else np.inf),
        (right[0] if len(right) > 10 else np.inf),
    )
    if min(gaps) > 2 * max(own.height, 16):  # what is further off is another control
        return None
    columns = (
        left[left > left[-1] - _LONGEST]
        if gaps[0] < gaps[1]
        else right[right < right[0] + _LONGEST] + own.right + 1
    )
    rows = np.flatnonzero(ink[:, columns].any(axis=1))
    box = Box(
        int(columns[0]) - 2, int(rows[0]) - 2, to_x=int(columns[-1]) + 2, to_y=int(rows[-1]) + 3
    )
    return box.intersection(whole(around.pixels)) if box.height >= 9 else None


def _whole_label(surroundings: Image, own: Box, label: Box) -> Box:
    """The label from the control to its first wide gap, or to the edge of what was kept."""
    rows = (
        Box(0, label.y - 2, surroundings.shape[1], label.height + 4).intersection(
            whole(surroundings)
        )
        or label
    )
    inked = _ink(surroundings)[label.y : label.bottom].sum(axis=0)
    gap, start, end = label.height, label.x, label.right
    while label.x > own.x and end < rows.right and inked[end : end + gap].any():
        end += 1
    while label.x < own.x and start > 0 and inked[max(start - gap, 0) : start].any():
        start -= 1
    start, end = (0 if start < gap else start), (rows.right if end > rows.right - gap else end)
    return Box(start, rows.y, end - start, rows.height)


def _propose(frame: Frame, mark: Image, zoom: float, within: Box | None) -> Iterator[_Proposal]:
    step = 1 if min(mark.shape) * zoom < 12 else 2 if min(mark.shape) * zoom < 48 else 4
    region = (within or whole(frame.pixels)).intersection(whole(frame.pixels)) or Box(0, 0)
    left, top = region.x // step, region.y // step
    small = frame.reduced(step)[top : region.bottom // step + 1, left : region.right // step + 1]
    needle = cv2.GaussianBlur(
        resized(mark, zoom / step), (3, 3), 0, borderType=cv2.BORDER_REPLICATE
    )
    height, width = needle.shape
    if height > len(small) or width > small.shape[1] or not np.ptp(needle):
        return
    scores = cv2.matchTemplate(small, needle, cv2.TM_CCOEFF_NORMED)
    for _ in range(_PER_ZOOM * (1 + 3 * bool(within))):
        _, score, _, (x, y) = cv2.minMaxLoc(scores)
        if score < _LIKELY:
            return
        yield _Proposal(
            score, zoom, from_bbox(each * step for each in (left + x, top + y, width, height))
        )
        Box(x - width // 2, y - height // 2, width, height).crop_frame(scores)[:] = 0


def _best(pixels: Image, region: Box, template: Image) -> tuple[float, Box]:
    part, (height, width) = region.crop_frame(pixels), template.shape[:2]
    if len(part) < height or part.shape[1] < width:
        return 0, region
    soft = (cv2.GaussianBlur(grey(each), (3, 3), 0) for each in (part, template))
    _, score, _, (x, y) = cv2.minMaxLoc(
        cv2.matchTemplate(next(soft), next(soft), cv2.TM_CCOEFF_NORMED)
    )
    return score, Box(max(region.x, 0) + x, max(region.y, 0) + y, width, height)
