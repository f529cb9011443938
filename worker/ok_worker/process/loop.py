"""The worker's main thread: one job at a time, and triggers in between."""

import contextlib
import logging
import os
import queue
import threading
import time
from pathlib import Path

from ok_protocol import masking
from ok_protocol import messages as m
from ok_protocol.errors import Code, Refusal
from ok_protocol.shared_state import SharedState
from ok_worker.context.control import SupervisedControl
from ok_worker.context.supervisor import SupervisorProxy
from ok_worker.devices.registry import preload
from ok_worker.jobs.runner import JobRunner
from ok_worker.loading.project import LoadedProject
from ok_worker.process import output
from ok_worker.process.link import SupervisorLink

_TRIGGER = -1  # in place of a job's id
_READ_OPTIONS_EVERY = 1.0
_TRIGGER_IS_RUNNING = "A trigger is in the middle of its work. Try again, or pause the scheduler."


class Loop:
    """Owns the main thread. Messages come on the link's thread, and wait in an inbox for this one."""

    def __init__(self, welcome: m.Welcome) -> None:
        self._shared = SharedState(welcome.shared)
        self._supervisor = SupervisorProxy(
            welcome.supervisor_pid, lambda sent: self._link.send(sent)
        )
        self._control = SupervisedControl(self._shared, self._supervisor)
        self._inbox: queue.SimpleQueue[m.ToWorker] = queue.SimpleQueue()
        self._lock = threading.Lock()  # orders a cancellation against the start of what it is for
        self._doing: int | None = None
        self._cancelled: int | None = None
        self._query: int | None = None  # one that has come, and is not yet begun
        self._exiting = self._paused = False
        self._triggers = m.Triggers(on=False)
        self._options_read = time.monotonic()
        self._told: m.Tasks | None = None
        preload()
        m.TO_WORKER.rebuild()
        self._link = SupervisorLink(welcome, self._receive)

    def run(self) -> None:
        self._link.send(m.Hello(pid=os.getpid()))
        # A spare waits here, with the libraries imported and nothing of the project's.
        first = self._inbox.get()
        if isinstance(first, m.Boot) and (jobs := self._boot(first)):
            while not isinstance(message := self._next(jobs), m.Exit):
                if isinstance(message, m.Job) and self._take_up(message):
                    self._reply(jobs, self._do(jobs, message))
            jobs.close()
        self._link.close()

    def _boot(self, job: m.Boot) -> JobRunner | None:
        self._begin(job.id)
        root = Path.cwd()
        app_log = output.log_to(root)
        for secret, on_screen in job.secrets.items():
            masking.add_secret(secret, on_screen=on_screen)
        try:
            project = LoadedProject(root, job, self._control, self._supervisor)
        except Refusal as refusal:
            self._link.send(m.Refused(code=refusal.code, message=refusal.message))
            return None
        jobs = JobRunner(project)
        app_log.setLevel(logging.DEBUG if project.settings.debug else logging.INFO)
        project.context.on_task_change = lambda: self._tasks_changed(jobs)
        project.context.on_notification = self._link.send
        for url in project.settings.notify.urls:
            masking.add_secret(url, on_screen=False)
        self._reply(jobs, m.Ready(settings=project.settings, config=project.reference))
        return jobs

    def _next(self, jobs: JobRunner) -> m.ToWorker:
        """Wait for a message, firing the triggers meanwhile."""
        while True:
            if time.monotonic() - self._options_read > _READ_OPTIONS_EVERY:
                self._options_read = time.monotonic()
                if jobs.project.registry.refresh_options():
                    self._tasks_changed(jobs)
            firing = self._triggers.on and not self._supervisor.suspended
            firing = firing and not jobs.project.environment.stale(
                None
            )  # a fresh worker is on its way
            if not firing:
                jobs.triggers.suspend()
            task, due_in = jobs.triggers.next_turn() if firing else (None, None)
            if due_in is None or due_in > _READ_OPTIONS_EVERY:
                task, due_in = None, _READ_OPTIONS_EVERY
            with contextlib.suppress(queue.Empty):
                return self._inbox.get(timeout=due_in)
            if not task:
                continue
            jobs.project.environment.use(None)
            self._begin(_TRIGGER)
            self._shared.vitals.in_trigger = True
            jobs.project.session.use_display(self._triggers.display)
            jobs.triggers.fire(task)
            self._shared.vitals.in_trigger = self._link.busy = False

    def _do(self, jobs: JobRunner, job: m.Job) -> m.Reply:
        if reason := jobs.outdated(job):
            self._triggers = m.Triggers(on=False)  # or leaving would cut one's next turn short
            return m.Outdated(reason=reason)
        jobs.project.environment.use(job.environment)
        jobs.project.session.use_display(job.display)
        if isinstance(job, m.Query):
            return jobs.answer(job)
        jobs.triggers.suspend()
        with output.to_run_log():
            if isinstance(job, m.Reload):
                return jobs.reload(job)
            assert isinstance(job, m.Attempt)
            return jobs.run(job, self._link.send)

    def _take_up(self, job: m.Job) -> bool:
        """False for a query that was withdrawn while it waited for a trigger."""
        with self._lock:
            if isinstance(job, m.Query):
                if self._query != job.id:
                    return False
                self._query = None
        self._begin(job.id)
        return True

    def _begin(self, job_id: int) -> None:
        with self._lock:
            self._doing, self._control.cancelled_because = job_id, None
            displaced = job_id == _TRIGGER and not (self._triggers.on and self._inbox.empty())
            if displaced or self._exiting or self._cancelled == job_id:
                self._control.cancelled.set()
            else:
                self._control.cancelled.clear()
        self._control.enter(None)
        self._control.paused.clear()
        if job_id != _TRIGGER:
            self._shared.vitals.job = job_id
        self._link.set_busy()

    def _reply(self, jobs: JobRunner, reply: m.Reply) -> None:
        if (tasks := jobs.tasks(with_pages=True)) != self._told:
            self._told = tasks
            self._link.send(tasks)
        self._link.busy = False
        self._link.send(reply)

    def _tasks_changed(self, jobs: JobRunner) -> None:
        if jobs.project.registry.entries or jobs.project.context.paused != self._paused:
            self._told, self._paused = None, jobs.project.context.paused
            self._link.send_soon(jobs.tasks)

    def _receive(self, message: m.ToWorker) -> None:
        """On the link's thread."""
        if isinstance(message, m.LaunchFailed):
            self._control.launch_failure = message.reason
            return
        if isinstance(message, m.Resume):
            self._control.paused.clear()
            return
        if isinstance(message, m.Response):
            self._supervisor.receive(message)
            return
        with self._lock:
            if isinstance(message, m.Cancel):
                self._cancelled = message.id
                interrupts = self._doing == message.id
                if self._query == message.id:
                    self._query = None
                    self._link.send(m.Refused(code=Code.BUSY, message=_TRIGGER_IS_RUNNING))
            elif isinstance(message, m.Triggers):
                self._triggers = message
                interrupts = self._doing == _TRIGGER and not message.on
            elif isinstance(message, m.Query):  # it can wait for a trigger to finish its steps
                self._query, interrupts = message.id, False
            else:
                self._exiting |= isinstance(message, m.Exit)
                interrupts = self._exiting or self._doing == _TRIGGER
            if interrupts:
                self._control.cancelled.set()
            self._inbox.put(message)
