"""The environment of every application that the supervisor starts. It holds no secret."""

import contextlib
import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ok_protocol import masking
from ok_protocol.files import SECRET_NAMES_DIRECTORY

_MAX_SOURCE_FILE_COUNT = 2000
_SKIPPED_DIRECTORIES = ("logs", "node_modules", "site-packages", "__pycache__")
_COMPUTED_NAME = re.compile(rb"""\.secret\(\s*[^"'\s]""")
_NAME_CONSTANT = re.compile(rb"""(?<!environ\[)(?<!getenv\()["']([A-Z][A-Z0-9_]+)["']""")
# An application needs these, even if one equals a secret such as a user name.
_SESSION_VARIABLE = re.compile(
    r"HOME\w*|PATH|PWD|SHELL|USER\w*|LOGNAME|LANG\w*|LC_\w+|TE?MP\w*|XDG_\w+|DBUS_\w+|\w*DISPLAY"
    r"|XAUTHORITY|\w*APPDATA"
)


def remove_secrets(environment: Mapping[str, str], names: Collection[str] = ()) -> dict[str, str]:
    """Return `environment` without `names`, variables named like a password, and known secrets."""
    secret_names = {name.upper() for name in names}

    def is_secret(name: str, value: str) -> bool:
        is_named = name.upper() in secret_names or masking.is_secret_name(name)
        return is_named or masking.mask(value) != value

    return {
        name: value
        for name, value in environment.items()
        if _SESSION_VARIABLE.fullmatch(name) or not is_secret(name, value)
    }


def list_project_secret_names(root: Path) -> set[str]:
    """Return the names of the secrets that earlier runs used, or that the project's source asks for."""
    names = {path.name for path in (root / SECRET_NAMES_DIRECTORY).glob("*")}
    constants, has_computed_name = set[str](), False
    for path in itertools.islice(_iterate_source_files(root), _MAX_SOURCE_FILE_COUNT):
        with contextlib.suppress(OSError):
            names |= masking.find_secret_names(source := path.read_bytes())
            constants.update(name.decode() for name in _NAME_CONSTANT.findall(source))
            has_computed_name |= bool(_COMPUTED_NAME.search(source))
    return names | constants if has_computed_name else names


def _iterate_source_files(root: Path) -> Iterator[Path]:
    for directory, subdirectories, file_names in itertools.islice(
        root.walk(), _MAX_SOURCE_FILE_COUNT
    ):
        subdirectories[:] = [
            name for name in subdirectories if name[0] != "." and name not in _SKIPPED_DIRECTORIES
        ]
        yield from (directory / name for name in file_names if name.endswith(".py"))
