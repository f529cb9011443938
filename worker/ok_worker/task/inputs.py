"""The part of the task API that sends mouse and keyboard input. Times are in seconds."""

from collections.abc import Sequence
from typing import Any

from ok_protocol.locator import Locator
from ok_worker.actions import pending
from ok_worker.actions.gestures import Click, Gestures
from ok_worker.actions.pipeline import resolve_point, send_click
from ok_worker.actions.points import Point, Position, at_fractions, get_point_in, parse_position
from ok_worker.box import Box, Names, find_box_by_name
from ok_worker.context.source_code import at_line
from ok_worker.context.task_context import TaskContext
from ok_worker.devices import keys
from ok_worker.errors import CannotFindException
from ok_worker.locators.lookups import require_one
from ok_worker.locators.resolver import expect_locator, resolve_region
from ok_worker.task.timing import TimeMethods, pause


class InputMethods(TimeMethods):
    """The mouse and the keyboard."""

    def click(
        self,
        x: float | Position = -1,
        y: float = -1,
        move_back: bool = False,
        name: str | None = None,
        interval: float = -1,
        move: bool = True,
        down_time: float = 0.02,
        after_sleep: float = 0,
        key: str = "left",
        hcenter: bool = False,
        vcenter: bool = False,
    ) -> bool:
        """Click a Locator, a Box, a pixel, or a point given as fractions between 0 and 1.

            self.click(self.expect_text("Save"))
            self.click(120, 48)
            self.click(0.5, 0.9, key="right")

        A Locator, or a Box from `expect_*`, is found again, and clicked once it is enabled, at rest
        and not covered. It raises if a field that a verb has set no longer holds its value.

        With no position, it clicks where the pointer is. `move_back`, or `move=False`, returns the
        pointer afterwards. With `interval`, it does nothing and returns False if the last such
        action was less than that long ago. `name` labels the click in the log.
        """
        if isinstance(x, list | tuple) and not x:
            self.executor.note(f"click{at_line()} was given an empty list, and clicked nothing.")
            return False
        position = parse_position(self.executor, x, y, (hcenter, vcenter))
        if not self.check_interval(interval):
            return False
        send_click(self.executor, position, Click(key, down_time, 1, move_back, move, name))
        pause(self, after_sleep)
        return True

    def double_click(self, x: float | Position = -1, y: float = -1, after_sleep: float = 0) -> None:
        """Click twice in quick succession, at a position as `click` takes it."""
        send_click(
            self.executor, parse_position(self.executor, x, y), Click(down_time=0.01, count=2)
        )
        pause(self, after_sleep)

    def right_click(self, *args: Any, **kwargs: Any) -> bool:
        """`click` with the right button."""
        return self.click(*args, **{**kwargs, "key": "right"})

    def middle_click(self, *args: Any, **kwargs: Any) -> bool:
        """`click` with the middle button."""
        return self.click(*args, **{**kwargs, "key": "middle"})

    def click_relative(
        self,
        x: float,
        y: float,
        move_back: bool = False,
        hcenter: bool = False,
        vcenter: bool = False,
        move: bool = True,
        after_sleep: float = 0,
        name: str | None = None,
        interval: float = -1,
        down_time: float = 0.02,
        key: str = "left",
    ) -> bool:
        """`click` at fractions of the target: `self.click_relative(0.5, 0.5)` is its centre.

        If the target is `out_of_ratio`, they are placed as by `box_of_screen`.
        """
        point = at_fractions(self.executor, x, y, (hcenter, vcenter))
        return self.click(
            *point,
            move_back=move_back,
            name=name,
            interval=interval,
            move=move,
            down_time=down_time,
            after_sleep=after_sleep,
            key=key,
        )

    def middle_click_relative(
        self, x: float, y: float, move_back: bool = False, down_time: float = 0.01
    ) -> bool:
        """`click_relative` with the middle button."""
        return self.click_relative(x, y, move_back, down_time=down_time, key="middle")

    def click_box(
        self,
        box: Position | str | None = None,
        relative_x: float = 0.5,
        relative_y: float = 0.5,
        raise_if_not_found: bool = False,
        move_back: bool = False,
        move: bool = True,
        down_time: float = 0.01,
        after_sleep: float = 1,
    ) -> bool:
        """Click at fractions of a box, or of a list's first, and then sleep 1 s unless told not to.

        With no box it returns False, or raises `CannotFindException` if `raise_if_not_found`.
        """
        if not box:
            if raise_if_not_found:
                raise CannotFindException("click_box was given no box: the lookup found nothing.")
            self.executor.note(f"click_box{at_line()} was given no box, and clicked nothing.")
            return False
        box = resolve_region(self.executor, box) if isinstance(box, str) else box
        box = expect_locator(self.executor, box, 0) if isinstance(box, Locator) else box
        box = box if isinstance(box, Box) else box[0]
        require_one(box)
        x, y = get_point_in(box, (relative_x, relative_y))
        # A box of one pixel keeps the locator. ok-script's applications override `click` for pixels.
        pixel = box.copy(x - box.x, y - box.y, 1 - box.width, 1 - box.height)
        self.click(
            pixel if box.origin else x,
            y,
            move_back=move_back,
            name=box.name,
            move=move,
            down_time=down_time,
            after_sleep=after_sleep,
        )
        return True

    def click_box_if_name_match(
        self, boxes: Sequence[Box], names: Names, relative_x: float = 0.5, relative_y: float = 0.5
    ) -> Box | None:
        """`click_box` the box with the earliest of `names`, and return it; None if there is none."""
        box = find_box_by_name(boxes, names)
        if box:
            self.click_box(box, relative_x, relative_y)
        return box

    def move(self, x: float | Position, y: float = -1) -> None:
        """Move the pointer to a position as `click` takes it."""
        Gestures(self.executor).move(_get_point(self.executor, x, y))

    def move_relative(self, x: float, y: float) -> None:
        """Move the pointer to fractions of the target."""
        Gestures(self.executor).move(at_fractions(self.executor, x, y))

    def move_by(self, across: float, down: float) -> None:
        """Move the mouse by so many pixels. A game that hides the pointer turns its camera."""
        Gestures(self.executor).move_by((round(across), round(down)))

    def mouse_down(
        self, x: float | Position = -1, y: float = -1, name: str | None = None, key: str = "left"
    ) -> None:
        """Press a button and hold it, until `mouse_up`, the end of the run, or a trigger's suspension."""
        position = parse_position(self.executor, x, y)
        pending.submit_values(self.executor)
        name = name or (position.name if isinstance(position, Box) else None)
        Gestures(self.executor).button(resolve_point(self.executor, position), key, True, name)

    def mouse_up(self, name: str | None = None, key: str = "left") -> None:
        """Release a button."""
        Gestures(self.executor).button(None, key, False, name)

    def scroll(self, x: float, y: float, count: int) -> None:
        """Turn the wheel at a position by `count` notches: positive is up, negative is down."""
        Gestures(self.executor).scroll(_get_point(self.executor, x, y), int(count))

    def scroll_relative(self, x: float, y: float, count: int) -> None:
        """`scroll` at fractions of the target."""
        Gestures(self.executor).scroll(at_fractions(self.executor, x, y), int(count))

    def swipe(
        self,
        from_x: float,
        from_y: float,
        to_x: float,
        to_y: float,
        duration: float = 0.5,
        after_sleep: float = 0.1,
        settle_time: float = 0,
    ) -> None:
        """Drag between two pixels in `duration`, holding at the end for `settle_time`."""
        require_one(from_x, to_x)
        pending.submit_values(self.executor)
        start, end = (round(from_x), round(from_y)), (round(to_x), round(to_y))
        Gestures(self.executor).swipe(start, end, duration, settle_time)
        pause(self, after_sleep)

    def swipe_relative(
        self,
        from_x: float,
        from_y: float,
        to_x: float,
        to_y: float,
        duration: float = 0.5,
        settle_time: float = 0,
    ) -> None:
        """`swipe` between fractions of the target."""
        start, end = (
            at_fractions(self.executor, from_x, from_y),
            at_fractions(self.executor, to_x, to_y),
        )
        self.swipe(*start, *end, duration, settle_time=settle_time)

    def send_key(
        self, key: str | int, down_time: float = 0.02, interval: float = -1, after_sleep: float = 0
    ) -> bool:
        """Press and release a key or a chord: "a", "enter", "f5", "pagedown", "ctrl+s".

        `interval` is as for `click`.
        """
        names = keys.chord(key)
        if not self.check_interval(interval):
            return False
        pending.prepare_for_keys(self.executor, names)
        Gestures(self.executor).press(names, down_time)
        pause(self, after_sleep)
        return True

    def hotkey(self, *names: str, down_time: float = 0.02, after_sleep: float = 0) -> None:
        """Press keys in order and release them in reverse: `self.hotkey("ctrl", "shift", "s")`."""
        chord = [key for name in names for key in keys.chord(name)]
        pending.prepare_for_keys(self.executor, chord)
        Gestures(self.executor).press(chord, down_time)
        pause(self, after_sleep)

    def send_key_down(self, key: str | int, after_sleep: float = 0) -> None:
        """Press a key and hold it, until `send_key_up`, the end of the run, or a trigger's suspension."""
        pending.prepare_for_keys(self.executor, keys.chord(key))
        Gestures(self.executor).key(keys.chord(key), True)
        pause(self, after_sleep)

    def send_key_up(self, key: str | int, after_sleep: float = 0) -> None:
        """Release a key."""
        Gestures(self.executor).key(keys.chord(key), False)
        pause(self, after_sleep)

    def back(self, after_sleep: float = 0) -> None:
        """Press Escape."""
        self.send_key("esc", after_sleep=after_sleep)

    def input_text(self, text: str) -> None:
        """Type any text under any keyboard layout.

        The text is kept out of logs, traces and errors. For a password, use `self.secret`.
        If another window takes the focus midway, it stops and raises `InputError`.
        """
        pending.prepare_for_text(self.executor, str(text))
        Gestures(self.executor).type(str(text))

    def validate_key(self, key: str | int) -> str:
        """A key's standard name. Raises ValueError, with suggestions, if there is no such key."""
        return "+".join(keys.chord(key))

    def ensure_in_front(self) -> None:
        """Raise and focus the target. Input does this by itself when it needs to."""
        self.executor.method.hwnd_window.bring_to_front()


def _get_point(context: TaskContext, x: float | Position, y: float) -> Point:
    point = resolve_point(context, parse_position(context, x, y))
    return point or context.device.pointer() or (0, 0)
