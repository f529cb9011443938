"""The supervisor's parts: wiring them together, starting and stopping them, and the way to them."""

import contextlib
import logging
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import OCR_CACHE
from ok_protocol.held_inputs import HeldInputs
from ok_protocol.messages import Resume
from ok_protocol.queries import CheckSources, Look, Question
from ok_protocol.run_request import RunRequest
from ok_protocol.runs import RunRecord
from ok_protocol.shared_state import Snapshot
from ok_supervisor.background import Background, Shutdown
from ok_supervisor.core.arbiter import Arbiter
from ok_supervisor.core.exit_after import ExitAfterTask
from ok_supervisor.core.notifier import Notifier
from ok_supervisor.core.project_state import ProjectState
from ok_supervisor.core.querier import Querier
from ok_supervisor.core.run_queue import RunQueue
from ok_supervisor.core.services import WorkerServices
from ok_supervisor.core.triggers import TriggerKeeper
from ok_supervisor.desktop.target_host import TargetHost
from ok_supervisor.project import Project
from ok_supervisor.runs.driver import Driver
from ok_supervisor.runs.retention import Retention
from ok_supervisor.runs.run import Run
from ok_supervisor.runs.store import Store
from ok_supervisor.system import native
from ok_supervisor.system.hotkey import HOTKEY, HotkeyWatcher
from ok_supervisor.workers.manager import WorkerManager, WorkerStatus
from ok_supervisor.workers.process import HeadStart
from ok_supervisor.workers.worker import Worker

log = logging.getLogger(__name__)

_TIME_TO_SAVE = 10  # enough to kill a task that ignores the stop, and boot another worker


@dataclass(frozen=True)
class _Departure:
    """A worker that was asked to leave, kept so that asking again gets the same answer."""

    answer: dict[str, Any]
    worker: Worker
    at: float
    jobs_sent: int
    runs: list[Run]


