"""Finding the program to launch by the config's `calculate_pc_exe_path`."""

import contextlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

import psutil

from ok_protocol.files import write_atomically
from ok_protocol.settings import Target
from ok_worker.devices.device import Device

log = logging.getLogger("ok")


class Launcher:
    """Keeps the path at which the target last ran, from which that function works."""

    def __init__(self, root: Path) -> None:
        self._root, self._path = root, root / "logs/runtime/target-program"

    def remember(self, target: Target, device: Callable[[], Device]) -> None:
        if target.calculate_pc_exe_path and (window := device().current()) and window.pid:
            with contextlib.suppress(OSError, psutil.Error):
                program = os.fsencode(psutil.Process(window.pid).exe())
                write_atomically(self._path, program, within=self._root)

    def command(self, target: Target) -> list[str]:
        """Empty if it is not known."""
        if not (target.calculate_pc_exe_path and target.start_exe):
            return []
        ran_at = os.fsdecode(self._path.read_bytes()) if self._path.exists() else None
        try:
            program = target.calculate_pc_exe_path(ran_at)
        except Exception as error:  # noqa: BLE001 (project code, which may not expect None)
            log.warning("calculate_pc_exe_path(%r) failed: %r", ran_at, error)
            return []
        return [str(program)] if program else []
