"""A VNC server's screen as a target."""

import contextlib
import math
import re
import time
from collections.abc import Sequence
from typing import Any

from ok_protocol.held_inputs import Held
from ok_protocol.settings import Target
from ok_worker.box import Box
from ok_worker.devices.device import Capture, Device, DeviceOptions, Window
from ok_worker.devices.keys import TYPED_AS_KEYS, keysym_of
from ok_worker.devices.vnc.client import VncClient
from ok_worker.devices.vnc.clipboard import VncClipboard
from ok_worker.devices.vnc.handshake import connect
from ok_worker.errors import DisplayError, InputError

_BUTTONS = {"left": 1, "middle": 2, "right": 4}
_WHEEL_UP, _WHEEL_DOWN = 8, 16
_SHIFT = keysym_of("shift")
_SHIFTED = '~!@#$%^&*()_+{}|:"<>?ABCDEFGHIJKLMNOPQRSTUVWXYZ'  # QEMU adds no Shift of its own
_JUST_NOW = 0.02
_DOUBLE_CLICK_S = 0.5
_MODIFIER_KEYS = {"shift", "ctrl", "alt", "win", "rshift", "rctrl", "ralt", "rwin"}
_COPY_KEYS, _ACTIVATION_KEYS = {"c", "x", "insert"}, {"enter", "space"}
_X11VNC_NAME = re.compile(r".*:\d+(\.\d+)?")  # its default: the host and the display


