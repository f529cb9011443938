"""Noticing that a launched application, or the private display, has died during an attempt."""

import time
from dataclasses import dataclass
from pathlib import Path

import anyio

from ok_supervisor.system import native
from ok_supervisor.system.children import Started, describe_exit

# An attempt may end right after the input that crashes the application. These bound the wait for it
# to process that input: from the least to the most seconds after the input, while it is busy.
_MIN_INPUT_AGE_S, _MAX_INPUT_AGE_S = 0.05, 0.5
_POLL_INTERVAL_S = 0.005


@dataclass(frozen=True)
class _WatchedProcess:
    target_name: str
    process: Started
    log_path: Path


class CrashDetector:
    """Owns the list of processes that must not crash during the current attempt."""

    def __init__(self) -> None:
        self._watched: list[_WatchedProcess] = []

    def watch_process(self, target_name: str, process: Started, log_path: Path) -> None:
        self._watched.append(_WatchedProcess(target_name, process, log_path))

    def release_target(self, target_name: str) -> None:
        """Expect the target to exit, as it is being closed on purpose. An earlier crash still counts."""
        self._watched = [
            watched
            for watched in self._watched
            if watched.target_name != target_name or watched.process.poll()
        ]

    def clear(self) -> None:
        self._watched = []

    async def find_crash(self, last_input_time: float) -> str | None:
        """Return a description of the first crash, or None."""
        while self._watched and 0 <= (age := time.time() - last_input_time) < _MAX_INPUT_AGE_S:
            is_busy = any(native.is_process_busy(w.process.pid) for w in self._watched)
            if age >= _MIN_INPUT_AGE_S and not is_busy:
                break
            await anyio.sleep(_POLL_INTERVAL_S)
        return self.take_crash("during the run")

    def take_crash(self, period: str) -> str | None:
        """Describe a crash that has happened in `period`, and stop watching that process."""
        for watched in self._watched:
            if code := watched.process.poll():
                self._watched.remove(watched)
                return (
                    f"The application of the target {watched.target_name!r} {describe_exit(code)} "
                    f"{period}, so its work may be lost. See {watched.log_path}."
                )
        return None
