"""A project on disk, its supervisor, and the official MCP client connected to it."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import anyio.from_thread
import httpx2
import psutil
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from ok_protocol.errors import Refusal
from ok_supervisor.api.client import Client as OperatorClient
from ok_supervisor.project import Project as Folder
from support.desktop import App, until

OK = [sys.executable, "-m", "ok"]


class Refused(Exception):
    pass


def task_source(run="pass", *, name="Task", base="BaseTask", top="", **methods):
    """A task's source. Each keyword is a method's body; None leaves a hook out."""
    bodies = {"reset_to_start": "pass", "verify_start_state": "pass", "run": run, **methods}
    text = "import os, sys, time\nfrom pathlib import Path\nfrom ok import BaseTask, TriggerTask\n"
    text += f"{textwrap.dedent(top)}\n\nclass {name}({base}):\n"
    for method, body in bodies.items():
        if isinstance(body, str):
            text += f"    def {method}(self):\n{textwrap.indent(textwrap.dedent(body).strip(), ' ' * 8)}\n"
        elif body is not None:
            text += f"    {method} = {body!r}\n"
    return text


class Project:
    spare = True
    uses_mcp = True  # False calls the same tools through the operator API, and starts faster

    def __init__(self, root, environment=None):
        self.root = Path(root).resolve()
        self.root.mkdir(parents=True, exist_ok=True)
        unset = (
            "OK_SCRIPT_MCP_TOKEN",
            "PYTHONDONTWRITEBYTECODE",
            "PYTHONUTF8",
            "WAYLAND_DISPLAY",
            "XDG_SESSION_TYPE",
        )
        unset += () if sys.platform == "win32" else ("DISPLAY",)  # never the developer's own screen
        self.environment = {k: v for k, v in os.environ.items() if k not in unset}
        self.environment |= environment or {}
        self.servers = []

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(text).encode())
        return path

    def configure(self, **config):
        if not self.spare:
            config["worker"] = {"spare": False, **config.get("worker", {})}
        self.write("src/config.py", f"import re\nconfig = {config!r}\n")

    def start(self, *arguments, **options):
        options = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            **options,
        }
        return subprocess.Popen(
            [*OK, *arguments], cwd=self.root, env=self.environment, encoding="utf-8", **options
        )

    def cli(self, *arguments):
        with self.start(*arguments) as process:
            out, err = process.communicate(timeout=120)
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def serve(self, *arguments, **options):
        if not (arguments or self.uses_mcp):
            path = self.root / "configs/Basic Options.json"
            choices = json.loads(path.read_bytes()) if path.exists() else {}
            self.write(path, json.dumps(choices | {"Pause Scheduler": True}))  # as under `ok mcp`
            arguments, options = ("gui", "--no-browser"), {"connect": False, **options}
        self.servers.append(Server(self, arguments or ("mcp", "--port", "0"), **options))
        return self.servers[-1]

    def close(self):
        for server in self.servers:
            server.close()


class Connection:
    """The official client, callable from plain test code."""

    def __init__(self, transport):
        self._stack = contextlib.ExitStack()
        self.portal = self._stack.enter_context(anyio.from_thread.start_blocking_portal())
        self.client = self._stack.enter_context(self.portal.wrap_async_context_manager(transport))

    @classmethod
    def to(cls, record):
        @contextlib.asynccontextmanager
        async def connect():
            headers = {"Authorization": f"Bearer {record['token']}"}
            async with (
                httpx2.AsyncClient(headers=headers, timeout=90, trust_env=False) as http,
                Client(streamable_http_client(record["url"], http_client=http)) as client,
            ):
                yield client

        return cls(connect())

    def raw(self, tool, /, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def __call__(self, tool, /, **arguments):
        result = self.raw(tool, **arguments)
        if result.is_error:
            raise Refused(result.content[0].text)
        return json.loads(result.content[0].text)

    def close(self):
        with contextlib.suppress(Exception):  # its server may have been killed
            self._stack.close()


class Server:
    def __init__(self, project, arguments, artifacts="logs/mcp", connect=True, **options):
        self.project, self._artifacts = project, artifacts
        self.output = project.root.parent / f"{project.root.name}-{len(project.servers)}.out"
        self.connection = None
        with self.output.open("wb") as output:
            self.process = project.start(*arguments, stdout=output, stderr=output, **options)
        until(lambda: b"http://" in self.output.read_bytes() or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.output.read_text()
        self._operator = json.loads((project.root / "logs/runtime/supervisor.json").read_bytes())
        self._operator_client = OperatorClient(Folder(project.root), self._operator)
        self.pid = self._operator["pid"]
        self._itself = psutil.Process(self.pid)
        if connect:
            self.connect()

    def connect(self):
        (path,) = (self.project.root / self._artifacts).glob(f"connections/{self.pid}-*.json")
        self.record = json.loads(path.read_bytes())
        self.connection = Connection.to(self.record)

    def __call__(self, tool, /, **arguments):
        if self.connection:
            return self.connection(tool, **arguments)
        try:
            return self.call_operator(tool, **arguments)
        except Refusal as refusal:
            raise Refused(str(refusal)) from None

    def call_operator(self, operation, /, **arguments):
        return self._operator_client.call(operation, **arguments)

    def run(self, run="pass", *, wait=50, arguments=None, **parts):
        """Write a task file and run it."""
        self.project.write("attempt.py", task_source(run, **parts))
        return self("run_task", file_path="attempt.py", wait=wait, **(arguments or {}))

    def result(self, run, **parts):
        record = self.run(run, **parts)
        assert record["state"] == "succeeded", log_of(record)
        return record["result"]

    def begin(self, run="self.sleep(600)", *, when="running", **parts):
        """Start a task, and return its record once it has reached the phase `when`."""
        run_id = self.run(run, wait=0, **parts)["run_id"]
        until(lambda: self("get_run_status", run_id=run_id)["phase"] == when)
        return self("get_run_status", run_id=run_id)

    def finish(self, record):
        return self("get_run_status", run_id=record["run_id"], wait=50)

    @property
    def worker_pid(self):
        return self("get_runtime_status")["worker_pid"]

    def descendants(self):
        return self._itself.children(recursive=True)

    def kill(self):
        self._itself.kill()
        self.process.wait()

    def close(self):
        if self.connection:
            self.connection.close()
        if self.process.poll() is None:
            if sys.platform == "win32":
                self.call_operator("stop_supervisor")
            else:
                self.process.terminate()
            try:
                self.process.wait(20)
            except subprocess.TimeoutExpired:
                self.kill()
                raise


@contextlib.contextmanager
def served_app(root, display, worker):
    """Yields a supervisor and the application that is its project's target."""
    with (
        contextlib.closing(App(display)) as app,
        contextlib.closing(Project(root, display.environment)) as project,
    ):
        project.configure(windows={"title": app.title}, worker=worker)
        yield project.serve(), app


def annotate_the_demo(server):
    for text, name in [("Settings", "show_details_off"), ("Show details", "show_details_on")]:
        server("act", steps=[{"click": {"text": text}}])
        server("add_template", name=name, bbox=[176, 170, 32, 30])


def take_the_last_port(listen=lambda port: socket.create_server(("127.0.0.1", port))):
    """A listener on 65535. Tests that run side by side need that port, and so take turns."""

    def attempt():
        with contextlib.suppress(OSError, Refusal):
            return listen(65535)

    return until(attempt, 90)


def log_of(record):
    return Path(record["log_path"]).read_text(encoding="utf-8", errors="replace")


def alive(process):
    try:
        process = psutil.Process(process) if isinstance(process, int) else process
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
