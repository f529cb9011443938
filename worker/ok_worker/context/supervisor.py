"""What a worker asks of its supervisor in the middle of a job."""

import itertools
import queue
import sys
import time
from collections.abc import Callable
from pathlib import Path

from pydantic import JsonValue

from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import Message, Request, Response

_PATIENCE = 60  # a keyring may be asking a person to unlock it


class SupervisorProxy:
    """Sends requests, and waits for their responses, which come on the link's thread."""

    def __init__(self, pid: int, send: Callable[[Message], None]) -> None:
        self.send = send
        self._stat, self._looked_at, self._suspended = Path(f"/proc/{pid}/stat"), 0.0, False
        self._ids = itertools.count(1)
        self._waiting: dict[int, queue.SimpleQueue[Response]] = {}

    @property
    def suspended(self) -> bool:
        """Whether it is stopped, as by Ctrl+Z. Then no time-out or hotkey could end a task."""
        if sys.platform == "linux" and time.monotonic() - self._looked_at > 0.05:
            self._looked_at = time.monotonic()
            try:
                self._suspended = self._stat.read_bytes().rpartition(b")")[2].startswith(b" T")
            except OSError:
                self._suspended = True
        return self._suspended

    def ask(self, request: Request) -> JsonValue:
        request.id = next(self._ids)
        self._waiting[request.id] = responses = queue.SimpleQueue[Response]()
        self.send(request)
        try:
            response = responses.get(timeout=_PATIENCE)
        except queue.Empty:
            message = f"The supervisor gave no answer in {_PATIENCE} s. Is the keyring locked?"
            raise Refusal(Code.NO_SUPERVISOR, message) from None
        finally:
            del self._waiting[request.id]
        if response.refused:
            raise Refusal(response.refused.code, response.refused.message)
        return response.value

    def receive(self, response: Response) -> None:
        if responses := self._waiting.get(response.id):
            responses.put(response)
