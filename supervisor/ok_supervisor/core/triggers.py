"""Keeping triggers firing, on a live worker with current code, whenever the arbiter lets them."""

import logging
import time
from collections import deque

import anyio

from ok_protocol.errors import Code, Refusal
from ok_protocol.queries import CheckSources
from ok_supervisor.core.arbiter import Arbiter
from ok_supervisor.core.notifier import Notifier
from ok_supervisor.core.querier import Querier
from ok_supervisor.core.services import WorkerServices
from ok_supervisor.workers.manager import WorkerManager

log = logging.getLogger(__name__)

_RESTARTS_PER_MINUTE = 3
_CHECK_SOURCES_EVERY = 2


class TriggerKeeper:
    """Switches the worker's triggers on, and replaces a worker that they have hung or crashed."""

    def __init__(
        self,
        arbiter: Arbiter,
        workers: WorkerManager,
        services: WorkerServices,
        querier: Querier,
        notifier: Notifier,
    ) -> None:
        self._arbiter, self._workers, self._services = arbiter, workers, services
        self._querier, self._notifier = querier, notifier
        self._restarts: deque[float] = deque(maxlen=_RESTARTS_PER_MINUTE)
        self._beats = 0
        self._heard = self._checked = time.monotonic()

    async def run(self) -> None:
        arbiter = self._arbiter
        while True:
            changed = arbiter.changed
            try:
                await self._look_after_worker(time.monotonic())
                if self._are_due():
                    await self._workers.start_triggers(self._are_due)
                else:
                    self._workers.stop_triggers()
            except Refusal as refusal:
                if not self._workers.boot_error:  # that stops them by itself, until it is fixed
                    log.error("The scheduler is paused. %s", refusal.message)
                    arbiter.set_scheduler(False, refusal.message)
                    self._notifier.report_error("The scheduler is paused", refusal.message)
            except Exception:  # a fault of ours must not end the supervisor
                log.exception("The scheduler is paused")
                arbiter.set_scheduler(False, "The supervisor met a fault. See logs/supervisor.log.")
            with anyio.move_on_after(0.5 if arbiter.scheduler_on else None):
                await changed.wait()

    def _are_due(self) -> bool:
        enabled = any(
            task.kind == "trigger" and task.enabled for task in self._services.state.tasks
        )
        return enabled and self._arbiter.triggers_may_fire and not self._workers.boot_error

    async def _look_after_worker(self, now: float) -> None:
        workers, worker = self._workers, self._workers.worker
        if not workers.in_trigger or workers.shared.vitals.beats != self._beats:
            self._beats, self._heard = workers.shared.vitals.beats, now
        if not (worker and self._are_due()) or workers.booting:
            return
        if now - self._heard > self._workers.limits.stall_timeout:
            await worker.kill("A trigger was silent for worker.stall_timeout, and was killed.")
        elif worker.gone.is_set():
            if len(self._restarts) == _RESTARTS_PER_MINUTE and now - self._restarts[0] < 60:
                self._restarts.clear()
                cause = f"The worker keeps dying outside any run. {worker.ending}"
                raise Refusal(Code.WORKER_LOST, cause)
            self._restarts.append(now)
            workers.boot_soon()
        elif now - self._checked > _CHECK_SOURCES_EVERY and self._arbiter.free:
            self._checked = now
            self._querier.start(CheckSources())
