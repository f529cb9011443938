"""Keeping the gestures of a task's threads apart, and knowing which task holds what down."""

import contextlib
import threading
from collections.abc import Callable, Iterator


class InputOrder:
    """One gesture at a time, whichever thread it comes from."""

    def __init__(self) -> None:
        self.held: dict[str, tuple[object, Callable[[], None]]] = {}  # its task, and its release
        self._lock = threading.Lock()
        self._sender: int | None = None

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        if self._sender == threading.get_ident():  # a gesture that is part of another
            yield
            return
        self._take()
        try:
            yield
        finally:
            self._give()

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Let other threads send, in the middle of a turn."""
        self._give()
        try:
            yield
        finally:
            self._take()

    def let_go(self, task: object = None) -> None:
        """Release what one task holds, or what all do."""
        with contextlib.ExitStack() as releases:  # each is tried, whatever the others raise
            for name, (holder, release) in list(self.held.items()):
                if task is None or holder is task:
                    del self.held[name]
                    releases.callback(release)

    def _take(self) -> None:
        self._lock.acquire()
        self._sender = threading.get_ident()

    def _give(self) -> None:
        self._sender = None
        self._lock.release()
