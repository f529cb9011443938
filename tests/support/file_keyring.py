"""A keyring in a file, since a test machine has none of the system's."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend


class FileKeyring(KeyringBackend):
    priority = 1

    def _entries(self):
        path = Path(os.environ["TEST_KEYRING"])
        return json.loads(path.read_bytes()) if path.exists() else {}

    def get_password(self, service, username):
        return self._entries().get(f"{service}/{username}")

    def set_password(self, service, username, password):
        if len((password or "").encode("utf-16-le")) > 2560:
            raise OSError("A Windows credential holds at most 2,560 bytes")
        entries = self._entries() | {f"{service}/{username}": password}
        Path(os.environ["TEST_KEYRING"]).write_text(json.dumps(entries))

    def delete_password(self, service, username):
        self.set_password(service, username, None)
