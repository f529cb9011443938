"""What the worker is holding down, kept on disk so that it can be released after a kill."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ok_protocol.files import identity_of, make_folder

_PATH = Path("logs/runtime/held.json")
_BYTES = 4096  # one block, written in place, so that a full disk cannot refuse an entry


@dataclass(frozen=True)
class Held:
    device: str = ""  # its kind, as in the worker's registry
    variables: dict[str, str] = field(default_factory=dict)  # the environment that it needs
    inputs: list[Any] = field(default_factory=list)  # JSON values that only it understands
    target: dict[str, Any] = field(default_factory=dict)  # the config that it is opened with
    secret: str | None = None  # the name of one that it needs


class HeldInputs:
    """Owns the file. A device writes to it before each press, and after each release."""

    def __init__(self, root: Path) -> None:
        self._path, self._root, self._project = root / _PATH, root, identity_of(root)

    def read(self) -> Held | None:
        try:
            content = json.loads(self._path.read_bytes())
            ours = content.pop("project") == self._project  # and not copied along with logs/
            held = Held(**content)
        except OSError, ValueError, KeyError, TypeError:
            return None
        return held if ours and held.inputs else None

    def write(self, held: Held) -> None:
        if not (exists := self._path.exists()):
            if not (held.inputs or self._root.is_dir()):
                return  # a release must go through even when the project's folder has gone
            make_folder(self._path.parent, self._root)
        with self._path.open("r+b" if exists else "wb", buffering=0) as file:
            file.write(json.dumps({"project": self._project, **vars(held)}).encode().ljust(_BYTES))
            file.truncate()

    def clear(self) -> None:
        self.write(Held())
