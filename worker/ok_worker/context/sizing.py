"""Giving the target the size that the config asks for, or refusing one that will not do."""

import contextlib

from ok_protocol.settings import MAIN, Resolution
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import CaptureException
from ok_worker.vision.frame import Size

PAINT_QUIET, PAINT_LIMIT = 0.1, 2  # seconds, for a window that has just opened or been resized


def fit_target(context: TaskContext, *, for_a_run: bool) -> None:
    target, supported = (
        context.settings.target(context.target_name),
        context.settings.supported_resolution,
    )
    if size := target.size:
        if (now := _resize(context, size)) != size:
            raise CaptureException(
                f"The target stays {now[0]}x{now[1]}, and its config asks for {size[0]}x{size[1]}. "
                "It may have a least or a fixed size. Change 'size'."
            )
    elif (
        for_a_run
        and context.target_name == MAIN
        and supported.resize_to
        and not target.whole_screen
    ):
        client = context.frames.take().client
        if _too_small(supported, client) or is_out_of_ratio(supported, client):
            width, height = context.device.room()
            if fitting := [s for s in supported.resize_to if s[0] <= width and s[1] <= height]:
                now = _resize(context, fitting[0])
                context.note(
                    f"The target was {client[0]}x{client[1]}, and is now {now[0]}x{now[1]}."
                )
    if for_a_run:
        require_least_size(context)


def require_least_size(context: TaskContext) -> None:
    supported = context.settings.supported_resolution
    if supported.min_size and context.target_name == MAIN:
        (width, height), least = context.frames.current.client, supported.min_size
        if _too_small(supported, (width, height)):
            raise CaptureException(
                f"The target is {width}x{height}, and supported_resolution.min_size is "
                f"{least[0]}x{least[1]}. Make it larger."
            )


def designed_size(supported: Resolution, client: Size) -> Size:
    """The target's size, were it of the shape that the task was written for."""
    if not supported.ratio:
        return client
    across, down = map(int, supported.ratio.split(":"))
    return round(client[1] * across / down), client[1]


def is_out_of_ratio(supported: Resolution, client: Size) -> bool:
    return abs(designed_size(supported, client)[0] - client[0]) / client[1] > 0.01


def _too_small(supported: Resolution, client: Size) -> bool:
    least = supported.min_size or (0, 0)
    return client[0] < least[0] or client[1] < least[1]


def _resize(context: TaskContext, size: Size) -> Size:
    """Returns the size that it has in the end."""
    frames = context.frames
    with contextlib.suppress(CaptureException):  # it may be too large for the screen
        if frames.take(patience=0).client == size:
            return size
    context.device.resize(*size)
    frames.settle(PAINT_QUIET, PAINT_LIMIT, lambda frame: frame.client == size)
    return frames.take().client
