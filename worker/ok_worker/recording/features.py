"""Making a template of what has no words."""

import cv2
import numpy as np

from ok_worker.box import Box, Image, from_bbox, whole
from ok_worker.context.task_context import TaskContext
from ok_worker.recording.script import literal
from ok_worker.vision.authoring import calibration, export
from ok_worker.vision.authoring.templates import Templates
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import digest_of, grey
from ok_worker.vision.matching.correlation import Needle
from ok_worker.vision.matching.haystack import Haystack

_REACH = 48
_MARGINS = (3, 12, 30, 60)


def shape_at(pixels: Image, point: Box) -> Box | None:
    """The icon under a point. None if the place is blank."""
    around = point.copy(-_REACH, -_REACH, 2 * _REACH, 2 * _REACH).intersection(whole(pixels))
    if not around:
        return None
    edges = cv2.dilate(
        cv2.Canny(grey(around.crop_frame(pixels)), 20, 60), np.ones((3, 3), np.uint8)
    )
    outlines = cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    shapes = [from_bbox(cv2.boundingRect(each)).copy(around.x, around.y) for each in outlines]
    under = [each for each in shapes if each.contains(point) and min(each.bbox[2:]) > 9]
    return min(under, key=Box.area, default=None)


def feature_of(context: TaskContext, frame: Frame, shape: Box) -> str | None:
    """The expectation of a new feature, with as much around the shape as makes it unique."""
    pixels = context.redactor.redact_image(frame.pixels, frame.client)
    haystack, frame_box = Haystack(pixels), whole(pixels)
    for wanted in _MARGINS:
        # The same on each side, as a click goes to the middle.
        room = shape.x, shape.y, frame_box.right - shape.right, frame_box.bottom - shape.bottom
        margin = min(wanted, *room)
        box = shape.copy(-margin, -margin, 2 * margin, 2 * margin)
        crop = box.crop_frame(pixels).copy()
        if np.ptp(grey(crop)) < 16 or not np.array_equal(crop, box.crop_frame(frame.pixels)):
            continue
        alike = calibration.lookalikes(Needle(crop), haystack, "")
        verdicts = [calibration.judge(crop, each, pixels, []).verdict for each in alike]
        if verdicts.count("matches too") == 1:
            name = f"recorded_{digest_of(crop)[:6]}"
            templates = Templates(context.root / export.SOURCE, context.features.files[""])
            templates.add(name, box.bbox, pixels, frame.client, anywhere=True, variant=False)
            return f"self.expect_feature({literal(name)})"
    return None
