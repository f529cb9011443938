"""Starting a supervisor. What is slow begins at once, before the rest is even imported."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ok_protocol.environment import TOKEN_VARIABLE
from ok_protocol.errors import Code, Refusal
from ok_protocol.startup import importing
from ok_supervisor.app.options import ServeOptions
from ok_supervisor.project import Project
from ok_supervisor.workers.process import head_start

if TYPE_CHECKING:
    from ok_supervisor.app.hosting import Supervisor


@contextlib.contextmanager
def supervise(project: Project, options: ServeOptions) -> Iterator[Supervisor]:
    """Run a supervisor on a thread of its own, for as long as the block lasts."""
    if sys.platform not in ("linux", "win32"):
        system = "macOS" if sys.platform == "darwin" else sys.platform
        raise Refusal(
            Code.NO_DISPLAY,
            f"ok-runtime cannot capture or send input on {system}. "
            "Run it on Windows or Linux, in a virtual machine or container if need be. "
            "Tests on screenshots (ok.test) work here.",
        )
    mcp_token = os.environ.pop(TOKEN_VARIABLE, "").strip()  # or a task could print it into its log
    with head_start(project.root) as start, contextlib.ExitStack() as stack:
        with importing():
            from ok_supervisor.app.hosting import host

            supervisor = stack.enter_context(host(project, options, start, mcp_token))
        yield supervisor
