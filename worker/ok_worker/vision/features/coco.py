"""Reading COCO annotation files, as labelling tools really save them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, FiniteFloat, ValidationError

from ok_protocol.text import problems
from ok_worker.box import Box, Image, whole
from ok_worker.errors import TemplateError
from ok_worker.vision.images import read_client, read_image

MAX_BYTES = 64 << 20
MAX_ANNOTATIONS = 100_000
REGION_PREFIX = "box_"  # a feature named like this marks a region, and so may be one flat colour

# Tools write the same id as 0, 0.0 or "0", so ids are compared as text.
Id = Annotated[str, BeforeValidator(lambda v: f"{v:.0f}" if isinstance(v, int | float) else v)]


class Lookalike(BaseModel):
    """A place in a stored screenshot that correlates with a feature."""

    screenshot: str  # the digest of its pixels
    bbox: list[int]
    score: float


class Calibration(BaseModel):
    """What export adds to an annotation, under the key `ok`. Its image is then the crop alone."""

    at: tuple[int, int]
    client: tuple[int, int]
    threshold: float
    anywhere: bool = False
    rivals: list[str] = []  # crops that look like the feature and are not it
    lookalikes: list[Lookalike] = []
    surroundings: tuple[str, int, int] | None = None  # a wider crop, and the feature's x, y in it


class _Image(BaseModel):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None
    client: tuple[int, int] | None = None  # the client area's size, if a popup enlarged the image


class _Category(BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True):
    id: Id
    name: str
    anywhere: bool | None = None


class _Annotation(BaseModel):
    image_id: Id
    category_id: Id
    bbox: list[FiniteFloat] | None = None
    segmentation: Any = None
    ok: Calibration | None = None


class _Document(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] | None = None


@dataclass(frozen=True)
class Label:
    """One annotation. A fault is raised only on use, so one bad annotation breaks no other."""

    name: str
    anywhere: bool
    source: Path
    _annotation: _Annotation
    _image: _Image | None

    @property
    def calibration(self) -> Calibration | None:
        return self._annotation.ok

    @property
    def picture(self) -> tuple[Path, str | None]:
        """A key that is equal for labels on the same picture."""
        return self.source, self._image.file_name if self._image else None

    @property
    def is_region(self) -> bool:
        return self.name.startswith(REGION_PREFIX)

    def fault(self, what: str) -> TemplateError:
        return TemplateError(f"Feature {self.name!r} in {self.source}: {what}")

    def image_path(self) -> Path:
        if not self._image:
            raise self.fault(f"no image has the id {self._annotation.image_id}. Annotate it again.")
        if path := locate(self.source.parent, self._image.file_name):
            return path
        raise self.fault(
            f"its image {self._image.file_name} is missing. Put it in {self.source.parent}."
        )

    @property
    def image_record(self) -> dict[str, Any]:
        return (
            self._image.model_dump(exclude={"id"}, exclude_none=True)
            if self._image
            else {"file_name": ""}
        )

    def read(self) -> Image:
        path = self.image_path()
        try:
            return read_image(path)
        except ValueError as error:
            raise self.fault(str(error)) from None

    def client(self, image: Image) -> tuple[int, int]:
        """The size of the client area that the feature was annotated in."""
        return (self._image and self._image.client) or (image.shape[1], image.shape[0])

    def check_size(self, image: Image) -> None:
        """Refuse to export from a picture that is not the one that was annotated."""
        assert self._image
        height, width = image.shape[:2]
        stated = self._image.width or width, self._image.height or height
        if stated != (width, height):
            raise self.fault(
                f"{self._image.file_name} is {width}x{height}, but the file says "
                f"{stated[0]:g}x{stated[1]:g}. Restore the picture, or annotate it again."
            )

    def box(self, image: Image) -> Box:
        assert self._image
        height, width = image.shape[:2]
        x, y, w, h = bbox = self.stated_bbox()
        if round(w) < 1 or round(h) < 1:
            raise self.fault(f"its box {bbox} is empty or negative. Give [x, y, width, height].")
        inside = x > -1 and y > -1 and x + w < width + 1 and y + h < height + 1  # allow rounding
        box = Box(x, y, w, h, name=self.name).intersection(whole(image)) if inside else None
        if not box:
            raise self.fault(
                f"its box {bbox} is not inside {self._image.file_name}, which is "
                f"{width}x{height}. Give [x, y, width, height] in pixels."
            )
        return box

    def stated_bbox(self) -> list[float]:
        """As the file has it, even if it is no use."""
        bbox = self._annotation.bbox
        points = list(_numbers(self._annotation.segmentation))
        if len(points) >= 4 and not any(bbox or []):
            xs, ys = points[0::2], points[1::2]
            bbox = [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
        if not bbox or len(bbox) != 4:
            raise self.fault("it has no box of four numbers, and no polygon. Annotate it again.")
        return [int(value) if value == int(value) else value for value in bbox]


def read_document(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TemplateError(
                f"{path} is over 64 MB. Export it without embedded images or masks."
            )
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise TemplateError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise TemplateError(f"{path} is not UTF-8 ({error}). Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise TemplateError(f"{path} is not JSON: {error}. Fix it, or export it again.") from None
    if not isinstance(document, dict):
        raise TemplateError(f"{path} is not a COCO file. Export it in the COCO JSON format.")
    annotations = document.get("annotations")
    if isinstance(annotations, list) and len(annotations) > MAX_ANNOTATIONS:
        raise TemplateError(f"{path} has over {MAX_ANNOTATIONS:,} annotations. Remove some.")
    return document


def labels_in(document: dict[str, Any], path: Path) -> list[Label]:
    """A label for each of the document's annotations, in their order."""
    try:
        parsed = _Document.model_validate(document)
    except ValidationError as error:
        raise TemplateError(f"{path} is not a valid COCO file. {problems(error)}") from None
    images = {image.id: image for image in parsed.images}
    categories = {category.id: category for category in parsed.categories}
    clashes = [f"image id {i.id}" for i in parsed.images if images[i.id].file_name != i.file_name]
    clashes += [f"category id {c.id}" for c in parsed.categories if categories[c.id].name != c.name]
    if clashes:
        raise TemplateError(f"{path} gives {clashes[0]} to two different things. Renumber one.")
    labels = []
    for number, annotation in enumerate(parsed.annotations or []):
        category = categories.get(annotation.category_id)
        if not category:
            raise TemplateError(
                f"annotations.{number} in {path} has the category_id {annotation.category_id}, "
                "which no category has. Add the category, or remove the annotation."
            )
        image = images.get(annotation.image_id)
        labels.append(Label(category.name, bool(category.anywhere), path, annotation, image))
    return labels


