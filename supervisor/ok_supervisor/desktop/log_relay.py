"""Run as a program: copy standard input to a masked log of limited size, while anyone writes.

It is a process of its own because an application may outlive the supervisor that launched it.
Each supervisor finds it by its record, and sends it the secrets (see `relay_clients.py`).
"""

import contextlib
import json
import os
import secrets
import sys
import threading
from multiprocessing import AuthenticationError, connection
from pathlib import Path
from typing import Any

from ok_protocol import masking

MAX_BYTES = 5 << 20  # and as much again in the previous file
_RECORD_INTERVAL_S = 0.25


def relay_output(log_path: Path) -> None:
    masker, size = masking.StreamMasker(), 0
    while True:
        chunk = os.read(0, 1 << 16)
        data = masker.feed(chunk) if chunk else masker.finish()
        with contextlib.suppress(OSError):  # a full disk, or a deleted directory, must not block it
            if size + len(data) > MAX_BYTES:
                log_path.replace(f"{log_path}.1")
            with log_path.open("ab") as file:
                file.write(data)
                size = file.tell()
        if not chunk:
            return
        if not log_path.exists():
            size = 0


def serve_supervisors(listener: connection.Listener, key: bytes) -> None:
    def receive_secrets(link: Any) -> None:
        with link, contextlib.suppress(OSError, EOFError, AuthenticationError):
            connection.deliver_challenge(link, key)
            connection.answer_challenge(link, key)
            while True:
                for value in json.loads(link.recv_bytes()):
                    masking.add_secret(value, on_screen=False)
                link.send_bytes(b"")

    while True:  # a thread for each, so that a silent peer blocks nobody
        threading.Thread(target=receive_secrets, args=[listener.accept()], daemon=True).start()


def write_record(record_path: Path, content: str) -> None:
    with contextlib.suppress(OSError):
        if not record_path.exists():
            (draft := record_path.with_suffix(".tmp")).write_text(content, "utf-8")
            draft.replace(record_path)


def main() -> None:
    log_path, record_directory = map(Path, sys.argv[1:])
    name, key = f"ok-relay-{secrets.token_hex(8)}", secrets.token_bytes(32)
    address = rf"\\.\pipe\{name}" if sys.platform == "win32" else f"\0{name}"
    listener = connection.Listener(address)
    threading.Thread(target=serve_supervisors, args=[listener, key], daemon=True).start()
    record_path = record_directory / f"{name}.json"
    content = json.dumps({"address": address, "key": key.hex()})
    write_record(record_path, content)
    os.write(1, b"ready\n")
    relay = threading.Thread(target=relay_output, args=[log_path])
    relay.start()
    while relay.is_alive():
        write_record(record_path, content)  # `logs/` may have been deleted
        relay.join(_RECORD_INTERVAL_S)
    with contextlib.suppress(OSError):
        record_path.unlink()


if __name__ == "__main__":
    main()
