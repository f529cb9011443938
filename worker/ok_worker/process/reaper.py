"""On Linux, a small parent for the worker, which ends whatever a task started when the worker ends.

A parent-death signal reaches one process only. This one adopts every orphan below it, so that none
outlives a supervisor that was killed. On Windows a job object does the same.
"""

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

assert sys.platform == "linux"

_SET_DEATH_SIGNAL, _SET_DUMPABLE, _SET_SUBREAPER = 1, 4, 36


def fork_under_reaper() -> None:
    """Returns in the child. Call it before any thread starts, or any large import."""
    prctl, reaper = ctypes.CDLL(None).prctl, os.getpid()
    awaited = {signal.SIGCHLD, signal.SIGTERM}
    prctl(_SET_SUBREAPER, 1)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    if not (worker := os.fork()):
        prctl(_SET_DEATH_SIGNAL, int(signal.SIGKILL))
        if os.getppid() != reaper:
            os._exit(1)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return
    prctl(_SET_DEATH_SIGNAL, int(signal.SIGTERM))
    prctl(_SET_DUMPABLE, 0)  # it repeats the worker's crash, and one core dump is enough
    code = -signal.SIGKILL
    while signal.sigwait(awaited) == signal.SIGCHLD:
        if worker in (ended := _reap()):
            code = os.waitstatus_to_exitcode(ended[worker])
            break
    _end_descendants()
    _exit_as(code)


def _reap() -> dict[int, int]:
    ended = {}
    with contextlib.suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = child[1]
    return ended


def _end_descendants() -> None:
    """Each child that dies leaves its own children to us, until there are none."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)  # raises once there is no child, which spares the search
            killed = [child for child in _children() if _kill(child)]
            if not killed:
                return
            os.waitpid(killed[0], 0)


def _children() -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(stat.parent.name))
    return children


def _kill(child: int) -> bool:
    with contextlib.suppress(PermissionError):  # one that became another user's
        os.kill(child, signal.SIGKILL)
        return True
    return False


def _exit_as(code: int) -> NoReturn:
    if code < 0:
        with contextlib.suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        os.kill(os.getpid(), -code)
    os._exit(code)
