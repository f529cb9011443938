"""The supervisor's background tasks. If one fails, the supervisor says why and exits."""

import logging
import os
import threading
from collections.abc import Awaitable, Callable
from typing import Any, cast

import anyio
from anyio.abc import TaskGroup

log = logging.getLogger(__name__)


_TIME_TO_STOP = 20


def time_left() -> float:
    """Seconds until the caller's deadline, less what it needs to answer."""
    return anyio.current_effective_deadline() - anyio.current_time() - 1


class Shutdown(threading.Event):
    """Set when the supervisor should stop, on request or after a fault."""

    fault: BaseException | None = None

    def after_fault(self, fault: BaseException) -> None:
        log.critical("The supervisor has failed, and is stopping", exc_info=fault)
        self.fault = self.fault or fault
        self.set()
        # The orderly way may need what has just failed. Workers end with us in any case.
        deadline = threading.Timer(_TIME_TO_STOP, os._exit, [1])
        deadline.daemon = True
        deadline.start()


class Background:
    """A task group in which a fault does not cancel the other tasks, as stopping needs them."""

    def __init__(self, group: TaskGroup, shutdown: Shutdown) -> None:
        self._group, self._shutdown = group, shutdown

    def start_soon[T](
        self, work: Callable[..., Awaitable[T]], *arguments: Any
    ) -> anyio.TaskHandle[T]:
        async def guarded() -> T:
            try:
                return await work(*arguments)
            except Exception as error:  # noqa: BLE001 (it is logged, and ends the supervisor)
                self._shutdown.after_fault(error)
                return cast(T, None)

        return self._group.start_soon(guarded)
