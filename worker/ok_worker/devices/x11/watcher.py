"""Following the server's events, so that nothing has to be polled."""

import contextlib
import time

import xcffib.damage
import xcffib.xproto as xproto

from ok_worker.box import Box
from ok_worker.devices.x11.server import Server, WindowGone
from ok_worker.devices.x11.window_stack import WindowStack
from ok_worker.errors import InputError

_TO_ANOTHER_WINDOW = (xproto.NotifyDetail.Nonlinear, xproto.NotifyDetail.NonlinearVirtual)
_PING_TIMEOUT_S = 30
_SLOWEST_KEY = 0.05  # seconds, for an application that cannot say when it has caught up


class Watcher:
    """Reads the events: what was drawn, whether windows moved, and the answers to pings."""

    def __init__(self, server: Server) -> None:
        self.stack: WindowStack | None = None  # forgotten whenever any window changes
        self.repainted = True
        self.focus_moved = True  # to or from the target; its user resets it
        self.keys_sent = 0  # since the application was last known to have caught up
        self._server = server
        self._target: tuple[int, int] | None = None  # the window, and its damage object
        self._pings = self._answered = 0
        mask = xproto.EventMask.SubstructureNotify | xproto.EventMask.StructureNotify
        server.core.ChangeWindowAttributes(server.root, xproto.CW.EventMask, [mask])
        self._damage = server.connection(xcffib.damage.key)
        self._damage.QueryVersion(1, 1).reply()
        self._screen_damage = self._track_damage(server.root)

    def follow(self, window: int) -> None:
        """Follow the target itself too: under a compositor it does not draw on the root."""
        if not self._target or self._target[0] != window:
            if self._target:
                self._damage.Destroy(self._target[1])
            mask = xproto.EventMask.StructureNotify | xproto.EventMask.FocusChange
            self._server.core.ChangeWindowAttributes(window, xproto.CW.EventMask, [mask])
            self._target = window, self._track_damage(window)

    def start_afresh(self) -> None:
        """Count only the drawing that comes after this."""
        self._damage.Subtract(self._screen_damage, 0, 0)
        if self._target:
            self._damage.Subtract(self._target[1], 0, 0)
        self.catch_up()
        self.repainted = False

    def catch_up(self) -> None:
        self._server.sync()
        self.take_events(0)

    def wait_for_application(self) -> None:
        """Let the target work through the events that it has been sent."""
        keys, self.keys_sent = self.keys_sent, 0
        with contextlib.suppress(*WindowGone):
            if window := self._pingable():
                # A toolkit may answer as it reads its events, before it acts on them. But it
                # reads the second ping only once it has.
                if not all(self._ping(window, _PING_TIMEOUT_S) for _ in range(2)):
                    raise InputError(
                        f"The application took no keys for {_PING_TIMEOUT_S} s, so the last characters "
                        "may arrive as others. Wait until it is ready before you type."
                    )
                time.sleep(0.03)  # and some hand their keys on to another process
                return
        time.sleep(0.3 + _SLOWEST_KEY * keys)

    def wait_until_responsive(self, timeout: float) -> None:
        with contextlib.suppress(*WindowGone):
            if window := self._pingable():
                self._ping(window, timeout)

    def _pingable(self) -> int | None:
        """The window that has the focus, or the nearest above it, that answers pings."""
        server = self._server
        window: int = server.core.GetInputFocus().reply().focus
        while window > 1 and window != server.root:
            if server.has(window, "WM_PROTOCOLS", "_NET_WM_PING"):
                return window
            window = server.core.QueryTree(window).reply().parent
        return None

    def _ping(self, window: int, timeout: float) -> bool:
        """Return whether `window` has answered within `timeout` seconds."""
        server, deadline = self._server, time.monotonic() + timeout
        self._pings += 1
        ping = [server.atom("_NET_WM_PING"), self._pings, window]
        server.send_message(window, window, "WM_PROTOCOLS", ping, 0)
        while self._answered != self._pings:
            if time.monotonic() > deadline:
                return False
            self.take_events(0.05)
            server.core.GetWindowAttributes(window).reply()  # raises if it has closed
        return True

    def take_events(self, seconds: float) -> None:
        for event in self._server.events(seconds):
            if isinstance(event, xcffib.damage.NotifyEvent):
                area = Box(event.area.x, event.area.y, event.area.width, event.area.height)
                panes = self.stack.layout.panes if self.stack else []
                elsewhere = panes and not any(area.intersection(p.on_screen) for p in panes)
                self.repainted |= not (elsewhere and event.damage == self._screen_damage)
            elif isinstance(event, xproto.ClientMessageEvent):
                if event.data.data32[0] == self._server.atom("_NET_WM_PING"):
                    self._answered = event.data.data32[1]
            elif isinstance(event, xproto.FocusInEvent | xproto.FocusOutEvent):
                self.focus_moved |= event.detail in _TO_ANOTHER_WINDOW
            elif not isinstance(event, xproto.MappingNotifyEvent):
                self.stack, self.repainted = None, True
                closed = event.window if isinstance(event, xproto.DestroyNotifyEvent) else None
                if self._target and self._target[0] == closed:
                    self._target = None

    def _track_damage(self, window: int) -> int:
        damage: int = self._server.connection.generate_id()
        self._damage.Create(damage, window, xcffib.damage.ReportLevel.BoundingBox)
        return damage
