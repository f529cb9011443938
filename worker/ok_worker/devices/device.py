"""The contract that every device keeps. Coordinates are pixels of the latest frame."""

import contextlib
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ok_protocol.held_inputs import HeldInputs
from ok_protocol.shared_state import Known
from ok_worker.box import Box, Image
from ok_worker.devices.clipboard import Clipboard
from ok_worker.errors import CaptureException, InputError
from ok_worker.layers import Layer


@dataclass(frozen=True)
class Window:
    id: int
    title: str
    exe: str
    window_class: str
    is_dialog: bool
    pid: int | None  # ids are reused, so this tells a closed window from its successor

    def __str__(self) -> str:
        return f"{self.title!r} (exe {self.exe!r}, class {self.window_class!r})"


class Capture(NamedTuple):
    pixels: Image  # the target, with its dialogs and menus
    client: tuple[int, int]  # the size of its client area
    layers: Sequence[Layer] = ()


class Anchor(NamedTuple):
    """What ties the accessibility tree, which is in the screen's pixels, to the target."""

    pid: int | None  # None if the target is the whole screen
    origin: tuple[int, int]  # of the client area
    layers: Sequence[Layer]
    other_titles: set[str]  # of the same program's other windows


@dataclass
class DeviceOptions:
    """What a device is lent by the session that opens it."""

    held_inputs: HeldInputs
    known: Known = field(default_factory=lambda: [0, 0, 0])  # the last target, kept across workers
    rest: Callable[[float], None] = time.sleep  # may raise, if the run is cancelled
    secret: Callable[[str], str] = os.environ.__getitem__


class Device(ABC):
    """All that the rest of the worker knows of a screen. A class is made from (target, options)."""

    @abstractmethod
    def windows(self) -> list[Window]:
        """The applications' open windows."""

    @abstractmethod
    def attach(self) -> Window | None:
        """Find the target (None is the whole screen), or raise `CaptureException`."""

    @abstractmethod
    def capture(self) -> Capture:
        """The target as it is now, or `CaptureException`."""

    @abstractmethod
    def wait_for_change(self, seconds: float, region: Box | None) -> bool:
        """Wait up to about `seconds`. True as soon as `region` may differ from the last capture."""

    @abstractmethod
    def bring_forward(self) -> None:
        """Make sure that keys would go to the target."""

    @abstractmethod
    def pointer(self) -> tuple[int, int] | None:
        """Where the pointer is, relative to the client area, if that is known."""

    @abstractmethod
    def move(self, x: int, y: int) -> None: ...

    @abstractmethod
    def put_pointer_back(self, x: int, y: int) -> None:
        """Return the pointer to a place that `pointer` gave, on the target or off it."""

    @abstractmethod
    def button(self, name: str, down: bool) -> None: ...

    @abstractmethod
    def scroll(self, count: int) -> None:
        """Turn the wheel at the pointer; positive is up."""

    @abstractmethod
    def key(self, name: str, down: bool) -> None:
        """Press or release a key, given by the name that `keys.canonical` returns."""

    @abstractmethod
    def type_text(self, text: str) -> None: ...

    @abstractmethod
    def release_all(self) -> None: ...

    @abstractmethod
    def release_recorded(self, inputs: Sequence[Any]) -> None:
        """Release what a device of this kind wrote to `HeldInputs` before its worker died."""

    def current(self) -> Window | None:
        """Like `attach`, but quick while the window that was last found is still open."""
        return self.attach()

    def in_front(self) -> bool:
        """Whether a person's keys would go to the target."""
        return True

    def bring_to_front(self) -> None:
        """Raise and focus the target, even if input does not need that."""
        self.bring_forward()

    def activate(self, active: bool) -> None:  # noqa: B027 (only posted input needs it)
        """Tell a window in the background that it is active, or no longer is."""

    def post(self, message: int, wparam: int, lparam: int, window: int | None) -> None:
        raise InputError("Only a window on Windows takes posted messages.")

    def move_by(self, across: int, down: int) -> None:
        """Move the mouse by an amount, which is how a game that hides the pointer reads it."""
        x, y = self.pointer() or (0, 0)
        self.move(x + across, y + down)

    def ask_to_close(self) -> None:  # noqa: B027 (a screen cannot be closed)
        """Do what the target's own close button does."""

    def room(self) -> tuple[int, int]:
        """The largest size that `resize` can give the client area with all of it on screen."""
        return 0, 0

    def describe(self) -> dict[str, str]:
        """Facts for `ok doctor`, such as the keyboard's layout. None is personal."""
        return {}

    def anchor(self) -> Anchor | None:
        """None if the target has only pixels."""
        return None

    def list_client_areas(self) -> list[Box]:
        """Return the screen bounds of the target's windows, named by their titles."""
        return []

    def clipboard(self) -> Clipboard:
        raise InputError("This kind of target has no clipboard.")

    def resize(self, width: int, height: int) -> None:
        """Ask for the client area to be this size."""
        raise CaptureException(
            "This kind of target cannot be resized. Remove 'size' from its config."
        )

    def wait_until_responsive(self, timeout: float) -> None:
        """Wait, for up to `timeout` seconds, until the target's event loop has run, if that can be told."""
        return

    def keep_focus(self) -> contextlib.AbstractContextManager[None]:
        """Within this, keys and presses raise `DialogOpened` if the target has opened a dialog."""
        return contextlib.nullcontext()

    def undisturbed(self) -> contextlib.AbstractContextManager[None]:
        """Within this, a capture fails rather than raise or restore a window."""
        return contextlib.nullcontext()

    @abstractmethod
    def close(self) -> None: ...
