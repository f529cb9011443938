"""Editing the annotations in `ok_templates/`. An edit exports too, unless a bad box is left."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ok_protocol.files import save_users_file, write_atomically
from ok_protocol.png import png
from ok_protocol.text import suggest
from ok_worker.box import Image
from ok_worker.errors import TemplateError
from ok_worker.vision.authoring.export import Document, Export, as_json
from ok_worker.vision.authoring.listing import describe_all, describe_cut
from ok_worker.vision.features import coco
from ok_worker.vision.images import digest_of


class Templates:
    """Owns a project's annotated screenshots, and exports them after each change."""

    def __init__(self, source: Path, target: Path) -> None:
        self._source, self._target = source, target
        empty: Document = {"images": [], "categories": [], "annotations": []}
        self._document = coco.read_document(source) if source.exists() else empty
        self._labels = coco.labels_in(self._document, source)
        self._document["annotations"] = self._document.get("annotations") or []

    def add(
        self,
        name: str,
        bbox: Sequence[int],
        image: Image,
        client: tuple[int, int] | None,
        *,
        anywhere: bool,
        variant: bool,
        origin: Path | None = None,
    ) -> dict[str, Any]:
        """Annotate a screenshot. The feature's earlier annotations go, unless this is a `variant`.

        `origin` is the picture's file, which is not copied if it is one of ours already.
        """
        if not (self._categories(name) or self._exported(name)):
            _check_name(name)
        if not variant:
            self._drop_annotations(name)
        elif name not in self._names and self._exported(name):
            raise TemplateError(
                f"{name!r} is in {self._target} but not in {self._source}, so a variant would "
                "replace it. Add its present look first, without variant, and then this one."
            )
        category = next(iter(self._categories(name)), None)
        category = category or self._append("categories", {"name": name})
        if anywhere or not variant:
            category["anywhere"] = anywhere
        digest, folder = digest_of(image)[:10], self._source.parent
        record = next(
            (
                each
                for each in self._document["images"]
                if digest in each["file_name"]
                or (origin and origin == coco.locate(folder, each["file_name"]))
            ),
            None,
        )
        if not record:
            stem = re.sub(r"[^\w .-]", "_", name)[:60]
            size = {"width": image.shape[1], "height": image.shape[0]}
            record = self._append("images", {"file_name": f"{stem}-{digest}.png", **size})
            if client and client != tuple(size.values()):
                record["client"] = client
        ids = {"image_id": record["id"], "category_id": category["id"]}
        self._append(
            "annotations", {**ids, "bbox": [*bbox], "area": bbox[2] * bbox[3], "iscrowd": 0}
        )
        path = coco.locate(folder, record["file_name"]) or folder / record["file_name"]
        with contextlib.ExitStack() as undo:
            if not path.exists():
                write_atomically(path, png(image))
                undo.callback(path.unlink)
            (export := self._plan()).require_sound()
            self._commit(export)
            undo.pop_all()
        return describe_cut(export, export.cuts[-1]) | {"problems": export.report()["problems"]}

    def correct(self, number: int, bbox: Sequence[int], *, anywhere: bool) -> None:
        """Move one annotation's box. `anywhere` is for all of that feature's."""
        annotation = self._annotation(number)
        annotation |= {"bbox": [*bbox], "area": bbox[2] * bbox[3]}
        if annotation.get("segmentation"):  # which outlined the old box
            annotation["segmentation"] = []
        for category in self._categories(self._labels[number].name):
            category["anywhere"] = anywhere
        if fault := (export := self._plan()).faults.get(number):
            raise TemplateError(fault)
        self._commit(export)

    def rename(self, name: str, to: str) -> None:
        _check_name(to)
        if name not in self._names:
            hint = suggest(name, self._names)
            raise TemplateError(f"There is no feature {name!r} in {self._source}. {hint}")
        if to in self._names or self._exported(to):
            raise TemplateError(f"There is already a feature {to!r}. Choose another name.")
        self._drop_categories(to)  # labelling tools leave unused ones
        for category in self._categories(name):
            category["name"] = to
        self._commit(self._plan(), name)

    def delete(self, number: int) -> None:
        """One annotation. Its screenshot stays: tests and other features' calibration use it."""
        self._annotation(number)
        del self._document["annotations"][number]
        name = self._labels[number].name
        if sum(label.name == name for label in self._labels) == 1:
            self._drop_categories(name)
        self._commit(self._plan(), name)

    def restore_crops(self) -> None:
        """After an undo, whose exported file may name crops that the edit had removed."""
        if (export := self._plan()).replaces_an_export and self._source.exists():
            self._commit(export)

    def describe(self) -> dict[str, Any]:
        export = self._plan()
        return {
            "features": describe_all(export),
            "screenshots": [str(path) for path in coco.pictures_in(self._document, self._source)],
            "exported": not (export.pending and self._source.exists()),
            "problems": export.report()["problems"],
        }

    @property
    def _names(self) -> set[str]:
        return {label.name for label in self._labels}

    def _plan(self) -> Export:
        return Export(self._document, self._source, self._target)

    def _commit(self, export: Export, dropping: str | None = None) -> None:
        if export.replaces_an_export and not self._source.exists():
            raise TemplateError(
                f"{self._source} is missing, so exporting would drop the features in {self._target}. "
                "Restore it, or delete that file to start again."
            )
        if not export.faults:
            export.write(dropping)
        save_users_file(self._source, as_json(self._document))

    def _exported(self, name: str) -> bool:
        return any(label.name == name for label in coco.read_labels(self._target))

    def _annotation(self, number: int) -> Document:
        if not 0 <= number < len(self._labels):
            raise TemplateError(f"{self._source} has no annotation {number}.")
        annotation: Document = self._document["annotations"][number]
        return annotation

    def _categories(self, name: str) -> list[Document]:
        return [each for each in self._document["categories"] if str(each["name"]).strip() == name]

    def _drop_categories(self, name: str) -> None:
        for category in self._categories(name):
            self._document["categories"].remove(category)

    def _drop_annotations(self, name: str) -> None:
        pairs = zip(self._labels, self._document["annotations"], strict=True)
        self._document["annotations"] = [each for label, each in pairs if label.name != name]

    def _append(self, kind: str, record: Document) -> Document:
        used = (str(each.get("id")).removesuffix(".0") for each in self._document[kind])
        record = {
            "id": max((int(each) for each in used if each.isdecimal()), default=0) + 1,
            **record,
        }
        self._document[kind].append(record)
        return record


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w([\w .-]{0,58}\w)?", name):
        raise TemplateError(
            f"{name[:80]!r} cannot name a feature. Use up to 60 letters, digits, spaces, dots, - and _."
        )
