"""What the commands share: their options, exit codes and way of printing JSON."""

import json
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ok_protocol.errors import Code, Refusal
from ok_supervisor.project import Project

FAILED, USAGE, CANCELLED = 1, 2, 130
EXIT_CODES = {"succeeded": 0, "failed": FAILED, "cancelled": CANCELLED}

Config = Annotated[
    str | None,
    Parameter(
        help="The config dict, as module:attribute. Default: src.config:config, then config:config."
    ),
]
Folder = Annotated[Path | None, Parameter(help="The project's folder. Default: the current one.")]
Json = Annotated[bool, Parameter(name="--json", negative="", help="Print JSON.")]
Flag = Annotated[bool, Parameter(negative="")]
Timeout = Annotated[float | None, Parameter(help="Seconds that one run may take.")]


def project_in(folder: Path | None, config: str | None = None) -> Project:
    if folder and not folder.is_dir():
        raise Refusal(Code.BAD_ARGUMENT, f"--project {folder} is not a folder.")
    return Project((folder or Path.cwd()).resolve(), config)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
