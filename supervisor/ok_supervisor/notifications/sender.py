"""Delivering the outbox's messages to each destination, with retries."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import anyio

from ok_protocol import masking
from ok_protocol.errors import Refusal
from ok_protocol.runs import now
from ok_protocol.settings import Notify
from ok_supervisor.background import Background
from ok_supervisor.notifications.destinations import Destinations, compute_url_digest, split_urls
from ok_supervisor.notifications.outbox import Outbox, OutboxMessage

log = logging.getLogger(__name__)

_FIRST_RETRY_DELAY_S, _MAX_RETRY_DELAY_S = 2, 300
_MAX_MESSAGE_AGE = timedelta(days=7)
_MAX_ATTEMPTS_WITH_IMAGE = 3  # the image itself may be what the service refuses


@dataclass
class _Backoff:
    failure_count: int = 0
    retry_time: float = 0  # by time.monotonic()

    def record_failure(self) -> None:
        delay = _FIRST_RETRY_DELAY_S * 2 ** min(self.failure_count, 20)
        self.failure_count += 1
        self.retry_time = time.monotonic() + min(delay, _MAX_RETRY_DELAY_S)


class Sender:
    """Owns the retry state. Each URL has one request at a time, so a dead one delays no other."""

    def __init__(
        self,
        outbox: Outbox,
        tasks: Background,
        get_secret: Callable[[str], Awaitable[str]],
        on_failure: Callable[[OutboxMessage, str], None],
    ) -> None:
        self.destinations: Destinations | None = None  # None while no config is known
        self._outbox, self._tasks = outbox, tasks
        self._get_secret, self._on_failure = get_secret, on_failure
        self._backoffs: dict[str, dict[str, _Backoff]] = {}  # by message id, then by URL
        self._busy_urls: set[str] = set()
        self._is_dispatching = False
        self._changed = anyio.Event()

    @property
    def is_idle(self) -> bool:
        """Whether every remaining message is waiting for a retry, or for the config."""
        return not (self._busy_urls or self._is_dispatching or self._changed.is_set())

    def wake(self) -> None:
        self._changed.set()

    async def run(self) -> None:
        while True:
            self._changed, self._is_dispatching = anyio.Event(), True
            retry_time = await self._dispatch_messages()
            self._is_dispatching = False
            with anyio.move_on_after(retry_time - time.monotonic()):
                await self._changed.wait()

    async def resolve_urls(self, settings: Notify) -> tuple[list[str], str | None]:
        """Return the URLs, and why `urls_secret` could not be read, if so."""
        texts, error = list(settings.urls), None
        try:
            texts += [await self._get_secret(settings.urls_secret)] if settings.urls_secret else []
        except Refusal as refusal:
            error = refusal.message
        for url in (urls := split_urls(texts)):
            masking.add_secret(url, on_screen=False)
        return urls, error

    async def _dispatch_messages(self) -> float:
        """Start each delivery that is due. Return the time of the next retry."""
        if not (self._outbox.messages and (destinations := self.destinations)):
            return math.inf
        urls, error = await self.resolve_urls(destinations.settings)
        retry_time = math.inf
        required_digests = {*destinations.url_digests, *map(compute_url_digest, urls)}
        for message in list(self._outbox.messages.values()):
            is_complete = not error and required_digests.issubset(message.delivered_to)
            if is_complete or not destinations.selects(message) or self._has_expired(message):
                self._outbox.remove_message(message)
            elif error:
                if (backoff := self._get_backoff(message, "")).retry_time <= time.monotonic():
                    self._record_failure(message, backoff, error)
                retry_time = min(retry_time, backoff.retry_time)
        self._backoffs = {k: v for k, v in self._backoffs.items() if k in self._outbox.messages}
        for number, url in enumerate(urls, 1):
            if url not in self._busy_urls:
                retry_time = min(retry_time, self._dispatch_to_url(url, number, destinations))
        return retry_time

    def _dispatch_to_url(self, url: str, number: int, destinations: Destinations) -> float:
        digest = compute_url_digest(url)
        pending = [
            (self._get_backoff(message, url), message)
            for message in self._outbox.messages.values()
            if digest not in message.delivered_to
        ]
        if not pending:
            return math.inf
        # New messages have a retry_time of 0, and reports come before a task's own messages.
        backoff, message = min(pending, key=lambda item: (item[0].retry_time, not item[1].events))
        if backoff.retry_time > time.monotonic():
            return backoff.retry_time

        async def deliver_message() -> None:
            may_attach = backoff.failure_count < _MAX_ATTEMPTS_WITH_IMAGE
            image_path = (
                message.image_path if destinations.settings.picture and may_attach else None
            )
            if error := await send_message(message, url, number, image_path):
                self._record_failure(message, backoff, error)
            elif message.id in self._outbox.messages:
                message.delivered_to.append(digest)
                self._outbox.save_message(message)
            self._busy_urls.remove(url)
            self.wake()

        self._busy_urls.add(url)
        self._tasks.start_soon(deliver_message)
        return math.inf

    def _get_backoff(self, message: OutboxMessage, url: str) -> _Backoff:
        return self._backoffs.setdefault(message.id, {}).setdefault(url, _Backoff())

    def _record_failure(self, message: OutboxMessage, backoff: _Backoff, error: str) -> None:
        if not backoff.failure_count:
            self._on_failure(message, error)
        backoff.record_failure()

    def _has_expired(self, message: OutboxMessage) -> bool:
        """A message expires only after it has failed here, so one that waited for a restart is tried."""
        backoffs = self._backoffs.get(message.id, {}).values()
        has_failed = any(backoff.failure_count for backoff in backoffs)
        if has_expired := has_failed and now() - message.created_at > _MAX_MESSAGE_AGE:
            log.error("Dropping the notification %r after %s", message.title, _MAX_MESSAGE_AGE)
        return has_expired


async def send_message(
    message: OutboxMessage, url: str, number: int, image_path: str | None = None
) -> str | None:
    """Make one attempt, on a thread. Return what went wrong, without the URL, or None."""
    name = f"address {number} ({url.partition('://')[0][:20] if '://' in url else 'no scheme'})"

    def call_apprise() -> str | None:
        logging.getLogger("apprise").disabled = True  # it logs the URLs
        import apprise

        if not (service := apprise.Apprise()).add(url):
            return f"{name} is not a URL that apprise knows"
        # apprise sends nothing if the body is empty, or the attachment is missing.
        attachment = image_path if image_path and Path(image_path).is_file() else None
        body, kind = (
            message.text.strip() or message.title,
            "failure" if message.is_error else "info",
        )
        is_sent = service.notify(body, message.title, kind, body_format="text", attach=attachment)
        return None if is_sent else f"{name} did not take it"

    try:
        # A service that never answers must not delay the supervisor's exit.
        return await anyio.to_thread.run_sync(call_apprise, abandon_on_cancel=True)
    except Exception as error:  # noqa: BLE001 (its text may have the URL in it)
        return f"{name} raised {type(error).__name__}"
