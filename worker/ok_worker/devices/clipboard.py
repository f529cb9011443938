"""The contract that a device's clipboard keeps."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

MAX_BYTES = 8 << 20


class Clipboard(ABC):
    """Line breaks are "\\n" on this side of the contract, whatever the platform uses."""

    @property
    def counts_requests(self) -> bool:
        """False if `count_requests` is always 0."""
        return True

    @property
    def is_cached(self) -> bool:
        """Whether the offered text has been fetched into a cache, which hides later requests."""
        return False

    @abstractmethod
    def read(self) -> str:
        """Return its text, which is empty if it has none. Raise `InputError` if that is not known."""

    @abstractmethod
    def count_requests(self) -> int:
        """Return how often the target has fetched the offered text. That does not prove a paste."""

    @abstractmethod
    def was_replaced(self) -> bool:
        """Return whether something has been copied since the text was offered."""

    @contextlib.contextmanager
    def set_temporarily(self, text: str) -> Iterator[bool]:
        """Offer `text`, then restore the contents. Yield False if those could not be saved."""
        if (size := len(text.encode())) > MAX_BYTES:
            raise ValueError(
                f"The text has {size:,} bytes, and over 8 MB is not pasted. Use a file."
            )
        text = text.replace("\r\n", "\n")
        self._validate_text(text)
        saved = self._save()
        try:
            self._offer(text)
            yield saved is not None
        finally:
            self._restore(saved)

    def close(self) -> None:
        return

    def _validate_text(self, text: str) -> None:
        """Raise `InputError` if `text` cannot be offered."""
        return

    @abstractmethod
    def _offer(self, text: str) -> None: ...

    @abstractmethod
    def _save(self) -> Any:
        """Return the contents for `_restore`, or None if they are not known."""

    @abstractmethod
    def _restore(self, saved: Any) -> None: ...
