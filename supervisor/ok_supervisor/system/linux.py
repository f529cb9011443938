"""Linux's side of `system`. `windows.py` has the same names."""

import contextlib
import ctypes
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from ok_protocol.environment import SCREEN_VARIABLES

assert sys.platform != "win32"

import fcntl

_PR_SET_PDEATHSIG = 1
_SESSION = re.compile(
    r"DISPLAY|XAUTHORITY|WAYLAND_DISPLAY|DBUS_\w+|XDG_\w+|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR"
)
_F12, _CONTROLS, _SHIFTS = [0xFFC9], [0xFFE3, 0xFFE4], [0xFFE1, 0xFFE2]


class ProcessGroup:
    """A process group, and the descendants that were seen to have left it."""

    def __init__(self) -> None:
        self._members: list[psutil.Process] = []

    def start(self, command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

        def die_with_parent() -> None:
            # The signal is tied to the spawning thread: start children from the event loop.
            prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
            if os.getppid() != parent:
                os._exit(1)

        self._leader: subprocess.Popen[bytes] = subprocess.Popen(
            command, start_new_session=True, preexec_fn=die_with_parent, **options
        )
        return self._leader

    def note_descendants(self) -> None:
        if self._leader.returncode is None:
            with contextlib.suppress(psutil.Error):
                self._members += psutil.Process(self._leader.pid).children(recursive=True)

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._leader.pid, signal.SIGKILL)
        for member in self._members:
            with contextlib.suppress(psutil.Error):  # psutil spares a reused process id
                member.kill()


def start_detached(
    command: Sequence[str], cwd: Path, env: Mapping[str, str] | None, streams: Sequence[int]
) -> subprocess.Popen[bytes]:
    stdin, stdout, stderr = streams
    return subprocess.Popen(
        command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
    )


class RecordedProcess:
    """A process below an `exit_recorder`, which writes its exit code to `status_path`."""

    def __init__(self, pid: int, status_path: Path) -> None:
        self.pid, self._status_path = pid, status_path
        self._process: psutil.Process | None = None
        with contextlib.suppress(psutil.Error):
            self._process = psutil.Process(pid)

    def poll(self) -> int | None:
        if self._process and self._process.is_running():  # true of a zombie too
            return None
        with contextlib.suppress(OSError, ValueError):
            return int(json.loads(self._status_path.read_bytes()).get(str(self.pid), 0))
        return 0


attach_process = RecordedProcess


def start_application(
    command: Sequence[str], cwd: Path, env: Mapping[str, str], output: int, status_path: Path
) -> RecordedProcess:
    recorder = subprocess.Popen(  # subprocess reaps it
        [sys.executable, "-I", "-S", str(Path(__file__).with_name("exit_recorder.py"))],
        cwd="/",
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=output,
        start_new_session=True,
    )
    assert recorder.stdin and recorder.stdout
    with recorder.stdin:
        recorder.stdin.write(json.dumps([command, str(cwd), env, str(status_path)]).encode())
    with recorder.stdout:
        reply = json.loads(recorder.stdout.readline() or '"the launcher exited"')
    if isinstance(reply, str):
        raise OSError(reply)
    return RecordedProcess(reply, status_path)


def is_process_busy(pid: int) -> bool:
    """Return whether the process is runnable, or is exiting."""
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).status() not in (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED)
    return False


def desktop_environment() -> dict[str, str]:
    """What an application needs of the session, from the client that started us without it."""
    found: dict[str, str] = {}
    for parent in psutil.Process().parents()[:2]:  # the client, perhaps behind a launcher
        with contextlib.suppress(psutil.Error):
            found = {k: v for k, v in parent.environ().items() if _SESSION.fullmatch(k)} | found
    # Half of another display's variables would spoil the one that we were given.
    ours = SCREEN_VARIABLES if "DISPLAY" in os.environ else ()
    return {name: value for name, value in found.items() if name not in ours}


def keep_awake(awake: bool) -> None:
    """Nothing: a desktop counts our input as a person's, and a server does not sleep."""


def on_console_close(end: Callable[[], None]) -> None:
    """Nothing: closing a terminal sends SIGHUP, and waits for nobody."""


@contextlib.contextmanager
def project_lock(root: Path, runtime: Path, patience: float) -> Iterator[None]:
    """The lock is on the folder itself, since `git clean` may delete any file of ours."""
    folder, deadline = os.open(root, os.O_RDONLY), time.monotonic() + patience
    try:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() >= deadline:
                raise TimeoutError
            time.sleep(0.01)
        yield
    finally:
        os.close(folder)


def has_keyboard() -> bool:
    return bool(os.environ.get("DISPLAY"))


@contextlib.contextmanager
def hotkey_reader() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether Ctrl+Shift+F12 is down."""
    import xcffib
    import xcffib.xproto

    connection = xcffib.connect()
    try:
        setup = connection.get_setup()
        codes = range(setup.min_keycode, setup.max_keycode + 1)
        mapping = connection.core.GetKeyboardMapping(codes[0], len(codes)).reply()
        symbols = list(mapping.keysyms)[:: mapping.keysyms_per_keycode]
        chord = [
            [code for code, symbol in zip(codes, symbols, strict=True) if symbol in either]
            for either in (_F12, _CONTROLS, _SHIFTS)
        ]

        def pressed() -> bool:
            down = connection.core.QueryKeymap().reply().keys
            return all(any(down[code // 8] >> code % 8 & 1 for code in key) for key in chord)

        yield pressed
    finally:
        with contextlib.suppress(xcffib.XcffibException):
            connection.disconnect()
