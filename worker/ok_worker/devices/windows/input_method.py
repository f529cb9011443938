"""What the Windows device needs from a way of sending input, and what both ways share."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

assert sys.platform == "win32"

import win32gui

from ok_worker.devices.desktop import Switch
from ok_worker.devices.device import Window
from ok_worker.devices.keys import KEYS
from ok_worker.devices.layout import Layout
from ok_worker.devices.windows import ime, sendinput, system
from ok_worker.errors import CaptureException, InputError

_SHIFT_STATES = {1: "shift", 2: "ctrl", 4: "alt"}


class InputMethod(ABC):
    """It decides what to send and where. The device guards, records and sends it."""

    def __init__(self, layout: Callable[[], Layout], held: Mapping[str, list[Switch]]) -> None:
        self._layout, self._held = layout, held
        self._cleared: int | None = None  # the last window that was found not to outrank us

    @abstractmethod
    def bring_up(self, window: Window) -> None:
        """Ask for whatever the target needs in order to take this kind of input."""

    @abstractmethod
    def in_the_way(self, x: int, y: int) -> str | None: ...

    @abstractmethod
    def has_the_keys(self) -> str | None: ...

    @abstractmethod
    def pointer(self) -> tuple[int, int]: ...

    @abstractmethod
    def move(self, x: int, y: int) -> None: ...

    @abstractmethod
    def turn_wheel(self, notches: int) -> None: ...

    @abstractmethod
    def button_switch(self, name: str) -> Switch: ...

    @abstractmethod
    def character_switch(self, character: str) -> Switch: ...

    def put_pointer_back(self, x: int, y: int) -> None:
        self.move(x, y)

    def before_release(self, switches: list[Switch]) -> None:  # noqa: B027 (most need nothing)
        """A chance to amend what releases a button."""

    def after_click(self) -> None:  # noqa: B027
        """Called when the last button has been released."""

    def after_key(self, name: str) -> None:  # noqa: B027
        """Called when a key has been released."""

    def key_switches(self, name: str, window: Window | None) -> list[Switch]:
        if name in KEYS:
            return [["key", KEYS[name].virtual_key, KEYS[name].scan_code]]
        layout = system.layout_of(window.id if window else win32gui.GetForegroundWindow())
        found = system.user32.VkKeyScanExW(name, layout) if ord(name) <= 0xFFFF else -1
        if found == -1 and name.isascii() and name.isalpha():  # ctrl+c under a Russian layout
            found = ord(name.upper())
        if found == -1:
            return [self.character_switch(name)]
        modifiers = [KEYS[key] for bit, key in _SHIFT_STATES.items() if found >> 8 & bit]
        scan_code = system.user32.MapVirtualKeyExW(found & 0xFF, 0, layout)
        return [
            *(["key", m.virtual_key, m.scan_code] for m in modifiers),
            ["key", found & 0xFF, scan_code],
        ]

    def _unreachable(self, receiver: int) -> str | None:
        if receiver != self._cleared and system.outranks_us(receiver):
            raise CaptureException(
                "The target runs as administrator and we do not, so Windows would drop the input. "
                "Start it without elevation, or start ok from an elevated terminal."
            )
        self._cleared = receiver
        return None if win32gui.IsWindowEnabled(receiver) else "a modal dialog blocks that window"


def send(switch: Switch, down: bool) -> None:
    """Any method's switch, since a release after a kill does not know which made it."""
    match switch:
        case ["key", virtual_key, scan_code]:
            sendinput.key(virtual_key, scan_code, down)
        case ["button", name]:
            sendinput.button(name, down)
        case ["character", text] if down:
            sendinput.character(text)
        case ["ime", handle]:
            ime.set_open(handle, not down)
        case ["post", handle, pid, presses, releases]:
            for message in presses if down else releases:
                # A closed window's handle may since have been given to another's.
                alive = win32gui.IsWindow(handle) and system.pid_of(handle) == pid
                if not (alive and system.user32.PostMessageW(handle, *message)) and down:
                    raise InputError("The target did not take the message. It may have closed.")
