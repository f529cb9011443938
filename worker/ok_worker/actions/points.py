"""The pixel that a position means, in any of the forms that the task API accepts."""

from collections.abc import Sequence

from ok_protocol.locator import Locator
from ok_worker.box import Box
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import CannotFindException
from ok_worker.locators.geometry import client_size, from_fractions
from ok_worker.locators.lookups import require_one

Point = tuple[int, int]
Position = Locator | Box | Sequence[Box]


def at_fractions(
    context: TaskContext, x: float, y: float, centred: tuple[bool, bool] | None = None
) -> Point:
    width, height = client = client_size(context)
    box = from_fractions(context, client, (x, y, 0, 0), centred)
    return box.x - (box.x == width), box.y - (box.y == height)


def get_point_in(box: Box, fractions: tuple[float, float] = (0.5, 0.5)) -> Point:
    x, y = box.relative_with_variance(*fractions)
    if max(fractions) > 1:
        return x, y
    return min(x, box.right - 1), min(y, box.bottom - 1)  # 1 is its last pixel, not the one past it


def parse_position(
    context: TaskContext, x: float | Position, y: float, centred: tuple[bool, bool] = (False, False)
) -> Locator | Box | Point | None:
    """Return None for "where the pointer is"."""
    if isinstance(x, str):
        raise TypeError(f"To click text or a feature, find it first: self.expect_text({x!r}).")
    if x is None or (isinstance(x, Sequence) and not x):
        raise CannotFindException(
            "There is nothing to click: the lookup found nothing. "
            "expect_text and expect_feature wait for it, and explain a miss."
        )
    if isinstance(x, Locator | Box):
        return x
    if isinstance(x, Sequence):
        if not isinstance(x[0], Box):
            raise TypeError(f"Give x and y as two arguments, or a Box, not {x!r}.")
        return x[0]
    require_one(x)
    if (0 < x < 1 or 0 < y < 1) and max(x, y) <= 1:
        return at_fractions(context, x, y, centred)
    if (x, y) != (-1, -1):
        return round(x), round(y)
    pointer, client = context.device.pointer(), Box(0, 0, *client_size(context))
    return None if pointer and client.contains(Box(*pointer)) else client.center()
