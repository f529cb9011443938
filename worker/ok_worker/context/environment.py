"""The worker's environment variables, which are those of whoever asked for the current job."""

import os
from collections.abc import Mapping
from typing import Any

from ok_protocol.environment import SCREEN_VARIABLES


class Environment:
    """Switches `os.environ` between the supervisor's and a command's, and notes what is read.

    Code that has read a variable may have kept its value, in a module or an instance. So a job
    that would change such a variable needs a fresh worker.
    """

    def __init__(self) -> None:
        self._supervisors = self._current = dict(os.environ)
        self._pinned = set(SCREEN_VARIABLES)
        self._read = read = set[str]()

        class Watched(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, name: str) -> Any:
                read.add(name.upper() if os.name == "nt" else name)
                return super().__getitem__(name)

        os.environ.__class__ = Watched

    def stale(self, callers: Mapping[str, str] | None) -> str | None:
        """A variable that has been read here, and that this caller has otherwise."""
        return min(self._read.intersection(self._changes(callers)), default=None)

    def use(self, callers: Mapping[str, str] | None) -> None:
        """Change only what differs, so that what the project's code has set stays."""
        _apply(self._changes(callers))
        self._current = dict(self._supervisors if callers is None else callers)

    def pin(self, variables: Mapping[str, str | None]) -> None:
        """Set or remove variables for good."""
        self._pinned |= variables.keys()
        _apply(variables)

    def _changes(self, callers: Mapping[str, str] | None) -> dict[str, str | None]:
        wanted = self._supervisors if callers is None else callers
        names = (wanted.keys() | self._current.keys()) - self._pinned
        return {n: wanted.get(n) for n in names if wanted.get(n) != self._current.get(n)}


def _apply(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        os.environ[name] = value or ""
        if value is None:
            del os.environ[name]
