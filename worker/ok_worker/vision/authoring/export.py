"""Exporting annotated screenshots as small, calibrated features."""

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ok_protocol.files import save_users_file, write_atomically
from ok_protocol.png import png
from ok_worker.box import Box, Image
from ok_worker.errors import TemplateError
from ok_worker.vision.authoring import calibration
from ok_worker.vision.features import coco
from ok_worker.vision.features.surroundings import Surroundings, surroundings_of
from ok_worker.vision.images import digest_of, identical, read_image
from ok_worker.vision.matching.correlation import Needle
from ok_worker.vision.matching.haystack import Haystack

FORMAT = 1
SOURCE = "ok_templates/coco_annotations.json"
TARGET = "assets/coco_annotations.json"

_MAX_RIVALS = 8
# Beyond this many pairs of a feature and a screenshot, one that keeps its place is searched for in
# the whole of its nearby screenshots only, and in the others at that place.
_ALL_PAIRS, _NEARBY = 4000, 2
_LEAST_SPREAD = 8  # of 255, between a crop's darkest and lightest

Document = dict[str, Any]
Progress = Callable[[int, int], None]  # screenshots done, and how many there are


def _file_of(image: Image) -> str:
    # Named by content, so that no file which the last export's index names ever changes.
    return f"features/{digest_of(image)}.png"


def _holds(path: Path, image: Image) -> bool:
    # By pixels: another machine may compress them differently, and the file is under git.
    with contextlib.suppress(ValueError):
        return identical(read_image(path), image)
    return False


@dataclass
class Cut:
    """One annotation, cut out of its screenshot."""

    number: int  # its place among the document's annotations
    label: coco.Label
    box: Box
    pixels: Image
    client: tuple[int, int]
    screenshot: Path
    surroundings: Surroundings | None
    judged: list[tuple[Path, calibration.Judged]] = field(default_factory=list)

    @property
    def threshold(self) -> float:
        return calibration.threshold([judged for _, judged in self.judged])

    def lookalikes(self) -> list[dict[str, Any]]:
        """What an author should know of: all but the feature itself, in its own place."""
        found = [
            {
                "image": path.name,
                "bbox": j.lookalike.bbox,
                "score": j.lookalike.score,
                "verdict": j.verdict,
            }
            for path, j in sorted(self.judged, key=lambda each: -each[1].lookalike.score)
            if not (j.lookalike.bbox == self.box.bbox and j.verdict == "matches too")
        ]
        return found[:10]


