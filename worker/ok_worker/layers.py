"""The windows that a frame is made of: the target, and its dialogs and menus on top of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ok_worker.box import Box

_TOOLTIP_HEIGHT = 48


@dataclass(frozen=True)
class Layer:
    """One window of a frame. A frame lists them from the bottom to the top."""

    window: int
    shown: Box  # where the frame has its pixels
    footprint: Box  # where it really is, counted from the target's corner
    is_declared_tooltip: bool = False

    @property
    def is_tooltip(self) -> bool:
        return self.is_declared_tooltip or self.shown.height <= _TOOLTIP_HEIGHT


def hidden_parts(layers: Sequence[Layer], level: int) -> list[Box]:
    """What the higher layers hide of the one at `level`, as places in the frame."""
    layer = layers[level]
    across, down = layer.shown.x - layer.footprint.x, layer.shown.y - layer.footprint.y
    parts = (layer.footprint.intersection(above.footprint) for above in layers[level + 1 :])
    return [part.copy(across, down) for part in parts if part]


def covered_parts(layers: Sequence[Layer], region: Box) -> list[Box]:
    """What dialogs and menus hide of a region.

    A tooltip does not count: it comes wherever the pointer rests, and would stop every run.
    """
    tooltips = [layer.footprint for layer in layers if layer.is_tooltip]
    return [
        part
        for level in range(len(layers))
        for part in hidden_parts(layers, level)
        if part.intersection(region) and not any(tip.contains(part) for tip in tooltips)
    ]


def layer_at(layers: Sequence[Layer], place: Box) -> Layer | None:
    middle = Box(*place.center())
    return next((layer for layer in reversed(layers) if layer.shown.contains(middle)), None)
