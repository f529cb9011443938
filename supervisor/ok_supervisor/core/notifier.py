"""Deciding what people are notified of. Nothing is sent unless the config has `notify`."""

import logging
from pathlib import Path
from typing import Any

import anyio

from ok_protocol import masking
from ok_protocol.messages import Notification
from ok_protocol.runs import RunRecord
from ok_protocol.states import State
from ok_protocol.text import shorten
from ok_supervisor.background import Background
from ok_supervisor.core.run_queue import RunQueue
from ok_supervisor.core.services import WorkerServices
from ok_supervisor.notifications.destinations import load_destinations, save_destinations
from ok_supervisor.notifications.outbox import Outbox, OutboxMessage
from ok_supervisor.notifications.sender import Sender, send_message
from ok_supervisor.project import Project

log = logging.getLogger(__name__)

_MAX_PENDING_COUNT = 1000  # beyond it, a task's own oldest message is dropped, and never a report
_SHUTDOWN_TIMEOUT_S = 3


class Notifier:
    """Turns runs' outcomes, errors and tasks' messages into entries of the outbox, which it owns."""

    def __init__(
        self, project: Project, services: WorkerServices, runs: RunQueue, tasks: Background
    ) -> None:
        self._project, self._services, self._runs = project, services, runs
        self._outbox = Outbox(project)
        self._sender = Sender(self._outbox, tasks, services.get_secret, self._note_failure)
        self._tasks = tasks

    def start(self) -> None:
        """Begin delivering. Call it after the first attempt to load the config."""
        if not self._services.state.loaded:
            self._sender.destinations = load_destinations(self._project)
        self._tasks.start_soon(self._sender.run)

    def update_destinations(self) -> None:
        """Call it whenever the config has loaded."""
        settings, known = self._services.settings.notify, self._sender.destinations
        if not known or known.settings != settings:
            self._sender.destinations = save_destinations(self._project, self._outbox, settings)
            self._sender.wake()

    def report_run(self, record: RunRecord, remark: str | None = None) -> None:
        """Report the last attempt of a scheduled run."""
        failure, scheduled = record.failure, record.schedule
        assert scheduled
        events: list[str] = [record.state]
        if record.state is State.CANCELLED and not scheduled.stopped_on_request:
            events.append(State.FAILED)  # its work was not done, and nobody chose that
        lines = [record.error]
        if failure and failure.file:
            lines.append(f"at {Path(failure.file).name}:{failure.line}  {failure.source or ''}")
        if failure and failure.last_pass:
            lines.append(failure.last_pass.now)
        attempt = f", try {scheduled.attempt}" if scheduled.attempt > 1 else ""
        lines += [remark, f"Run {record.run_id}{attempt}"]
        task = format_task_name(record.task_id or record.file_path or "")
        self._enqueue_message(
            f"{task} {'was missed' if scheduled.missed else record.state}",
            "\n".join(filter(None, lines)),
            id=record.run_id,
            is_error=record.state is not State.SUCCEEDED,
            events=events,
            run_id=record.run_id,
            image_path=failure.frame if failure else None,
        )

    def report_error(self, title: str, text: str) -> None:
        """Report a failure that has no run, such as a trigger's."""
        self._enqueue_message(title, text, is_error=True, events=[State.FAILED])

    def relay_notification(self, notification: Notification) -> None:
        """Forward a worker's message. A trigger's first failure is only shown in the console."""
        title, text = notification.title, notification.text
        if notification.kind == "failing":
            self.report_error(f"{title} keeps failing", text)
        elif notification.kind == "message":
            run_id = self._runs.running_id
            self._enqueue_message(title, text, is_error=notification.error, run_id=run_id)

    async def send_test_message(self) -> str | None:
        """Make one attempt for each URL, with no outbox. Return what went wrong, or None."""
        if not (settings := self._services.settings.notify).is_set:
            return "the config has no `notify`"
        text = "This is a test, sent by `ok doctor --notify`."
        message = self._build_message("Test", text, is_error=False)
        urls, error = await self._sender.resolve_urls(settings)
        errors = [await send_message(message, url, n) for n, url in enumerate(urls, 1)]
        return "; ".join(filter(None, [error, *errors])) or None

    async def finish(self) -> None:
        """Give new messages a moment. The next supervisor delivers the rest."""
        with anyio.move_on_after(_SHUTDOWN_TIMEOUT_S):
            await anyio.sleep(0)  # for whoever is about to report a run that has just ended
            while self._outbox.messages and not self._sender.is_idle:
                await anyio.sleep(0.02)

    def _build_message(self, title: str, text: str, **fields: Any) -> OutboxMessage:
        title = masking.mask(f"{self._project.root.name}: {title}")
        return OutboxMessage(title=title, text=shorten(text, 1800), **fields)

    def _enqueue_message(self, title: str, text: str, **fields: Any) -> None:
        message = self._build_message(title, text, **fields)
        if self._sender.destinations and not self._sender.destinations.selects(message):
            return
        if message.id not in self._outbox.messages:  # else it was stored just before a kill
            self._outbox.save_message(message)
        if len(self._outbox.messages) > _MAX_PENDING_COUNT:
            self._drop_oldest_message()
        self._sender.wake()

    def _drop_oldest_message(self) -> None:
        candidates = [message for message in self._outbox.messages.values() if not message.events]
        if message := min(candidates, key=lambda m: not m.delivered_to, default=None):
            self._outbox.remove_message(message)
            self._add_note(message, f"was dropped, as {_MAX_PENDING_COUNT} others were waiting")

    def _note_failure(self, message: OutboxMessage, error: str) -> None:
        self._add_note(message, f"was not delivered at once, and is retried: {error.rstrip('.')}")

    def _add_note(self, message: OutboxMessage, predicate: str) -> None:
        log.error("The notification %r %s", message.title, predicate)
        if message.run_id:
            self._runs.note(message.run_id, f"A notification {predicate}.")


def format_task_name(task: str) -> str:
    """Return the class name of a task id, or the stem of a task file."""
    return Path(task).name.removesuffix(".py").rpartition(".")[2]
