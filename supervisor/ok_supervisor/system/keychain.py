"""A project's secrets in the system's keyring. They are filed under its folder, so no other has them."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

import keyring
import keyring.errors

from ok_protocol.errors import Code, Refusal

MAX_LENGTH = 1200  # Windows keeps 2,560 bytes

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
_INDEX = "(names)"  # a keyring cannot be listed, so some entries list the rest
_NAMES_PER_ENTRY = 10  # of 100 characters, within MAX_LENGTH
_CODEX_HINT = "Codex passes on a variable only if env_vars in .codex/config.toml lists it."


class Keychain:
    """One project's entries in the system's keyring."""

    def __init__(self, root: Path) -> None:
        self._service = f"ok-runtime {root}"

    def names(self) -> list[str]:
        names: list[str] = []
        with _explaining("list the secrets"):
            for number in itertools.count():
                entry = keyring.get_password(self._service, _get_index_key(number))
                if not (page := json.loads(entry or "[]")):
                    break
                names += page
        return sorted(set(names))

    def get(self, name: str, *, may_prompt: bool = True) -> str:
        if not may_prompt and _is_locked():
            raise Refusal(
                Code.NO_SECRET,
                f"Cannot read {name}: the keyring is locked. Unlock it, or give the secret as an "
                "environment variable.",
            )
        with _explaining(f"read {name}, which is not in the environment either"):
            value = keyring.get_password(self._service, _checked(name))
        if not value:
            raise Refusal(
                Code.NO_SECRET,
                f"There is no secret {name}. Run `ok secret set {name}` in the project's "
                f"directory, or set that environment variable. {_CODEX_HINT}",
            )
        return value

    def set(self, name: str, value: str) -> None:
        if not 0 < len(value) <= MAX_LENGTH:
            raise Refusal(Code.BAD_ARGUMENT, f"A secret has 1 to {MAX_LENGTH} characters.")
        with _explaining(f"keep {name}"):
            keyring.set_password(self._service, _checked(name), value)
            self._write_index(sorted({*self.names(), name}))

    def remove(self, name: str) -> None:
        if name not in (names := self.names()):
            raise Refusal(Code.NO_SECRET, f"There is no secret {name}. See `ok secret list`.")
        with _explaining(f"remove {name}"):
            with contextlib.suppress(keyring.errors.PasswordDeleteError):  # removed by other means
                keyring.delete_password(self._service, name)
            self._write_index([other for other in names if other != name])

    def _write_index(self, names: list[str]) -> None:
        pages = [*itertools.batched(names, _NAMES_PER_ENTRY, strict=False), ()]  # () marks the end
        for number, page in enumerate(pages):
            keyring.set_password(self._service, _get_index_key(number), json.dumps(page))


def _get_index_key(number: int) -> str:
    return f"{_INDEX} {number}" if number else _INDEX


def _is_locked() -> bool:
    """Return whether reading the Secret Service would open a prompt, which has no timeout."""
    backend = keyring.get_keyring()
    backends = getattr(backend, "backends", [backend])
    if any(type(item).__module__.endswith(("SecretService", "libsecret")) for item in backends):
        import secretstorage

        with (
            contextlib.suppress(secretstorage.SecretStorageException),
            contextlib.closing(secretstorage.dbus_init()) as connection,
        ):
            return bool(secretstorage.Collection(connection).is_locked())
    return False


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):  # not quoted, in case it is the secret itself
        raise Refusal(
            Code.BAD_ARGUMENT, "Name a secret like an environment variable, such as SHOP_PASSWORD."
        )
    return name


@contextlib.contextmanager
def _explaining(purpose: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception as error:  # noqa: BLE001 (each back end has errors of its own)
        missing = isinstance(error, keyring.errors.NoKeyringError)
        cause = "this system has no keyring" if missing else f"the keyring said {error!r}"
        raise Refusal(
            Code.NO_SECRET,
            f"Cannot {purpose}: {cause}. Give the secret as an environment variable, or start "
            f"and unlock a keyring, such as GNOME Keyring. {_CODEX_HINT}",
        ) from None
