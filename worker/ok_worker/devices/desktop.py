"""What real desktops have in common: finding the target, guarding input, and what is held."""

import contextlib
import math
import os
import re
import time
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ok_protocol.held_inputs import Held
from ok_protocol.settings import Regex, Target
from ok_worker.box import Box
from ok_worker.devices.clipboard import Clipboard
from ok_worker.devices.device import Anchor, Capture, Device, DeviceOptions, Window
from ok_worker.devices.layout import Layout
from ok_worker.devices.turns import Turns
from ok_worker.errors import CaptureException, DialogOpened, InputError

Switch = list[Any]  # one key or button, in the platform's terms and in JSON values
Typist = Callable[[int], Callable[[], None]]  # from a character's index to what sends it at once


_PATIENCE = 1.0  # for the window manager to raise or focus the target


class Desktop(Device):
    """Owns the choice of window, the guard on input, and what is held. A platform does the rest."""

    _activation = 0.02  # how long after being raised a window is ready for input

    def __init__(self, target: Target, options: DeviceOptions) -> None:
        self._target, self._options, self._private = target, options, target.private_display
        self._display = {n: os.environ[n] for n in ("DISPLAY", "XAUTHORITY") if n in os.environ}
        self._window: Window | None = None
        self._criteria = zlib.crc32(target.describe().encode())
        self._may_raise = True
        self._expected_key_windows: set[int] | None = None
        self._held: dict[str, list[Switch]] = {}
        self._turns: Turns | None = None
        self._clipboard: Clipboard | None = None

    @abstractmethod
    def _capture(self) -> Capture:
        """Raises `Hidden` rather than give another window's pixels."""

    @abstractmethod
    def _exists(self, window: Window) -> bool: ...

    @abstractmethod
    def _layout(self) -> Layout:
        """Where the target is now. Raises `CaptureException` if it is closed or cannot be shown."""

    @abstractmethod
    def _raise(self) -> None:
        """Ask for the target to be restored, raised and focused."""

    @abstractmethod
    def _in_the_way(self, x: int, y: int) -> str | None:
        """What would get a click at this point on screen, if not the target."""

    @abstractmethod
    def _has_the_keys(self) -> str | None:
        """What would get a key press, if not the target."""

    @abstractmethod
    def _pointer_on_screen(self) -> tuple[int, int]: ...

    @abstractmethod
    def _move_on_screen(self, x: int, y: int) -> None: ...

    @abstractmethod
    def _key_switches(self, name: str) -> list[Switch]:
        """What to press for a key: any modifiers that the layout needs for it, then the key."""

    @abstractmethod
    def _button_switch(self, name: str) -> Switch: ...

    @abstractmethod
    def _turn_wheel(self, notches: int) -> None: ...

    @abstractmethod
    def _typing(self, text: str) -> contextlib.AbstractContextManager[Typist]:
        """Get ready to type a text, and put the keyboard back as it was afterwards."""

    @abstractmethod
    def _send(self, switch: Switch, down: bool) -> None:
        """Press or release, with no checks. Releasing what is not held does no harm."""

    @abstractmethod
    def _open_clipboard(self) -> Clipboard: ...

    def anchor(self) -> Anchor:
        layout, own = self._layout(), self._window
        others = set[str]()
        if own and not self._private:  # on a private display, all windows are the target's
            listed = self.windows()
            others = {w.title for w in listed if w.pid == own.pid}
            others -= {w.title for w in listed if w.id == own.id}
        return Anchor(self._pid(), (layout.client.x, layout.client.y), layout.layers, others)

    def clipboard(self) -> Clipboard:
        self._clipboard = self._clipboard or self._open_clipboard()
        return self._clipboard

    def close(self) -> None:
        if self._clipboard:
            self._clipboard.close()
        if self._turns:
            self._turns.give_up()

    def attach(self) -> Window | None:
        if self._target.whole_screen:
            return None
        windows, self._window = self.windows(), None
        found = [window for window in windows if _matches(self._target, window)]
        # An application changes its title as it works, and is still the target.
        if (last := self._last_target(windows)) and last not in found:
            found.append(last)
        found = [window for window in found if not window.is_dialog] or found
        if len(found) > 1:
            raise AmbiguousTarget(
                f"{len(found)} windows match {self._target.describe()}, or did so when they became "
                f"the target: {_list(found)}. Close all but one, or narrow 'windows' in the config."
            )
        if found:
            self._window = found[0]
            self._options.known[:] = self._criteria, found[0].id, found[0].pid or 0
        if not self._window:
            raise CaptureException(
                f"No window matches {self._target.describe()}. Open windows: {_list(windows)}. "
                "Start the application, or correct 'windows' in the config (a title must match "
                "whole, or be a compiled regex)."
            )
        return self._window

    def capture(self) -> Capture:
        try:
            return self._capture()
        except Hidden:
            if self._may_raise:
                with self._turn():
                    self._raise()  # so that the caller's next try may succeed
            raise

    @contextlib.contextmanager
    def undisturbed(self) -> Iterator[None]:
        self._may_raise = False
        try:
            yield
        finally:
            self._may_raise = True

    @contextlib.contextmanager
    def keep_focus(self) -> Iterator[None]:
        self._expected_key_windows = self._list_key_windows()
        try:
            yield
        finally:
            self._expected_key_windows = None

    def bring_forward(self) -> None:
        with self._turn():
            self._wait_until_reachable("Keys", self._has_the_keys)

    def in_front(self) -> bool:
        return _cause(self._has_the_keys) is None

    def pointer(self) -> tuple[int, int]:
        (x, y), client = self._pointer_on_screen(), self._input_layout().client
        return x - client.x, y - client.y

    def move(self, x: int, y: int) -> None:
        # Looked up late, so that the point follows a window that has moved.
        with self._turn():
            self._wait_until_reachable(
                "The mouse", lambda: self._in_the_way(*self._layout().locate(x, y)[1:])
            )
            self._move_on_screen(*self._input_layout().locate(x, y)[1:])

    def put_pointer_back(self, x: int, y: int) -> None:
        client = self._input_layout().client
        with self._turn():
            self._return_pointer(x + client.x, y + client.y)

    def button(self, name: str, down: bool) -> None:
        if down:
            with self._reaching("The mouse", self._at_the_pointer):
                self._press(f"{name} button", [self._button_switch(name)])
        else:
            self._release(f"{name} button")

    def key(self, name: str, down: bool) -> None:
        if down:
            self.bring_forward()
            switches = self._held.get(name) or self._key_switches(name)
            with self._reaching("Keys", self._has_the_keys):
                self._press(name, switches)
        else:
            self._release(name)

    def scroll(self, count: int) -> None:
        for _ in range(abs(count)):
            with self._reaching("The mouse", self._at_the_pointer):
                self._turn_wheel(1 if count > 0 else -1)

    def type_text(self, text: str) -> None:
        sent = 0
        try:
            with self._turn(), self._typing(text) as prepare:
                for index in range(len(text)):
                    self._options.rest(0)
                    send = prepare(index)
                    # Enter and Tab may move the focus. If anything else has, a key may be lost.
                    afresh = index == 0 or text[index - 1] in "\n\t"
                    with self._reaching("Keys", self._has_the_keys, may_raise=afresh):
                        send()
                        sent += 1
                if text[-1:] not in "\n\t":
                    self._confirm_typing()
        except InputError as error:
            if not sent:
                raise
            raise InputError(f"Typing stopped after {sent} characters were sent. {error}") from None

    def release_all(self) -> None:
        with contextlib.ExitStack() as releases:  # each is tried, whatever the others raise
            for name in self._held:
                releases.callback(self._release, name)
        if self._turns:
            self._turns.give_up()

    def release_recorded(self, inputs: Sequence[Switch]) -> None:
        for switch in reversed(inputs):
            self._send(switch, False)

    def _pid(self) -> int | None:
        return self._window.pid if self._window else None

    def _return_pointer(self, x: int, y: int) -> None:
        self._move_on_screen(x, y)

    def _turn(self) -> contextlib.AbstractContextManager[None]:
        """Keep other projects off the keyboard and mouse, if this device shares them."""
        if self._private or self._target.in_background:
            return contextlib.nullcontext()
        self._turns = self._turns or Turns(self._options.rest)
        return self._turns.taken()

    def _frozen(self) -> contextlib.AbstractContextManager[object]:
        """Keep other windows as they are for a moment, where the platform allows it."""
        return contextlib.nullcontext()

    def _list_key_windows(self) -> set[int]:
        """Return the windows that may have the keyboard focus."""
        return set()

    def _confirm_typing(self) -> None:
        """Raise if the last key may have gone elsewhere. With `_frozen`, it cannot have."""

    @contextlib.contextmanager
    def _reaching(
        self, what: str, obstacle: Callable[[], str | None], *, may_raise: bool = True
    ) -> Iterator[None]:
        """Enter once input would reach the target, and keep it so while that input is sent."""
        with self._turn():
            for tries_left in reversed(range(5 if may_raise else 1)):
                with self._frozen():
                    expected = self._expected_key_windows
                    if expected is not None and not self._list_key_windows() <= expected:
                        raise DialogOpened(
                            "A dialog opened while a field was being filled, so no more keys were "
                            "sent. Earlier ones may have acted on it. Deal with its cause, or give it to "
                            "add_popup_handler."
                        )
                    if (cause := _cause(obstacle)) is None:
                        yield
                        return
                if tries_left:
                    self._wait_until_reachable(what, obstacle)
            raise _unreachable(what, cause)

    def _last_target(self, windows: list[Window]) -> Window | None:
        criteria, window_id, pid = self._options.known
        if criteria != self._criteria:
            return None
        unlisted = Window(window_id, "(out of sight)", "", "", False, pid or None)
        listed = next((w for w in windows if (w.id, w.pid) == (window_id, unlisted.pid)), None)
        return listed or (unlisted if self._exists(unlisted) else None)

    def _at_the_pointer(self) -> str | None:
        x, y = self._pointer_on_screen()
        if not any(pane.on_screen.contains(Box(x, y)) for pane in self._layout().panes):
            raise InputError("The pointer is not on the target. Give a position to click at.")
        return self._in_the_way(x, y)

    def _wait_until_reachable(self, what: str, obstacle: Callable[[], str | None]) -> None:
        """Return once input would reach the target, raising it if that takes raising it."""
        deadline, asked = time.monotonic() + _PATIENCE, -math.inf
        while (cause := _cause(obstacle)) or time.monotonic() - asked < self._activation:
            if cause and time.monotonic() > deadline:
                raise _unreachable(what, cause)
            if cause and time.monotonic() - asked > 0.25:
                self._raise()
                asked = time.monotonic()
            time.sleep(0.005)

    def _input_layout(self) -> Layout:
        try:
            return self._layout()
        except CaptureException as error:
            raise InputError(str(error)) from None

    def current(self) -> Window | None:
        """The target, found again if it was closed and has been reopened."""
        if self._target.whole_screen or (self._window and self._exists(self._window)):
            return self._window
        was_open = self._window
        try:
            return self.attach()
        except CaptureException as error:
            self._window = was_open
            if was_open and not isinstance(error, AmbiguousTarget):
                raise CaptureException(
                    f"The target {was_open.title!r} was closed. {error}"
                ) from None
            raise

    def _press(self, name: str, switches: list[Switch]) -> None:
        self._held[name] = switches
        self._record_held()  # first, so that a kill at any moment leaves nothing unrecorded
        for switch in switches:
            self._send(switch, True)

    def _release(self, name: str) -> None:
        if (switches := self._held.get(name)) is not None:
            still_needed = [s for other, each in self._held.items() if other != name for s in each]
            for switch in reversed(switches):
                if switch not in still_needed:
                    self._send(switch, False)
            del self._held[name]  # only now, so that a release which failed is tried again
            self._record_held()

    def _record_held(self) -> None:
        if self._turns:
            self._turns.keep(bool(self._held))
        inputs = [switch for each in self._held.values() for switch in each]
        self._options.held_inputs.write(Held(self._target.device, self._display, inputs))


