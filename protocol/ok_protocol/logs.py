"""The log files that outlast a run."""

import logging
import logging.handlers
from pathlib import Path

from ok_protocol.masking import mask


class _Masking(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask(super().format(record))


FORMAT = _Masking("%(asctime)s %(levelname)s %(name)s: %(message)s")


class MaskedLog(logging.handlers.RotatingFileHandler):
    """A log of limited size with no secret in it, which starts again if someone deletes it."""

    def __init__(self, path: Path, limit: int, backups: int) -> None:
        super().__init__(path, "a", limit, backups, "utf-8", delay=True, errors="backslashreplace")
        self.setFormatter(FORMAT)

    def emit(self, record: logging.LogRecord) -> None:
        if self.stream and not Path(self.baseFilename).exists():
            self.stream.close()
            self.stream = None
        super().emit(record)
