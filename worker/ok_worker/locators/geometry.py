"""Regions of a frame, and which matches count as being in one."""

from collections.abc import Callable, Sequence

from ok_protocol.locator import Cell, Relative
from ok_worker.box import Box, from_bbox
from ok_worker.context.sizing import designed_size
from ok_worker.context.task_context import TaskContext
from ok_worker.vision.features.placement import scaled_place
from ok_worker.vision.frame import Frame

Region = Box | Relative | Cell | str | list[int] | tuple[int, int, int, int]
Fractions = tuple[float, float, float, float]  # x, y, width and height
Where = Callable[[Frame], Box | None]  # a region is resolved late, as the window may be resized


class AnchoredRegion(Box):
    """A region that was derived from `anchors`. Only what is aligned with the first one counts."""

    def __init__(self, bounds: Box, relation: str | None, *anchors: Box) -> None:
        """With no `relation`, the bounds are exact, and everything inside them counts."""
        super().__init__(bounds.x, bounds.y, bounds.width, bounds.height)
        self.relation, self.anchors = relation, anchors

    def is_aligned(self, box: Box) -> bool:
        anchor = self.anchors[0]
        if self.relation in ("above", "below"):
            return box.x < anchor.right and anchor.x < box.right
        distance = abs(box.center()[1] - anchor.center()[1])
        return not self.relation or distance < max(box.height, anchor.height) / 2


def is_in_region(region: Box | None, box: Box) -> bool:
    is_inside = not region or region.contains(Box(*box.center()))
    return is_inside and (not isinstance(region, AnchoredRegion) or region.is_aligned(box))


def filter_nearest[B: Box](region: Box | None, matches: Sequence[B]) -> list[B]:
    """Of the matches on one side of an anchor, return the nearest. In other regions, all count."""
    if not isinstance(region, AnchoredRegion):
        return list(matches)
    aligned = list(filter(region.is_aligned, matches))
    if region.relation in (None, "in_row"):
        return aligned
    return sorted(aligned, key=region.anchors[0].center_distance)[:1]


def everywhere(frame: Frame) -> None:
    """The `Where` for all of the frame."""


def client_size(context: TaskContext) -> tuple[int, int]:
    if context.frames.latest and not context.is_executor_thread():
        return context.frames.latest.client  # a capture would drop the frame that the task is on
    frame = context.frames.current
    context.record("look", "size", frame=frame)
    return frame.client


def from_fractions(
    context: TaskContext,
    client: tuple[int, int],
    fractions: Fractions,
    centred: tuple[bool, bool] | None = None,
) -> Box:
    """Plain fractions, or with `centred` those of the shape that the task was written for."""
    size = designed_size(context.settings.supported_resolution, client) if centred else client
    box = from_bbox(fraction * side for fraction, side in zip(fractions, size * 2, strict=True))
    return scaled_place(box, size, client, *(centred or (False, False)))
