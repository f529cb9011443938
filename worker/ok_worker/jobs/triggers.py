"""Giving the enabled triggers their turns."""

import logging
import math
import time
from collections import Counter, deque
from pathlib import Path

from ok_protocol.states import Phase
from ok_protocol.trace import LIVE_STEPS, TraceStep, is_marked
from ok_worker.context.executor import Executor
from ok_worker.context.sizing import require_least_size
from ok_worker.context.task_context import Activity
from ok_worker.context.trace import Trace
from ok_worker.errors import (
    CaptureException,
    FinishedException,
    HiddenByDialog,
    TaskDisabledException,
)
from ok_worker.loading.background import BackgroundMonitor
from ok_worker.loading.failures import brief, format_traceback, locate
from ok_worker.loading.project import LoadedProject
from ok_worker.task.base import BaseTask, TriggerTask
from ok_worker.task.hooks import call_hook

log = logging.getLogger("ok")

_IDLE = 0.02  # for one with no interval, after a turn in which nothing happened
_AFTER_FAILURE = 5.0
_KEEPS_FAILING = 3
_CHECK_SCALE_EVERY = 30


class TriggerRunner:
    """Knows when each trigger is due and how its last call went. The worker's loop calls it."""

    def __init__(self, project: LoadedProject) -> None:
        self._project, self._context = project, project.context
        self._due: dict[type, float] = {}
        self._in_a_row = Counter[type]()  # failures
        self._scale_checked = 0.0
        self._next = 0  # the place in the config's order at which the round goes on
        self.failures: dict[type, str] = {}  # of each one's last call; a lasting one is told once
        self.latest_steps: deque[TraceStep] = deque(maxlen=LIVE_STEPS)

    def next_turn(self) -> tuple[TriggerTask | None, float | None]:
        """The round's next trigger that is due, or else the soonest, and the seconds until it is."""
        everyone, now = self._context.tasks, time.monotonic()
        in_turn = everyone[self._next :] + everyone[: self._next]
        tasks = [task for task in in_turn if isinstance(task, TriggerTask) and _is_enabled(task)]
        self._due = {type(task): self._due.get(type(task), 0) for task in tasks}
        for holder, _ in list(self._context.inputs.held.values()):
            if holder is not None and holder not in tasks:  # switched off, or reloaded
                self._let_go(holder)
        task = min(tasks, key=lambda task: max(self._due[type(task)], now), default=None)
        return task, max(self._due[type(task)] - now, 0) if task else None

    def suspend(self) -> None:
        """Release what the triggers hold, as they are to get no turn for now."""
        if self._context.triggers_on:
            self._context.triggers_on, self._next = False, 0
            self._project.session.release()

    def fire(self, task: TriggerTask) -> None:
        context, frames, began = self._context, self._context.frames, time.monotonic()
        context.activity = Activity(context.root / "logs", context.clock.now(), Trace(self._note))
        context.current_task, context.triggers_on = task, True
        context.answers.begin()
        if began - self._scale_checked > _CHECK_SCALE_EVERY:
            self._scale_checked = began
            context.rescaling.forget()
        due, before = began, (frames.latest, frames.inputs)
        self._next = context.tasks.index(task) + 1
        try:
            frames.expire()
            due += (interval := _interval_of(task))
            if task.config.refresh():
                context.on_task_change()
            task.config.require_valid()
            self._prepare()
            if task.enabled and self._call_trigger(task):
                self._next = 0
            elif not interval and before == (frames.latest, frames.inputs):
                due += _IDLE
            del self._in_a_row[type(task)]
            if self.failures.pop(type(task), None):
                context.on_task_change()
        except TaskDisabledException, FinishedException, HiddenByDialog:
            due = max(due, began + _IDLE)
        except BaseException as error:  # noqa: BLE001 (project code)
            pause = 1 if isinstance(error, CaptureException) else _AFTER_FAILURE
            due = max(due, time.monotonic() + pause)
            self._let_go(task)
            if brief(error) != self.failures.get(type(task)):
                self.failures[type(task)] = brief(error)
                context.on_task_change()
                log.error("Trigger %s failed: %s", task.name, format_traceback(error))
                context.notify(str(task.name), brief(error), True, "failure")
            self._in_a_row[type(task)] += 1
            if self._in_a_row[type(task)] == _KEEPS_FAILING:
                where = locate(error)
                place = (
                    f"\nat {Path(where.file).name}:{where.line}  {where.source}"
                    if where.file
                    else ""
                )
                context.notify(str(task.name), brief(error) + place, True, "failing")
        finally:
            if not context.inputs.held:
                self._project.session.release()
            context.current_task = None
            self._due[type(task)] = due

    def _call_trigger(self, task: TriggerTask) -> object:
        monitor = BackgroundMonitor(self._context)
        with monitor.install_hooks():
            is_due = call_hook(task.should_trigger, "should_trigger")
            result = is_due and call_hook(task.run, "run")
            monitor.raise_first_error()
        return result

    def _let_go(self, task: object) -> None:
        try:
            self._context.inputs.let_go(task)
        except Exception:  # noqa: BLE001 (the device still has it on record)
            self._project.session.release()

    def _prepare(self) -> None:
        self._context.check()
        self._context.app.require_valid()
        self._project.registry.refresh_features()
        # On the user's desktop, a trigger must not reopen an application that they have closed.
        if self._project.settings.windows.private_display:
            self._project.session.prepare()
        else:
            require_least_size(self._context)

    def _note(self, step: TraceStep) -> None:
        if is_marked(step):
            self.latest_steps.append(step)


def call_until_stopped(context: Executor, task: BaseTask) -> None:
    """Run one trigger by itself, whatever its saved switch says. It ends by raising."""
    task._enabled = True
    context.control.enter(Phase.RUNNING)
    while True:
        call_hook(task.run, "run")
        context.sleep(_interval_of(task) or _IDLE)


def _is_enabled(task: TriggerTask) -> bool:
    try:
        return bool(task.enabled)
    except Exception:  # noqa: BLE001 (project code; its turn raises the same, and reports it)
        return True


def _interval_of(task: BaseTask) -> float:
    interval = task.trigger_interval or 0
    if not (isinstance(interval, int | float) and math.isfinite(interval)):
        raise ValueError(f"trigger_interval must be a number of seconds, not {interval!r}.")
    return interval
