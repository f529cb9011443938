"""Whose code a file holds. Both sides run on the same Python, and so agree."""

import os
import sysconfig
from importlib.util import find_spec

_spec = find_spec("ok_worker")
assert _spec and _spec.submodule_search_locations
WORKER = _spec.submodule_search_locations[0] + os.sep
_LIBRARIES = (sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_NOT_THE_PROJECT = (*_LIBRARIES, WORKER, "<")


def is_project_file(path: str) -> bool:
    installed = "site-packages" in path or "dist-packages" in path
    return not (installed or path.startswith(_NOT_THE_PROJECT))
