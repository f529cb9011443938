"""Starting the console: `ok gui`, and `OK(config).start()`."""

import contextlib
import os
import subprocess
import sys
import threading
from importlib.util import find_spec

from ok_protocol import given_config
from ok_protocol.errors import Code, Refusal
from ok_supervisor.api.client import Client
from ok_supervisor.app.options import ServeOptions
from ok_supervisor.app.start import supervise
from ok_supervisor.desktop.launch_environment import list_project_secret_names, remove_secrets
from ok_supervisor.project import Project


def open_console(client: Client, *, browser: bool) -> threading.Thread:
    link = client.call("console_link")
    print(f"Console: {link}", flush=True)

    def open_browser() -> None:
        # In a process of its own, so that the browser inherits no secret.
        environment = remove_secrets(os.environ, list_project_secret_names(client.project.root))
        command = [sys.executable, "-I", "-c", "import webbrowser; webbrowser.open(input())"]
        subprocess.run(command, input=link, text=True, env=environment, check=False)

    # On a thread, because some browsers do not return until they are closed.
    opening = threading.Thread(target=open_browser if browser else None, daemon=True)
    opening.start()
    return opening


def run_console(project: Project, options: ServeOptions, *, browser: bool) -> None:
    live = Client.find(project)
    if live and live.record["mode"] == "mcp":
        _require_config(project)
        print(f"Replacing the headless supervisor (pid {live.record['pid']}).")
        live.stop_supervisor()
    with supervise(project, options) as supervisor:
        supervisor.report_boot()
        open_console(supervisor.client, browser=browser)
        with contextlib.suppress(KeyboardInterrupt):
            supervisor.wait()


def _require_config(project: Project) -> None:
    """A mistyped --config should not cost an agent its supervisor."""
    if project.config and project.config != given_config.REFERENCE:
        module = project.config.partition(":")[0]
        path = project.root.joinpath(*module.split("."))
        installed = module.replace(".", "").isidentifier() and find_spec(module.partition(".")[0])
        if not (path.with_suffix(".py").exists() or path.is_dir() or installed):
            raise Refusal(
                Code.NO_CONFIG, f"There is no module {module!r} in {project.root}. Check --config."
            )
