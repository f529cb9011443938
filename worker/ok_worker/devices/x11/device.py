"""Capture through mss and input through XTEST."""

import contextlib
import time
from collections.abc import Callable, Iterator

import xcffib
import xcffib.xproto as xproto
import xcffib.xtest

from ok_protocol.settings import Target
from ok_worker.box import Box
from ok_worker.devices.clipboard import Clipboard
from ok_worker.devices.desktop import Desktop, Hidden, Switch, Typist, despite_closing_windows
from ok_worker.devices.device import Capture, DeviceOptions, Window
from ok_worker.devices.keys import TYPED_AS_KEYS, keysym_of
from ok_worker.devices.layout import Layout
from ok_worker.devices.screen import ScreenGrabber
from ok_worker.devices.x11 import top_levels
from ok_worker.devices.x11.clipboard import X11Clipboard
from ok_worker.devices.x11.keymap import Keymap
from ok_worker.devices.x11.server import Server, WindowGone, on_display
from ok_worker.devices.x11.spare_keys import SpareKeys
from ok_worker.devices.x11.watcher import Watcher
from ok_worker.devices.x11.window_stack import WindowStack, look_around
from ok_worker.errors import CaptureException, InputError

_KEY_PRESS, _BUTTON_PRESS, _MOTION = 2, 4, 6  # each release is its press plus one
_RELATIVE = 1
_REPORTED_BUTTONS = 5  # the pointer's state has no bit for the others
_BUTTONS = {"left": 1, "middle": 2, "right": 3}
_WHEEL_UP, _WHEEL_DOWN = 4, 5
_SLOWEST_CLICK = 5  # seconds that a window manager may hold one
_LOOK_AHEAD = 200  # characters, for which spare keys are lent at once
_TO_MANAGER = xproto.EventMask.SubstructureRedirect | xproto.EventMask.SubstructureNotify


