"""The supervisor's end of the ZeroMQ link."""

import logging
from collections.abc import Callable
from typing import cast

import anyio
import zmq
from pydantic import ValidationError

from ok_protocol.messages import MAX_MESSAGE_BYTES, TO_SUPERVISOR, Message, ToSupervisor, encode

log = logging.getLogger(__name__)


class WorkerLink:
    """A ROUTER socket. A worker's routing id is its secret; other peers are never answered."""

    def __init__(self) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.ROUTER)
        self._socket.maxmsgsize = MAX_MESSAGE_BYTES
        self._socket.bind("tcp://127.0.0.1:*")
        self.endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._admitted: dict[tuple[bytes, ...], Callable[[ToSupervisor], None]] = {}

    def admit(self, secret: str, generation: int, receive: Callable[[ToSupervisor], None]) -> None:
        self._admitted[secret.encode(), str(generation).encode()] = receive

    def dismiss(self, secret: str, generation: int) -> None:
        self._drain()
        del self._admitted[secret.encode(), str(generation).encode()]

    def send(self, secret: str, generation: int, message: Message) -> None:
        self._socket.send_multipart([secret.encode(), *encode(generation, message)])
        self._drain()  # the descriptor is edge-triggered, and a send can swallow the edge

    async def listen(self) -> None:
        try:
            while True:
                self._drain()
                await anyio.wait_readable(self._socket.fileno())
        finally:
            self._context.destroy(linger=0)

    def _drain(self) -> None:
        while cast(int, self._socket.getsockopt(zmq.EVENTS)) & zmq.POLLIN:
            *sender, body = self._socket.recv_multipart()
            if receive := self._admitted.get(tuple(sender)):
                try:
                    receive(TO_SUPERVISOR.validate_json(body))
                except ValidationError:
                    log.exception("The worker sent a message that makes no sense")
