"""Lending spare keys to the symbols that the layout lacks."""

from collections.abc import Callable, Sequence

from ok_worker.devices.desktop import Switch
from ok_worker.devices.x11.keymap import Keymap
from ok_worker.errors import InputError


class SpareKeys:
    """Owns the loans. It takes a key back only once the application has read it."""

    def __init__(
        self,
        keymap: Keymap,
        press: Callable[[str, list[Switch]], None],
        release: Callable[[str], None],
        wait_for_application: Callable[[], None],
    ) -> None:
        """A loan is held like a key, so that it is undone after a kill."""
        self._keymap, self._press, self._release = keymap, press, release
        self._wait_for_application = wait_for_application
        self._lent: dict[int, int] = {}  # keycodes, by the symbol that they now give

    def switches(self, keysym: int, coming: Sequence[int] = ()) -> list[Switch]:
        """What to press for a symbol. If it needs a loan, those that are `coming` get theirs too."""
        keymap = self._keymap
        if not (keymap.keycodes(keysym) or keysym in self._lent):
            if coming or not set(keymap.spare) - {*self._lent.values()}:
                self.take_back()
                keymap.read()
            free = [code for code in keymap.spare if code not in self._lent.values()]
            if not free:
                raise InputError(
                    "The keyboard layout lacks a character, and has no spare key for it."
                )
            lacking = dict.fromkeys(each for each in (keysym, *coming) if not keymap.keycodes(each))
            for each, code in zip(lacking, free, strict=False):
                self._lent[each] = code
                self._press(f"lent {code}", [["lent", code]])
                keymap.lend(code, each)
            self._wait_for_application()  # Xlib loses changes that come while it is reading keys
        return [["key", code] for code in keymap.keycodes(keysym) or [self._lent[keysym]]]

    def take_back(self) -> None:
        if self._lent:
            lent, self._lent = self._lent, {}
            try:
                self._wait_for_application()  # it looks a key up only when it gets to the event
            finally:
                for code in lent.values():
                    self._release(f"lent {code}")
