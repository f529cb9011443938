"""The command table and the exit codes."""

import io
import sys
from importlib import import_module
from typing import Any

from cyclopts import App, CycloptsError, Group

from ok_protocol.errors import Refusal
from ok_supervisor.app.signals import end_on_signals
from ok_supervisor.cli.common import CANCELLED, USAGE

# By group: each command's module, and what `ok --help` says of it. Modules are imported on use.
COMMANDS = {
    "Set up": {
        "init": ("init", "Make a project in a folder."),
        "doctor": ("doctor", "Check the set-up, and say how to fix what is wrong."),
        "secret": ("secret", "Keep the project's passwords in the system's keyring."),
        "demo": ("demo", "Watch a task being developed and run on a bundled application."),
    },
    "Develop": {
        "mcp": ("serve", "Serve the project to coding agents."),
        "gui": ("serve", "Open the console in a browser."),
        "generate_templates": ("templates", "Export annotated screenshots as features."),
    },
    "Run and test": {
        "run_task": ("run", "Run a task once, with no agent."),
        "smoke": ("smoke", "Reset, verify and run tasks, as in CI."),
        "replay": ("replay", "Test a task's code against the frames of an earlier run."),
        "scheduler": (
            "scheduler",
            "Run tasks at set times; start or pause those and the triggers.",
        ),
    },
    "Look": {
        "status": ("operate", "Show the supervisor, its worker and its latest runs."),
        "runs": ("operate", "List the latest runs."),
        "logs": ("operate", "Print a run's log."),
    },
    "Stop": {
        "cancel": ("operate", "Stop a run."),
        "restart": ("operate", "Replace the worker in good order."),
        "kill": ("operate", "Kill the worker at once."),
        "stop": ("operate", "End the supervisor."),
    },
}


def _version() -> str:
    return import_module("importlib.metadata").version("ok-runtime")  # type: ignore[no-any-return]


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"  # and not Windows' code page
            stream.reconfigure(encoding=encoding, errors="backslashreplace", line_buffering=True)
    end_on_signals()
    app = App(
        name="ok",
        help="Screen automation that coding agents develop through MCP.",
        version=_version,
        result_action="return_value",
    )
    asked = sys.argv[1:2]
    for order, (title, commands) in enumerate(COMMANDS.items()):
        group = Group(title, sort_key=order)
        for place, (name, (module, summary)) in enumerate(commands.items()):
            # A command's own help is its docstring, which says more.
            listed: dict[str, Any] = {} if [name] == asked else {"help": summary}
            path = f"ok_supervisor.cli.{module}:{name}"
            app.command(path, name=name, group=group, sort_key=place, **listed)
    try:
        sys.exit(app(exit_on_error=False))
    except CycloptsError:
        sys.exit(USAGE)
    except Refusal as refusal:
        print(f"ok: {refusal.message}", file=sys.stderr)
        sys.exit(USAGE)
    except KeyboardInterrupt:
        sys.exit(CANCELLED)
