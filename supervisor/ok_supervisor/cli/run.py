"""`ok run_task`."""

import json as json_module
import sys
from typing import Annotated, Any

from cyclopts import Parameter

from ok_protocol.errors import Code, Refusal
from ok_supervisor.cli.common import (
    EXIT_CODES,
    USAGE,
    Config,
    Flag,
    Folder,
    Json,
    Timeout,
    print_json,
    project_in,
)
from ok_supervisor.cli.session import Session, open_session
from ok_supervisor.cli.tail import Tail

Params = Annotated[
    list[str] | None,
    Parameter(name="--param", negative="", help="NAME=VALUE: an option for this run only."),
]


def run_task(
    name: str,
    /,
    *,
    config: Config = None,
    reset: Flag = False,
    params: Params = None,
    timeout: Timeout = None,
    json: Json = False,
    project: Folder = None,
) -> int:
    """Run a registered task once, with no agent.

    Args:
        name: The task's class name, display name or id.
        reset: First call its reset_to_start and verify_start_state, as a run over MCP does.
    """
    values = parse_params(params)
    with open_session(project_in(project, config)) as session:
        return run_and_report(session, name, json=json, hooks=reset, params=values, timeout=timeout)


def run_and_report(session: Session, name: str, *, json: bool = False, **options: Any) -> int:
    """Run a task with its log on show, print how it ended, and return the exit code."""
    debug = session.call("debugging")
    record = session.start_task(name, **options)
    record = session.finish(record, Tail(record["log_path"], sys.stderr, debug=debug))
    if json:
        print_json(record)
    else:
        if record["result"] is not None:
            print(f"result: {json_module.dumps(record['result'], ensure_ascii=False)}")
        print(f"{name} {record['state']}. Evidence: {record['artifact_directory']}")
    never_began = record["state"] == "failed" and record["phase"] in (None, "loading", "preparing")
    return USAGE if never_began else EXIT_CODES[record["state"]]


def parse_params(params: list[str] | None) -> dict[str, Any]:
    """Values stay text here; the worker reads each as the type of the option's default."""
    for param in params or []:
        if "=" not in param:
            raise Refusal(Code.BAD_ARGUMENT, "--param takes NAME=VALUE, and one has no =.")
    return dict(param.split("=", 1) for param in params or [])
