"""Where a task's secrets come from."""

import contextlib
import os
from pathlib import Path
from typing import cast

from ok_protocol import masking
from ok_protocol.errors import Refusal
from ok_protocol.files import SECRET_NAMES_DIRECTORY
from ok_protocol.messages import SecretInUse, SecretWanted, StoredSecretsRequest
from ok_worker.context.supervisor import SupervisorProxy
from ok_worker.errors import SecretError


class SecretSource:
    """Serves `self.secret`. This base has no supervisor, and so is for tests and replays."""

    def get_secret(self, name: str, *, on_screen: bool = True) -> str:
        """`on_screen` is False for a secret that is never typed, such as a VNC password."""
        value = os.environ.get(name) or self._read_keyring(name)
        self.register_secret(value, name, on_screen=on_screen)
        return value

    def register_earlier_secrets(self) -> None:
        """Mask the secrets of earlier runs, which may still be on screen."""

    def register_secret(
        self, value: str, name: str | None = None, *, on_screen: bool = True
    ) -> None:
        """Mask `value` from now on."""
        masking.add_secret(value, on_screen=on_screen)

    def _read_keyring(self, name: str) -> str:
        return f"stand-in for {name}"  # a test must not need, or see, the real one


class SupervisedSecretSource(SecretSource):
    """The supervisor reads the keyring, and receives each secret before it can reach a log."""

    def __init__(self, supervisor: SupervisorProxy, root: Path) -> None:
        self._supervisor = supervisor
        self._names_directory = root / SECRET_NAMES_DIRECTORY
        self._requested_names: set[str] = set()

    def get_secret(self, name: str, *, on_screen: bool = True) -> str:
        value = super().get_secret(name, on_screen=on_screen)
        if on_screen and name.isidentifier():
            with contextlib.suppress(OSError):
                self._names_directory.mkdir(exist_ok=True)
                (self._names_directory / name).touch()
        return value

    def register_earlier_secrets(self) -> None:
        stored_names = []
        for name in (path.name for path in self._names_directory.glob("*")):
            if value := os.environ.get(name):
                self.register_secret(value)
            elif name not in self._requested_names:
                stored_names.append(name)
        if stored_names:
            self._requested_names.update(stored_names)
            values = self._supervisor.ask(StoredSecretsRequest(names=stored_names))
            for value in cast(list[str], values):
                masking.add_secret(value)

    def register_secret(
        self, value: str, name: str | None = None, *, on_screen: bool = True
    ) -> None:
        if name or not masking.is_known_secret(value, on_screen=on_screen):
            self._supervisor.ask(SecretInUse(value=value, name=name, on_screen=on_screen))
            super().register_secret(value, on_screen=on_screen)

    def _read_keyring(self, name: str) -> str:
        try:
            return str(self._supervisor.ask(SecretWanted(name=name)))
        except Refusal as refusal:
            raise SecretError(refusal.message) from None
