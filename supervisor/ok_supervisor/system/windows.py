"""Windows' side of `system`. `linux.py` has the same names."""

import contextlib
import ctypes
import os
import re
import shutil
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import psutil

assert sys.platform == "win32"

import _winapi

import win32api
import win32con
import win32job
import win32security as security

from ok_supervisor.system.windows_jobs import Adopted, parent_outside, start_under

_ELEVATION_REQUIRED = 740
_STAY_AWAKE, _CONTINUOUS = 0x3, 0x80000000  # the system and the display
_INTERPRETER = re.compile(r"py|python[\d.]*|java|node")  # console programs that run windowed ones
_SHELL_EXECUTE = "import os, sys; os.startfile(sys.argv[1], arguments=sys.argv[2])"


class ProcessGroup:
    """A job object. Windows ends its members when the supervisor's handle closes."""

    def __init__(self) -> None:
        self._job = cast(Any, win32job).CreateJobObject(None, "")
        kind = win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(self._job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(self._job, kind, limits)

    def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        # Suspended, so that nothing it starts escapes before it has joined the job.
        flags = win32con.CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW
        process = subprocess.Popen(command, creationflags=flags, **options)
        rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
        win32job.AssignProcessToJobObject(
            self._job, win32api.OpenProcess(rights, False, process.pid)
        )
        psutil.Process(process.pid).resume()
        return process

    def note_descendants(self) -> None:
        """The job object already knows its members."""

    def kill(self) -> None:
        win32job.TerminateJobObject(self._job, 1)


def start_detached(
    command: Sequence[str], cwd: Path, env: Mapping[str, str] | None, streams: Sequence[int]
) -> Adopted | subprocess.Popen[bytes]:
    """With no streams, it gets a console window of its own."""
    flags = subprocess.CREATE_NO_WINDOW if streams else subprocess.CREATE_NEW_CONSOLE
    if parent := parent_outside():
        return start_under(parent, command, cwd, env, streams, flags)
    stdin, stdout, stderr = streams or (None, None, None)
    return subprocess.Popen(
        command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, creationflags=flags
    )


def attach_process(pid: int, status_path: Path) -> Adopted:
    """Hold a handle to a running process, which gives its exit code. It needs no `status_path`."""
    rights = win32con.SYNCHRONIZE | win32con.PROCESS_QUERY_LIMITED_INFORMATION
    return Adopted(_winapi.OpenProcess(rights, False, pid), pid)


def is_process_busy(pid: int) -> bool:
    """Return False: Windows has no cheap way to tell."""
    return False


def start_application(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], output: int, status_path: Path
) -> Adopted | subprocess.Popen[bytes]:
    """Start it as the desktop would: `command` may name a shortcut or a URL."""
    with Path(os.devnull).open("rb") as null:
        return _start_program(command, cwd, env, [null.fileno(), output, output])


def _start_program(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], streams: Sequence[int]
) -> Adopted | subprocess.Popen[bytes]:
    name, *arguments = command
    found = str(cwd / name) if (cwd / name).is_file() else shutil.which(name)
    if found and Path(name).is_absolute() and not arguments:
        cwd = Path(found).parent  # a game looks for its files there
    if (
        found
        and (program := Path(found)).suffix.lower() == ".exe"
        and program.stem.lower() != "explorer"
    ):
        wants_console = _is_for_a_console(program) and not _INTERPRETER.fullmatch(
            program.stem.lower()
        )
        try:
            return start_detached([found, *arguments], cwd, env, [] if wants_console else streams)
        except OSError as error:
            if error.winerror != _ELEVATION_REQUIRED:
                raise
    # Let the shell open anything else. This also hides the exit code of Explorer, which is 1 on success.
    opener = [sys.executable, "-I", "-S", "-c", _SHELL_EXECUTE, found or name]
    return start_detached([*opener, subprocess.list2cmdline(arguments)], cwd, env, streams)


def _is_for_a_console(program: Path) -> bool:
    with contextlib.suppress(OSError, struct.error), program.open("rb") as file:
        header = file.read(4096)
        (start,) = struct.unpack_from("<I", header, 0x3C)
        return struct.unpack_from("<H", header, start + 0x5C) == (3,)  # its subsystem
    return False


def desktop_environment() -> dict[str, str]:
    """The variables that the user's programs get, of which an MCP client passes on only some."""
    import win32profile

    token = security.OpenProcessToken(
        win32api.GetCurrentProcess(), security.TOKEN_QUERY | security.TOKEN_DUPLICATE
    )
    block = cast(Any, win32profile).CreateEnvironmentBlock(token, False)
    return {name.upper(): value for name, value in block.items()}


def keep_awake(awake: bool) -> None:
    """It holds for the calling thread, so call it from one only."""
    ctypes.windll.kernel32.SetThreadExecutionState(
        ctypes.c_uint32(_CONTINUOUS | _STAY_AWAKE * awake)
    )


def on_console_close(end: Callable[[], None]) -> None:
    """Windows ends the process as soon as its handler returns, and at the latest after 5 s."""

    def handler(event: int) -> bool:
        if event >= win32con.CTRL_CLOSE_EVENT:  # or logging off, or shutting down
            end()
            time.sleep(60)
        return False

    win32api.SetConsoleCtrlHandler(handler, True)


@contextlib.contextmanager
def project_lock(root: Path, runtime: Path, patience: float) -> Iterator[None]:
    """A lock file serves here, since one that is open cannot be deleted."""
    import filelock

    lock = filelock.FileLock(runtime / "supervisor.lock", timeout=patience)
    with lock if runtime.is_dir() else contextlib.nullcontext():
        yield


def has_keyboard() -> bool:
    return True


@contextlib.contextmanager
def hotkey_reader() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether Ctrl+Shift+F12 is down."""
    keys = (win32con.VK_F12, win32con.VK_CONTROL, win32con.VK_SHIFT)
    yield lambda: all(win32api.GetAsyncKeyState(key) & 0x8000 for key in keys)