class X11Device(Desktop):
    """Owns one connection to an X server. It follows events, and so polls nothing."""

    @on_display
    def __init__(self, target: Target, options: DeviceOptions) -> None:
        super().__init__(target, options)
        self._server = server = Server(private=self._private)
        self._xtest = server.connection(xcffib.xtest.key)
        self._watcher = watcher = Watcher(server)
        self._keymap = Keymap(server)
        self._spare_keys = SpareKeys(
            self._keymap, self._press, self._release, watcher.wait_for_application
        )
        self._grabber = ScreenGrabber()
        self._probe = server.hidden_window()  # see _grabbed_by
        self._release_is_late = False

    @on_display
    def windows(self) -> list[Window]:
        return top_levels.application_windows(self._server)

    @on_display
    def attach(self) -> Window | None:
        self._watcher.stack = None
        self._server.sync()
        return super().attach()

    @on_display
    def _capture(self) -> Capture:
        for _ in range(10):
            stack = self._visible_stack()
            self._watcher.start_afresh()
            pixels = stack.layout.compose(lambda pane: self._grabber.grab(pane.on_screen))
            # If a window came or went meanwhile, some of these pixels may be another's.
            if self._visible_stack().same_as(stack):
                return stack.layout.capture_of(pixels)
        raise CaptureException("The target keeps moving, so it cannot be captured. Let it rest.")

    @on_display
    def wait_for_change(self, seconds: float, region: Box | None) -> bool:
        if not self._watcher.repainted:
            self._watcher.take_events(seconds)
        return self._watcher.repainted

    scroll = on_display(Desktop.scroll)
    key, type_text = on_display(Desktop.key), on_display(Desktop.type_text)

    @on_display
    def button(self, name: str, down: bool) -> None:
        self._release_is_late = False
        if down:
            self._take_unassigned_focus()
        super().button(name, down)
        if self._release_is_late:  # raised only here, so that cleaning up always goes on
            raise InputError(
                f"The click has not reached the target after {_SLOWEST_CLICK} s, and may still "
                "arrive. The window manager may be hung, or a person may be holding the button."
            )

    @on_display
    def move_by(self, across: int, down: int) -> None:
        with self._reaching("The mouse", self._at_the_pointer):
            self._fake(_MOTION, _RELATIVE, across, down)

    def _turn_wheel(self, notches: int) -> None:
        for down in (True, False):
            self._send(["button", _WHEEL_UP if notches > 0 else _WHEEL_DOWN], down)

    @contextlib.contextmanager
    def _typing(self, text: str) -> Iterator[Typist]:
        keysyms = [keysym_of(TYPED_AS_KEYS.get(character, character)) for character in text]

        def prepare(index: int) -> Callable[[], None]:
            switches = self._spare_keys.switches(
                keysyms[index], keysyms[index : index + _LOOK_AHEAD]
            )
            if index and text[index].lower() == text[index - 1].lower():
                time.sleep(0.002)  # within a millisecond, toolkits take it for auto-repeat
            return lambda: self._tap(switches)

        self.bring_forward()
        self._press("typing locks", self._keymap.plain())
        try:
            self._keymap.read()
            yield prepare
        finally:
            try:
                self._spare_keys.take_back()
            finally:
                self._release("typing locks")
                self._server.sync()

    @on_display
    def wait_until_responsive(self, timeout: float) -> None:
        self._watcher.wait_until_responsive(timeout)

    def _take_unassigned_focus(self) -> None:
        """With no window manager the focus follows the pointer, so entering a menu would close it."""
        server, stack = self._server, self._watcher.stack
        if server.core.GetInputFocus().reply().focus not in (
            0,
            xproto.InputFocus.PointerRoot,
            server.root,
        ):
            return
        if stack and len(stack.own) == 1 and not top_levels.has_manager(server):
            self._raise()

    def _tap(self, switches: list[Switch]) -> None:
        self._press("typing", switches)
        self._release("typing")
        self._watcher.keys_sent += 1

    @contextlib.contextmanager
    def _frozen(self) -> Iterator[None]:
        """While we hold the server, no window manager can move the focus or raise a window."""
        self._server.core.GrabServer()
        try:
            yield
        finally:
            self._server.core.UngrabServer()
            self._server.connection.flush()

    @on_display
    def _send(self, switch: Switch, down: bool) -> None:
        kind, code = switch
        if kind == "button" and code <= _REPORTED_BUTTONS and not down:
            self._release_button(code)
        elif kind in ("key", "button"):
            self._fake((_KEY_PRESS if kind == "key" else _BUTTON_PRESS) + (not down), code)
        elif kind == "unrepeated":
            mode = xproto.AutoRepeatMode.Off if down else xproto.AutoRepeatMode.On
            self._server.core.ChangeKeyboardControl(
                xproto.KB.Key | xproto.KB.AutoRepeatMode, [code, mode]
            )
            self._server.connection.flush()
        elif kind == "locks":
            self._keymap.lock(code[0], *code[1 if down else 2])
        elif not down:
            self._keymap.take_back(code)

    def _release_button(self, code: int) -> None:
        """Return once the release has been delivered.

        A window manager freezes the pointer at a press until it has looked at it. A move that is
        sent meanwhile would carry the click away with it, and keys would overtake it.
        """

        def held() -> int:
            mask = self._server.core.QueryPointer(self._server.root).reply().mask
            return int(mask // xproto.ButtonMask._1 % (1 << _REPORTED_BUTTONS))

        server, before, began = self._server, held(), time.monotonic()
        self._fake(_BUTTON_PRESS + 1, code)
        while before and held() == before:
            if (waited := time.monotonic() - began) > _SLOWEST_CLICK:
                self._release_is_late = True
                return
            if is_slow := waited > 0.05:  # Openbox can sleep on a press until another event comes
                server.send_message(server.root, server.root, "_OK_WAKE_UP", [], _TO_MANAGER)
            time.sleep(0.02 if is_slow else 0.001)

    @on_display
    def release_all(self) -> None:
        try:
            self._spare_keys.take_back()
        finally:
            super().release_all()
        self._server.sync()

    @on_display
    def resize(self, width: int, height: int) -> None:
        if window := self.current():
            core, sides = self._server.core, xproto.ConfigWindow.Width | xproto.ConfigWindow.Height
            outer, client = core.GetGeometry(window.id).reply(), self._server.place(window.id)
            size = [width + outer.width - client.width, height + outer.height - client.height]
            screen = self._server.place(self._server.root)
            if not screen.contains(Box(client.x, client.y, width, height)):
                sides, size = sides | xproto.ConfigWindow.X | xproto.ConfigWindow.Y, [0, 0, *size]
            core.ConfigureWindow(window.id, sides, size)
            self._server.sync()

    @on_display
    def room(self) -> tuple[int, int]:
        stack = self._survey()
        client = stack.layout.client
        outer = stack.own[0].place if stack.own else client
        screen = stack.screen
        return (
            screen.width - outer.width + client.width,
            screen.height - outer.height + client.height,
        )

    @on_display
    def ask_to_close(self) -> None:
        if window := self.current():
            server = self._server
            server.send_message(
                window.id, window.id, "WM_PROTOCOLS", [server.atom("WM_DELETE_WINDOW")], 0
            )

    def _open_clipboard(self) -> Clipboard:
        return X11Clipboard(self._pid, private=self._private)

    def close(self) -> None:
        super().close()
        self._grabber.close()
        self._server.close()

    @on_display
    def _exists(self, window: Window) -> bool:
        try:
            state = self._server.core.GetWindowAttributes(window.id).reply().map_state
            minimised = self._server.numbers_of(window.id, "WM_STATE")[:1] not in [(), (0,)]
        except WindowGone:
            return False
        shown = state == xproto.MapState.Viewable or minimised
        return bool(shown) and self._server.pid_of(window.id) == window.pid

    def _layout(self) -> Layout:
        return self._survey().layout

    def _list_key_windows(self) -> set[int]:
        return {top.frame for top in self._survey().own if not top.unmanaged}

    @on_display
    def list_client_areas(self) -> list[Box]:
        server, areas = self._server, []
        for top in self._survey().own or top_levels.visible_stack(server):
            with contextlib.suppress(*WindowGone):
                title = top_levels.get_title(server, top.client)
                areas.append(server.place(top.client).copy(name=title))
        return areas

    @on_display
    def _survey(self) -> WindowStack:
        self._watcher.catch_up()
        return self._watcher.stack or despite_closing_windows(self._look_around, *WindowGone)

    def _look_around(self) -> WindowStack:
        if window := self.current():
            self._watcher.follow(window.id)
        self._watcher.stack = look_around(self._server, window, private=self._private)
        return self._watcher.stack

    def _visible_stack(self) -> WindowStack:
        """The stack, if every pixel of the target is there to be captured."""
        stack = self._survey()
        if not stack.screen.contains(client := stack.layout.client):
            raise CaptureException(
                f"The target, at {client.bbox}, is partly off the {stack.screen.width}x"
                f"{stack.screen.height} screen. Move it, or raise windows.display_size."
            )
        if cover := stack.cover():
            raise Hidden(
                f"The target is covered by {self._name(cover.frame)}. "
                "Move that window, or use windows.private_display"
            )
        return stack

    @on_display
    def _raise(self) -> None:
        server, window = self._server, self._window
        if window is None:
            return
        own = self._watcher.stack.own if self._watcher.stack else []
        front = next((top.client for top in reversed(own) if not top.unmanaged), window.id)
        if top_levels.has_manager(server):
            # Source 2 is a pager, whose requests a manager does not treat as focus stealing.
            server.send_message(server.root, front, "_NET_ACTIVE_WINDOW", [2], _TO_MANAGER)
            return
        for top in own:
            server.core.ConfigureWindow(
                top.frame, xproto.ConfigWindow.StackMode, [xproto.StackMode.Above]
            )
        server.core.SetInputFocus(xproto.InputFocus.PointerRoot, front, xproto.Time.CurrentTime)
        server.sync()

    @on_display
    def _in_the_way(self, x: int, y: int) -> str | None:
        stack, server = self._survey(), self._server
        if not stack.screen.contains(Box(x, y)):
            raise CaptureException(f"That point of the target is off the screen, at ({x}, {y}).")
        under = server.core.TranslateCoordinates(server.root, server.root, x, y).reply().child
        if stack.own and under not in [top.frame for top in stack.own]:
            return f"{self._name(under)} covers that point"
        return self._grabbed_by(stack)

    @on_display
    def _has_the_keys(self) -> str | None:
        stack, server = self._survey(), self._server
        if not stack.own:
            return None
        focus = server.core.GetInputFocus().reply().focus
        if focus == xproto.InputFocus.PointerRoot and stack.own[1:]:
            # Tk leaves it so while a dialog has a grab. Keys then go where the pointer is.
            focus = server.core.QueryPointer(server.root).reply().child
        with contextlib.suppress(*WindowGone):
            while focus > 1 and (up := server.core.QueryTree(focus).reply().parent) > 0:
                if up == server.root:
                    break
                focus = up
        own = stack.own
        if len(own) > 1 and not top_levels.has_manager(server):
            # Nobody else will give a new dialog the focus.
            front = max(n for n, top in enumerate(own) if not top.unmanaged or n == 0)
            own = own[front:]
        if focus not in [top.frame for top in own]:
            return f"{self._name(focus)} has the keyboard focus"
        return self._grabbed_by(stack)

    def _grabbed_by(self, stack: WindowStack) -> str | None:
        """Another program's menu or prompt, or a screen lock, takes input wherever it is aimed."""
        server, mode = self._server, xproto.GrabMode.Async
        # Grabbing for a window that is not shown always fails, and the status tells why.
        status = server.core.GrabKeyboard(False, self._probe, 0, mode, mode).reply().status
        if status != xproto.GrabStatus.AlreadyGrabbed:
            self._watcher.focus_moved = False  # so a grab that comes while it stays so is its own
            return None
        if not stack.own:  # the whole screen is the target, menus and all
            return None
        # X does not say whose a grab is. The target's menus take one, and so do full-screen games.
        others = (top for top in stack.tops if top not in stack.own)
        strangers = any(top.unmanaged and top.place.area() > 1 for top in others)
        with contextlib.suppress(*WindowGone):
            tips = ("_NET_WM_WINDOW_TYPE", "_NET_WM_WINDOW_TYPE_TOOLTIP")
            has_popup = any(not server.has(top.client, *tips) for top in stack.own[1:])
            fills_screen = stack.layout.client == stack.screen and not strangers
            if self._private or not self._watcher.focus_moved or has_popup or fills_screen:
                return None
        return "another program's menu or prompt, or a screen lock, has taken all input"

    @on_display
    def _pointer_on_screen(self) -> tuple[int, int]:
        reply = self._server.core.QueryPointer(self._server.root).reply()
        return reply.root_x, reply.root_y

    @on_display
    def _move_on_screen(self, x: int, y: int) -> None:
        self._fake(_MOTION, 0, x, y)

    @on_display
    def _key_switches(self, name: str) -> list[Switch]:
        self._keymap.read()
        switches = self._spare_keys.switches(keysym_of(name))
        locks = self._keymap.plain() if len(name) == 1 else self._keymap.digits_on_keypad(name)
        # A held key would repeat into whichever window took the focus. On Windows it never repeats.
        code = switches[-1][1]
        repeats = (
            self._server.core.GetKeyboardControl().reply().auto_repeats[code // 8] >> code % 8 & 1
        )
        return [["unrepeated", code]] * repeats + locks + switches

    @on_display
    def _button_switch(self, name: str) -> Switch:
        mapping = list(self._server.core.GetPointerMapping().reply().map)  # left-handed, say
        return ["button", mapping.index(_BUTTONS[name]) + 1]

    def _fake(self, kind: int, detail: int, x: int = 0, y: int = 0) -> None:
        self._xtest.FakeInput(kind, detail, 0, self._server.root, x, y, 0, is_checked=True).check()

    def _name(self, frame: int) -> str:
        with contextlib.suppress(*WindowGone):
            for top in top_levels.visible_stack(self._server):
                if top.frame == frame:
                    return f"the window {top_levels.describe(self._server, top.client)}"
        return "another window"
