"""The clipboard's messages: Latin-1 as in the RFC, and UTF-8 where the server has that extension."""

import struct
import zlib

from ok_worker.devices.clipboard import MAX_BYTES
from ok_worker.devices.vnc.wire import Wire

EXTENSION = -0x3F5E1A32  # 0xC0A1E5CE
_TEXT, _CAPABILITIES, _REQUEST, _PEEK, _NOTIFY, _PROVIDE = 1, *(1 << n for n in range(24, 29))


class CutText:
    """Owns what is known of the remote clipboard.

    A server reports only changes. An X11 server reports a change of the selection in the same way.
    """

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self.is_extended = False  # then the server requests our text when it needs it
        self.lacks_notify = False  # it has the extension without that message, as x11vnc does
        self.text: str | None = None  # the last that was surely copied; None if there was none
        self.is_pending = False  # a newer text has been announced and requested
        self.is_uncertain = False  # there has been a report since, which may not be of a copy
        self.input_may_select = False  # set by the device, from the last input that it sent
        self.was_replaced, self.request_count = False, 0
        self._offered_text: str | None = None

    def offer_text(self, text: str, *, immediately: bool = False) -> None:
        """Announce `text` if the server can request it, unless it is to be sent `immediately`."""
        self.text = self._offered_text = text
        self.is_pending = self.is_uncertain = self.was_replaced = False
        self.request_count = 0
        is_latin1 = max(text, default="") <= "\xff"
        if self.is_extended and not (immediately and is_latin1):
            self._send_message(_NOTIFY | _TEXT)
        else:
            self._wire.send("B3xI", 6, len(text), then=text.encode("latin-1", "replace"))

    def receive(self) -> None:
        length = self._wire.number("3xi")
        data = self._wire.block(MAX_BYTES, "a clipboard", abs(length))
        if length >= 0:
            text = data.decode("latin-1").replace("\r\n", "\n")
            is_echo = text == self._offered_text and not self.was_replaced
            if not is_echo and self._accept_report():
                self.text = text
            return
        flags = int.from_bytes(data[:4])
        if flags & _CAPABILITIES:
            self.is_extended, self.lacks_notify = bool(flags & _NOTIFY), not flags & _NOTIFY
            supported = _REQUEST | _PEEK | _NOTIFY | _PROVIDE | _TEXT
            self._send_message(_CAPABILITIES | supported, bytes(4))
        elif flags & _REQUEST:
            self.request_count += 1
            self._send_message(
                _PROVIDE | _TEXT, zlib.compress(encode_text(self._offered_text or ""))
            )
        elif flags & _PEEK:
            is_owner = self._offered_text is not None and not self.was_replaced
            self._send_message(_NOTIFY | _TEXT if is_owner else _NOTIFY)
        elif flags & _NOTIFY and flags & _TEXT:
            if self._accept_report():  # at once, before a selection takes its place on the server
                self.is_pending = True
                self._send_message(_REQUEST | _TEXT)
        elif flags & _NOTIFY and self.was_replaced:  # its owner has gone, or has no text now
            self.is_pending, self.is_uncertain = False, True
        elif flags & _PROVIDE and flags & _TEXT:
            text = self._decode_text(data[4:])
            if self.is_pending or self._accept_report():
                self.text, self.is_pending = text, False

    def _accept_report(self) -> bool:
        """Record a report of new text. Return whether it is surely of a copy."""
        self.was_replaced, self.is_uncertain = True, self.input_may_select
        return not self.is_uncertain

    def _decode_text(self, data: bytes) -> str:
        try:
            inflated = zlib.decompressobj().decompress(data, MAX_BYTES + 4)
        except zlib.error:
            inflated = b""
        if len(inflated) < 4 + (size := int.from_bytes(inflated[:4])):
            self._wire.garbled("a clipboard that is damaged, or over 8 MB")
        return inflated[4 : 4 + size].decode(errors="replace").rstrip("\0").replace("\r\n", "\n")

    def _send_message(self, flags: int, data: bytes = b"") -> None:
        self._wire.send("B3xiI", 6, -4 - len(data), flags, then=data)


def encode_text(text: str) -> bytes:
    """Return `text` as the extension carries it, before compression."""
    data = text.replace("\n", "\r\n").encode() + b"\0"
    return struct.pack(">I", len(data)) + data
