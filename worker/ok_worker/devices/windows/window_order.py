"""The target among the other windows, at one moment."""

import contextlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass

assert sys.platform == "win32"

import numpy as np
import win32gui

from ok_protocol.settings import Regex
from ok_worker.box import Box
from ok_worker.devices.desktop import Hidden, fits
from ok_worker.devices.device import Window
from ok_worker.devices.layout import Layout
from ok_worker.devices.windows import system
from ok_worker.errors import CaptureException


@dataclass(frozen=True)
class WindowOrder:
    layout: Layout
    hidden: list[Box]  # the places on screen of the other programs' windows over the target
    cover: int | None  # the topmost of those

    @property
    def buried(self) -> bool:
        """Whether other windows hide all of the target."""
        client = self.layout.client
        showing = np.ones((client.height, client.width), np.bool_)
        for place in self.hidden:
            place.copy(-client.x, -client.y).crop_frame(showing)[:] = False
        return not showing.any()


class NotResponding(CaptureException):
    pass


def look_around(
    window: Window | None, own_classes: Sequence[str | Regex | None] = ()
) -> WindowOrder:
    """A window of the target's program that has one of `own_classes` is like one of its dialogs."""
    if window is None:
        return WindowOrder(Layout(0, system.virtual_screen()), [], None)
    if win32gui.IsIconic(window.id) or system.is_cloaked(window.id):
        raise Hidden(f"The target {window.title!r} is minimised or on another desktop")
    if not (client := system.client_place(window.id)):
        raise CaptureException(
            f"The target {window.title!r} has a width or height of 0. Enlarge it."
        )
    popups: list[tuple[int, Box]] = []
    hidden: list[Box] = []
    cover, screen, stack = None, system.virtual_screen(), system.shown_windows()
    above = stack[: stack.index(window.id)] if window.id in stack else stack
    for handle in filter(system.is_solid, reversed(above)):
        place = system.visible_place(handle).intersection(screen)
        if not place or place.area() == 1:
            continue
        if win32gui.GetClassName(handle) == system.GHOST_CLASS and system.user32.IsHungAppWindow(
            window.id
        ):
            raise NotResponding(f"The target {window.title!r} is not responding. Restart it.")
        named = any(fits(each, str(win32gui.GetClassName(handle))) for each in own_classes)
        if system.belongs_to(handle, window.id) or (named and system.pid_of(handle) == window.pid):
            popups.append((handle, place))
        elif any(place.intersection(own) for own in (client, *(p for _, p in popups))):
            cover = handle
            hidden.append(place)
    return WindowOrder(Layout(window.id, client, popups), hidden, cover)


def name_of(handle: int) -> str:
    with contextlib.suppress(system.WinError):
        return f"the window {system.describe(handle)}"
    return "another window"
