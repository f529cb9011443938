"""Whose turn it is. The worker does one thing at a time, and this is the one place that decides which.

From first to last:

1. A query. It is short, and those who can do without one do not ask while a run is active.
2. A run that an agent, a command or the console asked for now.
3. A schedule's run, while the scheduler is on.
4. A queued run, while the scheduler is on.
5. The triggers, while the scheduler is on. They get whatever time is left.

Nothing takes a turn away from its holder; a run is stopped through the run queue. A run does
interrupt a trigger's call, and a query waits for that call to end.
"""

import contextlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from enum import IntEnum

import anyio

from ok_supervisor.runs.run import Run
from ok_supervisor.workers.manager import WorkerManager


class Priority(IntEnum):
    QUERY = 1
    RUN = 2
    SCHEDULED_RUN = 3
    QUEUED_RUN = 4


@dataclass(eq=False)
class Claim:
    """A place in the line for the worker."""

    priority: Priority
    run: Run | None = None


class Arbiter:
    """Owns the line for the worker, and the scheduler's switch. `Core` and its run queue call it."""

    def __init__(self, workers: WorkerManager) -> None:
        self.scheduler_on = False
        self.paused_because: str | None = None  # shown to people, to explain the pause
        self.changed = anyio.Event()  # set, and replaced, whenever any answer here may differ
        self._workers, self._trigger_holds = workers, 0
        self._waiting: list[Claim] = []
        self._holder: Claim | None = None

    @property
    def active(self) -> Claim | None:
        """The claim of the run that has the worker or is next to, with one asked for now first."""
        runs = [claim for claim in (self._holder, *self._eligible()) if claim and claim.run]
        return min(runs, key=lambda claim: claim.priority, default=None)

    @property
    def running(self) -> Run | None:
        """The run that has the worker."""
        return self._holder.run if self._holder else None

    @property
    def executing(self) -> bool:
        """Whether task code has the worker, or is about to."""
        return self.active is not None or self._workers.in_trigger

    @property
    def free(self) -> bool:
        """Whether no job has the worker, or is waiting for it. A trigger may."""
        return not (self._holder or self._eligible())

    @property
    def triggers_may_fire(self) -> bool:
        return self.scheduler_on and not (self.active or self._trigger_holds)

    def set_scheduler(self, on: bool, because: str | None = None) -> None:
        self.scheduler_on, self.paused_because = on, because
        self._advance()

    def claim(self, priority: Priority, run: Run | None = None) -> Claim:
        """Join the line. Every claim must be given to `release` in the end."""
        self._waiting.append(claim := Claim(priority, run))
        self._advance()
        return claim

    def holds(self, claim: Claim) -> bool:
        return self._holder is claim

    def release(self, claim: Claim) -> None:
        if self.holds(claim):
            self._holder = None
        else:
            self._waiting.remove(claim)
        self._advance()

    def wake(self) -> None:
        """Have those who wait look again, as one of them may have been stopped."""
        self.changed.set()
        self.changed = anyio.Event()

    @contextlib.asynccontextmanager
    async def query_turn(self) -> AsyncIterator[None]:
        claim = self.claim(Priority.QUERY)
        try:
            while not self.holds(claim):
                await self.changed.wait()
            yield
        finally:
            self.release(claim)

    @contextlib.contextmanager
    def holding_triggers(self) -> Iterator[None]:
        self._trigger_holds += 1
        try:
            yield
        finally:
            self._trigger_holds -= 1
            self.wake()

    async def trigger_holds_ended(self) -> None:
        while self._trigger_holds:
            await self.changed.wait()

    def _eligible(self) -> list[Claim]:
        return [c for c in self._waiting if self.scheduler_on or c.priority <= Priority.RUN]

    def _advance(self) -> None:
        if not self.triggers_may_fire:
            self._workers.stop_triggers()
        if not self._holder and (eligible := self._eligible()):
            self._holder = min(eligible, key=lambda claim: claim.priority)
            self._waiting.remove(self._holder)
        self.wake()
