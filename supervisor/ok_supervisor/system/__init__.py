"""What differs between Linux and Windows: child processes, locks, the hotkey and the keyring."""

import sys

if sys.platform == "win32":
    from ok_supervisor.system import windows as native
else:
    from ok_supervisor.system import linux as native

__all__ = ["native"]
