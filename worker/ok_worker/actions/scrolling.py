"""Turning the wheel without changing a control, and observing where the content ends."""

from ok_protocol.masking import mask_reading
from ok_worker.actions.verb import Verb
from ok_worker.box import Box, Image, Name, crop_image, whole
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import ExpectationFailed, Miss
from ok_worker.locators.lookups import Lookup, TextLookup
from ok_worker.vision import controls
from ok_worker.vision.displacement import has_scrolled, measure_scroll
from ok_worker.vision.ocr import phrases

DOWN, UP = -1, 1
MAX_PAGE_COUNT = 2000
_MAX_PIXELS_PER_NOTCH = 200  # more than any toolkit moves, so that views overlap
_PROBE_AFTER_S = 0.3  # with no movement, after which the opposite direction is tried
_STILL_INTERVAL_S = 0.06
_MAX_ANIMATION_S = 2


class Scroller:
    """Scrolls one region. It owns what it has learned of the application's latency."""

    def __init__(self, verb: Verb, region: Box) -> None:
        self.offset = 0  # pixels by which the content has moved up, as far as could be measured
        self._verb, self._context, self._region = verb, verb.context, region
        # Without its edges, where a scroll bar fades in and out.
        self._view = region.copy(0, 0, -min(20, region.width // 4), -min(20, region.height // 4))
        self._latency, self._is_static = 0.0, False
        self._notch_count = max(region.height // _MAX_PIXELS_PER_NOTCH, 1)

    def scroll_page(self, direction: int, notch_count: int = 0, *, proves_end: bool = True) -> bool:
        """Scroll by most of a view, and wait until that is at rest. Return False at the end.

        A slow repaint looks like the end. So if it `proves_end`, it then scrolls one notch back:
        the application handles events in order, so the first movement tells the two apart.
        """
        if self._is_static:
            return False
        self._move_pointer()
        before = self._capture_view()
        self._turn_wheel(direction * (notch_count or self._notch_count))
        if self._wait_for_scroll(before, max(_PROBE_AFTER_S, 2 * self._latency)):
            return self._record_scroll(before)
        if not proves_end:
            return False
        self._turn_wheel(-direction)
        has_moved = self._wait_for_scroll(before, self._verb.timeout / 2)
        probed = self._capture_view()
        is_end = has_moved and measure_scroll(before, probed) * direction < 0
        self._move_pointer()
        self._turn_wheel(direction)
        # If nothing has moved, the two turns may have cancelled each other before a repaint.
        has_moved |= self._wait_for_scroll(probed, self._verb.timeout / 2)
        self._context.frames.settle(self._latency, self._verb.timeout, lambda frame: True)
        self._is_static = not has_moved
        if self._is_static or (
            not self._has_scrolled(before) and (is_end or not measure_scroll(before, probed))
        ):
            return False
        if not self._has_scrolled(before):  # the repaints of the last two turns are still to come
            self._wait_for_scroll(before, self._verb.timeout)
        return self._record_scroll(before)

    def _move_pointer(self) -> None:
        context, region = self._context, self._region
        frame, y = context.frames.take(), region.center()[1]
        x = controls.find_safe_column(
            frame.pixels, region.intersection(whole(frame.pixels)) or region
        )
        pointer = context.device.pointer()
        if pointer != (x, y):  # what is highlighted under the pointer is not scrolling
            self._verb.gestures.move((x, y))
            context.frames.settle(_STILL_INTERVAL_S, _PROBE_AFTER_S, lambda frame: True)

    def _turn_wheel(self, notch_count: int) -> None:
        point = self._context.device.pointer() or self._region.center()
        self._verb.gestures.scroll(point, notch_count)

    def _capture_view(self) -> Image:
        return crop_image(self._context.frames.take().pixels, self._view)

    def _has_scrolled(self, before: Image) -> bool:
        return has_scrolled(before, crop_image(self._context.frames.current.pixels, self._view))

    def _wait_for_scroll(self, before: Image, timeout: float) -> bool:
        frames, start_time = self._context.frames, self._context.clock.now()
        frames.settle(0, timeout, lambda frame: self._has_scrolled(before))
        if not self._has_scrolled(before):
            return False
        self._latency = max(self._latency, self._context.clock.now() - start_time)
        deadline = self._context.clock.now() + _MAX_ANIMATION_S
        while True:  # until the view itself is still, whatever is animated around it
            previous = self._capture_view()
            self._context.rest(_STILL_INTERVAL_S)
            frames.expire()
            if not self._has_scrolled(previous) or self._context.clock.now() > deadline:
                return True

    def _record_scroll(self, before: Image) -> bool:
        self.offset -= measure_scroll(before, self._capture_view())
        return True


def scroll_until_found(
    verb: Verb, lookup: Lookup, scroller: Scroller, name: Name, what: str = ""
) -> list[Box]:
    """Scroll down, and then up, until `lookup` has matches, and return them."""
    passed: dict[str, phrases.Text] = {}
    for direction in (DOWN, UP):
        for _ in range(MAX_PAGE_COUNT):
            frame = lookup.frame()
            if matches := lookup.once():
                return matches
            if isinstance(lookup, TextLookup):
                passed |= {line.text: line for line in lookup.lines(frame)}
            if not scroller.scroll_page(direction):
                break
    # Without their bounds, since they have scrolled.
    nearest = phrases.nearest(list(passed.values()), [name])
    names = ", ".join(f'"{mask_reading(box.name or "")}"' for box in nearest)
    what = what or lookup.what
    raise ExpectationFailed(
        f"{what} did not come into view, from one end to the other. "
        "If another part of the window should scroll, give it as box=.",
        what,
        Miss([f"nearest text: {names}"] if names else [], lookup.region(lookup.frame())),
    )


def get_front_window(context: TaskContext) -> Box:
    frame = context.frames.current
    windows = [layer.shown for layer in frame.layers if not layer.is_tooltip]
    return windows[-1] if windows else whole(frame.pixels)
