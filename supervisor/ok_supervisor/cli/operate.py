"""The operators' commands."""

import sys
import time
from typing import TYPE_CHECKING, Annotated, Any

import psutil
from cyclopts import Parameter

from ok_protocol.errors import Code, Refusal
from ok_supervisor.api.client import Client
from ok_supervisor.cli.common import EXIT_CODES, Folder, Json, print_json, project_in
from ok_supervisor.cli.tail import Tail
from ok_supervisor.project import Project

if TYPE_CHECKING:  # `ok status` has no time for pydantic
    from ok_protocol.runs import RunRecord
    from ok_supervisor.runs.store import Store


def status(*, json: Json = False, project: Folder = None) -> None:
    """Show the supervisor, its worker, its target and its latest runs."""
    state = Client.require(project_in(project)).call("status")
    if json:
        print_json(state)
        return
    worker = f"pid {state['worker_pid']}, " if state["worker_pid"] else ""
    display = " ".join(f"{k}={v}" for k, v in (state["private_display"] or {}).items())
    rows = {
        "supervisor": f"pid {state['supervisor_pid']}, in {state['project_directory']}",
        "worker": worker + state["worker_state"],
        "error": state["worker_error"],
        "MCP": state["mcp_url"] or "off",
        "console": "open it with `ok gui --attach`",
        "scheduler": ". ".join(filter(None, [state["scheduler"], state["paused_because"]])),
        "failing": "\n".join(f"{task}: {why}" for task, why in state["failing_triggers"].items()),
        "target": state["target"],
        "display": display,
        "active run": run_line(state["active_run"]) if state["active_run"] else "none",
        "recent runs": "\n".join(map(run_line, state["recent_runs"])),
    }
    for name, text in rows.items():
        if text:
            print(f"{name:12}{text}".replace("\n", "\n" + " " * 12))


def runs(*, limit: int = 20, json: Json = False, project: Folder = None) -> None:
    """List the latest runs, newest first. Needs no supervisor."""
    records = [
        record.model_dump(mode="json") for record in _store(project_in(project)).recent(limit)
    ]
    if json:
        print_json(records)
    else:
        print("\n".join(map(run_line, records)) or "No runs yet.")


def logs(
    run: str | None = None,
    /,
    *,
    follow: Annotated[bool, Parameter(alias="-f", negative="")] = False,
    project: Folder = None,
) -> None:
    """Print a run's log. Needs no supervisor.

    Args:
        run: A run id. Default: the latest run.
        follow: Keep printing until the run ends.
    """
    record = find_run(project_in(project), run)
    tail = Tail(record.log_path, sys.stdout)
    tail()
    while follow and not record.state.terminal:
        state = Client.require(project_in(project)).call(
            "get_run_status", run_id=record.run_id, wait=0.2
        )
        tail()
        follow = state["state"] not in EXIT_CODES


def cancel(run: str | None = None, /, *, json: Json = False, project: Folder = None) -> None:
    """Stop a run, killing it if it will not stop.

    Args:
        run: A run id. Default: the active run.
    """
    client = Client.require(project_in(project))
    run = run or (client.call("status")["active_run"] or {}).get("run_id")
    record = client.call("stop_task", run_id=run, wait=50) if run else None
    _report(record, run_line(record) if record else "No run is active.", json)


def restart(*, json: Json = False, project: Folder = None) -> None:
    """Replace the worker in good order, cancelling any run."""
    client = Client.require(project_in(project))
    old = client.call("exit_process", reason="ok restart")["pid"]
    _outlive(old)
    client.call("list_tasks")  # waits for the new worker, and says so if it cannot boot
    new = client.call("status")["worker_pid"]
    _report({"old_pid": old, "worker_pid": new}, f"Worker {old} was replaced by {new}.", json)


def kill(*, json: Json = False, project: Folder = None) -> None:
    """Kill the worker at once. Held keys are released, and a fresh worker takes over."""
    answer = Client.require(project_in(project)).call("kill_worker")
    _report(answer, f"Worker {answer['pid']} was killed.", json)


def stop(*, json: Json = False, project: Folder = None) -> None:
    """End the supervisor, with its workers and its private display."""
    client = Client.find(project_in(project))
    if client:
        client.stop_supervisor()
    pid = client and client.record["pid"]
    text = (
        f"Supervisor {pid} has stopped."
        if pid
        else f"No supervisor is running for {project_in(project).root}."
    )
    _report({"state": "stopped", "pid": pid}, text, json)


def find_run(project: Project, run_id: str | None) -> RunRecord:
    """A kept run's record; by default the latest."""
    records = [_store(project).load(run_id)] if run_id else _store(project).recent(1)
    if not records:
        raise Refusal(Code.UNKNOWN_RUN, f"There are no runs in {project.artifacts} yet.")
    return records[0]


def _store(project: Project) -> Store:
    from ok_supervisor.runs.store import Store

    return Store(project)


def _outlive(pid: int) -> None:
    deadline = time.monotonic() + 10
    while psutil.pid_exists(pid) and time.monotonic() < deadline:
        time.sleep(0.02)


def run_line(record: dict[str, Any]) -> str:
    what = record["task_id"] or record["file_path"] or record["operation"]
    error = f"  {record['error'].splitlines()[0][:100]}" if record["error"] else ""
    return f"{record['run_id']}  {record['state']:9}  {what}{error}"


def _report(value: Any, text: str, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        print(text)
