"""Taking one run through the worker, attempt by attempt, to its outcome."""

import time

import anyio

from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import Attempt, Outcome, Reload
from ok_protocol.run_request import RunRequest
from ok_protocol.settings import MAIN
from ok_protocol.states import Phase, RetryBlocker, State
from ok_supervisor.desktop.target_host import TargetHost
from ok_supervisor.runs.autopsy import Autopsy
from ok_supervisor.runs.run import Run
from ok_supervisor.runs.watchdog import Watchdog
from ok_supervisor.workers.manager import WorkerManager
from ok_supervisor.workers.worker import Worker

_RETRY_BLOCKERS: dict[int, str] = {
    RetryBlocker.INPUT_SENT: "run() had sent input",
    RetryBlocker.RUN_COMPLETED: "run() had completed",
}


class _StoppedBeforeSending(Exception):
    pass


class Driver:
    """Sends one run's attempts to the worker, each under a watchdog, and sums up how they went."""

    def __init__(
        self,
        workers: WorkerManager,
        run: Run,
        request: RunRequest,
        host: TargetHost,
    ) -> None:
        self.run = run
        self.watchdog: Watchdog | None = None
        self._workers, self._job, self._timeout = workers, request.job, request.timeout
        self._host, self._before_send = host, request.before_send

    async def drive(self) -> Outcome:
        """Do every attempt that the run asks for. The caller holds the arbiter's turn."""
        run, repeats = self.run, self.run.record.repeat
        if isinstance(self._job, Attempt) and self._job.retry and (worker := self._workers.worker):
            await self._workers.replace(worker)
        for number in range(1, repeats.requested + 1 if repeats else 2):
            if isinstance(self._job, Attempt):
                self._job.directory, self._job.number = run.record.artifact_directory, number
            if repeats:
                run.log.note(f"attempt {number} of {repeats.requested}")
            started = time.monotonic()
            outcome = await self._attempt(number)
            outcome.notes += self._host.take_notes()
            run.tally(outcome, time.monotonic() - started)
            if outcome.state is State.CANCELLED or self.watchdog is None:  # or it never began
                return outcome
            if repeats and repeats.failed and repeats.stop_on_failure:
                break
        if repeats and repeats.failed:
            first = repeats.failed[0]
            outcome.state, outcome.failure = State.FAILED, first.failure
            made = len(repeats.seconds)
            outcome.error = (
                f"{made - repeats.passed} of {made} attempts failed. "
                f"Attempt {first.attempt}: {first.error}"
            )
        return outcome

    async def _attempt(self, number: int) -> Outcome:
        run, began = self.run, time.time()
        self.watchdog = None
        async with anyio.create_task_group() as group:
            with anyio.CancelScope() as waiting:

                async def give_up_waiting() -> None:
                    await run.stopped.wait()
                    if self.watchdog is None:
                        waiting.cancel()

                def on_send(worker: Worker) -> None:
                    if run.stopped.is_set():
                        raise _StoppedBeforeSending
                    if self._before_send:
                        self._before_send()
                    if self.watchdog:  # the last worker was out of date
                        self.watchdog.worker.output.direct(None)
                        watching.pop().cancel()
                    worker.output.direct(run.log.write)
                    self._workers.shared.vitals.retry_blocker = RetryBlocker.NONE
                    self._host.begin_attempt([MAIN, *self._workers.settings.targets])
                    limits = self._workers.limits
                    self.watchdog = Watchdog(
                        run, self._job, worker, self._workers.shared, limits, self._timeout
                    )
                    watching.append(group.start_soon(self.watchdog.watch))

                watching: list[anyio.TaskHandle[None]] = []
                group.start_soon(give_up_waiting)
                reply: object = None
                try:
                    screen = not isinstance(self._job, Reload)
                    reply = await self._workers.ask(self._job, screen=screen, on_send=on_send)
                except (Refusal, _StoppedBeforeSending) as error:
                    reply = error
            group.cancel_scope.cancel()
        outcome = await self._conclude(reply, number, began)
        if self.watchdog and isinstance(self._job, Attempt):
            if run.record.schedule:
                run.record.schedule.retry_blocker = _RETRY_BLOCKERS.get(
                    self._workers.shared.vitals.retry_blocker
                )
            await self._check_application(outcome)
        return outcome

    async def _check_application(self, outcome: Outcome) -> None:
        """Fail `outcome` if a launched application crashed, whatever the task itself saw."""
        if outcome.state is State.CANCELLED or outcome.phase is Phase.PREPARING:
            return
        if crash := await self._host.find_crash(self._workers.shared.vitals.last_input_time):
            outcome.state = State.FAILED
            outcome.error = " ".join(filter(None, [crash, outcome.error]))

    async def _conclude(self, reply: object, number: int, began: float) -> Outcome:
        run, watchdog = self.run, self.watchdog
        if isinstance(reply, Outcome):
            assert watchdog
            await watchdog.worker.output.catch_up()
            outcome = reply
        elif isinstance(reply, Refusal):
            outcome = Outcome(state=State.FAILED, error=reply.message)
            if watchdog and reply.code is Code.WORKER_LOST:
                watchdog.observe()
                run.record.forced |= watchdog.worker.killed_because is not None
                if outcome_so_far := watchdog.worker.failing:
                    outcome = outcome_so_far
                    outcome.notes.append(f"Cleanup failed too: {reply.message}")
                else:
                    output = watchdog.worker.output.recent
                    autopsy = Autopsy(self._workers, self.run.record, number, began)
                    await autopsy.explain(outcome, output)
                self._workers.boot_soon()
        else:
            outcome = Outcome(state=State.CANCELLED)
        if watchdog:
            watchdog.worker.output.direct(None)

        committed = isinstance(self._job, Reload) and isinstance(reply, Outcome)
        if watchdog and watchdog.overdue and not committed:
            outcome.state = State.FAILED
            outcome.error = " ".join(filter(None, [watchdog.overdue, outcome.error]))
        elif run.stopped.is_set() and (not committed or outcome.state is State.CANCELLED):
            outcome.state = State.CANCELLED
            outcome.error = " ".join(filter(None, [run.stop_reason, outcome.error]))
        return outcome
