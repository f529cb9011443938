"""Child processes. A `Child` cannot outlive the supervisor, and ends with all it started."""

import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import anyio

from ok_supervisor.system import native


class Child:
    """One process that we started, and all that it starts in its turn."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self._group = native.ProcessGroup()
        self._swept = False
        self.process = self._group.start(command, **options)

    def note_descendants(self) -> None:
        """Note the descendants now, while the child still links them to us."""
        self._group.note_descendants()

    def kill(self) -> None:
        if not self._swept:  # afterwards the process id may be someone else's
            self._group.note_descendants()
            self._group.kill()

    async def wait(self) -> int:
        """Wait for the child to end, then end whatever it left running. Returns its exit code."""
        code = await anyio.to_thread.run_sync(self.process.wait, abandon_on_cancel=True)
        self.kill()
        self._swept = True
        return code


class Started(Protocol):
    @property
    def pid(self) -> int: ...

    def poll(self) -> int | None: ...


def start_detached(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    stdin: int | None = None,
    output: int | None = None,
) -> Started:
    """Start a process that is meant to outlive us, our terminal's Ctrl-C and our MCP client."""
    with Path(os.devnull).open("r+b") as nothing:
        streams = [nothing.fileno() if each is None else each for each in (stdin, output, output)]
        return native.start_detached(command, cwd, env, streams)


def describe_exit(code: int) -> str:
    """How a process ended, with the likely cause."""
    if code >= 0xC0000000:
        return f"crashed in native code (Windows status 0x{code:08X})"
    if code >= 0:
        return f"exited with code {code}"
    name = signal.Signals(-code).name if -code in list(signal.Signals) else f"signal {-code}"
    hints = {
        "SIGKILL": " (by an operator, or for want of memory)",
        "SIGSEGV": " (a crash in native code)",
        "SIGABRT": " (native code gave up)",
    }
    return f"was killed by {name}{hints.get(name, '')}"
