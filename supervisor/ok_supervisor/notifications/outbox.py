"""The notifications that some destination has not accepted yet, one file for each."""

import contextlib
import logging
import secrets
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from ok_protocol.files import make_folder, make_private, write_atomically
from ok_protocol.runs import now
from ok_supervisor.project import Project, keep_out_of_git

log = logging.getLogger(__name__)


class OutboxMessage(BaseModel, defer_build=True):
    """One notification. Its texts are masked before it is made."""

    format: Literal[1] = 1
    id: str = Field(default_factory=lambda: secrets.token_hex(8), pattern=r"^[\w-]+$")
    created_at: AwareDatetime = Field(default_factory=now)
    title: str
    text: str
    is_error: bool
    events: list[str] = []  # it is sent if `notify.on` has one; a task's own message has none
    run_id: str | None = None
    image_path: str | None = None
    delivered_to: list[str] = []  # digests of URLs


class Outbox:
    """Owns `configs/.outbox`. If the disk refuses a message, it is still delivered from memory."""

    def __init__(self, project: Project) -> None:
        self._project = project
        messages = filter(None, map(_read_message, project.outbox.glob("*.message")))
        self.messages = {m.id: m for m in sorted(messages, key=lambda m: m.created_at)}

    def save_message(self, message: OutboxMessage) -> None:
        self.messages[message.id] = message
        self.write_file(f"{message.id}.message", message.model_dump_json().encode())

    def remove_message(self, message: OutboxMessage) -> None:
        self.messages.pop(message.id, None)
        with contextlib.suppress(OSError):
            (self._project.outbox / f"{message.id}.message").unlink()

    def write_file(self, name: str, data: bytes) -> None:
        directory = self._project.outbox
        try:
            if not directory.is_dir():
                make_folder(directory, self._project.root)
                make_private(directory)
                keep_out_of_git(directory, ["*"])
            write_atomically(directory / name, data, within=directory)
        except OSError as error:
            log.error("Cannot save %s: %s", directory / name, error)


def _read_message(path: Path) -> OutboxMessage | None:
    try:
        return OutboxMessage.model_validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        log.error("Cannot read the notification %s: %s", path, error)
        return None
