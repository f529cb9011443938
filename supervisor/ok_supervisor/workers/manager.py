"""The active worker and its spare.

A worker is booted only when a call needs one, or once after the last was ended on purpose, so
one that cannot boot never loops.
"""

import contextlib
import itertools
import logging
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import anyio
from pydantic import JsonValue

from ok_protocol.errors import Code, Refusal
from ok_protocol.held_inputs import HeldInputs
from ok_protocol.messages import (
    Answer,
    Boot,
    Cancel,
    Job,
    Outdated,
    Query,
    Ready,
    Refused,
    Reply,
    ToSupervisor,
    Triggers,
)
from ok_protocol.settings import Limits, Settings
from ok_protocol.shared_state import Snapshot
from ok_protocol.text import shorten
from ok_supervisor.background import Background
from ok_supervisor.project import Project
from ok_supervisor.workers.link import WorkerLink
from ok_supervisor.workers.process import HeadStart, start_worker, worker_command
from ok_supervisor.workers.redaction import redact_snapshot
from ok_supervisor.workers.worker import Worker

log = logging.getLogger(__name__)

BOOT_TIMEOUT = 40
_SPARE_TIMEOUT = 10
_TRIGGER_PATIENCE = 15


@dataclass(frozen=True)
class WorkerStatus:
    state: Literal["starting", "cannot boot", "leaving", "ended", "busy", "idle"]
    pid: int | None
    error: str | None
    ending: str | None = None  # of a worker that has ended


class Services(Protocol):
    """What the manager needs from the core above it."""

    @property
    def settings(self) -> Settings: ...

    def boot_job(self) -> Boot: ...

    async def get_secret(self, name: str) -> str: ...

    async def display(self) -> dict[str, str]:
        """Have the private display running, if there is to be one, and give its variables."""

    def on_message(
        self, worker: Worker, message: ToSupervisor, environment: dict[str, str] | None
    ) -> None: ...


