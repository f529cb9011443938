"""A person's choices that outlast the supervisor, kept beside the tasks' options."""

import json
from pathlib import Path

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import save_users_file, saving
from ok_supervisor.core.core import Core

MCP, PAUSED = "Enable MCP Server", "Pause Scheduler"


def _path(core: Core) -> Path:
    return core.project.root / core.state.settings.config_folder / "Basic Options.json"


def _read(core: Core) -> dict[str, object]:
    try:
        return dict(json.loads(_path(core).read_bytes()))
    except FileNotFoundError:
        return {}


def chosen(core: Core, key: str) -> bool | None:
    """None if nobody has said, or the file cannot be read."""
    try:
        return value if isinstance(value := _read(core).get(key), bool) else None
    except OSError, ValueError, TypeError:
        return None


def choose(core: Core, key: str, value: bool | None) -> None:
    """A file that cannot be read is left as it is, since it may hold other options."""
    if value is chosen(core, key):
        return
    path = _path(core)
    try:
        with saving(path):
            choices = {k: v for k, v in (_read(core) | {key: value}).items() if v is not None}
            save_users_file(path, json.dumps(choices, indent=2).encode(), within=core.project.root)
    except ValueError, TypeError:
        raise Refusal(
            Code.BAD_FILE,
            f"Your choice was not saved, as {path} is not a JSON object. Fix it or delete it.",
        ) from None
