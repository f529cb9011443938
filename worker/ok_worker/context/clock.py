"""Time as a task meets it: real in a run, and pretend in tests and replays."""

import threading
import time


class Clock:
    def now(self) -> float:
        return time.perf_counter()

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        """Sleep for up to `seconds`, and less if `wake` is set."""
        if wake and seconds > 0.03:  # an Event is coarser than sleep on Windows
            wake.wait(seconds - 0.016)
        else:
            time.sleep(seconds)


class PretendClock(Clock):
    """Time that passes only when it is waited for."""

    def __init__(self) -> None:
        self._now = 0.0

    def now(self) -> float:
        return self._now

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        self._now += seconds