class Export:
    """An export, worked out in full before anything is written."""

    def __init__(
        self,
        document: Document,
        source: Path,
        target: Path,
        on_progress: Progress = lambda done, of: None,
    ) -> None:
        if source.resolve() == target.resolve():
            raise TemplateError(
                f"Export would overwrite {source}. Point template_matching.coco_feature_json at {TARGET}."
            )
        self._target = target
        self._previous = coco.read_document(target) if target.exists() else {}
        self._earlier = coco.labels_in(self._previous, target) if self._previous else []
        self._digests: list[str] = []
        self.labels = coco.labels_in(document, source)
        self.cuts, self.faults = _cut_all(self.labels)
        self._calibrate(coco.pictures_in(document, source), on_progress)

    @property
    def only_in_target(self) -> list[coco.Label]:
        """What another tool exported, with no annotation of ours behind it."""
        names = {label.name for label in self.labels}
        return [e for e in self._earlier if e.name not in names and not e.calibration]

    def require_sound(self) -> None:
        """Raise one error that lists what is wrong with the annotations."""
        if faults := list(self.faults.values()):
            more = [f"And {len(faults) - 10} more."] if len(faults) > 10 else []
            raise TemplateError("\n".join([*faults[:10], *more, "Nothing was changed."]))

    @property
    def replaces_an_export(self) -> bool:
        return any(label.calibration for label in self._earlier)

    @property
    def pending(self) -> bool:
        """Whether writing would change which features there are, or their pixels or places."""
        now = {(c.label.name, _file_of(c.pixels), (c.box.x, c.box.y)) for c in self.cuts}
        return now != {
            (e.name, e.picture[1], e.calibration.at) for e in self._earlier if e.calibration
        }

    def crop_path(self, cut: Cut) -> Path:
        return self._target.parent / _file_of(cut.pixels)

    def report(self) -> dict[str, Any]:
        first: dict[tuple[str, ...], str] = {}
        problems = []
        for cut in self.cuts:
            name = cut.label.name
            twin = first.setdefault((digest_of(cut.pixels), str(cut.box.bbox)), name)
            if twin != name and not cut.label.is_region:
                problems.append(f"{name!r} and {twin!r} are the same pixels in the same place.")
            if cut.label.anywhere and any(
                each["verdict"] == "matches too" for each in cut.lookalikes()
            ):
                problems.append(f"{name!r} is searched anywhere, and matches in several places.")
        names = sorted({cut.label.name for cut in self.cuts})
        return {"path": str(self._target), "features": names, "problems": problems}

    def write(self, dropping: str | None = None) -> None:
        """Write the new crops, switch the index in one step, and remove our crops that it dropped.

        Features that another tool exported stay, apart from `dropping`.
        """
        self.require_sound()
        folder, index = self._target.parent, _Index()
        files: dict[str, Image] = {}
        for cut in self.cuts:
            rivals = {_file_of(j.pixels): j.pixels for _, j in cut.judged if j.needs_keeping}
            rivals = dict(list(rivals.items())[:_MAX_RIVALS])
            files |= {_file_of(cut.pixels): cut.pixels, **rivals}
            known = coco.Calibration(
                at=(cut.box.x, cut.box.y),
                client=cut.client,
                threshold=cut.threshold,
                anywhere=cut.label.anywhere,
                rivals=list(rivals),
                lookalikes=[judged.lookalike for _, judged in cut.judged],
            )
            if around := cut.surroundings:
                known.surroundings = _file_of(around.pixels), around.feature.x, around.feature.y
                files[known.surroundings[0]] = around.pixels
            size = {"width": cut.box.width, "height": cut.box.height}
            annotation = {"bbox": [0, 0, *size.values()], "ok": known.model_dump(mode="json")}
            index.add(
                {"name": cut.label.name}, {"file_name": _file_of(cut.pixels), **size}, annotation
            )
        names, ours = {cut.label.name for cut in self.cuts}, set[str]()
        for label, annotation in zip(
            self._earlier, self._previous.get("annotations") or [], strict=True
        ):
            if label.calibration:
                ours |= {label.picture[1] or "", *label.calibration.rivals}
                ours |= {*(label.calibration.surroundings or ())[:1]}
            elif label.name not in names and label.name != dropping:
                index.add({"name": label.name}, label.image_record, annotation)

        for name, pixels in files.items():
            if not _holds(folder / name, pixels):
                write_atomically(folder / name, png(pixels))
        info = {"ok_runtime_format": FORMAT, "screenshots": self._digests}
        save_users_file(self._target, as_json({**self._previous, "info": info, **index.document}))
        for name in ours - files.keys():
            (folder / "features" / Path(name).name).unlink(missing_ok=True)

    def _calibrate(self, screenshots: list[Path], on_progress: Progress) -> None:
        # Searching is the slow part, and its results hold for as long as both pictures do.
        searched = set((self._previous.get("info") or {}).get("screenshots", []))
        remembered = {
            e.picture[1]: e.calibration.lookalikes for e in self._earlier if e.calibration
        }
        cuts = [cut for cut in self.cuts if not cut.label.is_region]
        needles = [(Needle(cut.pixels), remembered.get(_file_of(cut.pixels))) for cut in cuts]
        order = {path: number for number, path in enumerate(screenshots)}
        is_large = len(cuts) * len(screenshots) > _ALL_PAIRS
        for number, path in enumerate(screenshots):
            on_progress(number, len(screenshots))
            try:
                image = read_image(path)
            except ValueError as error:
                if self.faults:  # which may say the same, with the feature's name
                    continue
                raise TemplateError(str(error)) from None
            haystack, digest = Haystack(image), digest_of(image)
            if digest in self._digests:
                continue
            self._digests.append(digest)
            annotated = [cut.box for cut in cuts if cut.screenshot == path]
            for cut, (needle, known) in zip(cuts, needles, strict=True):
                if known is not None and digest in searched:
                    found = [each for each in known if each.screenshot == digest]
                elif (
                    is_large
                    and not cut.label.anywhere
                    and abs(order[cut.screenshot] - number) > _NEARBY
                ):
                    found = calibration.lookalike_at(needle, image, cut.box, digest)
                else:
                    found = calibration.lookalikes(needle, haystack, digest)
                for each in found:
                    others = [box for box in annotated if box.name != cut.label.name]
                    cut.judged.append((path, calibration.judge(cut.pixels, each, image, others)))


