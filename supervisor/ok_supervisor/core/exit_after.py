"""The supervisor's half of the option "Exit After Task". The worker closes the target."""

from collections.abc import Callable

import anyio

from ok_protocol.messages import Outcome
from ok_protocol.states import State
from ok_supervisor.background import Background, Shutdown

_TIME_TO_HEAR = 1  # so that clients which follow the run learn how it ended


class ExitAfterTask:
    """Stops the supervisor when a task that asks for that has succeeded."""

    def __init__(self, halt: Callable[[str], None], tasks: Background, shutdown: Shutdown) -> None:
        self.allowed = True  # not while MCP is on, since an agent would lose its connection
        self._halt, self._tasks, self._shutdown = halt, tasks, shutdown

    def after_run(self, outcome: Outcome) -> None:
        if outcome.exit_after and outcome.state is State.SUCCEEDED and self.allowed:
            self._halt("A task has Exit After Task switched on.")
            self._tasks.start_soon(self._exit)

    async def _exit(self) -> None:
        await anyio.sleep(_TIME_TO_HEAR)
        self._shutdown.set()
