"""The target among the other windows, at one moment."""

import contextlib
from dataclasses import dataclass

from ok_worker.box import Box
from ok_worker.devices.desktop import Hidden
from ok_worker.devices.device import Window
from ok_worker.devices.layout import Layout
from ok_worker.devices.x11 import top_levels
from ok_worker.devices.x11.server import Server, WindowGone
from ok_worker.devices.x11.top_levels import TopLevel


@dataclass(frozen=True)
class WindowStack:
    layout: Layout
    screen: Box
    tops: list[TopLevel]  # from the target up; empty if the target is the whole screen
    own: list[TopLevel]  # those that are the target and its popups

    def cover(self) -> TopLevel | None:
        """Another program's window that hides part of the target."""
        for level, top in enumerate(self.tops):
            beneath = {each.frame for each in self.tops[:level]}
            for pane in self.layout.panes if top not in self.own else []:
                overlap = pane.window in beneath and top.place.intersection(pane.on_screen)
                if overlap and overlap.area() > 1:
                    return top
        return None

    def same_as(self, other: WindowStack) -> bool:
        return (self.tops, self.layout.panes) == (other.tops, other.layout.panes)


def look_around(server: Server, target: Window | None, *, private: bool) -> WindowStack:
    screen = server.place(server.root)
    if target is None:
        return WindowStack(Layout(server.root, screen), screen, [], [])
    tops = top_levels.visible_stack(server)
    level = next((n for n, top in enumerate(tops) if top.client == target.id), None)
    if level is None:
        raise Hidden(f"The target {target.title!r} is minimised or on another desktop")
    own, tooltips = [tops[level]], set()
    for top in tops[level + 1 :]:
        with contextlib.suppress(*WindowGone):
            if top_levels.belongs_to(server, top, target.id, private=private):
                own.append(top)
                if server.has(top.client, "_NET_WM_WINDOW_TYPE", "_NET_WM_WINDOW_TYPE_TOOLTIP"):
                    tooltips.add(top.frame)
    shown = [(top.frame, top.place.intersection(screen)) for top in own[1:]]
    popups = [(frame, place) for frame, place in shown if place and place.area() > 1]
    return WindowStack(
        Layout(own[0].frame, server.place(target.id), popups, tooltips), screen, tops[level:], own
    )
