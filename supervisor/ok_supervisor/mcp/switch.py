"""Turning the MCP server, and its connection records, on and off."""

import contextlib
import importlib
import os
import secrets
from functools import partial
from pathlib import Path
from types import ModuleType

import anyio
import psutil
from anyio.abc import TaskGroup

from ok_protocol.errors import Code, Refusal
from ok_supervisor.api.guard import Guard
from ok_supervisor.api.http import HttpServer, listen
from ok_supervisor.api.records import Record, describe_server, write_private
from ok_supervisor.core.core import Core
from ok_supervisor.mcp.cancellation import CancellationMiddleware
from ok_supervisor.operations.calls import dispatcher, in_time
from ok_supervisor.operations.tools import Tools


def import_server() -> ModuleType:
    """fastmcp is slow to import, so that is done only to serve MCP, and off the event loop."""
    return importlib.import_module("ok_supervisor.mcp.server")


class McpSwitch:
    """Owns the MCP server, which can be switched on and off while the supervisor runs."""

    def __init__(self, core: Core, servers: TaskGroup, token: str, port: int | None) -> None:
        self.url: str | None = None
        self.record_path: Path | None = None
        self.error: str | None = None  # of the last try to turn it on
        self.call = dispatcher([Tools(core)], core.note_call)
        self._port = port
        self._core, self._servers, self._token = core, servers, token
        self._server: HttpServer | None = None
        self._record: Record = {}
        self._switching = anyio.Lock()

    async def turn_on(self) -> None:
        async with self._switching:
            self.error = None
            try:
                if not self._server:
                    await self._start(
                        self._core.state.settings.mcp.port if self._port is None else self._port
                    )
            except Refusal as refusal:
                self.error = refusal.message
                raise

    def turn_off(self) -> None:
        if self._server and self.record_path:
            with contextlib.suppress(OSError):
                self.record_path.unlink()
            self._server.close()
        self._server = self.url = self.record_path = self.error = None
        self._core.exit_after_task.allowed = True

    async def _start(self, port: int) -> None:
        core = self._core
        try:
            module = await anyio.to_thread.run_sync(import_server)
        except ImportError as error:
            raise Refusal(
                Code.BAD_CONFIG, f"MCP cannot start: {error}. Reinstall the project's packages."
            ) from None
        token = self._token or secrets.token_urlsafe(32)
        # Stateless, because a session id from before a restart stalls some clients.
        app = module.build_server(partial(in_time, self.call)).http_app("/mcp", stateless_http=True)
        listener = listen(port)
        port = listener.getsockname()[1]
        server = HttpServer(Guard(CancellationMiddleware(app), port, token), listener)
        await self._servers.start(server.host)
        self._server, self.url = server, f"http://127.0.0.1:{port}/mcp"
        core.exit_after_task.allowed = False
        self.record_path = core.artifacts / "connections" / f"{os.getpid()}-{port}.json"
        self._record = describe_server(self.url, token, core.project.root)
        try:
            self._write_records()
        except OSError as error:
            self.turn_off()
            raise Refusal(Code.STORAGE, f"Cannot write the connection record: {error}") from None

    def keep_records(self) -> None:
        """Write them again if they were deleted, or if a step of the clock has moved our start."""
        if self.record_path:
            started = psutil.Process().create_time()
            moved = abs(started - self._record["process_start_time"]) > 1
            if moved or not self.record_path.exists():
                self._record["process_start_time"] = started
                self._write_records()

    def _write_records(self) -> None:
        assert self.record_path
        for path in (self._core.artifacts / "connection.json", self.record_path):
            write_private(path, self._record, self._core.project.root)
