"""The hotkey with which a person takes their desktop back, however stuck the task is.

The keys are polled and not registered: so they work with whatever other keys the task holds down,
while a menu has grabbed the keyboard, and for several projects at once.
"""

import logging
import threading
import time
from collections.abc import Callable

import anyio

from ok_supervisor.system import native

log = logging.getLogger(__name__)

HOTKEY = "Ctrl+Shift+F12"
_POLL = 0.02


class HotkeyWatcher:
    """Owns the thread that polls the keys. While it is armed, a press calls back on the event loop."""

    def __init__(self, on_pressed: Callable[[], object]) -> None:
        self._on_pressed = on_pressed
        self._armed = threading.Event()
        self._token = anyio.lowlevel.current_token()
        if native.has_keyboard():
            threading.Thread(target=self._watch, name="hotkey", daemon=True).start()

    def arm(self, armed: bool) -> None:
        self._armed.set() if armed else self._armed.clear()

    def close(self) -> None:
        self.arm(False)

    def _watch(self) -> None:
        try:
            self._armed.wait()
            with native.hotkey_reader() as pressed:
                while self._armed.wait():
                    time.sleep(_POLL)
                    if self._armed.is_set() and pressed():
                        anyio.from_thread.run_sync(self._on_pressed, token=self._token)
                        while pressed():
                            time.sleep(_POLL)
        except Exception as error:  # noqa: BLE001 (the display, or its library, is not there)
            log.warning("%s cannot be watched: %r", HOTKEY, error)
