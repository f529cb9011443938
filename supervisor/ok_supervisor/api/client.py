"""A client of the operator API."""

import contextlib
import json
import socket
import time
from typing import Any, Self
from urllib.parse import urlsplit

import psutil

from ok_protocol import given_config
from ok_protocol.errors import Code, Refusal
from ok_supervisor.api.records import Record, read_live
from ok_supervisor.project import Project

_PATIENCE = 45  # a supervisor has no record until its first worker has loaded the project


class Client:
    """Finds a project's supervisor, and calls its operations."""

    def __init__(self, project: Project, record: Record) -> None:
        self.project, self.record = project, record
        self._socket: socket.socket | None = None
        self._is_aborted = False

    @classmethod
    def find(cls, project: Project, patience: float = _PATIENCE) -> Self | None:
        """The project's supervisor. One that is starting, or has lost its record, is waited for."""
        deadline = time.monotonic() + patience
        while True:
            # Its port and token identify it well enough, and a step of the clock moves start times.
            record = read_live(project.supervisor_record, check_start_time=False)
            if record and record.get("project_identity") == project.identity:
                return cls(project, record)
            if not (patience and project.is_locked()):
                return None
            if time.monotonic() > deadline:
                raise Refusal(
                    Code.BUSY,
                    f"A supervisor holds {project.root}, and has not answered for {patience:g} s. "
                    "If it was suspended with Ctrl+Z, resume it with `fg`. See logs/supervisor.log.",
                )
            time.sleep(0.02)

    @classmethod
    def require(cls, project: Project) -> Self:
        if client := cls.find(project):
            return client
        raise Refusal(
            Code.NO_SUPERVISOR,
            f"No supervisor is running for {project.root}. "
            "Start one there with `ok mcp` or `ok gui`, or change to the project's folder.",
        )

    @classmethod
    def serving(cls, project: Project, patience: float = _PATIENCE) -> Self | None:
        """The live supervisor, if it is one that takes others' runs, and of the same config."""
        live = cls.find(project, patience)
        if not live or live.record["mode"] == "command":
            return None
        if project.config and live.record["config"] not in (project.config, given_config.REFERENCE):
            raise Refusal(
                Code.BUSY,
                f"This project's supervisor (pid {live.record['pid']}) runs the config "
                f"{live.record['config']}, not {project.config}. End it with `ok stop` first.",
            )
        return live

    def stop_supervisor(self) -> None:
        """Stop the supervisor, and wait until it has let go of the project."""
        deadline = time.monotonic() + 30
        self.call("stop_supervisor")
        while self.project.is_locked() and psutil.pid_exists(self.record["pid"]):
            if time.monotonic() > deadline:
                pid = self.record["pid"]
                raise Refusal(Code.BUSY, f"The supervisor is still running. End process {pid}.")
            time.sleep(0.02)

    def abort_call(self) -> None:
        """From another thread: drop the connection of the call in progress, and refuse later calls."""
        self._is_aborted = True
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def call(self, operation: str, /, **arguments: Any) -> Any:
        import http.client  # it takes no notice of proxies; and a command may never need it

        connection = http.client.HTTPConnection(urlsplit(self.record["url"]).netloc, timeout=180)
        headers = {"Authorization": f"Bearer {self.record['token']}"}
        try:
            with contextlib.closing(connection):
                connection.connect()
                self._socket = connection.sock
                if self._is_aborted:
                    raise ConnectionAbortedError("the call was cancelled")
                connection.request("POST", f"/api/{operation}", json.dumps(arguments), headers)
                body = json.load(connection.getresponse())
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Refusal(
                Code.NO_SUPERVISOR,
                f"The supervisor (pid {self.record['pid']}) gave no answer: {error}. "
                "See logs/supervisor.log.",
            ) from None
        if "result" not in body:
            raise Refusal(Code(body["code"]), body["message"])
        return body["result"]
