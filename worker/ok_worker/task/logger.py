"""`Logger`, for modules that log outside a task's methods."""

import logging
import traceback


class Logger:
    """Lines go to `logs/app.log`, and from the task's thread to the run's `run.log` too.

    logger = Logger.get_logger(__name__)
    """

    def __init__(self, name: str) -> None:
        self._log = logging.getLogger(f"ok.{name.rpartition('.')[2]}")

    @staticmethod
    def get_logger(name: str) -> Logger:
        """The logger for a module."""
        return Logger(name)

    def debug(self, message: object) -> None:
        """Log a detail. `logs/app.log` keeps it only if the config has `"debug": True`."""
        self._log.debug("%s", message)

    def info(self, message: object) -> None:
        """Log progress."""
        self._log.info("%s", message)

    def warning(self, message: object) -> None:
        """Log something odd."""
        self._log.warning("%s", message)

    def error(self, message: object, exception: BaseException | None = None) -> None:
        """Log a fault, with the traceback of `exception` if there is one."""
        self._log.error("%s", message, exc_info=exception)

    def exception(self, message: object, *args: object) -> None:
        """Log the exception that is being handled."""
        self._log.exception(message, *args)

    def critical(self, message: object) -> None:
        """Log a fault that nothing can get past."""
        self._log.critical("%s", message)

    @staticmethod
    def call_stack() -> str:
        """The caller's stack, as text."""
        return "".join(traceback.format_stack()[:-1])

    @staticmethod
    def exception_to_str(exception: BaseException | None) -> str:
        """An exception with its traceback, as text."""
        return "".join(traceback.format_exception(exception)) if exception else ""
