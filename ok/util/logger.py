"""`Logger`, where ok-script has it."""

from ok_worker.task.logger import Logger

__all__ = ["Logger"]
