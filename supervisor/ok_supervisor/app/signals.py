"""Making every request to end behave like Ctrl-C, so that each gets the same cleanup."""

import _thread
import contextlib
import signal
from collections.abc import Callable, Iterator
from types import FrameType

from ok_supervisor.system import native

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_ENDINGS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def end_on_signals() -> None:
    for ending in _ENDINGS:
        under_nohup = ending.name == "SIGHUP" and signal.getsignal(ending) == signal.SIG_IGN
        if not under_nohup:
            signal.signal(ending, _interrupt)
    native.on_console_close(_thread.interrupt_main)


@contextlib.contextmanager
def noting_signals(note: Callable[[], None]) -> Iterator[None]:
    """For a step that must not be cut short: a request to end only calls `note`."""
    ours = [ending for ending in _ENDINGS if signal.getsignal(ending) is _interrupt]
    for ending in ours:
        signal.signal(ending, lambda *_: note())
    try:
        yield
    finally:
        for ending in ours:
            signal.signal(ending, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    # Cleanup is bounded by its grace periods; a second signal would only cut it short.
    for ending in _ENDINGS:
        signal.signal(ending, lambda *_: None)
    raise KeyboardInterrupt