class AmbiguousTarget(CaptureException):
    pass


class Hidden(CaptureException):
    """The target is minimised or covered, which raising it may cure."""


def _cause(obstacle: Callable[[], str | None]) -> str | None:
    try:
        return obstacle()
    except Hidden as hidden:
        return str(hidden)
    except CaptureException as error:
        raise InputError(str(error)) from None


def _unreachable(what: str, cause: str | None) -> InputError:
    return InputError(
        f"{what} would not reach the target: {cause}. Close that or move it away, or use "
        "windows.private_display (Linux) or interaction PostMessage (Windows)."
    )


def despite_closing_windows[Seen](look: Callable[[], Seen], *closed: type[Exception]) -> Seen:
    """Look at the desktop again if a window closes as we look, which raises one of `closed`."""
    for _ in range(5):
        with contextlib.suppress(*closed):
            return look()
    raise CaptureException("Windows keep opening and closing. Let the desktop rest.")


def fits(wanted: str | Regex | None, value: str) -> bool:
    if isinstance(wanted, Regex):
        return bool(re.search(wanted.pattern, value, wanted.flags))
    return wanted in (None, value)


def _matches(target: Target, window: Window) -> bool:
    def program(name: str) -> str:
        return re.split(r"[\\/]", name)[-1].lower().removesuffix(".exe")

    return (
        fits(target.title, window.title)
        and fits(target.hwnd_class, window.window_class)
        and (not target.exe or program(window.exe) in map(program, target.exe))
    )


def _list(windows: list[Window]) -> str:
    more = f" and {len(windows) - 15} more" if len(windows) > 15 else ""
    return "; ".join(map(str, windows[:15])) + more or "none"
