"""Mouse and keyboard gestures: each is written to the trace, and handed to the interaction."""

import contextlib
import logging
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from ok_protocol.masking import add_typed, mask, mask_reading
from ok_protocol.trace import SentInput
from ok_worker.actions.points import Point
from ok_worker.context.interaction import LONG_PRESS, BaseInteraction
from ok_worker.context.source_code import spelled_out
from ok_worker.context.task_context import TaskContext
from ok_worker.devices import keys
from ok_worker.vision.frame import Frame

log = logging.getLogger("ok")


def _long(seconds: float) -> float | None:
    """A press's length, if that makes it more than a tap."""
    return round(seconds, 2) if seconds >= LONG_PRESS else None


@dataclass(frozen=True)
class Click:
    button: str = "left"
    down_time: float = 0.005
    count: int = 1
    move_back: bool = False
    move: bool = True
    name: str | None = None  # for the log


class Gestures:
    """Sends one gesture at a time, and writes each to the trace before it is sent."""

    def __init__(self, context: TaskContext, *, handles_popups: bool = True) -> None:
        self._context, self._handles_popups = context, handles_popups

    def move(self, point: Point) -> None:
        with self._sending("move", at=point) as interaction:
            interaction.move(*point)

    def move_by(self, amount: Point) -> None:
        with self._sending("move_by", to=amount) as interaction:
            interaction.move_mouse_relative(*amount)

    def click(self, point: Point | None, click: Click, pressed_frame: Frame | None = None) -> None:
        """With no point, click where the pointer is. With `pressed_frame`, the button is held.

        That is the frame before its press, and only the release remains to be sent.
        """
        action = "click" if click.count == 1 else "double_click"
        button, held = keys.button(click.button), _long(click.down_time)
        with self._sending(
            action, click.name, frame=pressed_frame, at=point, button=button, held=held
        ) as interaction:
            if pressed_frame:
                interaction.mouse_up(key=click.button)
                return
            for _ in range(click.count):
                interaction.click(
                    *(point or (-1, -1)),
                    move_back=click.move_back,
                    name=click.name,
                    move=click.move,
                    down_time=click.down_time,
                    key=click.button,
                )

    def button(self, point: Point | None, button: str, down: bool, name: str | None) -> None:
        action = "mouse_down" if down else "mouse_up"
        with self._sending(
            action, name, releases=not down, at=point, button=keys.button(button)
        ) as interaction:
            x, y = point or (-1, -1)
            self._switch(
                f"{button} button",
                down,
                lambda: interaction.mouse_down(x, y, name=name, key=button),
                lambda: interaction.mouse_up(key=button),
            )

    def scroll(self, point: Point, count: int) -> None:
        with self._sending("scroll", at=point, count=count) as interaction:
            interaction.scroll(*point, count)

    def swipe(self, start: Point, end: Point, duration: float, hold: float) -> None:
        with self._sending("swipe", at=start, to=end) as interaction:
            interaction.swipe(*start, *end, duration, settle_time=hold)

    def press(self, names: list[str], down_time: float) -> None:
        with (
            self._sending("key", keys="+".join(names), held=_long(down_time)) as interaction,
            contextlib.ExitStack() as held,
        ):
            for name in names[:-1]:
                interaction.send_key_down(name)
                held.callback(interaction.send_key_up, name)
            interaction.send_key(names[-1], down_time)

    def key(self, names: list[str], down: bool) -> None:
        action = "key_down" if down else "key_up"
        with self._sending(action, releases=not down, keys="+".join(names)) as interaction:
            for name in names if down else reversed(names):
                press, release = interaction.send_key_down, interaction.send_key_up
                self._switch(name, down, partial(press, name), partial(release, name))

    def _switch(
        self, name: str, down: bool, press: Callable[[], None], release: Callable[[], None]
    ) -> None:
        held = self._context.inputs.held
        if down:
            press()
            held[name] = self._context.current_task, release
        else:
            release()
            held.pop(name, None)

    def type(self, text: str) -> None:
        text = text.replace("\r\n", "\n")
        if odd := [
            c
            for c in text
            if c not in keys.TYPED_AS_KEYS and (c < " " or "\ud800" <= c <= "\udfff")
        ]:
            raise ValueError(f"{odd[0]!r} cannot be typed. Use send_key for control keys.")
        with self._sending("type", **self.describe_text(text)) as interaction:
            interaction.input_text(text)

    def announce(self, action: str, **sent: Any) -> None:
        """Write a verb to the trace. The input that it then sends is marked as its own."""
        with self._sending(action, has_effect=False, **sent):
            pass

    def describe_text(self, text: str) -> dict[str, Any]:
        """What the trace may say of text that is entered. From here on, it is kept out of records."""
        # It may be a password, and a check value would give a short one away. So only text that
        # the source spells out anyway gets one, by which a replay notices a change.
        in_full = self._context.activity.trace.takes_typed_text
        shown: dict[str, Any] = {"text": text} if in_full else {}
        if in_full or (spelled_out(text) and mask(text) == text):
            shown |= {"length": len(text), "check": zlib.crc32(text.encode()) % 4096}
        add_typed(text)
        if not self._context.activity.in_verb:
            self._context.answers.typed.append(text)
        return shown

    @contextlib.contextmanager
    def _sending(
        self,
        action: str,
        name: str | None = None,
        *,
        frame: Frame | None = None,
        releases: bool = False,
        has_effect: bool = True,
        **sent: Any,
    ) -> Iterator[BaseInteraction]:
        context = self._context
        if not releases:  # a `finally` that lets go of a key must work in a cancelled run
            context.check()
            if self._handles_popups:
                context.handle_popups()
        sent = {
            key: list(v) if isinstance(v, tuple) else v for key, v in sent.items() if v is not None
        }
        what = " ".join(
            [
                action,
                *([f'"{mask_reading(str(name))}"'] if name else []),
                *(f"{k}={v}" for k, v in sent.items()),
            ]
        )
        log.debug("%s", what)
        with context.sending(releases=releases, has_effect=has_effect):
            # First, so that the trace of a run which dies in this step shows the step.
            step = cast(SentInput, {"action": action, **sent})
            context.record("input", what, frame=frame or context.frames.latest, input=step)
            yield context.interaction