def read_labels(path: Path) -> list[Label]:
    """A file's labels; none if there is no such file."""
    return labels_in(read_document(path), path) if path.exists() else []


def pictures_in(document: dict[str, Any], path: Path) -> list[Path]:
    """The files of a valid document's images, annotated or not, as far as they exist."""
    found = (locate(path.parent, image["file_name"]) for image in document["images"])
    return list(dict.fromkeys(filter(None, found)))


def client_of(picture: Path) -> tuple[int, int] | None:
    """The client area's size in a screenshot, if the file or the COCO file beside it records that."""
    path = picture.with_name("coco_annotations.json")
    records = read_document(path).get("images", []) if path.exists() else []
    client = next((r.get("client") for r in records if r.get("file_name") == picture.name), None)
    return (client[0], client[1]) if client else read_client(picture)


def locate(folder: Path, file_name: str) -> Path | None:
    """Find an image. A path from another machine usually means a copy beside the COCO file."""
    given = Path(file_name.replace("\\", "/"))
    nearby = [folder / given.name, folder / "images" / given.name]
    inside = not given.is_absolute() and ".." not in given.parts
    paths = [folder / given, *nearby] if inside else [*nearby, folder / given]
    return next((path for path in paths if path.is_file()), None)


def _numbers(polygons: Any) -> Iterator[float]:
    if isinstance(polygons, list):
        for item in polygons:
            yield from [item] if isinstance(item, int | float) else _numbers(item)
