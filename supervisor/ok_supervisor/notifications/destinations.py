"""Where notifications go, even while the config does not load."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable

from pydantic import BaseModel

from ok_protocol.settings import Notify
from ok_supervisor.notifications.outbox import Outbox, OutboxMessage
from ok_supervisor.project import Project

_FILE_NAME = "destinations.json"
_URL = re.compile(r"""\w+://[^\s"']+""")


class Destinations(BaseModel, defer_build=True):
    """A config's `notify`. On disk its URLs are only digests, since a URL is a credential."""

    settings: Notify
    url_digests: list[str]

    def selects(self, message: OutboxMessage) -> bool:
        """Return whether `message` is to be sent at all."""
        has_event = not message.events or not set(message.events).isdisjoint(self.settings.on)
        return has_event and bool(self.url_digests or self.settings.urls_secret)


def split_urls(texts: Iterable[str]) -> list[str]:
    """Split at whitespace, and at the commas between URLs. A URL may have commas of its own."""
    parts = (part for text in texts for part in re.split(r"\s+|,(?=\w+://)", text))
    return list(dict.fromkeys(filter(None, (part.strip(",") for part in parts))))


def compute_url_digest(url: str) -> str:
    return hashlib.sha256(url.encode(errors="replace")).hexdigest()


def save_destinations(project: Project, outbox: Outbox, settings: Notify) -> Destinations:
    """Store what a later supervisor needs if it cannot load the config."""
    digests = [compute_url_digest(url) for url in split_urls(settings.urls)]
    destinations = Destinations(settings=settings, url_digests=digests)
    if settings.is_set:
        content = destinations.model_dump_json(exclude={"settings": {"urls"}})
        outbox.write_file(_FILE_NAME, content.encode())
    else:
        with contextlib.suppress(OSError):
            (project.outbox / _FILE_NAME).unlink()
    return destinations


def load_destinations(project: Project) -> Destinations | None:
    """Return those of the last config that loaded, or None.

    Each URL is found again, by its digest, in the config's source or in the environment.
    """
    try:
        stored = Destinations.model_validate_json((project.outbox / _FILE_NAME).read_bytes())
    except OSError, ValueError:
        return None
    texts = list(os.environ.values())
    modules = [project.config.partition(":")[0]] if project.config else ["src.config", "config"]
    for module in modules:
        with contextlib.suppress(OSError):
            path = project.root / f"{module.replace('.', '/')}.py"
            texts += _URL.findall(path.read_text("utf-8", "replace"))
    urls = [url for url in split_urls(texts) if compute_url_digest(url) in stored.url_digests]
    return stored.model_copy(update={"settings": stored.settings.model_copy(update={"urls": urls})})
