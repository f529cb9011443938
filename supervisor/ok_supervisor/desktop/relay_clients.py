"""Starting the log relays of a project's applications, and sending them the secrets to mask."""

import contextlib
import json
import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import anyio

from ok_protocol import masking
from ok_supervisor.project import Project
from ok_supervisor.system.children import start_detached

log = logging.getLogger(__name__)

_TIMEOUT_S = 5


class RelayClients:
    """Owns a connection to each relay of the project, whichever supervisor started it."""

    def __init__(self, project: Project) -> None:
        self._directory = project.runtime
        self._links: dict[Path, tuple[Any, int]] = {}  # with how many secrets each has received
        self._lock = anyio.Lock()

    async def start_relay(self, log_path: Path, environment: Mapping[str, str]) -> IO[bytes]:
        """Return a pipe into `log_path`, whose relay already has every known secret."""
        command = [sys.executable, "-P", "-m", "ok_supervisor.desktop.log_relay"]
        command += [str(log_path), str(self._directory)]
        (reader, writer), (status_reader, status_writer) = os.pipe(), os.pipe()
        with contextlib.ExitStack() as on_error, os.fdopen(status_reader, "rb") as status:
            pipe = on_error.enter_context(os.fdopen(writer, "wb"))
            with os.fdopen(reader, "rb"), os.fdopen(status_writer, "wb"):
                cwd = Path(log_path.anchor)  # subprocess reaps the process
                start_detached(
                    command, cwd=cwd, env=environment, stdin=reader, output=status_writer
                )
            if (line := await anyio.to_thread.run_sync(status.readline)) != b"ready\n":
                raise OSError(f"the log relay did not start: {line!r}")
            await self.share_secrets()
            on_error.pop_all()
        return pipe

    async def share_secrets(self) -> None:
        """Return once every relay masks all the secrets that this process knows."""
        async with self._lock:
            paths = list(self._directory.glob("ok-relay-*.json")) if masking.count_secrets() else []
            for path in {*paths, *self._links}:
                if self._links.get(path, (None, 0))[1] < masking.count_secrets():
                    with anyio.move_on_after(_TIMEOUT_S) as scope:
                        await anyio.to_thread.run_sync(
                            self._send_secrets, path, abandon_on_cancel=True
                        )
                    if scope.cancelled_caught:
                        log.error("The log relay %s did not answer in %d s", path, _TIMEOUT_S)

    def _send_secrets(self, path: Path) -> None:
        from multiprocessing import AuthenticationError, connection

        link, sent_count = self._links.pop(path, (None, 0))
        try:
            if not link:
                record = json.loads(path.read_bytes())
                link = connection.Client(record["address"], authkey=bytes.fromhex(record["key"]))
            values = masking.list_secrets()
            link.send_bytes(json.dumps(values[sent_count:]).encode())
            link.recv_bytes()
            self._links[path] = link, len(values)
        except OSError, EOFError, ValueError, AuthenticationError:  # the relay has exited
            with contextlib.suppress(OSError):
                path.unlink()
