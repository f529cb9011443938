"""Owning the X11 clipboard: answering other clients' requests for it, as ICCCM section 2 says."""

import contextlib
import select
import struct
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import xcffib
import xcffib.xproto as xproto

from ok_worker.devices.x11.server import Server

_SELECTION_NOTIFY = 31
_CHUNK_BYTES = 1 << 17  # Tk refuses a property of over 400,000 bytes
_MAX_TRANSFER_COUNT = 16  # a requestor may abandon its transfer


class SelectionData(NamedTuple):
    type_atom: int
    bit_width: int
    content: bytes


class _Transfer(NamedTuple):
    """An INCR transfer in progress."""

    request: Any
    data: SelectionData
    offset: int


class SelectionOwner:
    """Owns a connection, and the thread that answers on it."""

    def __init__(self, *, private: bool) -> None:
        self._server = Server(private=private)
        self.window = self._server.hidden_window()
        self.offered: dict[int, SelectionData] = {}  # by target atom
        self.request_count = 0  # completed transfers to the counted process
        self._counted_pid: int | None = None
        self._counted_targets: set[int] = set()
        self._timestamp = 0
        self._transfers: dict[tuple[int, int], _Transfer] = {}  # by window and property
        self._is_closed, self._lock = False, threading.Lock()
        threading.Thread(target=self._serve, name="ok-runtime clipboard", daemon=True).start()

    def offer_data(self, offered: dict[int, SelectionData], timestamp: int) -> None:
        """Take the selection, or with nothing `offered` give it up."""
        with self._lock:
            self.offered, self.request_count, self._timestamp = offered, 0, timestamp
            owner = self.window if offered else xproto.Window._None
            self._server.core.SetSelectionOwner(owner, self._server.atom("CLIPBOARD"), timestamp)
            self._server.sync()

    def set_counted_requests(self, pid: int | None, targets: set[int]) -> None:
        """Count requests for `targets` from `pid` only: a clipboard manager asks too."""
        self._counted_pid, self._counted_targets = pid, targets

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._server.close()

    def _serve(self) -> None:
        with contextlib.suppress(xcffib.ConnectionException, OSError):  # the display has gone
            while True:
                with self._lock:
                    if self._is_closed:
                        return
                    for event in self._server.events():
                        with contextlib.suppress(xcffib.Error):  # the requestor has gone
                            self._handle_event(event)
                    descriptor = self._server.connection.get_file_descriptor()
                select.select([descriptor], [], [], 0.1)

    def _handle_event(self, event: Any) -> None:
        if isinstance(event, xproto.SelectionRequestEvent):
            self._answer_request(event)
        elif (
            isinstance(event, xproto.PropertyNotifyEvent) and event.state == xproto.Property.Delete
        ):
            self._send_next_chunk(event.window, event.atom)
        self._server.connection.flush()

    def _answer_request(self, request: Any) -> None:
        property_atom = request.property or request.target
        if request.target == self._server.atom("MULTIPLE"):
            pairs = list(self._convert_multiple(request))
            self._write_property(
                request, property_atom, _pack_numbers(self._server.atom("ATOM_PAIR"), pairs)
            )
        elif not self._convert_target(request, request.target, property_atom):
            property_atom = xproto.Atom._None
        fields = request.time, request.requestor, request.selection, request.target, property_atom
        event = struct.pack("=B3x5I8x", _SELECTION_NOTIFY, *fields)
        self._server.core.SendEvent(False, request.requestor, 0, event)

    def _convert_multiple(self, request: Any) -> Iterator[int]:
        """Yield each target and its property, which is None if the conversion failed."""
        reply = self._server.core.GetProperty(
            False, request.requestor, request.property, 0, 0, 1024
        )
        content = bytes(reply.reply().value.buf())
        for target, property_atom in struct.iter_unpack("=2I", content[: len(content) // 8 * 8]):
            yield target
            yield property_atom if self._convert_target(request, target, property_atom) else 0

    def _convert_target(self, request: Any, target: int, property_atom: int) -> bool:
        server, data = self._server, self.offered.get(target)
        if target == server.atom("TARGETS"):
            standard_targets = map(server.atom, ("TARGETS", "TIMESTAMP", "MULTIPLE"))
            data = _pack_numbers(xproto.Atom.ATOM, [*standard_targets, *self.offered])
        elif target == server.atom("TIMESTAMP"):
            data = _pack_numbers(xproto.Atom.INTEGER, [self._timestamp])
        if not data:
            return False
        if len(data.content) > _CHUNK_BYTES:
            events = [xproto.EventMask.PropertyChange]
            server.core.ChangeWindowAttributes(request.requestor, xproto.CW.EventMask, events)
            if len(self._transfers) >= _MAX_TRANSFER_COUNT:
                del self._transfers[next(iter(self._transfers))]
            self._transfers[request.requestor, property_atom] = _Transfer(request, data, 0)
            data = _pack_numbers(server.atom("INCR"), [len(data.content)])
        else:
            self._count_request(request, target)
        self._write_property(request, property_atom, data)
        return True

    def _send_next_chunk(self, window: int, property_atom: int) -> None:
        if transfer := self._transfers.pop((window, property_atom), None):
            request, data, offset = transfer
            chunk = data.content[offset : offset + _CHUNK_BYTES]
            self._write_property(request, property_atom, data._replace(content=chunk))
            if chunk:
                self._transfers[window, property_atom] = transfer._replace(
                    offset=offset + len(chunk)
                )
            else:  # an empty chunk ends the transfer
                self._count_request(request, request.target)

    def _write_property(self, request: Any, property_atom: int, data: SelectionData) -> None:
        item_count = len(data.content) * 8 // data.bit_width
        self._server.core.ChangeProperty(
            0,
            request.requestor,
            property_atom,
            data.type_atom,
            data.bit_width,
            item_count,
            data.content,
        )

    def _count_request(self, request: Any, target: int) -> None:
        if target in self._counted_targets and self._counted_pid in (
            None,
            self._server.pid_of(request.requestor),
        ):
            self.request_count += 1


def _pack_numbers(type_atom: int, numbers: list[int]) -> SelectionData:
    return SelectionData(type_atom, 32, struct.pack(f"={len(numbers)}I", *numbers))
