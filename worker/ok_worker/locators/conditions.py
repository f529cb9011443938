"""Waiting for absence, for one of several outcomes, and for a still screen."""

import contextlib
from collections.abc import Mapping

from ok_protocol.trace import StepDetails
from ok_worker.box import Box, Image, crop_image, whole
from ok_worker.context.task_context import TaskContext
from ok_worker.errors import Miss, UnknownResult
from ok_worker.layers import covered_parts, hidden_parts, layer_at
from ok_worker.locators.geometry import Where
from ok_worker.locators.lookups import Lookup, quoted
from ok_worker.locators.visibility import explain_hidden, list_page_dialogs
from ok_worker.locators.waits import Condition
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import changed_places, identical


class Absence(Condition[bool]):
    """True only if the thing is not found, and it would have been found had it been there."""

    on_screen = expects_absence = True
    failure = "did not go away"

    def __init__(self, lookup: Lookup) -> None:
        super().__init__(lookup.what, self._is_gone)
        self._lookup = lookup
        self._sighted: Frame | None = None

    @property
    def expected(self) -> str:
        return f"{self.what} to go away"

    def region(self, frame: Frame) -> Box | None:
        return self._lookup.region(frame)

    def watched(self, frame: Frame) -> Box | None:
        return self._lookup.watched(frame)

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        if found := self._lookup.find(frame)[:3]:
            seen = [f"still there: {quoted(box)}" for box in found]
            return Miss(seen, self.region(frame), found, "still there")
        return self._doubt(frame) or Miss()

    def details(self, result: bool | None) -> StepDetails:
        return {"gone": True}

    def _is_gone(self) -> bool:
        frame = self._lookup.frame()
        if self._lookup.find(frame):
            self._sighted = frame
            return False
        return not self._doubt(frame)

    def _doubt(self, frame: Frame) -> Miss | None:
        if hidden := self._list_hiding_parts(frame) or list_page_dialogs(self._lookup, frame):
            return explain_hidden(self._lookup, frame, hidden)
        return self._lookup.doubt(frame)

    def _list_hiding_parts(self, frame: Frame) -> list[Box]:
        """Return the covered parts of the window in which it was last seen, or else of any window.

        It may have moved within its window. A tooltip counts only where it was last seen.
        """
        region, layers = self._lookup.region(frame) or whole(frame.pixels), frame.layers
        parts = {layer.window: hidden_parts(layers, level) for level, layer in enumerate(layers)}
        if not any(part.intersection(region) for hidden in parts.values() for part in hidden):
            return []
        covered = covered_parts(layers, region)
        for earlier in filter(None, [self._sighted, *self._lookup.context.frames.recent]):
            if earlier.client == frame.client and (matches := self._found_in(earlier)):
                return [
                    part
                    for box in matches
                    if (old := layer_at(earlier.layers, box))
                    for new in layers
                    if new.window == old.window
                    for part in parts[new.window]
                    if part in covered
                    or part.intersection(
                        box.copy(new.shown.x - old.shown.x, new.shown.y - old.shown.y)
                    )
                ]
        return covered

    def _found_in(self, frame: Frame) -> list[Box]:
        try:
            return self._lookup.find(frame)
        except ValueError:  # the region is in a dialog that this frame did not have yet
            return []


class FirstOutcome(Condition[list[Box]]):
    """The matches of the one lookup that has any. `keyword` then names it."""

    failure = "did not appear"

    def __init__(self, context: TaskContext, lookups: Mapping[str, Lookup]) -> None:
        super().__init__(" or ".join(lookup.what for lookup in lookups.values()), self._find)
        self.keyword, self._context, self._lookups = "", context, lookups
        self.on_screen = all(lookup.on_screen for lookup in lookups.values())
        self.is_costly = any(lookup.is_costly for lookup in lookups.values())
        self._matches: dict[str, list[Box]] = {}

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        if self._matches:
            cause = f"{' and '.join(self._matches)} both match, so the outcome is unknown"
            return Miss([cause], None, [boxes[0] for boxes in self._matches.values()], "seen")
        seen = []
        for keyword, lookup in self._lookups.items():
            try:
                miss = lookup.explain(frame, thorough=False)
            except UnknownResult as error:
                miss = error.miss
            seen += [f"{keyword}: {line}" for line in miss.seen[:1]]
        return Miss(seen)

    def _find(self) -> list[Box]:
        frame, self._matches = self._context.frames.current, {}
        for keyword, lookup in self._lookups.items():
            with contextlib.suppress(UnknownResult):
                if boxes := lookup.find(frame):
                    self._matches[keyword], self.keyword = boxes, keyword
        return self._matches[self.keyword] if len(self._matches) == 1 else []


class Stillness(Condition[bool]):
    """True once a region has not changed for `duration` seconds."""

    failure = "did not come to rest"

    def __init__(self, context: TaskContext, where: Where, duration: float) -> None:
        super().__init__("the screen", self._is_still)
        self._context, self._where, self._duration = context, where, duration
        self._before: Image | None = None
        self._last: Image | None = None
        self._since = 0.0

    @property
    def expected(self) -> str:
        return "the screen to come to rest"

    def region(self, frame: Frame) -> Box | None:
        return self._where(frame)

    def explain(self, frame: Frame, *, thorough: bool) -> Miss:
        region = (self.region(frame) or whole(frame.pixels)).intersection(whole(frame.pixels))
        if self._before is None or self._last is None or not region:
            return Miss([f"nothing moved, but the duration is {self._duration:g} s"])
        if self._before.shape != self._last.shape:
            return Miss(["the target, or one of its dialogs, keeps changing its size"], region)
        moving = [box.copy(region.x, region.y) for box in changed_places(self._before, self._last)]
        places = ", ".join(str(box.bbox) for box in moving[:4])
        cause = f"it keeps changing at {places}. Pass box= with a place that leaves that out"
        return Miss([cause], region, moving[:4], "moving")

    def _is_still(self) -> bool:
        frames = self._context.frames
        if (
            self._context.clock.now() - self._since
            >= self._duration
            > frames.taken_at - self._since
        ):
            frames.expire()  # only a frame from the end of the interval can show it
        frame = frames.current
        pixels = crop_image(frame.pixels, region := self._where(frame))
        if region and not pixels.size:
            raise ValueError(f"The region {region.bbox} is outside the frame.")
        if self._last is None or not identical(self._last, pixels):
            self._before, self._last, self._since = self._last, pixels, frames.taken_at
        return frames.taken_at - self._since >= self._duration