class WorkerManager:
    """Owns the worker processes: it boots them, hands them jobs, and replaces them.

    Whoever calls `ask` or `query` holds the arbiter's turn, so there is one job at a time.
    """

    def __init__(
        self, project: Project, tasks: Background, services: Services, start: HeadStart
    ) -> None:
        self.shared, self._first = start.shared, start.worker
        self.boot_error: Refusal | None = None
        self.worker: Worker | None = None
        self.jobs_sent = 0
        self.spares_wanted = anyio.Event()
        self._project, self._group, self._services = project, tasks, services
        self._spare: Worker | None = None
        self._booting: anyio.Event | None = None
        self._generations = itertools.count(1)
        self._job_ids = itertools.count(1)
        self._link = WorkerLink()
        self._closed = False
        self._last_job = 0
        self._environment: dict[str, str] | None = None  # of the job under way, if a command's
        tasks.start_soon(self._link.listen)

    @property
    def settings(self) -> Settings:
        return self._services.settings

    @property
    def limits(self) -> Limits:
        return self.settings.worker

    @property
    def in_trigger(self) -> bool:
        return bool(self.shared.vitals.in_trigger)

    def status(self, *, busy: bool) -> WorkerStatus:
        worker = self.worker if self.worker and self.worker.alive else None
        pid = worker.pid if worker else None
        error = self.boot_error.message if self.boot_error else None
        if self.booting or self.boot_error:
            return WorkerStatus("starting" if self.booting else "cannot boot", pid, error)
        if not (worker and worker.usable):
            ending = self.worker.ending if self.worker and self.worker.gone.is_set() else None
            return WorkerStatus("leaving" if worker else "ended", pid, error, ending)
        return WorkerStatus("busy" if busy else "idle", pid, error)

    @property
    def booting(self) -> bool:
        return self._booting is not None

    @property
    def taken(self) -> bool:
        """Whether the worker has taken up the last job that it was sent."""
        return bool(self.shared.vitals.job == self._last_job)

    def boot_soon(self) -> None:
        if not (self._booting or self._closed or (self.worker and self.worker.usable)):
            self._booting = anyio.Event()
            self._group.start_soon(self._boot, self._booting)

    async def ready(self) -> Worker:
        """A booted worker. Raises the refusal that explains why there can be none."""
        if self._booting:  # it may have read the config before the caller fixed it
            await self._booting.wait()
        self.boot_soon()
        if self._booting:
            await self._booting.wait()
        if self._closed:
            raise Refusal(Code.NO_SUPERVISOR, "The supervisor is stopping. Start it again.")
        if self.boot_error:
            raise Refusal(self.boot_error.code, self.boot_error.message)
        assert self.worker
        return self.worker

    async def ask(
        self, job: Job, *, screen: bool, on_send: Callable[[Worker], None] | None = None
    ) -> Reply:
        """Have a job done, by a fresh worker if need be.

        Raises a refusal if the worker refuses the job or dies during it.
        """
        self._project.require_in_place()
        self._environment = job.environment
        try:
            return await self._ask(job, screen, on_send)
        finally:
            self._environment = None

    async def _ask(self, job: Job, screen: bool, on_send: Callable[[Worker], None] | None) -> Reply:
        for _ in range(3):
            worker = await self.ready()
            if screen:
                job.display = await self._services.display()
            if not worker.usable:
                continue
            self.jobs_sent += 1
            job.id = next(self._job_ids)
            if on_send:
                on_send(worker)
            reply = await self._deliver(worker, job)
            if isinstance(reply, Outdated):
                log.info("Replacing the worker: %s", reply.reason)
                await worker.retire()
            elif isinstance(reply, Refused):
                raise Refusal(reply.code, reply.message)
            elif reply is not None:
                return reply
            elif self.taken:  # otherwise it was never begun: try again
                raise Refusal(Code.WORKER_LOST, worker.ending)
        raise Refusal(
            Code.WORKER_LOST,
            "Three workers in a row died or went out of date before they began the job. "
            f"See {self._project.logs / 'supervisor.log'}.",
        )

    async def query(self, job: Query, seconds: float) -> JsonValue:
        """A query's answer. A worker that takes longer is killed, as its late reply would confuse."""
        with anyio.move_on_after(seconds):
            reply = await self.ask(job, screen=job.question.on_screen)
            assert isinstance(reply, Answer)
            return reply.value
        assert self.worker
        await self.worker.kill(f"The worker was stuck in {job.question.name}, and was killed.")
        raise Refusal(Code.WORKER_LOST, f"{self.worker.ending} Try again.")

    async def get_redacted_snapshot(self) -> Snapshot | None:
        """Return the latest frame as it may be saved, or returned to a client."""
        if not (snapshot := self.shared.snapshot()):
            return None
        return await redact_snapshot(snapshot, self._project.root, self._services.settings.ocr)

    async def start_triggers(self, still_wanted: Callable[[], bool]) -> None:
        if (worker := self.worker) and not self._booting:
            display = await self._services.display()
            if still_wanted():  # a run may have come while the display was starting
                worker.set_triggers(Triggers(on=True, display=display))

    def stop_triggers(self) -> None:
        """This interrupts a trigger's call."""
        if self.worker:
            self.worker.set_triggers(Triggers(on=False))

    async def replace(self, worker: Worker) -> None:
        await worker.retire()
        self.boot_soon()

    async def close(self) -> None:
        self._closed = True
        if self._spare:
            await self._spare.kill("The supervisor is stopping.", stack=False)
        if self.worker and self._booting:
            await self.worker.kill("The supervisor is stopping.", stack=False)
        elif self.worker:
            await self.worker.retire()

    async def release_held(self) -> None:
        """Let go of the keys and buttons that a dead worker left down."""
        if self._project.in_place and (held := HeldInputs(self._project.root).read()):
            # A process of its own, since the next worker may be unable to boot.
            def release(secret: dict[str, str]) -> subprocess.CompletedProcess[str]:
                return subprocess.run(
                    worker_command("ok_worker.devices.release"),
                    cwd=self._project.root,
                    env=os.environ | secret,
                    stdin=subprocess.DEVNULL,
                    errors="replace",
                    capture_output=True,
                    timeout=10,
                )

            with contextlib.suppress(OSError, subprocess.TimeoutExpired, Refusal):
                name = held.secret
                secret = {name: await self._services.get_secret(name)} if name else {}
                done = await anyio.to_thread.run_sync(release, secret)
                log.info("Released held input. %s", done.stderr)

    async def _deliver(self, worker: Worker, job: Job) -> Reply | None:
        """Send a job, and kill a worker that is too stuck to take it up."""

        async def kill_if_stuck() -> None:
            grace, began = max(self.limits.stop_grace, 1), anyio.current_time()
            quiet_since = began
            while not self.taken and anyio.current_time() - quiet_since < grace:
                await anyio.sleep(0.1)
                if self.in_trigger and worker.triggers_on:  # a query waits for it
                    quiet_since = anyio.current_time()
                    if quiet_since - began > _TRIGGER_PATIENCE and not self.taken:
                        worker.send(Cancel(id=job.id))
            if not self.taken and not worker.leaving:
                log.warning("The worker did not take up its job; killing it")
                await worker.kill("The worker was stuck outside any run, and was killed.")

        self._last_job = job.id
        watching = self._group.start_soon(kill_if_stuck)
        try:
            return await worker.ask(job)
        finally:
            watching.cancel()

    async def _boot(self, done: anyio.Event) -> None:
        try:
            if self.worker:
                await self.worker.gone.wait()
            await self._boot_next()
            self.boot_error = None
        except Refusal as refusal:
            log.error("The worker cannot boot: %s", refusal.message)
            self.boot_error = refusal
        except OSError as error:
            self.boot_error = Refusal(Code.WORKER_LOST, f"Cannot start a worker: {error}")
        finally:
            self._booting = None
            done.set()
        await self.spares_wanted.wait()
        await anyio.sleep(0.1)  # let the waiting call have the processor first
        if self.limits.spare and not (self._spare or self._closed):
            with contextlib.suppress(OSError):
                self._spare = self._spawn()

    async def _boot_next(self) -> None:
        if self._closed:
            return
        self._project.require_in_place()
        spare, self._spare = self._spare, None
        self.worker = worker = spare or self._spawn()
        self.shared.vitals.in_trigger = False
        job, reply = self._services.boot_job(), None
        job.id, job.environment = next(self._job_ids), self._environment
        with anyio.move_on_after(BOOT_TIMEOUT) as limit:
            with anyio.move_on_after(_SPARE_TIMEOUT if spare else None) as silent:
                await worker.greeted()
            if silent.cancelled_caught:
                await worker.kill("The spare worker never finished starting.")
            reply = await self._deliver(worker, job)
        if isinstance(reply, Ready):
            self._on_message(worker, reply)
            return
        if isinstance(reply, Refused):
            await worker.kill("The worker could not boot.", stack=False)
            raise Refusal(reply.code, reply.message)
        if limit.cancelled_caught:
            await worker.kill(f"The config and tasks were still importing after {BOOT_TIMEOUT} s.")
        elif worker.leaving or (spare and not self.taken):
            await self._boot_next()  # it was told to leave, or had died while it was the spare
            return
        output = shorten(worker.output.recent.decode(errors="replace"), 3000)
        raise Refusal(
            Code.BAD_CONFIG, f"The project did not load. {worker.ending} Its output:\n{output}"
        )

    def _spawn(self) -> Worker:
        child, self._first = self._first or start_worker(self._project.root, self.shared), None
        worker = Worker(child, next(self._generations), self._link, self.shared, self._on_message)
        self._group.start_soon(self._attend, worker)
        return worker

    async def _attend(self, worker: Worker) -> None:
        pump = self._group.start_soon(worker.output.pump)
        await worker.outlive()
        if worker is self.worker:
            self.shared.vitals.in_trigger = False
            await self.release_held()
        with anyio.move_on_after(0.5):  # a process that escaped may hold the pipe open
            await pump.wait()
        log.info("Worker %d is gone. %s", worker.pid, worker.ending)
        worker.mark_gone()

    def _on_message(self, worker: Worker, message: ToSupervisor) -> None:
        self._services.on_message(worker, message, self._environment)
