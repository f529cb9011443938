"""The clipboard on X11, where its contents stay with their owner, who sends them on request."""

import struct
import time
from collections.abc import Callable
from typing import Any

import xcffib.xproto as xproto

from ok_worker.devices.clipboard import Clipboard
from ok_worker.devices.x11.selection_owner import SelectionData, SelectionOwner
from ok_worker.devices.x11.server import Server, on_display
from ok_worker.errors import InputError

_TIMEOUT_S = 3.0
_MAX_SAVED_BYTES = 256 << 20
_UTF8_TARGETS = ("UTF8_STRING", "text/plain;charset=utf-8")
_TEXT_TARGETS = (*_UTF8_TARGETS, "STRING", "TEXT", "text/plain")
_PASSWORD_HINT = "x-kde-passwordManagerHint"  # clipboard managers do not record what has it
# Owners offer dozens of conversions of the same few things, so only these are restored.
_SAVED_TARGETS = (
    *_TEXT_TARGETS,
    _PASSWORD_HINT,
    "text/html",
    "text/rtf",
    "text/uri-list",
    "x-special/gnome-copied-files",
    "image/png",
)


class X11Clipboard(Clipboard):
    """Owns a connection on which it requests the clipboard, and a `SelectionOwner`."""

    @on_display
    def __init__(self, get_target_pid: Callable[[], int | None], *, private: bool) -> None:
        self._server, self._owner = Server(private=private), SelectionOwner(private=private)
        self._window = self._server.hidden_window(xproto.EventMask.PropertyChange)
        self._selection = self._server.atom("CLIPBOARD")
        self._get_target_pid = get_target_pid

    @on_display
    def read(self) -> str:
        if data := self._fetch_target("UTF8_STRING"):
            return data.content.decode(errors="replace")
        return data.content.decode("latin-1") if (data := self._fetch_target("STRING")) else ""

    def count_requests(self) -> int:
        return self._owner.request_count

    @on_display
    def was_replaced(self) -> bool:
        return self._get_owner_window() not in (self._owner.window, 0)

    def close(self) -> None:
        self._server.close()
        self._owner.close()

    @on_display
    def _offer(self, text: str) -> None:
        atom, content = self._server.atom, text.encode()
        offered = {atom(name): SelectionData(atom(name), 8, content) for name in _UTF8_TARGETS}
        offered[atom("TEXT")] = offered[atom("UTF8_STRING")]  # its encoding is the owner's choice
        if text.isascii():
            offered[atom("text/plain")] = SelectionData(atom("text/plain"), 8, content)
        if max(text, default="") <= "\xff":
            offered[atom("STRING")] = SelectionData(atom("STRING"), 8, text.encode("latin-1"))
        self._owner.set_counted_requests(self._get_target_pid(), set(offered))
        offered[atom(_PASSWORD_HINT)] = SelectionData(atom(_PASSWORD_HINT), 8, b"secret")
        self._restore(offered)

    @on_display
    def _save(self) -> dict[int, SelectionData]:
        if self._get_owner_window() == self._owner.window:
            return self._owner.offered
        listing = self._fetch_target("TARGETS")
        targets = (
            struct.unpack_from(f"={len(listing.content) // 4}I", listing.content) if listing else ()
        )
        # An owner that lists no targets may still have text.
        names = (
            [n for n in _SAVED_TARGETS if self._server.atom(n) in targets]
            if listing
            else ["STRING"]
        )
        return {self._server.atom(n): data for n in names if (data := self._fetch_target(n))}

    @on_display
    def _restore(self, saved: dict[int, SelectionData]) -> None:
        self._owner.offer_data(saved, self._get_server_time())

    def _get_owner_window(self) -> int:
        return int(self._server.core.GetSelectionOwner(self._selection).reply().owner)

    def _get_server_time(self) -> int:
        """An empty change of a property is the only way to ask for it."""
        atom = self._server.atom("_OK_TIMESTAMP")
        self._server.core.ChangeProperty(0, self._window, atom, xproto.Atom.STRING, 8, 0, b"")
        return int(self._wait_for_property(atom).time)

    def _fetch_target(self, name: str) -> SelectionData | None:
        server, target, selection = self._server, self._server.atom(name), self._selection
        server.core.ConvertSelection(
            self._window, selection, target, selection, self._get_server_time()
        )
        answer = self._wait_for_event(
            lambda event: isinstance(event, xproto.SelectionNotifyEvent) and event.target == target
        )
        if not answer.property:
            return None
        if (data := self._take_property()).type_atom != server.atom("INCR"):
            return data
        content = bytearray()
        while len(content) <= _MAX_SAVED_BYTES:
            self._wait_for_property(selection)
            if not (data := self._take_property()).content:
                return data._replace(content=bytes(content))
            content += data.content
        raise InputError("The clipboard holds over 256 MB. Copy something smaller, and run again.")

    def _take_property(self) -> SelectionData:
        reply = self._server.core.GetProperty(
            True, self._window, self._selection, 0, 0, _MAX_SAVED_BYTES // 4
        ).reply()
        return SelectionData(reply.type, reply.format, bytes(reply.value.buf()))

    def _wait_for_property(self, atom: int) -> Any:
        return self._wait_for_event(
            lambda event: (
                isinstance(event, xproto.PropertyNotifyEvent)
                and (event.atom, event.state) == (atom, xproto.Property.NewValue)
            )
        )

    def _wait_for_event(self, matches: Callable[[Any], bool]) -> Any:
        deadline = time.monotonic() + _TIMEOUT_S
        while (timeout := deadline - time.monotonic()) > 0:
            if event := next(filter(matches, self._server.events(timeout)), None):
                return event
        raise InputError("The program that holds the clipboard does not answer. Close it.")
