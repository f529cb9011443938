"""Looking for features in a frame."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import compress, islice

import cv2

from ok_worker.box import Box, Image, get_bounding_box, sort_boxes, whole
from ok_worker.errors import TemplateError
from ok_worker.vision.features.feature_set import Feature, FeatureSet
from ok_worker.vision.features.rescaling import Rescaling
from ok_worker.vision.features.surroundings import likeliest
from ok_worker.vision.features.zoom import comparable
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import bgr, grey, resized
from ok_worker.vision.matching import appearance, correlation
from ok_worker.vision.matching.correlation import Needle
from ok_worker.vision.matching.haystack import Haystack

DEFAULT_THRESHOLD = 0.9
_RESCALED_THRESHOLD = 0.78  # lower, as text redrawn at another size differs from scaled text
_LOCATED_THRESHOLD = 0.55  # at another scale, once its label or its words have placed it
_SAME_COLOUR = 16  # of 255, that any pixel of a flat feature may be off, if no threshold is given
_SAME_CONTROL = 0.88  # a score above this means the same control, in one of its states


class RegionTooSmall(ValueError):
    pass


@dataclass(frozen=True)
class Search:
    """What to look for, where and how. Zero means the default, as in the task API."""

    names: tuple[str, ...]
    box: Box | None = None
    horizontal_variance: float = 0
    vertical_variance: float = 0
    threshold: float = 0
    grey: bool = False
    canny: tuple[float, float] = (0, 0)
    frame_processor: Callable[[Image], Image] | None = None
    mask_function: Callable[[Image], Image] | None = None
    template: Image | None = None
    method: int = cv2.TM_CCOEFF_NORMED
    target_height: int = 0
    limit: int = 0

    def __post_init__(self) -> None:
        if not self.names and self.template is None:
            raise ValueError("Give a feature's name, or template= with a picture.")
        if not 0 <= self.threshold <= 1:
            raise ValueError(f"threshold is a score from 0 to 1, not {self.threshold}.")
        if self.method not in correlation.METHODS:
            raise ValueError("match_method must be one of OpenCV's three _NORMED methods.")

    @property
    def plain(self) -> bool:
        """Whether pixels are compared as they are, with no preprocessing."""
        changed = (
            self.frame_processor or self.mask_function or any(self.canny) or self.target_height
        )
        return not changed and self.method == cv2.TM_CCOEFF_NORMED

    def __str__(self) -> str:
        return "feature " + " or ".join(f'"{name}"' for name in self.names or ["template"])


@dataclass(frozen=True)
class Probe:
    """One form of a feature, in one region."""

    feature: Feature
    region: Box
    needed: float
    careful: bool  # whether a match must also pass the checks in `appearance`


class Finder:
    def __init__(
        self, features: FeatureSet, frame: Frame, search: Search, rescaling: Rescaling | None = None
    ) -> None:
        self.features, self.frame, self.search = features, frame, search
        self.probes = [probe for name in search.names or ["template"] for probe in self._plan(name)]
        # Only the checks of a careful search tell a rescaled feature from its lookalikes.
        usual = search.plain and not (search.threshold or search.template is not None)
        self._rescaling = rescaling if usual and not features.settings.feature_processor else None
        self._rescaled: list[Probe] | None = None

    @property
    def may_be_rescaled(self) -> bool:
        """Whether it could be found outside `region` too."""
        rescaling, names = self._rescaling, self.search.names
        return bool(rescaling and not rescaling.is_ruled_out(self.features, self.frame, names))

    @property
    def region(self) -> Box:
        """All the pixels that the answer depends on."""
        return get_bounding_box(
            [probe.region for probe in self.probes] or [whole(self.frame.pixels)]
        )

    def needed(self, found: Box) -> float:
        return min(probe.needed for probe in self.probes if probe.feature.name == found.name)

    def find(self) -> list[Box]:
        """The best `limit` matches, in reading order."""
        found = self._find(self.probes)
        if rescaling := self._rescaling:
            if found and not self._rescaled:
                rescaling.note_found(self.features, self.frame, found[0].name or "")
            elif not found and self._rescaled is None:
                self._rescaled = list(self._at_other_scales(rescaling))
                self.probes += self._rescaled
                found = self._find(self._rescaled)
        return found

    def _at_other_scales(self, rescaling: Rescaling) -> Iterator[Probe]:
        for name in self.search.names:
            for look in rescaling.looks(self.features, self.frame, name, self.search.box):
                region = look.box.copy(-1, -1, 2, 2).intersection(whole(self.frame.pixels))
                yield Probe(look, region or look.box, _LOCATED_THRESHOLD, careful=True)

    def _find(self, probes: list[Probe]) -> list[Box]:
        limit = self.search.limit or None
        found = [box for probe in probes for box in islice(self.accepted(probe), limit)]
        if len(probes) > 1:  # two forms of one feature may have found the same thing
            ranked, found = sorted(found, key=lambda box: -box.confidence), []
            for box in ranked:
                if not any(
                    box.name == kept.name and kept.contains(Box(*box.center())) for kept in found
                ):
                    found.append(box)
        return sort_boxes(found[:limit]) if len(found) > 1 else found

    def _plan(self, name: str) -> list[Probe]:
        search, settings = self.search, self.features.settings
        if search.template is not None:
            known = name in self.features.labels and not search.box
            at = self.features.looks(name, self.frame.client).scaled[0] if known else None
            given = Feature(
                bgr(search.template),
                at.x if at else 0,
                at.y if at else 0,
                name=name,
                anywhere=not at,
            )
            scaled, unscaled, same_shape = [given], [], True
        else:
            looks = self.features.looks(name, self.frame.client)
            scaled, unscaled, same_shape = looks.scaled, looks.unscaled, looks.same_shape
        chosen = search.threshold or settings.default_threshold
        # A threshold that the user chose means plain correlation, as it does in ok-script.
        careful = search.plain and not search.threshold and bool(scaled[0].threshold or not chosen)
        careful = careful and not settings.feature_processor
        told_where = search.box or search.horizontal_variance or search.vertical_variance
        planned: dict[tuple[int, ...], Probe] = {}
        for feature in (unscaled if careful or not same_shape else []) + scaled:
            needed = chosen or feature.threshold or DEFAULT_THRESHOLD
            if careful and not chosen and feature.scaling != 1:
                needed = _RESCALED_THRESHOLD
            for region in self._regions(feature):
                fits = region.width >= feature.width and region.height >= feature.height
                if fits:
                    key = (*region.bbox, hash(feature.mat.tobytes()))
                    planned[key] = Probe(feature, region, needed, careful)
        if search.box and not planned:
            raise RegionTooSmall(
                f"The search region {search.box.bbox}, as far as it is inside the "
                f"{self.frame.client[0]}x{self.frame.client[1]} frame, is smaller than feature "
                f"{name!r}, which is {scaled[0].width}x{scaled[0].height}. Give a larger box."
            )
        if any(map(self._is_flat, scaled)) and (
            told_where or scaled[0].anywhere or not search.plain
        ):
            raise TemplateError(
                f"Feature {name!r} is one flat colour, which a search would find anywhere. Look "
                "for it only where it was annotated, or annotate something with an edge."
            )
        probes = list(planned.values())
        guessing = unscaled and len(probes) > 1 and not told_where
        return self._likeliest(probes, one_look=len(scaled) == 1) if guessing else probes

    def _likeliest(self, probes: list[Probe], *, one_look: bool) -> list[Probe]:
        """Drop the guesses at a feature's place that have landed on a neighbouring control."""
        pixels = self.frame.pixels
        scores = [
            p.feature.surroundings.score(pixels, p.region) if p.feature.surroundings else 0
            for p in probes
        ]
        probes = list(compress(probes, likeliest(scores)))
        if len(probes) > 1 and one_look and probes[0].careful:
            # Settle on the first place that shows this control, in any of its states.
            others = self.features.sharing_its_place(probes[0].feature.name)
            states = [
                f for name in others for f in self.features.looks(name, self.frame.client).unscaled
            ]
            for probe in probes:
                part = probe.region.crop_frame(pixels)
                fit = [
                    f
                    for f in (probe.feature, *states)
                    if f.height <= len(part) and f.width <= part.shape[1]
                ]
                if any(correlation.best(part, each.needle).score > _SAME_CONTROL for each in fit):
                    return [probe]
        return probes

    def _regions(self, feature: Feature) -> list[Box]:
        search, settings, frame = self.search, self.features.settings, whole(self.frame.pixels)
        regions = [search.box or frame]
        variance = search.horizontal_variance or search.vertical_variance
        if not search.box and (variance or not feature.anywhere):
            width, height = self.frame.client
            across = max(
                round(width * (search.horizontal_variance or settings.default_horizontal_variance)),
                2,
            )
            down = max(
                round(height * (search.vertical_variance or settings.default_vertical_variance)), 2
            )
            places = [feature.box, *feature.other_places]
            regions = [place.copy(-across, -down, 2 * across, 2 * down) for place in places]
        return [inside for region in regions if (inside := frame.intersection(region))]

    def accepted(self, probe: Probe) -> Iterator[Box]:
        if self._is_flat(probe.feature):
            box = self.best(probe)
            if box.confidence >= probe.needed and not (
                probe.careful and self._colour_gap(probe.feature).max() > _SAME_COLOUR
            ):
                yield box
            return
        haystack, needle, scale = self._prepare(probe)
        for match in correlation.find(haystack, needle, probe.needed, self.search.method):
            box = _box(probe, match, scale)
            if not (probe.careful and self.difference(probe, box)):
                yield box

    def _is_flat(self, feature: Feature) -> bool:
        return feature.needle.flat and self.search.method == cv2.TM_CCOEFF_NORMED

    def _colour_gap(self, feature: Feature) -> Image:
        seen, wanted = feature.box.crop_frame(self.frame.pixels), bgr(feature.mat)
        return cv2.absdiff(seen, wanted) if seen.shape == wanted.shape else wanted | 255

    def best(self, probe: Probe) -> Box:
        if self._is_flat(feature := probe.feature):  # it has no pattern to correlate
            box = feature.box
            box.confidence = 1 - float(self._colour_gap(feature).mean()) / 255
            return box
        haystack, needle, scale = self._prepare(probe)
        return _box(probe, correlation.best(haystack.image, needle, self.search.method), scale)

    def difference(self, probe: Probe, box: Box) -> appearance.Difference | None:
        if not self.search.plain or self.features.settings.feature_processor:
            return None
        pictures = [probe.feature.mat, box.crop_frame(self.frame.pixels), *probe.feature.rivals]
        if probe.feature.ink_range:
            pictures = comparable(probe.feature, pictures)
        template, found, *rivals = map(grey, pictures) if self.search.grey else pictures
        return appearance.difference(template, found, rivals, rescaled=probe.feature.scaling != 1)

    def _prepare(self, probe: Probe) -> tuple[Haystack, Needle, float]:
        search, feature = self.search, probe.feature
        if search.plain and feature.mat.ndim == 3 and feature.mask is None:
            needle = Needle(grey(feature.mat)) if search.grey else feature.needle
            return self.frame.haystack(probe.region, in_grey=search.grey), needle, 1
        image, template = probe.region.crop_frame(self.frame.pixels), feature.mat
        mask = search.mask_function(template.copy()) if search.mask_function else feature.mask
        if search.frame_processor:
            image = search.frame_processor(image.copy())
        if search.grey or any(search.canny) or 2 in (image.ndim, template.ndim):
            image, template = grey(image), grey(template)
            mask = mask if mask is None else grey(mask)
        scale = min(search.target_height / self.frame.client[1], 1) or 1
        image, template = resized(image, scale), resized(template, scale)
        if mask is not None:
            mask = cv2.resize(mask, template.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        if any(search.canny):
            image, template = cv2.Canny(image, *search.canny), cv2.Canny(template, *search.canny)
        needle = Needle(template, mask)
        if needle.flat and search.method == cv2.TM_CCOEFF_NORMED:
            raise TemplateError(f"These options leave feature {feature.name!r} flat. Loosen them.")
        return Haystack(image), needle, scale


def _box(probe: Probe, match: correlation.Match, scale: float) -> Box:
    x, y = probe.region.x + match.x / scale, probe.region.y + match.y / scale
    return Box(x, y, probe.feature.width, probe.feature.height, match.score, probe.feature.name)
