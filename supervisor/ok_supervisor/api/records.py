"""Connection records: how a client learns a server's address and token."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from ok_protocol.files import make_private, write_atomically

Record = dict[str, Any]


def describe_server(url: str, token: str, root: Path) -> Record:
    return {
        "url": url,
        "token": token,
        "pid": os.getpid(),
        "process_start_time": psutil.Process().create_time(),
        "project_directory": str(root),
    }


def write_private(path: Path, content: object, within: Path | None = None) -> None:
    """Write bytes, or JSON, that only their owner can read, from the first byte on."""
    data = content if isinstance(content, bytes) else json.dumps(content, indent=2).encode()
    write_atomically(path, data, within=within, prepare=make_private)


def read_live(path: Path, *, check_start_time: bool = True) -> Record | None:
    """A record, if the process that wrote it is still alive and still listens on its port."""
    try:
        record: Record = json.loads(path.read_bytes())
        url = urlsplit(record["url"])
        process = psutil.Process(record["pid"])
        live = (
            (url.scheme, url.netloc) == ("http", f"127.0.0.1:{url.port}")
            and all(
                isinstance(record[k], str) and record[k] for k in ("token", "project_directory")
            )
            and process.pid == record["pid"]
            # Linux works a start time out from its boot time, which clock corrections nudge.
            and (
                abs(process.create_time() - record["process_start_time"]) < 2
                or not check_start_time
            )
            and any(
                c.status == psutil.CONN_LISTEN and tuple(c.laddr) == ("127.0.0.1", url.port)
                for c in process.net_connections("tcp4")
            )
        )
    except OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, psutil.Error:
        return None
    return record if live else None


def discover_mcp_servers(
    project_directories: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] | None = None,
    artifact_directory: str | os.PathLike[str] = "logs/mcp",
) -> list[Record]:
    """The running MCP servers of some projects; by default, of the current directory.

    Reads connection records only: it scans no port and sends no request. Each result has `url`,
    `token`, `pid`, `process_start_time` and `project_directory`, so keep it private.

        for server in discover_mcp_servers(["/projects/notes"]):
            headers = {"Authorization": f"Bearer {server['token']}"}
    """
    if project_directories is None:
        project_directories = Path.cwd()
    if isinstance(project_directories, str | os.PathLike):
        project_directories = [project_directories]
    servers: dict[tuple[int, str], Record] = {}
    for project in project_directories:
        folder = Path(project) / artifact_directory
        for path in [*sorted(folder.glob("connections/*.json")), folder / "connection.json"]:
            record = read_live(path)
            if record and not _is_copied(record, Path(project), Path(artifact_directory)):
                servers.setdefault((record["pid"], record["url"]), record)
    return list(servers.values())


def _is_copied(record: Record, project: Path, artifacts: Path) -> bool:
    """Whether a record came along with a copy of its project's folder."""
    name = artifacts / "connections" / f"{record['pid']}-{urlsplit(record['url']).port}.json"
    here, original = project / name, Path(record["project_directory"], name)
    return here.exists() and original.exists() and not here.samefile(original)
