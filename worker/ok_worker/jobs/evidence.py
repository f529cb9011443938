"""The evidence of a failure: what was expected and seen, and the screen at that moment."""

import contextlib
from pathlib import Path
from typing import cast

from ok_protocol.masking import mask_evidence
from ok_protocol.png import png
from ok_protocol.runs import Failure, stale_frame
from ok_protocol.trace import StepDetails
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import CaptureException, ExpectationFailed, Miss, TaskDisabledException
from ok_worker.jobs.repair import compare
from ok_worker.loading.failures import brief, locate
from ok_worker.vision.drawing import outlined
from ok_worker.vision.frame import Frame


def examine(context: TaskContext, error: BaseException, picture: Path | None) -> Failure:
    """Where it failed and what was on screen, saved at `picture` before anything changes it."""
    failure, frames = locate(error), context.frames
    miss = Miss()
    if (failed_on := context.activity.failed_on) and failed_on[0] is error:
        context.aim_at_target(failed_on[1])
    if isinstance(error, ExpectationFailed | TaskDisabledException):
        failure.expected, miss = error.expected and mask_evidence(error.expected), error.miss
    failure.seen = list(map(mask_evidence, miss.seen))
    if not picture:
        return failure
    marks = [(miss.searched, "dodgerblue", "")] if miss.searched else []
    marks += [(box, "red", miss.label or f"{box.confidence:.2f}") for box in miss.nearest]
    if not (marks and isinstance(error, ExpectationFailed)):  # those belong to the latest frame
        try:
            frames.take(patience=0)
        except CaptureException:
            if frames.latest and frames.taken_at >= context.activity.began:
                failure.seen.append(stale_frame(context.clock.now() - frames.taken_at))
    frame = frames.latest if frames.taken_at >= context.activity.began else None
    if frame:
        pixels = context.publish_redacted_frame(frame)
        with contextlib.suppress(OSError):
            picture.write_bytes(png(outlined(pixels, marks), frame.client))
            failure.frame = str(picture)
            if isinstance(error, ExpectationFailed):
                with contextlib.suppress(ValueError):  # a record or a model that does not load
                    kept = Frame(pixels, frame.client, frame.layers)
                    failure.last_pass = compare(context, failure, kept, picture)
    where = cast(StepDetails, failure.model_dump(include={"file", "line", "source"}))
    context.record("failure", brief(error), frame=frame, **(where | {"ok": False}))
    return failure
