"""A connection to the X server, and the questions that the device asks of it."""

import contextlib
import functools
import os
import select
import struct
from collections.abc import Callable, Iterator
from typing import Any, cast

import xcffib
import xcffib.res
import xcffib.xproto as xproto

from ok_worker.box import Box
from ok_worker.errors import DisplayError

WindowGone = (xproto.WindowError, xproto.DrawableError, xproto.MatchError)


_WAY_OUT = "Set 'private_display': True and 'launch' under 'windows' in the config"


def on_display[Method: Callable[..., Any]](method: Method) -> Method:
    """For a method that talks to the server, which may die at any moment."""

    @functools.wraps(method)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        try:
            return method(*args, **kwargs)
        except xcffib.ConnectionException:
            raise _gone() from None

    return cast(Method, guarded)


def _gone() -> DisplayError:
    return DisplayError(
        f"The display {os.environ.get('DISPLAY')} is gone. Run again: a private display is "
        "restarted for the next run."
    )


class Server:
    """Owns the connection. The other classes of the X11 device share it."""

    def __init__(self, *, private: bool) -> None:
        self.name = os.environ.get("DISPLAY", "")
        if not self.name:
            session = "This is a Wayland session" if os.environ.get("WAYLAND_DISPLAY") else ""
            raise DisplayError(
                f"{session or 'There is no display'}: DISPLAY is not set. "
                f"{_WAY_OUT}, or start from an X11 desktop."
            )
        try:
            self.connection: Any = xcffib.connect(self.name)
        except xcffib.ConnectionException:
            if private:
                raise _gone() from None
            raise DisplayError(
                f"Cannot open the display {self.name}. Check DISPLAY and XAUTHORITY. Or: {_WAY_OUT}."
            ) from None
        self.core = self.connection.core
        self.setup = self.connection.get_setup()
        self.root: int = self.setup.roots[self.connection.pref_screen].root
        self.atom = functools.cache(self._intern)
        if not private and self._is_wayland():
            self.close()
            raise DisplayError(
                "This is a Wayland session, which does not let one program see or operate "
                f"another. {_WAY_OUT}, or log in to an X11 session."
            )

    def close(self) -> None:
        with contextlib.suppress(xcffib.XcffibException):
            self.sync()
        with contextlib.suppress(xcffib.XcffibException):
            self.connection.disconnect()

    def sync(self) -> None:
        """Return once the server has dealt with every request so far."""
        self.core.GetInputFocus().reply()

    def events(self, seconds: float = 0) -> Iterator[Any]:
        """The events that have come, after waiting up to `seconds` if there is none."""
        self.connection.flush()
        while True:
            try:
                event = self.connection.poll_for_event()
            except xcffib.Error:  # an earlier request named a window that had just closed
                continue
            if event:
                seconds = 0
                yield event
            elif seconds <= 0:
                return
            else:
                select.select([self.connection.get_file_descriptor()], [], [], seconds)
                seconds = 0

    def bytes_of(self, window: int, name: str) -> bytes:
        reply = self.core.GetProperty(False, window, self.atom(name), 0, 0, 4096).reply()
        return bytes(reply.value.buf())

    def numbers_of(self, window: int, name: str) -> tuple[int, ...]:
        data = self.bytes_of(window, name)
        return struct.unpack_from(f"={len(data) // 4}I", data)

    def has(self, window: int, name: str, value: str) -> bool:
        return self.atom(value) in self.numbers_of(window, name)

    def children(self, window: int) -> list[int]:
        """From the bottom of the stack to the top."""
        return list(self.core.QueryTree(window).reply().children)

    def place(self, window: int, *, border: bool = False) -> Box:
        """A window's rectangle on screen, less the shadow that some toolkits draw inside it."""
        size, origin = (
            self.core.GetGeometry(window),
            self.core.TranslateCoordinates(window, self.root, 0, 0),
        )
        size, origin = size.reply(), origin.reply()
        shadow = self.numbers_of(window, "_GTK_FRAME_EXTENTS")
        left, right, top, bottom = shadow if len(shadow) == 4 else [-size.border_width * border] * 4
        width, height = size.width - left - right, size.height - top - bottom
        return Box(origin.dst_x + left, origin.dst_y + top, max(width, 1), max(height, 1))

    def pid_of(self, window: int) -> int | None:
        """The process behind a window, from the server itself: not every toolkit declares it."""
        wanted = xcffib.res.ClientIdSpec.synthetic(window, xcffib.res.ClientIdMask.LocalClientPID)
        ids = self.connection(xcffib.res.key).QueryClientIds(1, [wanted]).reply().ids
        return int(ids[0].value[0]) if len(ids) else None

    def hidden_window(self, events: int = 0) -> int:
        """A new window of our own, which is never shown."""
        window: int = self.connection.generate_id()
        kind, mask = xproto.WindowClass.InputOnly, xproto.CW.EventMask
        self.core.CreateWindow(0, window, self.root, 0, 0, 1, 1, 0, kind, 0, mask, [events])
        return window

    def same_client(self, window: int, other: int) -> bool:
        return not (window ^ other) & ~self.setup.resource_id_mask

    def send_message(self, to: int, about: int, kind: str, values: list[int], mask: int) -> None:
        event = struct.pack("=BBxxII5I", 33, 32, about, self.atom(kind), *(values + [0] * 5)[:5])
        self.core.SendEvent(False, to, mask, event)
        self.connection.flush()

    def _is_wayland(self) -> bool:
        # Older Xwayland lacks the extension. An Xvfb inside a Wayland session is fine.
        in_session = os.environ.get("XDG_SESSION_TYPE") == "wayland" and self.name in (":0", ":1")
        return in_session or bool(self.core.QueryExtension(8, "XWAYLAND").reply().present)

    def _intern(self, name: str) -> int:
        return int(self.core.InternAtom(False, len(name), name).reply().atom)
