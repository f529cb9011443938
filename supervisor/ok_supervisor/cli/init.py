"""`ok init`."""

import contextlib
import json
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import saving
from ok_protocol.settings import parse_config
from ok_supervisor.cli.clients import CLIENTS, ClientName, connect, connection
from ok_supervisor.cli.common import Folder, project_in

_TREE_FLAG = "--force-renderer-accessibility"  # without it, a page has no elements
_CONFIG = """config = {{
    # The target: a "title" (whole, or a compiled regex), "exe" or "hwnd_class". With none of
    # them it is the whole screen. "launch" starts it; "private_display" hides it (Linux).
    "windows": {{{windows}
    }},
    "onetime_tasks": [
        ["src.tasks.read_screen", "ReadScreenTask"],
    ],
}}
"""
_VNC = """config = {{
    # For a password, add "password_secret": "VM_PASSWORD", and run `ok secret set VM_PASSWORD`.
    "vnc": {{"address": {address}}},
"""


def init(
    *,
    project: Folder = None,
    title: str | None = None,
    exe: str | None = None,
    launch: str | None = None,
    vnc: str | None = None,
    client: Annotated[list[ClientName] | None, Parameter(negative="")] = None,
) -> None:
    """Make a project in this folder. Files that exist are left as they are.

    Args:
        title: The target window's whole title.
        exe: The target's program, such as notepad.exe.
        launch: The command that starts the target. On Linux it gets a private display.
        vnc: In place of those, a VNC server's address, such as 127.0.0.1:5901.
        client: An MCP client to connect, besides Claude Code. Its other settings stay.
    """
    if project:
        with contextlib.suppress(OSError):  # the next line says what is wrong
            project.mkdir(parents=True, exist_ok=True)
    root = project_in(project).root
    files = {} if (root / "config.py").exists() else _starter(title, exe, launch)
    if vnc and files:
        if title or exe or launch:
            raise Refusal(Code.BAD_ARGUMENT, "--vnc goes without --title, --exe and --launch.")
        parse_config({"vnc": {"address": vnc}})
        rest = files["src/config.py"].partition('    "onetime_tasks"')
        files["src/config.py"] = _VNC.format(address=json.dumps(vnc)) + "".join(rest[1:])
    if (root / "src/config.py").exists():  # the sample task would not be registered in it
        files = {"src/config.py": ""}
    client_entry = connection(root, "claude")
    files[".gitignore"] = "__pycache__/\n.venv/\nlogs/\nscreenshots/\nconfigs/\n"
    files[".gitignore"] += "".join(
        f"{CLIENTS[each][0]}\n" for each in CLIENTS if each == "claude" or each in (client or [])
    )
    files |= {} if "claude" in (client or []) else {".mcp.json": client_entry}
    for name, text in files.items():
        path = root / name
        if path.exists() or path.is_symlink():
            print(f"kept     {name}")
            if name == ".mcp.json" and b'"--stdio"' not in path.read_bytes():
                print(f"Add this server to it:\n{client_entry}", end="")
            continue
        with saving(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        print(f"created  {name}")
    for each in client or []:
        print(connect(root, each))
    print("Next: check it with `ok doctor`, then start your coding agent in this folder.")


def _starter(title: str | None, exe: str | None, launch: str | None) -> dict[str, str]:
    windows: dict[str, object] = {
        key: value for key, value in {"title": title, "exe": exe}.items() if value
    }
    if launch and launch.strip():
        try:
            command = shlex.split(
                launch.replace("\\", "\\\\") if sys.platform == "win32" else launch
            )
        except ValueError as error:
            raise Refusal(Code.BAD_ARGUMENT, f"Cannot read --launch: {error}.") from None
        if re.match("(google-)?chrom|msedge", Path(command[0]).name) and _TREE_FLAG not in command:
            command.insert(1, _TREE_FLAG)
        windows["launch"] = command
        if sys.platform == "linux":  # there the whole screen will do as the target
            windows["private_display"] = True
        elif not (title or exe):
            raise Refusal(Code.BAD_ARGUMENT, "With --launch, name its window by --title or --exe.")
    folder = Path(__file__).parents[1] / "starter"
    files = {
        p.relative_to(folder).as_posix(): p.read_text("utf-8") for p in sorted(folder.rglob("*.py"))
    }
    literals = {
        key: v if v is True else json.dumps(v, ensure_ascii=False) for key, v in windows.items()
    }
    lines = (f'\n        "{key}": {literal},' for key, literal in literals.items())
    return {"src/config.py": _CONFIG.format(windows="".join(lines)), **files}
