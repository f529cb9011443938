"""`Handler`, where ok-script has it."""

from threading import Event as ExitEvent

from ok_worker.task.handler import Handler

__all__ = ["ExitEvent", "Handler"]
