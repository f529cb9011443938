"""The runs that have been asked for and have not ended."""

import contextlib
import logging
from collections.abc import Callable

import anyio

from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import Attempt, Outcome
from ok_protocol.run_request import RunRequest
from ok_protocol.runs import RunRecord
from ok_protocol.states import State
from ok_supervisor.background import Background, time_left
from ok_supervisor.core.arbiter import Arbiter, Claim, Priority
from ok_supervisor.runs.driver import Driver
from ok_supervisor.runs.run import Run
from ok_supervisor.runs.store import Store

log = logging.getLogger(__name__)


class RunQueue:
    """Owns each open run, from its request to its final record. Only the core calls it."""

    def __init__(
        self,
        arbiter: Arbiter,
        store: Store,
        tasks: Background,
        driver_for: Callable[[Run, RunRequest], Driver],
        after_run: Callable[[Outcome], None],
    ) -> None:
        self.last_finished: dict[str, RunRecord] = {}  # by task id, the newest last
        self._arbiter, self._store, self._tasks = arbiter, store, tasks
        self._driver_for, self._after_run = driver_for, after_run
        self._open: dict[str, Driver] = {}

    @property
    def open_runs(self) -> list[Run]:
        return [driver.run for driver in self._open.values()]

    @property
    def running_id(self) -> str | None:
        """The id of the run that has the worker."""
        return run.record.run_id if (run := self._arbiter.running) else None

    def submit(self, request: RunRequest) -> Run:
        """Open a run.

        One that is not `queued` stops the queued runs, except those of schedules. It is refused
        while another like it is open, or while a schedule's run has the worker.
        """
        active, running = self._arbiter.active, self._arbiter.running
        stays = (active and active.priority is Priority.RUN) or (
            running and running.record.schedule
        )
        if stays and not request.queued:
            self.require_free()
        run = Run(self._store, self._store.create(request))
        if not request.queued:
            self.stop_all(f"Stopped to make way for run {run.record.run_id}.")
        self._open[run.record.run_id] = driver = self._driver_for(run, request)
        queued = Priority.SCHEDULED_RUN if request.schedule else Priority.QUEUED_RUN
        claim = self._arbiter.claim(queued if request.queued else Priority.RUN, run)
        self._tasks.start_soon(self._see_through, driver, claim)
        return run

    def queue_task(self, task_id: str) -> None:
        """Queue a run that another task asked for, unless that task has one open already."""
        if not any(run.record.task_id == task_id for run in self.open_runs):
            try:
                self.submit(RunRequest(Attempt(task_id=task_id, hooks=False), queued=True))
            except Refusal as refusal:
                log.error("Cannot queue %s: %s", task_id, refusal.message)

    def require_free(self) -> None:
        if (active := self._arbiter.active) and (run := active.run):
            raise Refusal(
                Code.BUSY,
                f"Run {run.record.run_id} is {run.record.state}, and only one runs at a time. "
                "Wait for it with get_run_status(run_id, wait=50), or end it with stop_task.",
            )

    def record(self, run_id: str) -> RunRecord:
        driver = self._open.get(run_id)
        if not driver:
            return self._store.load(run_id)
        if driver.watchdog:
            driver.watchdog.observe()
        return driver.run.record

    async def wait(self, run_id: str, seconds: float) -> RunRecord:
        """The record, once the run is terminal or `seconds` have passed."""
        driver = self._open.get(run_id)
        if driver and seconds > 0:
            with anyio.move_on_after(min(seconds, time_left())):
                await driver.run.done.wait()
                return driver.run.record
        return self.record(run_id)

    def stop(self, run_id: str, reason: str, *, on_request: bool = False) -> None:
        if driver := self._open.get(run_id):
            if on_request and driver.run.record.schedule:
                driver.run.record.schedule.stopped_on_request = True
            driver.run.request_stop(reason)
            self._arbiter.wake()

    def stop_all(self, reason: str, *, waiting_schedules: bool = False) -> list[Run]:
        """Returns the runs that it stopped."""
        runs = [
            run
            for run in self.open_runs
            if waiting_schedules or not run.record.schedule or run is self._arbiter.running
        ]
        for run in runs:
            self.stop(run.record.run_id, reason)
        return runs

    def record_unrun(self, request: RunRequest, error: str) -> RunRecord:
        """A failed record for a run that could not even be begun."""
        run = Run(self._store, self._store.create(request))
        run.finish(Outcome(state=State.FAILED, error=error))
        self._finished(run)
        return run.record

    def note(self, run_id: str, text: str) -> None:
        """Add a remark to a run's record, even after its end."""
        with contextlib.suppress(Refusal):
            if text not in (record := self.record(run_id)).notes:
                record.notes.append(text)
                self._store.save(record)

    def _finished(self, run: Run) -> None:
        self.last_finished.pop(run.record.task_id or "", None)
        self.last_finished[run.record.task_id or ""] = run.record

    async def _see_through(self, driver: Driver, claim: Claim) -> None:
        run, arbiter = driver.run, self._arbiter
        outcome = Outcome(state=State.FAILED, error="The supervisor ended during this run.")
        try:
            while not (arbiter.holds(claim) or run.stopped.is_set()):
                await arbiter.changed.wait()
            if run.stopped.is_set():
                outcome = Outcome(state=State.CANCELLED, error=run.stop_reason)
            else:
                outcome = await driver.drive()
        except Exception as error:  # a fault of ours must not cost the agent its connection
            log.exception("Run %s broke the supervisor", run.record.run_id)
            outcome.error = f"Internal error: {error!r}. See logs/supervisor.log."
        finally:
            del self._open[run.record.run_id]
            arbiter.release(claim)
            run.finish(outcome)
            self._finished(run)
            self._after_run(outcome)
