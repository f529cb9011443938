"""Taking turns with other projects at one display's keyboard and mouse."""

import contextlib
import logging
import os
import re
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

log = logging.getLogger("ok")

_LINGER = 1.0  # so that a click, and the typing or the menu item after it, stay together
_FAIR_SHARE = 20.0  # after so long, a project that never pauses lets another in
_POLL = 0.01


class Turns:
    """A lock that every project on a display takes for its input, and keeps until it pauses."""

    def __init__(self, rest: Callable[[float], None]) -> None:
        import filelock  # slow to import, and not needed on a private display

        self._lock = filelock.FileLock(_lock_path(), thread_local=False)
        self._rest, self._guard = rest, threading.Lock()
        self._depth, self._holding = 0, False
        self._taken_at = self._used_at = 0.0

    @contextlib.contextmanager
    def taken(self) -> Iterator[None]:
        with self._guard:
            self._depth += 1
        try:
            if self._depth == 1:
                self._take()
            yield
        finally:
            with self._guard:
                self._depth, self._used_at = self._depth - 1, time.monotonic()

    def keep(self, holding: bool) -> None:
        """While a key or a button is down, the turn does not lapse."""
        self._holding, self._used_at = holding, time.monotonic()

    def give_up(self) -> None:
        with self._guard:
            self._lock.release()

    def _take(self) -> None:
        if self._lock.is_locked:
            if self._holding or time.monotonic() - self._taken_at < _FAIR_SHARE:
                return
            self.give_up()
            self._rest(5 * _POLL)
        for tries in range(sys.maxsize):
            with contextlib.suppress(TimeoutError):
                self._lock.acquire(blocking=False)
                break
            if tries == 100:
                log.info("Waiting for another project to finish with the keyboard and mouse")
            self._rest(_POLL)
        self._taken_at = taken_at = time.monotonic()
        threading.Thread(
            target=self._lapse, args=[taken_at], name="ok-runtime turn", daemon=True
        ).start()

    def _lapse(self, taken_at: float) -> None:
        while self._lock.is_locked and self._taken_at == taken_at:
            time.sleep(_LINGER / 4)
            with self._guard:
                idle = not (self._depth or self._holding)
                if idle and time.monotonic() - self._used_at > _LINGER:
                    self._lock.release()


def _lock_path() -> Path:
    if sys.platform == "win32":
        local = os.environ.get("LOCALAPPDATA") or tempfile.gettempdir()
        return Path(local, "ok-runtime", "desktop.lock")
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        # Not the temporary folder of the environment, which MCP clients change or leave out.
        display = re.sub(r"\W", "_", re.sub(r"\.\d+$", "", os.environ.get("DISPLAY", "")))
        return Path(f"/tmp/.ok-runtime-{os.getuid()}{display}.lock")
