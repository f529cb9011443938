"""Writing a project's MCP connection where each client looks for it."""

import json
import sys
from pathlib import Path
from typing import Any, Literal

import tomlkit

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import save_users_file, saving
from ok_supervisor.desktop.launch_environment import list_project_secret_names

ClientName = Literal["claude", "vscode", "cursor", "codex"]

# Each one's file, the key of its servers in that, and what it needs besides the command.
CLIENTS: dict[ClientName, tuple[str, str, dict[str, Any]]] = {
    "claude": (".mcp.json", "mcpServers", {}),
    "vscode": (".vscode/mcp.json", "servers", {"type": "stdio"}),
    "cursor": (".cursor/mcp.json", "mcpServers", {}),
    "codex": (".codex/config.toml", "mcp_servers", {"startup_timeout_sec": 30}),
}


def connection(root: Path, client: ClientName, existing: str = "") -> str:
    """The client's file with our server in it. All else that it has stays."""
    file, key, extra = CLIENTS[client]
    is_toml = file.endswith(".toml")
    document: Any = tomlkit.parse(existing) if is_toml else json.loads(existing.strip() or "{}")
    servers = document.setdefault(key, tomlkit.table(is_super_table=True) if is_toml else {})
    arguments = ["-m", "ok", "mcp", "--stdio", "--project", str(root)]
    servers.setdefault("ok", {}).update(extra | {"command": sys.executable, "args": arguments})
    # Codex passes a server only a fixed list of variables, and those in env_vars.
    if client == "codex" and (names := list_project_secret_names(root)):
        servers["ok"]["env_vars"] = sorted(names.union(servers["ok"].get("env_vars", [])))
    return (
        tomlkit.dumps(document)
        if is_toml
        else json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    )


def connect(root: Path, client: ClientName) -> str:
    """Returns a line that says what was done."""
    path = root / (file := CLIENTS[client][0])
    try:
        with saving(path):
            before = path.read_text("utf-8-sig") if path.exists() else None
            text = connection(root, client, before or "")
            save_users_file(path, text.encode(), within=root)
    except (ValueError, AttributeError) as error:
        raise Refusal(
            Code.BAD_FILE,
            f"{path} is left as it is: it has comments, or is not a plain UTF-8 settings file "
            f"({error}). Add this to it by hand:\n{connection(root, client)}",
        ) from None
    return f"{'created' if before is None else 'kept' if before == text else 'merged':9}{file}"
