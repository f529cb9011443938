"""The remote clipboard."""

import time

from ok_worker.devices.clipboard import Clipboard
from ok_worker.devices.vnc.client import VncClient
from ok_worker.devices.vnc.cut_text import encode_text
from ok_worker.errors import InputError

_MAX_BYTES = 256 << 10  # TigerVNC's default MaxCutText; it drops more, and does not tell the client


class VncClipboard(Clipboard):
    def __init__(self, client: VncClient) -> None:
        self._client, self._cut_text = client, client.cut_text

    @property
    def counts_requests(self) -> bool:
        return self._cut_text.is_extended

    @property
    def is_cached(self) -> bool:
        return self._cut_text.request_count > 0  # a server asks once

    def read(self) -> str:
        text = self._save()
        if self._cut_text.is_uncertain:
            raise InputError(
                "The remote clipboard is not known: the VNC server's last report may be of text "
                "that was only selected. Use copy_text, or start the server with -SendPrimary=0 "
                "(TigerVNC) or -noprimary (x11vnc)."
            )
        if text is None:
            raise InputError(
                "The remote clipboard is not known: a VNC server reports only what is copied after "
                "connecting. Copy the text during the run, or use copy_text."
            )
        return text

    def count_requests(self) -> int:
        self._client.synchronise()
        return self._cut_text.request_count

    def was_replaced(self) -> bool:
        self._client.listen(0)
        return self._cut_text.was_replaced and not self._cut_text.is_uncertain

    def _validate_text(self, text: str) -> None:
        if not (text.isascii() or self._cut_text.is_extended):  # servers differ on the other bytes
            raise InputError("This VNC server's clipboard takes only ASCII. TigerVNC's takes any.")
        if (size := len(encode_text(text))) > _MAX_BYTES:
            raise InputError(
                f"The text has {size:,} bytes, and VNC servers drop a clipboard of over "
                f"{_MAX_BYTES:,}, so nothing was pasted. Paste it in parts."
            )

    def _offer(self, text: str) -> None:
        if text:
            self._cut_text.offer_text(text)
        else:  # before a copy, when an offer would make an X11 application drop its selection
            self._cut_text.was_replaced = False
        self._client.synchronise()

    def _save(self) -> str | None:
        client = self._client
        client.synchronise()
        client.until(lambda: not self._cut_text.is_pending, time.monotonic() + client.wire.timeout)
        return self._cut_text.text

    def _restore(self, saved: str | None) -> None:
        self._cut_text.offer_text(saved or "", immediately=True)
