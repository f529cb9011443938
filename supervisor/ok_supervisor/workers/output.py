"""Everything that a worker, or a process it started, writes to descriptors 1 and 2."""

import contextlib
import logging
import os
from collections.abc import Callable
from typing import IO

import anyio

from ok_protocol.messages import END_OF_OUTPUT

log = logging.getLogger(__name__)

_RECENT_BYTES = 16_384


class Output:
    """Carries what a worker prints to the logs."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.sink: Callable[[bytes], None] | None = None
        self.recent = b""
        self.total = 0
        self._pipe = pipe
        self._caught_up = anyio.Event()

    def direct(self, sink: Callable[[bytes], None] | None) -> None:
        """Send what comes next to `sink`, or else to the supervisor's own log."""
        self.sink = sink
        self._caught_up = anyio.Event()

    async def catch_up(self) -> None:
        """Wait until the worker's end-of-output mark, or the end of the pipe, has been read."""
        with anyio.move_on_after(1):
            await self._caught_up.wait()

    async def pump(self) -> None:
        await anyio.to_thread.run_sync(self._read, abandon_on_cancel=True)
        self._caught_up.set()

    def _read(self) -> None:
        held = b""
        with self._pipe, contextlib.suppress(anyio.RunFinishedError):
            while chunk := os.read(self._pipe.fileno(), 1 << 16):
                *finished, rest = (held + chunk).split(END_OF_OUTPUT)
                for part in finished:
                    self._deliver(part)
                    anyio.from_thread.run_sync(self._caught_up.set)
                start = rest.rfind(b"\0")  # the mark may straddle two reads
                held = (
                    rest[start:] if start >= 0 and END_OF_OUTPUT.startswith(rest[start:]) else b""
                )
                self._deliver(rest[: len(rest) - len(held)])

    def _deliver(self, data: bytes) -> None:
        if not data:
            return
        self.total += len(data)
        self.recent = (self.recent + data)[-_RECENT_BYTES:]
        if sink := self.sink:
            sink(data)
        else:
            log.info("worker: %s", data[:_RECENT_BYTES].decode(errors="replace").rstrip())
