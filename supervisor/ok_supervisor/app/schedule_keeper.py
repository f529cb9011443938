"""Starting a project's schedules when they are due, and reporting those that are late."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

import anyio

from ok_protocol.errors import Refusal
from ok_supervisor.app.scheduled_run import ScheduledRun
from ok_supervisor.core.core import Core
from ok_supervisor.core.notifier import format_task_name
from ok_supervisor.schedules.state import ScheduleState
from ok_supervisor.schedules.store import Progress, ScheduleStore, local_now
from ok_supervisor.schedules.timetable import Due, Schedule

log = logging.getLogger(__name__)

_TICK_S = 1  # it polls the wall clock, since no timer counts the time that a machine sleeps
_RECURRENCE_S = 30
_REPORTED_DELAY = timedelta(minutes=15)


class ScheduleKeeper:
    """Owns the scheduled runs in flight, at most one for each schedule."""

    def __init__(self, core: Core, now: Callable[[], datetime] = local_now) -> None:
        self._core, self._now = core, now
        self._state = ScheduleState(ScheduleStore(core.project))
        self._in_flight: dict[str, ScheduledRun] = {}
        self._submitting = anyio.Lock()
        self._error_times: dict[str, float] = {}  # when each reported error was last seen

    async def run(self) -> None:
        while True:
            with self._report_errors():
                self._process_tick()
            await anyio.sleep(_TICK_S)

    def _process_tick(self) -> None:
        state, core = self._state, self._core
        for schedule_id, progress in list(state.load_progress().items()):
            if progress.outcome == "running" and schedule_id not in self._in_flight:
                self._create_run(schedule_id).report_interruption()
        if not (core.scheduler_on or self._in_flight):
            return
        schedules = state.load_schedules()
        now = self._now()
        for schedule_id, run in self._in_flight.items():
            if schedule := schedules.get(schedule_id):
                self._report_delay(schedule, now)
            else:
                run.cancel_if_waiting()
        starts = self._claim_due_schedules(schedules, now) if core.scheduler_on else {}
        state.save_progress()  # before any run starts, so that no crash can make one run twice
        for schedule_id, due in starts.items():
            self._in_flight[schedule_id] = run = self._create_run(schedule_id)
            core.tasks.start_soon(self._execute_run, schedule_id, run, due)

    def _claim_due_schedules(
        self, schedules: dict[str, Schedule], now: datetime
    ) -> dict[str, Due | None]:
        """Return the schedules to start. One that resumes from `waiting` has no `Due`."""
        state, starts = self._state, dict[str, Due | None]()
        for schedule_id in {**schedules, **state.progress}:
            if schedule_id in self._in_flight:
                continue
            schedule, last = schedules.get(schedule_id), state.progress.get(schedule_id)
            if last and last.outcome == "waiting":
                starts[schedule_id] = None
            elif not schedule:
                if schedules:  # else the file may only be absent for a moment
                    state.forget_progress(schedule_id)
            elif due := schedule.due(last.handled if last else None, now):
                outcome = "waiting" if due.runs else "missed"
                state.set_progress(schedule_id, Progress(handled=due.at, outcome=outcome))
                starts[schedule_id] = due
        return starts

    def _report_delay(self, schedule: Schedule, now: datetime) -> None:
        progress, active_run = self._state.progress[schedule.id], self._core.active_run
        due_time: datetime | None = progress.handled.astimezone(now.tzinfo)
        if progress.is_delay_reported or not due_time:
            return
        if progress.outcome == "running":
            due_time = schedule.next_time(due_time, due_time)
            cause = f"Its previous run, {progress.run_id}, has not ended."
        elif not self._core.scheduler_on:
            cause = "The scheduler is paused. Run `ok scheduler start`."
        elif active_run and active_run.run_id != progress.run_id:
            name = format_task_name(active_run.task_id or active_run.file_path or "an agent")
            cause = f"It is waiting for run {active_run.run_id}, of {name}."
        else:
            return
        if due_time and now - due_time >= _REPORTED_DELAY:
            advice = (
                " `ok cancel` stops that, and --timeout limits a schedule." if active_run else ""
            )
            self._core.notifier.report_error(
                f"{format_task_name(schedule.task)} is late",
                f"It was due at {due_time:%Y-%m-%d %H:%M}, and has not started. {cause}{advice}",
            )
            self._state.update_progress(schedule.id, is_delay_reported=True)

    def _create_run(self, schedule_id: str) -> ScheduledRun:
        return ScheduledRun(self._core, self._state, schedule_id, self._submitting)

    async def _execute_run(self, schedule_id: str, run: ScheduledRun, due: Due | None) -> None:
        try:
            with self._report_errors():
                await run.execute(due)
        finally:
            del self._in_flight[schedule_id]

    @contextlib.contextmanager
    def _report_errors(self) -> Iterator[None]:
        """Report each distinct error once for as long as it recurs. None of them ends the supervisor."""
        try:
            yield
        except Exception as error:
            message = error.message if isinstance(error, Refusal) else repr(error)
            now = time.monotonic()
            recent = {m: t for m, t in self._error_times.items() if now - t < _RECURRENCE_S}
            self._error_times = recent | {message: now}
            if message not in recent:
                log.error("%s", message, exc_info=not isinstance(error, Refusal))
                self._core.notifier.report_error("The schedules cannot run", message)
