"""`ok secret`."""

import getpass
import sys
from typing import Literal

from ok_protocol.errors import Code, Refusal
from ok_supervisor.cli.common import Folder, project_in


def secret(
    action: Literal["set", "list", "remove"], name: str | None = None, /, *, project: Folder = None
) -> None:
    """Keep this project's passwords in the system's keyring, for `self.secret(NAME)`.

    `set` asks for the value, or reads it from standard input.
    """
    from ok_supervisor.system.keychain import Keychain

    keychain = Keychain(project_in(project).root)
    if (action == "list") == bool(name):
        raise Refusal(Code.BAD_ARGUMENT, "Use `ok secret set NAME`, `list` or `remove NAME`.")
    if not name:
        print("\n".join(keychain.names()) or "This project has no secrets in the keyring.")
    elif action == "remove":
        keychain.remove(name)
        print(f"Removed {name}.")
    else:
        asked = sys.stdin.isatty()
        keychain.set(
            name, getpass.getpass(f"{name}: ") if asked else sys.stdin.read().rstrip("\r\n")
        )
        print(f'Saved {name}. A task reads it with self.secret("{name}").')
