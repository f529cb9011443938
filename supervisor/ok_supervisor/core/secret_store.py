"""The secrets that the supervisor reads and receives. It masks each one from then on."""

import contextlib
import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import anyio

from ok_protocol import masking
from ok_protocol.errors import Code, Refusal

_UNATTENDED_TIMEOUT_S = 10


class SecretStore:
    """Owns the secrets that are in use, by name. Some came only in a command's environment."""

    def __init__(self, root: Path, on_new_secret: Callable[[], Awaitable[None]]) -> None:
        self._root, self._on_new_secret = root, on_new_secret
        self._values_by_name: dict[str, str] = {}
        self._missing_names: set[str] = set()

    async def register_secret(self, value: str, name: str | None, *, on_screen: bool) -> None:
        if name:
            self._values_by_name[name] = value
        masking.add_secret(value, on_screen=on_screen)
        await self._on_new_secret()

    async def read_keyring(self, name: str) -> str:
        """Return a secret for a task. A locked keyring may prompt a person."""
        return await anyio.to_thread.run_sync(
            self._read_keyring, name, True, abandon_on_cancel=True
        )

    async def get_secret(self, name: str) -> str:
        """Return a secret for the supervisor's own use. Nobody is there to answer a prompt."""
        if value := self._values_by_name.get(name) or os.environ.get(name):
            return value
        with anyio.move_on_after(_UNATTENDED_TIMEOUT_S):
            return await anyio.to_thread.run_sync(
                self._read_keyring, name, False, abandon_on_cancel=True
            )
        raise Refusal(
            Code.NO_SECRET,
            f"The keyring did not return {name} within {_UNATTENDED_TIMEOUT_S} s. "
            "Unlock it, or give the secret as an environment variable.",
        )

    async def register_stored_secrets(self, names: Iterable[str]) -> list[str]:
        """Register the secrets of earlier supervisors' runs, and return their values."""
        values = []
        with anyio.move_on_after(_UNATTENDED_TIMEOUT_S):
            for name in set(names) - self._missing_names:
                self._missing_names.add(name)
                with contextlib.suppress(Refusal):
                    values.append(value := await self.get_secret(name))
                    await self.register_secret(value, None, on_screen=True)
                    self._missing_names.remove(name)
        return values

    def _read_keyring(self, name: str, may_prompt: bool) -> str:
        from ok_supervisor.system.keychain import Keychain  # keyring is slow to import

        return Keychain(self._root).get(name, may_prompt=may_prompt)
