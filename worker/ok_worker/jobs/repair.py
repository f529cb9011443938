"""Comparing a step that has failed with the last time that it passed, and proposing a repair."""

import contextlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ok_protocol.masking import MASK, TYPED, mask_reading
from ok_protocol.passing_runs import PassingRunIndex
from ok_protocol.png import png
from ok_protocol.runs import Failure, LastPass, RunRecord
from ok_protocol.trace import TraceStep, read_trace
from ok_worker.box import Box, Image, from_bbox, whole
from ok_worker.context.task_context import TaskContext
from ok_worker.vision.drawing import outlined
from ok_worker.vision.features.misses import other_state
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import grey, identical, read_image
from ok_worker.vision.matching import appearance

_SAME_SCREEN = 0.5
# Expecting such a text in place of the old one would turn a failure into a success.
_BAD_NEWS = re.compile(
    r"\b(not?|never|cannot|un\w+ed|unable|fail\w*|error|invalid|denied)\b|n't|失败|错误|未|无法|不",
    re.I,
)


@dataclass(frozen=True)
class _Passed:
    run_id: str
    step: TraceStep
    pixels: Image

    @property
    def box(self) -> Box:
        return from_bbox(self.step["boxes"][0][:4]).copy(name=self.step["boxes"][0][5])


def compare(context: TaskContext, failure: Failure, frame: Frame, picture: Path) -> LastPass | None:
    """`frame` is as it may be kept, and `picture` is the failure's own. Nothing is changed."""
    if not (passed := _last_pass(context.root, picture.parent, failure)):
        return None
    then, today, both = (
        picture.with_stem(f"{picture.stem}-{end}") for end in ("before", "plain", "compared")
    )
    marks = [(passed.box, "green", "")]
    pair = outlined(passed.pixels, marks), outlined(frame.pixels, [(passed.box, "red", "")])
    height = max(len(each) for each in pair)
    padded = [cv2.copyMakeBorder(p, 0, height - len(p), 0, 8, cv2.BORDER_CONSTANT) for p in pair]
    then.write_bytes(png(pair[0]))
    both.write_bytes(png(np.hstack(padded)))
    if passed.step["what"].startswith("feature"):
        today.write_bytes(png(frame.pixels, frame.client))
        now, proposal = _of_a_feature(context, passed, frame, today)
    else:
        now, proposal = _of_a_text(context, passed, frame, failure)
    return LastPass(
        run_id=passed.run_id,
        bbox=passed.box.bbox,
        frame=str(then),
        comparison=str(both),
        now=now,
        proposal=proposal,
    )


def _last_pass(root: Path, run_directory: Path, failure: Failure) -> _Passed | None:
    record = RunRecord.model_validate_json((run_directory / "status.json").read_bytes())
    for run_id in PassingRunIndex(root).list_run_ids(record):
        run = run_directory.parent / run_id
        traced = read_trace(run)
        steps = [
            step
            for attempt in traced.attempts
            for step in attempt.steps
            if (step["kind"], step["what"]) == ("wait", failure.expected) and step.get("boxes")
            if step.get("ok") and step.get("frame") in traced.frames
        ]
        for step in sorted(
            steps, key=lambda s: (s.get("source") != failure.source, s.get("line") != failure.line)
        ):
            with contextlib.suppress(ValueError):
                return _Passed(
                    run.name, step, read_image(run / traced.frames[step["frame"]]["path"])
                )
    return None


def _of_a_text(
    context: TaskContext, passed: _Passed, frame: Frame, failure: Failure
) -> tuple[str, str | None]:
    old, lines = passed.box.name or "", context.reader.read(frame.pixels)
    there = [
        line for line in lines if line.box.intersection(passed.box) and line.reading.score > 0.7
    ]
    if not there:
        return _otherwise(passed, frame, "there is no text in that place now"), None
    nearest = min(there, key=lambda line: line.box.center_distance(passed.box))
    new = mask_reading(nearest.reading.text)
    if new == old:
        return f'"{old}" is still there, so the lookup itself has changed, or its box=', None
    now = f'"{old}" became "{new}"'
    if _BAD_NEWS.search(new) and not _BAD_NEWS.search(old):
        return f"{now}, which reads like the application reporting a fault", None
    if not _is_same_screen(passed, frame):
        return _otherwise(passed, frame, now), None
    literal = re.compile(rf"""(["']){re.escape(old.rstrip(":.…"))}[:.…]*\1""", re.IGNORECASE)
    edited, count = literal.subn(
        lambda _: json.dumps(new, ensure_ascii=False), failure.source or "", 1
    )
    where = f"{Path(failure.file or '').name}:{failure.line}"
    edit = f"change {where} to: {edited}" if count else f'look for "{new}" at {where}'
    is_masked = any(marker in edit for marker in (MASK, TYPED))  # so it could not be applied
    return now, None if is_masked else f"if that means the same, {edit}"


def _of_a_feature(
    context: TaskContext, passed: _Passed, frame: Frame, plain: Path
) -> tuple[str, str | None]:
    box, name = passed.box, passed.box.name or ""
    before = box.crop_frame(passed.pixels)
    if identical(before, box.crop_frame(frame.pixels)):
        return "that place looks as it did, so the feature itself has been edited", None
    if other := other_state(context.features, frame, name):
        return f'"{other.name}" is there now: the control is in that state', None
    near = box.copy(-box.width, -box.height, 2 * box.width, 2 * box.height).intersection(
        whole(frame.pixels)
    )
    if not near or near.width < box.width or near.height < box.height:
        return "that place is outside the window now", None
    if place := appearance.same_outline(before, near.crop_frame(frame.pixels)):
        box = Box(near.x + place[0], near.y + place[1], box.width, box.height)
        now = "the same shape in other colours"
        if np.ptp(grey(box.crop_frame(frame.pixels))) < 0.6 * np.ptp(grey(before)):
            return "the same shape, but faint: it may be disabled, or behind a dialog", None
    elif np.ptp(grey(box.crop_frame(frame.pixels))) < 24 or not _is_same_screen(passed, frame):
        return _otherwise(passed, frame, "nothing like it is in that place now"), None
    else:
        now = "another picture"
    image = json.dumps(str(plain), ensure_ascii=False)
    call = f'add_template(name="{name}", bbox={box.bbox}, image={image}, variant=true)'
    return f"{now} is at {box.bbox}", f"if that is the same control in the same state, call {call}"


def _otherwise(passed: _Passed, frame: Frame, now: str) -> str:
    if _is_same_screen(passed, frame):
        return now
    return f"{now}. Much of the screen differs too, so an earlier step may have gone astray"


def _is_same_screen(passed: _Passed, frame: Frame) -> bool:
    """By edges, which a theme leaves where they are. The failed step's own row is left out."""
    if passed.pixels.shape != frame.pixels.shape:
        return False
    edges = [cv2.Canny(grey(each), 40, 100) for each in (passed.pixels, frame.pixels)]
    for each in edges:
        each[passed.box.y : passed.box.bottom] = 0
    near = [cv2.dilate(each, np.ones((5, 5), np.uint8)) for each in edges]
    return all(
        not one.any() or (other[one > 0] > 0).mean() > _SAME_SCREEN
        for one, other in zip(edges, near[::-1], strict=True)
    )
