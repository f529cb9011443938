"""The ladder that ends a job which will not end: ask, wait, write the stack, kill."""

import time

import anyio

from ok_protocol.messages import Cancel, Job, Reload
from ok_protocol.settings import Limits
from ok_protocol.shared_state import SharedState
from ok_protocol.states import Phase
from ok_supervisor.runs.run import Run
from ok_supervisor.workers.worker import Worker

_TICK = 0.05


class Watchdog:
    """Watches one job of a run, from when it is sent until it is cancelled."""

    def __init__(
        self,
        run: Run,
        job: Job,
        worker: Worker,
        shared: SharedState,
        limits: Limits,
        timeout: float | None,
    ) -> None:
        self.overdue: str | None = None  # the limit that the job ran into
        self.worker = worker
        self._run, self._job, self._shared = run, job, shared
        self._limits, self._timeout = limits, timeout
        self._started = self._heard = time.monotonic()
        self._signs = (0, 0)
        self._asked: float | None = None
        self._cleanup_began: float | None = None

    async def watch(self) -> None:
        while True:
            if self._asked is None:
                with anyio.move_on_after(_TICK):
                    await self._run.stopped.wait()
            else:
                await anyio.sleep(_TICK)
            self.observe()
            if because := self._judge(time.monotonic()):
                self._run.log.note(f"{because} Its stack follows, unless it is suspended.")
                await self.worker.kill(because)
                return

    def observe(self) -> None:
        if self._shared.vitals.job == self._job.id:
            self._run.advance(self._shared.phase)

    def _judge(self, now: float) -> str | None:
        """Climb the ladder by at most one rung. Returns the reason to kill, once there is one."""
        limits = self._limits
        signs = (self._shared.vitals.beats, self.worker.output.total)
        if signs != self._signs:
            self._signs, self._heard = signs, now
        if self._run.record.phase is not Phase.CLEANUP:
            self._cleanup_began = None
        elif self._cleanup_began is None:
            self._cleanup_began = now

        if self._asked is None:
            self.overdue = None if self._run.stopped.is_set() else self._limit_passed(now)
            if self.overdue or self._run.stopped.is_set():
                self._asked = now
                self.worker.send(Cancel(id=self._job.id))
                if self.overdue:
                    self._run.log.note(self.overdue)
        if self.worker.leaving:  # exit_process has a grace period of its own
            return None
        if self._cleanup_began is not None:
            since = self._heard if self._asked is None else max(self._asked, self._cleanup_began)
            if now - self._cleanup_began > limits.stall_timeout + limits.cleanup_grace:
                return (
                    f"Cleanup (on_destroy) was still going after {now - self._cleanup_began:.0f} s, so "
                    "the worker was killed. If it needs longer, raise worker.stall_timeout."
                )
            if now - since > limits.cleanup_grace:
                return (
                    f"Cleanup (on_destroy) hung for {limits.cleanup_grace:g} s, so the worker was "
                    "killed. If it needs longer, raise worker.cleanup_grace in the config."
                )
        elif self._asked is not None:
            # A reload cannot be cancelled halfway, so it gets the time to commit.
            grace = limits.stop_grace + limits.cleanup_grace * isinstance(self._job, Reload)
            if now - self._asked > grace:
                return f"The task did not stop within {grace:g} s, so the worker was killed."
        return None

    def _limit_passed(self, now: float) -> str | None:
        if self._timeout and now - self._started > self._timeout:
            return (
                f"The run passed its timeout of {self._timeout:g} s. "
                "To allow more, pass a larger timeout."
            )
        if now - self._heard > self._limits.stall_timeout:
            return (
                f"The task was silent for {self._limits.stall_timeout:g} s: no capture, input, "
                "self.sleep or output. To allow more, raise worker.stall_timeout in the config."
            )
        return None
