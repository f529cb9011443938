"""The bytes of a VNC connection. Any fault ends it for good, so nothing is ever read out of step."""

import select
import socket
import ssl
import struct
import time
from collections.abc import Callable
from typing import Any, NoReturn

from ok_worker.errors import DisplayError

_TICK = 0.1  # between checks for cancellation


class Wire:
    """Owns the socket."""

    def __init__(
        self, link: socket.socket, name: str, timeout: float, check: Callable[[], None]
    ) -> None:
        """`check` raises if the run is cancelled."""
        self.name, self.timeout = name, timeout
        self._socket, self._check = link, check
        self._fault: str | None = None
        link.settimeout(timeout)

    def fail(self, cause: str) -> NoReturn:
        self._fault = self._fault or f"The VNC server at {self.name} {cause}"
        self._socket.close()
        raise DisplayError(self._fault) from None

    def garbled(self, what: str) -> NoReturn:
        self.fail(f"sent {what}. Check that it is a VNC server, and up to date.")

    def stalled(self) -> NoReturn:
        self.fail(f"has not answered for {self.timeout:g} s. Check the link, or raise vnc.timeout.")

    def require_alive(self) -> None:
        if self._fault:
            raise DisplayError(self._fault)

    def readable(self, seconds: float) -> bool:
        self.require_alive()
        decrypted = isinstance(self._socket, ssl.SSLSocket) and self._socket.pending()
        return bool(decrypted or select.select([self._socket], [], [], max(seconds, 0))[0])

    def await_message(self, deadline: float) -> None:
        """Between messages, a cancellation leaves the connection whole."""
        while not self.readable(min(_TICK, deadline - time.monotonic())):
            self._check()
            if time.monotonic() > deadline:
                self.stalled()

    def read_into(self, memory: memoryview) -> None:
        self.require_alive()
        while memory:
            try:
                count = self._socket.recv_into(memory)
            except TimeoutError:
                self.stalled()
            except OSError as error:
                self._dropped(error)
            if not count:
                self.fail("closed the connection. The next run connects again.")
            memory = memory[count:]

    def read(self, count: int) -> bytes:
        self.read_into(memoryview(data := bytearray(count)))
        return bytes(data)

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f">{layout}", self.read(struct.calcsize(f">{layout}")))

    def number(self, layout: str = "I") -> int:
        return int(self.unpack(layout)[0])

    def block(self, limit: int, what: str, length: int | None = None) -> bytes:
        """Bytes that follow their length."""
        if (length := self.number() if length is None else length) > limit:
            self.garbled(f"{what} of {length:,} bytes, which is over the limit of {limit:,}")
        return self.read(length)

    def send(self, layout: str, *values: object, then: bytes = b"") -> None:
        self.require_alive()
        try:
            self._socket.sendall(struct.pack(f">{layout}", *values) + then)
        except OSError as error:
            self._dropped(error)

    def encrypt(self, context: ssl.SSLContext, host: str) -> bytes:
        """Returns the server's certificate."""
        self._socket = secured = context.wrap_socket(self._socket, server_hostname=host)
        return secured.getpeercert(binary_form=True) or b""

    def close(self) -> None:
        self._fault = self._fault or f"The connection to {self.name} is closed."
        self._socket.close()

    def _dropped(self, error: OSError) -> NoReturn:
        self.fail(
            f"dropped the connection ({error.strerror or error}). The next run connects again."
        )