class Core:
    """Owns the workers, the runs and the target. The operations reach all of those through it."""

    def __init__(
        self, project: Project, tasks: Background, start: HeadStart, shutdown: Shutdown
    ) -> None:
        self.project, self.tasks = project, tasks
        self.last_observed: Snapshot | None = None
        self.last_call = 0.0
        self.exit_after_task = ExitAfterTask(self.halt, tasks, shutdown)
        self._host = TargetHost(project, tasks)
        self._services = WorkerServices(project, self._host, tasks)
        self._workers = WorkerManager(project, tasks, self._services, start)
        self._arbiter = Arbiter(self._workers)
        self._store = Store(project)
        self._querier = Querier(self._arbiter, self._workers, tasks)
        self._runs = RunQueue(
            self._arbiter, self._store, tasks, self._driver_for, self.exit_after_task.after_run
        )
        self._retention = Retention()
        self.notifier = Notifier(project, self._services, self._runs, tasks)
        self._services.on_run_wanted = self._runs.queue_task
        self._services.on_notification = self.notifier.relay_notification
        self._services.on_ready = self.notifier.update_destinations
        self._departure: _Departure | None = None
        self.gestures = self._services.gestures

    # The project and its worker

    @property
    def state(self) -> ProjectState:
        return self._services.state

    @property
    def boot_error(self) -> Refusal | None:
        """Why the project does not load, while it does not."""
        return self._workers.boot_error

    @property
    def worker(self) -> WorkerStatus:
        return self._workers.status(busy=self.executing)

    @property
    def executing(self) -> bool:
        """Whether task code has the worker, or is about to."""
        return self._arbiter.executing

    @property
    def task_paused(self) -> bool:
        """Whether a task is waiting for a person to resume it."""
        return self.state.paused and self.executing

    @property
    def idle(self) -> bool:
        """Whether a query would be answered at once."""
        return self._arbiter.free and not (self.executing or self._workers.booting)

    @property
    def private_display(self) -> dict[str, str]:
        return self._host.environment

    def note_call(self) -> None:
        self.last_call = time.monotonic()

    def keep_a_spare(self) -> None:
        self._workers.spares_wanted.set()

    async def load_project(self) -> None:
        await self._workers.ready()

    async def kill_worker(self, reason: str) -> int | None:
        """End the worker at once, with no cleanup. What it held is released."""
        worker = self._workers.worker
        if worker:
            worker.kill_now("The worker was killed.")
        runs = self._runs.stop_all(reason)
        if worker:
            await worker.gone.wait()
        self._workers.boot_soon()
        for run in runs:  # so that whoever asked can start the next at once
            await run.done.wait()
        return worker.pid if worker else None

    def exit_worker(self, reason: str) -> dict[str, Any]:
        """Stop the runs, and have the worker clean up and exit. A fresh one takes over."""
        workers, last = self._workers, self._departure
        if last and (
            not last.worker.gone.is_set()
            # A client's retry must not end the new worker, which has had no job yet.
            or (last.jobs_sent == workers.jobs_sent and time.monotonic() - last.at < 1)
        ):
            return last.answer
        if not (worker := workers.worker):
            raise Refusal(Code.WORKER_LOST, "No worker could be started. See logs/supervisor.log.")
        log.info("Replacing the worker: %s", reason)
        answer = {"state": "exiting", "pid": worker.pid, "reason": reason}
        worker.leaving = True
        runs = self._runs.stop_all(f"Stopped by exit_process: {reason}")
        self._departure = _Departure(answer, worker, time.monotonic(), workers.jobs_sent, runs)
        self.tasks.start_soon(workers.replace, worker)
        return answer

    # Runs

    @property
    def artifacts(self) -> Path:
        """The folder of the runs, the observations and the connection records."""
        return self._store.directory

    @property
    def observations(self) -> Path:
        return self._store.observations

    @property
    def active_run(self) -> RunRecord | None:
        claim = self._arbiter.active
        return self.run_record(claim.run.record.run_id) if claim and claim.run else None

    @property
    def open_runs(self) -> list[RunRecord]:
        return [self.run_record(run.record.run_id) for run in self._runs.open_runs]

    @property
    def last_finished(self) -> Mapping[str, RunRecord]:
        """Each task's last run under this supervisor, the newest last."""
        return self._runs.last_finished

    async def submit(self, request: RunRequest, wait: float) -> RunRecord:
        """The one way to start a run. Returns its record when it ends, or after `wait` seconds.

        Cancelling this call stops the run, since the caller would never get its id.
        """
        await self._prepare()
        await anyio.lowlevel.checkpoint_if_cancelled()
        run_id = self._runs.submit(request).record.run_id
        try:
            return await self._runs.wait(run_id, wait)
        except anyio.get_cancelled_exc_class():
            self._runs.stop(run_id, "Stopped, as the client cancelled its call or disconnected.")
            raise

    async def wait_for_run(self, run_id: str, seconds: float) -> RunRecord:
        return await self._runs.wait(run_id, seconds)

    def record_unrun(self, request: RunRequest, error: str) -> RunRecord:
        return self._runs.record_unrun(request, error)

    def stop_run(self, run_id: str, reason: str) -> None:
        """Stop one run because someone asked for exactly that."""
        self._runs.stop(run_id, reason, on_request=True)

    def add_note(self, run_id: str, text: str) -> None:
        self._runs.note(run_id, text)

    def run_record(self, run_id: str) -> RunRecord:
        return self._runs.record(run_id)

    def recent_runs(self, limit: int, before: str | None = None, **filters: Any) -> list[RunRecord]:
        return self._store.recent(limit, before, **filters)

    def restore_folders(self) -> None:
        self._store.prepare(self.artifacts)

    # The scheduler

    @property
    def scheduler_on(self) -> bool:
        return self._arbiter.scheduler_on

    @property
    def paused_because(self) -> str | None:
        return self._arbiter.paused_because

    def set_scheduler(self, on: bool, because: str | None = None) -> None:
        self._arbiter.set_scheduler(on, because)
        if on:
            self.resume()

    def resume(self) -> None:
        """Let a task that has paused go on."""
        if worker := self._workers.worker:
            worker.send(Resume())

    def halt(self, reason: str) -> None:
        """Stop every run and the scheduler, until someone starts them again."""
        if self.scheduler_on:
            self._arbiter.set_scheduler(False, reason)
        self._runs.stop_all(reason, waiting_schedules=True)

    # Queries and frames

    async def query(self, question: Question, *, fresh: bool = False) -> Any:
        """The worker's answer. `fresh` needs every task to be as it is on disk."""
        return await self._querier.ask(question, fresh=fresh)

    async def query_when_free(self, question: Question, *, fresh: bool = False) -> Any:
        """A query that changes something, and so is refused rather than left waiting for a run."""
        await self._after_departure()
        self._runs.require_free()
        return await self.query(question, fresh=fresh)

    async def query_before_triggers(self, question: Question) -> Any:
        """A query that waits for the run, and is answered before any trigger fires again."""
        with self._arbiter.holding_triggers():
            return await self.query(question)

    @property
    def frames_posted(self) -> int:
        return int(self._workers.shared.vitals.frames)

    def get_preview_frame(self) -> Snapshot | None:
        """Return the latest frame for the live view only. It may show a secret."""
        return self._workers.shared.snapshot()

    async def get_redacted_frame(self) -> Snapshot | None:
        return await self._workers.get_redacted_snapshot()

    async def look(self, look: Look) -> dict[str, Any] | None:
        """Have a fresh frame posted. None if the worker is busy or frozen: use its latest."""
        await self._prepare()
        self._store.ensure_folders()
        return await self._querier.look(look)

    # Starting and stopping

    async def open(self, leaving: anyio.Event) -> None:
        workers = self._workers
        await workers.release_held()
        if not HeldInputs(self.project.root).read():
            HeldInputs(self.project.root).clear()  # made now, while the disk has room
        workers.boot_soon()  # if it fails, every tool says why until it is fixed
        while workers.booting and not leaving.is_set():
            await anyio.sleep(0.005)
        configured = self.project.root / self.state.settings.mcp.artifact_directory
        self._store.prepare(configured if self.state.loaded else self.project.artifacts)
        self._store.close_interrupted()
        self.notifier.start()
        self.tasks.start_soon(self._store.index_earlier_runs)
        if sweep := self._sweep_soon():
            with anyio.move_on_after(0.05):  # a long history is swept while we serve
                await sweep.wait()
        keeper = TriggerKeeper(self._arbiter, workers, self._services, self._querier, self.notifier)
        self.tasks.start_soon(keeper.run)
        self.tasks.start_soon(self._watch_hotkey)

    async def wind_down(self) -> None:
        """Cancel the runs and end the workers."""
        self.halt("Stopped, as the supervisor is stopping.")
        # A trigger's switch that was changed during the run is saved by a worker, after that run.
        with anyio.move_on_after(_TIME_TO_SAVE):
            await self._arbiter.trigger_holds_ended()
        runs = self._runs.open_runs
        await self._workers.close()
        for run in runs:
            await run.done.wait()
        self._store.flush()

    async def close(self) -> None:
        await self.wind_down()
        await self.notifier.finish()
        await self._host.close()

    def _driver_for(self, run: Run, request: RunRequest) -> Driver:
        return Driver(self._workers, run, request, self._host)

    async def _prepare(self) -> None:
        await self._after_departure()
        self.project.require_in_place()
        self._sweep_soon()

    async def _after_departure(self) -> None:
        """Wait for the runs that `exit_worker` stopped, so that they do not make a call busy."""
        for run in self._departure.runs if self._departure else []:
            await run.done.wait()

    def _sweep_soon(self) -> anyio.TaskHandle[None] | None:
        async def sweep() -> None:
            # Check the sources first: an edit to the config may have lengthened the retention.
            with contextlib.suppress(Refusal, OSError):
                await self.query(CheckSources())
                if days := self.state.settings.mcp.retention_days:
                    await anyio.to_thread.run_sync(
                        self._retention.sweep,
                        self.artifacts,
                        days,
                        self.project.root / OCR_CACHE,
                        abandon_on_cancel=True,
                    )

        return (
            self.tasks.start_soon(sweep) if not self.boot_error and self._retention.due() else None
        )

    async def _watch_hotkey(self) -> None:
        """Arm the hotkey while tasks may be working on a desktop that a person shares."""

        def take_over() -> None:
            self._arbiter.set_scheduler(False, f"A person pressed {HOTKEY}.")
            self.tasks.start_soon(self.kill_worker, f"A person pressed {HOTKEY} to take over.")

        with contextlib.closing(HotkeyWatcher(take_over)) as watcher:
            while True:
                working = bool(self._arbiter.active) or self.scheduler_on
                native.keep_awake(bool(self._arbiter.active))
                watcher.arm(working and not self.state.settings.windows.private_display)
                with anyio.move_on_after(1 if working else None):  # the config may change
                    await self._arbiter.changed.wait()


@contextlib.asynccontextmanager
async def open_core(
    project: Project, start: HeadStart, leaving: anyio.Event, shutdown: Shutdown
) -> AsyncIterator[Core]:
    """Run the core of a project whose lock the caller holds."""
    async with anyio.create_task_group() as group:
        core = Core(project, Background(group, shutdown), start, shutdown)
        try:
            await core.open(leaving)
            yield core
        finally:
            with anyio.CancelScope(shield=True):
                await core.close()
            group.cancel_scope.cancel()
