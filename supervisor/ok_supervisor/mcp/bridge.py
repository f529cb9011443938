"""`ok mcp --stdio`: the same tools on standard input and output, done by the project's supervisor."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from ok_protocol.errors import Code, Refusal
from ok_supervisor.api.client import Client
from ok_supervisor.mcp.server import build_server
from ok_supervisor.operations.calls import CALL_LIMIT, too_slow
from ok_supervisor.project import Project
from ok_supervisor.system import native
from ok_supervisor.system.children import Started, start_detached

_START_TIMEOUT = 45


class Bridge:
    """Passes a stdio client's requests to the project's supervisor, starting one if need be."""

    def __init__(self, project: Project, idle_exit: float, port: int | None) -> None:
        self._project, self._idle_exit, self._port = project, idle_exit, port
        self._starting = threading.Lock()

    async def serve(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._keep_alive)
            await build_server(self._call).run_stdio_async(show_banner=False)
            group.cancel_scope.cancel()

    async def _call(self, tool: str, arguments: Mapping[str, Any]) -> Any:
        deadline = time.monotonic() + CALL_LIMIT

        with anyio.move_on_after(CALL_LIMIT + 2):
            # Found again for each call, since it may have been restarted.
            client = await anyio.to_thread.run_sync(self._supervisor, abandon_on_cancel=True)
            if (seconds := deadline - time.monotonic()) >= 1:
                call = partial(
                    client.call, "bridged", tool=tool, arguments=arguments, seconds=seconds
                )
                try:
                    return await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
                finally:
                    client.abort_call()  # if the MCP client cancelled, this stops the call's run
        raise too_slow(tool)

    async def _keep_alive(self) -> None:
        def ping() -> None:
            with contextlib.suppress(Refusal):
                if client := Client.find(self._project, patience=0):
                    client.call("ping")

        while True:
            await anyio.sleep(min(self._idle_exit / 4, 30))
            await anyio.to_thread.run_sync(ping, abandon_on_cancel=True)

    def _supervisor(self) -> Client:
        with self._starting:
            self._project.require_in_place()
            _require_own_connection(self._project)
            return Client.serving(self._project, patience=0) or self._start()

    def _start(self) -> Client:
        project = self._project
        command = [sys.executable, "-m", "ok", "mcp", "--idle-exit", str(self._idle_exit)]
        command += ["--for-bridge"]
        command += ["--config", project.config] if project.config else []
        command += ["--port", str(self._port)] if self._port is not None else []
        deadline = time.monotonic() + _START_TIMEOUT
        process: Started | None = None
        project.prepare()
        path = project.logs / "start.log"
        while time.monotonic() < deadline:
            if client := Client.serving(project, patience=0):
                return client
            if process is None or process.poll() is not None:
                said = path.read_text(errors="replace")[-2000:] if process else ""
                if process and not project.is_locked():  # else another bridge was first
                    raise Refusal(Code.NO_SUPERVISOR, f"The supervisor did not start. {said}")
                if not project.is_locked():
                    with path.open("wb") as output:
                        environment = native.desktop_environment() | os.environ
                        process = start_detached(
                            command, cwd=project.root, env=environment, output=output.fileno()
                        )
            time.sleep(0.05)
        raise Refusal(
            Code.NO_SUPERVISOR,
            f"No supervisor was ready within {_START_TIMEOUT} s. See `ok status` and {path}.",
        )


def _require_own_connection(project: Project) -> None:
    """A copy of a project has a copy of its `.mcp.json`, which still names the original."""
    with contextlib.suppress(OSError):
        here, file = Path.cwd(), ".mcp.json"
        is_project = any((here / name).exists() for name in ("src/config.py", "config.py"))
        same_file = (here / file).read_bytes() == (project.root / file).read_bytes()
        if is_project and same_file and not here.samefile(project.root):
            raise Refusal(
                Code.BAD_CONFIG,
                f"{here / file} was copied from {project.root}, and would drive that project. "
                "Delete it, run `ok init` in this folder, and connect again.",
            )
