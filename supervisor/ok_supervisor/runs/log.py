"""A run's `run.log`, which neither a flood nor a full disk can turn into a failure."""

import threading
from datetime import datetime
from pathlib import Path

from ok_protocol.masking import StreamMasker

MAX_BYTES = 10 << 20
_TAIL_BYTES = 256 << 10  # the end of a flooded log holds its traceback


class RunLog:
    """Owns one `run.log`, which it keeps masked and within its cap."""

    def __init__(self, path: Path) -> None:
        self.trouble: str | None = None
        self._file = path.open("ab", buffering=0)
        self._lock = threading.Lock()
        self._room = MAX_BYTES - _TAIL_BYTES - 1024
        self._masker = StreamMasker()
        self._overflow = 0
        self._tail = bytearray()

    def write(self, data: bytes) -> None:
        with self._lock:
            data = self._masker.feed(data)
            fits, rest = data[: self._room], data[self._room :]
            self._room -= len(fits)
            self._append(fits)
            if rest:
                if not self._overflow:
                    self._append(
                        b"\n[run.log is capped at 10 MB; its last lines follow at the end]\n"
                    )
                self._overflow += len(rest)
                self._tail += rest
                del self._tail[:-_TAIL_BYTES]

    def note(self, text: str) -> None:
        """Add a line of the supervisor's own."""
        stamp = datetime.now().isoformat(" ", "milliseconds")
        self.write(f"{stamp} supervisor: {text}\n".encode(errors="backslashreplace"))

    def close(self) -> None:
        with self._lock, self._file:
            if dropped := self._overflow - len(self._tail):
                self._append(f"[{dropped:,} bytes left out]\n".encode())
                self.trouble = f"run.log was capped at 10 MB; {dropped:,} bytes were left out."
            self._append(bytes(self._tail) + self._masker.finish())

    def _append(self, data: bytes) -> None:
        try:
            while data and not self._file.closed:
                data = data[self._file.write(data) :]
        except OSError as error:
            self.trouble = f"run.log is incomplete: {error}. Free some disk space."
