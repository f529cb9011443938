"""The frame that a task's lookups share, and when a new one is taken."""

import math
import threading
from collections import deque
from collections.abc import Callable

from ok_worker.box import Box, Image
from ok_worker.context.clock import Clock
from ok_worker.devices.device import Capture, Device
from ok_worker.errors import CaptureException, DisplayError, suppress_missing_target
from ok_worker.vision.frame import Frame
from ok_worker.vision.images import identical

_MAX_AGE = 0.5  # so that a loop around time.sleep still sees the screen change
_PATIENCE = 3.0  # for a target that is being raised, or closed and opened again


class FrameCache:
    """Owns the latest frame. It captures again after input, a sleep or half a second."""

    def __init__(
        self,
        device: Callable[[], Device],
        clock: Clock,
        rest: Callable[[float], None],
        post: Callable[[Frame, bool], None] = lambda frame, changed: None,
        on_drop: Callable[[], None] = lambda: None,
    ) -> None:
        self.latest: Frame | None = None  # the same object for as long as the pixels stay the same
        self.recent: deque[Frame] = deque(maxlen=4)  # those that steps used, the newest first
        self.captures = self.inputs = 0
        self.taken_at = 0.0
        self.input_time = -math.inf  # of the latest input
        self.still_since = 0.0  # since when neither the pixels have changed nor input was sent
        self._device, self._clock, self._rest = device, clock, rest
        self._post, self._on_drop = post, on_drop
        self._keeping = threading.Lock()
        self._valid = False
        self._lent: Image | None = None

    @property
    def current(self) -> Frame:
        if self.latest and self._valid and self._clock.now() - self.taken_at < _MAX_AGE:
            return self.latest
        return self.take()

    def lend(self) -> Image:
        """The frame as a copy that task code may draw on."""
        frame = self.current
        self._lent = lent = frame.pixels.copy() if self._lent is None else self._lent
        return lent

    def frame_of(self, pixels: Image) -> Frame:
        """The frame for a picture that task code passed in."""
        latest = self.latest
        if latest and identical(latest.pixels, pixels):
            return latest
        same_size = latest and latest.pixels.shape == pixels.shape
        return Frame(pixels, latest.client if latest and same_size else pixels.shape[1::-1])

    def take(self, patience: float = _PATIENCE) -> Frame:
        deadline = self._clock.now() + patience
        while True:
            began = self._clock.now()
            try:
                capture = self._device().capture()
                break
            except CaptureException as error:
                if isinstance(error, DisplayError) or began >= deadline:
                    raise
            if (held_up := self._clock.now() - began) > _MAX_AGE:  # by another project's turn
                deadline += held_up
            self._rest(0.03)
        if self._valid:
            self._on_drop()
        with self._keeping:
            return self._keep(capture, began)

    def _keep(self, capture: Capture, began: float) -> Frame:
        (pixels, client, layers), last = capture, self.latest
        same_windows = last and (last.client, last.layers) == (client, layers)
        changed = not (last and same_windows and identical(last.pixels, pixels))
        if changed:
            pixels = pixels.view()
            pixels.flags.writeable = False  # recognition keeps what it learns about them
            self.latest, self.still_since = Frame(pixels, client, layers), began
        assert self.latest
        self._post(self.latest, changed)
        self.captures += 1
        self.taken_at, self._valid, self._lent = began, True, None
        return self.latest

    def settle(
        self,
        quiet: float,
        limit: float,
        ready: Callable[[Frame], bool],
        patience: float = _PATIENCE,
    ) -> None:
        """Wait, for at most `limit`, until a frame is `ready` and has been still for `quiet`."""
        deadline = self._clock.now() + limit
        with suppress_missing_target():  # the target may have closed
            while self._clock.now() < deadline:
                frame = self.take(patience)
                if self.taken_at - self.still_since >= quiet and ready(frame):
                    return
                self._rest(0.03)

    def remember(self, frame: Frame) -> None:
        if not (self.recent and self.recent[0] is frame):
            self.recent.appendleft(frame)

    def expire(self) -> None:
        self._valid = False
        self._on_drop()

    def note_input(self) -> None:
        self.inputs += 1
        self.still_since = self.input_time = self._clock.now()
        self.expire()

    def wait_for_change(self, seconds: float, region: Box | None) -> None:
        self._on_drop()  # or a condition that the scene answers would never be asked afresh
        watching = self.latest and self._clock.now() - self.taken_at < 2 * _MAX_AGE
        if not watching:
            self._rest(seconds)
        elif self._device().wait_for_change(seconds, region):
            self._valid = False
