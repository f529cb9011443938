"""The ways to get the target's pixels. The device tries them in the config's order."""

import contextlib
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

assert sys.platform == "win32"

from ok_worker.box import Box, Image
from ok_worker.devices.layout import Pane
from ok_worker.devices.screen import ScreenGrabber
from ok_worker.devices.windows import system
from ok_worker.devices.windows.graphics_capture import CaptureSession
from ok_worker.devices.windows.window_copier import WindowCopier
from ok_worker.devices.windows.window_order import WindowOrder

Survey = Callable[[], WindowOrder]

_REST = 30


class CaptureMethod(ABC):
    name: str
    trouble = "gave no picture"

    @abstractmethod
    def capture(self, order: WindowOrder) -> Image | None:
        """The target with its popups, or None if this method cannot vouch for the pixels."""

    @abstractmethod
    def sample(self, order: WindowOrder, place: Box) -> Image | None:
        """A place on screen in a target that has no popup, as cheaply as can be."""

    @abstractmethod
    def close(self) -> None: ...


class ScreenCapture(CaptureMethod):
    """What the monitors show. It needs the target to be uncovered."""

    name = "the screen"

    def __init__(self, survey: Survey) -> None:
        self._survey, self._grabber = survey, ScreenGrabber()

    def capture(self, order: WindowOrder) -> Image | None:
        layout = order.layout
        if not layout.panes[0].window:  # the whole screen, which may have holes between monitors
            return self._grabber.grab(layout.client)
        if order.cover or not system.on_a_monitor(layout.client):
            return None
        pixels = layout.compose(lambda pane: self._grabber.grab(pane.on_screen))
        after = self._survey()  # if a window came meanwhile, these pixels may be its
        return pixels if not after.cover and after.layout.panes == layout.panes else None

    def sample(self, order: WindowOrder, place: Box) -> Image | None:
        return None if order.cover else self._grabber.grab(place)

    def close(self) -> None:
        self._grabber.close()


class _OwnPixels(CaptureMethod):
    """A window's own pixels, which can be had while it is covered. One colour counts as none."""

    reaches_off_screen = True

    def capture(self, order: WindowOrder) -> Image | None:
        def copy(pane: Pane) -> Image:
            pixels = self._copy(pane.window, pane.on_screen)
            if pixels is None or is_one_colour(pixels):
                raise LookupError
            return pixels

        drawn = self.reaches_off_screen or system.on_a_monitor(order.layout.client)
        with contextlib.suppress(LookupError, system.WinError):
            return order.layout.compose(copy) if drawn and order.layout.panes[0].window else None
        return None

    def sample(self, order: WindowOrder, place: Box) -> Image | None:
        return self._copy(order.layout.panes[0].window, place)

    @abstractmethod
    def _copy(self, window: int, place: Box) -> Image | None: ...


class GraphicsCapture(_OwnPixels):
    """What the compositor has of each window. After any failure it rests, and the next is tried."""

    name = "Graphics Capture"

    def __init__(self, survey: Survey) -> None:
        self._sessions: dict[int, CaptureSession] = {}
        self._rests_until = 0.0

    def capture(self, order: WindowOrder) -> Image | None:
        self._end(self._sessions.keys() - {pane.window for pane in order.layout.panes})
        return super().capture(order)

    def close(self) -> None:
        self._end(set(self._sessions))

    def _copy(self, window: int, place: Box) -> Image | None:
        if time.monotonic() < self._rests_until:
            return None
        try:
            if window not in self._sessions:
                self._sessions[window] = CaptureSession(window)
            return self._sessions[window].copy(place)
        except Exception as error:  # noqa: BLE001 (its native code raises plain Exception)
            missing = isinstance(error, ImportError)
            self.trouble = "needs `pip install windows-capture`" if missing else f"failed: {error}"
            self._rests_until = time.monotonic() + _REST
            self.close()
            return None

    def _end(self, windows: set[int]) -> None:
        for window in windows:
            with contextlib.suppress(Exception):
                self._sessions.pop(window).close()


class _GdiCapture(_OwnPixels):
    def __init__(self, survey: Survey) -> None:
        self._copier = WindowCopier()

    def close(self) -> None:
        self._copier.close()

    def _copy(self, window: int, place: Box) -> Image | None:
        # What is off the screen is never drawn, unless the window is asked to.
        return self._copier.copy(window, place, ask_it_to_draw=self.reaches_off_screen)


class PrintWindowCapture(_GdiCapture):
    name = "PrintWindow"


class BitBltCapture(_GdiCapture):
    name, reaches_off_screen = "BitBlt", False


_BY_CONFIG_NAME: dict[str, list[Callable[[Survey], CaptureMethod]]] = {
    "BitBlt": [BitBltCapture],
    "BitBlt_RenderFull": [PrintWindowCapture],
    "WGC": [GraphicsCapture, PrintWindowCapture],
    "DXGI": [ScreenCapture, GraphicsCapture],
    "ForegroundBitBlt": [ScreenCapture],
    "mss": [ScreenCapture],
}


def capture_methods(names: Sequence[str], survey: Survey) -> list[CaptureMethod]:
    # The screen is always among them: it alone can tell a plain window from no picture.
    wanted = [*names, "mss"] if names else ["mss", "BitBlt_RenderFull", "BitBlt", "WGC"]
    return [make(survey) for make in dict.fromkeys(m for n in wanted for m in _BY_CONFIG_NAME[n])]


def is_one_colour(pixels: Image) -> bool:
    return not any((pixels[::step] != pixels[0, 0]).any() for step in (32, 1))
