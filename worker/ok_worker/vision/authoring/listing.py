"""Every annotation of a project, good or bad, as the console lists them."""

import contextlib
from typing import Any

from ok_worker.errors import TemplateError
from ok_worker.vision.authoring.export import Cut, Export
from ok_worker.vision.features.coco import Label


def describe_cut(export: Export, cut: Cut) -> dict[str, Any]:
    return {
        "name": cut.label.name,
        "bbox": cut.box.bbox,
        "anywhere": cut.label.anywhere,
        "crop": str(export.crop_path(cut)),
        "screenshot": str(cut.screenshot),
        "threshold": cut.threshold,
        "lookalikes": cut.lookalikes(),
    }


def describe_all(export: Export) -> list[dict[str, Any]]:
    """Those with no `number` are only in the exported file, and cannot be edited."""
    cuts = {cut.number: cut for cut in export.cuts}
    own = [
        {"number": number, "fault": export.faults.get(number)}
        | (describe_cut(export, cuts[number]) if number in cuts else _as_stated(label))
        for number, label in enumerate(export.labels)
    ]
    return [*map(_as_stated, export.only_in_target), *own]


def _as_stated(label: Label) -> dict[str, Any]:
    described = {"name": label.name, "anywhere": label.anywhere, "lookalikes": []}
    for key, find in {"bbox": label.stated_bbox, "screenshot": label.image_path}.items():
        with contextlib.suppress(TemplateError):
            described[key] = value if isinstance(value := find(), list) else str(value)
    return described
