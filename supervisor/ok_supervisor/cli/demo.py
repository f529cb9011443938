"""`ok demo`."""

import sys
import tempfile
from pathlib import Path

from ok_protocol.errors import Code, Refusal
from ok_supervisor.cli.common import FAILED, Folder


def demo(*, project: Folder = None) -> int:
    """Develop a task for a small bundled application over MCP, then run it on its own.

    Args:
        project: An empty or new folder for the demo's project. Default: a temporary one.
    """
    if project and project.exists() and not (project.is_dir() and not any(project.iterdir())):
        raise Refusal(Code.BAD_ARGUMENT, f"The demo needs an empty folder, and {project} is not.")
    from ok_supervisor.demo.tour import DemoFailed, tour

    try:
        tour((project or Path(tempfile.mkdtemp(prefix="ok-demo-"))).resolve())
    except DemoFailed as failure:
        print(f"The demo failed. {failure}", file=sys.stderr)
        return FAILED
    return 0