class _Index:
    def __init__(self) -> None:
        self.document: Document = {"images": [], "categories": [], "annotations": []}
        self._ids: dict[str, int] = {}

    def add(self, category: Document, image: Document, annotation: Document) -> None:
        ids = {
            "category_id": self._id("categories", category),
            "image_id": self._id("images", image),
        }
        annotations = self.document["annotations"]
        annotations.append({**annotation, "id": len(annotations) + 1, **ids})

    def _id(self, kind: str, record: Document) -> int:
        key = f"{kind} {record}"
        if key not in self._ids:
            self._ids[key] = len(self.document[kind]) + 1
            self.document[kind].append({**record, "id": self._ids[key]})
        return self._ids[key]


def as_json(document: Document) -> bytes:
    return json.dumps(document, indent=1, ensure_ascii=False).encode() + b"\n"


def _cut_all(labels: list[coco.Label]) -> tuple[list[Cut], dict[int, str]]:
    """The labels that can be cut out, and what is wrong with each other one, by its number."""
    by_picture = defaultdict(list)
    for number, label in enumerate(labels):
        by_picture[label.picture].append((number, label))
    cuts, faults = {}, {}
    for group in by_picture.values():
        image = None
        for number, label in group:
            try:
                image = label.read() if image is None else image
                label.check_size(image)
                box = label.box(image)
                pixels = box.crop_frame(image).copy()
                spread = (pixels.max(axis=(0, 1)) - pixels.min(axis=(0, 1))).max()
                if spread < _LEAST_SPREAD and not label.is_region:
                    raise label.fault(
                        f"its box {box.bbox} is one flat colour, which would match anywhere. "
                        f"Include an edge or some text, or name it {coco.REGION_PREFIX}... for a region."
                    )
                placed = not (label.anywhere or label.is_region)
                around = surroundings_of(image, box) if placed else None
                cuts[number] = Cut(
                    number, label, box, pixels, label.client(image), label.image_path(), around
                )
            except TemplateError as error:
                faults[number] = str(error)
    return [cuts[number] for number in sorted(cuts)], faults


def generate_templates(
    source: str | os.PathLike[str] = SOURCE,
    target: str | os.PathLike[str] = TARGET,
    on_progress: Progress = lambda done, of: None,
) -> dict[str, Any]:
    """Check the COCO file `source`, and export its features beside the COCO file `target`.

    Returns `path`, `features` and any `problems` worth a look. A bad annotation raises
    `TemplateError`, and then nothing is written.

        generate_templates()  # from the project's folder
    """
    source = Path(source).absolute()
    if not source.exists():
        raise TemplateError(f"There is no {source}. Make a first feature with add_template.")
    export = Export(coco.read_document(source), source, Path(target).absolute(), on_progress)
    export.write()
    return export.report()