class VncDevice(Device):
    """Owns one connection. Each gesture ends with a round trip, so none is lost on a dead link."""

    def __init__(self, target: Target, options: DeviceOptions) -> None:
        assert target.vnc
        self._vnc, self._options = (vnc := target.vnc), options
        password = options.secret(vnc.password_secret) if vnc.password_secret else None
        wire = connect(vnc, password, lambda: options.rest(0))
        with contextlib.ExitStack() as undo:
            undo.callback(wire.close)
            self._client = VncClient(wire, vnc.compress)
            self._clipboard = VncClipboard(self._client)
            self._keys: dict[str, list[int]] = {}
            self._heard_at = self._typed_at = 0.0
            self._last_click: tuple[tuple[int, int] | None, float] = None, -math.inf
            left_down = options.held_inputs.read()  # by a connection that dropped
            if left_down and left_down.target == self._identity:
                self._let_go_of(left_down.inputs)
            self._client.synchronise()
            undo.pop_all()

    def windows(self) -> list[Window]:
        self._client.synchronise()
        return []

    def attach(self) -> None:
        self._client.wire.require_alive()

    bring_forward = attach

    def describe(self) -> dict[str, str]:
        return {"server": self._client.name}

    def capture(self) -> Capture:
        screen = self._client.screen
        if time.monotonic() - self._heard_at > _JUST_NOW or not screen.complete:
            self._client.synchronise()
        self._heard_at = 0
        return Capture(screen.picture(), (screen.bounds.width, screen.bounds.height))

    def wait_for_change(self, seconds: float, region: Box | None) -> bool:
        screen, deadline = self._client.screen, time.monotonic() + seconds
        while not any(not region or region.intersection(box) for box in screen.changed):
            if (left := deadline - time.monotonic()) <= 0:
                return False
            self._client.wait_for_update(left)
            self._heard_at = time.monotonic() * bool(screen.changed)
        return True

    def pointer(self) -> tuple[int, int] | None:
        return self._client.pointer

    def move(self, x: int, y: int) -> None:
        client = self._client
        if not (bounds := client.screen.bounds).contains(Box(x, y)):
            raise InputError(f"({x}, {y}) is outside the {bounds.width}x{bounds.height} target.")
        if not client.absolute:
            raise InputError(
                "This virtual machine's mouse is relative, so it cannot be put at a place. "
                "Start QEMU with `-usb -device usb-tablet`."
            )
        self._heard_at = 0
        if client.pointer in (None, (x, y)) and not client.buttons:
            client.point((abs(x - 1), y), 0)  # x11vnc ignores a move to where it thinks we are
        if client.buttons:
            client.cut_text.input_may_select = True
        client.point((x, y), client.buttons)

    put_pointer_back = move

    def button(self, name: str, down: bool) -> None:
        client, bit = self._client, _BUTTONS[name]
        if down:
            (last_position, last_time), now = self._last_click, time.monotonic()
            is_double_click = last_position == client.pointer and now - last_time < _DOUBLE_CLICK_S
            client.cut_text.input_may_select = is_double_click or bool(self._keys)
            self._last_click = client.pointer, now
            self._record(client.buttons | bit)
            client.point(self._place(), client.buttons | bit)
        elif client.buttons & bit:
            client.point(self._place(), client.buttons & ~bit)
            self._confirm()

    def scroll(self, count: int) -> None:
        client, wheel = self._client, _WHEEL_UP if count > 0 else _WHEEL_DOWN
        for _ in range(abs(count)):
            client.point(self._place(), client.buttons | wheel)
            client.point(self._place(), client.buttons & ~wheel)
        self._confirm()

    def key(self, name: str, down: bool) -> None:
        if name == "capslock":
            raise InputError("VNC servers ignore or misapply Caps Lock. Type the capitals instead.")
        if down:
            self._require_typable(name if len(name) == 1 else "")
            if name not in _MODIFIER_KEYS:
                is_copy = name in _COPY_KEYS and not self._keys.keys().isdisjoint({"ctrl", "rctrl"})
                self._client.cut_text.input_may_select = not (is_copy or name in _ACTIVATION_KEYS)
            # With Shift down, a server given the small letter would lift Shift to type that.
            self._press(name, name.upper() if len(name) == 1 and "shift" in self._keys else name)
        elif name in self._keys:
            self._release(name)
            self._confirm()

    def type_text(self, text: str) -> None:
        self._require_typable(text)
        self._client.cut_text.input_may_select = True  # a tab selects the next field's text
        for character in text:
            self._options.rest(
                max(self._typed_at + 1 / self._vnc.keys_per_second - time.monotonic(), 0)
            )
            self._press("typing", TYPED_AS_KEYS.get(character, character))
            self._release("typing")
            self._typed_at = time.monotonic()
            self._client.listen(0)
        self._confirm()

    def release_all(self) -> None:
        client = self._client
        client.wire.require_alive()
        if self._keys or client.buttons:
            for name in reversed(list(self._keys)):
                self._release(name)
            if client.buttons:
                client.point(self._place(), 0)
            self._confirm(cancellable=False)

    def release_recorded(self, inputs: Sequence[Any]) -> None:
        """Connecting has done that, and doing it twice could click."""

    def _let_go_of(self, inputs: Sequence[Any]) -> None:
        client = self._client
        client.synchronise()
        for kind, *values in reversed(inputs):
            if kind == "key":
                client.key(values[0], False)
            else:
                # These two release only what they saw this connection press. On any other server,
                # pressing first would click, as it may have let go already.
                is_x11vnc = client.cut_text.lacks_notify and _X11VNC_NAME.fullmatch(client.name)
                press_first = client.name.startswith("QEMU") or bool(is_x11vnc)
                for buttons in [values[2]] * press_first + [0]:
                    client.point((values[0], values[1]), buttons)
        self._confirm()

    def clipboard(self) -> VncClipboard:
        return self._clipboard

    def close(self) -> None:
        self._client.wire.close()

    @property
    def _identity(self) -> dict[str, Any]:
        return {"vnc": self._vnc.model_dump(mode="json")}

    def _place(self) -> tuple[int, int]:
        if not self._client.pointer:
            raise InputError("VNC does not tell where the pointer is. Give a position.")
        return self._client.pointer

    def _require_typable(self, text: str) -> None:
        if not text.isascii():
            raise InputError(
                "VNC servers silently drop keys other than ASCII, so nothing was typed. "
                "Use paste_text or fill_field."
            )

    def _press(self, name: str, symbol: str) -> None:
        shifted = len(symbol) == 1 and symbol in _SHIFTED and "shift" not in self._keys
        self._keys[name] = [_SHIFT] * shifted + [keysym_of(symbol)]
        self._record(self._client.buttons)  # first, so that a kill leaves nothing unrecorded
        self._heard_at = 0
        for keysym in self._keys[name]:
            self._client.key(keysym, True)

    def _release(self, name: str) -> None:
        for keysym in reversed(self._keys[name]):
            self._client.key(keysym, False)
        del self._keys[name]

    def _confirm(self, *, cancellable: bool = True) -> None:
        """Wait until the server has all that was sent. Only then is a release taken off the record."""
        self._heard_at = 0
        try:
            self._client.synchronise()
        except DisplayError:
            raise
        except BaseException:  # the run was cancelled as we waited; the release has been sent
            if cancellable:
                raise
        self._record(self._client.buttons)

    def _record(self, buttons: int) -> None:
        inputs: list[Any] = [["key", keysym] for each in self._keys.values() for keysym in each]
        inputs += [["buttons", *self._place(), buttons]] if buttons else []
        held = Held("vnc", {}, inputs, self._identity, self._vnc.password_secret)
        self._options.held_inputs.write(held)
