"""Serving an ASGI application on IPv4 loopback."""

import contextlib
import errno
import socket
from collections.abc import Iterator

import anyio
import uvicorn
from anyio.abc import TaskStatus
from starlette.types import ASGIApp

from ok_protocol.errors import Code, Refusal


def listen(first_port: int) -> socket.socket:
    """Take the first free port from `first_port` up; 0 takes any."""
    for port in range(first_port, 65536):
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            reserved = getattr(error, "winerror", None) == 10013  # by Hyper-V, in whole ranges
            if error.errno != errno.EADDRINUSE and not (reserved and port):
                raise Refusal(
                    Code.PORT, f"Cannot listen on 127.0.0.1:{port}: {error}. Choose another --port."
                ) from None
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise Refusal(Code.PORT, f"Every port from {first_port} up is taken. Choose a lower --port.")


class HttpServer(uvicorn.Server):
    """Serves one ASGI application on a loopback socket."""

    def __init__(self, app: ASGIApp, listener: socket.socket) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=1,
        )
        super().__init__(config)
        self._listener = listener
        self._closing = anyio.Event()

    async def host(self, *, task_status: TaskStatus[None]) -> None:
        self._task_status = task_status
        await self.serve([self._listener])

    def close(self) -> None:
        self._closing.set()

    async def main_loop(self) -> None:
        # uvicorn's own loop wakes ten times a second to look for a request to stop.
        self._task_status.started()
        await self._closing.wait()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield
