"""What earlier runs have read, kept on disk by the pixels that it was read from.

An entry is sealed with a key that only those pixels give. So the file shows no text to someone who
lacks the picture, and a damaged entry is never taken for a reading.
"""

import contextlib
import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ok_worker.box import Image

MAX_BYTES = 32 << 20
_DAY = 86400
_NONCE = 12
_SETUP = """
PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS entries (id BLOB PRIMARY KEY, sealed BLOB, used REAL)
"""
_DROP_OLDER_HALF = """
DELETE FROM entries
WHERE id IN (SELECT id FROM entries ORDER BY used LIMIT (SELECT count(*) / 2 + 1 FROM entries))
"""


class Memory:
    """Owns the cache's file. It is open only during a call, so it can be deleted at any time."""

    def __init__(self, path: Path, days: float, models: Iterable[Path]) -> None:
        self._path, self._days, self._pruned = path, days, 0.0
        stamps = [
            (str(m), s.st_size, s.st_mtime_ns) for m in models if m.exists() for s in [m.stat()]
        ]
        code = [source.read_bytes() for source in sorted(Path(__file__).parent.glob("*.py"))]
        self._version = hashlib.blake2b(b"".join([repr(stamps).encode(), *code])).digest()

    def key(self, kind: str, image: Image | None = None) -> bytes:
        shown = np.zeros(1, np.uint8) if image is None else np.ascontiguousarray(image)
        named = f"{kind} {shown.shape} {xxhash.xxh3_128_hexdigest(shown.data)}"
        return hashlib.blake2b(named.encode(), key=self._version, digest_size=32).digest()

    def recall(self, keys: Iterable[bytes]) -> dict[bytes, Any]:
        found, now = {}, time.time()
        with self._forgiving(), self._open() as database:
            for key in keys:
                asked = "SELECT sealed, used FROM entries WHERE id = ?"
                for sealed, used in database.execute(asked, [_id_of(key)]).fetchall():
                    with contextlib.suppress(InvalidTag, TypeError, ValueError):
                        opened = AESGCM(key).decrypt(sealed[:_NONCE], sealed[_NONCE:], None)
                        found[key] = json.loads(opened)
                        if now - used > _DAY / 4:
                            touch = "UPDATE entries SET used = ? WHERE id = ?"
                            database.execute(touch, [now, _id_of(key)])
        return found

    def keep(self, values: Mapping[bytes, Any]) -> None:
        now = time.time()
        rows = [(_id_of(key), _sealed(key, value), now) for key, value in values.items()]
        with self._forgiving(), self._open() as database:
            database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
            if self._days and now - self._pruned > 3600:
                self._pruned = now
                database.execute("DELETE FROM entries WHERE used < ?", [now - self._days * _DAY])
            if self._path.stat().st_size > MAX_BYTES:
                database.execute(_DROP_OLDER_HALF)

    @contextlib.contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with contextlib.closing(sqlite3.connect(self._path, timeout=0.2)) as database, database:
            database.executescript(_SETUP)
            yield database

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        """Whatever is wrong with the file, reading goes on, and the next call starts a new one."""
        try:
            yield
        except sqlite3.Error, OSError:
            with contextlib.suppress(OSError):
                self._path.unlink()


def _id_of(key: bytes) -> bytes:
    return hashlib.blake2b(key, digest_size=16).digest()


def _sealed(key: bytes, value: Any) -> bytes:
    nonce = os.urandom(_NONCE)
    return nonce + AESGCM(key).encrypt(nonce, json.dumps(value, default=int).encode(), None)
