"""Interruptions that a task has said how to deal with."""

from collections.abc import Callable
from dataclasses import dataclass

from ok_worker.box import Box


@dataclass
class PopupHandler:
    find: Callable[[], Box | None]
    handle: Callable[[Box], None]  # returns once the pop-up has gone, or raises


class Interrupted(Exception):
    """A pop-up was dealt with in the middle of a verb, which therefore starts again."""
