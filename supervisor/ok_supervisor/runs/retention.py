"""Removing expired runs, observations and caches, and nothing else."""

import contextlib
import logging
import re
import shutil
import time
from pathlib import Path

from ok_supervisor.runs.store import read_record

log = logging.getLogger(__name__)

_OBSERVATION = re.compile(r"\d{8}-\d{6}-\d{6}(-crop)?\.png")


class Retention:
    """Knows when the runs' folder was last swept, and sweeps it."""

    def __init__(self) -> None:
        self._swept_at: float | None = None

    def due(self) -> bool:
        """True at the first call, and then once an hour."""
        if self._swept_at is not None and time.monotonic() - self._swept_at < 3600:
            return False
        self._swept_at = time.monotonic()
        return True

    def sweep(self, directory: Path, days: float, *caches: Path) -> None:
        cutoff = time.time() - days * 86400
        for cache in caches:
            with contextlib.suppress(OSError):
                if cache.stat().st_mtime < cutoff:
                    cache.unlink()
        for folder in _entries(directory):
            record = read_record(folder)
            finished = record.finished_at if record and record.state.terminal else None
            if finished and finished.timestamp() < cutoff and not _is_link(folder):
                _remove_run(folder)
        observations = directory / "observations"
        for image in [] if _is_link(observations) else _entries(observations):
            with contextlib.suppress(OSError):
                ours = _OBSERVATION.fullmatch(image.name) and not image.is_symlink()
                if ours and image.stat().st_mtime < cutoff:
                    image.unlink()


def _entries(folder: Path) -> list[Path]:
    return list(folder.iterdir()) if folder.is_dir() else []


def _is_link(path: Path) -> bool:
    """True for a symbolic link, and for a Windows junction too."""
    return path.resolve() != path.parent.resolve() / path.name


def _remove_run(folder: Path) -> None:
    try:
        # status.json goes last: if a file is in use, the next sweep still knows this for a run.
        for entry in sorted(folder.iterdir(), key=lambda path: path.name == "status.json"):
            if entry.is_dir() and not _is_link(entry):
                shutil.rmtree(entry)
            else:
                entry.unlink()
        folder.rmdir()
    except OSError as error:
        log.warning("Cannot remove the expired run %s: %s", folder, error)
