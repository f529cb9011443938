"""The part of the task API that is about frames and places in them."""

from pathlib import Path

from ok_worker.box import Box, Image
from ok_worker.context.sizing import is_out_of_ratio
from ok_worker.locators.conditions import Stillness
from ok_worker.locators.geometry import Region, client_size, from_fractions
from ok_worker.locators.resolver import build_where, resolve_region
from ok_worker.locators.waits import WaitOptions, wait_for
from ok_worker.task.reports import save_picture
from ok_worker.task.timing import TimeMethods
from ok_worker.vision import colour
from ok_worker.vision.features.placement import scaled_place


class ScreenMethods(TimeMethods):
    """The frame, its size, and boxes placed on it."""

    @property
    def frame(self) -> Image:
        """The target's pixels, as a BGR numpy array: `blue, green, red = self.frame[y, x]`.

        Lookups share one frame until the next input or sleep, or for half a second.
        """
        return self.executor.frame

    def next_frame(self) -> Image:
        """Capture a new frame now, and return it."""
        return self.executor.next_frame()

    def reset_scene(self) -> None:
        """Make the next lookup capture a new frame."""
        self.executor.frames.expire()

    @property
    def width(self) -> int:
        """The width of the target's client area, in pixels."""
        return client_size(self.executor)[0]

    @property
    def height(self) -> int:
        """The height of the target's client area, in pixels."""
        return client_size(self.executor)[1]

    screen_width, screen_height = width, height

    def width_of_screen(self, percent: float) -> int:
        """A fraction of the width, in pixels: `self.width_of_screen(0.5)` is half of it."""
        return int(percent * self.width)

    def height_of_screen(self, percent: float) -> int:
        """A fraction of the height, in pixels."""
        return int(percent * self.height)

    def out_of_ratio(self) -> bool:
        """Whether the target's proportions differ from the config's supported_resolution.ratio."""
        return is_out_of_ratio(
            self.executor.settings.supported_resolution, client_size(self.executor)
        )

    def box_of_screen(
        self,
        x: float,
        y: float,
        to_x: float = 1.0,
        to_y: float = 1.0,
        width: float = 0.0,
        height: float = 0.0,
        name: str | None = None,
        hcenter: bool = False,
        vcenter: bool = False,
        confidence: float = 1.0,
    ) -> Box:
        """A box from fractions of the target: `self.box_of_screen(0, 0.9)` is its bottom tenth.

        If the target is `out_of_ratio`, the box keeps its distance from the nearer edge, or from
        the centre with `hcenter` or `vcenter`.
        """
        fractions = x, y, width or to_x - x, height or to_y - y
        box = from_fractions(
            self.executor, client_size(self.executor), fractions, (hcenter, vcenter)
        )
        box.name, box.confidence = name, confidence
        return box

    def box_of_screen_scaled(
        self,
        original_screen_width: int,
        original_screen_height: int,
        x_original: float,
        y_original: float,
        to_x: float = 0,
        to_y: float = 0,
        width_original: float = 0,
        height_original: float = 0,
        name: str | None = None,
        hcenter: bool = False,
        vcenter: bool = False,
        confidence: float = 1.0,
    ) -> Box:
        """A box measured in pixels at another size, placed as a feature would be at this one.

        `self.box_of_screen_scaled(1920, 1080, 100, 40, to_x=300, to_y=80)`
        """
        size = width_original or to_x - x_original, height_original or to_y - y_original
        box = Box(x_original, y_original, *size, confidence, name)
        original = original_screen_width, original_screen_height
        return scaled_place(box, original, client_size(self.executor), hcenter, vcenter)

    def box_in_horizontal_center(self, box: Box | None, off_percent: float = 0.02) -> bool:
        """Whether the box's centre is within this fraction of the width from the middle."""
        return box is not None and abs(box.center()[0] / self.width - 0.5) <= off_percent

    def get_box_by_name(self, name: Region) -> Box:
        """The place of a feature, or a part of the target. Every `box=` takes these names.

        The parts are "full_screen", "top", "bottom", "left", "right", "top_left", "top_right",
        "bottom_left" and "bottom_right". A Box, or `[x, y, width, height]`, gives itself.
        """
        return resolve_region(self.executor, name)

    def calculate_color_percentage(self, color: colour.ColorRange, box: Region) -> float:
        """The fraction of the box, from 0 to 1, whose colour is in a range.

        It is also left in the box's `confidence`. A box that is not wholly in the frame gives 0.

        `self.calculate_color_percentage({"r": (200, 255), "g": (0, 60), "b": (0, 60)}, "top")`
        """
        place = self.get_box_by_name(box)
        place.confidence = colour.calculate_color_percentage(self.frame, color, place)
        return place.confidence

    def wait_still(
        self,
        box: Region | None = None,
        duration: float = 0.2,
        time_out: float = 0,
        raise_if_not_found: bool = False,
    ) -> bool:
        """Wait until nothing in `box` has changed for `duration` seconds. False on a time-out."""
        still = Stillness(self.executor, build_where(self.executor, box), duration)
        return bool(
            wait_for(
                self.executor, still, WaitOptions(time_out, 0, must_succeed=raise_if_not_found)
            )
        )

    def screenshot(
        self,
        name: str | None = None,
        frame: Image | None = None,
        show_box: bool = False,
        frame_box: Box | None = None,
    ) -> Path:
        """Save the frame under `screenshots/`, in the background, and return its path.

        `show_box` adds what `draw_boxes` marked, and `frame_box` outlines one more box.
        """
        marks = list(self.executor.activity.marks) if show_box else []
        marks += [(frame_box, "blue", "")] if frame_box else []
        return save_picture(self, name, frame, marks)

    def draw_boxes(
        self,
        feature_name: str | None = None,
        boxes: Box | list[Box] | None = None,
        color: str = "red",
        debug: bool = True,
    ) -> None:
        """Mark boxes for `screenshot(show_box=True)`, replacing earlier marks of that name.

        With `debug`, only if the config has `"debug": True`.
        """
        if self.executor.settings.debug or not debug:
            label, marks = feature_name or "", self.executor.activity.marks
            marks[:] = [mark for mark in marks if mark[2] != label]
            marks += [
                (box, color, label) for box in ([boxes] if isinstance(boxes, Box) else boxes or [])
            ]

    def clear_box(self) -> None:
        """Forget what `draw_boxes` marked."""
        self.executor.activity.marks.clear()
