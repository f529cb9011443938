"""One due time of one schedule: its attempts, the decision to retry, and the report.

Its progress is `waiting` until the job is sent to the worker, and `running` from then on. So after
a restart, a `waiting` one can safely start, and a `running` one is only reported.
"""

import contextlib
import math
from typing import Any

import anyio

from ok_protocol.errors import Code, Refusal
from ok_protocol.messages import Attempt
from ok_protocol.run_request import RunRequest
from ok_protocol.runs import RunRecord, Scheduled
from ok_protocol.states import State
from ok_supervisor.core.core import Core
from ok_supervisor.operations import requests
from ok_supervisor.schedules.state import ScheduleState
from ok_supervisor.schedules.store import Progress
from ok_supervisor.schedules.timetable import Due, Schedule

_REMOVED = "The schedule was removed."


class ScheduledRun:
    """Owns a schedule's progress from when it is due until its last attempt is reported."""

    def __init__(
        self, core: Core, state: ScheduleState, schedule_id: str, submitting: anyio.Lock
    ) -> None:
        self._core, self._state, self._id = core, state, schedule_id
        self._submitting = submitting  # so that 200 due at once do not block the event loop

    @property
    def _progress(self) -> Progress:
        return self._state.progress[self._id]

    async def execute(self, due: Due | None) -> None:
        """Make the attempts. If the scheduler stops first, the progress stays `waiting`."""
        if due and due.missed:
            async with self._submitting:
                missed_record = self._record_unstarted(_describe_miss(due), missed=True)
            if not due.runs:
                self._finish(missed_record)
                return
            self._core.notifier.report_run(missed_record)
        while self._progress.outcome == "waiting":
            if not (schedule := self._state.load_schedules().get(self._id)):
                self._abandon()
            elif record := await self._run_attempt(schedule):
                self._conclude_attempt(record)
            else:
                return

    def cancel_if_waiting(self) -> None:
        if self._progress.outcome == "waiting" and self._progress.run_id:
            self._core.stop_run(self._progress.run_id, _REMOVED)

    def report_interruption(self) -> None:
        """Report a run that was `running` when the last supervisor ended."""
        record = self._find_record(self._progress.run_id)
        error = "The supervisor ended during this run, and it is not known how far it got."
        self._finish(record or self._record_unstarted(error))

    async def _run_attempt(self, schedule: Schedule) -> RunRecord | None:
        """Return the attempt's final record, or None if it is to be made later."""
        core = self._core
        async with self._submitting:
            if not core.scheduler_on:
                return None
            try:
                request = await requests.named_attempt(core, schedule.task)
            except Refusal as refusal:
                return self._record_unstarted(refusal.message) if core.scheduler_on else None
            assert isinstance(request.job, Attempt)
            request.schedule, request.timeout = self._describe_attempt(), schedule.timeout
            request.queued, request.before_send = True, self._mark_running
            request.job.fresh, request.job.retry = True, self._progress.attempt > 1
            requests.give_params(core, request, schedule.params)
            run_id = (await core.submit(request, 0)).run_id
            self._state.update_progress(self._id, run_id=run_id)
        record = await core.wait_for_run(run_id, math.inf)
        assert record.schedule
        is_displaced = record.state is State.CANCELLED and not record.schedule.stopped_on_request
        if is_displaced and self._progress.outcome == "waiting":
            core.add_note(run_id, "It had not begun, so it starts again when the scheduler is on.")
            self._state.update_progress(self._id, run_id=None)
            return None
        return record

    def _mark_running(self) -> None:
        if self._id not in self._state.load_schedules():
            raise Refusal(Code.BAD_ARGUMENT, _REMOVED)
        self._save_progress(outcome="running")

    def _conclude_attempt(self, record: RunRecord) -> None:
        progress, schedule = self._progress, self._state.load_schedules().get(self._id)
        blocker = record.schedule and record.schedule.retry_blocker
        if not schedule and progress.outcome == "waiting":
            self._abandon()
        elif record.state is not State.FAILED or (schedule and progress.attempt > schedule.retries):
            self._finish(record)
        elif not schedule:
            self._finish(record, "It was not retried, since the schedule was removed.")
        elif blocker:
            self._finish(
                record,
                f"It was not retried, since {blocker}, and a retry could repeat its effects. "
                "If repeating is safe, set `idempotent = True` on the task's class.",
            )
        else:
            self._save_progress(
                outcome="waiting",
                attempt=progress.attempt + 1,
                run_id=None,
                failed_run_id=record.run_id,
                error=record.error,
            )

    def _abandon(self) -> None:
        """End a waiting run of a removed schedule. An attempt that has failed is still reported."""
        if record := self._find_record(self._progress.failed_run_id):
            self._finish(record, "It was not retried, since the schedule was removed.")
        else:
            self._save_progress(outcome=State.CANCELLED.value)

    def _finish(self, record: RunRecord, remark: str | None = None) -> None:
        if remark:
            self._core.add_note(record.run_id, remark)
        self._core.notifier.report_run(record, remark)  # first, so that a kill cannot lose it
        outcome = "missed" if record.schedule and record.schedule.missed else record.state.value
        self._save_progress(outcome=outcome, run_id=record.run_id, error=record.error)

    def _save_progress(self, **fields: Any) -> None:
        self._state.update_progress(self._id, **fields)
        self._state.save_progress()

    def _find_record(self, run_id: str | None) -> RunRecord | None:
        with contextlib.suppress(Refusal):  # `logs/` may have been deleted
            return self._core.run_record(run_id or "")
        return None

    def _describe_attempt(self, *, missed: bool = False) -> Scheduled:
        progress = self._progress
        return Scheduled(id=self._id, due=progress.handled, attempt=progress.attempt, missed=missed)

    def _record_unstarted(self, error: str, *, missed: bool = False) -> RunRecord:
        schedule = self._state.load_schedules().get(self._id)
        job = Attempt(task_id=schedule.task if schedule else self._id)
        request = RunRequest(job, schedule=self._describe_attempt(missed=missed))
        return self._core.record_unrun(request, error)


def _describe_miss(due: Due) -> str:
    others = f", and {due.passed_over} or more times before that" if due.passed_over else ""
    return (
        f"Missed: it was due at {due.at.astimezone():%Y-%m-%d %H:%M}{others}. "
        "The machine was off or asleep, the scheduler was not on, or its last run had not ended. "
        + ("It runs once now." if due.runs else "That is over an hour ago, so it does not run.")
    )
