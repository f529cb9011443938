"""A connection to the accessibility bus, on which many calls travel at once."""

import functools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from jeepney import DBusAddress, HeaderFields, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection

from ok_worker.elements.source import NoAnswer, NoTree

Ref = tuple[str, str]  # an application's name on the bus, and an object's path in it

_IN_FLIGHT = 100  # a bus refuses more than a few hundred unanswered calls


class Call(NamedTuple):
    to: Ref
    interface: str
    method: str
    signature: str | None = None
    body: tuple[Any, ...] = ()


def method(to: Ref, name: str, signature: str | None = None, *body: Any) -> Call:
    """`name` is like "Component.GetExtents"."""
    interface, _, member = name.partition(".")
    return Call(to, f"org.a11y.atspi.{interface}", member, signature, body)


def prop(to: Ref, name: str) -> Call:
    interface, _, member = name.partition(".")
    body = (f"org.a11y.atspi.{interface}", member)
    return Call(to, "org.freedesktop.DBus.Properties", "Get", "ss", body)


class Bus:
    """Owns the connection. A call that is refused, say by an object that has gone, gives None."""

    def __init__(self) -> None:
        self.timeout = 5.0
        try:
            self._connection = open_dbus_connection(os.environ["DBUS_SESSION_BUS_ADDRESS"])
            with self._connection:
                address = self.one(
                    Call(("org.a11y.Bus", "/org/a11y/bus"), "org.a11y.Bus", "GetAddress")
                )
            self._connection = open_dbus_connection(address or "")
        except KeyError, OSError, RuntimeError, ValueError, NoAnswer:
            raise NoTree(
                "there is no accessibility bus. Install it (Debian: apt install dbus at-spi2-core)"
            ) from None

    def one(self, call: Call) -> Any:
        return self.all([call])[0]

    def all(self, calls: Sequence[Call]) -> list[Any]:
        results: list[Any] = []
        for start in range(0, len(calls), _IN_FLIGHT):
            results += self._exchange(calls[start : start + _IN_FLIGHT])
        return results

    def send(self, calls: Sequence[Call]) -> None:
        """Send `calls`, and ignore their replies."""
        self._send_calls(calls)

    def close(self) -> None:
        self._connection.close()

    def _send_calls(self, calls: Sequence[Call]) -> dict[int, int]:
        """Return the index of each call by its serial number."""
        serials = {next(self._connection.outgoing_serial): index for index in range(len(calls))}
        data = (_serialise_call(call, serial) for call, serial in zip(calls, serials, strict=True))
        self._connection.sock.sendall(b"".join(data))
        return serials

    def _exchange(self, calls: Sequence[Call]) -> list[Any]:
        connection, results, waiting = (
            self._connection,
            [None] * len(calls),
            self._send_calls(calls),
        )
        while waiting:
            try:
                reply = connection.receive(timeout=self.timeout)
            except TimeoutError:
                raise NoAnswer from None
            index = waiting.pop(reply.header.fields.get(HeaderFields.reply_serial, 0), None)
            if index is not None and reply.header.message_type is MessageType.method_return:
                value = reply.body[0] if len(reply.body) == 1 else reply.body or None
                results[index] = value[1] if calls[index].method == "Get" and value else value
        return results


def _serialise_call(call: Call, serial: int) -> bytes:
    is_hashable = call.method != "GetMatches"
    data = (_serialise_template if is_hashable else _serialise_template.__wrapped__)(call)
    return data[:8] + serial.to_bytes(4, "little") + data[12:]


@functools.lru_cache(4096)  # waits repeat the same calls, and serialising is most of their cost
def _serialise_template(call: Call) -> bytes:
    address = DBusAddress(call.to[1], call.to[0], call.interface)
    data: bytes = new_method_call(address, call.method, call.signature, call.body).serialise(1)
    return data
