"""Where output goes: a run's own to the supervisor's pipe, and the rest to `logs/app.log`."""

import contextlib
import faulthandler
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ok_protocol.logs import FORMAT, MaskedLog
from ok_protocol.messages import END_OF_OUTPUT

_app_log = logging.getLogger("ok.output")


class _Route:
    """The state that the streams and the logging handler share."""

    pipe = 1  # a private copy of descriptor 1, which no task can close or redirect
    run_thread: int | None = None

    @classmethod
    def in_run(cls) -> bool:
        return threading.get_ident() == cls.run_thread

    @classmethod
    def send(cls, data: bytes) -> None:
        while data:
            data = data[os.write(cls.pipe, data) :]


class _Stream(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def fileno(self) -> int:
        return self._descriptor

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if _Route.in_run():
            _Route.send(bytes(data))
        elif text := bytes(data).decode(errors="replace").rstrip():
            _app_log.info("%s", text)
        return len(data)


class _RunHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if _Route.in_run():
            _Route.send(f"{FORMAT.format(record)}\n".encode(errors="backslashreplace"))


def take_over() -> None:
    """Make `input()` fail at once, and make a crash or a hang leave its stack in the pipe."""
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    _Route.pipe = os.dup(1)
    faulthandler.enable(_Route.pipe)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, _Route.pipe)
    logging.raiseExceptions = False  # a full disk must not fail a task
    logging.getLogger().setLevel(logging.INFO)
    _reset_logging()
    _reset_streams()


def dump_stack(*, after: float | None = None) -> None:
    """Write every thread's stack: now, or `after` some seconds unless this is called again."""
    if after:
        faulthandler.dump_traceback_later(after, file=_Route.pipe)
    else:
        faulthandler.dump_traceback(_Route.pipe)


def log_to(root: Path) -> logging.Handler:
    handler = MaskedLog(root / "logs" / "app.log", 10 << 20, backups=2)
    handler.setLevel(logging.INFO)
    _handlers.append(handler)
    _reset_logging()
    return handler


@contextlib.contextmanager
def to_run_log() -> Iterator[None]:
    """Send this thread's output to the run's log."""
    _Route.run_thread = threading.get_ident()
    _reset_logging()
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr, sys.__stdout__):
            with contextlib.suppress(Exception):  # the task may have closed or replaced it
                assert stream
                stream.flush()
        _reset_streams()
        _Route.run_thread = None
        _Route.send(END_OF_OUTPUT)


_handlers: list[logging.Handler] = [_RunHandler()]
_streams: dict[int, io.TextIOWrapper] = {}


def _reset_logging() -> None:
    """A project's own logging set-up removes our handlers and disables our loggers."""
    for handler in _handlers:
        logging.getLogger().addHandler(handler)
    for name in [
        name for name in logging.root.manager.loggerDict if name.partition(".")[0] == "ok"
    ]:
        logging.getLogger(name).disabled = False
    logging.getLogger("ok").setLevel(logging.DEBUG)


def _reset_streams() -> None:
    for descriptor in (1, 2):
        os.dup2(_Route.pipe, descriptor)
        try:
            _streams[descriptor].flush()
        except KeyError, ValueError:  # not made yet, or closed or detached by a task
            _streams[descriptor] = io.TextIOWrapper(
                _Stream(descriptor),  # type: ignore[arg-type]
                "utf-8",
                "backslashreplace",
                newline="\n",
                write_through=True,
            )
    sys.stdout, sys.stderr = _streams[1], _streams[2]
