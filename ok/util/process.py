"""`is_admin`, where ok-script has it."""

import ctypes
import os
import sys


def is_admin() -> bool:
    """Whether this process is elevated, or root's."""
    if sys.platform == "win32":
        return bool(ctypes.windll.shell32.IsUserAnAdmin())
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        return os.geteuid() == 0
