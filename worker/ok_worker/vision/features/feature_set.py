"""The named features of a project, loaded as they are first used."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ok_protocol.settings import TemplateMatching
from ok_protocol.text import suggest
from ok_worker.box import Box, Image
from ok_worker.errors import TemplateError
from ok_worker.vision.features import coco, placement
from ok_worker.vision.features.surroundings import Surroundings
from ok_worker.vision.frame import Size
from ok_worker.vision.images import read_image, resized
from ok_worker.vision.matching.correlation import Needle


@dataclass(eq=False)
class Feature:
    """A feature as it should look at one window size: its pixels `mat`, at `x` and `y`."""

    mat: Image
    x: int = 0
    y: int = 0
    scaling: float = 1
    name: str = ""
    other_places: list[Box] = field(default_factory=list)
    threshold: float | None = None  # set if export calibrated it
    anywhere: bool = False
    rivals: list[Image] = field(default_factory=list)
    twins: list[list[int]] = field(default_factory=list)  # the boxes where export saw lookalikes
    surroundings: Surroundings | None = None
    ink_range: int = 0  # from its darkest to its lightest before it was resized, if it was located
    mask: Image | None = None  # which pixels count, if a `feature_processor` says

    @property
    def width(self) -> int:
        return int(self.mat.shape[1])

    @property
    def height(self) -> int:
        return int(self.mat.shape[0])

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.width, self.height, name=self.name)

    @cached_property
    def needle(self) -> Needle:
        return Needle(self.mat, self.mask)


@dataclass(frozen=True)
class Looks:
    """The forms that a feature may take at one window size."""

    scaled: list[Feature]
    unscaled: list[Feature]  # for when the window has another size and its controls do not
    same_shape: bool  # whether the window has the proportions that it was annotated in


class FeatureSet:
    def __init__(self, files: dict[str, Path], settings: TemplateMatching) -> None:
        """`files` maps a prefix for feature names to the COCO file that has those features."""
        self.files, self.settings = files, settings
        self.given: dict[str, Feature] = {}  # by code, for any size of window
        self._cut: dict[int, tuple[Feature, Size]] = {}
        self._looks: dict[str, Looks] = {}
        self._client: Size = (0, 0)
        self._stamps = {path: _stamp(path) for path in files.values()}

    def __contains__(self, name: str) -> bool:
        return name in self.labels or name in self.given

    @property
    def outdated(self) -> bool:
        """Whether a file that these features came from has changed since."""
        return any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    @cached_property
    def labels(self) -> dict[str, list[coco.Label]]:
        found = defaultdict(list)
        for prefix, path in self.files.items():
            for label in coco.read_labels(path):
                found[prefix + label.name].append(label)
        return dict(found)

    def looks(self, name: str, client: Size) -> Looks:
        if name in self.given:
            return Looks([self.given[name]], [], True)
        if client != self._client:
            self._client, self._looks = client, {}
        if name not in self._looks:
            self._looks[name] = self._fit(name, client)
        return self._looks[name]

    def exported(self, name: str) -> list[tuple[Feature, Size]]:
        """Each of a feature's looks that our export made, with the size of window that it was in."""
        return [self._original(label) for label in self.labels.get(name, []) if label.calibration]

    def sharing_its_place(self, name: str) -> list[str]:
        """The other exported features that were annotated over this one: its other states."""

        def places(each: str) -> list[Box]:
            known = (label.calibration for label in self.labels.get(each, []))
            return [
                Box(*calibration.at)
                for calibration in known
                if calibration and not calibration.anywhere
            ]

        own = places(name)
        return [
            other
            for other in self.labels
            if other != name
            and not other.rpartition("/")[2].startswith(coco.REGION_PREFIX)
            and any(one.center_distance(theirs) < 8 for one in own for theirs in places(other))
        ]

    def _fit(self, name: str, client: Size) -> Looks:
        if name not in self.labels:
            raise TemplateError(
                f"There is no feature {name!r} in {self.files['']}. {suggest(name, self.labels)} "
                "Make one with add_template, or export with generate_templates."
            )
        hcenter = "hcenter" in name or name in self.settings.hcenter_features
        vcenter = "vcenter" in name or name in self.settings.vcenter_features
        scaled, unscaled, same_shape = [], [], True
        for label in self.labels[name]:
            original, annotated = self._original(label)
            place = placement.scaled_place(original.box, annotated, client, hcenter, vcenter)
            scaled.append(
                self._look(name, original, [place], placement.scale_between(annotated, client))
            )
            if annotated != client:
                places = placement.unscaled_places(original.box, annotated, client)
                unscaled.append(self._look(name, original, places, 1))
                same_shape &= abs(annotated[0] * client[1] / annotated[1] - client[0]) < 2
        return Looks(scaled, unscaled, same_shape)

    def _look(self, name: str, original: Feature, places: list[Box], scale: float) -> Feature:
        look = Feature(
            resized(original.mat, scale).copy(),
            places[0].x,
            places[0].y,
            scale,
            name,
            places[1:],
            original.threshold,
            original.anywhere,
            [resized(rival, scale) for rival in original.rivals],
            original.twins,
            original.surroundings and original.surroundings.scaled(scale),
        )
        if process := self.settings.feature_processor:
            process(name, look)
        return look

    def _original(self, label: coco.Label) -> tuple[Feature, Size]:
        if id(label) not in self._cut:
            path = label.image_path()
            self._stamps.setdefault(path, _stamp(path))
            image = label.read()
            self._cut[id(label)] = _cut_out(label, image)
            for other in [] if label.calibration else self._sharing_image(label):
                try:  # a full screenshot is slow to decode, so cut out all its features now
                    self._cut[id(other)] = _cut_out(other, image)
                except TemplateError:
                    continue
        return self._cut[id(label)]

    def _sharing_image(self, label: coco.Label) -> list[coco.Label]:
        return [o for each in self.labels.values() for o in each if o.picture == label.picture]


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _cut_out(label: coco.Label, image: Image) -> tuple[Feature, Size]:
    box = label.box(image)
    pixels = box.crop_frame(image).copy()
    if not (known := label.calibration):
        feature = Feature(pixels, box.x, box.y, name=label.name, anywhere=label.anywhere)
        return feature, label.client(image)
    try:
        rivals = [read_image(label.source.parent / name) for name in known.rivals]
        around = None
        if known.surroundings:
            name, x, y = known.surroundings
            around = Surroundings(read_image(label.source.parent / name), box.copy(x, y))
    except ValueError as error:
        raise label.fault(f"{error} Run generate_templates again.") from None
    feature = Feature(
        pixels,
        *known.at,
        name=label.name,
        threshold=known.threshold,
        anywhere=known.anywhere,
        rivals=rivals,
        surroundings=around,
    )
    feature.twins = [each.bbox for each in known.lookalikes if each.bbox != feature.box.bbox]
    return feature, known.client
