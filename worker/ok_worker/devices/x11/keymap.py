"""The keyboard layout: which key gives a symbol, and which keys are spare."""

import xcffib.xkb
import xcffib.xproto as xproto

from ok_worker.devices.desktop import Switch
from ok_worker.devices.keys import KEYS
from ok_worker.devices.x11.server import Server

_CORE_KEYBOARD = 0x100
_NUM_LOCK = xproto.ModMask._2


class Keymap:
    """The server's keyboard layout: which key and modifiers give a symbol."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._xkb = server.connection(xcffib.xkb.key)
        self._xkb.UseExtension(1, 0).reply()
        self._keys: dict[int, list[int]] = {}
        self.spare: list[int] = []

    def read(self) -> None:
        """Learn the layout as it is now; the user may switch it at any time."""
        first, last = self._server.setup.min_keycode, self._server.setup.max_keycode
        reply = self._server.core.GetKeyboardMapping(first, last - first + 1).reply()
        symbols, width = list(reply.keysyms), reply.keysyms_per_keycode
        rows = {first + n // width: symbols[n : n + width] for n in range(0, len(symbols), width)}
        self.spare = [code for code, row in rows.items() if code > 8 and not any(row)]
        self._keys = {}
        for code, row in rows.items():
            self._keys.setdefault(row[0], [code])
        shift = self._keys[KEYS["shift"].keysym]
        for code, row in rows.items():
            on_keypad = KEYS["num0"].keysym <= row[1] <= KEYS["num9"].keysym  # Num Lock gives those
            self._keys.setdefault(row[1], [code] if on_keypad else [*shift, code])

    def keycodes(self, keysym: int) -> list[int] | None:
        """Shift if the symbol needs it, then its key; None if the layout lacks it."""
        return self._keys.get(keysym)

    def lend(self, code: int, keysym: int) -> None:
        self._server.core.ChangeKeyboardMapping(1, code, 2, [keysym, keysym])

    def take_back(self, code: int) -> None:
        self.lend(code, 0)

    def plain(self) -> list[Switch]:
        """What to hold to suspend Caps Lock and any second layout, which change what keys type."""
        state = self._state()
        caps, group = state.lockedMods & xproto.ModMask.Lock, state.lockedGroup
        return [["locks", [xproto.ModMask.Lock, [0, 0], [caps, group]]]] if caps or group else []

    def digits_on_keypad(self, name: str) -> list[Switch]:
        """What to hold for `num7` to be a 7. Without Num Lock it is Home."""
        if not name.removeprefix("num").isdigit() or self._state().lockedMods & _NUM_LOCK:
            return []
        return [["locks", [_NUM_LOCK, [_NUM_LOCK, None], [0, None]]]]

    def lock(self, mask: int, modifiers: int, group: int | None) -> None:
        self._xkb.LatchLockState(
            _CORE_KEYBOARD, mask, modifiers, group is not None, group or 0, 0, False, 0
        )
        self._server.sync()

    def _state(self) -> xcffib.xkb.GetStateReply:
        return self._xkb.GetState(_CORE_KEYBOARD).reply()
