"""Where a target's client area and popups go in a frame.

The client area is always at (0, 0). A popup that reaches past its right or bottom edge makes the
frame larger. One that reaches past the left or top edge, or is clear of the client area, is shown
to the right of it instead, so that every pixel has coordinates that are not negative.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ok_protocol.shared_state import MAX_FRAME_PIXELS
from ok_worker.box import Box, Image, get_bounding_box
from ok_worker.devices.device import Capture
from ok_worker.errors import CaptureException, InputError
from ok_worker.layers import Layer


@dataclass(frozen=True)
class Pane:
    window: int
    on_screen: Box
    in_frame: Box


class Layout:
    """Maps between a frame's pixels and the screen, for a target and its popups."""

    def __init__(
        self,
        window: int,
        client: Box,
        popups: Sequence[tuple[int, Box]] = (),
        tooltips: Collection[int] = (),
    ) -> None:
        """`popups` are windows with their places on screen, from the bottom to the top."""
        self.client, self._tooltips = client, tooltips
        places = [rect.copy(-client.x, -client.y) for _, rect in popups]
        own = client.copy(-client.x, -client.y)
        stays = [p.x >= 0 and p.y >= 0 and p.intersection(own) is not None for p in places]
        edge = max([own.right] + [p.right for p, stay in zip(places, stays, strict=True) if stay])
        self.panes = [Pane(window, client, own)]
        for (popup, rect), place, stay in zip(popups, places, stays, strict=True):
            if not stay:
                place = Box(edge, 0, rect.width, rect.height)
                edge = place.right
            self.panes.append(Pane(popup, rect, place))
        self.frame = get_bounding_box([pane.in_frame for pane in self.panes])
        if self.frame.area() > MAX_FRAME_PIXELS:
            raise CaptureException(
                f"The target is {self.frame.width}x{self.frame.height}, which is more than "
                "7680x4320 pixels. Name one window under 'windows', or make it smaller."
            )

    def compose(self, grab: Callable[[Pane], Image]) -> Image:
        if len(self.panes) == 1:
            return grab(self.panes[0])
        frame = np.zeros((self.frame.height, self.frame.width, 3), np.uint8)
        for pane in self.panes:
            self._footprint(pane).crop_frame(frame)[:] = 0  # nothing is to be seen twice
            pane.in_frame.crop_frame(frame)[:] = grab(pane)
        return frame

    @property
    def layers(self) -> list[Layer]:
        return [
            Layer(pane.window, pane.in_frame, self._footprint(pane), pane.window in self._tooltips)
            for pane in self.panes
        ]

    def capture_of(self, pixels: Image) -> Capture:
        return Capture(pixels, (self.client.width, self.client.height), self.layers)

    def locate(self, x: int, y: int) -> tuple[Pane, int, int]:
        """The pane that shows a frame's pixel, and where that pixel is on screen."""
        point = Box(x, y)
        for pane in reversed(self.panes):
            if pane.in_frame.contains(point):
                screen, frame = pane.on_screen, pane.in_frame
                return pane, x - frame.x + screen.x, y - frame.y + screen.y
            if self._footprint(pane).contains(point):
                raise InputError(
                    f"({x}, {y}) is under a dialog or menu, which the frame shows at "
                    f"{pane.in_frame.bbox}. Use that, or dismiss it first."
                )
        raise InputError(
            f"({x}, {y}) is outside the {self.client.width}x{self.client.height} target. "
            "Coordinates are pixels of its client area."
        )

    def _footprint(self, pane: Pane) -> Box:
        return pane.on_screen.copy(-self.client.x, -self.client.y)
