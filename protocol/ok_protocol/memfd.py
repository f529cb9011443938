"""`os.memfd_create` for a Python that was built without it, as conda's is."""

import ctypes
import os
import sys


def provide_memfd() -> None:
    """It goes into `os`, where mss looks for it. Without it a capture goes through a socket."""
    if sys.platform == "linux" and not hasattr(os, "memfd_create"):
        vars(os).update(memfd_create=_memfd_create, MFD_CLOEXEC=1)


def _memfd_create(name: str, flags: int = 1) -> int:
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), flags)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
