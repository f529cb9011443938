"""`Element`, as tasks get it, and where in a frame a node of the tree is."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ok_worker.box import Box, from_bbox
from ok_worker.elements.source import MENU_ITEMS, Node
from ok_worker.layers import Layer

Described = dict[str, Any]  # an element in JSON values, without what is as usual

_MENU_MARGIN = 12
_MAX_BORDER = 20  # pixels that GTK draws around a window when there is no compositor
_SCALES = [(1, 0.5), (2, 0.85), (3, 0.85)]  # each with how closely the window must then fit
_DEFAULTS = {
    "value": None,
    "checked": None,
    "enabled": True,
    "focused": False,
    "length": None,
    "modal": False,
}


class Element(Box):
    """A control that the application itself describes: a `Box` with a role and a state.

    `value` is a field's text, and None for a password. `checked` is None if it has no such state.
    """

    def __init__(self, described: Mapping[str, Any]) -> None:
        x, y, width, height = described["bbox"]
        super().__init__(x, y, width, height, name=described["name"])
        state = {**_DEFAULTS, **described}
        self.role: str = state["role"]
        self.value: str | None = state["value"]
        self.checked: bool | None = state["checked"]
        self.enabled: bool = state["enabled"]
        self.focused: bool = state["focused"]
        self.length: int | None = state["length"]  # of a password
        self.covered: bool = state.get("covered", False)  # by one of the target's dialogs or menus
        self.modal: bool = state["modal"]
        self.level: int = state.get("level", 0)  # of its window, from 0 for the target's own
        self.ref: str = state.get("ref", "")

    def __repr__(self) -> str:
        return f"Element({self.role}, {self.name!r}, {self.bbox})"


def describe_state(node: Node) -> Described:
    """Return `node` without its position in the frame."""
    described = {"role": node.role, "name": node.name, "bbox": [0, 0, 1, 1], "ref": node.ref}
    return described | {
        key: value for key, default in _DEFAULTS.items() if (value := getattr(node, key)) != default
    }


def describe_in_frame(
    node: Node, layers: Sequence[Layer], origin: tuple[int, int]
) -> Described | None:
    """Return `node` in a frame's pixels, or None if its centre is in none of the frame's windows."""

    def convert_bounds(box: Box, scale: int) -> Box:
        return from_bbox([scale * value for value in box.bbox]).copy(-origin[0], -origin[1])

    # On a scaled display, GTK gives bounds in its own units, and the window then fits only if enlarged.
    scales = (
        scale
        for scale, min_overlap in _SCALES
        if _level_of(convert_bounds(node.window, scale), layers, min_overlap) is not None
    )
    scale = next(scales, 1)
    bounds, window = convert_bounds(node.bounds, scale), convert_bounds(node.window, scale)
    if node.role == "table":  # which is often longer than its window
        bounds = bounds.intersection(window) or bounds
    centre, window_level = Box(*bounds.center()), _level_of(window, layers)
    level = _popup_of(node, bounds, layers) or (None if node.in_popup else window_level)
    if level is None or not (node.is_showing and layers[level].footprint.contains(centre)):
        return None
    node.in_popup |= level != window_level
    layer = layers[level]
    visible = bounds.intersection(layer.footprint) or bounds
    shown = visible.copy(layer.shown.x - layer.footprint.x, layer.shown.y - layer.footprint.y)
    described = describe_state(node) | {"bbox": shown.bbox, "level": level}
    covers = (above for above in layers[level + 1 :] if not above.is_tooltip)
    if node.is_behind_dialog or any(above.footprint.contains(centre) for above in covers):
        described["covered"] = True
    return described


def move_to_screen(node: Node, client_areas: Sequence[Box]) -> Node | None:
    """Return a window-relative `node` in screen pixels. None unless one client area is its window."""
    areas = [area for area in client_areas if area.name == node.window.name]
    for scale, _ in _SCALES:
        size = scale * node.window.width, scale * node.window.height
        matches = [a for a in areas if math.dist(size, (a.width, a.height)) <= _MAX_BORDER * scale]
        if len(matches) == 1:
            dx, dy = (
                (2 * matches[0].bbox[n] + matches[0].bbox[n + 2] - size[n]) / 2 for n in (0, 1)
            )
            bounds, window = (
                from_bbox(scale * value for value in box.bbox).copy(dx, dy, name=box.name)
                for box in (node.bounds, node.window)
            )
            return replace(node, bounds=bounds, window=window)
    return None


def _popup_of(node: Node, place: Box, layers: Sequence[Layer]) -> int | None:
    """A menu is drawn in a window of its own, though the tree has it inside the main one."""
    for level in reversed(range(1, len(layers) if node.role in (*MENU_ITEMS, "option") else 0)):
        popup = layers[level].footprint
        fits = place.width > 0.6 * popup.width or 0 <= place.x - popup.x <= _MENU_MARGIN
        if fits and popup.contains(Box(*place.center())):
            return level
    return None


def _level_of(window: Box, layers: Sequence[Layer], least: float = 0.5) -> int | None:
    def likeness(level: int) -> float:
        shared = window.intersection(footprint := layers[level].footprint)
        return shared.area() / max(window.area(), footprint.area()) if shared else 0

    best = max(reversed(range(len(layers))), key=likeness)
    return best if likeness(best) > least else None
