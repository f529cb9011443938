"""Starting a process that outlives the job object which we are in.

Some MCP clients put their servers in a job that ends all its members when the client closes, and
that no member may leave. A new process takes its job from the parent that it is given, so it is
given one that is in none, and that has the same rights as we do.
"""

import contextlib
import ctypes
import msvcrt
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from ctypes import wintypes
from pathlib import Path
from typing import Any

assert sys.platform == "win32"

import psutil
import pywintypes
import win32api
import win32con
import win32event
import win32job
import win32process
import win32security as security

_RIGHTS = (
    win32con.PROCESS_CREATE_PROCESS
    | win32con.PROCESS_DUP_HANDLE
    | win32con.PROCESS_QUERY_INFORMATION
)
_PARENT_PROCESS, _HANDLE_LIST = 0x20000, 0x20002
_EXTENDED_STARTUP_INFO = 0x80000
_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_POINTER, _SIZE = ctypes.c_void_p, ctypes.c_size_t
_kernel32.UpdateProcThreadAttribute.argtypes = [
    _POINTER,
    wintypes.DWORD,
    _SIZE,
    _POINTER,
    _SIZE,
    _POINTER,
    _POINTER,
]


class _StartupInfo(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("names", _POINTER * 3),
        ("geometry", wintypes.DWORD * 7),
        ("flags", wintypes.DWORD),
        ("words", wintypes.WORD * 2),
        ("reserved", _POINTER),
        ("streams", wintypes.HANDLE * 3),
        ("attributes", _POINTER),
    )


class _ProcessInfo(ctypes.Structure):
    _fields_ = (("handles", wintypes.HANDLE * 2), ("ids", wintypes.DWORD * 2))


class Adopted:
    """A process that we started under another parent."""

    def __init__(self, handle: int, pid: int) -> None:
        self._handle, self.pid = pywintypes.HANDLE(handle), pid  # type: ignore[call-arg]

    def poll(self) -> int | None:
        if win32event.WaitForSingleObject(int(self._handle), 0):
            return None
        return win32process.GetExitCodeProcess(int(self._handle)) & 0xFFFFFFFF


def parent_outside() -> Any:
    """A handle to Explorer, or else to an ancestor of ours. None if we are in no job, or none fits."""
    us = win32api.GetCurrentProcess()
    if win32job.IsProcessInJob(us, None):  # type: ignore[arg-type]
        for pid in _candidates():
            with contextlib.suppress(pywintypes.error):
                process = win32api.OpenProcess(_RIGHTS, False, pid)
                in_a_job = win32job.IsProcessInJob(process, None)  # type: ignore[arg-type]
                if not in_a_job and _rights_of(process) == _rights_of(us):
                    return process
    return None


def _candidates() -> Iterator[int]:
    if shell := ctypes.windll.user32.GetShellWindow():
        yield win32process.GetWindowThreadProcessId(shell)[1]
    # One at a time: an error at a distant ancestor, whose pid may be reused, must not hide the others.
    with contextlib.suppress(psutil.Error):
        process = psutil.Process().parent()
        while process:
            yield process.pid
            process = process.parent()


def _rights_of(process: int) -> list[object]:
    token = security.OpenProcessToken(process, security.TOKEN_QUERY)
    kinds = security.TokenUser, security.TokenElevation, security.TokenIntegrityLevel
    return [
        security.IsTokenRestricted(token),
        *(security.GetTokenInformation(token, k) for k in kinds),
    ]


def start_under(
    parent: Any,
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str] | None,
    streams: Sequence[int],
    flags: int,
) -> Adopted:
    """`streams` are three file descriptors, or none. The process gets them from its parent."""
    us, same = win32api.GetCurrentProcess(), win32con.DUPLICATE_SAME_ACCESS
    lent = (wintypes.HANDLE * len(streams))()
    try:
        for n, stream in enumerate(streams):
            copy: Any = win32api.DuplicateHandle(
                us, msvcrt.get_osfhandle(stream), parent, 0, True, same
            )
            lent[n] = copy.Detach()
        values: dict[int, Any] = {_PARENT_PROCESS: wintypes.HANDLE(int(parent))}
        with _attributes(values | ({_HANDLE_LIST: lent} if streams else {})) as attributes:
            startup, started = _StartupInfo(size=ctypes.sizeof(_StartupInfo)), _ProcessInfo()
            startup.attributes = ctypes.addressof(attributes)
            if streams:
                startup.flags, startup.streams[:] = win32con.STARTF_USESTDHANDLES, lent[:]
            variables = sorted((env or os.environ).items(), key=lambda pair: pair[0].upper())
            if not _kernel32.CreateProcessW(
                None,
                ctypes.create_unicode_buffer(subprocess.list2cmdline(command)),
                None,
                None,
                bool(streams),
                flags | _EXTENDED_STARTUP_INFO | win32con.CREATE_UNICODE_ENVIRONMENT,
                ctypes.create_unicode_buffer("".join(f"{k}={v}\0" for k, v in variables)),
                str(cwd),
                ctypes.byref(startup),
                ctypes.byref(started),
            ):
                raise ctypes.WinError(ctypes.get_last_error())
    finally:
        for handle in filter(None, lent):  # this moves it back to us, where it is dropped
            win32api.DuplicateHandle(
                parent, handle, us, 0, False, same | win32con.DUPLICATE_CLOSE_SOURCE
            )
    win32api.CloseHandle(started.handles[1])
    return Adopted(started.handles[0], started.ids[0])


@contextlib.contextmanager
def _attributes(values: Mapping[int, Any]) -> Iterator[Any]:
    size = _SIZE()
    _kernel32.InitializeProcThreadAttributeList(None, len(values), 0, ctypes.byref(size))
    memory = ctypes.create_string_buffer(size.value)
    _kernel32.InitializeProcThreadAttributeList(memory, len(values), 0, ctypes.byref(size))
    try:
        for kind, value in values.items():
            arguments = kind, ctypes.byref(value), ctypes.sizeof(value)
            if not _kernel32.UpdateProcThreadAttribute(memory, 0, *arguments, None, None):
                raise ctypes.WinError(ctypes.get_last_error())
        yield memory
    finally:
        _kernel32.DeleteProcThreadAttributeList(memory)
