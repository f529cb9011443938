"""Starting a worker's process. This imports little, so that the first one can start early."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ok_protocol.shared_state import SharedState
from ok_supervisor.system.children import Child


def worker_command(module: str) -> list[str]:
    # -P: a project file named like a library must not shadow it while the worker starts.
    return [sys.executable, "-P", "-X", "utf8", "-m", module]


def build_worker_environment() -> dict[str, str]:
    """Return our environment without PYTHONOPTIMIZE, which would remove a task's `assert`s."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONOPTIMIZE"}


def start_worker(root: Path, shared: SharedState) -> Child:
    """The process imports its libraries, and then waits for a `Welcome` on its input."""
    return Child(
        worker_command("ok_worker"),
        cwd=root,
        env=build_worker_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[] if sys.platform == "win32" else [int(shared.name)],
    )


class HeadStart(NamedTuple):
    shared: SharedState
    worker: Child | None


@contextlib.contextmanager
def head_start(root: Path) -> Iterator[HeadStart]:
    """Start the first worker now, to do its imports while the supervisor does its own."""
    shared, worker = SharedState.create(), None
    with contextlib.suppress(OSError):  # the pool tries again, and reports it
        worker = start_worker(root, shared)
    try:
        yield HeadStart(shared, worker)
    finally:
        if worker:
            worker.kill()
            worker.process.wait()
