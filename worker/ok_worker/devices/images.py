"""A device made of pictures, for tests and replays. Input goes nowhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from ok_worker.box import Box, Image, from_bbox
from ok_worker.devices.device import Capture, Device, Window
from ok_worker.errors import CaptureException
from ok_worker.layers import Layer

_CLOCK_SLACK = 0.1  # pretend time runs a little ahead at each wait
GLANCE = 0.045  # long enough for a match to be seen at rest, and less than one turn of a wait


@dataclass(frozen=True)
class Still:
    """One picture, and how long it stays."""

    capture: Capture
    lasts: float = GLANCE  # seconds that a wait can watch it before the next one comes
    after: float | None = None  # seconds from when the pictures were set to when this one was seen
    elements: list[dict[str, Any]] | None = None


def layers_in(pixels: Image, client: tuple[int, int]) -> list[Layer]:
    """What a saved frame still tells of its dialogs: the black where one was, if it is shown aside."""
    own = Box(0, 0, *client)
    layers = [Layer(0, own, own)]
    if pixels.shape[1] > own.width:
        black = cv2.inRange(own.crop_frame(pixels), np.zeros(3), np.zeros(3))
        aside = Box(own.width, 0, pixels.shape[1] - own.width, len(pixels))
        for *bbox, area in cv2.connectedComponentsWithStats(black)[2][1:].tolist():
            if area == (hole := from_bbox(bbox)).area() and min(bbox[2:]) > 8:
                layers.append(Layer(len(layers), aside, hole))
    return layers


class ImageDevice(Device):
    """Each capture gives the next picture, unless a wait is watching this one. The last one stays."""

    def __init__(self, now: Callable[[], float], sleep: Callable[[float], None]) -> None:
        self._now, self._sleep = now, sleep
        self._coming: list[Still] = []
        self._shown: Still | None = None
        self._set_at = self._shown_at = 0.0
        self._watched_until: float | None = None
        self._pointer: tuple[int, int] | None = None

    @property
    def elements(self) -> list[dict[str, Any]] | None:
        return self._shown.elements if self._shown else None

    def show(self, stills: Sequence[Still]) -> None:
        self._coming, self._watched_until = list(stills), None
        self._set_at = self._now()

    def capture(self) -> Capture:
        watched, self._watched_until = self._watched_until == self._now(), None
        if self._coming and (self._is_over() or not watched):
            self._shown, self._shown_at = self._coming.pop(0), self._now()
            while self._coming and not watched and self._is_nearer_now(self._coming[0]):
                self._shown = self._coming.pop(0)  # the task has slept past it
        if not self._shown:
            raise CaptureException("There is no picture to look at. Call set_image first.")
        return self._shown.capture

    def wait_for_change(self, seconds: float, region: Box | None) -> bool:
        self._sleep(seconds)
        self._watched_until = self._now()
        return bool(self._coming) and self._is_over()

    def _is_over(self) -> bool:
        return not self._shown or self._now() - self._shown_at >= self._shown.lasts

    def _is_nearer_now(self, later: Still) -> bool:
        if self._shown is None or self._shown.after is None or later.after is None:
            return False
        return self._now() - self._set_at > (self._shown.after + later.after) / 2 + _CLOCK_SLACK

    def windows(self) -> list[Window]:
        return []

    def attach(self) -> None:
        return None

    def pointer(self) -> tuple[int, int] | None:
        return self._pointer

    def move(self, x: int, y: int) -> None:
        self._pointer, self._watched_until = (x, y), None

    put_pointer_back = move

    def _nothing(self, *arguments: object, **named: object) -> None:
        """The executor's trace is the record of what would have been sent."""
        self._watched_until = None

    bring_forward = button = scroll = key = type_text = release_all = release_recorded = close = (
        _nothing
    )
