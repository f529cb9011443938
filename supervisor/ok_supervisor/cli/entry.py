"""Starting from an application's own script: `OK(config).start()`, and `run_task(config, task)`."""

import contextlib
import inspect
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ok_protocol import given_config
from ok_protocol.errors import Refusal
from ok_protocol.settings import Settings, parse_config
from ok_supervisor.app.console import run_console
from ok_supervisor.app.options import ServeOptions
from ok_supervisor.app.signals import end_on_signals
from ok_supervisor.cli.common import USAGE
from ok_supervisor.cli.run import run_and_report
from ok_supervisor.cli.session import open_session
from ok_supervisor.project import Project


class OK:
    """An application's entry point. The current directory is the project's folder.

    from src.config import config

    config["debug"] = True
    OK(config).start()
    """

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = config

    def start(self) -> None:
        """Open the console in a browser, and return when it is quit or on Ctrl-C."""
        with _as_a_program(self.config) as (project, packed):
            run_console(project, ServeOptions("gui", config=packed), browser=True)

    def run_task(self, task: type | str | int = 1, exit_after: bool = False) -> bool:
        """Run one task with no console: a class, a name, or a place in `onetime_tasks` from 1.

        A trigger is called until Ctrl-C. Unless the run succeeds, this raises `SystemExit` with the
        exit code of `ok run_task`. `exit_after` closes the target after a success.
        """
        config, name = _registering(self.config, task)
        with _as_a_program(config) as (project, packed), open_session(project, packed) as session:
            known = [
                each
                for each in session.call("list_tasks")
                if name in (each["task_id"], each["name"], each["task_id"].rpartition(".")[2])
            ]
            trigger = any(each["kind"] == "trigger" for each in known)
            code = run_and_report(session, name, until_stopped=trigger, exit_after=exit_after)
        if code:
            raise SystemExit(code)
        return True


def run_task(
    config: Mapping[str, Any],
    task: type | str | int = 1,
    debug: bool = False,
    exit_after: bool = False,
) -> bool:
    """`OK(config).run_task(task)`, for a task's own `if __name__ == "__main__":`."""
    return OK({**config, "debug": True} if debug else config).run_task(task, exit_after)


@contextlib.contextmanager
def _as_a_program(config: Mapping[str, Any]) -> Iterator[tuple[Project, bytes]]:
    if threading.current_thread() is threading.main_thread():
        end_on_signals()
    try:
        parse_config(config)
        packed = given_config.pack(config, Settings.model_fields)
        yield Project(Path.cwd().resolve(), given_config.REFERENCE), packed
    except Refusal as refusal:
        print(f"ok: {refusal.message}", file=sys.stderr)
        raise SystemExit(USAGE) from None


def _registering(
    config: Mapping[str, Any], task: type | str | int
) -> tuple[Mapping[str, Any], str]:
    """A config that has the task, and the task's name in it."""
    listed = list(config.get("onetime_tasks") or [])
    if isinstance(task, int):
        if not 1 <= task <= len(listed):
            raise ValueError(f"There is no task {task}: onetime_tasks has {len(listed)}.")
        return config, ".".join(listed[task - 1])
    if isinstance(task, str):
        return config, task
    module = task.__module__
    if module == "__main__":  # the worker imports that file under its own name
        path = Path(inspect.getfile(task)).resolve()
        if not path.is_relative_to(Path.cwd().resolve()):
            raise ValueError(f"Run {path.name} from its project's folder.")
        module = ".".join(path.relative_to(Path.cwd().resolve()).with_suffix("").parts)
    pair = [module, task.__name__]
    if pair not in map(list, [*listed, *(config.get("trigger_tasks") or [])]):
        config = {**config, "onetime_tasks": [*listed, pair]}
    return config, ".".join(pair)
