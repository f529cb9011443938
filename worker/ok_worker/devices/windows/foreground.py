"""Input through the real mouse and keyboard, to the window in front."""

import contextlib
import sys

assert sys.platform == "win32"

import win32api
import win32con
import win32gui

from ok_worker.box import Box
from ok_worker.devices.desktop import Switch
from ok_worker.devices.device import Window
from ok_worker.devices.windows import sendinput, system
from ok_worker.devices.windows.input_method import InputMethod
from ok_worker.devices.windows.window_order import name_of
from ok_worker.errors import CaptureException, DisplayError, InputError


class ForegroundInput(InputMethod):
    """Real mouse and keyboard input, which goes to whatever is in front."""

    def bring_up(self, window: Window) -> None:
        if win32gui.IsIconic(window.id):
            system.user32.ShowWindowAsync(window.id, win32con.SW_RESTORE)
        with contextlib.suppress(InputError, system.WinError):
            sendinput.nudge()
            system.user32.SetForegroundWindow(system.user32.GetLastActivePopup(window.id))
            keep = win32con.SWP_NOMOVE | win32con.SWP_NOSIZE | win32con.SWP_ASYNCWINDOWPOS
            win32gui.SetWindowPos(window.id, win32con.HWND_TOP, 0, 0, 0, 0, keep)

    def in_the_way(self, x: int, y: int) -> str | None:
        if not system.on_a_monitor(Box(x, y)):
            raise CaptureException(f"That point of the target is off the screen, at ({x}, {y}).")
        return self._obstacle(
            system.top_level(win32gui.WindowFromPoint((x, y))), "covers that point"
        )

    def has_the_keys(self) -> str | None:
        return self._obstacle(win32gui.GetForegroundWindow(), "has the keyboard focus")

    def pointer(self) -> tuple[int, int]:
        try:
            x, y = win32api.GetCursorPos()
        except system.WinError:
            raise DisplayError(system.LOCKED) from None
        return x, y

    def move(self, x: int, y: int) -> None:
        window = self._layout().panes[0].window
        sendinput.move(x, y, system.window_place(window) if window else None)

    def turn_wheel(self, notches: int) -> None:
        sendinput.wheel(notches)

    def button_switch(self, name: str) -> Switch:
        swapped = win32api.GetSystemMetrics(win32con.SM_SWAPBUTTON)
        return ["button", {"left": "right", "right": "left"}.get(name, name) if swapped else name]

    def character_switch(self, character: str) -> Switch:
        return ["character", character]

    def _obstacle(self, receiver: int, does: str) -> str | None:
        own = [pane.window for pane in self._layout().panes]
        if system.desktop_is_locked():
            raise DisplayError(system.LOCKED)
        if own != [0] and receiver not in own:  # 0 is the whole screen
            return f"{name_of(receiver)} {does}"
        return self._unreachable(receiver) if receiver else None
